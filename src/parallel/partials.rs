//! The partial results that reductions keep on the device: a result that stays there, the terms of an exact sum, and the
//! private bins of a histogram.
//!
//! Their type changes from launch to launch, and a steady step must not allocate. So they lie in buffers of bytes, which
//! the kernels here reach without checks.

#![allow(unsafe_code)]

use super::Binned;
use super::walk::{Run, Walk};
use crate::backend::{Device, PARTIAL_RESULTS, Plain, Work};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::fault::check_index;
use crate::kernel::masks::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::{Number, Real};
use crate::storage::{Buffer, Lent, Table, Vector, View, ViewBounds};
use corpuscle_macros::{Data, kernel};
use std::any::TypeId;
use std::sync::Arc;

/// Room on the device for a result that stays there. Only `reduce_into` makes one.
pub(super) struct ResultSlot<T: 'static>(Raw<T>);

/// `Device::run`, but with a slot it leaves the result there and does not wait.
pub(super) fn run_into<K: IndexKernel<Output: Reduce>>(
    device: &Device,
    work: Work,
    kernel: Kernel<'_, K>,
    slot: Option<ResultSlot<K::Output>>,
) -> Result<K::Output> {
    // SAFETY: a slot has `PARTIAL_RESULTS` rows, in the scratch of a vector that `reduce_into` has borrowed mutably.
    unsafe { device.run_keeping(work, kernel, slot.map(|slot| slot.0)) }
}

#[kernel(index)]
unsafe fn store_result<T: Reduce>(_: usize, result: Raw<T>, target: &Rows<T>, row: usize) {
    target.store::<Every>(row, &result.get(0));
}

/// Replaces `results[index]` with what `reduce` leaves in the slot that it is given.
pub(super) fn reduce_into<T: Reduce>(
    device: &Device,
    results: &mut Vector<T>,
    index: usize,
    reduce: impl FnOnce(ResultSlot<T>) -> Result<T>,
) -> Result<()> {
    let table = results.table_mut();
    table.check_device(device, "the vector for the result")?;
    table.check_index(index)?;
    let slot = table.scratch.reserve_as(PARTIAL_RESULTS)?;
    table.launch(0, !0, index..index + 1, |table| {
        reduce(ResultSlot(slot))?;
        let rows = table.rows();
        // SAFETY: the reduction has left its result in row 0, and the index was checked.
        device.run(1, unsafe { store_result(slot, &rows, index) })
    })
}

#[kernel(index)]
unsafe fn record<K: IndexKernel<Output: Reduce>>(index: usize, body: &K, terms: Raw<K::Output>) -> K::Output {
    let term = body.call(index);
    terms.set(index, term);
    term
}

#[kernel(index)]
fn without_result<K: IndexKernel>(index: usize, body: &K) {
    body.call(index);
}

#[kernel(index)]
fn each_term<K: IndexKernel<R, Output: Reduce>, R: Real>(index: usize, body: &K, terms: &View<R>) -> K::Output {
    body.call(terms.at(index))
}

/// What each call of a launch has returned, or each of its blocks.
pub(super) struct Terms {
    bytes: Buffer<u8>,
    count: usize,
    /// What `record` has left there, unless something else has followed.
    recorded: Option<Recorded>,
}

#[derive(Clone, Copy)]
struct Recorded {
    planes: Planes,
    term_type: TypeId,
    term_bytes: usize,
}

