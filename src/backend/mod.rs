//! Where kernels run: memory, copies and launches, on CPU threads or a GPU.
//!
//! The rest of the crate sees a `Device`, and asks it for what it needs, never which back end it is. The device checks
//! and counts, and leaves the work to an `Executor`: the one trait that `cpu` and `cuda` implement. A new back end is a
//! folder with another executor, a variant of `Backend`, and an arm in `device::open_gpu`.

mod choice;
mod copy;
mod cpu;
#[cfg_attr(not(feature = "cuda-unversioned"), path = "cuda/absent.rs")]
mod cuda;
mod device;
mod executor;
mod faults;
mod fourier;
mod hardware;
mod launch;
mod laws;
mod memory;
mod profile;
mod program;
mod reduction;
mod scratch;
mod side;
mod side_queue;
mod teams;
mod threads;
mod timeline;
mod unchecked;
mod work;

pub use choice::Backend;
pub use hardware::Hardware;
pub use profile::KernelInfo;
pub use side::Side;

pub(crate) use copy::CopyDirection;
pub(crate) use cpu::{Copied, InOrder, Plain, TaskLoop};
pub(crate) use device::{Device, DeviceSettings};
pub(crate) use executor::{Blocks, CopyQueue, StripPlace, Strips};
pub(crate) use faults::Launches;
pub(crate) use fourier::{Direction, FourierMemory, FourierPlan, FourierShape, Lines, Precision};
pub(crate) use memory::Memory;
pub(crate) use side::PerSide;
pub(crate) use side_queue::is_aside;
pub(crate) use teams::MOST_SHARED_BYTES;
pub(crate) use threads::{IndexedParallelIterator, Threads, parallel_map};
pub(crate) use timeline::NamedRange;
pub(crate) use unchecked::{PARTIAL_RESULTS, Scanned};
pub(crate) use work::{HEAVY, LIGHT, Work};
