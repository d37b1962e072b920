//! The copies between a table's two sides that users ask for.

use super::interval::{Interval, overlap};
use super::table::{ColumnMask, Table};
use crate::backend::{CopyDirection, CopyQueue, Device, Side};
use crate::error::{Result, error};

/// What a transfer does about values that are newer where it writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnConflict {
    Refuse,
    Overwrite,
}

/// A copy of some rows of some columns to one side.
pub(super) struct Transfer {
    pub to: Side,
    pub columns: ColumnMask,
    pub rows: Interval,
}

/// It waits for the overlapping copies when it is dropped, so that no panic or early return leaves them running.
struct OverlapGuard<'a>(&'a Device);

impl Drop for OverlapGuard<'_> {
    fn drop(&mut self) {
        // The caller has an error already, or has seen this result before.
        let _ = self.0.end_overlap();
    }
}

impl Transfer {
    /// Copies, and waits.
    pub fn run(&self, table: &mut Table, on_conflict: OnConflict) -> Result<()> {
        // A fault that surfaced later would leave the copies half made.
        table.device.wait()?;
        self.prepare(table, on_conflict)?;
        let started = self.start(table, CopyQueue::Main);
        table.device.wait()?;
        started?;
        self.finish(table);
        Ok(())
    }

    /// Copies while `meanwhile` and its kernels run, and waits for both.
    pub fn run_overlapped<T>(&self, table: &mut Table, meanwhile: impl FnOnce() -> Result<T>) -> Result<T> {
        self.prepare(table, OnConflict::Refuse)?;
        let device = table.device.clone();
        device.begin_overlap()?;
        let _guard = OverlapGuard(&device);
        self.start(table, CopyQueue::Overlapping)?;
        let outcome = meanwhile();
        let copied = device.end_overlap();
        let waited = device.wait();
        copied?;
        waited?;
        // The wait may have been the first since the kernel that wrote the columns, or `meanwhile` may have had it.
        for column in table.selected(self.columns) {
            column.check_valid()?;
        }
        self.finish(table);
        outcome
    }

    fn prepare(&self, table: &mut Table, on_conflict: OnConflict) -> Result<()> {
        let may_replace_invalid_values = on_conflict == OnConflict::Overwrite && self.to == Side::Device;
        for column in table.selected_mut(self.columns) {
            if !may_replace_invalid_values {
                column.check_valid()?;
            }
            let newer = column.newer(self.to);
            if on_conflict == OnConflict::Refuse && overlap(newer, &self.rows) {
                let name = column.info.name;
                let side = self.to.name();
                return Err(error!(
                    Stale,
                    "property `{name}` is newer on the {side} in {newer:?}: use the `overwrite` form to lose that"
                ));
            }
            column.prepare_transfer(self.to, &self.rows)?;
        }
        Ok(())
    }

    fn start(&self, table: &mut Table, queue: CopyQueue) -> Result<()> {
        let direction = CopyDirection { queue, ..CopyDirection::to(self.to) };
        table.selected_mut(self.columns).try_for_each(|column| column.start_transfer(direction, self.rows.clone()))
    }

    fn finish(&self, table: &mut Table) {
        for column in table.selected_mut(self.columns) {
            column.finish_transfer(self.to, &self.rows);
        }
    }
}
