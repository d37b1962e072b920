//! The Lennard-Jones melt, against LAMMPS. All rates are in millions of atom-steps a second.

use super::metals::potentials_folder;
use super::process::{Summary, command_on_ranks, in_temporary_folder, number_after, output_if_installed};
use super::published::Published;
use super::table::{Baseline, Limit};
use super::timing::{median, median_if_any};
use super::{Bench, barostat};
use corpuscle::Result;

const UNIT: &str = "M atom-steps/s";

/// The atoms of melt.in, and of `corpuscle md` by default.
const CPU_ATOMS: f64 = 32_000.0;
const CPU_STEPS: u32 = 100;
const CPU_TURNS: usize = 7;

/// A melt with `4 cells^3` atoms, and what LAMMPS with Kokkos reaches on it.
struct GpuCase {
    cells: u64,
    steps: u32,
    lammps: Published,
}

const SMALL: GpuCase = GpuCase { cells: 20, steps: 2000, lammps: Published { h100: 263.0, h200: 208.0 } };
const MILLION: GpuCase = GpuCase { cells: 64, steps: 400, lammps: Published { h100: 1092.0, h200: 1081.0 } };
const LARGE: GpuCase = GpuCase { cells: 100, steps: 400, lammps: Published { h100: 1216.0, h200: 1347.0 } };

/// LAMMPS gets a rank for each of our threads and ranks.
struct CpuCase {
    name: &'static str,
    ranks: usize,
    threads: usize,
    lammps_flags: &'static str,
    target: f64,
}

const CPU_CASES: [CpuCase; 4] = [
    CpuCase { name: "one core", ranks: 1, threads: 1, lammps_flags: "", target: 1.0 },
    CpuCase { name: "one core", ranks: 1, threads: 1, lammps_flags: "-sf opt", target: 1.8 },
    CpuCase { name: "two threads", ranks: 1, threads: 2, lammps_flags: "-sf opt", target: 1.8 },
    CpuCase { name: "two ranks", ranks: 2, threads: 1, lammps_flags: "-sf opt", target: 1.8 },
];

/// Runs `corpuscle md` once.
fn run_md(ranks: usize, flags: &str) -> Result<Summary> {
    Summary::of(&mut command_on_ranks(ranks, std::env::current_exe()?, &format!("md --thermo 0 {flags}")))
}

fn md_rate(ranks: usize, flags: &str) -> Result<f64> {
    Ok(run_md(ranks, flags)?.million_atom_steps_per_second())
}

/// Runs `corpuscle md` three times, and returns the run with the median rate.
fn median_md_run(ranks: usize, flags: &str) -> Result<Summary> {
    let mut runs = [run_md(ranks, flags)?, run_md(ranks, flags)?, run_md(ranks, flags)?];
    runs.sort_by(|a, b| a.million_atom_steps_per_second().total_cmp(&b.million_atom_steps_per_second()));
    let [_, median, _] = runs;
    Ok(median)
}

/// The seconds of a script's time loop, or `None` if LAMMPS is not installed.
pub fn lammps_seconds(ranks: usize, flags: &str, script: &str) -> Result<Option<f64>> {
    let output = in_temporary_folder(|folder| {
        let path = folder.join("in");
        std::fs::write(&path, script)?;
        let mut lammps = command_on_ranks(ranks, "lmp", &format!("-log none {flags} -in"));
        output_if_installed(lammps.arg(path).env("LAMMPS_POTENTIALS", potentials_folder()))
    })?;
    Ok(output.and_then(|output| number_after("Loop time of ", &output)))
}

fn lammps_rate(ranks: usize, flags: &str, steps: u32) -> Result<Option<f64>> {
    let seconds = lammps_seconds(ranks, &format!("-var steps {steps} {flags}"), include_str!("melt.in"))?;
    Ok(seconds.map(|seconds| CPU_ATOMS * f64::from(steps) / seconds / 1e6))
}

fn can_start(bench: &Bench<'_>, ranks: usize) -> bool {
    ranks == 1 || bench.context.mpi_library().is_some()
}

impl GpuCase {
    fn atoms(&self) -> u64 {
        4 * self.cells.pow(3)
    }

    fn run(&self, flags: &str) -> Result<Summary> {
        median_md_run(1, &format!("--backend cuda --cells {} --steps {} {flags}", self.cells, self.steps))
    }

