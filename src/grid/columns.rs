//! What dense and sparse grids both do with the columns of a table.

use crate::backend::{Device, Side};
use crate::error::{Result, error};
use crate::kernel::ElementKernel;
use crate::kernel::aggregate::{Aggregate, PropertyInfo};
use crate::kernel::data::Data;
use crate::kernel::masks::{Reads, StaticMask as _, Writes};
use crate::storage::{ColumnMask, Table, store_on_host};
use std::sync::Arc;

/// The columns that a kernel reads of its own point, and those that it writes.
#[derive(Clone, Copy, Default)]
pub(super) struct ColumnUse {
    pub reads: ColumnMask,
    pub writes: ColumnMask,
}

impl ColumnUse {
    /// That of a kernel whose `#[index]` or `#[near]` is an `I`.
    #[inline]
    pub fn of<K: ElementKernel<I>, I: Data>() -> Self {
        Self { reads: Reads::<K, I>::bits().into(), writes: Writes::<K, I>::bits().into() }
    }

    pub fn union(self, other: Self) -> Self {
        Self { reads: self.reads | other.reads, writes: self.writes | other.writes }
    }

    pub fn touched(self) -> ColumnMask {
        self.reads | self.writes
    }
}

/// The properties that a table has columns for.
pub(super) fn properties_of(table: &Table) -> impl Iterator<Item = PropertyInfo> {
    table.columns.iter().map(|column| column.info)
}

pub(super) fn table_of_zeros(
    device: &Arc<Device>,
    properties: impl IntoIterator<Item = PropertyInfo>,
    rows: usize,
) -> Result<Table> {
    let mut table = Table::new(device, properties);
    table.resize(rows)?;
    Ok(table)
}

/// Sets a table of one row, such as a boundary value or a background, on both sides.
pub(super) fn set_only_row<A: Aggregate>(table: &mut Table, value: A) -> Result<()> {
    table.write_on_host(!0, &(0..1))?;
    store_on_host::<A>(table, 0, 0..1, [value]);
    table.read(Side::Device, !0)
}

/// An empty `Vec` with room for copies of this many points.
pub(super) fn room_for_points<T>(points: usize) -> Result<Vec<T>> {
    let mut room = Vec::new();
    room.try_reserve_exact(points)
        .map_err(|_| error!(OutOfMemory, "out of host memory: cannot copy {points} points"))?;
    Ok(room)
}
