//! Where kernels run: memory, copies and launches on CPU threads or a CUDA GPU.

mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod faults;
mod heap;
mod launch;
mod memory;
mod profile;
mod promises;
mod source;

pub(crate) use cpu::{Copied, Cpu, InOrder, IndexedParallelIterator, Plain, Sweep, parallel_map};
pub(crate) use faults::Launches;
pub(crate) use launch::{LIGHT, PARTIAL_RESULTS, Scanned, Work};
pub use memory::Side;
pub(crate) use memory::{Memory, Route, Strips};
pub use profile::KernelInfo;

use crate::error::error;
use crate::{Error, Result};
use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

/// Where kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// `Cuda` if it works, else `Cpu`.
    #[default]
    Auto,
    /// CPU threads. The host's copy of the data is the device's.
    Cpu,
    /// CPU threads over a separate copy, with the GPU's transfers and layouts. It tests GPU programs without a GPU.
    Mirror,
    /// An NVIDIA GPU.
    Cuda,
}

const NAMES: [(Backend, &str); 4] =
    [(Backend::Auto, "auto"), (Backend::Cpu, "cpu"), (Backend::Mirror, "mirror"), (Backend::Cuda, "cuda")];

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(_, name)| *name == text).map(|(backend, _)| *backend);
        known.ok_or_else(|| error!(Input, "`{text}` is not a back end: choose auto, cpu, mirror or cuda"))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|(backend, _)| backend == self).try_for_each(|(_, name)| formatter.pad(name))
    }
}

/// What this machine offers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hardware {
    /// The vector instructions that CPU kernels use.
    pub vector_instructions: &'static str,
    /// The name and memory of each GPU, or why there is none.
    pub gpus: Result<Vec<String>>,
    /// The version of NVRTC, which compiles kernels for the GPU, or how to get it.
    pub nvrtc: Result<String>,
}

impl Hardware {
    /// Asks the CPU, the driver and the compiler.
    pub fn detect() -> Self {
        Self { vector_instructions: cpu::Vectors::detect().name(), gpus: cuda::gpus(), nvrtc: cuda::compiler_version() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub backend: Backend,
    pub threads: usize,
    pub is_reproducible: bool,
    /// Ranks on a node take the GPUs in turn.
    pub rank_on_node: usize,
    /// The rank to name in a table of time per kernel, if one is wanted.
    pub profiled_rank: Option<usize>,
    /// The most bytes on each side.
    pub limits: [u64; 2],
}

pub struct Device {
    /// Tells the devices of a process apart.
    pub(crate) id: u64,
    pub(crate) backend: Backend,
    pub(crate) cpu: Cpu,
    pub(crate) is_reproducible: bool,
    /// Why `Auto` left a GPU unused.
    pub(crate) notice: Option<Error>,
    pub(crate) counters: memory::Counters,
    pub(crate) faults: faults::Faults,
    limits: [u64; 2],
    staging: memory::Staging,
    gpu: Option<cuda::Gpu>,
    checks: Option<promises::PromiseChecks>,
    profile: Option<profile::Profile>,
    /// The kernels that a stand-in for a GPU has launched, and what has been rehearsed for this one.
    rehearsal: Option<Mutex<Vec<source::Source>>>,
    rehearsed: Mutex<HashSet<TypeId>>,
}

impl Settings {
    const HOST: Self = Self {
        backend: Backend::Cpu,
        threads: 1,
        is_reproducible: false,
        rank_on_node: 0,
        profiled_rank: None,
        limits: [u64::MAX; 2],
    };
}

impl Device {
    pub(crate) fn open(settings: Settings) -> Result<Arc<Self>> {
        Self::new(settings).map(Arc::new)
    }

    fn new(settings: Settings) -> Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (gpu, notice) = match settings.backend {
            Backend::Cuda => (Some(cuda::Gpu::open(settings.rank_on_node)?), None),
            Backend::Auto if cuda::gpus().is_ok() => match cuda::Gpu::open(settings.rank_on_node) {
                Ok(gpu) => (Some(gpu), None),
                Err(cause) => (None, Some(cause)),
            },
            _ => (None, None),
        };
        let backend = match settings.backend {
            Backend::Auto if gpu.is_some() => Backend::Cuda,
            Backend::Auto => Backend::Cpu,
            named => named,
        };
        let compiles_all = std::env::var_os("CORPUSCLE_CHECK_CUDA").is_some_and(|on| on == "1");
        Ok(Self {
            id: OPENED.fetch_add(1, Ordering::Relaxed),
            backend,
            cpu: Cpu::new(settings.threads)?,
            is_reproducible: settings.is_reproducible,
            notice,
            counters: memory::Counters::default(),
            faults: faults::Faults::default(),
            limits: settings.limits,
            staging: memory::Staging::default(),
            gpu,
            checks: (backend == Backend::Mirror).then(|| promises::PromiseChecks::new(compiles_all)).transpose()?,
            profile: settings.profiled_rank.map(profile::Profile::new),
            rehearsal: None,
            rehearsed: Mutex::default(),
        })
    }

    /// The one that containers without a context share. It runs kernels on the calling thread.
    pub(crate) fn host() -> &'static Arc<Self> {
        static HOST: LazyLock<Arc<Device>> =
            LazyLock::new(|| Device::open(Settings::HOST).expect("it needs no thread and no GPU"));
        &HOST
    }

    pub(crate) fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(|| format!("CPU ({})", self.cpu.vectors.name()), |gpu| gpu.stream.name.clone())
    }

    pub(crate) fn gpu_ordinal(&self) -> Option<usize> {
        self.gpu.as_ref().map(|gpu| gpu.ordinal)
    }

    pub(crate) fn kernels(&self) -> Vec<KernelInfo> {
        self.gpu.as_ref().map(cuda::Gpu::kernels).unwrap_or_default()
    }

    /// How many calls of a kernel run in step, and so should read neighbouring addresses. It is a power of two.
    pub(crate) fn lanes(&self) -> usize {
        if self.backend == Backend::Cpu { 1 } else { 32 }
    }

    pub(crate) fn runs_in_lockstep(&self) -> bool {
        self.lanes() > 1
    }

    /// Whether to check in full what other back ends take on trust, whatever that costs.
    pub(crate) fn checks_promises(&self) -> bool {
        self.checks.is_some()
    }

    /// Whether data and loops are laid out for a GPU.
    pub(crate) fn is_discrete(&self) -> bool {
        self.backend != Backend::Cpu
    }

    /// Waits for all launches and copies, and reports a fault among them.
    pub(crate) fn wait(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.wait(&self.faults))
    }
}

/// Lends one of this thread's buffers, so that a launch does not allocate.
fn with_scratch<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local!(static BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });
    let mut buffer = BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut buffer);
    BUFFERS.with_borrow_mut(|buffers| buffers.push(buffer));
    result
}
