//! From the index of a point in a dense box to its row in a table.

use super::extent::{Extent, lengths, starts};
use corpuscle_macros::{Aggregate, helper};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Strides<const D: usize> {
    /// The rows from one point to the next along each axis. For the first that is 1.
    pub steps: [i64; D],
    /// The row that index 0 would have.
    offset: i64,
}

impl<const D: usize> Strides<D> {
    /// For a box that starts at row 0 and has no gaps.
    pub fn dense(extent: &Extent<D>) -> Self {
        Self::padded(extent, 0, lengths(extent)[0])
    }

    /// For a box that starts at `first_row`, and whose lines along the first axis start `pitch` rows apart.
    pub(super) fn padded(extent: &Extent<D>, first_row: i64, pitch: i64) -> Self {
        let mut padded_lengths = lengths(extent);
        padded_lengths[0] = pitch;
        let mut steps = [1; D];
        for axis in 1..D {
            steps[axis] = steps[axis - 1] * padded_lengths[axis - 1];
        }
        let rows_to_start = Self { steps, offset: 0 }.distance(starts(extent));
        Self { steps, offset: first_row - rows_to_start }
    }
}

#[helper]
impl<const D: usize> Strides<D> {
    /// The rows from a point to the one at this offset from it.
    pub fn distance(&self, offset: [i64; D]) -> i64 {
        // The first step is left out, so that the compiler knows it is 1 and can vectorise.
        let mut rows = offset[0];
        for axis in 1..D {
            rows += offset[axis] * self.steps[axis];
        }
        rows
    }

    pub fn row(&self, index: [i64; D]) -> usize {
        (self.offset + self.distance(index)) as usize
    }
}

/// The other way: from the number of a point in a box, with the first axis fastest, to its index.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Numbering<const D: usize> {
    starts: [i64; D],
    lengths: [i64; D],
}

impl<const D: usize> Numbering<D> {
    pub fn of(extent: &Extent<D>) -> Self {
        Self { starts: starts(extent), lengths: lengths(extent) }
    }
}

#[helper]
impl<const D: usize> Numbering<D> {
    pub fn index(&self, number: usize) -> [i64; D] {
        let mut index = self.starts;
        // A rank's points fit in 32 bits, which a GPU divides faster.
        let mut rest = number as u32;
        for axis in 1..D {
            index[axis - 1] += (rest % self.lengths[axis - 1] as u32) as i64;
            rest /= self.lengths[axis - 1] as u32;
        }
        index[D - 1] += rest as i64;
        index
    }
}

/// `Strides` in 32 bits, which a GPU computes with faster. The terms of a row may wrap, but a rank's rows fit.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct ShortStrides<const D: usize> {
    pub steps: [u32; D],
    pub offset: u32,
}

impl<const D: usize> ShortStrides<D> {
    pub fn new(strides: Strides<D>) -> Self {
        Self { steps: strides.steps.map(|step| step as u32), offset: strides.offset as u32 }
    }
}

#[helper]
impl<const D: usize> ShortStrides<D> {
    pub fn row(&self, index: [i64; D]) -> usize {
        let mut row = self.offset;
        for axis in 0..D {
            row += index[axis] as u32 * self.steps[axis];
        }
        row as usize
    }
}

/// Which row of a table a GPU should start to load while it works on another.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Lookahead {
    pub rows: u32,
    pub last_row: u32,
}

#[helper]
impl Lookahead {
    pub fn of(self, row: usize) -> usize {
        (row as u32 + self.rows).min(self.last_row) as usize
    }
}
