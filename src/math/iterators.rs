//! The arithmetic of iterator chains in kernels.
//!
//! The macros make a loop of a chain that has a closure, and that loop calls the functions here. A chain without one,
//! such as `a.iter().sum()`, stays a chain of calls, since a user's own helpers may have those names.
//! [`Iter`] serves it.

use super::number::Number;
use crate::kernel::data::{Data, Operand};
use crate::kernel::operators::op;
use crate::kernel::references::SliceReference;
use crate::kernel::reflect::{Call, Reflect};
use corpuscle_macros::{Data, helper};

/// An integer that a range can count with.
#[diagnostic::on_unimplemented(message = "a range counts integers, and not `{Self}`")]
pub trait Counter: Number {
    /// `self as u64`.
    fn widen(self) -> u64;

    /// `bits as Self`.
    fn narrow(bits: u64) -> Self;
}

macro_rules! counters {
    ($($ty:ident)*) => {$(
        impl Counter for $ty {
            #[inline(always)]
            fn widen(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn narrow(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

counters!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// The length of `start..end`.
#[helper]
#[unsafe_cuda("return start < end ? u64(end) - u64(start) : 0;")]
pub fn count_between<T: Counter>(start: T, end: T) -> usize {
    if start < end { end.widen().wrapping_sub(start.widen()) as usize } else { 0 }
}

/// The length of `start..=last`.
#[helper]
pub fn count_through<T: Counter>(start: T, last: T) -> usize {
    let before_last = count_between(start, last);
    assert!(before_last < usize::MAX, "a range has more items than a `usize` can count");
    if start <= last { before_last + 1 } else { 0 }
}

/// The item of `start..` at a position.
#[helper]
#[unsafe_cuda("return $0(u64(start) + position);")]
pub fn count_on<T: Counter>(start: T, position: usize) -> T {
    T::narrow(start.widen().wrapping_add(position as u64))
}

/// How many of `count` items `step_by` leaves.
#[helper]
pub fn count_steps(count: usize, step: usize) -> usize {
    assert!(step != 0, "the step of a loop is zero");
    count.div_ceil(step)
}

/// How many of `count` items `take` leaves.
#[helper]
pub fn fewer(count: usize, wanted: usize) -> usize {
    count.min(wanted)
}

/// A number, whose sums and products have the type `S`, which is its own.
#[helper]
#[diagnostic::on_unimplemented(
    message = "`sum` and `product` in a kernel take numbers, and give the same type",
    note = "for vectors and the like, write `.fold(Vec3::ZERO, |sum, item| sum + item)`"
)]
pub trait Term<S>: Number {
    /// The number itself.
    fn into_term(self) -> S;
}

#[diagnostic::do_not_recommend]
#[helper]
impl<T: Number> Term<T> for T {
    fn into_term(self) -> T {
        self
    }
}

/// The sum of no items. For floats it is -0.0, as in std, which alone leaves every number as it is.
#[helper]
pub fn empty_sum<S: Term<S>>() -> S {
    S::ZERO * (S::ZERO - S::ONE)
}

/// The product of no items.
#[helper]
pub fn empty_product<S: Term<S>>() -> S {
    S::ONE
}

/// The items `first`, `first + step` and so on of a slice. A step that goes backwards has wrapped around.
pub struct Iter<'a, T> {
    items: &'a [T],
    first: usize,
    step: usize,
    count: usize,
}

/// Stands for an [`Iter`] without its lifetime.
#[derive(Data)]
pub struct ErasedIter<T: Data> {
    items: SliceReference<T>,
    first: usize,
    step: usize,
    count: usize,
}

impl<T: Data> Operand for Iter<'_, T> {
    type Erased = ErasedIter<T>;
}

/// The twins of the methods that begin a chain. Without closures, items and references to them give the same results.
#[allow(missing_docs, clippy::wrong_self_convention)]
pub trait IntoIter<T> {
    fn iter_as_helper(&self) -> Call<Iter<'_, T>, impl Reflect + use<Self, T>>;
    fn into_iter_as_helper(&self) -> Call<Iter<'_, T>, impl Reflect + use<Self, T>>;
}

#[helper]
impl<T: Data> IntoIter<T> for [T] {
    fn iter(&self) -> Iter<'_, T> {
        Iter { items: self, first: 0, step: 1, count: self.len() }
    }

    fn into_iter(&self) -> Iter<'_, T> {
        self.iter()
    }
}

