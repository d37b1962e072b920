//! The sort, which finds an order of rows and moves none.

#![allow(unsafe_code)]

use super::Scan;
use crate::backend::{Device, Work};
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{And, Number, Or};
use crate::storage::{Buffer, Distinct};
use corpuscle_macros::{Data, kernel};
use std::sync::Arc;

/// Keys, each with the row that it came from.
#[derive(Clone, Copy, Data)]
struct KeyedRows {
    keys: Raw<u64>,
    rows: Raw<u32>,
}

/// How the keys are shared out: each call takes one chunk.
#[derive(Clone, Copy, Data)]
struct Chunks {
    len: usize,
    keys: usize,
    count: usize,
}

/// Returns the bits that all keys have, and those that any has.
#[kernel(index)]
unsafe fn store_key<K: IndexKernel<Output: Number>>(row: usize, key_of: &K, to: KeyedRows) -> (And<u64>, Or<u64>) {
    let key = key_of.call(row).sort_key();
    to.keys.set(row, key);
    to.rows.set(row, row as u32);
    (And(key), Or(key))
}

/// The counts lie digit by digit, so that their scan gives each chunk its place for each digit.
#[kernel(index)]
unsafe fn count_digits<const RADIX: usize>(chunk: usize, chunks: Chunks, shift: u32, keys: Raw<u64>, counts: Raw<u32>) {
    let mut found = [0u32; RADIX];
    for place in chunk * chunks.len..chunks.keys.min((chunk + 1) * chunks.len) {
        found[(keys.get(place) >> shift) as usize % RADIX] += 1;
    }
    for digit in 0..RADIX {
        counts.set(digit * chunks.count + chunk, found[digit]);
    }
}

#[kernel(index)]
unsafe fn place_by_digit<const RADIX: usize>(
    chunk: usize,
    chunks: Chunks,
    shift: u32,
    starts: Raw<u32>,
    from: KeyedRows,
    to: KeyedRows,
) {
    let mut next = [0u32; RADIX];
    for digit in 0..RADIX {
        next[digit] = starts.get(digit * chunks.count + chunk);
    }
    for place in chunk * chunks.len..chunks.keys.min((chunk + 1) * chunks.len) {
        let key = from.keys.get(place);
        let digit = (key >> shift) as usize % RADIX;
        to.keys.set(next[digit] as usize, key);
        to.rows.set(next[digit] as usize, from.rows.get(place));
        next[digit] += 1;
    }
}

/// A stable radix sort. It takes one digit at a time from the lowest on, and skips the bits that all keys share.
pub(crate) struct Sort {
    keys: Buffer<u64>,
    order: Distinct,
    /// Each pass writes to the spares, which then trade places with `keys` and `order`.
    spare_keys: Buffer<u64>,
    spare_order: Buffer<u32>,
    counts: Buffer<u32>,
    scan: Scan,
}

impl Sort {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            keys: Buffer::new(device),
            order: Distinct::new(device),
            spare_keys: Buffer::new(device),
            spare_order: Buffer::new(device),
            counts: Buffer::new(device),
            scan: Scan::new(device),
        }
    }

    /// The keys in ascending order, as `Number::sort_key` gives them.
    pub fn keys(&self) -> &Buffer<u64> {
        &self.keys
    }

    /// The row that each key came from.
    pub fn order(&self) -> &Distinct {
        &self.order
    }

    pub fn into_order(self) -> Buffer<u32> {
        self.order.into_list()
    }

    /// Sorts the rows `0..count`. It calls `key_of` once for each.
    pub fn sort<K: IndexKernel<Output: Number>>(&mut self, count: usize, key_of: Kernel<'_, K>) -> Result<()> {
        require!(count <= u32::MAX as usize, "cannot sort {count} elements: the limit on one rank is {}", u32::MAX);
        let rows = self.order.open().reserve(count)?;
        let keys = self.keys.reserve(count)?;
        self.spare_keys.reserve(count)?;
        self.spare_order.reserve(count)?;
        // SAFETY: each call has a row of its own.
        let store = unsafe { store_key(&key_of.body, KeyedRows { keys, rows }) };
        let (And(in_all), Or(in_any)) = self.keys.device.run(Work::heavy(count), store.labelled(key_of.label))?;
        let differing_bits = in_any & !in_all;
        // Each call has a counter for each digit. Calls that run in step must be many, and so can afford only few.
        if self.keys.device.runs_in_lockstep() {
            self.sort_digits::<16>(32, differing_bits)?;
        } else {
            self.sort_digits::<256>(16384, differing_bits)?;
        }
        // SAFETY: each pass has only permuted `0..count`.
        unsafe { self.order.close(count) };
        Ok(())
    }

    fn sort_digits<const RADIX: usize>(&mut self, chunk_len: usize, mut unsorted_bits: u64) -> Result<()> {
        const KEYS_PER_TASK: usize = 8192;
        let keys = self.keys.len();
        let chunks = Chunks { len: chunk_len, keys, count: keys.div_ceil(chunk_len) };
        let work = Work { count: chunks.count, grain: KEYS_PER_TASK.div_ceil(chunk_len) };
        let counts = self.counts.reserve(RADIX * chunks.count)?;
        while unsorted_bits != 0 {
            let shift = unsorted_bits.trailing_zeros();
            unsorted_bits &= !((RADIX as u64 - 1) << shift);
            let from = KeyedRows { keys: self.keys.raw(), rows: self.order.raw() };
            let to = KeyedRows { keys: self.spare_keys.raw(), rows: self.spare_order.raw() };
            // SAFETY: each call has counts of its own, and after their scan places of its own.
            unsafe {
                self.keys.device.run(work, count_digits::<RADIX>(chunks, shift, from.keys, counts))?;
                self.scan.exclusive(counts, RADIX * chunks.count)?;
                self.keys.device.run(work, place_by_digit::<RADIX>(chunks, shift, counts, from, to))?;
            }
            std::mem::swap(&mut self.keys, &mut self.spare_keys);
            std::mem::swap(self.order.open(), &mut self.spare_order);
        }
        Ok(())
    }
}
