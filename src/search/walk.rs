//! The walk over the cells around one place.
//!
//! For each line of cells along x that the sphere of the reach touches, the walk takes the stretch within the sphere. Its
//! points lie side by side in memory. It tests them in batches, in `f32` and without a branch, and hands out the rows
//! that pass afterwards. That spares a CPU its wrong guesses and a GPU its divergence.

#![allow(unsafe_code)]

use super::cell_list::POINTS_PER_GROUP;
use super::cells::PlaceInCell;
use super::traversal::{Batch, Candidates};
use super::{CellList, Cells, Reach};
use crate::domain::Geometry;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use corpuscle_macros::{Data, helper};

/// The points that are tested at once: one for each bit of the result.
const TESTED_AT_ONCE: u32 = u32::BITS;
/// The reach is cut off at this many cells, so that it converts to an integer without a check.
const MOST_CELLS_IN_REACH: f32 = 1e6;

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
    /// The points of the present run.
    first: u32,
    end: u32,
    /// Where the present batch starts. It is a multiple of 4, so that one load fetches a coordinate of four points.
    pub start: u32,
    /// A folded line may run past the last bucket and go on at the first. This ends that second run, or is 0.
    second_end: u32,
}

#[helper]
impl CellWalk {
    fn begin_run(&mut self, first: u32, end: u32) {
        self.first = first;
        self.end = end;
        self.start = if first < end { first & !3 } else { end };
    }

    /// Whether the present run has a batch left.
    pub fn has_batch(&self) -> bool {
        self.start < self.end
    }

    pub fn next_batch(&mut self) {
        self.start += TESTED_AT_ONCE;
    }

    /// Whether the present line is that of the centre.
    pub fn passes_centre(&self) -> bool {
        self.y == self.centre.cell[1] && self.z == self.centre.cell[2]
    }

    /// A bit for each point of the batch that belongs to the present run.
    pub fn points_of_run(&self) -> u32 {
        let before_run = self.first.max(self.start) - self.start;
        (u32::MAX << before_run) & (u32::MAX >> (TESTED_AT_ONCE - self.batch_len()))
    }

    fn batch_len(&self) -> u32 {
        (self.end - self.start).min(TESTED_AT_ONCE)
    }
}

/// A cell list as kernels search it, with a reach within that of its cells.
#[derive(Clone, Copy, Data)]
pub(super) struct CellSearch {
    cells: Cells,
    /// The first point of each bucket.
    starts: Raw<u32>,
    /// The planes of the points' test positions, and of their rows.
    positions: [Raw<u32>; 3],
    rows: Raw<u32>,
    tested_squared: f32,
    /// In cells.
    reach: [f32; 3],
    /// The inverse of that where the axes are at right angles. Else it is 0, and lines are not trimmed.
    trim: [f32; 3],
}

impl CellSearch {
    /// It finds rows below `CellList::rows`, for as long as the list stays as it is.
    pub fn new(geometry: &Geometry, list: &CellList, reach: Reach) -> Self {
        assert!(list.has_points);
        let cells = list.cells;
        let in_cells = |axis: usize| {
            let count = reach.covered / geometry.heights[axis] * cells.per_box[axis] as f64;
            if axis < geometry.dimensions { count.abs().min(MOST_CELLS_IN_REACH.into()) as f32 } else { 0.0 }
        };
        let reach_in_cells = std::array::from_fn(in_cells);
        let can_trim = |count: f32| geometry.is_upright() && count > 0.0 && count < MOST_CELLS_IN_REACH;
        let points = list.points.raw().cast::<u32>(0);
        Self {
            cells,
            starts: list.buckets.raw(),
            positions: [0, 1, 2].map(|axis| points.plane(axis)),
            rows: points.plane(3),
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

/// The sign bit of each value. Left to itself, a CPU's compiler vectorises neither this nor what leads up to it.
#[helper]
#[unsafe_cuda(
    "u32 bits = 0;
    for (u32 k = $1; k-- > 0;) bits = (u64(bits) << 32 | same_bits<u32>(values.items[k])) >> 31;
    return bits;",
    POINTS_PER_GROUP
)]
pub(super) fn sign_bits(values: [f32; POINTS_PER_GROUP as usize]) -> u32 {
    let mut bits = 0;
    for (quad, values) in values.as_chunks::<4>().0.iter().enumerate() {
        // SAFETY: every x86-64 has SSE, and the load has its four values.
        #[cfg(target_arch = "x86_64")]
        let of_quad = unsafe {
            use std::arch::x86_64::{_mm_loadu_ps, _mm_movemask_ps};
            _mm_movemask_ps(_mm_loadu_ps(values.as_ptr())) as u32
        };
        #[cfg(not(target_arch = "x86_64"))]
        let of_quad = (0..4).map(|k| u32::from(values[k].is_sign_negative()) << k).sum::<u32>();
        bits |= of_quad << (4 * quad);
    }
    bits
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
        let y = ys.last;
        let z = zs.first - 1;
        CellWalk { centre, position, ys, last_z: zs.last, y, z, first: 0, end: 0, start: 0, second_end: 0 }
    }

