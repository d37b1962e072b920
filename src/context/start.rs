//! The ways to get from settings to a context.

use super::Context;
use super::config::Config;
use super::environment::{or_switch, or_variable};
use crate::backend::{Backend, Device, DeviceSettings};
use crate::comm::{Comm, Launch, Link};
use crate::error::{Error, Result, error, require};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;

const OPERATION: &str = "the start";

/// Runs a program with the default [`Config`]: on a GPU if there is one, and over MPI if mpirun started it.
///
/// [`Config::run`] says what happens when it fails.
///
/// ```
/// fn main() -> std::process::ExitCode {
///     corpuscle::run(|context| {
///         println!("rank {} runs on {}", context.rank(), context.device_name());
///         Ok(())
///     })
/// }
/// ```
pub fn run(program: impl FnOnce(&Context) -> Result<()>) -> ExitCode {
    Config::new().run(program)
}

impl Config {
    /// Makes a context of this process alone, which does not touch MPI.
    ///
    /// # Errors
    /// It fails if a setting or an environment variable is wrong, or if the back end that was asked for cannot start.
    pub fn local(self) -> Result<Context> {
        self.open(Arc::new(Comm::new(None, self.timeout).emulating(self.network)))
    }

    /// Makes a context over a communicator, for a program that starts and ends MPI itself.
    ///
    /// The communicator may have only some of the job's ranks, as one member of an ensemble does. The members then share out
    /// the GPUs and the cores of each node.
    ///
    /// Such a program must also abort the job when one rank fails outside a collective, as [`Config::run`] does.
    ///
    /// Collective.
    ///
    /// ```
    /// let universe = mpi::initialize().expect("MPI starts once");
    /// let context = corpuscle::Config::new().adopt(&universe.world())?;
    /// assert_eq!(context.all_reduce(1_usize)?, context.ranks());
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`local`](Self::local) does, or if only some ranks are in reproducible mode.
    #[cfg(feature = "mpi")]
    pub fn adopt(self, communicator: &impl crate::comm::Communicator) -> Result<Context> {
        let link = Link::adopt(communicator, self.chunk_bytes);
        self.open_together(Arc::new(Comm::new(Some(link), self.timeout)))
    }

    /// Runs a program on every rank of the job. A build with MPI can do so once.
    ///
    /// An error, a panic or an early return on any rank ends the job within seconds, with one line on standard error
    /// and a failing exit code.
    ///
    /// ```
    /// fn main() -> std::process::ExitCode {
    ///     corpuscle::Config::new().reproducible(true).run(|context| context.barrier())
    /// }
    /// ```
    pub fn run(self, program: impl FnOnce(&Context) -> Result<()>) -> ExitCode {
        let launch = Launch::detect();
        // A rank that cannot join the job reports that as a job of one rank would.
        let (link, joined) = match Link::join_job(self.chunk_bytes) {
            Ok(link) => (link, Ok(())),
            Err(cause) => (None, Err(cause)),
        };
        let comm = Arc::new(Comm::new(link, self.timeout));
        let start_and_run = || {
            joined?;
            comm.check_launch(launch)?;
            let context = self.open_together(comm.clone())?;
            program(&context)?;
            context.wait()
        };
        let outcome = match panic::catch_unwind(AssertUnwindSafe(start_and_run)) {
            Ok(outcome) => outcome,
            Err(payload) => Err(Error::from_panic(&*payload)),
        };
        if comm.finish(outcome).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    /// Opens a context on every rank, and checks the settings that they must share.
    fn open_together(&self, comm: Arc<Comm>) -> Result<Context> {
        let context = comm.fail_together(OPERATION, self.open(comm.clone()))?;
        let context = self.agree_on_gpus(context)?;
        let reproducible_ranks = comm.all_reduce(OPERATION, Ok(usize::from(context.device.is_reproducible)))?;
        require!(
            reproducible_ranks == 0 || reproducible_ranks == comm.size,
            "only {reproducible_ranks} of {} ranks are in reproducible mode",
            comm.size
        );
        comm.check_same(OPERATION, "the size of the pieces of long messages", self.chunk_bytes)?;
        let any_does_not_overlap = comm.all_reduce(OPERATION, Ok(!context.overlaps_messages))?;
        Ok(Context { overlaps_messages: !any_does_not_overlap, ..context })
    }

    /// If `Auto` has left any rank without a GPU that it might have had, all take the CPU, and a note says why.
    fn agree_on_gpus(&self, context: Context) -> Result<Context> {
        let comm = context.comm.clone();
        let is_auto = self.wanted_backend()? == Backend::Auto;
        let has_gpu = context.backend() == Backend::Cuda;
        let any_has_gpu = comm.all_reduce(OPERATION, Ok(has_gpu))?;
        let own = match &context.device.gpu_refusal {
            Some(refusal) => Err(refusal.clone()),
            None if is_auto && any_has_gpu && !has_gpu => Err(error!(Device, "it sees no GPU, though other ranks do")),
            None => Ok(()),
        };
        let Err(cause) = comm.all_reduce(OPERATION, own) else { return Ok(context) };
        comm.note(format_args!("running on the CPU: {cause}"));
        let on_cpu =
            if is_auto && has_gpu { self.clone().backend(Backend::Cpu).open(comm.clone()) } else { Ok(context) };
        comm.fail_together(OPERATION, on_cpu)
    }

    fn wanted_backend(&self) -> Result<Backend> {
        Ok(or_variable(self.backend, "CORPUSCLE_BACKEND")?.unwrap_or_default())
    }

    fn open(&self, comm: Arc<Comm>) -> Result<Context> {
        let backend = self.wanted_backend()?;
        let threads = or_variable(self.threads, "CORPUSCLE_THREADS")?.unwrap_or_else(|| share_of_cores(&comm));
        let cuda_aware_mpi = or_switch(self.cuda_aware_mpi, "CORPUSCLE_CUDA_AWARE_MPI")?;
        let is_profiled = or_switch(self.profile, "CORPUSCLE_PROFILE")?.unwrap_or(false);
        let is_reproducible = or_switch(self.reproducible, "CORPUSCLE_REPRODUCIBLE")?.unwrap_or(false);
        let device = Device::open(DeviceSettings {
            backend,
            threads,
            is_reproducible,
            gpu: self.gpu,
            rank_on_node: comm.node.rank,
            profiled_rank: is_profiled.then_some(comm.rank),
            limits: self.limits,
        })?;
        let sends_from_device = sends_from_device(&device, &comm, cuda_aware_mpi);
        let overlaps_messages = comm.has_peers() && device.runs_in_lockstep();
        Ok(Context { device, comm, sends_from_device, overlaps_messages })
    }
}

fn share_of_cores(comm: &Comm) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores / comm.node.sharers).max(1)
}

/// Decides whether MPI is given device memory. `wish` is the user's setting.
fn sends_from_device(device: &Device, comm: &Comm, wish: Option<bool>) -> bool {
    if device.shares_memory_with_host() {
        return true;
    }
    if device.is_addressable_by_host() {
        // Both ways work, so either can be tested.
        return wish.unwrap_or(false);
    }
    let Some(wish) = wish else { return Link::is_cuda_aware() == Some(true) };
    // Open MPI 4 does not know whether its UCX is, so its answer is no reason to refuse.
    if wish && comm.size > 1 && Link::is_cuda_aware() == Some(false) {
        comm.note("this MPI library says that it is not CUDA-aware: if the job crashes, do not ask for that");
    }
    wish
}
