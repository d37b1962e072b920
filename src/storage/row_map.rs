//! Which rows a copy reads and writes.

use super::buffer::Buffer;

/// Which row the `k`th of a copy is, at one of its ends.
#[derive(Clone, Copy)]
pub(crate) struct RowMap<'a> {
    pub(super) list: Option<&'a Buffer<u32>>,
    /// The first row, or the first entry of the list.
    pub(super) first: usize,
    pub(super) step: usize,
    /// The logarithm of the rows that each entry of the list stands for.
    pub(super) block_bits: u32,
}

impl<'a> RowMap<'a> {
    /// Row `first + k`.
    pub fn from(first: usize) -> Self {
        Self { list: None, first, step: 1, block_bits: 0 }
    }

    /// Always the same row.
    pub fn repeated(row: usize) -> Self {
        Self { step: 0, ..Self::from(row) }
    }

    /// Row `list[first + k]`.
    pub fn listed(list: &'a Buffer<u32>, first: usize) -> Self {
        Self { list: Some(list), ..Self::from(first) }
    }

    /// All rows of each listed block of `2^block_bits`.
    pub fn in_blocks(list: &'a Buffer<u32>, block_bits: u32) -> Self {
        Self { block_bits, ..Self::listed(list, 0) }
    }
}

/// A copy of `count` rows. Where a row is written twice, or both read and written, each scalar gets one of its values.
#[derive(Clone, Copy)]
pub(crate) struct RowMoves<'a> {
    pub count: usize,
    pub from: RowMap<'a>,
    pub to: RowMap<'a>,
}
