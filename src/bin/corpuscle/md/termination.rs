//! SIGTERM, as a request to stop with a checkpoint.

#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Has SIGTERM set a flag from now on.
///
/// The earlier handler must not run as well: MPI may have loaded PSM, whose handler exits at once.
pub fn catch() -> io::Result<()> {
    extern "C" fn set_flag(_: libc::c_int) {
        IS_REQUESTED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    match unsafe { libc::signal(libc::SIGTERM, set_flag as *const () as libc::sighandler_t) } {
        libc::SIG_ERR => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn is_requested() -> bool {
    IS_REQUESTED.load(Ordering::Relaxed)
}
