//! What integers and floats share.

use crate::kernel::language::Comparable;
use crate::kernel::message::Show;
use crate::kernel::operators::{Binary, op};
use crate::kernel::primitives::Planar;
use crate::kernel::reduce::Reduce;
use crate::kernel::view::Whole;
use corpuscle_macros::helper;
use std::fmt::{Debug, Display};
use std::ops::{Add, Div, Mul, Rem, Sub};

/// An integer or a float, for kernels that are generic over both.
///
/// ```
/// use corpuscle::{Number, Vector, kernel};
///
/// #[kernel]
/// fn positive_part<T: Number>(value: &T) -> T {
///     value.greater(T::ZERO)
/// }
///
/// assert_eq!(Vector::from(vec![2, -5, 1]).reduce(positive_part())?, 3);
/// assert_eq!(Vector::from(vec![0.5, -5.0]).reduce(positive_part())?, 0.5);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[helper]
pub trait Number:
    Reduce
    + Whole
    + Planar<Scalar = Self>
    + Show
    + Comparable
    + PartialOrd
    + Default
    + Debug
    + Display
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Binary<op::Add, Self, Output = Self>
    + Binary<op::Sub, Self, Output = Self>
    + Binary<op::Mul, Self, Output = Self>
    + Binary<op::Div, Self, Output = Self>
    + Binary<op::Rem, Self, Output = Self>
{
    /// The number 0.
    const ZERO: Self;
    /// The number 1.
    const ONE: Self;
    /// The value below all others: minus infinity for a float.
    const LOWEST: Self;
    /// The value above all others: infinity for a float.
    const HIGHEST: Self;

    /// The smaller of two values, which is what `min` means in kernels. It is NaN if either is, and -0.0 is below 0.0.
    fn lesser(self, other: Self) -> Self;

    /// The larger of two values, which is what `max` means in kernels. It is NaN if either is, and 0.0 is above -0.0.
    fn greater(self, other: Self) -> Self;

    /// An integer with the same order, which for floats is that of `total_cmp`.
    #[doc(hidden)]
    fn sort_key(self) -> u64;
}

/// Raises a number to a power by repeated squaring.
#[helper]
pub(super) fn power<T: Number>(base: T, exponent: u32) -> T {
    let mut result = T::ONE;
    let mut square = base;
    let mut bits_left = exponent;
    while bits_left != 0 {
        if bits_left & 1 != 0 {
            result = result * square;
        }
        square = square * square;
        bits_left >>= 1;
    }
    result
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            fn lesser(self, other: Self) -> Self {
                if other < self { other } else { self }
            }

            fn greater(self, other: Self) -> Self {
                if other > self { other } else { self }
            }

            fn sort_key(self) -> u64 {
                self as u64 - Self::MIN as u64
            }
        }
    )*};
}

macro_rules! floats {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Number for $ty {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            fn lesser(self, other: Self) -> Self {
                // Equal values differ at most in the sign of zero.
                let tie = $ty::from_bits(self.to_bits() | other.to_bits());
                let tie_or_nan = if self == other { tie } else { Self::NAN };
                if self < other { self } else if other < self { other } else { tie_or_nan }
            }

            fn greater(self, other: Self) -> Self {
                let tie = $ty::from_bits(self.to_bits() & other.to_bits());
                let tie_or_nan = if self == other { tie } else { Self::NAN };
                if self > other { self } else if other > self { other } else { tie_or_nan }
            }

            fn sort_key(self) -> u64 {
                let sign = (-0.0 as $ty).to_bits();
                let bits = self.to_bits();
                // Positive values move above the negative ones, whose order is reversed.
                let key = if bits & sign == 0 { bits | sign } else { !bits };
                key as u64
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
floats!(f32 f64);

/// `From` between numbers, for kernels. Its method has std's name, so only generated code imports it.
#[helper]
pub trait Widen<T: Planar<Scalar = T> + Copy>: Number {
    /// Converts without loss.
    fn from(value: T) -> Self;
}

macro_rules! widen {
    ($($ty:ident)*) => {$(
        #[helper]
        impl<T: Planar<Scalar = T> + Copy + Into<$ty>> Widen<T> for $ty {
            #[unsafe_cuda("return $0(value);")]
            fn from(value: T) -> Self {
                value.into()
            }
        }
    )*};
}

widen!(u8 u16 u32 u64 usize i16 i32 i64 isize f32 f64);
