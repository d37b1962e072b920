//! How the box is cut into cells.
//!
//! Cells follow from the box and the reach alone, so neighbours come in the same order on any number of ranks. They are
//! thin along the first axis, where they lie next to each other in memory. So a line of them is one run of candidates,
//! which can be trimmed to the sphere.

use crate::domain::{Geometry, Region, UNIT};
use crate::math::{Real, Vec3};
use corpuscle_macros::{Aggregate, helper};
use std::array::from_fn;

const CELLS_PER_REACH: [f64; 3] = [6.0, 1.0, 1.0];
const MOST_CELLS_PER_AXIS: f64 = (1 << 22) as f64;
const MOST_BUCKETS: usize = 1 << 30;

/// How far a search looks: the cutoff and the skin, and what rounding adds to them.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// A test in `f32` against this keeps every pair within the distance.
    pub tested: f64,
    /// Every pair that passes the test is within this.
    pub covered: f64,
}

impl Reach {
    /// For positions of type `R`.
    pub fn new<R: Real>(geometry: &Geometry, distance: f64) -> Self {
        let rounding_of_test = 2.0 * f64::from(f32::EPSILON) * (geometry.girth() + 8.0 * distance);
        let padding = rounding_of_test + 4.0 * geometry.rounding::<R>();
        Self { tested: distance + padding, covered: distance + 3.0 * padding }
    }

    /// Whether rounding adds so much to the distance, as in a vast box, that cells would hold too many candidates.
    pub fn is_blurred(self, distance: f64) -> bool {
        self.covered > 1.1 * distance
    }

    /// As a difference of fixed-point coordinates along each axis.
    pub fn units(self, geometry: &Geometry) -> [i64; 3] {
        from_fn(|axis| {
            let boxes = if axis < geometry.dimensions { self.covered / geometry.heights[axis] } else { 0.0 };
            let boxes = if geometry.periodic[axis] { boxes } else { boxes.min(1.0) };
            (boxes * UNIT as f64).ceil() as i64
        })
    }
}

/// Where the particles of each cell are stored: in bucket `(x + y * y_step + z * z_step) & mask`.
///
/// Where cells far outnumber particles, the mask folds them onto each other as in a hash table. The test of distance
/// then tells them apart.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Buckets {
    y_step: u32,
    z_step: u32,
    mask: u32,
    count: u32,
}

impl Buckets {
    /// `spans` are the cells along each axis that one particle's search passes.
    fn new(cells: [i64; 3], spans: [i64; 3], particles: usize) -> Self {
        let cells_of_one_search = spans.iter().product::<i64>() as usize;
        let folded = (2 * particles).max(32 * cells_of_one_search).next_power_of_two().min(MOST_BUCKETS) as u32;
        let all_cells: f64 = cells.iter().map(|&count| count as f64).product();
        if all_cells <= 2.0 * f64::from(folded) {
            Self { y_step: cells[0] as u32, z_step: (cells[0] * cells[1]) as u32, mask: !0, count: all_cells as u32 }
        } else {
            Self::folded(spans, folded)
        }
    }

    /// Tries steps until no two lines of one search share a bucket. Most steps will do.
    fn folded(spans: [i64; 3], count: u32) -> Self {
        let attempt = |number: u32| {
            // Multiples of these two numbers spread evenly over the unit square.
            let [y_step, z_step] = [0.754_877_666_246_692_7, 0.569_840_290_998_053_2]
                .map(|x| ((x * f64::from(number)).fract() * f64::from(count)) as u32 | 1);
            Self { y_step, z_step, mask: count - 1, count }
        };
        (1..).map(attempt).find(|buckets| buckets.keep_lines_apart(spans)).expect("the attempts have no end")
    }

