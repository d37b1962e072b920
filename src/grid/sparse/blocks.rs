//! How the points of a sparse grid fall into blocks of 8 along each axis.
//!
//! A block's key counts the blocks with the first axis fastest, and with one more at each end of each axis for the halo.
//! A table holds block after block, each in a slot.

use crate::Result;
use crate::domain::Region;
use crate::error::require;
use crate::grid::mesh::{Frame, Placing};
use crate::grid::{Extent, Mesh};
use crate::{Aggregate, helper};
use corpuscle_macros::Data;

pub(in crate::grid) const SIDE: i64 = 8;

#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Blocks<const D: usize> {
    pub frame: Frame<D>,
    pub placing: Placing<D>,
    /// With those of the halo.
    counts: [i64; D],
}

impl<const D: usize> Blocks<D> {
    /// The logarithm of a block's points.
    pub const BITS: u32 = 3 * D as u32;
    pub const POINTS: usize = 1 << Self::BITS;
    /// A block and those that touch it.
    pub const AROUND: usize = 3_usize.pow(D as u32);

    pub fn of(mesh: &Mesh<D>) -> Result<Self> {
        mesh.check()?;
        require!(mesh.halo as i64 <= SIDE, "the halo of {} is over a sparse grid's limit of {SIDE}", mesh.halo);
        let counts = mesh.shape.map(|len| len.div_ceil(SIDE as usize) as i64 + 2);
        let points: f64 = counts.iter().map(|count| (count * SIDE) as f64).product();
        require!(
            points < 9e18,
            "the shape {:?} is over the limit of 9e18 points with its blocks filled up",
            mesh.shape
        );
        Ok(Self { frame: mesh.frame(), placing: mesh.placing(), counts })
    }

    /// The points of the blocks that start in a region.
    pub fn owned_in(mesh: &Mesh<D>, region: &Region) -> Extent<D> {
        let (points, round) = (mesh.points_in(region), |index: i64, axis: usize| {
            ((index + SIDE - 1) & -SIDE).min(mesh.shape[axis] as i64)
        });
        std::array::from_fn(|axis| round(points[axis].start, axis)..round(points[axis].end, axis))
    }

    pub fn extent(&self, key: u64) -> Extent<D> {
        self.corner(key).map(|first| first..first + SIDE)
    }
}

#[helper]
impl<const D: usize> Blocks<D> {
    /// That of a point's block.
    pub fn key(&self, index: [i64; D]) -> u64 {
        let mut key = 0;
        for k in 0..D {
            key = key * self.counts[D - 1 - k] + (index[D - 1 - k] >> 3) + 1;
        }
        key as u64
    }

    pub fn corner(&self, key: u64) -> [i64; D] {
        let (mut corner, mut rest) = ([0; D], key as i64);
        for axis in 0..D {
            corner[axis] = (rest % self.counts[axis] - 1) * SIDE;
            rest /= self.counts[axis];
        }
        corner
    }

    /// A point's row in its block.
    pub fn within(index: [i64; D]) -> usize {
        let mut row = 0;
        for axis in 0..D {
            row |= (index[axis] as u32 & 7) << (3 * axis);
        }
        row as usize
    }

    /// The point in this row of a table, given its block's corner.
    pub fn index(mut corner: [i64; D], row: usize) -> [i64; D] {
        for axis in 0..D {
            corner[axis] += (row as u32 >> (3 * axis) & 7) as i64;
        }
        corner
    }

    pub fn contains(&self, index: [i64; D]) -> bool {
        let mut inside = true;
        for axis in 0..D {
            inside &= (index[axis] as u64) < self.frame.shape[axis] as u64;
        }
        inside
    }
}

/// A box of points, and the blocks that it touches.
#[derive(Data)]
pub(in crate::grid) struct Cover<const D: usize> {
    pub low: [i64; D],
    pub high: [i64; D],
    pub counts: [i64; D],
}

#[helper]
impl<const D: usize> Cover<D> {
    pub fn corner(&self, block: usize) -> [i64; D] {
        let (mut corner, mut rest) = (self.low, block as i64);
        for axis in 0..D {
            corner[axis] = (corner[axis] & -SIDE) + rest % self.counts[axis] * SIDE;
            rest /= self.counts[axis];
        }
        corner
    }

    pub fn contains(&self, index: [i64; D]) -> bool {
        let mut inside = true;
        for axis in 0..D {
            inside &= (self.low[axis] <= index[axis]) & (index[axis] < self.high[axis]);
        }
        inside
    }
}
