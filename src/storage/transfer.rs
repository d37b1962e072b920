//! The copies between a table's two sides that users ask for.

use super::buffer::aligned_capacity;
use super::interval::{Interval, overlap};
use super::table::{Mask, Table};
use crate::backend::{Device, LIGHT, Route, Side};
use crate::error::error;
use crate::kernel::aggregate::Planes;
use crate::{Aggregate, Result};

/// Of newer values that a transfer would overwrite.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    Refused,
    Meant,
}

/// Waits for the copies aside, also when a panic unwinds past it.
struct Aside<'a>(&'a Device);

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        // Unless this is a panic, the caller has seen the result already.
        let _ = self.0.end_aside();
    }
}

/// Each of the two buffers that an upload takes turns with.
const STAGE_BYTES: usize = 32 << 20;

impl Table {
    fn prepare_transfer(&mut self, to: Side, mask: Mask, rows: &Interval, loss: Loss) -> Result<()> {
        for column in self.selected_mut(mask) {
            if !(loss == Loss::Meant && to == Side::Device) {
                column.check_valid()?;
            }
            let (name, newer, side) = (column.info.name, column.newer(to), to.name());
            if loss == Loss::Refused && overlap(newer, rows) {
                return Err(error!(
                    Stale,
                    "property `{name}` is newer on the {side} in {newer:?}: use the `overwrite` form to lose that"
                ));
            }
            column.prepare_transfer(to, rows)?;
        }
        Ok(())
    }

    pub(super) fn transfer(&mut self, to: Side, mask: Mask, rows: Interval, loss: Loss) -> Result<()> {
        // A fault that surfaced later would leave the copies half made.
        self.device.wait()?;
        self.prepare_transfer(to, mask, &rows, loss)?;
        // SAFETY: the wait comes before the host can touch its copies.
        let started = self
            .selected_mut(mask)
            .try_for_each(|column| unsafe { column.start_transfer(Route::to(to), rows.clone()) });
        self.device.wait().and(started)?;
        self.selected_mut(mask).for_each(|column| column.finish_transfer(to, &rows));
        Ok(())
    }

    pub(super) fn transfer_aside<T>(
        &mut self,
        to: Side,
        mask: Mask,
        rows: Interval,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.prepare_transfer(to, mask, &rows, Loss::Refused)?;
        let (device, route) = (self.device.clone(), Route { is_aside: true, ..Route::to(to) });
        device.begin_aside()?;
        let _aside = Aside(&device);
        // SAFETY: `self` stays borrowed until `_aside` has waited.
        self.selected_mut(mask).try_for_each(|column| unsafe { column.start_transfer(route, rows.clone()) })?;
        let outcome = meanwhile();
        device.end_aside().and(device.wait())?;
        self.selected(mask).try_for_each(|column| column.check_valid())?;
        self.selected_mut(mask).for_each(|column| column.finish_transfer(to, &rows));
        outcome
    }

    /// Replaces the rows with flat elements that there is room for. One stage is filled while the other is copied.
    pub(super) fn upload<A: Aggregate>(&mut self, elements: &[A]) -> Result<()> {
        let stride = aligned_capacity((STAGE_BYTES / A::BYTES.max(1)).clamp(1, elements.len().max(1)));
        let (device, stage_bytes) = (self.device.clone(), stride * A::BYTES);
        device.wait()?;
        device.with_staging(2 * stage_bytes, |address| {
            self.set_len(0);
            for (turn, part) in elements.chunks(stride).enumerate() {
                let stage = A::split(Planes { base: address + turn % 2 * stage_bytes, stride });
                // SAFETY: the stage has a row for each element, and the last wait ended its last copy.
                device.cpu.divide(part.len(), LIGHT.min(stride / 64), &|rows| unsafe { transpose(part, rows, stage) });
                device.wait()?;
                for (column, &planes) in self.columns.iter().zip(stage.as_ref()) {
                    let target = (column.device_planes(), turn * stride);
                    // SAFETY: the column has room for all elements, and the stage is left alone until the next wait.
                    unsafe { column.copy_planes(Route::to(Side::Device), (planes, 0), target, part.len()) }?;
                }
            }
            Ok(())
        })?;
        self.adopt_rows(elements.len());
        Ok(())
    }
}

/// Out of line, the columns are known not to change, so their addresses stay in registers.
#[inline(never)]
unsafe fn transpose<A: Aggregate>(elements: &[A], rows: Interval, columns: A::Columns) {
    // SAFETY: the caller passes columns with these rows.
    rows.clone().zip(&elements[rows]).for_each(|(row, element)| unsafe { element.store(&columns, row, !0) });
}
