//! The types that users hold as properties, and the views through which kernels reach whole vectors.

mod atomic;
mod bounded_list;
mod host_only;
mod list;
mod view;

pub use atomic::{Atomic, AtomicNumber};
pub use bounded_list::BoundedList;
pub use host_only::HostOnly;
pub use list::List;
pub(crate) use view::ViewBounds;
pub use view::{View, Viewable};
