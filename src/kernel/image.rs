//! Writes and reads the image of a column that is not flat, which [`nested`](super::nested) describes.

use super::aggregate::{Aggregate, Exporter, Importer, load_from, store_in};
use super::nested::Pool;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ops::Range;

/// The address of a list's items on the device, and their number.
pub(crate) type Handle = [usize; 2];

/// The size of the largest scalar.
const ALIGNMENT: usize = 8;

/// The stride of a list's planes is its length, rounded up to a multiple of this. With several planes, that keeps each
/// one aligned.
pub(crate) const fn list_rounding<T: Aggregate>() -> usize {
    if T::BYTES == T::ALIGN { 1 } else { ALIGNMENT }
}

fn list_stride<T: Aggregate>(len: usize) -> usize {
    len.next_multiple_of(list_rounding::<T>())
}

/// The room that a list takes in the pool, without the lists inside its items.
fn list_bytes<T: Aggregate>(len: usize) -> usize {
    (list_stride::<T>(len) * T::BYTES).next_multiple_of(ALIGNMENT)
}

pub(super) fn pool_bytes<T: Aggregate>(values: &[T]) -> usize {
    let mut size = PoolSize { bytes: 0 };
    for value in values {
        value.export(&mut size);
    }
    size.bytes
}

pub(super) fn encode<T: Aggregate>(values: &[T], planes: &mut [u8], pool: &mut Pool) {
    let column = Cursor { is_in_pool: false, offset: 0, stride: values.len(), row: 0 };
    ImageWriter { planes, pool, pool_used: 0, cursor: column }.write_rows(column, values);
}

pub(super) fn decode<T: Aggregate>(values: &mut [T], rows: Range<usize>, planes: &[u8], pool: &Pool) {
    let column = Cursor { is_in_pool: false, offset: 0, stride: rows.end, row: rows.start };
    ImageReader { planes, pool, cursor: column }.read_rows(column, &mut values[rows]);
}

struct PoolSize {
    bytes: usize,
}

impl Exporter for PoolSize {
    fn flat<T: Aggregate>(&mut self, _: &T) {}

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        self.bytes += list_bytes::<T>(items.len());
        if !T::IS_FLAT {
            self.bytes += pool_bytes(items);
        }
    }

    fn host_only<T: Serialize>(&mut self, _: &T) {}
}

/// The place in an image of the next part of a value.
#[derive(Clone, Copy)]
struct Cursor {
    /// Whether the value is an item of a list, and not a row of the column.
    is_in_pool: bool,
    /// The byte at which the next plane starts.
    offset: usize,
    stride: usize,
    row: usize,
}

impl Cursor {
    /// The place of the first item of a list.
    fn of_list<T: Aggregate>(offset: usize, len: usize) -> Self {
        Self { is_in_pool: true, offset, stride: list_stride::<T>(len), row: 0 }
    }

    /// Returns the place of a `T`, and moves past its planes.
    #[inline(always)]
    fn take<T: Aggregate>(&mut self) -> Self {
        let front = *self;
        self.offset += T::BYTES * self.stride;
        front
    }
}

struct ImageWriter<'a> {
    planes: &'a mut [u8],
    pool: &'a mut Pool,
    /// The bytes of the pool that lists have taken so far.
    pool_used: usize,
    cursor: Cursor,
}

impl ImageWriter<'_> {
    /// Writes values to the rows from `first` on, and leaves the cursor where it was.
    fn write_rows<T: Aggregate>(&mut self, first: Cursor, values: &[T]) {
        let outer = self.cursor;
        for (row, value) in (first.row..).zip(values) {
            self.cursor = Cursor { row, ..first };
            value.export(self);
        }
        self.cursor = outer;
    }
}

impl Exporter for ImageWriter<'_> {
    #[inline(always)]
    fn flat<T: Aggregate>(&mut self, value: &T) {
        let Cursor { is_in_pool, offset, stride, row } = self.cursor.take::<T>();
        let bytes = if is_in_pool { &mut self.pool.bytes[..] } else { &mut *self.planes };
        store_in(&mut bytes[offset..], stride, row, value);
    }

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        let offset = self.pool_used;
        self.pool_used += list_bytes::<T>(items.len());
        self.flat::<Handle>(&[self.pool.device_address + offset, items.len()]);
        self.write_rows(Cursor::of_list::<T>(offset, items.len()), items);
    }

    fn host_only<T: Serialize>(&mut self, _: &T) {}
}

struct ImageReader<'a> {
    planes: &'a [u8],
    pool: &'a Pool,
    cursor: Cursor,
}

impl ImageReader<'_> {
    /// Reads values from the rows from `first` on, and leaves the cursor where it was.
    fn read_rows<T: Aggregate>(&mut self, first: Cursor, values: &mut [T]) {
        let outer = self.cursor;
        for (row, value) in (first.row..).zip(values) {
            self.cursor = Cursor { row, ..first };
            value.import(self);
        }
        self.cursor = outer;
    }
}

impl Importer for ImageReader<'_> {
    #[inline(always)]
    fn flat<T: Aggregate>(&mut self, value: &mut T) {
        let Cursor { is_in_pool, offset, stride, row } = self.cursor.take::<T>();
        let bytes = if is_in_pool { &self.pool.bytes } else { self.planes };
        *value = load_from(&bytes[offset..], stride, row);
    }

    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>) {
        let mut handle = Handle::default();
        self.flat(&mut handle);
        let [address, len] = handle;
        items.resize_with(len, T::zero);
        // The address of an empty list may be null.
        if len > 0 {
            self.read_rows(Cursor::of_list::<T>(address - self.pool.device_address, len), items);
        }
    }

    fn host_only<T: DeserializeOwned>(&mut self, _: &mut T) {}
}
