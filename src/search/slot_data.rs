//! Values on pairs, in the two forms that they take.
//!
//! For a loop they lie in *slots* beside the entries of a list. To get from one list to the next, or to another rank, they
//! are packed into *records*, which name a pair by its ids and its periodic image. The particles may have been reordered
//! by then, so the slots come with a copy of the ids and images that their list was made for.

#![allow(unsafe_code)]

use super::VerletList;
use super::verlet::RawList;
use crate::backend::{Device, Side, Work};
use crate::error::{Result, require};
use crate::kernel::aggregate::PropertyInfo;
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::raw::Raw;
use crate::kernel::supplied::IdAndImage;
use crate::parallel::{Scan, Sort, lower_bound};
use crate::storage::{Buffer, RowMap, RowMoves, Table, View, copy_between};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

const PARTNERS: usize = 0;
const VALUES: usize = 1;

/// The columns of a table of records.
pub(crate) struct RecordColumns;

impl RecordColumns {
    pub const ID: usize = 0;
    pub const OTHER: usize = 1;
    pub const IMAGE: usize = 2;
    pub const VALUE: usize = 3;
}

/// What tells the pairs of one particle apart: the neighbour's id, and its image less the particle's.
#[derive(Aggregate, Clone, Copy)]
struct Partner {
    id: u64,
    image: [i32; 3],
}

#[helper]
impl Partner {
    fn of(particle: IdAndImage, neighbor: IdAndImage) -> Self {
        let mut image = neighbor.image;
        for axis in 0..3 {
            image[axis] -= particle.image[axis];
        }
        Self { id: neighbor.id, image }
    }

    fn is(&self, other: Self) -> bool {
        let [x, y, z] = self.image;
        (self.id == other.id) & (x == other.image[0]) & (y == other.image[1]) & (z == other.image[2])
    }

