//! Copies within and between the sides, and clears memory.

#![allow(unsafe_code)]

use super::device::Device;
use super::executor::{ClearRequest, CopyQueue, CopyRequest, Executor, Strips};
use super::memory::Memory;
use super::side::Side;
use crate::error::Result;
use std::sync::atomic::Ordering::Relaxed;

/// The sides that a copy goes between, and when it runs.
#[derive(Clone, Copy)]
pub(crate) struct CopyDirection {
    pub from: Side,
    pub to: Side,
    pub queue: CopyQueue,
}

impl CopyDirection {
    pub fn between(from: Side, to: Side) -> Self {
        Self { from, to, queue: CopyQueue::Main }
    }

    /// The direction from the other side to this one.
    pub fn to(to: Side) -> Self {
        Self::between(to.other(), to)
    }
}

impl Device {
    /// Starts a copy.
    ///
    /// # Safety
    /// The ranges must be allocated on their sides, and apart. Unless both ends are on the host, the host must leave
    /// them alone until it has waited for the copy's queue.
    pub(crate) unsafe fn copy(&self, direction: CopyDirection, strips: Strips) -> Result<()> {
        let CopyDirection { from, to, queue } = direction;
        let bytes = strips.bytes * strips.count;
        if bytes == 0 {
            return Ok(());
        }
        let _span = tracing::debug_span!("transfer", from = from.name(), to = to.name(), bytes).entered();
        if from != to && !self.shares_memory_with_host() {
            self.counters.copied_to[to].fetch_add(bytes as u64, Relaxed);
        }
        let request = CopyRequest { strips, queue };
        if from == Side::Host && to == Side::Host { self.cpu.copy(request) } else { self.executor.copy(request) }
    }

    /// Starts to set bytes to zero, in order with the launches.
    ///
    /// # Safety
    /// The range must be allocated on that side, and nothing else may be using it.
    pub(crate) unsafe fn set_zero(&self, side: Side, address: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let request = ClearRequest { address, bytes };
        match side {
            Side::Host => self.cpu.clear(request),
            Side::Device => self.executor.clear(request),
        }
    }

    /// Makes the copies in `CopyQueue::Overlapping` start after what has been launched so far.
    pub(crate) fn begin_overlap(&self) -> Result<()> {
        self.executor.begin_overlap()
    }

    /// Waits for the copies in `CopyQueue::Overlapping`.
    pub(crate) fn end_overlap(&self) -> Result<()> {
        self.executor.end_overlap()
    }
}

impl Memory {
    /// Starts to copy the first bytes of another allocation of the same device, in order with the launches.
    pub fn copy_from(&mut self, other: &Self, bytes: usize) -> Result<()> {
        assert!(bytes <= self.bytes() && bytes <= other.bytes());
        assert!(self.device().id == other.device().id);
        let direction = CopyDirection::between(other.side(), self.side());
        // SAFETY: both have those bytes. Whatever reads a `Memory` on the host, or frees it, waits first.
        unsafe { self.device().copy(direction, Strips::one(other.address(), self.address(), bytes)) }
    }
}
