//! Closes a file without losing the error, as dropping it would.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::IntoRawFd;

/// Makes a file durable and closes it. A network's file system may report a full disk or a quota only in these calls.
pub(in crate::io) fn sync_and_close(file: File) -> io::Result<()> {
    match file.sync_data() {
        // The file system has no way to sync.
        Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {}
        outcome => outcome?,
    }
    // SAFETY: `into_raw_fd` gives up the descriptor, so nothing else uses or closes it.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        return Ok(());
    }
    let cause = io::Error::last_os_error();
    // A signal does no harm here, since the data is on the disk.
    if cause.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(cause) }
}
