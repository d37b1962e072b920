//! Remembers which launches faulted, so that what they wrote stays invalid.

use crate::error::{error, lock};
use crate::kernel::fault::Fault;
use crate::{Error, Result};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// Launches are numbered in order.
pub(crate) type Launches = Range<u64>;

#[derive(Default)]
pub(crate) struct Faults {
    launches: AtomicU64,
    /// The first launch that no wait has covered.
    pub(super) waited_until: AtomicU64,
    faulted: Mutex<Vec<(Launches, Error)>>,
}

impl Faults {
    pub(super) fn next_launch(&self) -> u64 {
        self.launches.fetch_add(1, Ordering::Relaxed)
    }

    /// The number that the next launch will get.
    pub fn now(&self) -> u64 {
        self.launches.load(Ordering::Relaxed)
    }

    pub(super) fn record(&self, launches: Launches, label: &str, fault: &Fault) -> Error {
        let error = error!(Kernel, "kernel `{label}`: {}", fault.0);
        lock(&self.faulted).push((launches, error.clone()));
        error
    }

    /// Whether a fault among these launches would be known by now.
    pub fn has_settled(&self, launches: &Launches) -> bool {
        launches.is_empty() || launches.end <= self.waited_until.load(Ordering::Relaxed)
    }

    /// The fault among these launches, if one is known.
    pub fn check(&self, launches: &Launches) -> Result<()> {
        let faulted = lock(&self.faulted);
        let found = faulted.iter().find(|(bad, _)| bad.start.max(launches.start) < bad.end.min(launches.end));
        found.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}
