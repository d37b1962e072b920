//! The NVRTC libraries that are installed. A machine may have several, and not each suits its driver and its GPU.

#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// The first is that of a toolkit on the path.
const NAMES: [&str; 3] = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"];

const SUCCESS: c_int = 0;

type Handle = *mut c_void;
type Texts = *const *const c_char;

/// A version of CUDA.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub major: i32,
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// The two functions that get the size of something that a compilation has made, and then its bytes.
struct Product {
    size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
}

impl Product {
    /// # Safety
    /// The program must be alive.
    unsafe fn of(&self, program: Handle) -> Vec<u8> {
        let mut size = 0;
        // SAFETY: the caller's promise, and the buffer has the size that NVRTC reports.
        unsafe {
            (self.size)(program, &mut size);
            let mut bytes = vec![0; size];
            (self.copy)(program, bytes.as_mut_ptr());
            bytes
        }
    }
}

pub(super) struct Nvrtc {
    pub version: Version,
    /// Such as 90 for sm_90.
    pub architectures: Vec<i32>,
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    cubin: Product,
    log: Product,
    _library: Library,
}

impl Nvrtc {
    /// Each is loaded only when its turn comes.
    pub fn installed() -> impl Iterator<Item = &'static Self> {
        static LOADED: [OnceLock<Option<Nvrtc>>; NAMES.len()] = [const { OnceLock::new() }; NAMES.len()];
        LOADED.iter().zip(NAMES).filter_map(|(loaded, name)| loaded.get_or_init(|| Self::load(name).ok()).as_ref())
    }

    fn load(name: &str) -> Result<Self, libloading::Error> {
        type OfOne = unsafe extern "C" fn(*mut c_int) -> c_int;
        type OfTwo = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let mut version = Version { major: 0, minor: 0 };
        let mut count = 0;
        // SAFETY: the types are those of nvrtc.h, the result keeps the library loaded, and the list has the length that
        // NVRTC reports.
        unsafe {
            let library = Library::new(name)?;
            library.get::<OfTwo>("nvrtcVersion")?(&mut version.major, &mut version.minor);
            library.get::<OfOne>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<OfOne>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(Self {
                version,
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                cubin: Product { size: *library.get("nvrtcGetCUBINSize")?, copy: *library.get("nvrtcGetCUBIN")? },
                log: Product {
                    size: *library.get("nvrtcGetProgramLogSize")?,
                    copy: *library.get("nvrtcGetProgramLog")?,
                },
                _library: library,
            })
        }
    }

    /// Returns the cubin, or else NVRTC's log.
    pub fn run(&self, source: &str, options: &[&str]) -> Result<Vec<u8>, String> {
        let c_string = |text: &str| CString::new(text).map_err(|cause| cause.to_string());
        let source = c_string(source)?;
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program.
        unsafe {
            (self.create)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
            let outcome = match (self.compile)(program, options.len() as c_int, options.as_ptr()) {
                SUCCESS => Ok(self.cubin.of(program)),
                status => {
                    let log = self.log.of(program);
                    Err(format!("error {status}: {}", String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])))
                }
            };
            (self.destroy)(&mut program);
            outcome
        }
    }
}
