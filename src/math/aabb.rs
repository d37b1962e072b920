//! Axis-aligned boxes.

use super::real::Real;
use super::vector::VecN;
use crate::kernel::reduce::Reduce;
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Serialize};

/// The axis-aligned box between two corners, with its surface. As a kernel's result, it grows to hold all boxes.
///
/// ```
/// use corpuscle::{Aabb, Vec2, Vector, kernel};
///
/// #[kernel]
/// fn enclose(point: &Vec2) -> Aabb<f64, 2> {
///     Aabb::new(*point, *point)
/// }
///
/// let bounds = Vector::from(vec![Vec2::new(0.0, 3.0), Vec2::new(2.0, 1.0)]).reduce(enclose())?;
/// assert_eq!(bounds, Aabb::new(Vec2::new(0.0, 1.0), Vec2::new(2.0, 3.0)));
/// assert!(bounds.contains(Vec2::new(2.0, 2.0)));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "Box")]
pub struct Aabb<R, const D: usize> {
    /// The lowest coordinate along each axis.
    pub low: VecN<R, D>,
    /// The highest coordinate along each axis.
    pub high: VecN<R, D>,
}

#[helper]
impl<R: Real, const D: usize> Aabb<R, D> {
    /// The box between these corners.
    pub const fn new(low: VecN<R, D>, high: VecN<R, D>) -> Self {
        Self { low, high }
    }

    /// Whether the point is inside or on the surface.
    pub fn contains(self, point: VecN<R, D>) -> bool {
        self.intersects(Self::new(point, point))
    }

    /// Whether the boxes share a point.
    pub fn intersects(self, other: Self) -> bool {
        // `&` has no branch, as `&&` would.
        let mut overlaps = true;
        for axis in 0..D {
            overlaps &= (self.low[axis] <= other.high[axis]) & (other.low[axis] <= self.high[axis]);
        }
        overlaps
    }
}

#[helper]
impl<R: Real, const D: usize> Reduce for Aabb<R, D> {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self::new(VecN::splat(R::HIGHEST), VecN::splat(R::LOWEST))
    }

    fn combine(self, other: Self) -> Self {
        let mut both = self;
        for axis in 0..D {
            both.low[axis] = self.low[axis].min(other.low[axis]);
            both.high[axis] = self.high[axis].max(other.high[axis]);
        }
        both
    }
}