#[helper]
#[allow(missing_docs)]
impl<T: Data> Iter<'_, T> {
    pub fn copied(self) -> Self {
        self
    }

    pub fn cloned(self) -> Self {
        self
    }

    pub fn rev(self) -> Self {
        Self { first: self.position(self.count - 1), step: 0 - self.step, ..self }
    }

    pub fn skip(self, skipped: usize) -> Self {
        Self { first: self.position(skipped), count: count_between(skipped, self.count), ..self }
    }

    pub fn take(self, wanted: usize) -> Self {
        Self { count: fewer(self.count, wanted), ..self }
    }

    pub fn step_by(self, step: usize) -> Self {
        Self { step: self.step * step, count: count_steps(self.count, step), ..self }
    }

    pub fn count(self) -> usize {
        self.count
    }

    pub fn sum<S: Number>(self) -> S
    where
        T: Term<S>,
    {
        let mut sum = empty_sum::<S>();
        // The count is a constant wherever the slice is a whole array, and a GPU's compiler sees that.
        #[unroll]
        for k in 0..self.count {
            sum += self.items[self.position(k)].into_term();
        }
        sum
    }

    pub fn product<S: Number>(self) -> S
    where
        T: Term<S>,
    {
        let mut product = empty_product::<S>();
        #[unroll]
        for k in 0..self.count {
            product *= self.items[self.position(k)].into_term();
        }
        product
    }

    fn position(&self, k: usize) -> usize {
        self.first + k * self.step
    }
}

/// What a `for` calls, with the names that [`OwnItems`] has.
#[helper]
#[allow(missing_docs)]
impl<'a, T: Data> Iter<'a, T> {
    pub fn len_of_array_or_slice(&self) -> usize {
        self.count
    }

    pub fn item_of_chain(&self, k: usize) -> &'a T {
        &self.items[self.position(k)]
    }

    pub fn copied_item_of_chain(&self, k: usize) -> T
    where
        T: Copy,
    {
        *self.item_of_chain(k)
    }
}

/// The twins that a `for` calls if a chain was made of a user's own helpers, and has returned an array.
#[allow(missing_docs)]
pub trait OwnItems<T> {
    fn item_of_chain_as_helper(&self, k: usize) -> Call<T, impl Reflect + use<Self, T>>;
    fn copied_item_of_chain_as_helper(&self, k: usize) -> Call<T, impl Reflect + use<Self, T>>;
}

#[helper]
impl<T: Data + Copy, const N: usize> OwnItems<T> for [T; N] {
    fn item_of_chain(&self, k: usize) -> T {
        self[k]
    }

    fn copied_item_of_chain(&self, k: usize) -> T {
        self[k]
    }
}

/// No type has this. Its message is what a user sees for a method that [`Iter`] lacks.
#[diagnostic::on_unimplemented(
    message = "an iterator in a kernel does not have this method",
    note = "write `fold` or a `for` loop, as in `.fold(f64::INFINITY, |least, x| least.min(*x))`"
)]
pub trait HasEveryMethod {}

macro_rules! refused {
    ($($twin:ident)*) => {
        #[allow(missing_docs)]
        impl<'a, T> Iter<'a, T> {$(
            pub fn $twin(self) -> Call<Option<&'a T>, op::Add> where Self: HasEveryMethod {
                Call::of(None)
            }
        )*}
    };
}

refused!(min_as_helper max_as_helper last_as_helper next_as_helper enumerate_as_helper);

#[allow(missing_docs)]
impl<T> Iter<'_, T> {
    pub fn zip_as_helper<Other>(self, _: Other) -> Call<Self, op::Add>
    where
        Self: HasEveryMethod,
    {
        Call::of(self)
    }
}
