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
use super::listing::{FEW_QUADS, LONG_QUEUE, SHORT_QUEUE, list_neighbors};
use super::room::{Attempt, Counted, Room};
use super::traversal::{Batch, Candidates};
use super::walk::CellSearch;
use super::{CellList, Reach};
use crate::backend::{Device, Plain, Work};
use crate::domain::Geometry;
use crate::error::{Error, Result};
use crate::kernel::raw::Raw;
use crate::math::Max;
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Before a first build that could find more pairs than this, the neighbours of some particles are counted.
const FEW_PAIRS: usize = 1 << 28;
const SAMPLED_ROWS: usize = 256;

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
    /// Where each slice starts, in quads for one particle.
    pub starts: Raw<u64>,
    /// The number of entries of each particle.
    pub counts: Raw<u32>,
    /// A slice has `1 << slice_bits` particles.
    pub slice_bits: u32,
    /// The `Pairing`. Unless the list is a half one, each row is a block.
    pub is_one_set: bool,
    pub rows_per_block: u32,
    pub rows: u32,
}

/// The rows that a particle does not list: itself and, in a half list, the lower rows of its block.
#[derive(Clone, Copy, Data)]
pub(super) struct LeftOut {
    pub first: u32,
    pub count: u32,
}

impl RawList {
    /// Stands for a list that a launch does not have.
    pub fn null() -> Self {
        let nothing = Raw::null();
        Self {
            entries: nothing,
            starts: Raw::null(),
            counts: nothing,
            slice_bits: 0,
            is_one_set: false,
            rows_per_block: 1,
            rows: 0,
        }
    }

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

    /// Fills up the last quad of a particle that has so many entries, with one of them.
    pub unsafe fn pad(&self, first_quad: usize, entries: usize, entry: u32) {
        for k in entries..4 * entries.div_ceil(4) {
            self.entries.set(self.slot(first_quad, k), entry);
        }
    }

    pub fn left_out(&self, row: usize) -> LeftOut {
        let first = self.first_of_block(row);
        LeftOut { first, count: row as u32 - first + self.is_one_set as u32 }
    }

    fn first_of_block(&self, row: usize) -> u32 {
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
    const IS_LIST: bool = true;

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

    unsafe fn again(&self, first_slot: usize, k: u32) -> (usize, u32) {
        let slot = self.slot(first_slot / 4, k as usize);
        (slot, self.entries.get(slot))
    }

    fn listed_once_after(&self, row: usize) -> u32 {
        if self.rows_per_block == 1 {
            return 0;
        }
        self.rows.min(self.first_of_block(row) + self.rows_per_block) - row as u32
    }
}

/// Launches so many calls, each of which counts the neighbours of a particle and lists those that there is room for.
type Lister<'a> = dyn Fn(usize, Attempt, RawList) -> Result<Counted> + 'a;

pub(crate) struct VerletList {
    entries: Buffer<u32>,
    room: Room,
    counts: Buffer<u32>,
    /// The quads that each particle gets at the first attempt of the next build.
    expected_quads: u32,
    slice_bits: u32,
    pairing: Pairing,
    rows: usize,
    /// Above every entry, or `None` unless the list is complete.
    bound: Option<usize>,
    /// It is unique in the process, for each build.
    serial: u64,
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
            room: Room::new(device),
            counts: Buffer::new(device),
            expected_quads: 0,
            slice_bits: device.lanes().ilog2(),
            pairing: Pairing::Full,
            rows: 0,
            bound: None,
            serial: 0,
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

    /// The serial number of its build, if that is complete.
    pub(super) fn serial(&self) -> Option<u64> {
        self.bound.map(|_| self.serial)
    }

    /// About how many entries it has.
    pub fn len(&self) -> usize {
        self.used_slots
    }

    /// Whether it is complete for this many particles, with neighbours below `end`.
    pub(super) fn fits(&self, rows: usize, end: usize) -> bool {
        self.rows == rows && self.bound.is_some_and(|bound| bound <= end)
    }

    pub(super) fn raw(&self) -> RawList {
        RawList {
            entries: self.entries.raw(),
            starts: self.room.starts.raw(),
            counts: self.counts.raw(),
            slice_bits: self.slice_bits,
            is_one_set: self.pairing != Pairing::BetweenSets,
            rows_per_block: match self.pairing {
                Pairing::Half { rows_per_block } => rows_per_block,
                Pairing::BetweenSets | Pairing::Full => 1,
            },
            rows: self.rows as u32,
        }
    }

    /// Lists the rows of `neighbors` that are within reach of each of the first `rows` of `particles`.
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
        let search = CellSearch::new(geometry, neighbors, reach);
        let device = self.device.clone();
        self.build_with(rows, neighbors.rows(), pairing, &|calls, attempt, list| {
            let coordinates = particles.coordinates().raw();
            let work = Work::heavy(calls);
            // SAFETY: the points are stored, each row has a coordinate, and each call stays inside its own room.
            unsafe {
                if device.runs_in_lockstep() && attempt.quads > FEW_QUADS {
                    device.run_with(work, list_neighbors::<LONG_QUEUE>(attempt, &search, coordinates, list), Plain)
                } else {
                    device.run(work, list_neighbors::<SHORT_QUEUE>(attempt, &search, coordinates, list))
                }
            }
        })
    }

