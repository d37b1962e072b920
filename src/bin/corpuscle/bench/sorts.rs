//! Sorts and histograms on a GPU, against CUB and plain atomics.

use super::Bench;
use super::published::Card;
use super::table::Baseline;
use corpuscle::{All, Atomic, Number, Random, Result, Vector, View, kernel};

const LEN: usize = 1 << 26;

// These are in millions a second, on an H100.
const CUB_SORT: f64 = 7500.0;
const CUB_HISTOGRAM: f64 = 363_000.0;

#[kernel]
fn draw_pair(pair: &mut (u64, u64), #[id] id: u64) {
    *pair = (Random::new(1, id, 0).bits(), id);
}

#[kernel]
fn key(pair: &(u64, u64)) -> u64 {
    pair.0
}

#[kernel]
fn draw_sample(sample: &mut u32, #[id] id: u64, bins: u64) {
    *sample = (Random::new(2, id, 0).bits() % bins) as u32;
}

#[kernel(index)]
fn binned<T: Number>(index: usize, samples: &View<u32>) -> (usize, T) {
    (samples.get(index) as usize, T::ONE)
}

#[kernel]
fn count_atomically(sample: &u32, counts: &Atomic<u32>) {
    counts.add(*sample as usize, 1);
}

fn millions_per_second(seconds: f64) -> f64 {
    LEN as f64 / seconds / 1e6
}

fn cub(bench: &Bench<'_>, rate: f64, target: f64) -> Baseline<'static> {
    Baseline { name: "CUB", rate: matches!(bench.card(), Some(Card::H100)).then_some(rate), target }
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    sort(bench)?;
    histograms(bench)
}

/// Each sort gets new keys, whose time is taken off.
fn sort(bench: &mut Bench<'_>) -> Result<()> {
    let mut pairs = Vector::zeros(bench.context, LEN)?;
    let to_draw = bench.time(|| pairs.for_each(draw_pair()))?;
    let with_sort = bench.time(|| pairs.for_each(draw_pair()).and_then(|()| pairs.sort_by_key(key())))?;
    let rate = millions_per_second(with_sort - to_draw);
    bench.print_rate("sort of 2^26 u64 keys with values, million/s", rate, cub(bench, CUB_SORT, 0.6))
}

fn histogram_rate<T: Number>(bench: &Bench<'_>, samples: &Vector<u32>, bins: usize) -> Result<f64> {
    let mut totals = Vector::<T>::zeros(bench.context, bins)?;
    let view = samples.to_kernel(All)?;
    Ok(millions_per_second(bench.time(|| bench.context.histogram(LEN, binned::<T>(&view), &mut totals))?))
}

fn histograms(bench: &mut Bench<'_>) -> Result<()> {
    const FEW: usize = 256;
    const MANY: usize = 1 << 20;
    let mut samples = Vector::zeros(bench.context, LEN)?;

    samples.for_each(draw_sample(FEW as u64))?;
    let rate = histogram_rate::<u32>(bench, &samples, FEW)?;
    bench.print_rate("histogram of 2^26, 256 bins of u32, million/s", rate, cub(bench, CUB_HISTOGRAM, 0.5))?;
    let rate = histogram_rate::<u64>(bench, &samples, FEW)?;
    bench.print_rate("the same of u64, million/s", rate, cub(bench, CUB_HISTOGRAM, 0.5))?;
    // Floats have no target, since they must add up in a fixed order and the baselines need not.
    let rate = histogram_rate::<f64>(bench, &samples, FEW)?;
    bench.print_rate("the same of f64, million/s", rate, cub(bench, CUB_HISTOGRAM, 0.0))?;

    samples.for_each(draw_sample(MANY as u64))?;
    let mut counts = Vector::<u32>::zeros(bench.context, MANY)?;
    let seconds = bench.time(|| samples.for_each(count_atomically(&*counts.to_atomic(All)?)))?;
    let atomics = Baseline { name: "plain atomics", rate: Some(millions_per_second(seconds)), target: 0.5 };
    let rate = histogram_rate::<u32>(bench, &samples, MANY)?;
    bench.print_rate("histogram of 2^26, 2^20 bins of u32, million/s", rate, atomics)?;
    let rate = histogram_rate::<f64>(bench, &samples, MANY)?;
    bench.print_rate("the same of f64, million/s", rate, Baseline { target: 0.0, ..atomics })
}
