//! `sinh`, `cosh` and `tanh`.

use super::double_double::DoubleDouble;
use super::exponential::{Exponential, SATURATION, exp_limit};
use super::layout::{at_most, power_of_two, times_power_of_two};
use crate::math::real::Real;
use corpuscle_macros::helper;

#[helper]
pub fn sinh<R: Real>(x: R) -> R {
    let size = half_sum(x.abs(), -R::ONE);
    if x * x < R::EPSILON { x } else { size.copysign(x) }
}

#[helper]
pub fn cosh<R: Real>(x: R) -> R {
    half_sum(x.abs(), R::ONE)
}

/// Computes `(exp(x) + sign * exp(-x)) / 2` for an `x` that is not negative.
#[helper]
fn half_sum<R: Real>(x: R, sign: R) -> R {
    let power = Exponential::of(DoubleDouble::of(at_most(x, exp_limit::<R>())));
    let rising = power.mantissa.normalized();
    // Both terms are in units of `2^exponent`. At larger exponents the second does not show.
    let weight = sign * power_of_two::<R>(-2 * power.exponent.min(32));
    let falling = DoubleDouble::of(weight).over(rising);
    let sum = DoubleDouble::sum(rising.high, falling.high);
    times_power_of_two(sum.high + (sum.low + (rising.low + falling.low)), power.exponent - 1)
}

/// Computes `(exp(2 x) - 1) / (exp(2 x) + 1)`.
#[helper]
pub fn tanh<R: Real>(x: R) -> R {
    let power = Exponential::of(DoubleDouble::of(at_most(R::of(2.0) * x.abs(), R::of(SATURATION))));
    let dividend = power.mantissa_plus(-R::ONE).normalized();
    let divisor = power.mantissa_plus(R::ONE).normalized();
    dividend.over(divisor).rounded().copysign(x)
}
