//! A dam breaks onto a box (SPHERIC test 2), by weakly compressible SPH with dynamic load balancing.
//!
//! `sph` has the equations, `tank` the water and the walls at the start, `simulation` the time step, and `probes` what
//! the experiment measured. All quantities are in SI units.

mod probes;
mod simulation;
mod sph;
mod tank;

use corpuscle::cli::{self, Options, Report, positive};
use corpuscle::{Context, Result, Writer};
use probes::Probes;
use simulation::Simulation;
use sph::SphParticle;
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The spacing of the particles, in metres
    #[arg(long, default_value_t = 0.04, value_parser = positive)]
    dp: f64,
    /// The time to stop at
    #[arg(long, value_name = "SECONDS", default_value_t = 0.1, value_parser = positive)]
    end: f64,
    /// Stop after this many steps instead
    #[arg(long)]
    steps: Option<u64>,
    /// Whether the ranks' subdomains follow the water
    #[arg(long, default_value = "on")]
    balance: Balancing,
    /// Where the pressures and water heights go, every 0.01 s
    #[arg(long, value_name = "FILE.csv", default_value = "probes.csv")]
    probes: PathBuf,
    /// Where the fluid goes, as often
    #[arg(long, value_name = "FILE.pvd")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Balancing {
    On,
    Off,
}

const STEPS_PER_BALANCING: u64 = 20;

fn is_finished(simulation: &Simulation, arguments: &Arguments) -> bool {
    match arguments.steps {
        Some(steps) => simulation.step == steps,
        None => simulation.time >= arguments.end,
    }
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let mut simulation = Simulation::new(context, arguments.dp)?;
    let mut probes = Probes::new(context, arguments.dp)?;
    let mut frames =
        arguments.output.as_ref().map(|path| Writer::new(path).only((SphParticle::VELOCITY, SphParticle::DENSITY)));
    let fluid_at_start = simulation.fluid.count()?;
    let mut worst_imbalance = 1.0;
    let mut start = Instant::now();
    loop {
        if simulation.time >= probes.next_time() {
            probes.record(&mut simulation.fluid)?;
            report.write_file(&arguments.probes, probes.csv())?;
            if let Some(frames) = &mut frames {
                frames.write_frame(simulation.time, &mut simulation.fluid)?;
            }
        }
        if is_finished(&simulation, arguments) {
            break;
        }

        simulation.sum_rates()?;
        if arguments.balance == Balancing::On && simulation.step.is_multiple_of(STEPS_PER_BALANCING) {
            let imbalance = simulation.balance()?;
            // Before the first balancing the ranks have equal volumes, which says nothing about the balancer.
            if simulation.step > 0 {
                worst_imbalance = imbalance.max(worst_imbalance);
            }
        }
        simulation.advance()?;

        if simulation.step == 1 {
            // The first step has compiled the kernels, so it is not timed.
            context.barrier()?;
            start = Instant::now();
        }
        report.progress((1e3 * simulation.time) as u64, (1e3 * arguments.end) as u64);
    }
    let fluid_at_end = simulation.fluid.count()?;
    context.barrier()?;
    let timed_steps = simulation.step.max(2) - 1;
    let ms_per_step = 1e3 * start.elapsed().as_secs_f64() / timed_steps as f64;
    report.summary(&serde_json::json!({
        "fluid": fluid_at_end,
        "wall": simulation.wall.count()?,
        "lost": fluid_at_start - fluid_at_end,
        "steps": simulation.step,
        "list_builds": simulation.list_builds(),
        "ms_per_step": ms_per_step,
        "imbalance": simulation.imbalance()?,
        "worst_imbalance": worst_imbalance,
        "state_hash": simulation.state_hash()?,
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
