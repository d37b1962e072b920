//! Kernels that write what other calls read.

use super::copy::move_to_spares;
use super::row_map::{RowMap, RowMoves};
use super::table::{ColumnMask, Table, has_column, has_launched};
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::kernel::raw::Rows;

/// The columns of a table that kernels are replacing.
///
/// A column that they also read of other rows is *contested*. They write its spare, which then takes its place.
#[must_use]
pub(crate) struct Replacement {
    writes: ColumnMask,
    pub contested: ColumnMask,
    first_launch: u64,
}

impl Replacement {
    /// Comes before kernels that replace `writes` of every row, and read `reads`, of which `shared` of other rows too.
    pub fn begin(table: &mut Table, reads: ColumnMask, writes: ColumnMask, shared: ColumnMask) -> Result<Self> {
        table.read(Side::Device, reads)?;
        let contested = shared & writes;
        if contested != 0 {
            table.spares.allocate_for(&table.columns)?;
        }
        table.prepare_write(Side::Device, writes, &(0..table.len()))?;
        Ok(Self { writes, contested, first_launch: table.device.faults.now() })
    }

    /// Copies those of these columns that are contested into their spares, for kernels that leave out some rows.
    pub fn copy_over(&self, table: &mut Table, columns: ColumnMask) -> Result<()> {
        let every_row = RowMoves { count: table.len(), from: RowMap::from(0), to: RowMap::from(0) };
        move_to_spares(table, columns & self.contested & !table.nested_columns(), every_row)
    }

    /// Where kernels must write the properties `P`, if they write `written` and read `shared` of other rows too.
    pub fn rows_of<A: Aggregate, P: Properties<A>>(
        &self,
        table: &Table,
        written: ColumnMask,
        shared: ColumnMask,
    ) -> Rows<P::Value> {
        assert!(written & shared & !self.contested == 0);
        table.rows_among::<A, P>(|position| {
            if has_column(self.contested, position) {
                table.spares.planes(position)
            } else {
                table.columns[position].on_device.planes()
            }
        })
    }

    /// Comes after the kernels, and passes their outcome on.
    pub fn end<T>(self, table: &mut Table, outcome: Result<T>) -> Result<T> {
        if has_launched(&outcome) {
            self.commit(table);
        }
        outcome
    }

    fn commit(self, table: &mut Table) {
        table.commit_launches(self.writes, &(0..table.len()), self.first_launch);
        for (position, column) in table.columns.iter_mut().enumerate() {
            if has_column(self.contested, position) {
                table.spares.swap(position, column);
            }
        }
    }
}
