//! Which part of a launch this thread is running.
//!
//! On the CPU a user's `Drop` or `Deref` is plain Rust that runs amid a kernel, and can carry off whatever it is handed.
//! So what points into device memory there, and may be handed to it, bears the stamp of its task. Elsewhere it is empty.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Every stamp is at least this, and so differs from the id of any device.
pub(crate) const FIRST_STAMP: u64 = 1 << 63;
const NO_TASK: u64 = 0;

thread_local! {
    static STAMP: Cell<u64> = const { Cell::new(NO_TASK) };
    static CALLS_ENDED: Cell<u64> = const { Cell::new(0) };
}

/// That of the task that this thread is running. No other task has it, ever.
#[inline(always)]
pub(crate) fn stamp() -> u64 {
    // A plain read could be hoisted out of its branch, and then keep a loop that never needs it from being vectorised.
    // SAFETY: the cell is this thread's own.
    STAMP.with(|stamp| unsafe { stamp.as_ptr().read_volatile() })
}

pub(crate) fn is_running() -> bool {
    stamp() != NO_TASK
}

/// `work` must not unwind.
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    static STAMPS: AtomicU64 = AtomicU64::new(FIRST_STAMP);
    let outer = STAMP.replace(STAMPS.fetch_add(1, Relaxed));
    let result = work();
    STAMP.set(outer);
    result
}

/// Tells apart the calls of a kernel on this thread that have lists in their element.
#[inline(always)]
pub(crate) fn call_number() -> u64 {
    CALLS_ENDED.get()
}

/// From here on, the lists that have been loaded can only be read.
#[inline(always)]
pub(crate) fn end_call() {
    CALLS_ENDED.set(CALLS_ENDED.get() + 1);
}
