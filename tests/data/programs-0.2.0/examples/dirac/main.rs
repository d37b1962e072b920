//! Lattice QCD's Wilson-Dirac operator on a periodic grid of four dimensions: its speed, and four checks.
//!
//! `operator` has the physics, `fields` and `gauge_file` make its input, and `checks` tests it.

mod checks;
mod fields;
mod gauge_file;
mod operator;

use corpuscle::cli::{self, Options, Report};
use corpuscle::{Context, Digest, Result, kernel};
use operator::{Site, SiteGrid};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The sites along each direction
    #[arg(long, num_args = 4, value_names = ["L0", "L1", "L2", "L3"], default_values_t = [16; 4])]
    lattice: Vec<usize>,
    /// Links as little-endian f32 in the order x0, x1, x2, x3, mu, row, column, re/im; the default is random ones
    #[arg(long, value_name = "FILE")]
    gauge: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// The first only compiles the kernel, and the other ten are timed.
const APPLICATIONS: u64 = 11;
/// The bandwidth counts each property of a site once.
const BYTES_PER_SITE: f64 = size_of::<Site>() as f64;

#[kernel]
fn digest(site: &Site, #[id] id: u64) -> Digest {
    Digest::of(id).with(site.d_psi)
}

/// Does some work on all ranks, and prints a row with its time.
fn stage<T>(context: &Context, report: &mut Report, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    context.barrier()?;
    let start = Instant::now();
    let result = work()?;
    context.barrier()?;
    report.row(&json!({"stage": name, "ms": 1e3 * start.elapsed().as_secs_f64()}))?;
    Ok(result)
}

/// Makes each field as an array of structs and uploads it. Only one is on the host at a time, since they are large.
fn upload_fields(context: &Context, report: &mut Report, lattice: &mut SiteGrid, gauge: Option<&Path>) -> Result<()> {
    let ids = fields::local_ids(lattice);
    let links = match gauge {
        Some(path) => gauge_file::read_links(path, fields::site_count(lattice), &ids)?,
        None => fields::generate(&ids, fields::links),
    };
    stage(context, report, "upload of the links", || lattice.upload(Site::LINKS, &links))?;
    drop(links);

    let clover = fields::generate(&ids, fields::clover);
    stage(context, report, "upload of the clover", || lattice.upload(Site::CLOVER, &clover))?;
    drop(clover);

    let psi = fields::generate(&ids, |id| fields::spinor(fields::PSI_SEED, id));
    stage(context, report, "upload of the spinor", || lattice.upload(Site::PSI, &psi))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let lattice = &mut operator::new_lattice(context, std::array::from_fn(|mu| arguments.lattice[mu]))?;
    report.widen("stage", 24);
    upload_fields(context, report, lattice, arguments.gauge.as_deref())?;
    // The operator would fill the halos by itself. Doing so here shows the time apart.
    stage(context, report, "halos", || lattice.ghost_get((Site::PSI, Site::LINKS)))?;

    let seconds = report.timed(context, APPLICATIONS, |_| operator::apply(lattice))?;
    report.row(&json!({"stage": "operator", "ms": 1e3 * seconds}))?;
    let hash = lattice.reduce(digest())?;

    // Each check overwrites more of the fields than the one before.
    let gamma5 = stage(context, report, "gamma5 check", || checks::gamma5(lattice))?;
    let covariance = stage(context, report, "gauge covariance check", || checks::gauge_covariance(context, lattice))?;
    let plane_wave = stage(context, report, "plane wave check", || checks::plane_wave(lattice))?;
    let plain_loop = stage(context, report, "plain loop check", || checks::plain_loop(context))?;
    report.summary(&json!({
        "plane_wave_error": plane_wave,
        "gauge_covariance_error": covariance,
        "gamma5_error": gamma5,
        "plain_loop_error": plain_loop,
        "gb_per_second": BYTES_PER_SITE * fields::site_count(lattice) as f64 / seconds / 1e9,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
