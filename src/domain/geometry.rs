//! From a position to its place in the box.
//!
//! Everything here has three dimensions. Fewer are padded with open axes of length 1, with the particles in the middle.

use super::{Domain, UNIT};
use crate::error::{Result, require};
use crate::math::{Aabb, Real, Vec3, VecN};
use corpuscle_macros::{Aggregate, helper};

/// A box is taken to be flat if its height over a face is no more than this fraction of the edge that leaves the face.
pub(super) const FLATNESS: f64 = 1e-9;

/// A [`Domain`] that has been checked, in the form that kernels use.
#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(crate) struct Geometry {
    pub origin: Vec3,
    pub edges: [Vec3; 3],
    /// The unit normal of each pair of opposite faces.
    normals: [Vec3; 3],
    /// The distance between each pair of opposite faces.
    pub heights: [f64; 3],
    pub periodic: [bool; 3],
    pub dimensions: usize,
}

/// Converts a position to three `f64`s, padded with zeros.
#[helper]
pub(crate) fn lift<R: Real, const D: usize>(position: VecN<R, D>) -> Vec3 {
    let mut lifted = Vec3::ZERO;
    for axis in 0..D {
        lifted[axis] = position[axis].to_f64();
    }
    lifted
}

/// The inverse of [`lift`]: drops the padding, and rounds to the position's own type.
#[helper]
pub(crate) fn lower<R: Real, const D: usize>(lifted: Vec3) -> VecN<R, D> {
    let mut position = VecN::<R, D>::ZERO;
    for axis in 0..D {
        position[axis] = R::of(lifted[axis]);
    }
    position
}

fn unit_vector(axis: usize) -> Vec3 {
    let mut vector = Vec3::ZERO;
    vector[axis] = 1.0;
    vector
}

/// The unit normal of the faces that the other two edges span, on the side that the edge of `axis` points to.
fn face_normal(edges: &[Vec3; 3], axis: usize) -> Vec3 {
    let first = edges[(axis + 1) % 3].normalized();
    let second = edges[(axis + 2) % 3].normalized();
    let normal = first.cross(second).normalized();
    if normal.dot(edges[axis]) < 0.0 { -normal } else { normal }
}

impl Geometry {
    /// Fails if the box has no finite, positive volume.
    pub fn of<const D: usize>(domain: &Domain<D>) -> Result<Self> {
        const { assert!(1 <= D && D <= 3, "particles have 1, 2 or 3 dimensions") };
        let edges = std::array::from_fn(|axis| if axis < D { lift(domain.edges[axis]) } else { unit_vector(axis) });
        let mut origin = lift(domain.origin);
        for axis in D..3 {
            origin[axis] = -0.5;
        }
        let normals: [Vec3; 3] = std::array::from_fn(|axis| face_normal(&edges, axis));
        let heights = std::array::from_fn(|axis| normals[axis].dot(edges[axis]));
        let is_sound = |axis: usize| origin[axis].is_finite() && heights[axis] > FLATNESS * edges[axis].norm();
        require!(
            !domain.is_reversed && (0..3).all(is_sound),
            "the box at {:?} with edges {:?} has no finite, positive volume",
            domain.origin.0,
            domain.edges.map(|edge| edge.0)
        );
        let periodic = std::array::from_fn(|axis| axis < D && domain.periodic[axis]);
        Ok(Self { origin, edges, normals, heights, periodic, dimensions: D })
    }

    /// The heights, and 0 along the axes that only pad, so that a decomposition does not cut those.
    pub fn lengths(&self) -> [f64; 3] {
        std::array::from_fn(|axis| if axis < self.dimensions { self.heights[axis] } else { 0.0 })
    }

