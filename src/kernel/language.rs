//! Small functions that generated bodies call. Most do nothing, and are there for their bounds: with those, rustc refuses
//! what C++ could not follow.

use super::fault::{check_index, fail};
use std::ops::{Index, IndexMut};

/// An index whose bounds check is a fault, and not a panic.
pub struct At(pub usize);

impl<T> Index<At> for [T] {
    type Output = T;

    #[inline(always)]
    fn index(&self, At(index): At) -> &T {
        check_index(index, self.len());
        &self[index]
    }
}

impl<T> IndexMut<At> for [T] {
    #[inline(always)]
    fn index_mut(&mut self, At(index): At) -> &mut T {
        check_index(index, self.len());
        &mut self[index]
    }
}

/// A type whose `==` and `<` are built into C++.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare `{Self}`",
    note = "compare numbers, `bool`s or enums, one component at a time",
    note = "for an `Option`, write `is_none()` or `if let`"
)]
pub trait Comparable {}

impl Comparable for bool {}

/// Marks an operand of a comparison.
#[inline(always)]
pub fn comparable<T: Comparable>(value: T) -> T {
    value
}

/// Checks the argument of `step_by`.
#[inline(always)]
pub fn step(step: usize) -> usize {
    if step == 0 {
        fail("the step of a loop is zero");
    }
    step
}
