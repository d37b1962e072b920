//! The settings of a context.

use crate::backend::{Backend, PerSide, Side};
use crate::comm::EmulatedNetwork;
use std::time::Duration;

/// MPI counts bytes in an `i32`.
const LARGEST_CHUNK: usize = 1 << 30;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The settings of a [`Context`](crate::Context).
///
/// A setting that is not made comes from its environment variable, if it has one. [`run`](Self::run) then starts a
/// program on all ranks, and [`local`](Self::local) makes a context of this process alone.
///
/// ```
/// use corpuscle::{Backend, Config};
///
/// let context = Config::new().backend(Backend::Cpu).threads(2).reproducible(true).local()?;
/// assert_eq!(context.threads(), 2);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(super) backend: Option<Backend>,
    pub(super) gpu: Option<usize>,
    pub(super) threads: Option<usize>,
    pub(super) cuda_aware_mpi: Option<bool>,
    pub(super) timeout: Duration,
    pub(super) chunk_bytes: usize,
    pub(super) reproducible: Option<bool>,
    pub(super) profile: Option<bool>,
    pub(super) limits: PerSide<u64>,
    pub(super) network: Option<EmulatedNetwork>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// Starts from the defaults.
    pub fn new() -> Self {
        Self {
            backend: None,
            gpu: None,
            threads: None,
            cuda_aware_mpi: None,
            timeout: DEFAULT_TIMEOUT,
            chunk_bytes: LARGEST_CHUNK,
            reproducible: None,
            profile: None,
            limits: PerSide::both(u64::MAX),
            network: None,
        }
    }

    /// Sets where kernels run. The default is `CORPUSCLE_BACKEND`, or else [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Chooses this rank's GPU among those that it can see, counted from 0. By default the ranks of a node take them in turn.
    /// It has no effect on another back end.
    ///
    /// ```
    /// let context = corpuscle::Config::new().gpu(0).local()?;
    /// assert!(matches!(context.cuda_device(), None | Some(0)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn gpu(self, ordinal: usize) -> Self {
        Self { gpu: Some(ordinal), ..self }
    }

    /// Sets the CPU threads of each rank. The default is `CORPUSCLE_THREADS`, or else the cores that the rank may run on,
    /// divided by the ranks that share them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Sets whether results have the same bits for any threads, ranks and back end. docs/reproducibility.md says what each
    /// mode promises. The default is `CORPUSCLE_REPRODUCIBLE` (0 or 1), or else no.
    pub fn reproducible(self, is_reproducible: bool) -> Self {
        Self { reproducible: Some(is_reproducible), ..self }
    }

    /// Sets whether MPI is given GPU memory, and not copies in pinned host memory. The default is
    /// `CORPUSCLE_CUDA_AWARE_MPI` (0 or 1), or else what the MPI library says of itself.
    pub fn cuda_aware_mpi(self, is_aware: bool) -> Self {
        Self { cuda_aware_mpi: Some(is_aware), ..self }
    }

    /// Sets how long a rank waits for the others before it aborts the job. The default is ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For tests: sets the size of the pieces that a long message is sent in, which all ranks must share.
    #[doc(hidden)]
    pub fn message_chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.clamp(1, LARGEST_CHUNK), ..self }
    }

    /// For benchmarks: makes the rank of a [`local`](Self::local) context its own neighbour across this network.
    #[doc(hidden)]
    pub fn emulate(self, network: EmulatedNetwork) -> Self {
        Self { network: Some(network), ..self }
    }

    /// Sets whether each kernel is timed. The default is `CORPUSCLE_PROFILE` (0 or 1), or else no.
    ///
    /// Every launch then waits for the GPU. A table of the times goes to standard error when the context and its
    /// containers have been dropped. On a GPU it also has each kernel's registers and local memory. Its GB/s count the
    /// properties that a loop over elements or a dense stencil reads and writes, once each, and nothing read through a view.
    pub fn profile(self, is_on: bool) -> Self {
        Self { profile: Some(is_on), ..self }
    }

    /// Sets the most bytes that each rank's containers may hold on one side. More is an error, as when memory runs out.
    /// On the `cpu` back end, all counts as the device's.
    ///
    /// ```
    /// use corpuscle::{Config, ErrorKind, Side, Vector};
    ///
    /// let context = Config::new().memory_limit(Side::Device, 1 << 20).local()?;
    /// assert_eq!(Vector::<f64>::zeros(&context, 1 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn memory_limit(mut self, side: Side, bytes: u64) -> Self {
        self.limits[side] = bytes;
        self
    }
}
