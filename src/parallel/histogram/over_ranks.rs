//! The histogram of a container that lives on all ranks.
//!
//! Each rank fills its own bins, and an all-reduce combines them. In reproducible mode the calls' results are recorded
//! first. Each sum of floats is then made again from those, in integers, as `total` does for a single result.

use super::Histogram;
use crate::backend::Work;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::kernel::property::All;
use crate::kernel::reduce::Reduce;
use crate::kernel::scalar::Scalar;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{Max, Real};
use crate::parallel::index_set::IndexSet;
use crate::parallel::partials::Terms;
use crate::parallel::total::{FloatSum, TermLimbs, float_sums, halves_of, limbs_of, sum_of};
use crate::parallel::{LIMB_BITS, Total, exponent_above, powers_of_two};
use crate::storage::{Vector, View};
use corpuscle_macros::kernel;

const OPERATION: &str = "`histogram`";

#[kernel(index)]
fn recorded<T: Reduce>(row: usize, entries: &View<(usize, T)>) -> (usize, T) {
    entries.at(row)
}

#[kernel(index)]
fn size_in_bin<R: Real>(row: usize, bins: &View<usize>, floats: &View<R>) -> (usize, Max<f64>) {
    let term = floats.at(row).to_f64();
    (bins.at(row), Max(if term.is_finite() { term.abs() } else { 0.0 }))
}

#[kernel(index)]
fn limbs_in_bin<R: Real>(
    row: usize,
    bins: &View<usize>,
    floats: &View<R>,
    factors: &View<[f64; 2]>,
) -> (usize, TermLimbs) {
    let bin = bins.at(row);
    (bin, limbs_of(floats.at(row).to_f64(), factors.at(bin)))
}

impl Total {
    /// Sets the bins to this rank's part of a histogram. It calls the kernel once for each index below `count`.
    pub fn start_histogram<K: IndexKernel<Output = (usize, T)>, T: Reduce>(
        &mut self,
        count: usize,
        kernel: Kernel<'_, K>,
        bins: &mut Vector<T>,
    ) -> Result<()> {
        if !self.is_exact::<T>() {
            return count.launch(self.terms.device(), Histogram { kernel, bins });
        }
        let label = kernel.label;
        self.terms.record_only(Work::from(count), kernel)?;
        let entries = self.terms.view::<(usize, T)>();
        count.launch(self.terms.device(), Histogram { kernel: recorded(&entries).labelled(label), bins })
    }

    /// Combines the bins of the ranks. `started` is how `start_histogram` has gone.
    ///
    /// Collective.
    pub fn finish_histogram<T: Reduce>(
        &mut self,
        context: &Context,
        started: Result<()>,
        bins: &mut Vector<T>,
    ) -> Result<()> {
        context.comm.all_reduce(OPERATION, started.and_then(|()| context.wait()))?;
        context.comm.check_same(OPERATION, "the number of bins", bins.len())?;
        if context.ranks() == 1 && !self.is_exact::<T>() {
            return Ok(());
        }
        let mut totals = context.comm.all_reduce_each(OPERATION, bins.to_vec())?;
        if self.is_exact::<T>() {
            for FloatSum { offset, scalar } in float_sums::<T>() {
                match scalar {
                    Scalar::F32 => make_exact::<T, f32>(context, &self.terms, offset, &mut totals)?,
                    _ => make_exact::<T, f64>(context, &self.terms, offset, &mut totals)?,
                }
            }
        }
        bins.upload(&totals)
    }
}

/// Replaces the float at this offset in each bin by the exact sum of its terms on all ranks.
///
/// Collective.
fn make_exact<T: Reduce, R: Real>(context: &Context, terms: &Terms, offset: usize, totals: &mut [T]) -> Result<()> {
    let bins = terms.numbers::<usize>(0);
    let floats = terms.numbers::<R>(size_of::<usize>() + offset);
    let own_sizes = Vector::zeros(context, totals.len()).and_then(|mut sizes| {
        context.histogram(bins.len(), size_in_bin(&bins, &floats), &mut sizes)?;
        sizes.to_vec()
    });
    // Each bin has a scale of its own, since those of a spectrum may differ by many powers of ten.
    let sizes = context.comm.all_reduce_each(OPERATION, own_sizes)?;
    let exponents: Vec<_> = sizes.into_iter().map(|Max(size)| exponent_above(size.max(0.0))).collect();
    let factors: Vec<_> = exponents.iter().map(|exponent| powers_of_two(LIMB_BITS - exponent)).collect();

    let own_limbs = Vector::zeros(context, totals.len()).and_then(|mut limbs| {
        let factors = Vector::from_slice(context, &factors)?;
        context.histogram(bins.len(), limbs_in_bin(&bins, &floats, &*factors.to_kernel(All)?), &mut limbs)?;
        Ok(limbs.iter()?.map(halves_of).collect())
    });
    let all_limbs = context.comm.all_reduce_each(OPERATION, own_limbs)?;
    let mut bytes = Vec::new();
    for ((total, halves), exponent) in totals.iter_mut().zip(all_limbs).zip(exponents) {
        bytes.clear();
        to_bytes(total, &mut bytes);
        // A term that is not finite has no limbs, and has already decided its bin.
        if from_bytes::<R>(&bytes[offset..][..R::BYTES]).is_some_and(|rounded| rounded.is_finite()) {
            let mut exact = Vec::new();
            to_bytes(&sum_of::<R>(halves, exponent), &mut exact);
            bytes[offset..][..R::BYTES].copy_from_slice(&exact);
            *total = from_bytes(&bytes).unwrap_or(*total);
        }
    }
    Ok(())
}
