//! A cluster of stars under its own gravity, and each star's nearest: `cargo run --release --example galaxy`
//!
//! Without an input it is Plummer's sphere of mass 1 and radius 1, in equilibrium.

mod gravity;

use corpuscle::cli::{self, Options, Report};
use corpuscle::{
    Aggregate, Balancer, Context, Digest, Domain, Error, ErrorKind, Max, Neighbors, Particles, Random, Reader, Real,
    Result, Vec3, Writer, helper, kernel,
};
use gravity::{Gravity, Star};
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The stars of Plummer's sphere
    #[arg(long, default_value_t = 10_000, conflicts_with = "input", value_parser = clap::value_parser!(u64).range(1..1 << 31))]
    particles: u64,
    /// Extended XYZ to start from; without a column of masses, the stars share a mass of 1
    #[arg(long, value_name = "FILE.xyz")]
    input: Option<PathBuf>,
    /// The opening angle; with 0, every pair is summed
    #[arg(long, default_value_t = 0.5)]
    theta: f64,
    /// A star's radius is the distance to the last of so many nearest
    #[arg(long, value_name = "K", default_value_t = 32)]
    nearest: usize,
    /// The time steps to take
    #[arg(long, default_value_t = 10)]
    steps: u64,
    /// With mixed, the stars are in f64 and their gravity in f32
    #[arg(long, default_value = "f64")]
    precision: Precision,
    /// Write the last state, with each star's acceleration and radius
    #[arg(long, value_name = "FILE.xyz")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Precision {
    F64,
    F32,
    Mixed,
}

const DT: f64 = 0.005;
const CUT_RADIUS: f64 = 20.0;
/// The box is so many times as wide as the stars are spread at the start.
const ROOM: f64 = 100.0;
const STEPS_PER_BALANCING: u64 = 20;
/// A star of the input has this mass if the file gives none.
const NO_MASS: f64 = -1.0;

#[helper]
fn random_direction(random: &mut Random) -> Vec3 {
    Vec3::new(random.normal(), random.normal(), random.normal()).normalized()
}

/// The recipe of Aarseth, Henon and Wielen (1974).
#[kernel]
fn sample<R: Real, F: Real>(star: &mut Star<R, F>, #[id] id: u64, mass: f64) {
    let mut random = Random::new(1, id, 0);
    let mass_within_cut = (1.0 + 1.0 / (CUT_RADIUS * CUT_RADIUS)).powf(-1.5);
    let radius = ((random.uniform() * mass_within_cut).powf(-2.0 / 3.0) - 1.0).powf(-0.5);
    let mut share_of_escape = random.uniform();
    while 0.1 * random.uniform() > share_of_escape.powi(2) * (1.0 - share_of_escape.powi(2)).powf(3.5) {
        share_of_escape = random.uniform();
    }
    let escape_speed = (4.0 / (1.0 + radius * radius)).powf(0.25);
    star.x = (random_direction(&mut random) * radius).cast();
    star.v = (random_direction(&mut random) * (share_of_escape * escape_speed)).cast();
    star.mass = F::of(mass);
}

/// Returns the star's distance from the origin.
#[kernel]
fn supply_mass<R: Real, F: Real>(star: &mut Star<R, F>, #[id] id: u64, mass: f64) -> Max<f64> {
    if star.mass == F::of(NO_MASS) {
        star.mass = F::of(mass);
    }
    assert!(star.mass >= F::ZERO, "star {id} has a negative mass");
    Max(star.x.cast::<f64>().norm())
}

#[kernel]
fn kick_and_drift<R: Real, F: Real>(star: &mut Star<R, F>, drift: R) {
    star.v += star.acceleration.cast::<R>() * R::of(0.5 * DT);
    star.x += star.v * drift;
}

/// The kinetic and the potential energy.
#[kernel]
fn energies<R: Real, F: Real>(star: &Star<R, F>) -> (f64, f64) {
    let mass = star.mass.to_f64();
    (0.5 * mass * star.v.cast::<f64>().norm_squared(), 0.5 * mass * star.potential.to_f64())
}

#[kernel(pair)]
fn distance_squared<R: Real>(r: Vec3<R>) -> Max<R> {
    Max(r.norm_squared())
}

#[kernel]
fn keep_radius<R: Real, F: Real>(star: &mut Star<R, F>, #[sum] farthest: Max<R>) {
    star.radius = farthest.0.sqrt();
}