impl Terms {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { bytes: Buffer::new(device), count: 0, recorded: None }
    }

    pub fn device(&self) -> &Device {
        &self.bytes.device
    }

    /// `Device::run`, which also keeps what each call returns.
    pub fn record<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.record_by(work, &kernel, |device, recording| device.run_with(work, recording, Plain))
    }

    /// A `record` of terms that are not meant to be combined.
    pub fn record_only<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<()> {
        self.record_by(work, &kernel, |device, recording| {
            device.run_with(work, without_result(&recording.body).labelled(recording.label), Plain)
        })
    }

    /// `launch` runs its kernel over the work.
    fn record_by<K: IndexKernel<Output: Reduce>, T>(
        &mut self,
        work: Work,
        kernel: &Kernel<'_, K>,
        launch: impl FnOnce(&Device, Kernel<'_, record<K>>) -> Result<T>,
    ) -> Result<T> {
        self.recorded = None;
        let terms = self.bytes.reserve_as(work.count)?;
        self.count = work.count;
        // SAFETY: each call has a row of its own.
        let recording = unsafe { record(&kernel.body, terms) };
        let outcome = launch(self.device(), recording.labelled(kernel.label))?;
        let term_type = TypeId::of::<K::Output>();
        self.recorded = Some(Recorded { planes: terms.planes, term_type, term_bytes: K::Output::BYTES });
        Ok(outcome)
    }

    /// Starts a launch on a GPU, and keeps the total of each block.
    pub fn record_blocks<K: IndexKernel<Output: Reduce>>(&mut self, work: Work, kernel: Kernel<'_, K>) -> Result<()> {
        self.recorded = None;
        let totals = self.bytes.reserve_as(PARTIAL_RESULTS)?;
        // SAFETY: the buffer has those rows, and is borrowed mutably.
        self.count = unsafe { self.device().start_blocks(work, &kernel, totals) }?;
        Ok(())
    }

    /// Follows `record_blocks`, and starts to store the total of all blocks in a table of `T`s.
    pub fn store_total<T: Reduce>(&mut self, table: &mut Table, index: usize) -> Result<()> {
        assert!(index < table.len() && table.device.id == self.device().id);
        let totals = self.bytes.reserve_as::<T>(PARTIAL_RESULTS)?;
        // SAFETY: the buffer has those rows, and the table has the index. Both are borrowed mutably.
        unsafe {
            self.device().combine_blocks(totals, self.count)?;
            self.device().run(1, store_result(totals, &table.rows(), index))
        }
    }

    /// Lends what `record` has kept, which must be of this type.
    pub fn view<T: Aggregate>(&self) -> Lent<'_, View<T>> {
        let recorded = self.recorded.filter(|recorded| recorded.term_type == TypeId::of::<T>());
        // SAFETY: `record` has written that many values of this type.
        unsafe { self.view_of(recorded.expect("such terms have been recorded").planes) }
    }

    /// Lends one number of each term that `record` has kept. The scalars before it take `offset` bytes.
    pub fn numbers<N: Number>(&self, offset: usize) -> Lent<'_, View<N>> {
        let recorded = self.recorded.filter(|recorded| offset + N::BYTES <= recorded.term_bytes);
        // SAFETY: the plane lies within the buffer and has `count` rows, and any bits are a number.
        unsafe { self.view_of(recorded.expect("such terms have been recorded").planes.after(offset)) }
    }

    /// # Safety
    /// The planes must lie in the buffer, and have `count` values of this type.
    unsafe fn view_of<T: Aggregate>(&self, planes: Planes) -> Lent<'_, View<T>> {
        // SAFETY: the caller's promise, and writing the buffer takes `&mut self`.
        Lent::new(unsafe { View::new(Rows::within(planes), ViewBounds::new(self.count, self.device().id)) })
    }

    /// Calls a kernel with one float of each term, as `numbers` has them, and combines the results.
    pub fn reduce_floats<R: Real, K>(&self, offset: usize, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<R, Output: Reduce>,
    {
        self.device().run(self.count, each_term(&kernel.body, &self.numbers(offset)).labelled(kernel.label))
    }
}

/// How the workers of a histogram share the runs of a walk: they take turns, a batch at a time.
#[derive(Clone, Copy, Data)]
pub(super) struct Workers {
    pub runs: usize,
    pub batch: usize,
    pub count: usize,
}

#[kernel(index)]
unsafe fn clear_bins<T: Reduce>(row: usize, private: Raw<T>) {
    private.set(row, T::identity());
}

/// `private` has the bins of worker 0, then those of worker 1, and so on.
#[kernel(index)]
unsafe fn fill_bins<W: Walk, K, T: Reduce>(
    worker: usize,
    walk: &W,
    body: &K,
    workers: Workers,
    private: Raw<T>,
    bins: usize,
) where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    for start in (worker * workers.batch..workers.runs).step_by(workers.count * workers.batch) {
        for call in start..workers.runs.min(start + workers.batch) {
            let Run { first, len } = walk.run(call);
            for step in 0..len {
                let output = body.call(walk.step(first, step));
                for k in 0..K::Output::PARTS {
                    let (bin, value) = output.part(k);
                    check_index(bin, bins);
                    let row = worker * bins + bin;
                    private.set(row, private.get(row).combine(value));
                }
            }
        }
    }
}

/// Folds the rows from `kept` on into those before.
#[kernel(index)]
unsafe fn fold_bins<T: Reduce>(row: usize, private: Raw<T>, kept: usize, rows: usize) {
    let mut total = private.get(row);
    for other in (row + kept..rows).step_by(kept) {
        total = total.combine(private.get(other));
    }
    private.set(row, total);
}

#[kernel(index)]
pub(super) unsafe fn store_bins<T: Reduce>(bin: usize, private: Raw<T>, bins: &Rows<T>) {
    bins.store::<Every>(bin, &private.get(bin));
}

/// Has each worker fill bins of its own, and sets `result` to their combination.
pub(super) fn fill_histogram<W: Walk, K, T: Reduce>(
    walk: &W,
    kernel: Kernel<'_, K>,
    workers: Workers,
    result: &mut Vector<T>,
) -> Result<()>
where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    /// Each round of folding leaves one worker in this many.
    const FAN_IN: usize = 64;
    assert!(workers.count > 0);
    let table = result.table_mut();
    let bins = table.len();
    let private = table.scratch.reserve_as::<T>(workers.count * bins)?;
    // SAFETY: each worker has `bins` rows of its own, and each call of the other kernels writes only its own row.
    table.launch(0, !0, 0..bins, |table| unsafe {
        let device = &table.device;
        device.run(workers.count * bins, clear_bins(private))?;
        let fill = fill_bins(walk, &kernel.body, workers, private, bins).labelled(kernel.label);
        device.run(Work { count: workers.count, grain: 1 }, fill)?;
        let mut left = workers.count;
        while left > 1 {
            let kept = left.div_ceil(FAN_IN);
            device.run(kept * bins, fold_bins(private, kept * bins, left * bins))?;
            left = kept;
        }
        device.run(bins, store_bins(private, &table.rows()))
    })
}
