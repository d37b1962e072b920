//! Loops, scans and sorts on one device, written once in the kernel language.
//!
//! | job | files |
//! |---|---|
//! | launch an index kernel | `index_set`, `indices`, `walk`, `tiling` |
//! | launch an element kernel | `rows`, `vector_loops`, `array` |
//! | launch a team kernel | `teams`, `array::tiles` |
//! | combine results | `histogram`, `total`, `total_into`, `fixed_point`, and `partials` for the memory that they work in |
//! | find an order of rows | `scan`, `selection`, `sort`, `sort_by_keys`, `search`, `split` |
//! | move rows | `reorder`, `merge`, `container` |
//!
//! The kernels that skip bounds checks are in `rows`, `partials`, `scan`, `selection`, `sort`, `split`, `teams`, `histogram`,
//! `merge::columns`, `array::launch` and `array::view`. The functions that launch them check their inputs first.

mod array;
mod container;
pub(crate) mod fixed_point;
mod histogram;
mod index_set;
mod indices;
mod launch_cuda;
mod merge;
mod partials;
mod reach;
mod reorder;
mod rows;
mod scan;
mod search;
mod selection;
mod sort;
mod sort_by_keys;
mod split;
mod teams;
mod tiling;
mod total;
mod total_into;
mod vector_loops;
mod walk;

pub use array::{Array, ArrayView, Layout, Storage, StorageMut, Window};
pub use container::Container;
pub(crate) use container::{Sealed, copy_rows_from, copy_rows_to};
pub use histogram::Binned;
pub use index_set::IndexSet;
pub use indices::{Indices, Order};
pub use merge::{Merge, Placement};
pub(crate) use merge::{append, merge_sorted};
pub(crate) use reach::Reach;
pub(crate) use rows::RowLoop;
pub(crate) use scan::Scan;
pub(crate) use search::{lower_bound, lower_bound_within};
pub(crate) use selection::{Among, Selection};
pub(crate) use sort::Sort;
pub(crate) use sort_by_keys::SortByKeys;
pub(crate) use split::{Items, Part, PartRows, Split};
pub(crate) use tiling::{BoxKernels, Line, March, fold_line, reduce_over_box, reduce_over_box_with};
pub(crate) use total::{LIMB_BITS, Total, exponent_above, powers_of_two};
pub(crate) use total_into::{HasTotal, total_into};
