//! The walk down a decomposition's tree in a kernel, which has only the cuts.

use super::Cut;
use crate::storage::View;
use corpuscle_macros::{Aggregate, helper};

/// No tree is deeper, since ranks are counted in 32 bits.
pub(super) const MAX_DEPTH: u32 = 32;

/// The node that a descent ends at.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Descent {
    pub first_rank: u32,
    /// A bit for each level, which is 1 for the upper half. This numbers the nodes of one depth from 0 on.
    pub path: u64,
}

/// The rank that owns a coordinate.
#[helper]
pub(crate) fn owner(cuts: &View<Cut>, coordinate: [i64; 3]) -> u32 {
    descend(cuts, coordinate, MAX_DEPTH).first_rank
}

/// Finds the node at this depth that contains a coordinate. A leaf that comes earlier counts as its own upper half, so
/// its path is filled up with ones.
#[helper]
pub(super) fn descend(cuts: &View<Cut>, coordinate: [i64; 3], depth: u32) -> Descent {
    let mut first_rank = 0;
    let mut end_rank = cuts.len() as u32;
    let mut path = 0u64;
    let mut levels_left = depth;
    while end_rank - first_rank > 1 && levels_left > 0 {
        let middle = first_rank + (end_rank - first_rank) / 2;
        let cut = cuts.at(middle as usize);
        let is_above = along(coordinate, cut.axis) >= cut.at;
        if is_above {
            first_rank = middle;
        } else {
            end_rank = middle;
        }
        path = 2 * path + is_above as u64;
        levels_left -= 1;
    }
    Descent { first_rank, path: ((path + 1) << levels_left) - 1 }
}

/// `coordinate[axis]`. Indexing by a variable would move the array from registers to memory.
#[helper]
pub(super) fn along(coordinate: [i64; 3], axis: usize) -> i64 {
    match axis {
        0 => coordinate[0],
        1 => coordinate[1],
        _ => coordinate[2],
    }
}
