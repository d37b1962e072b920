//! The rows that the benchmarks print. In every row, a higher ratio is better.

use super::Bench;
use corpuscle::Result;
use serde::Serialize;

/// What a rate is compared with, and how near to it the library aims to come.
#[derive(Clone, Copy)]
pub struct Baseline<'a> {
    pub name: &'a str,
    /// It is `None` if it is not known on this machine.
    pub rate: Option<f64>,
    /// The least ratio of our rate to this one that meets the target.
    pub target: f64,
}

/// The most that a time or a size should be.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    pub name: &'a str,
    pub most: f64,
}

impl Limit<'_> {
    pub fn of(most: f64) -> Self {
        Self { name: "the limit", most }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    case: &'a str,
    value: f64,
    against: &'a str,
    baseline: Option<f64>,
    ratio: Option<f64>,
    target: f64,
    met: Option<bool>,
}

/// Rounds to four significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

impl Bench<'_> {
    /// Prints a rate, and its ratio to the baseline's.
    pub(super) fn print_rate(&mut self, case: &str, rate: f64, baseline: Baseline<'_>) -> Result<()> {
        let ratio = baseline.rate.map(|theirs| rate / theirs);
        self.report.row(&Row {
            case,
            value: rounded(rate),
            against: baseline.name,
            baseline: baseline.rate.map(rounded),
            ratio: ratio.map(rounded),
            target: baseline.target,
            met: ratio.map(|ratio| ratio >= baseline.target),
        })
    }

    /// Prints a time or a size, and the ratio of the limit to it.
    pub(super) fn print_cost(&mut self, case: &str, cost: f64, limit: Limit<'_>) -> Result<()> {
        let ratio = limit.most / cost;
        self.report.row(&Row {
            case,
            value: rounded(cost),
            against: limit.name,
            baseline: Some(rounded(limit.most)),
            ratio: Some(rounded(ratio)),
            target: 1.0,
            met: Some(ratio >= 1.0),
        })
    }
}
