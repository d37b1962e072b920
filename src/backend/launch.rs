//! Runs a kernel over a count of indices, on whichever back end the device has.

use super::cpu::Task;
use super::source::{Driver, Erased, Program, Source};
use super::{Backend, Device, InOrder, Plain, Settings, Sweep, with_scratch};
use crate::error::{error, lock, require};
use crate::kernel::aggregate::Planes;
use crate::kernel::data::CudaArgument;
use crate::kernel::raw::Raw;
use crate::{Aggregate, IndexKernel, Kernel, Reduce, Result, helper, kernel};
use std::any::TypeId;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// How many indices a launch has, and how much work each is.
#[derive(Clone, Copy)]
pub struct Work {
    pub count: usize,
    /// The fewest indices worth a task of their own on the CPU.
    pub grain: usize,
}

/// The grain of a kernel that does little at each index. A GPU thread that reduces takes several of those at once.
pub(crate) const LIGHT: usize = 1024;

impl From<usize> for Work {
    fn from(count: usize) -> Self {
        Self { count, grain: LIGHT }
    }
}

impl Work {
    pub fn heavy(count: usize) -> Self {
        Self { count, grain: 256 }
    }
}

/// The rows that `run_keeping` needs.
pub(crate) const PARTIAL_RESULTS: usize = 2048;

/// What a GPU launch does with the result of each block.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(super) enum Partials {
    None,
    /// Rows of this many bytes in host memory.
    OnHost(usize),
    /// These planes, from at most this many blocks.
    In(Planes, usize),
}

/// A kernel whose values are scanned.
#[helper]
pub(crate) trait Scanned: IndexKernel<Output: Reduce> {
    /// Takes the total of the values before an index, and that with its own.
    unsafe fn put(&self, index: usize, before: Self::Output, through: Self::Output);
}

#[kernel(index)]
unsafe fn partial_result<T: Reduce>(block: usize, partials: Raw<T>) -> T {
    partials.get(block)
}

impl Device {
    /// Calls the kernel for each index and combines the results. It waits for a GPU only if there are any.
    ///
    /// A count of 0 still compiles the kernel.
    pub(crate) fn run<K>(&self, work: impl Into<Work>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        self.run_with(work.into(), kernel, InOrder)
    }

