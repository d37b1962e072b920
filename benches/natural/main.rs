//! Kernels as a scientist first writes them, each beside a plain twin in CUDA C++: `cargo bench --bench natural [CASE]`.
//!
//! Nothing here is tuned, and nothing may be. If a kernel is slow, the library is to be mended.

#![allow(clippy::needless_range_loop)]

mod elements;
mod fields;
mod fluids;
mod harness;
mod lists;
mod pairs;
mod stencils;

use corpuscle::cli::{self, Options};
use harness::Bench;

#[derive(clap::Parser)]
struct Arguments {
    /// Run only the cases whose names have one of these in them
    cases: Vec<String>,
    /// Take one step of a small problem, and compare it with the twin's where there is a GPU
    #[arg(long)]
    check: bool,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> std::process::ExitCode {
    cli::run(
        |arguments: &Arguments| &arguments.options,
        |context, arguments, report| {
            report.widen("case", 28);
            let mut bench = Bench { context, report, wanted: &arguments.cases, only_checks: arguments.check };
            stencils::run(&mut bench)?;
            fluids::run(&mut bench)?;
            fields::run(&mut bench)?;
            elements::run(&mut bench)?;
            lists::run(&mut bench)?;
            pairs::run(&mut bench)
        },
    )
}
