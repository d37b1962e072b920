//! Prefix sums.

use crate::backend::Device;
use crate::kernel::raw::Raw;
use crate::storage::Buffer;
use crate::{Reduce, Result, kernel};
use std::sync::Arc;

#[kernel(index)]
unsafe fn scan_totals<T: Reduce>(chunk: usize, size: usize, count: usize, values: Raw<T>, totals: Raw<T>) {
    let mut total = T::identity();
    for index in chunk * size..count.min((chunk + 1) * size) {
        total = total.combine(values.get(index));
    }
    totals.set(chunk, total);
}

#[kernel(index)]
unsafe fn scan_chunks<T: Reduce>(chunk: usize, size: usize, count: usize, values: Raw<T>, starts: Raw<T>) {
    let mut total = if starts.is_null() { T::identity() } else { starts.get(chunk) };
    for index in chunk * size..count.min((chunk + 1) * size) {
        let value = values.get(index);
        values.set(index, total);
        total = total.combine(value);
    }
}

/// The memory that a scan works in.
pub(crate) struct Scan<T> {
    device: Arc<Device>,
    levels: Vec<Buffer<T>>,
}

impl<T: Reduce> Scan<T> {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { device: device.clone(), levels: Vec::new() }
    }

    /// Replaces each value with the total of those before it.
    ///
    /// # Safety
    /// `values` must have `count` rows, which nothing else uses.
    pub unsafe fn exclusive(&mut self, values: Raw<T>, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.level(0, values, count) }
    }

    unsafe fn level(&mut self, level: usize, values: Raw<T>, count: usize) -> Result<()> {
        let (size, grain) = if self.device.is_discrete() { (32, 64) } else { (8192, 1) };
        let (chunks, mut starts) = (count.div_ceil(size), Raw::null());
        // SAFETY: each call has a chunk of its own, and the level has a row for each chunk.
        unsafe {
            if chunks > 1 {
                self.levels.resize_with(self.levels.len().max(level + 1), || Buffer::new(&self.device));
                starts = self.levels[level].reserve(chunks)?;
                self.device.run_in_grains(chunks, grain, scan_totals(size, count, values, starts))?;
                self.level(level + 1, starts, chunks)?;
            }
            self.device.run_in_grains(chunks, grain, scan_chunks(size, count, values, starts))
        }
    }
}
