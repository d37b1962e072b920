//! `exp`, `ln`, `powf`, `sin` and `cos` from operations that IEEE 754 fixes, so with the same bits on every back end.
//!
//! A pair of floats stands for their exact sum.

use super::divisor::high_product;
use crate::helper;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// What the `f64` of each lacks.
const LN_2_REST: f64 = 2.3190468138462996e-17;
const TWO_THIRDS_REST: f64 = 3.700743415417188e-17;
const FRAC_PI_2_REST: [f64; 2] = [6.123233995736766e-17, -1.4973849048591698e-33];

/// The bits of 2 / pi, after a word for those before the point.
const FRAC_2_PI_BITS: [u64; 21] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
    0xf0cf_bc20_9af4_361d,
];

/// Adding it rounds to an integer, which then is in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `1 / first!`, `sign / (first + step)!` and so on.
const fn taylor<const N: usize>(first: u64, step: u64, sign: f64) -> [f64; N] {
    let (mut terms, mut k, mut n, mut factorial) = ([0.0; N], 0, 1, 1.0);
    while k < N {
        factorial *= n as f64;
        if n == first + step * k as u64 {
            (terms[k], factorial, k) = (1.0 / factorial, sign * factorial, k + 1);
        }
        n += 1;
    }
    terms
}

const EXP_TERMS: [f64; 12] = taylor(2, 1, 1.0);
const SIN_TERMS: [f64; 8] = taylor(3, 2, -1.0);
const COS_TERMS: [f64; 7] = taylor(4, 2, -1.0);
const ATANH_TERMS: [f64; 11] = {
    let (mut terms, mut k) = ([0.0; 11], 0);
    while k < 11 {
        (terms[k], k) = (2.0 / (2 * k + 5) as f64, k + 1);
    }
    terms
};

#[helper]
fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    let mut sum = terms[N - 1];
    for k in 1..N {
        sum = sum.mul_add(x, terms[N - 1 - k]);
    }
    sum
}

/// Exact if the first is 0, or not the smaller in size.
#[helper]
fn sum_of(larger: f64, smaller: f64) -> (f64, f64) {
    (larger + smaller, larger - (larger + smaller) + smaller)
}

#[helper]
fn product_of(left: (f64, f64), right: (f64, f64)) -> (f64, f64) {
    let high = left.0 * right.0;
    (high, left.0.mul_add(right.0, -high) + (left.0 * right.1 + left.1 * right.0))
}

#[helper]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[helper]
pub(super) fn exp(high: f64, low: f64) -> f64 {
    let (x, low) = if high.abs() > 750.0 { (750_f64.copysign(high), 0.0) } else { (high, low) };
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let (twos, exponent) = (rounded - ROUNDER, rounded.to_bits() as i32);
    let (r, r_low) = sum_of(twos.mul_add(-LN_2, x), twos.mul_add(-LN_2_REST, low));
    let (start, start_low) = sum_of(1.0, r);
    let mantissa = start + (r * r).mul_add(polynomial(EXP_TERMS, r), r_low.mul_add(start, start_low));
    // One factor could not reach the subnormal numbers, or infinity.
    mantissa * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1))
}

