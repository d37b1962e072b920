//! From a position to its place in the box. Fewer than three dimensions are padded with open axes of length 1.

use super::{Domain, UNIT};
use crate::error::require;
use crate::{Aggregate, Real, Result, Vec3, VecN, helper};

#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(crate) struct Geometry {
    pub origin: Vec3,
    pub edges: [Vec3; 3],
    /// The unit normal of each pair of faces, and their distance.
    normals: [Vec3; 3],
    pub heights: [f64; 3],
    pub periodic: [bool; 3],
    pub dimensions: usize,
}

#[helper]
pub(crate) fn lift<R: Real, const D: usize>(position: VecN<R, D>) -> Vec3 {
    let mut lifted = Vec3::ZERO;
    for axis in 0..D {
        lifted[axis] = position[axis].to_f64();
    }
    lifted
}

#[helper]
pub(crate) fn lower<R: Real, const D: usize>(lifted: Vec3) -> VecN<R, D> {
    let mut position = VecN::<R, D>::ZERO;
    for axis in 0..D {
        position[axis] = R::of(lifted[axis]);
    }
    position
}

impl Geometry {
    pub fn of<const D: usize>(domain: &Domain<D>) -> Result<Self> {
        const { assert!(1 <= D && D <= 3, "particles have 1, 2 or 3 dimensions") };
        let unit = |axis: usize| VecN(std::array::from_fn(|k| f64::from(k == axis)));
        let edges: [Vec3; 3] = std::array::from_fn(|axis| if axis < D { lift(domain.edges[axis]) } else { unit(axis) });
        let origin = (D..3).fold(lift(domain.origin), |origin, axis| origin - unit(axis) * 0.5);
        let normals: [Vec3; 3] = std::array::from_fn(|axis| {
            let normal = edges[(axis + 1) % 3].normalized().cross(edges[(axis + 2) % 3].normalized()).normalized();
            if normal.dot(edges[axis]) < 0.0 { -normal } else { normal }
        });
        let heights = std::array::from_fn(|axis| normals[axis].dot(edges[axis]));
        let is_sound = |axis: usize| origin[axis].is_finite() && heights[axis] > 1e-9 * edges[axis].norm();
        require!(
            !domain.is_reversed && (0..3).all(is_sound),
            "the box at {:?} with edges {:?} has no finite, positive volume",
            domain.origin.0,
            domain.edges.map(|edge| edge.0)
        );
        let periodic = std::array::from_fn(|axis| axis < D && domain.periodic[axis]);
        Ok(Self { origin, edges, normals, heights, periodic, dimensions: D })
    }

    /// The heights, and 0 along the axes that only pad.
    pub fn lengths(&self) -> [f64; 3] {
        std::array::from_fn(|axis| if axis < self.dimensions { self.heights[axis] } else { 0.0 })
    }

    pub fn domain<const D: usize>(&self) -> Domain<D> {
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(self.edges[axis]));
        Domain::tilted(lower::<f64, D>(self.origin), edges)
            .with_periodic(std::array::from_fn(|axis| self.periodic[axis]))
    }

    pub fn is_upright(&self) -> bool {
        (0..3)
            .all(|axis| (0..3).all(|k| if k == axis { self.edges[axis][k] > 0.0 } else { self.edges[axis][k] == 0.0 }))
    }

    /// The Cartesian bounds of the part between two corners, given as fractions.
    pub fn bounds(&self, low: [f64; 3], high: [f64; 3]) -> [Vec3; 2] {
        [f64::min, f64::max].map(|pick| {
            let extreme = |k: usize| {
                (0..3).map(|axis| pick(low[axis] * self.edges[axis][k], high[axis] * self.edges[axis][k])).sum()
            };
            self.origin + VecN(std::array::from_fn(extreme))
        })
    }

    /// How far a position of type `R` inside the box may be from where it is meant to be.
    pub fn rounding<R: Real>(&self) -> f64 {
        let corners = self.bounds([0.0; 3], [1.0; 3]);
        let farthest = (0..self.dimensions).map(|k| corners[0][k].abs().max(corners[1][k].abs())).fold(0.0, f64::max);
        2.0 * R::EPSILON.to_f64() * farthest
    }

    /// The sum of the edges' lengths.
    pub fn girth(&self) -> f64 {
        self.edges[..self.dimensions].iter().map(|edge| edge.norm()).sum()
    }
}

#[helper]
impl Geometry {
    /// 0 to 1 along each axis inside the box. Dividing keeps a position below an upright box's face below 1.
    pub fn fraction(&self, position: Vec3) -> Vec3 {
        let mut fraction = Vec3::ZERO;
        for axis in 0..3 {
            fraction[axis] = self.normals[axis].dot(position - self.origin) / self.heights[axis];
        }
        fraction
    }

    /// The fixed-point fraction, `0..UNIT`, of the nearest place in the box. Ownership and cells both follow from it.
    pub fn coordinate(&self, position: Vec3) -> [i64; 3] {
        let fraction = self.fraction(position);
        let mut coordinate = [0; 3];
        for axis in 0..3 {
            coordinate[axis] = (fraction[axis] * UNIT as f64) as u32 as i64;
        }
        coordinate
    }

    pub fn shift(&self, image: [i32; 3]) -> Vec3 {
        self.edges[0] * image[0] as f64 + self.edges[1] * image[1] as f64 + self.edges[2] * image[2] as f64
    }
}
