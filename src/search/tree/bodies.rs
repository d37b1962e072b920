//! The places and sizes of particles, in `f64` and three dimensions.

#![allow(unsafe_code)]

use crate::backend::Device;
use crate::domain::{Geometry, lift, lower};
use crate::error::Result;
use crate::kernel::aggregate::PropertyInfo;
use crate::kernel::raw::Raw;
use crate::math::{Real, Vec3, VecN};
use crate::search::KeyColumns;
use crate::search::sizes::Sizes;
use crate::storage::{Lent, Table, View};
use corpuscle_macros::{Aggregate, helper, kernel};
use std::sync::Arc;

#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Body {
    pub position: Vec3,
    pub cutoff: f64,
    /// Those of its box, which are zero for a point.
    pub half_widths: Vec3,
}

#[helper]
impl Body {
    /// How much further a body with these sizes can reach.
    pub fn growth_to(&self, cutoff: f64, half_widths: Vec3) -> f64 {
        let mut of_box = Vec3::ZERO;
        for axis in 0..3 {
            of_box[axis] = (half_widths[axis] - self.half_widths[axis]).max(0.0);
        }
        (cutoff - self.cutoff).max(0.0) + of_box.norm()
    }
}

/// Where bodies come from. All of it must be current on the device.
pub(crate) struct BodySource<'a> {
    pub table: &'a Table,
    /// The columns of the positions to take, and of the sizes.
    pub positions: usize,
    pub columns: KeyColumns,
    /// The cutoff of a particle that has none of its own.
    pub cutoff: f64,
    /// The box of those positions, and the periodic image of each ghost that is wanted too.
    pub geometry: &'a Geometry,
    pub ghost_images: &'a View<[i32; 3]>,
    pub ghosts: usize,
}

#[kernel(index)]
unsafe fn describe<R: Real, const D: usize>(
    row: usize,
    positions: &View<VecN<R, D>>,
    sizes: Sizes<R, D>,
    common_cutoff: f64,
    geometry: &Geometry,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
) -> Body {
    let mut position = lift(positions.at(row));
    if row >= owned {
        // It is rounded as the ghost's own position is.
        position = lift(lower::<R, D>(position + geometry.shift(ghost_images.at(row - owned))));
    }
    // A pair loop rounds the distance from a box, and must not find a pair that the tree has not.
    let half_widths = lift(sizes.half_widths(row)) * (1.0 + 4.0 * R::EPSILON.to_f64());
    Body { position, cutoff: common_cutoff + sizes.cutoff(row).to_f64(), half_widths }
}

pub(crate) struct Bodies {
    /// It has one column, and is a table so that its rows can go to other ranks.
    pub table: Table,
    len: usize,
}

impl Bodies {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { table: Table::new(device, [PropertyInfo::of::<Body>("body")]), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Sets their number. They must then be written.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        self.len = 0;
        self.table.clear_with_room_for(len)?;
        self.len = len;
        Ok(())
    }

    /// Replaces them with the particles of a table.
    pub fn describe<R: Real, const D: usize>(&mut self, source: &BodySource<'_>) -> Result<()> {
        let BodySource { table, positions, columns, cutoff, geometry, ghost_images, ghosts } = *source;
        let rows = table.len() + ghosts;
        assert!(rows <= table.capacity());
        self.reserve(rows)?;
        let sizes = Sizes::<R, D>::of(table, columns);
        let common_cutoff = if columns.cutoff.is_some() { 0.0 } else { cutoff };
        let positions = table.view(positions);
        // SAFETY: the sizes have the table's capacity.
        let describe = unsafe { describe(&positions, sizes, common_cutoff, geometry, table.len(), ghost_images) };
        self.table.target(0, 0..rows).fill(describe)
    }

    pub fn view(&self) -> Lent<'_, View<Body>> {
        self.table.view(0)
    }

    pub fn positions(&self) -> Lent<'_, View<Vec3>> {
        self.table.view(0)
    }

    /// For a launch that takes so many of them.
    pub(in crate::search) fn first(&self, count: usize) -> Raw<Body> {
        assert!(count <= self.len);
        self.table.raw(0)
    }
}
