//! Spheres flow down a rough slope: `cargo run --release --example chute`
//!
//! This is LAMMPS's granular benchmark, and an input is a data file of its style `sphere`. Each contact remembers how far it
//! has slid, in a `PairData`. The box is periodic along the slope and across it, and gravity is 1.

#[path = "../flags/mod.rs"]
mod flags;
mod packing;
mod physics;

use corpuscle::cli::{self, Report};
use corpuscle::{
    AtomStyle, Balancer, Checkpoint, CheckpointWriter, Context, Digest, Domain, Error, ErrorKind, Max, Neighbors,
    PairData, Particles, Reader, Real, Result, Vec3, kernel,
};
use flags::{Precision, RunFlags};
use physics::{DT, Grain, Pass, contact, leap, measure_and_leap};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// Without an input: the diameter of the largest sphere over that of the smallest, from 1 to 100
    #[arg(long, default_value_t = 1.0, conflicts_with_all = ["input", "restart"])]
    size_ratio: f64,
    #[command(flatten)]
    run: RunFlags,
}

const SLOPE_IN_DEGREES: f64 = 26.0;
const SKIN: f64 = 0.1;
/// A GPU compiles its kernels in these.
const UNTIMED_STEPS: u64 = 2;

/// A line of the report.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Line {
    step: u64,
    particles: u64,
    contacts: u64,
    temperature: f64,
    pressure: f64,
    kinetic_energy: f64,
    rotational_energy: f64,
}

/// What a checkpoint has beside the spheres and their contacts. Their positions are a step ahead of the line.
#[derive(Deserialize, Serialize)]
struct State {
    precision: Precision,
    last: Line,
}

#[kernel]
fn check_size<R: Real>(grain: &Grain<R>, #[id] id: u64) -> Max<f64> {
    assert!(grain.diameter > R::ZERO && grain.mass > R::ZERO, "sphere {id} needs a positive diameter and density");
    Max(grain.diameter.to_f64())
}

#[kernel]
fn cost<R: Real>(grain: &Grain<R>) -> R {
    grain.diameter * grain.diameter
}

#[kernel]
fn digest<R: Real>(grain: &Grain<R>, #[id] id: u64) -> Digest {
    Digest::of(id).with(grain.x).with(grain.v).with(grain.angular_velocity)
}

fn starting_grains<R: Real>(context: &Context, arguments: &Arguments) -> Result<Particles<Grain<R>>> {
    let mut grains = match &arguments.run.input {
        Some(path) => Reader::new(path).atom_style(AtomStyle::Sphere).periodic([true, true, false]).read(context)?,
        None => packing::packing(context, arguments.size_ratio)?,
    };
    if let Some(&[x, y, z]) = arguments.run.replicate.as_deref() {
        grains.replicate([x, y, z])?;
    }
    // Spheres bounce out of the flow.
    let domain = grains.domain();
    let [along, across, up] = domain.edges();
    grains
        .set_domain(Domain::tilted(domain.origin(), [along, across, up * 3.0]).with_periodic(domain.periodic_axes()))?;
    Ok(grains)
}

/// The spheres are in the precision `R`, and their contacts in `F`.
struct Chute<R: Real, F: Real> {
    grains: Particles<Grain<R>>,
    shears: PairData<Vec3<F>>,
    touching: Neighbors<true, true>,
}

impl<R: Real, F: Real> Chute<R, F> {
    fn new(mut grains: Particles<Grain<R>>, shears: PairData<Vec3<F>>) -> Result<Self> {
        let Max(widest) = grains.reduce(check_size())?;
        Balancer::new().weigh(&mut grains, cost()).balance(1.05)?;
        let touching = Neighbors::within(widest.max(SKIN)).skin(SKIN).per_particle(Grain::<R>::DIAMETER);
        Ok(Self { grains, shears, touching })
    }

    fn pass(step: u64) -> Pass<R> {
        let slope = SLOPE_IN_DEGREES.to_radians();
        let gravity = Vec3::new(Real::sin(slope), 0.0, -Real::cos(slope)).cast();
        Pass { gravity, lag: R::of(if step == 0 { 0.0 } else { 0.5 * DT }) }
    }

    /// Finds the forces of a step, and moves on to the positions of the next.
    fn advance(&mut self, step: u64) -> Result<()> {
        let forces = contact::<R, F>(&mut self.shears, F::of(DT)).mixed();
        self.grains.sum_pairs_then(&mut self.touching, forces, leap::<R, F>(Self::pass(step)))
    }

