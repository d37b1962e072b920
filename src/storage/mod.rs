//! Columns with a copy on each side, and the vector that users hold.
//!
//! From the bottom up: `PlaneMemory` is one side's copy of a property. A `Column` has both copies, and knows which rows
//! of each are current. A `Table` is columns of one length, and every container keeps its data in one. What works on a
//! whole table, such as a copy through index lists or a transfer, is a function or a small type in a file of its own. A
//! `Buffer` is the simpler thing that the library works in: it has no copy on the host.

mod buffer;
mod column;
mod copy;
mod host;
mod interval;
mod lent;
mod planes;
mod properties;
mod readout;
mod reorder;
mod replacement;
mod row_map;
mod spares;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod transfer;
mod typed;
mod vector;

pub use host::Iter;
pub use lent::Lent;
#[cfg(feature = "dlpack")]
pub use properties::TensorView;
pub use properties::{Atomic, AtomicNumber, BoundedList, HostOnly, List, View, Viewable};
pub use vector::Vector;

pub(crate) use buffer::{Buffer, Distinct};
pub(crate) use column::Column;
pub(crate) use copy::{copy_between, copy_within, pack_rows, packed_row_bytes, unpack_rows};
pub(crate) use host::{
    component_mut, host_columns, read_component, read_properties, store_on_host, values_on_host, write_properties,
};
pub(crate) use planes::Plane;
pub(crate) use properties::ViewBounds;
pub(crate) use readout::Readout;
pub(crate) use reorder::{adopt_rows_with, duplicate_rows, gather_rows, swap_remove_rows};
pub(crate) use replacement::Replacement;
pub(crate) use row_map::{RowMap, RowMoves};
pub(crate) use table::{ColumnMask, Table};
pub(crate) use typed::SubColumn;
