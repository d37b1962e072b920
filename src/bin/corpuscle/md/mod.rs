//! `corpuscle md`: Lennard-Jones dynamics, from a crystal, a file or a checkpoint.

mod files;
mod folder_lock;
mod open_faces;
mod physics;
mod settings;
mod termination;

pub use physics::{Atom, Dynamics, ForcePrecision, Then, melt};
pub use settings::{Reading, Settings, Style};

use corpuscle::cli::Report;
use corpuscle::{
    Backend, Background, Checkpoint, Context, Error, ErrorKind, Max, Min, Neighbors, Particles, Reader, Real, Result,
};
use files::Files;
use physics::Thermo;
use serde_json::json;
use settings::{Precision, RunState};
use std::path::Path;
use std::time::Instant;

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let checkpoint = match &settings.restart {
        Some(folder) => Some(Checkpoint::open(context, folder)?),
        None => None,
    };
    let mut state = match &checkpoint {
        Some(checkpoint) => checkpoint.state(files::STATE)?,
        None => RunState::default(),
    };
    state.apply_flags(settings);
    match state.precision {
        Precision::F64 | Precision::Mixed => simulate::<f64>(context, settings, state, checkpoint, report),
        Precision::F32 => simulate::<f32>(context, settings, state, checkpoint, report),
    }
}

fn simulate<R: Real>(
    context: &Context,
    settings: &Settings,
    mut state: RunState,
    checkpoint: Option<Checkpoint>,
    report: &mut Report,
) -> Result<()> {
    if settings.stops_on_sigterm() {
        termination::catch()?;
    }
    let mut atoms = if let Some(path) = &settings.input {
        read_atoms::<R>(context, path, settings)?
    } else if let Some(checkpoint) = checkpoint {
        checkpoint.load(files::ATOMS)?
    } else {
        let mut atoms = melt(context, settings.cells)?;
        if let Some(periodic) = settings.boundary {
            atoms.set_domain(atoms.domain().with_periodic(periodic))?;
        }
        atoms
    };
    if atoms.domain().periodic_axes() != [true; 3] {
        state.stated_volume.get_or_insert(atoms.domain().volume());
    }
    let mut files = Files::new(context, settings, state, &mut atoms)?;
    let precision = match state.precision {
        Precision::F64 | Precision::F32 => ForcePrecision::Full,
        Precision::Mixed => ForcePrecision::Mixed,
    };
    let mut dynamics = Dynamics::new(atoms, state.neighbors(), state.dt, precision)?;
    dynamics.step = state.step;
    dynamics.volume = state.stated_volume.unwrap_or(dynamics.volume);
    let particles = report_thermo(&mut dynamics, report)?.particles;
    files.write_frame(&mut dynamics)?;
    let planned_steps = settings.steps_from(state.step);
    if state.step == 0 && planned_steps > 0 {
        open_faces::make_room(context, &mut dynamics.atoms)?;
    }
    let any_rank_has_gpu = context.all_reduce(context.backend() == Backend::Cuda)?;
    if any_rank_has_gpu && planned_steps > 0 {
        precompile::<R>(context, precision)?;
    }

    context.barrier()?;
    let start = Instant::now();
    Background::scope(context, |background| {
        let outcome = take_steps(context, settings, &mut dynamics, &mut files, background, report);
        match outcome.map_err(|cause| open_faces::explain_escape(cause, dynamics.step)) {
            // All ranks learn that a run has blown up, so they can still finish the frames that lead up to it.
            Err(cause) if cause.kind() == ErrorKind::Input => background.wait().and(Err(cause)),
            outcome => outcome,
        }
    })?;
    context.barrier()?;
    let seconds = start.elapsed().as_secs_f64();
    let steps = dynamics.step - state.step;

    let last_step = dynamics.step;
    let explain = |cause| open_faces::explain_escape(cause, last_step);
    // The checkpoint comes first, since SIGKILL soon follows SIGTERM.
    files.write_checkpoint(&mut dynamics).map_err(explain)?;
    if steps > 0 {
        files.write_frame(&mut dynamics).map_err(explain)?;
    }
    files.write_output(&mut dynamics).map_err(explain)?;
    let Max(device_bytes) = context.all_reduce(Max(context.usage().peak_device_bytes))?;
    report.summary(&json!({
        "atom_steps_per_second": particles as f64 * steps as f64 / seconds,
        "backend": context.backend().to_string(),
        "device": context.device_name(),
        "ranks": context.ranks(),
        "threads": context.threads(),
        "device_bytes": device_bytes,
        "list_builds": dynamics.neighbors.builds(),
        "terminated": steps < planned_steps,
    }))
}

