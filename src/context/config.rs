//! The settings of a context, and the ways to start one.

use super::Context;
use crate::backend::{Device, Settings};
use crate::comm::{Comm, Launch, Link};
use crate::error::{error, require};
use crate::{Backend, Result, Side};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

/// Runs a program with the default [`Config`]: on a GPU if there is one, and over MPI if mpirun started it.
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

/// The settings of a [`Context`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    backend: Option<Backend>,
    threads: Option<usize>,
    cuda_aware_mpi: Option<bool>,
    timeout: Duration,
    chunk_bytes: usize,
    reproducible: Option<bool>,
    profile: Option<bool>,
    limits: [u64; 2],
}

const LARGEST_CHUNK: usize = 1 << 30;

/// The setting if it was made, else the variable's value if it has one.
fn or_variable<T: FromStr<Err: Display>>(setting: Option<T>, name: &str) -> Result<Option<T>> {
    match std::env::var_os(name).filter(|value| setting.is_none() && !value.is_empty()) {
        Some(value) => {
            let text = value.to_string_lossy();
            text.parse().map(Some).map_err(|cause| error!(Input, "{name}={text}: {cause}"))
        }
        None => Ok(setting),
    }
}

fn or_switch(setting: Option<bool>, name: &str) -> Result<Option<bool>> {
    let value = or_variable(setting.map(u8::from), name)?;
    require!(value.is_none_or(|value| value <= 1), "{name} must be 0 or 1");
    Ok(value.map(|value| value == 1))
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            backend: None,
            threads: None,
            cuda_aware_mpi: None,
            timeout: Duration::from_secs(600),
            chunk_bytes: LARGEST_CHUNK,
            reproducible: None,
            profile: None,
            limits: [u64::MAX; 2],
        }
    }

    /// Where kernels run. The default is `CORPUSCLE_BACKEND`, else [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The CPU threads of each rank. The default is `CORPUSCLE_THREADS`, else the cores that the rank may run on,
    /// divided by the ranks that share them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Whether results have the same bits for any threads, ranks and back end. docs/reproducibility.md says what each
    /// mode promises. The default is `CORPUSCLE_REPRODUCIBLE` (0 or 1), else no.
    pub fn reproducible(self, is_reproducible: bool) -> Self {
        Self { reproducible: Some(is_reproducible), ..self }
    }

    /// Whether MPI is given GPU memory, or copies in pinned host memory. The default is `CORPUSCLE_CUDA_AWARE_MPI`
    /// (0 or 1), else what the MPI library says of itself.
    pub fn cuda_aware_mpi(self, is_aware: bool) -> Self {
        Self { cuda_aware_mpi: Some(is_aware), ..self }
    }

    /// How long a rank waits for the others before it aborts the job. The default is ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For tests: the size of the pieces that a long message is sent in, which all ranks must share.
    #[doc(hidden)]
    pub fn message_chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.clamp(1, LARGEST_CHUNK), ..self }
    }

    /// Whether each kernel is timed, and a table of the times goes to standard error when the context and its containers
    /// have been dropped. Launches then wait for the GPU. The default is `CORPUSCLE_PROFILE` (0 or 1), else no.
    pub fn profile(self, is_on: bool) -> Self {
        Self { profile: Some(is_on), ..self }
    }

    /// The most bytes that each rank's containers may hold on one side. More is an error, as when memory runs out. On
    /// the `cpu` back end all counts as the device's.
    pub fn memory_limit(mut self, side: Side, bytes: u64) -> Self {
        self.limits[side as usize] = bytes;
        self
    }

    /// A context of this process alone, which does not touch MPI.
    pub fn local(self) -> Result<Context> {
        self.open(Arc::new(Comm::new(None, self.timeout)))
    }

    /// Collective: a context over a communicator of a program that starts and ends MPI itself.
    ///
    /// Such a program must also abort the job when one rank fails outside a collective, as [`Config::run`] does.
    #[cfg(feature = "mpi")]
    pub fn adopt(self, communicator: &impl crate::comm::Communicator) -> Result<Context> {
        self.start(Arc::new(Comm::new(Some(Link::adopt(communicator, self.chunk_bytes)), self.timeout)))
    }

    /// Runs a program on every rank of the job. A build with MPI can do so once.
    ///
    /// An error, a panic or an early return on any rank ends the job within seconds, with one line on standard error
    /// and a failing exit code.
    pub fn run(self, program: impl FnOnce(&Context) -> Result<()>) -> ExitCode {
        let launch = Launch::detect();
        let (link, joined) = match Link::join_job(self.chunk_bytes) {
            Ok(link) => (link, Ok(())),
            Err(cause) => (None, Err(cause)),
        };
        let comm = Arc::new(Comm::new(link, self.timeout));
        let whole = || {
            joined?;
            comm.check_launch(launch)?;
            let context = self.start(comm.clone())?;
            if let Some(cause) = &context.device.notice {
                comm.note(format_args!("running on the CPU: {cause}"));
            }
            program(&context).and_then(|()| context.wait())
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(whole)).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
            Err(error!(Communication, "panicked: {}", text.unwrap_or("no message")))
        });
        if comm.finish(outcome).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn start(&self, comm: Arc<Comm>) -> Result<Context> {
        let context = comm.share_fate("the start", self.open(comm.clone()))?;
        let modes = comm.agree("the start", Ok(usize::from(context.device.is_reproducible)))?;
        require!(modes.is_multiple_of(comm.size), "only {modes} of {} ranks are in reproducible mode", comm.size);
        comm.check_same("the start", "the size of the pieces of long messages", self.chunk_bytes)?;
        Ok(context)
    }

    fn open(&self, comm: Arc<Comm>) -> Result<Context> {
        let backend = or_variable(self.backend, "CORPUSCLE_BACKEND")?.unwrap_or_default();
        let share = || (std::thread::available_parallelism().map_or(1, usize::from) / comm.node.sharers).max(1);
        let threads = or_variable(self.threads, "CORPUSCLE_THREADS")?.unwrap_or_else(share);
        let asked = or_switch(self.cuda_aware_mpi, "CORPUSCLE_CUDA_AWARE_MPI")?;
        let profiled_rank = (or_switch(self.profile, "CORPUSCLE_PROFILE")? == Some(true)).then_some(comm.rank);
        let device = Device::open(Settings {
            backend,
            threads,
            is_reproducible: or_switch(self.reproducible, "CORPUSCLE_REPRODUCIBLE")? == Some(true),
            rank_on_node: comm.node.rank,
            profiled_rank,
            limits: self.limits,
        })?;
        let sends_from_device = match (device.backend, asked) {
            (Backend::Cpu, _) => true,
            (Backend::Cuda, None) => Link::is_cuda_aware() == Some(true),
            (Backend::Cuda, Some(true)) if comm.size > 1 && Link::is_cuda_aware() == Some(false) => {
                return Err(error!(Input, "CUDA-aware MPI was asked for, but this MPI library says that it is not"));
            }
            (_, asked) => asked == Some(true),
        };
        Ok(Context { device, comm, sends_from_device })
    }
}
