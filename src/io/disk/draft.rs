//! A file that replaces another only when it is whole.

use super::{ScratchFolder, at, check_arrival, on_root, remove_leftovers, sync_and_close};
use crate::context::Context;
use crate::error::{Result, require};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

/// A file that is being written in a scratch folder. Dropping it removes it, and leaves the old file as it is.
pub(in crate::io) struct Draft {
    pub file: File,
    /// The path that it will have, as the user gave it.
    pub(super) path: PathBuf,
    scratch: ScratchFolder,
}

/// What a link points to, even if that does not exist yet. Replacing that keeps the link one.
fn behind_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(next) = path.read_link() else { break };
        path = path.with_file_name("").join(next);
    }
    path
}

fn check_is_replaceable(path: &Path) -> Result<()> {
    // It looks only once, since another job may make the file meanwhile.
    let is_other = path.metadata().is_ok_and(|found| !found.is_file());
    require!(!is_other, "{}: this is a folder or a device, not a file", path.display());
    Ok(())
}

fn place_in(scratch: &ScratchFolder, path: &Path) -> PathBuf {
    scratch.path().join(path.file_name().unwrap_or_default())
}

impl Draft {
    fn create_in(scratch: ScratchFolder, path: &Path) -> Result<Self> {
        let file = at(path, File::create_new(place_in(&scratch, path)))?;
        Ok(Self { file, path: path.into(), scratch })
    }

    /// Checks that all ranks mean the same file, and gives rank 0 an empty draft of it. All learn where that is.
    ///
    /// Collective.
    pub fn on_root(context: &Context, operation: &str, path: &Path) -> Result<(Option<Self>, PathBuf)> {
        on_root(context, operation, || check_is_replaceable(path))?;
        let target = behind_links(path);
        let scratch = ScratchFolder::shared(context, operation, &target)?;
        let place = place_in(&scratch, path);
        let draft = on_root(context, operation, || {
            remove_leftovers(&target, Some(&scratch));
            Self::create_in(scratch, path).map(Some)
        })?;
        Ok((draft, place))
    }

    /// A draft of this process alone, with its text in it.
    pub fn with_text(path: &Path, text: &str) -> Result<Self> {
        check_is_replaceable(path)?;
        let mut draft = Self::create_in(ScratchFolder::beside(&behind_links(path))?, path)?;
        at(path, draft.file.write_all(text.as_bytes()))?;
        Ok(draft)
    }

    /// Where it is until it is published.
    pub(super) fn place(&self) -> PathBuf {
        place_in(&self.scratch, &self.path)
    }

    /// Makes it durable, and puts it in the place of the old file, whose permissions it takes.
    pub fn publish(mut self) -> Result<()> {
        let place = self.place();
        let length = at(&self.path, self.file.stream_position())?;
        at(&self.path, sync_and_close(self.file))?;
        check_arrival(&place, length)?;
        if let Ok(old) = self.path.metadata() {
            // Not every file system has permissions.
            let _ = fs::set_permissions(&place, old.permissions());
        }
        at(&self.path, fs::rename(&place, behind_links(&self.path)))
    }
}
