//! Arithmetic with more bits than an `f64` has.

use corpuscle_macros::{Data, helper};

/// Adding this rounds a number below 2^51 to an integer, which is then in the low bits of the sum.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// The bits of an `f64` below those of its exponent.
pub const FRACTION_BITS: i32 = 52;

/// The exponent field of the number 1.
pub const EXPONENT_BIAS: i32 = 1023;

/// The exact sum of two floats, of which `low` is a small correction.
#[derive(Clone, Copy, Data)]
pub struct DoubleDouble {
    pub high: f64,
    pub low: f64,
}

#[helper]
impl DoubleDouble {
    pub fn of(value: f64) -> Self {
        Self { high: value, low: 0.0 }
    }

    /// The rounded sum, and what the rounding has lost. That is exact if `larger` is 0, or not the smaller in size.
    pub fn sum(larger: f64, smaller: f64) -> Self {
        let high = larger + smaller;
        Self { high, low: larger - high + smaller }
    }

    /// The product, without that of the two low parts.
    pub fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let rounding_error = self.high.mul_add(other.high, -high);
        Self { high, low: rounding_error + (self.high * other.low + self.low * other.high) }
    }
}

/// The exponent must be that of a normal number: from -1022 to 1023.
#[helper]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((EXPONENT_BIAS + exponent) as u64) << FRACTION_BITS)
}
