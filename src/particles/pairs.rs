//! The pair loops.

use super::list::RawList;
use super::neighbors::Needs;
use super::staged::Staged;
use super::{Neighbors, Particles};
use crate::backend::{Sweep, Work};
use crate::kernel::access::{Every, Mask as _, PairReads};
use crate::kernel::raw::{Raw, Rows};
use crate::storage::{Mask, Table};
use crate::{Aggregate, Kernel, PairKernel, Particle, Properties, Real, Reduce, Result, VecN, helper, kernel};
use corpuscle_macros::Data;
use std::ops::Range;

/// What a pair loop reads.
#[derive(Data)]
pub(super) struct Pairs<A: Aggregate, R: Real, const D: usize> {
    pub rows: Rows<A>,
    pub positions: Raw<VecN<R, D>>,
    pub list: RawList,
    cutoff_squared: R,
    ids: Raw<u64>,
    owned: u32,
    ghost_images: Raw<[i32; 3]>,
}

#[helper]
impl<A: Aggregate, R: Real, const D: usize> Pairs<A, R, D> {
    /// Whether this side counts the pair. Coordinates cannot decide: across a border they agree only to rounding.
    unsafe fn is_counted(&self, id: u64, other: u32) -> bool {
        let other_id = self.ids.get(other as usize);
        if id != other_id {
            return id < other_id;
        }
        let [x, y, z] = if other < self.owned { [0; 3] } else { self.ghost_images.get((other - self.owned) as usize) };
        assert!(x | y | z != 0, "two particles have the id {id}");
        z > 0 || z == 0 && (y > 0 || y == 0 && x > 0)
    }

    /// Whether an entry of a particle's list contributes.
    pub unsafe fn is_pair<const ONCE: bool>(&self, row: usize, other: u32, separation: VecN<R, D>) -> bool {
        // A distance that is NaN counts as near, so that it shows in the result.
        let is_near = !(separation.norm_squared() >= self.cutoff_squared) & (other != row as u32);
        is_near && (!ONCE || self.is_counted(self.ids.get(row), other))
    }

    /// The contributions of a particle's neighbours. With `ONCE`, only of the pairs that it counts.
    unsafe fn total<K: PairKernel<A, Separation = VecN<R, D>>, const ONCE: bool>(
        &self,
        body: &K,
        row: usize,
    ) -> K::Output {
        let (this, position) = (self.rows.load::<PairReads<K, A, A, 0>>(row), self.positions.get(row));
        let (mut total, mut quad) = (K::Output::identity(), self.list.first_quad(row));
        for _ in 0..self.list.counts.get(row) {
            // All four positions are on their way before the first is used.
            let others = self.list.entries.streamed_quad(quad);
            let mut separations = [position; 4];
            for k in 0..4 {
                separations[k] -= self.positions.get(others[k] as usize);
            }
            for k in 0..4 {
                if self.is_pair::<ONCE>(row, others[k], separations[k]) {
                    let other = self.rows.load::<PairReads<K, A, A, 1>>(others[k] as usize);
                    total = total.combine(body.call(separations[k], &this, &other));
                }
            }
            quad += 1 << self.list.shift;
        }
        total
    }
}

#[kernel(index)]
unsafe fn sum<K, A: Aggregate, R: Real, const D: usize>(
    row: usize,
    body: &K,
    pairs: &Pairs<A, R, D>,
    sums: &Rows<K::Output>,
) where
    K: PairKernel<A, Separation = VecN<R, D>>,
{
    sums.store::<Every>(row, &pairs.total::<K, false>(body, row));
}

#[kernel(index)]
unsafe fn reduce<K, A: Aggregate, R: Real, const D: usize>(row: usize, body: &K, pairs: &Pairs<A, R, D>) -> K::Output
where
    K: PairKernel<A, Separation = VecN<R, D>>,
{
    pairs.total::<K, true>(body, row)
}

