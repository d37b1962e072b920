//! A back end that has been opened, and what can be asked of it.

use super::choice::Backend;
use super::cpu::{Cpu, CpuMode};
use super::cuda;
use super::executor::{Allocation, Capabilities, DeviceMemory, Executor};
use super::faults::Faults;
use super::profile::{KernelInfo, Profile};
use super::side::PerSide;
use super::threads::Threads;
use crate::error::{Error, ErrorKind, Result, lock};
use crate::kernel::label::Label;
use std::any::TypeId;
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) struct DeviceSettings {
    pub backend: Backend,
    pub threads: usize,
    pub is_reproducible: bool,
    /// Unless a GPU is chosen, the ranks on a node take them in turn.
    pub gpu: Option<usize>,
    pub rank_on_node: usize,
    /// The rank to name in a table of time per kernel, if one is wanted.
    pub profiled_rank: Option<usize>,
    /// The most bytes that may be allocated.
    pub limits: PerSide<u64>,
}

impl DeviceSettings {
    /// Those of a device that runs kernels on the calling thread.
    const HOST: Self = Self {
        backend: Backend::Cpu,
        threads: 1,
        is_reproducible: false,
        gpu: None,
        rank_on_node: 0,
        profiled_rank: None,
        limits: PerSide::both(u64::MAX),
    };
}

/// What a device has moved and allocated, in bytes.
#[derive(Default)]
pub(crate) struct Counters {
    /// What has been copied to a side from the other.
    pub copied_to: PerSide<AtomicU64>,
    pub allocated: PerSide<AtomicU64>,
    pub peak_on_device: AtomicU64,
}

/// Host memory that uploads pass through. It is kept from one to the next, since pinning is slow.
#[derive(Default)]
pub(super) struct Staging {
    pub allocation: Option<Box<dyn Allocation>>,
    pub bytes: usize,
}

/// What runs one rank's kernels, and holds its data.
pub struct Device {
    /// It tells the devices of a process apart.
    pub(crate) id: u64,
    pub(crate) is_reproducible: bool,
    /// Why `Backend::Auto` left a GPU unused.
    pub(crate) gpu_refusal: Option<Error>,
    pub(crate) counters: Counters,
    pub(crate) faults: Faults,
    pub(super) limits: PerSide<u64>,
    pub(super) staging: Mutex<Staging>,
    /// It does the host's share of the work. Without a GPU, it is the executor too.
    pub(super) cpu: Arc<Cpu>,
    pub(super) executor: Arc<dyn Executor>,
    /// The executor's, which are asked for too often to go through it.
    capabilities: Capabilities,
    pub(super) profile: Option<Profile>,
    /// The names that `precompile` has seen.
    precompiled: Mutex<HashSet<TypeId>>,
    /// The team kernels that have passed their check.
    pub(super) team_kernels: Mutex<HashSet<TypeId>>,
}

/// Opens the GPU that the settings ask for, if they ask for one.
fn open_gpu(settings: &DeviceSettings) -> Result<Option<Arc<dyn Executor>>> {
    match settings.backend {
        Backend::Cpu | Backend::Mirror => Ok(None),
        Backend::Auto if cuda::is_absent() => Ok(None),
        Backend::Auto | Backend::Cuda => cuda::open(settings.gpu, settings.rank_on_node).map(Some),
    }
}

impl Device {
    pub(crate) fn open(settings: DeviceSettings) -> Result<Arc<Self>> {
        let (gpu, gpu_refusal) = match open_gpu(&settings) {
            Ok(gpu) => (gpu, None),
            // A wrong setting is no reason to run elsewhere.
            Err(refusal) if settings.backend == Backend::Auto && refusal.kind() != ErrorKind::Input => {
                (None, Some(refusal))
            }
            Err(refusal) => return Err(refusal),
        };
        let threads = Threads::new(settings.threads)?;
        let mode = if settings.backend == Backend::Mirror { CpuMode::mirror()? } else { CpuMode::Native };
        Ok(Arc::new(Self::new(&settings, Cpu::new(threads, mode), gpu, gpu_refusal)))
    }

    fn new(settings: &DeviceSettings, cpu: Cpu, gpu: Option<Arc<dyn Executor>>, gpu_refusal: Option<Error>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let cpu = Arc::new(cpu);
        let executor = gpu.unwrap_or_else(|| cpu.clone());
        Self {
            id: OPENED.fetch_add(1, Relaxed),
            is_reproducible: settings.is_reproducible,
            gpu_refusal,
            counters: Counters::default(),
            faults: Faults::default(),
            limits: settings.limits,
            staging: Mutex::default(),
            cpu,
            capabilities: executor.capabilities(),
            executor,
            profile: settings.profiled_rank.map(Profile::new),
            precompiled: Mutex::default(),
            team_kernels: Mutex::default(),
        }
    }