/// To about 64 bits, which `powf` needs. It is `2 atanh(s)` for the mantissa's `s = (m - 1) / (m + 1)`.
#[helper]
pub(super) fn ln(x: f64) -> (f64, f64) {
    let (bits, bias) = if x < f64::MIN_POSITIVE { ((x * power_of_two(54)).to_bits(), 54) } else { (x.to_bits(), 0) };
    let exponent = (bits - FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let mantissa = f64::from_bits(bits - ((exponent as u64) << 52));
    let (above, above_low) = sum_of(1.0, mantissa);
    let inverse = 1.0 / above;
    let quotient = (mantissa - 1.0) * inverse;
    let s = (quotient, (quotient.mul_add(-above, mantissa - 1.0) - quotient * above_low) * inverse);
    let square = product_of(s, s);
    let (series, series_low) = sum_of(2.0 / 3.0, (square.0 + square.1) * polynomial(ATANH_TERMS, square.0));
    let rest = product_of(product_of(square, s), (series, series_low + TWO_THIRDS_REST));
    let (near_one, whole) =
        (sum_of(2.0 * s.0, rest.0), product_of(((exponent as i32 - bias) as f64, 0.0), (LN_2, LN_2_REST)));
    let (high, low) = sum_of(whole.0, near_one.0);
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if x > 0.0 && x < f64::INFINITY {
        sum_of(high, low + (near_one.1 + (rest.1 + 2.0 * s.1) + whole.1))
    } else {
        (special, 0.0)
    }
}

#[helper]
pub(super) fn powf(x: f64, y: f64) -> f64 {
    let ((high, low), is_integer) = (product_of(ln(x.abs()), (y, 0.0)), y.floor() == y);
    let size = if y == 0.0 || x == 1.0 || x == -1.0 && is_integer { 1.0 } else { exp(high, low) };
    if is_integer && (0.5 * y).floor() != 0.5 * y {
        size.copysign(x)
    } else if !is_integer && x < 0.0 && x > f64::NEG_INFINITY {
        f64::NAN
    } else {
        size
    }
}

#[helper]
fn bits_of_frac_2_pi(first: usize) -> u64 {
    FRAC_2_PI_BITS[first / 64] << (first % 64) | FRAC_2_PI_BITS[first / 64 + 1] >> 1 >> (63 - first % 64)
}

/// The nearest count of right angles, modulo 4, and what is left over. Payne and Hanek's way, for a large angle, takes just the
/// bits of 2 / pi that matter at its exponent.
#[helper]
fn reduce_large(x: f64) -> (u32, (f64, f64)) {
    let (mantissa, first) = (x.to_bits() & ((1 << 52) - 1) | 1 << 52, (x.to_bits() >> 52) as usize - 1013);
    let words = [bits_of_frac_2_pi(first), bits_of_frac_2_pi(first + 64), bits_of_frac_2_pi(first + 128)];
    let middle = mantissa * words[1] + high_product(mantissa, words[2]);
    let top = mantissa * words[0] + high_product(mantissa, words[1]) + (middle < mantissa * words[1]) as u64;
    let (fraction, more) = ((top << 2 | middle >> 62) as i64, middle << 2);
    let second = ((fraction as u64 & 0x7ff) << 42 | more >> 22) as f64 * power_of_two(-106);
    let (high, low) = sum_of((fraction >> 11) as f64 * power_of_two(-53), second);
    let turn = sum_of(high, low + (more & ((1 << 22) - 1)) as f64 * power_of_two(-128));
    (((top + (1 << 61)) >> 62) as u32, product_of(turn, (FRAC_PI_2, FRAC_PI_2_REST[0])))
}

#[helper]
fn reduce(x: f64) -> (u32, (f64, f64)) {
    if x > 1e9 && x < f64::INFINITY {
        return reduce_large(x);
    }
    let rounded = x.mul_add(FRAC_2_PI, ROUNDER);
    let angles = rounded - ROUNDER;
    let (rough, excess) =
        (angles.mul_add(-FRAC_PI_2, x), product_of((-angles, 0.0), (FRAC_PI_2_REST[0], FRAC_PI_2_REST[1])));
    // The first is a multiple of the last place of the second, which makes this sum exact too.
    let (high, low) = sum_of(rough, excess.0);
    (rounded.to_bits() as u32, (high, low + excess.1))
}

/// The sine of an angle that is not negative, plus some right angles.
#[helper]
fn sine(x: f64, right_angles: u32) -> f64 {
    let (counted, (r, low)) = reduce(x);
    let (quadrant, square) = (counted + right_angles, r * r);
    let (start, start_low) = sum_of(1.0, -0.5 * square);
    let sine = r + (-r * square).mul_add(polynomial(SIN_TERMS, square), low * start);
    let cosine = start + (square * square).mul_add(polynomial(COS_TERMS, square), start_low - r * low);
    let size = if quadrant & 1 == 0 { sine } else { cosine };
    if quadrant & 2 == 0 { size } else { -size }
}

#[helper]
pub(super) fn sin(x: f64) -> f64 {
    sine(x.abs(), 0) * 1_f64.copysign(x)
}

#[helper]
pub(super) fn cos(x: f64) -> f64 {
    sine(x.abs(), 1)
}
