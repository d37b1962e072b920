//! The walk over the cells around one place.
//!
//! For each line of cells along x that the sphere of the reach touches, the walk takes the stretch within the sphere. Its
//! points lie side by side in memory. It tests them in batches, in `f32` and without a branch, and hands out the rows
//! that pass afterwards. That spares a CPU its wrong guesses and a GPU its divergence.

#![allow(unsafe_code)]

use super::cells::PlaceInCell;
use super::traversal::{Batch, Candidates};
use super::{CellList, Cells, Reach};
use crate::domain::Geometry;
use crate::error::Result;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use crate::storage::{Buffer, View};
use corpuscle_macros::{Data, helper, kernel};

/// The points that are tested at once: one for each bit of the result.
const TESTED_AT_ONCE: u32 = u32::BITS;
/// The reach is cut off at this many cells, so that it converts to an integer without a check.
const MOST_CELLS_IN_REACH: f32 = 1e6;

#[kernel(index)]
unsafe fn store_point(point: usize, cells: &Cells, coordinates: &View<[i64; 3]>, order: &View<u32>, points: Raw<u32>) {
    let row = order.at(point);
    let [x, y, z] = cells.test_position(coordinates.at(row as usize)).0;
    points.set_quad(point, [x.to_bits(), y.to_bits(), z.to_bits(), row]);
}

/// Packs each row's test position with its number, so that one load fetches a candidate.
pub(super) fn store_points(
    cells: &Cells,
    coordinates: &View<[i64; 3]>,
    order: &View<u32>,
    points: &mut Buffer<u32>,
) -> Result<()> {
    let quads = points.reserve(4 * order.len())?;
    // SAFETY: each call has a quad of its own.
    points.device.run(order.len(), unsafe { store_point(cells, coordinates, order, quads) })
}

/// The cells from `first` to `last` along one axis, both included.
#[derive(Clone, Copy, Data)]
struct Span {
    first: i32,
    last: i32,
}

/// How far one walk has come.
#[derive(Clone, Copy, Data)]
pub(super) struct CellWalk {
    centre: PlaceInCell,
    position: Vec3<f32>,
    ys: Span,
    last_z: i32,
    /// The present line.
    y: i32,
    z: i32,
    /// The points from the present batch to the end of its run.
    start: u32,
    end: u32,
    /// A folded line may run past the last bucket and go on at the first. This ends that second run, or is 0.
    second_end: u32,
}

/// A cell list as kernels search it, with a reach within that of its cells.
#[derive(Clone, Copy, Data)]
pub(super) struct CellSearch {
    cells: Cells,
    /// The first point of each bucket.
    starts: Raw<u32>,
    points: Raw<u32>,
    tested_squared: f32,
    /// In cells.
    reach: [f32; 3],
    /// The inverse of that where the axes are at right angles. Else it is 0, and lines are not trimmed.
    trim: [f32; 3],
}

impl CellSearch {
    /// It finds rows below `CellList::rows`, for as long as the list stays as it is.
    pub fn new(geometry: &Geometry, list: &CellList, reach: Reach) -> Self {
        let cells = list.cells;
        let in_cells = |axis: usize| {
            let count = reach.covered / geometry.heights[axis] * cells.per_box[axis] as f64;
            if axis < geometry.dimensions { count.abs().min(MOST_CELLS_IN_REACH.into()) as f32 } else { 0.0 }
        };
        let reach_in_cells = std::array::from_fn(in_cells);
        let can_trim = |count: f32| geometry.is_upright() && count > 0.0 && count < MOST_CELLS_IN_REACH;
        Self {
            cells,
            starts: list.binning.starts().raw(),
            points: list.points.raw(),
            tested_squared: (reach.tested / cells.unit).powi(2) as f32,
            reach: reach_in_cells,
            trim: reach_in_cells.map(|count| if can_trim(count) { 1.0 / count } else { 0.0 }),
        }
    }
}

/// The distance from a place in cell 0 to the cell at `offset`, in cells.
#[helper]
fn gap(within: f32, offset: i32) -> f32 {
    match offset {
        0 => 0.0,
        1.. => offset as f32 - within,
        _ => within - (offset + 1) as f32,
    }
}

/// For values that fit, without the checks of `as`.
#[helper]
#[unsafe_cuda("return i32(floor(value));")]
unsafe fn floor_to_integer(value: f32) -> i32 {
    f32::floor(value).to_int_unchecked()
}

#[helper]
impl CellSearch {
    /// The cells within `reach` cells of a place along an axis.
    fn span(&self, axis: usize, centre: &PlaceInCell, reach: f32) -> Span {
        // SAFETY: `new` keeps a reach finite, and within `MOST_CELLS_IN_REACH`.
        let below = unsafe { floor_to_integer(centre.within[axis] - reach) };
        let above = unsafe { floor_to_integer(centre.within[axis] + reach) };
        Span {
            first: (centre.cell[axis] + below).max(0),
            last: (centre.cell[axis] + above).min(self.cells.counts[axis] - 1),
        }
    }

