//! A second queue on a GPU, for the work around messages. It goes ahead of the launches in the main queue.
//!
//! ```text
//! main   ── fork ── interior ───────────────────────────── join ──
//! side        └──── pack ··· messages ··· unpack ── border ──┘
//! ```
//!
//! Between a fork and a join, neither queue may write what the other uses. `Device::wait` waits for both. A back end that
//! queues nothing runs each launch at once, whichever queue it is for.

use super::device::Device;
use crate::error::Result;
use std::cell::Cell;

thread_local! {
    static IS_ASIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's launches and copies are for the side queue.
pub(crate) fn is_aside() -> bool {
    IS_ASIDE.get()
}

/// Puts back which queue the thread had, also after a panic.
struct EarlierQueue {
    was_aside: bool,
}

impl Drop for EarlierQueue {
    fn drop(&mut self) {
        IS_ASIDE.set(self.was_aside);
    }
}

impl Device {
    /// Makes the side queue go on only after what the main queue has been given so far.
    pub(crate) fn fork(&self) -> Result<()> {
        self.executor.fork()
    }

    /// Makes the main queue go on only after what the side queue has been given so far.
    pub(crate) fn join(&self) -> Result<()> {
        self.executor.join()
    }

    /// Gives the side queue all that `work` launches and copies. Before the first fork there is only the main queue.
    pub(crate) fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        let _earlier = EarlierQueue { was_aside: IS_ASIDE.replace(true) };
        work()
    }

    /// `aside`, and then `join` whether or not the work has failed.
    pub(crate) fn aside_and_join<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = self.aside(work);
        self.join().and(outcome)
    }

    /// Waits for the side queue, and so for all that came before its fork. It leaves any fault to `report_faults`.
    pub(crate) fn wait_for_side(&self) -> Result<()> {
        self.executor.wait_for_side()
    }
}
