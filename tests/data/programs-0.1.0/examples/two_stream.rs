//! The two-stream instability, by electrostatic particle-in-cell in one periodic dimension.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{
    Aggregate, Complex, Context, Digest, Domain, Error, ErrorKind, Grid, Lattice, Mesh, Particles, Point, Result,
    Scheme, Shape, VecN, kernel,
};
use std::f64::consts::TAU;

#[derive(clap::Parser)]
struct Arguments {
    /// Of both beams together
    #[arg(long, default_value_t = 8192, value_parser = clap::value_parser!(u64).range(2..))]
    particles: u64,
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u64).range(3..))]
    cells: u64,
    #[command(flatten)]
    options: Options,
}

const DT: f64 = 0.05;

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
    field: f64,
}

#[kernel]
fn beam(electron: &mut Electron, v: f64, charge: f64, wavenumber: f64) {
    electron.x[0] += 1e-7 * (wavenumber * electron.x[0]).sin();
    electron.v = v;
    electron.charge = charge;
}

#[kernel]
fn push(electron: &mut Electron, mean_field: f64) {
    electron.v -= (electron.field - mean_field) * DT;
    electron.x[0] += electron.v * DT;
}

/// The charge, and the field's sum and first mode.
#[kernel]
fn survey(node: &Node, #[index] point: Point<1>, wavenumber: f64) -> (f64, f64, Complex) {
    (node.charge, node.field, Complex::phase(wavenumber * point.position[0]) * node.field)
}

#[kernel]
fn digest(electron: &Electron, #[id] id: u64) -> Digest {
    Digest::of(id).with(electron.x).with(electron.v)
}

/// Gauss's law, up to a constant. The charges are added as integers, so the field is the same for any ranks.
fn integrate(context: &Context, grid: &mut Grid<Node, 1>, background: f64) -> Result<()> {
    const SCALE: f64 = (1u64 << 56) as f64;
    let charges: Vec<_> =
        grid.to_vec(Node::CHARGE)?.iter().map(|charge| ((charge + background) * SCALE) as i64).collect();
    let mut before = context.exclusive_scan(charges.iter().sum::<i64>())?;
    let at_point = |charge: &i64| {
        before += charge;
        (before - charge / 2) as f64 / SCALE
    };
    grid.upload(Node::FIELD, &charges.iter().map(at_point).collect::<Vec<_>>())
}

/// The slope of the straight line that fits best.
fn slope(points: &[(f64, f64)]) -> f64 {
    let mean = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
    points.iter().map(|(t, y)| (t - mean) * y).sum::<f64>()
        / points.iter().map(|(t, _)| (t - mean).powi(2)).sum::<f64>()
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    // The plasma frequency and the beams' speed are 1, and the box is one wavelength of the fastest mode.
    let (wavenumber, cells, per_beam) =
        ((3.0_f64 / 8.0).sqrt(), arguments.cells as f64, (arguments.particles / 2) as f64);
    let (length, domain) = (TAU / wavenumber, Domain::periodic([0.0], [TAU / wavenumber]));
    let (mut electrons, mut grid) =
        (Particles::new(context, domain)?, Grid::new(context, Mesh::new(domain, [arguments.cells as usize]).halo(2))?);
    for (v, start) in [(1.0, 0.25), (-1.0, 0.75)] {
        let lattice = Lattice::simple(length / per_beam).through([start * length / per_beam]);
        electrons.fill(lattice, Shape::everywhere(), beam(v, -length / (2.0 * per_beam), wavenumber))?;
    }
    let (mut growth, mut charge_error) = (Vec::new(), 0.0_f64);
    for step in 0..2000 {
        grid.deposit(Scheme::TriangularCloud, &mut electrons, Electron::CHARGE, Node::CHARGE)?;
        integrate(context, &mut grid, length / cells)?;
        let (charge, field, mode) = grid.reduce(survey(wavenumber))?;
        charge_error = charge_error.max((charge / length + 1.0).abs());
        match 2.0 * mode.norm_squared().sqrt() / cells {
            1e-2.. => break,
            amplitude @ 1e-4.. => growth.push((f64::from(step) * DT, amplitude.ln())),
            _ => {}
        }
        grid.interpolate(Scheme::TriangularCloud, Node::FIELD, &mut electrons, Electron::FIELD)?;
        electrons.for_each(push(field / cells))?;
    }
    if growth.len() < 10 {
        return Err(Error::new(ErrorKind::Input, "no growth shows above the noise: use more --particles or --cells"));
    }
    report.summary(&serde_json::json!({
        "growth_rate": slope(&growth),
        "theory_growth_rate": 0.125_f64.sqrt(),
        "charge_error": charge_error,
        "state_hash": electrons.reduce(digest())?.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
