//! `exp`, `exp2`, `exp_m1` and `powf`.

use super::double_double::DoubleDouble;
use super::layout::{Rounded, at_most, by_precision, power_of_two, times_power_of_two};
use super::logarithm::{PRECISE_LN_2, precise_ln};
use super::series::EXP;
use crate::math::real::Real;
use corpuscle_macros::{Data, helper};
use std::f64::consts::LOG2_E;

/// Beyond this size of its argument, `exp` is 0 or infinite.
#[helper]
pub fn exp_limit<R: Real>() -> R {
    by_precision::<R>(110.0, 750.0)
}

/// Beyond this size of `x`, one of `exp(x)` and 1 is too small to change the other.
pub const SATURATION: f64 = 40.0;

/// A value of the exponential function as `mantissa * 2^exponent`, before it is rounded or can overflow.
#[derive(Clone, Copy, Data)]
pub struct Exponential<R> {
    /// It is not normalised.
    pub mantissa: DoubleDouble<R>,
    pub exponent: i32,
}

#[helper]
impl<R: Real> Exponential<R> {
    /// Splits `x` into `n ln 2 + r` with `|r| <= ln 2 / 2`, so that the result is `2^n exp(r)`.
    ///
    /// The size of `x` must not be far above `exp_limit`.
    pub fn of(x: DoubleDouble<R>) -> Self {
        let ln_2 = DoubleDouble::<R>::nearest(PRECISE_LN_2);
        let n = Rounded::product(x.high, R::of(LOG2_E));
        let r = DoubleDouble::sum(n.float.mul_add(-ln_2.high, x.high), n.float.mul_add(-ln_2.low, x.low));
        Self::of_reduced(r, n.integer)
    }

    fn of_reduced(r: DoubleDouble<R>, exponent: i32) -> Self {
        // The small terms are added up first, so that only the last sum loses a bit that matters.
        let one_plus_r = DoubleDouble::sum(R::ONE, r.high);
        let correction = r.low.mul_add(one_plus_r.high, one_plus_r.low);
        let low = (r.high * r.high).mul_add(EXP.at(r.high), correction);
        Self { mantissa: DoubleDouble { high: one_plus_r.high, low }, exponent }
    }

    fn rounded(self) -> R {
        times_power_of_two(self.mantissa.rounded(), self.exponent)
    }

    /// The mantissa that the value has, for the same exponent, after 1 or -1 is added to it. It is not normalised.
    pub fn mantissa_plus(self, one: R) -> DoubleDouble<R> {
        // At larger exponents the 1 does not show.
        let scaled_one = one * power_of_two::<R>(-self.exponent.min(120));
        let mut sum = DoubleDouble::unordered_sum(self.mantissa.high, scaled_one);
        sum.low += self.mantissa.low;
        sum
    }
}

#[helper]
pub fn exp(x: f64) -> f64 {
    exp_of_precise(DoubleDouble::of(x))
}

#[helper]
fn exp_of_precise(x: DoubleDouble) -> f64 {
    let limit = exp_limit::<f64>();
    let x = if x.high.abs() > limit { DoubleDouble::of(limit.copysign(x.high)) } else { x };
    Exponential::of(x).rounded()
}

#[helper]
pub fn exp2<R: Real>(x: R) -> R {
    let x = at_most(x.abs(), exp_limit::<R>() * R::of(LOG2_E)).copysign(x);
    let n = Rounded::product(x, R::ONE);
    let ln_2 = DoubleDouble::<R>::nearest(PRECISE_LN_2);
    Exponential::of_reduced(DoubleDouble::of(x - n.float).times(ln_2), n.integer).rounded()
}

#[helper]
pub fn exp_m1<R: Real>(x: R) -> R {
    let limited = if x < R::of(-SATURATION) { R::of(-SATURATION) } else { at_most(x, exp_limit::<R>()) };
    let power = Exponential::of(DoubleDouble::of(limited));
    times_power_of_two(power.mantissa_plus(-R::ONE).rounded(), power.exponent).copysign(x)
}

/// Computes `exp(y ln |x|)`, with the signs and the special cases of C's `pow`.
#[helper]
pub fn powf(x: f64, y: f64) -> f64 {
    let logarithm = precise_ln(x.abs()).times(DoubleDouble::of(y));
    let is_integer = y.floor() == y;
    let size = if y == 0.0 || x == 1.0 || (x == -1.0 && is_integer) { 1.0 } else { exp_of_precise(logarithm) };
    let is_odd = is_integer && (0.5 * y).floor() != 0.5 * y;
    if is_odd {
        size.copysign(x)
    } else if !is_integer && x < 0.0 && x > f64::NEG_INFINITY {
        f64::NAN
    } else {
        size
    }
}