    pub fn domain<const D: usize>(&self) -> Domain<D> {
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(self.edges[axis]));
        let periodic = std::array::from_fn(|axis| self.periodic[axis]);
        Domain::tilted(lower::<f64, D>(self.origin), edges).with_periodic(periodic)
    }

    /// Whether each edge points up its own Cartesian axis.
    pub fn is_upright(&self) -> bool {
        let is_along_axis = |axis: usize| {
            let edge = self.edges[axis];
            edge[axis] > 0.0 && edge[(axis + 1) % 3] == 0.0 && edge[(axis + 2) % 3] == 0.0
        };
        (0..3).all(is_along_axis)
    }

    /// The Cartesian bounds of the part of the box between two corners, which are given as fractions of the edges.
    pub(super) fn bounds(&self, low: [f64; 3], high: [f64; 3]) -> Aabb<f64, 3> {
        // A component is extreme where the contribution of each edge to it is.
        let corner = |extreme: fn(f64, f64) -> f64| {
            let offset = std::array::from_fn(|component| {
                let contribution = |axis: usize| {
                    let edge = self.edges[axis][component];
                    extreme(low[axis] * edge, high[axis] * edge)
                };
                (0..3).map(contribution).sum()
            });
            self.origin + VecN(offset)
        };
        Aabb::new(corner(f64::min), corner(f64::max))
    }

    /// How far rounding may put a position of type `R` inside the box from where it is meant to be.
    pub fn rounding<R: Real>(&self) -> f64 {
        let Aabb { low, high } = self.bounds([0.0; 3], [1.0; 3]);
        let farthest = (0..self.dimensions).map(|axis| low[axis].abs().max(high[axis].abs())).fold(0.0, f64::max);
        2.0 * R::EPSILON.to_f64() * farthest
    }

    /// The sum of the edges' lengths.
    pub fn girth(&self) -> f64 {
        self.edges[..self.dimensions].iter().map(|edge| edge.norm()).sum()
    }
}

#[helper]
impl Geometry {
    /// A position's fraction of each edge, which is 0 to 1 inside the box.
    pub fn fraction(&self, position: Vec3) -> Vec3 {
        self.fraction_of_vector(position - self.origin)
    }

    /// How much of each edge makes up a vector.
    pub fn fraction_of_vector(&self, vector: Vec3) -> Vec3 {
        let mut fraction = Vec3::ZERO;
        for axis in 0..3 {
            // Unlike a product with the reciprocal, this keeps a position below an upright box's face below 1.
            fraction[axis] = self.normals[axis].dot(vector) / self.heights[axis];
        }
        fraction
    }

    /// How much of each edge lies between a point and the farthest that is within `radius` of a Cartesian box around it.
    pub fn edges_spanned(&self, half_widths: Vec3, radius: f64) -> Vec3 {
        let mut spanned = Vec3::ZERO;
        for axis in 0..3 {
            let mut height = radius;
            for component in 0..3 {
                height += self.normals[axis][component].abs() * half_widths[component];
            }
            spanned[axis] = height / self.heights[axis];
        }
        spanned
    }

    /// The fixed-point fraction, `0..UNIT`, of the nearest place in the box. Ownership and cells both follow from it.
    pub fn coordinate(&self, position: Vec3) -> [i64; 3] {
        let fraction = self.fraction(position);
        let mut coordinate = [0; 3];
        for axis in 0..3 {
            // The cast to `u32` saturates, which clamps to the box.
            coordinate[axis] = (fraction[axis] * UNIT as f64) as u32 as i64;
        }
        coordinate
    }

    /// The periodic image of the box whose shift is nearest to a vector.
    pub fn nearest_image(&self, vector: Vec3) -> [i32; 3] {
        let fraction = self.fraction_of_vector(vector);
        let mut image = [0; 3];
        for axis in 0..3 {
            image[axis] = if self.periodic[axis] { fraction[axis].round_ties_even() as i32 } else { 0 };
        }
        image
    }

    /// The vector from a position to its periodic image that is this many edges away along each axis.
    pub fn shift(&self, image: [i32; 3]) -> Vec3 {
        self.edges[0] * image[0] as f64 + self.edges[1] * image[1] as f64 + self.edges[2] * image[2] as f64
    }
}
