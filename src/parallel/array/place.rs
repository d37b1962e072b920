//! From the index of an array's element to its row in the storage.

use crate::error::{Result, require};
use crate::parallel::{Indices, Order};
use corpuscle_macros::{Data, helper};
use std::ops::Range;

/// The rows of an array, which are a box within a checked layout. The stride of its fastest axis is 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place<const D: usize> {
    pub shape: [usize; D],
    pub strides: [usize; D],
    /// The row of the first element.
    pub offset: usize,
    pub order: Order,
}

impl<const D: usize> Place<D> {
    pub fn len(&self) -> usize {
        // The other lengths of an empty array may have a product that overflows.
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

    /// The rows from the first element to the last, with any gaps between them.
    pub fn rows(&self) -> Range<usize> {
        if self.len() == 0 {
            return 0..0;
        }
        let last_index = self.shape.map(|len| len - 1);
        self.offset..self.row(last_index) + 1
    }

    /// Whether `rows` has no gaps.
    pub fn is_dense(&self) -> bool {
        self.rows().len() == self.len()
    }

    /// The place of a box of these elements.
    pub fn slice(&self, ranges: [Range<usize>; D]) -> Result<Self> {
        for (axis, (range, len)) in ranges.iter().zip(self.shape).enumerate() {
            require!(
                range.start <= range.end && range.end <= len,
                "the range {range:?} is out of bounds for length {len} along axis {axis}"
            );
        }
        let first_index = ranges.each_ref().map(|range| if range.is_empty() { 0 } else { range.start });
        Ok(Self { offset: self.row(first_index), shape: ranges.map(|range| range.len()), ..*self })
    }

    /// Every index, in the order of the memory.
    pub fn indices(&self) -> Indices<D> {
        Indices::new(self.shape.map(|len| 0..len as i64)).order(self.order, self.order)
    }

    /// Calls a function on the host with every index, in the order of the memory.
    pub fn visit(&self, mut visit: impl FnMut([usize; D])) {
        let axes = self.order.axes::<D>();
        let mut index = [0; D];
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

    pub fn on_device(&self) -> DevicePlace<D> {
        DevicePlace { shape: self.shape, strides: self.strides, offset: self.offset }
    }
}

/// A `Place` as kernels take it.
#[derive(Clone, Copy, Data)]
pub(super) struct DevicePlace<const D: usize> {
    pub shape: [usize; D],
    pub strides: [usize; D],
    pub offset: usize,
}

#[helper]
impl<const D: usize> DevicePlace<D> {
    pub fn row(&self, index: [i64; D]) -> usize {
        let mut row = self.offset;
        for axis in 0..D {
            row += index[axis] as usize * self.strides[axis];
        }
        row
    }
}
