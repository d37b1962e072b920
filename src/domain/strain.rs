//! The affine map from one box to another, under which each place keeps its fraction of every edge.

use super::Geometry;
use crate::math::Vec3;
use corpuscle_macros::{Aggregate, helper};
use std::array::from_fn;

/// It holds only what changes, so a small strain moves a position to full precision, and none leaves it as it is.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Strain {
    /// The old origin, and how far it moves.
    origin: Vec3,
    shift: Vec3,
    /// For each Cartesian axis, how far the tip of its unit vector moves beyond that.
    gradient: [Vec3; 3],
}

/// Bounds on the factor by which a strain changes any distance.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub least: f64,
    pub most: f64,
}

impl Strain {
    pub fn between(old: &Geometry, new: &Geometry) -> Self {
        let gradient = from_fn(|axis| {
            let fraction = old.fraction_of_vector(Vec3::from(from_fn(|k| f64::from(k == axis))));
            (0..3).fold(Vec3::ZERO, |moved, edge| moved + (new.edges[edge] - old.edges[edge]) * fraction[edge])
        });
        Self { origin: old.origin, shift: new.origin - old.origin, gradient }
    }

    /// The squares of the factors are the eigenvalues of the map's metric, which lie in Gershgorin's discs. The bounds are
    /// tight for a stretch along the axes, and to first order for a simple shear.
    pub fn stretch(&self) -> Stretch {
        let mut axes = self.gradient;
        for (axis, image) in axes.iter_mut().enumerate() {
            image[axis] += 1.0;
        }
        let mut least = f64::INFINITY;
        let mut most = 0.0_f64;
        for axis in 0..3 {
            let centre = axes[axis].norm_squared();
            let radius = axes[axis].dot(axes[(axis + 1) % 3]).abs() + axes[axis].dot(axes[(axis + 2) % 3]).abs();
            least = least.min(centre - radius);
            most = most.max(centre + radius);
        }
        Stretch { least: least.max(0.0).sqrt(), most: most.sqrt() }
    }
}

#[helper]
impl Strain {
    pub fn carry(&self, position: Vec3) -> Vec3 {
        let from_origin = position - self.origin;
        let mut moved = self.shift;
        for axis in 0..3 {
            moved += self.gradient[axis] * from_origin[axis];
        }
        position + moved
    }
}
