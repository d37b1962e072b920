//! The borrow that goes with a view.

use crate::kernel::aggregate::Aggregate;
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

    /// Puts the view into a larger one, under the same borrow.
    pub(crate) fn wrapped<W>(self, wrap: impl FnOnce(V) -> W) -> Lent<'a, W> {
        Lent::new(wrap(self.view))
    }
}

impl<'a, V> Lent<'a, V> {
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

/// What a kernel's argument `&V` may be bound to: the view `V` itself, or whatever dereferences to it.
///
/// Rust's own coercion would do that too, but it fails for `&vector.to_kernel(All)?`, where it expects the `?` to give a
/// `V`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a `&{V}`, but this is a `&{Self}`",
    note = "a container lends a view with `to_kernel` or `to_atomic`, as in `&vector.to_kernel(All)?`"
)]
pub trait Lends<V> {
    /// The view.
    fn lend(&self) -> &V;
}

/// The macro knows a view by its name, which a user's own type may have too.
#[diagnostic::do_not_recommend]
impl<A: Aggregate> Lends<A> for A {
    #[inline(always)]
    fn lend(&self) -> &A {
        self
    }
}

/// Implements `Lends` for one kind of view, whose generic parameters come first. `#[kernel]` must know its name too.
macro_rules! lendable {
    ([$($generics:tt)*] $view:ty) => {
        impl<$($generics)*> $crate::storage::Lends<$view> for $view {
            #[inline(always)]
            fn lend(&self) -> &$view {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl<Pointer, $($generics)*> $crate::storage::Lends<$view> for Pointer
        where
            Pointer: std::ops::Deref<Target: $crate::storage::Lends<$view>> + ?Sized,
        {
            #[inline(always)]
            fn lend(&self) -> &$view {
                $crate::storage::Lends::lend(&**self)
            }
        }
    };
}

pub(crate) use lendable;
