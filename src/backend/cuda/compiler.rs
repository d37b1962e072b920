//! Compiles CUDA C++ with NVRTC, which needs neither a GPU nor a driver.
//!
//! An architecture is a number such as 90 for sm_90, and a *cubin* is machine code for one.

#![allow(unsafe_code)]

use super::cache;
use super::source::source_of;
use crate::backend::program::{Program, Scrutiny};
use crate::error::{Result, error};
use cudarc::nvrtc::sys::{self, nvrtcResult};
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// The first architecture with `__grid_constant__`.
const OLDEST_ARCHITECTURE: i32 = 70;

/// What kernels are checked for where there is no GPU.
const TYPICAL_ARCHITECTURE: i32 = 90;

/// NVRTC's version, or how to get NVRTC. It must succeed before any other call into the library.
pub(in crate::backend) fn compiler_version() -> Result<String> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    VERSION.get_or_init(ask_for_version).clone().ok_or_else(|| {
        error!(
            Device,
            "NVRTC (libnvrtc) is missing: install the CUDA toolkit, or run `pip install --target nvrtc nvidia-cuda-nvrtc` \
             and add nvrtc/nvidia/cu13/lib to LD_LIBRARY_PATH"
        )
    })
}

fn ask_for_version() -> Option<String> {
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the library is asked for before any call into it.
    let has_answered =
        unsafe { sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor) == nvrtcResult::NVRTC_SUCCESS };
    has_answered.then(|| format!("{major}.{minor}"))
}

pub(super) fn check_architecture(architecture: i32) -> Result<()> {
    let version = compiler_version()?;
    let mut count = 0;
    // SAFETY: the second call writes as many values as the first reports.
    let supported = unsafe {
        sys::nvrtcGetNumSupportedArchs(&mut count);
        let mut supported = vec![0; count as usize];
        sys::nvrtcGetSupportedArchs(supported.as_mut_ptr());
        supported
    };
    if architecture < OLDEST_ARCHITECTURE || !supported.contains(&architecture) {
        return Err(error!(
            Device,
            "this GPU is sm_{architecture}: kernels need sm_{OLDEST_ARCHITECTURE} or later, and an NVRTC for it \
             (found {version})"
        ));
    }
    Ok(())
}

/// Returns a program's cubin, from the cache if it is there. An error has the likely cause, if one is known, in front of
/// NVRTC's own words.
pub(super) fn compile(program: &Program, architecture: i32) -> Result<Vec<u8>> {
    compile_with(program, architecture, None)
}

fn compile_with(program: &Program, architecture: i32, option: Option<&str>) -> Result<Vec<u8>> {
    compile_text(program.label, &source_of(program), architecture, option).map_err(|refusal| {
        match program.deref_advice() {
            Some(advice) => refusal.at(advice),
            None => refusal,
        }
    })
}

/// Finds, without a GPU, whether NVRTC refuses a program.
pub(in crate::backend) fn try_to_compile(program: &Program, scrutiny: Scrutiny) -> Result<()> {
    // Not every NVRTC 12 has the option.
    let stops_early = scrutiny == Scrutiny::Syntax && !compiler_version()?.starts_with("12.");
    compile_with(program, TYPICAL_ARCHITECTURE, stops_early.then_some("--fdevice-syntax-only"))?;
    Ok(())
}

fn compile_text(label: &str, source: &str, architecture: i32, option: Option<&str>) -> Result<Vec<u8>> {
    let target = format!("--gpu-architecture=sm_{architecture}");
    // Fusing a product with a sum would round differently from the CPU.
    let mut options =
        vec![&target, "--std=c++17", "--device-as-default-execution-space", "--fmad=false", "--disable-warnings"];
    options.extend(option);
    let key = format!("NVRTC {} {}\n{source}", compiler_version()?, options.join(" "));
    cache::get_or_compile(&key, || {
        run_nvrtc(source, &options).map_err(|log| error!(Device, "NVRTC refused kernel `{label}`: {log}"))
    })
}

/// Returns the cubin, or else NVRTC's log.
fn run_nvrtc(source: &str, options: &[&str]) -> Result<Vec<u8>, String> {
    let c_string = |text: &str| CString::new(text).map_err(|cause| cause.to_string());
    let source = c_string(source)?;
    let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let mut program = null_mut();
    let mut size = 0;
    // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC reports for it.
    unsafe {
        sys::nvrtcCreateProgram(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
        let status = sys::nvrtcCompileProgram(program, options.len() as i32, options.as_ptr());
        let outcome = if status == nvrtcResult::NVRTC_SUCCESS {
            sys::nvrtcGetCUBINSize(program, &mut size);
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast());
            Ok(cubin)
        } else {
            sys::nvrtcGetProgramLogSize(program, &mut size);
            let mut log = vec![0u8; size];
            sys::nvrtcGetProgramLog(program, log.as_mut_ptr().cast());
            Err(format!("{status:?}: {}", String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])))
        };
        sys::nvrtcDestroyProgram(&mut program);
        outcome
    }
}