impl<K, A: Aggregate, R: Real, const D: usize> Sweep<sum<K, A, R, D>, ()> for Staged
where
    K: PairKernel<A, Separation = VecN<R, D>>,
{
    #[inline(always)]
    fn sweep(self, kernel: &sum<K, A, R, D>, rows: Range<usize>) {
        let sum { body, pairs, sums, .. } = kernel;
        // SAFETY: whoever bound the kernel answers for the same accesses.
        unsafe { pairs.staged::<K, false>(body, rows, |row, total| sums.store::<Every>(row, &total)) }
    }
}

impl<K, A: Aggregate, R: Real, const D: usize> Sweep<reduce<K, A, R, D>, K::Output> for Staged
where
    K: PairKernel<A, Separation = VecN<R, D>>,
{
    #[inline(always)]
    fn sweep(self, kernel: &reduce<K, A, R, D>, rows: Range<usize>) -> K::Output {
        let mut all = K::Output::identity();
        // SAFETY: whoever bound the kernel answers for the same accesses.
        unsafe { kernel.pairs.staged::<K, true>(&kernel.body, rows, |_, total| all = all.combine(total)) };
        all
    }
}

/// A pair loop does enough for each particle that few make a task.
const GRAIN: usize = 128;

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    fn prepare<K: PairKernel<A>>(
        &mut self,
        operation: &str,
        neighbors: &mut Neighbors,
        written: u64,
    ) -> Result<(Needs, Pairs<A, R, D>)> {
        let shared = Mask::from(PairReads::<K, A, A, 1>::bits()) | self.set.position_mask();
        let needs = Needs { own: PairReads::<K, A, A, 0>::bits().into(), shared, written: written.into() };
        let list = self.set.prepare_pairs::<R, D>(operation, neighbors, needs)?;
        let (set, table) = (&self.set, &self.set.table);
        let pairs = Pairs {
            rows: table.rows(),
            positions: table.raw(set.position),
            list,
            cutoff_squared: R::of(neighbors.cutoff * neighbors.cutoff),
            ids: table.raw(set.id_column()),
            owned: table.len() as u32,
            ghost_images: set.layout.ghosts.images.raw(),
        };
        Ok((needs, pairs))
    }

    /// Collective: sets properties of each particle to the total of what the kernel returns for its neighbours.
    ///
    /// It migrates particles, exchanges ghosts and renews the list when they are due. The kernel sees the values from
    /// before the call, also of the properties that it sets.
    pub fn sum_pairs<K, P>(&mut self, neighbors: &mut Neighbors, kernel: Kernel<'_, K>, _into: P) -> Result<()>
    where
        K: PairKernel<A, Separation = VecN<R, D>, Output = P::Value>,
        P: Properties<A, Value: Reduce>,
    {
        let (needs, pairs) = self.prepare::<K>("`sum_pairs`", neighbors, P::MASK)?;
        self.set.table.replace::<A, P>((needs.own, needs.shared), |table: &Table, sums| {
            // SAFETY: the list and the ghosts are current. Each call writes its own row, of planes that no other reads.
            let sum = unsafe { sum::<K, A, R, D>(&kernel.body, &pairs, &sums) };
            table.device.run_with(Work { count: table.len(), grain: GRAIN }, sum.labelled(kernel.label), Staged)
        })
    }

    /// Collective: combines what the kernel returns for every pair on all ranks, each pair once.
    ///
    /// The kernel's first particle is the one with the lower id.
    pub fn reduce_pairs<K>(&mut self, neighbors: &mut Neighbors, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: PairKernel<A, Separation = VecN<R, D>>,
    {
        let (_, pairs) = self.prepare::<K>("`reduce_pairs`", neighbors, 0)?;
        // SAFETY: the list and the ghosts are current, and nothing is written.
        let reduce = unsafe { reduce::<K, A, R, D>(&kernel.body, &pairs) };
        let local = self.set.context.device.run_with(
            Work { count: self.len(), grain: GRAIN },
            reduce.labelled(kernel.label),
            Staged,
        );
        self.set.context.comm.agree("`reduce_pairs`", local)
    }
}
