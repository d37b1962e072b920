//! `exp`, `ln` and `powf`.

use super::double_double::{DoubleDouble, FRACTION_BITS, ROUNDER, power_of_two};
use super::series::{ATANH_TERMS, EXP_TERMS, polynomial};
use corpuscle_macros::helper;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// What the `f64` of ln 2 lacks.
const LN_2_LOW: f64 = 2.3190468138462996e-17;
/// What the `f64` of 2 / 3 lacks.
const TWO_THIRDS_LOW: f64 = 3.700743415417188e-17;

/// Beyond this size of its argument, `exp` is 0 or infinite.
const EXP_LIMIT: f64 = 750.0;

/// Any subnormal number times 2 to this power is normal.
const SUBNORMAL_SHIFT: i32 = 54;

#[helper]
pub fn exp(x: f64) -> f64 {
    exp_of_precise(DoubleDouble::of(x))
}

/// Splits `x` into `n ln 2 + r` with `|r| <= ln 2 / 2`, so that the result is `2^n exp(r)`.
#[helper]
fn exp_of_precise(x: DoubleDouble) -> f64 {
    let x = if x.high.abs() > EXP_LIMIT { DoubleDouble::of(EXP_LIMIT.copysign(x.high)) } else { x };
    let rounded = x.high.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let exponent = rounded.to_bits() as i32;
    let r = DoubleDouble::sum(n.mul_add(-LN_2, x.high), n.mul_add(-LN_2_LOW, x.low));

    // The small terms are added up first, so that only the last sum loses a bit that matters.
    let one_plus_r = DoubleDouble::sum(1.0, r.high);
    let correction = r.low.mul_add(one_plus_r.high, one_plus_r.low);
    let mantissa = one_plus_r.high + (r.high * r.high).mul_add(polynomial(EXP_TERMS, r.high), correction);

    // One factor could not reach the subnormal numbers, or infinity.
    let half = exponent >> 1;
    mantissa * power_of_two(half) * power_of_two(exponent - half)
}

#[helper]
pub fn ln(x: f64) -> f64 {
    precise_ln(x).high
}

/// The logarithm to about 64 bits, which `powf` needs.
///
/// It splits `x` into `2^n m` with `m` between `1 / sqrt(2)` and `sqrt(2)`. Then `ln m = 2 atanh(s)` for
/// `s = (m - 1) / (m + 1)`, whose series converges fast.
#[helper]
fn precise_ln(x: f64) -> DoubleDouble {
    let is_subnormal = x < f64::MIN_POSITIVE;
    let bits = if is_subnormal { (x * power_of_two(SUBNORMAL_SHIFT)).to_bits() } else { x.to_bits() };
    let shift = if is_subnormal { SUBNORMAL_SHIFT } else { 0 };
    let exponent = (bits - FRAC_1_SQRT_2.to_bits()) as i64 >> FRACTION_BITS;
    let m = f64::from_bits(bits - ((exponent as u64) << FRACTION_BITS));

    let m_plus_one = DoubleDouble::sum(1.0, m);
    let inverse = 1.0 / m_plus_one.high;
    let quotient = (m - 1.0) * inverse;
    let remainder = quotient.mul_add(-m_plus_one.high, m - 1.0) - quotient * m_plus_one.low;
    let s = DoubleDouble { high: quotient, low: remainder * inverse };

    // `2 atanh(s)` is `2 s + s^3 * series`.
    let square = s.times(s);
    let mut series = DoubleDouble::sum(2.0 / 3.0, (square.high + square.low) * polynomial(ATANH_TERMS, square.high));
    series.low += TWO_THIRDS_LOW;
    let tail = square.times(s).times(series);
    let ln_m = DoubleDouble::sum(2.0 * s.high, tail.high);

    let n = (exponent as i32 - shift) as f64;
    let n_ln_2 = DoubleDouble::of(n).times(DoubleDouble { high: LN_2, low: LN_2_LOW });
    let total = DoubleDouble::sum(n_ln_2.high, ln_m.high);
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if x > 0.0 && x < f64::INFINITY {
        let low_parts = ln_m.low + (tail.low + 2.0 * s.low) + n_ln_2.low;
        DoubleDouble::sum(total.high, total.low + low_parts)
    } else {
        DoubleDouble::of(special)
    }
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
