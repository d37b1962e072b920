//! From the key of a block to its slot.
//!
//! Slot 0 is full of the background, and stands for every block that is not stored. The rank's own blocks follow in the
//! order of their keys, and then those of the halo in the order of theirs.

use crate::parallel::lower_bound;
use crate::storage::View;
use corpuscle_macros::helper;

pub(super) const BACKGROUND_SLOT: usize = 0;

/// The slot of a block, if those with these ascending keys follow the background.
pub(super) fn slot_among(keys: &[u64], key: u64) -> usize {
    keys.binary_search(&key).map_or(BACKGROUND_SLOT, |place| place + 1)
}

/// `slot_among` in a kernel.
#[helper]
pub(super) fn find_slot(keys: &View<u64>, key: u64) -> usize {
    let place = lower_bound(keys, key);
    if place < keys.len() && keys.at(place) == key { place + 1 } else { BACKGROUND_SLOT }
}
