//! Where the elements of an array lie in its storage.

use super::place::Place;
use crate::error::{Result, error, require};
use crate::parallel::Order;

/// The shape of an [`Array`](crate::Array) of 1 to 6 dimensions, its index order, and any padding.
///
/// ```
/// use corpuscle::{Layout, Order};
///
/// let padded = Layout::new([3, 5]).order(Order::ColumnMajor).pitch_multiple(4);
/// assert_eq!(padded.strides()?, [1, 4]);
/// assert_eq!(padded.storage_len()?, 20);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Layout<const D: usize> {
    shape: [usize; D],
    order: Order,
    pitch_multiple: usize,
}

/// A layout that has been checked.
pub(super) struct CheckedLayout<const D: usize> {
    pub place: Place<D>,
    pub storage_len: usize,
}

impl<const D: usize> Layout<D> {
    /// Lays out a shape in row-major order, without padding.
    pub fn new(shape: [usize; D]) -> Self {
        const { assert!(1 <= D && D <= 6, "arrays have 1 to 6 dimensions") };
        Self { shape, order: Order::RowMajor, pitch_multiple: 1 }
    }

    /// Sets which index is fastest in memory.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Pads each line along the fastest axis to a multiple of this many elements.
    pub fn pitch_multiple(self, elements: usize) -> Self {
        Self { pitch_multiple: elements, ..self }
    }

    /// The number of elements from one index to the next along each axis.
    ///
    /// # Errors
    /// It fails if the pitch is to be a multiple of 0, or if the number of elements overflows an `isize`.
    pub fn strides(&self) -> Result<[usize; D]> {
        Ok(self.checked()?.place.strides)
    }

    /// The number of elements that the storage must have, padding included.
    ///
    /// # Errors
    /// As for [`strides`](Self::strides).
    pub fn storage_len(&self) -> Result<usize> {
        Ok(self.checked()?.storage_len)
    }

    pub(super) fn checked(&self) -> Result<CheckedLayout<D>> {
        let Self { shape, order, pitch_multiple } = *self;
        require!(pitch_multiple > 0, "the pitch of the shape {shape:?} cannot be a multiple of 0");
        let axes = order.axes::<D>();
        let mut strides = [0; D];
        let mut len = 1_usize;
        for axis in axes {
            strides[axis] = len;
            let multiple = if axis == axes[0] { pitch_multiple } else { 1 };
            let padded_extent = shape[axis].checked_next_multiple_of(multiple);
            len = match padded_extent.and_then(|extent| len.checked_mul(extent)) {
                Some(grown) if grown.max(shape[axis]) <= isize::MAX as usize => grown,
                _ => {
                    let extent = shape[axis];
                    return Err(error!(Input, "the shape {shape:?} overflows at axis {axis}: {len} times {extent}"));
                }
            };
        }
        Ok(CheckedLayout { place: Place { shape, strides, offset: 0, order }, storage_len: len })
    }
}

impl<const D: usize> From<[usize; D]> for Layout<D> {
    fn from(shape: [usize; D]) -> Self {
        Self::new(shape)
    }
}
