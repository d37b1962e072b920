//! The time loop of the examples of atoms and molecules, with its reports and its checkpoint.

#[path = "../flags/mod.rs"]
mod flags;

pub use flags::{Precision, RunFlags};

use corpuscle::cli::Report;
use corpuscle::{CheckpointWriter, Context, Digest, Result};
use serde_json::{Value, json};
use std::time::Instant;

/// A GPU compiles its kernels in these.
const UNTIMED_STEPS: u64 = 2;

/// What the last line tells of a system.
pub struct Ending {
    pub atoms: u64,
    pub list_builds: u64,
    pub hash: Digest,
}

pub trait Dynamics {
    /// Takes a step, and returns how many there have been, those before a restart included.
    fn step(&mut self) -> Result<u64>;

    /// Returns a line of the report. It must not change the course of the run.
    fn measure(&mut self) -> Result<Value>;

    fn save(&mut self, writer: CheckpointWriter) -> Result<CheckpointWriter>;

    fn ending(&mut self) -> Result<Ending>;
}

pub fn run(context: &Context, flags: &RunFlags, mut system: impl Dynamics, report: &mut Report) -> Result<()> {
    if let Some(folder) = &flags.checkpoint {
        // A folder that cannot be written fails here, and not after the run.
        drop(CheckpointWriter::new(context, folder)?);
    }
    report.row(&system.measure()?)?;

    let steps = flags.steps;
    let mut start = Instant::now();
    for taken in 1..=steps {
        let step = system.step()?;
        report.progress(taken, steps);
        if step.is_multiple_of(flags.thermo) || taken == steps {
            report.row(&system.measure()?)?;
        }
        if taken == UNTIMED_STEPS && taken < steps {
            context.barrier()?;
            start = Instant::now();
        }
    }
    let timed_steps = if steps > UNTIMED_STEPS { steps - UNTIMED_STEPS } else { steps };
    let seconds = start.elapsed().as_secs_f64();

    if let Some(folder) = &flags.checkpoint {
        system.save(CheckpointWriter::new(context, folder)?)?.commit()?;
    }
    let Ending { atoms, list_builds, hash } = system.ending()?;
    report.summary(&json!({
        "atom_steps_per_second": atoms as f64 * timed_steps as f64 / seconds,
        "list_builds": list_builds,
        "state_hash": hash.to_string(),
    }))
}
