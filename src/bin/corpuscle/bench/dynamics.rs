//! The Lennard-Jones melt, against LAMMPS.

use super::process::{command, in_temporary_folder, number, output, summary};
use super::{Bench, median};
use corpuscle::Result;
use serde_json::Value;

const UNIT: &str = "M atom-steps/s";

/// The last line of `corpuscle md`.
fn melt(ranks: usize, arguments: &str) -> Result<Value> {
    summary(&mut command(ranks, std::env::current_exe()?, &format!("md --thermo 0 {arguments}")))
}

pub fn rate(summary: &Value) -> f64 {
    number(summary, "atom_steps_per_second") / 1e6
}

fn lammps(ranks: usize, options: &str, steps: u32) -> Result<Option<f64>> {
    let output = in_temporary_folder(|folder| {
        let script = folder.join("melt.in");
        std::fs::write(&script, include_str!("melt.in"))?;
        output(command(ranks, "lmp", &format!("-log none -var steps {steps}{options} -in")).arg(script))
    });
    let seconds = |output: String| output.split_once("Loop time of ")?.1.split(' ').next()?.parse::<f64>().ok();
    Ok(output?.and_then(seconds).map(|seconds| 32_000.0 * f64::from(steps) / seconds / 1e6))
}

/// The median run of three.
fn typical(ranks: usize, arguments: &str) -> Result<Value> {
    let mut runs = (0..3).map(|_| melt(ranks, arguments)).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
    Ok(runs.swap_remove(1))
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    let run = |cells: u64, flags: &str| typical(1, &format!("--backend cuda --cells {cells} {flags}"));
    let mut rates = Vec::new();
    for (cells, steps, lammps) in
        [(20, 2000, [263.0, 208.0]), (64, 400, [1092.0, 1081.0]), (100, 400, [1216.0, 1347.0])]
    {
        let (summary, atoms) = (run(cells, &format!("--steps {steps} --rebuild-every 20"))?, 4 * cells.pow(3));
        rates.push(rate(&summary));
        bench.row(
            &format!("melt of {atoms}, {UNIT}"),
            rate(&summary),
            ("LAMMPS with Kokkos", bench.published(lammps)),
            2.0,
        )?;
        if cells == 64 {
            bench.cost(
                &format!("melt of {atoms}, bytes an atom"),
                number(&summary, "device_bytes") / atoms as f64,
                ("the limit", 1024.0),
            )?;
        }
    }
    let reproducible = rate(&run(64, "--steps 400 --rebuild-every 20 --reproducible")?);
    bench.row(
        &format!("melt of 1048576, reproducible, {UNIT}"),
        reproducible,
        ("the default", Some(rates[1])),
        0.85,
    )?;
    let checked = run(64, "--steps 400")?;
    let interval = (400.0 / (number(&checked, "list_builds") - 1.0)).round();
    let unchecked = rate(&run(64, &format!("--steps 400 --rebuild-every {interval}"))?);
    bench.row(
        &format!("melt of 1048576, skin checked, {UNIT}"),
        rate(&checked),
        (&format!("--rebuild-every {interval}"), Some(unchecked)),
        0.9,
    )?;
    // It needs 50 GB.
    if bench.published([0.0; 2]).is_some() {
        let vast = rate(&melt(1, "--backend cuda --cells 252 --steps 100 --rebuild-every 20")?);
        bench.row(&format!("melt of 64012032, {UNIT}"), vast, ("that of 4000000", Some(rates[2])), 0.9)?;
    }
    Ok(())
}

/// On all cores, against as many times one.
pub fn scaling(bench: &mut Bench<'_>) -> Result<()> {
    let (cores, flags) = (bench.context.threads(), "--backend cpu --cells 64 --rebuild-every 20");
    let ideal = cores as f64 * rate(&melt(1, &format!("{flags} --steps 20 --threads 1"))?);
    for (name, ranks, threads) in [("threads", 1, cores), ("ranks", cores, 1)] {
        if ranks == 1 || bench.context.mpi_library().is_some() {
            let found = rate(&typical(ranks, &format!("{flags} --steps 60 --threads {threads}"))?);
            bench.row(
                &format!("melt of 1048576, {cores} {name}, {UNIT}"),
                found,
                (&format!("{cores} times one core"), Some(ideal)),
                0.75,
            )?;
        }
    }
    Ok(())
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    const STEPS: u32 = 100;
    const TURNS: usize = 7;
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
        for _ in 0..TURNS {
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
    let run = |mode: &str| melt(1, &format!("--backend cpu --threads 1 --rebuild-every 20{mode}"));
    let turns = (0..TURNS).map(|_| Ok((rate(&run(" --reproducible")?), rate(&run("")?))));
    let (reproducible, default) = turns.collect::<Result<_>>()?;
    bench.row(
        &format!("melt of 32000, reproducible, {UNIT}"),
        median(reproducible),
        ("the default", Some(median(default))),
        0.5,
    )
}
