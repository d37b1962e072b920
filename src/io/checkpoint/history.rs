//! Which checkpoints in a folder are this run's own, and so may be deleted.
//!
//! A run owns what it has written, the checkpoint that it has loaded, and those that the manifest of that one says it
//! `follows`. The last is how a chain of restarts clears up after itself. Any other checkpoint is set aside. A program
//! makes a new writer for each checkpoint, so the process of rank 0 remembers this for it.

use super::folder::{Standing, holds_only_own_files};
use super::manifest::{self, CheckpointId};
use crate::error::{Result, lock};
use crate::io::disk::{ScratchFolder, at, folder_of};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// By the folder's canonical path.
static HISTORIES: Mutex<BTreeMap<PathBuf, History>> = Mutex::new(BTreeMap::new());

/// What this process has done in one folder of checkpoints.
#[derive(Clone, Default)]
pub(super) struct History {
    /// What the last commit has left, oldest first.
    committed: Vec<CheckpointId>,
    /// The checkpoint that was last loaded since then, after those that it follows.
    loaded: Vec<CheckpointId>,
    has_printed_note: bool,
}

fn key(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

/// Changes the history of the folder that a checkpoint is in, if it is a current one there.
fn update(checkpoint: &Path, crc32: u32, change: impl Fn(&mut History, CheckpointId)) {
    // It may have been opened through a link, or be a link itself.
    for path in [checkpoint.to_owned(), key(checkpoint)] {
        if let Some(number) = Standing::Current.number_of(&path) {
            let folder = key(folder_of(&path));
            change(lock(&HISTORIES).entry(folder).or_default(), CheckpointId { number, crc32 });
        }
    }
}

/// Records that the run goes on from this checkpoint.
pub(super) fn record_load(checkpoint: &Path, crc32: u32, follows: &[CheckpointId]) {
    update(checkpoint, crc32, |history, identity| history.loaded = [follows, &[identity]].concat());
}

/// Disowns a damaged checkpoint, so that it is not kept in the place of a good one.
pub(super) fn record_damage(checkpoint: &Path, crc32: u32) {
    update(checkpoint, crc32, |history, identity| {
        history.committed.retain(|own| *own != identity);
        if history.loaded.contains(&identity) {
            history.loaded.clear();
        }
    });
}

impl CheckpointId {
    fn is_in(self, folder: &Path, standing: Standing) -> bool {
        manifest::stated_checksum(&standing.path(folder, self.number)) == Some(self.crc32)
    }
}

impl History {
    pub fn of(folder: &Path) -> Self {
        let folder = key(folder);
        lock(&HISTORIES).get(&folder).cloned().unwrap_or_default()
    }

    pub fn has_committed(&self) -> bool {
        !self.committed.is_empty()
    }

    /// The run's checkpoints that are still in the folder. The one that it goes on from comes last.
    pub fn own_checkpoints(&self, folder: &Path) -> Vec<CheckpointId> {
        let not_loaded = self.committed.iter().filter(|own| !self.loaded.contains(own));
        let mut own: Vec<_> = not_loaded.chain(&self.loaded).copied().collect();
        // A job that runs at the same time may have set some aside.
        own.retain(|own| {
            own.is_in(folder, Standing::Current)
                || self.committed.contains(own) && own.is_in(folder, Standing::SetAside)
        });
        own
    }

    /// Keeps the new checkpoint and the last of the run's `own`, deletes the rest of those, and sets all others aside.
    pub fn clear_up(
        mut self,
        folder: &Path,
        own: &[CheckpointId],
        new: CheckpointId,
        scratch: &ScratchFolder,
    ) -> Result<()> {
        let (outdated, kept) = own.split_at(own.len().saturating_sub(1));
        self.loaded.clear();
        self.committed = [kept, &[new]].concat();
        let outcome = delete(folder, outdated, scratch).and_then(|()| self.set_others_aside(folder, new));
        let folder = key(folder);
        lock(&HISTORIES).insert(folder, self);
        outcome
    }

    fn set_others_aside(&mut self, folder: &Path, new: CheckpointId) -> Result<()> {
        let mut set_aside = Vec::new();
        // Higher numbers are those of a job that runs at the same time, which must not be left with none.
        for number in Standing::Current.numbers_in(folder)?.into_iter().filter(|&number| number < new.number) {
            let is_kept = self.committed.iter().any(|own| own.number == number && own.is_in(folder, Standing::Current));
            if !is_kept {
                let place = free_place_aside(folder, number);
                move_if_present(&Standing::Current.path(folder, number), &place)?;
                set_aside.push(place.display().to_string());
            }
        }
        if !set_aside.is_empty() && !self.has_printed_note {
            self.has_printed_note = true;
            let places = set_aside.join(", ");
            eprintln!("note: checkpoints that are not this run's are set aside, and open by their own paths: {places}");
        }
        Ok(())
    }
}

/// Moves checkpoints into a scratch folder, which is about to be removed. So no half of a checkpoint is ever left under
/// the name of a whole one.
fn delete(folder: &Path, outdated: &[CheckpointId], scratch: &ScratchFolder) -> Result<()> {
    for old in outdated {
        for standing in [Standing::Current, Standing::SetAside] {
            let path = standing.path(folder, old.number);
            if old.is_in(folder, standing) && holds_only_own_files(&path) {
                move_if_present(&path, &standing.path(scratch.path(), old.number))?;
            }
        }
    }
    Ok(())
}

fn free_place_aside(folder: &Path, mut number: u64) -> PathBuf {
    while Standing::SetAside.path(folder, number).symlink_metadata().is_ok() {
        number = number.wrapping_add(1);
    }
    Standing::SetAside.path(folder, number)
}

/// Another job may have moved it first.
fn move_if_present(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => at(from, outcome),
    }
}
