//! Cray's MPI sends from a GPU through a second library, its *GPU transport layer*.
//!
//! Cray's compilers link that, but cargo does not. MPI looks for it when it starts, so loading it before then will do.

#![allow(unsafe_code)]

use crate::error::{Result, require};

/// Whether the job has asked Cray's MPI to take a GPU's memory.
pub(super) fn wants_gpu_transport() -> bool {
    std::env::var_os("MPICH_GPU_SUPPORT_ENABLED").is_some_and(|value| value == "1")
}

pub(super) fn load_gpu_transport() -> Result<()> {
    let names = [c"libmpi_gtl_cuda.so.0", c"libmpi_gtl_cuda.so"];
    // SAFETY: the name ends in a zero. The library is meant to be linked, and stays for good.
    let load = |name: &std::ffi::CStr| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
    require!(
        names.into_iter().any(|name| !load(name).is_null()),
        "MPICH_GPU_SUPPORT_ENABLED is 1, but libmpi_gtl_cuda.so cannot be loaded: add $CRAY_MPICH_ROOTDIR/gtl/lib to \
         LD_LIBRARY_PATH, or unset the variable"
    );
    Ok(())
}
