//! Faults in kernels that run on the CPU. `fail` in the prelude is the GPU's counterpart.
//!
//! A fault unwinds to the start of its task, and does not call the panic hook. So a check costs one branch that is never
//! taken, and no function of a kernel returns a `Result`.

use super::format::{Shown, UNSIGNED, fill_in};
use super::task;
use corpuscle_macros::helper;
use std::panic::{self, AssertUnwindSafe};

/// The message of what has stopped a kernel.
#[derive(Debug)]
pub(crate) struct Fault(pub String);

/// Ends the launch with an error. A helper that the host has called directly panics, as plain Rust would.
#[cold]
#[inline(never)]
pub(crate) fn fail_with(format: &str, values: &[Shown]) -> ! {
    let message = fill_in(format, values);
    if task::is_running() { panic::resume_unwind(Box::new(Fault(message))) } else { panic!("{message}") }
}

/// Does what [`fail_with`] does, for a message without values.
#[cold]
#[inline(never)]
pub(crate) fn fail(message: &str) -> ! {
    fail_with(message, &[])
}

/// It takes its values in registers, which keeps the code of each check short.
#[cold]
#[inline(never)]
fn fail_out_of_bounds(index: usize, length: usize) -> ! {
    fail_with("index {} is out of bounds for length {}", &[[UNSIGNED, index as u64], [UNSIGNED, length as u64]])
}

/// Faults unless the index is below the length.
#[helper]
#[unsafe_cuda("check_index(index, length);")]
pub(crate) fn check_index(index: usize, length: usize) {
    if index >= length {
        fail_out_of_bounds(index, length);
    }
}

/// Runs one task of a launch on this thread. A panic that is not a fault goes on to the caller.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    let outcome = task::run(|| panic::catch_unwind(AssertUnwindSafe(work)));
    outcome.map_err(|payload| match payload.downcast() {
        Ok(fault) => *fault,
        Err(other_panic) => panic::resume_unwind(other_panic),
    })
}
