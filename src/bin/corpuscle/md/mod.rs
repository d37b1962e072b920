//! `corpuscle md`

mod physics;

use clap::{Args, ValueEnum, value_parser};
use corpuscle::cli::Report;
use corpuscle::{AtomStyle, Backend, Context, Error, ErrorKind, Max, Neighbors, Reader, Real, Result};
use physics::{Atom, Dynamics, melt};
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Settings {
    /// Start from a LAMMPS data file; missing velocities are 0 and missing masses 1
    #[arg(long, value_name = "FILE", conflicts_with = "cells")]
    input: Option<PathBuf>,
    /// The style of a data file that does not tell it: atomic, charge or sphere
    #[arg(long, value_name = "STYLE", requires = "input")]
    atom_style: Option<AtomStyle>,
    /// Without an input, melt a crystal of 4 N^3 atoms
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    cells: u32,
    /// The steps to take; 0 reports the start only
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: u64,
    /// The time step
    #[arg(long, value_name = "X", default_value_t = 0.005, value_parser = corpuscle::cli::positive)]
    dt: f64,
    /// The distance at which the force ends
    #[arg(long, value_name = "X", default_value_t = 2.5, value_parser = corpuscle::cli::positive)]
    cutoff: f64,
    /// How much further the neighbour list reaches
    #[arg(long, value_name = "X", default_value_t = 0.3)]
    skin: f64,
    /// Rebuild the list every N steps unchecked, and not when the skin demands it
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    rebuild_every: Option<u64>,
    /// Report every N steps, and at the first and the last; 0 reports only those two
    #[arg(long, value_name = "N", default_value_t = 50)]
    thermo: u64,
    /// The type of positions, velocities and forces
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F64,
    F32,
}

impl Settings {
    fn neighbors(&self) -> Neighbors {
        let near = Neighbors::within(self.cutoff).skin(self.skin);
        self.rebuild_every.into_iter().fold(near, Neighbors::rebuild_every)
    }
}

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    match settings.precision {
        Precision::F64 => simulate::<f64>(context, settings, report),
        Precision::F32 => simulate::<f32>(context, settings, report),
    }
}

/// A GPU compiles each kernel at its first launch. A small melt launches them all before the clock starts.
fn warm_up<R: Real>(context: &Context) -> Result<()> {
    let mut dynamics = Dynamics::<R>::new(melt(context, 4)?, Neighbors::within(2.5).skin(0.1), 0.005)?;
    (0..8).try_for_each(|_| dynamics.advance())?;
    dynamics.close_step()
}

fn report_state<R: Real>(dynamics: &mut Dynamics<R>, report: &mut Report) -> Result<u64> {
    let thermo = dynamics.measure()?;
    if !thermo.pressure.is_finite() {
        let message = format!("the energy is not finite at step {}: atoms overlap, or --dt is too large", thermo.step);
        return Err(Error::new(ErrorKind::Input, message));
    }
    report.row(&thermo).map(|()| thermo.particles)
}

fn simulate<R: Real>(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let atoms = match &settings.input {
        Some(path) => Reader::new(path).atom_style(settings.atom_style).default(Atom::<R>::MASS, 1.0).read(context)?,
        None => melt(context, settings.cells)?,
    };
    let mut dynamics = Dynamics::new(atoms, settings.neighbors(), settings.dt)?;
    let particles = report_state(&mut dynamics, report)?;
    if context.backend() == Backend::Cuda && settings.steps > 0 {
        warm_up::<R>(context)?;
    }
    context.barrier()?;
    let (start, last) = (Instant::now(), settings.steps);
    while dynamics.step < last {
        dynamics.advance()?;
        report.progress(dynamics.step, last);
        if dynamics.step == last || dynamics.step.is_multiple_of(settings.thermo) {
            report_state(&mut dynamics, report)?;
        }
    }
    context.barrier()?;
    let seconds = start.elapsed().as_secs_f64();
    report.summary(&json!({
        "atom_steps_per_second": particles as f64 * settings.steps as f64 / seconds,
        "backend": context.backend().to_string(),
        "device": context.device_name(),
        "ranks": context.ranks(),
        "threads": context.threads(),
        "device_bytes": context.all_reduce(Max(context.usage().peak_device_bytes))?.0,
        "list_builds": dynamics.near.builds(),
    }))
}