    fn measure_and_advance(&mut self, step: u64) -> Result<Line> {
        let forces = contact::<R, F>(&mut self.shears, F::of(if step == 0 { 0.0 } else { DT })).mixed();
        let measure = measure_and_leap::<R, F>(Self::pass(step));
        let (kinetic_energy, rotational_energy, virials, touches, Max(top)) =
            self.grains.sum_pairs_then(&mut self.touching, forces, measure)?;
        if !(kinetic_energy + rotational_energy).is_finite() {
            let message = format!("the energy is not finite at step {step}: two spheres have one centre");
            return Err(Error::new(ErrorKind::Input, message));
        }
        let particles = self.grains.count()?;
        // As in LAMMPS, the volume ends at the highest centre, and three degrees of freedom are not counted.
        let domain = self.grains.domain();
        let volume = domain.volume() * (top - domain.origin()[2]) / domain.edges()[2][2];
        let temperature = if particles > 1 { 2.0 * kinetic_energy / (3 * particles - 3) as f64 } else { 0.0 };
        let pressure = if volume > 0.0 { (2.0 * kinetic_energy + 0.5 * virials) / (3.0 * volume) } else { 0.0 };
        Ok(Line { step, particles, contacts: touches / 2, temperature, pressure, kinetic_energy, rotational_energy })
    }
}

fn simulate_in<R: Real, F: Real>(
    context: &Context,
    arguments: &Arguments,
    restart: Option<Checkpoint>,
    mut state: State,
    report: &mut Report,
) -> Result<()> {
    let RunFlags { steps, thermo, .. } = arguments.run;
    let mut chute = match &restart {
        Some(checkpoint) => Chute::<R, F>::new(checkpoint.load("grains")?, checkpoint.load("shears")?)?,
        None => Chute::new(starting_grains(context, arguments)?, PairData::new())?,
    };
    if restart.is_none() {
        state.last = chute.measure_and_advance(0)?;
    }
    report.row(&state.last)?;

    let first = state.last;
    let mut start = Instant::now();
    for taken in 1..=steps {
        let step = first.step + taken;
        if step.is_multiple_of(thermo) || taken == steps {
            state.last = chute.measure_and_advance(step)?;
            report.row(&state.last)?;
        } else {
            chute.advance(step)?;
        }
        report.progress(taken, steps);
        if taken == UNTIMED_STEPS && taken < steps {
            context.barrier()?;
            start = Instant::now();
        }
    }
    let timed_steps = if steps > UNTIMED_STEPS { steps - UNTIMED_STEPS } else { steps };
    let steps_per_second = timed_steps as f64 / start.elapsed().as_secs_f64();

    if let Some(folder) = &arguments.run.checkpoint {
        let writer = CheckpointWriter::new(context, folder)?.add("grains", &mut chute.grains)?;
        writer.add("shears", &mut chute.shears)?.add_state("run", &state)?.commit()?;
    }
    report.summary(&json!({
        "atom_steps_per_second": state.last.particles as f64 * steps_per_second,
        "contacts_per_second": 0.5 * (first.contacts + state.last.contacts) as f64 * steps_per_second,
        "list_builds": chute.touching.builds(),
        "device_bytes": context.usage().peak_device_bytes,
        "state_hash": chute.grains.reduce(digest())?.to_string(),
    }))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let flags = &arguments.run;
    if !(1.0..=100.0).contains(&arguments.size_ratio) {
        return Err(Error::new(
            ErrorKind::Input,
            format!("--size-ratio is {}: it must be from 1 to 100", arguments.size_ratio),
        ));
    }
    let restart = flags.restart.as_ref().map(|folder| Checkpoint::open(context, folder)).transpose()?;
    let mut state = match &restart {
        Some(checkpoint) => checkpoint.state("run")?,
        None => State { precision: Precision::F64, last: Line::default() },
    };
    state.precision = flags.precision.unwrap_or(state.precision);
    if let Some(folder) = &flags.checkpoint {
        // A folder that cannot be written fails here, and not after the run.
        drop(CheckpointWriter::new(context, folder)?);
    }
    match state.precision {
        Precision::F64 => simulate_in::<f64, f64>(context, arguments, restart, state, report),
        Precision::Mixed => simulate_in::<f64, f32>(context, arguments, restart, state, report),
        Precision::F32 => simulate_in::<f32, f32>(context, arguments, restart, state, report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.run.options, simulate)
}
