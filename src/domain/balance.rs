//! Moves the cuts of a decomposition so that its ranks have equal costs, by recursive coordinate bisection.
//!
//! The tree is cut anew from the root down. All nodes of one depth are weighed together, so the number of collective
//! calls grows with the depth of the tree and not with the number of ranks. A rank follows only the nodes in which it has
//! costs, and learns the other cuts at the end.

use super::decomposition::Node;
use super::median::{BINS, Bins, Median, MedianSearch, PASSES};
use super::{Cut, Decomposition};
use crate::error::Result;

/// The fraction of a node's cost that a cut may misplace to be across a side twice as long, which halves its area.
const ERROR_PER_HALVED_AREA: f64 = 0.01;

/// Each node has a histogram along each axis.
pub(super) const BINS_PER_NODE: usize = 3 * BINS;

/// What is to be weighed in one pass.
pub(super) struct Weighing<'a> {
    /// They are right above the `nodes`.
    pub cuts: &'a [Cut],
    pub depth: u32,
    /// The first rank of each node, ascending.
    pub nodes: &'a [u64],
    pub bins: &'a [[Bins; 3]],
}

/// The costs in the bins of each node.
pub(super) struct Histograms {
    pub of_this_rank: Vec<u64>,
    pub of_all_ranks: Vec<u64>,
}

impl Decomposition {
    /// Finds the cuts that give equal costs in a box whose edges have these `lengths`, as far as this rank has costs near them.
    pub(super) fn find_cuts(
        &self,
        lengths: [f64; 3],
        mut weigh: impl FnMut(Weighing<'_>) -> Result<Histograms>,
    ) -> Result<Vec<Option<Cut>>> {
        let mut cuts = self.cuts.to_vec();
        let mut found = vec![None; cuts.len()];
        let mut nodes = vec![self.root()];
        for depth in 0..cuts.len().next_power_of_two().ilog2() {
            nodes.retain(|node| !node.is_leaf());
            let first_ranks: Vec<_> = nodes.iter().map(|node| node.ranks.start as u64).collect();
            let mut searches: Vec<_> =
                nodes.iter().map(|node| [0, 1, 2].map(|axis| MedianSearch::new(node, axis))).collect();
            let mut has_own_cost = Vec::new();
            for pass in 0..PASSES {
                let bins: Vec<_> = searches.iter().map(|along| along.each_ref().map(|search| search.bins)).collect();
                let costs = weigh(Weighing { cuts: &cuts, depth, nodes: &first_ranks, bins: &bins })?;
                // Only the first histograms cover their whole nodes.
                if pass == 0 {
                    let own = costs.of_this_rank.chunks(BINS_PER_NODE);
                    has_own_cost = own.map(|costs| costs.iter().any(|&cost| cost > 0)).collect();
                }
                let all_searches = searches.as_flattened_mut().iter_mut();
                all_searches.zip(costs.of_all_ranks.chunks(BINS)).for_each(|(search, costs)| search.narrow(costs));
            }

            let mut halves = Vec::new();
            for ((node, searches), has_own_cost) in nodes.iter().zip(searches).zip(has_own_cost) {
                if has_own_cost {
                    let cut = best_cut(node, lengths, searches.map(|search| search.best));
                    cuts[node.middle()] = cut;
                    found[node.middle()] = Some(cut);
                    halves.extend([node.below(cut), node.above(cut)]);
                }
            }
            nodes = halves;
        }
        Ok(found)
    }

    /// The next generation, with the cuts that all ranks have found. A node without costs is shared out by volume.
    pub(super) fn with_cuts(&self, lengths: [f64; 3], found: &[Option<Cut>]) -> Self {
        let choose = |node: &Node| found[node.middle()].unwrap_or_else(|| node.even_cut(lengths));
        Self { generation: self.generation + 1, ..Self::from_the_root_down(found.len(), choose) }
    }
}

/// Every axis is tried, since whole planes of a lattice can make the longest side the worst.
fn best_cut(node: &Node, lengths: [f64; 3], medians: [Median; 3]) -> Cut {
    let region = node.region;
    let penalty = |axis: usize| medians[axis].error - ERROR_PER_HALVED_AREA * region.side_length(axis, lengths).log2();
    let axes = (0..3).filter(|&axis| lengths[axis] > 0.0);
    let axis = axes.min_by(|&a, &b| penalty(a).total_cmp(&penalty(b))).unwrap_or(0);
    Cut { axis, at: medians[axis].at.clamp(region.low[axis], region.high[axis]) }
}
