//! Allocations on either side, and copies between them.

use super::{Backend, Device};
use crate::Result;
use crate::error::error;
use std::alloc::{self, Layout};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    /// Pinned, if the device is a GPU.
    Host,
    Device,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Host { Self::Device } else { Self::Host }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Host { "host" } else { "device" }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub from: Side,
    pub to: Side,
}

impl Route {
    pub const fn to(to: Side) -> Self {
        Self { from: if matches!(to, Side::Host) { Side::Device } else { Side::Host }, to }
    }

    pub const fn within(side: Side) -> Self {
        Self { from: side, to: side }
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    pub to_device: AtomicU64,
    pub to_host: AtomicU64,
    pub held: AtomicU64,
    pub peak: AtomicU64,
}

/// An allocation whose content starts undefined. An empty one has the address 0.
pub(crate) struct Memory {
    pub address: usize,
    pub bytes: usize,
    side: Side,
    device: Arc<Device>,
}

const HUGE_PAGE: usize = 2 << 20;

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, if bytes < HUGE_PAGE { 256 } else { HUGE_PAGE }).ok()
}

fn physical_memory() -> u64 {
    // SAFETY: `sysconf` only answers. It gives -1, which becomes no limit, where it does not know.
    #[cfg(unix)]
    return unsafe {
        (libc::sysconf(libc::_SC_PHYS_PAGES) as u64).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE) as u64)
    };
    #[cfg(not(unix))]
    u64::MAX
}

fn allocate_on_heap(bytes: usize, is_poisoned: bool) -> Option<usize> {
    // SAFETY: the size is not zero.
    let pointer = std::ptr::NonNull::new(unsafe { alloc::alloc(layout(bytes)?) })?.as_ptr();
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE {
        // SAFETY: the range is the allocation's, and the advice leaves its content alone.
        unsafe { libc::madvise(pointer.cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    if is_poisoned {
        // SAFETY: the range is the allocation's. All ones is NaN as a float and out of bounds as an index.
        unsafe { pointer.write_bytes(0xff, bytes) };
    }
    Some(pointer.expose_provenance())
}

impl Memory {
    pub fn empty(device: &Arc<Device>, side: Side) -> Self {
        Self { address: 0, bytes: 0, side, device: device.clone() }
    }

    /// Room for `count` items of `size` bytes.
    pub fn new(device: &Arc<Device>, side: Side, count: usize, size: usize) -> Result<Self> {
        let wanted = count as u128 * size as u128;
        let refusal = || error!(OutOfMemory, "out of {} memory: cannot allocate {wanted} bytes", side.name());
        let bytes = usize::try_from(wanted).ok().filter(|&bytes| layout(bytes).is_some()).ok_or_else(refusal)?;
        if bytes == 0 {
            return Ok(Self::empty(device, side));
        }
        let address = match &device.gpu {
            Some(gpu) => gpu.allocate(side, bytes)?,
            // The system would promise the memory, and kill the program that used it.
            None if device.counters.held.load(Relaxed).saturating_add(bytes as u64) > physical_memory() => None,
            None => allocate_on_heap(bytes, device.backend == Backend::Mirror),
        };
        let address = address.ok_or_else(refusal)?;
        if side == Side::Device {
            let held = device.counters.held.fetch_add(bytes as u64, Relaxed) + bytes as u64;
            device.counters.peak.fetch_max(held, Relaxed);
        }
        Ok(Self { address, bytes, side, device: device.clone() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Some(layout) = layout(self.bytes).filter(|_| self.bytes > 0) else { return };
        if self.side == Side::Device {
            self.device.counters.held.fetch_sub(self.bytes as u64, Relaxed);
        }
        // SAFETY: `new` allocated it in the same way, and this is its one owner.
        unsafe {
            match &self.device.gpu {
                Some(gpu) => gpu.free(self.side, self.address),
                None => alloc::dealloc(with_exposed_provenance_mut(self.address), layout),
            }
        }
    }
}

impl Device {
    /// Starts a copy, in order with the launches.
    ///
    /// # Safety
    /// Both ranges must be allocated on their sides and apart. Unless both are on the host, the host must leave them
    /// alone until `wait`.
    pub unsafe fn copy(&self, route: Route, from: usize, to: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        if route.from != route.to && self.is_discrete() {
            let counter = if route.to == Side::Host { &self.counters.to_host } else { &self.counters.to_device };
            counter.fetch_add(bytes as u64, Relaxed);
        }
        match &self.gpu {
            // SAFETY: the caller's promise.
            Some(gpu) if route.from == Side::Device || route.to == Side::Device => unsafe { gpu.copy(from, to, bytes) },
            _ => {
                let part = |part: std::ops::Range<usize>| {
                    let (from, to) = (
                        with_exposed_provenance::<u8>(from + part.start),
                        with_exposed_provenance_mut(to + part.start),
                    );
                    // SAFETY: the caller's promise; each task has its own part.
                    unsafe { from.copy_to_nonoverlapping(to, part.len()) }
                };
                self.cpu.divide(bytes, HUGE_PAGE, &part, |(), ()| ());
                Ok(())
            }
        }
    }

    /// # Safety
    /// The range must be allocated on that side, and nothing else may be using it.
    pub unsafe fn set_zero(&self, side: Side, address: usize, bytes: usize) -> Result<()> {
        match &self.gpu {
            _ if bytes == 0 => Ok(()),
            // SAFETY: the caller's promise.
            Some(gpu) if side == Side::Device => unsafe { gpu.set_zero(address, bytes) },
            _ => {
                // SAFETY: the caller's promise; each task has its own part.
                let part = |part: std::ops::Range<usize>| unsafe {
                    with_exposed_provenance_mut::<u8>(address + part.start).write_bytes(0, part.len());
                };
                self.cpu.divide(bytes, HUGE_PAGE, &part, |(), ()| ());
                Ok(())
            }
        }
    }
}
