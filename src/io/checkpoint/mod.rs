//! Checkpoints: a folder with a part from each rank and a manifest.

mod blocks;
mod containers;
mod folder;
mod history;
mod load;
pub(super) mod manifest;
mod save;

pub use containers::Storable;
pub use load::Checkpoint;
pub use save::CheckpointWriter;
