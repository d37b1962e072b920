//! The trajectory, the checkpoints and the final state of a run.

use super::folder_lock::FolderLock;
use super::physics::{Atom, Dynamics};
use super::settings::{Run, Settings};
use corpuscle::{CheckpointWriter, Context, Error, ErrorKind, Particles, Real, Result, Writer};
use std::path::{Path, PathBuf};

pub const ATOMS: &str = "atoms";
pub const RUN: &str = "run";

pub struct Files<'a, R: Real> {
    context: &'a Context,
    settings: &'a Settings,
    run: Run,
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

impl<'a, R: Real> Files<'a, R> {
    /// What cannot be written fails here, and not after the run.
    pub fn new(context: &'a Context, settings: &'a Settings, run: Run, atoms: &mut Particles<Atom<R>>) -> Result<Self> {
        if let Some(trajectory) = &settings.trajectory {
            for path in settings.input.iter().chain(&settings.output) {
                if context.all_reduce(resolved(path) == resolved(trajectory))? {
                    let message = format!("--trajectory would overwrite {}", path.display());
                    return Err(Error::new(ErrorKind::Input, message));
                }
            }
        }
        let writer = |path: &PathBuf| {
            let named =
                Writer::new(path).column("velocity", Atom::V).column("force", Atom::F).column("type", Atom::KIND);
            if settings.restart.is_some() { named.resuming() } else { named }
        };
        let (trajectory, output) = (settings.trajectory.as_ref().map(writer), settings.output.as_ref().map(writer));
        output.iter().try_for_each(|output| output.check(atoms))?;
        let mut lock = None;
        if let Some(folder) = &settings.checkpoint {
            lock = FolderLock::take(context, folder)?;
            drop(CheckpointWriter::new(context, folder)?);
        }
        Ok(Self { context, settings, run, trajectory, output, _lock: lock })
    }

    pub fn write_frame(&mut self, dynamics: &mut Dynamics<R>) -> Result<()> {
        let Some(trajectory) = &mut self.trajectory else { return Ok(()) };
        dynamics.close_step()?;
        trajectory.write_frame(self.run.time_at(dynamics.step), &mut dynamics.atoms)
    }

    pub fn write_checkpoint(&self, dynamics: &mut Dynamics<R>) -> Result<()> {
        let Some(folder) = &self.settings.checkpoint else { return Ok(()) };
        dynamics.close_step()?;
        let mut run = self.run;
        run.step = dynamics.step;
        CheckpointWriter::new(self.context, folder)?.add(ATOMS, &mut dynamics.atoms)?.add_state(RUN, &run)?.commit()
    }

    pub fn write_output(&self, dynamics: &mut Dynamics<R>) -> Result<()> {
        self.output.iter().try_for_each(|output| output.write(&mut dynamics.atoms))
    }
}
