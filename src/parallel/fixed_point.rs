//! Floats as integers, whose sums are the same in any order.
//!
//! Terms are scaled by a power of two, so that the largest is below `1 << bits`. Each then becomes two *limbs*: its whole
//! part, and the next `bits` of its fraction. The rest of each `i64` is room for the carries.

use corpuscle_macros::helper;

/// The high limb, and then the low one.
pub(crate) type Limbs = [i64; 2];

/// In a sum with this, a float below 2^51 is rounded to a whole number, which the lowest bits then hold.
pub(crate) const ROUNDER: f64 = (3_u64 << 51) as f64;

/// The whole number in a sum with `ROUNDER`. A GPU finds it several times as fast as it rounds and casts.
#[helper]
pub(crate) fn whole_number_in(sum: f64) -> i64 {
    sum.to_bits() as i64 - const { ROUNDER.to_bits() as i64 }
}

#[helper]
fn two_to_the(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The limbs of a scaled term, each in a sum with `ROUNDER`.
#[helper]
pub(crate) fn split(term: f64, bits: i32) -> [f64; 2] {
    let high = term + ROUNDER;
    [high, (term - (high - ROUNDER)) * two_to_the(bits) + ROUNDER]
}

/// The scaled sum that the sums of limbs stand for.
#[helper]
pub(crate) fn join(sums: Limbs, bits: i32) -> f64 {
    let [high, low] = sums;
    // Carrying to the nearest leaves the smallest low limb, so that no bits are lost where the two cancel.
    let carry = (low + (1 << (bits - 1))) >> bits;
    let fraction = (low - (carry << bits)) as f64 * two_to_the(-bits);
    (high + carry) as f64 + fraction
}
