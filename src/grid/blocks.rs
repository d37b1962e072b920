//! How the points of a sparse grid fall into blocks of 8 along each axis.
//!
//! A block's *key* counts the blocks with the first axis fastest, and with one more at each end of each axis for the
//! halo. A table holds block after block, each in a *slot*. So the high bits of a row are its slot, and the low bits
//! are the point's place in the block, three for each axis.

use super::extent::Extent;
use super::mesh::Mesh;
use super::ownership::Coordinates;
use super::point::MeshFrame;
use crate::domain::Region;
use crate::error::{Result, require};
use corpuscle_macros::{Aggregate, helper};

/// The logarithm of `SIDE`.
pub(super) const SIDE_BITS: usize = 3;
/// A block's points along each axis.
pub(super) const SIDE: i64 = 1 << SIDE_BITS;
/// The bits of an index that give its place in a block.
pub(super) const SIDE_MASK: u32 = SIDE as u32 - 1;

/// With this limit, the points of all blocks can be counted in an `i64`.
const MOST_POINTS: f64 = 9e18;

#[derive(Aggregate, Clone, Copy)]
pub(super) struct Blocks<const D: usize> {
    pub frame: MeshFrame<D>,
    coordinates: Coordinates<D>,
    /// The blocks along each axis, with those of the halo.
    counts: [i64; D],
}

impl<const D: usize> Blocks<D> {
    /// The logarithm of `POINTS`.
    pub const BITS: u32 = (SIDE_BITS * D) as u32;
    /// The points in a block.
    pub const POINTS: usize = 1 << Self::BITS;
    /// The number of blocks that touch one, itself included.
    pub const AROUND: usize = 3_usize.pow(D as u32);

    pub fn of(mesh: &Mesh<D>) -> Result<Self> {
        mesh.check()?;
        require!(mesh.halo as i64 <= SIDE, "the halo of {} is over a sparse grid's limit of {SIDE}", mesh.halo);
        let counts = mesh.shape.map(|len| len.div_ceil(SIDE as usize) as i64 + 2);
        let points: f64 = counts.iter().map(|count| (count * SIDE) as f64).product();
        require!(
            points < MOST_POINTS,
            "the shape {:?} is over the limit of {MOST_POINTS:e} points with its blocks filled up",
            mesh.shape
        );
        Ok(Self { frame: mesh.frame(), coordinates: mesh.coordinates(), counts })
    }

    /// The points of the blocks whose corner is in a region.
    pub fn points_owned_in(mesh: &Mesh<D>, region: &Region) -> Extent<D> {
        let points = mesh.points_in(region);
        std::array::from_fn(|axis| {
            let next_corner =
                |index: i64| (index as usize).next_multiple_of(SIDE as usize).min(mesh.shape[axis]) as i64;
            next_corner(points[axis].start)..next_corner(points[axis].end)
        })
    }

    /// The blocks that a box touches, as a box of their corners divided by `SIDE`.
    pub fn touched_by(extent: &Extent<D>) -> Extent<D> {
        extent.each_ref().map(|range| {
            if range.is_empty() { 0..0 } else { range.start.div_euclid(SIDE)..(range.end - 1).div_euclid(SIDE) + 1 }
        })
    }

    /// The indices in a block, which may reach past the grid.
    pub fn extent(&self, key: u64) -> Extent<D> {
        self.corner(key).map(|first| first..first + SIDE)
    }
}

#[helper]
impl<const D: usize> Blocks<D> {
    /// The key of the block that has this index.
    pub fn key(&self, index: [i64; D]) -> u64 {
        let mut key = 0;
        for k in 0..D {
            let axis = D - 1 - k;
            key = key * self.counts[axis] + (index[axis] >> SIDE_BITS) + 1;
        }
        key as u64
    }

    /// A block's first index.
    pub fn corner(&self, key: u64) -> [i64; D] {
        let mut corner = [0; D];
        let mut rest = key as i64;
        for axis in 0..D {
            corner[axis] = (rest % self.counts[axis] - 1) * SIDE;
            rest /= self.counts[axis];
        }
        corner
    }

    /// The coordinate that decides who owns the block with this corner.
    pub fn coordinate(&self, corner: [i64; D]) -> [i64; 3] {
        self.coordinates.of(corner)
    }

    /// The row of a point whose block is in this slot.
    pub fn row(slot: usize, index: [i64; D]) -> usize {
        let mut row_in_block = 0;
        for axis in 0..D {
            row_in_block |= (index[axis] as u32 & SIDE_MASK) << (SIDE_BITS * axis);
        }
        slot << Self::BITS | row_in_block as usize
    }

    /// The index of the point in a row, given the corner of its block.
    pub fn index(mut corner: [i64; D], row: usize) -> [i64; D] {
        for axis in 0..D {
            corner[axis] += (row as u32 >> (SIDE_BITS * axis) & SIDE_MASK) as i64;
        }
        corner
    }
}
