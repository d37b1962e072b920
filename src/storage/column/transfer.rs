//! Copies rows of a column to the other side, whatever their state.
//!
//! A transfer has three steps, so that one wait can serve all columns of a table: prepare, start, and after the wait
//! finish.

use super::Column;
use crate::backend::{CopyDirection, Side};
use crate::error::Result;
use crate::kernel::nested::Values;
use crate::storage::interval::{Interval, overlap};

impl Column {
    /// Takes all steps.
    pub(super) fn transfer(&mut self, to: Side, rows: Interval) -> Result<()> {
        self.prepare_transfer(to, &rows)?;
        let started = self.start_transfer(CopyDirection::to(to), rows.clone());
        self.device().wait()?;
        started?;
        self.finish_transfer(to, &rows);
        Ok(())
    }

    pub(in crate::storage) fn prepare_transfer(&mut self, to: Side, rows: &Interval) -> Result<()> {
        self.allocate_host_copy()?;
        if self.values.is_some() {
            // An image moves whole.
            self.define(Side::Device, self.len)?;
        }
        self.define(to, rows.start)?;
        self.define(to.other(), rows.end)
    }

    /// Even if it fails, the caller must keep the column borrowed until it has waited for the direction's queue.
    pub(in crate::storage) fn start_transfer(&mut self, direction: CopyDirection, rows: Interval) -> Result<()> {
        let first = rows.start;
        match (&mut self.values, &mut self.on_host, direction.to) {
            (Some(values), _, Side::Host) => self.on_device.download_image(&self.pool, &mut **values, rows),
            (Some(_), _, Side::Device) => self.upload_values(rows),
            (None, Some(on_host), Side::Host) => on_host.start_copy(direction, &self.on_device, rows, first),
            (None, Some(on_host), Side::Device) => self.on_device.start_copy(direction, on_host, rows, first),
            // The sides share their planes.
            (None, None, _) => Ok(()),
        }
    }

    pub(in crate::storage) fn finish_transfer(&mut self, to: Side, rows: &Interval) {
        self.mark_as_defined(to, rows.end);
        let has_replaced_what_kernels_wrote = to == Side::Device && rows.len() == self.len && !self.is_shared();
        if has_replaced_what_kernels_wrote {
            self.written_during = 0..0;
        }
        let has_lost_newer_rows = overlap(self.newer(to), rows);
        if has_lost_newer_rows {
            self.version += 1;
        }
        self.freshness.mark_as_equal(rows);
    }

    /// Uploads rows of a property that is not flat. An image is made whole, so the rows that are to stay as the device has
    /// them are fetched first.
    fn upload_values(&mut self, rows: Interval) -> Result<()> {
        let Some(values) = &self.values else { return Ok(()) };
        if self.freshness.differs_only_within(&rows) {
            return self.on_device.upload_image(&mut self.pool, &**values);
        }
        let mut mixed = values.duplicate();
        self.on_device.download_image(&self.pool, &mut *mixed, 0..rows.start)?;
        self.on_device.download_image(&self.pool, &mut *mixed, rows.end..self.len)?;
        self.on_device.upload_image(&mut self.pool, &*mixed)
    }

    /// Uploads the host's values of a property that is not flat, which must be current, with these after the last row.
    pub fn upload_with_ghosts(&mut self, ghosts: &dyn Values) -> Result<()> {
        let Some(values) = &self.values else { return Ok(()) };
        let mut all = values.duplicate();
        all.resize(self.len + ghosts.rows());
        all.copy_from(self.len, ghosts, 0..ghosts.rows());
        self.on_device.upload_image(&mut self.pool, &*all)
    }
}
