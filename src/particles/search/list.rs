//! The Verlet list: for each particle, the rows of those within reach, in quads.
//!
//! Particles come in slices: of 32 on a GPU, whose quads alternate so that a warp reads them at once, and of one on
//! the CPU. A slice has room for the same number of quads for each of its particles. A last quad that is not full is
//! padded with its last neighbour.
//!
//! Rows also come in blocks. A pair within a block is listed only for its lower row, so blocks of one make a full list.

use super::walk::{Points, Search};
use crate::backend::{Device, Work};
use crate::domain::Geometry;
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::parallel::Scan;
use crate::particles::cells::Reach;
use crate::storage::Buffer;
use crate::{Max, Result, helper, kernel};
use corpuscle_macros::Data;
use std::sync::Arc;

pub(in crate::particles) const MOST_NEIGHBORS: u32 = 1 << 15;

#[derive(Clone, Copy, Data)]
pub(super) struct RawList {
    pub entries: Raw<u32>,
    /// The room of the slices before each, in quads for one particle.
    starts: Raw<u64>,
    pub counts: Raw<u32>,
    /// The logarithm of a slice's size.
    pub shift: u32,
    /// The rows of a block, or 0 if the neighbours are of another set.
    pub block: u32,
    pub rows: u32,
}

#[helper]
impl RawList {
    /// A particle's first quad. The next is `1 << shift` further on.
    pub unsafe fn first_quad(&self, row: usize) -> usize {
        ((self.starts.get(row >> self.shift) as usize) << self.shift) + (row & ((1 << self.shift) - 1))
    }

    /// Where a particle's entry is among all.
    pub unsafe fn slot(&self, row: usize, entry: u32) -> usize {
        4 * (self.first_quad(row) + (((entry / 4) as usize) << self.shift)) + (entry % 4) as usize
    }

    /// The first row of a row's block, and how many it has from that row on. For another set there are none.
    pub fn block_of(&self, row: usize) -> (u32, u32) {
        if self.block <= 1 {
            return (row as u32, self.block);
        }
        let first = row as u32 - row as u32 % self.block;
        (first, self.rows.min(first + self.block) - row as u32)
    }

    unsafe fn room(&self, row: usize) -> u32 {
        (self.starts.get((row >> self.shift) + 1) - self.starts.get(row >> self.shift)) as u32
    }
}

/// Counts one particle's neighbours, and stores those that there is room for.
#[derive(Data)]
struct Appender {
    list: RawList,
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

/// The most quads of any particle, those of all together, and whether any lacked room.
#[kernel(index)]
unsafe fn list_neighbors(
    row: usize,
    search: &Search,
    coordinates: Raw<[i64; 3]>,
    list: RawList,
) -> (Max<u32>, u64, bool) {
    let (first_quad, room) = (list.first_quad(row), list.room(row));
    let mut appender = Appender { list, first_quad, room, count: 0, latest: [0; 4] };
    let first = list.block_of(row).0;
    let (unlisted, mut walk) = (row as u32 - first + list.block.min(1), search.walk(coordinates.get(row)));
    while search.advance(&mut walk) {
        let mut near = search.test(&walk);
        while near != 0 {
            let other = search.take(&walk, &mut near);
            if other - first >= unlisted {
                appender.append(other);
            }
        }
    }
    list.counts.set(row, appender.count);
    while appender.count % 4 != 0 {
        appender.append(appender.latest[3]);
    }
    let quads = appender.count / 4;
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
        quads = list.counts.get(row).div_ceil(4).max(quads);
    }
    list.starts.set(slice, quads as u64);
    quads as u64
}

pub(in crate::particles) struct List {
    entries: Buffer<u32>,
    starts: Buffer<u64>,
    counts: Buffer<u32>,
    scan: Scan,
    /// The room that every slice gets at the first try. With 0 that try only counts.
    equal_quads: u64,
    block: u32,
    rows: usize,
    /// Above every entry, or `None` unless the list is complete.
    bound: Option<usize>,
    /// The entries that the slices have room for.
    pub(super) slots: usize,
    pub device: Arc<Device>,
}

impl List {
    pub fn new(device: &Arc<Device>) -> Self {
        let (entries, starts, counts) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self {
            entries,
            starts,
            counts,
            scan: Scan::new(device),
            equal_quads: 0,
            block: 0,
            rows: 0,
            bound: None,
            slots: 0,
            device: device.clone(),
        }
    }

    pub fn is_half(&self) -> bool {
        self.block > 1
    }

    /// Whether it is complete for this many particles, with neighbours below `end`.
    pub(super) fn fits(&self, rows: usize, end: usize) -> bool {
        self.rows == rows && self.bound.is_some_and(|bound| bound <= end)
    }

    /// For loops that search the cells themselves.
    pub fn forget(&mut self, is_one_set: bool) {
        (self.block, self.bound) = (is_one_set.into(), None);
    }

    pub(super) fn raw(&self) -> RawList {
        let shift = if self.device.is_discrete() { 5 } else { 0 };
        let (block, rows) = (self.block, self.rows as u32);
        RawList {
            entries: self.entries.raw(),
            starts: self.starts.raw(),
            counts: self.counts.raw(),
            shift,
            block,
            rows,
        }
    }

    /// Lists the points within reach of the first `rows` coordinates.
    pub fn build(
        &mut self,
        (geometry, points, reach): (&Geometry, &Points, Reach),
        coordinates: &Buffer<[i64; 3]>,
        rows: usize,
        block: u32,
    ) -> Result<()> {
        assert!(rows <= coordinates.len());
        let (search, coordinates, bound) = (&Search::new(geometry, points, reach), coordinates.raw(), points.rows());
        (self.rows, self.block, self.bound) = (rows, block, None);
        let shift = self.raw().shift;
        let slices = rows.div_ceil(1 << shift);
        if rows > self.counts.capacity() {
            // The particles are other ones, so their room is counted before it is allocated.
            self.equal_quads = 0;
        }
        let starts = self.starts.reserve(slices + 1)?;
        self.counts.reserve(rows)?;
        let mut is_exact = false;
        // SAFETY: the points are stored. The entries get the room that `starts` hands out, and each call stays inside its own.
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
                self.slots = (4 * quads as usize) << shift;
                self.entries.reserve(self.slots)?;
                let (Max(most), all, lacked_room) =
                    self.device.run(Work::heavy(rows), list_neighbors(search, coordinates, self.raw()))?;
                if !lacked_room {
                    self.bound = Some(bound);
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
