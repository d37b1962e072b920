//! The methods of integers in kernels. They have std's names, so only generated code imports the trait.

use super::number::{Number, power};
use corpuscle_macros::helper;

/// Each method means what std's does, except that it wraps where that would overflow.
#[helper]
#[allow(missing_docs)]
pub trait Integer: Number {
    fn count_ones(self) -> u32;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;

    fn min(self, other: Self) -> Self {
        self.lesser(other)
    }

    fn max(self, other: Self) -> Self {
        self.greater(other)
    }

    fn clamp(self, low: Self, high: Self) -> Self {
        assert!(low <= high, "the bounds of `clamp` are {low} and {high}, which are not in order");
        self.greater(low).lesser(high)
    }

    fn abs(self) -> Self {
        if self < Self::ZERO { Self::ZERO - self } else { self }
    }

    fn signum(self) -> Self {
        if self < Self::ZERO { Self::ZERO - Self::ONE } else { self.lesser(Self::ONE) }
    }

    fn pow(self, exponent: u32) -> Self {
        power(self, exponent)
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if remainder < Self::ZERO { remainder + divisor.abs() } else { remainder }
    }

    fn div_euclid(self, divisor: Self) -> Self {
        if self % divisor < Self::ZERO { self / divisor - divisor.signum() } else { self / divisor }
    }

    fn div_ceil(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        let is_rounded_down = remainder != Self::ZERO && (remainder < Self::ZERO) == (divisor < Self::ZERO);
        if is_rounded_down { self / divisor + Self::ONE } else { self / divisor }
    }

    fn wrapping_add(self, other: Self) -> Self {
        self + other
    }

    fn wrapping_sub(self, other: Self) -> Self {
        self - other
    }

    fn wrapping_mul(self, other: Self) -> Self {
        self * other
    }
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Integer for $ty {
            #[unsafe_cuda("return __popcll(u64(self) << (64 - 8 * sizeof self));")]
            fn count_ones(self) -> u32 {
                $ty::count_ones(self)
            }

            #[unsafe_cuda("return self == 0 ? 8 * sizeof self : __clzll(u64(self) << (64 - 8 * sizeof self));")]
            fn leading_zeros(self) -> u32 {
                $ty::leading_zeros(self)
            }

            #[unsafe_cuda("return self == 0 ? 8 * sizeof self : sizeof self == 8 ? __ffsll(self) - 1 : __ffs(self) - 1;")]
            fn trailing_zeros(self) -> u32 {
                $ty::trailing_zeros(self)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
