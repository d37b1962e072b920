//! A file that grows by a frame at a time, and so cannot be replaced whole.
//!
//! Its writer keeps it locked, which refuses a second job. Where locks do not work, the second job takes the file over.
//! The first then notices that the file is not as it left it, and stops with an error.

use super::{Draft, at, sync_and_close};
use crate::error::{Error, Result, error, lock};
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

/// The ranks of a killed job may outlive their launcher by a moment.
const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(2);

/// The files that this process has locked. A program may start a series again while its earlier writer still exists.
static LOCKED: Mutex<Vec<Weak<File>>> = Mutex::new(Vec::new());

/// Clones stand for the same writer.
#[derive(Clone, Debug)]
pub(in crate::io) struct SeriesFile {
    path: PathBuf,
    locked: Arc<File>,
    length: Arc<AtomicU64>,
    /// The text at its end, which each frame goes in front of.
    closing: &'static str,
}

/// A frame that is being added. Dropping it before `finish` takes it out again.
pub(in crate::io) struct NewFrame {
    pub file: File,
    rollback: Rollback,
}

struct Rollback {
    series: SeriesFile,
    is_needed: bool,
}

fn is_same_file(first: &File, second: &File) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(first) == identity(second)
}

/// Opens a file and locks it against other jobs. NFS locks only what is open for writing.
fn open_locked(path: &Path) -> Result<Arc<File>> {
    let file = at(path, OpenOptions::new().read(true).write(true).open(path))?;
    if let Some(own) = lock(&LOCKED).iter().filter_map(Weak::upgrade).find(|own| is_same_file(own, &file)) {
        return Ok(own);
    }
    let start = Instant::now();
    // Any other error means that the file system has no locks.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if start.elapsed() > LONGEST_WAIT_FOR_LOCK {
            return Err(error!(Io, "{}: another job is writing this series", path.display()));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let file = Arc::new(file);
    let mut locked = lock(&LOCKED);
    locked.retain(|file| file.strong_count() > 0);
    locked.push(Arc::downgrade(&file));
    Ok(file)
}

impl SeriesFile {
    /// Starts a series by publishing a draft that ends in `closing`, unless another job is writing the old file.
    pub fn replace(mut draft: Draft, closing: &'static str) -> Result<Self> {
        let path = draft.path.clone();
        let _old = if path.exists() { Some(open_locked(&path)?) } else { None };
        let locked = open_locked(&draft.place())?;
        let length = at(&path, draft.file.stream_position())?;
        draft.publish()?;
        Ok(Self { path, locked, length: Arc::new(length.into()), closing })
    }

    /// Goes on with a file that has no closing, after cutting it to the length that `kept_length` finds.
    pub fn resume(path: &Path, kept_length: impl FnOnce(File) -> Result<u64>) -> Result<Self> {
        let locked = open_locked(path)?;
        let length = kept_length(at(path, File::open(path))?).map_err(|cause| cause.at(path.display()))?;
        at(path, locked.set_len(length))?;
        Ok(Self { path: path.into(), locked, length: Arc::new(length.into()), closing: "" })
    }

    /// Opens the file for writing, if it is still as this writer left it.
    fn reopen(&self) -> Result<File> {
        let file = self.open_same_file()?;
        let has_its_length = at(&self.path, file.metadata())?.len() == self.length.load(Relaxed);
        if has_its_length { Ok(file) } else { Err(self.changed()) }
    }

    /// Opens the file for writing, if its name has not passed to another.
    fn open_same_file(&self) -> Result<File> {
        let file = at(&self.path, OpenOptions::new().write(true).open(&self.path))?;
        if is_same_file(&file, &self.locked) { Ok(file) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        error!(Io, "{}: another job or writer has changed this series", self.path.display())
    }

    #[cfg(feature = "hdf5")]
    pub fn check_is_same_file(&self) -> Result<()> {
        self.open_same_file().map(drop)
    }

    /// Makes durable what this writer has done to the file by other means.
    #[cfg(feature = "hdf5")]
    pub fn accept_changes(&self) -> Result<()> {
        let file = self.open_same_file()?;
        self.length.store(at(&self.path, file.metadata())?.len(), Relaxed);
        at(&self.path, sync_and_close(file))
    }

    pub fn check_is_unchanged(&self) -> Result<()> {
        self.reopen().map(drop)
    }

    pub fn end_of_frames(&self) -> u64 {
        self.length.load(Relaxed) - self.closing.len() as u64
    }

    /// The caller writes the frame, and the closing after it.
    pub fn start_frame(&self) -> Result<NewFrame> {
        let mut file = self.reopen()?;
        at(&self.path, file.seek(SeekFrom::Start(self.end_of_frames())))?;
        Ok(NewFrame { file, rollback: Rollback { series: self.clone(), is_needed: true } })
    }

    fn restore(&self) -> io::Result<()> {
        self.locked.set_len(self.length.load(Relaxed))?;
        self.locked.write_all_at(self.closing.as_bytes(), self.end_of_frames())
    }
}

impl NewFrame {
    pub fn finish(mut self) -> Result<()> {
        let series = &self.rollback.series;
        let length = at(&series.path, self.file.stream_position())?;
        at(&series.path, sync_and_close(self.file))?;
        series.length.store(length, Relaxed);
        self.rollback.is_needed = false;
        series.check_is_unchanged()
    }
}

impl Drop for Rollback {
    fn drop(&mut self) {
        if self.is_needed {
            // The caller has the first error to report.
            let _ = self.series.restore();
        }
    }
}
