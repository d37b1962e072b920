//! Checkpoints. docs/checkpoints.md fixes their format.
//!
//! A checkpoint is a folder with a *part*, which is a file, from each rank. It holds named *items*: containers, and
//! serde states. A container is cut into *blocks* of rows, each with a checksum. The *manifest* lists the items and
//! where their blocks are, so any number of ranks can find their share.

mod blocks;
mod containers;
mod folder;
pub(super) mod geometry;
mod grids;
mod history;
mod load;
pub(super) mod manifest;
mod pair_data;
mod particles;
mod save;
mod tuples;

pub use containers::Storable;
pub use load::Checkpoint;
pub use save::CheckpointWriter;
