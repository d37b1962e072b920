//! Sums over a half list on a GPU, without atomics.
//!
//! Each pair stores its neighbour's share in the slot of its entry. The slots are sorted by neighbour once for each list,
//! so each particle can then collect its shares in a fixed order.

#![allow(unsafe_code)]

use super::traversal::{Candidates, Pair, Pairs, Partners, Visitor};
use super::verlet::RawList;
use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::{Sort, lower_bound};
use crate::storage::{Buffer, View};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// Gives each slot one more than the row that it holds a share for. The others stay 0.
#[kernel(index)]
unsafe fn mark_slots(row: usize, list: RawList, receivers: Raw<u32>) {
    let listed_once = list.listed_once_after(row);
    let mut cursor = list.start(row);
    while list.has_more(&cursor) {
        let batch = list.next(&mut cursor);
        for k in 0..4 {
            if (k as i32) < batch.count && batch.rows[k] - (row as u32) < listed_once {
                receivers.set(batch.first_slot + k, batch.rows[k] + 1);
            }
        }
    }
}

#[kernel(index)]
unsafe fn receiver(slot: usize, receivers: Raw<u32>) -> u32 {
    receivers.get(slot)
}

/// Adds up what a particle's neighbours contribute, and stores what it contributes to them.
#[derive(Data)]
struct Sharer<T: Reduce> {
    total: T,
    shares: Raw<T>,
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for Sharer<K::Output>
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, particle: &A, pair: Pair<R, D>) {
        let own = partners.call_on(kernel, particle, pair);
        self.total = self.total.combine(own);
        if pair.is_listed_once {
            self.shares.set(pair.slot, partners.share(kernel, pair, own));
        }
    }

    unsafe fn miss(&mut self, slot: usize) {
        self.shares.set(slot, K::Output::identity());
    }
}

#[kernel(index)]
unsafe fn sum_listed<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>(
    row: usize,
    kernel: &K,
    pairs: &Pairs<A, B, R, D, RawList, PER_PARTICLE>,
    sums: &Rows<K::Output>,
    shares: Raw<K::Output>,
) where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    let mut sharer = Sharer { total: K::Output::identity(), shares };
    pairs.visit(kernel, row, &mut sharer);
    sums.store::<Every>(row, &sharer.total);
}

#[kernel(index)]
unsafe fn collect_shares<T: Reduce>(
    row: usize,
    sums: &Rows<T>,
    shares: Raw<T>,
    receivers: &View<u64>,
    slots: &View<u32>,
) {
    let mut total = sums.load::<Every>(row);
    for k in lower_bound(receivers, row as u64 + 1)..lower_bound(receivers, row as u64 + 2) {
        total = total.combine(shares.get(slots.at(k) as usize));
    }
    sums.store::<Every>(row, &total);
}

/// Memory for what the pairs of a half list contribute to their neighbours.
pub(super) struct HalfShares {
    values: Buffer<u8>,
    /// The list's slots in the order of the rows that they hold a share for.
    by_receiver: Sort,
    is_sorted: bool,
}

impl HalfShares {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { values: Buffer::new(device), by_receiver: Sort::new(device), is_sorted: false }
    }

    pub fn forget_list(&mut self) {
        self.is_sorted = false;
    }

    /// The address of an array of `T`, in which a CPU adds up the shares of each row as they come.
    pub fn room_for_each_row<T>(&mut self, rows: usize) -> Result<usize> {
        // The extra byte gives an address to an array that has none.
        Ok(self.values.reserve(rows * size_of::<T>() + 1)?.planes.address())
    }

    /// # Safety
    /// `pairs` must have been checked, and be of a half list with this many slots and rows. Nothing else may use the
    /// rows of `sums`.
    pub unsafe fn sum<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>(
        &mut self,
        slots: usize,
        rows: usize,
        kernel: &Kernel<'_, K>,
        pairs: &Pairs<A, B, R, D, RawList, PER_PARTICLE>,
        sums: &Rows<K::Output>,
    ) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        let device = self.values.device.clone();
        let work = Work::heavy(rows);
        // SAFETY: the caller's promise. Each call writes only its own row, and its own slots.
        unsafe {
            if !self.is_sorted {
                let receivers = self.values.zeroed(4 * slots)?.cast(0);
                device.run(work, mark_slots(pairs.candidates, receivers))?;
                self.by_receiver.sort(slots, receiver(receivers))?;
                self.is_sorted = true;
            }
            let order = self.by_receiver.order();
            assert!(order.is_below(slots));
            let shares = self.values.reserve_as(slots)?;
            device.run_with(work, sum_listed(&kernel.body, pairs, sums, shares).labelled(kernel.label), Plain)?;
            device.run_with(work, collect_shares(sums, shares, &self.by_receiver.keys().view(), &order.view()), Plain)
        }
    }
}
