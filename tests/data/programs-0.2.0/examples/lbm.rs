//! Lattice Boltzmann with 19 velocities and one relaxation time (D3Q19, BGK), in plain loops over const tables.
//!
//! A Taylor-Green vortex in a periodic cube loses its kinetic energy as exp(-4 nu k^2 t). The rate gives the viscosity
//! nu, which should be the one that was set. Lengths are in cells and times in steps.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{Aggregate, Context, Digest, Domain, Grid, Mesh, Point, Real, Result, Stencil, Vec3, helper, kernel};
use std::f64::consts::TAU;

#[derive(clap::Parser)]
struct Arguments {
    /// The cells along each axis
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(u32).range(8..))]
    n: u32,
    /// The time steps to measure, which follow ten that let the start settle
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    steps: u64,
    /// The type of the populations
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Precision {
    F64,
    F32,
}

const SETTLING_STEPS: u64 = 10;
const RELAXATION_TIME: f64 = 0.8;
const VISCOSITY: f64 = (RELAXATION_TIME - 0.5) / 3.0;
const PEAK_SPEED: f64 = 0.01;

const Q: usize = 19;

/// Rest, the six faces of a cube, and its twelve edges.
#[rustfmt::skip]
const VELOCITIES: [[i64; 3]; Q] = [
    [0, 0, 0],
    [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0],
    [1, 0, 1], [-1, 0, -1], [1, 0, -1], [-1, 0, 1],
    [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];

/// The weight of a velocity, by the square of its length.
const WEIGHTS: [f64; 3] = [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0];

#[derive(Aggregate)]
struct Cell<R: Real> {
    populations: [R; Q],
}

#[helper]
fn velocity<R: Real>(q: usize) -> Vec3<R> {
    let [x, y, z] = VELOCITIES[q];
    Vec3::new(x as f64, y as f64, z as f64).cast::<R>()
}

#[helper]
fn equilibrium<R: Real>(q: usize, density: R, flow: Vec3<R>) -> R {
    let [x, y, z] = VELOCITIES[q];
    let weight = R::of(WEIGHTS[(x * x + y * y + z * z) as usize]);
    let along = R::of(3.0) * velocity::<R>(q).dot(flow);
    weight * density * (R::of(1.0) + along + R::of(0.5) * along * along - R::of(1.5) * flow.norm_squared())
}

/// The density and the velocity of the flow.
#[helper]
fn moments<R: Real>(populations: &[R; Q]) -> (R, Vec3<R>) {
    let mut density = R::ZERO;
    let mut momentum = Vec3::<R>::ZERO;
    for q in 0..Q {
        density += populations[q];
        momentum += velocity::<R>(q) * populations[q];
    }
    (density, momentum * density.recip())
}

#[kernel]
fn stir<R: Real>(cell: &mut Cell<R>, #[index] point: Point<3>, wavenumber: f64) {
    let x = wavenumber * point.position[0];
    let y = wavenumber * point.position[1];
    let flow = Vec3::new(x.sin() * y.cos(), -x.cos() * y.sin(), 0.0) * PEAK_SPEED;
    // The pressure that holds the vortex together, which would otherwise start a sound wave.
    let density = 1.0 + 0.75 * PEAK_SPEED * PEAK_SPEED * ((2.0 * x).cos() + (2.0 * y).cos());
    for q in 0..Q {
        cell.populations[q] = R::of(equilibrium(q, density, flow));
    }
}

/// Each population arrives from the cell behind it, and then relaxes towards its equilibrium.
#[kernel]
fn stream_and_collide<R: Real>(cell: &mut Cell<R>, #[near] old: Stencil<[R; Q], 3>, rate: R) {
    let mut arrived = [R::ZERO; Q];
    for q in 0..Q {
        let [x, y, z] = VELOCITIES[q];
        arrived[q] = old.get([-x, -y, -z])[q];
    }
    let (density, flow) = moments(&arrived);
    for q in 0..Q {
        cell.populations[q] = arrived[q] + rate * (equilibrium(q, density, flow) - arrived[q]);
    }
}

/// Gives the kinetic energy and a hash of the state.
#[kernel]
fn measure<R: Real>(cell: &Cell<R>, #[id] id: u64) -> (f64, Digest) {
    let (density, flow) = moments(&cell.populations);
    (0.5 * (density * flow.norm_squared()).to_f64(), Digest::of(id).with(cell.populations))
}

fn simulate<R: Real>(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let side = f64::from(arguments.n);
    let mesh = Mesh::new(Domain::periodic([0.0; 3], [side; 3]), [arguments.n as usize; 3]);
    let mut grid = Grid::<Cell<R>, 3>::new(context, mesh)?;
    let wavenumber = TAU / side;
    grid.for_each(stir(wavenumber))?;

    let rate = R::of(1.0 / RELAXATION_TIME);
    let step = |grid: &mut Grid<Cell<R>, 3>| grid.stencil(Cell::<R>::POPULATIONS, stream_and_collide(rate));
    for _ in 0..SETTLING_STEPS {
        step(&mut grid)?;
    }
    let (energy_before, _) = grid.reduce(measure())?;
    let seconds_per_step = report.timed(context, arguments.steps, |_| step(&mut grid))?;
    let (energy_after, hash) = grid.reduce(measure())?;

    let decay_rate = (energy_before / energy_after).ln() / arguments.steps as f64;
    report.summary(&serde_json::json!({
        "viscosity_ratio": decay_rate / (4.0 * wavenumber * wavenumber) / VISCOSITY,
        "cell_updates_per_second": side.powi(3) / seconds_per_step,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(
        |arguments: &Arguments| &arguments.options,
        |context, arguments, report| match arguments.precision {
            Precision::F64 => simulate::<f64>(context, arguments, report),
            Precision::F32 => simulate::<f32>(context, arguments, report),
        },
    )
}
