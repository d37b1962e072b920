//! Where kernels run: memory, copies and launches on CPU threads or a CUDA GPU.

mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod faults;
mod memory;
mod source;

pub(crate) use cpu::{Cpu, InOrder, Sweep};
pub(crate) use faults::Launches;
pub(crate) use memory::{Memory, Route, Side};

use crate::error::{error, require};
use crate::kernel::data::Packer;
use crate::{Error, IndexKernel, Kernel, Reduce, Result};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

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

pub(crate) struct Device {
    /// Tells the devices of a process apart.
    pub id: u64,
    pub backend: Backend,
    pub cpu: Cpu,
    /// Why `Auto` left a GPU unused.
    pub notice: Option<Error>,
    pub counters: memory::Counters,
    pub faults: faults::Faults,
    gpu: Option<cuda::Gpu>,
    checker: Option<cuda::Checker>,
}

/// The fewest indices worth a task of their own on the CPU.
const GRAIN: usize = 1024;

impl Device {
    /// Ranks on a node take the GPUs in turn.
    pub fn open(wanted: Backend, threads: usize, rank_on_node: usize) -> Result<Arc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (gpu, notice) = match wanted {
            Backend::Cuda => (Some(cuda::Gpu::open(rank_on_node)?), None),
            Backend::Auto if cuda::gpus().is_ok() => match cuda::Gpu::open(rank_on_node) {
                Ok(gpu) => (Some(gpu), None),
                Err(cause) => (None, Some(cause)),
            },
            _ => (None, None),
        };
        let backend = match wanted {
            Backend::Auto if gpu.is_some() => Backend::Cuda,
            Backend::Auto => Backend::Cpu,
            named => named,
        };
        let is_checked =
            backend == Backend::Mirror && std::env::var_os("CORPUSCLE_CHECK_CUDA").is_some_and(|on| on == "1");
        Ok(Arc::new(Self {
            id: OPENED.fetch_add(1, Ordering::Relaxed),
            backend,
            cpu: Cpu::new(threads)?,
            notice,
            counters: memory::Counters::default(),
            faults: faults::Faults::default(),
            gpu,
            checker: is_checked.then(cuda::Checker::new).transpose()?,
        }))
    }

    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(|| format!("CPU ({})", self.cpu.vectors.name()), cuda::Gpu::name)
    }

    /// Whether data and loops are laid out for a GPU.
    pub fn is_discrete(&self) -> bool {
        self.backend != Backend::Cpu
    }

    /// Calls the kernel for `0..count` and combines the results. It waits for a GPU only if there are any.
    ///
    /// A count of 0 still compiles the kernel.
    pub fn run<K: IndexKernel<Output: Reduce>>(&self, count: usize, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.run_in_grains(count, GRAIN, kernel)
    }

    /// For kernels that do much at each index: a CPU task has at least `grain` of them.
    pub fn run_in_grains<K>(&self, count: usize, grain: usize, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        self.run_with(count, grain, kernel, InOrder)
    }

    /// For a kernel with a twin for the `cpu` back end, which `sweep` runs in its place.
    pub fn run_with<K>(
        &self,
        count: usize,
        grain: usize,
        kernel: Kernel<'_, K>,
        sweep: impl Sweep<K, K::Output>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        source::with_arguments(|arguments| {
            let is_own = Packer::pack(&kernel.body, self.id, arguments);
            let program = source::Program::of(&kernel, arguments);
            program.check(is_own)?;
            let launch = self.faults.next_launch();
            if let Some(gpu) = &self.gpu {
                return gpu.run(&program, count, launch, &self.faults);
            }
            if let Some(checker) = &self.checker {
                checker.compile(&program)?;
            }
            let outcome = match self.backend {
                Backend::Mirror => self.cpu.run(&kernel.body, count, grain, InOrder),
                _ => self.cpu.run(&kernel.body, count, grain, sweep),
            };
            outcome.map_err(|fault| self.faults.record(launch..launch + 1, kernel.label, &fault))
        })
    }

    /// Waits for all launches and copies, and reports a fault among them.
    pub fn wait(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.wait(&self.faults))
    }
}

impl source::Program<'_> {
    fn check(&self, has_own_views: bool) -> Result<()> {
        /// What a CUDA launch can carry, less the library's own arguments.
        const LIMIT: usize = 32_000;
        let (label, bytes) = (self.label, self.arguments.len());
        require!(has_own_views, "kernel `{label}` was given a view from another context");
        require!(
            bytes <= LIMIT,
            "kernel `{label}` has {bytes} bytes of arguments, over the limit of {LIMIT}: pass a view"
        );
        Ok(())
    }
}
