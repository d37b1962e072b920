//! What integers and floats share.

use crate::kernel::aggregate::Whole;
use crate::kernel::language::Comparable;
use crate::kernel::message::Show;
use crate::kernel::operators::{Binary, op};
use crate::{Planar, Reduce, helper};
use std::fmt::{Debug, Display};
use std::ops::{Add, Div, Mul, Rem, Sub};

/// An integer or a float, for kernels that are generic over both.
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
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The value below all others: minus infinity for a float.
    const LOWEST: Self;
    /// The value above all others: infinity for a float.
    const HIGHEST: Self;

    /// What `min` means in kernels: NaN if either is, and the same for either order of -0.0 and 0.0.
    fn lesser(self, other: Self) -> Self;
    /// What `max` means in kernels: NaN if either is, and the same for either order of -0.0 and 0.0.
    fn greater(self, other: Self) -> Self;
    /// An integer with the same order, which for floats is that of `total_cmp`.
    #[doc(hidden)]
    fn sort_key(self) -> u64;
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
                let tie = $ty::from_bits(self.to_bits() | other.to_bits());
                let rest = if self == other { tie } else { Self::NAN };
                if self < other { self } else if other < self { other } else { rest }
            }

            fn greater(self, other: Self) -> Self {
                let tie = $ty::from_bits(self.to_bits() & other.to_bits());
                let rest = if self == other { tie } else { Self::NAN };
                if self > other { self } else if other > self { other } else { rest }
            }

            fn sort_key(self) -> u64 {
                let sign = (-0.0 as $ty).to_bits();
                (if self.to_bits() & sign == 0 { self.to_bits() | sign } else { !self.to_bits() }) as u64
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
floats!(f32 f64);

/// `From` between numbers, for kernels. It has std's name, so only generated code imports it.
#[helper]
#[allow(missing_docs)]
pub trait Widen<T: Planar<Scalar = T> + Copy>: Number {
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
