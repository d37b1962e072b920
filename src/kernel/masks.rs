//! What a kernel reads and writes of its elements, as types. A loop that is generic over them has no loads or stores of
//! the other properties.
//!
//! Each function here ties a slot to the kernel's `call` with a closure that never runs, and then asks the slot.

use super::access::{Access, EVERY_PROPERTY};
use super::aggregate::Aggregate;
use super::data::Data;
use super::emitter::Emitter;
use super::forms::{ElementKernel, PairKernel, TupleKernel};
use super::property::Properties;
use super::reflect::{Slot, call, callee};
use super::supplied::IdAndImage;
use std::marker::PhantomData;

// The positions of parameters in `ElementKernel::call`, where `self` has the position 0.
const ELEMENT: usize = 1;
const ID: usize = 3;
// The same for `PairKernel::call`.
const PARTICLE: usize = 2;
const NEIGHBOR: usize = 3;
const PARTICLE_ID: usize = 4;
// The same for `TupleKernel::call`.
const TUPLE: usize = 2;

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

/// The properties that are in either of two masks.
pub struct Either<M, N>(PhantomData<(M, N)>);

/// What an element kernel reads.
pub struct Reads<K, I = usize>(PhantomData<(K, I)>);

/// What an element kernel writes.
pub struct Writes<K, I = usize>(PhantomData<(K, I)>);

/// What a pair kernel reads of its particle (`SIDE` 0) or of the neighbour (`SIDE` 1).
pub struct PairReads<K, A, B, const SIDE: usize>(PhantomData<(K, A, B)>);

/// What an element kernel takes of an [`IdAndImage`].
pub struct IdReads<K, I = usize>(PhantomData<(K, I)>);

/// What a pair kernel takes of an [`IdAndImage`], which is the same for both particles.
pub struct PairIdReads<K, A, B>(PhantomData<(K, A, B)>);

/// What a tuple kernel reads of the tuple's own properties.
pub struct TupleReads<K, T, const N: usize>(PhantomData<(K, T)>);

/// What it writes of them.
pub struct TupleWrites<K, T, const N: usize>(PhantomData<(K, T)>);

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

impl<M: StaticMask, N: StaticMask> StaticMask for Either<M, N> {
    #[inline(always)]
    fn bits() -> u64 {
        M::bits() | N::bits()
    }
}

impl<K: ElementKernel<I>, I: Data> StaticMask for Reads<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I, K::Element>(ELEMENT).reads & K::Element::ALL
    }

    #[inline(always)]
    fn writable() -> u64 {
        Writes::<K, I>::bits()
    }
}

impl<K: ElementKernel<I>, I: Data> StaticMask for Writes<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I, K::Element>(ELEMENT).writes & K::Element::ALL
    }
}

impl<K: PairKernel<A, B>, A: Aggregate, B: Aggregate, const SIDE: usize> StaticMask for PairReads<K, A, B, SIDE> {
    #[inline(always)]
    fn bits() -> u64 {
        if SIDE == 0 {
            pair_access::<K, A, B, A>(PARTICLE).reads & A::ALL
        } else {
            pair_access::<K, A, B, B>(NEIGHBOR).reads & B::ALL
        }
    }
}

impl<K: ElementKernel<I>, I: Data> StaticMask for IdReads<K, I> {
    #[inline(always)]
    fn bits() -> u64 {
        element_access::<K, I, IdAndImage>(ID).reads & IdAndImage::ALL
    }
}

impl<K: PairKernel<A, B>, A: Aggregate, B: Aggregate> StaticMask for PairIdReads<K, A, B> {
    #[inline(always)]
    fn bits() -> u64 {
        pair_access::<K, A, B, IdAndImage>(PARTICLE_ID).reads & IdAndImage::ALL
    }
}

impl<K: TupleKernel<T, N>, T: Aggregate, const N: usize> StaticMask for TupleReads<K, T, N> {
    #[inline(always)]
    fn bits() -> u64 {
        tuple_access::<K, T, N>().reads & T::ALL
    }
}

impl<K: TupleKernel<T, N>, T: Aggregate, const N: usize> StaticMask for TupleWrites<K, T, N> {
    #[inline(always)]
    fn bits() -> u64 {
        tuple_access::<K, T, N>().writes & T::ALL
    }
}

/// What an element kernel does to the `T` at this position.
#[inline(always)]
fn element_access<K: ElementKernel<I>, I: Data, T: Data>(position: usize) -> Access {
    let body = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element, index: I, id: IdAndImage| {
        call(body, kernel.call_as_helper(element, index, id))
    };
    body.access::<T>(position)
}

/// The same for a pair kernel.
#[inline(always)]
fn pair_access<K: PairKernel<A, B>, A: Aggregate, B: Aggregate, T: Data>(position: usize) -> Access {
    let body = Slot::new();
    let _ =
        |kernel: &K, r, this: &A, other: &B, id, slot| call(body, kernel.call_as_helper(r, this, other, id, id, slot));
    body.access::<T>(position)
}

/// What a tuple kernel does to the tuple's own properties.
#[inline(always)]
fn tuple_access<K: TupleKernel<T, N>, T: Aggregate, const N: usize>() -> Access {
    let body = Slot::new();
    let _ = |kernel: &K, r, tuple: &mut T, members, ids| call(body, kernel.call_as_helper(r, tuple, members, ids));
    body.access::<T>(TUPLE)
}

/// Whether an element kernel takes an `#[id]`.
#[inline(always)]
pub fn reads_id<K: ElementKernel>() -> bool {
    IdReads::<K>::bits() & IdAndImage::ID_BIT != 0
}

/// Whether a pair kernel prints, writes to an `Atomic` or takes pair data, so that it matters how often it runs.
pub(crate) fn has_side_effects<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>() -> bool {
    if K::TAKES_PAIR_DATA {
        return true;
    }
    let body = Slot::new();
    let _ =
        |kernel: &K, r, this: &A, other: &B, id, slot| call(body, kernel.call_as_helper(r, this, other, id, id, slot));
    let mut emitter = Emitter::default();
    callee(body)(&mut emitter);
    emitter.has_side_effects()
}

/// The same for an element kernel.
pub(crate) fn element_has_side_effects<K: ElementKernel<I>, I: Data>() -> bool {
    let body = Slot::new();
    let _ = |kernel: &K, element: &mut K::Element, index: I, id: IdAndImage| {
        call(body, kernel.call_as_helper(element, index, id))
    };
    let mut emitter = Emitter::default();
    callee(body)(&mut emitter);
    emitter.has_side_effects()
}
