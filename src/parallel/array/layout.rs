//! Where the elements of an array lie in its storage.

use crate::error::{error, require};
use crate::{Indices, Order, Result};
use std::ops::Range;

/// The shape of an [`Array`](crate::Array) of 1 to 6 dimensions, its index order, and any padding.
///
/// ```
/// use corpuscle::{Layout, Order};
///
/// let padded = Layout::new([3, 5]).order(Order::ColumnMajor).pitch_multiple(4);
/// assert_eq!((padded.strides()?, padded.storage_len()?), ([1, 4], 20));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Layout<const D: usize> {
    shape: [usize; D],
    order: Order,
    pitch_multiple: usize,
}

impl<const D: usize> Layout<D> {
    /// Row-major, without padding.
    pub fn new(shape: [usize; D]) -> Self {
        const { assert!(1 <= D && D <= 6, "arrays have 1 to 6 dimensions") };
        Self { shape, order: Order::RowMajor, pitch_multiple: 1 }
    }

    /// Which index is fastest in memory.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Pads each line along the fastest axis to a multiple of this many elements.
    pub fn pitch_multiple(self, elements: usize) -> Self {
        Self { pitch_multiple: elements, ..self }
    }

    /// The elements from one index to the next along each axis.
    pub fn strides(&self) -> Result<[usize; D]> {
        self.place().map(|(place, _)| place.strides)
    }

    /// The elements that the storage must have, padding included.
    pub fn storage_len(&self) -> Result<usize> {
        self.place().map(|(_, len)| len)
    }

    pub(super) fn place(&self) -> Result<(Place<D>, usize)> {
        let Self { shape, order, pitch_multiple } = *self;
        require!(pitch_multiple > 0, "the pitch of the shape {shape:?} cannot be a multiple of 0");
        let (mut strides, mut len) = ([0; D], 1usize);
        for (k, axis) in order.axes::<D>().into_iter().enumerate() {
            strides[axis] = len;
            let extent = shape[axis].checked_next_multiple_of(if k == 0 { pitch_multiple } else { 1 });
            let grown = extent
                .and_then(|extent| len.checked_mul(extent))
                .filter(|&len| len.max(shape[axis]) <= isize::MAX as usize);
            len = grown.ok_or_else(|| {
                error!(Input, "the shape {shape:?} overflows at axis {axis}: {len} times {}", shape[axis])
            })?;
        }
        Ok((Place { shape, strides, offset: 0, order }, len))
    }
}

impl<const D: usize> From<[usize; D]> for Layout<D> {
    fn from(shape: [usize; D]) -> Self {
        Self::new(shape)
    }
}

/// A box within a checked layout. The stride of its fastest axis is 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place<const D: usize> {
    pub shape: [usize; D],
    pub strides: [usize; D],
    pub offset: usize,
    pub order: Order,
}

impl<const D: usize> Place<D> {
    pub fn len(&self) -> usize {
        if self.shape.contains(&0) { 0 } else { self.shape.iter().product() }
    }

    pub fn row(&self, index: [usize; D]) -> usize {
        self.offset + (0..D).map(|axis| index[axis] * self.strides[axis]).sum::<usize>()
    }

    pub fn checked_row(&self, index: [usize; D]) -> Result<usize> {
        for (axis, (index, len)) in index.into_iter().zip(self.shape).enumerate() {
            require!(index < len, "index {index} is out of bounds for length {len} along axis {axis}");
        }
        Ok(self.row(index))
    }

    /// From the first element to the last.
    pub fn rows(&self) -> Range<usize> {
        if self.len() == 0 { 0..0 } else { self.offset..self.row(self.shape.map(|len| len - 1)) + 1 }
    }

    pub fn is_dense(&self) -> bool {
        self.rows().len() == self.len()
    }

    pub fn part(&self, ranges: [Range<usize>; D]) -> Result<Self> {
        for (axis, (range, len)) in ranges.iter().zip(self.shape).enumerate() {
            require!(
                range.start <= range.end && range.end <= len,
                "the range {range:?} is out of bounds for length {len} along axis {axis}"
            );
        }
        let first = ranges.clone().map(|range| if range.is_empty() { 0 } else { range.start });
        Ok(Self { offset: self.row(first), shape: ranges.map(|range| range.len()), ..*self })
    }

    pub fn indices(&self) -> Indices<D> {
        Indices::new(self.shape.map(|len| 0..len as i64)).order(self.order, self.order)
    }

    /// Every index, in the order of the memory.
    pub fn visit(&self, mut visit: impl FnMut([usize; D])) {
        let (mut index, axes) = ([0; D], self.order.axes::<D>());
        for _ in 0..self.len() {
            visit(index);
            for axis in axes {
                index[axis] += 1;
                if index[axis] < self.shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
        }
    }
}
