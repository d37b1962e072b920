//! Triangles as particles, for walls.

use super::{Real, Vec3};
use corpuscle_macros::{Aggregate, helper};

/// A triangle of a wall. It is a particle at the centre of its bounding box.
///
/// Search a set of them with [`Neighbors::boxes`](crate::Neighbors::boxes), which has an example. A particle near the edge
/// between two facets is a neighbour of both. `Facet::read_stl` makes a set from a file.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "triangle")]
pub struct Facet<R: Real = f64> {
    /// The centre of its box. Moving this moves the facet.
    #[position]
    pub center: Vec3<R>,
    /// How far its box reaches from the centre along each axis.
    pub half_widths: Vec3<R>,
    /// The vectors from the centre to its corners. To turn or scale a facet, make a [`new`](Self::new) one.
    pub offsets: [Vec3<R>; 3],
}

/// The vector to a point from the nearest one on the segment between two corners.
#[helper]
fn from_edge<R: Real>(point: Vec3<R>, start: Vec3<R>, end: Vec3<R>) -> Vec3<R> {
    let edge = end - start;
    let along = (point - start).dot(edge);
    if along <= R::ZERO {
        return point - start;
    }
    if along >= edge.norm_squared() { point - end } else { point - start - edge * (along / edge.norm_squared()) }
}

#[helper]
impl<R: Real> Facet<R> {
    /// The facet with these corners.
    pub fn new(corners: [Vec3<R>; 3]) -> Self {
        let [a, b, c] = corners;
        let mut center = Vec3::<R>::ZERO;
        let mut half_widths = Vec3::<R>::ZERO;
        for axis in 0..3 {
            let low = a[axis].min(b[axis]).min(c[axis]);
            let high = a[axis].max(b[axis]).max(c[axis]);
            center[axis] = (low + high) * R::of(0.5);
            half_widths[axis] = (high - center[axis]).max(center[axis] - low);
        }
        Self { center, half_widths, offsets: [a - center, b - center, c - center] }
    }

    /// Where its corners are.
    pub fn corners(&self) -> [Vec3<R>; 3] {
        [self.center + self.offsets[0], self.center + self.offsets[1], self.center + self.offsets[2]]
    }

    /// Its area, times the unit normal on the side from which its corners go anticlockwise.
    pub fn area_vector(&self) -> Vec3<R> {
        let [a, b, c] = self.offsets;
        (b - a).cross(c - a) * R::of(0.5)
    }

    /// The vector to a particle from the nearest point of the facet, given its `separation` from the centre.
    pub fn gap(&self, separation: Vec3<R>) -> Vec3<R> {
        let normal = self.area_vector();
        let mut is_over_face = normal.norm_squared() > R::ZERO;
        let mut nearest = separation - self.offsets[0];
        for corner in 0..3 {
            let start = self.offsets[corner];
            let end = self.offsets[(corner + 1) % 3];
            is_over_face &= (end - start).cross(separation - start).dot(normal) >= R::ZERO;
            let to_edge = from_edge(separation, start, end);
            if to_edge.norm_squared() < nearest.norm_squared() {
                nearest = to_edge;
            }
        }
        if is_over_face {
            normal * ((separation - self.offsets[0]).dot(normal) / normal.norm_squared())
        } else {
            nearest
        }
    }
}
