//! Teams: what a `#[kernel(team)]` holds, and what its phases become.
//!
//! On the CPU one thread runs a whole team, and a phase is a loop over the lanes. On a GPU each lane is a thread, and all
//! of them run the code between the phases, with the same values. So they take the same branches, and meet at every
//! barrier. Three rules keep those values the same:
//!
//! - Only a phase gets a [`Lane`], and it cannot hand it out.
//! - A phase changes nothing outside it. Its results are [`Lanes`], which only a `Lane` can read, or are the same for all.
//! - Between the phases nothing uses an `Atomic`, which the launch checks.
//!
//! A *slot* counts the lanes that one thread runs: all on the CPU, and one on a GPU.

#![allow(unsafe_code)]

use super::aggregate::Aggregate;
use super::data::{Data, Operand};
use super::emitter::{Emitter, Namer};
use super::forms::IndexKernel;
use super::packer::Packer;
use super::reflect::{Reflect, Slot};
use super::sequences::from_fn;
use corpuscle_macros::{Data, helper};
use std::any::TypeId;

/// The lanes that a GPU runs in step. They fix the order of a team's sums on every back end.
pub(super) const WARP: usize = 32;

pub(super) const MOST_LANES: usize = 1024;

/// The first parameter of a `#[kernel(team)]`: `LANES` threads that work together. `LANES` is a multiple of 32, up to 1,024.
///
/// In the kernel's own body it has the [phases](crate::teams#phases) `each`, `share`, `tile`, `reduce` and
/// `exclusive_scan`.
#[derive(Clone, Copy, Data)]
pub struct Team<const LANES: usize, I: Data + Copy = usize> {
    index: I,
}

#[helper]
impl<const LANES: usize, I: Data + Copy> Team<LANES, I> {
    pub(crate) fn new(index: I) -> Self {
        const { assert!(LANES > 0 && LANES % WARP == 0 && LANES <= MOST_LANES, "a team has 32, 64, .. or 1,024 lanes") };
        Self { index }
    }

    /// Which team of the launch this is, from 0. Over an array, it counts the tiles along each axis.
    pub fn index(self) -> I {
        self.index
    }
}

/// The `from_fn` of each kind of phase. Their functions take a slot.
#[doc(hidden)]
impl<const LANES: usize, I: Data + Copy> Team<LANES, I> {
    #[inline(always)]
    pub fn lanes_from_fn<T: Aggregate + Copy>(self, function: impl Fn(usize) -> T) -> Lanes<T, LANES> {
        Lanes(from_fn(function))
    }

    #[inline(always)]
    pub fn tile_from_fn<const SITE: usize, const LEN: usize, T: Aggregate + Copy>(
        self,
        function: impl Fn(usize) -> T,
    ) -> Tile<T, LEN, LANES, SITE> {
        const { assert!(LEN > 0, "a tile has at least one item") };
        Tile { items: from_fn(function) }
    }

    #[inline(always)]
    pub fn tile_of_lanes_from_fn<const SITE: usize, T: Aggregate + Copy>(
        self,
        function: impl Fn(usize) -> T,
    ) -> Tile<T, LANES, LANES, SITE> {
        self.tile_from_fn(function)
    }
}

/// What `#[kernel(team)]` makes: a function of a [`Team`], whose type is `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel for a `{T}`",
    note = "mark it `#[kernel(team)]`. It takes a `Team<LANES>`, or over an array a `Team<LANES, [i64; D]>`"
)]
pub trait TeamKernel<T: Data>: IndexKernel<T> {}

/// One thread of a [`Team`]. The closure of a phase gets it.
#[derive(Clone, Copy, Data)]
pub struct Lane {
    index: usize,
}

#[helper]
impl Lane {
    /// Which lane of its team this is, from 0.
    pub fn index(self) -> usize {
        self.index
    }
}

/// A value for each lane of a [`Team`], which only that lane can read. A GPU keeps it in registers.
#[derive(Clone, Copy)]
pub struct Lanes<T, const LANES: usize>(pub(super) [T; LANES]);

#[helper]
impl<T: Aggregate + Copy, const LANES: usize> Lanes<T, LANES> {
    /// The lane's own value.
    #[unsafe_cuda("return self.target->items[0];")]
    pub fn get(&self, lane: Lane) -> T {
        self.0[lane.index]
    }

    #[unsafe_cuda("return self.target->items[0];")]
    pub(super) fn in_slot(&self, slot: usize) -> T {
        self.0[slot]
    }

    /// Gives every slot the same value.
    #[unsafe_cuda("return {{value}};")]
    pub(super) fn in_all_slots(value: T) -> Self {
        Self([value; LANES])
    }
}

