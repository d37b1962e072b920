//! The columns of properties that are not flat, since they have a `List` or a `HostOnly` in them.
//!
//! The host keeps such a column as a `Vec` of plain values. The device gets an *image* of it: planes like those of any
//! column, and a *pool* for the items of all its lists. In the planes, a list is a *handle*: the address and the number
//! of its items. In the pool, the items of each list are planes of their own, which may have handles in turn. A
//! host-only value is not in the image.

use crate::error::Result;
use std::any::Any;
use std::ops::Range;

/// The host's copy of a pool.
pub struct Pool {
    pub bytes: Vec<u8>,
    /// Where the pool is on the device, and so what the addresses in the handles count from.
    pub device_address: usize,
}

/// A `Vec` of a property's values, without their type.
pub trait Values: Any + Send + Sync {
    fn rows(&self) -> usize;

    /// The address of the first value. It may be written through while the column is borrowed mutably.
    fn address(&self) -> usize;

    /// Returns whether there was memory for it.
    fn set_capacity(&mut self, rows: usize) -> bool;

    /// New rows are zero.
    fn resize(&mut self, rows: usize);

    fn duplicate(&self) -> Box<dyn Values>;

    /// Copies rows of `other`, which must have the same type, to those from `to` on.
    fn copy_from(&mut self, to: usize, other: &dyn Values, from: Range<usize>);

    /// Moves rows to those from `to` on. The rows that they leave hold other values of the column.
    fn move_rows(&mut self, from: Range<usize>, to: usize);

    /// Keeps these rows, in this order. None may repeat.
    fn gather(&mut self, order: &[u32]);

    /// Adds the bytes of one row to a message.
    fn pack(&self, row: usize, bytes: &mut Vec<u8>) -> Result<()>;

    /// Adds a row for each value in a message.
    fn unpack(&mut self, bytes: &[u8]) -> Result<()>;

    /// The size of the pool in the column's image.
    fn pool_bytes(&self) -> usize;

    /// Writes the image. The stride of the planes is the number of rows, and the pool has `pool_bytes`.
    fn encode(&self, planes: &mut [u8], pool: &mut Pool);

    /// Reads these rows from an image. The stride of the planes is `rows.end`.
    fn decode(&mut self, rows: Range<usize>, planes: &[u8], pool: &Pool);
}
