//! Division by a number that is fixed before a launch, as one multiplication.

use crate::{Aggregate, helper};

/// For dividends below 2^63.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Divisor {
    value: usize,
    magic: u64,
    shift: u32,
}

impl Divisor {
    /// From 1 to 2^63.
    pub fn new(value: usize) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        Self { value, magic: (1u128 << (63 + shift)).div_ceil(value as u128) as u64, shift }
    }
}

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

    /// The quotient and the remainder.
    pub fn divide(self, dividend: usize) -> (usize, usize) {
        let quotient = (high_product(2 * dividend as u64, self.magic) >> self.shift) as usize;
        (quotient, dividend - quotient * self.value)
    }

    /// The same in fewer instructions, for a divisor of at most 2^32.
    pub fn divide_short(self, dividend: u32) -> (u32, u32) {
        let product = dividend as u64 * (self.magic >> 32) + ((dividend as u64 * (self.magic as u32 as u64)) >> 32);
        let quotient = (product >> (31 + self.shift)) as u32;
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
