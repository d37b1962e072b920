//! Particle and grid simulations from one Rust source, on CPU threads, CUDA GPUs and MPI ranks.
//!
//! | to | start at |
//! |---|---|
//! | run a program | [`run`], [`Config`], [`Context`] |
//! | describe an element, and compute with it | [`derive@Aggregate`], [`macro@kernel`], [`helper`], [`Reduce`] |
//! | use matrices, quaternions, splines or `erfc` | [`numerics`] |
//! | let threads share fast memory | [`teams`] |
//! | hold elements on one rank | [`Vector`], [`Array`] |
//! | spread them over ranks | [`Particles`] and [`Neighbors`], [`Grid`], [`SparseGrid`] |
//! | keep data on pairs; sum gravity; add walls | [`PairData`], [`far_field`], [`walls`] |
//! | hand the neighbour list to a neural network | [`graph`], and `dlpack` with that feature |
//! | connect particles by id, as molecules and meshes do | [`Tuples`] |
//! | solve for fields | [`solvers`], [`fourier`], [`boundary`] |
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
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod domain;
mod error;
mod grid;
mod io;
mod kernel;
mod math;
mod parallel;
mod particles;
mod routing;
mod search;
pub mod solvers;
mod spline;
mod storage;
mod topology;

pub use backend::{Backend, Hardware, KernelInfo, Side};
#[doc(hidden)]
pub use comm::EmulatedNetwork;
pub use context::{Config, Context, MessageCounts, Usage, run};
pub use domain::{Domain, Lattice, Shape};
pub use error::{Error, ErrorKind, Result};
pub use grid::{Grid, GridView, Mesh, Point, Scheme, SparseGrid, Stencil};
#[doc(hidden)]
pub use io::inspect_hybrid;
pub use io::{AtomStyle, Background, Checkpoint, CheckpointWriter, Contents, Reader, Topology, Writer, inspect};
pub use kernel::aggregate::{Aggregate, Particle};
pub use kernel::property::{All, Properties, Property};
pub use kernel::reduce::Reduce;
pub use kernel::{ElementKernel, IndexKernel, Kernel, PairKernel, TupleKernel};
pub use math::{Aabb, Complex, Digest, Number, Random, Real, Vec2, Vec3, VecN};
pub use math::{And, ArgMax, ArgMin, ArgMinMax, Max, Min, MinMax, Or, Product};
pub use parallel::{Array, ArrayView, Indices, Layout, Merge, Order, Window};
pub use particles::{Balancer, Entry, Neighbors, PairData, PairEntry, Particles};
pub use search::{CutoffRule, Near, NearMut, PairValues};
pub use storage::{Atomic, BoundedList, HostOnly, List, Vector, View};
pub use topology::Tuples;

// These are not at the root, where `use corpuscle::*` would make them clash with a program's own `Mat3` or `erfc`.
#[doc = include_str!("../docs/numerics.md")]
pub mod numerics {
    pub use crate::math::{Cholesky, Lu, Mat2, Mat3, MatN, Quaternion, Svd, SymmetricEigen, erf, erfc};
    pub use crate::spline::{Spline, SplineView};
}

#[doc = include_str!("../docs/teams.md")]
pub mod teams {
    pub use crate::kernel::team::{Lane, Lanes, Team, TeamKernel, TeamOutput};
}

/// Conditions for single properties on single faces of a grid. [`Grid::set_boundary`] has an example.
pub mod boundary {
    pub use crate::grid::{Condition, Face};
}

/// Fourier transforms of grids, and kernels on their spectra.
pub mod fourier {
    pub use crate::grid::{Fft, Wave, fast_length};
}

/// Sums over all particles by a tree, as gravity needs. [`Particles::sum_far_field`] has an example.
pub mod far_field {
    pub use crate::particles::{FarField, Tree};
    pub use crate::search::Node;
}

/// The neighbour list as the edges of a graph. [`Particles::list_edges`] has an example.
pub mod graph {
    pub use crate::search::Edge;
}

/// Walls made of triangles, as from an STL file. [`Neighbors::boxes`] has an example.
pub mod walls {
    pub use crate::math::Facet;
}

/// The traits that the bounds of methods name, and the types that they lend. Only generic code needs to spell them.
///
/// The crate and its macros implement these traits, and any release may add to them.
pub mod support {
    pub use crate::grid::{Amplitudes, AnyGrid, Transformable};
    pub use crate::io::{Storable, Writable};
    pub use crate::kernel::aggregate::HasProperty;
    pub use crate::kernel::data::CudaArgument;
    pub use crate::kernel::primitives::Planar;
    pub use crate::kernel::supplied::Summed;
    pub use crate::math::Linear;
    pub use crate::parallel::{Binned, Container, IndexSet, Placement, Storage, StorageMut};
    pub use crate::particles::{Keep, Own};
    pub use crate::search::Mixed;
    pub use crate::storage::{AtomicNumber, Iter, Lent, Viewable};
    pub use crate::topology::{AnyTuples, Reading, Shares};
}

/// Makes a struct, or an enum without fields, storable in containers and usable in kernels.
///
/// Each field of a struct is a *property*, which is stored in a column of its own. A struct has at most 64. Each must be
/// an aggregate itself: a number, a `bool`, an array, a tuple, a [`VecN`], a [`List`], a [`BoundedList`], a
/// [`HostOnly`] or another type with this derive. That holds for the fields of a generic struct too, so none can hold a
/// [`View`] or an [`Atomic`].
///
/// Each named field gets a [`Property`] handle in capitals, such as `Atom::V` for `v`. `#[position]` marks the field
/// that makes the struct a [`Particle`].
///
/// ```
/// use corpuscle::{Aggregate, Vec3, Vector};
///
/// #[derive(Aggregate, Debug, PartialEq)]
/// enum Species { Argon, Krypton }
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3, mass: f64, species: Species }
///
/// let krypton = Atom { x: Vec3::new(1.0, 2.0, 3.0), mass: 83.8, species: Species::Krypton };
/// let mut atoms: Vector<Atom> = [krypton].into_iter().collect();
///
/// // A new element is zero, and has the first variant of an enum.
/// atoms.resize(2)?;
/// assert_eq!(atoms.get(1)?.species, Species::Argon);
///
/// // A handle names one column.
/// assert_eq!(atoms.component(Atom::MASS, 0)?, [83.8, 0.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub use corpuscle_macros::Aggregate;

