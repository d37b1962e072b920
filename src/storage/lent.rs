//! The borrow that goes with a view.

use std::marker::PhantomData;
use std::ops::Deref;

/// A view for kernels, which borrows its container. Pass it to a kernel as `&lent`.
///
/// [`Vector::to_kernel`](crate::Vector::to_kernel) has an example.
pub struct Lent<'a, V> {
    view: V,
    container: PhantomData<&'a ()>,
}

impl<'a, V> Lent<'a, V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, container: PhantomData }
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
