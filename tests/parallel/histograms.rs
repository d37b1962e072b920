//! Each way in which a device fills a histogram, against a serial loop.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{Backend, Context, ErrorKind, Max, Random, Reduce, Result, Vector, helper, kernel};

/// Half of all samples crowd into one bin.
#[helper]
fn draw(index: u64, bins: usize) -> (usize, u64) {
    let bits = Random::new(5, index, 0).bits();
    (if bits % 2 == 0 { bins / 3 } else { (bits >> 1) as usize % bins }, bits)
}

/// The wide sums carry and borrow between their halves.
type Counts = (u32, i64, u64);

#[helper]
fn counts_of(index: usize, bins: usize) -> [(usize, Counts); 2] {
    let (bin, bits) = draw(index as u64, bins);
    [(bin, (1, bits as i64 >> 28, bits >> 24)), (index % bins, (2, -1, 0))]
}

#[kernel(index)]
fn counts(index: usize, bins: usize) -> [(usize, Counts); 2] {
    counts_of(index, bins)
}

fn integer_sums_match_a_loop(context: &Context) -> Result<()> {
    // 2,456 of these bins fit in shared memory.
    for (samples, bins) in [(0, 3), (1, 1), (600_000, 255), (20_000, 2456), (20_000, 2457), (20_000, 70_001)] {
        let mut expected = vec![Counts::identity(); bins];
        for (bin, value) in (0..samples).flat_map(|index| counts_of(index, bins)) {
            expected[bin] = expected[bin].combine(value);
        }
        let mut found = Vector::from_slice(context, &vec![(9, 9, 9); bins])?;
        for _ in 0..2 {
            context.histogram(samples, counts(bins), &mut found)?;
            assert!(found.to_vec()? == expected, "{samples} samples in {bins} bins");
        }
        let outcome = context.histogram(bins + 1, counts(bins + 1), &mut found);
        assert_error(outcome.and(context.wait()), ErrorKind::Kernel, &format!("out of bounds for length {bins}"));
    }
    Ok(())
}

/// The sums are of whole numbers, and so exact.
type Weights = (f64, Max<f32>);

#[helper]
fn weight_at([i, j]: [i64; 2], bins: usize) -> (usize, Weights) {
    let (bin, bits) = draw((5000 * i + j) as u64, bins);
    (bin, ((bits >> 50) as f64, Max(-((bits >> 44) as f32))))
}

#[kernel(index)]
fn weights(index: [i64; 2], bins: usize) -> (usize, Weights) {
    weight_at(index, bins)
}

fn check_weights(context: &Context, [rows, columns]: [i64; 2], bins: usize) -> Result<()> {
    let mut expected = vec![Weights::identity(); bins];
    for flat in 0..rows * columns {
        let (bin, value) = weight_at([flat / columns, flat % columns], bins);
        expected[bin] = expected[bin].combine(value);
    }
    let mut found = Vector::zeros(context, bins)?;
    context.histogram([0..rows, 0..columns], weights(bins), &mut found)?;
    assert!(found.to_vec()? == expected, "{rows} x {columns} samples in {bins} bins");
    Ok(())
}

fn other_values_match_a_loop(context: &Context) -> Result<()> {
    for bins in [100, 4096] {
        for shape in [[0, 5], [3, 7], [61, 1237]] {
            check_weights(context, shape, bins)?;
        }
    }
    Ok(())
}

fn a_sorted_histogram_takes_several_batches(context: &Context) -> Result<()> {
    check_weights(context, [3001, 4999], 100_000)
}

pub fn add(suite: &mut Suite) {
    suite.local(named![integer_sums_match_a_loop, other_values_match_a_loop]);
    // It would take the CPU too long.
    suite.on(&[Backend::Cuda], true, named![a_sorted_histogram_takes_several_batches]);
}
