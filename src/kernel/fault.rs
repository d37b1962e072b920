//! Faults in kernels that run on the CPU. `fail` in the prelude is the GPU's counterpart.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// A message with a `{}` for each value that it shows.
#[derive(Debug)]
pub(crate) struct Fault {
    pub message: String,
    pub values: [u64; 2],
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let filled =
            self.values.iter().fold(self.message.clone(), |text, value| text.replacen("{}", &value.to_string(), 1));
        formatter.write_str(&filled)
    }
}

thread_local!(static IS_IN_LAUNCH: Cell<bool> = const { Cell::new(false) });

/// Ends the launch with an error. A helper that the host called directly panics, as plain Rust would.
#[cold]
#[inline(never)]
pub(crate) fn fail(message: &str, first: u64, second: u64) -> ! {
    let fault = Fault { message: message.into(), values: [first, second] };
    if IS_IN_LAUNCH.get() { panic::resume_unwind(Box::new(fault)) } else { panic!("{fault}") }
}

/// Runs part of a launch on this thread.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    let outer = IS_IN_LAUNCH.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_IN_LAUNCH.set(outer);
    outcome.map_err(|payload| payload.downcast().map_or_else(|other| panic::resume_unwind(other), |fault| *fault))
}

#[inline(always)]
pub(crate) fn check_index(index: usize, length: usize) {
    if index >= length {
        fail("index {} is out of bounds for length {}", index as u64, length as u64);
    }
}
