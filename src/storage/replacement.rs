//! Second copies of columns, for kernels that write what other calls read.

use super::column::Column;
use super::copy::RowMap;
use super::table::{Mask, Table};
use crate::backend::{Memory, Side};
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::Rows;
use crate::{Aggregate, Properties, Result};

/// Columns that kernels are replacing. One that they also read of other rows is written to its spare, which then takes
/// its place.
#[must_use]
pub(crate) struct Replacement {
    writes: Mask,
    pub contested: Mask,
    first_launch: u64,
}

impl Replacement {
    /// Starts the second copies of these columns as the first, for kernels that leave out some rows.
    pub fn copy_over(&self, table: &mut Table, mask: Mask) -> Result<()> {
        let copied =
            (0..table.columns.len()).filter(|k| (mask & self.contested & !table.nested_columns()) >> k & 1 != 0);
        let columns = copied.map(|k| (&table.columns[k], table.spare_planes(k)));
        // SAFETY: the columns are flat, the spares have the table's capacity, and it is borrowed mutably.
        unsafe { table.relocate(table.len, (RowMap::from(0), RowMap::from(0)), columns) }
    }

    /// Where kernels must write these columns, if they read those in `shared` of other rows too.
    pub fn rows_of<A: Aggregate, P: Properties<A>>(
        &self,
        table: &Table,
        written: Mask,
        shared: Mask,
    ) -> Rows<P::Value> {
        assert!(written & shared & !self.contested == 0);
        table.rows_among::<A, P>(|position| match self.contested >> position & 1 {
            0 => table.columns[position].device_planes(),
            _ => table.spare_planes(position),
        })
    }
}

impl Table {
    pub(super) fn allocate_spares(&mut self) -> Result<()> {
        if self.spares.is_empty() {
            let spare = |column: &Column| Memory::new(&self.device, Side::Device, self.capacity(), column.info.bytes);
            self.spares = self.columns.iter().map(spare).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Comes before kernels that replace `writes` of every row, and read `reads`, of which `shared` of other rows too.
    pub fn begin_replacing(&mut self, reads: Mask, writes: Mask, shared: Mask) -> Result<Replacement> {
        self.read(Side::Device, reads)?;
        let (contested, rows) = (shared & writes, 0..self.len);
        if contested != 0 {
            self.allocate_spares()?;
        }
        self.selected_mut(writes).try_for_each(|column| column.prepare_write(Side::Device, &rows))?;
        Ok(Replacement { writes, contested, first_launch: self.device.faults.now() })
    }

    pub fn end_replacing<T>(&mut self, replacement: Replacement, outcome: Result<T>) -> Result<T> {
        let Replacement { writes, contested, first_launch } = replacement;
        if self.commit_launches(writes, &(0..self.len), first_launch, &outcome) {
            let columns = self.columns.iter_mut().zip(&mut self.spares).enumerate();
            columns
                .filter(|(k, _)| contested >> k & 1 != 0)
                .for_each(|(_, (column, spare))| column.swap_device_memory(spare));
        }
        outcome
    }

    pub(super) fn spare_planes(&self, position: usize) -> Planes {
        Planes { base: self.spares[position].address(), stride: self.capacity() }
    }
}
