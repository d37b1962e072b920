//! What an index kernel can be launched over, and those launches.

use crate::backend::{Device, PARTIAL_RESULTS, Side, Work};
use crate::error::require;
use crate::kernel::access::Every;
use crate::kernel::data::Data;
use crate::kernel::raw::{Raw, Rows, is_on_gpu};
use crate::{Aggregate, Context, IndexKernel, Kernel, Reduce, Result, Vector, helper, kernel};
use corpuscle_macros::Data;
use std::ops::Range;

/// The indices of a launch: a count or a `Range<usize>`; a list of indices, as `&Vector<usize>`; or [`Indices`], or an
/// array of `Range<i64>`, whose kernel takes `[i64; D]`.
///
/// [`Indices`]: crate::Indices
pub trait IndexSet {
    /// The type of the kernel's first parameter.
    type Index: Data + Copy;
    #[doc(hidden)]
    fn launch<L: Loop<Self::Index>>(self, device: &Device, launch: L) -> Result<L::Output>;
}

/// The calls that a GPU thread makes before it combines their results, so that their loads are in flight together.
const BATCH: usize = 4;

/// An index set on the device, as runs of indices. One call of a launch takes one run.
#[helper]
pub trait Walk: Data {
    type Index: Data + Copy;
    /// Whether each run is one index.
    const IS_SINGLE: bool;
    /// The first index of a run, and the number in it.
    unsafe fn run(&self, call: usize) -> (Self::Index, usize);
    fn step(&self, first: Self::Index, steps: usize) -> Self::Index;
}

/// What to do with an index set.
pub trait Loop<I> {
    type Output;
    /// # Safety
    /// `work` must count the walk's runs.
    unsafe fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<Self::Output>;
}

#[derive(Data)]
struct Counting {
    first: usize,
}

#[helper]
impl Walk for Counting {
    type Index = usize;
    const IS_SINGLE: bool = true;

    unsafe fn run(&self, call: usize) -> (usize, usize) {
        (self.first + call, 1)
    }

    fn step(&self, first: usize, _: usize) -> usize {
        first
    }
}

#[derive(Data)]
struct Listed {
    indices: Raw<usize>,
}

#[helper]
impl Walk for Listed {
    type Index = usize;
    const IS_SINGLE: bool = true;

    unsafe fn run(&self, call: usize) -> (usize, usize) {
        (self.indices.get(call), 1)
    }

    fn step(&self, first: usize, _: usize) -> usize {
        first
    }
}

impl IndexSet for usize {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        (0..self).launch(device, launch)
    }
}

impl IndexSet for Range<usize> {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        require!(self.len() <= isize::MAX as usize, "the range {self:?} has more than 2^63 indices");
        // SAFETY: this walk reads no memory.
        unsafe { launch.over(device, self.len().into(), &Counting { first: self.start }) }
    }
}

impl IndexSet for &Vector<usize> {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        let (indices, count) = self.index_list(device)?;
        // SAFETY: the list is current on the device, and stays borrowed.
        unsafe { launch.over(device, count.into(), &Listed { indices }) }
    }
}

impl Vector<usize> {
    /// The indices on the device, and their number.
    pub(crate) fn index_list(&self, device: &Device) -> Result<(Raw<usize>, usize)> {
        let mut table = self.table();
        table.check_device(device, "the index list")?;
        table.read(Side::Device, 1).map(|()| (table.raw(0), table.len()))
    }
}

