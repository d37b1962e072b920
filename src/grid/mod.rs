//! Grids spread over ranks: halos, stencils, and transfers to and from particles.
//!
//! | job | files |
//! |---|---|
//! | say where the points are, and who owns them | `mesh`, `point`, `ownership`, `box_change` |
//! | find the row of an index | `extent`, `strides` for a dense grid, `blocks` for a sparse one |
//! | read the points around one, in a kernel | `stencil`, `folding` |
//! | store points, keep their halo and loop over them | `dense`, `sparse` |
//! | move values between particles and a grid | `transfer` |
//!
//! A grid decides which rows its halo copies, and `routing::GhostExchange` keeps them current. The code that skips
//! bounds checks is in `stencil`, `dense::launch`, `sparse::launch` and `transfer::gather`. Each way into it checks a
//! whole box or all blocks first.

mod agreement;
mod blocks;
mod box_change;
mod columns;
mod dense;
mod extent;
mod folding;
mod mesh;
mod ownership;
mod point;
mod sparse;
mod stencil;
mod strides;
mod transfer;

pub(crate) use dense::{Copies, Field};
pub use dense::{Grid, GridView};
pub(crate) use extent::{Extent, lines, overlap, volume};
pub use mesh::Mesh;
pub use point::Point;
pub use sparse::SparseGrid;
pub use stencil::Stencil;
pub(crate) use strides::Strides;
pub use transfer::Scheme;
