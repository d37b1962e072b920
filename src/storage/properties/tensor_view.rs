//! Read-only access from a kernel to another library's tensor.

#![allow(unsafe_code)]

use super::bounds::ViewBounds;
use crate::kernel::aggregate::Planes;
use crate::kernel::fault::check_index;
use crate::kernel::primitives::Planar;
use crate::kernel::raw::Raw;
use corpuscle_macros::{Data, helper};

/// The rows of a tensor, which a kernel takes as `&TensorView<T>` and may read anywhere.
///
/// [`Taken::to_kernel`](crate::dlpack::Taken::to_kernel) lends one. Only kernels can read through it.
#[derive(Data)]
pub struct TensorView<T: Planar> {
    /// The first row, as a column whose planes lie as far apart as the tensor's components.
    first: Raw<T>,
    bytes_between_rows: usize,
    bounds: ViewBounds,
}

impl<T: Planar> TensorView<T> {
    /// # Safety
    /// The rows must be valid on the device of the bounds, and unwritten for as long as the view can be borrowed.
    pub(crate) unsafe fn new(first: Planes, bytes_between_rows: usize, bounds: ViewBounds) -> Self {
        Self { first: Raw::new(first), bytes_between_rows, bounds }
    }
}

#[helper]
impl<T: Planar> TensorView<T> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.bounds.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.bounds.len == 0
    }

    /// Reads one row. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        check_index(index, self.bounds.readable_here());
        // SAFETY: the index was just checked, and the launch keeps the tensor borrowed.
        unsafe { self.first.cast::<T>(index * self.bytes_between_rows).get(0) }
    }
}
