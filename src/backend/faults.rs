//! Remembers which launches faulted, so that what they wrote stays invalid.

use crate::error::{Error, ErrorKind, Result, error, lock};
use crate::kernel::fault::Fault;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Consecutive launches. Those of a device are numbered in order.
pub(crate) type Launches = Range<u64>;

/// A fault, and the launches whose results it may have spoilt.
struct KnownFault {
    launches: Launches,
    error: Error,
}

#[derive(Default)]
pub(crate) struct Faults {
    launch_count: AtomicU64,
    /// The first launch that no wait has covered. Only a back end that queues its launches keeps it up.
    waited_until: AtomicU64,
    known: Mutex<Vec<KnownFault>>,
}

impl Faults {
    /// Gives a new launch its number.
    pub(super) fn next_launch(&self) -> u64 {
        self.launch_count.fetch_add(1, Relaxed)
    }

    /// The number that the next launch will get.
    pub fn now(&self) -> u64 {
        self.launch_count.load(Relaxed)
    }

    /// Notes that every launch so far has ended, and returns those since the last call.
    #[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
    pub(super) fn mark_as_waited_for(&self) -> Launches {
        let launches = self.waited_until()..self.now();
        self.waited_until.store(launches.end, Relaxed);
        launches
    }

    pub(super) fn waited_until(&self) -> u64 {
        self.waited_until.load(Relaxed)
    }

    /// Remembers a fault in the kernel `label`, and returns it as an error.
    pub(super) fn record(&self, launches: Launches, label: &str, fault: &Fault) -> Error {
        let error = error!(Kernel, "kernel `{label}`: {}", fault.0);
        lock(&self.known).push(KnownFault { launches, error: error.clone() });
        error
    }

    /// Comes after an error of any rank. If that is a fault, the launches from this one on may have been sent garbage.
    pub fn spoil_since(&self, first_launch: u64, error: &Error) {
        if error.kind() == ErrorKind::Kernel {
            lock(&self.known).push(KnownFault { launches: first_launch..self.now(), error: error.clone() });
        }
    }

    /// Whether a fault among these queued launches would be known by now.
    pub fn has_settled(&self, launches: &Launches) -> bool {
        launches.is_empty() || launches.end <= self.waited_until()
    }

    /// Returns the fault among these launches, if one is known.
    pub fn check(&self, launches: &Launches) -> Result<()> {
        for fault in lock(&self.known).iter() {
            if fault.launches.start.max(launches.start) < fault.launches.end.min(launches.end) {
                return Err(fault.error.clone());
            }
        }
        Ok(())
    }
}
