//! Frames and checkpoints that reach the disk while the run goes on.

use super::disk::{Timing, Unfinished};
use super::{CheckpointWriter, Writable, Writer};
use crate::context::Context;
use crate::error::{Error, Result, note};
use crate::kernel::aggregate::Aggregate;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

const OPERATION: &str = "the writing in the background";

/// Work on a thread of its own, which never communicates.
struct Task<T>(io::Result<JoinHandle<T>>);

impl<T: Send + 'static> Task<T> {
    fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Builder::new().name("corpuscle-disk".into()).spawn(work))
    }

    fn is_running(&self) -> bool {
        self.0.as_ref().is_ok_and(|thread| !thread.is_finished())
    }

    fn join(self) -> Result<T> {
        self.0?.join().map_err(|payload| Error::from_panic(&*payload))
    }
}

enum Stage {
    /// Every rank writes its bytes. The file comes back even after a failure, since others may still be writing to it.
    Writing(Task<(Box<dyn Unfinished>, Result<()>)>),
    /// Rank 0 makes the file count.
    Publishing(Option<Task<Result<()>>>),
}

struct Job {
    /// The file or the folder, as the user gave it.
    path: PathBuf,
    stage: Stage,
    /// A frame's writer has a weak pointer to it, and so knows whether the job is over. A checkpoint has none.
    frame_token: Option<Arc<()>>,
}

/// Writes frames and checkpoints while the run goes on, so that a GPU does not wait for a disk.
///
/// A call copies the data to host memory, in the form that it has in the file, and a thread writes that. A file is
/// *complete* once the ranks have agreed that all have written their parts, and rank 0 has given it its name. That takes
/// later calls, so [`poll`](Self::poll) in every step. Files become complete in the order in which they were begun.
///
/// ```
/// use corpuscle::{Aggregate, Background, Checkpoint, Config, Domain, Particles, Vec3, Writer};
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3 }
///
/// let context = Config::new().local()?;
/// let mut atoms = Particles::<Atom>::new(&context, Domain::periodic([0.0; 3], [1.0; 3]))?;
/// let folder = tempfile::tempdir()?;
/// let saved = folder.path().join("saved");
/// let mut movie = Writer::new(folder.path().join("run.pvd"));
///
/// Background::scope(&context, |background| {
///     for step in 1..=100 {
///         if step % 50 == 0 {
///             background.write_frame(&mut movie, f64::from(step), &mut atoms)?;
///             background.checkpoint(&saved, |writer| writer.add("atoms", &mut atoms)?.add_state("step", &step))?;
///         }
///         background.poll()?;
///     }
///     Ok(())
/// })?;
/// assert_eq!(Checkpoint::open(&context, &saved)?.state::<i32>("step")?, 100);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Background {
    context: Context,
    /// Oldest first. All ranks have the same ones, at the same stages.
    jobs: VecDeque<Job>,
}

impl Background {
    /// Runs some work, and then waits until all files that it has begun are complete.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if the work or [`wait`](Self::wait) does. The other ranks may not know of an error of the work's, so on several
    /// ranks the files that are not complete by then are given up, each with a note on standard error.
    pub fn scope<T>(context: &Context, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut background = Self { context: context.clone(), jobs: VecDeque::new() };
        let outcome = work(&mut background);
        if outcome.is_ok() {
            background.wait()?;
        } else if context.ranks() == 1 {
            background.wait().unwrap_or_else(note);
        }
        outcome
    }

    /// Begins a [`Writer::write_frame`]. It first waits for the writer's frame before, so one at most is in memory.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as `Writer::write_frame` does, but for the errors of the disk, which come later. It also fails as
    /// [`poll`](Self::poll) does.
    pub fn write_frame<A: Aggregate>(
        &mut self,
        writer: &mut Writer<A>,
        time: f64,
        container: &mut impl Writable<A>,
    ) -> Result<()> {
        self.poll()?;
        let is_same_writer = |token: &Arc<()>| Arc::as_ptr(token) == writer.frame_under_way.as_ptr();
        self.wait_for(|job| job.frame_token.as_ref().is_some_and(is_same_writer))?;
        let frame = writer.begin_frame(time, container, Timing::Later)?;
        let token = Arc::new(());
        writer.frame_under_way = Arc::downgrade(&token);
        self.begin(writer.path.clone(), frame, Some(token));
        Ok(())
    }

