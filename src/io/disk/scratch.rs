//! Folders in which files are made before they get their names.
//!
//! The folder for `NAME` is `NAME.TAG.partial`, beside it. A tag is the process that made the folder and a random
//! number. So no name is ever used twice, which matters since NFS caches what a name stands for, and a later job can
//! tell what a killed one has left from what a running one is writing.

use super::process::{Liveness, Process};
use super::{at, folder_of, on_root};
use crate::context::Context;
use crate::error::{Result, error, require};
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const SUFFIX: &str = ".partial";
/// A file in the folder that its maker keeps locked. A lock on the folder itself would not reach other nodes.
const LOCK: &str = "lock";
/// A free lock proves nothing about a job on another node, since locks may be missing or local to each node. Its folder
/// is taken for a leftover once nothing in it has changed for this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(24 * 3600);

/// A folder for unfinished files. The process that made it removes it on drop, with all that is still in it.
#[derive(Debug)]
pub(in crate::io) struct ScratchFolder {
    path: PathBuf,
    tag: String,
    /// Only the process that made the folder has it.
    lock: Option<File>,
}

/// What is known of others who write to the same name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::io) enum OtherWriters {
    None,
    /// One has begun, but may have stopped since, as a job on another node may.
    Possible,
    Certain,
}

fn new_tag() -> String {
    format!("{}-{:016x}", Process::current(), RandomState::new().hash_one(SystemTime::now()))
}

fn maker_of(tag: &str) -> Option<Process> {
    let (process, random) = tag.rsplit_once('-')?;
    Process::parse(process).filter(|_| random.len() == 16 && u64::from_str_radix(random, 16).is_ok())
}

pub(in crate::io) fn is_tag(text: &str) -> bool {
    maker_of(text).is_some()
}

/// The start of a file's name, short enough to leave room for a tag.
fn short_name(target: &Path) -> String {
    target.file_name().unwrap_or_default().to_string_lossy().chars().take(48).collect()
}

impl ScratchFolder {
    /// Where the folder with this tag is, for a file or a folder that is to be at `target`.
    pub fn path_for(target: &Path, tag: &str) -> PathBuf {
        target.with_file_name(format!("{}.{tag}{SUFFIX}", short_name(target)))
    }

    /// Makes a folder for this process alone.
    pub fn beside(target: &Path) -> Result<Self> {
        require!(folder_of(target).exists(), "{}: its folder does not exist", target.display());
        let tag = new_tag();
        let path = Self::path_for(target, &tag);
        at(target, fs::create_dir(&path))?;
        let lock = File::create_new(path.join(LOCK)).inspect_err(|_| _ = fs::remove_dir_all(&path));
        let lock = at(target, lock)?;
        // Some parallel file systems have no locks, which is no reason to refuse.
        let _ = lock.try_lock();
        Ok(Self { path, tag, lock: Some(lock) })
    }

    /// Has rank 0 make a folder, and checks that every rank finds it beside its own `target`. That proves that all mean
    /// the same file, however they spell its path.
    ///
    /// Collective.
    pub fn shared(context: &Context, operation: &str, target: &Path) -> Result<Self> {
        let made = on_root(context, operation, || Self::beside(target).map(Some))?;
        let tag = made.as_ref().map(|made| made.tag.clone()).unwrap_or_default();
        let tag = context.broadcast(0, &tag)?;
        let scratch = made.unwrap_or_else(|| Self { path: Self::path_for(target, &tag), tag, lock: None });
        let advice = "all ranks must give the same path, on a file system that they share";
        let found = fs::metadata(&scratch.path)
            .map_err(|cause| error!(Io, "{}: this is not where rank 0 writes: {advice} ({cause})", target.display()));
        context.comm.fail_together(operation, found)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        // NFS cannot remove a folder with an open file in it.
        if let Some(lock) = self.lock.take() {
            drop(lock);
            // What stays behind does no harm, and a later job removes it.
            let _ = fs::remove_file(self.path.join(LOCK));
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn is_locked(scratch: &Path) -> bool {
    File::open(scratch.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// When a file, or anything in a folder, was last changed.
fn last_change(path: &Path) -> io::Result<SystemTime> {
    let metadata = path.symlink_metadata()?;
    let mut latest = metadata.modified()?;
    if metadata.is_dir() {
        for entry in path.read_dir()? {
            latest = latest.max(last_change(&entry?.path())?);
        }
    }
    Ok(latest)
}

fn liveness(scratch: &Path, maker: Process) -> Liveness {
    if is_locked(scratch) {
        return Liveness::Running;
    }
    let silence = || last_change(scratch).ok()?.elapsed().ok();
    match maker.liveness() {
        Liveness::Unknown if silence().is_some_and(|silence| silence > LONGEST_SILENCE) => Liveness::Ended,
        liveness => liveness,
    }
}

/// How many scratch folders a folder has in it, whatever they are for.
pub(in crate::io) fn count_scratch_folders(folder: &Path) -> usize {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX)).count()
}

/// Removes the scratch folders of ended jobs from the folder that `target` is in. Returns whether any that remain,
/// apart from one's `own`, are for the same target.
pub(in crate::io) fn remove_leftovers(target: &Path, own: Option<&ScratchFolder>) -> OtherWriters {
    let mut others = OtherWriters::None;
    for entry in folder_of(target).read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name_and_tag = name.to_str().and_then(|name| name.strip_suffix(SUFFIX)?.rsplit_once('.'));
        let Some((name, tag)) = name_and_tag else { continue };
        let Some(maker) = maker_of(tag) else { continue };
        if own.is_some_and(|own| own.tag == tag) {
            continue;
        }
        match liveness(&entry.path(), maker) {
            Liveness::Ended => _ = fs::remove_dir_all(entry.path()),
            _ if name != short_name(target) => {}
            Liveness::Running if entry.path().join(LOCK).exists() => others = OtherWriters::Certain,
            Liveness::Running | Liveness::Unknown => others = others.max(OtherWriters::Possible),
        }
    }
    others
}
