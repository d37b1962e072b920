//! The exponent and the mantissa of a float of either precision.

use crate::math::real::Real;
use corpuscle_macros::{Data, helper};

/// The bits of an `f64` below those of its exponent.
pub const FRACTION_BITS: i32 = 52;
const SINGLE_FRACTION_BITS: i32 = 23;

/// The exponent field of the number 1.
pub const EXPONENT_BIAS: i32 = 1023;
const SINGLE_EXPONENT_BIAS: i32 = 127;

/// Any subnormal number times 2 to this power is normal.
const SUBNORMAL_SHIFT: i32 = 54;

pub const fn is_single<R>() -> bool {
    size_of::<R>() == size_of::<f32>()
}

/// The first number as an `f32`, or the second as an `f64`.
#[helper]
pub fn by_precision<R: Real>(single: f64, double: f64) -> R {
    R::of(if const { is_single::<R>() } { single } else { double })
}

/// The exponent must be that of a normal number: from -1022 to 1023, or from -126 to 127.
#[helper]
pub fn power_of_two<R: Real>(exponent: i32) -> R {
    if const { is_single::<R>() } {
        R::of(f32::from_bits(((SINGLE_EXPONENT_BIAS + exponent) as u32) << SINGLE_FRACTION_BITS) as f64)
    } else {
        R::of(f64::from_bits(((EXPONENT_BIAS + exponent) as u64) << FRACTION_BITS))
    }
}

/// Multiplies in two steps, since one factor could not reach the subnormal numbers, or infinity.
#[helper]
pub fn times_power_of_two<R: Real>(x: R, exponent: i32) -> R {
    let half = exponent >> 1;
    x * power_of_two::<R>(half) * power_of_two::<R>(exponent - half)
}

/// A whole number in two forms.
#[derive(Clone, Copy, Data)]
pub struct Rounded<R> {
    pub float: R,
    /// Only the lowest 32 bits of the number.
    pub integer: i32,
}

#[helper]
impl<R: Real> Rounded<R> {
    /// The whole number nearest to a product, which must be below 2^51, or 2^22 in `f32`.
    pub fn product(x: R, factor: R) -> Self {
        // Adding this pushes the fraction out of the mantissa, and leaves the whole number in its low bits.
        let rounder = R::of(1.5) / R::EPSILON;
        let sum = x.mul_add(factor, rounder);
        let integer = if const { is_single::<R>() } {
            ((sum.to_f64() as f32).to_bits() - (rounder.to_f64() as f32).to_bits()) as i32
        } else {
            sum.to_f64().to_bits() as i32
        };
        Self { float: sum - rounder, integer }
    }
}

/// A number as `mantissa * 2^exponent`, with the mantissa between `1 / sqrt(2)` and `sqrt(2)`.
#[derive(Clone, Copy, Data)]
pub struct Binade<R> {
    pub mantissa: R,
    pub exponent: i32,
}

#[helper]
impl<R: Real> Binade<R> {
    /// The result means nothing unless the number is positive and finite.
    pub fn of(x: R) -> Self {
        let is_subnormal = x < by_precision::<R>(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE);
        let normal = if is_subnormal { x * power_of_two::<R>(SUBNORMAL_SHIFT) } else { x };
        let shift = if is_subnormal { SUBNORMAL_SHIFT } else { 0 };
        if const { is_single::<R>() } {
            let bits = (normal.to_f64() as f32).to_bits();
            let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> SINGLE_FRACTION_BITS;
            let mantissa = f32::from_bits(bits - ((exponent as u32) << SINGLE_FRACTION_BITS));
            Self { mantissa: R::of(mantissa as f64), exponent: exponent - shift }
        } else {
            let bits = normal.to_f64().to_bits();
            let exponent = (bits - std::f64::consts::FRAC_1_SQRT_2.to_bits()) as i64 >> FRACTION_BITS;
            let mantissa = f64::from_bits(bits - ((exponent as u64) << FRACTION_BITS));
            Self { mantissa: R::of(mantissa), exponent: exponent as i32 - shift }
        }
    }
}

/// Limits a number from above, and keeps NaN. It is cheaper than `min`, which minds the sign of zero.
#[helper]
pub fn at_most<R: Real>(x: R, limit: R) -> R {
    if x > limit { limit } else { x }
}
