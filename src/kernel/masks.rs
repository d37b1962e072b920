//! What a kernel reads and writes of its elements, as types. A loop that is generic over them has no loads or stores of
//! the other properties.
//!
//! Each function here ties a slot to the kernel's `call` with a closure that never runs, and then asks the slot.

use super::access::{Access, EVERY_PROPERTY};
use super::aggregate::Aggregate;
use super::data::Data;
use super::emitter::Emitter;
use super::forms::{ElementKernel, PairKernel};
use super::property::Properties;
use super::reflect::{Slot, call, callee};
use std::marker::PhantomData;

// The positions of parameters in `ElementKernel::call`, where `self` has the position 0.
const ELEMENT: usize = 1;
const ID: usize = 3;
// The same for `PairKernel::call`.
const PARTICLE: usize = 2;
const NEIGHBOR: usize = 3;

/// A set of properties that is known at compile time.
pub trait StaticMask: 'static {
    /// Bit `k` stands for property `k`.
    fn bits() -> u64;

    /// The properties that a kernel may change in a row that is loaded with this mask.
    #[inline(always)]
    fn writable() -> u64 {
        0
    }
}

/// Every property.
pub struct Every;

/// No property.
pub struct Nothing;

/// The properties `P` of `A`.
pub struct Chosen<A, P>(PhantomData<(A, P)>);

/// What an element kernel reads.
pub struct Reads<K, I = usize>(PhantomData<(K, I)>);

/// What an element kernel writes.
pub struct Writes<K, I = usize>(PhantomData<(K, I)>);

/// What a pair kernel reads of its particle (`SIDE` 0) or of the neighbour (`SIDE` 1).
pub struct PairReads<K, A, B, const SIDE: usize>(PhantomData<(K, A, B)>);

impl StaticMask for Every {
    #[inline(always)]
    fn bits() -> u64 {
        EVERY_PROPERTY
    }
}

impl StaticMask for Nothing {
    #[inline(always)]
    fn bits() -> u64 {
        0
    }
}

impl<A: Aggregate, P: Properties<A>> StaticMask for Chosen<A, P> {
    #[inline(always)]
    fn bits() -> u64 {
        P::MASK
    }
}

impl<K: ElementKernel<I>, I: Data> StaticMask for Reads<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I>().reads & K::Element::ALL
    }

    #[inline(always)]
    fn writable() -> u64 {
        Writes::<K, I>::bits()
    }
}

impl<K: ElementKernel<I>, I: Data> StaticMask for Writes<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I>().writes & K::Element::ALL
    }
}

impl<K: PairKernel<A, B>, A: Aggregate, B: Aggregate, const SIDE: usize> StaticMask for PairReads<K, A, B, SIDE> {
    #[inline(always)]
    fn bits() -> u64 {
        let body = Slot::new();
        let _ = |kernel: &K, r, this: &A, other: &B| call(body, kernel.call_as_helper(r, this, other));
        if SIDE == 0 { body.access::<A>(PARTICLE).reads & A::ALL } else { body.access::<B>(NEIGHBOR).reads & B::ALL }
    }
}

#[inline(always)]
fn element_access<K: ElementKernel<I>, I: Data>() -> Access {
    let body = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element, index: I| call(body, kernel.call_as_helper(element, index, 0));
    body.access::<K::Element>(ELEMENT)
}

/// Whether an element kernel uses its `#[id]`.
#[inline(always)]
pub fn reads_id<K: ElementKernel>() -> bool {
    let body = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element| call(body, kernel.call_as_helper(element, 0, 0));
    body.access::<u64>(ID).reads != 0
}

/// Whether a pair kernel prints or writes to an `Atomic`, so that it matters how often it runs.
pub(crate) fn has_side_effects<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>() -> bool {
    let body = Slot::new();
    let _ = |kernel: &K, r, this: &A, other: &B| call(body, kernel.call_as_helper(r, this, other));
    let mut emitter = Emitter::default();
    callee(body)(&mut emitter);
    emitter.has_side_effects()
}
