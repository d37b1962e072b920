use corpuscle::{Aggregate, Domain, Max, Neighbors, PairData, Particles, Random, Vec2, kernel};

const COUNT: u64 = 60;
const STEPS: u32 = 8;

#[derive(Aggregate)]
struct Grain { #[position] x: Vec2, v: Vec2, diameter: f64, contact_ages: u32, radius_of_four: Max<f64> }

#[kernel]
fn drift(grain: &mut Grain) {
    grain.x += grain.v;
}

#[kernel(pair)]
fn age_contact(_r: Vec2, #[pair_data] age: &mut u32) -> u32 {
    *age += 1; // It starts from zero when the two grains first touch.
    *age
}

#[kernel(pair)]
fn distance(r: Vec2) -> Max<f64> {
    Max(r.norm())
}

/// Returns a grain as it is after so many steps.
fn grain_at(id: u64, step: u32) -> Grain {
    let mut random = Random::new(7, id, 0);
    let start = Vec2::new(random.uniform(), random.uniform()) * 10.0;
    let v = Vec2::new(random.uniform() - 0.5, random.uniform() - 0.5) * 0.4;
    let diameter = 0.5 + 3.5 * random.uniform().powi(3);
    Grain { x: start + v * f64::from(step), v, diameter, ..Grain::zero() }
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let mut grains = Particles::new(context, Domain::open([-2.0; 2], [12.0; 2]))?;
        if context.rank() == 0 {
            for id in 0..COUNT {
                grains.push_with_id(id, grain_at(id, 0))?; // The first pair loop sends it to its rank.
            }
        }

        let mut touching = Neighbors::within(4.0).per_particle(Grain::DIAMETER).skin(0.6);
        let mut ages = PairData::new();
        for _ in 0..STEPS {
            grains.for_each(drift())?;
            grains.sum_pairs(&mut touching, age_contact(&mut ages), Grain::CONTACT_AGES)?;
        }
        grains.sum_pairs(&mut Neighbors::nearest(4), distance(), Grain::RADIUS_OF_FOUR)?;

        // Each rank checks its own grains against all others.
        for entry in grains.entries()? {
            let mut expected_ages = 0;
            let mut distances = Vec::new();
            for other in (0..COUNT).filter(|&other| other != entry.id) {
                let touches = |&step: &u32| {
                    let (a, b) = (grain_at(entry.id, step), grain_at(other, step));
                    (a.x - b.x).norm() < 0.5 * (a.diameter + b.diameter)
                };
                expected_ages += (1..=STEPS).rev().take_while(touches).count() as u32;
                distances.push((entry.particle.x - grain_at(other, STEPS).x).norm());
            }
            distances.sort_by(f64::total_cmp);
            assert_eq!(entry.particle.contact_ages, expected_ages);
            assert!((entry.particle.radius_of_four.0 - distances[3]).abs() < 1e-12);
        }
        Ok(())
    })
}
