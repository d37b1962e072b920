//! Binary search in kernels.

use crate::math::Number;
use crate::storage::View;
use corpuscle_macros::helper;

/// The number of values below `value`. The values must be unsigned and ascend.
#[helper]
pub(crate) fn lower_bound<T: Number>(values: &View<T>, value: u64) -> usize {
    lower_bound_within(values, 0, values.len(), value)
}

/// Does a `lower_bound` whose result is known to be at least `low` and at most `high`.
#[helper]
pub(crate) fn lower_bound_within<T: Number>(values: &View<T>, mut low: usize, mut high: usize, value: u64) -> usize {
    while low < high {
        let middle = (low + high) / 2;
        if values.at(middle).sort_key() < value {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
