//! Reductions over all ranks. In reproducible mode their sums of floats do not depend on the order of the terms.
//!
//! Sums of integers are the same in any order. So the ranks first agree on the largest term of all, and then write every
//! term as a fixed-point number of 90 bits below that, in three *limbs* of 30 bits. Each limb is summed in an `i64`,
//! which has room for the carries, and the result is rounded back to a float at the end.

use super::partials::Terms;
use crate::backend::{Device, InOrder, TaskLoop, Work};
use crate::comm::Comm;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, from_bytes, to_bytes};
use crate::kernel::reduce::Reduce;
use crate::kernel::scalar::Scalar;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{Max, Real};
use corpuscle_macros::{helper, kernel};
use std::sync::Arc;

/// The bits of a fixed-point number that one integer holds.
pub(crate) const LIMB_BITS: i32 = 30;
const LIMBS: usize = 3;

/// Those of a term or of a sum, with the highest first.
pub(super) type TermLimbs = [i64; LIMBS];

/// The exponent of a power of two that is above the magnitude of a value.
pub(crate) fn exponent_above(value: f64) -> i32 {
    let biased_exponent = (value.abs().to_bits() >> 52) as i32;
    biased_exponent - 1022
}

/// Two factors whose product is 2 to this power, which a single `f64` might not hold.
pub(crate) fn powers_of_two(exponent: i32) -> [f64; 2] {
    [exponent / 2, exponent - exponent / 2].map(|part| f64::from_bits(((1023 + part) as u64) << 52))
}

/// Finds the largest finite term, and the sum of those that are not finite.
#[kernel(index)]
fn largest_term<R: Real>(term: R) -> (Max<f64>, f64) {
    let term = term.to_f64();
    if term.is_finite() { (Max(term.abs()), 0.0) } else { (Max(0.0), term) }
}

/// Splits a term into limbs. The factors bring it below 2^30.
#[helper]
pub(super) fn limbs_of(term: f64, factors: [f64; 2]) -> TermLimbs {
    let mut rest = term * factors[0] * factors[1];
    let mut limbs = [0; LIMBS];
    for k in 0..LIMBS {
        limbs[k] = rest as i32 as i64;
        rest = (rest - limbs[k] as f64) * const { (1 << LIMB_BITS) as f64 };
    }
    limbs
}

#[kernel(index)]
fn add_limbs<R: Real>(term: R, factors: [f64; 2]) -> TermLimbs {
    limbs_of(term.to_f64(), factors)
}

/// In halves, the limbs of any number of ranks have room.
pub(super) fn halves_of(limbs: TermLimbs) -> [[i64; 2]; LIMBS] {
    limbs.map(|limb| [limb >> 32, limb & 0xffff_ffff])
}

/// Rounds the sums of such halves, whose terms were all below 2 to this power.
pub(super) fn sum_of<R: Real>(halves: [[i64; 2]; LIMBS], exponent: i32) -> R {
    let mut sum = 0_i128;
    for [high, low] in halves {
        sum = (sum << LIMB_BITS) + (i128::from(high) << 32) + i128::from(low);
    }
    let factors = powers_of_two(exponent - LIMBS as i32 * LIMB_BITS);
    R::of(sum as f64 * factors[0] * factors[1])
}

/// A float within a result that is combined by adding.
pub(super) struct FloatSum {
    /// The bytes of the scalars before it.
    pub offset: usize,
    pub scalar: Scalar,
}

pub(super) fn float_sums<T: Reduce>() -> Vec<FloatSum> {
    let mut scalars = Vec::new();
    T::scalars(&mut |scalar| scalars.push(scalar));
    let mut are_sums = Vec::new();
    T::SUMS(&mut |is_sum| are_sums.push(is_sum));

    let mut sums = Vec::new();
    let mut offset = 0;
    for (scalar, is_sum) in scalars.into_iter().zip(are_sums) {
        if is_sum && matches!(scalar, Scalar::F32 | Scalar::F64) {
            sums.push(FloatSum { offset, scalar });
        }
        offset += scalar.bytes();
    }
    sums
}

/// A reduction over all ranks, in two halves: `run` on each rank, and then `finish` together.
pub(crate) struct Total {
    /// Those of this rank's last reduction, if it was exact.
    pub(super) terms: Terms,
    /// Whether a launch leaves its total among the terms, and returns the identity without a wait.
    pub(super) stays_on_device: bool,
}

impl Total {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { terms: Terms::new(device), stays_on_device: false }
    }

    /// Whether a result of this type has sums that must be exact, so that its launch must go through `record`.
    pub fn is_exact<T: Reduce>(&self) -> bool {
        T::BYTES > 0 && self.terms.device().is_reproducible && !float_sums::<T>().is_empty()
    }

    /// Runs a kernel for each of its indices, and keeps what each returns.
    pub fn record<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.terms.record(work, kernel)
    }

    /// Runs a kernel for each of its indices, and keeps what each returns if `finish` will need it.
    pub fn run<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.run_with(work, kernel, InOrder)
    }

    /// Does a `run`, in which CPU threads go through their tasks with this loop.
    pub fn run_with<K: IndexKernel<Output: Reduce>>(
        &mut self,
        work: Work,
        kernel: Kernel<'_, K>,
        task_loop: impl TaskLoop<K, K::Output>,
    ) -> Result<K::Output> {
        // The first test is a constant, which spares kernels without a result the compilation of `record`.
        if K::Output::BYTES > 0 && self.is_exact::<K::Output>() {
            self.record(work, kernel)
        } else if K::Output::BYTES > 0 && self.stays_on_device {
            self.terms.record_blocks(work, kernel).map(|()| K::Output::identity())
        } else {
            self.terms.device().run_with(work, kernel, task_loop)
        }
    }

    /// Combines the results of the ranks.
    ///
    /// Collective.
    pub fn finish<T: Reduce>(&mut self, comm: &Comm, operation: &str, local: Result<T>) -> Result<T> {
        let total = comm.all_reduce(operation, local)?;
        if !self.is_exact::<T>() {
            return Ok(total);
        }
        // Minima, counts and the like are exact already. Only the sums of floats are replaced.
        let mut bytes = Vec::new();
        to_bytes(&total, &mut bytes);
        for FloatSum { offset, scalar } in float_sums::<T>() {
            let place = &mut bytes[offset..][..scalar.bytes()];
            if scalar == Scalar::F32 {
                place.copy_from_slice(&self.exact_sum::<f32>(comm, operation, offset)?.to_ne_bytes());
            } else {
                place.copy_from_slice(&self.exact_sum::<f64>(comm, operation, offset)?.to_ne_bytes());
            }
        }
        Ok(from_bytes(&bytes).unwrap_or(total))
    }

    /// Adds up the float at this offset in the terms of all ranks.
    ///
    /// Collective.
    fn exact_sum<R: Real>(&self, comm: &Comm, operation: &str, offset: usize) -> Result<R> {
        let local = self.terms.reduce_floats::<R, _>(offset, largest_term::<R>());
        let (Max(largest), not_finite) = comm.all_reduce(operation, local)?;
        if not_finite != 0.0 || largest <= 0.0 {
            return Ok(R::of(not_finite));
        }

        let exponent = exponent_above(largest);
        let limbs = self.terms.reduce_floats::<R, _>(offset, add_limbs::<R>(powers_of_two(LIMB_BITS - exponent)));
        Ok(sum_of(comm.all_reduce(operation, limbs.map(halves_of))?, exponent))
    }
}
