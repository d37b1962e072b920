//! Files whose errors name them, and that appear whole or not at all.

use crate::error::require;
use crate::{Context, Error, Result};
use rustix::fs::{FallocateFlags, fallocate};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) fn at<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| Error::from(cause).at(path.display()))
}

/// Collective: has rank 0 do something, and gives the others its error or the default.
pub(super) fn on_root<T: Default>(context: &Context, operation: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    context.comm.share_fate(operation, if context.rank() == 0 { work() } else { Ok(T::default()) })
}

/// What a link points to, so that the link stays one.
fn target(path: &Path) -> PathBuf {
    path.canonicalize().ok().filter(|_| path.is_symlink()).unwrap_or_else(|| path.into())
}

/// A file that is being written beside the one that it will replace. Dropping it removes it.
pub(super) struct Draft {
    pub file: File,
    path: PathBuf,
}

impl Draft {
    pub fn place_of(path: &Path) -> PathBuf {
        let mut name = target(path).into_os_string();
        name.push(".partial");
        name.into()
    }

    pub fn create(path: &Path) -> Result<Self> {
        require!(path.is_file() || !path.exists(), "{}: this is a folder or a device, not a file", path.display());
        let is_in_a_folder = path.parent().is_none_or(|folder| Path::new(".").join(folder).exists());
        require!(is_in_a_folder, "{}: its folder does not exist", path.display());
        Ok(Self { file: at(path, File::create(Self::place_of(path)))?, path: path.into() })
    }

    pub fn with(path: &Path, text: &str) -> Result<Self> {
        Self::create(path).and_then(|mut draft| at(path, draft.file.write_all(text.as_bytes())).map(|()| draft))
    }

    /// Claims the blocks at once, which saves the file system that work in each write. A real failure shows in the writes.
    pub fn reserve(&self, bytes: usize) {
        let _ = fallocate(&self.file, FallocateFlags::empty(), 0, bytes as u64);
    }

    pub fn publish(self) -> Result<()> {
        at(&self.path, fs::rename(Self::place_of(&self.path), target(&self.path)))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After `publish` there is nothing to remove.
        let _ = fs::remove_file(Self::place_of(&self.path));
    }
}
