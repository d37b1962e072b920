use corpuscle::{Backend, Config, Context, ErrorKind, Result, Vector, helper, kernel};

#[helper]
fn energy(distance: f64) -> f64 {
    4.0 * (distance.powi(-12) - distance.powi(-6))
}

#[helper]
fn force(distance: f64) -> f64 {
    48.0 * distance.powi(-13) - 24.0 * distance.powi(-7)
}

#[kernel]
fn relax(distance: &mut f64, rate: f64) {
    assert!(*distance > 0.0, "the distance is {}", *distance);
    *distance += rate * force(*distance);
}

fn force_is_minus_the_slope() {
    let step = 1e-6;
    for distance in [0.9, 1.3, 2.5] {
        let slope = (energy(distance + step) - energy(distance - step)) / (2.0 * step);
        assert!((force(distance) + slope).abs() < 1e-7 * slope.abs());
    }
}

fn kernel_matches_a_serial_loop(context: &Context) -> Result<()> {
    let start = [0.9, 1.3, 2.5];
    let mut distances = Vector::from_slice(context, &start)?;
    distances.for_each(relax(1e-3))?;
    assert_eq!(distances.to_vec()?, start.map(|distance| distance + 1e-3 * force(distance)));
    Ok(())
}

fn steady_step_copies_nothing(context: &Context) -> Result<()> {
    let mut distances = Vector::from_slice(context, &[1.3; 100])?;
    distances.for_each(relax(1e-3))?; // The first step may copy.
    let before = context.usage();
    distances.for_each(relax(1e-3))?;
    let after = context.usage();
    assert_eq!(after.bytes_to_device, before.bytes_to_device);
    assert_eq!(after.bytes_to_host, before.bytes_to_host);
    Ok(())
}

fn negative_distance_is_a_fault(context: &Context) -> Result<()> {
    let mut distances = Vector::from_slice(context, &[-1.5])?;
    let error = distances.for_each(relax(1e-3)).and_then(|()| context.wait()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Kernel);
    assert!(error.to_string().contains("the distance is -1.5"));
    Ok(())
}

fn on_each_back_end(body: fn(&Context) -> Result<()>) -> Result<()> {
    for backend in [Backend::Cpu, Backend::Mirror, Backend::Auto] {
        let context = Config::new().backend(backend).local()?;
        println!("on {}", context.backend()); // A test that fails shows this line.
        body(&context)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    force_is_minus_the_slope();
    on_each_back_end(kernel_matches_a_serial_loop)?;
    on_each_back_end(steady_step_copies_nothing)?;
    on_each_back_end(negative_distance_is_a_fault)
}
