//! Loops on the CPU, against the same written by hand on rayon.

use super::Bench;
use corpuscle::{All, Array, ArrayView, Context, Error, ErrorKind, Result, Vector, View, kernel};
use rayon::prelude::*;
use std::hint::black_box;

#[kernel]
pub fn scramble(value: &mut f64, #[id] number: u64) {
    *value = ((number * 0x9e37_79b9_7f4a_7c15) >> 40) as f64 / 1024.0;
}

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

pub fn scrambled(bench: &Bench<'_>, len: usize) -> Result<Vector<f64>> {
    let mut values = Vector::zeros(bench.context, len)?;
    values.for_each(scramble()).map(|()| values)
}

pub fn pool(context: &Context) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(context.threads())
        .build()
        .map_err(|cause| Error::new(ErrorKind::Device, cause.to_string()))
}

fn keep<T>(result: T) {
    black_box(result);
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    const SIDE: usize = 320;
    const LEN: usize = SIDE * SIDE * SIDE;
    let context = bench.context;
    let pool = pool(context)?;
    let (mut a, mut b, c) = (scrambled(bench, LEN)?, scrambled(bench, LEN)?, scrambled(bench, LEN)?);
    let (mut x, y, z) = (a.to_vec()?, b.to_vec()?, c.to_vec()?);
    let mut compare =
        |case: &str, arrays: usize, ours: &mut dyn FnMut() -> Result<()>, by_hand: &mut (dyn FnMut() + Send)| {
            let mut on_pool = || {
                pool.install(&mut *by_hand);
                Ok(())
            };
            let [ours, theirs] =
                bench.race([ours, &mut on_pool])?.map(|seconds| (8 * arrays * LEN) as f64 / seconds / 1e9);
            bench.row(&format!("{case}, GB/s"), ours, ("rayon by hand", Some(theirs)), 0.95)
        };
    compare("triad", 3, &mut || a.for_each(triad(&*b.to_kernel(All)?, &*c.to_kernel(All)?, 3.0)), &mut || {
        x.par_iter_mut().zip(&y).zip(&z).for_each(|((a, b), c)| *a = b + 3.0 * c);
    })?;
    compare("sum", 1, &mut || b.reduce(sum()).map(keep), &mut || keep(y.par_iter().sum::<f64>()))?;
    compare("arg-min", 1, &mut || b.min_element(All).map(keep), &mut || {
        keep(y.par_iter().enumerate().reduce(|| (0, &f64::INFINITY), |a, b| if b.1 < a.1 { b } else { a }));
    })?;
    compare("exclusive scan", 2, &mut || a.exclusive_scan(All), &mut || {
        let totals: Vec<f64> = x.par_chunks(1 << 16).map(|chunk| chunk.iter().sum()).collect();
        let starts: Vec<_> =
            totals.iter().scan(0.0, |next, total| Some(std::mem::replace(next, *next + total))).collect();
        x.par_chunks_mut(1 << 16).zip(starts).for_each(|(chunk, mut total)| {
            chunk.iter_mut().for_each(|value| (*value, total) = (total, total + *value));
        });
    })?;
    let cube = Array::over(c, [SIDE; 3])?;
    compare(
        "sum over a 320^3 range",
        1,
        &mut || context.reduce(cube.indices(), sum_of_box(&*cube.to_kernel(All)?)).map(keep),
        &mut || {
            keep(z.par_chunks(SIDE).map(|line| line.iter().sum::<f64>()).sum::<f64>());
        },
    )
}
