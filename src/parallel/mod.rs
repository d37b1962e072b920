//! Loops, scans and sorts, written once in the kernel language.

mod array;
mod binning;
mod each;
mod histogram;
mod index_set;
mod indices;
mod merge;
mod reorder;
mod scan;
mod select;
mod sort;

pub use array::{Array, ArrayView, Layout, Storage, StorageMut, Window};
pub(crate) use binning::Binning;
pub(crate) use each::each_row;
pub use histogram::Binned;
pub use index_set::IndexSet;
pub use indices::{Indices, Order};
pub use merge::{Merge, Placement};
pub(crate) use scan::Scan;
pub(crate) use select::{Selection, lower_bound};
pub(crate) use sort::Sort;
