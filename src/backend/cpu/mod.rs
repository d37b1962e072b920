//! The back ends that run on the host's threads: `cpu`, and `mirror`, which imitates a GPU.

mod fourier;
mod heap;
mod task_loop;
mod translation;

pub(super) use heap::{MOST_BYTES, physical_memory};
pub(super) use task_loop::VectorInstructions;
pub(crate) use task_loop::{Copied, InOrder, Plain, TaskLoop};

use super::choice::Backend;
use super::executor::{Allocation, Capabilities, ClearRequest, CopyRequest, DeviceMemory, Executor, LaunchRequest};
use super::fourier::{FourierPlan, FourierShape};
use super::laws::ReducerCheck;
use super::profile::Profile;
use super::program::Program;
use super::reduction::Reduction;
use super::side::Side;
use super::threads::Threads;
use super::work::Work;
use crate::error::{Result, lock};
use crate::kernel::fault::Fault;
use crate::kernel::label::Label;
use heap::HeapMemory;
use std::sync::Mutex;
use std::time::Instant;
use translation::TranslationCheck;

/// The lanes of the GPU that `mirror` imitates.
const MIRROR_LANES: usize = 32;

/// Enough calls for the cores of most machines.
const RESIDENT_CALLS: usize = 64;

pub(super) enum CpuMode {
    /// The `cpu` back end.
    Native,
    /// The `mirror` back end. It checks every kernel, so that none passes there and then fails or differs on a GPU.
    Mirror { translations: TranslationCheck, reducers: ReducerCheck },
    /// A `mirror` that checks nothing, and lists the programs that it runs.
    Recording(Mutex<Vec<Program>>),
}

impl CpuMode {
    pub fn mirror() -> Result<Self> {
        Ok(Self::Mirror { translations: TranslationCheck::new()?, reducers: ReducerCheck::default() })
    }
}

pub(super) struct Cpu {
    pub threads: Threads,
    pub instructions: VectorInstructions,
    mode: CpuMode,
}

impl Cpu {
    pub fn new(threads: Threads, mode: CpuMode) -> Self {
        Self { threads, instructions: VectorInstructions::detect(), mode }
    }

    fn imitates_gpu(&self) -> bool {
        !matches!(self.mode, CpuMode::Native)
    }

    /// Runs a loop to its end, and adds its time to the profile.
    pub fn run_timed(
        &self,
        label: Label,
        work: Work,
        reduction: &mut dyn Reduction,
        profile: Option<&Profile>,
    ) -> Result<(), Fault> {
        let check = match &self.mode {
            CpuMode::Mirror { reducers, .. } => Some(reducers),
            CpuMode::Native | CpuMode::Recording(_) => None,
        };
        let Some(profile) = profile else { return reduction.run_on_threads(&self.threads, work, check) };
        let start = Instant::now();
        let outcome = reduction.run_on_threads(&self.threads, work, check);
        profile.add(label, start.elapsed(), None);
        outcome
    }

    /// The programs that `CpuMode::Recording` has listed, in the order of their first launches.
    pub fn take_recorded_programs(&self) -> Vec<Program> {
        match &self.mode {
            CpuMode::Recording(programs) => std::mem::take(&mut lock(programs)),
            CpuMode::Native | CpuMode::Mirror { .. } => Vec::new(),
        }
    }
}

impl Executor for Cpu {
    fn capabilities(&self) -> Capabilities {
        let native = Capabilities {
            backend: Backend::Cpu,
            lanes: 1,
            resident_calls: RESIDENT_CALLS,
            memory: DeviceMemory::Shared,
            queues_launches: false,
            compiles_kernels: false,
            checks_promises: false,
        };
        let imitation =
            Capabilities { backend: Backend::Mirror, lanes: MIRROR_LANES, memory: DeviceMemory::OnHost, ..native };
        match self.mode {
            CpuMode::Native => native,
            CpuMode::Mirror { .. } => Capabilities { checks_promises: true, ..imitation },
            CpuMode::Recording(_) => imitation,
        }
    }

    fn name(&self) -> String {
        format!("CPU ({})", self.instructions.name())
    }

    fn allocate(&self, _side: Side, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        let Some(mut memory) = HeapMemory::zeros(bytes) else { return Ok(None) };
        if self.imitates_gpu() {
            memory.poison();
        }
        Ok(Some(Box::new(memory)))
    }

    fn copy(&self, request: CopyRequest) -> Result<()> {
        heap::copy(&self.threads, request);
        Ok(())
    }

    fn clear(&self, request: ClearRequest) -> Result<()> {
        heap::clear(&self.threads, request);
        Ok(())
    }

    fn plan_fourier(&self, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>> {
        Ok(Some(fourier::plan(shape)))
    }

    fn inspect(&self, program: &Program) -> Result<()> {
        match &self.mode {
            CpuMode::Native => {}
            CpuMode::Mirror { translations, .. } => translations.check(program)?,
            CpuMode::Recording(programs) => {
                let mut programs = lock(programs);
                if programs.iter().all(|known| known.key != program.key) {
                    programs.push(program.clone());
                }
            }
        }
        Ok(())
    }

    fn run(&self, launch: &LaunchRequest<'_>, reduction: &mut dyn Reduction) -> Result<()> {
        let label = launch.program.label;
        let outcome = self.run_timed(label, launch.work, reduction, launch.profile);
        outcome.map_err(|fault| launch.faults.record(launch.number..launch.number + 1, label.name, &fault))
    }
}
