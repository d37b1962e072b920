//! Reductions into an array whose length is known only at run time.
//!
//! Each worker fills bins of its own from its share of the indices, and the workers' bins are then combined in order.
//! So floats repeat from run to run, as they would not with atomics. A GPU needs very many workers, and so has two
//! other ways: `counts` for sums of integers, and `sorted` for other values in many bins. `over_ranks` combines the ranks' bins.

mod counts;
mod over_ranks;
mod sorted;

use super::index_set::IndexSet;
use super::partials::{Workers, fill_histogram};
use super::walk::{Loop, Walk};
use crate::backend::{Device, Work};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::data::Data;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::Vector;
use corpuscle_macros::helper;

/// What the kernel of a histogram returns: `(bin, value)`, or an array of those.
///
/// [`Context::histogram`] has an example.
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

/// The memory for the bins of all workers.
const MOST_PRIVATE_BYTES: usize = 256 << 20;

/// With room for fewer workers than this, a GPU is faster if it sorts.
const FEWEST_WORKERS_ON_GPU: usize = 8192;

/// Chooses enough workers to keep the device busy, but not so many that their bins cost more than they save.
fn choose_workers(device: &Device, work: Work, bytes_per_worker: usize) -> Workers {
    const FEWEST_BATCHES: usize = 8;
    let batch = if device.has_many_resident_calls() { 1 } else { work.grain };
    let with_room = MOST_PRIVATE_BYTES / bytes_per_worker.max(1);
    let with_work = work.count / (FEWEST_BATCHES * batch);
    Workers { runs: work.count, batch, count: with_room.min(with_work).clamp(1, device.resident_calls()) }
}

/// The loop that sorts what a kernel returns into bins.
struct Histogram<'a, K, T> {
    kernel: Kernel<'a, K>,
    bins: &'a mut Vector<T>,
}

impl<I: Data, K: IndexKernel<I, Output: Binned<Value = T>>, T: Reduce> Loop<I> for Histogram<'_, K, T> {
    type Output = ();

    fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<()> {
        let table = self.bins.table_mut();
        table.check_device(device, "the vector of bins")?;
        let bytes = table.len() * T::BYTES;
        if device.runs_in_lockstep() && counts::is_count::<T>() {
            counts::fill(walk, work.count, self.kernel, self.bins)
        } else if device.runs_in_lockstep() && bytes > MOST_PRIVATE_BYTES / FEWEST_WORKERS_ON_GPU {
            sorted::fill(walk, work.count, self.kernel, self.bins)
        } else {
            fill_histogram(walk, self.kernel, choose_workers(device, work, bytes), self.bins)
        }
    }
}

impl Context {
    /// Calls an index kernel that returns `(bin, value)`, or an array of those, and sets each element of `bins` to the
    /// combination of its values. Floats repeat bit for bit from run to run.
    ///
    /// A GPU is fastest with sums of 32-bit or 64-bit integers. If the values are anything else and the bins take over
    /// 32 KiB, it sorts them, and the call waits for that. Otherwise it does not wait.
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
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce), and if `bins` belongs to another context. A bin out of bounds is a fault.
    pub fn histogram<S: IndexSet, K, T: Reduce>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
        bins: &mut Vector<T>,
    ) -> Result<()>
    where
        K: IndexKernel<S::Index, Output: Binned<Value = T>>,
    {
        indices.launch(&self.device, Histogram { kernel, bins })
    }
}
