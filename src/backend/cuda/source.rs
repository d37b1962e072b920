//! Puts a program between CUDA's prelude and its harness.

use crate::backend::program::{ErasedKernel, Harness, Program, ProgramKey};
use crate::backend::work::Work;
use crate::kernel::emitter::PRELUDE;
use crate::kernel::packer::Packer;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};

const VIEW: &str = include_str!("../../../cuda/view.cuh");
const WARP: &str = include_str!("../../../cuda/warp.cuh");
const LOOP_HARNESS: &str = include_str!("../../../cuda/launch.cuh");
const SCAN_HARNESS: &str = include_str!("../../../cuda/scan.cuh");
const TEAM_HARNESS: &str = include_str!("../../../cuda/launch_teams.cuh");

/// What the kernels of teams call.
const TEAM_PRELUDE: &str = concat!(
    include_str!("../../../cuda/team.cuh"),
    include_str!("../../../cuda/sort.cuh"),
    include_str!("../../../cuda/bins.cuh")
);

/// The whole text that NVRTC compiles.
pub(super) fn source_of(program: &Program) -> String {
    match &program.key {
        // The compiler's messages then count the user's lines.
        ProgramKey::Text { source, .. } => format!("{PRELUDE}{VIEW}#line 1\n{source}"),
        ProgramKey::Kernel { harness, .. } => {
            let definitions = program.definitions(*harness);
            let harness = match harness {
                Harness::Loop { .. } => LOOP_HARNESS,
                Harness::Scan { .. } => SCAN_HARNESS,
                Harness::Teams { lanes } => {
                    return format!(
                        "{PRELUDE}{WARP}{TEAM_PRELUDE}{definitions}#define TEAM_LANES {lanes}\n{TEAM_HARNESS}"
                    );
                }
            };
            // Without its harness, the text also compiles for the host, where tests compare it with Rust.
            format!("{PRELUDE}{definitions}#ifdef __CUDACC__\n{WARP}{harness}#endif\n")
        }
    }
}

impl<K: IndexKernel<Output: Reduce>> Kernel<'_, K> {
    /// The CUDA C++ that a GPU runs for this kernel, for reading. Its form may change in any release.
    #[doc(hidden)]
    pub fn cuda_source(&self) -> String {
        let mut arguments = Vec::new();
        Packer::pack(&self.body, 0, &mut arguments);
        source_of(&ErasedKernel::of_loop(self).program(arguments.len(), Work::heavy(0)))
    }
}
