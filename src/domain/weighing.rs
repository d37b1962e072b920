//! Adds up costs on the device and over the ranks, in the search for new cuts.

use super::balance::{BINS_PER_NODE, Histograms, Weighing};
use super::descent::descend;
use super::median::{BINS, Bins};
use super::{Cut, Decomposition};
use crate::backend::Work;
use crate::comm::KeyedCounts;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::Max;
use crate::parallel::lower_bound;
use crate::storage::{Atomic, Buffer, View};
use corpuscle_macros::kernel;

const OPERATION: &str = "a balancing";

/// Costs are scaled to integers with this sum, which add up to the same in any order and cannot overflow.
const SCALED_TOTAL: f64 = 1e18;

/// This rank's histograms of costs for its nodes at one depth, while the containers add to them.
pub(crate) struct CostHistogram<'a> {
    context: &'a Context,
    cuts: &'a View<Cut>,
    depth: u32,
    nodes: &'a View<u64>,
    node_bins: &'a View<[Bins; 3]>,
    /// `BINS_PER_NODE` scaled costs for each node.
    sums: &'a Atomic<u64>,
    scale: f64,
}

#[kernel(index)]
fn weigh<K: IndexKernel<Output = ([i64; 3], f64)>>(
    item: usize,
    load: &K,
    cuts: &View<Cut>,
    depth: u32,
    nodes: &View<u64>,
    node_bins: &View<[Bins; 3]>,
    sums: &Atomic<u64>,
    scale: f64,
) {
    let (coordinate, cost) = load.call(item);
    let first_rank = descend(cuts, coordinate, depth) as u64;
    let node = lower_bound(nodes, first_rank);
    if node == nodes.len() || nodes.at(node) != first_rank {
        return;
    }
    let bins = node_bins.at(node);
    for axis in 0..3 {
        // A coordinate below the first bin wraps around to a bin far beyond the last.
        let bin = (coordinate[axis] - bins[axis].low) as usize / bins[axis].width as usize;
        if bin < BINS {
            sums.add(node * BINS_PER_NODE + axis * BINS + bin, (cost * scale) as u64);
        }
    }
}

impl CostHistogram<'_> {
    /// Adds `count` items, for each of which the kernel returns a coordinate and a cost.
    pub fn add<K: IndexKernel<Output = ([i64; 3], f64)>>(&self, count: usize, load: Kernel<'_, K>) -> Result<()> {
        let &Self { context, cuts, depth, nodes, node_bins, sums, scale } = self;
        context.device.run(Work::heavy(count), weigh(&load.body, cuts, depth, nodes, node_bins, sums, scale))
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
    let mut nodes_on_device = Buffer::new(&context.device);
    let mut bins_on_device = Buffer::new(&context.device);
    let mut sums = Buffer::new(&context.device);
    let mut uploaded_depth = None;
    let mut own_costs = |weighing: &Weighing<'_>| {
        if uploaded_depth.replace(weighing.depth) != Some(weighing.depth) {
            cuts_on_device.upload(weighing.cuts)?;
            nodes_on_device.upload(weighing.nodes)?;
        }
        bins_on_device.upload(weighing.bins)?;
        add_costs(&CostHistogram {
            context,
            cuts: &cuts_on_device.view(),
            depth: weighing.depth,
            nodes: &nodes_on_device.view(),
            node_bins: &bins_on_device.view(),
            sums: &*sums.atomic_zeros(weighing.nodes.len() * BINS_PER_NODE)?,
            scale: SCALED_TOTAL / total_cost,
        })?;
        sums.download()
    };

    // A rank that fails goes on without costs, and tells the others at the end.
    let mut outcome = Ok(());
    let found = old.find_cuts(lengths, |weighing| {
        let of_this_rank = outcome.clone().and_then(|()| own_costs(&weighing)).unwrap_or_else(|cause| {
            outcome = Err(cause);
            vec![0; weighing.nodes.len() * BINS_PER_NODE]
        });
        let keys = weighing.nodes.iter().map(|&first_rank| first_rank as usize);
        let own: KeyedCounts = keys.clone().zip(of_this_rank.chunks(BINS_PER_NODE).map(Vec::from)).collect();
        let totals = context.comm.sum_by_key(OPERATION, BINS_PER_NODE, own)?;
        Ok(Histograms { of_this_rank, of_all_ranks: keys.flat_map(|key| &totals[&key]).copied().collect() })
    })?;
    Ok(old.with_cuts(lengths, &share_cuts(context, outcome.map(|()| found))?))
}

/// Gives every rank the cuts that any has found. Those that have found the same one agree on it.
///
/// Collective.
fn share_cuts(context: &Context, own: Result<Vec<Option<Cut>>>) -> Result<Vec<Option<Cut>>> {
    let encode = |cut: Option<Cut>| Max(cut.map_or(-1, |cut| 3 * cut.at + cut.axis as i64));
    let decode = |Max(code): Max<i64>| (code >= 0).then_some(Cut { axis: code as usize % 3, at: code / 3 });
    let all = context.comm.all_reduce_each(OPERATION, own.map(|cuts| cuts.into_iter().map(encode).collect()))?;
    Ok(all.into_iter().map(decode).collect())
}
