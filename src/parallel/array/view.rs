//! Arrays as kernels see them.

use super::layout::Place;
use crate::kernel::access::Every;
use crate::kernel::raw::Rows;
use crate::kernel::view::Loan;
use crate::{Aggregate, Viewable, helper};
use corpuscle_macros::Data;

/// A `Place` on the device.
#[derive(Clone, Copy, Data)]
pub(super) struct Strides<const D: usize> {
    pub shape: [usize; D],
    pub steps: [usize; D],
    pub offset: usize,
}

impl<const D: usize> From<&Place<D>> for Strides<D> {
    fn from(place: &Place<D>) -> Self {
        Self { shape: place.shape, steps: place.strides, offset: place.offset }
    }
}

#[helper]
impl<const D: usize> Strides<D> {
    pub fn row(&self, index: [i64; D]) -> usize {
        let mut row = self.offset;
        for axis in 0..D {
            row += index[axis] as usize * self.steps[axis];
        }
        row
    }
}

/// The elements of an [`Array`](crate::Array) on the device, which a kernel takes as `&ArrayView<T, D>` and may read
/// anywhere. [`Array::to_kernel`](crate::Array::to_kernel) lends one.
#[derive(Data)]
pub struct ArrayView<T: Aggregate, const D: usize> {
    pub(super) rows: Rows<T>,
    pub(super) strides: Strides<D>,
    pub(super) loan: Loan,
}

#[helper]
impl<T: Aggregate, const D: usize> ArrayView<T, D> {
    /// The length along an axis.
    pub fn len_along(&self, axis: usize) -> i64 {
        self.strides.shape[axis] as i64
    }

    /// One element. An index out of bounds is a fault.
    pub fn get(&self, index: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
        assert!(self.loan.readable == self.loan.len, "only a kernel can read through a view");
        for axis in 0..D {
            let (along, len) = (index[axis], self.strides.shape[axis]);
            assert!((along as usize) < len, "index {along} is out of bounds for length {len} along axis {axis}");
        }
        // SAFETY: the index was just checked, and the storage has every row of its place.
        unsafe { T::item(&self.rows, self.strides.row(index)) }
    }
}

/// The part of an [`Array`](crate::Array) that one call of [`for_each_along`](crate::Array::for_each_along) may read
/// and write. Its indices are the array's.
#[derive(Data)]
pub struct Window<T: Aggregate, const D: usize> {
    pub(super) rows: Rows<T>,
    pub(super) strides: Strides<D>,
    pub(super) start: [i64; D],
    pub(super) end: [i64; D],
}

#[helper]
impl<T: Aggregate, const D: usize> Window<T, D> {
    /// The first index along an axis.
    pub fn start(&self, axis: usize) -> i64 {
        self.start[axis]
    }

    /// One past the last index along an axis.
    pub fn end(&self, axis: usize) -> i64 {
        self.end[axis]
    }

    fn row(&self, index: [i64; D]) -> usize {
        const { assert!(T::IS_FLAT, "a window cannot hold a `List` or `HostOnly`") };
        for axis in 0..D {
            let (along, start, end) = (index[axis], self.start[axis], self.end[axis]);
            assert!(
                start <= along && along < end,
                "index {along} is outside the window {start}..{end} along axis {axis}"
            );
        }
        self.strides.row(index)
    }

    /// One element. An index outside the window is a fault.
    pub fn get(&self, index: [i64; D]) -> T {
        // SAFETY: `row` keeps the index inside the window, which is this call's alone.
        unsafe { self.rows.load::<Every>(self.row(index)) }
    }

    /// Replaces one element. An index outside the window is a fault.
    pub fn set(&mut self, index: [i64; D], element: T) {
        // SAFETY: as in `get`.
        unsafe { self.rows.store::<Every>(self.row(index), &element) }
    }
}
