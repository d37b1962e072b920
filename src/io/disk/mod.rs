//! Files whose errors name them, and that appear whole or not at all.
//!
//! Two jobs may be given one name, a job may be killed at any moment, and the file system may have no locks. So nothing
//! is written under its final name. It is made in a [`ScratchFolder`] whose name is used once, made durable, and then
//! renamed. Only a [`SeriesFile`] grows in place. Locks serve to refuse a second job early.

mod close;
mod draft;
mod process;
mod scratch;
mod series_file;
mod unfinished;

pub(super) use close::sync_and_close;
pub(super) use draft::Draft;
pub(super) use scratch::{OtherWriters, ScratchFolder, count_scratch_folders, is_tag, remove_leftovers};
pub(super) use series_file::{NewFrame, SeriesFile};
pub(super) use unfinished::{Excerpt, Timing, Unfinished, finish};

use crate::context::Context;
use crate::error::{Error, Result, error};
use std::fs::File;
use std::io;
use std::path::Path;

/// Puts the path in front of an error's message.
pub(super) fn at<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| Error::from(cause).at(path.display()))
}

/// Has rank 0 do something. The other ranks get its error, or else the default value.
///
/// Collective.
pub(super) fn on_root<T: Default>(context: &Context, operation: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = if context.rank() == 0 { work() } else { Ok(T::default()) };
    context.comm.fail_together(operation, outcome)
}

/// The folder that a file is in, which is `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Checks that a file which some rank has closed is there for this rank too, and whole.
pub(super) fn check_arrival(path: &Path, expected: u64) -> Result<()> {
    // NFS answers from its cache unless the file is opened.
    let found = at(path, File::open(path).and_then(|file| file.metadata()))?.len();
    if found != expected {
        return Err(error!(Io, "{}: {expected} bytes were written, but it has {found}", path.display()));
    }
    Ok(())
}
