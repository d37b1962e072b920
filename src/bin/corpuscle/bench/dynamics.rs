//! The Lennard-Jones melt, against LAMMPS. Each run is a process of its own, as a user's would be.

use super::{Bench, median};
use corpuscle::{Error, ErrorKind, Result};
use serde_json::Value;
use std::process::{Command, Stdio};

const UNIT: &str = "M atom-steps/s";

/// `None` if the program is not installed.
pub fn output(ranks: usize, program: &str, arguments: &str) -> Result<Option<String>> {
    let mut command = Command::new(if ranks > 1 { "mpirun" } else { program });
    if ranks > 1 {
        command.args(["-n", &ranks.to_string(), program]);
    }
    // This process is an MPI job of its own, which its children must not join.
    let is_inherited = |name: &String| {
        !["OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "OMPI_APP", "PMIX_", "ORTE_"]
            .iter()
            .any(|own| name.starts_with(own))
    };
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_inherited(&name.to_string_lossy().into())));
    match command.args(arguments.split(' ')).stdin(Stdio::null()).output() {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(output) if !output.status.success() => {
            let said = String::from_utf8_lossy(&output.stderr);
            Err(Error::new(
                ErrorKind::Io,
                format!("`{program} {arguments}` failed: {}", said.lines().next().unwrap_or("")),
            ))
        }
        output => Ok(Some(String::from_utf8_lossy(&output?.stdout).into())),
    }
}

/// The last line of `corpuscle md`.
fn melt(ranks: usize, arguments: &str) -> Result<Value> {
    let output =
        output(ranks, &std::env::current_exe()?.to_string_lossy(), &format!("md --json --thermo 0 {arguments}"))?;
    let last = output.and_then(|output| serde_json::from_str(output.lines().last()?).ok());
    last.ok_or_else(|| Error::new(ErrorKind::Io, format!("`md {arguments}` reported nothing")))
}

fn rate(summary: &Value) -> f64 {
    summary["atom_steps_per_second"].as_f64().unwrap_or(f64::NAN) / 1e6
}

fn lammps(ranks: usize, options: &str, steps: u32) -> Result<Option<f64>> {
    let script = std::env::temp_dir().join(format!("corpuscle-bench-{}.in", std::process::id()));
    std::fs::write(&script, include_str!("melt.in"))?;
    let output = output(ranks, "lmp", &format!("-log none -var steps {steps} -in {}{options}", script.display()));
    std::fs::remove_file(script)?;
    let seconds = |output: String| output.split_once("Loop time of ")?.1.split(' ').next()?.parse::<f64>().ok();
    Ok(output?.and_then(seconds).map(|seconds| 32_000.0 * f64::from(steps) / seconds / 1e6))
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    let cases = [(20, 2000, [263.0, 208.0]), (64, 400, [1092.0, 1081.0]), (100, 400, [1216.0, 1347.0])];
    for (cells, steps, lammps) in cases {
        let summary = melt(1, &format!("--backend cuda --cells {cells} --steps {steps} --rebuild-every 20"))?;
        let atoms = 4 * u64::pow(cells, 3);
        bench.row(
            &format!("melt of {atoms}, {UNIT}"),
            rate(&summary),
            ("LAMMPS with Kokkos", bench.published(lammps)),
            2.0,
        )?;
        if cells == 64 {
            let per_kib = 1024.0 * atoms as f64 / summary["device_bytes"].as_f64().unwrap_or(f64::NAN);
            bench.row(&format!("melt of {atoms}, atoms per KiB"), per_kib, ("one", Some(1.0)), 1.0)?;
        }
    }
    Ok(())
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    const STEPS: u32 = 100;
    let has_lammps = lammps(1, "", 1)?.is_some();
    let cases = [
        ("one core", 1, 1, "", 1.0),
        ("one core", 1, 1, " -sf opt", 1.3),
        ("two threads", 1, 2, " -sf opt", 1.3),
        ("two ranks", 2, 1, " -sf opt", 1.3),
    ];
    for (name, ranks, threads, options, target) in cases {
        if ranks > 1 && bench.context.mpi_library().is_none() {
            continue;
        }
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..5 {
            ours.push(rate(&melt(
                ranks,
                &format!("--backend cpu --threads {threads} --steps {STEPS} --rebuild-every 20"),
            )?));
            theirs.extend(if has_lammps { lammps(ranks * threads, options, STEPS)? } else { None });
        }
        let baseline = (!theirs.is_empty()).then(|| median(theirs));
        bench.row(
            &format!("melt of 32000, {name}, {UNIT}"),
            median(ours),
            (&format!("lmp{options}"), baseline),
            target,
        )?;
    }
    Ok(())
}
