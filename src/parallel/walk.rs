//! How the calls of a launch share out a set of indices, and the loop that combines what a kernel returns for them.
//!
//! A launch counts its calls from 0. A `Walk` turns the number of a call into a *run* of indices, and a `Loop` says what
//! to do at each of them. So any kind of index set works with any kind of loop.

use super::partials::{ResultSlot, run_into};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::raw::is_on_gpu;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::View;
use corpuscle_macros::{Data, helper, kernel};

/// The indices that one call visits.
#[derive(Data)]
pub struct Run<I> {
    pub first: I,
    pub len: usize,
}

/// A set of indices on the device, cut into one run for each call of a launch.
#[helper]
pub trait Walk: Data {
    type Index: Data + Copy;
    /// Whether each run is one index.
    const IS_SINGLE: bool;
    /// The run of a call.
    fn run(&self, call: usize) -> Run<Self::Index>;
    /// The index that comes this many steps after the first of a run.
    fn step(&self, first: Self::Index, steps: usize) -> Self::Index;
}

/// What to do with a set of indices of type `I`.
pub trait Loop<I> {
    type Output;
    /// Launches the loop. `work` counts the walk's runs.
    fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<Self::Output>;
}

/// The walk over consecutive indices.
#[derive(Data)]
pub(super) struct Counting {
    pub first: usize,
}

#[helper]
impl Walk for Counting {
    type Index = usize;
    const IS_SINGLE: bool = true;

    fn run(&self, call: usize) -> Run<usize> {
        Run { first: self.first + call, len: 1 }
    }

    fn step(&self, first: usize, _: usize) -> usize {
        first
    }
}

/// The walk over a list of indices.
#[helper]
impl Walk for View<usize> {
    type Index = usize;
    const IS_SINGLE: bool = true;

    fn run(&self, call: usize) -> Run<usize> {
        Run { first: self.at(call), len: 1 }
    }

    fn step(&self, first: usize, _: usize) -> usize {
        first
    }
}

/// The indices that a GPU thread visits before it combines their results, so that their loads are in flight together.
const BATCH: usize = 4;

/// Combines what `body` returns for the indices of one run.
#[kernel(index)]
fn fold<W: Walk, K: IndexKernel<W::Index, Output: Reduce>>(call: usize, walk: &W, body: &K) -> K::Output {
    let Run { first, len } = walk.run(call);
    let mut total = K::Output::identity();
    if W::IS_SINGLE {
        total = body.call(first);
    } else if is_on_gpu() {
        for start in (0..len as u32).step_by(BATCH) {
            let mut outputs = [K::Output::identity(); BATCH];
            for k in 0..BATCH {
                if start + (k as u32) < len as u32 {
                    outputs[k] = body.call(walk.step(first, start as usize + k));
                }
            }
            for k in 0..BATCH {
                total = total.combine(outputs[k]);
            }
        }
    } else if const { 0 < K::Output::BYTES && K::Output::BYTES <= 16 } {
        // Each sum waits for the last, so a CPU adds two small results to each other first.
        for pair in 0..len / 2 {
            let even = body.call(walk.step(first, 2 * pair));
            let odd = body.call(walk.step(first, 2 * pair + 1));
            total = total.combine(even.combine(odd));
        }
        if len % 2 == 1 {
            total = total.combine(body.call(walk.step(first, len - 1)));
        }
    } else {
        for k in 0..len {
            total = total.combine(body.call(walk.step(first, k)));
        }
    }
    total
}

/// The loop that calls a kernel for each index, and combines the results.
pub(super) struct Fold<'a, K, T: 'static> {
    pub kernel: Kernel<'a, K>,
    /// With a slot, the result goes there and the host does not wait for it.
    pub slot: Option<ResultSlot<T>>,
}

impl<'a, K, T> Fold<'a, K, T> {
    /// The fold that returns its result.
    pub fn to_host(kernel: Kernel<'a, K>) -> Self {
        Self { kernel, slot: None }
    }
}

impl<I: Data, K: IndexKernel<I, Output = T>, T: Reduce> Loop<I> for Fold<'_, K, T> {
    type Output = T;

    fn over<W: Walk<Index = I>>(self, device: &Device, work: Work, walk: &W) -> Result<T> {
        let each_run = fold(walk, &self.kernel.body).labelled(self.kernel.label);
        run_into(device, work, each_run, self.slot)
    }
}
