//! `cbrt` and `hypot`.

use super::fits::INVERSE_CBRT;
use super::layout::{Binade, is_single, power_of_two};
use crate::math::real::Real;
use corpuscle_macros::helper;

/// One over the cube roots of 2 and of 4.
const INVERSE_CBRT_2: f64 = 0.7937005259840998;
const INVERSE_CBRT_4: f64 = 0.6299605249474366;

/// Takes a power of 8 out of `x`, and uses Newton's method on one over the root of the rest, which needs no division.
#[helper]
pub fn cbrt<R: Real>(x: R) -> R {
    let third = R::of(1.0 / 3.0);
    let binade = Binade::of(x.abs());
    let eights = binade.exponent.div_euclid(3);
    let twos = binade.exponent - 3 * eights;
    let cube = binade.mantissa * power_of_two::<R>(twos);

    let of_twos = if twos == 0 {
        R::ONE
    } else if twos == 1 {
        R::of(INVERSE_CBRT_2)
    } else {
        R::of(INVERSE_CBRT_4)
    };
    let mut inverse = INVERSE_CBRT.at(binade.mantissa - R::ONE) * of_twos;
    if const { !is_single::<R>() } {
        let shortfall = (-cube * inverse).mul_add(inverse * inverse, R::ONE);
        inverse = (third * inverse).mul_add(shortfall, inverse);
    }

    // The last step is on the root itself. Its residual is exact enough to give perfect cubes their whole roots.
    let rough = cube * (inverse * inverse);
    let square = rough * rough;
    let excess = rough.mul_add(rough, -square).mul_add(rough, square.mul_add(rough, -cube));
    let root = excess.mul_add(-third * (inverse * inverse), rough) * power_of_two::<R>(eights);
    if x != R::ZERO && x.is_finite() { root.copysign(x) } else { x }
}

#[helper]
pub fn hypot<R: Real>(x: R, y: R) -> R {
    let is_upright = y.abs() > x.abs();
    let short = if is_upright { x.abs() } else { y.abs() };
    let long = if is_upright { y.abs() } else { x.abs() };

    // Far from 1, a power of two brings the sides to where their squares neither overflow nor underflow.
    let far = const { if is_single::<R>() { 45 } else { 450 } };
    let shift = if long > power_of_two::<R>(far) {
        -2 * far
    } else if long < power_of_two::<R>(-far) {
        2 * far
    } else {
        0
    };
    let scaled_short = short * power_of_two::<R>(shift);
    let scaled_long = long * power_of_two::<R>(shift);
    let length = scaled_long.mul_add(scaled_long, scaled_short * scaled_short).sqrt() * power_of_two::<R>(-shift);
    // An infinite side wins even over NaN.
    if x.is_infinite() || y.is_infinite() { R::HIGHEST } else { length }
}
