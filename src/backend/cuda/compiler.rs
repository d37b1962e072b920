//! Chooses an NVRTC, and compiles programs with it. That needs neither a GPU nor a driver.
//!
//! An architecture is a number such as 90 for sm_90, and a *cubin* is machine code for one.

use super::cache;
use super::driver;
use super::nvrtc::{Nvrtc, Version};
use super::source::source_of;
use crate::backend::program::{Program, Scrutiny};
use crate::error::{Error, Result, error, require};

/// The first architecture with `__grid_constant__`.
const OLDEST_ARCHITECTURE: i32 = 70;
const OLDEST_ARCHITECTURE_OF_CUDA_13: i32 = 75;

/// What kernels are checked for where there is no GPU.
const TYPICAL_ARCHITECTURE: i32 = 90;

/// Before this version, a launch carries 4,096 bytes, of which the library needs a few.
const FIRST_WITH_LARGE_ARGUMENTS: Version = Version { major: 12, minor: 1 };
const MOST_SMALL_ARGUMENT_BYTES: usize = 4000;

const WHEEL_OF_CUDA_12: &str = "install the CUDA 12 toolkit, or run `pip install --target nvrtc nvidia-cuda-nvrtc-cu12` and add \
                                nvrtc/nvidia/cuda_nvrtc/lib to LD_LIBRARY_PATH";
const WHEEL_OF_CUDA_13: &str = "install the CUDA toolkit, or run `pip install --target nvrtc nvidia-cuda-nvrtc` and add \
                                nvrtc/nvidia/cu13/lib to LD_LIBRARY_PATH";

/// An NVRTC, and what it compiles for.
#[derive(Clone, Copy)]
pub(super) struct Compiler {
    nvrtc: &'static Nvrtc,
    architecture: i32,
    driver: Version,
}

/// Says what to install.
fn lack_of_nvrtc(driver: Version, architecture: i32) -> Error {
    let remedy = match driver.major {
        ..12 => "update the driver to one for CUDA 12 or 13",
        12 => WHEEL_OF_CUDA_12,
        _ if architecture < OLDEST_ARCHITECTURE_OF_CUDA_13 => WHEEL_OF_CUDA_12,
        _ => WHEEL_OF_CUDA_13,
    };
    let mut found: Vec<_> = Nvrtc::installed().map(|nvrtc| nvrtc.version.to_string()).collect();
    found.dedup();
    if found.is_empty() {
        return error!(Device, "NVRTC (libnvrtc) is missing: {remedy}");
    }
    let found = found.join(" or ");
    error!(Device, "NVRTC {found} does not suit a GPU of sm_{architecture} with a driver for CUDA {driver}: {remedy}")
}

impl Compiler {
    /// Takes the first NVRTC that knows the GPU. A driver loads the cubins of any NVRTC up to its own major version.
    pub fn for_gpu(ordinal: usize) -> Result<Self> {
        let driver = driver::version()?;
        let architecture = driver::architecture(ordinal)?;
        if architecture < OLDEST_ARCHITECTURE {
            return Err(error!(
                Device,
                "this GPU is sm_{architecture}: kernels need sm_{OLDEST_ARCHITECTURE} or later"
            ));
        }
        let suits = |nvrtc: &&Nvrtc| nvrtc.version.major <= driver.major && nvrtc.architectures.contains(&architecture);
        let nvrtc = Nvrtc::installed().find(suits).ok_or_else(|| lack_of_nvrtc(driver, architecture))?;
        Ok(Self { nvrtc, architecture, driver })
    }

    fn without_gpu() -> Result<Self> {
        let newest_driver = Version { major: i32::MAX, minor: 0 };
        let nvrtc = Nvrtc::installed().next().ok_or_else(|| lack_of_nvrtc(newest_driver, TYPICAL_ARCHITECTURE))?;
        Ok(Self { nvrtc, architecture: TYPICAL_ARCHITECTURE, driver: newest_driver })
    }

    /// Returns a program's cubin, from the cache if it is there. An error has the likely cause, if one is known, in front of
    /// NVRTC's own words.
    pub fn compile(self, program: &Program) -> Result<Vec<u8>> {
        self.compile_with(program, None)
    }

    fn compile_with(self, program: &Program, option: Option<&str>) -> Result<Vec<u8>> {
        let Program { label, argument_bytes, .. } = *program;
        let oldest = self.driver.min(self.nvrtc.version);
        require!(
            argument_bytes <= MOST_SMALL_ARGUMENT_BYTES || oldest >= FIRST_WITH_LARGE_ARGUMENTS,
            "kernel `{label}` has {argument_bytes} bytes of arguments, over the limit of {MOST_SMALL_ARGUMENT_BYTES} of CUDA \
             {oldest}: pass a view, or take an NVRTC and a driver of {FIRST_WITH_LARGE_ARGUMENTS} or later"
        );
        let target = format!("--gpu-architecture=sm_{}", self.architecture);
        // Fusing a product with a sum would round differently from the CPU.
        let mut options =
            vec![&target, "--std=c++17", "--device-as-default-execution-space", "--fmad=false", "--disable-warnings"];
        options.extend(option);
        let source = source_of(program);
        let key = format!("NVRTC {} {}\n{source}", self.nvrtc.version, options.join(" "));
        let cubin = cache::get_or_compile(&key, || {
            self.nvrtc.run(&source, &options).map_err(|log| error!(Device, "NVRTC refused kernel `{label}`: {log}"))
        });
        cubin.map_err(|refusal| match program.deref_advice() {
            Some(advice) => refusal.at(advice),
            None => refusal,
        })
    }
}

/// The version of the NVRTC that serves the first GPU, or of any if there is no GPU. An error says how to get one.
pub(in crate::backend) fn compiler_version() -> Result<String> {
    let compiler = if driver::gpus().is_ok() { Compiler::for_gpu(0) } else { Compiler::without_gpu() };
    Ok(compiler?.nvrtc.version.to_string())
}

/// Finds, without a GPU, whether NVRTC refuses a program.
pub(in crate::backend) fn try_to_compile(program: &Program, scrutiny: Scrutiny) -> Result<()> {
    let compiler = Compiler::without_gpu()?;
    // Not every NVRTC 12 has the option.
    let stops_early = scrutiny == Scrutiny::Syntax && compiler.nvrtc.version.major > 12;
    compiler.compile_with(program, stops_early.then_some("--fdevice-syntax-only")).map(drop)
}
