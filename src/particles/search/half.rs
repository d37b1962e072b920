//! Sums over a half list on a GPU, without atomics: each pair stores its neighbour's share, and each particle then
//! collects its shares in a fixed order.

use super::list::{List, RawList};
use super::pairs::Pairs;
use crate::backend::{Device, Plain, Work};
use crate::kernel::access::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::parallel::{Sort, lower_bound};
use crate::storage::Buffer;
use crate::{Aggregate, Kernel, PairKernel, Real, Reduce, Result, VecN, View, kernel};
use std::sync::Arc;

/// One more than the row that a slot holds a share for.
#[kernel(index)]
unsafe fn mark_slots(row: usize, list: RawList, receivers: Raw<u32>) {
    for entry in 0..list.counts.get(row) {
        let other = list.entries.get(list.slot(row, entry));
        if other - (row as u32) < list.block_of(row).1 {
            receivers.set(list.slot(row, entry), other + 1);
        }
    }
}

#[kernel(index)]
unsafe fn receiver(slot: usize, receivers: Raw<u32>) -> u32 {
    receivers.get(slot)
}

#[kernel(index)]
unsafe fn sum_listed<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool>(
    row: usize,
    body: &K,
    pairs: &Pairs<A, B, R, D, L, P>,
    sums: &Rows<K::Output>,
    shares: Raw<K::Output>,
) where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    let (list, positions, mut total) = (pairs.sides.list, pairs.sides.own.positions, K::Output::identity());
    for entry in 0..list.counts.get(row) {
        let (other, mut share) = (list.entries.get(list.slot(row, entry)), K::Output::identity());
        let separation = positions.get(row) - positions.get(other as usize);
        if pairs.sides.is_near(P, row, other, separation) {
            let own = pairs.call(body, row, other as usize, separation);
            total = total.combine(own);
            if other - (row as u32) < list.block_of(row).1 {
                share = pairs.share(body, row, other, separation, own);
            }
        }
        shares.set(list.slot(row, entry), share);
    }
    sums.store::<Every>(row, &total);
}

#[kernel(index)]
unsafe fn collect_shares<T: Reduce>(
    row: usize,
    sums: &Rows<T>,
    shares: Raw<T>,
    receivers: &View<u64>,
    order: &View<u32>,
) {
    let mut total = sums.load::<Every>(row);
    for k in lower_bound(receivers, row as u64 + 1)..lower_bound(receivers, row as u64 + 2) {
        total = total.combine(shares.get(order.at(k) as usize));
    }
    sums.store::<Every>(row, &total);
}

/// The slots of a half list in the order of the neighbours that they name, and memory for shares.
pub(in crate::particles) struct Transpose {
    sort: Sort,
    is_current: bool,
    pub(super) shares: Buffer<u8>,
}

impl Transpose {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { sort: Sort::new(device), is_current: false, shares: Buffer::new(device) }
    }

    pub fn outdated(self) -> Self {
        Self { is_current: false, ..self }
    }

    /// # Safety
    /// `pairs` must be current and of this list, within one set. Nothing else may use the rows of `sums`.
    pub(super) unsafe fn sum<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool>(
        &mut self,
        list: &List,
        kernel: &Kernel<'_, K>,
        pairs: &Pairs<A, B, R, D, L, P>,
        sums: &Rows<K::Output>,
    ) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        let (device, rows) = (&list.device, Work::heavy(list.raw().rows as usize));
        // SAFETY: the caller's promise. Each call writes only its own row, and its own slots.
        unsafe {
            if !self.is_current {
                let receivers = self.shares.zeroed(4 * list.slots)?.cast(0);
                device.run(rows, mark_slots(list.raw(), receivers))?;
                self.sort.sort(list.slots, receiver(receivers))?;
                self.is_current = true;
            }
            assert!(self.sort.order().is_below(list.slots));
            let shares = self.shares.reserve_as(list.slots)?;
            device.run_with(rows, sum_listed(&kernel.body, pairs, sums, shares).labelled(kernel.label), Plain)?;
            device.run_with(
                rows,
                collect_shares(sums, shares, &self.sort.keys().view(), &self.sort.order().view()),
                Plain,
            )
        }
    }
}
