//! The Laplacian of a product of sines on a cloud of particles, by DC-PSE: `cargo run --release --example meshfree`
//!
//! The cloud is a jittered lattice in the periodic unit cube. It is jittered anew in each step, so the weights are fitted again.

use corpuscle::cli::{self, Options, Report};
use corpuscle::solvers::DcPse;
use corpuscle::{
    Aggregate, Context, Digest, Domain, Lattice, Neighbors, Particles, Random, Result, Shape, Vec3, kernel,
};
use std::f64::consts::TAU;
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The particles along each axis
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u64).range(1..1 << 20))]
    n: u64,
    /// The clouds to differentiate on
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    steps: u64,
    #[command(flatten)]
    options: Options,
}

/// In spacings: how far a particle may be from its site along each axis, and the reach of the operator.
const JITTER: f64 = 0.25;
const CUTOFF: f64 = 2.4;
/// In each step, the stored weights are applied so many times for their speed.
const TIMED_APPLICATIONS: u64 = 5;

#[derive(Aggregate)]
struct Node {
    #[position]
    x: Vec3,
    site: Vec3,
    value: f64,
    laplacian: f64,
}

#[kernel]
fn note_site(node: &mut Node) {
    node.site = node.x;
}

#[kernel]
fn jitter(node: &mut Node, #[id] id: u64, step: u64, spacing: f64) {
    let mut random = Random::new(1, id, step);
    node.value = 1.0;
    for axis in 0..3 {
        node.x[axis] = node.site[axis] + (2.0 * random.uniform() - 1.0) * JITTER * spacing;
        node.value *= (TAU * node.x[axis]).sin();
    }
}

#[kernel(pair)]
fn one(_r: Vec3) -> u64 {
    1
}

/// Returns the squares of the error and of the true Laplacian.
#[kernel]
fn measure(node: &Node, #[id] id: u64) -> (f64, f64, Digest) {
    let exact = -3.0 * TAU * TAU * node.value;
    ((node.laplacian - exact).powi(2), exact * exact, Digest::of(id).with(node.x).with(node.laplacian))
}

/// The seconds that some work takes, on the device too.
fn seconds_of(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    context.barrier()?;
    let start = Instant::now();
    work()?;
    context.barrier()?;
    Ok(start.elapsed().as_secs_f64())
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let spacing = 1.0 / arguments.n as f64;
    let mut cloud = Particles::new(context, Domain::periodic([0.0; 3], [1.0; 3]))?;
    cloud.fill(Lattice::simple(spacing).through([0.5 * spacing; 3]), Shape::everywhere(), note_site())?;
    let near = || Neighbors::within(CUTOFF * spacing);
    let mut laplacian = DcPse::laplacian(near());

    let mut fit_seconds = 0.0;
    let mut stored_seconds = 0.0;
    for step in 0..arguments.steps {
        cloud.for_each(jitter(step, spacing))?;
        let mut apply = || laplacian.apply(&mut cloud, Node::VALUE, Node::LAPLACIAN);
        fit_seconds = seconds_of(context, &mut apply)?;
        stored_seconds += seconds_of(context, || (0..TIMED_APPLICATIONS).try_for_each(|_| apply()))?;
        report.progress(step + 1, arguments.steps);
    }

    let (error_square, exact_square, hash) = cloud.reduce(measure())?;
    // Each particle of a pair has a weight for it.
    let pairs = 2 * cloud.reduce_pairs(&mut near(), one())?;
    report.summary(&serde_json::json!({
        "particles": cloud.count()?,
        "pairs": pairs,
        "error": (error_square / exact_square).sqrt(),
        "pairs_per_second": (pairs * arguments.steps * TIMED_APPLICATIONS) as f64 / stored_seconds,
        "seconds_per_fit": fit_seconds,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
