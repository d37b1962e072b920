//! `corpuscle scaling`: the melt on one rank, two, four and so on up to all, with its speed and its bits.

use crate::md::{Atom, Dynamics, ForcePrecision, Then, melt};
use clap::{Args, value_parser};
use corpuscle::cli::Report;
use corpuscle::{Backend, Config, Context, Digest, Error, ErrorKind, Neighbors, Result, kernel};
use serde_json::json;
use std::time::Instant;

#[derive(Args)]
pub struct Settings {
    /// One rank has a crystal of 4 N^3 atoms [default: 64 on a GPU, else 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=800))]
    cells: Option<u32>,
    /// The steps that each run is timed over
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u64).range(1..))]
    steps: u64,
}

/// The crystal melts in these, and its list is rebuilt a few times. So a GPU has compiled all its kernels after them.
const UNTIMED_STEPS: u64 = 30;
/// The bits are compared on a crystal of at most so many cells, which one CPU can replay in a moment.
const MOST_CELLS_FOR_BITS: u32 = 12;

#[kernel]
fn digest(atom: &Atom<f64>, #[id] id: u64) -> Digest {
    Digest::of(id).with(atom.x).with(atom.v)
}

fn take_steps(dynamics: &mut Dynamics<f64>, steps: u64) -> Result<()> {
    (1..=steps).try_for_each(|step| dynamics.advance(if step == steps { Then::Pause } else { Then::GoOn }))
}

fn molten(context: &Context, cells: u32) -> Result<Dynamics<f64>> {
    let mut dynamics =
        Dynamics::new(melt(context, cells)?, Neighbors::within(2.5).skin(0.3), 0.005, ForcePrecision::Full)?;
    take_steps(&mut dynamics, UNTIMED_STEPS)?;
    Ok(dynamics)
}

fn atoms_in(cells: u32) -> u64 {
    4 * u64::from(cells).pow(3)
}

/// In millions of atom-steps a second.
pub fn rate(context: &Context, cells: u32, steps: u64) -> Result<f64> {
    let mut dynamics = molten(context, cells)?;
    context.barrier()?;
    let start = Instant::now();
    take_steps(&mut dynamics, steps)?;
    context.barrier()?;
    Ok(atoms_in(cells) as f64 * steps as f64 / start.elapsed().as_secs_f64() / 1e6)
}

/// A context of the job's first ranks. The others get none.
#[cfg(feature = "mpi")]
fn context_of_first(job: &Context, ranks: usize, config: Config) -> Result<Option<Context>> {
    use mpi::topology::{Color, Communicator, SimpleCommunicator};
    let color = if job.rank() < ranks { Color::with_value(0) } else { Color::undefined() };
    SimpleCommunicator::world().split_by_color(color).map(|part| config.adopt(&part)).transpose()
}

#[cfg(not(feature = "mpi"))]
fn context_of_first(_job: &Context, _ranks: usize, config: Config) -> Result<Option<Context>> {
    config.local().map(Some)
}

/// Has the job's first ranks do some work while the others wait, and gives all of them its result.
fn on_first<T>(job: &Context, ranks: usize, config: Config, work: impl FnOnce(&Context) -> Result<T>) -> Result<T>
where
    T: Default + serde::Serialize + serde::de::DeserializeOwned,
{
    let result = context_of_first(job, ranks, config)?.map(|part| work(&part)).transpose()?;
    job.broadcast(0, &result.unwrap_or_default())
}

pub fn run(job: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let cells = settings.cells.unwrap_or(if job.backend() == Backend::Cuda { 64 } else { 20 });
    // Each rank keeps its GPU and its threads, however few take part.
    let config = Config::new().backend(job.backend()).threads(job.threads()).gpu(job.cuda_device().unwrap_or(0));
    let timed = config.clone().reproducible(job.is_reproducible());
    let rate_on = |ranks, cells| on_first(job, ranks, timed.clone(), |part| rate(part, cells, settings.steps));
    let bits_on = |ranks, backend| {
        on_first(job, ranks, config.clone().backend(backend).reproducible(true), |part| {
            Ok(molten(part, cells.min(MOST_CELLS_FOR_BITS))?.atoms.reduce(digest())?.to_string())
        })
    };

    let bits_of_cpu = bits_on(1, Backend::Cpu)?;
    let rate_of_one = rate_on(1, cells)?;
    let mut counts_with_other_bits = Vec::new();
    let doublings = (0..).map(|power| 1_usize << power).take_while(|&ranks| ranks < job.ranks());
    for ranks in doublings.chain([job.ranks()]) {
        let has_same_bits = bits_on(ranks, job.backend())? == bits_of_cpu;
        let weak_cells = (f64::from(cells) * (ranks as f64).cbrt()).round() as u32;
        let strong_rate = if ranks == 1 { rate_of_one } else { rate_on(ranks, cells)? };
        let weak_rate = if ranks == 1 { rate_of_one } else { rate_on(ranks, weak_cells)? };
        let ideal_rate = rate_of_one * ranks as f64;
        report.row(&json!({
            "ranks": ranks,
            "same_bits": has_same_bits,
            "strong_atom_steps_per_second": 1e6 * strong_rate,
            "strong_efficiency": strong_rate / ideal_rate,
            "weak_atoms": atoms_in(weak_cells),
            "weak_atom_steps_per_second": 1e6 * weak_rate,
            "weak_efficiency": weak_rate / ideal_rate,
        }))?;
        if !has_same_bits {
            counts_with_other_bits.push(ranks);
        }
    }
    report.summary(&json!({
        "strong_atoms": atoms_in(cells),
        "device": job.device_name(),
        "threads": job.threads(),
        "mpi": job.mpi_library(),
        "cuda_aware_mpi": job.mpi_is_cuda_aware(),
    }))?;
    if counts_with_other_bits.is_empty() {
        return Ok(());
    }
    let message = format!(
        "on {counts_with_other_bits:?} ranks the bits differ from those of one CPU: do not trust this installation. With \
         CUDA-aware MPI, try CORPUSCLE_CUDA_AWARE_MPI=0"
    );
    Err(Error::new(ErrorKind::Communication, message))
}
