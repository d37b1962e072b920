//! A stable radix sort of keys, which gives their order.

use super::Scan;
use crate::backend::{Device, Work};
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::storage::{Buffer, Distinct};
use crate::{And, IndexKernel, Kernel, Number, Or, Result, kernel};
use std::sync::Arc;

/// The bits that all keys have, and those that any has.
#[kernel(index)]
unsafe fn store_key<K: IndexKernel<Output: Number>>(
    row: usize,
    key_of: &K,
    keys: Raw<u64>,
    order: Raw<u32>,
) -> (And<u64>, Or<u64>) {
    let key = key_of.call(row).sort_key();
    keys.set(row, key);
    order.set(row, row as u32);
    (And(key), Or(key))
}

/// The counts lie digit by digit, so that their scan gives each chunk its place for each digit.
#[kernel(index)]
unsafe fn count_digits<const DIGITS: usize>(
    chunk: usize,
    sizes: [usize; 3],
    shift: u32,
    keys: Raw<u64>,
    counts: Raw<u32>,
) {
    let ([size, count, chunks], mut found) = (sizes, [0u32; DIGITS]);
    for row in chunk * size..count.min((chunk + 1) * size) {
        found[(keys.get(row) >> shift) as usize % DIGITS] += 1;
    }
    for digit in 0..DIGITS {
        counts.set(digit * chunks + chunk, found[digit]);
    }
}

#[kernel(index)]
unsafe fn place_by_digit<const DIGITS: usize>(
    chunk: usize,
    sizes: [usize; 3],
    shift: u32,
    starts: Raw<u32>,
    from: (Raw<u64>, Raw<u32>),
    to: (Raw<u64>, Raw<u32>),
) {
    let ([size, count, chunks], mut next) = (sizes, [0u32; DIGITS]);
    for digit in 0..DIGITS {
        next[digit] = starts.get(digit * chunks + chunk);
    }
    for row in chunk * size..count.min((chunk + 1) * size) {
        let key = from.0.get(row);
        let digit = (key >> shift) as usize % DIGITS;
        to.0.set(next[digit] as usize, key);
        to.1.set(next[digit] as usize, from.1.get(row));
        next[digit] += 1;
    }
}

pub(crate) struct Sort {
    keys: Buffer<u64>,
    order: Distinct,
    spare: (Buffer<u64>, Buffer<u32>),
    counts: Buffer<u32>,
    scan: Scan,
}

impl Sort {
    pub fn new(device: &Arc<Device>) -> Self {
        let (keys, order, spare) =
            (Buffer::new(device), Distinct::new(device), (Buffer::new(device), Buffer::new(device)));
        Self { keys, order, spare, counts: Buffer::new(device), scan: Scan::new(device) }
    }

    /// Ascending, as `Number::sort_key` gives them.
    pub fn keys(&self) -> &Buffer<u64> {
        &self.keys
    }

    /// Where each key was.
    pub fn order(&self) -> &Distinct {
        &self.order
    }

    pub fn into_order(self) -> Buffer<u32> {
        self.order.into_list()
    }

    /// Calls `key_of` once for each of `0..count`.
    pub fn sort<K: IndexKernel<Output: Number>>(&mut self, count: usize, key_of: Kernel<'_, K>) -> Result<()> {
        require!(count <= u32::MAX as usize, "cannot sort {count} elements: the limit on one rank is {}", u32::MAX);
        let (order, keys) = (self.order.open().reserve(count)?, self.keys.reserve(count)?);
        self.spare.0.reserve(count).and(self.spare.1.reserve(count))?;
        // SAFETY: each call has a row of its own.
        let store = unsafe { store_key(&key_of.body, keys, order) }.labelled(key_of.label);
        let (And(all), Or(any)) = self.keys.device.run(Work::heavy(count), store)?;
        // Each GPU thread has a chunk, and counters for it.
        if self.keys.device.is_discrete() {
            self.by_digits::<16>(count, 32, any & !all)?;
        } else {
            self.by_digits::<256>(count, 16384, any & !all)?;
        }
        // SAFETY: each pass has only permuted `0..count`.
        unsafe { self.order.close(count) };
        Ok(())
    }

    fn by_digits<const DIGITS: usize>(&mut self, count: usize, size: usize, mut differing: u64) -> Result<()> {
        let chunks = Work { count: count.div_ceil(size), grain: 8192_usize.div_ceil(size) };
        let (sizes, counts) = ([size, count, chunks.count], self.counts.reserve(DIGITS * chunks.count)?);
        while differing != 0 {
            let shift = differing.trailing_zeros();
            differing &= !((DIGITS as u64 - 1) << shift);
            let (from, to) = ((self.keys.raw(), self.order.raw()), (self.spare.0.raw(), self.spare.1.raw()));
            // SAFETY: each call has counts of its own, and after their scan places of its own.
            unsafe {
                self.keys.device.run(chunks, count_digits::<DIGITS>(sizes, shift, from.0, counts))?;
                self.scan.exclusive(counts, DIGITS * chunks.count)?;
                self.keys.device.run(chunks, place_by_digit::<DIGITS>(sizes, shift, counts, from, to))?;
            }
            std::mem::swap(&mut self.keys, &mut self.spare.0);
            std::mem::swap(self.order.open(), &mut self.spare.1);
        }
        Ok(())
    }
}
