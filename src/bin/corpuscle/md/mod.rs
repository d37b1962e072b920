//! `corpuscle md`

mod files;
mod folder_lock;
mod physics;
mod settings;
mod termination;

pub use physics::{Atom, melt};
pub use settings::{Reading, Settings};

use corpuscle::cli::Report;
use corpuscle::{Backend, Checkpoint, Context, Error, ErrorKind, Max, Neighbors, Particles, Reader, Real, Result};
use files::Files;
use physics::Dynamics;
use serde_json::json;
use settings::{Precision, Run};
use std::time::Instant;

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let checkpoint = settings.restart.as_ref().map(|folder| Checkpoint::open(context, folder)).transpose()?;
    let run = checkpoint.as_ref().map_or(Ok(Run::default()), |checkpoint| checkpoint.state(files::RUN))?.with(settings);
    match run.precision {
        Precision::F64 => simulate::<f64>(context, settings, (run, checkpoint), report),
        Precision::F32 => simulate::<f32>(context, settings, (run, checkpoint), report),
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

fn atoms<R: Real>(
    context: &Context,
    settings: &Settings,
    checkpoint: Option<Checkpoint>,
) -> Result<Particles<Atom<R>>> {
    let Some(path) = &settings.input else {
        return checkpoint.map_or_else(|| melt(context, settings.cells), |checkpoint| checkpoint.load(files::ATOMS));
    };
    let reader = Reader::new(path).atom_style(settings.reading.atom_style).frame(settings.reading.frame);
    let mut atoms = reader.fallback(Atom::<R>::MASS, 1.0).fallback(Atom::KIND, 1.0).read(context)?;
    match atoms.reduce(physics::unphysical())?.0 {
        u64::MAX => Ok(atoms),
        id => Err(Error::new(
            ErrorKind::Input,
            format!("{}: particle {id} needs a positive mass and a finite velocity", path.display()),
        )),
    }
}

fn simulate<R: Real>(
    context: &Context,
    settings: &Settings,
    (run, checkpoint): (Run, Option<Checkpoint>),
    report: &mut Report,
) -> Result<()> {
    let can_stop = settings.checkpoint.is_some();
    if can_stop {
        termination::catch()?;
    }
    let mut atoms = atoms::<R>(context, settings, checkpoint)?;
    let mut files = Files::new(context, settings, run, &mut atoms)?;
    let mut dynamics = Dynamics::new(atoms, run.neighbors(), run.dt)?;
    dynamics.step = run.step;
    let particles = report_state(&mut dynamics, report)?;
    files.write_frame(&mut dynamics)?;
    if context.backend() == Backend::Cuda && settings.steps > 0 {
        warm_up::<R>(context)?;
    }
    context.barrier()?;
    let (start, mut last) = (Instant::now(), run.step.saturating_add(settings.steps));
    while dynamics.step < last {
        dynamics.advance()?;
        let step = dynamics.step;
        report.progress(step - run.step, settings.steps);
        if can_stop && context.all_reduce(termination::is_requested())? {
            last = step;
        }
        if step == last || step.is_multiple_of(settings.thermo) {
            report_state(&mut dynamics, report)?;
        }
        if step < last && step.is_multiple_of(settings.every) {
            files.write_frame(&mut dynamics)?;
        }
        if step < last && step.is_multiple_of(settings.checkpoint_every.unwrap_or(0)) {
            files.write_checkpoint(&mut dynamics)?;
        }
    }
    context.barrier()?;
    let (seconds, steps) = (start.elapsed().as_secs_f64(), last - run.step);
    // The checkpoint comes first, since SIGKILL soon follows SIGTERM.
    files.write_checkpoint(&mut dynamics)?;
    if steps > 0 {
        files.write_frame(&mut dynamics)?;
    }
    files.write_output(&mut dynamics)?;
    report.summary(&json!({
        "atom_steps_per_second": particles as f64 * steps as f64 / seconds,
        "backend": context.backend().to_string(),
        "device": context.device_name(),
        "ranks": context.ranks(),
        "threads": context.threads(),
        "device_bytes": context.all_reduce(Max(context.usage().peak_device_bytes))?.0,
        "list_builds": dynamics.near.builds(),
        "terminated": steps < settings.steps,
    }))
}
