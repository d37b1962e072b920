//! A loop over each particle's neighbours that also adds to them.
//!
//! A call first copies the entries that are within the cutoff into a short list. Its kernel then goes over those, and
//! leaves what it adds to a neighbour in a *share* beside the entry. So no two calls write to one place. `shares` takes
//! them to the neighbours.

#![allow(unsafe_code)]

use super::shares::Shares;
use super::traversal::{Candidates, PairTest, Partners};
use super::verlet::RawList;
use super::{Near, PairSearch};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::primitives::Planar;
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows, is_on_gpu};
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::{IdAndImage, Surroundings};
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Max, Real, VecN};
use crate::parallel::Total;
use crate::storage::{Replacement, Viewable};
use corpuscle_macros::{Data, helper, kernel};

/// A [`Near`] that can also add an `S` to each neighbour, as forces among three bodies need.
///
/// A kernel of [`Particles::for_each_near_mut`](crate::Particles::for_each_near_mut) takes it as `#[near]`, and that
/// method has an example.
#[derive(Data)]
pub struct NearMut<S: Reduce, T: Aggregate = (), R: Real = f64, const D: usize = 3> {
    /// It goes over the short list.
    near: Near<T, R, D>,
    shares: Raw<S>,
}

impl<S: Reduce, T: Aggregate, R: Real, const D: usize> Clone for NearMut<S, T, R, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Reduce, T: Aggregate, R: Real, const D: usize> Copy for NearMut<S, T, R, D> {}

#[helper]
impl<S: Reduce, T: Aggregate, R: Real, const D: usize> NearMut<S, T, R, D> {
    /// Moves to the next neighbour, and returns whether there is one.
    pub fn advance(&mut self) -> bool {
        self.near.take_next_entry()
    }

    /// Adds to the neighbour, once all calls of the loop have ended.
    ///
    /// Like the methods below, it is a fault unless the last [`advance`](Self::advance) returned true.
    pub fn add(&self, value: S) {
        let share = self.near.place_of_share();
        // SAFETY: only `each_near_mut` hands out a `NearMut`, and each call has the shares of its own entries.
        unsafe { self.shares.set(share, self.shares.get(share).combine(value)) }
    }

    /// As [`Near::index`].
    pub fn index(&self) -> usize {
        self.near.index()
    }

    /// The vector from the neighbour to the particle.
    pub fn separation(&self) -> VecN<R, D> {
        self.near.separation()
    }

    /// The neighbour's id.
    pub fn id(&self) -> u64 {
        self.near.id()
    }

    /// The neighbour's properties, as they were before the loop.
    pub fn get(&self) -> T::Item
    where
        T: Viewable,
    {
        self.near.get()
    }
}

#[helper]
impl<S: Reduce, T: Aggregate, R: Real, const D: usize> Surroundings for NearMut<S, T, R, D> {
    type Index = usize;

    fn own_index(&self) -> usize {
        self.near.own_index()
    }
}

/// Gives a particle its entries in the short list, and returns how many.
#[helper]
pub(super) unsafe fn shorten<R: Real, const D: usize>(
    test: &PairTest<R, D>,
    list: RawList,
    short: RawList,
    row: usize,
) -> usize {
    let positions = test.own.positions;
    let position = positions.get(row);
    let first_quad = list.first_quad(row);
    let mut kept = 0;
    let mut cursor = list.start(row);
    while list.has_more(&cursor) {
        let batch = list.next(&mut cursor);
        let mut are_near = [false; 4];
        for k in 0..4 {
            let separation = position - positions.get(batch.rows[k] as usize);
            let is_near = test.is_near(test.has_sizes(), false, row, batch.rows[k], separation);
            are_near[k] = is_near & ((k as i32) < batch.count);
        }
        for k in 0..4 {
            // To a CPU, a store that the next one undoes costs less than a wrong guess.
            if are_near[k] || !is_on_gpu() {
                short.entries.set(short.slot(first_quad, kept), batch.rows[k]);
            }
            kept += are_near[k] as usize;
        }
    }
    short.counts.set(row, kept as u32);
    kept
}

/// Returns the largest magnitude in its shares, and their number, beside the kernel's result.
#[kernel(index)]
unsafe fn each_near_mut<K, S: Reduce + Planar<Scalar: Real>, T: Aggregate, R: Real, const D: usize>(
    row: usize,
    kernel: &K,
    before: &Rows<K::Element>,
    after: &Rows<K::Element>,
    ids: &Rows<IdAndImage>,
    properties: Rows<T>,
    test: PairTest<R, D>,
    list: RawList,
    shares: Shares<S::Scalar>,
    no_data: PairSlots,
) -> (K::Output, Max<f64>, Max<usize>)
where
    K: ElementKernel<NearMut<S, T, R, D>>,
{
    let neighbors = shorten(&test, list, shares.list, row);
    let first_quad = list.first_quad(row);
    let values = shares.scalars.cast::<S>(0);
    for k in 0..neighbors {
        values.set(list.place_of_share(row, first_quad, k), S::identity());
    }

    let mut particle = before.load::<Reads<K, NearMut<S, T, R, D>>>(row);
    let id = ids.load::<IdReads<K, NearMut<S, T, R, D>>>(row);
    let near = Near::<T, R, D>::start(properties, test, shares.list, no_data, row);
    let output = kernel.call(&mut particle, NearMut { near, shares: values }, id);
    after.store::<Writes<K, NearMut<S, T, R, D>>>(row, &particle);

    let mut largest = 0.0_f64;
    let mut is_finite = true;
    for k in 0..neighbors {
        for component in 0..const { S::BYTES / <S::Scalar as Aggregate>::BYTES } {
            let share = shares.get(list.place_of_share(row, first_quad, k), component);
            largest = largest.max(share.abs());
            is_finite &= share.is_finite();
        }
    }
    assert!(is_finite, "what particle {} adds to a neighbour is not finite", test.own.ids.get(row));
    shares.hand_over(row);
    (output, Max(largest), Max(neighbors))
}

impl<A: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool> PairSearch<'_, A, A, R, D, true, PER_PARTICLE> {
    /// Does a `for_each_near` whose kernel leaves shares. It also returns the largest magnitude in this rank's, and
    /// the most that a particle has left.
    pub(crate) fn for_each_near_mut<K, Q, S>(
        &mut self,
        kernel: &Kernel<'_, K>,
        replacement: &Replacement,
        total: &mut Total,
    ) -> Result<(K::Output, Max<f64>, Max<usize>)>
    where
        Q: Properties<A>,
        S: Reduce + Planar<Scalar: Real>,
        K: ElementKernel<NearMut<S, Q::Value, R, D>, Element = A>,
    {
        let after = self.rows_after_near::<Q>(replacement, Writes::<K, NearMut<S, Q::Value, R, D>>::bits());
        let pairs = self.listed_pairs();
        let shares = self.own.memory.shares.reserve::<S>(self.list, self.own.table.len(), self.own.cells.rows())?;
        let Partners { own: before, own_ids, .. } = &pairs.partners;
        let properties = self.own.table.rows_of::<A, Q>();
        // SAFETY: the pairs have been checked. Each call writes its own row and shares, of planes that no other reads.
        // It adds to the sums atomically, if others may run at once.
        let each = unsafe {
            each_near_mut(
                &kernel.body,
                before,
                &after,
                own_ids,
                properties,
                pairs.test,
                pairs.candidates,
                shares,
                PairSlots::null(),
            )
        };
        let outcome = total.run(self.work(), each.labelled(kernel.label))?;
        self.own.memory.shares.mark_as_summed(shares);
        Ok(outcome)
    }
}
