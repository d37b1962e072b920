//! Runs a kernel over a count of indices, on whichever back end the device has.
//!
//! Only the closure that runs one task is compiled for each kernel, with the kernel inlined in it. All else is compiled
//! once for each type of result, or just once.

use super::cpu::{InOrder, Plain, TaskLoop};
use super::device::Device;
use super::executor::LaunchRequest;
use super::program::{ErasedKernel, Program};
use super::reduction::{Task, TypedReduction};
use super::scratch::with_scratch;
use super::timeline::NamedRange;
use super::work::Work;
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};

/// What a CUDA launch can carry, less the library's own arguments. Every back end keeps to it.
const MOST_ARGUMENT_BYTES: usize = 32_000;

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

    /// Does a `run` of a kernel that is written for calls in lockstep. Where they are not, `on_threads` runs in its place.
    pub(crate) fn run_or_on_threads<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        on_threads: impl TaskLoop<K, K::Output>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        if self.runs_in_lockstep() {
            self.run_with(work, kernel, Plain)
        } else {
            self.run_with(work, kernel, on_threads)
        }
    }

    /// Does a `run`, in which CPU threads go through their tasks with this loop.
    pub(crate) fn run_with<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        task_loop: impl TaskLoop<K, K::Output>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        let task = |range| self.cpu.instructions.run_task(&kernel.body, range, task_loop);
        self.run_erased(work, ErasedKernel::of_loop(&kernel), &task)
    }

    pub(super) fn run_erased<T: Reduce>(&self, work: Work, kernel: ErasedKernel<'_>, task: &Task<'_, T>) -> Result<T> {
        let mut reduction = TypedReduction::new(kernel.label, task);
        self.with_request(kernel, work, |launch| self.executor.run(launch, &mut reduction))?;
        Ok(reduction.into_total())
    }

    /// Does a `run` on the host's threads, for a kernel that works on the host's memory.
    pub(crate) fn run_on_host<K>(&self, work: impl Into<Work>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        let task = |range| self.cpu.instructions.run_task(&kernel.body, range, InOrder);
        let mut reduction = TypedReduction::new(kernel.label, &task);
        let number = self.faults.next_launch();
        let outcome = self.cpu.run_timed(kernel.label, work.into(), &mut reduction, self.profile.as_ref());
        outcome.map_err(|fault| self.faults.record(number..number + 1, kernel.label.name, &fault))?;
        Ok(reduction.into_total())
    }

    /// Packs and checks a kernel's arguments, and hands `start` the request for its launch.
    pub(super) fn with_request<T>(
        &self,
        kernel: ErasedKernel<'_>,
        work: Work,
        start: impl FnOnce(&LaunchRequest<'_>) -> Result<T>,
    ) -> Result<T> {
        let _span = tracing::debug_span!("launch", kernel = kernel.label.name, count = work.count).entered();
        let _range = NamedRange::open(|| kernel.label.name.into());
        with_scratch(|arguments| {
            let has_own_views = kernel.arguments.pack_for(self.id, arguments);
            check_arguments(kernel.label.name, arguments.len(), has_own_views)?;
            let program = kernel.program(arguments.len(), work);
            start(&self.request(&program, arguments, work)?)
        })
    }

    /// Lets the executor refuse a program, and otherwise gives its launch a number.
    pub(super) fn request<'a>(
        &'a self,
        program: &'a Program,
        arguments: &'a [u8],
        work: Work,
    ) -> Result<LaunchRequest<'a>> {
        self.executor.inspect(program)?;
        let number = self.faults.next_launch();
        Ok(LaunchRequest { program, arguments, work, number, faults: &self.faults, profile: self.profile.as_ref() })
    }
}

pub(super) fn check_arguments(label: &str, bytes: usize, has_own_views: bool) -> Result<()> {
    require!(has_own_views, "kernel `{label}` was given a view from another context");
    require!(
        bytes <= MOST_ARGUMENT_BYTES,
        "kernel `{label}` has {bytes} bytes of arguments, over the limit of {MOST_ARGUMENT_BYTES}: pass a view"
    );
    Ok(())
}
