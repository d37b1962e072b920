//! The walk down a decomposition's tree in a kernel, which has only the cuts.

use super::Cut;
use crate::storage::View;
use corpuscle_macros::helper;

/// No tree is deeper, since ranks are counted in 32 bits.
pub(super) const MAX_DEPTH: u32 = 32;

/// The rank that owns a coordinate.
#[helper]
pub(crate) fn owner(cuts: &View<Cut>, coordinate: [i64; 3]) -> u32 {
    descend(cuts, coordinate, MAX_DEPTH)
}

/// Finds the node at this depth that contains a coordinate, or else the leaf above it, and returns its first rank.
#[helper]
pub(super) fn descend(cuts: &View<Cut>, coordinate: [i64; 3], depth: u32) -> u32 {
    let mut first_rank = 0;
    let mut end_rank = cuts.len() as u32;
    let mut levels_left = depth;
    while end_rank - first_rank > 1 && levels_left > 0 {
        let middle = first_rank + (end_rank - first_rank) / 2;
        let cut = cuts.at(middle as usize);
        if along(coordinate, cut.axis) >= cut.at {
            first_rank = middle;
        } else {
            end_rank = middle;
        }
        levels_left -= 1;
    }
    first_rank
}

/// `coordinate[axis]`. Indexing by a variable would move the array from registers to memory.
#[helper]
fn along(coordinate: [i64; 3], axis: usize) -> i64 {
    match axis {
        0 => coordinate[0],
        1 => coordinate[1],
        _ => coordinate[2],
    }
}
