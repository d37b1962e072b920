//! What an array keeps its elements in.

use crate::kernel::aggregate::Aggregate;
use crate::storage::Vector;

/// What an [`Array`](crate::Array) can read: a [`Vector`], a slice of the user's own, or a reference to either.
///
/// [`Array::over`](crate::Array::over) has an example.
pub trait Storage<T> {
    /// The vector or the slice behind any references.
    type Target: ?Sized;
    #[doc(hidden)]
    fn target(&self) -> &Self::Target;
    #[doc(hidden)]
    fn elements(&self) -> Elements<&Vector<T>, &[T]>;
}

/// What an [`Array`](crate::Array) can write as well: a [`Vector`], a slice, or a `&mut` of either.
pub trait StorageMut<T>: Storage<T> {
    #[doc(hidden)]
    fn target_mut(&mut self) -> &mut Self::Target;
    #[doc(hidden)]
    fn elements_mut(&mut self) -> Elements<&mut Vector<T>, &mut [T]>;
}

/// A reference to a vector or to a slice. It cannot be named outside the crate, which seals both traits.
pub enum Elements<V, S> {
    Vector(V),
    Slice(S),
}

/// Implements the traits for each type and for the references to it.
macro_rules! targets {
    ($($variant:ident $ty:ty),*) => {$(
        targets!(@read $variant $ty: $ty, &$ty, &mut $ty);
        targets!(@write $variant: $ty, &mut $ty);
    )*};
    (@read $variant:ident $target:ty: $($ty:ty),*) => {$(
        impl<T: Aggregate> Storage<T> for $ty {
            type Target = $target;

            fn target(&self) -> &$target {
                self
            }

            fn elements(&self) -> Elements<&Vector<T>, &[T]> {
                Elements::$variant(self)
            }
        }
    )*};
    (@write $variant:ident: $($ty:ty),*) => {$(
        impl<T: Aggregate> StorageMut<T> for $ty {
            fn target_mut(&mut self) -> &mut Self::Target {
                self
            }

            fn elements_mut(&mut self) -> Elements<&mut Vector<T>, &mut [T]> {
                Elements::$variant(self)
            }
        }
    )*};
}

targets!(Vector Vector<T>, Slice [T]);
