//! Which properties of an argument a function reads and writes. Bit `k` of a mask is property `k`.

use super::data::Data;
use super::emitter::{Emitter, callee};
use super::reflect::{Slot, call};
use super::{ElementKernel, PairKernel};
use crate::Aggregate;
use std::any::TypeId;
use std::marker::PhantomData;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Properties whose old value matters. One that is written only in part or on some paths is among them.
    pub reads: u64,
    pub writes: u64,
    overwrites: u64,
}

#[inline(always)]
fn spread(mask: u64) -> u64 {
    if mask == 0 { 0 } else { !0 }
}

impl Access {
    pub const NONE: Self = Self { reads: 0, writes: 0, overwrites: 0 };

    #[inline(always)]
    pub fn read(self, mask: u64) -> Self {
        Self { reads: self.reads | mask & !self.overwrites, ..self }
    }

    #[inline(always)]
    pub fn write(self, mask: u64) -> Self {
        Self { writes: self.writes | mask, ..self.read(mask) }
    }

    #[inline(always)]
    pub fn overwrite(self, mask: u64) -> Self {
        Self { writes: self.writes | mask, overwrites: self.overwrites | mask & !self.reads, ..self }
    }

    /// A mask of several bits stands for a field that is not a property, so nothing is known to be replaced whole.
    #[inline(always)]
    pub fn overwrite_field(self, mask: u64) -> Self {
        if mask.is_power_of_two() { self.overwrite(mask) } else { self.write(mask) }
    }

    /// The whole argument goes to a callee; `certain` if every call reaches that.
    #[inline(always)]
    pub fn pass_whole(self, callee: Self, certain: bool) -> Self {
        self.read(callee.reads).overwrite(if certain { callee.overwrites } else { 0 }).write(callee.writes)
    }

    #[inline(always)]
    pub fn pass_part(self, callee: Self, mask: u64) -> Self {
        self.read(spread(callee.reads) & mask).write(spread(callee.writes) & mask)
    }

    /// Translates the masks of a parameter of type `T` for a caller who asks about type `asked`.
    #[inline(always)]
    pub fn of_parameter<T: 'static>(self, asked: TypeId, mutable: bool) -> Self {
        let seen = if mutable { self } else { Self::NONE.read(self.reads) };
        if asked == TypeId::of::<T>() { seen } else { Self::NONE.pass_part(seen, !0) }
    }
}

/// A set of properties that is known once a kernel's type is, so that loads and stores of the others vanish.
pub trait Mask: 'static {
    fn bits() -> u64;
}

pub struct Every;
pub struct Reads<K, I = usize>(PhantomData<(K, I)>);
pub struct Writes<K, I = usize>(PhantomData<(K, I)>);
/// What a pair kernel reads of its particle (`SIDE` 0) or of the neighbour (`SIDE` 1).
pub struct PairReads<K, A, B, const SIDE: usize>(PhantomData<(K, A, B)>);

#[inline(always)]
fn element_access<K: ElementKernel<I>, I: Data>() -> Access {
    let callee = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element, index: I| call(callee, kernel.call_as_helper(element, index, 0));
    callee.access::<K::Element>(1)
}

#[inline(always)]
pub fn reads_id<K: ElementKernel>() -> bool {
    let callee = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element| call(callee, kernel.call_as_helper(element, 0, 0));
    callee.access::<u64>(3).reads != 0
}

/// Whether a pair kernel prints or writes to an `Atomic`, so that it matters how often it runs.
pub(crate) fn has_side_effects<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>() -> bool {
    let body = Slot::new();
    let _ = |kernel: &K, r, this: &A, other: &B| call(body, kernel.call_as_helper(r, this, other));
    let mut emitter = Emitter::default();
    callee(body)(&mut emitter);
    emitter.has_side_effects()
}

impl Mask for Every {
    #[inline(always)]
    fn bits() -> u64 {
        !0
    }
}

impl<K: ElementKernel<I>, I: Data> Mask for Reads<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I>().reads & K::Element::ALL
    }
}

impl<K: ElementKernel<I>, I: Data> Mask for Writes<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I>().writes & K::Element::ALL
    }
}

impl<K: PairKernel<A, B>, A: Aggregate, B: Aggregate, const SIDE: usize> Mask for PairReads<K, A, B, SIDE> {
    #[inline(always)]
    fn bits() -> u64 {
        let callee = Slot::new();
        let _ = |kernel: &K, r, this: &A, other: &B| call(callee, kernel.call_as_helper(r, this, other));
        if SIDE == 0 { callee.access::<A>(2).reads & A::ALL } else { callee.access::<B>(3).reads & B::ALL }
    }
}
