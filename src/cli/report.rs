//! What a program prints: tables for people, or JSON for other programs.

use super::text::{Fields, TextTable};
use crate::context::Context;
use crate::error::{Error, Result, error};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use serde_json::Value;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ReportFormat {
    Table,
    Json,
}

/// A program's standard output, which [`run`](super::run) hands to it.
///
/// Every rank makes the same calls, and only rank 0 prints. With `--json`, each row and each summary is one JSON object
/// on a line of its own.
///
/// ```
/// use corpuscle::cli::{self, Options, Report};
/// use corpuscle::{Context, Result};
/// use serde_json::json;
///
/// #[derive(clap::Parser)]
/// struct Arguments {
///     #[command(flatten)]
///     options: Options,
/// }
///
/// fn simulate(context: &Context, _: &Arguments, report: &mut Report) -> Result<()> {
///     report.widen("stage", 20);
///     report.row(&json!({"stage": "start", "energy": 1.0}))?;
///
///     let mut energy = 1.0;
///     let seconds_per_step = report.timed(context, 3, |_step| {
///         energy *= 0.5;
///         Ok(())
///     })?;
///     assert_eq!(energy, 0.125);
///
///     report.row(&json!({"stage": "end", "energy": energy}))?;
///     report.summary(&json!({"seconds_per_step": seconds_per_step}))
/// }
///
/// let exit_code = cli::run(|arguments: &Arguments| &arguments.options, simulate);
/// assert_eq!(exit_code, std::process::ExitCode::SUCCESS);
/// ```
#[derive(Debug)]
pub struct Report {
    is_printer: bool,
    format: ReportFormat,
    table: TextTable,
    bar: Option<ProgressBar>,
}

impl Report {
    pub(super) fn new(context: &Context, format: ReportFormat) -> Self {
        Self { is_printer: context.rank() == 0, format, table: TextTable::default(), bar: None }
    }

    /// Makes the column of this key wide enough for text of `width` characters, and aligns it to the left.
    ///
    /// Call it before the first row, as the [example](Self) does.
    pub fn widen(&mut self, key: &str, width: usize) {
        self.table.widen(key, width);
    }

    /// Prints a struct or a map as one row of a table, under a heading if its keys are not those of the last row.
    ///
    /// # Errors
    ///
    /// Returns [`ErrorKind::Input`](crate::ErrorKind::Input) if `fields` is neither a struct nor a map whose keys are
    /// text, and [`ErrorKind::Io`](crate::ErrorKind::Io) if standard output cannot be written.
    pub fn row(&mut self, fields: &impl Serialize) -> Result<()> {
        self.print(fields, TextTable::row)
    }

    /// Prints a struct or a map with one line for each key, and ends the progress bar.
    ///
    /// # Errors
    ///
    /// It fails as [`row`](Self::row) does.
    pub fn summary(&mut self, fields: &impl Serialize) -> Result<()> {
        self.bar = None;
        self.print(fields, TextTable::summary)
    }

    /// Calls `take` with each step number in `0..steps`, under a progress bar, and returns the mean seconds of a step.
    ///
    /// The first step compiles the kernels, so it counts only if there is no other. With no steps the result is
    /// infinite. [`Report`] has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    ///
    /// Returns the first error of `take`, or that of a kernel or of another rank.
    pub fn timed(&mut self, context: &Context, steps: u64, mut take: impl FnMut(u64) -> Result<()>) -> Result<f64> {
        let first_timed_step = if steps > 1 { 1 } else { 0 };
        let mut start = Instant::now();
        for step in 0..steps {
            if step <= first_timed_step {
                context.barrier()?;
                start = Instant::now();
            }
            take(step)?;
            self.progress(step + 1, steps);
        }
        context.barrier()?;
        if steps == 0 {
            return Ok(f64::INFINITY);
        }
        Ok(start.elapsed().as_secs_f64() / (steps - first_timed_step) as f64)
    }

    /// Replaces a file with this text on rank 0, and does nothing on the other ranks.
    ///
    /// # Errors
    ///
    /// Returns an error on rank 0 if the file cannot be written.
    pub fn write_file(&self, path: &Path, text: &str) -> Result<()> {
        if !self.is_printer {
            return Ok(());
        }
        std::fs::write(path, text).map_err(|cause| Error::from(cause).at(path.display()))
    }

    /// Shows that `done` parts of `total` are over, if standard error is a terminal and the output is not JSON.
    ///
    /// The first call sets the bar's total, which stays until [`summary`](Self::summary) ends the bar.
    pub fn progress(&mut self, done: u64, total: u64) {
        if self.is_printer && self.format == ReportFormat::Table {
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new(total).with_finish(ProgressFinish::AndClear));
            bar.set_position(done);
        }
    }

    fn print(&mut self, fields: &impl Serialize, lay_out: fn(&mut TextTable, &Fields) -> String) -> Result<()> {
        // Every rank checks this, so that they all fail alike.
        let Ok(Value::Object(fields)) = serde_json::to_value(fields) else {
            return Err(error!(Input, "a report takes a struct, or a map whose keys are text"));
        };
        if !self.is_printer {
            return Ok(());
        }
        let text = match self.format {
            ReportFormat::Table => lay_out(&mut self.table, &fields),
            ReportFormat::Json => Value::Object(fields).to_string(),
        };
        match &self.bar {
            Some(bar) => bar.suspend(|| print_line(&text)),
            None => print_line(&text),
        }
    }
}

/// Unlike `println!`, it does not panic on a closed pipe.
fn print_line(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|cause| error!(Io, "cannot write to standard output: {cause}"))
}
