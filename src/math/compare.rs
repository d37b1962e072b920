//! Compares two values of any aggregate scalar by scalar, up to rounding. The checks of users' promises rest on it.

use crate::kernel::aggregate::{Aggregate, Exporter, store_in};
use crate::kernel::scalar::Scalar;
use corpuscle_macros::{Data, helper};

/// The relative difference that counts as rounding in a float of this many bytes.
pub(crate) const fn tolerance_of(bytes: usize) -> f64 {
    if bytes == size_of::<f32>() { 1e-4 } else { 1e-11 }
}

/// One scalar of a value.
#[derive(Clone, Copy, Data)]
pub(crate) struct Inexact {
    pub value: f64,
    /// The relative difference that counts as rounding, which is 0 for an integer.
    pub tolerance: f64,
}

#[helper]
impl Inexact {
    /// Whether the two are equal, or both NaN.
    pub fn is_same_as(self, other: Self) -> bool {
        self.value == other.value || (self.value.is_nan() && other.value.is_nan())
    }

    /// The larger of the two absolute values.
    pub fn size(self, other: Self) -> f64 {
        self.value.abs().max(other.value.abs())
    }

    /// How large the terms of a computation must have been for two different results of it to differ by rounding alone.
    pub fn size_to_excuse(self, other: Self, least_tolerance: f64) -> f64 {
        let difference = (self.value - other.value).abs();
        let can_be_rounding = self.tolerance > 0.0 && difference.is_finite();
        if can_be_rounding { difference / self.tolerance.max(least_tolerance) } else { f64::INFINITY }
    }
}

/// The number of planes that a type has.
pub(crate) fn scalar_count<T: Aggregate>() -> usize {
    let mut count = 0;
    T::scalars(&mut |_| count += 1);
    count
}

/// Takes the scalars of a flat value in turn, and keeps one.
struct Picker {
    /// It wraps around once the scalar has been picked.
    to_skip: usize,
    picked: Inexact,
}

impl Exporter for Picker {
    #[inline(always)]
    fn flat<T: Aggregate>(&mut self, value: &T) {
        if self.to_skip == 0 {
            let mut bytes = [0u8; 8];
            assert!(T::BYTES <= bytes.len(), "`export` takes a value apart into numbers and enums");
            store_in(&mut bytes, 1, 0, value);
            T::scalars(&mut |scalar| {
                let is_float = matches!(scalar, Scalar::F32 | Scalar::F64);
                let tolerance = if is_float { tolerance_of(T::BYTES) } else { 0.0 };
                self.picked = Inexact { value: scalar.get(&bytes, 0).to_f64(), tolerance };
            });
        }
        self.to_skip = self.to_skip.wrapping_sub(1);
    }

    fn list<T: Aggregate>(&mut self, _: &[T]) {}

    fn host_only<T: serde::Serialize>(&mut self, _: &T) {}
}

/// The scalar at this position among the planes of a flat value.
#[helper]
#[unsafe_cuda(
    "$0 picked{};
    u64 k = 0;
    each_scalar(*value.target, [&](auto scalar) {
        if (k++ == position) picked = {f64(scalar), !is_float<decltype(scalar)> ? 0.0 : sizeof scalar == 4 ? $1 : $2};
    });
    return picked;",
    tolerance_of(4),
    tolerance_of(8)
)]
pub(crate) fn scalar_at<T: Aggregate>(value: &T, position: usize) -> Inexact {
    let mut picker = Picker { to_skip: position, picked: Inexact { value: 0.0, tolerance: 0.0 } };
    value.export(&mut picker);
    picker.picked
}
