//! Arrays and slices in kernels: their parts, their methods, and what loops over them call.
//!
//! The traits here have only twins, since a forwarder would clash with std's method in the Rust that a user writes by
//! hand. Where a name is not std's, rustc's error about a missing method is the advice that a user sees.

use super::access::{Access, EVERY_PROPERTY};
use super::data::{Data, Operand};
use super::emitter::Emitter;
use super::fault::{check_index, fail_with};
use super::format::UNSIGNED;
use super::primitives::array_of;
use super::reflect::{Call, Reflect, Slot};
use super::unrolling::Estimate;
use corpuscle_macros::helper;
use std::any::TypeId;
use std::ops::{Bound, Index, IndexMut, Range};

/// The start and the end of a slice, whose bounds check is a fault, and not a panic.
pub struct Cut(pub usize, pub Bound<usize>);

impl Cut {
    #[inline(always)]
    fn within(self, length: usize) -> Range<usize> {
        let Self(start, end) = self;
        let end = match end {
            Bound::Unbounded => length,
            Bound::Excluded(end) => end,
            Bound::Included(last) => {
                check_index(last, length);
                last + 1
            }
        };
        if end > length {
            fail_with_two("a slice ends at {}, which is out of bounds for length {}", end, length);
        }
        if start > end {
            fail_with_two("a slice starts at {} but ends at {}", start, end);
        }
        start..end
    }
}

#[cold]
#[inline(never)]
fn fail_with_two(format: &str, first: usize, second: usize) -> ! {
    fail_with(format, &[[UNSIGNED, first as u64], [UNSIGNED, second as u64]])
}

impl<T> Index<Cut> for [T] {
    type Output = Self;

    #[inline(always)]
    fn index(&self, cut: Cut) -> &Self {
        &self[cut.within(self.len())]
    }
}

impl<T> IndexMut<Cut> for [T] {
    #[inline(always)]
    fn index_mut(&mut self, cut: Cut) -> &mut Self {
        let range = cut.within(self.len());
        &mut self[range]
    }
}

/// Nothing implements it. It is here for its message.
#[diagnostic::on_unimplemented(
    message = "in a kernel, `map` cannot take the name of a helper",
    note = "write a closure, as in `|x| helper(x)`"
)]
pub trait Closure {
    /// Stands for any result.
    fn result<R>(self) -> R;
}

/// Where a `map` without a closure ends up, if it is not a user's own helper.
#[allow(missing_docs)]
pub trait MapAdvice {
    fn map_as_helper<R>(&self, function: impl Closure) -> R {
        function.result()
    }
}

impl<T> MapAdvice for [T] {}
impl<T> MapAdvice for Option<T> {}

/// The twins of the methods of slices. Arrays get them last of all, so a user's own trait for arrays comes first.
#[allow(missing_docs)]
pub trait SliceMethods<T> {
    fn len_as_helper(&self) -> Call<usize, impl Reflect + use<Self, T>>;
    fn is_empty_as_helper(&self) -> Call<bool, impl Reflect + use<Self, T>>;
    fn swap_as_helper(&mut self, first: usize, second: usize) -> Call<(), impl Reflect + use<Self, T>>
    where
        T: Copy;
}

#[helper]
impl<T: Data> SliceMethods<T> for [T] {
    #[unsafe_cuda("return length(base(self));")]
    fn len(&self) -> usize {
        self.len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[unsafe_cuda("auto& a = at(base(self), first); auto& b = at(base(self), second); auto kept = a; a = b; b = kept;")]
    fn swap(&mut self, first: usize, second: usize)
    where
        T: Copy,
    {
        check_index(first, self.len());
        check_index(second, self.len());
        self.swap(first, second);
    }
}

/// The twin of `std::mem::swap`. `Copy` keeps a `List` in the element and the column that its items belong to.
#[helper]
#[unsafe_cuda("auto kept = *first.target; *first.target = *second.target; *second.target = kept;")]
pub fn swap<T: Data + Copy>(first: &mut T, second: &mut T) {
    std::mem::swap(first, second);
}

/// Compiles only if it is given one function twice.
#[inline(always)]
pub fn same_function<F>(_: F, _: F) {}

/// What the loop of an iterator chain goes over. An array stays an array, so that its length is known.
#[allow(missing_docs)]
pub trait Sequence<T> {
    fn iter_of_array_or_slice_as_helper(&self) -> Call<&Self, impl Reflect + use<Self, T>>;
    fn iter_mut_of_array_or_slice_as_helper(&mut self) -> Call<&mut Self, impl Reflect + use<Self, T>>;
    fn len_of_array_or_slice_as_helper(&self) -> Call<usize, impl Reflect + use<Self, T>>;
}

macro_rules! sequence {
    ($ty:ty $(, $length:ident)?) => {
        #[helper]
        impl<T: Data $(, const $length: usize)?> Sequence<T> for $ty {
            fn iter_of_array_or_slice(&self) -> &Self {
                self
            }

            fn iter_mut_of_array_or_slice(&mut self) -> &mut Self {
                self
            }

            #[unsafe_cuda("return length(base(self));")]
            fn len_of_array_or_slice(&self) -> usize {
                self.len()
            }
        }
    };
}

sequence!([T; N], N);
sequence!([T]);

/// What a `for` can go over, besides a range or a chain.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot loop over `{Self}`",
    note = "a `for` goes over a range, an array, a slice, or an iterator over those that is written right after `in`",
    note = "for a `VecN`, write `vector.0`; for a list or a view, loop over `0..list.len()`"
)]
pub trait Iterable: Operand + IntoIterator {}