#[kernel(index)]
unsafe fn fold<W: Walk, K: IndexKernel<W::Index, Output: Reduce>>(call: usize, walk: &W, body: &K) -> K::Output {
    let (first, count) = walk.run(call);
    let mut total = K::Output::identity();
    if W::IS_SINGLE {
        total = body.call(first);
    } else if is_on_gpu() {
        for start in (0..count as u32).step_by(BATCH) {
            let mut outputs = [K::Output::identity(); BATCH];
            for k in 0..BATCH {
                if start + (k as u32) < count as u32 {
                    outputs[k] = body.call(walk.step(first, start as usize + k));
                }
            }
            for k in 0..BATCH {
                total = total.combine(outputs[k]);
            }
        }
    } else if const { 0 < K::Output::BYTES && K::Output::BYTES <= 16 } {
        // Each sum waits for the last, so a CPU adds two results to each other first.
        for pair in 0..count / 2 {
            total =
                total.combine(body.call(walk.step(first, 2 * pair)).combine(body.call(walk.step(first, 2 * pair + 1))));
        }
        if count % 2 == 1 {
            total = total.combine(body.call(walk.step(first, count - 1)));
        }
    } else {
        for k in 0..count {
            total = total.combine(body.call(walk.step(first, k)));
        }
    }
    total
}

/// Room on the device for a result that stays there. Only `Vector::receive` makes one.
pub(crate) struct Kept<T: 'static>(Raw<T>);

/// The loop that calls a kernel for each index, and combines the results.
pub(crate) struct Fold<'a, K, T: 'static>(pub Kernel<'a, K>, pub Option<Kept<T>>);

impl<I: Data, K: IndexKernel<I, Output = T>, T: Reduce> Loop<I> for Fold<'_, K, T> {
    type Output = T;

    unsafe fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<T> {
        let Self(kernel, kept) = self;
        // SAFETY: the caller's promise, and that of `Kept`.
        unsafe { device.run_keeping(work, fold(walk, &kernel.body).labelled(kernel.label), kept.map(|kept| kept.0)) }
    }
}

#[kernel(index)]
unsafe fn store_result<T: Reduce>(_: usize, result: Raw<T>, target: &Rows<T>, row: usize) {
    target.store::<Every>(row, &result.get(0));
}

impl<T: Reduce> Vector<T> {
    /// Replaces one element with the result that `reduce` keeps on the device.
    pub(crate) fn receive(
        &mut self,
        device: &Device,
        index: usize,
        reduce: impl FnOnce(Kept<T>) -> Result<T>,
    ) -> Result<()> {
        let table = self.table_mut();
        table.check_device(device, "the vector for the result")?;
        table.check_index(index)?;
        let kept = table.scratch.reserve_as(PARTIAL_RESULTS)?;
        table.launch(0, !0, index..index + 1, |table| {
            reduce(Kept(kept))?;
            let rows = table.rows();
            // SAFETY: the reduction left its result there, and the index was checked.
            device.run(1, unsafe { store_result(kept, &rows, index) })
        })
    }
}

impl Context {
    /// Calls an index kernel for each index, on this rank's device. It does not wait for a GPU.
    pub fn for_each<S: IndexSet, K: IndexKernel<S::Index, Output = ()>>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.reduce(indices, kernel)
    }

    /// Calls an index kernel for each index, and combines the results. Floats repeat bit for bit from run to run.
    ///
    /// ```
    /// use corpuscle::{Config, Max, kernel};
    ///
    /// #[kernel(index)]
    /// fn area([i, j]: [i64; 2]) -> (u64, Max<i64>) {
    ///     (1, Max(i * j))
    /// }
    ///
    /// assert_eq!(Config::new().local()?.reduce([-4..4, 0..3], area())?, (24, Max(6)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "parallel_reduce")]
    pub fn reduce<S: IndexSet, K>(&self, indices: S, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<S::Index, Output: Reduce>,
    {
        indices.launch(&self.device, Fold(kernel, None))
    }

    /// [`reduce`](Self::reduce) into `results[at]` on the device, for the next kernel to read. It does not wait for a
    /// GPU.
    pub fn reduce_into<S: IndexSet, K>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()>
    where
        K: IndexKernel<S::Index, Output: Reduce>,
    {
        results.receive(&self.device, at, |kept| indices.launch(&self.device, Fold(kernel, Some(kept))))
    }
}