    /// Rebuilds the list every 20 steps, as LAMMPS's benchmark does.
    fn against_lammps(&self, bench: &mut Bench<'_>) -> Result<Summary> {
        let summary = self.run("--rebuild-every 20")?;
        let case = format!("melt of {}, {UNIT}", self.atoms());
        let lammps = bench.published("LAMMPS with Kokkos", self.lammps, 3.0);
        bench.print_rate(&case, summary.million_atom_steps_per_second(), lammps)?;
        Ok(summary)
    }
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    SMALL.against_lammps(bench)?;
    let million = MILLION.against_lammps(bench)?;
    let bytes_per_atom = million.number("device_bytes") / MILLION.atoms() as f64;
    bench.print_cost("melt of 1048576, bytes an atom", bytes_per_atom, Limit::of(1024.0))?;
    let large = LARGE.against_lammps(bench)?;

    skin_checked_on_gpu(bench)?;
    // The largest melt needs 50 GB, which the known cards have.
    if bench.card().is_some() {
        let rate = md_rate(1, "--backend cuda --cells 252 --steps 100 --rebuild-every 20")?;
        let baseline =
            Baseline { name: "that of 4000000", rate: Some(large.million_atom_steps_per_second()), target: 0.9 };
        bench.print_rate(&format!("melt of 64012032, {UNIT}"), rate, baseline)?;
    }
    Ok(())
}

/// The list is rebuilt whenever the skin demands, as in a real run.
fn skin_checked_on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    let mut checked = |case: &GpuCase, flags: &str, h100: f64, target: f64| -> Result<f64> {
        let rate = case.run(flags)?.million_atom_steps_per_second();
        let name = format!("melt of {}, skin checked{}, {UNIT}", case.atoms(), flags.replace("--precision", ","));
        let lammps = bench.published("LAMMPS with Kokkos", Published::on_h100_only(h100), target);
        bench.print_rate(&name, rate, lammps).map(|()| rate)
    };
    checked(&SMALL, "", 137.0, 5.1)?;
    checked(&MILLION, "--precision mixed", 656.0, 4.57)?;
    let default_rate = checked(&MILLION, "", 656.0, 3.66)?;

    let rate = MILLION.run("--reproducible")?.million_atom_steps_per_second();
    let baseline = Baseline { name: "the default", rate: Some(default_rate), target: 0.9 };
    bench.print_rate(&format!("melt of 1048576, reproducible, {UNIT}"), rate, baseline)?;
    barostat::run(bench)
}

/// All cores, as threads and as ranks, against that many times one core.
pub fn scaling(bench: &mut Bench<'_>) -> Result<()> {
    const FLAGS: &str = "--backend cpu --cells 64 --rebuild-every 20";
    let cores = bench.context.threads();
    let one_core = md_rate(1, &format!("{FLAGS} --steps 20 --threads 1"))?;
    let ideal =
        Baseline { name: &format!("{cores} times one core"), rate: Some(cores as f64 * one_core), target: 0.75 };
    for (workers, ranks) in [("threads", 1), ("ranks", cores)] {
        if can_start(bench, ranks) {
            let run = median_md_run(ranks, &format!("{FLAGS} --steps 60 --threads {}", cores / ranks))?;
            let case = format!("melt of 1048576, {cores} {workers}, {UNIT}");
            bench.print_rate(&case, run.million_atom_steps_per_second(), ideal)?;
        }
    }
    Ok(())
}

impl CpuCase {
    /// The two programs take turns, so that they meet the same noise.
    fn against_lammps(&self, bench: &mut Bench<'_>, has_lammps: bool) -> Result<()> {
        let flags = format!("--backend cpu --threads {} --steps {CPU_STEPS} --rebuild-every 20", self.threads);
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..CPU_TURNS {
            ours.push(md_rate(self.ranks, &flags)?);
            if has_lammps {
                theirs.extend(lammps_rate(self.ranks * self.threads, self.lammps_flags, CPU_STEPS)?);
            }
        }
        let lammps = format!("lmp {}", self.lammps_flags);
        let baseline = Baseline { name: lammps.trim_end(), rate: median_if_any(theirs), target: self.target };
        bench.print_rate(&format!("melt of 32000, {}, {UNIT}", self.name), median(ours), baseline)
    }
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    let has_lammps = lammps_rate(1, "", 1)?.is_some();
    for case in CPU_CASES {
        if can_start(bench, case.ranks) {
            case.against_lammps(bench, has_lammps)?;
        }
    }
    reproducible_on_cpu(bench)
}

fn reproducible_on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    const FLAGS: &str = "--backend cpu --threads 1 --rebuild-every 20";
    let mut reproducible = Vec::new();
    let mut default = Vec::new();
    for _ in 0..CPU_TURNS {
        reproducible.push(md_rate(1, &format!("{FLAGS} --reproducible"))?);
        default.push(md_rate(1, FLAGS)?);
    }
    let baseline = Baseline { name: "the default", rate: Some(median(default)), target: 0.5 };
    bench.print_rate(&format!("melt of 32000, reproducible, {UNIT}"), median(reproducible), baseline)
}
