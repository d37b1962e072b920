//! Grids spread over ranks: halos, stencils, and transfers to and from particles.
//!
//! | job | files |
//! |---|---|
//! | say where the points are, and who owns them | `mesh`, `point`, `ownership`, `box_change` |
//! | find the row of an index | `extent`, `strides` for a dense grid, `blocks` for a sparse one |
//! | read the points around one, in a kernel | `stencil`, `folding` |
//! | store points, keep their halo and loop over them | `dense`, `sparse` |
//! | move values between particles and a grid | `transfer` |
//! | transform a grid, or change its resolution | `fourier`, `resolution`, with `boxes` and `recent` for their exchanges |
//! | copy a property to a vector and back | `container` |
//!
//! A grid decides which rows its halo copies, and `routing::GhostExchange` keeps them current. Each way into
//! code that skips bounds checks tests a whole box or all blocks first.

mod agreement;
mod blocks;
mod box_change;
mod boxes;
mod columns;
mod container;
mod dense;
mod extent;
mod folding;
mod fourier;
mod mesh;
mod ownership;
mod point;
mod recent;
mod resolution;
mod sparse;
mod stencil;
mod strides;
mod transfer;

pub use dense::{Condition, Face, Grid, GridView};
pub(crate) use dense::{Copies, FaceRule, Field};
pub(crate) use extent::{Extent, lines, overlap, volume};
pub use fourier::{Amplitudes, Fft, Transformable, Wave, fast_length};
pub use mesh::Mesh;
pub use point::Point;
pub use resolution::AnyGrid;
pub use sparse::SparseGrid;
pub use stencil::Stencil;
pub(crate) use strides::Strides;
pub use transfer::Scheme;
