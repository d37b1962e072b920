//! Faults in kernels that run on the CPU. `fail` in the prelude is the GPU's counterpart.

use super::message::{Shown, fill_in};
use super::task;
use std::panic::{self, AssertUnwindSafe};

/// What stopped a kernel.
#[derive(Debug)]
pub(crate) struct Fault(pub String);

/// Ends the launch with an error. A helper that the host called directly panics, as plain Rust would.
#[cold]
#[inline(never)]
pub(crate) fn fail_with(message: &str, values: &[Shown]) -> ! {
    let text = fill_in(message, values);
    if task::is_running() { panic::resume_unwind(Box::new(Fault(text))) } else { panic!("{text}") }
}

#[cold]
#[inline(never)]
pub(crate) fn fail(message: &str, first: u64, second: u64) -> ! {
    fail_with(message, &[[0, first], [0, second]])
}

/// Runs part of a launch on this thread.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    let outcome = task::run(|| panic::catch_unwind(AssertUnwindSafe(work)));
    outcome.map_err(|payload| payload.downcast().map_or_else(|other| panic::resume_unwind(other), |fault| *fault))
}

#[crate::helper]
#[unsafe_cuda("check_index(index, length);")]
pub(crate) fn check_index(index: usize, length: usize) {
    if index >= length {
        fail("index {} is out of bounds for length {}", index as u64, length as u64);
    }
}
