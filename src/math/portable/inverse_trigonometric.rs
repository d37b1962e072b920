//! `asin`, `acos` and `atan2`.

use super::double_double::DoubleDouble;
use super::fits::{ASIN, ATAN};
use super::trigonometric::RIGHT_ANGLE;
use crate::math::real::Real;
use corpuscle_macros::helper;

/// Above this tangent, an angle is measured from the diagonal. It is then above 1 / 2, where an ulp is twice as large.
const STEEP: f64 = 0.55;

/// Computes `right_angles * pi / 2 + factor * angle`, for a factor by which a product is exact.
#[helper]
fn turned<R: Real>(right_angles: R, factor: R, angle: DoubleDouble<R>) -> R {
    let right_angle = DoubleDouble::<R>::nearest(RIGHT_ANGLE);
    let high = right_angles.mul_add(right_angle.high, factor * angle.high);
    high + right_angles.mul_add(right_angle.low, factor * angle.low)
}

/// It is `asin(|x|)` up to `|x| = 1 / 2`. Above, it is `acos(|x|) / 2`, whose sine is `sqrt((1 - |x|) / 2)`.
#[helper]
fn small_arc<R: Real>(x: R) -> DoubleDouble<R> {
    let half = R::of(0.5);
    let is_small = x.abs() <= half;
    let square = if is_small { x * x } else { x.abs().mul_add(-half, half) };
    let sine = if is_small { x.abs() } else { square.sqrt() };
    DoubleDouble { high: sine, low: sine * square * ASIN.at(square) }
}

#[helper]
pub fn asin<R: Real>(x: R) -> R {
    let arc = small_arc(x);
    let size = if x.abs() <= R::of(0.5) { arc.rounded() } else { turned(R::ONE, R::of(-2.0), arc) };
    size.copysign(x)
}

#[helper]
pub fn acos<R: Real>(x: R) -> R {
    let sign = R::ONE.copysign(x);
    let is_small = x.abs() <= R::of(0.5);
    let right_angles = if is_small { R::ONE } else { R::ONE - sign };
    let factor = if is_small { -sign } else { sign + sign };
    turned(right_angles, factor, small_arc(x))
}

/// Measures the angle from the nearest axis or diagonal, with one division.
#[helper]
pub fn atan2<R: Real>(y: R, x: R) -> R {
    let half = R::of(0.5);
    let is_upright = y.abs() > x.abs();
    let short = if is_upright { x.abs() } else { y.abs() };
    let long = if is_upright { y.abs() } else { x.abs() };

    // Equality counts, since a subnormal product may round up by much, and two infinities are equal.
    let is_steep = short >= R::of(STEEP) * long && short > R::ZERO;
    // Halving keeps the sum finite, but would cost a subnormal number a bit.
    let scale = if long > R::ONE { half } else { R::ONE };
    let dividend = if is_steep { scale * (short - long) } else { short };
    let divisor = if is_steep { short.mul_add(scale, scale * long) } else { long };
    // Two zeros lie on an axis, and two infinities on a diagonal.
    let tangent = if short == long { R::ZERO } else { dividend / divisor };
    let square = tangent * tangent;
    let arc = DoubleDouble { high: tangent, low: tangent * square * ATAN.at(square) };

    let mut right_angles = if is_steep { half } else { R::ZERO };
    let mut direction = R::ONE;
    if is_upright {
        right_angles = R::ONE - right_angles;
        direction = -direction;
    }
    if R::ONE.copysign(x) < R::ZERO {
        right_angles = R::of(2.0) - right_angles;
        direction = -direction;
    }
    turned(right_angles, direction, arc).copysign(y)
}
