//! Brings a position into the box.

use super::{Geometry, lift, lower};
use crate::{Aggregate, Real, VecN, helper};

/// What keeps a stored position inside the box despite its rounding.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Limits<R: Real, const D: usize> {
    lowest: VecN<R, D>,
    highest: VecN<R, D>,
    /// How far outside an open face a position may be.
    slack: f64,
}

impl<R: Real, const D: usize> Limits<R, D> {
    pub fn of(geometry: &Geometry) -> Self {
        let mut limits =
            Self { lowest: VecN::splat(R::LOWEST), highest: VecN::splat(R::HIGHEST), slack: geometry.rounding::<R>() };
        for axis in (0..D).filter(|&axis| geometry.periodic[axis] && geometry.is_upright()) {
            let (low, length) = (geometry.origin[axis], geometry.heights[axis]);
            let inward = |face: f64, direction: f64, is_inside: &dyn Fn(f64) -> bool| {
                let step = 0.25 * R::EPSILON.to_f64() * face.abs().max(length);
                let tries = (0..16).map(|steps| R::of(face + direction * step * f64::from(steps)));
                tries.into_iter().find(|x| is_inside(x.to_f64())).unwrap_or(R::of(face))
            };
            limits.lowest[axis] = inward(low, 1.0, &|x| x >= low);
            limits.highest[axis] = inward(low + length, -1.0, &|x| x < low + length && x - low < length);
        }
        limits
    }

    /// A quick test, for an upright box only, that `wrap` has nothing to do.
    pub fn contains(&self, position: VecN<R, D>) -> bool {
        (0..D).fold(true, |inside, axis| {
            inside & (self.lowest[axis] <= position[axis]) & (position[axis] <= self.highest[axis])
        })
    }
}

#[helper]
impl<R: Real, const D: usize> Limits<R, D> {
    /// The edges to take off a position, whether it is usable at all, and whether it is inside the open faces.
    pub fn turns(&self, geometry: &Geometry, position: VecN<R, D>) -> ([i32; 3], bool, bool) {
        let fraction = geometry.fraction(lift(position));
        let (mut turns, mut is_usable, mut is_inside) = ([0; 3], true, true);
        for axis in 0..D {
            is_usable &= fraction[axis].abs() < 1e9;
            if geometry.periodic[axis] {
                turns[axis] = fraction[axis].floor() as i32;
            } else {
                is_inside &= (fraction[axis] - 0.5).abs() <= 0.5 + self.slack / geometry.heights[axis];
            }
        }
        (turns, is_usable, is_inside)
    }

    /// Takes those edges off. Returns whether the image can count them; if not, the position is of no use.
    pub fn wrap(&self, geometry: &Geometry, turns: [i32; 3], position: &mut VecN<R, D>, image: &mut [i32; 3]) -> bool {
        let (mut wrapped, mut fits) = (lower::<R, D>(lift(*position) - geometry.shift(turns)), true);
        for axis in 0..D {
            fits &= (image[axis] as i64 + turns[axis] as i64).abs() < i32::MAX as i64;
            image[axis] += turns[axis];
            wrapped[axis] = wrapped[axis].max(self.lowest[axis]).min(self.highest[axis]);
        }
        *position = wrapped;
        fits
    }
}
