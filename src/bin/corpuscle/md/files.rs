//! The trajectory, the checkpoints and the final state of a run.

use super::folder_lock::FolderLock;
use super::physics::{Atom, Dynamics};
use super::settings::{RunState, Settings};
use corpuscle::{Background, CheckpointWriter, Context, Error, ErrorKind, Particles, Real, Result, Writer};
use std::path::{Path, PathBuf};

/// The names of the two items in a checkpoint.
pub const ATOMS: &str = "atoms";
pub const STATE: &str = "run";

pub struct Files<'a, R: Real> {
    context: &'a Context,
    settings: &'a Settings,
    /// That at the start of the run.
    state: RunState,
    trajectory: Option<Writer<Atom<R>>>,
    output: Option<Writer<Atom<R>>>,
    _lock: Option<FolderLock>,
}

/// One spelling for all paths to a file, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for _ in 0..MOST_LINKS {
        let Ok(next) = path.read_link() else { break };
        path = path.with_file_name("").join(next);
    }
    match path.with_file_name("").canonicalize() {
        Ok(folder) => folder.join(path.file_name().unwrap_or_default()),
        Err(_) => path,
    }
}

/// The output may replace the input, which it does only at the end and only whole. The trajectory may replace neither.
fn check_trajectory_has_own_file(context: &Context, settings: &Settings) -> Result<()> {
    let Some(trajectory) = &settings.trajectory else { return Ok(()) };
    for path in settings.input.iter().chain(&settings.output) {
        if context.all_reduce(resolved(path) == resolved(trajectory))? {
            return Err(Error::new(ErrorKind::Input, format!("--trajectory would overwrite {}", path.display())));
        }
    }
    Ok(())
}

fn writer<R: Real>(path: &PathBuf) -> Writer<Atom<R>> {
    Writer::new(path).column("velocity", Atom::V).column("force", Atom::F).column("type", Atom::KIND)
}

impl<'a, R: Real> Files<'a, R> {
    /// What cannot be written fails here, and not after the run.
    pub fn new(
        context: &'a Context,
        settings: &'a Settings,
        state: RunState,
        atoms: &mut Particles<Atom<R>>,
    ) -> Result<Self> {
        check_trajectory_has_own_file(context, settings)?;
        let mut trajectory = settings.trajectory.as_ref().map(writer);
        if settings.restart.is_some() {
            trajectory = trajectory.map(Writer::resuming);
        }
        let output = settings.output.as_ref().map(writer);
        if let Some(output) = &output {
            output.check(atoms)?;
        }
        let mut lock = None;
        if let Some(folder) = &settings.checkpoint {
            lock = FolderLock::take(context, folder)?;
            // A writer that is never committed tries the folder, and leaves its checkpoints as they are.
            drop(CheckpointWriter::new(context, folder)?);
        }
        Ok(Self { context, settings, state, trajectory, output, _lock: lock })
    }

    pub fn write_frame(&mut self, dynamics: &mut Dynamics<R>) -> Result<()> {
        let Some(trajectory) = &mut self.trajectory else { return Ok(()) };
        trajectory.set_step(dynamics.step);
        trajectory.write_frame(self.state.time_at(dynamics.step), &mut dynamics.atoms)
    }

    pub fn begin_frame(&mut self, dynamics: &mut Dynamics<R>, background: &mut Background) -> Result<()> {
        let Some(trajectory) = &mut self.trajectory else { return Ok(()) };
        trajectory.set_step(dynamics.step);
        background.write_frame(trajectory, self.state.time_at(dynamics.step), &mut dynamics.atoms)
    }

    fn add_items(&self, writer: CheckpointWriter, dynamics: &mut Dynamics<R>) -> Result<CheckpointWriter> {
        let mut state = self.state;
        state.step = dynamics.step;
        writer.add(ATOMS, &mut dynamics.atoms)?.add_state(STATE, &state)
    }

    pub fn write_checkpoint(&self, dynamics: &mut Dynamics<R>) -> Result<()> {
        let Some(folder) = &self.settings.checkpoint else { return Ok(()) };
        self.add_items(CheckpointWriter::new(self.context, folder)?, dynamics)?.commit()
    }

    pub fn begin_checkpoint(&self, dynamics: &mut Dynamics<R>, background: &mut Background) -> Result<()> {
        let Some(folder) = &self.settings.checkpoint else { return Ok(()) };
        background.checkpoint(folder, |writer| self.add_items(writer, dynamics))
    }

    pub fn write_output(&mut self, dynamics: &mut Dynamics<R>) -> Result<()> {
        let Some(output) = &mut self.output else { return Ok(()) };
        output.set_step(dynamics.step);
        output.write(&mut dynamics.atoms)
    }
}