    /// Moves to the next run of points, and returns whether there is one. It may be empty, which keeps walks in step.
    pub unsafe fn next_run(&self, walk: &mut CellWalk) -> bool {
        if walk.second_end != 0 {
            let end = walk.second_end;
            walk.second_end = 0;
            walk.begin_run(0, end);
            return true;
        }
        let ends_plane = walk.y >= walk.ys.last;
        walk.z += ends_plane as i32;
        walk.y = if ends_plane { walk.ys.first } else { walk.y + 1 };
        if walk.z > walk.last_z {
            return false;
        }
        self.enter_line(walk);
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
            let mut end = self.starts.get(last as usize + 1);
            if last < first {
                walk.second_end = end;
                end = self.starts.get(self.cells.bucket_count());
            }
            walk.begin_run(self.starts.get(first as usize), end);
        }
    }

    /// Returns a bit for each point of the batch that is within reach.
    pub unsafe fn test(&self, walk: &CellWalk) -> u32 {
        let len = walk.batch_len();
        let mut hits = 0u32;
        let mut tested = 0;
        #[unroll(1)]
        while tested < len {
            hits |= self.test_group(walk.position, (walk.start + tested) as usize / 4) << tested;
            tested += POINTS_PER_GROUP;
        }
        hits & walk.points_of_run()
    }

    unsafe fn test_group(&self, centre: Vec3<f32>, first_quad: usize) -> u32 {
        // By how much the square of each distance exceeds that of the reach.
        let mut excesses = [-self.tested_squared; POINTS_PER_GROUP as usize];
        for axis in 0..3 {
            for quad in 0..POINTS_PER_GROUP as usize / 4 {
                let words = self.positions[axis].quad(first_quad + quad);
                for k in 0..4 {
                    let difference = centre[axis] - f32::from_bits(words[k]);
                    excesses[4 * quad + k] = difference.mul_add(difference, excesses[4 * quad + k]);
                }
            }
        }
        sign_bits(excesses)
    }

    /// Returns a bit for each point of the batch whose row is one of `count` from `first` on.
    pub unsafe fn among(&self, walk: &CellWalk, first: u32, count: u32) -> u32 {
        let mut bits = 0u32;
        let mut tested = 0;
        #[unroll(1)]
        while tested < walk.batch_len() {
            let mut signs = [0.0; POINTS_PER_GROUP as usize];
            for quad in 0..POINTS_PER_GROUP as usize / 4 {
                let rows = self.rows.quad((walk.start + tested) as usize / 4 + quad);
                for k in 0..4 {
                    // A lower row wraps around to a large difference.
                    signs[4 * quad + k] = if rows[k] - first < count { -0.0 } else { 0.0 };
                }
            }
            bits |= sign_bits(signs) << tested;
            tested += POINTS_PER_GROUP;
        }
        bits
    }

    /// The row of a point.
    pub unsafe fn row(&self, point: u32) -> u32 {
        self.rows.get(point as usize)
    }
}

/// Clears the lowest bit of the hits of the batch at `start`, and returns its point.
#[helper]
pub(super) fn take_hit(start: u32, hits: &mut u32) -> u32 {
    let point = start + (*hits).trailing_zeros();
    *hits &= *hits - 1;
    point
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
    const IS_LIST: bool = false;

    unsafe fn start(&self, row: usize) -> WalkCursor {
        let own_row = if self.is_one_set { row as u32 } else { u32::MAX };
        WalkCursor { walk: self.search.walk(self.coordinates.get(row)), hits: 0, own_row }
    }

    unsafe fn next_part(&self, cursor: &mut WalkCursor) -> bool {
        cursor.walk.next_batch();
        while !cursor.walk.has_batch() {
            if !self.search.next_run(&mut cursor.walk) {
                return false;
            }
        }
        cursor.hits = self.search.test(&cursor.walk);
        true
    }

    fn has_more(&self, cursor: &WalkCursor) -> bool {
        cursor.hits != 0
    }

    unsafe fn next(&self, cursor: &mut WalkCursor) -> Batch {
        let found = self.search.row(take_hit(cursor.walk.start, &mut cursor.hits));
        Batch { rows: [found; 4], count: (found != cursor.own_row) as i32, first_slot: 0 }
    }

    unsafe fn again(&self, _first_slot: usize, _k: u32) -> (usize, u32) {
        unreachable!("candidates that are not listed cannot be had again");
        (0, 0)
    }

    fn listed_once_after(&self, _row: usize) -> u32 {
        0
    }
}
