//! Prefix sums, and the compaction that rests on them.
//!
//! CPU threads scan in three passes: each adds up a chunk, one thread scans those totals, and each then scans its chunk
//! from the total before it. A GPU has a twin in cuda/scan.cuh, which moves two thirds of the bytes in one launch.

#![allow(unsafe_code)]

use crate::backend::{Device, Scanned, Work};
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Buffer, ColumnMask, Distinct, Table};
use corpuscle_macros::{helper, kernel};
use std::sync::Arc;

/// The values that one CPU task scans.
const CHUNK: usize = 8192;

/// Whether each value's total counts the value itself, or only those before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScanKind {
    Exclusive,
    Inclusive,
}

/// Loads a value. Only `put` uses the last argument.
#[kernel(index)]
unsafe fn scan<T: Reduce>(index: usize, values: &Rows<T>, _is_inclusive: bool) -> T {
    values.load::<Every>(index)
}

#[helper]
impl<T: Reduce> Scanned for scan<T> {
    unsafe fn put(&self, index: usize, before: T, through: T) {
        self.values.store::<Every>(index, &if self._is_inclusive { through } else { before });
    }
}

#[kernel(index)]
unsafe fn scan_totals<T: Reduce>(chunk: usize, count: usize, values: &scan<T>, totals: Raw<T>) {
    let mut total = T::identity();
    for index in chunk * CHUNK..count.min((chunk + 1) * CHUNK) {
        total = total.combine(values.call(index));
    }
    totals.set(chunk, total);
}

/// Scans one chunk. `starts` has the total before each chunk, or is null if there is only one.
#[kernel(index)]
unsafe fn scan_chunks<T: Reduce>(chunk: usize, chunk_len: usize, count: usize, values: &scan<T>, starts: Raw<T>) {
    let mut total = if starts.is_null() { T::identity() } else { starts.get(chunk) };
    for index in chunk * chunk_len..count.min((chunk + 1) * chunk_len) {
        let through = total.combine(values.call(index));
        values.put(index, total, through);
        total = through;
    }
}

/// Replaces each value with its total.
///
/// # Safety
/// `values` must have `count` rows, which nothing else uses.
unsafe fn scan_rows<T: Reduce>(values: &Rows<T>, count: usize, kind: ScanKind, scratch: &mut Buffer<u8>) -> Result<()> {
    // SAFETY: the caller's promise.
    let values = unsafe { scan(values, kind == ScanKind::Inclusive) };
    let state_bytes = scratch.device.scan_state_bytes::<T>(count);
    let state = scratch.zeroed(state_bytes.unwrap_or(0))?;
    // A device without a scan in one pass gets the call too, since it may be checking that kernels compile.
    // SAFETY: the state is as many zeros as the device asked for, and each index has a row of its own.
    unsafe { scratch.device.scan_in_one_pass(count, &values, state) }?;
    if state_bytes.is_some() {
        return Ok(());
    }

    let chunks = Work { count: count.div_ceil(CHUNK), grain: 1 };
    let mut starts = Raw::null();
    // SAFETY: each call has a chunk of its own, and a row of `starts` for it.
    unsafe {
        if chunks.count > 1 {
            starts = scratch.reserve_as(chunks.count)?;
            scratch.device.run_on_host(chunks, scan_totals(count, &values.body, starts))?;
            let total_rows = Rows::<T>::within(starts.planes);
            let totals = scan(&total_rows, false);
            scratch.device.run_on_host(1, scan_chunks(chunks.count, chunks.count, &totals.body, Raw::null()))?;
        }
        scratch.device.run_on_host(chunks, scan_chunks(CHUNK, count, &values.body, starts))
    }
}

/// Scans the properties `P` of a table of `A`s.
pub(super) fn scan_properties<A, P>(table: &mut Table, kind: ScanKind) -> Result<()>
where
    A: Aggregate,
    P: Properties<A, Value: Reduce>,
{
    let columns = ColumnMask::from(P::MASK);
    table.launch(columns, columns, 0..table.len(), |table| {
        let values = table.rows_of::<A, P>();
        // SAFETY: the rows are the table's, which is borrowed mutably.
        unsafe { scan_rows(&values, table.len(), kind, &mut table.scratch) }
    })
}

/// The memory that a scan works in.
pub(crate) struct Scan {
    scratch: Buffer<u8>,
}

impl Scan {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { scratch: Buffer::new(device) }
    }

    /// Replaces each value with the total of those before it.
    ///
    /// # Safety
    /// `values` must have `count` rows, which nothing else uses.
    pub unsafe fn exclusive<T: Reduce>(&mut self, values: Raw<T>, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { scan_rows::<T>(&Rows::within(values.planes), count, ScanKind::Exclusive, &mut self.scratch) }
    }
}

/// The indices that one call of a compaction tests. More would make a GPU's reads less regular.
const GROUP: usize = 8;

/// Keeps a bit for each index of a group, and the number of bits that are set.
#[kernel(index)]
unsafe fn select_flags<K: IndexKernel<Output = bool>>(
    group: usize,
    count: usize,
    test: &K,
    flags: Raw<u8>,
    counts: Raw<u32>,
) -> usize {
    let mut bits = 0u32;
    for k in 0..GROUP {
        let index = group * GROUP + k;
        if index < count {
            bits |= (test.call(index) as u32) << k;
        }
    }
    flags.set(group, bits as u8);
    counts.set(group, bits.count_ones());
    bits.count_ones() as usize
}

#[kernel(index)]
unsafe fn select_indices(group: usize, flags: Raw<u8>, starts: Raw<u32>, indices: Raw<u32>) {
    let mut bits = flags.get(group);
    let mut next = starts.get(group) as usize;
    while bits != 0 {
        indices.set(next, (group * GROUP) as u32 + bits.trailing_zeros());
        bits &= bits - 1;
        next += 1;
    }
}

/// The memory for a compaction, which lists the indices at which a test holds.
///
/// Each group of indices counts those that pass. A scan of the counts tells each group where in the list to write them.
pub(crate) struct Selection {
    flags: Buffer<u8>,
    counts: Buffer<u32>,
    scan: Scan,
}

impl Selection {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { flags: Buffer::new(device), counts: Buffer::new(device), scan: Scan::new(device) }
    }

    /// Calls `test` once for each of `0..count`, lists those that pass in ascending order, and returns how many they are.
    pub fn select<K: IndexKernel<Output = bool>>(
        &mut self,
        count: usize,
        test: Kernel<'_, K>,
        indices: &mut Distinct,
    ) -> Result<usize> {
        require!(
            count <= u32::MAX as usize,
            "cannot select among {count} elements: the limit on one rank is {}",
            u32::MAX
        );
        let groups = count.div_ceil(GROUP);
        let flags = self.flags.reserve(groups)?;
        let counts = self.counts.reserve(groups)?;
        let device = &self.flags.device;
        // SAFETY: each call has its own row of `flags` and of `counts`.
        let flag = unsafe { select_flags(count, &test.body, flags, counts) };
        let selected = device.run(Work::heavy(groups), flag.labelled(test.label))?;

        // Launches without calls cost next to nothing, but have their kernels compiled.
        let groups = if selected == 0 { 0 } else { groups };
        // SAFETY: after the scan each call has its own part of the list, whose indices ascend.
        unsafe {
            self.scan.exclusive(counts, groups)?;
            let list = indices.open().reserve(selected)?;
            device.run(groups, select_indices(flags, counts, list))?;
            indices.close(count);
        }
        Ok(selected)
    }
}
