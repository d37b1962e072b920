//! A set of particles as a search sees it: its columns, its cells, and the memory that its pair loops keep.

use super::CellList;
use super::shares::ShareMemory;
use super::sizes::Sizes;
use super::skin::SkinCheck;
use super::traversal::Keys;
use crate::backend::Device;
use crate::domain::Region;
use crate::error::Result;
use crate::math::Real;
use crate::parallel::{Part, Split};
use crate::storage::{Buffer, ColumnMask, Table, View};
use corpuscle_macros::kernel;
use std::sync::Arc;

/// The columns that say who is whose neighbour.
#[derive(Clone, Copy)]
pub(crate) struct KeyColumns {
    pub position: usize,
    /// The images are in the next column, and the reference positions in the one after.
    pub id: usize,
    /// Only if particles have their own cutoffs.
    pub cutoff: Option<usize>,
    /// Only if they are boxes.
    pub half_widths: Option<usize>,
}

impl KeyColumns {
    pub fn reference(self) -> usize {
        self.id + 2
    }

    /// Those that every pair loop reads of both particles.
    pub fn tested(self) -> ColumnMask {
        1 << self.position | self.sizes()
    }

    pub fn sizes(self) -> ColumnMask {
        self.cutoff.into_iter().chain(self.half_widths).fold(0, |mask, column| mask | 1 << column)
    }
}

/// What a set keeps for its pair loops, besides its cells.
pub(crate) struct LoopMemory {
    pub skin_check: SkinCheck,
    /// The positions in whole steps, for a kernel in mixed precision.
    pub(super) steps: Buffer<u32>,
    /// Each particle's sum, for a kernel that follows in a pass of its own.
    pub(super) sums: Buffer<u8>,
    pub shares: ShareMemory,
    /// The particles by whether they are in this region, which no ghost is within reach of.
    pub(super) split: Split,
    interior: Region,
}

#[kernel(index)]
fn is_outside(row: usize, coordinates: &View<[i64; 3]>, region: &Region) -> bool {
    !region.contains(coordinates.at(row))
}

impl LoopMemory {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            skin_check: SkinCheck::new(device),
            steps: Buffer::new(device),
            sums: Buffer::new(device),
            shares: ShareMemory::new(device),
            split: Split::new(device),
            interior: Region::EMPTY,
        }
    }

    /// Comes before the particles get a new order.
    pub fn forget_split(&mut self) {
        self.split.forget();
    }

    /// Splits so many particles into those of this interior and the border, unless they are. It does not wait.
    pub fn split_at(&mut self, interior: Region, cells: &CellList, rows: usize) -> Result<()> {
        if !self.split.is_made() || self.interior != interior {
            self.interior = interior;
            self.split.make(rows, is_outside(&cells.coordinates().view(), &interior))?;
        }
        Ok(())
    }

    /// Whether a split of so many particles has left any in the interior.
    pub fn has_interior(&self, rows: usize) -> Result<bool> {
        Ok(self.split.rows_of(Part::Interior, rows)?.calls > 0)
    }
}

/// A set of particles as a search sees it. What a loop reads must be current on the device, in the ghosts too.
pub(crate) struct SearchedSet<'a> {
    pub table: &'a mut Table,
    pub columns: KeyColumns,
    pub cells: &'a CellList,
    /// A table whose one column stands in for the positions, where those have been wrapped since the cells were made.
    pub unwrapped: Option<&'a Table>,
    pub memory: &'a mut LoopMemory,
}

impl SearchedSet<'_> {
    pub(super) fn keys<R: Real, const D: usize>(&self) -> Keys<R, D> {
        assert!(self.cells.rows() <= self.table.capacity() && self.table.len() <= self.cells.rows());
        assert!(self.unwrapped.is_none_or(|table| self.cells.rows() <= table.capacity()));
        Keys {
            positions: self.unwrapped.map_or_else(|| self.table.raw(self.columns.position), |table| table.raw(0)),
            steps: self.memory.steps.raw(),
            sizes: Sizes::of(self.table, self.columns),
            ids: self.table.raw(self.columns.id),
        }
    }
}