    /// One of so many buckets.
    fn bucket(&self, count: usize) -> usize {
        let mut hash = self.id;
        for axis in 0..3 {
            hash = (hash ^ self.image[axis] as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        (((hash >> 32) * count as u64) >> 32) as usize
    }
}

/// The columns of records but for their values.
#[derive(Clone, Copy, Data)]
struct RecordKeys {
    ids: Raw<u64>,
    others: Raw<u64>,
    images: Raw<[i32; 3]>,
}

impl RecordKeys {
    fn of(records: &Table) -> Self {
        Self {
            ids: records.raw(RecordColumns::ID),
            others: records.raw(RecordColumns::OTHER),
            images: records.raw(RecordColumns::IMAGE),
        }
    }
}

#[helper]
impl RecordKeys {
    unsafe fn partner(&self, record: u32) -> Partner {
        Partner { id: self.others.get(record as usize), image: self.images.get(record as usize) }
    }
}

/// A particle as its list had it.
#[derive(Aggregate, Clone, Copy)]
struct Holder {
    particle: IdAndImage,
    first_slot: u32,
    slots: u32,
}

#[helper]
impl Holder {
    fn slot(&self, k: u32, slice_bits: u32) -> usize {
        (self.first_slot + (k << slice_bits)) as usize
    }
}

#[kernel(index)]
fn copy_identity(row: usize, identities: &View<IdAndImage>) -> IdAndImage {
    identities.at(row)
}

#[kernel(index)]
unsafe fn holder(row: usize, particles: &View<IdAndImage>, list: RawList) -> Holder {
    let first_slot = list.place_of_share(row, list.first_quad(row), 0) as u32;
    Holder { particle: particles.at(row), first_slot, slots: list.counts.get(row) }
}

#[kernel(index)]
unsafe fn count_values(row: usize, holders: &View<Holder>, slots: PairSlots, counts: Raw<u32>) -> usize {
    let holder = holders.at(row);
    let mut count = 0;
    for k in 0..holder.slots {
        count += (slots.partners.get(holder.slot(k, slots.slice_bits)) != 0) as u32;
    }
    counts.set(row, count);
    count as usize
}

/// Also notes the slot of each record.
#[kernel(index)]
unsafe fn name_records(
    row: usize,
    holders: &View<Holder>,
    neighbors: &View<IdAndImage>,
    slots: PairSlots,
    firsts: Raw<u32>,
    records: RecordKeys,
    slots_of_records: Raw<u32>,
) {
    let holder = holders.at(row);
    let mut record = firsts.get(row) as usize;
    for k in 0..holder.slots {
        let slot = holder.slot(k, slots.slice_bits);
        let partner = slots.partners.get(slot) as usize;
        if partner != 0 {
            let partner = Partner::of(holder.particle, neighbors.at(partner - 1));
            records.ids.set(record, holder.particle.id);
            records.others.set(record, partner.id);
            records.images.set(record, partner.image);
            slots_of_records.set(record, slot as u32);
            record += 1;
        }
    }
}

#[kernel(index)]
fn id_of_record(record: usize, ids: &View<u64>) -> u64 {
    ids.at(record)
}

#[kernel(index)]
fn spare_slot(_record: usize, spare: u32) -> u32 {
    spare
}

/// A hash table of one particle's records. It is never over half full.
#[derive(Data)]
struct RecordIndex {
    records: RecordKeys,
    /// One more than a record, or 0.
    buckets: Raw<u32>,
    count: usize,
}

#[helper]
impl RecordIndex {
    /// The bucket that has this partner's record, or else the free one that would.
    unsafe fn bucket_for(&self, partner: Partner) -> usize {
        let mut bucket = partner.bucket(self.count);
        while self.buckets.get(bucket) != 0 && !partner.is(self.records.partner(self.buckets.get(bucket) - 1)) {
            bucket = if bucket + 1 == self.count { 0 } else { bucket + 1 };
        }
        bucket
    }
}

/// Gives each entry of a particle the record of its pair, if there is one. `buckets` has two zeros for each record.
#[kernel(index)]
unsafe fn find_records(
    row: usize,
    holders: &View<Holder>,
    neighbors: &View<IdAndImage>,
    list: RawList,
    slots: PairSlots,
    records: RecordKeys,
    sorted_ids: &View<u64>,
    sorted_records: &View<u32>,
    buckets: Raw<u32>,
    slots_of_records: Raw<u32>,
) {
    let holder = holders.at(row);
    let first = lower_bound(sorted_ids, holder.particle.id);
    let mut end = first;
    while end < sorted_ids.len() && sorted_ids.at(end) == holder.particle.id {
        end += 1;
    }
    let buckets = buckets.cast::<u32>(2 * first * const { size_of::<u32>() });
    let index = RecordIndex { records, buckets, count: 2 * (end - first) };
    for place in first..end {
        let record = sorted_records.at(place);
        buckets.set(index.bucket_for(records.partner(record)), record + 1);
    }

    let first_quad = list.first_quad(row);
    for k in 0..holder.slots {
        let other = list.entries.get(list.slot(first_quad, k as usize));
        let partner = Partner::of(holder.particle, neighbors.at(other as usize));
        let found = if first == end { 0 } else { buckets.get(index.bucket_for(partner)) };
        let slot = holder.slot(k, slots.slice_bits);
        slots.partners.set(slot, if found == 0 { 0 } else { other + 1 });
        if found != 0 {
            slots_of_records.set(found as usize - 1, slot as u32);
        }
    }
}

pub(crate) struct SlotData {
    /// It has one slot more than the list, which takes the values of pairs that are gone.
    slots: Table,
    slice_bits: u32,
    /// The serial number of the list, while the slots are complete.
    list: Option<u64>,
    holders: Buffer<Holder>,
    neighbors: Buffer<IdAndImage>,
    slots_of_records: Buffer<u32>,
    scratch: Buffer<u32>,
    scan: Scan,
    sort: Sort,
}

impl SlotData {
    pub fn new(device: &Arc<Device>, value: PropertyInfo) -> Self {
        Self {
            slots: Table::new(device, [PropertyInfo::of::<u32>("partner"), value]),
            slice_bits: 0,
            list: None,
            holders: Buffer::new(device),
            neighbors: Buffer::new(device),
            slots_of_records: Buffer::new(device),
            scratch: Buffer::new(device),
            scan: Scan::new(device),
            sort: Sort::new(device),
        }
    }

    /// Whether the values are in the slots, and not just in records.
    pub fn has_values(&self) -> bool {
        self.list.is_some()
    }

    pub fn is_beside(&self, list: &VerletList) -> bool {
        self.list.is_some() && self.list == list.serial()
    }

    /// Comes after a `pack`, if the records are about to change.
    pub fn forget_values(&mut self) {
        self.list = None;
    }

    fn raw(&self) -> PairSlots {
        let values = Raw::new(self.slots.columns[VALUES].planes(Side::Device));
        PairSlots { values, partners: self.slots.raw(PARTNERS), slice_bits: self.slice_bits }
    }

    pub(super) fn slots_beside(&self, list: &VerletList) -> PairSlots {
        assert!(self.is_beside(list) && !list.is_half());
        self.raw()
    }

    /// Comes before the launches of a loop. A fault in one that writes makes the values invalid.
    pub fn begin_loop(&mut self, writes: bool) -> Result<()> {
        if writes { self.slots.lend_for_writing(1 << VALUES) } else { self.slots.read(Side::Device, 1 << VALUES) }
    }

    pub fn end_loop(&mut self) {
        self.slots.end_lending();
    }

    /// Replaces the records with those of the pairs that have values.
    pub fn pack(&mut self, records: &mut Table) -> Result<()> {
        assert!(self.has_values());
        let device = self.slots.device.clone();
        device.wait()?;
        self.slots.read(Side::Device, 1 << VALUES)?;
        let rows = self.holders.len();
        let slots = self.raw();
        let holders = self.holders.view();
        let firsts = self.scratch.reserve(rows)?;
        // SAFETY: the holders have slots of the table, and each call has a count of its own.
        let count = unsafe {
            let count = device.run(Work::heavy(rows), count_values(&holders, slots, firsts))?;
            self.scan.exclusive(firsts, rows)?;
            count
        };

        records.clear_with_room_for(count)?;
        let slots_of_records = self.slots_of_records.reserve(count)?;
        let neighbors = self.neighbors.view();
        // SAFETY: after the scan each call has records of its own.
        let name =
            unsafe { name_records(&holders, &neighbors, slots, firsts, RecordKeys::of(records), slots_of_records) };
        device.run(Work::heavy(rows), name)?;
        let moves = RowMoves { count, from: RowMap::listed(&self.slots_of_records, 0), to: RowMap::from(0) };
        copy_between(&self.slots, 1 << VALUES, records, 1 << RecordColumns::VALUE, moves)?;
        records.adopt_rows(count);
        Ok(())
    }

    /// Makes slots for a list, and gives each the value that the records have for its pair.
    ///
    /// The views have the ids and images of the list's particles, whose ids differ, and of so many `neighbors`.
    pub fn unpack(
        &mut self,
        records: &mut Table,
        list: &VerletList,
        particles: &View<IdAndImage>,
        others: &View<IdAndImage>,
        neighbors: usize,
    ) -> Result<()> {
        let limit = i32::MAX as usize;
        require!(list.slots < limit, "data on {} pairs on one rank is over the limit of {limit}", list.slots);
        let raw_list = list.raw();
        let rows = raw_list.rows as usize;
        assert!(list.fits(rows, neighbors));
        records.read(Side::Device, !0)?;
        self.list = None;
        self.slice_bits = raw_list.slice_bits;
        self.slots.clear_with_room_for(list.slots + 1)?;
        self.neighbors.target(neighbors)?.fill(copy_identity(others))?;
        // SAFETY: the list is complete for these rows.
        self.holders.target(rows)?.fill(unsafe { holder(particles, raw_list) })?;

        let count = records.len();
        self.sort.sort(count, id_of_record(&records.view(RecordColumns::ID)))?;
        self.slots_of_records.target(count)?.fill(spare_slot(list.slots as u32))?;
        let buckets = self.scratch.zeroed(2 * count)?;
        let holders = self.holders.view();
        let neighbors = self.neighbors.view();
        let ids = self.sort.keys().view();
        let order = self.sort.order().view();
        let keys = RecordKeys::of(records);
        let found = self.slots_of_records.raw();
        // SAFETY: each call has its own slots, and by its id its own records and their buckets.
        let find =
            unsafe { find_records(&holders, &neighbors, raw_list, self.raw(), keys, &ids, &order, buckets, found) };
        self.slots.device.run(Work::heavy(rows), find)?;
        let moves = RowMoves { count, from: RowMap::from(0), to: RowMap::listed(&self.slots_of_records, 0) };
        copy_between(records, 1 << RecordColumns::VALUE, &mut self.slots, 1 << VALUES, moves)?;
        self.slots.adopt_rows(list.slots + 1);
        self.list = list.serial();
        Ok(())
    }
}
