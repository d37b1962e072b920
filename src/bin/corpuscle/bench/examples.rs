//! The examples, which cargo builds beside the command.

use super::Bench;
use super::process::{Summary, command, in_temporary_folder, seconds_of_output, seconds_to_run};
use super::table::{Baseline, Limit};
use super::timing::median_of_three;
use corpuscle::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The number in the pair kernel of examples/md.rs that `rebuild` changes.
const NUMBER_IN_PAIR_KERNEL: &str = "48.0";

/// The path of an example, or `None` and a note if it has not been built.
pub fn find_example(name: &str) -> Result<Option<PathBuf>> {
    let path = env::current_exe()?.with_file_name("examples").join(name);
    if !path.is_file() {
        eprintln!("note: the example {name} is left out: in a checkout, run `cargo build --release --examples` first");
        return Ok(None);
    }
    Ok(Some(path))
}

fn on_gpu(program: &Path, arguments: &str) -> Command {
    let mut command = command(program, arguments);
    command.env("CORPUSCLE_BACKEND", "cuda");
    command
}

/// The short example against the command, on the same melt.
fn md_speed(bench: &mut Bench<'_>, example: &Path) -> Result<()> {
    const CELLS: u32 = 64;
    const STEPS: u32 = 2000;
    let million_atom_steps = f64::from(4 * CELLS.pow(3)) / 1e6 * f64::from(STEPS);
    // The example reports no time, but it prints a line at its first step and at its last.
    let seconds = median_of_three(|_| seconds_of_output(&mut on_gpu(example, &format!("{CELLS} {STEPS}"))))?;
    let rate_of_command = median_of_three(|_| {
        let mut md = on_gpu(&env::current_exe()?, &format!("md --cells {CELLS} --steps {STEPS}"));
        Ok(Summary::of(&mut md)?.million_atom_steps_per_second())
    })?;
    let baseline = Baseline { name: "corpuscle md", rate: Some(rate_of_command), target: 0.85 };
    bench.print_rate("examples/md.rs, 1048576, M atom-steps/s", million_atom_steps / seconds, baseline)
}

/// Each turn has a kernel cache of its own, which is empty at its first start and full at its second.
fn md_start(bench: &mut Bench<'_>, example: &Path) -> Result<()> {
    in_temporary_folder(|folder| {
        let start = |turn: usize| {
            let mut md = on_gpu(example, "20 20");
            md.env("CORPUSCLE_CACHE_DIR", folder.join(turn.to_string()));
            // NVRTC has a cache of its own, which would shorten a first start.
            md.env("CUDA_CACHE_DISABLE", "1");
            seconds_to_run(&mut md)
        };
        bench.print_cost("examples/md.rs, first start, s", median_of_three(start)?, Limit::of(5.0))?;
        bench.print_cost("examples/md.rs, cached start, s", median_of_three(start)?, Limit::of(1.0))
    })
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if let Some(md) = find_example("md")? {
        md_speed(bench, &md)?;
        md_start(bench, &md)?;
    }
    if let Some(dirac) = find_example("dirac")? {
        let summary = Summary::of(&mut on_gpu(&dirac, "--lattice 64 64 64 64"))?;
        bench.print_rate("Dirac operator on 64^4, GB/s", summary.number("gb_per_second"), bench.device_copy(0.6))?;
    }
    if let Some(sparse) = find_example("gray_scott_sparse")? {
        let summary = Summary::of(&mut on_gpu(&sparse, "--shape shell --n 4096 --steps 10"))?;
        bench.print_cost("sparse shell in 4096^3, GB", summary.number("device_bytes") / 1e9, Limit::of(32.0))?;
    }
    Ok(())
}

pub fn dam_break(bench: &mut Bench<'_>) -> Result<()> {
    let Some(example) = find_example("dam_break")? else { return Ok(()) };
    let summary = in_temporary_folder(|folder| {
        Summary::of(on_gpu(&example, "--dp 0.01 --end 4 --probes").arg(folder.join("probes.csv")))
    })?;
    let limit = Limit { name: "the limit on an H100", most: 1.7 };
    bench.print_cost("dam break over 4 s, ms a step", summary.number("ms_per_step"), limit)
}

/// Builds examples/md.rs as a crate of its own, and then again after each change to its pair kernel.
pub fn rebuild(bench: &mut Bench<'_>) -> Result<()> {
    let Some(checkout) = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from) else {
        eprintln!("note: the time of a rebuild is left out: in a checkout, start this with `cargo run`");
        return Ok(());
    };
    let source = fs::read_to_string(checkout.join("examples/md.rs"))?;
    in_temporary_folder(|folder| {
        seconds_to_run(command("cargo", "init --vcs none --name md").current_dir(folder))?;
        seconds_to_run(command("cargo", "add corpuscle --path").arg(&checkout).current_dir(folder))?;
        let build = |last_digit: usize| {
            let changed = source.replace(NUMBER_IN_PAIR_KERNEL, &format!("{NUMBER_IN_PAIR_KERNEL}{last_digit}"));
            fs::write(folder.join("src/main.rs"), changed)?;
            seconds_to_run(command("cargo", "build --release --jobs 2").current_dir(folder))
        };
        // The first build also compiles the library.
        build(0)?;
        let seconds = median_of_three(|turn| build(turn + 1))?;
        bench.print_cost("examples/md.rs, rebuild with two jobs, s", seconds, Limit::of(15.0))
    })
}

/// The data file of one of LAMMPS's own benchmarks, or `None` and a note.
pub fn find_lammps_data(name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("LAMMPS_BENCH").unwrap_or_default());
    let found = [folder.join(name), folder.join(format!("{name}.gz"))].into_iter().find(|path| path.is_file());
    if found.is_none() {
        eprintln!("note: a benchmark of LAMMPS's is left out: set LAMMPS_BENCH to a folder with {name}");
    }
    found
}
