//! What lies beyond the two faces of one axis of a dense grid.

use super::patch::PatchRows;
use crate::backend::Device;
use crate::error::Result;
use crate::grid::columns::{ColumnUse, set_only_row, table_of_zeros};
use crate::grid::extent::Extent;
use crate::grid::mesh::AxisKind;
use crate::kernel::aggregate::{Aggregate, to_bytes};
use crate::kernel::label::Label;
use crate::storage::{Buffer, ColumnMask, RowMap, RowMoves, Table, copy_between};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Runs a kernel on a box of the halo.
type Apply<const D: usize> = dyn Fn(PatchRows<'_, D>, &Extent<D>) -> Result<()> + Send + Sync;

/// The user's kernel that finishes the halo beyond an axis.
pub(super) struct BoundaryKernel<const D: usize> {
    pub columns: ColumnUse,
    pub apply: Box<Apply<D>>,
    /// The kernel's name and the bytes of its arguments, for the ranks to compare.
    pub label: Label,
    pub arguments: Vec<u8>,
}

pub(crate) struct Boundary<const D: usize> {
    /// The fixed value of an open axis, as one row. For any other axis it has none.
    pub value: Table,
    /// What `set_value` was last given, for the ranks to compare.
    value_bytes: Vec<u8>,
    /// The rows of the halo that take the fixed value.
    pub(super) fixed_rows: Buffer<u32>,
    pub(super) kernel: Option<BoundaryKernel<D>>,
}

impl<const D: usize> Boundary<D> {
    pub(super) fn new<A: Aggregate>(device: &Arc<Device>, kind: AxisKind) -> Result<Self> {
        let value = table_of_zeros(device, A::PROPERTIES.iter().copied(), usize::from(kind == AxisKind::Open))?;
        Ok(Self { value, value_bytes: Vec::new(), fixed_rows: Buffer::new(device), kernel: None })
    }

    pub(super) fn set_value<A: Aggregate>(&mut self, value: A) -> Result<()> {
        self.value_bytes.clear();
        to_bytes(&value, &mut self.value_bytes);
        set_only_row(&mut self.value, value)
    }

    /// Copies these columns of the fixed value to the rows of a grid's table that take it.
    pub(super) fn fill_fixed_rows(&self, table: &mut Table, columns: ColumnMask) -> Result<()> {
        let count = self.fixed_rows.len();
        if count == 0 {
            return Ok(());
        }
        let moves = RowMoves { count, from: RowMap::repeated(0), to: RowMap::listed(&self.fixed_rows, 0) };
        copy_between(&self.value, columns, table, columns, moves)
    }
}

/// It covers what the user has set, which must be the same on every rank.
impl<const D: usize> Hash for Boundary<D> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.value_bytes.hash(hasher);
        let kernel = self.kernel.as_ref();
        kernel
            .map(|kernel| (kernel.label, &kernel.arguments, kernel.columns.reads, kernel.columns.writes))
            .hash(hasher);
    }
}
