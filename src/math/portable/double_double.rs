//! Arithmetic with twice the bits of a float.

use crate::math::real::Real;
use corpuscle_macros::{Data, helper};

/// The exact sum of two floats, of which `low` is a small correction.
#[derive(Clone, Copy, Data)]
pub struct DoubleDouble<R = f64> {
    pub high: R,
    pub low: R,
}

#[helper]
impl<R: Real> DoubleDouble<R> {
    pub fn of(value: R) -> Self {
        Self { high: value, low: R::ZERO }
    }

    /// The nearest pair in this precision.
    pub fn nearest(value: DoubleDouble) -> Self {
        let high = R::of(value.high);
        Self { high, low: R::of(value.high - high.to_f64() + value.low) }
    }

    /// The rounded sum, and what the rounding has lost. That is exact if `larger` is 0, or not the smaller in size.
    pub fn sum(larger: R, smaller: R) -> Self {
        let high = larger + smaller;
        Self { high, low: larger - high + smaller }
    }

    /// Does what `sum` does, whichever number is the larger.
    pub fn unordered_sum(first: R, second: R) -> Self {
        let high = first + second;
        let share_of_second = high - first;
        Self { high, low: (first - (high - share_of_second)) + (second - share_of_second) }
    }

    /// The same number with `low` below the last place of `high`, as products and quotients need it.
    pub fn normalized(self) -> Self {
        Self::sum(self.high, self.low)
    }

    pub fn rounded(self) -> R {
        self.high + self.low
    }

    /// The product, without that of the two low parts.
    pub fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let rounding_error = self.high.mul_add(other.high, -high);
        Self { high, low: rounding_error + (self.high * other.low + self.low * other.high) }
    }

    pub fn over(self, divisor: Self) -> Self {
        self.over_with_inverse(divisor, divisor.high.recip())
    }

    /// The quotient, given one over the divisor to within a few ulp.
    pub fn over_with_inverse(self, divisor: Self, inverse: R) -> Self {
        let high = self.high * inverse;
        let remainder = (-high).mul_add(divisor.low, (-high).mul_add(divisor.high, self.high) + self.low);
        Self { high, low: remainder * inverse }
    }
}
