//! Adds up costs on the device and over the ranks, in the search for new cuts.

use super::descent::{along, descend};
use super::median::{BINS, Bins};
use super::{Cut, Decomposition};
use crate::backend::Work;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Atomic, Buffer, View};
use corpuscle_macros::kernel;

/// Costs are scaled to integers with this sum, which add up to the same in any order and cannot overflow.
const SCALED_TOTAL: f64 = 1e18;

/// This rank's histogram of costs for every node at one depth, while the containers add to it.
pub(crate) struct CostHistogram<'a> {
    context: &'a Context,
    cuts: &'a View<Cut>,
    depth: u32,
    node_bins: &'a View<Bins>,
    /// `BINS` scaled costs for each node.
    sums: &'a Atomic<u64>,
    scale: f64,
}

#[kernel(index)]
fn weigh<K: IndexKernel<Output = ([i64; 3], f64)>>(
    item: usize,
    load: &K,
    cuts: &View<Cut>,
    depth: u32,
    node_bins: &View<Bins>,
    sums: &Atomic<u64>,
    scale: f64,
) {
    let (coordinate, cost) = load.call(item);
    let node = descend(cuts, coordinate, depth).path as usize;
    let bins = node_bins.at(node);
    // A coordinate below the first bin wraps around to a bin far beyond the last.
    let bin = (along(coordinate, bins.axis) - bins.low) as usize / bins.width as usize;
    if bin < BINS {
        sums.add(node * BINS + bin, (cost * scale) as u64);
    }
}

impl CostHistogram<'_> {
    /// Adds `count` items, for each of which the kernel returns a coordinate and a cost.
    pub fn add<K: IndexKernel<Output = ([i64; 3], f64)>>(&self, count: usize, load: Kernel<'_, K>) -> Result<()> {
        let &Self { context, cuts, depth, node_bins, sums, scale } = self;
        context.device.run(Work::heavy(count), weigh(&load.body, cuts, depth, node_bins, sums, scale))
    }
}

/// Returns a decomposition that shares out `total_cost` equally, in a box whose edges have these `lengths`.
/// `add_costs` adds this rank's costs to a histogram, and is called once for each pass of the search.
///
/// Collective.
pub(crate) fn rebalanced(
    context: &Context,
    old: &Decomposition,
    lengths: [f64; 3],
    total_cost: f64,
    mut add_costs: impl FnMut(&CostHistogram<'_>) -> Result<()>,
) -> Result<Decomposition> {
    let mut cuts_on_device = Buffer::new(&context.device);
    let mut bins_on_device = Buffer::new(&context.device);
    let mut sums = Buffer::new(&context.device);
    let mut local_costs = |cuts: &[Cut], depth: u32, node_bins: &[Bins]| {
        cuts_on_device.upload(cuts)?;
        bins_on_device.upload(node_bins)?;
        add_costs(&CostHistogram {
            context,
            cuts: &cuts_on_device.view(),
            depth,
            node_bins: &bins_on_device.view(),
            sums: &*sums.atomic_zeros(node_bins.len() * BINS)?,
            scale: SCALED_TOTAL / total_cost,
        })?;
        sums.download()
    };
    // A rank that fails still takes part in the sum, which tells the others.
    old.balanced(lengths, |cuts, depth, bins| {
        context.comm.all_reduce_each("a balancing", local_costs(cuts, depth, bins))
    })
}
