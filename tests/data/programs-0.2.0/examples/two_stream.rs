//! The two-stream instability, by electrostatic particle-in-cell in one periodic dimension.
//!
//! Two cold beams of electrons pass through each other and a uniform background of ions, and a small ripple in them
//! grows exponentially. Each step deposits the charge on a grid, solves for the electric field, interpolates that
//! back to the electrons and pushes them. The plasma frequency and the beams' speed are 1. The fastest mode then has
//! the wavenumber sqrt(3/8) and grows at the rate sqrt(1/8), and the box is one wavelength of it.

use corpuscle::cli::{self, Options, Report};
use corpuscle::solvers::Poisson;
use corpuscle::{
    Aggregate, Complex, Context, Digest, Domain, Error, ErrorKind, Grid, Lattice, Mesh, Particles, Point, Result,
    Scheme, Shape, Stencil, VecN, kernel,
};
use std::f64::consts::TAU;

#[derive(clap::Parser)]
struct Arguments {
    /// The electrons of both beams together
    #[arg(long, default_value_t = 8192, value_parser = clap::value_parser!(u64).range(2..))]
    particles: u64,
    /// The cells of the grid
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u64).range(3..))]
    cells: u64,
    #[command(flatten)]
    options: Options,
}

const DT: f64 = 0.05;
const MAX_STEPS: u32 = 2000;
const BEAM_SPEED: f64 = 1.0;
/// How far the ripple displaces the electrons at the start.
const RIPPLE: f64 = 1e-7;
/// Depositing and interpolating with the same weights keeps an electron from pushing itself.
const WEIGHTS: Scheme = Scheme::TriangularCloud;

/// The growth is fitted between these amplitudes of the field: above the other modes, and below saturation.
const FIT_FROM: f64 = 1e-4;
const FIT_TO: f64 = 1e-2;
const MIN_SAMPLES: usize = 10;

#[derive(Aggregate)]
struct Electron {
    #[position]
    x: VecN<f64, 1>,
    v: f64,
    charge: f64,
    field: f64,
}

#[derive(Aggregate)]
struct Node {
    charge: f64,
    /// It is that of the charge on each node, and so times the spacing.
    potential: f64,
    field: f64,
}

/// The amplitude of the field's first mode at one time.
struct Sample {
    time: f64,
    log_amplitude: f64,
}

#[kernel]
fn launch(electron: &mut Electron, v: f64, charge: f64, wavenumber: f64) {
    electron.x[0] += RIPPLE * (wavenumber * electron.x[0]).sin();
    electron.v = v;
    electron.charge = charge;
}

#[kernel]
fn find_field(node: &mut Node, #[near] potential: Stencil<f64, 1>) {
    let spacing = potential.spacing()[0];
    node.field = (potential.get([-1]) - potential.get([1])) / (2.0 * spacing * spacing);
}

/// A leapfrog step.
#[kernel]
fn push(electron: &mut Electron) {
    electron.v -= electron.field * DT;
    electron.x[0] += electron.v * DT;
}

/// Gives the total charge, and the field's Fourier sum at this wavenumber.
#[kernel]
fn measure(node: &Node, #[index] point: Point<1>, wavenumber: f64) -> (f64, Complex) {
    (node.charge, Complex::phase(wavenumber * point.position[0]) * node.field)
}

#[kernel]
fn digest(electron: &Electron, #[id] id: u64) -> Digest {
    Digest::of(id).with(electron.x).with(electron.v)
}

/// Adds two evenly spaced beams, each halfway between the electrons of the other. Their charge density is -1 in all.
fn add_beams(electrons: &mut Particles<Electron>, per_beam: f64, wavenumber: f64) -> Result<()> {
    let length = TAU / wavenumber;
    let charge = -length / (2.0 * per_beam);
    let lattice = |offset: f64| Lattice::simple(length / per_beam).through([offset * length / per_beam]);
    electrons.fill(lattice(0.25), Shape::everywhere(), launch(BEAM_SPEED, charge, wavenumber))?;
    electrons.fill(lattice(0.75), Shape::everywhere(), launch(-BEAM_SPEED, charge, wavenumber))?;
    Ok(())
}

/// The slope of the least-squares line through the samples.
fn growth_rate(samples: &[Sample]) -> Result<f64> {
    if samples.len() < MIN_SAMPLES {
        return Err(Error::new(ErrorKind::Input, "no growth shows above the noise: use more --particles or --cells"));
    }
    let mean_time = samples.iter().map(|sample| sample.time).sum::<f64>() / samples.len() as f64;
    let covariance: f64 = samples.iter().map(|sample| (sample.time - mean_time) * sample.log_amplitude).sum();
    let variance: f64 = samples.iter().map(|sample| (sample.time - mean_time).powi(2)).sum();
    Ok(covariance / variance)
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let wavenumber = (3.0_f64 / 8.0).sqrt();
    let length = TAU / wavenumber;
    let cells = arguments.cells as f64;
    let domain = Domain::periodic([0.0], [length]);
    let mut electrons = Particles::new(context, domain)?;
    // The weights reach up to two nodes beyond a rank's own.
    let mut grid = Grid::new(context, Mesh::new(domain, [arguments.cells as usize]).halo(2))?;
    add_beams(&mut electrons, (arguments.particles / 2) as f64, wavenumber)?;
    // The ions cancel the electrons' mean.
    let mut poisson = Poisson::periodic().remove_mean();

    let mut samples = Vec::new();
    let mut charge_error = 0.0_f64;
    for step in 0..MAX_STEPS {
        grid.deposit(WEIGHTS, &mut electrons, Electron::CHARGE, Node::CHARGE)?;
        poisson.solve(&mut grid, Node::CHARGE, Node::POTENTIAL)?;
        grid.stencil(Node::POTENTIAL, find_field())?;

        let (total_charge, first_mode) = grid.reduce(measure(wavenumber))?;
        charge_error = charge_error.max((total_charge / length + 1.0).abs());
        let amplitude = 2.0 * first_mode.norm_squared().sqrt() / cells;
        if amplitude >= FIT_TO {
            break;
        }
        if amplitude >= FIT_FROM {
            samples.push(Sample { time: f64::from(step) * DT, log_amplitude: amplitude.ln() });
        }

        grid.interpolate(WEIGHTS, Node::FIELD, &mut electrons, Electron::FIELD)?;
        electrons.for_each(push())?;
    }
    let growth_rate = growth_rate(&samples)?;
    let hash = electrons.reduce(digest())?;
    report.summary(&serde_json::json!({
        "growth_rate": growth_rate,
        "theory_growth_rate": (1.0_f64 / 8.0).sqrt(),
        "charge_error": charge_error,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
