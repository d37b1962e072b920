//! Loops, scans and sorts, written once in the kernel language.

mod array;
mod binning;
mod elements;
mod histogram;
mod index_set;
mod indices;
mod merge;
mod merge_rows;
mod reorder;
mod scan;
mod select;
mod sort;
mod total;

pub use array::{Array, ArrayView, Layout, Storage, StorageMut, Window};
pub(crate) use binning::Binning;
pub use histogram::Binned;
pub use index_set::IndexSet;
pub use indices::{Indices, Order};
pub(crate) use merge::append;
pub use merge::{Merge, Placement};
pub(crate) use scan::Scan;
pub(crate) use select::{Selection, lower_bound};
pub(crate) use sort::Sort;
pub(crate) use total::{LIMB_BITS, Total, exponent_above, powers_of_two};
