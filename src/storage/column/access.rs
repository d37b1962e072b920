//! What keeps a column current and valid around each use.
//!
//! `read` comes before a read. `prepare_write` comes before a write, and one of the `commit` methods after it.

use super::Column;
use crate::backend::{Launches, Side};
use crate::error::{Result, error};
use crate::storage::interval::Interval;

impl Column {
    /// The rows in which only this side is current.
    pub(in crate::storage) fn newer(&self, side: Side) -> &Interval {
        self.freshness.newer(side)
    }

    /// Whether this side has a copy, with the latest values in every row.
    pub(in crate::storage) fn is_current(&self, side: Side) -> bool {
        let has_copy = side == Side::Device || self.has_host_copy();
        has_copy && self.newer(side.other()).is_empty()
    }

    /// Fails if a launch that wrote the column is known to have faulted.
    pub(in crate::storage) fn check_valid(&self) -> Result<()> {
        if self.written_during.is_empty() {
            return Ok(());
        }
        self.device().faults.check(&self.written_during).map_err(|fault| {
            error!(Kernel, "property `{}` is invalid until it is overwritten, after a fault in {fault}", self.info.name)
        })
    }

    /// Makes every row current on that side, unless the column is invalid.
    pub fn read(&mut self, side: Side) -> Result<()> {
        self.check_valid()?;
        self.refresh(side)
    }

    /// Does a `read` for a caller that only moves the rows, valid or not.
    pub fn refresh(&mut self, side: Side) -> Result<()> {
        if side == Side::Host {
            self.allocate_host_copy()?;
        }
        let stale = self.newer(side.other()).clone();
        if stale.is_empty() { Ok(()) } else { self.transfer(side, stale) }
    }

    /// Comes before these rows are replaced on that side. It changes no value, so the write may still be given up.
    pub fn prepare_write(&mut self, side: Side, rows: &Interval) -> Result<()> {
        if side == Side::Host {
            self.allocate_host_copy()?;
        }
        self.define(side, rows.start)?;
        if self.freshness.allows_write(side, rows) { Ok(()) } else { self.refresh(side) }
    }

    /// Comes after a write by these launches, or by the host if there are none.
    pub(in crate::storage) fn commit_write(&mut self, side: Side, rows: &Interval, launches: Launches) {
        // An invalid column becomes valid again only when all of it is replaced.
        let replaces_all = rows.len() == self.len;
        if replaces_all || (!launches.is_empty() && self.check_valid().is_ok()) {
            self.written_during = launches;
        }
        self.writes += 1;
        self.commit_move(side, rows);
    }

    /// Does a `commit_write` for rows from another column, whose writer may yet turn out to have faulted.
    pub fn commit_copy(&mut self, side: Side, rows: &Interval, source: &Self) {
        let device = self.device();
        let source_is_in_doubt =
            side == Side::Device && device.queues_launches() && !device.faults.has_settled(&source.written_during);
        if source_is_in_doubt && self.check_valid().is_ok() {
            // A fault spoils every launch up to the wait that finds it, so the latest can stand for all.
            let now = device.faults.now();
            self.written_during = now - 1..now;
        }
        self.writes += 1;
        self.commit_move(side, rows);
    }

    /// Does a `commit_write` for rows that were only moved, and so are as valid as before.
    pub(in crate::storage) fn commit_move(&mut self, side: Side, rows: &Interval) {
        self.version += 1;
        self.mark_as_defined(side, rows.end);
        // A property without planes is the host's alone.
        if self.info.bytes > 0 {
            self.freshness.mark_as_written(side, rows);
        }
    }

    /// Ends a write whose launches were left open, at those so far.
    pub(in crate::storage) fn end_open_write(&mut self) {
        self.written_during.end = self.written_during.end.min(self.device().faults.now());
    }
}
