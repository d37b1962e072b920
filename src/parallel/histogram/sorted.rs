//! The histogram with so many bins that too few calls of a GPU could have a set of their own.
//!
//! It records what the kernel returns as *entries*, a batch at a time, and sorts them by bin. Each bin then combines its
//! entries in order. So that a crowded bin does not take long, the *chunks* that lie within one bin are combined first.

#![allow(unsafe_code)]

use super::Binned;
use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::Max;
use crate::parallel::walk::{Run, Walk};
use crate::parallel::{Sort, lower_bound};
use crate::storage::{Buffer, Table, Vector, View};
use corpuscle_macros::{Data, kernel};
use std::sync::Arc;

/// About the memory that the entries of a batch take, with their sort.
const BATCH_BYTES: usize = 512 << 20;
const BYTES_BESIDE_VALUE: usize = 32;

const CHUNK: usize = 256;

/// The memory that the vector of bins keeps for this.
struct Workspace<T> {
    bins: Buffer<u64>,
    values: Buffer<T>,
    sort: Sort,
    chunk_totals: Buffer<T>,
}

impl<T: Reduce> Workspace<T> {
    fn new(device: &Arc<Device>) -> Self {
        Self {
            bins: Buffer::new(device),
            values: Buffer::new(device),
            sort: Sort::new(device),
            chunk_totals: Buffer::new(device),
        }
    }
}

/// Some runs of a walk. Each has room for the entries of `longest` indices.
#[derive(Clone, Copy, Data)]
struct Batch {
    first_run: usize,
    runs: usize,
    longest: usize,
}

#[kernel(index)]
fn run_length<W: Walk>(call: usize, walk: &W) -> Max<usize> {
    Max(walk.run(call).len)
}

/// The entries that a short run leaves over get the bin past the last.
#[kernel(index)]
unsafe fn record_entries<W: Walk, K, T: Reduce>(
    call: usize,
    walk: &W,
    body: &K,
    batch: Batch,
    bin_count: usize,
    bins: Raw<u64>,
    values: Raw<T>,
) where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    let Run { first, len } = walk.run(batch.first_run + call);
    let mut entry = call;
    for step in 0..len {
        let output = body.call(walk.step(first, step));
        for k in 0..K::Output::PARTS {
            let (bin, value) = output.part(k);
            check_index(bin, bin_count);
            bins.set(entry, bin as u64);
            values.set(entry, value);
            entry += batch.runs;
        }
    }
    for _ in 0..(batch.longest - len) * K::Output::PARTS {
        bins.set(entry, bin_count as u64);
        values.set(entry, T::identity());
        entry += batch.runs;
    }
}

#[kernel(index)]
fn bin_of_entry(entry: usize, bins: &View<u64>) -> u64 {
    bins.at(entry)
}

#[kernel(index)]
fn combine_chunk<T: Reduce>(chunk: usize, bins: &View<u64>, order: &View<u32>, values: &View<T>) -> T {
    let first = chunk * CHUNK;
    let mut total = T::identity();
    if bins.at(first) == bins.at(first + CHUNK - 1) {
        #[unroll(4)]
        for place in first..first + CHUNK {
            total = total.combine(values.at(order.at(place) as usize));
        }
    }
    total
}

#[kernel]
fn combine_bin<T: Reduce>(
    total: &mut T,
    #[index] bin: usize,
    bins: &View<u64>,
    order: &View<u32>,
    values: &View<T>,
    chunk_totals: &View<T>,
) {
    let mut place = lower_bound(bins, bin as u64);
    let end = lower_bound(bins, bin as u64 + 1);
    while place < end {
        if place % CHUNK == 0 && place + CHUNK <= end {
            *total = total.combine(chunk_totals.at(place / CHUNK));
            place += CHUNK;
        } else {
            *total = total.combine(values.at(order.at(place) as usize));
            place += 1;
        }
    }
}

#[kernel(index)]
fn empty_bin<T: Reduce>(_: usize) -> T {
    T::identity()
}

impl<T: Reduce> Workspace<T> {
    /// Combines the entries into the table's bins.
    fn add_entries(&mut self, table: &mut Table) -> Result<()> {
        let entries = self.bins.len();
        self.sort.sort(entries, bin_of_entry(&self.bins.view()))?;
        let bins = self.sort.keys().view();
        let order = self.sort.order().view();
        let values = self.values.view();
        self.chunk_totals.target(entries / CHUNK)?.heavy().fill(combine_chunk(&bins, &order, &values))?;
        let totals = table.target_of::<T>(0..table.len()).heavy();
        totals.reduce(combine_bin(&bins, &order, &values, &self.chunk_totals.view()))
    }
}

/// Sets `result` to the combination of each bin's values.
pub(super) fn fill<W: Walk, K, T: Reduce>(
    walk: &W,
    runs: usize,
    kernel: Kernel<'_, K>,
    result: &mut Vector<T>,
) -> Result<()>
where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    let table = result.table_mut();
    let device = table.device.clone();
    let bin_count = table.len();
    let Max(longest) = if W::IS_SINGLE { Max(1) } else { device.run_with(runs.into(), run_length(walk), Plain)? };
    let entries_per_run = longest * K::Output::PARTS;
    let runs_per_batch = (BATCH_BYTES / (BYTES_BESIDE_VALUE + T::BYTES) / entries_per_run.max(1)).max(1);

    table.with_workspace(Workspace::<T>::new, |table, workspace| {
        table.launch(0, !0, 0..bin_count, |table| {
            table.target_of::<T>(0..bin_count).fill(empty_bin())?;
            for first_run in (0..runs).step_by(runs_per_batch) {
                let batch = Batch { first_run, runs: runs_per_batch.min(runs - first_run), longest };
                let bins = workspace.bins.reserve(batch.runs * entries_per_run)?;
                let values = workspace.values.reserve(batch.runs * entries_per_run)?;
                // SAFETY: no run is longer than `longest`, so each call has entries of its own.
                let record = unsafe { record_entries(walk, &kernel.body, batch, bin_count, bins, values) };
                device.run_with(Work::heavy(batch.runs), record.labelled(kernel.label), Plain)?;
                workspace.add_entries(table)?;
            }
            Ok(())
        })
    })
}
