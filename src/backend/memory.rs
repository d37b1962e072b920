//! Allocations on either side, and copies between them.

use super::{Backend, Device, heap};
use crate::Result;
use crate::error::{error, lock};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// One of the two copies of a container's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The one that the program reads and writes. It is pinned if the device is a GPU.
    Host,
    /// The one that kernels read and write.
    Device,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        if self == Self::Host { Self::Device } else { Self::Host }
    }

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Host { "host" } else { "device" }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub from: Side,
    pub to: Side,
    /// Whether the copy overlaps with launches, between `begin_aside` and `end_aside`.
    pub is_aside: bool,
}

impl Route {
    pub fn between(from: Side, to: Side) -> Self {
        Self { from, to, is_aside: false }
    }

    pub fn to(to: Side) -> Self {
        Self::between(to.other(), to)
    }

    pub fn within(side: Side) -> Self {
        Self::between(side, side)
    }
}

/// Equal runs of bytes. Each end has the address of the first, and the distance from one to the next.
#[derive(Clone, Copy)]
pub(crate) struct Strips {
    pub from: (usize, usize),
    pub to: (usize, usize),
    pub bytes: usize,
    pub count: usize,
}

impl Strips {
    pub fn one(from: usize, to: usize, bytes: usize) -> Self {
        Self { from: (from, bytes), to: (to, bytes), bytes, count: 1 }
    }

    pub(super) fn starts(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |k| (self.from.0 + k * self.from.1, self.to.0 + k * self.to.1))
    }
}

/// The address and the size of host memory that uploads pass through. It is kept, since pinning is slow.
#[derive(Default)]
pub(super) struct Staging(Mutex<(usize, usize)>);

#[derive(Default)]
pub(crate) struct Counters {
    pub to_device: AtomicU64,
    pub to_host: AtomicU64,
    /// On each side.
    pub held: [AtomicU64; 2],
    pub peak: AtomicU64,
}

/// An allocation whose content starts arbitrary, but can be read. An empty one has the address 0.
pub(crate) struct Memory {
    address: usize,
    bytes: usize,
    side: Side,
    device: Arc<Device>,
}

impl Memory {
    pub fn empty(device: &Arc<Device>, side: Side) -> Self {
        Self { address: 0, bytes: 0, side, device: device.clone() }
    }

    /// Room for `count` items of `size` bytes.
    pub fn new(device: &Arc<Device>, side: Side, count: usize, size: usize) -> Result<Self> {
        let wanted = count as u128 * size as u128;
        let refusal = || error!(OutOfMemory, "out of {} memory: cannot allocate {wanted} bytes", side.name());
        let bytes = usize::try_from(wanted).ok().filter(|&bytes| bytes <= heap::MOST_BYTES).ok_or_else(refusal)?;
        if bytes == 0 {
            return Ok(Self::empty(device, side));
        }
        let address = device.allocate(side, bytes)?.ok_or_else(refusal)?;
        Ok(Self { address, bytes, side, device: device.clone() })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_on(&self, device: &Device) -> bool {
        self.side == Side::Device && self.device.id == device.id
    }

    /// Starts to copy the first bytes of another allocation of the same device, in order with the launches.
    pub fn copy_from(&mut self, other: &Self, bytes: usize) -> Result<()> {
        assert!(bytes <= self.bytes.min(other.bytes) && self.device.id == other.device.id);
        // SAFETY: both have those bytes. Whatever reads a `Memory` on the host, or frees it, waits first.
        unsafe {
            self.device.copy(Route::between(other.side, self.side), Strips::one(other.address, self.address, bytes))
        }
    }

    /// Waits until no launch or copy uses it.
    pub fn wait(&self) -> Result<()> {
        self.device.wait()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and this is its one owner.
        unsafe { self.device.free(self.side, self.address, self.bytes) }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        let (address, bytes) = *lock(&self.staging.0);
        // SAFETY: `with_staging` allocated it, and cannot be running.
        unsafe { self.free(Side::Host, address, bytes) }
    }
}

impl Device {
    fn allocate(&self, side: Side, bytes: usize) -> Result<Option<usize>> {
        let held = |side: Side| self.counters.held[side as usize].load(Relaxed).saturating_add(bytes as u64);
        // The system would promise the memory, and kill the program that used it.
        let overcommits = match self.gpu {
            Some(_) => side == Side::Host && held(side) > heap::physical_memory(),
            None => held(side).saturating_add(held(side.other()) - bytes as u64) > heap::physical_memory(),
        };
        let address = match &self.gpu {
            _ if overcommits || held(side) > self.limits[side as usize] => None,
            Some(gpu) => gpu.stream.allocate(side, bytes)?,
            None => heap::allocate(bytes, self.backend == Backend::Mirror),
        };
        if address.is_some() {
            self.counters.held[side as usize].fetch_add(bytes as u64, Relaxed);
            self.counters.peak.fetch_max(self.counters.held[Side::Device as usize].load(Relaxed), Relaxed);
        }
        Ok(address)
    }

