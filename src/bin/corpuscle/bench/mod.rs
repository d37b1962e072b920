//! `corpuscle bench`: each speed target, as a ratio to its baseline.

#[cfg(feature = "cuda")]
mod bare;
mod dynamics;
mod examples;
mod files;
mod loops;
#[cfg(feature = "cuda")]
mod primitives;
mod process;
mod published;
mod stencils;
#[cfg(feature = "cuda")]
mod transfers;

use clap::Args;
use corpuscle::cli::Report;
use corpuscle::{Backend, Context, Error, ErrorKind, Result};
use serde_json::json;
use std::time::Instant;

#[derive(Args)]
pub struct Settings {
    /// Run only these groups; the default is all that suit the back end
    #[arg(value_name = "GROUP")]
    groups: Vec<String>,
}

type Group = (&'static str, Backend, fn(&mut Bench<'_>) -> Result<()>);

const GROUPS: &[Group] = &[
    #[cfg(feature = "cuda")]
    ("transfers", Backend::Cuda, transfers::run),
    #[cfg(feature = "cuda")]
    ("primitives", Backend::Cuda, primitives::run),
    ("stencils", Backend::Cuda, stencils::on_gpu),
    ("md", Backend::Cuda, dynamics::on_gpu),
    ("examples", Backend::Cuda, examples::run),
    ("dam-break", Backend::Cuda, examples::dam_break),
    ("loops", Backend::Cpu, loops::run),
    ("stencils", Backend::Cpu, stencils::on_cpu),
    ("md", Backend::Cpu, dynamics::on_cpu),
    ("scaling", Backend::Cpu, dynamics::scaling),
    ("files", Backend::Cpu, files::run),
    ("rebuild", Backend::Cpu, examples::rebuild),
];

struct Bench<'a> {
    context: &'a Context,
    report: &'a mut Report,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

impl Bench<'_> {
    /// The median seconds of each job, with its work on the device. They take turns, so that they meet the same noise,
    /// and the first turn only warms up.
    fn race<const N: usize>(&self, mut jobs: [&mut dyn FnMut() -> Result<()>; N]) -> Result<[f64; N]> {
        let mut seconds = [const { Vec::new() }; N];
        for _ in 0..=11 {
            for (job, seconds) in jobs.iter_mut().zip(&mut seconds) {
                let start = Instant::now();
                job().and_then(|()| self.context.wait())?;
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
        Ok(seconds.map(|mut seconds| median(seconds.split_off(1))))
    }

    /// A rate, the name and rate of its baseline if there is one here, and the least ratio that is aimed at.
    fn row(&mut self, case: &str, rate: f64, against: (&str, Option<f64>), target: f64) -> Result<()> {
        self.print(case, rate, against, (against.1.map(|baseline| rate / baseline), target))
    }

    /// A time or a size, and the most that is aimed at. The ratio is turned over, so that more is better in every row.
    fn cost(&mut self, case: &str, cost: f64, (against, limit): (&str, f64)) -> Result<()> {
        self.print(case, cost, (against, Some(limit)), (Some(limit / cost), 1.0))
    }

    fn print(
        &mut self,
        case: &str,
        value: f64,
        (against, baseline): (&str, Option<f64>),
        (ratio, target): (Option<f64>, f64),
    ) -> Result<()> {
        self.report.row(&json!({
            "case": case,
            "value": rounded(value),
            "against": against,
            "baseline": baseline.map(rounded),
            "ratio": ratio.map(rounded),
            "target": target,
            "met": ratio.map(|ratio| ratio >= target),
        }))
    }
}

pub fn run(context: &Context, settings: &Settings, report: &mut Report) -> Result<()> {
    let suitable: Vec<_> = GROUPS.iter().filter(|(_, backend, _)| *backend == context.backend()).collect();
    let names: Vec<_> = suitable.iter().map(|(name, ..)| *name).collect();
    let refusal = match settings.groups.iter().find(|wanted| !names.contains(&wanted.as_str())) {
        _ if context.ranks() > 1 => Some("the benchmarks start their own ranks: run them without mpirun".into()),
        _ if names.is_empty() => Some("the benchmarks need --backend cpu or cuda".into()),
        unknown => unknown
            .map(|name| format!("`{name}` is not a group for {}: choose from {}", context.backend(), names.join(", "))),
    };
    refusal.map_or(Ok(()), |message| Err(Error::new(ErrorKind::Input, message)))?;
    report.widen("case", 50);
    report.widen("against", 24);
    for (name, _, group) in suitable {
        if settings.groups.is_empty() || settings.groups.iter().any(|wanted| wanted == name) {
            group(&mut Bench { context, report })?;
        }
    }
    report.summary(&json!({"device": context.device_name(), "threads": context.threads()}))
}