    /// Begins a checkpoint of the items that `add` gives to its writer. It first waits for the checkpoint before, so one
    /// at most is in memory. Until the new one is complete, the earlier ones stay, whatever happens to the job.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as [`CheckpointWriter::new`], `add` or [`poll`](Self::poll) does.
    pub fn checkpoint(
        &mut self,
        folder: impl Into<PathBuf>,
        add: impl FnOnce(CheckpointWriter) -> Result<CheckpointWriter>,
    ) -> Result<()> {
        self.poll()?;
        self.wait_for(|job| job.frame_token.is_none())?;
        let folder = folder.into();
        let writer = CheckpointWriter::with_timing(&self.context, folder.clone(), Timing::Later)?;
        let checkpoint = add(writer)?.close()?;
        self.begin(folder, checkpoint, None);
        Ok(())
    }

    /// Takes the files as far as they can go without waiting for the disk. It communicates only while some are incomplete.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails, on every rank, if a file could not be written on one. The frames and checkpoints before that one stay.
    pub fn poll(&mut self) -> Result<()> {
        while let Some(oldest) = self.jobs.front() {
            let is_running = match &oldest.stage {
                Stage::Writing(task) => task.is_running(),
                Stage::Publishing(task) => task.as_ref().is_some_and(Task::is_running),
            };
            if self.context.comm.all_reduce(OPERATION, Ok(is_running))? {
                break;
            }
            self.end_stage()?;
        }
        Ok(())
    }

    /// Waits until all files are complete.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as [`poll`](Self::poll) does.
    pub fn wait(&mut self) -> Result<()> {
        self.wait_for(|_| true)
    }

    fn begin(&mut self, path: PathBuf, mut file: Box<dyn Unfinished>, frame_token: Option<Arc<()>>) {
        let task = Task::start(move || {
            let written = file.write_own();
            (file, written)
        });
        self.jobs.push_back(Job { path, stage: Stage::Writing(task), frame_token });
    }

    /// Collective.
    fn wait_for(&mut self, is_awaited: impl Fn(&Job) -> bool) -> Result<()> {
        while self.jobs.iter().any(&is_awaited) {
            self.end_stage()?;
        }
        Ok(())
    }

    /// Waits for the oldest job's stage, and starts its next. A job that fails is over.
    ///
    /// Collective.
    fn end_stage(&mut self) -> Result<()> {
        let Some(job) = self.jobs.pop_front() else { return Ok(()) };
        let comm = &self.context.comm;
        match job.stage {
            Stage::Writing(task) => {
                let (file, written) = comm.fail_together(OPERATION, task.join())?;
                comm.all_reduce(OPERATION, written)?;
                let task = (comm.rank == 0).then(|| Task::start(move || file.publish()));
                self.jobs.push_front(Job { stage: Stage::Publishing(task), ..job });
                Ok(())
            }
            Stage::Publishing(task) => comm.all_reduce(OPERATION, task.map_or(Ok(()), |task| task.join()?)),
        }
    }
}

/// Jobs are left only after an error or a panic, which the program gets. What else goes wrong here can only be told.
impl Drop for Background {
    fn drop(&mut self) {
        for Job { path, stage, .. } in self.jobs.drain(..) {
            let outcome = match stage {
                Stage::Writing(task) => {
                    self.context.comm.note(format_args!("{}: the last write is given up", path.display()));
                    task.join().and_then(|(_, written)| written)
                }
                Stage::Publishing(task) => task.map_or(Ok(()), |task| task.join()?),
            };
            outcome.unwrap_or_else(note);
        }
    }
}

impl std::fmt::Debug for Background {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Background").field(&Vec::from_iter(self.jobs.iter().map(|job| &job.path))).finish()
    }
}
