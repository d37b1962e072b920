//! A second set of planes on the device for each column of a table.
//!
//! What cannot change a column in place, such as a sort, writes its spare. The two then trade places.

use super::column::Column;
use super::planes::PlaneMemory;
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Planes;

/// They are allocated on first use, and kept until the table's capacity changes.
#[derive(Default)]
pub(super) struct Spares(Vec<PlaneMemory>);

impl Spares {
    pub fn allocate_for(&mut self, columns: &[Column]) -> Result<()> {
        if self.0.is_empty() {
            let spare_of = |column: &Column| column.on_device.allocate_like(Side::Device, column.on_device.capacity());
            self.0 = columns.iter().map(spare_of).collect::<Result<_>>()?;
        }
        Ok(())
    }

    pub fn free(&mut self) {
        self.0.clear();
    }

    pub fn planes(&self, position: usize) -> Planes {
        self.0[position].planes()
    }

    /// Has the column at a position trade places with its spare.
    pub fn swap(&mut self, position: usize, column: &mut Column) {
        std::mem::swap(&mut self.0[position], &mut column.on_device);
    }
}
