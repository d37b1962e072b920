use corpuscle::{Aggregate, Max, Vector, kernel};

#[derive(Aggregate)]
struct Ember { heat: f64, age: u32 }

#[kernel]
fn cool(ember: &mut Ember, factor: f64) {
    ember.heat *= factor;
}

#[kernel]
fn survey(ember: &Ember) -> (f64, Max<u32>) {
    (ember.heat, Max(ember.age))
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let mut embers = Vector::from_slice(context, &[Ember { heat: 8.0, age: 1 }, Ember { heat: 2.0, age: 5 }])?;
        embers.for_each(cool(0.5))?;
        assert_eq!(embers.reduce(survey())?, (5.0, Max(5)));
        assert_eq!(embers.column(Ember::HEAT)?, [4.0, 1.0]); // Fetches `heat` from the device, and not `age`.
        Ok(())
    })
}