    fn begin_build(&mut self, rows: usize, pairing: Pairing) -> Result<()> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.serial = SERIALS.fetch_add(1, Ordering::Relaxed);
        self.rows = rows;
        self.pairing = pairing;
        self.bound = None;
        self.shares.forget_list();
        if rows > self.counts.capacity() {
            // The particles are other ones, so their room is counted before it is allocated.
            self.expected_quads = 0;
        }
        self.counts.reserve(rows).map(drop)
    }

    /// Builds a list whose entries are below `bound`. An attempt gives each particle the room that sufficed last time, and
    /// counts what does not fit. If anything does not, a second attempt has enough.
    pub(super) fn build_with(&mut self, rows: usize, bound: usize, pairing: Pairing, list: &Lister<'_>) -> Result<()> {
        self.begin_build(rows, pairing)?;
        let quads = self.expected_quads;
        self.share_equally(quads)?;
        if quads == 0 && rows * bound > FEW_PAIRS && rows >= SAMPLED_ROWS {
            self.reserve_for_sample(list)?;
        }
        let (Max(most_quads), all_quads, lacked_room) = list(rows, Attempt::equal(quads), self.raw())?;
        if lacked_room {
            let attempt = self.make_room(most_quads, all_quads).map_err(|cause| at_list(cause, all_quads))?;
            let (.., lacked_room) = list(rows, attempt, self.raw())?;
            assert!(!lacked_room, "both attempts find the same");
        }
        self.bound = Some(bound);
        self.used_slots = 4 * all_quads as usize;
        Ok(())
    }

    /// Builds a list in which no particle has more than so many entries.
    pub(super) fn build_with_room_for(
        &mut self,
        entries: u32,
        rows: usize,
        bound: usize,
        pairing: Pairing,
        fill: impl FnOnce(RawList) -> Result<()>,
    ) -> Result<()> {
        self.begin_build(rows, pairing)?;
        let quads = entries.div_ceil(4);
        self.share_equally(quads).map_err(|cause| at_list(cause, rows as u64 * u64::from(quads)))?;
        fill(self.raw())?;
        self.bound = Some(bound);
        self.used_slots = self.slots;
        Ok(())
    }

    /// Fails at once for a list that memory cannot hold, whose pairs could take hours to count.
    fn reserve_for_sample(&mut self, list: &Lister<'_>) -> Result<()> {
        let stride = self.rows / SAMPLED_ROWS;
        let (Max(most_quads), sampled, _) = list(SAMPLED_ROWS, Attempt { stride, ..Attempt::equal(0) }, self.raw())?;
        // A few large particles in the sample say nothing of the rest.
        let quads = sampled.saturating_sub(8 * u64::from(most_quads)) * stride as u64;
        self.entries.reserve(4 * quads as usize).map(drop).map_err(|cause| at_list(cause, quads))
    }

    /// Shares out the room that an attempt has counted, and returns the attempt that fills it.
    fn make_room(&mut self, most_quads: u32, all_quads: u64) -> Result<Attempt> {
        let rows = self.rows as u64;
        let roomy = most_quads + most_quads / 8 + 1;
        let padded_rows = rows.next_multiple_of(1 << self.slice_bits);
        if u64::from(roomy) * padded_rows <= 2 * all_quads + 4 * padded_rows {
            self.expected_quads = roomy;
            self.share_equally(roomy)?;
            return Ok(Attempt::equal(roomy));
        }

        let typical = (all_quads * 3 / 2 / rows + 1) as u32;
        let tried = std::mem::replace(&mut self.expected_quads, typical);
        let quads = if tried == 0 { typical } else { tried };
        // SAFETY: the attempt has counted every row.
        let (attempt, room) = unsafe { self.room.share_with_spills(self.raw(), quads) }?;
        if self.slice_bits > 0 && room << self.slice_bits > 4 * (all_quads + padded_rows) {
            // Most of the room is beside a few very large particles, in lanes that have no use for it.
            self.slice_bits = 0;
            self.expected_quads = 0;
            return self.make_room(most_quads, all_quads);
        }
        let capacity = self.entries.capacity();
        self.reserve_entries(room)?;
        Ok(Attempt { takes_only_spills: tried != 0 && self.entries.capacity() == capacity, ..attempt })
    }

    fn share_equally(&mut self, quads: u32) -> Result<()> {
        let room = self.room.share_equally(self.rows.div_ceil(1 << self.slice_bits), quads)?;
        self.reserve_entries(room)
    }

    fn reserve_entries(&mut self, room: u64) -> Result<()> {
        self.slots = (room as usize).saturating_mul(4 << self.slice_bits);
        self.entries.reserve(self.slots).map(drop)
    }
}

fn at_list(cause: Error, quads: u64) -> Error {
    cause.at(format_args!("a list of about {:.1e} neighbours on one rank", 4.0 * quads as f64))
}
