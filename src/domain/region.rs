//! Boxes in the fixed-point coordinate, and the planes that cut them.

use corpuscle_macros::{Aggregate, helper};

/// The coordinate of one whole edge.
pub(crate) const UNIT: i64 = 1 << 32;

/// The coordinates from `low` up to but not including `high`.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Region {
    pub low: [i64; 3],
    pub high: [i64; 3],
}

/// A plane across `axis`. The coordinate `at` itself is above it.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    pub axis: usize,
    pub at: i64,
}

#[helper]
impl Region {
    pub fn contains(&self, coordinate: [i64; 3]) -> bool {
        let mut inside = true;
        for axis in 0..3 {
            inside &= (self.low[axis] <= coordinate[axis]) & (coordinate[axis] < self.high[axis]);
        }
        inside
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let mut overlaps = true;
        for axis in 0..3 {
            overlaps &= (self.low[axis] < other.high[axis]) & (other.low[axis] < self.high[axis]);
        }
        overlaps
    }
}

impl Region {
    pub const WHOLE: Self = Self { low: [0; 3], high: [UNIT; 3] };
    pub const EMPTY: Self = Self { low: [0; 3], high: [0; 3] };

    pub(super) fn width(&self, axis: usize) -> i64 {
        self.high[axis] - self.low[axis]
    }

    pub(super) fn is_empty(&self) -> bool {
        (0..3).any(|axis| self.width(axis) <= 0)
    }

    /// The region with each face moved outward, or inward by a negative amount.
    pub fn grown(&self, by: [i64; 3]) -> Self {
        Self {
            low: std::array::from_fn(|axis| self.low[axis] - by[axis]),
            high: std::array::from_fn(|axis| self.high[axis] + by[axis]),
        }
    }

    /// The region's periodic image that is this many edges away along each axis.
    pub fn shifted(&self, image: [i32; 3]) -> Self {
        let shift = |corner: [i64; 3]| std::array::from_fn(|axis| corner[axis] + i64::from(image[axis]) * UNIT);
        Self { low: shift(self.low), high: shift(self.high) }
    }

    /// A measure for comparing sides, in a box whose edges have these `lengths`. It is 0 only where the edge's length
    /// is, even for an empty region.
    pub(super) fn side_length(&self, axis: usize, lengths: [f64; 3]) -> f64 {
        (self.width(axis) + 1) as f64 * lengths[axis]
    }

    pub(super) fn longest_axis(&self, lengths: [f64; 3]) -> usize {
        let side = |axis: usize| self.side_length(axis, lengths);
        (0..3).max_by(|&a, &b| side(a).total_cmp(&side(b))).unwrap_or(0)
    }

    pub(super) fn below(mut self, cut: Cut) -> Self {
        self.high[cut.axis] = cut.at;
        self
    }

    pub(super) fn above(mut self, cut: Cut) -> Self {
        self.low[cut.axis] = cut.at;
        self
    }
}
