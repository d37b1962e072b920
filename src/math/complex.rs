//! Complex numbers.

use super::real::Real;
use crate::kernel::reduce::Reduce;
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

/// A complex number.
///
/// ```
/// use corpuscle::Complex;
///
/// let z = Complex::new(3.0, 4.0);
/// assert_eq!(z * z.conj(), Complex::new(z.norm_squared(), 0.0));
/// assert_eq!(2.0 * z / z.times_i(), Complex::new(0.0, -2.0));
/// assert_eq!((z / 2.0).norm(), 2.5);
/// ```
#[derive(Aggregate, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub struct Complex<R = f64> {
    /// The real part.
    pub re: R,
    /// The imaginary part.
    pub im: R,
}

#[helper]
impl<R: Real> Complex<R> {
    /// The number 0.
    pub const ZERO: Self = Self { re: R::ZERO, im: R::ZERO };

    /// The number with these parts.
    pub const fn new(re: R, im: R) -> Self {
        Self { re, im }
    }

    /// The point on the unit circle at this angle, which is `exp(i * angle)`.
    pub fn phase(angle: R) -> Self {
        Self::new(angle.cos(), angle.sin())
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// The number times `i`.
    pub fn times_i(self) -> Self {
        Self::new(-self.im, self.re)
    }

    /// Computes `self * factor + addend` in four fused operations.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let re = self.re.mul_add(factor.re, addend.re);
        let im = self.re.mul_add(factor.im, addend.im);
        Self::new((-self.im).mul_add(factor.im, re), self.im.mul_add(factor.re, im))
    }

    /// The square of the absolute value.
    pub fn norm_squared(self) -> R {
        self.re * self.re + self.im * self.im
    }

    /// The absolute value.
    #[doc(alias = "abs")]
    pub fn norm(self) -> R {
        self.norm_squared().sqrt()
    }

    /// The nearest number in another precision.
    pub fn cast<S: Real>(self) -> Complex<S> {
        Complex::new(S::of(self.re.to_f64()), S::of(self.im.to_f64()))
    }
}

#[helper]
impl<R: Real> Add for Complex<R> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

#[helper]
impl<R: Real> Sub for Complex<R> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

#[helper]
impl<R: Real> Mul for Complex<R> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

#[helper]
impl<R: Real> Mul<R> for Complex<R> {
    type Output = Self;

    fn mul(self, factor: R) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }
}

macro_rules! scalar_first {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Mul<Complex<$ty>> for $ty {
            type Output = Complex<$ty>;

            fn mul(self, number: Complex<$ty>) -> Complex<$ty> {
                number * self
            }
        }
    )*};
}

scalar_first!(f32 f64);

#[helper]
impl<R: Real> Div<R> for Complex<R> {
    type Output = Self;

    fn div(self, divisor: R) -> Self {
        Self::new(self.re / divisor, self.im / divisor)
    }
}

#[helper]
impl<R: Real> Div for Complex<R> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        // The square of the divisor itself might overflow.
        let size = divisor.re.abs().max(divisor.im.abs());
        let direction = divisor / size;
        self * direction.conj() / direction.norm_squared() / size
    }
}

#[helper]
impl<R: Real> Neg for Complex<R> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

/// Implements the forms of the operators that assign.
macro_rules! assigning {
    ($($name:ident::$method:ident($right:ty) $sign:tt;)*) => {$(
        impl<R: Real> $name<$right> for Complex<R> {
            fn $method(&mut self, other: $right) {
                *self = *self $sign other;
            }
        }
    )*};
}

assigning! {
    AddAssign::add_assign(Complex<R>) +;
    SubAssign::sub_assign(Complex<R>) -;
    MulAssign::mul_assign(Complex<R>) *;
    MulAssign::mul_assign(R) *;
    DivAssign::div_assign(Complex<R>) /;
    DivAssign::div_assign(R) /;
}

#[helper]
impl<R: Real> Reduce for Complex<R> {
    const IS_BUILT_IN: bool = true;

    const SUMS: fn(&mut dyn FnMut(bool)) = <[R; 2]>::SUMS;

    fn identity() -> Self {
        Self::ZERO
    }

    fn combine(self, other: Self) -> Self {
        self + other
    }
}
