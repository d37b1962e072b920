//! The cuFFT that suits the driver, if one is installed.

#![allow(unsafe_code)]

use super::driver;
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

/// Each library, with the major version of the CUDA that it comes with. A driver serves none that is newer than itself.
const LIBRARIES: [(&str, i32); 2] = [("libcufft.so.12", 13), ("libcufft.so.11", 12)];

pub(super) const SUCCESS: c_int = 0;
pub(super) const ALLOCATION_FAILED: c_int = 2;

/// The types of transform, with their numbers in cufft.h.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum Kind {
    SingleComplex = 0x29,
    SingleFromReal = 0x2a,
    SingleToReal = 0x2c,
    DoubleComplex = 0x69,
    DoubleFromReal = 0x6a,
    DoubleToReal = 0x6c,
}

type Lengths = *mut i64;
type Address = *mut c_void;
type MakePlan =
    unsafe extern "C" fn(c_int, c_int, Lengths, Lengths, i64, i64, Lengths, i64, i64, Kind, i64, *mut usize) -> c_int;

/// A plan is known by a `c_int`, which each function takes first.
pub(super) struct Cufft {
    pub create: unsafe extern "C" fn(*mut c_int) -> c_int,
    pub set_auto_allocation: unsafe extern "C" fn(c_int, c_int) -> c_int,
    pub make_plan: MakePlan,
    pub set_stream: unsafe extern "C" fn(c_int, Address) -> c_int,
    pub set_work_area: unsafe extern "C" fn(c_int, Address) -> c_int,
    /// It takes the input, the output and the sign of the exponent, for a plan of any `Kind`.
    pub execute: unsafe extern "C" fn(c_int, Address, Address, c_int) -> c_int,
    pub destroy: unsafe extern "C" fn(c_int) -> c_int,
    _library: Library,
}

impl Cufft {
    /// The driver must have been initialised.
    pub fn installed() -> Option<&'static Self> {
        static LOADED: LazyLock<Option<Cufft>> = LazyLock::new(|| {
            let driver = driver::version().ok()?;
            let suitable = LIBRARIES.into_iter().filter(|&(_, cuda)| cuda <= driver.major);
            suitable.into_iter().find_map(|(name, _)| Cufft::load(name).ok())
        });
        LOADED.as_ref()
    }

    fn load(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the types are those of cufft.h and cufftXt.h, and the result keeps the library loaded.
        unsafe {
            let library = Library::new(name)?;
            Ok(Self {
                create: *library.get("cufftCreate")?,
                set_auto_allocation: *library.get("cufftSetAutoAllocation")?,
                make_plan: *library.get("cufftMakePlanMany64")?,
                set_stream: *library.get("cufftSetStream")?,
                set_work_area: *library.get("cufftSetWorkArea")?,
                execute: *library.get("cufftXtExec")?,
                destroy: *library.get("cufftDestroy")?,
                _library: library,
            })
        }
    }
}
