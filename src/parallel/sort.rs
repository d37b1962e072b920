//! The sort, which finds an order of rows and moves none.
//!
//! For each digit, a team counts the keys of one chunk, a scan of the counts tells it where they go, and it moves them. The
//! lanes of a GPU's team rank their keys by votes within a warp, which the kernel language lacks: see cuda/sort.cuh.

#![allow(unsafe_code)]

use super::Scan;
use crate::backend::{Device, Plain, Work};
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{And, Number, Or};
use crate::storage::{Buffer, Distinct};
use corpuscle_macros::{Data, kernel};
use std::ops::Range;
use std::sync::Arc;

/// The values of a digit. A GPU's team has a lane for each.
const DIGITS: usize = 256;

/// The keys that a team takes. A GPU holds them in shared memory.
const GPU_CHUNK: usize = 4096;
const CPU_CHUNK: usize = 16384;

/// The most keys that `sort_runs` compares with each other.
const LONGEST_RUN: usize = 32;

/// Keys, each with the row that it came from.
#[derive(Clone, Copy, Data)]
struct KeyedRows {
    keys: Raw<u64>,
    rows: Raw<u32>,
}

/// How the keys are shared out: each team takes one chunk.
#[derive(Clone, Copy, Data)]
struct Chunks {
    len: usize,
    keys: usize,
    count: usize,
}

impl Chunks {
    fn places(self, chunk: usize) -> Range<usize> {
        chunk * self.len..self.keys.min((chunk + 1) * self.len)
    }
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
#[unsafe_cuda(
    "u64 first = chunk * $1;
    u32 found = corpuscle::count_digits<$1>((u64*)keys.m_planes.m_base + first, min($1, chunks.m_keys - first), shift);
    store_planes(counts.m_planes, threadIdx.x * chunks.m_count + chunk, found);",
    GPU_CHUNK
)]
unsafe fn count_digits(chunk: usize, chunks: Chunks, shift: u32, keys: Raw<u64>, counts: Raw<u32>) {
    let mut found = [0u32; DIGITS];
    for place in chunks.places(chunk) {
        found[(keys.get(place) >> shift) as usize % DIGITS] += 1;
    }
    for digit in 0..DIGITS {
        counts.set(digit * chunks.count + chunk, found[digit]);
    }
}

#[kernel(index)]
#[unsafe_cuda(
    "u64 first = chunk * $1;
    corpuscle::place_by_digit<$1>(
        (u64*)from.m_keys.m_planes.m_base + first, (u32*)from.m_rows.m_planes.m_base + first,
        min($1, chunks.m_keys - first), shift, load_planes<u32>(starts.m_planes, threadIdx.x * chunks.m_count + chunk),
        (u64*)to.m_keys.m_planes.m_base, (u32*)to.m_rows.m_planes.m_base);",
    GPU_CHUNK
)]
unsafe fn place_by_digit(chunk: usize, chunks: Chunks, shift: u32, starts: Raw<u32>, from: KeyedRows, to: KeyedRows) {
    let mut next: [u32; DIGITS] = std::array::from_fn(|digit| starts.get(digit * chunks.count + chunk));
    for place in chunks.places(chunk) {
        let key = from.keys.get(place);
        let digit = (key >> shift) as usize % DIGITS;
        to.keys.set(next[digit] as usize, key);
        to.rows.set(next[digit] as usize, from.rows.get(place));
        next[digit] += 1;
    }
}

/// Sorts each short *run* of keys that agree from bit `shift` up, by counting those that come before each. A long run stays
/// as it is. Returns whether that leaves a key out of order.
#[kernel(index)]
unsafe fn sort_runs(place: usize, count: usize, shift: u32, from: KeyedRows, to: KeyedRows) -> bool {
    let key = from.keys.get(place);
    let mut target = place;
    let mut first = place;
    let mut end = place + 1;
    while first > 0 && end - first <= LONGEST_RUN && (from.keys.get(first - 1) ^ key) >> shift == 0 {
        first -= 1;
        target -= (from.keys.get(first) > key) as usize;
    }
    while end < count && end - first <= LONGEST_RUN && (from.keys.get(end) ^ key) >> shift == 0 {
        target += (from.keys.get(end) < key) as usize;
        end += 1;
    }
    let is_long = end - first > LONGEST_RUN;
    if is_long {
        target = place;
    }
    to.keys.set(target, key);
    to.rows.set(target, from.rows.get(place));
    is_long && first < place && from.keys.get(place - 1) > key
}

