//! Particle and grid simulations from one Rust source, on CPU threads, CUDA GPUs and MPI ranks.
//!
//! | to | start at |
//! |---|---|
//! | run a program | [`run`], [`Config`], [`Context`] |
//! | describe an element, and compute with it | [`derive@Aggregate`], [`macro@kernel`], [`helper`], [`Reduce`] |
//! | hold elements on one rank | [`Vector`], [`Array`] |
//! | spread them over ranks | [`Particles`] and [`Neighbors`], [`Grid`], [`SparseGrid`] |
//! | read, write and restart | [`Reader`], [`Writer`], [`Checkpoint`] |
//!
//! The pages under docs/ in the crate's source are the manual, and docs/tutorial.md is the way in.

#![deny(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]

#[cfg(not(all(unix, target_pointer_width = "64", target_endian = "little")))]
compile_error!("corpuscle needs a 64-bit, little-endian Unix");

// The macros name this crate by its path, also within it.
extern crate self as corpuscle;

mod backend;
#[cfg(feature = "cli")]
pub mod cli;
mod comm;
mod context;
mod domain;
mod error;
mod grid;
mod io;
#[allow(unsafe_code)]
mod kernel;
mod math;
#[allow(unsafe_code)]
mod parallel;
mod particles;
mod routing;
mod search;
mod storage;

pub use backend::{Backend, Hardware, KernelInfo, Side};
pub use context::{Config, Context, Usage, run};
pub use domain::{Domain, Lattice, Shape};
pub use error::{Error, ErrorKind, Result};
pub use grid::{Grid, Mesh, Point, Scheme, SparseGrid, Stencil};
pub use io::{AtomStyle, Checkpoint, CheckpointWriter, Contents, Reader, Writer, inspect};
pub use kernel::aggregate::{Aggregate, Particle};
pub use kernel::atomic::Atomic;
pub use kernel::bounded_list::BoundedList;
pub use kernel::host_only::HostOnly;
pub use kernel::list::List;
pub use kernel::property::{All, Properties, Property};
pub use kernel::reduce::Reduce;
pub use kernel::view::View;
pub use kernel::{ElementKernel, IndexKernel, Kernel, PairKernel};
pub use math::{Aabb, Complex, Digest, Number, Random, Real, Vec2, Vec3, VecN};
pub use math::{And, ArgMax, ArgMin, ArgMinMax, Max, Min, MinMax, Or, Product};
pub use parallel::{Array, ArrayView, Indices, Layout, Merge, Order, Window};
pub use particles::{Balancer, Entry, Neighbors, Particles};
pub use search::Near;
pub use storage::Vector;

use support::{HasProperty, Keep, Lent, Planar, Viewable};

/// The traits that the bounds of methods name, and the types that they lend. Only generic code needs to spell them.
///
/// The crate and its macros implement these traits, and any release may add to them.
pub mod support {
    pub use crate::io::{Storable, Writable};
    pub use crate::kernel::aggregate::HasProperty;
    pub use crate::kernel::atomic::AtomicNumber;
    pub use crate::kernel::data::CudaArgument;
    pub use crate::kernel::planar::Planar;
    pub use crate::kernel::view::Viewable;
    pub use crate::parallel::{Binned, IndexSet, Placement, Storage, StorageMut};
    pub use crate::particles::{Keep, Own};
    pub use crate::storage::{Iter, Lent};
}

/// Makes a struct, or an enum without fields, storable in containers and usable in kernels.
///
/// Each named field gets a [`Property`] handle in capitals: `Atom::V` for `v`. `#[position]` marks the field that
/// makes the struct a [`Particle`].
pub use corpuscle_macros::Aggregate;
/// Makes a function, the methods of an impl block or those of a trait callable from kernels, and still from the host.
pub use corpuscle_macros::helper;
/// Turns a function into a kernel for every back end. docs/kernels.md describes its forms and its language.
pub use corpuscle_macros::kernel;

/// `#[unsafe_cuda]` on a safe function names this, which only the library can. So its name is the advice that users see.
mod only_an_unsafe_fn_may_have_unsafe_cuda {}

/// What the macros' output calls. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::kernel::access::Access;
    pub use crate::kernel::aggregate::{Planes, PropertyInfo};
    pub use crate::kernel::data::{Data, Operand, Packer, largest};
    pub use crate::kernel::emitter::{Definition, DerefProbe, Emitter, Fact, Traits, WithoutDeref, callee, namer};
    pub use crate::kernel::language::{At, Comparable, by_value, comparable, duplicate, items, step};
    pub use crate::kernel::message::{Text, abandon, print, show};
    pub use crate::kernel::nested::{Sink, Source};
    pub use crate::kernel::operators::{Binary, Unary, negate, op};
    pub use crate::kernel::reflect::{Call, Reflect, Slot, call, operand, value};
    pub use crate::kernel::scalar::Scalar;
    pub use crate::kernel::view::Whole;
    pub use crate::kernel::{ElementKernel, IndexKernel, PairKernel, bind};

    pub use corpuscle_macros::kernels_can_call_only_functions_and_impls_marked_helper;

    pub mod methods {
        pub use crate::Reduce as _;
        pub use crate::math::{Integer as _, Number as _, Real as _, Widen as _};
    }
}

#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/tutorial.md"))]
mod manual {}