    fn keep_lines_apart(&self, spans: [i64; 3]) -> bool {
        let count = i64::from(self.count);
        let offsets = (1 - spans[1]..spans[1]).flat_map(|y| (0..spans[2]).map(move |z| (y, z)));
        offsets.filter(|&offset| offset != (0, 0)).all(|(y, z)| {
            let apart = (y * i64::from(self.y_step) + z * i64::from(self.z_step)).rem_euclid(count);
            apart.min(count - apart) >= spans[0]
        })
    }
}

/// The cells in and around one region of the box.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Cells {
    pub(super) per_box: [i64; 3],
    /// The lowest of these among the cells of the whole box, and how many there are along each axis.
    first: [i32; 3],
    pub(super) counts: [i32; 3],
    buckets: Buckets,
    /// The box's edges in units of `unit`, in which the reach is about 1, so that no square overflows an `f32`.
    edges: [Vec3; 3],
    pub(super) unit: f64,
}

impl Cells {
    pub fn new(geometry: &Geometry, region: &Region, reach: Reach, particles: usize) -> Self {
        let is_used = |axis: usize| axis < geometry.dimensions;
        let per_box: [i64; 3] = from_fn(|axis| {
            let cells = geometry.heights[axis] / reach.covered * CELLS_PER_REACH[axis];
            if is_used(axis) { cells.clamp(1.0, MOST_CELLS_PER_AXIS) as i64 } else { 1 }
        });
        let cell_at = |axis: usize, coordinate: i64| {
            let coordinate = if geometry.periodic[axis] { coordinate } else { coordinate.clamp(0, UNIT - 1) };
            (coordinate * per_box[axis]) >> 32
        };
        let reach_units = reach.units(geometry);
        let around = region.grown(reach_units);
        let first: [i64; 3] = from_fn(|axis| cell_at(axis, around.low[axis]));
        let counts: [i64; 3] = from_fn(|axis| cell_at(axis, around.high[axis]) - first[axis] + 1);
        let spans = from_fn(|axis| (((2 * reach_units[axis] * per_box[axis]) >> 32) + 3).min(counts[axis]));
        Self {
            per_box,
            first: first.map(|cell| cell as i32),
            counts: counts.map(|count| count as i32),
            buckets: Buckets::new(counts, spans, particles),
            edges: from_fn(|axis| if is_used(axis) { geometry.edges[axis] / reach.covered } else { Vec3::ZERO }),
            unit: reach.covered,
        }
    }
}

/// A cell among those of `Cells`, and how far into it a place is along each axis, from 0 to 1.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct PlaceInCell {
    pub cell: [i32; 3],
    pub within: [f32; 3],
}

#[helper]
impl Cells {
    pub(super) fn locate(&self, coordinate: [i64; 3]) -> PlaceInCell {
        let mut place = PlaceInCell { cell: [0; 3], within: [0.0; 3] };
        for axis in 0..3 {
            // The upper 32 bits are the cell, and an `f32` holds the next 24 exactly.
            let scaled = coordinate[axis] * self.per_box[axis];
            place.cell[axis] = (scaled >> 32) as i32 - self.first[axis];
            place.within[axis] = (scaled as u32 >> 8) as f32 / 16_777_216.0;
        }
        place
    }

    pub(super) fn bucket_count(&self) -> usize {
        self.buckets.count as usize
    }

    pub(super) fn bucket(&self, x: i32, y: i32, z: i32) -> u32 {
        (x as u32 + y as u32 * self.buckets.y_step + z as u32 * self.buckets.z_step) & self.buckets.mask
    }

    pub(super) fn bucket_of(&self, coordinate: [i64; 3]) -> u32 {
        let [x, y, z] = self.locate(coordinate).cell;
        self.bucket(x, y, z)
    }

    /// The position that distances are tested with. It is from the centre of the box, so the same on every rank.
    pub(super) fn test_position(&self, coordinate: [i64; 3]) -> Vec3<f32> {
        let mut position = Vec3::ZERO;
        for axis in 0..3 {
            position += self.edges[axis] * ((coordinate[axis] - UNIT / 2) as f64 / UNIT as f64);
        }
        position.cast()
    }
}
