//! Particles and ghosts sorted into cells, and the walk over those around a place.

use crate::backend::Device;
use crate::domain::Geometry;
use crate::kernel::raw::Raw;
use crate::kernel::view::check_index;
use crate::parallel::Binning;
use crate::particles::cells::{Cells, Reach};
use crate::storage::{Buffer, Distinct};
use crate::{Aggregate, Result, Vec3, View, helper, kernel};
use corpuscle_macros::Data;
use std::sync::Arc;

pub(in crate::particles) struct Points {
    cells: Cells,
    binning: Binning,
    quads: Buffer<u32>,
    /// The rows that `quads` has, or `None` unless they are those of the binning.
    rows: Option<usize>,
}

#[kernel(index)]
fn bucket_of(row: usize, cells: &Cells, coordinates: &View<[i64; 3]>) -> u32 {
    cells.bucket_of(coordinates.at(row))
}

#[kernel(index)]
unsafe fn store_point(point: usize, cells: &Cells, coordinates: &View<[i64; 3]>, order: &View<u32>, quads: Raw<u32>) {
    let row = order.at(point);
    let [x, y, z] = cells.place(coordinates.at(row as usize)).0;
    quads.set_quad(point, [x.to_bits(), y.to_bits(), z.to_bits(), row]);
}

impl Points {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { cells: Cells::zero(), binning: Binning::new(device), quads: Buffer::new(device), rows: None }
    }

    /// The order of the rows by cell, and within that by id.
    pub fn sort(&mut self, cells: Cells, coordinates: &Buffer<[i64; 3]>, ids: &View<u64>) -> Result<&Distinct> {
        (self.cells, self.rows) = (cells, None);
        self.binning.sort(coordinates.len(), cells.buckets as usize, bucket_of(&cells, &coordinates.view()), ids)?;
        Ok(self.binning.order())
    }

    /// `sort`, for searches among the rows.
    pub fn store(&mut self, cells: Cells, coordinates: &Buffer<[i64; 3]>, ids: &View<u64>) -> Result<()> {
        let rows = self.sort(cells, coordinates, ids)?.len();
        let (quads, order) = (self.quads.reserve(4 * rows)?, self.binning.order().view());
        // SAFETY: each call has a quad of its own.
        unsafe { self.quads.device.run(rows, store_point(&cells, &coordinates.view(), &order, quads)) }?;
        self.rows = Some(rows);
        Ok(())
    }

    /// Above every row that a search finds.
    pub(super) fn rows(&self) -> usize {
        self.rows.expect("a search comes after `store`")
    }
}

/// The way through the cells around one place, in batches of at most 32 candidates.
#[derive(Data)]
pub(super) struct Walk {
    cell: [i32; 3],
    within: [f32; 3],
    here: Vec3<f32>,
    ys: (i32, i32),
    last_z: i32,
    y: i32,
    z: i32,
    /// The points from this batch to the end of its run, and the end of the run's second part if it has one.
    start: u32,
    end: u32,
    second_end: u32,
}

/// The particles and ghosts of a rank by bucket, and a reach within that of their cells.
#[derive(Clone, Copy, Data)]
pub(super) struct Search {
    cells: Cells,
    starts: Raw<u32>,
    /// A quad for each: its place, and its row.
    points: Raw<u32>,
    tested_squared: f32,
    /// The reach in cells, and the inverse of that where the axes are at right angles, else 0.
    reach: [f32; 3],
    trim: [f32; 3],
}

impl Search {
    /// It finds rows below `Points::rows`, for as long as those stay as they are.
    pub fn new(geometry: &Geometry, points: &Points, reach: Reach) -> Self {
        let (cells, starts, points) = (points.cells, points.binning.starts().raw(), points.quads.raw());
        let in_cells: [f32; 3] = std::array::from_fn(|axis| {
            if axis < geometry.dimensions {
                (reach.covered / geometry.heights[axis] * cells.per_box[axis] as f64).abs().min(1e6) as f32
            } else {
                0.0
            }
        });
        let trim =
            in_cells.map(|cells| if geometry.is_upright() && cells > 0.0 && cells < 1e6 { 1.0 / cells } else { 0.0 });
        Self {
            cells,
            starts,
            points,
            tested_squared: (reach.tested / cells.unit).powi(2) as f32,
            reach: in_cells,
            trim,
        }
    }
}

