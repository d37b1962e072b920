//! The cells of a search.
//!
//! Cells follow from the box and the reach alone. They are thin along the first axis, where they lie next to each other
//! in memory, so a row of them is one run of candidates that can be trimmed to the sphere.

use crate::domain::{Geometry, Region, UNIT};
use crate::{Aggregate, Real, Vec3, helper};

const CELLS_PER_REACH: [f64; 3] = [4.0, 1.0, 1.0];
const MOST_CELLS_PER_AXIS: f64 = (1 << 22) as f64;

/// A distance, and what rounding adds to it.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// A test in `f32` against this keeps every pair within the distance.
    pub tested: f64,
    /// Every pair that passes the test is within this.
    pub covered: f64,
}

impl Reach {
    pub fn new<R: Real>(geometry: &Geometry, distance: f64) -> Self {
        let padding =
            2.0 * f64::from(f32::EPSILON) * (geometry.girth() + 8.0 * distance) + 4.0 * geometry.rounding::<R>();
        Self { tested: distance + padding, covered: distance + 3.0 * padding }
    }

    /// As a difference of coordinates.
    pub fn units(self, geometry: &Geometry) -> [i64; 3] {
        std::array::from_fn(|axis| {
            let boxes = if axis < geometry.dimensions { self.covered / geometry.heights[axis] } else { 0.0 };
            (if geometry.periodic[axis] { boxes } else { boxes.min(1.0) } * UNIT as f64).ceil() as i64
        })
    }
}

/// The cells that one rank needs, and the buckets that they are stored in.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Cells {
    pub per_box: [i64; 3],
    first: [i32; 3],
    pub counts: [i32; 3],
    /// A cell's bucket is `x + y * steps[0] + z * steps[1]`, masked. Where cells far outnumber particles, the mask
    /// folds them onto each other, and the test of distance tells them apart.
    steps: [u32; 2],
    mask: u32,
    pub buckets: u32,
    /// The edges, in a unit in which the reach is about 1, so that no square overflows an `f32`.
    edges: [Vec3; 3],
    pub unit: f64,
}

impl Cells {
    pub fn new(geometry: &Geometry, region: &Region, reach: Reach, particles: usize) -> Self {
        let reach_units = reach.units(geometry);
        let per_box: [i64; 3] = std::array::from_fn(|axis| {
            let cells = geometry.heights[axis] / reach.covered * CELLS_PER_REACH[axis];
            if axis < geometry.dimensions { cells.clamp(1.0, MOST_CELLS_PER_AXIS) as i64 } else { 1 }
        });
        let around = region.grown(reach_units);
        let cell = |axis: usize, coordinate: i64| {
            (if geometry.periodic[axis] { coordinate } else { coordinate.clamp(0, UNIT - 1) } * per_box[axis]) >> 32
        };
        let first: [i64; 3] = std::array::from_fn(|axis| cell(axis, around.low[axis]));
        let counts: [i64; 3] = std::array::from_fn(|axis| cell(axis, around.high[axis]) - first[axis] + 1);
        let spans: [i64; 3] =
            std::array::from_fn(|axis| (((2 * reach_units[axis] * per_box[axis]) >> 32) + 3).min(counts[axis]));
        let folded =
            (2 * particles).max(32 * spans.iter().product::<i64>() as usize).next_power_of_two().min(1 << 30) as u32;
        let (steps, mask, buckets) = match counts.iter().map(|&count| count as f64).product::<f64>() {
            all if all <= 2.0 * f64::from(folded) => {
                ([counts[0] as u32, (counts[0] * counts[1]) as u32], !0, all as u32)
            }
            _ => (folding_steps(spans, folded), folded - 1, folded),
        };
        let (first, counts) = (first.map(|cell| cell as i32), counts.map(|count| count as i32));
        let edges = std::array::from_fn(|axis| {
            if axis < geometry.dimensions { geometry.edges[axis] / reach.covered } else { Vec3::ZERO }
        });
        Self { per_box, first, counts, steps, mask, buckets, edges, unit: reach.covered }
    }
}

/// Steps at which no two rows of one walk share a bucket. Most will do.
fn folding_steps(spans: [i64; 3], buckets: u32) -> [u32; 2] {
    let keeps_rows_apart = |steps: &[u32; 2]| {
        let offsets = (1 - spans[1]..spans[1]).flat_map(|y| (0..spans[2]).map(move |z| (y, z)));
        offsets.filter(|&offset| offset != (0, 0)).all(|(y, z)| {
            let apart = (y * i64::from(steps[0]) + z * i64::from(steps[1])).rem_euclid(buckets.into());
            apart.min(i64::from(buckets) - apart) >= spans[0]
        })
    };
    // Multiples of these two numbers spread evenly over the unit square.
    let attempt = |n: u32| {
        [0.754_877_666_246_692_7, 0.569_840_290_998_053_2]
            .map(|x| ((x * f64::from(n)).fract() * f64::from(buckets)) as u32 | 1)
    };
    (1..).map(attempt).find(keeps_rows_apart).expect("the search has no end")
}

#[helper]
impl Cells {
    /// The cell among this rank's, and how far into it the coordinate is.
    pub fn locate(&self, coordinate: [i64; 3]) -> ([i32; 3], [f32; 3]) {
        let (mut cell, mut within) = ([0; 3], [0.0; 3]);
        for axis in 0..3 {
            let scaled = coordinate[axis] * self.per_box[axis];
            cell[axis] = (scaled >> 32) as i32 - self.first[axis];
            within[axis] = (scaled as u32 >> 8) as f32 / 16_777_216.0;
        }
        (cell, within)
    }

    pub fn bucket(&self, x: i32, y: i32, z: i32) -> u32 {
        (x as u32 + y as u32 * self.steps[0] + z as u32 * self.steps[1]) & self.mask
    }

    pub fn bucket_of(&self, coordinate: [i64; 3]) -> u32 {
        let [x, y, z] = self.locate(coordinate).0;
        self.bucket(x, y, z)
    }

    /// The position that distances are tested with: from the centre of the box, so the same on every rank.
    pub fn place(&self, coordinate: [i64; 3]) -> Vec3<f32> {
        let mut place = Vec3::ZERO;
        for axis in 0..3 {
            place += self.edges[axis] * ((coordinate[axis] - UNIT / 2) as f64 / UNIT as f64);
        }
        place.cast()
    }
}
