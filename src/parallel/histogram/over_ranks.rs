//! The histogram of a container that lives on all ranks.
//!
//! Each rank fills its own bins, and an all-reduce combines them. In reproducible mode the calls' results are recorded
//! first. Each sum of floats is then made again from those, in integers, as `total` does for a single result.

use super::Histogram;
use crate::backend::Work;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::kernel::reduce::Reduce;
use crate::kernel::scalar::Scalar;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{Max, Real};
use crate::parallel::index_set::IndexSet;
use crate::parallel::partials::Terms;
use crate::parallel::total::{FloatSum, TermLimbs, add_limbs, float_sums, halves_of, largest_term, sum_of};
use crate::parallel::{LIMB_BITS, Total, exponent_above, powers_of_two};
use crate::storage::{Vector, View};
use corpuscle_macros::kernel;

const OPERATION: &str = "`histogram`";

#[kernel(index)]
fn recorded<T: Reduce>(row: usize, entries: &View<(usize, T)>) -> (usize, T) {
    entries.at(row)
}

#[kernel(index)]
fn limbs_in_bin<R: Real, K>(row: usize, bins: &View<usize>, floats: &View<R>, limbs_of: &K) -> (usize, TermLimbs)
where
    K: IndexKernel<R, Output = TermLimbs>,
{
    (bins.at(row), limbs_of.call(floats.at(row)))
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
        self.terms.record(Work::from(count), kernel)?;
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
    let in_entry = size_of::<usize>() + offset;
    let own_largest = terms.reduce_floats::<R, _>(in_entry, largest_term::<R>());
    let (Max(largest), _) = context.comm.all_reduce(OPERATION, own_largest)?;
    let exponent = exponent_above(largest.max(0.0));

    let own_limbs = Vector::<TermLimbs>::zeros(context, totals.len()).and_then(|mut limbs| {
        let bins = terms.numbers::<usize>(0);
        let floats = terms.numbers::<R>(in_entry);
        let limbs_of = add_limbs::<R>(powers_of_two(LIMB_BITS - exponent));
        context.histogram(bins.len(), limbs_in_bin(&bins, &floats, &limbs_of.body), &mut limbs)?;
        Ok(limbs.iter()?.map(halves_of).collect())
    });
    let mut bytes = Vec::new();
    for (total, halves) in totals.iter_mut().zip(context.comm.all_reduce_each(OPERATION, own_limbs)?) {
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
