//! The points of a lattice that lie in a shape, as each rank finds its own.
//!
//! The lattice's cells that reach into both the shape's bounds and the box form a block. Its points are numbered in
//! order, inside the shape or not, so a point's number does not depend on the ranks. A rank goes through only the
//! smaller block around its own region. These points are its *candidates*, and it keeps those that are really inside.

use super::{Domain, Geometry, Lattice, Region, Shape, UNIT, lift};
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::math::{Aabb, Vec3};
use corpuscle_macros::{Aggregate, helper};

/// How far outside a surface a point may be and still count as inside, in units of the spacing.
const TOLERANCE: f64 = 1e-6;
/// The face-centred lattice has the most points in a cell.
const MAX_BASIS_POINTS: usize = 4;
/// Cells are counted no farther from the lattice's origin, so that an `f64` holds their indices exactly.
const MAX_CELL: f64 = 1e15;
const MAX_POINTS: f64 = 1e14;

/// A block of a lattice's cells.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct CellBlock {
    first: [i64; 3],
    counts: [i64; 3],
}

impl CellBlock {
    fn len(&self) -> i64 {
        self.counts.iter().product()
    }
}

/// A [`Lattice`] in a [`Shape`], in the form that one rank's kernels use.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Sites {
    geometry: Geometry,
    own_region: Region,
    origin: Vec3,
    spacing: f64,
    basis: [Vec3; MAX_BASIS_POINTS],
    basis_points: usize,
    bounds: Aabb<f64, 3>,
    center: Vec3,
    inner_radius: f64,
    outer_radius: f64,
    all_cells: CellBlock,
    own_cells: CellBlock,
}

impl Sites {
    pub fn new<const D: usize>(
        lattice: &Lattice<D>,
        shape: &Shape<D>,
        domain: &Domain<D>,
        own_region: Region,
    ) -> Result<Self> {
        let geometry = Geometry::of(domain)?;
        let spacing = lattice.spacing;
        let origin = lift(lattice.origin);
        require!(
            spacing > 0.0 && spacing.is_finite(),
            "the lattice spacing is {spacing}: it must be positive and finite"
        );
        require!(origin.norm().is_finite(), "the lattice's origin {:?} is not finite", lattice.origin.0);
        require!(shape.is_ordered(), "the shape is inside out or not a number: {shape:?}");

        let mut basis = [Vec3::ZERO; MAX_BASIS_POINTS];
        for (padded, offset) in basis.iter_mut().zip(lattice.basis) {
            padded.0[..D].copy_from_slice(&offset[..D]);
        }
        let [low, high] = shape.bounds.map(lift);
        let [inner_radius, outer_radius] = shape.radii;
        let mut sites = Self {
            geometry,
            own_region,
            origin,
            spacing,
            basis,
            basis_points: lattice.basis.len(),
            bounds: Aabb::new(low, high),
            center: lift(shape.center),
            inner_radius,
            outer_radius,
            all_cells: CellBlock::zero(),
            own_cells: CellBlock::zero(),
        };
        sites.find_cells();

        let cells: f64 = sites.all_cells.counts.iter().map(|&count| count as f64).product();
        let points = cells * sites.basis_points as f64;
        require!(
            points < MAX_POINTS,
            "the lattice has {points:e} points in the shape's bounds, over the limit of {MAX_POINTS:e}"
        );
        Ok(sites)
    }

    fn find_cells(&mut self) {
        let top: [f64; 3] = std::array::from_fn(|axis| self.highest_fraction(axis));
        let fractions = |corner: [i64; 3]| -> [f64; 3] {
            std::array::from_fn(|axis| (corner[axis] as f64 / UNIT as f64).clamp(0.0, top[axis]))
        };
        // The margin allows for the rounding of a point's coordinate.
        let around_own = self.own_region.grown([2; 3]);
        self.all_cells = self.cells_in(self.geometry.bounds([0.0; 3], top));
        self.own_cells = self.cells_in(self.geometry.bounds(fractions(around_own.low), fractions(around_own.high)));
    }

    /// The fraction of an edge up to which there are points. The upper face of a periodic axis is the lower one again,
    /// so it is left out.
    fn highest_fraction(&self, axis: usize) -> f64 {
        if self.geometry.periodic[axis] && self.geometry.is_upright() {
            1.0 - 2.0 * TOLERANCE * self.spacing / self.geometry.heights[axis]
        } else {
            1.0
        }
    }

    /// The cells that may have a point both in this part of space and in the shape's bounds.
    fn cells_in(&self, part: Aabb<f64, 3>) -> CellBlock {
        let mut block = CellBlock::zero();
        for axis in 0..3 {
            let in_cells = |x: f64| ((x - self.origin[axis]) / self.spacing).clamp(-MAX_CELL, MAX_CELL);
            let low = in_cells(part.low[axis].max(self.bounds.low[axis]));
            let high = in_cells(part.high[axis].min(self.bounds.high[axis]));
            // A cell whose corner is below `low` can still have a point above it.
            let farthest_offset = self.basis.iter().map(|offset| offset[axis]).fold(0.0, f64::max);
            let first = (low - (farthest_offset + TOLERANCE)).ceil();
            let end = (high + TOLERANCE).floor() + 1.0;
            block.first[axis] = first as i64;
            block.counts[axis] = (end - first).max(0.0) as i64;
        }
        block
    }

    /// How many numbers the points of all ranks span.
    pub fn all_points(&self) -> u64 {
        self.all_cells.len() as u64 * self.basis_points as u64
    }

    /// How many points this rank has to test.
    pub fn candidates(&self) -> usize {
        self.own_cells.len() as usize * self.basis_points
    }

    /// Whether nearly every candidate is inside, as for a cuboid in an upright box.
    pub fn is_solid(&self) -> bool {
        self.outer_radius.is_infinite() && self.geometry.is_upright()
    }
}

/// A point of a lattice.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Site {
    pub position: Vec3,
    /// Its place among the points of all ranks.
    pub number: u64,
}

#[helper]
impl Sites {
    /// Among the candidates and among all points alike, the point of the basis varies fastest, and then the cell along
    /// each axis in turn.
    pub fn site(&self, candidate: usize) -> Site {
        let basis_point = candidate % self.basis_points;
        let mut rest = (candidate / self.basis_points) as i64;
        let mut position = self.origin;
        let mut number = basis_point as i64;
        let mut stride = self.basis_points as i64;
        for axis in 0..3 {
            let cell = self.own_cells.first[axis] + rest % self.own_cells.counts[axis];
            rest /= self.own_cells.counts[axis];
            position[axis] += (cell as f64 + self.basis[basis_point][axis]) * self.spacing;
            number += (cell - self.all_cells.first[axis]) * stride;
            stride *= self.all_cells.counts[axis];
        }
        Site { position, number: number as u64 }
    }

    /// Whether the point is in the shape, the box and this rank's region.
    pub fn includes(&self, position: Vec3) -> bool {
        let slack = TOLERANCE * self.spacing;
        let distance = (position - self.center).norm();
        let fraction = self.geometry.fraction(position);
        let mut inside = self.inner_radius - slack <= distance && distance <= self.outer_radius + slack;
        for axis in 0..3 {
            let margin = slack / self.geometry.heights[axis];
            let top = if self.geometry.periodic[axis] { 1.0 - margin } else { 1.0 + margin };
            inside &= -margin <= fraction[axis] && fraction[axis] < top;
            inside &=
                self.bounds.low[axis] - slack <= position[axis] && position[axis] <= self.bounds.high[axis] + slack;
        }
        inside && self.own_region.contains(self.geometry.coordinate(position))
    }
}