    unsafe fn free(&self, side: Side, address: usize, bytes: usize) {
        if bytes == 0 {
            return;
        }
        self.counters.held[side as usize].fetch_sub(bytes as u64, Relaxed);
        // SAFETY: the caller passes what `allocate` gave.
        unsafe {
            match &self.gpu {
                Some(gpu) => gpu.stream.free(side, address),
                None => heap::free(address, bytes),
            }
        }
    }

    /// Lends the address of host memory, and waits for the copies from it.
    pub(crate) fn with_staging(&self, bytes: usize, work: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        let mut staging = lock(&self.staging.0);
        if staging.1 < bytes {
            let refusal = || error!(OutOfMemory, "out of host memory: cannot allocate {bytes} bytes");
            let (address, old) =
                std::mem::replace(&mut *staging, (self.allocate(Side::Host, bytes)?.ok_or_else(refusal)?, bytes));
            // SAFETY: it came from `allocate`, and its last user waited.
            unsafe { self.free(Side::Host, address, old) };
        }
        let outcome = work(staging.0);
        self.wait().and(outcome)
    }

    /// Copies aside start after what has been launched so far.
    pub(crate) fn begin_aside(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.side_stream.follow(&gpu.stream))
    }

    /// Waits for the copies aside.
    pub(crate) fn end_aside(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.side_stream.synchronize())
    }

    /// Starts a copy, in order with the launches.
    ///
    /// # Safety
    /// The ranges must be allocated on their sides and apart. Unless both ends are on the host, the host must leave
    /// them alone until `wait`.
    pub(crate) unsafe fn copy(&self, route: Route, strips: Strips) -> Result<()> {
        let bytes = strips.bytes * strips.count;
        if bytes == 0 {
            return Ok(());
        }
        let _span = tracing::debug_span!("transfer", from = route.from.name(), to = route.to.name(), bytes).entered();
        if route.from != route.to && self.is_discrete() {
            let counter = if route.to == Side::Host { &self.counters.to_host } else { &self.counters.to_device };
            counter.fetch_add(bytes as u64, Relaxed);
        }
        if let Some(gpu) = self.gpu.as_ref().filter(|_| route.from == Side::Device || route.to == Side::Device) {
            // SAFETY: the caller's promise.
            return unsafe { if route.is_aside { &gpu.side_stream } else { &gpu.stream }.copy_strips(strips) };
        }
        self.cpu.divide(strips.bytes, 1 << 18, &|part| {
            for (from, to) in strips.starts() {
                let (from, to) =
                    (with_exposed_provenance::<u8>(from + part.start), with_exposed_provenance_mut(to + part.start));
                // SAFETY: the caller's promise; each task has its own part.
                unsafe { from.copy_to_nonoverlapping(to, part.len()) }
            }
        });
        Ok(())
    }

    /// # Safety
    /// The range must be allocated on that side, and nothing else may be using it.
    pub(crate) unsafe fn set_zero(&self, side: Side, address: usize, bytes: usize) -> Result<()> {
        if let Some(gpu) = self.gpu.as_ref().filter(|_| side == Side::Device && bytes > 0) {
            // SAFETY: the caller's promise.
            return unsafe { gpu.stream.set_zero(address, bytes) };
        }
        // SAFETY: the caller's promise; each task has its own part.
        self.cpu.divide(bytes, 1 << 18, &|part| unsafe {
            with_exposed_provenance_mut::<u8>(address + part.start).write_bytes(0, part.len());
        });
        Ok(())
    }
}
