//! The names in a folder of checkpoints.

use super::manifest;
use crate::error::Result;
use crate::io::disk::at;
use std::path::{Path, PathBuf};

const PART_PREFIX: &str = "part-";

/// Whether a restart from the folder may pick a checkpoint.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    Current,
    SetAside,
}

impl Standing {
    fn prefix(self) -> &'static str {
        match self {
            Self::Current => "checkpoint-",
            Self::SetAside => "set-aside-",
        }
    }

    pub fn path(self, folder: &Path, number: u64) -> PathBuf {
        folder.join(format!("{}{number:06}", self.prefix()))
    }

    /// The reverse of `path`.
    pub fn number_of(self, path: &Path) -> Option<u64> {
        let number = path.file_name()?.to_str()?.strip_prefix(self.prefix())?.parse().ok()?;
        (number < u64::MAX && path == self.path(path.parent()?, number)).then_some(number)
    }

    /// The numbers of such checkpoints in a folder, ascending.
    pub fn numbers_in(self, folder: &Path) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in at(folder, folder.read_dir())? {
            numbers.extend(self.number_of(&at(folder, entry)?.path()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}

pub(super) fn part_in(checkpoint: &Path, rank: usize) -> PathBuf {
    checkpoint.join(format!("{PART_PREFIX}{rank:06}"))
}

/// Whether a checkpoint holds nothing but its manifest and its parts.
pub(super) fn holds_only_own_files(checkpoint: &Path) -> bool {
    let is_own = |name: &str| {
        let is_part = name.strip_prefix(PART_PREFIX).is_some_and(|rank| rank.parse::<usize>().is_ok());
        is_part || name == manifest::FILE
    };
    let Ok(mut entries) = checkpoint.read_dir() else { return false };
    entries.all(|entry| entry.is_ok_and(|entry| entry.file_name().to_str().is_some_and(is_own)))
}