/// The shift of each digit that has some of these bits, from the highest down.
fn digits_with(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let shift = bits.checked_ilog2()?.saturating_sub(DIGITS.ilog2() - 1);
        bits &= (1 << shift) - 1;
        Some(shift)
    })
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

    /// Hands over the order, and takes other memory for the next.
    pub fn trade_order(&mut self, other: &mut Distinct) {
        std::mem::swap(&mut self.order, other);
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
        if !self.sort_by_leading_digits(differing_bits)? {
            self.sort_by_bits(differing_bits)?;
        }
        // SAFETY: each pass has only permuted `0..count`.
        unsafe { self.order.close(count) };
        Ok(())
    }

    /// Most long keys differ in their leading digits already. This sorts by those, and then within the runs that are left.
    /// Returns whether that has been enough. Equal keys keep their order either way.
    fn sort_by_leading_digits(&mut self, differing_bits: u64) -> Result<bool> {
        // The sign and the exponent of a float tell few keys apart.
        const SPARE_BITS: u32 = 12;
        let count = self.keys.len();
        let wanted_bits = count.max(1).ilog2() + SPARE_BITS;
        let mut digits = digits_with(differing_bits);
        let shift = digits.find(|shift| (differing_bits >> shift).count_ones() >= wanted_bits);
        // Sorting the runs costs about as much as one digit.
        let Some(shift) = shift.filter(|_| digits.count() > 1) else { return Ok(false) };
        self.sort_by_bits(differing_bits >> shift << shift)?;
        let (from, to) = self.current_and_spare();
        // SAFETY: all keys of a run agree on whether it is long, and so each gets a place of its own in the run.
        let is_unsorted = self.keys.device.run(Work::heavy(count), unsafe { sort_runs(count, shift, from, to) })?;
        self.swap_with_spares();
        Ok(!is_unsorted)
    }

    /// Sorts by each digit that has some of these bits, from the lowest on.
    fn sort_by_bits(&mut self, bits: u64) -> Result<()> {
        let mut shifts = [None; size_of::<u64>()];
        for (entry, shift) in shifts.iter_mut().zip(digits_with(bits)) {
            *entry = Some(shift);
        }
        shifts.into_iter().rev().flatten().try_for_each(|shift| self.sort_by_digit(shift))
    }

    fn sort_by_digit(&mut self, shift: u32) -> Result<()> {
        let keys = self.keys.len();
        let len = if self.keys.device.runs_in_lockstep() { GPU_CHUNK } else { CPU_CHUNK };
        let chunks = Chunks { len, keys, count: keys.div_ceil(len) };
        let teams = Work { count: chunks.count, grain: 1 };
        let counts = self.counts.reserve(DIGITS * chunks.count)?;
        let (from, to) = self.current_and_spare();
        let device = &self.keys.device;
        // SAFETY: each team has counts of its own, and after their scan places of its own.
        unsafe {
            device.run_teams(DIGITS, teams, count_digits(chunks, shift, from.keys, counts), Plain)?;
            self.scan.exclusive(counts, DIGITS * chunks.count)?;
            device.run_teams(DIGITS, teams, place_by_digit(chunks, shift, counts, from, to), Plain)?;
        }
        self.swap_with_spares();
        Ok(())
    }

    fn current_and_spare(&self) -> (KeyedRows, KeyedRows) {
        let current = KeyedRows { keys: self.keys.raw(), rows: self.order.raw() };
        let spare = KeyedRows { keys: self.spare_keys.raw(), rows: self.spare_order.raw() };
        (current, spare)
    }

    fn swap_with_spares(&mut self) {
        std::mem::swap(&mut self.keys, &mut self.spare_keys);
        std::mem::swap(self.order.open(), &mut self.spare_order);
    }
}
