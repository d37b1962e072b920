//! How far the marks `symmetric` and `antisymmetric` of a set's kernels are believed, and which pairs are checked next.
//!
//! A check of a pair costs several times its share of a pass. So each pass checks a small sample, which moves on by one
//! row each time. What breaks a mark is most often a property that seldom changes, such as a mass. So all pairs are checked
//! at a kernel's first pass if it reads any property, and when one that had stayed the same changes.

use super::store::Store;
use crate::search::Sample;
use crate::storage::ColumnMask;
use std::any::TypeId;
use std::collections::BTreeMap;

/// The list has this many entries for each that is checked.
const ENTRIES_PER_CHECKED: usize = 512;
/// The fewest entries of a sample. More are checked where single particles can break the mark, and at a first pass.
const SMALL_SAMPLE: usize = 128;
const LARGE_SAMPLE: usize = 4096;
/// A kernel may have this many checks of all pairs in a row, and then earns one every so many passes.
const FULL_CHECKS: u64 = 4;
const PASSES_PER_FULL_CHECK: u64 = 256;

#[derive(Default)]
pub(super) struct Trust {
    records: Vec<KernelTrust>,
    /// Whether kernels print or write to an `Atomic`, which is slow to find out.
    side_effects: BTreeMap<TypeId, bool>,
}

pub(super) struct KernelTrust {
    kernel: TypeId,
    /// Whether the kernel may run once for both particles. It is the same on every rank.
    pub is_believed: bool,
    passes: u64,
    /// What has been earned towards checks of all pairs, in passes.
    credit: u64,
    /// How often each column had been written at the last pass, and the next id, which tells of new particles.
    writes: Vec<u64>,
    next_id: u64,
    /// The columns that had changed before the last pass.
    restless: ColumnMask,
}

impl Trust {
    pub fn has_side_effects(&mut self, kernels: TypeId, find_out: fn() -> bool) -> bool {
        *self.side_effects.entry(kernels).or_insert_with(find_out)
    }

    /// `is_believed` is asked at a kernel's first pass.
    pub fn record_of(&mut self, kernel: TypeId, is_believed: impl FnOnce() -> bool) -> &mut KernelTrust {
        let known = self.records.iter().position(|record| record.kernel == kernel);
        let place = known.unwrap_or_else(|| {
            self.records.push(KernelTrust {
                kernel,
                is_believed: is_believed(),
                passes: 0,
                credit: FULL_CHECKS * PASSES_PER_FULL_CHECK,
                writes: Vec::new(),
                next_id: 0,
                restless: 0,
            });
            self.records.len() - 1
        });
        &mut self.records[place]
    }
}

impl KernelTrust {
    /// The rows to check in this pass over a list of so many entries. `properties` are those that the kernel reads, but
    /// for the position.
    pub fn next_sample(&mut self, store: &Store, next_id: u64, properties: ColumnMask, entries: usize) -> Sample {
        let is_first = self.passes == 0;
        self.passes += 1;
        self.credit = (self.credit + 1).min(FULL_CHECKS * PASSES_PER_FULL_CHECK);

        let changed = self.take_changes(store, next_id) & properties;
        let is_surprising = changed & !self.restless != 0;
        self.restless = if is_first { 0 } else { changed };
        if is_surprising && self.credit >= PASSES_PER_FULL_CHECK {
            self.credit -= PASSES_PER_FULL_CHECK;
            return Sample::EVERY_ROW;
        }
        let least = if is_first || properties != 0 { LARGE_SAMPLE } else { SMALL_SAMPLE };
        let stride = (entries / least).min(ENTRIES_PER_CHECKED).min(store.table.len()).max(1);
        Sample { first: self.passes as usize % stride, stride }
    }

    /// The columns that have been written since the last pass. With new particles that is all.
    fn take_changes(&mut self, store: &Store, next_id: u64) -> ColumnMask {
        let mut changed = if next_id == self.next_id { 0 } else { !0 };
        self.next_id = next_id;
        self.writes.resize(store.table.columns.len(), 0);
        for (position, (known, column)) in self.writes.iter_mut().zip(&store.table.columns).enumerate() {
            changed |= ColumnMask::from(*known != column.writes) << position;
            *known = column.writes;
        }
        changed
    }
}
