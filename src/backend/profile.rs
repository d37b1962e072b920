//! What each kernel needs of a GPU, and the time that it took.

use crate::error::lock;
use crate::kernel::label::Label;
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

impl KernelInfo {
    /// What to try if the kernel keeps much outside its registers.
    #[cfg(feature = "cuda-unversioned")]
    pub(super) fn advice(&self) -> Option<String> {
        /// Less than this mostly stays in a GPU's first cache.
        const LARGE_STACK: usize = 300;
        /// The library's kernels that are meant to take more. A user can do nothing about them.
        const OURS: [&str; 2] = ["fit_dc_pse_weights", "list_neighbors"];
        let Self { name, spilled_bytes, .. } = self;
        (*spilled_bytes >= LARGE_STACK && !OURS.contains(name)).then(|| {
            format!(
                "kernel `{name}` keeps {spilled_bytes} bytes for each thread in the GPU's slow local memory. An array goes \
                 there if any index into it is not a constant: give its loops constant bounds or `#[unroll]`, read a \
                 table from a const, an argument or a view without copying it, or split the kernel. A long `BoundedList` \
                 has its room there, but costs only the items that it holds"
            )
        })
    }
}

/// All instances of one kernel together.
#[derive(Default)]
struct KernelRecord {
    launches: u64,
    total: Duration,
    /// It is 0 if it is not known.
    bytes: u64,
    /// The most of any of them, on a GPU.
    registers: Option<usize>,
    spilled_bytes: Option<usize>,
}

/// The launches and the time of each kernel. It prints them on standard error when the device closes.
pub(super) struct Profile {
    rank: usize,
    records: Mutex<BTreeMap<Label, KernelRecord>>,
}

impl Profile {
    pub fn new(rank: usize) -> Self {
        Self { rank, records: Mutex::default() }
    }

    /// Counts a launch, of which a GPU has the `info`.
    pub fn add(&self, label: Label, duration: Duration, info: Option<&KernelInfo>) {
        let mut records = lock(&self.records);
        let record = records.entry(label).or_default();
        record.launches += 1;
        record.total += duration;
        record.registers = record.registers.max(info.map(|info| info.registers));
        record.spilled_bytes = record.spilled_bytes.max(info.map(|info| info.spilled_bytes));
    }

    pub fn add_traffic(&self, label: Label, bytes: usize) {
        lock(&self.records).entry(label).or_default().bytes += bytes as u64;
    }

    /// A line for each kernel, with the one that took longest first.
    fn table(&self) -> String {
        let records = lock(&self.records);
        let all_kernels: Duration = records.values().map(|record| record.total).sum();
        let mut rows: Vec<_> = records.iter().filter(|(_, record)| record.launches > 0).collect();
        rows.sort_by_key(|(_, record)| Reverse(record.total));

        let title = format!("kernels of rank {}", self.rank);
        let mut table =
            format!("{title:36}   launches     total ms      mean us  share     GB/s registers local bytes\n");
        let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".into());
        for (label, &KernelRecord { launches, total, bytes, registers, spilled_bytes }) in rows {
            let total_ms = 1e3 * total.as_secs_f64();
            let mean_us = 1e6 * total.as_secs_f64() / launches as f64;
            let share = 100.0 * total.div_duration_f64(all_kernels);
            let rate = or_dash((bytes > 0).then(|| format!("{:.1}", bytes as f64 / total.as_secs_f64() / 1e9)));
            let registers = or_dash(registers.map(|count| count.to_string()));
            let local = or_dash(spilled_bytes.map(|count| count.to_string()));
            let name = label.with_folder();
            table += &format!("{name:36} {launches:10} {total_ms:12.3} {mean_us:12.1} {share:5.1}%");
            table += &format!(" {rate:>8} {registers:>9} {local:>11}\n");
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