impl<T: Data, const N: usize> Iterable for [T; N] {}
impl<T: Data, const N: usize> Iterable for &[T; N] {}
impl<T: Data, const N: usize> Iterable for &mut [T; N] {}
impl<T: Data> Iterable for &[T] {}
impl<T: Data> Iterable for &mut [T] {}

/// Marks what a `for` loops over, unless that is a range.
#[inline(always)]
pub fn items<S: Iterable>(_: Slot<S::Erased>, sequence: S) -> S {
    sequence
}

/// What can be given to `zip` or `into_iter` in a chain.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take the items of `{Self}` this way",
    note = "write `.iter()` or `.iter_mut()` after an array or a slice"
)]
pub trait Items: IntoIterator {
    /// The item at a position.
    fn item_at(&self, position: usize) -> Self::Item;
}

impl<T: Copy, const N: usize> Items for [T; N] {
    #[inline(always)]
    fn item_at(&self, position: usize) -> T {
        self[position]
    }
}

impl<'a, T, const N: usize> Items for &'a [T; N] {
    #[inline(always)]
    fn item_at(&self, position: usize) -> &'a T {
        &self[position]
    }
}

impl<'a, T> Items for &'a [T] {
    #[inline(always)]
    fn item_at(&self, position: usize) -> &'a T {
        &self[position]
    }
}

/// Stands for `Items::item_at`, and holds its twin. It is written by hand, since the sequence may have a lifetime.
#[allow(non_camel_case_types)]
pub struct item_at {}

impl item_at {
    /// The twin.
    #[inline(always)]
    pub fn as_helper<S: Items>(sequence: &S, position: usize) -> Call<S::Item, Self> {
        Call::of(sequence.item_at(position))
    }
}

impl Reflect for item_at {
    fn emit(_: &mut Emitter) -> String {
        "corpuscle::item_at".into()
    }

    #[inline(always)]
    fn access(_: usize, _: TypeId) -> Access {
        Access::NONE.read(EVERY_PROPERTY)
    }
}

/// `map` of an array or an `Option`.
#[allow(missing_docs)]
pub trait Map<T> {
    type Of<U>;

    fn map_of_array_or_option<U>(self, function: impl FnMut(T) -> U) -> Self::Of<U>;
}

impl<T, const N: usize> Map<T> for [T; N] {
    type Of<U> = [U; N];

    #[inline(always)]
    fn map_of_array_or_option<U>(self, mut function: impl FnMut(T) -> U) -> [U; N] {
        let mut items = self.into_iter();
        array_of(
            #[inline(always)]
            || function(items.next().expect("both arrays have one length")),
        )
    }
}

impl<T> Map<T> for Option<T> {
    type Of<U> = Option<U>;

    #[inline(always)]
    fn map_of_array_or_option<U>(self, mut function: impl FnMut(T) -> U) -> Option<U> {
        Some(function(self?))
    }
}

/// `std::array::from_fn`, but always inlined.
#[inline(always)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut function: F) -> [T; N] {
    let mut position = 0;
    array_of(
        #[inline(always)]
        || {
            position += 1;
            function(position - 1)
        },
    )
}

/// The values that `len` can have for the type in a slot.
pub fn length_in<T: Data>(_: Slot<T>) -> Estimate {
    match T::MOST_ITEMS {
        Some(length) => Estimate::exactly(length.into()),
        None => Estimate::exactly(0).up_to(Estimate::exactly(u64::MAX.into())),
    }
}

/// The lowest of some bounds on a loop's rounds, unless it is so high that it comes from an unknown length.
pub fn fewest_rounds(bounds: &[u64]) -> Option<u64> {
    bounds.iter().copied().min().filter(|&rounds| rounds <= u32::MAX.into())
}
