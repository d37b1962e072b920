//! The Taylor-Green vortex, by vortex-in-cell: `cargo run --release --example vortex`
//!
//! Particles carry the vorticity. Each stage of a step deposits it on a grid, finds the velocity by an FFT and the stretching
//! and the diffusion by a stencil, and interpolates those back. After each step, new particles start from the grid's points.

use corpuscle::cli::{self, Options, Report};
use corpuscle::fourier::{Fft, Wave};
use corpuscle::{
    Aggregate, Complex, Context, Digest, Domain, Error, ErrorKind, Grid, Mesh, Particles, Point, Result, Scheme,
    Stencil, Vec3, Writer, helper, kernel,
};
use serde_json::json;
use std::f64::consts::TAU;
use std::path::PathBuf;

#[derive(clap::Parser)]
struct Arguments {
    /// The points along each axis; a Reynolds number of 1600 needs 256 to get past the time 4
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u64).range(4..))]
    n: u64,
    /// The reciprocal of the viscosity
    #[arg(long, default_value_t = 1600.0)]
    reynolds: f64,
    /// The time to stop at
    #[arg(long, default_value_t = 1.0)]
    end: f64,
    /// Write the last vorticity
    #[arg(long, value_name = "FILE.pvti")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

const REPORTS_PER_UNIT: f64 = 10.0;
const LONGEST_STEP: f64 = 0.05;
/// Williamson's Runge-Kutta method of third order: what each stage keeps of the last change, and how much of it it makes.
const STAGES: [[f64; 2]; 3] = [[0.0, 1.0 / 3.0], [-5.0 / 9.0, 15.0 / 16.0], [-153.0 / 128.0, 8.0 / 15.0]];
/// Central differences of sixth order, for the points 1 to 3 away. Those of the fourth stretch the finest vortices too little.
const REACH: usize = 3;
const FIRST_DERIVATIVE: [f64; REACH] = [3.0 / 4.0, -3.0 / 20.0, 1.0 / 60.0];
const SECOND_DERIVATIVE: [f64; REACH] = [3.0 / 2.0, -3.0 / 20.0, 1.0 / 90.0];
/// A deposit by M'4 moves waves as a difference of second order would, and damps them by a fourth difference. These undo both.
const AGAINST_LAG: [f64; REACH] = [0.5 - FIRST_DERIVATIVE[0], -FIRST_DERIVATIVE[1], -FIRST_DERIVATIVE[2]];
const AGAINST_DAMPING: [f64; REACH] = [-4.0, 1.0, 0.0];

/// Its `rates` and its `changes` are those of its position and of its vorticity.
#[derive(Aggregate)]
struct Vortex {
    #[position]
    x: Vec3,
    vorticity: Vec3,
    rates: [Vec3; 2],
    changes: [Vec3; 2],
}

#[derive(Aggregate)]
struct Node {
    vorticity: Vec3,
    velocity: Vec3,
    rates: [Vec3; 2],
}

#[kernel]
fn start(node: &mut Node, #[index] point: Point<3>) {
    let (sin_x, cos_x) = point.position[0].sin_cos();
    let (sin_y, cos_y) = point.position[1].sin_cos();
    let (sin_z, cos_z) = point.position[2].sin_cos();
    node.vorticity = Vec3::new(-cos_x * sin_y * sin_z, -sin_x * cos_y * sin_z, 2.0 * sin_x * sin_y * cos_z);
}

#[helper]
fn curl(field: [Complex; 3], k: Vec3) -> [Complex; 3] {
    std::array::from_fn(|i| (field[(i + 2) % 3] * k[(i + 1) % 3] - field[(i + 1) % 3] * k[(i + 2) % 3]).times_i())
}

#[helper]
fn velocity_of(vorticity: [Complex; 3], k: Vec3) -> [Complex; 3] {
    let square = k.norm_squared();
    curl(vorticity, k * if square == 0.0 { 0.0 } else { square.recip() })
}

#[kernel]
fn find_velocity(field: &mut [Complex; 3], #[index] wave: Wave<3>) {
    *field = velocity_of(*field, wave.gradient);
}

/// The vorticity that the particles have made is not quite a curl. This leaves the part that is.
#[kernel]
fn remove_divergence(vorticity: &mut [Complex; 3], #[index] wave: Wave<3>) {
    *vorticity = curl(velocity_of(*vorticity, wave.gradient), wave.gradient);
}

/// How much a deposit by M'4 lags and damps, for a particle that has moved so many spacings from a point. These follow from the
/// third and the fourth moment of its weights.
#[helper]
fn errors_of_deposit(spacings: f64) -> (f64, f64) {
    let fraction = spacings - spacings.floor();
    let bulge = fraction * (1.0 - fraction);
    (bulge * (1.0 - 2.0 * fraction), 0.375 * bulge * bulge)
}

