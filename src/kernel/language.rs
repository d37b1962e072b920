//! Small functions that generated bodies call, mostly for their bounds.

use super::data::Data;
use super::fault::{check_index, fail};
use std::ops::{Index, IndexMut};

/// An index whose bounds check is a fault.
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

#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare `{Self}`",
    note = "compare numbers, `bool`s or enums, one component at a time"
)]
pub trait Comparable {}

impl Comparable for bool {}

#[inline(always)]
pub fn comparable<T: Comparable>(value: T) -> T {
    value
}

#[diagnostic::on_unimplemented(
    message = "a kernel takes apart values, not `{Self}`",
    note = "write `*` before a reference"
)]
pub trait Owned {}

impl<T: Data> Owned for T {}

#[inline(always)]
pub fn by_value<T: Owned>(value: T) -> T {
    value
}

#[inline(always)]
pub fn items<T, const N: usize>(array: [T; N]) -> [T; N] {
    array
}

#[inline(always)]
pub fn step(step: usize) -> usize {
    if step == 0 {
        fail("the step of a loop is zero", 0, 0);
    }
    step
}

/// # Safety
/// The copy must not outlive the borrow, and must not be dropped if that frees anything.
#[inline(always)]
pub unsafe fn duplicate<T: Data>(value: &T) -> T {
    const { assert!(!std::mem::needs_drop::<T>(), "a kernel's argument cannot own memory: pass a view") };
    // SAFETY: the type has no destructor, and the caller keeps the original borrowed.
    unsafe {
        let mut copy = std::ptr::read(value);
        copy.enter_kernel();
        copy
    }
}
