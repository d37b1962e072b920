//! The methods of floats in kernels.

use super::number::{Number, power};
use super::portable;
use crate::kernel::operators::{Negate, Unary, op};
use corpuscle_macros::helper;
use std::ops::{AddAssign, DivAssign, MulAssign, Neg, SubAssign};

/// Declares `Real` and implements it. The list has the methods that IEEE 754 fixes, which are std's on the CPU and CUDA's
/// on a GPU.
///
/// `#[helper]` must see every method of a trait, so the whole trait is inside the macro.
macro_rules! real {
    ($($name:ident($($argument:ident)*) $cuda:literal;)*) => {
        /// `f32` or `f64`, for kernels that are generic over the precision. Write a literal as `R::of(2.5)`.
        ///
        /// Its methods are those that kernels can call on a float. They mean what std's do, except where noted.
        ///
        /// ```
        /// use corpuscle::{Real, Vector, kernel};
        ///
        /// #[kernel]
        /// fn kinetic_energy<R: Real>(velocity: &R) -> R {
        ///     R::of(0.5) * velocity.powi(2)
        /// }
        ///
        /// assert_eq!(Vector::from(vec![3.0_f32]).reduce(kinetic_energy())?, 4.5);
        /// assert_eq!(Vector::from(vec![3.0_f64]).reduce(kinetic_energy())?, 4.5);
        /// # Ok::<(), corpuscle::Error>(())
        /// ```
        #[helper]
        pub trait Real:
            Number + Negate + Neg<Output = Self> + Unary<op::Neg, Output = Self> + AddAssign + SubAssign + MulAssign + DivAssign
        {
            /// The distance from 1 to the next value.
            const EPSILON: Self;
            /// The unsigned integer of the same size.
            type Bits: Number;

            /// The nearest value to an `f64`.
            fn of(value: f64) -> Self;
            /// The same value as an `f64`.
            fn to_f64(self) -> f64;
            /// As [`f64::to_bits`].
            fn to_bits(self) -> Self::Bits;
            /// As [`f64::from_bits`].
            fn from_bits(bits: Self::Bits) -> Self;

            $(
                #[doc = concat!("As [`f64::", stringify!($name), "`].")]
                fn $name(self $(, $argument: Self)*) -> Self;
            )*

            /// The smaller of two values, or NaN if either is NaN.
            fn min(self, other: Self) -> Self {
                self.lesser(other)
            }

            /// The larger of two values, or NaN if either is NaN.
            fn max(self, other: Self) -> Self {
                self.greater(other)
            }

            /// Computes `self.max(low).min(high)`. It is a fault if `low` is above `high`, or either is NaN.
            fn clamp(self, low: Self, high: Self) -> Self {
                assert!(low <= high, "the bounds of `clamp` are {low} and {high}, which are not in order");
                self.greater(low).lesser(high)
            }

            /// An integer power by repeated squaring, with the same bits on every back end.
            fn powi(self, exponent: i32) -> Self {
                let result = power(self, exponent.abs() as u32);
                if exponent < 0 { result.recip() } else { result }
            }

            /// As [`f64::exp`], within 2 ulp, and with the same bits on every back end.
            fn exp(self) -> Self {
                Self::of(portable::exp(self.to_f64()))
            }

            /// As [`f64::ln`], within 2 ulp, and with the same bits on every back end.
            fn ln(self) -> Self {
                Self::of(portable::ln(self.to_f64()))
            }

            /// As [`f64::powf`], within 2 ulp, and with the same bits on every back end.
            fn powf(self, exponent: Self) -> Self {
                Self::of(portable::powf(self.to_f64(), exponent.to_f64()))
            }

            /// As [`f64::sin`], within 2 ulp, and with the same bits on every back end.
            fn sin(self) -> Self {
                Self::of(portable::sin(self.to_f64()))
            }

            /// As [`f64::cos`], within 2 ulp, and with the same bits on every back end.
            fn cos(self) -> Self {
                Self::of(portable::cos(self.to_f64()))
            }

            /// As [`f64::tan`], within 2 ulp, and with the same bits on every back end.
            fn tan(self) -> Self {
                portable::tan(self)
            }

            /// As [`f64::asin`], within 2 ulp, and with the same bits on every back end.
            fn asin(self) -> Self {
                portable::asin(self)
            }

            /// As [`f64::acos`], within 2 ulp, and with the same bits on every back end.
            fn acos(self) -> Self {
                portable::acos(self)
            }

            /// As [`f64::atan`], within 2 ulp, and with the same bits on every back end.
            fn atan(self) -> Self {
                portable::atan2(self, Self::ONE)
            }

            /// As [`f64::atan2`], within 2 ulp, and with the same bits on every back end.
            fn atan2(self, other: Self) -> Self {
                portable::atan2(self, other)
            }

            /// As [`f64::sinh`], within 2 ulp, and with the same bits on every back end.
            fn sinh(self) -> Self {
                portable::sinh(self)
            }

            /// As [`f64::cosh`], within 2 ulp, and with the same bits on every back end.
            fn cosh(self) -> Self {
                portable::cosh(self)
            }

            /// As [`f64::tanh`], within 2 ulp, and with the same bits on every back end.
            fn tanh(self) -> Self {
                portable::tanh(self)
            }

            /// As [`f64::exp2`], within 2 ulp, and with the same bits on every back end.
            fn exp2(self) -> Self {
                portable::exp2(self)
            }

            /// As [`f64::exp_m1`], within 2 ulp, and with the same bits on every back end.
            fn exp_m1(self) -> Self {
                portable::exp_m1(self)
            }

            /// As [`f64::ln_1p`], within 2 ulp, and with the same bits on every back end.
            fn ln_1p(self) -> Self {
                portable::ln_1p(self)
            }

            /// As [`f64::log2`], within 2 ulp, and with the same bits on every back end.
            fn log2(self) -> Self {
                portable::log2(self)
            }

            /// As [`f64::log10`], within 2 ulp, and with the same bits on every back end.
            fn log10(self) -> Self {
                portable::log10(self)
            }

            /// As [`f64::cbrt`], within 2 ulp, and with the same bits on every back end.
            fn cbrt(self) -> Self {
                portable::cbrt(self)
            }

            /// As [`f64::hypot`], within 2 ulp, and with the same bits on every back end.
            fn hypot(self, other: Self) -> Self {
                portable::hypot(self, other)
            }

            /// As [`f64::recip`].
            fn recip(self) -> Self {
                Self::ONE / self
            }

            /// As [`f64::fract`].
            fn fract(self) -> Self {
                self - self.trunc()
            }

            /// As [`f64::signum`].
            fn signum(self) -> Self {
                if self.is_nan() { self } else { Self::ONE.copysign(self) }
            }

            /// As [`f64::rem_euclid`], which rounding can make equal to `divisor`.
            fn rem_euclid(self, divisor: Self) -> Self {
                let remainder = self % divisor;
                if remainder < Self::ZERO { remainder + divisor.abs() } else { remainder }
            }

            /// As [`f64::sin_cos`].
            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            /// As [`f64::log`].
            fn log(self, base: Self) -> Self {
                self.ln() / base.ln()
            }

            /// As [`f64::to_degrees`].
            fn to_degrees(self) -> Self {
                self * Self::of(const { 180.0 / std::f64::consts::PI })
            }

            /// As [`f64::to_radians`].
            fn to_radians(self) -> Self {
                self * Self::of(const { std::f64::consts::PI / 180.0 })
            }

            /// As [`f64::is_infinite`].
            fn is_infinite(self) -> bool {
                self.abs() == Self::HIGHEST
            }

            /// As [`f64::is_nan`].
            fn is_nan(self) -> bool {
                self != self
            }

            /// As [`f64::is_finite`].
            fn is_finite(self) -> bool {
                self.abs() < Self::HIGHEST
            }
        }

        real!(@for f32 u32: $($name($($argument)*) $cuda;)*);
        real!(@for f64 u64: $($name($($argument)*) $cuda;)*);
    };
    (@for $ty:ident $bits:ident: $($name:ident($($argument:ident)*) $cuda:literal;)*) => {
        #[helper]
        impl Real for $ty {
            const EPSILON: Self = $ty::EPSILON;
            type Bits = $bits;

            fn of(value: f64) -> Self {
                value as $ty
            }

            fn to_f64(self) -> f64 {
                self as f64
            }

            #[unsafe_cuda("return same_bits<$0>(self);")]
            fn to_bits(self) -> $bits {
                $ty::to_bits(self)
            }

            #[unsafe_cuda("return same_bits<$0>(bits);")]
            fn from_bits(bits: $bits) -> Self {
                $ty::from_bits(bits)
            }

            $(
                #[unsafe_cuda($cuda)]
                fn $name(self $(, $argument: Self)*) -> Self {
                    $ty::$name(self $(, $argument)*)
                }
            )*
        }
    };
}

real! {
    abs() "return fabs(self);";
    copysign(sign) "return copysign(self, sign);";
    floor() "return floor(self);";
    ceil() "return ceil(self);";
    round() "return round(self);";
    round_ties_even() "return rint(self);";
    trunc() "return trunc(self);";
    sqrt() "return sqrt(self);";
    mul_add(factor addend) "return fma(self, factor, addend);";
}
