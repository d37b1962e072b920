//! The flags and the output that the `corpuscle` command and the examples share. It needs the feature `cli`.
//!
//! A program declares its flags with clap, flattens [`Options`] into them, and hands its work to [`run`]. It prints
//! through a [`Report`], which makes a table for people, or JSON with `--json`.
//!
//! ```
//! use corpuscle::cli::{self, Options, Report};
//! use corpuscle::{Context, Result};
//!
//! #[derive(clap::Parser)]
//! struct Arguments {
//!     #[arg(long, default_value_t = 10)]
//!     steps: u64,
//!     #[command(flatten)]
//!     options: Options,
//! }
//!
//! fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
//!     report.summary(&serde_json::json!({"steps": arguments.steps, "ranks": context.ranks()}))
//! }
//!
//! // Return this from `main`.
//! let exit_code = cli::run(|arguments: &Arguments| &arguments.options, simulate);
//! assert_eq!(exit_code, std::process::ExitCode::SUCCESS);
//! ```

mod report;
mod text;

pub use report::Report;

use crate::backend::Backend;
use crate::context::{Config, Context};
use crate::error::{Result, error};
use clap::error::ErrorKind as ClapErrorKind;
use std::process::ExitCode;

/// The flags of every program: `--backend`, `--threads`, `--reproducible` and `--json`.
///
/// Flatten them into the program's own arguments, and tell [`run`] where they are.
///
/// ```
/// use clap::Parser;
///
/// #[derive(Parser)]
/// struct Arguments {
///     #[command(flatten)]
///     options: corpuscle::cli::Options,
/// }
///
/// assert!(Arguments::try_parse_from(["program", "--backend", "cpu", "--threads", "2", "--json"]).is_ok());
/// assert!(Arguments::try_parse_from(["program", "--backend", "abacus"]).is_err());
/// ```
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Common options")]
pub struct Options {
    /// Where kernels run: auto, cpu, mirror or cuda (default: CORPUSCLE_BACKEND, else auto)
    #[arg(long, global = true)]
    backend: Option<Backend>,
    /// The CPU threads of each rank (default: CORPUSCLE_THREADS, else its share of the cores)
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    threads: Option<usize>,
    /// Give the same bits for any threads, ranks and back end (default: CORPUSCLE_REPRODUCIBLE)
    #[arg(long, global = true)]
    reproducible: bool,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

impl Options {
    /// A flag that was not given stays unset, so that its environment variable counts.
    fn config(&self) -> Config {
        let mut config = Config::new();
        if self.reproducible {
            config = config.reproducible(true);
        }
        if let Some(backend) = self.backend {
            config = config.backend(backend);
        }
        if let Some(threads) = self.threads {
            config = config.threads(threads);
        }
        config
    }

    fn format(&self) -> report::ReportFormat {
        if self.json { report::ReportFormat::Json } else { report::ReportFormat::Table }
    }
}

/// Parses the command line as an `A`, and runs `program` on every rank, as [`corpuscle::run`](crate::run) does.
///
/// `options` picks the common flags out of the arguments. Help, a mistake in the flags and the report are printed once
/// for all ranks. The [module](self) has an example.
///
/// Collective.
pub fn run<A: clap::Parser>(
    options: impl FnOnce(&A) -> &Options,
    program: impl FnOnce(&Context, &A, &mut Report) -> Result<()>,
) -> ExitCode {
    match A::try_parse() {
        Ok(arguments) => {
            let options = options(&arguments);
            options.config().run(|context| program(context, &arguments, &mut Report::new(context, options.format())))
        }
        // The ranks still start, with as little as they can, so that only one of them prints.
        Err(usage) => Config::new().backend(Backend::Cpu).threads(1).run(|context| explain(context, &usage)),
    }
}

/// Prints the help or the version if clap stopped for that, and otherwise returns the mistake as an error.
fn explain(context: &Context, usage: &clap::Error) -> Result<()> {
    match usage.kind() {
        ClapErrorKind::DisplayHelp | ClapErrorKind::DisplayVersion => {
            if context.rank() == 0 {
                usage.print()?;
            }
            Ok(())
        }
        ClapErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            Err(error!(Input, "name a subcommand: `--help` lists them"))
        }
        _ => Err(error!(Input, "{}", in_one_line(usage))),
    }
}

/// Clap's message, without the "error:" before it and the advice after it.
fn in_one_line(usage: &clap::Error) -> String {
    let text = usage.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).skip(1).collect();
    words.join(" ")
}

/// Parses the value of a flag that must be a positive, finite number. Use it as `#[arg(value_parser = positive)]`.
///
/// # Errors
///
/// Returns [`ErrorKind::Input`](crate::ErrorKind::Input) for any other text.
///
/// ```
/// use corpuscle::cli::positive;
///
/// assert_eq!(positive("2.5")?, 2.5);
/// assert!(positive("0").is_err() && positive("inf").is_err());
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub fn positive(text: &str) -> Result<f64> {
    match text.parse::<f64>() {
        Ok(value) if value > 0.0 && value.is_finite() => Ok(value),
        _ => Err(error!(Input, "it must be a positive, finite number")),
    }
}
