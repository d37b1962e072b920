//! Reductions over all ranks. In reproducible mode their sums of floats do not depend on the order of the terms.
//!
//! Each term is cut off 90 bits below the largest of all, and the terms are added as integers.

use crate::backend::{Device, Plain, Work};
use crate::comm::Comm;
use crate::kernel::aggregate::{Planes, from_bytes, to_bytes};
use crate::kernel::raw::Raw;
use crate::kernel::scalar::Scalar;
use crate::storage::Buffer;
use crate::{Aggregate, IndexKernel, Kernel, Max, Real, Reduce, Result, kernel};
use std::sync::Arc;

#[kernel(index)]
unsafe fn record<K: IndexKernel<Output: Reduce>>(index: usize, body: &K, terms: Raw<K::Output>) -> K::Output {
    let term = body.call(index);
    terms.set(index, term);
    term
}

/// The largest finite term, and the sum of those that are not finite.
#[kernel(index)]
unsafe fn largest_term<R: Real>(index: usize, terms: Raw<R>) -> (Max<f64>, f64) {
    let term = terms.get(index).to_f64();
    if term.is_finite() { (Max(term.abs()), 0.0) } else { (Max(0.0), term) }
}

pub(crate) const LIMB_BITS: i32 = 30;

/// Two factors bring the terms below 2^30, as one could overflow.
#[kernel(index)]
unsafe fn add_limbs<R: Real>(index: usize, terms: Raw<R>, factors: [f64; 2]) -> [i64; 3] {
    let (mut rest, mut limbs) = (terms.get(index).to_f64() * factors[0] * factors[1], [0; 3]);
    for k in 0..3 {
        limbs[k] = rest as i32 as i64;
        rest = (rest - limbs[k] as f64) * const { (1 << LIMB_BITS) as f64 };
    }
    limbs
}

/// That of a power of two above a value that is not negative.
pub(crate) fn exponent_above(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1022
}

/// Two whose product is this power.
pub(crate) fn powers_of_two(exponent: i32) -> [f64; 2] {
    [exponent / 2, exponent - exponent / 2].map(|part| f64::from_bits(((1023 + part) as u64) << 52))
}

/// Collective.
unsafe fn exact_sum<R: Real>(
    device: &Device,
    (comm, operation): (&Comm, &str),
    terms: Raw<R>,
    count: usize,
) -> Result<R> {
    // SAFETY: the caller passes `count` terms.
    let (Max(largest), wild) = comm.agree(operation, device.run(count, unsafe { largest_term(terms) }))?;
    if wild != 0.0 || largest <= 0.0 {
        return Ok(R::of(wild));
    }
    let above = exponent_above(largest);
    // SAFETY: as above.
    let limbs = device.run(count, unsafe { add_limbs(terms, powers_of_two(LIMB_BITS - above)) });
    // In halves, the limbs of any number of ranks have room.
    let halves = comm.agree(operation, limbs.map(|limbs| limbs.map(|limb| [limb >> 32, limb & 0xffff_ffff])))?;
    let sum = halves
        .iter()
        .fold(0, |sum: i128, &[high, low]| (sum << LIMB_BITS) + (i128::from(high) << 32) + i128::from(low));
    let [first, second] = powers_of_two(above - 3 * LIMB_BITS);
    Ok(R::of(sum as f64 * first * second))
}

/// The terms of this rank's last reduction, if they are needed.
pub(crate) struct Total {
    terms: Buffer<u8>,
    count: usize,
}

fn float_sums<T: Reduce>() -> Vec<(usize, Scalar)> {
    let (mut scalars, mut are_sums, mut before) = (Vec::new(), Vec::new(), 0);
    T::scalars(&mut |scalar| {
        scalars.push((before, scalar));
        before += scalar.bytes();
    });
    T::SUMS(&mut |is_sum| are_sums.push(is_sum));
    let sums = scalars
        .into_iter()
        .zip(are_sums)
        .filter(|&((_, scalar), is_sum)| is_sum && matches!(scalar, Scalar::F32 | Scalar::F64));
    sums.map(|(place, _)| place).collect()
}

impl Total {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { terms: Buffer::new(device), count: 0 }
    }

    /// Whether a reduction must go through `record`.
    pub fn is_exact<T: Reduce>(&self) -> bool {
        T::BYTES > 0 && self.terms.device.is_reproducible && !float_sums::<T>().is_empty()
    }

    /// Runs a kernel for each of its indices, and keeps what each returns.
    pub fn record<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let terms = self.terms.reserve_as(work.count)?;
        self.count = work.count;
        // SAFETY: each call has a row of its own.
        self.terms.device.run_with(work, unsafe { record(&kernel.body, terms) }.labelled(kernel.label), Plain)
    }

    /// `Device::run`, or `record` if that is needed.
    pub fn run<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<K::Output> {
        if K::Output::BYTES > 0 && self.is_exact::<K::Output>() {
            self.record(work, kernel)
        } else {
            self.terms.device.run(work, kernel)
        }
    }

    /// Collective: combines the results of the ranks.
    pub fn finish<T: Reduce>(&mut self, comm: &Comm, operation: &str, local: Result<T>) -> Result<T> {
        let total = comm.agree(operation, local)?;
        if !self.is_exact::<T>() {
            return Ok(total);
        }
        let (terms, mut bytes) = (self.terms.reserve_as::<T>(self.count)?.planes, Vec::new());
        to_bytes(&total, &mut bytes);
        for (before, scalar) in float_sums::<T>() {
            let (device, plane) = (&self.terms.device, Planes { base: terms.base + before * terms.stride, ..terms });
            // SAFETY: `record` has just filled the planes.
            let sum = unsafe {
                match scalar {
                    Scalar::F32 => {
                        exact_sum::<f32>(device, (comm, operation), Raw::new(plane), self.count)?.to_ne_bytes().to_vec()
                    }
                    _ => {
                        exact_sum::<f64>(device, (comm, operation), Raw::new(plane), self.count)?.to_ne_bytes().to_vec()
                    }
                }
            };
            bytes[before..][..sum.len()].copy_from_slice(&sum);
        }
        Ok(from_bytes(&bytes).unwrap_or(total))
    }
}
