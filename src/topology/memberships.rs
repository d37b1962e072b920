//! For each particle, the tuples that it is in, in the order of their keys.
//!
//! A *membership* is an entry of one of this rank's tuples or, after all those, of a tuple that another rank has. That is
//! also the order of the shares in a loop.

#![allow(unsafe_code)]

use super::store::{Entries, TupleStore};
use crate::backend::Work;
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::math::Min;
use crate::parallel::Scan;
use crate::storage::{Atomic, Buffer, Table, View};
use corpuscle_macros::{helper, kernel};

/// The row of a membership's particle, which is past the set's own if another rank has it.
#[helper]
fn row_of_member(membership: usize, rows: &View<u32>, asked_rows: &View<u32>) -> usize {
    (if membership < rows.len() { rows.at(membership) } else { asked_rows.at(membership - rows.len()) }) as usize
}

/// Returns how many of its particle's memberships have been counted before it.
#[kernel(index)]
fn count_membership(membership: usize, rows: &View<u32>, asked_rows: &View<u32>, counts: &Atomic<u32>) -> u32 {
    let row = row_of_member(membership, rows, asked_rows);
    if row + 1 < counts.len() { counts.add(row, 1) } else { 0 }
}

#[kernel(index)]
unsafe fn place_membership(
    membership: usize,
    rows: &View<u32>,
    asked_rows: &View<u32>,
    starts: &View<u32>,
    places: &View<u32>,
    listed: Raw<u32>,
) {
    let row = row_of_member(membership, rows, asked_rows);
    if row + 1 < starts.len() {
        listed.set((starts.at(row) + places.at(membership)) as usize, membership as u32);
    }
}

#[helper]
fn key_of(membership: u32, entries: Entries, keys: &View<u64>, keys_elsewhere: &View<u64>) -> u64 {
    let entry = membership as usize;
    if entry < entries.len() { keys.at(entries.tuple(entry)) } else { keys_elsewhere.at(entry - entries.len()) }
}

/// Shell's sort, which is an insertion sort for the usual few, and still quick for the hub of a network.
#[kernel(index)]
unsafe fn order_memberships(
    row: usize,
    starts: &View<u32>,
    entries: Entries,
    keys: &View<u64>,
    keys_elsewhere: &View<u64>,
    listed: Raw<u32>,
) {
    let first = starts.at(row) as usize;
    let end = starts.at(row + 1) as usize;
    let mut gap = 1;
    while 9 * gap < end - first {
        gap = 3 * gap + 1;
    }
    while gap > 0 {
        for next in first + gap..end {
            let moved = listed.get(next);
            let key = key_of(moved, entries, keys, keys_elsewhere);
            let mut place = next;
            while place >= first + gap {
                let before = listed.get(place - gap);
                let key_before = key_of(before, entries, keys, keys_elsewhere);
                if key_before < key || key_before == key && before < moved {
                    break;
                }
                listed.set(place, before);
                place -= gap;
            }
            listed.set(place, moved);
        }
        gap /= 3;
    }
}

pub(super) struct Memberships {
    /// Where each particle's start among the listed, and then where the last end.
    pub starts: Buffer<u32>,
    pub listed: Buffer<u32>,
    /// Past its end, it has the members and the key of the tuple of each membership that is not this rank's.
    pub elsewhere: Table,
    /// The lowest id on this rank that is in several tuples, once that has been asked.
    pub lowest_shared: Option<Min<u64>>,
    /// The same for one that is in several with the same partner.
    pub lowest_paired_twice: Option<Min<u64>>,
    places: Buffer<u32>,
    scan: Scan,
}

impl Memberships {
    pub fn new(tuples: &Table) -> Self {
        let device = &tuples.device;
        Self {
            starts: Buffer::new(device),
            listed: Buffer::new(device),
            elsewhere: Table::new(device, tuples.columns.iter().map(|column| column.info)),
            lowest_shared: None,
            lowest_paired_twice: None,
            places: Buffer::new(device),
            scan: Scan::new(device),
        }
    }
}

impl TupleStore {
    /// Follows the finding of the rows, for a set that has so many on this rank.
    pub(super) fn list_memberships(&mut self, owned: usize) -> Result<()> {
        let Memberships { starts, listed, elsewhere, lowest_shared, lowest_paired_twice, places, scan } =
            &mut self.memberships;
        *lowest_shared = None;
        *lowest_paired_twice = None;
        let device = &self.table.device;
        let rows = self.link.rows.view();
        let asked_rows = self.link.outward.rows.view();
        let all = rows.len() + asked_rows.len();
        require!(all <= i32::MAX as usize, "the particles of one rank are in too many tuples: use more ranks");

        places.target(all)?.fill(count_membership(&rows, &asked_rows, &*starts.atomic_zeros(owned + 1)?))?;
        // SAFETY: the buffer has that many rows, and is borrowed mutably.
        unsafe { scan.exclusive(starts.raw(), owned + 1) }?;
        let starts = starts.view();
        let listed = listed.reserve(all - self.link.outward.arrivals())?;
        let places = places.view();
        // SAFETY: the counting has given each membership of an own particle a place of its own, and there are so many.
        device.run(all, unsafe { place_membership(&rows, &asked_rows, &starts, &places, listed) })?;

        let (entries, _) = self.columns.entries(&self.table);
        let keys = self.table.view(self.columns.key);
        let keys_elsewhere = elsewhere.view(self.columns.key);
        // SAFETY: each call has the stretch of its own particle.
        device.run(Work::heavy(owned), unsafe { order_memberships(&starts, entries, &keys, &keys_elsewhere, listed) })
    }
}
