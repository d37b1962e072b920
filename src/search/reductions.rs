//! Reductions over all pairs, within one set or between two.

#![allow(unsafe_code)]

use super::PairSearch;
use super::loops::{Adder, with_pairs};
use super::traversal::{Candidates, Pair, Pairs, Partners, Visitor};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::raw::Raw;
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::Total;
use corpuscle_macros::{Data, helper, kernel};

/// Adds up the pairs within one set that this particle answers for, so that all particles together have each pair once.
/// Where a neighbour need not have it in turn, it answers for all.
#[derive(Data)]
struct OnceAdder<T: Reduce> {
    total: T,
    ids: Raw<u64>,
    coordinates: Raw<[i64; 3]>,
    is_one_sided: bool,
}

#[helper]
impl<T: Reduce> OnceAdder<T> {
    /// Whether the particle comes first in its pair. Positions cannot decide: across a border they agree only to rounding.
    unsafe fn is_first(&self, row: usize, other: u32) -> bool {
        let id = self.ids.get(row);
        let other_id = self.ids.get(other as usize);
        if id != other_id {
            return id < other_id;
        }
        // It meets one of its own periodic images, which is the upper half of the coordinate.
        let [x, y, z] = self.coordinates.get(other as usize);
        let [x, y, z] = [x >> 32, y >> 32, z >> 32];
        assert!(x | y | z != 0, "two particles have the id {id}");
        z > 0 || z == 0 && (y > 0 || y == 0 && x > 0)
    }
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for OnceAdder<K::Output>
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, _particle: &A, pair: Pair<R, D>) {
        let is_first = self.is_one_sided || self.is_first(pair.row, pair.other);
        if is_first || pair.is_listed_once {
            let in_order = if is_first { pair } else { pair.reversed() };
            self.total = self.total.combine(partners.call(kernel, in_order));
        }
    }
}

#[kernel(index)]
unsafe fn reduce_between<
    K,
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    C: Candidates,
    const PER_PARTICLE: bool,
>(
    row: usize,
    kernel: &K,
    pairs: &Pairs<A, B, R, D, C, PER_PARTICLE>,
) -> K::Output
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    let mut adder = Adder { total: K::Output::identity() };
    pairs.visit(kernel, row, &mut adder);
    adder.total
}

#[kernel(index)]
unsafe fn reduce_within<K, A: Aggregate, R: Real, const D: usize, C: Candidates, const PER_PARTICLE: bool>(
    row: usize,
    kernel: &K,
    pairs: &Pairs<A, A, R, D, C, PER_PARTICLE>,
    coordinates: Raw<[i64; 3]>,
) -> K::Output
where
    K: PairKernel<A, A, Separation = VecN<R, D>>,
{
    let is_one_sided = pairs.test.criterion.is_one_sided();
    let mut adder = OnceAdder { total: K::Output::identity(), ids: pairs.test.own.ids, coordinates, is_one_sided };
    pairs.visit(kernel, row, &mut adder);
    adder.total
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// This rank's part of a reduction over every pair of a particle and one of the other set.
    pub fn reduce_between<K>(&mut self, kernel: &Kernel<'_, K>, total: &mut Total) -> Result<K::Output>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.ready_for::<K>()?;
        // SAFETY: the pairs have been checked, and nothing is written.
        with_pairs!(self, |pairs| total
            .run(self.work(), unsafe { reduce_between(&kernel.body, &pairs) }.labelled(kernel.label)))
    }
}

impl<A: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'_, A, A, R, D, LISTED, PER_PARTICLE>
{
    /// This rank's part of a reduction over every pair within the set, each once and with the lower id first.
    pub fn reduce_within<K>(&mut self, kernel: &Kernel<'_, K>, total: &mut Total) -> Result<K::Output>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
    {
        assert!(self.others.is_none());
        self.ready_for::<K>()?;
        let coordinates = self.own.cells.coordinates().raw();
        with_pairs!(self, |pairs| {
            // SAFETY: the pairs have been checked, each of their rows has a coordinate, and nothing is written.
            let reduce = unsafe { reduce_within(&kernel.body, &pairs, coordinates) };
            total.run(self.work(), reduce.labelled(kernel.label))
        })
    }
}
