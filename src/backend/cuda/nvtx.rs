//! NVTX, through which Nsight learns what the host is doing. It is loaded only under such a profiler.

#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

/// Toolkits have the first since CUDA 12.9, and had the second before.
const NAMES: [&str; 2] = ["libnvtx3interop.so.1", "libnvToolsExt.so.1"];

struct Nvtx {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
    _library: Library,
}

impl Nvtx {
    fn load(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the types are those of nvToolsExt.h, and the result keeps the library loaded.
        unsafe {
            let library = Library::new(name)?;
            Ok(Self { push: *library.get("nvtxRangePushA")?, pop: *library.get("nvtxRangePop")?, _library: library })
        }
    }
}

static NVTX: LazyLock<Option<Nvtx>> = LazyLock::new(|| {
    // A profiler sets this, to tell NVTX where to report to.
    std::env::var_os("NVTX_INJECTION64_PATH")?;
    NAMES.into_iter().find_map(|name| Nvtx::load(name).ok())
});

/// Opens a range on this thread if a profiler listens, and returns whether it has.
pub(in crate::backend) fn open_range(name: impl FnOnce() -> String) -> bool {
    let Some(nvtx) = &*NVTX else { return false };
    let name = CString::new(name()).unwrap_or_default();
    // SAFETY: NVTX copies the name.
    unsafe { (nvtx.push)(name.as_ptr()) };
    true
}

/// Closes the range that this thread opened last.
pub(in crate::backend) fn close_range() {
    if let Some(nvtx) = &*NVTX {
        // SAFETY: it takes nothing, and ignores a call without an open range.
        unsafe { (nvtx.pop)() };
    }
}
