//! The examples, which cargo builds beside the command.

use super::dynamics::rate;
use super::process::{command, failure, in_temporary_folder, number, output, summary};
use super::{Bench, median};
use corpuscle::Result;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

/// `None`, with a note, if it has not been built.
fn built(name: &str) -> Result<Option<PathBuf>> {
    let path = Some(env::current_exe()?.with_file_name("examples").join(name)).filter(|path| path.is_file());
    if path.is_none() {
        eprintln!("note: the example {name} is left out: in a checkout, run `cargo build --release --examples` first");
    }
    Ok(path)
}

fn on_gpu(program: &Path, arguments: &str) -> Command {
    let mut command = command(1, program, arguments);
    command.env("CORPUSCLE_BACKEND", "cuda");
    command
}

fn median_of_three(mut measure: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    (0..3).map(&mut measure).collect::<Result<_>>().map(median)
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    output(command)?.ok_or_else(|| failure(command, "it is not installed")).map(|_| start.elapsed().as_secs_f64())
}

/// From the first line that a program prints to its last.
fn seconds_of_output(command: &mut Command) -> Result<f64> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let lines = child.stdout.take().into_iter().flat_map(|stdout| BufReader::new(stdout).lines());
    let times: Vec<_> = lines.map_while(|line| line.ok().map(|_| Instant::now())).collect();
    match (child.wait()?.success(), &times[..]) {
        (true, [first, .., last]) => Ok(last.duration_since(*first).as_secs_f64()),
        _ => Err(failure(command, "it ended early")),
    }
}

fn melt(bench: &mut Bench<'_>, example: &Path) -> Result<()> {
    let own = median_of_three(|_| Ok(1.048_576 * 2000.0 / seconds_of_output(&mut on_gpu(example, "64 2000"))?))?;
    let general =
        median_of_three(|_| Ok(rate(&summary(&mut on_gpu(&env::current_exe()?, "md --cells 64 --steps 2000"))?)))?;
    bench.row("examples/md.rs, 1048576, M atom-steps/s", own, ("corpuscle md", Some(general)), 0.85)?;

    in_temporary_folder(|folder| {
        // NVRTC has a cache of its own, which would shorten a first start.
        let start = |turn: usize| {
            let cache = folder.join(turn.to_string());
            seconds(on_gpu(example, "20 20").env("CORPUSCLE_CACHE_DIR", cache).env("CUDA_CACHE_DISABLE", "1"))
        };
        bench.cost("examples/md.rs, first start, s", median_of_three(start)?, ("the limit", 5.0))?;
        bench.cost("examples/md.rs, cached start, s", median_of_three(start)?, ("the limit", 1.0))
    })
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if let Some(md) = built("md")? {
        melt(bench, &md)?;
    }
    if let Some(dirac) = built("dirac")? {
        let rate = number(&summary(&mut on_gpu(&dirac, "--lattice 64 64 64 64"))?, "gb_per_second");
        bench.row("Dirac operator on 64^4, GB/s", rate, bench.device_copy(), 0.6)?;
    }
    if let Some(sparse) = built("gray_scott_sparse")? {
        let bytes = number(&summary(&mut on_gpu(&sparse, "--shape shell --n 4096 --steps 10"))?, "device_bytes");
        bench.cost("sparse shell in 4096^3, GB", bytes / 1e9, ("the limit", 32.0))?;
    }
    Ok(())
}

pub fn dam_break(bench: &mut Bench<'_>) -> Result<()> {
    let Some(example) = built("dam_break")? else { return Ok(()) };
    let last = in_temporary_folder(|folder| {
        summary(on_gpu(&example, "--dp 0.01 --end 4 --probes").arg(folder.join("probes.csv")))
    })?;
    bench.cost("dam break over 4 s, ms a step", number(&last, "ms_per_step"), ("the limit on an H100", 3.0))
}

/// Builds examples/md.rs as a crate of its own, and then again after each change to its pair kernel.
pub fn rebuild(bench: &mut Bench<'_>) -> Result<()> {
    let Some(checkout) = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from) else {
        eprintln!("note: the time of a rebuild is left out: in a checkout, start this with `cargo run`");
        return Ok(());
    };
    let source = fs::read_to_string(checkout.join("examples/md.rs"))?;
    in_temporary_folder(|folder| {
        let cargo = |arguments: &str| {
            let mut cargo = command(1, "cargo", arguments);
            cargo.current_dir(folder);
            cargo
        };
        seconds(&mut cargo("init --vcs none --name md"))?;
        seconds(cargo("add corpuscle --path").arg(&checkout))?;
        let build = |change: usize| {
            fs::write(folder.join("src/main.rs"), source.replace("48.0", &format!("48.{change}")))?;
            seconds(&mut cargo("build --release --jobs 2"))
        };
        build(0)?;
        bench.cost(
            "examples/md.rs, rebuild with two jobs, s",
            median_of_three(|turn| build(turn + 1))?,
            ("the limit", 15.0),
        )
    })
}
