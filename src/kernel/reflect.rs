//! Zero-sized values whose types carry what rustc inferred in a body.

use super::access::Access;
use super::data::{Data, Operand};
use super::emitter::Emitter;
use std::any::TypeId;
use std::marker::PhantomData;

/// A type that stands for one instance of a function.
pub trait Reflect: 'static {
    /// Defines the function in C++ if that is still to do, and returns its name there.
    fn emit(emitter: &mut Emitter) -> String;
    fn access(position: usize, asked: TypeId) -> Access;
}

/// The result of a call, and in `M` the function that was called.
pub struct Call<T, M> {
    pub value: T,
    callee: PhantomData<M>,
}

pub struct Translated<D, A>(PhantomData<(D, A)>);

impl<T, M> Call<T, M> {
    #[inline(always)]
    pub(crate) fn of(value: T) -> Self {
        Self { value, callee: PhantomData }
    }
}

impl<T, D, A> Call<T, Translated<D, A>>
where
    D: Fn(&mut Emitter, TypeId) -> String + Copy + 'static,
    A: Fn(usize, TypeId) -> Access + Copy + 'static,
{
    /// # Safety
    /// The C++ that `_define` emits must mean what the Rust that gave `value` does, and `_access` be true of both.
    #[inline(always)]
    pub unsafe fn new(value: T, _define: D, _access: A) -> Self {
        Self::of(value)
    }
}

#[inline(always)]
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: `F` is a closure without bytes that captures only slots, which anyone may create.
    unsafe { std::mem::zeroed() }
}

impl<D, A> Reflect for Translated<D, A>
where
    D: Fn(&mut Emitter, TypeId) -> String + Copy + 'static,
    A: Fn(usize, TypeId) -> Access + Copy + 'static,
{
    fn emit(emitter: &mut Emitter) -> String {
        conjure::<D>()(emitter, TypeId::of::<D>())
    }

    #[inline(always)]
    fn access(position: usize, asked: TypeId) -> Access {
        conjure::<A>()(position, asked)
    }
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
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<M: Reflect> Slot<M> {
    #[inline(always)]
    pub fn access<T: 'static>(self, position: usize) -> Access {
        M::access(position, TypeId::of::<T>())
    }
}

#[inline(always)]
pub fn value<T: Data>(_: Slot<T>, value: T) -> T {
    value
}

#[inline(always)]
pub fn operand<T: Operand>(_: Slot<T::Erased>, value: T) -> T {
    value
}

#[inline(always)]
pub fn call<T, M>(_: Slot<M>, call: Call<T, M>) -> T {
    call.value
}
