//! The types that users hold as properties, and the views through which kernels reach whole vectors.

mod atomic;
mod bounded_list;
mod bounds;
mod host_only;
mod layouts;
mod list;
#[cfg(feature = "dlpack")]
mod tensor_view;
mod view;

pub use atomic::{Atomic, AtomicNumber};
pub use bounded_list::BoundedList;
pub(crate) use bounds::ViewBounds;
pub use host_only::HostOnly;
pub use list::List;
#[cfg(feature = "dlpack")]
pub use tensor_view::TensorView;
pub use view::{View, Viewable};
