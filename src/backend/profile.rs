//! What each kernel needs of a GPU, and the time that it took.

use crate::error::lock;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

/// What the compiler made of a kernel that has run on a GPU.
///
/// ```
/// let context = corpuscle::Config::new().local()?;
/// for kernel in context.kernels() {
///     println!("{} has {} registers and spills {} bytes", kernel.name, kernel.registers, kernel.spilled_bytes);
/// }
/// # Ok::<(), corpuscle::Error>(())
/// ```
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

#[derive(Default)]
struct KernelTime {
    launches: u64,
    total: Duration,
}

/// The launches and the time of each kernel. It prints them on standard error when the device closes.
pub(super) struct Profile {
    rank: usize,
    times: Mutex<BTreeMap<&'static str, KernelTime>>,
}

impl Profile {
    pub fn new(rank: usize) -> Self {
        Self { rank, times: Mutex::default() }
    }

    pub fn add(&self, label: &'static str, duration: Duration) {
        let mut times = lock(&self.times);
        let time = times.entry(label).or_default();
        time.launches += 1;
        time.total += duration;
    }

    /// A line for each kernel, with the one that took longest first.
    fn table(&self) -> String {
        let times = lock(&self.times);
        let all_kernels: Duration = times.values().map(|time| time.total).sum();
        let mut rows: Vec<_> = times.iter().collect();
        rows.sort_by_key(|(_, time)| Reverse(time.total));

        let title = format!("kernels of rank {}", self.rank);
        let mut table = format!("{title:28} {:>10} {:>12} {:>12} {:>6}\n", "launches", "total ms", "mean us", "share");
        for (label, &KernelTime { launches, total }) in rows {
            let total_ms = 1e3 * total.as_secs_f64();
            let mean_us = 1e6 * total.as_secs_f64() / launches as f64;
            let share = 100.0 * total.div_duration_f64(all_kernels);
            table += &format!("{label:28} {launches:10} {total_ms:12.3} {mean_us:12.1} {share:5.1}%\n");
        }
        table
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        // The table goes out in one piece, since ranks share the stream.
        eprint!("{}", self.table());
    }
}