    /// The walk that passes, in a fixed order, every point within reach of a coordinate in the cells' region.
    pub fn walk(&self, coordinate: [i64; 3]) -> CellWalk {
        let centre = self.cells.locate(coordinate);
        let position = self.cells.test_position(coordinate);
        let ys = self.span(1, &centre, self.reach[1]);
        let zs = self.span(2, &centre, self.reach[2]);
        // It starts at the end of the line before the first.
        CellWalk { centre, position, ys, last_z: zs.last, y: ys.last, z: zs.first - 1, start: 0, end: 0, second_end: 0 }
    }

    /// Moves to the next batch of points, and returns whether there is one.
    pub unsafe fn advance(&self, walk: &mut CellWalk) -> bool {
        walk.start += TESTED_AT_ONCE;
        while walk.start >= walk.end {
            if walk.second_end != 0 {
                walk.start = 0;
                walk.end = walk.second_end;
                walk.second_end = 0;
                break;
            }
            let ends_plane = walk.y >= walk.ys.last;
            walk.z += ends_plane as i32;
            walk.y = if ends_plane { walk.ys.first } else { walk.y + 1 };
            if walk.z > walk.last_z {
                return false;
            }
            self.enter_line(walk);
        }
        true
    }

    /// Finds the points of the present line that may be within reach. If there are none, the walk stays as it is.
    unsafe fn enter_line(&self, walk: &mut CellWalk) {
        // Both gaps are in units of the reach.
        let y_gap = gap(walk.centre.within[1], walk.y - walk.centre.cell[1]) * self.trim[1];
        let z_gap = gap(walk.centre.within[2], walk.z - walk.centre.cell[2]) * self.trim[2];
        let half_chord_squared = 1.0 - y_gap * y_gap - z_gap * z_gap;
        if half_chord_squared >= 0.0 {
            let xs = self.span(0, &walk.centre, self.reach[0] * half_chord_squared.sqrt());
            let first = self.cells.bucket(xs.first, walk.y, walk.z);
            let last = self.cells.bucket(xs.last, walk.y, walk.z);
            check_index(first.max(last) as usize, self.cells.bucket_count());
            walk.start = self.starts.get(first as usize);
            walk.end = self.starts.get(last as usize + 1);
            if last < first {
                walk.second_end = walk.end;
                walk.end = self.starts.get(self.cells.bucket_count());
            }
        }
    }

    /// Returns a bit for each point of the batch that is within reach.
    pub unsafe fn test(&self, walk: &CellWalk) -> u32 {
        let mut hits = 0u32;
        for k in 0..(walk.end - walk.start).min(TESTED_AT_ONCE) {
            let [x, y, z, _] = self.points.quad(walk.start as usize + k as usize);
            let [x, y, z] = (walk.position - Vec3::new(f32::from_bits(x), f32::from_bits(y), f32::from_bits(z))).0;
            hits |= ((x * x + y * y + z * z <= self.tested_squared) as u32) << k;
        }
        hits
    }

    /// Clears the lowest of those bits, and returns its row.
    pub unsafe fn take(&self, walk: &CellWalk, hits: &mut u32) -> u32 {
        let point = walk.start + (*hits).trailing_zeros();
        *hits &= *hits - 1;
        self.points.get(4 * point as usize + 3)
    }
}

/// The candidates of a search that keeps no list: each loop walks the cells again.
#[derive(Clone, Copy, Data)]
pub(super) struct Unlisted {
    pub search: CellSearch,
    /// Those of the particles whose neighbours are wanted.
    pub coordinates: Raw<[i64; 3]>,
    /// Whether the walk then finds the particle itself too.
    pub is_one_set: bool,
}

#[derive(Clone, Copy, Data)]
pub(super) struct WalkCursor {
    walk: CellWalk,
    hits: u32,
    /// The row to pass over.
    own_row: u32,
}

#[helper]
impl Candidates for Unlisted {
    type Cursor = WalkCursor;
    const BATCH: usize = 1;

    unsafe fn start(&self, row: usize) -> WalkCursor {
        let own_row = if self.is_one_set { row as u32 } else { u32::MAX };
        WalkCursor { walk: self.search.walk(self.coordinates.get(row)), hits: 0, own_row }
    }

    unsafe fn next_part(&self, cursor: &mut WalkCursor) -> bool {
        let has_points = self.search.advance(&mut cursor.walk);
        if has_points {
            cursor.hits = self.search.test(&cursor.walk);
        }
        has_points
    }

    fn has_more(&self, cursor: &WalkCursor) -> bool {
        cursor.hits != 0
    }

    unsafe fn next<const READ_ONCE: bool>(&self, cursor: &mut WalkCursor) -> Batch {
        let found = self.search.take(&cursor.walk, &mut cursor.hits);
        Batch { rows: [found; 4], count: (found != cursor.own_row) as i32, first_slot: 0 }
    }

    fn listed_once_after(&self, _row: usize) -> u32 {
        0
    }
}
