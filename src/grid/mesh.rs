//! The points of a grid, and the part of them that one rank stores.

use crate::domain::{Decomposition, Region, UNIT};
use crate::error::require;
use crate::{Aggregate, Domain, Result, VecN, helper};
use std::ops::Range;

/// The points of a grid of rank 1 to 4 in an upright box, and the width of its halo.
///
/// Each axis has one of three conditions, and its points lie so that the condition holds on the faces of the box:
///
/// | axis | point `i` of `n` is at | the halo holds |
/// |---|---|---|
/// | periodic | `i / n` | the points at the other end |
/// | open | `(i + 1) / (n + 1)` | a fixed value, so points `-1` and `n` lie on the faces |
/// | [`zero_flux`](Self::zero_flux) | `(i + 0.5) / n` | the mirror image of the points inside |
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Mesh<const D: usize> {
    pub(crate) domain: Domain<D>,
    pub(crate) shape: [usize; D],
    pub(crate) halo: usize,
    pub(crate) mirrored: [bool; D],
}

const LONGEST_AXIS: usize = 1 << 30;
const WIDEST_HALO: usize = 1 << 10;

impl<const D: usize> Mesh<D> {
    /// This many points along each axis, and a halo of one.
    pub fn new(domain: Domain<D>, shape: [usize; D]) -> Self {
        const { assert!(1 <= D && D <= 4, "grids have rank 1 to 4") };
        Self { domain, shape, halo: 1, mirrored: [false; D] }
    }

    /// How far a stencil may reach along each axis.
    pub fn halo(self, width: usize) -> Self {
        Self { halo: width, ..self }
    }

    /// Closes these axes with mirrors, whatever the domain says of them.
    pub fn zero_flux(self, axes: [bool; D]) -> Self {
        let periodic = self.domain.periodic_axes();
        Self {
            mirrored: axes,
            domain: self.domain.with_periodic(std::array::from_fn(|axis| periodic[axis] && !axes[axis])),
            ..self
        }
    }

    /// The box.
    pub fn domain(&self) -> Domain<D> {
        self.domain
    }

    /// The points along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The distance from one point to the next along each axis.
    pub fn spacing(&self) -> VecN<f64, D> {
        VecN(std::array::from_fn(|axis| self.domain.edges()[axis][axis] / self.intervals(axis) as f64))
    }

    /// Where a point is. Its index may lie in the halo.
    pub fn position(&self, index: [i64; D]) -> VecN<f64, D> {
        self.frame().point(index).position
    }

    /// In half spacings, from the lower face to point 0.
    pub(crate) fn margin(&self, axis: usize) -> usize {
        if self.mirrored[axis] {
            1
        } else if self.domain.periodic_axes()[axis] {
            0
        } else {
            2
        }
    }

    pub(super) fn intervals(&self, axis: usize) -> usize {
        self.shape[axis] + self.margin(axis) / 2
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (edges, mut points) = (self.domain.edges(), 1.0);
        for (axis, len) in self.shape.into_iter().enumerate() {
            points *= len as f64;
            require!(
                (1..=LONGEST_AXIS).contains(&len),
                "the grid has {len} points along axis {axis}: it needs 1 to {LONGEST_AXIS}"
            );
            require!(points < 1e18, "the shape {:?} is over the limit of 1e18 points at axis {axis}", self.shape);
            let is_upright = (0..D).all(|k| {
                if k == axis { edges[axis][k] > 0.0 && edges[axis][k].is_finite() } else { edges[axis][k] == 0.0 }
            });
            require!(
                is_upright && self.domain.origin()[axis].is_finite(),
                "a grid needs a finite, upright box, but edge {axis} is {:?}",
                edges[axis].0
            );
        }
        require!(self.halo <= WIDEST_HALO, "the halo of {} is over the limit of {WIDEST_HALO}", self.halo);
        Ok(())
    }

    pub(crate) fn frame(&self) -> Frame<D> {
        let spacing = self.spacing();
        let origin = VecN(std::array::from_fn(|axis| {
            self.domain.origin()[axis] + 0.5 * self.margin(axis) as f64 * spacing[axis]
        }));
        Frame { origin, spacing, shape: self.shape.map(|len| len as i64) }
    }

