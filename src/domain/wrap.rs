//! Brings a position back into a periodic box.
//!
//! Subtracting whole edges is not enough, since rounding can leave the result on the upper face or just below the lower
//! one. In an upright box it is therefore clamped to values of its own type that are known to be inside.

use super::{Geometry, lift, lower};
use crate::math::{Real, VecN};
use corpuscle_macros::{Aggregate, helper};

/// A position that is this many edges from the box, or not a number, comes from a run that has blown up.
const MAX_EDGES_AWAY: f64 = 1e9;

/// What keeps a stored position inside the box despite its rounding.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct WrapLimits<R: Real, const D: usize> {
    lowest: VecN<R, D>,
    highest: VecN<R, D>,
    /// How far outside an open face a position may be.
    slack: f64,
}

/// Where a position is, as seen from the box.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Whereabouts {
    /// How many of each edge must be subtracted to wrap it.
    pub turns: [i32; 3],
    /// Whether it is a number, and near enough to be wrapped.
    pub is_usable: bool,
    /// Whether it is inside the open faces.
    pub is_inside: bool,
}

/// Goes from `face` in small steps, and returns the first value that is inside the box once it is rounded to `R`.
fn first_inside<R: Real>(face: f64, step: f64, is_inside: impl Fn(f64) -> bool) -> R {
    const MAX_STEPS: u32 = 16;
    let mut rounded = (0..MAX_STEPS).map(|steps| R::of(face + step * f64::from(steps)));
    rounded.find(|x| is_inside(x.to_f64())).unwrap_or(R::of(face))
}

impl<R: Real, const D: usize> WrapLimits<R, D> {
    pub fn of(geometry: &Geometry) -> Self {
        let mut lowest = VecN::splat(R::LOWEST);
        let mut highest = VecN::splat(R::HIGHEST);
        for axis in (0..D).filter(|&axis| geometry.periodic[axis] && geometry.is_upright()) {
            let length = geometry.heights[axis];
            let low = geometry.origin[axis];
            let high = low + length;
            let step_at = |face: f64| 0.25 * R::EPSILON.to_f64() * face.abs().max(length);
            lowest[axis] = first_inside(low, step_at(low), |x| x >= low);
            highest[axis] = first_inside(high, -step_at(high), |x| x < high && x - low < length);
        }
        Self { lowest, highest, slack: geometry.rounding::<R>() }
    }

    /// A quick test, for an upright box only, that `wrap` has nothing to do.
    pub fn contains(&self, position: VecN<R, D>) -> bool {
        let mut inside = true;
        for axis in 0..D {
            inside &= (self.lowest[axis] <= position[axis]) & (position[axis] <= self.highest[axis]);
        }
        inside
    }
}

#[helper]
impl<R: Real, const D: usize> WrapLimits<R, D> {
    pub fn locate(&self, geometry: &Geometry, position: VecN<R, D>) -> Whereabouts {
        let fraction = geometry.fraction(lift(position));
        let mut turns = [0; 3];
        let mut is_usable = true;
        let mut is_inside = true;
        for axis in 0..D {
            is_usable &= fraction[axis].abs() < MAX_EDGES_AWAY;
            if geometry.periodic[axis] {
                turns[axis] = fraction[axis].floor() as i32;
            } else {
                is_inside &= (fraction[axis] - 0.5).abs() <= 0.5 + self.slack / geometry.heights[axis];
            }
        }
        Whereabouts { turns, is_usable, is_inside }
    }

    /// Wraps a position if it is outside the box, and returns where it was. One that is of no use stays as it is.
    pub fn bring_inside(&self, geometry: &Geometry, position: &mut VecN<R, D>, image: &mut [i32; 3]) -> Whereabouts {
        let mut found = self.locate(geometry, *position);
        if found.is_usable && (found.turns[0] | found.turns[1] | found.turns[2]) != 0 {
            let mut wrapped = *position;
            let mut its_image = *image;
            found.is_usable = self.wrap(geometry, found.turns, &mut wrapped, &mut its_image);
            if found.is_usable {
                *position = wrapped;
                *image = its_image;
            }
        }
        found
    }

    /// Subtracts so many of each edge from the position, and adds their count to its image. Returns false if the image
    /// overflows, and both are then of no use.
    pub fn wrap(&self, geometry: &Geometry, turns: [i32; 3], position: &mut VecN<R, D>, image: &mut [i32; 3]) -> bool {
        let mut wrapped = lower::<R, D>(lift(*position) - geometry.shift(turns));
        let mut image_fits = true;
        for axis in 0..D {
            image_fits &= (image[axis] as i64 + turns[axis] as i64).abs() < i32::MAX as i64;
            image[axis] += turns[axis];
            wrapped[axis] = wrapped[axis].max(self.lowest[axis]).min(self.highest[axis]);
        }
        *position = wrapped;
        image_fits
    }
}
