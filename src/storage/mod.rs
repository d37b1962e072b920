//! Columns with a copy on each side, and the vector that users hold.

mod buffer;
mod bytes;
mod column;
mod copy;
mod image;
mod interval;
mod properties;
mod reorder;
mod replacement;
mod table;
mod target;
mod transfer;
mod typed;
mod vector;

pub(crate) use buffer::{Buffer, Distinct};
pub(crate) use bytes::Plane;
pub(crate) use column::Column;
pub(crate) use copy::RowMap;
pub(crate) use properties::ViewBounds;
pub use properties::{Atomic, AtomicNumber, BoundedList, HostOnly, List, View, Viewable};
pub(crate) use replacement::Replacement;
pub(crate) use table::{Mask, Table};
pub(crate) use target::Target;
pub(crate) use typed::Part;
pub use vector::{Iter, Lent, Vector};
