//! What the machine offers to each back end.

use super::cpu::VectorInstructions;
use super::cuda;
use crate::error::Result;

/// What this machine offers.
///
/// ```
/// let hardware = corpuscle::Hardware::detect();
/// println!("CPU kernels use {}", hardware.vector_instructions);
/// match hardware.gpus {
///     Ok(gpus) => println!("GPUs: {}", gpus.join("; ")),
///     Err(reason) => println!("{reason}"),
/// }
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hardware {
    /// The vector instructions that CPU kernels use.
    pub vector_instructions: &'static str,
    /// The name and memory of each GPU, or why there is none.
    pub gpus: Result<Vec<String>>,
    /// The version of NVRTC, which compiles kernels for the GPU, or how to get it.
    pub nvrtc: Result<String>,
}

impl Hardware {
    /// Asks the CPU, the GPU's driver and its compiler.
    pub fn detect() -> Self {
        Self {
            vector_instructions: VectorInstructions::detect().name(),
            gpus: cuda::gpus(),
            nvrtc: cuda::compiler_version(),
        }
    }
}
