//! Allocations on either side, within the limits of a device.

use super::cpu::{MOST_BYTES, physical_memory};
use super::device::{Device, Staging};
use super::executor::Allocation;
use super::side::Side;
use crate::error::{Error, Result, error, lock};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// An allocation whose content starts arbitrary, but can be read. An empty one has the address 0.
///
/// A copy to or from it may be under way until the device has been waited for. So whatever touches it on the host waits
/// first.
pub(crate) struct Memory {
    address: usize,
    bytes: usize,
    side: Side,
    /// It comes before the device, so that it is freed while that is still open.
    _allocation: Option<Box<dyn Allocation>>,
    device: Arc<Device>,
}

fn out_of_memory(side: Side, bytes: u128) -> Error {
    error!(OutOfMemory, "out of {} memory: cannot allocate {bytes} bytes", side.name())
}

impl Memory {
    pub fn empty(device: &Arc<Device>, side: Side) -> Self {
        Self { address: 0, bytes: 0, side, _allocation: None, device: device.clone() }
    }

    /// Allocates room for `count` items of `size` bytes.
    pub fn new(device: &Arc<Device>, side: Side, count: usize, size: usize) -> Result<Self> {
        let wanted = count as u128 * size as u128;
        if wanted == 0 {
            return Ok(Self::empty(device, side));
        }
        if wanted > MOST_BYTES as u128 {
            return Err(out_of_memory(side, wanted));
        }
        let bytes = wanted as usize;
        let allocation = device.allocate(side, bytes)?;
        Ok(Self { address: allocation.address(), bytes, side, _allocation: Some(allocation), device: device.clone() })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn side(&self) -> Side {
        self.side
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Whether that device's kernels can use it.
    pub fn is_on(&self, device: &Device) -> bool {
        self.side == Side::Device && self.device.id == device.id
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.device.count_as_freed(self.side, self.bytes);
    }
}

impl Device {
    fn allocate(&self, side: Side, bytes: usize) -> Result<Box<dyn Allocation>> {
        let allocation = if self.has_room(side, bytes) { self.executor.allocate(side, bytes)? } else { None };
        let allocation = allocation.ok_or_else(|| out_of_memory(side, bytes as u128))?;
        let counters = &self.counters;
        counters.allocated[side].fetch_add(bytes as u64, Relaxed);
        counters.peak_on_device.fetch_max(counters.allocated[Side::Device].load(Relaxed), Relaxed);
        Ok(allocation)
    }

    fn count_as_freed(&self, side: Side, bytes: usize) {
        if bytes > 0 {
            self.counters.allocated[side].fetch_sub(bytes as u64, Relaxed);
        }
    }

    /// Whether more bytes stay within the user's limit, and within the machine's memory. The system would promise more
    /// than it has, and then kill the program that used it.
    fn has_room(&self, side: Side, bytes: usize) -> bool {
        let allocated = |side: Side| self.counters.allocated[side].load(Relaxed);
        let on_this_side = allocated(side).saturating_add(bytes as u64);
        let fits_the_machine = if self.is_addressable_by_host() {
            on_this_side.saturating_add(allocated(side.other())) <= physical_memory()
        } else {
            side == Side::Device || on_this_side <= physical_memory()
        };
        fits_the_machine && on_this_side <= self.limits[side]
    }

    /// Lends the address of this much host memory, and afterwards waits for the copies from it.
    pub(crate) fn with_staging(&self, bytes: usize, work: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        let mut staging = lock(&self.staging);
        if staging.bytes < bytes {
            let larger = Staging { allocation: Some(self.allocate(Side::Host, bytes)?), bytes };
            self.count_as_freed(Side::Host, staging.bytes);
            *staging = larger;
        }
        let outcome = work(staging.allocation.as_ref().map_or(0, |allocation| allocation.address()));
        self.wait()?;
        outcome
    }
}
