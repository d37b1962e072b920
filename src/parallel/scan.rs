//! Prefix sums.
//!
//! CPU threads scan in three passes: each adds up a chunk, one thread scans those totals, and each then scans its chunk
//! from the total before it. A GPU has a twin in cuda/scan.cuh, which moves two thirds of the bytes in one launch.

#![allow(unsafe_code)]

use crate::backend::{Device, Scanned, Work};
use crate::error::Result;
use crate::kernel::IndexKernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::storage::{Buffer, ColumnMask, Table};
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
/// `values` must have `count` rows, which nothing else uses. `zeros` must be null, or as `Scan::exclusive_with` says.
unsafe fn scan_rows<T: Reduce>(
    values: &Rows<T>,
    count: usize,
    kind: ScanKind,
    scratch: &mut Buffer<u8>,
    zeros: Raw<u8>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let values = unsafe { scan(values, kind == ScanKind::Inclusive) };
    let state_bytes = scratch.device.scan_state_bytes::<T>(count);
    let state = if zeros.is_null() { scratch.zeroed(state_bytes.unwrap_or(0))? } else { zeros };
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
        unsafe { scan_rows(&values, table.len(), kind, &mut table.scratch, Raw::null()) }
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
        unsafe { self.exclusive_with(values, count, Raw::null()) }
    }

    /// The bytes that `exclusive_with` needs.
    pub fn zeros_needed<T: Reduce>(&self, count: usize) -> usize {
        self.scratch.device.scan_state_bytes::<T>(count).unwrap_or(0)
    }

    /// Does an `exclusive` in memory that the caller has cleared along with its own, which saves a GPU a launch.
    ///
    /// # Safety
    /// As for `exclusive`. `zeros` must be `zeros_needed` bytes that nothing else uses, aligned for a `u64`.
    pub unsafe fn exclusive_with<T: Reduce>(&mut self, values: Raw<T>, count: usize, zeros: Raw<u8>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { scan_rows::<T>(&Rows::within(values.planes), count, ScanKind::Exclusive, &mut self.scratch, zeros) }
    }
}
