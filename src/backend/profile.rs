//! What each kernel needs of a GPU, and the time that it took.

use crate::error::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

/// What the compiler made of a kernel that has run on a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name of its function.
    pub name: &'static str,
    /// The registers of each thread.
    pub registers: usize,
    /// The bytes of each thread that did not fit in registers: spills, and arrays with computed indices.
    pub spilled_bytes: usize,
    /// The threads of each block.
    pub block_size: usize,
}

/// The launches and the time of each kernel. It prints them on standard error when the device closes.
pub(super) struct Profile {
    rank: usize,
    totals: Mutex<BTreeMap<&'static str, (u64, Duration)>>,
}

impl Profile {
    pub fn new(rank: usize) -> Self {
        Self { rank, totals: Mutex::default() }
    }

    pub fn add(&self, label: &'static str, time: Duration) {
        let mut totals = lock(&self.totals);
        let (launches, total) = totals.entry(label).or_default();
        (*launches, *total) = (*launches + 1, *total + time);
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        let mut rows: Vec<_> = std::mem::take(&mut *lock(&self.totals)).into_iter().collect();
        rows.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        let all: Duration = rows.iter().map(|(_, (_, time))| *time).sum();
        let title = format!("kernels of rank {}", self.rank);
        let mut table = format!("{title:28} {:>10} {:>12} {:>12} {:>6}\n", "launches", "total ms", "mean us", "share");
        for (label, (launches, time)) in rows {
            let (total, share) = (time.as_secs_f64(), 100.0 * time.div_duration_f64(all));
            let (total, mean) = (1e3 * total, 1e6 * total / launches as f64);
            table += &format!("{label:28} {launches:10} {total:12.3} {mean:12.1} {share:5.1}%\n");
        }
        eprint!("{table}");
    }
}
