//! The flags and the output that the `corpuscle` command and the examples share. It needs the feature `cli`.
//!
//! ```
//! use corpuscle::cli::{self, Options};
//!
//! #[derive(clap::Parser)]
//! struct Arguments {
//!     #[arg(long, default_value_t = 10)]
//!     steps: u64,
//!     #[command(flatten)]
//!     options: Options,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     cli::run(
//!         |arguments: &Arguments| &arguments.options,
//!         |context, arguments, report| report.summary(&serde_json::json!({"work": arguments.steps / context.ranks() as u64})),
//!     )
//! }
//! ```

mod report;

pub use report::Report;

use crate::error::error;
use crate::{Backend, Config, Context, Result};
use clap::error::ErrorKind as Usage;
use std::process::ExitCode;

/// The flags of every program. Flatten them into its arguments.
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
    fn config(&self) -> Config {
        let config = if self.reproducible { Config::new().reproducible(true) } else { Config::new() };
        let config = self.backend.into_iter().fold(config, Config::backend);
        self.threads.into_iter().fold(config, Config::threads)
    }
}

/// [`run`](crate::run) for a program with flags. Help, a mistake in the flags and the report are printed once for all
/// ranks.
pub fn run<A: clap::Parser>(
    options: impl FnOnce(&A) -> &Options,
    program: impl FnOnce(&Context, &A, &mut Report) -> Result<()>,
) -> ExitCode {
    match A::try_parse() {
        Ok(arguments) => {
            let options = options(&arguments);
            options.config().run(|context| program(context, &arguments, &mut Report::new(context, options.json)))
        }
        Err(usage) => Config::new().backend(Backend::Cpu).threads(1).run(|context| match usage.kind() {
            Usage::DisplayHelp | Usage::DisplayVersion => Ok(if context.rank() == 0 { usage.print() } else { Ok(()) }?),
            Usage::DisplayHelpOnMissingArgumentOrSubcommand => {
                Err(error!(Input, "name a subcommand: `--help` lists them"))
            }
            _ => {
                let text = usage.to_string();
                let lines =
                    text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
                let words: Vec<_> = lines.flat_map(str::split_whitespace).skip(1).collect();
                Err(error!(Input, "{}", words.join(" ")))
            }
        }),
    }
}

/// Parses a flag whose value must be a positive, finite number.
pub fn positive(text: &str) -> Result<f64> {
    let value = text.parse().ok().filter(|value: &f64| *value > 0.0 && value.is_finite());
    value.ok_or_else(|| error!(Input, "it must be a positive, finite number"))
}