/// The time loop. The files of its last step are left to the caller, so that they are not timed.
fn take_steps<R: Real>(
    context: &Context,
    settings: &Settings,
    dynamics: &mut Dynamics<R>,
    files: &mut Files<'_, R>,
    background: &mut Background,
    report: &mut Report,
) -> Result<()> {
    let first_step = dynamics.step;
    let steps = settings.steps_from(first_step);
    let last_step = first_step.saturating_add(steps);
    while dynamics.step < last_step {
        let step = dynamics.step + 1;
        // All ranks stop if any has had the signal.
        let is_terminated = settings.stops_on_sigterm() && context.all_reduce(termination::is_requested())?;
        let is_last = step == last_step || is_terminated;
        let reports = is_last || step.is_multiple_of(settings.thermo);
        let has_frame = settings.trajectory.is_some() && step.is_multiple_of(settings.every);
        let has_checkpoint = settings.checkpoint_every.is_some_and(|interval| step.is_multiple_of(interval));
        dynamics.advance(if reports || has_frame || has_checkpoint { Then::Pause } else { Then::GoOn })?;
        report.progress(step - first_step, steps);
        if reports {
            report_thermo(dynamics, report)?;
        }
        if is_last {
            break;
        }
        if has_frame {
            files.begin_frame(dynamics, background)?;
        }
        if has_checkpoint {
            files.begin_checkpoint(dynamics, background)?;
        }
        background.poll()?;
    }
    Ok(())
}

fn read_atoms<R: Real>(context: &Context, path: &Path, settings: &Settings) -> Result<Particles<Atom<R>>> {
    let mut reader = Reader::new(path).frame(settings.reading.frame);
    match &settings.reading.atom_style {
        Some(Style::Plain(style)) => reader = reader.atom_style(*style),
        Some(Style::HybridOf(styles)) => reader = reader.hybrid_of(styles),
        None => {}
    }
    if let Some(periodic) = settings.boundary {
        reader = reader.periodic(periodic);
    }
    let mut atoms = reader.fallback(Atom::<R>::MASS, 1.0).fallback(Atom::KIND, 1.0).read(context)?;
    let Min(id) = atoms.reduce(physics::unphysical())?;
    if id != u64::MAX {
        let message = format!("{}: particle {id} needs a positive mass and a finite velocity", path.display());
        return Err(Error::new(ErrorKind::Input, message));
    }
    Ok(atoms)
}

/// A GPU compiles each kernel at its first launch. A small melt launches them all before the clock starts.
fn precompile<R: Real>(context: &Context, precision: ForcePrecision) -> Result<()> {
    let mut dynamics = Dynamics::<R>::new(melt(context, 4)?, Neighbors::within(2.5).skin(0.1), 0.005, precision)?;
    for then in [Then::GoOn, Then::Pause].repeat(4) {
        dynamics.advance(then)?;
    }
    dynamics.measure().map(drop)
}

fn report_thermo<R: Real>(dynamics: &mut Dynamics<R>, report: &mut Report) -> Result<Thermo> {
    let thermo = dynamics.measure()?;
    if !thermo.pressure.is_finite() {
        let message = format!("the energy is not finite at step {}: atoms overlap, or --dt is too large", thermo.step);
        return Err(Error::new(ErrorKind::Input, message));
    }
    report.row(&thermo)?;
    Ok(thermo)
}
