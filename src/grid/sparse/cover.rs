//! A box of points, and the blocks that it touches.

use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::extent::{Extent, ends, lengths, starts};
use corpuscle_macros::{Data, helper};

#[derive(Data)]
pub(super) struct Cover<const D: usize> {
    starts: [i64; D],
    ends: [i64; D],
    /// The blocks along each axis.
    counts: [i64; D],
}

impl<const D: usize> Cover<D> {
    pub fn of(extent: &Extent<D>) -> Self {
        Self { starts: starts(extent), ends: ends(extent), counts: lengths(&Blocks::touched_by(extent)) }
    }

    pub fn blocks(&self) -> usize {
        self.counts.iter().product::<i64>() as usize
    }
}

#[helper]
impl<const D: usize> Cover<D> {
    /// The corner of one of the blocks, which are numbered with the first axis fastest.
    pub fn corner(&self, block: usize) -> [i64; D] {
        let mut corner = self.starts;
        let mut rest = block as i64;
        for axis in 0..D {
            let first_corner = corner[axis] & -SIDE;
            corner[axis] = first_corner + rest % self.counts[axis] * SIDE;
            rest /= self.counts[axis];
        }
        corner
    }

    pub fn contains(&self, index: [i64; D]) -> bool {
        let mut is_inside = true;
        for axis in 0..D {
            is_inside &= (self.starts[axis] <= index[axis]) & (index[axis] < self.ends[axis]);
        }
        is_inside
    }
}
