//! Which rows of a column are newer on which side.

use crate::backend::{PerSide, Side};
use crate::storage::interval::{Interval, hull, overlap, without};

/// For each side, one interval that holds all rows in which only that side is current. The two never overlap, and the
/// copies agree outside them.
#[derive(Clone, Default)]
pub(super) struct Freshness {
    newer: PerSide<Interval>,
}

impl Freshness {
    pub fn newer(&self, side: Side) -> &Interval {
        &self.newer[side]
    }

    /// Whether the intervals would stay apart if this side wrote these rows.
    pub fn allows_write(&self, side: Side, rows: &Interval) -> bool {
        !overlap(&hull(&self.newer[side], rows), &without(&self.newer[side.other()], rows))
    }

    /// Whether the copies agree outside these rows.
    pub fn differs_only_within(&self, rows: &Interval) -> bool {
        Side::BOTH.into_iter().all(|side| without(&self.newer[side], rows).is_empty())
    }

    pub fn mark_as_written(&mut self, side: Side, rows: &Interval) {
        self.newer[side.other()] = without(&self.newer[side.other()], rows);
        self.newer[side] = hull(&self.newer[side], rows);
    }

    pub fn mark_as_equal(&mut self, rows: &Interval) {
        for side in Side::BOTH {
            self.newer[side] = without(&self.newer[side], rows);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        for side in Side::BOTH {
            let rows = &self.newer[side];
            self.newer[side] = rows.start.min(len)..rows.end.min(len);
        }
    }
}
