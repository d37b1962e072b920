//! Tables for people, and JSON for programs.

use crate::error::error;
use crate::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use serde_json::{Map, Value};
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

/// A program's standard output. Every rank makes the same calls, and rank 0 prints.
#[derive(Debug)]
pub struct Report {
    is_printer: bool,
    is_json: bool,
    heading: String,
    widths: Vec<(String, usize)>,
    bar: Option<ProgressBar>,
}

fn readable(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Object(_) => value.to_string().replace('"', "").replace(',', ", ").replace(':', ": "),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(readable).collect::<Vec<_>>().join("; "),
        _ => match value.as_f64().filter(|_| value.is_f64()) {
            Some(_) if value.to_string().len() <= 7 => value.to_string(),
            Some(real) if real == 0.0 || (1e-3..1e5).contains(&real.abs()) => format!("{real:.7}"),
            Some(real) => format!("{real:.6e}"),
            None => value.to_string(),
        },
    }
}

impl Report {
    pub(super) fn new(context: &Context, is_json: bool) -> Self {
        Self { is_printer: context.rank() == 0, is_json, heading: String::new(), widths: Vec::new(), bar: None }
    }

    /// Makes the column of this key wide enough for text of `width` characters.
    pub fn widen(&mut self, key: &str, width: usize) {
        self.widths.push((key.into(), width));
    }

    /// Prints a struct or a map as one row of a table, under a heading if its keys are new.
    pub fn row(&mut self, fields: &impl Serialize) -> Result<()> {
        self.print(fields, |report, fields| {
            let line = |cell: &dyn Fn(&String, &Value) -> String| {
                let cells =
                    fields.iter().map(|(key, value)| match report.widths.iter().find(|(wide, _)| wide == key) {
                        Some(&(_, width)) => format!("{:width$}", cell(key, value)),
                        None => format!("{:>1$}", cell(key, value), key.len().max(12)),
                    });
                cells.collect::<Vec<_>>().join("  ")
            };
            let (heading, row) = (line(&|key, _| key.clone()), line(&|_, value| readable(value)));
            if std::mem::replace(&mut report.heading, heading.clone()) == heading {
                row
            } else {
                format!("{heading}\n{row}")
            }
        })
    }

    /// Prints a struct or a map with one line for each key, and ends the progress bar.
    pub fn summary(&mut self, fields: &impl Serialize) -> Result<()> {
        self.bar = None;
        self.print(fields, |report, fields| {
            let width = fields.keys().map(String::len).max().unwrap_or(0);
            let lines = fields.iter().map(|(key, value)| format!("{key:width$}  {}", readable(value)));
            let gap = (!std::mem::take(&mut report.heading).is_empty()).then(String::new);
            gap.into_iter().chain(lines).collect::<Vec<_>>().join("\n")
        })
    }

    /// Collective: takes steps under a progress bar, and returns the mean seconds of one. The first, which compiles the
    /// kernels, counts only if it is alone.
    pub fn timed(&mut self, context: &Context, steps: u64, mut take: impl FnMut(u64) -> Result<()>) -> Result<f64> {
        let mut start = Instant::now();
        for step in 0..steps {
            if step < 2 {
                start = context.barrier().map(|()| Instant::now())?;
            }
            take(step)?;
            self.progress(step + 1, steps);
        }
        context.barrier()?;
        Ok(if steps == 0 { f64::INFINITY } else { start.elapsed().as_secs_f64() / (steps.max(2) - 1) as f64 })
    }

    /// Has rank 0 replace a file with this text.
    pub fn write_file(&self, path: &Path, text: &str) -> Result<()> {
        if self.is_printer {
            std::fs::write(path, text).map_err(|cause| Error::from(cause).at(path.display()))
        } else {
            Ok(())
        }
    }

    /// Shows how far the run is, if standard error is a terminal and the output is not JSON.
    pub fn progress(&mut self, done: u64, total: u64) {
        if self.is_printer && !self.is_json {
            self.bar
                .get_or_insert_with(|| ProgressBar::new(total).with_finish(ProgressFinish::AndClear))
                .set_position(done);
        }
    }

    fn print(
        &mut self,
        fields: &impl Serialize,
        for_people: impl FnOnce(&mut Self, &Map<String, Value>) -> String,
    ) -> Result<()> {
        let Ok(Value::Object(fields)) = serde_json::to_value(fields) else {
            return Err(error!(Input, "a report takes a struct, or a map whose keys are text"));
        };
        if !self.is_printer {
            return Ok(());
        }
        let text = if self.is_json { Value::Object(fields).to_string() } else { for_people(self, &fields) };
        let write =
            || writeln!(io::stdout(), "{text}").map_err(|cause| error!(Io, "cannot write to standard output: {cause}"));
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write))
    }
}
