//! Memory for the back ends without a GPU. It is never uninitialised, so a stray read cannot be undefined behaviour.

use std::alloc::{self, Layout};
use std::ptr::{NonNull, null_mut, with_exposed_provenance_mut};

/// From this size on, memory comes from the system as pages that nobody has touched, on the border of a huge one.
const HUGE_PAGE: usize = 2 << 20;

pub(super) const MOST_BYTES: usize = 1 << 62;

fn small(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, 256).ok().filter(|_| bytes < HUGE_PAGE)
}

pub(super) fn physical_memory() -> u64 {
    // SAFETY: `sysconf` only answers. It gives -1, which becomes no limit, where it does not know.
    unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES) as u64).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE) as u64) }
}

fn map_pages(bytes: usize) -> Option<*mut u8> {
    let (kept, access) = (bytes.next_multiple_of(HUGE_PAGE), libc::PROT_READ | libc::PROT_WRITE);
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

pub(super) fn allocate(bytes: usize, is_poisoned: bool) -> Option<usize> {
    assert!(0 < bytes && bytes <= MOST_BYTES);
    let pointer = match small(bytes) {
        // SAFETY: the size is not zero.
        Some(layout) => NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?.as_ptr(),
        None => map_pages(bytes)?,
    };
    if is_poisoned {
        // SAFETY: the range is the allocation's. All ones is NaN as a float and out of bounds as an index.
        unsafe { pointer.write_bytes(0xff, bytes) };
    }
    Some(pointer.expose_provenance())
}

/// # Safety
/// The address must be what `allocate` gave for this size, and have no later use.
pub(super) unsafe fn free(address: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match small(bytes) {
            Some(layout) => alloc::dealloc(with_exposed_provenance_mut(address), layout),
            None => _ = libc::munmap(with_exposed_provenance_mut(address), bytes.next_multiple_of(HUGE_PAGE)),
        }
    }
}
