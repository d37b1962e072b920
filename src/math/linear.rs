//! What floats and vectors share.

use super::{Real, VecN};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::view::Whole;
use corpuscle_macros::helper;

/// A float or a `VecN`, for code that only adds and scales them, as an iterative solver does.
#[helper]
pub trait Linear: Aggregate + Copy + Whole {
    /// The type of its components.
    type Real: Real;

    /// The sum of the products of the components.
    fn inner(self, other: Self) -> f64;

    /// This times a factor, plus another times its own.
    fn combination(self, factor: f64, other: Self, other_factor: f64) -> Self;

    /// The value whose components are all this.
    fn uniform(component: f64) -> Self;
}

#[helper]
impl<R: Real> Linear for R {
    type Real = R;

    fn inner(self, other: Self) -> f64 {
        self.to_f64() * other.to_f64()
    }

    fn combination(self, factor: f64, other: Self, other_factor: f64) -> Self {
        R::of(self.to_f64() * factor + other.to_f64() * other_factor)
    }

    fn uniform(component: f64) -> Self {
        R::of(component)
    }
}

#[helper]
impl<R: Real, const N: usize> Linear for VecN<R, N> {
    type Real = R;

    fn inner(self, other: Self) -> f64 {
        self.cast::<f64>().dot(other.cast::<f64>())
    }

    fn combination(self, factor: f64, other: Self, other_factor: f64) -> Self {
        (self.cast::<f64>() * factor + other.cast::<f64>() * other_factor).cast::<R>()
    }

    fn uniform(component: f64) -> Self {
        VecN::<R, N>::splat(R::of(component))
    }
}
