//! Adds up costs on the device and over the ranks, in the search for new cuts.

use super::balance::{BINS, Bins};
use super::{Decomposition, Owners, along};
use crate::kernel::raw::Raw;
use crate::storage::Buffer;
use crate::{AtomicNumber, Context, Result, helper};

/// One round of the search for the cuts at one depth.
#[derive(corpuscle_macros::Data)]
pub(crate) struct Round {
    tree: Owners,
    depth: u32,
    searches: Raw<Bins>,
    /// Integers add up to the same in any order.
    sums: Raw<u64>,
    scale: f64,
}

#[helper]
impl Round {
    pub unsafe fn add(&self, coordinate: [i64; 3], cost: f64) {
        let node = self.tree.descend(coordinate, self.depth).1 as usize;
        let bins = self.searches.get(node);
        let bin = (along(coordinate, bins.axis) - bins.low) as usize / bins.step as usize;
        if bin < BINS {
            u64::fetch_add(self.sums, node * BINS + bin, (cost * self.scale) as u64);
        }
    }
}

/// Collective: cuts that share out a total cost equally. `weigh` adds this rank's costs to a round.
pub(crate) fn rebalanced(
    context: &Context,
    old: &Decomposition,
    (lengths, total): ([f64; 3], f64),
    mut weigh: impl FnMut(&Round) -> Result<()>,
) -> Result<Decomposition> {
    let device = &context.device;
    let (mut tree, mut searches, mut sums) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
    old.balanced(lengths, |cuts, depth, bins| {
        let mut local = || {
            let (tree, count) = (Owners { cuts: tree.upload(cuts)?, ranks: cuts.len() as u32 }, bins.len() * BINS);
            weigh(&Round {
                tree,
                depth,
                searches: searches.upload(bins)?,
                sums: sums.zeroed(count)?,
                scale: 1e18 / total,
            })?;
            sums.download(0..count)
        };
        context.comm.add_up("a balancing", local())
    })
}
