//! The kernel that finds a point's value among those of another grid.

#![allow(unsafe_code)]

use super::taps::AxisMap;
use crate::error::Result;
use crate::kernel::IndexKernel;
use crate::kernel::data::Data;
use crate::kernel::raw::Raw;
use crate::math::Real;
use corpuscle_macros::{helper, kernel};

/// One plane of a source grid, as far as a rank's points read it.
#[helper]
pub(in crate::grid) trait Sampler<const D: usize>: Data {
    /// `hint` starts as `[u64::MAX; 2]`, and is the sampler's to keep from one point to the next.
    ///
    /// # Safety
    /// The index must be within the reach of the rank's points.
    unsafe fn sample(&self, index: [i64; D], hint: &mut [u64; 2]) -> f64;
}

/// The grid whose resolution the values are wanted in.
pub(in crate::grid) trait Destination<S: Real, const D: usize> {
    /// Sets the next plane of each of the rank's points to what the kernel returns for its index.
    fn fill(&mut self, plane: Raw<S>, values: &impl IndexKernel<[i64; D], Output = f64>) -> Result<()>;
}

/// Runs over up to two taps along each axis, in a loop that is unrolled. A missing one repeats the first, with no weight.
#[kernel(index)]
pub(in crate::grid) unsafe fn narrow_sum<Source: Sampler<D>, const D: usize>(
    index: [i64; D],
    maps: &[AxisMap; D],
    source: &Source,
) -> f64 {
    let mut indices = [[0; 2]; D];
    let mut weights = [[0.0; 2]; D];
    for axis in 0..D {
        let taps = maps[axis].taps(index[axis]);
        indices[axis] = [maps[axis].index(&taps, 0), maps[axis].index(&taps, taps.count - 1)];
        weights[axis] = [taps.first_weight, if taps.count > 1 { taps.last_weight } else { 0.0 }];
    }
    let mut hint = [u64::MAX; 2];
    let mut values = [0.0; 8];
    #[unroll]
    for corner in 0..const { 1_usize << D } {
        values[corner] = source.sample(std::array::from_fn(|axis| indices[axis][corner >> axis & 1]), &mut hint);
    }
    #[unroll]
    for axis in 0..D {
        #[unroll]
        for pair in 0..4 >> axis {
            values[pair] = weights[axis][0] * values[2 * pair] + weights[axis][1] * values[2 * pair + 1];
        }
    }
    values[0]
}

#[kernel(index)]
pub(in crate::grid) unsafe fn wide_sum<Source: Sampler<D>, const D: usize>(
    index: [i64; D],
    maps: &[AxisMap; D],
    source: &Source,
) -> f64 {
    let taps: [_; D] = std::array::from_fn(|axis| maps[axis].taps(index[axis]));
    let mut hint = [u64::MAX; 2];
    let mut steps = [0; D];
    let mut sum = 0.0;
    let mut is_done = false;
    while !is_done {
        let weight: f64 = (0..D).map(|axis| taps[axis].weight(steps[axis])).product();
        sum +=
            weight * source.sample(std::array::from_fn(|axis| maps[axis].index(&taps[axis], steps[axis])), &mut hint);
        // The steps count like an odometer.
        is_done = true;
        for axis in 0..D {
            if is_done {
                is_done = steps[axis] + 1 == taps[axis].count;
                steps[axis] = if is_done { 0 } else { steps[axis] + 1 };
            }
        }
    }
    sum
}

/// Fills a plane of the destination from one of the source.
///
/// # Safety
/// The source must have all that the destination's points reach by these maps.
pub(in crate::grid) unsafe fn resample<S: Real, const D: usize>(
    maps: &[AxisMap; D],
    source: &impl Sampler<D>,
    destination: &mut impl Destination<S, D>,
    plane: Raw<S>,
) -> Result<()> {
    // SAFETY: the caller's promise, and a destination asks only for its points.
    unsafe {
        if maps.iter().all(AxisMap::is_narrow) {
            destination.fill(plane, &narrow_sum(maps, source).body)
        } else {
            destination.fill(plane, &wide_sum(maps, source).body)
        }
    }
}
