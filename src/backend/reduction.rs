//! The part of a loop that knows the type of its result, which an executor does not.
//!
//! Each task on the CPU, or each block on a GPU, leaves its total in a row of some planes. The host combines those rows.

#![allow(unsafe_code)]

use super::laws::ReducerCheck;
use super::scratch::with_scratch;
use super::threads::{Threads, task_size};
use super::work::Work;
use crate::kernel::aggregate::Planes;
use crate::kernel::fault::{self, Fault};
use crate::kernel::label::Label;
use crate::kernel::reduce::Reduce;
use std::ops::Range;

/// Calls a kernel for some indices on this thread, and returns their total. The kernel is inlined in it.
pub(super) type Task<'a, T> = dyn Fn(Range<usize>) -> T + Sync + 'a;

/// A loop whose total is still to be found, in one of two ways.
#[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
pub(super) trait Reduction {
    /// The size of a total in planes. It is 0 for a kernel that returns nothing.
    fn bytes(&self) -> usize;

    /// Runs the kernel on the host, and combines the totals of its tasks in a tree.
    fn run_on_threads(&mut self, threads: &Threads, work: Work, check: Option<&ReducerCheck>) -> Result<(), Fault>;

    /// Combines in order the totals that a GPU's blocks have stored, as planes with a row for each.
    fn combine_blocks(&mut self, totals: &[u8], blocks: usize) -> Result<(), Fault>;
}

pub(super) struct TypedReduction<'a, T> {
    label: Label,
    task: &'a Task<'a, T>,
    total: Option<T>,
}

impl<'a, T: Reduce> TypedReduction<'a, T> {
    pub fn new(label: Label, task: &'a Task<'a, T>) -> Self {
        Self { label, task, total: None }
    }

    /// The total, which is the identity if there was nothing to combine.
    pub fn into_total(self) -> T {
        self.total.unwrap_or_else(T::identity)
    }
}

impl<T: Reduce> Reduction for TypedReduction<'_, T> {
    fn bytes(&self) -> usize {
        T::BYTES
    }

    fn run_on_threads(&mut self, threads: &Threads, work: Work, check: Option<&ReducerCheck>) -> Result<(), Fault> {
        let check = if const { T::IS_BUILT_IN } { None } else { check };
        // Tasks as small as can be give the check more values to try.
        let grain = if check.is_some() { 1 } else { work.grain };
        let size = task_size(work.count, grain);
        let tasks = work.count.div_ceil(size);
        let task = self.task;
        let total = with_scratch(|bytes| {
            bytes.resize(tasks * T::BYTES, 0);
            let totals = Planes::at(bytes.as_mut_ptr().expose_provenance(), tasks);
            threads.try_divide(work.count, grain, &|range| {
                let row = range.start / size;
                let total = task(range);
                // SAFETY: each task has a row of its own.
                unsafe { totals.store(row, &total) };
            })?;
            if const { !T::IS_BUILT_IN }
                && let Some(check) = check
            {
                // SAFETY: every task has stored its row, and has ended.
                let values: Vec<T> = (0..tasks).map(|row| unsafe { totals.load(row) }).collect();
                // The check makes combinations that the launch does not, so a fault in them is not the launch's.
                let _ = fault::catch(|| check.try_on(self.label, &values));
            }
            // SAFETY: as above.
            fault::catch(|| unsafe { combine_in_tree(totals, 0..tasks) })
        })?;
        self.total = Some(total);
        Ok(())
    }

    fn combine_blocks(&mut self, totals: &[u8], blocks: usize) -> Result<(), Fault> {
        assert!(blocks * T::BYTES <= totals.len());
        let totals = Planes::at(totals.as_ptr().expose_provenance(), blocks);
        // SAFETY: the bytes have a row for each block.
        let total_of = |block| unsafe { totals.load::<T>(block) };
        self.total = Some(fault::catch(|| (0..blocks).map(total_of).fold(T::identity(), T::combine))?);
        Ok(())
    }
}

/// # Safety
/// The rows must hold values, in host memory that nothing is writing.
unsafe fn combine_in_tree<T: Reduce>(planes: Planes, rows: Range<usize>) -> T {
    let middle = rows.start + rows.len() / 2;
    // SAFETY: the caller's promise.
    unsafe {
        match rows.len() {
            0 => T::identity(),
            1 => planes.load(rows.start),
            _ => combine_in_tree::<T>(planes, rows.start..middle).combine(combine_in_tree(planes, middle..rows.end)),
        }
    }
}