/// The next particles start from a step's last deposit, so its errors would add up. The vorticity's rate makes up for them.
#[kernel]
fn find_rates(node: &mut Node, #[near] around: Stencil<(Vec3, Vec3), 3>, viscosity: f64, dt: f64) {
    let per_length = around.spacing()[0].recip();
    let (vorticity, velocity) = around.get([0; 3]);
    let mut stretching = Vec3::ZERO;
    let mut diffusion = Vec3::ZERO;
    let mut amends = Vec3::ZERO;
    for axis in 0..3 {
        let (_, damping) = errors_of_deposit(velocity[axis] * dt * per_length);
        for k in 0..REACH {
            for side in [-1_i64, 1] {
                let (vorticity_there, velocity_there) = around.along(axis, side * (k as i64 + 1));
                let (lag_there, damping_there) = errors_of_deposit(velocity_there[axis] * dt * per_length);
                stretching += velocity_there * (vorticity_there[axis] * side as f64 * FIRST_DERIVATIVE[k]);
                diffusion += (vorticity_there - vorticity) * SECOND_DERIVATIVE[k];
                amends += vorticity_there * (lag_there * side as f64 * AGAINST_LAG[k]);
                amends += (vorticity_there * damping_there - vorticity * damping) * AGAINST_DAMPING[k];
            }
        }
    }
    let physical = (stretching + diffusion * (viscosity * per_length)) * per_length;
    node.rates = [velocity, physical + amends * dt.recip()];
}

#[kernel]
fn take_over(vortex: &mut Vortex, #[near] vorticity: Stencil<Vec3, 3>) {
    vortex.vorticity = vorticity.get([0; 3]);
}

#[kernel]
fn advance(vortex: &mut Vortex, stage: [f64; 2], dt: f64) {
    let [kept, made] = stage;
    for k in 0..2 {
        vortex.changes[k] = vortex.changes[k] * kept + vortex.rates[k] * dt;
    }
    vortex.x += vortex.changes[0] * made;
    vortex.vorticity += vortex.changes[1] * made;
}

#[kernel]
fn squares(node: &Node) -> (f64, f64) {
    (node.velocity.norm_squared(), node.vorticity.norm_squared())
}

#[kernel]
fn digest(node: &Node, #[id] id: u64) -> Digest {
    Digest::of(id).with(node.vorticity)
}

/// Between steps, the grid has the vorticity and its velocity.
struct Flow {
    grid: Grid<Node, 3>,
    vortices: Particles<Vortex>,
    fft: Fft,
    viscosity: f64,
}

impl Flow {
    fn find_velocity(&mut self) -> Result<()> {
        self.fft.convolve(&mut self.grid, Node::VORTICITY, find_velocity(), Node::VELOCITY)
    }

    fn step(&mut self, dt: f64) -> Result<()> {
        self.vortices.remesh(&mut self.grid, Node::VORTICITY, take_over())?;
        for (number, stage) in STAGES.into_iter().enumerate() {
            let grid = &mut self.grid;
            grid.stencil((Node::VORTICITY, Node::VELOCITY), find_rates(self.viscosity, dt))?;
            grid.interpolate(Scheme::M4Prime, Node::RATES, &mut self.vortices, Vortex::RATES)?;
            self.vortices.for_each(advance(stage, dt))?;
            grid.deposit(Scheme::M4Prime, &mut self.vortices, Vortex::VORTICITY, Node::VORTICITY)?;
            if number + 1 == STAGES.len() {
                self.fft.convolve(grid, Node::VORTICITY, remove_divergence(), Node::VORTICITY)?;
            }
            self.find_velocity()?;
        }
        Ok(())
    }

    fn measure(&mut self, t: f64) -> Result<serde_json::Value> {
        let points = self.grid.mesh().shape().iter().product::<usize>() as f64;
        let (of_velocity, of_vorticity) = self.grid.reduce(squares())?;
        let kinetic_energy = 0.5 * of_velocity / points;
        // It starts at an eighth, and can only fall.
        if kinetic_energy.is_nan() || kinetic_energy > 0.25 {
            return Err(Error::new(ErrorKind::Input, format!("the flow is not resolved at the time {t}: raise --n")));
        }
        Ok(json!({ "t": t, "kinetic_energy": kinetic_energy, "dissipation": self.viscosity * of_vorticity / points }))
    }
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let Arguments { n, reynolds, end, .. } = *arguments;
    if !((1.0..).contains(&reynolds) && (0.0..1e6).contains(&end)) {
        let message = format!("--reynolds is {reynolds} and --end is {end}: they must be from 1 on, and from 0 to 1e6");
        return Err(Error::new(ErrorKind::Input, message));
    }
    let domain = Domain::periodic([0.0; 3], [TAU; 3]);
    let mut flow = Flow {
        grid: Grid::new(context, Mesh::new(domain, [n as usize; 3]).halo(REACH))?,
        vortices: Particles::new(context, domain)?,
        fft: Fft::new(),
        viscosity: reynolds.recip(),
    };
    flow.grid.for_each(start())?;
    flow.find_velocity()?;

    // The errors of a deposit grow with how far the particles have come, and diffusion is stable only in short steps.
    let spacing = TAU / n as f64;
    let longest_step = LONGEST_STEP.min(spacing / 2.0).min(reynolds * spacing * spacing / 8.0);
    let intervals = (end * REPORTS_PER_UNIT - 1e-9).ceil() as u64;
    for interval in 0..intervals {
        let t = interval as f64 / REPORTS_PER_UNIT;
        report.row(&flow.measure(t)?)?;
        let duration = (end - t).min(REPORTS_PER_UNIT.recip());
        let steps = (duration / longest_step).ceil();
        (0..steps as u64).try_for_each(|_| flow.step(duration / steps))?;
        report.progress(interval + 1, intervals);
    }

    if let Some(path) = &arguments.output {
        Writer::new(path).only(Node::VORTICITY).write(&mut flow.grid)?;
    }
    let mut last = flow.measure(end)?;
    last["state_hash"] = flow.grid.reduce(digest())?.to_string().into();
    report.summary(&last)
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
