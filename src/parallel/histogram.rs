//! Reductions into an array whose length is known only at run time.
//!
//! Each worker fills bins of its own from its share of the indices, and the workers' bins are then combined in order.
//! So floats repeat from run to run, as they would not with atomics.

use super::index_set::{IndexSet, Loop, Walk};
use crate::backend::{Device, Work};
use crate::kernel::access::Every;
use crate::kernel::data::Data;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::view::check_index;
use crate::{Context, IndexKernel, Kernel, Reduce, Result, Vector, helper, kernel};

/// What the kernel of a histogram returns: `(bin, value)`, or an array of those.
#[helper]
pub trait Binned: Data + Copy {
    /// The type of the bins.
    type Value: Reduce;
    #[doc(hidden)]
    const PARTS: usize;
    #[doc(hidden)]
    fn part(self, k: usize) -> (usize, Self::Value);
}

#[helper]
impl<T: Reduce> Binned for (usize, T) {
    type Value = T;
    const PARTS: usize = 1;

    fn part(self, _: usize) -> (usize, T) {
        self
    }
}

#[helper]
impl<T: Reduce, const N: usize> Binned for [(usize, T); N] {
    type Value = T;
    const PARTS: usize = N;

    fn part(self, k: usize) -> (usize, T) {
        self[k]
    }
}

#[kernel(index)]
unsafe fn clear_bins<T: Reduce>(row: usize, private: Raw<T>) {
    private.set(row, T::identity());
}

#[kernel(index)]
unsafe fn fill_bins<W: Walk, K, T: Reduce>(
    worker: usize,
    walk: &W,
    body: &K,
    share: [usize; 3],
    private: Raw<T>,
    bins: usize,
) where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    let [calls, batch, workers] = share;
    for start in (worker * batch..calls).step_by(workers * batch) {
        for call in start..calls.min(start + batch) {
            let (first, count) = walk.run(call);
            for step in 0..count {
                let output = body.call(walk.step(first, step));
                for k in 0..K::Output::PARTS {
                    let (bin, value) = output.part(k);
                    check_index(bin, bins);
                    private.set(worker * bins + bin, private.get(worker * bins + bin).combine(value));
                }
            }
        }
    }
}

/// Folds the workers from `kept` on into those before.
#[kernel(index)]
unsafe fn fold_bins<T: Reduce>(row: usize, private: Raw<T>, kept: usize, rows: usize) {
    let mut total = private.get(row);
    for other in (row + kept..rows).step_by(kept) {
        total = total.combine(private.get(other));
    }
    private.set(row, total);
}

#[kernel(index)]
unsafe fn store_bins<T: Reduce>(bin: usize, private: Raw<T>, bins: &Rows<T>) {
    bins.store::<Every>(bin, &private.get(bin));
}

struct Histogram<'a, K, T>(Kernel<'a, K>, &'a mut Vector<T>);

impl<I: Data, K: IndexKernel<I, Output: Binned<Value = T>>, T: Reduce> Loop<I> for Histogram<'_, K, T> {
    type Output = ();

    unsafe fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<()> {
        const PRIVATE_BYTES: usize = 256 << 20;
        let (kernel, table) = (self.0, self.1.table_mut());
        table.check_device(device, "the vector of bins")?;
        let bins = table.len();
        let (most, batch) = if device.gpu_ordinal().is_some() { (1 << 17, 1) } else { (64, work.grain) };
        let workers = (PRIVATE_BYTES / (bins * T::BYTES).max(1)).min(work.count / (8 * batch)).clamp(1, most);
        let private = table.scratch.reserve_as::<T>(workers * bins)?;
        // SAFETY: each worker has `bins` rows of its own, and each call of the other kernels one.
        table.launch(0, !0, 0..bins, |table| unsafe {
            device.run(workers * bins, clear_bins(private))?;
            let fill = fill_bins(walk, &kernel.body, [work.count, batch, workers], private, bins);
            device.run(Work { count: workers, grain: 1 }, fill.labelled(kernel.label))?;
            let mut left = workers;
            while left > 1 {
                let kept = left.div_ceil(64);
                device.run(kept * bins, fold_bins(private, kept * bins, left * bins))?;
                left = kept;
            }
            device.run(bins, store_bins(private, &table.rows()))
        })
    }
}

impl Context {
    /// Calls an index kernel that returns `(bin, value)`, or an array of those, and sets each element of `bins` to the
    /// combination of its values. A bin out of bounds is a fault. It does not wait for a GPU, and floats repeat bit for
    /// bit from run to run.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel(index)]
    /// fn last_digit(i: usize) -> (usize, u32) {
    ///     (i * i % 10, 1)
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut counts = Vector::zeros(&context, 10)?;
    /// context.histogram(100, last_digit(), &mut counts)?;
    /// assert_eq!(counts.to_vec()?, [10, 20, 0, 0, 20, 10, 20, 0, 0, 20]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn histogram<S: IndexSet, K, T: Reduce>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
        bins: &mut Vector<T>,
    ) -> Result<()>
    where
        K: IndexKernel<S::Index, Output: Binned<Value = T>>,
    {
        indices.launch(&self.device, Histogram(kernel, bins))
    }
}
