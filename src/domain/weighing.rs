//! Adds up costs on the device and over the ranks, in the search for new cuts.

use super::balance::{BINS, Bins};
use super::decomposition::{Cut, Decomposition, along, descend};
use crate::backend::Work;
use crate::storage::Buffer;
use crate::{Atomic, Context, IndexKernel, Kernel, Result, View, kernel};

/// One round of the search for the cuts at one depth.
pub(crate) struct Round<'a> {
    context: &'a Context,
    cuts: &'a View<Cut>,
    depth: u32,
    searches: &'a View<Bins>,
    /// Integers add up to the same in any order.
    sums: &'a Atomic<u64>,
    scale: f64,
}

#[kernel(index)]
fn weigh<K: IndexKernel<Output = ([i64; 3], f64)>>(
    k: usize,
    load: &K,
    cuts: &View<Cut>,
    depth: u32,
    searches: &View<Bins>,
    sums: &Atomic<u64>,
    scale: f64,
) {
    let (coordinate, cost) = load.call(k);
    let node = descend(cuts, coordinate, depth).1 as usize;
    let bins = searches.at(node);
    let bin = (along(coordinate, bins.axis) - bins.low) as usize / bins.step as usize;
    if bin < BINS {
        sums.add(node * BINS + bin, (cost * scale) as u64);
    }
}

impl Round<'_> {
    /// Adds loads, for each of which the kernel returns a coordinate and a cost.
    pub fn add<K: IndexKernel<Output = ([i64; 3], f64)>>(&self, count: usize, load: Kernel<'_, K>) -> Result<()> {
        let &Self { context, cuts, depth, searches, sums, scale } = self;
        context.device.run(Work::heavy(count), weigh(&load.body, cuts, depth, searches, sums, scale))
    }
}

/// Collective: cuts that share out a total cost equally. `weigh` adds this rank's costs to a round.
pub(crate) fn rebalanced(
    context: &Context,
    old: &Decomposition,
    (lengths, total): ([f64; 3], f64),
    mut weigh: impl FnMut(&Round<'_>) -> Result<()>,
) -> Result<Decomposition> {
    let device = &context.device;
    let (mut tree, mut searches, mut sums) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
    old.balanced(lengths, |cuts, depth, bins| {
        let mut local = || {
            tree.upload(cuts).and(searches.upload(bins))?;
            let (cuts, searches, scale) = (&tree.view(), &searches.view(), 1e18 / total);
            weigh(&Round { context, cuts, depth, searches, sums: &*sums.atomic_zeros(bins.len() * BINS)?, scale })?;
            sums.download()
        };
        context.comm.add_up("a balancing", local())
    })
}
