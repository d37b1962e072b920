//! The `corpuscle` command. Each subcommand is a module, and uses only the library's public API.

mod bench;
mod info;
mod inspect;
mod md;
mod scaling;

use clap::{Parser, Subcommand};
use corpuscle::cli::{self, Options, Report};
use corpuscle::{Context, Result};
use std::process::ExitCode;

/// Particle and grid simulations on CPU threads, CUDA GPUs and MPI ranks
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Show the back ends, devices and MPI library that a run would use
    Info,
    /// Run Lennard-Jones molecular dynamics in reduced units
    Md(Box<md::Settings>),
    /// Check a checkpoint or an input file, and show what is in it
    Inspect(inspect::Settings),
    /// Check the bits, and measure strong and weak scaling, on the ranks that it is started on
    Scaling(scaling::Settings),
    /// Measure each speed target against its baseline
    Bench(bench::Settings),
}

fn run(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    match &arguments.command {
        Command::Info => info::run(context, report),
        Command::Md(settings) => md::run(context, settings, report),
        Command::Inspect(settings) => inspect::run(context, settings, report),
        Command::Scaling(settings) => scaling::run(context, settings, report),
        Command::Bench(settings) => bench::run(context, settings, report),
    }
}

fn main() -> ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, run)
}
