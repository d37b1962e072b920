//! The traits that generated code implements, and the support that it calls.

#[allow(missing_docs)]
pub mod access;
pub mod aggregate;
pub(crate) mod compare;
#[allow(missing_docs)]
pub mod data;
#[allow(missing_docs)]
pub mod emitter;
pub mod fault;
#[allow(missing_docs)]
pub mod language;
#[allow(missing_docs)]
pub mod message;
#[allow(missing_docs)]
pub mod nested;
#[allow(missing_docs)]
pub mod operators;
pub mod planar;
pub mod property;
pub mod raw;
pub mod reduce;
#[allow(missing_docs)]
pub mod reflect;
pub mod scalar;
pub(crate) mod task;
pub(crate) mod wire;

use crate::helper;
use aggregate::Aggregate;
use data::Data;
use std::fmt;
use std::marker::PhantomData;

/// A [`kernel`](macro@crate::kernel) with its arguments bound, ready to launch. It borrows the views among them.
#[must_use = "a kernel does nothing until it is launched"]
pub struct Kernel<'a, K> {
    pub(crate) label: &'static str,
    pub(crate) body: K,
    arguments: PhantomData<&'a ()>,
}

impl<K> Kernel<'_, K> {
    /// Gives a loop of the library the name of the kernel that it runs.
    pub(crate) fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }
}

impl<K> fmt::Debug for Kernel<'_, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({})", self.label)
    }
}

/// What the function of a kernel returns.
///
/// # Safety
/// `'a` must cover every borrow that `body` was duplicated from.
#[inline]
pub unsafe fn bind<'a, K>(label: &'static str, body: K) -> Kernel<'a, K> {
    Kernel { label, body, arguments: PhantomData }
}

/// What `#[kernel]` makes: a function of one element, whose index has the type `I`.
#[helper]
pub trait ElementKernel<I: Data = usize>: Data {
    /// The type of the element.
    type Element: Aggregate;
    /// What each element contributes to the result.
    type Output: reduce::Reduce;
    #[doc(hidden)]
    fn call(&self, element: &mut Self::Element, index: I, id: u64) -> Self::Output;
}

/// What `#[kernel(index)]` makes: a function of an index of type `I`.
#[helper]
pub trait IndexKernel<I: Data = usize>: Data {
    /// What each index contributes to the result.
    type Output: Data;
    #[doc(hidden)]
    fn call(&self, index: I) -> Self::Output;
}

/// What `#[kernel(pair)]` makes: a function of a particle `A` and its neighbour `B`.
#[helper]
pub trait PairKernel<A: Aggregate, B: Aggregate = A>: Data {
    /// The type of the vector from the neighbour to the particle.
    type Separation: Data;
    /// What each pair contributes.
    type Output: reduce::Reduce;
    /// Whether the kernel is symmetric or antisymmetric.
    #[doc(hidden)]
    const IS_MIRRORED: bool;
    /// If so, turns the particle's share into the neighbour's.
    #[doc(hidden)]
    fn mirror(output: Self::Output) -> Self::Output;
    #[doc(hidden)]
    fn call(&self, separation: Self::Separation, this: &A, other: &B) -> Self::Output;
}
