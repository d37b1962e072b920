//! Type slots: how the C++ of a function learns what rustc has inferred in its body.
//!
//! A macro sees tokens and no types, and C++ must not infer them: `let s = 0.0` may be an `f32`. So the macro leaves a
//! hole in the C++ for each literal, local type and callee, and declares a [`Slot`] for it. A slot has no bytes, only a
//! type parameter. The Rust twin passes the expression through a function that ties the two together:
//!
//! ```text
//! let slot0 = Slot::new();                // a `Slot<_>`
//! let s = value(slot0, 0.0);              // now a `Slot<f32>`, if `s` turns out to be an `f32`
//! ```
//!
//! The twin ends with two closures that capture only the slots. One fills the holes, and the other says what the function
//! reads and writes. Neither has any bytes, so their types are all there is to them. The twin returns those types beside
//! its value, in a [`Call`], and its caller ties a slot to them in turn. So the type of a kernel leads to the C++ of all
//! that it calls, across crates, and nothing of this is left in the machine code.

#![allow(unsafe_code)]

use super::access::Access;
use super::data::{Data, Operand};
use super::emitter::{Emitter, Fact, Namer};
use super::unrolling::{Loop, Unroll};
use std::any::TypeId;
use std::marker::PhantomData;

/// A type that stands for one instance of a function.
pub trait Reflect: 'static {
    /// Defines the function in C++ if that is still to do, and returns its name there.
    fn emit(emitter: &mut Emitter) -> String;

    /// What the function does to the argument at this position, which has the type `asked`.
    fn access(position: usize, asked: TypeId) -> Access;
}

/// The result of a call, and in `F` the function that was called.
pub struct Call<T, F> {
    /// What the function has returned.
    pub value: T,
    callee: PhantomData<F>,
}

impl<T, F> Call<T, F> {
    #[inline(always)]
    pub(crate) fn of(value: T) -> Self {
        Self { value, callee: PhantomData }
    }
}

/// Stands for a function that the macros have translated, by the types of its two closures.
pub struct Translated<D, A>(PhantomData<(D, A)>);

impl<T, D, A> Call<T, Translated<D, A>>
where
    D: Fn(&mut Emitter, TypeId) -> String + Copy + 'static,
    A: Fn(usize, TypeId) -> Access + Copy + 'static,
{
    /// Makes the result of a twin.
    ///
    /// # Safety
    /// The C++ that `_define` emits must mean what the Rust that gave `value` does, and `_access` must be true of both.
    /// The closures may capture only slots.
    #[inline(always)]
    pub unsafe fn new(value: T, _define: D, _access: A) -> Self {
        Self::of(value)
    }
}

impl<D, A> Reflect for Translated<D, A>
where
    D: Fn(&mut Emitter, TypeId) -> String + Copy + 'static,
    A: Fn(usize, TypeId) -> Access + Copy + 'static,
{
    fn emit(emitter: &mut Emitter) -> String {
        // Each instance of the function has a closure type of its own, which therefore serves as its key.
        closure_of_type::<D>()(emitter, TypeId::of::<D>())
    }

    // Forced inlining would copy the whole tree of callees before any of it is folded: millions of lines for a pair loop.
    #[inline]
    fn access(position: usize, asked: TypeId) -> Access {
        closure_of_type::<A>()(position, asked)
    }
}

#[inline(always)]
fn closure_of_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: `F` is a closure without bytes that captures only slots, which anyone may create.
    unsafe { std::mem::zeroed() }
}

/// Holds a type and nothing else.
pub struct Slot<T>(PhantomData<fn() -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> Slot<T> {
    /// A slot whose type is still to be inferred.
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<F: Reflect> Slot<F> {
    /// What the function in the slot does to the `T` at this position among its arguments.
    #[inline(always)]
    pub fn access<T: Operand + ?Sized>(self, position: usize) -> Access {
        F::access(position, TypeId::of::<T::Erased>())
    }
}

/// Ends the chain of a parameter whose type is `T` or a reference to it, as [`Access::of_parameter`] does.
#[inline(always)]
pub fn of_parameter<T: Operand + ?Sized>(chain: Access, asked: TypeId, is_mutable: bool) -> Access {
    if T::Erased::HAS_REFERENCE {
        chain.through_references()
    } else {
        chain.of_parameter::<T::Erased>(asked, is_mutable)
    }
}

/// Ties a slot to the type of a value.
#[inline(always)]
pub fn value<T: Data>(_: Slot<T>, value: T) -> T {
    value
}

/// Ties a slot to the type of a value or a reference.
#[inline(always)]
pub fn operand<T: Operand>(_: Slot<T::Erased>, value: T) -> T {
    value
}

/// Ties a slot to the function that was called, and returns the result.
#[inline(always)]
pub fn call<T, F>(_: Slot<F>, call: Call<T, F>) -> T {
    call.value
}

/// Names a type.
#[inline(always)]
pub fn namer<T: Operand>() -> Namer {
    T::Erased::cuda_type
}

/// Names the function in a slot.
#[inline(always)]
pub fn callee<F: Reflect>(_: Slot<F>) -> Namer {
    F::emit
}

impl<'a> Fact<'a> {
    /// The type in a slot.
    #[inline(always)]
    pub fn type_in<T: Data>(_: Slot<T>) -> Self {
        Self::Name(T::cuda_type)
    }

    /// A constant, to which the slot gives the type that it has in the body.
    #[inline(always)]
    pub fn constant<T: Data>(_: Slot<T>, value: &'a T) -> Self {
        Self::Constant(value)
    }

    /// A loop that is not over an array.
    #[inline(always)]
    pub fn of_loop(_: Slot<()>, most_rounds: Option<u64>, unroll: Unroll) -> Self {
        Self::Loop(Loop { most_rounds, unroll })
    }

    /// A loop over the array or the slice in a slot.
    #[inline(always)]
    pub fn of_loop_over<T: Data>(_: Slot<T>, unroll: Unroll) -> Self {
        Self::Loop(Loop { most_rounds: T::MOST_ITEMS, unroll })
    }
}