/// The distance from a point in cell 0 to the cell at `offset`, in cells.
#[helper]
fn gap(within: f32, offset: i32) -> f32 {
    match offset {
        0 => 0.0,
        1.. => offset as f32 - within,
        _ => within - (offset + 1) as f32,
    }
}

#[helper]
impl Search {
    /// A bit for each candidate of the batch that is within reach. Testing without a branch, and acting afterwards,
    /// spares a CPU its wrong guesses and a warp its divergence.
    pub unsafe fn test(&self, walk: &Walk) -> u32 {
        let mut near = 0u32;
        for k in 0..(walk.end - walk.start).min(32) {
            let [x, y, z, _] = self.points.quad(walk.start as usize + k as usize);
            let [x, y, z] = (walk.here - Vec3::new(f32::from_bits(x), f32::from_bits(y), f32::from_bits(z))).0;
            near |= ((x * x + y * y + z * z <= self.tested_squared) as u32) << k;
        }
        near
    }

    /// Clears the lowest of those bits, and returns its row.
    pub unsafe fn take(&self, walk: &Walk, near: &mut u32) -> u32 {
        let point = walk.start + (*near).trailing_zeros();
        *near &= *near - 1;
        self.points.get(4 * point as usize + 3)
    }

    /// The first and the last cell within `reach` cells along an axis.
    fn span(&self, axis: usize, cell: i32, within: f32, reach: f32) -> (i32, i32) {
        ((cell + floor(within - reach)).max(0), (cell + floor(within + reach)).min(self.cells.counts[axis] - 1))
    }

    /// The walk that passes, in a fixed order, every point within reach of a coordinate in this rank's region.
    pub fn walk(&self, coordinate: [i64; 3]) -> Walk {
        let ((cell, within), here) = (self.cells.locate(coordinate), self.cells.place(coordinate));
        let (ys, zs) =
            (self.span(1, cell[1], within[1], self.reach[1]), self.span(2, cell[2], within[2], self.reach[2]));
        Walk { cell, within, here, ys, last_z: zs.1, y: ys.1, z: zs.0 - 1, start: 0, end: 0, second_end: 0 }
    }

    /// Moves to the next batch, and returns whether there is one.
    pub unsafe fn advance(&self, walk: &mut Walk) -> bool {
        walk.start += 32;
        while walk.start >= walk.end {
            if walk.second_end != 0 {
                walk.start = 0;
                walk.end = walk.second_end;
                walk.second_end = 0;
                break;
            }
            walk.z += (walk.y >= walk.ys.1) as i32;
            walk.y = if walk.y >= walk.ys.1 { walk.ys.0 } else { walk.y + 1 };
            if walk.z > walk.last_z {
                return false;
            }
            let gaps = (
                gap(walk.within[1], walk.y - walk.cell[1]) * self.trim[1],
                gap(walk.within[2], walk.z - walk.cell[2]) * self.trim[2],
            );
            let left = 1.0 - gaps.0 * gaps.0 - gaps.1 * gaps.1;
            if left >= 0.0 {
                let xs = self.span(0, walk.cell[0], walk.within[0], self.reach[0] * left.sqrt());
                let (first, last) = (self.cells.bucket(xs.0, walk.y, walk.z), self.cells.bucket(xs.1, walk.y, walk.z));
                check_index(first.max(last) as usize, self.cells.buckets as usize);
                walk.start = self.starts.get(first as usize);
                walk.end = self.starts.get(last as usize + 1);
                // A folded row may run past the last bucket, and go on at the first.
                if last < first {
                    walk.second_end = walk.end;
                    walk.end = self.starts.get(self.cells.buckets as usize);
                }
            }
        }
        true
    }
}

/// For values that fit, without the checks of `as`.
#[helper]
#[unsafe_cuda("return i32(floor(value));")]
unsafe fn floor_to_integer(value: f32) -> i32 {
    f32::floor(value).to_int_unchecked()
}

#[helper]
fn floor(cells: f32) -> i32 {
    // SAFETY: `Search::new` keeps a reach finite, and within a million cells.
    unsafe { floor_to_integer(cells) }
}
