//! Binary search in kernels.

use crate::math::Number;
use crate::storage::View;
use corpuscle_macros::helper;

/// The number of values below `value`. The values must be unsigned and ascend.
#[helper]
pub(crate) fn lower_bound<T: Number>(values: &View<T>, value: u64) -> usize {
    let mut low = 0;
    let mut high = values.len();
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
