//! Division by a number that is fixed before a launch, as one multiplication.
//!
//! For a divisor `d` with `2^(shift - 1) < d <= 2^shift`, the reciprocal `2^(63 + shift) / d` is rounded up to 64 bits. Its
//! excess is below 1, so it adds less than `1 / d` to any quotient of a dividend below 2^63, which never changes the
//! whole part.

use corpuscle_macros::{Aggregate, helper};

/// A divisor for dividends below 2^63.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Divisor {
    value: usize,
    reciprocal: u64,
    shift: u32,
}

impl Divisor {
    /// The value must be from 1 to 2^63.
    pub fn new(value: usize) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        let reciprocal = (1u128 << (63 + shift)).div_ceil(value as u128) as u64;
        Self { value, reciprocal, shift }
    }
}

/// The upper 64 bits of a product.
#[helper]
#[unsafe_cuda("return __umul64hi(left, right);")]
pub(super) fn high_product(left: u64, right: u64) -> u64 {
    ((u128::from(left) * u128::from(right)) >> 64) as u64
}

#[helper]
impl Divisor {
    pub fn value(self) -> usize {
        self.value
    }

    /// Returns the quotient and the remainder.
    pub fn divide(self, dividend: usize) -> (usize, usize) {
        let quotient = (high_product(2 * dividend as u64, self.reciprocal) >> self.shift) as usize;
        (quotient, dividend - quotient * self.value)
    }

    /// Does the same in fewer instructions, for a divisor of at most 2^32.
    pub fn divide_short(self, dividend: u32) -> (u32, u32) {
        let by_upper_half = dividend as u64 * (self.reciprocal >> 32);
        let by_lower_half = dividend as u64 * (self.reciprocal as u32 as u64);
        let quotient = ((by_upper_half + (by_lower_half >> 32)) >> (31 + self.shift)) as u32;
        (quotient, dividend - quotient * self.value as u32)
    }
}

#[test]
fn it_divides_as_the_operator_does() {
    let numbers =
        || (0..63).flat_map(|power| [(1usize << power) + 1, 1 << power, (2 << power) - 1, 3usize.pow(power % 39)]);
    for (divisor, dividend) in numbers().flat_map(|divisor| numbers().map(move |dividend| (divisor, dividend))) {
        assert_eq!(Divisor::new(divisor).divide(dividend), (dividend / divisor, dividend % divisor));
        if let (Ok(short), Ok(by)) = (u32::try_from(dividend), u32::try_from(divisor)) {
            assert_eq!(Divisor::new(divisor).divide_short(short), (short / by, short % by));
        }
    }
}
