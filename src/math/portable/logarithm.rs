//! `ln`, `ln_1p`, `log2` and `log10`.

use super::double_double::DoubleDouble;
use super::layout::Binade;
use super::series::ATANH;
use crate::math::real::Real;
use corpuscle_macros::helper;
use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

pub const PRECISE_LN_2: DoubleDouble = DoubleDouble { high: LN_2, low: 2.3190468138462996e-17 };
const PRECISE_LOG2_E: DoubleDouble = DoubleDouble { high: LOG2_E, low: 2.0355273740931033e-17 };
const PRECISE_LOG10_E: DoubleDouble = DoubleDouble { high: LOG10_E, low: 1.098319650216765e-17 };
const TWO_THIRDS: DoubleDouble = DoubleDouble { high: 2.0 / 3.0, low: 3.700743415417188e-17 };

#[helper]
pub fn ln(x: f64) -> f64 {
    precise_ln(x).high
}

#[helper]
pub fn log2<R: Real>(x: R) -> R {
    scaled_ln(x, PRECISE_LOG2_E)
}

#[helper]
pub fn log10<R: Real>(x: R) -> R {
    scaled_ln(x, PRECISE_LOG10_E)
}

/// It rounds once, so the powers of the base give whole numbers.
#[helper]
fn scaled_ln<R: Real>(x: R, factor: DoubleDouble) -> R {
    let natural = precise_ln(x);
    let scaled = natural.times(DoubleDouble::<R>::nearest(factor)).rounded();
    if natural.high.is_finite() { scaled } else { natural.high }
}

#[helper]
pub fn ln_1p<R: Real>(x: R) -> R {
    let sum = DoubleDouble::unordered_sum(R::ONE, x);
    let logarithm = precise_ln(sum.high);
    // What the sum has lost comes back times the slope of the logarithm.
    let corrected = logarithm.high + (logarithm.low + sum.low / sum.high);
    if logarithm.high.is_finite() { corrected.copysign(x) } else { logarithm.high }
}

/// The logarithm, in `f64` to about 64 bits, which `powf` needs.
///
/// It splits `x` into `2^n m` with `m` between `1 / sqrt(2)` and `sqrt(2)`. Then `ln m = 2 atanh(s)` for
/// `s = (m - 1) / (m + 1)`, whose series converges fast.
#[helper]
pub fn precise_ln<R: Real>(x: R) -> DoubleDouble<R> {
    let binade = Binade::of(x);
    let m = binade.mantissa;
    let m_plus_one = DoubleDouble::sum(R::ONE, m);
    let inverse = m_plus_one.high.recip();
    let quotient = (m - R::ONE) * inverse;
    let remainder = quotient.mul_add(-m_plus_one.high, m - R::ONE) - quotient * m_plus_one.low;
    let s = DoubleDouble { high: quotient, low: remainder * inverse };

    // `2 atanh(s)` is `2 s + s^3 * series`.
    let two = R::of(2.0);
    let two_thirds = DoubleDouble::<R>::nearest(TWO_THIRDS);
    let square = s.times(s);
    let mut series = DoubleDouble::sum(two_thirds.high, square.rounded() * ATANH.at(square.high));
    series.low += two_thirds.low;
    let tail = square.times(s).times(series);
    let ln_m = DoubleDouble::sum(two * s.high, tail.high);

    let n = R::of(binade.exponent as f64);
    let n_ln_2 = DoubleDouble::of(n).times(DoubleDouble::<R>::nearest(PRECISE_LN_2));
    let total = DoubleDouble::sum(n_ln_2.high, ln_m.high);
    let special = if x == R::ZERO {
        R::LOWEST
    } else if x > R::ZERO {
        x
    } else {
        R::of(f64::NAN)
    };
    if x > R::ZERO && x < R::HIGHEST {
        let low_parts = ln_m.low + (tail.low + two * s.low) + n_ln_2.low;
        DoubleDouble::sum(total.high, total.low + low_parts)
    } else {
        DoubleDouble::of(special)
    }
}
