//! Compiles CUDA C++ with NVRTC, which needs neither a GPU nor a driver.

use super::cache;
use crate::Result;
use crate::backend::source::Program;
use crate::error::error;
use cudarc::nvrtc::sys::{self, nvrtcResult};
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

pub(in crate::backend) fn compiler_version() -> Result<String> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    let version = VERSION.get_or_init(|| {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library is asked for before any call into it.
        let found = unsafe {
            sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor) == nvrtcResult::NVRTC_SUCCESS
        };
        found.then(|| format!("{major}.{minor}"))
    });
    version.clone().ok_or_else(|| {
        error!(
            Device,
            "NVRTC (libnvrtc) is missing: install the CUDA toolkit, or run `pip install --target nvrtc nvidia-cuda-nvrtc` \
             and add nvrtc/nvidia/cu13/lib to LD_LIBRARY_PATH"
        )
    })
}

pub(super) fn check_architecture(architecture: i32) -> Result<()> {
    let (version, mut count) = (compiler_version()?, 0);
    // SAFETY: the second call writes as many values as the first reports.
    let supported = unsafe {
        sys::nvrtcGetNumSupportedArchs(&mut count);
        let mut supported = vec![0; count as usize];
        sys::nvrtcGetSupportedArchs(supported.as_mut_ptr());
        supported
    };
    // `__grid_constant__` came with sm_70.
    if architecture < 70 || !supported.contains(&architecture) {
        return Err(error!(
            Device,
            "this GPU is sm_{architecture}: kernels need sm_70 or later, and an NVRTC for it (found {version})"
        ));
    }
    Ok(())
}

pub(super) fn compile(label: &str, source: &str, architecture: i32) -> Result<Vec<u8>> {
    let target = format!("--gpu-architecture=sm_{architecture}");
    let options = [&target, "--std=c++17", "--device-as-default-execution-space", "--fmad=false", "--disable-warnings"];
    let key = format!("NVRTC {} {}\n{source}", compiler_version()?, options.join(" "));
    cache::get_or_make(&key, || {
        run_nvrtc(source, &options).map_err(|log| error!(Device, "NVRTC refused kernel `{label}`: {log}"))
    })
}

fn run_nvrtc(source: &str, options: &[&str]) -> Result<Vec<u8>, String> {
    let text = |text: &str| CString::new(text).map_err(|cause| cause.to_string());
    let (source, options) = (text(source)?, options.iter().map(|option| text(option)).collect::<Result<Vec<_>, _>>()?);
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC reports for it.
    unsafe {
        sys::nvrtcCreateProgram(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
        let status = sys::nvrtcCompileProgram(program, pointers.len() as i32, pointers.as_ptr());
        let is_compiled = status == nvrtcResult::NVRTC_SUCCESS;
        (if is_compiled { sys::nvrtcGetCUBINSize } else { sys::nvrtcGetProgramLogSize })(program, &mut size);
        let mut bytes = vec![0u8; size];
        (if is_compiled { sys::nvrtcGetCUBIN } else { sys::nvrtcGetProgramLog })(program, bytes.as_mut_ptr().cast());
        sys::nvrtcDestroyProgram(&mut program);
        if is_compiled {
            Ok(bytes)
        } else {
            Err(format!("{status:?}: {}", String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n'])))
        }
    }
}

/// `compile`, with the likely cause in front of NVRTC's own words if there is one.
pub(super) fn compile_program(program: &Program<'_>, architecture: i32) -> Result<Vec<u8>> {
    compile(program.label, &program.source(), architecture).map_err(|refusal| match program.deref_advice() {
        Some(advice) => refusal.at(advice),
        None => refusal,
    })
}

/// Finds, without a GPU, whether NVRTC refuses a kernel.
pub(in crate::backend) fn try_to_compile(program: &Program<'_>) -> Result<()> {
    compile_program(program, 90).map(drop)
}
