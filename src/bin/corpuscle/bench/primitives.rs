//! Loops, reductions and scans on a GPU, against Kokkos, CUB and cudarc.

use super::Bench;
use super::bare_cuda::BareLaunches;
use super::loops::{TRIAD_FACTOR, keep, scrambled, sum, sum_of_box, triad};
use super::published::Published;
use super::table::Baseline;
use super::timing::gb_per_second;
use corpuscle::{All, Array, Result, Vector, kernel};

const LEN: usize = 1 << 28;

// These are in GB/s.
const KOKKOS_TRIAD: Published = Published { h100: 3094.0, h200: 4338.0 };
const CUB_SUM: Published = Published { h100: 3124.0, h200: 4367.0 };
const CUB_SCAN: Published = Published { h100: 2693.0, h200: 3409.0 };

#[kernel]
fn bump(value: &mut f64) {
    *value += 1.0;
}

/// The GB/s of a job that reads and writes this many `f64`s in all.
fn bandwidth(bench: &Bench<'_>, numbers: usize, job: impl FnMut() -> Result<()>) -> Result<f64> {
    Ok(gb_per_second(numbers * size_of::<f64>(), bench.time(job)?))
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let context = bench.context;
    let mut a = scrambled(context, LEN)?;
    let mut b = scrambled(context, LEN)?;
    let c = scrambled(context, LEN)?;

    let rate = bandwidth(bench, 3 * LEN, || a.for_each(triad(&*b.to_kernel(All)?, &*c.to_kernel(All)?, TRIAD_FACTOR)))?;
    bench.print_rate("triad of 2^28, GB/s", rate, bench.published("Kokkos", KOKKOS_TRIAD, 0.97))?;

    let cub_sum = bench.published("CUB's sum", CUB_SUM, 0.95);
    let rate = bandwidth(bench, LEN, || b.reduce(sum()).map(keep))?;
    bench.print_rate("sum of 2^28, GB/s", rate, cub_sum)?;
    let rate = bandwidth(bench, LEN, || b.min_element(All).map(keep))?;
    bench.print_rate("arg-min of 2^28, GB/s", rate, cub_sum)?;

    let rate = bandwidth(bench, 2 * LEN, || a.exclusive_scan(All))?;
    bench.print_rate("exclusive scan of 2^28, GB/s", rate, bench.published("CUB", CUB_SCAN, 0.85))?;

    let cube = Array::over(c, [512; 3])?;
    let sum_of_cube = || context.reduce(cube.indices(), sum_of_box(&*cube.to_kernel(All)?)).map(keep);
    let rate = bandwidth(bench, cube.len(), sum_of_cube)?;
    bench.print_rate("sum over a 512^3 range, GB/s", rate, bench.device_copy(0.85))?;

    launches(bench)
}

fn launches(bench: &mut Bench<'_>) -> Result<()> {
    const LAUNCHES: usize = 2000;
    let mut values = Vector::zeros(bench.context, BareLaunches::VALUES)?;
    let mut bare = BareLaunches::new(bench.context)?;
    let mut launch = || {
        for _ in 0..LAUNCHES {
            values.for_each(bump())?;
        }
        Ok(())
    };
    let seconds = bench.time_in_turns([&mut launch, &mut || bare.launch(LAUNCHES)])?;
    let [ours, theirs] = seconds.map(|seconds| LAUNCHES as f64 / seconds / 1e3);
    bench.print_rate("launches per ms", ours, Baseline { name: "bare cudarc", rate: Some(theirs), target: 0.87 })
}
