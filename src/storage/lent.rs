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

impl<V> Lent<'_, V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, container: PhantomData }
    }
}

impl<V> Deref for Lent<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}
