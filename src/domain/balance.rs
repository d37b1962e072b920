//! Moves the cuts of a decomposition so that its ranks have equal costs, by recursive coordinate bisection.
//!
//! The tree is cut anew from the root down. All nodes of one depth are weighed together, so the number of collective
//! calls grows with the depth of the tree and not with the number of ranks.

use super::decomposition::Node;
use super::median::{Bins, medians};
use super::{Cut, Decomposition};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;

/// The fraction of a node's cost that a cut may misplace to be across a side twice as long, which halves its area.
const ERROR_PER_HALVED_AREA: f64 = 0.01;

/// A possible cut of a node. The one with the lowest penalty is taken.
#[derive(Clone, Copy)]
struct PossibleCut {
    cut: Cut,
    penalty: f64,
}

impl Decomposition {
    /// Returns the next generation, with equal costs in a box whose edges have these `lengths`.
    ///
    /// `weigh` gets the cuts so far, a depth, and the bins of each node at that depth, in the order of their paths from
    /// the root. It returns the cost in each bin, summed over all ranks.
    pub(super) fn balanced(
        &self,
        lengths: [f64; 3],
        mut weigh: impl FnMut(&[Cut], u32, &[Bins]) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        let mut cuts = self.cuts.to_vec();
        let mut nodes = vec![self.root()];
        let levels = cuts.len().next_power_of_two().ilog2();
        for depth in 0..levels {
            let chosen = best_cuts(&nodes, lengths, |bins| weigh(&cuts, depth, bins))?;
            let mut halves = Vec::with_capacity(2 * nodes.len());
            for (node, cut) in nodes.iter().zip(chosen) {
                if !node.is_leaf() {
                    cuts[node.middle()] = cut;
                }
                // A leaf splits too, into no rank and one, so that a node's index stays its path.
                halves.extend([node.below(cut), node.above(cut)]);
            }
            nodes = halves;
        }
        Ok(Self { cuts: cuts.into(), generation: self.generation + 1 })
    }
}

/// The cut of each node. Every axis is tried, since whole planes of a lattice can make the longest side the worst.
fn best_cuts(
    nodes: &[Node],
    lengths: [f64; 3],
    mut weigh: impl FnMut(&[Bins]) -> Result<Vec<u64>>,
) -> Result<Vec<Cut>> {
    let mut best = vec![PossibleCut { cut: Cut::zero(), penalty: f64::INFINITY }; nodes.len()];
    for axis in (0..3).filter(|&axis| lengths[axis] > 0.0) {
        for (number, median) in medians(nodes, axis, &mut weigh)?.into_iter().enumerate() {
            let region = nodes[number].region;
            let penalty = median.error - ERROR_PER_HALVED_AREA * region.side_length(axis, lengths).log2();
            if penalty < best[number].penalty {
                let at = median.at.clamp(region.low[axis], region.high[axis]);
                best[number] = PossibleCut { cut: Cut { axis, at }, penalty };
            }
        }
    }
    Ok(best.iter().map(|candidate| candidate.cut).collect())
}
