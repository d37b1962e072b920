//! Columns with a copy on each side, and the vector that users hold.

mod buffer;
mod bytes;
mod column;
mod copy;
mod image;
mod interval;
mod table;
mod transfer;
mod vector;

pub(crate) use buffer::Buffer;
pub(crate) use bytes::Plane;
pub(crate) use column::Column;
pub(crate) use copy::{Record, RowMap};
pub(crate) use table::{Mask, Replacement, Table};
pub use vector::{Iter, Lent, Vector};
