//! Finds the weighted median of each node's costs along one axis, without sorting or gathering them.
//!
//! The ranks add up a histogram of the costs in each node. The bin that the median falls in becomes the range of the
//! next histogram, and so on. The cut then goes in the middle of the empty space beside the last bin.

use super::decomposition::Node;
use corpuscle_macros::Aggregate;

pub(super) const BINS: usize = 64;
/// Each pass narrows the search to one bin of the pass before, so together they resolve 2^-24 of a node's side.
pub(super) const PASSES: usize = 4;

/// The histogram in which a node's cut is sought: `BINS` bins of `width`, from `low` on.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Bins {
    pub low: i64,
    pub width: i64,
}

impl Bins {
    fn lower_edge(&self, bin: usize) -> i64 {
        self.low + bin as i64 * self.width
    }

    /// Finer bins that cover one of these.
    fn inside(&self, bin: usize) -> Self {
        Self { low: self.lower_edge(bin), width: (self.width + BINS as i64 - 1) / BINS as i64 }
    }
}

/// The best place for a node's cut along one axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Median {
    pub at: i64,
    /// The fraction of the node's cost that a cut there puts on the wrong side.
    pub error: f64,
}

/// What the passes so far have found out about one node, along one axis.
pub(super) struct MedianSearch {
    /// Those of the next pass.
    pub bins: Bins,
    /// The node's ranks, and how many of them are below the cut.
    ranks: usize,
    ranks_below: usize,
    /// `None` before the first pass.
    total_cost: Option<u64>,
    /// How much of the cost in `bins` belongs below the cut.
    wanted_below: u64,
    /// From here up to `bins` there is no cost.
    gap_start: i64,
    /// From `bins` up to here there is no cost.
    gap_end: i64,
    pub best: Median,
}

impl MedianSearch {
    pub fn new(node: &Node, axis: usize) -> Self {
        let region = node.region;
        Self {
            bins: Bins { low: region.low[axis], width: region.width(axis) / BINS as i64 + 1 },
            ranks: node.ranks.len(),
            ranks_below: node.ranks_below_cut(),
            total_cost: None,
            wanted_below: 0,
            gap_start: region.low[axis],
            gap_end: region.high[axis],
            best: Median::default(),
        }
    }

    /// Shares out the node's cost in proportion to the ranks on each side of the cut.
    fn set_total_cost(&mut self, total_cost: u64) {
        self.total_cost = Some(total_cost);
        self.wanted_below = (u128::from(total_cost) * self.ranks_below as u128 / self.ranks as u128) as u64;
    }

    /// Moves on to the bin that contains the median, given the cost in each.
    pub fn narrow(&mut self, costs: &[u64]) {
        if self.total_cost.is_none() {
            self.set_total_cost(costs.iter().sum());
        }
        let bins = self.bins;
        let mut bin = 0;
        while bin < BINS - 1 && costs[bin] <= self.wanted_below {
            self.wanted_below -= costs[bin];
            bin += 1;
        }
        if let Some(previous) = (0..bin).rfind(|&other| costs[other] > 0) {
            self.gap_start = bins.lower_edge(previous + 1);
        }
        if let Some(next) = (bin + 1..BINS).find(|&other| costs[other] > 0) {
            self.gap_end = bins.lower_edge(next);
        }
        self.best = self.cut_beside(bin, costs[bin]);
        self.bins = bins.inside(bin);
    }

    /// The better of the cuts on the two sides of a bin. It keeps its distance, since a cut that touched a plane of a
    /// lattice would lose the whole plane to the other rank as soon as the particles move.
    fn cut_beside(&self, bin: usize, cost: u64) -> Median {
        let fraction = |misplaced: u64| misplaced as f64 / self.total_cost.unwrap_or(0).max(1) as f64;
        let is_mostly_below = 2 * self.wanted_below > cost;
        if is_mostly_below {
            let at = self.bins.lower_edge(bin + 1).midpoint(self.gap_end);
            Median { at, error: fraction(cost.abs_diff(self.wanted_below)) }
        } else {
            let at = self.bins.lower_edge(bin).midpoint(self.gap_start);
            Median { at, error: fraction(self.wanted_below) }
        }
    }
}
