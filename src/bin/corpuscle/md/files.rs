//! The trajectory, the checkpoints and the final state of a run.

use super::physics::{Atom, Dynamics};
use super::settings::{Run, Settings};
use corpuscle::{Checkpoint, CheckpointWriter, Context, Error, ErrorKind, Particles, Real, Result, Writer};
use std::path::PathBuf;

pub const ATOMS: &str = "atoms";
pub const RUN: &str = "run";

pub struct Files<'a, R: Real> {
    context: &'a Context,
    settings: &'a Settings,
    run: Run,
    trajectory: Option<Writer<Atom<R>>>,
    output: Option<Writer<Atom<R>>>,
}

impl<'a, R: Real> Files<'a, R> {
    /// What cannot be written fails here, and not after the run.
    pub fn new(context: &'a Context, settings: &'a Settings, run: Run, atoms: &mut Particles<Atom<R>>) -> Result<Self> {
        let place = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let frames = settings.trajectory.as_ref().and_then(place);
        if let Some(path) = settings.input.iter().chain(&settings.output).find(|path| place(path) == frames) {
            return Err(Error::new(ErrorKind::Input, format!("--trajectory would overwrite {}", path.display())));
        }
        let has_others = |folder: &&PathBuf| settings.restart.is_none() && Checkpoint::open(context, folder).is_ok();
        if let Some(folder) = settings.checkpoint.as_ref().filter(has_others).filter(|_| context.rank() == 0) {
            eprintln!(
                "note: this run will replace the checkpoints in {}: --restart goes on from them",
                folder.display()
            );
        }
        let writer = |path: &PathBuf| {
            let named =
                Writer::new(path).column("velocity", Atom::V).column("force", Atom::F).column("type", Atom::KIND);
            if settings.restart.is_some() { named.resuming() } else { named }
        };
        let (trajectory, output) = (settings.trajectory.as_ref().map(writer), settings.output.as_ref().map(writer));
        output.iter().try_for_each(|output| output.check(atoms))?;
        settings.checkpoint.iter().try_for_each(|folder| CheckpointWriter::new(context, folder).map(drop))?;
        Ok(Self { context, settings, run, trajectory, output })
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