/// What the lanes of a team have computed for all of them to read. `SITE` tells the tiles of a kernel apart.
pub struct Tile<T, const LEN: usize, const LANES: usize, const SITE: usize> {
    /// On a GPU they are in shared memory.
    pub items: [T; LEN],
}

/// Waits until all lanes have come here, and lets each see what the others have written to shared memory.
#[helper]
#[unsafe_cuda("corpuscle::meet();")]
pub(crate) fn meet() {}

/// Ends the phase that fills a tile.
#[helper]
#[unsafe_cuda("corpuscle::meet(); return tile;")]
pub fn publish<T: Aggregate, const LEN: usize, const LANES: usize, const SITE: usize>(
    tile: Tile<T, LEN, LANES, SITE>,
) -> Tile<T, LEN, LANES, SITE> {
    tile
}

/// The slots that a thread needs for its share of the first `lanes` lanes.
#[helper]
#[unsafe_cuda("return threadIdx.x < lanes;")]
pub(crate) fn slots_among(lanes: usize) -> usize {
    lanes
}

/// The lane, or the item of a tile, that a thread has in a slot.
#[helper]
#[unsafe_cuda("return slot * $1 + threadIdx.x;", LANES)]
pub fn position_in<const LANES: usize, I: Data + Copy>(_team: Team<LANES, I>, slot: usize) -> usize {
    slot
}

/// The lane that a thread has in a slot.
#[helper]
pub fn lane_in<const LANES: usize, I: Data + Copy>(team: Team<LANES, I>, slot: usize) -> Lane {
    Lane { index: position_in(team, slot) }
}

/// What a team kernel can return: [`Lanes`], for an element from each lane, or else one element from the whole team.
#[helper]
pub trait TeamOutput<const LANES: usize>: Data {
    /// The type of the elements.
    type Value: Aggregate;
    #[doc(hidden)]
    const VALUES: usize;
    #[doc(hidden)]
    fn value_in(&self, slot: usize) -> Self::Value;
}

#[helper]
impl<T: Aggregate + Copy, const LANES: usize> TeamOutput<LANES> for T {
    type Value = T;
    const VALUES: usize = 1;

    fn value_in(&self, _: usize) -> T {
        *self
    }
}

#[helper]
impl<T: Aggregate + Copy, const LANES: usize> TeamOutput<LANES> for Lanes<T, LANES> {
    type Value = T;
    const VALUES: usize = LANES;

    fn value_in(&self, slot: usize) -> T {
        self.in_slot(slot)
    }
}

/// Names the function in a slot, which a team kernel calls between its phases.
#[inline(always)]
pub fn callee_of_team<F: Reflect>(_: Slot<F>) -> Namer {
    |emitter| {
        let mut alone = Emitter::default();
        F::emit(&mut alone);
        emitter.acts_between_phases |= alone.has_side_effects();
        F::emit(emitter)
    }
}

const NOT_ON_HOST: &str = "only a phase makes one, so it is never a constant or an argument";

impl<T: Data, const LANES: usize> Operand for Lanes<T, LANES> {
    type Erased = Self;
}

// SAFETY: in C++ it is an array of one item. The host has no value to pack.
unsafe impl<T: Data, const LANES: usize> Data for Lanes<T, LANES> {
    const ALIGN: usize = T::ALIGN;
    const SIZE: usize = T::SIZE;
    const MOST_ITEMS: Option<u64> = Some(1);

    fn cuda_type(emitter: &mut Emitter) -> String {
        <[T; 1]>::cuda_type(emitter)
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        unreachable!("{NOT_ON_HOST}")
    }

    fn pack(&self, _: &mut Packer<'_>) {
        unreachable!("{NOT_ON_HOST}")
    }
}

impl<T: Data, const LEN: usize, const LANES: usize, const SITE: usize> Operand for Tile<T, LEN, LANES, SITE> {
    type Erased = Self;
}

// SAFETY: in C++ it is a reference. The host has no value to pack.
unsafe impl<T: Data, const LEN: usize, const LANES: usize, const SITE: usize> Data for Tile<T, LEN, LANES, SITE> {
    const ALIGN: usize = 8;
    const SIZE: usize = 8;
    const MOST_ITEMS: Option<u64> = Some(LEN.div_ceil(LANES) as u64);

    fn cuda_type(emitter: &mut Emitter) -> String {
        // The next tile may need this much padding.
        emitter.shared_bytes.insert(TypeId::of::<Self>(), (LEN * T::SIZE).next_multiple_of(8));
        format!("corpuscle::tile<{}, {LEN}, {LANES}, {SITE}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        unreachable!("{NOT_ON_HOST}")
    }

    fn pack(&self, _: &mut Packer<'_>) {
        unreachable!("{NOT_ON_HOST}")
    }
}
