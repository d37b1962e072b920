//! Ranks own boxes of the fixed-point coordinate: the leaves of a k-d tree.
//!
//! A node is a range of ranks, which splits in the middle, so the tree's shape follows from the number of ranks and
//! only the cuts are stored. Each rank but 0 is the first of the upper half of exactly one node, and that node's cut is
//! stored at its index.

use super::{Cut, Region};
use crate::kernel::aggregate::Aggregate;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decomposition {
    /// One for each rank; the first is unused.
    pub cuts: Arc<[Cut]>,
    /// How often it has been balanced. Of two containers that meet, the one with the lower takes the other's cuts.
    pub generation: u64,
}

/// Some ranks, and the region that they own together.
pub(super) struct Node {
    pub ranks: Range<usize>,
    pub region: Region,
}

impl Node {
    pub fn root(ranks: usize) -> Self {
        Self { ranks: 0..ranks, region: Region::WHOLE }
    }

    pub fn is_leaf(&self) -> bool {
        self.ranks.len() <= 1
    }

    pub fn ranks_below_cut(&self) -> usize {
        self.ranks.len() / 2
    }

    /// The first rank of the upper half, which is also the index of the node's cut.
    pub fn middle(&self) -> usize {
        self.ranks.start + self.ranks_below_cut()
    }

    pub fn below(&self, cut: Cut) -> Self {
        Self { ranks: self.ranks.start..self.middle(), region: self.region.below(cut) }
    }

    pub fn above(&self, cut: Cut) -> Self {
        Self { ranks: self.middle()..self.ranks.end, region: self.region.above(cut) }
    }

    /// The cut across the longest side that gives each rank the same volume.
    pub fn even_cut(&self, lengths: [f64; 3]) -> Cut {
        let axis = self.region.longest_axis(lengths);
        let width_below = self.region.width(axis) * self.ranks_below_cut() as i64 / self.ranks.len() as i64;
        Cut { axis, at: self.region.low[axis] + width_below }
    }
}

/// Which of two decompositions has other regions after they have been aligned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NewRegions {
    Neither,
    Own,
    Other,
}

impl Decomposition {
    /// Gives the ranks equal volumes of a box whose edges have these `lengths`. An axis of length 0 is never cut.
    pub fn uniform(ranks: usize, lengths: [f64; 3]) -> Self {
        Self::from_the_root_down(ranks, |node| node.even_cut(lengths))
    }

    /// The first generation, in which each node has the cut that is chosen for it.
    pub(super) fn from_the_root_down(ranks: usize, choose: impl Fn(&Node) -> Cut) -> Self {
        let mut cuts = vec![Cut::zero(); ranks];
        let mut pending = vec![Node::root(ranks)];
        while let Some(node) = pending.pop() {
            if !node.is_leaf() {
                let cut = choose(&node);
                cuts[node.middle()] = cut;
                pending.extend([node.below(cut), node.above(cut)]);
            }
        }
        Self { cuts: cuts.into(), generation: 0 }
    }

    /// Makes both the same as the one that was balanced more often, or as `other` in a tie.
    pub fn align(&mut self, other: &mut Self) -> NewRegions {
        if Arc::ptr_eq(&self.cuts, &other.cuts) {
            return NewRegions::Neither;
        }
        let cuts_differ = self.cuts != other.cuts;
        let overwritten = if self.generation > other.generation {
            other.clone_from(self);
            NewRegions::Other
        } else {
            self.clone_from(other);
            NewRegions::Own
        };
        if cuts_differ { overwritten } else { NewRegions::Neither }
    }

    /// The region that a rank owns.
    pub fn region(&self, rank: usize) -> Region {
        self.find_leaf(|node, _| rank >= node.middle()).region
    }

    /// The rank that owns a coordinate.
    pub fn owner(&self, coordinate: [i64; 3]) -> usize {
        self.find_leaf(|_, cut| coordinate[cut.axis] >= cut.at).ranks.start
    }

    /// Calls `visit` with each rank whose region overlaps `query`, and that region, in the order of the ranks.
    pub fn visit_overlaps(&self, query: &Region, visit: &mut dyn FnMut(usize, Region)) {
        self.visit_overlaps_under(self.root(), query, visit);
    }

    pub(super) fn root(&self) -> Node {
        Node::root(self.cuts.len())
    }

    /// Walks down from the root, to the upper half of each node for which `is_above` returns true.
    fn find_leaf(&self, is_above: impl Fn(&Node, Cut) -> bool) -> Node {
        let mut node = self.root();
        while !node.is_leaf() {
            let cut = self.cuts[node.middle()];
            node = if is_above(&node, cut) { node.above(cut) } else { node.below(cut) };
        }
        node
    }

    fn visit_overlaps_under(&self, node: Node, query: &Region, visit: &mut dyn FnMut(usize, Region)) {
        if node.region.is_empty() || !node.region.overlaps(query) {
            return;
        }
        if node.is_leaf() {
            visit(node.ranks.start, node.region);
        } else {
            let cut = self.cuts[node.middle()];
            self.visit_overlaps_under(node.below(cut), query, visit);
            self.visit_overlaps_under(node.above(cut), query, visit);
        }
    }
}