    /// The axis of a decomposition that cuts an axis of the grid. Of four, the first stays whole.
    fn tree_axis(axis: usize) -> Option<usize> {
        axis.checked_sub(D.saturating_sub(3))
    }

    pub(super) fn tree_lengths(&self) -> [f64; 3] {
        let mut lengths = [0.0; 3];
        (0..D).for_each(|axis| Self::tree_axis(axis).into_iter().for_each(|k| lengths[k] = self.shape[axis] as f64));
        lengths
    }

    pub(super) fn uniform(&self, ranks: usize) -> Decomposition {
        Decomposition::uniform(ranks, self.tree_lengths())
    }

    pub(super) fn placing(&self) -> Placing<D> {
        Placing(std::array::from_fn(|axis| (self.margin(axis) as u64, self.intervals(axis) as u64)))
    }

    pub(super) fn check_ranges(&self, ranges: &[Range<i64>; D]) -> Result<()> {
        for (axis, (range, len)) in ranges.iter().zip(self.shape).enumerate() {
            let is_inside = range.is_empty() || 0 <= range.start && range.end <= len as i64;
            require!(is_inside, "the range {range:?} is out of bounds for length {len} along axis {axis}");
        }
        Ok(())
    }

    /// The points whose coordinates lie in a region.
    pub(super) fn points_in(&self, region: &Region) -> [Range<i64>; D] {
        std::array::from_fn(|axis| {
            let first_from = |coordinate: i64| {
                let halves = (coordinate as u64 * self.intervals(axis) as u64).div_ceil(UNIT as u64 / 2);
                (halves.saturating_sub(self.margin(axis) as u64).div_ceil(2) as i64).min(self.shape[axis] as i64)
            };
            Self::tree_axis(axis)
                .map_or(0..self.shape[axis] as i64, |k| first_from(region.low[k])..first_from(region.high[k]))
        })
    }

    /// The point whose value a point of the halo takes, or the last open axis that it is beyond.
    pub(super) fn source(&self, mut index: [i64; D]) -> Result<[i64; D], usize> {
        for axis in (0..D).rev() {
            let len = self.shape[axis] as i64;
            index[axis] = match self.margin(axis) {
                _ if (0..len).contains(&index[axis]) => index[axis],
                0 => index[axis].rem_euclid(len),
                1 => index[axis].rem_euclid(2 * len).min((-1 - index[axis]).rem_euclid(2 * len)),
                _ => return Err(axis),
            };
        }
        Ok(index)
    }
}

/// Where a point of a grid is, which a kernel takes as `#[index] point: Point<D>`.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Point<const D: usize> {
    /// Its index among the points of all ranks.
    pub index: [i64; D],
    /// Its coordinates.
    pub position: VecN<f64, D>,
}

/// The margin and the intervals of each axis.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Placing<const D: usize>([(u64, u64); D]);

#[helper]
impl<const D: usize> Placing<D> {
    /// The fixed-point coordinate of a point inside the grid, from which its owner follows as a particle's does.
    pub fn coordinate(&self, index: [i64; D]) -> [i64; 3] {
        let mut coordinate = [0; 3];
        for axis in D / 4..D {
            let (margin, intervals) = self.0[axis];
            coordinate[axis - D / 4] = ((2 * index[axis] as u64 + margin) * (UNIT as u64 / 2) / intervals) as i64;
        }
        coordinate
    }
}

/// A mesh on the device.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Frame<const D: usize> {
    /// Of point 0.
    pub origin: VecN<f64, D>,
    pub spacing: VecN<f64, D>,
    pub shape: [i64; D],
}

#[helper]
impl<const D: usize> Frame<D> {
    pub fn point(&self, index: [i64; D]) -> Point<D> {
        let mut position = self.origin;
        for axis in 0..D {
            position[axis] += index[axis] as f64 * self.spacing[axis];
        }
        Point { index, position }
    }

    /// Counts the points of all ranks, with the first index fastest.
    pub fn id(&self, index: [i64; D]) -> u64 {
        let mut id = 0;
        for k in 0..D {
            id = id * self.shape[D - 1 - k] + index[D - 1 - k];
        }
        id as u64
    }

    pub fn index_of(&self, mut id: u64) -> [i64; D] {
        let mut index = [0; D];
        for axis in 0..D {
            index[axis] = (id % self.shape[axis] as u64) as i64;
            id /= self.shape[axis] as u64;
        }
        index
    }
}