    /// The device that containers without a context share. It runs kernels on the calling thread.
    pub(crate) fn host() -> &'static Arc<Self> {
        static HOST: LazyLock<Arc<Device>> =
            LazyLock::new(|| Device::open(DeviceSettings::HOST).expect("it needs no thread and no GPU"));
        &HOST
    }

    /// The host's threads.
    pub(crate) fn threads(&self) -> &Threads {
        &self.cpu.threads
    }

    /// Waits for all launches and copies, and reports a fault among them.
    pub(crate) fn wait(&self) -> Result<()> {
        self.executor.wait(&self.faults)
    }

    /// Waits until a launch has set a sign in the host's memory, and so all before it have ended. It reports a fault among
    /// those. Later launches may still be running.
    pub(crate) fn wait_for(&self, has_sign: impl Fn() -> bool) -> Result<()> {
        // Beside launches this long, the idle time after a whole `wait` does not count.
        const LONGEST_POLL: Duration = Duration::from_millis(5);
        let start = Instant::now();
        while !has_sign() {
            if start.elapsed() > LONGEST_POLL {
                return self.wait();
            }
            std::hint::spin_loop();
        }
        self.report_faults()
    }

    /// Reports a fault among the launches that have ended. It waits only if there is one, or a line to print.
    pub(crate) fn report_faults(&self) -> Result<()> {
        if self.executor.has_messages() { self.wait() } else { Ok(()) }
    }

    /// Tells the profile, if there is one, the bytes that a launch of this kernel must load and store at least.
    pub(crate) fn count_traffic(&self, label: Label, bytes: impl FnOnce() -> usize) {
        if let Some(profile) = &self.profile {
            profile.add_traffic(label, bytes());
        }
    }

    /// Has spare threads compile the kernels that `program` launches, once for each name.
    ///
    /// To learn which those are, it runs `program` on the CPU, with a stand-in that has a GPU's layouts.
    pub(crate) fn precompile(&self, name: TypeId, program: &dyn Fn(Arc<Self>) -> Result<()>) -> Result<()> {
        let spare_threads = self.threads().count - 1;
        if !self.capabilities.compiles_kernels || spare_threads == 0 || !lock(&self.precompiled).insert(name) {
            return Ok(());
        }
        let settings = DeviceSettings { is_reproducible: self.is_reproducible, ..DeviceSettings::HOST };
        let recorder = Cpu::new(Threads::new(settings.threads)?, CpuMode::Recording(Mutex::default()));
        let stand_in = Arc::new(Self::new(&settings, recorder, None, None));
        program(stand_in.clone())?;
        self.executor.precompile(stand_in.cpu.take_recorded_programs(), spare_threads);
        Ok(())
    }
}

/// What the rest of the crate chooses its layouts and loops by.
impl Device {
    /// How many calls of a kernel run in step, and so should read neighbouring addresses. It is a power of two.
    pub(crate) fn lanes(&self) -> usize {
        self.capabilities.lanes
    }

    /// Whether consecutive calls of a launch run in step, so that they should touch consecutive rows and do little each.
    /// Otherwise each call should run along rows of its own, which the compiler can vectorise.
    pub(crate) fn runs_in_lockstep(&self) -> bool {
        self.lanes() > 1
    }

    /// About how many calls keep the device busy. It does not depend on the machine, so a result may depend on it.
    pub(crate) fn resident_calls(&self) -> usize {
        self.capabilities.resident_calls
    }

    /// Whether thousands of calls are under way at once, and not just one for each core. Unlike `runs_in_lockstep`, this
    /// is false where CPU threads stand in for a GPU.
    pub(crate) fn has_many_resident_calls(&self) -> bool {
        self.resident_calls() > 1000
    }

    /// Whether the host and the device have one copy of the data between them.
    pub(crate) fn shares_memory_with_host(&self) -> bool {
        self.capabilities.memory == DeviceMemory::Shared
    }

    /// Whether the host can read and write the device's copy, even if it has one of its own.
    pub(crate) fn is_addressable_by_host(&self) -> bool {
        self.capabilities.memory != DeviceMemory::Separate
    }

    /// Whether a launch returns before it has run, so that its fault shows only at a later wait.
    pub(crate) fn queues_launches(&self) -> bool {
        self.capabilities.queues_launches
    }

    /// Whether to check in full what other back ends take on trust, whatever that costs.
    pub(crate) fn checks_promises(&self) -> bool {
        self.capabilities.checks_promises
    }
}

/// What a context tells its user. Nothing in the library depends on the answers.
impl Device {
    pub(crate) fn backend(&self) -> Backend {
        self.capabilities.backend
    }

    pub(crate) fn name(&self) -> String {
        self.executor.name()
    }

    pub(crate) fn cuda_ordinal(&self) -> Option<usize> {
        self.executor.cuda_ordinal()
    }

    pub(crate) fn cuda_stream(&self) -> Option<usize> {
        self.executor.cuda_stream()
    }

    pub(crate) fn kernels(&self) -> Vec<KernelInfo> {
        self.executor.kernels()
    }
}