    /// For a kernel with a twin for the `cpu` back end, which `twin` runs in its place.
    pub(crate) fn run_twin<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        twin: impl Sweep<K, K::Output>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        if self.is_discrete() { self.run_with(work, kernel, Plain) } else { self.run_with(work, kernel, twin) }
    }

    pub(crate) fn run_with<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        sweep: impl Sweep<K, K::Output>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        self.run_erased(work, Erased::of_loop(&kernel), &|range| self.cpu.vectors.sweep(&kernel.body, range, sweep))
    }

    fn run_erased<T: Reduce>(&self, work: Work, kernel: Erased<'_>, task: &Task<'_, T>) -> Result<T> {
        self.with_program(kernel, work, |program, launch| match &self.gpu {
            Some(gpu) => gpu.run(self, program, work.count, launch),
            None => self.run_on_cpu(work, kernel.label, launch, task),
        })
    }

    /// For a kernel that works on the host's memory.
    pub(crate) fn run_on_host<K>(&self, work: impl Into<Work>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        self.run_on_cpu(work.into(), kernel.label, self.faults.next_launch(), &|range| {
            self.cpu.vectors.sweep(&kernel.body, range, InOrder)
        })
    }

    fn run_on_cpu<T: Reduce>(&self, work: Work, label: &'static str, launch: u64, task: &Task<'_, T>) -> Result<T> {
        let timer = self.profile.as_ref().map(|profile| (profile, Instant::now()));
        let outcome = match &self.checks {
            // Tasks as small as can be give the laws more values to be tried on.
            Some(checks) if const { !T::IS_BUILT_IN } => {
                self.cpu.run(work.count, 1, task, Some(&|totals| checks.check_reducer(label, totals)))
            }
            _ => self.cpu.run(work.count, work.grain, task, None),
        };
        timer.into_iter().for_each(|(profile, start)| profile.add(label, start.elapsed()));
        outcome.map_err(|fault| self.faults.record(launch..launch + 1, label, &fault))
    }

    /// Returns the number of blocks, or 0 without a GPU.
    fn start(&self, kernel: Erased<'_>, work: Work, partials: Partials) -> Result<usize> {
        self.with_program(kernel, work, |program, launch| {
            self.gpu.as_ref().map_or(Ok(0), |gpu| gpu.start(self, program, work.count, partials, launch))
        })
    }

    /// `run`, but given `kept` it does not wait, and leaves the result in row 0 of that.
    ///
    /// # Safety
    /// `kept` must have `PARTIAL_RESULTS` rows, which nothing else uses.
    pub(crate) unsafe fn run_keeping<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        kept: Option<Raw<K::Output>>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        let (Some(kept), Some(_)) = (kept, &self.gpu) else {
            // SAFETY: the caller's promise, and the device's memory is the host's.
            return self
                .run(work, kernel)
                .inspect(|total| kept.into_iter().for_each(|kept| unsafe { kept.set(0, *total) }));
        };
        let blocks = self.start(Erased::of_loop(&kernel), work, Partials::In(kept.planes, PARTIAL_RESULTS))?;
        // SAFETY: one block reads the rows that were just written, and writes row 0 after its last read.
        let last = unsafe { partial_result(kept) };
        self.start(Erased::of_loop(&last), blocks.into(), Partials::In(kept.planes, 1)).map(|_| K::Output::identity())
    }

    /// The bytes of zeros that `scan_in_one_pass` needs, if this device has it.
    pub(crate) fn scan_state_bytes<T: Aggregate>(&self, count: usize) -> Option<usize> {
        let (tiles, words) = (count.div_ceil(Driver::scan_tile::<T>()), size_of::<T>().div_ceil(4));
        self.gpu.as_ref().map(|_| 8 * words * (tiles + tiles / 31 + 8))
    }

    /// Does nothing on the CPU, but for NVRTC's check.
    ///
    /// # Safety
    /// `state` must be `scan_state_bytes` of zeros, and `put` must be sound once for each index.
    pub(crate) unsafe fn scan_in_one_pass<K: Scanned>(
        &self,
        count: usize,
        kernel: &Kernel<'_, K>,
        state: Raw<u8>,
    ) -> Result<()> {
        self.start(Erased::of_scan(kernel), count.into(), Partials::In(state.planes, 0)).map(drop)
    }

    /// # Safety
    /// As `Context::launch_cuda`.
    pub(crate) unsafe fn launch_cuda(
        &self,
        source: &str,
        name: &'static str,
        threads: usize,
        arguments: &[&dyn CudaArgument],
    ) -> Result<()> {
        let program = Program::of_text(name, source);
        self.checks.iter().try_for_each(|checks| checks.check_translation(&program))?;
        let gpu =
            self.gpu.as_ref().ok_or_else(|| error!(Device, "`{name}` is CUDA C++, so it needs the cuda back end"))?;
        let mut packed = vec![Vec::new(); arguments.len()];
        let are_own = arguments.iter().zip(&mut packed).all(|(argument, bytes)| argument.pack_for(self.id, bytes));
        check_arguments(name, packed.iter().map(Vec::len).sum(), are_own)?;
        gpu.start_text(self, &program, threads, &packed, self.faults.next_launch())
    }

    fn with_program<T>(
        &self,
        kernel: Erased<'_>,
        work: Work,
        launch: impl FnOnce(&Program<'_>, u64) -> Result<T>,
    ) -> Result<T> {
        let _span = tracing::debug_span!("launch", kernel = kernel.label, count = work.count).entered();
        with_scratch(|arguments| {
            let are_own = kernel.arguments.pack_for(self.id, arguments);
            check_arguments(kernel.label, arguments.len(), are_own)?;
            let program = kernel.program(arguments, work);
            self.checks.iter().try_for_each(|checks| checks.check_translation(&program))?;
            for mut sources in self.rehearsal.iter().map(lock) {
                if sources.iter().all(|source| source.key != program.key) {
                    sources.push(Source { key: program.key.clone(), label: program.label, text: program.source() });
                }
            }
            launch(&program, self.faults.next_launch())
        })
    }

    /// Once for each name, runs `play` on a stand-in for the GPU, and has spare threads compile the kernels that it launches.
    pub(crate) fn rehearse(&self, name: TypeId, play: &dyn Fn(Arc<Self>) -> Result<()>) -> Result<()> {
        let Some(gpu) = self.gpu.as_ref().filter(|_| self.cpu.threads > 1 && lock(&self.rehearsed).insert(name)) else {
            return Ok(());
        };
        let mut stand_in =
            Self::new(Settings { backend: Backend::Mirror, is_reproducible: self.is_reproducible, ..Settings::HOST })?;
        (stand_in.rehearsal, stand_in.checks) = (Some(Mutex::default()), None);
        let stand_in = Arc::new(stand_in);
        play(stand_in.clone())?;
        stand_in
            .rehearsal
            .iter()
            .for_each(|sources| gpu.compile_ahead(std::mem::take(&mut lock(sources)), self.cpu.threads - 1));
        Ok(())
    }
}

fn check_arguments(label: &str, bytes: usize, has_own_views: bool) -> Result<()> {
    /// What a CUDA launch can carry, less the library's own arguments.
    const LIMIT: usize = 32_000;
    require!(has_own_views, "kernel `{label}` was given a view from another context");
    require!(bytes <= LIMIT, "kernel `{label}` has {bytes} bytes of arguments, over the limit of {LIMIT}: pass a view");
    Ok(())
}
