//! A hash table on the device, from the id of each of a rank's particles to its row.

use super::Set;
use crate::backend::{Device, Side};
use crate::error::Result;
use crate::storage::{Atomic, Buffer, Lent, View};
use corpuscle_macros::{helper, kernel};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The row of an id that the rank does not have.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// A multiplicative hash, which spreads numbers with any stride evenly. The product wraps, on the host too.
#[helper]
pub(super) fn scramble(bits: u64) -> usize {
    ((bits * 0x9e37_79b9_7f4a_7c15) >> 32) as usize
}

/// The slot of an id at one attempt. At the first, consecutive ids have consecutive slots, and so most never collide.
#[helper]
fn slot_of(id: u64, attempt: usize, slots: usize) -> usize {
    (id as usize + scramble(id >> slots.trailing_zeros()) + attempt * (scramble(id) | 1)) & (slots - 1)
}

#[kernel(index)]
fn enter_id(row: usize, ids: &View<u64>, slots: &Atomic<u32>) {
    let id = ids.at(row);
    let mut attempt = 0;
    while slots.compare_exchange(slot_of(id, attempt, slots.len()), 0, row as u32 + 1) != 0 {
        attempt += 1;
    }
}

/// The row that has an id, or `NO_ROW`. The views are those of `Set::id_table`.
#[helper]
pub(crate) fn row_of(id: u64, slots: &View<u32>, ids: &View<u64>) -> u32 {
    let mut attempt = 0;
    loop {
        let entry = slots.at(slot_of(id, attempt, slots.len()));
        if entry == 0 {
            return NO_ROW;
        }
        if ids.at(entry as usize - 1) == id {
            return entry - 1;
        }
        attempt += 1;
    }
}

#[kernel(index)]
fn asked_row(k: usize, asked: &View<u64>, slots: &View<u32>, ids: &View<u64>) -> u32 {
    row_of(asked.at(k), slots, ids)
}

#[derive(Clone, Copy)]
struct Built {
    /// The version of the ids, and their number.
    from: (u64, usize),
    /// It is unique in the process.
    serial: u64,
}

pub(super) struct RowsById {
    /// One more than a row, or 0. Their number is a power of two.
    slots: Buffer<u32>,
    built: Option<Built>,
    asked: Buffer<u64>,
    answers: Buffer<u32>,
}

impl RowsById {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { slots: Buffer::new(device), built: None, asked: Buffer::new(device), answers: Buffer::new(device) }
    }
}

impl Set {
    fn state_of_ids(&self) -> (u64, usize) {
        (self.store.table.columns[self.store.columns.id].version, self.store.table.len())
    }

    /// A number that stands for this set with its present order of rows, if `index_ids` has seen that.
    pub(crate) fn row_order(&self) -> Option<u64> {
        self.rows_by_id.built.filter(|built| built.from == self.state_of_ids()).map(|built| built.serial)
    }

    /// Brings the table up to date.
    pub(crate) fn index_ids(&mut self) -> Result<()> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let column = self.store.columns.id;
        self.store.table.read(Side::Device, 1 << column)?;
        if self.row_order().is_some() {
            return Ok(());
        }
        let table = &self.store.table;
        let slots = self.rows_by_id.slots.atomic_zeros((2 * table.len()).next_power_of_two())?;
        table.device.run(table.len(), enter_id(&table.view(column), &slots))?;
        let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
        self.rows_by_id.built = Some(Built { from: self.state_of_ids(), serial });
        Ok(())
    }

    /// Lends what `row_of` takes, after `index_ids`.
    pub(crate) fn id_table(&self) -> (Lent<'_, View<u32>>, Lent<'_, View<u64>>) {
        (self.rows_by_id.slots.view(), self.store.table.view(self.store.columns.id))
    }

    /// The row of each of these ids or `NO_ROW`, after `index_ids`.
    pub(super) fn rows_of_ids(&mut self, wanted: &[u64]) -> Result<Vec<u32>> {
        let RowsById { slots, asked, answers, .. } = &mut self.rows_by_id;
        let ids = self.store.table.view(self.store.columns.id);
        asked.upload(wanted)?;
        answers.target(wanted.len())?.fill(asked_row(&asked.view(), &slots.view(), &ids))?;
        answers.download()
    }
}
