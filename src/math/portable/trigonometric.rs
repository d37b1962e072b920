//! `sin`, `cos` and `tan`.

use super::double_double::DoubleDouble;
use super::layout::{EXPONENT_BIAS, FRACTION_BITS, Rounded, power_of_two};
use super::series::{COS, SIN};
use crate::math::divisor::high_product;
use crate::math::real::Real;
use corpuscle_macros::{Data, helper};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// What the `f64` of pi / 2 lacks.
const FRAC_PI_2_REST: DoubleDouble = DoubleDouble { high: 6.123233995736766e-17, low: -1.4973849048591698e-33 };

pub const RIGHT_ANGLE: DoubleDouble = DoubleDouble { high: FRAC_PI_2, low: FRAC_PI_2_REST.high };

/// Up to this angle, three floats hold enough bits of pi / 2.
const LARGE_ANGLE: f64 = 1e9;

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

/// An angle as the nearest count of right angles, and what is left over.
#[derive(Clone, Copy, Data)]
struct ReducedAngle {
    /// Only the two lowest bits are right, and only they matter.
    right_angles: u32,
    rest: DoubleDouble,
}

#[helper]
pub fn sin(x: f64) -> f64 {
    shifted_sine(x.abs(), 0) * 1_f64.copysign(x)
}

#[helper]
pub fn cos(x: f64) -> f64 {
    shifted_sine(x.abs(), 1)
}

#[helper]
pub fn tan<R: Real>(x: R) -> R {
    let reduced = reduce(x.abs().to_f64());
    let (sine, cosine) = sine_and_cosine(DoubleDouble::<R>::nearest(reduced.rest));
    let is_even = reduced.right_angles & 1 == 0;
    let dividend = if is_even { sine } else { cosine };
    let divisor = if is_even { cosine } else { sine };
    let size = dividend.normalized().over(divisor.normalized()).rounded();
    (if is_even { size } else { -size }) * R::ONE.copysign(x)
}

/// The sine of an angle that is not negative, plus some right angles.
#[helper]
fn shifted_sine(x: f64, right_angles: u32) -> f64 {
    // With no branch before it, the sine and the cosine of one angle share this work.
    let usual = sine_of_reduced(reduce_moderate(x), right_angles);
    if is_large(x) { sine_of_reduced(reduce_large(x), right_angles) } else { usual }
}

#[helper]
fn sine_of_reduced(reduced: ReducedAngle, right_angles: u32) -> f64 {
    let quadrant = reduced.right_angles + right_angles;
    let (sine, cosine) = sine_and_cosine(reduced.rest);
    let size = if quadrant & 1 == 0 { sine.rounded() } else { cosine.rounded() };
    if quadrant & 2 == 0 { size } else { -size }
}

/// The angle is at most pi / 4 in size. The results are not normalised.
#[helper]
fn sine_and_cosine<R: Real>(r: DoubleDouble<R>) -> (DoubleDouble<R>, DoubleDouble<R>) {
    let square = r.high * r.high;
    // The first two terms of the cosine are also the slope of the sine, by which `r.low` changes it.
    let rough_cosine = DoubleDouble::sum(R::ONE, R::of(-0.5) * square);
    let rest_of_sine = (-r.high * square).mul_add(SIN.at(square), r.low * rough_cosine.high);
    let correction = rough_cosine.low - r.high * r.low;
    let rest_of_cosine = (square * square).mul_add(COS.at(square), correction);
    (DoubleDouble { high: r.high, low: rest_of_sine }, DoubleDouble { high: rough_cosine.high, low: rest_of_cosine })
}

#[helper]
fn is_large(x: f64) -> bool {
    x > LARGE_ANGLE && x < f64::INFINITY
}

/// Subtracts a multiple of pi / 2 from an angle that is not negative.
#[helper]
fn reduce(x: f64) -> ReducedAngle {
    if is_large(x) { reduce_large(x) } else { reduce_moderate(x) }
}

/// The reduction of an angle that is not large, by one part of pi / 2 at a time.
#[helper]
fn reduce_moderate(x: f64) -> ReducedAngle {
    let right_angles = Rounded::product(x, FRAC_2_PI);
    let rough = right_angles.float.mul_add(-FRAC_PI_2, x);
    let correction = DoubleDouble::of(-right_angles.float).times(FRAC_PI_2_REST);
    // `rough` is a multiple of the last place of the correction, which makes this sum exact even if it is the smaller.
    let mut rest = DoubleDouble::sum(rough, correction.high);
    rest.low += correction.low;
    ReducedAngle { right_angles: right_angles.integer as u32, rest }
}

/// The 64 bits of the table from this position on.
#[helper]
fn bits_of_frac_2_pi(first: usize) -> u64 {
    // The second word is shifted twice, since one shift could be by 64, which is too far.
    (FRAC_2_PI_BITS[first / 64] << (first % 64)) | (FRAC_2_PI_BITS[first / 64 + 1] >> 1 >> (63 - first % 64))
}

/// Payne and Hanek's reduction, which multiplies the mantissa by 2 / pi in integers.
///
/// It takes just the 192 bits of 2 / pi that matter at the angle's exponent. Those before them add whole turns, and those
/// after them too little to show. The top two bits of the product then count right angles, and the rest are a fraction
/// of one.
#[helper]
fn reduce_large(x: f64) -> ReducedAngle {
    let leading_one = const { 1u64 << FRACTION_BITS };
    let mantissa = (x.to_bits() & (leading_one - 1)) | leading_one;
    // The angle is the mantissa times a power of two. The table has 64 bits before its point, of which two are needed.
    let first = (x.to_bits() >> FRACTION_BITS) as usize - const { (EXPONENT_BIAS + FRACTION_BITS - 62) as usize };
    let words = [bits_of_frac_2_pi(first), bits_of_frac_2_pi(first + 64), bits_of_frac_2_pi(first + 128)];

    let middle = mantissa * words[1] + high_product(mantissa, words[2]);
    let carry = (middle < mantissa * words[1]) as u64;
    let top = mantissa * words[0] + high_product(mantissa, words[1]) + carry;
    let nearest_count = (top + (1 << 61)) >> 62;

    // Read with a sign, the 128 bits of the fraction count from the nearest right angle. They become three floats, of 53,
    // 53 and 22 bits.
    let upper = ((top << 2) | (middle >> 62)) as i64;
    let lower = middle << 2;
    let first_part = (upper >> 11) as f64 * power_of_two::<f64>(-53);
    let second_part = (((upper as u64 & ((1 << 11) - 1)) << 42) | (lower >> 22)) as f64 * power_of_two::<f64>(-106);
    let third_part = (lower & ((1 << 22) - 1)) as f64 * power_of_two::<f64>(-128);
    let two_parts = DoubleDouble::sum(first_part, second_part);
    let fraction = DoubleDouble::sum(two_parts.high, two_parts.low + third_part);

    ReducedAngle { right_angles: nearest_count as u32, rest: fraction.times(RIGHT_ANGLE) }
}
