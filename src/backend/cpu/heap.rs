//! Allocates, copies and clears the host's memory. None of it is ever uninitialised, so a stray read cannot be undefined
//! behaviour.

#![allow(unsafe_code)]

use crate::backend::executor::{Allocation, ClearRequest, CopyRequest};
use crate::backend::threads::Threads;
use std::alloc;
use std::ptr::{NonNull, null_mut, with_exposed_provenance, with_exposed_provenance_mut};

/// The largest allocation that is even tried. Sums of a few such sizes cannot overflow.
pub(in crate::backend) const MOST_BYTES: usize = 1 << 62;

/// From this size on, memory comes from the system as pages that nobody has touched, on the border of a huge one.
const HUGE_PAGE: usize = 2 << 20;

/// The alignment of smaller allocations, which is that of a GPU's.
const ALIGNMENT: usize = 256;

/// The fewest bytes that are worth a thread of their own.
const BYTES_PER_TASK: usize = 1 << 18;

/// The bytes of memory that the machine has.
pub(in crate::backend) fn physical_memory() -> u64 {
    // SAFETY: `sysconf` only answers. It gives -1, which becomes no limit, where it does not know.
    let ask = |name| unsafe { libc::sysconf(name) } as u64;
    ask(libc::_SC_PHYS_PAGES).saturating_mul(ask(libc::_SC_PAGESIZE))
}

pub(super) struct HeapMemory {
    address: usize,
    bytes: usize,
}

impl HeapMemory {
    /// Returns `None` if memory has run out.
    pub fn zeros(bytes: usize) -> Option<Self> {
        assert!(0 < bytes && bytes <= MOST_BYTES);
        let pointer = match small_layout(bytes) {
            // SAFETY: the size is not zero.
            Some(layout) => NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?.as_ptr(),
            None => map_pages(bytes)?,
        };
        Some(Self { address: pointer.expose_provenance(), bytes })
    }

    /// Sets every bit, which is NaN as a float and out of bounds as an index. A read before the first write then shows.
    pub fn poison(&mut self) {
        // SAFETY: the range is this value's own.
        unsafe { with_exposed_provenance_mut::<u8>(self.address).write_bytes(0xff, self.bytes) };
    }
}

impl Allocation for HeapMemory {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for HeapMemory {
    fn drop(&mut self) {
        let pointer = with_exposed_provenance_mut::<u8>(self.address);
        // SAFETY: `zeros` allocated it in the same way, and this is its one owner.
        unsafe {
            match small_layout(self.bytes) {
                Some(layout) => alloc::dealloc(pointer, layout),
                None => _ = libc::munmap(pointer.cast(), self.bytes.next_multiple_of(HUGE_PAGE)),
            }
        }
    }
}

/// What to ask the allocator for, unless the size calls for whole pages.
fn small_layout(bytes: usize) -> Option<alloc::Layout> {
    if bytes < HUGE_PAGE { alloc::Layout::from_size_align(bytes, ALIGNMENT).ok() } else { None }
}

/// Maps one huge page too many, and gives back the ends that lie outside the borders of huge pages.
fn map_pages(bytes: usize) -> Option<*mut u8> {
    let kept = bytes.next_multiple_of(HUGE_PAGE);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is a new one, and the other calls touch only parts of it.
    unsafe {
        let mapped = libc::mmap(null_mut(), kept + HUGE_PAGE, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        if mapped == libc::MAP_FAILED {
            return None;
        }
        let before = mapped.addr().next_multiple_of(HUGE_PAGE) - mapped.addr();
        let start = mapped.byte_add(before);
        libc::munmap(mapped, before);
        libc::munmap(start.byte_add(kept), HUGE_PAGE - before);
        #[cfg(target_os = "linux")]
        libc::madvise(start, bytes, libc::MADV_HUGEPAGE);
        Some(start.cast())
    }
}

/// Each task copies the same part of every strip.
pub(super) fn copy(threads: &Threads, request: CopyRequest) {
    let strips = request.strips;
    threads.divide(strips.bytes, BYTES_PER_TASK, &|part| {
        for strip in 0..strips.count {
            let from = with_exposed_provenance::<u8>(strips.from.address_of(strip) + part.start);
            let to = with_exposed_provenance_mut(strips.to.address_of(strip) + part.start);
            // SAFETY: a request's ranges are allocated and apart, and each task has its own part of them.
            unsafe { from.copy_to_nonoverlapping(to, part.len()) }
        }
    });
}

pub(super) fn clear(threads: &Threads, request: ClearRequest) {
    threads.divide(request.bytes, BYTES_PER_TASK, &|part| {
        // SAFETY: a request's range is allocated, and each task has its own part of it.
        unsafe { with_exposed_provenance_mut::<u8>(request.address + part.start).write_bytes(0, part.len()) };
    });
}
