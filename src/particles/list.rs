//! The Verlet list: for each particle, the rows of those within reach, in quads.
//!
//! Particles come in slices: of 32 on a GPU, whose quads alternate so that a warp reads them at once, and of one on
//! the CPU. A slice has room for the same number of quads for each of its particles. A last quad that is not full is
//! padded with the particle's own row.

use super::cells::{Search, Visit};
use crate::backend::{Device, Work};
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::parallel::Scan;
use crate::storage::Buffer;
use crate::{Max, Result, Vec3, helper, kernel};
use corpuscle_macros::Data;
use std::sync::Arc;

pub(super) const MOST_NEIGHBORS: u32 = 1 << 15;

#[derive(Clone, Copy, Data)]
pub(super) struct RawList {
    pub entries: Raw<u32>,
    /// The room of the slices before each, in quads for one particle.
    starts: Raw<u64>,
    pub counts: Raw<u32>,
    /// The logarithm of a slice's size.
    pub shift: u32,
}

#[helper]
impl RawList {
    /// A particle's first quad. The next is `1 << shift` further on.
    pub unsafe fn first_quad(&self, row: usize) -> usize {
        ((self.starts.get(row >> self.shift) as usize) << self.shift) + (row & ((1 << self.shift) - 1))
    }

    unsafe fn room(&self, row: usize) -> u32 {
        (self.starts.get((row >> self.shift) + 1) - self.starts.get(row >> self.shift)) as u32
    }
}

/// Counts one particle's neighbours, and stores those that there is room for.
#[derive(Data)]
struct Appender {
    list: RawList,
    row: u32,
    first_quad: usize,
    room: u32,
    count: u32,
    latest: [u32; 4],
}

#[helper]
impl Appender {
    unsafe fn append(&mut self, row: u32) {
        self.latest = [self.latest[1], self.latest[2], self.latest[3], row];
        self.count += 1;
        if self.count % 4 == 0 && self.count / 4 <= self.room {
            self.list
                .entries
                .set_quad(self.first_quad + (((self.count / 4 - 1) as usize) << self.list.shift), self.latest);
        }
    }
}

#[helper]
impl Visit for Appender {
    unsafe fn visit(&mut self, search: &Search, here: Vec3<f32>, first: u32, end: u32) {
        // Testing without a branch, and appending afterwards, spares a CPU its wrong guesses and a warp its divergence.
        let mut start = first;
        while start < end {
            let mut near = 0u32;
            for k in 0..(end - start).min(32) {
                near |= (search.is_near(here, start as usize + k as usize) as u32) << k;
            }
            while near != 0 {
                let row = search.row(start + near.trailing_zeros());
                near &= near - 1;
                if row != self.row {
                    self.append(row);
                }
            }
            start += 32;
        }
    }
}

/// The most quads of any particle, those of all together, and whether any lacked room.
#[kernel(index)]
unsafe fn list_neighbors(
    row: usize,
    search: &Search,
    coordinates: Raw<[i64; 3]>,
    list: RawList,
) -> (Max<u32>, u64, bool) {
    let (first_quad, room) = (list.first_quad(row), list.room(row));
    let mut appender = Appender { list, row: row as u32, first_quad, room, count: 0, latest: [0; 4] };
    search.walk(coordinates.get(row), &mut appender);
    while appender.count % 4 != 0 {
        appender.append(row as u32);
    }
    let quads = appender.count / 4;
    list.counts.set(row, quads);
    (Max(quads), quads as u64, quads > room)
}

#[kernel(index)]
unsafe fn equal_room(slice: usize, quads: u64, starts: Raw<u64>) {
    starts.set(slice, slice as u64 * quads);
}

#[kernel(index)]
unsafe fn exact_room(slice: usize, list: RawList, rows: usize) -> u64 {
    let mut quads = 0;
    for row in slice << list.shift..rows.min((slice + 1) << list.shift) {
        quads = list.counts.get(row).max(quads);
    }
    list.starts.set(slice, quads as u64);
    quads as u64
}

pub(super) struct List {
    entries: Buffer<u32>,
    starts: Buffer<u64>,
    counts: Buffer<u32>,
    scan: Scan,
    /// The room that every slice gets at the first try. With 0 that try only counts.
    equal_quads: u64,
    pub device: Arc<Device>,
}

impl List {
    pub fn new(device: &Arc<Device>) -> Self {
        let (entries, starts, counts) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self { entries, starts, counts, scan: Scan::new(device), equal_quads: 0, device: device.clone() }
    }

    pub fn raw(&self) -> RawList {
        let shift = if self.device.is_discrete() { 5 } else { 0 };
        RawList { entries: self.entries.raw(), starts: self.starts.raw(), counts: self.counts.raw(), shift }
    }

    /// # Safety
    /// The search must be current, and the coordinates those of `rows` particles in this rank's region.
    pub unsafe fn build(&mut self, search: &Search, coordinates: Raw<[i64; 3]>, rows: usize) -> Result<()> {
        let shift = self.raw().shift;
        let slices = rows.div_ceil(1 << shift);
        if rows > self.counts.capacity() {
            // The particles are other ones, so their room is counted before it is allocated.
            self.equal_quads = 0;
        }
        let starts = self.starts.reserve(slices + 1)?;
        self.counts.reserve(rows)?;
        let mut is_exact = false;
        // SAFETY: the entries get the room that `starts` hands out, and each call stays inside its own.
        unsafe {
            loop {
                let quads = if is_exact {
                    let quads = self.device.run(Work::heavy(slices + 1), exact_room(self.raw(), rows))?;
                    self.scan.exclusive(starts, slices + 1)?;
                    quads
                } else {
                    self.device.run(slices + 1, equal_room(self.equal_quads, starts))?;
                    slices as u64 * self.equal_quads
                };
                self.entries.reserve((4 * quads as usize) << shift)?;
                let (Max(most), all, lacked_room) =
                    self.device.run(Work::heavy(rows), list_neighbors(search, coordinates, self.raw()))?;
                if !lacked_room {
                    return Ok(());
                }
                require!(
                    4 * most <= MOST_NEIGHBORS,
                    "a particle has about {} neighbours, over the limit of {MOST_NEIGHBORS}",
                    4 * most
                );
                // Equal room saves counting first next time, unless a few particles have most of the neighbours.
                let equal = u64::from(most + most / 8 + 1);
                is_exact = equal * rows as u64 > 2 * all + 4 * rows as u64;
                self.equal_quads = if is_exact { 0 } else { equal };
            }
        }
    }
}
