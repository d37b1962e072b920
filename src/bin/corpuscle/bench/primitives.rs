//! Loops, reductions and scans on a GPU, against Kokkos, CUB and cudarc.

use super::Bench;
use super::bare::{self, checked};
use super::loops::{scrambled, sum, sum_of_box, triad};
use corpuscle::{All, Array, Result, Vector, kernel};
use cudarc::driver::{LaunchConfig, PushKernelArg};

const LEN: usize = 1 << 28;

#[kernel]
fn bump(value: &mut f64) {
    *value += 1.0;
}

impl Bench<'_> {
    /// The GB/s of a job that moves this many numbers.
    fn bandwidth(&self, numbers: usize, mut job: impl FnMut() -> Result<()>) -> Result<f64> {
        self.race([&mut job]).map(|[seconds]| 8.0 * numbers as f64 / seconds / 1e9)
    }
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (mut a, mut b, c) = (scrambled(bench, LEN)?, scrambled(bench, LEN)?, scrambled(bench, LEN)?);
    let rate = bench.bandwidth(3 * LEN, || a.for_each(triad(&*b.to_kernel(All)?, &*c.to_kernel(All)?, 3.0)))?;
    bench.row("triad of 2^28, GB/s", rate, ("Kokkos", bench.published([3094.0, 4338.0])), 0.97)?;
    let cub_sum = ("CUB's sum", bench.published([3124.0, 4367.0]));
    bench.row("sum of 2^28, GB/s", bench.bandwidth(LEN, || b.reduce(sum()).map(drop))?, cub_sum, 0.95)?;
    bench.row("arg-min of 2^28, GB/s", bench.bandwidth(LEN, || b.min_element(All).map(drop))?, cub_sum, 0.95)?;
    let rate = bench.bandwidth(2 * LEN, || a.exclusive_scan(All))?;
    bench.row("exclusive scan of 2^28, GB/s", rate, ("CUB", bench.published([2693.0, 3409.0])), 0.85)?;
    let cube = Array::over(c, [512; 3])?;
    let rate = bench
        .bandwidth(cube.len(), || bench.context.reduce(cube.indices(), sum_of_box(&*cube.to_kernel(All)?)).map(drop))?;
    bench.row("sum over a 512^3 range, GB/s", rate, bench.device_copy(), 0.85)?;
    launches(bench)
}

fn launches(bench: &mut Bench<'_>) -> Result<()> {
    const COUNT: usize = 2000;
    let (mut values, stream) = (Vector::zeros(bench.context, 128)?, bare::stream(bench.context)?);
    let ptx =
        checked(cudarc::nvrtc::compile_ptx(r#"extern "C" __global__ void bump(double* x) { x[threadIdx.x] += 1; }"#))?;
    let function = checked(checked(stream.context().load_module(ptx))?.load_function("bump"))?;
    let mut buffer = checked(stream.alloc_zeros::<f64>(128))?;
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    let mut bare = || {
        // SAFETY: the buffer has a value for each thread.
        (0..COUNT).try_for_each(|_| {
            checked(unsafe { stream.launch_builder(&function).arg(&mut buffer).launch(shape) }).map(drop)
        })?;
        checked(stream.synchronize())
    };
    let [ours, bare] = bench.race([&mut || (0..COUNT).try_for_each(|_| values.for_each(bump())), &mut bare])?;
    bench.row("launches per ms", COUNT as f64 / ours / 1e3, ("bare cudarc", Some(COUNT as f64 / bare / 1e3)), 0.87)
}