/// Makes a function, the methods of an impl block or those of a trait callable from kernels.
///
/// Their bodies must keep to [the language of kernels](macro@kernel#the-language). The host can still call them, and
/// gets the same results as a kernel on the CPU.
///
/// A trait and each of its impls need the attribute. The operators of `std::ops` need it only on the impl.
///
/// ```
/// use corpuscle::{Aggregate, Vector, helper, kernel};
///
/// #[derive(Aggregate)]
/// struct Ball { mass: f64, speed: f64 }
///
/// #[helper]
/// fn square(x: f64) -> f64 {
///     x * x
/// }
///
/// #[helper]
/// impl Ball {
///     fn energy(&self) -> f64 {
///         0.5 * self.mass * square(self.speed)
///     }
/// }
///
/// #[kernel]
/// fn total_energy(ball: &Ball) -> f64 {
///     ball.energy()
/// }
///
/// let mut balls: Vector<_> = [1.0, 3.0].into_iter().map(|speed| Ball { mass: 2.0, speed }).collect();
/// assert_eq!(balls.reduce(total_energy())?, 10.0);
/// assert_eq!(balls.get(1)?.energy(), 9.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub use corpuscle_macros::helper;

/// Turns a function into a kernel for every back end.
///
/// ```
/// use corpuscle::{Vector, kernel};
///
/// #[kernel]
/// fn scale(value: &mut f64, factor: f64) {
///     *value *= factor;
/// }
///
/// let mut values: Vector<f64> = [1.0, 2.0].into_iter().collect();
/// // The launch supplies the first parameter, and the call binds the others.
/// values.for_each(scale(10.0))?;
/// assert_eq!(values.get(1)?, 20.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
///
#[doc = include_str!("../docs/kernels.md")]
pub use corpuscle_macros::kernel;

/// `#[unsafe_cuda]` on a safe function names this, which only the library can. So its name is the advice that users see.
mod only_an_unsafe_fn_may_have_unsafe_cuda {}

/// What the macros' output calls. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::kernel::access::Access;
    pub use crate::kernel::aggregate::{Exporter as Sink, Importer as Source, Planes, PropertyInfo};
    pub use crate::kernel::copies::{
        NotAStencil, copies_beyond, copies_on_cpu, cost_within, repeat_round, repeat_round_for_array, take_round,
    };
    pub use crate::kernel::data::{Data, Operand, bind, duplicate, estimate_of, largest, size_of_record};
    pub use crate::kernel::emitter::{
        Definition, DerefProbe, Emitter, Fact, Parameter, Receiver, Traits, WithoutDeref,
    };
    pub use crate::kernel::format::Text;
    pub use crate::kernel::language::{At, Comparable, comparable, step};
    pub use crate::kernel::message::{abandon, print, show};
    pub use crate::kernel::operators::{Binary, Unary, negate, op};
    pub use crate::kernel::option::none_pattern;
    pub use crate::kernel::packer::Packer;
    pub use crate::kernel::pair_slot::PairSlot;
    pub use crate::kernel::reflect::{Call, Reflect, Slot, call, callee, namer, of_parameter, operand, value};
    pub use crate::kernel::scalar::Scalar;
    pub use crate::kernel::sequences::{Cut, fewest_rounds, from_fn, items, length_in, same_function, swap};
    pub use crate::kernel::supplied::{HasId, IdAndImage, Summed, Surroundings};
    pub use crate::kernel::unrolling::{Estimate, Loop, Unroll};
    pub use crate::kernel::view::Whole;
    pub use crate::kernel::{ElementKernel, IndexKernel, PairKernel, TupleKernel};
    pub use crate::particles::bind_pair_data;
    pub use crate::search::values_of_pairs;

    pub use corpuscle_macros::kernels_can_call_only_functions_and_impls_marked_helper;

    pub mod chain {
        pub use crate::kernel::sequences::item_at;
        pub use crate::math::iterators::{count_between, count_on, count_steps, count_through};
        pub use crate::math::iterators::{empty_product, empty_sum, fewer};
    }

    pub mod team {
        pub use crate::kernel::team::{TeamKernel, callee_of_team, lane_in, position_in, publish};
        pub use crate::kernel::team_totals::{total, totals_before};
    }

    pub mod methods {
        pub use crate::Reduce as _;
        pub use crate::kernel::option::OptionMethods as _;
        pub use crate::kernel::sequences::{Map as _, MapAdvice as _, Sequence as _, SliceMethods as _};
        pub use crate::math::iterators::{IntoIter as _, OwnItems as _};
        pub use crate::math::{Integer as _, Number as _, Real as _, Widen as _};
    }
}

/// Makes a doctest of each program in these pages of the manual.
#[cfg(doctest)]
macro_rules! test_pages {
    ($($module:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $module {}
    )*};
}

#[cfg(doctest)]
test_pages! {
    readme: "../README.md",
    tutorial: "../docs/tutorial.md",
    many_body: "../docs/many-body.md",
    molecules: "../docs/molecules.md",
    fields: "../docs/fields.md",
    searches: "../docs/searches.md",
    testing: "../docs/testing.md",
}
