//! The Verlet list: for each particle, the rows of those within reach.
//!
//! Entries come in quads, which one load fetches. A last quad that is not full is padded with its last neighbour.
//!
//! Particles come in slices of as many as the device runs in step. A slice has room for the same number of quads for each
//! of its particles, and their quads alternate, so that the lanes read neighbouring addresses. With two lanes:
//!
//! ```text
//! | particle 0, quad 0 | particle 1, quad 0 | particle 0, quad 1 | particle 1, quad 1 | particle 2, quad 0 | ...
//! ```

#![allow(unsafe_code)]

use super::half::HalfShares;
use super::listing::list_neighbors;
use super::traversal::{Batch, Candidates};
use super::walk::CellSearch;
use super::{CellList, Reach};
use crate::backend::{Device, Work};
use crate::domain::Geometry;
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::math::Max;
use crate::parallel::Scan;
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

pub(crate) const MOST_NEIGHBORS: u32 = 1 << 15;

/// For which of its two particles a pair is listed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pairing {
    /// The neighbours are of another set.
    BetweenSets,
    /// For both.
    Full,
    /// The rows come in blocks. A pair within a block is listed only for its lower row, and any other pair for both. So
    /// a thread that takes a block can add to both particles of its pairs without a race.
    Half { rows_per_block: u32 },
}

/// A list as kernels see it.
#[derive(Clone, Copy, Data)]
pub(super) struct RawList {
    pub entries: Raw<u32>,
    /// For each slice, the room of those before it, in quads for one particle.
    starts: Raw<u64>,
    /// The number of entries of each particle.
    pub counts: Raw<u32>,
    /// A slice has `1 << slice_bits` particles.
    slice_bits: u32,
    /// The `Pairing`. Unless the list is a half one, each row is a block.
    pub is_one_set: bool,
    rows_per_block: u32,
    rows: u32,
}

impl RawList {
    /// Another list, in which each particle has the same room.
    pub fn with_entries(self, entries: Raw<u32>, counts: Raw<u32>) -> Self {
        Self { entries, counts, ..self }
    }

    pub fn has_room_of(self, other: Self) -> bool {
        self.starts.planes.address() == other.starts.planes.address()
    }
}

#[helper]
impl RawList {
    pub unsafe fn first_quad(&self, row: usize) -> usize {
        let lane = row & ((1 << self.slice_bits) - 1);
        ((self.starts.get(row >> self.slice_bits) as usize) << self.slice_bits) + lane
    }

    /// Where a particle's `k`th quad is, given its first.
    pub fn quad(&self, first_quad: usize, k: usize) -> usize {
        first_quad + (k << self.slice_bits)
    }

    /// Where a particle's `k`th entry is, given its first quad.
    pub fn slot(&self, first_quad: usize, k: usize) -> usize {
        4 * self.quad(first_quad, k / 4) + k % 4
    }

    /// Where a value for a particle's `k`th entry is, in a plane with as many as the list has slots. Those of one slice
    /// alternate singly.
    pub fn place_of_share(&self, row: usize, first_quad: usize, k: usize) -> usize {
        let lane = row & ((1 << self.slice_bits) - 1);
        4 * (first_quad - lane) + (k << self.slice_bits) + lane
    }

    /// The quads that a particle has room for.
    pub unsafe fn room(&self, row: usize) -> u32 {
        let slice = row >> self.slice_bits;
        (self.starts.get(slice + 1) - self.starts.get(slice)) as u32
    }

    pub fn first_of_block(&self, row: usize) -> u32 {
        if self.rows_per_block == 1 { row as u32 } else { row as u32 - row as u32 % self.rows_per_block }
    }
}

/// A particle's next quad, and how many entries it has from there on.
#[derive(Clone, Copy, Data)]
pub(super) struct ListCursor {
    quad: usize,
    /// The quad's entries. Loading them a batch ahead saves a GPU a tenth of a pass.
    rows: [u32; 4],
    left: i32,
}

#[helper]
impl Candidates for RawList {
    type Cursor = ListCursor;
    const BATCH: usize = 4;

    unsafe fn start(&self, row: usize) -> ListCursor {
        let quad = self.first_quad(row);
        let left = self.counts.get(row) as i32;
        ListCursor { quad, rows: if left > 0 { self.entries.streamed_quad(quad) } else { [0; 4] }, left }
    }

    unsafe fn next_part(&self, cursor: &mut ListCursor) -> bool {
        self.has_more(cursor)
    }

    fn has_more(&self, cursor: &ListCursor) -> bool {
        cursor.left > 0
    }

    unsafe fn next(&self, cursor: &mut ListCursor) -> Batch {
        let batch = Batch { rows: cursor.rows, count: cursor.left, first_slot: 4 * cursor.quad };
        cursor.quad = self.quad(cursor.quad, 1);
        cursor.left -= 4;
        if cursor.left > 0 {
            cursor.rows = self.entries.streamed_quad(cursor.quad);
        }
        batch
    }

    fn listed_once_after(&self, row: usize) -> u32 {
        if self.rows_per_block == 1 {
            return 0;
        }
        self.rows.min(self.first_of_block(row) + self.rows_per_block) - row as u32
    }
}

#[kernel(index)]
unsafe fn equal_room(slice: usize, quads: u64, starts: Raw<u64>) {
    starts.set(slice, slice as u64 * quads);
}

/// Stores the room that a slice needs, for a scan to turn into its start.
#[kernel(index)]
unsafe fn exact_room(slice: usize, list: RawList, rows: usize) -> u64 {
    let mut quads = 0;
    for row in slice << list.slice_bits..rows.min((slice + 1) << list.slice_bits) {
        quads = list.counts.get(row).div_ceil(4).max(quads);
    }
    list.starts.set(slice, quads as u64);
    quads as u64
}