#[kernel]
fn cost<R: Real, F: Real>(_star: &Star<R, F>) -> f64 {
    1.0
}

#[kernel]
fn digest<R: Real, F: Real>(star: &Star<R, F>, #[id] id: u64) -> Digest {
    Digest::of(id).with(star.x).with(star.v).with(star.radius)
}

fn cube(half_side: f64) -> Domain {
    Domain::open([-half_side; 3], [half_side; 3])
}

fn starting_stars<R: Real, F: Real>(context: &Context, arguments: &Arguments) -> Result<Particles<Star<R, F>>> {
    let Some(path) = &arguments.input else {
        let mut stars = Particles::new(context, cube(ROOM * CUT_RADIUS))?;
        for id in (1..=arguments.particles).skip(context.rank()).step_by(context.ranks()) {
            stars.push_with_id(id, Star::zero())?;
        }
        stars.for_each(sample(1.0 / arguments.particles as f64))?;
        return Ok(stars);
    };
    let mut stars = Reader::new(path).fallback(Star::<R, F>::MASS, NO_MASS).periodic([false; 3]).read(context)?;
    let equal_mass = 1.0 / stars.count()? as f64;
    let Max(farthest) = stars.reduce(supply_mass(equal_mass))?;
    stars.set_domain(cube(ROOM * farthest.max(1.0)))?;
    Ok(stars)
}

/// The seconds that some work takes, on the device too.
fn seconds_of(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    context.barrier()?;
    let start = Instant::now();
    work()?;
    context.barrier()?;
    Ok(start.elapsed().as_secs_f64())
}

fn simulate_in<R: Real, F: Real>(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let mut stars = starting_stars::<R, F>(context, arguments)?;
    let balance = |stars: &mut Particles<_>| Balancer::new().weigh(stars, cost::<R, F>()).balance(1.1);
    let find_radii = |stars: &mut Particles<Star<R, F>>| {
        stars.sum_pairs_then(&mut Neighbors::nearest(arguments.nearest), distance_squared::<R>(), keep_radius())
    };
    let mut gravity = Gravity::new(arguments.theta);

    // These are not timed, since a GPU compiles its kernels in them.
    balance(&mut stars)?;
    find_radii(&mut stars)?;
    gravity.evaluate(&mut stars)?;

    let mut force_seconds = seconds_of(context, || gravity.evaluate(&mut stars))?;
    let (first_kinetic, first_potential) = stars.reduce(energies())?;
    for step in 1..=arguments.steps {
        stars.for_each(kick_and_drift(R::of(DT)))?;
        if step % STEPS_PER_BALANCING == 0 {
            balance(&mut stars)?;
        }
        force_seconds += seconds_of(context, || gravity.evaluate(&mut stars))?;
        stars.for_each(kick_and_drift(R::ZERO))?;
        report.progress(step, arguments.steps);
    }
    // After a migration, the search has nothing to start from.
    let search_seconds = seconds_of(context, || stars.migrate().and_then(|()| find_radii(&mut stars)))?;

    if let Some(path) = &arguments.output {
        Writer::new(path).column("velocity", Star::<R, F>::V).write(&mut stars)?;
    }
    let (kinetic, potential) = stars.reduce(energies())?;
    let first_energy = first_kinetic + first_potential;
    let change = (kinetic + potential - first_energy).abs();
    report.summary(&serde_json::json!({
        "particles": stars.count()?,
        "kinetic_energy": kinetic,
        "potential_energy": potential,
        "energy_drift": if change == 0.0 { 0.0 } else { change / first_energy.abs() },
        "seconds_per_force": force_seconds / (arguments.steps + 1) as f64,
        "seconds_per_search": search_seconds,
        "device_bytes": context.usage().peak_device_bytes,
        "state_hash": stars.reduce(digest())?.to_string(),
    }))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    if !(0.0..f64::INFINITY).contains(&arguments.theta) {
        return Err(Error::new(
            ErrorKind::Input,
            format!("--theta is {}: it must be finite and not negative", arguments.theta),
        ));
    }
    match arguments.precision {
        Precision::F64 => simulate_in::<f64, f64>(context, arguments, report),
        Precision::Mixed => simulate_in::<f64, f32>(context, arguments, report),
        Precision::F32 => simulate_in::<f32, f32>(context, arguments, report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
