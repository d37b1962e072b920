//! Where a kernel's `#[pair_data]` comes from: a slot beside each entry of a neighbour list.

#![allow(unsafe_code)]

use super::aggregate::{Aggregate, zero};
use super::raw::Raw;
use corpuscle_macros::{Data, helper};

/// The slots of one list. Only a launch over that list has them, with values of the type that its kernel takes.
#[derive(Clone, Copy, Data)]
pub struct PairSlots {
    pub(crate) values: Raw<u8>,
    /// One more than the neighbour's row, or 0 in a slot that has no value.
    pub(crate) partners: Raw<u32>,
    /// The list has slices of `1 << slice_bits` particles.
    pub(crate) slice_bits: u32,
}

impl PairSlots {
    /// For a kernel that takes none.
    pub(crate) const fn null() -> Self {
        Self { values: Raw::null(), partners: Raw::null(), slice_bits: 0 }
    }
}

#[helper]
impl PairSlots {
    /// The slot of the entry that is at this place in the list, and names the row `other`.
    pub(crate) fn at(&self, entry: usize, other: u32) -> PairSlot {
        // The entries of a slice's particles alternate in fours, and their slots singly.
        let lane = entry >> 2 & ((1 << self.slice_bits) - 1);
        let first = entry >> (self.slice_bits + 2) << (self.slice_bits + 2);
        PairSlot { slots: *self, place: first + ((entry & 3) << self.slice_bits) + lane, other }
    }
}

/// The slot of one pair. It belongs to the call that has the pair's particle.
#[derive(Clone, Copy, Data)]
pub struct PairSlot {
    slots: PairSlots,
    place: usize,
    other: u32,
}

#[helper]
impl PairSlot {
    pub(crate) fn has_value(&self) -> bool {
        // SAFETY: the slot is the call's own.
        unsafe { self.slots.partners.get(self.place) != 0 }
    }

    /// The pair's value, which is zero until it is set.
    pub fn get<T: Aggregate>(&self) -> T {
        let has_value = self.has_value();
        // SAFETY: the slot is the call's own. Both loads come before the test, so that a GPU waits only once.
        let value = unsafe { self.slots.values.cast::<T>(0).get(self.place) };
        if has_value { value } else { zero::<T>() }
    }

    /// Replaces the pair's value.
    pub fn set<T: Aggregate>(&self, value: T) {
        // SAFETY: the slot is the call's own.
        unsafe {
            if !self.has_value() {
                self.slots.partners.set(self.place, self.other + 1);
            }
            self.slots.values.cast::<T>(0).set(self.place, value);
        }
    }

    /// Drops the value of a pair that is no longer one.
    pub(crate) fn end(&self) {
        if self.has_value() {
            // SAFETY: the slot is the call's own.
            unsafe { self.slots.partners.set(self.place, 0) }
        }
    }
}
