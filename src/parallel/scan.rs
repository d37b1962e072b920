//! Prefix sums.
//!
//! A GPU has a twin in cuda/scan.cuh, which moves two thirds of the bytes and needs one launch.

use crate::backend::{Device, Scanned, Work};
use crate::kernel::access::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::storage::Buffer;
use crate::{Aggregate, IndexKernel, Properties, Reduce, Result, Vector, helper, kernel};
use std::sync::Arc;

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

#[kernel(index)]
unsafe fn scan_chunks<T: Reduce>(chunk: usize, size: usize, count: usize, values: &scan<T>, starts: Raw<T>) {
    let mut total = if starts.is_null() { T::identity() } else { starts.get(chunk) };
    for index in chunk * size..count.min((chunk + 1) * size) {
        let through = total.combine(values.call(index));
        values.put(index, total, through);
        total = through;
    }
}

const CHUNK: usize = 8192;

/// Replaces each value with the total of those before it, or with that and itself.
///
/// # Safety
/// `values` must have `count` rows, which nothing else uses.
unsafe fn scan_rows<T: Reduce>(
    values: &Rows<T>,
    count: usize,
    is_inclusive: bool,
    scratch: &mut Buffer<u8>,
) -> Result<()> {
    // SAFETY: the caller's promise. Each call has a chunk of its own, and a row of `starts` for it.
    unsafe {
        let (kernel, state_bytes) = (scan(values, is_inclusive), scratch.device.scan_state_bytes::<T>(count));
        let state = scratch.zeroed(state_bytes.unwrap_or(0))?;
        scratch.device.scan_in_one_pass(count, &kernel, state)?;
        if state_bytes.is_some() {
            return Ok(());
        }
        let chunks = Work { count: count.div_ceil(CHUNK), grain: 1 };
        let starts = if chunks.count > 1 { scratch.reserve_as(chunks.count)? } else { Raw::null() };
        let device = &scratch.device;
        if chunks.count > 1 {
            device.run_on_host(chunks, scan_totals(count, &kernel.body, starts))?;
            device.run_on_host(
                1,
                scan_chunks(
                    chunks.count,
                    chunks.count,
                    &scan(&Rows::<T>::within(starts.planes), false).body,
                    Raw::null(),
                ),
            )?;
        }
        device.run_on_host(chunks, scan_chunks(CHUNK, count, &kernel.body, starts))
    }
}

/// The memory that a scan works in.
pub(crate) struct Scan(Buffer<u8>);

impl Scan {
    pub fn new(device: &Arc<Device>) -> Self {
        Self(Buffer::new(device))
    }

    /// Replaces each value with the total of those before it.
    ///
    /// # Safety
    /// `values` must have `count` rows, which nothing else uses.
    pub unsafe fn exclusive<T: Reduce>(&mut self, values: Raw<T>, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { scan_rows::<T>(&Rows::within(values.planes), count, false, &mut self.0) }
    }
}

impl<A: Aggregate> Vector<A> {
    fn scan<P: Properties<A, Value: Reduce>>(&mut self, is_inclusive: bool) -> Result<()> {
        let table = self.table_mut();
        let empty = Buffer::new(&table.device);
        let mut scratch = std::mem::replace(&mut table.scratch, empty);
        // SAFETY: the rows are the table's, which is borrowed mutably.
        let outcome = table.launch(P::MASK.into(), P::MASK.into(), 0..table.len(), |table| unsafe {
            scan_rows(&table.rows_of::<A, P>(), table.len(), is_inclusive, &mut scratch)
        });
        table.scratch = scratch;
        outcome
    }

    /// Replaces these properties of each element with the combination of those before it: their sum for numbers, their
    /// largest for [`Max`](crate::Max), and so on. It does not wait for a GPU, and floats repeat from run to run.
    #[doc(alias = "prefix_sum")]
    pub fn exclusive_scan<P: Properties<A, Value: Reduce>>(&mut self, _properties: P) -> Result<()> {
        self.scan::<P>(false)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) that counts each element's own value too.
    pub fn inclusive_scan<P: Properties<A, Value: Reduce>>(&mut self, _properties: P) -> Result<()> {
        self.scan::<P>(true)
    }
}
