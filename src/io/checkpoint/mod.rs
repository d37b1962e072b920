//! Checkpoints: a folder with a part from each rank and a manifest.

mod blocks;
mod containers;
mod load;
pub(super) mod manifest;
mod save;

pub use containers::Storable;
pub use load::Checkpoint;
pub use save::CheckpointWriter;

use super::disk::at;
use super::lines::LFS_POINTER;
use crate::Result;
use std::path::{Path, PathBuf};

const PREFIX: &str = "checkpoint-";

fn part_in(checkpoint: &Path, rank: usize) -> PathBuf {
    checkpoint.join(format!("part-{rank:06}"))
}

fn numbered(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number:06}"))
}

/// Those of the complete checkpoints in a folder, ascending.
fn numbers_in(folder: &Path) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in at(folder, folder.read_dir())? {
        let path = at(folder, entry)?.path();
        let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.parse().ok());
        numbers.extend(number.filter(|&number| number < u64::MAX && path == numbered(folder, number)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}
