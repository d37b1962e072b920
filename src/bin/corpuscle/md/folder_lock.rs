//! Keeps a second run out of a folder of checkpoints.

use corpuscle::{Context, Error, ErrorKind, Result};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The ranks of a killed job may outlive their launcher by a moment.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A lock on a file in the folder, since one on the folder itself would not reach other nodes. It ends with the
/// process, so the file that a killed run leaves blocks nothing.
pub struct FolderLock {
    path: PathBuf,
    _file: File,
}

impl FolderLock {
    /// Gives rank 0 the lock, if the file system has locks. Without them, two runs set each other's checkpoints aside.
    ///
    /// Collective.
    pub fn take(context: &Context, folder: &Path) -> Result<Option<Self>> {
        let outcome = if context.rank() == 0 { Some(Self::wait_for(folder)) } else { None };
        if context.all_reduce(matches!(outcome, Some(Err(TryLockError::WouldBlock))))? {
            let message = format!("{}: another run is writing its checkpoints there", folder.display());
            return Err(Error::new(ErrorKind::Io, message));
        }
        // If the folder cannot be written, the checkpoint's writer says so.
        Ok(outcome.and_then(Result::ok))
    }

    fn wait_for(folder: &Path) -> Result<Self, TryLockError> {
        let start = Instant::now();
        loop {
            match Self::try_once(folder) {
                Err(TryLockError::WouldBlock) if start.elapsed() < LONGEST_WAIT => {
                    std::thread::sleep(Duration::from_millis(50))
                }
                outcome => return outcome,
            }
        }
    }

    fn try_once(folder: &Path) -> Result<Self, TryLockError> {
        let path = folder.join("checkpoint.lock");
        let file = open(folder, &path).map_err(TryLockError::Error)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(TryLockError::WouldBlock);
        }
        // A run that has just ended may have removed the file between the opening and the locking.
        let inode = file.metadata().map_err(TryLockError::Error)?.ino();
        if !path.metadata().is_ok_and(|named| named.ino() == inode) {
            return Err(TryLockError::WouldBlock);
        }
        Ok(Self { path, _file: file })
    }
}

/// NFS locks only what is open for writing.
fn open(folder: &Path, path: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    OpenOptions::new().write(true).create(true).truncate(false).open(path)
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
