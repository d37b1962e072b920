//! The borrow that goes with a view.

use std::marker::PhantomData;
use std::ops::Deref;

/// A view for kernels, which borrows its container. Pass it to a kernel as `&lent`, or as
/// `&*vector.to_kernel(All)?`.
///
/// Write it as `Lent<'_, V>`. The last parameter only puts advice into the compiler's error if that star is missing.
///
/// [`Vector::to_kernel`](crate::Vector::to_kernel) has an example.
pub struct Lent<'a, V, Advice = <() as HasAdvice>::Advice> {
    view: V,
    container: PhantomData<&'a ()>,
    advice: PhantomData<Advice>,
}

/// In `kernel(&vector.to_kernel(All)?)`, rustc expects a view of the `?`, and its error names only types. It leaves out a
/// parameter that has its default, but not if that default is reached through a trait.
///
/// Only another type than `&V` for the kernel's parameter would let that call compile. A generic one breaks
/// `let f = kernel` with two views, and an unsized one breaks `fn(&V) -> Kernel<'_, K>`.
pub trait HasAdvice {
    type Advice;
}

impl HasAdvice for () {
    type Advice = write_a_star_after_the_ampersand;
}

#[allow(non_camel_case_types)]
pub struct write_a_star_after_the_ampersand {}

impl<'a, V> Lent<'a, V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, container: PhantomData, advice: PhantomData }
    }

    /// Makes another view of this one, under the same borrow.
    pub(crate) fn map<W>(self, wrap: impl FnOnce(V) -> W) -> Lent<'a, W> {
        Lent::new(wrap(self.view))
    }
}

impl<V> Deref for Lent<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}
