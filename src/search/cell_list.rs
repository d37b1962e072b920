//! The rows of a table, sorted into cells.

use super::Cells;
use super::walk::store_points;
use crate::backend::Device;
use crate::domain::{Geometry, UNIT, lift};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::math::{Real, VecN};
use crate::parallel::Binning;
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::kernel;
use std::sync::Arc;

pub(crate) struct CellList {
    /// The fixed-point coordinate of each row. That of a periodic image lies outside `0..UNIT`.
    coordinates: Buffer<[i64; 3]>,
    pub(super) cells: Cells,
    pub(super) binning: Binning,
    /// Four words for each row, by bucket: its test position, and its number.
    pub(super) points: Buffer<u32>,
    /// How many rows `points` has, or `None` unless they are those of the coordinates and the binning.
    stored_rows: Option<usize>,
}

#[kernel(index)]
fn locate<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    first_ghost: usize,
    ghost_images: &View<[i32; 3]>,
) -> [i64; 3] {
    let mut coordinate = geometry.coordinate(lift(positions.at(row)));
    if row >= first_ghost {
        let image = ghost_images.at(row - first_ghost);
        for axis in 0..3 {
            coordinate[axis] += image[axis] as i64 * UNIT;
        }
    }
    coordinate
}

#[kernel(index)]
fn bucket_of(row: usize, cells: &Cells, coordinates: &View<[i64; 3]>) -> u32 {
    cells.bucket_of(coordinates.at(row))
}

impl CellList {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            coordinates: Buffer::new(device),
            cells: Cells::zero(),
            binning: Binning::new(device),
            points: Buffer::new(device),
            stored_rows: None,
        }
    }

    pub fn coordinates(&self) -> &Buffer<[i64; 3]> {
        &self.coordinates
    }

    /// Gives coordinates to `owned` particles, and to the `ghosts` after them. The positions of both are inside the box.
    pub fn locate<R: Real, const D: usize>(
        &mut self,
        geometry: &Geometry,
        positions: &View<VecN<R, D>>,
        owned: usize,
        ghost_images: &View<[i32; 3]>,
        ghosts: usize,
    ) -> Result<()> {
        self.stored_rows = None;
        let coordinates = self.coordinates.target(owned + ghosts)?;
        coordinates.fill(locate::<R, D>(geometry, positions, owned, ghost_images))
    }

    /// Returns the order of the located rows by cell, and within each cell by id.
    pub fn sort(&mut self, cells: Cells, ids: &View<u64>) -> Result<&Distinct> {
        self.stored_rows = None;
        self.cells = cells;
        let coordinates = self.coordinates.view();
        self.binning.sort(coordinates.len(), cells.bucket_count(), bucket_of(&cells, &coordinates), ids)?;
        Ok(self.binning.order())
    }

    /// Sorts the located rows, and keeps them for searches.
    pub fn store(&mut self, cells: Cells, ids: &View<u64>) -> Result<()> {
        let rows = self.sort(cells, ids)?.len();
        store_points(&cells, &self.coordinates.view(), &self.binning.order().view(), &mut self.points)?;
        self.stored_rows = Some(rows);
        Ok(())
    }

    /// Above every row that a search finds.
    pub(super) fn rows(&self) -> usize {
        self.stored_rows.expect("a search comes after `store`")
    }
}
