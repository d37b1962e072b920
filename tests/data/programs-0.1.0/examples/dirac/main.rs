//! Lattice QCD's Wilson-Dirac operator on a periodic grid of four dimensions: its speed, and four checks.

mod checks;
mod fields;
mod operator;

use corpuscle::cli::{self, Options, Report};
use corpuscle::{Context, Digest, Domain, Grid, Mesh, Result, kernel};
use operator::Site;
use serde_json::json;
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The sites along each direction
    #[arg(long, num_args = 4, value_names = ["L0", "L1", "L2", "L3"], default_values_t = [16; 4])]
    lattice: Vec<usize>,
    /// Links as little-endian f32 in the order x0, x1, x2, x3, mu, row, column, re/im; the default is random ones
    #[arg(long, value_name = "FILE")]
    gauge: Option<std::path::PathBuf>,
    #[command(flatten)]
    options: Options,
}

fn lattice(context: &Context, shape: [usize; 4]) -> Result<Grid<Site, 4>> {
    Grid::new(context, Mesh::new(Domain::periodic([0.0; 4], [1.0; 4]), shape))
}

#[kernel]
fn digest(site: &Site, #[id] id: u64) -> Digest {
    Digest::of(id).with(site.image)
}

fn stage<T>(context: &Context, report: &mut Report, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = context.barrier().map(|()| Instant::now())?;
    let result = work()?;
    context.barrier()?;
    report.row(&json!({"stage": name, "ms": 1e3 * start.elapsed().as_secs_f64()})).map(|()| result)
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let lattice = &mut lattice(context, std::array::from_fn(|axis| arguments.lattice[3 - axis]))?;
    let (ids, sites) = (fields::local_ids(lattice), lattice.mesh().shape().iter().product::<usize>() as u64);
    report.widen("stage", 24);
    let links = match &arguments.gauge {
        Some(path) => fields::read_links(path, sites, &ids)?,
        None => fields::generate(&ids, fields::links),
    };
    stage(context, report, "upload of the links", || lattice.upload(Site::LINKS, &links))?;
    drop(links);
    let clover = fields::generate(&ids, fields::clover);
    stage(context, report, "upload of the clover", || lattice.upload(Site::CLOVER, &clover))?;
    drop(clover);
    let psi = fields::generate(&ids, |id| fields::spinor(0, id));
    stage(context, report, "upload of the spinor", || lattice.upload(Site::PSI, &psi))?;
    drop(psi);
    stage(context, report, "halos", || lattice.ghost_get((Site::PSI, Site::LINKS)))?;
    let seconds = report.timed(context, 11, |_| operator::apply(lattice))?;
    report.row(&json!({"stage": "operator", "ms": 1e3 * seconds}))?;
    let hash = lattice.reduce(digest())?;
    let gamma5 = stage(context, report, "gamma5 check", || checks::gamma5(lattice))?;
    let covariance = stage(context, report, "gauge covariance check", || checks::gauge_covariance(context, lattice))?;
    let plane_wave = stage(context, report, "plane wave check", || checks::plane_wave(lattice))?;
    let plain_loop = stage(context, report, "plain loop check", || checks::plain_loop(context))?;
    report.summary(&json!({
        "plane_wave_error": plane_wave,
        "gauge_covariance_error": covariance,
        "gamma5_error": gamma5,
        "plain_loop_error": plain_loop,
        "gb_per_second": 768.0 * sites as f64 / seconds / 1e9,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
