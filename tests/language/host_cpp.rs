//! Runs the C++ that is emitted for a GPU on the host, which shows what it means without a GPU.

use crate::common::{Outcome, is_installed};
use corpuscle::{IndexKernel, Kernel};
use std::ops::Range;
use std::process::Command;
use tempfile::TempDir;

const FLAGS: [&str; 5] = ["-std=c++17", "-w", "-ffp-contract=off", "-fsanitize=undefined", "-fno-sanitize-recover"];

const MAIN: &str = r#"
int main(int, char** arguments) {
    for (u64 index = atoll(arguments[1]); index < atoll(arguments[2]); ++index) printf("%llu\n", call_kernel({}, index));
}"#;

pub fn has_compiler() -> bool {
    is_installed("g++")
}

/// A program that prints a kernel's result for each index. At a fault it prints the message's format, and ends.
pub struct HostProgram {
    folder: TempDir,
}

impl HostProgram {
    /// The kernel must have no arguments.
    pub fn compile<K: IndexKernel<Output = u64>>(kernel: Kernel<'_, K>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = [include_str!("host.hpp"), &kernel.cuda_source(), MAIN].concat();
        std::fs::write(folder.path().join("kernel.cpp"), source).unwrap();
        let mut compiler = Command::new("g++");
        compiler.args(FLAGS).args(["kernel.cpp", "-o", "kernel"]).current_dir(&folder);
        Outcome::of(&mut compiler).succeeds();
        Self { folder }
    }

    pub fn run(&self, indices: Range<usize>) -> Outcome {
        let mut program = Command::new(self.folder.path().join("kernel"));
        Outcome::of(program.arg(indices.start.to_string()).arg(indices.end.to_string()))
    }
}