/// How the memory of a list is shared out among its slices.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    /// This many quads for each particle. With 0, an attempt only counts.
    Equal { quads: u64 },
    /// What the last attempt has counted.
    Counted,
}

pub(crate) struct VerletList {
    entries: Buffer<u32>,
    starts: Buffer<u64>,
    counts: Buffer<u32>,
    scan: Scan,
    /// The quads that each particle gets at the first attempt of the next build.
    expected_quads: u64,
    /// The room that `starts` hand out.
    room: Room,
    pairing: Pairing,
    rows: usize,
    /// Above every entry, or `None` unless the list is complete.
    bound: Option<usize>,
    /// The entries that the slices have room for, and about how many of those are used.
    pub(super) slots: usize,
    used_slots: usize,
    pub(super) shares: HalfShares,
    pub device: Arc<Device>,
}

impl VerletList {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            entries: Buffer::new(device),
            starts: Buffer::new(device),
            counts: Buffer::new(device),
            scan: Scan::new(device),
            expected_quads: 0,
            room: Room::Counted,
            pairing: Pairing::Full,
            rows: 0,
            bound: None,
            slots: 0,
            used_slots: 0,
            shares: HalfShares::new(device),
            device: device.clone(),
        }
    }

    pub fn is_half(&self) -> bool {
        matches!(self.pairing, Pairing::Half { .. })
    }

    pub(super) fn pairing(&self) -> Pairing {
        self.pairing
    }

    /// About how many entries it has.
    pub fn len(&self) -> usize {
        self.used_slots
    }

    /// Whether it is complete for this many particles, with neighbours below `end`.
    pub(super) fn fits(&self, rows: usize, end: usize) -> bool {
        self.rows == rows && self.bound.is_some_and(|bound| bound <= end)
    }

    fn slice_bits(&self) -> u32 {
        self.device.lanes().ilog2()
    }

    pub(super) fn raw(&self) -> RawList {
        RawList {
            entries: self.entries.raw(),
            starts: self.starts.raw(),
            counts: self.counts.raw(),
            slice_bits: self.slice_bits(),
            is_one_set: self.pairing != Pairing::BetweenSets,
            rows_per_block: match self.pairing {
                Pairing::Half { rows_per_block } => rows_per_block,
                Pairing::BetweenSets | Pairing::Full => 1,
            },
            rows: self.rows as u32,
        }
    }

    /// Lists the rows of `neighbors` that are within reach of each of the first `rows` of `particles`.
    ///
    /// An attempt gives each particle the room that sufficed last time, and counts what does not fit. If anything does
    /// not, it is repeated with enough.
    pub fn build(
        &mut self,
        geometry: &Geometry,
        reach: Reach,
        particles: &CellList,
        rows: usize,
        neighbors: &CellList,
        pairing: Pairing,
    ) -> Result<()> {
        assert!(rows <= particles.rows());
        let bound = neighbors.rows();
        self.rows = rows;
        self.pairing = pairing;
        self.bound = None;
        self.shares.forget_list();
        if rows > self.counts.capacity() {
            // The particles are other ones, so their room is counted before it is allocated.
            self.expected_quads = 0;
        }
        self.counts.reserve(rows)?;
        let search = CellSearch::new(geometry, neighbors, reach);
        let mut room = Room::Equal { quads: self.expected_quads };
        loop {
            self.share_out(room)?;
            // SAFETY: the points are stored, each row has a coordinate, and each call stays inside its own room.
            let attempt = unsafe { list_neighbors(&search, particles.coordinates().raw(), self.raw()) };
            let (Max(most_quads), all_quads, lacked_room) = self.device.run(Work::heavy(rows), attempt)?;
            if !lacked_room {
                self.bound = Some(bound);
                self.used_slots = 4 * all_quads as usize;
                return Ok(());
            }
            let most = 4 * most_quads;
            require!(
                most <= MOST_NEIGHBORS,
                "a particle has about {most} neighbours, over the limit of {MOST_NEIGHBORS}"
            );
            // Equal room saves counting first next time, unless a few particles have most of the neighbours.
            let quads = u64::from(most_quads + most_quads / 8 + 1);
            let is_wasteful = quads * rows as u64 > 2 * all_quads + 4 * rows as u64;
            room = if is_wasteful { Room::Counted } else { Room::Equal { quads } };
            self.expected_quads = if is_wasteful { 0 } else { quads };
        }
    }

    /// Fills `starts`, and gives `entries` the room that they hand out.
    fn share_out(&mut self, room: Room) -> Result<()> {
        let slices = self.rows.div_ceil(self.device.lanes());
        if room != Room::Counted && room == self.room && self.starts.len() == slices + 1 {
            return Ok(());
        }
        self.room = Room::Counted;
        let starts = self.starts.reserve(slices + 1)?;
        // SAFETY: there is a start for each call, and a count for each row.
        let quads = unsafe {
            match room {
                Room::Equal { quads } => {
                    self.device.run(slices + 1, equal_room(quads, starts))?;
                    slices as u64 * quads
                }
                Room::Counted => {
                    let quads = self.device.run(Work::heavy(slices + 1), exact_room(self.raw(), self.rows))?;
                    self.scan.exclusive(starts, slices + 1)?;
                    quads
                }
            }
        };
        self.slots = (4 * quads as usize) << self.slice_bits();
        self.entries.reserve(self.slots)?;
        self.room = room;
        Ok(())
    }
}
