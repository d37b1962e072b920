//! Loops on the CPU, against the same written by hand on rayon.

use super::Bench;
use super::table::Baseline;
use super::timing::gb_per_second;
use corpuscle::{All, Array, ArrayView, Context, Error, ErrorKind, Result, Vector, View, kernel};
use rayon::ThreadPool;
use rayon::prelude::*;

const SIDE: usize = 320;
const LEN: usize = SIDE * SIDE * SIDE;
pub const TRIAD_FACTOR: f64 = 3.0;

/// Fibonacci hashing gives values in no order.
#[kernel]
fn scramble(value: &mut f64, #[id] number: u64) {
    *value = ((number * 0x9e37_79b9_7f4a_7c15) >> 40) as f64 / 1024.0;
}

/// The triad of the STREAM benchmark.
#[kernel]
pub fn triad(a: &mut f64, #[index] i: usize, b: &View<f64>, c: &View<f64>, factor: f64) {
    *a = b.get(i) + factor * c.get(i);
}

#[kernel]
pub fn sum(value: &f64) -> f64 {
    *value
}

#[kernel(index)]
pub fn sum_of_box(index: [i64; 3], values: &ArrayView<f64, 3>) -> f64 {
    values.get(index)
}

pub fn scrambled(context: &Context, len: usize) -> Result<Vector<f64>> {
    let mut values = Vector::zeros(context, len)?;
    values.for_each(scramble())?;
    Ok(values)
}

/// As many threads as the library uses, for the loops by hand.
pub fn thread_pool(context: &Context) -> Result<ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(context.threads())
        .build()
        .map_err(|cause| Error::new(ErrorKind::Device, cause.to_string()))
}

/// Keeps the compiler from dropping the work behind a result that nothing reads.
pub fn keep<T>(result: T) {
    std::hint::black_box(result);
}

fn triad_by_hand(a: &mut [f64], b: &[f64], c: &[f64]) {
    a.par_iter_mut().zip(b).zip(c).for_each(|((a, b), c)| *a = b + TRIAD_FACTOR * c);
}

fn arg_min_by_hand(values: &[f64]) -> (usize, &f64) {
    values.par_iter().enumerate().reduce(|| (0, &f64::INFINITY), |a, b| if b.1 < a.1 { b } else { a })
}

/// Sums each chunk, scans those sums on one thread, and then scans each chunk from its start.
fn exclusive_scan_by_hand(values: &mut [f64]) {
    const CHUNK: usize = 1 << 16;
    fn scan_from(start: f64, values: &mut [f64]) {
        let mut total = start;
        for value in values {
            let next_total = total + *value;
            *value = total;
            total = next_total;
        }
    }
    let mut starts: Vec<f64> = values.par_chunks(CHUNK).map(|chunk| chunk.iter().sum()).collect();
    scan_from(0.0, &mut starts);
    values.par_chunks_mut(CHUNK).zip(starts).for_each(|(chunk, start)| scan_from(start, chunk));
}

fn sum_of_box_by_hand(values: &[f64]) -> f64 {
    values.par_chunks(SIDE).map(|line| line.iter().sum::<f64>()).sum()
}

/// Prints the bandwidth of a loop that reads and writes this many `f64`s in all.
fn compare(
    bench: &mut Bench<'_>,
    pool: &ThreadPool,
    case: &str,
    numbers: usize,
    mut ours: impl FnMut() -> Result<()>,
    mut by_hand: impl FnMut() + Send,
) -> Result<()> {
    let mut on_pool = || {
        pool.install(&mut by_hand);
        Ok(())
    };
    let seconds = bench.time_in_turns([&mut ours, &mut on_pool])?;
    let [ours, theirs] = seconds.map(|seconds| gb_per_second(numbers * size_of::<f64>(), seconds));
    bench.print_rate(case, ours, Baseline { name: "rayon by hand", rate: Some(theirs), target: 0.95 })
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let context = bench.context;
    let pool = &thread_pool(context)?;
    let mut a = scrambled(context, LEN)?;
    let mut b = scrambled(context, LEN)?;
    let c = scrambled(context, LEN)?;
    let mut plain_a = a.to_vec()?;
    let plain_b = b.to_vec()?;
    let plain_c = c.to_vec()?;

    let ours = || a.for_each(triad(&*b.to_kernel(All)?, &*c.to_kernel(All)?, TRIAD_FACTOR));
    compare(bench, pool, "triad, GB/s", 3 * LEN, ours, || triad_by_hand(&mut plain_a, &plain_b, &plain_c))?;

    let ours = || b.reduce(sum()).map(keep);
    compare(bench, pool, "sum, GB/s", LEN, ours, || keep(plain_b.par_iter().sum::<f64>()))?;

    let ours = || b.min_element(All).map(keep);
    compare(bench, pool, "arg-min, GB/s", LEN, ours, || keep(arg_min_by_hand(&plain_b)))?;

    let ours = || a.exclusive_scan(All);
    compare(bench, pool, "exclusive scan, GB/s", 2 * LEN, ours, || exclusive_scan_by_hand(&mut plain_a))?;

    let cube = Array::over(c, [SIDE; 3])?;
    let ours = || context.reduce(cube.indices(), sum_of_box(&*cube.to_kernel(All)?)).map(keep);
    compare(bench, pool, "sum over a 320^3 range, GB/s", LEN, ours, || keep(sum_of_box_by_hand(&plain_c)))
}
