//! The one way over a particle's neighbours.
//!
//! It has three parts. `Candidates` hand out rows that may be neighbours, from a list, the cells or a tree. `PairTest` picks
//! those that are. A `Visitor` does something with each pair. `Pairs::visit` joins the three. The CPU's staged sum drives
//! the first two itself, since it works on many pairs at once. `Near` is a user's loop, which takes one entry of a list at
//! a time, and shares only the `PairTest`.
//!
//! Every `unsafe fn` here asks that its rows be those of the tables that the `PairTest` was made from.

#![allow(unsafe_code)]

use super::sizes::{Criterion, CutoffRule, Sizes};
use super::walk::take_hit;
use crate::kernel::PairKernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::masks::{PairIdReads, PairReads, StaticMask as _};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::supplied::IdAndImage;
use crate::math::{Real, VecN};
use corpuscle_macros::{Data, helper};

/// Some candidates of one particle.
#[derive(Clone, Copy, Data)]
pub(super) struct Batch {
    /// All are rows that can be read, also those that do not count.
    pub rows: [u32; 4],
    /// How many count. More than 4 means all.
    pub count: i32,
    /// Where the first is among the entries of a list.
    pub first_slot: usize,
}

/// Where the candidates of each particle come from.
#[helper]
pub(super) trait Candidates: Data + Copy {
    /// How far one particle's have been handed out.
    type Cursor: Data + Copy;
    /// The most that count in a batch.
    const BATCH: usize;
    const IS_LIST: bool;

    unsafe fn start(&self, row: usize) -> Self::Cursor;

    /// Moves to the next part of the candidates, and returns false at the end. A list is one part.
    ///
    /// This is apart from `has_more` so that calls that run in step all look for a part at once. With one loop for both,
    /// they would wait for each other, and a search without a list would take twice as long.
    unsafe fn next_part(&self, cursor: &mut Self::Cursor) -> bool;

    /// Whether the present part has another batch.
    fn has_more(&self, cursor: &Self::Cursor) -> bool;

    unsafe fn next(&self, cursor: &mut Self::Cursor) -> Batch;

    /// Where a list has the `k`th candidate from that in a `first_slot` on, and its row. Only a list is asked.
    unsafe fn again(&self, first_slot: usize, k: u32) -> (usize, u32);

    /// How many rows, from this one on, do not have it among their own candidates. That is 0 unless the list is a half one.
    fn listed_once_after(&self, row: usize) -> u32;
}

/// The columns of a set that say who is whose neighbour.
#[derive(Clone, Copy, Data)]
pub(super) struct Keys<R: Real, const D: usize> {
    pub positions: Raw<VecN<R, D>>,
    /// The same in whole steps, with a quad for each row. Only a kernel in mixed precision has them.
    pub steps: Raw<u32>,
    pub sizes: Sizes<R, D>,
    pub ids: Raw<u64>,
}

/// Says whether a candidate is a neighbour.
#[derive(Clone, Copy, Data)]
pub(super) struct PairTest<R: Real, const D: usize> {
    pub own: Keys<R, D>,
    /// Those of the set that the neighbours are in, which may be the same.
    pub others: Keys<R, D>,
    /// It is NaN if every candidate is a neighbour.
    pub cutoff_squared: R,
    pub criterion: Criterion,
    /// The length of a step.
    pub step: f32,
}

/// Where a particle is, in the form that its kernel's precision asks for. The other is zero.
#[derive(Clone, Copy, Data)]
pub(super) struct Place<R: Real, const D: usize> {
    pub position: VecN<R, D>,
    pub steps: [u32; 4],
}

#[helper]
impl<R: Real, const D: usize> Keys<R, D> {
    pub unsafe fn place(&self, is_mixed: bool, row: usize) -> Place<R, D> {
        if is_mixed {
            Place { position: VecN::<R, D>::ZERO, steps: self.steps.quad(row) }
        } else {
            Place { position: self.positions.get(row), steps: [0; 4] }
        }
    }
}

#[helper]
impl<R: Real, const D: usize> PairTest<R, D> {
    /// The vector from the other to the particle.
    pub fn separation(&self, is_mixed: bool, own: Place<R, D>, other: Place<R, D>) -> VecN<R, D> {
        if !is_mixed {
            return own.position - other.position;
        }
        let mut separation = VecN::<f32, D>::ZERO;
        for axis in 0..D {
            separation[axis] = (own.steps[axis] - other.steps[axis]) as i32 as f32 * self.step;
        }
        separation.cast::<R>()
    }

    /// Whether the particles' sizes matter.
    pub fn has_sizes(&self) -> bool {
        self.criterion.has_cutoffs | self.criterion.has_boxes
    }

    unsafe fn limit_of_pair(&self, row: usize, other: u32) -> R {
        let own = self.own.sizes.cutoff(row);
        let of_other = self.others.sizes.cutoff(other as usize);
        let largest = if (self.criterion.rule == CutoffRule::Largest) & (of_other > own) { of_other } else { own };
        let cutoff = if self.criterion.rule == CutoffRule::Mean { (own + of_other) * R::of(0.5) } else { largest };
        cutoff * cutoff
    }

    /// How far apart the boxes of a pair are along each axis.
    unsafe fn gaps(&self, row: usize, other: u32, separation: VecN<R, D>) -> VecN<R, D> {
        let half_widths = self.own.sizes.half_widths(row) + self.others.sizes.half_widths(other as usize);
        let mut gaps = separation;
        for axis in 0..D {
            gaps[axis] = (separation[axis].abs() - half_widths[axis]).max(R::ZERO);
        }
        gaps
    }

    /// Which of some candidates are neighbours. What each step loads is on its way for all before the first is used.
    ///
    /// A distance that is NaN counts as near, so that it shows in the result.
    pub unsafe fn are_near<const N: usize>(
        &self,
        has_sizes: bool,
        is_mixed: bool,
        row: usize,
        others: [u32; N],
        mut separations: [VecN<R, D>; N],
    ) -> [bool; N] {
        let mut limits = [self.cutoff_squared; N];
        if has_sizes && self.criterion.has_cutoffs {
            for k in 0..N {
                limits[k] = self.limit_of_pair(row, others[k]);
            }
        }
        if has_sizes && self.criterion.has_boxes {
            for k in 0..N {
                separations[k] = self.gaps(row, others[k], separations[k]);
            }
        }
        let mut are_near = [false; N];
        for k in 0..N {
            are_near[k] = if is_mixed {
                !(separations[k].cast::<f32>().norm_squared() >= limits[k].to_f64() as f32)
            } else {
                !(separations[k].norm_squared() >= limits[k])
            };
        }
        are_near
    }

    pub unsafe fn is_near(
        &self,
        has_sizes: bool,
        is_mixed: bool,
        row: usize,
        other: u32,
        separation: VecN<R, D>,
    ) -> bool {
        self.are_near::<1>(has_sizes, is_mixed, row, [other], [separation])[0]
    }
}

/// A particle and one of its candidates.
#[derive(Clone, Copy, Data)]
pub(super) struct Pair<R: Real, const D: usize> {
    pub row: usize,
    pub other: u32,
    /// The vector from the other to the particle.
    pub separation: VecN<R, D>,
    /// Its place among the entries of a list.
    pub slot: usize,
    /// Whether the other does not have this pair among its own.
    pub is_listed_once: bool,
}

#[helper]
impl<R: Real, const D: usize> Pair<R, D> {
    /// The same pair as the other sees it. Both must be of one set.
    pub fn reversed(self) -> Self {
        Self { row: self.other as usize, other: self.row as u32, separation: -self.separation, ..self }
    }
}

/// The properties of the particles, `A`, and of their neighbours, `B`.
#[derive(Data)]
pub(super) struct Partners<A: Aggregate, B: Aggregate> {
    pub own: Rows<A>,
    pub others: Rows<B>,
    pub own_ids: Rows<IdAndImage>,
    pub other_ids: Rows<IdAndImage>,
    /// Null unless the kernel takes pair data.
    pub pair_data: PairSlots,
}

#[helper]
impl<A: Aggregate, B: Aggregate> Partners<A, B> {
    /// What the kernel reads of a particle.
    pub unsafe fn particle<K: PairKernel<A, B>>(&self, row: usize) -> A {
        self.own.load::<PairReads<K, A, B, 0>>(row)
    }

    /// What a pair contributes to its particle, of which the caller has loaded what the kernel reads.
    pub unsafe fn call_on<K, R: Real, const D: usize>(&self, kernel: &K, particle: &A, pair: Pair<R, D>) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.call_with(kernel, particle, &self.others.load::<PairReads<K, A, B, 1>>(pair.other as usize), pair)
    }

    /// The same, if the caller has loaded the neighbour too.
    pub unsafe fn call_with<K, R: Real, const D: usize>(
        &self,
        kernel: &K,
        particle: &A,
        neighbor: &B,
        pair: Pair<R, D>,
    ) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        let own_id = self.own_ids.load::<PairIdReads<K, A, B>>(pair.row);
        let other_id = self.other_ids.load::<PairIdReads<K, A, B>>(pair.other as usize);
        kernel.call(pair.separation, particle, neighbor, own_id, other_id, self.pair_data.at(pair.slot, pair.other))
    }

    /// What a pair contributes to its particle.
    pub unsafe fn call<K, R: Real, const D: usize>(&self, kernel: &K, pair: Pair<R, D>) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.call_on(kernel, &self.particle::<K>(pair.row), pair)
    }

    /// What a pair within one set contributes to the neighbour, given what it contributes to the particle.
    pub unsafe fn share<K, R: Real, const D: usize>(&self, kernel: &K, pair: Pair<R, D>, own: K::Output) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        if K::HAS_SYMMETRY { K::swapped(own) } else { self.call(kernel, pair.reversed()) }
    }
}

/// What a loop does with each candidate of one particle.
#[helper]
pub(super) trait Visitor<K: PairKernel<A, B>, A: Aggregate, B: Aggregate, R: Real, const D: usize>:
    Data
{
    /// Takes a neighbour. `particle` is what the kernel reads of the pair's row.
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, particle: &A, pair: Pair<R, D>);

    /// Takes the slot of a candidate that is not a neighbour.
    unsafe fn miss(&mut self, _slot: usize) {}
}

/// Whether a kernel is like those of grains, which do much for a pair, and for which most candidates are none. Calls in step
/// would then run it at nearly every entry, each time for only a few of them.
#[helper]
#[unsafe_cuda("return ($1 || per_particle) && $2;", K::TAKES_PAIR_DATA, (PairReads::<K, A, B, 1>::bits().count_ones() > 1))]
fn picks_first<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>(per_particle: bool) -> bool {
    (K::TAKES_PAIR_DATA || per_particle) && PairReads::<K, A, B, 1>::bits().count_ones() > 1
}

/// The particle whose candidates are being visited.
#[derive(Clone, Copy, Data)]
struct Centre<R: Real, const D: usize> {
    row: usize,
    place: Place<R, D>,
    /// What `Candidates::listed_once_after` says of it.
    listed_once: u32,
}

/// All that a pair loop reads.
#[derive(Data)]
pub(super) struct Pairs<A: Aggregate, B: Aggregate, R: Real, const D: usize, C: Candidates, const PER_PARTICLE: bool> {
    pub partners: Partners<A, B>,
    pub test: PairTest<R, D>,
    pub candidates: C,
}

#[helper]
impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, C: Candidates, const PER_PARTICLE: bool>
    Pairs<A, B, R, D, C, PER_PARTICLE>
{
    /// Hands each candidate of a particle to the visitor, in an order that follows from their places and ids alone.
    pub unsafe fn visit<K, V>(&self, kernel: &K, row: usize, visitor: &mut V)
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
        V: Visitor<K, A, B, R, D>,
    {
        let particle = self.partners.particle::<K>(row);
        let place = self.test.own.place(K::IS_MIXED, row);
        let centre = Centre { row, place, listed_once: self.candidates.listed_once_after(row) };
        let mut cursor = self.candidates.start(row);
        if C::IS_LIST && picks_first::<K, A, B>(PER_PARTICLE) {
            while self.candidates.has_more(&cursor) {
                self.visit_picked(kernel, centre, &particle, &mut cursor, visitor);
            }
            return;
        }
        while self.candidates.next_part(&mut cursor) {
            while self.candidates.has_more(&cursor) {
                let batch = self.candidates.next(&mut cursor);
                self.visit_batch(kernel, centre, &particle, batch, visitor);
            }
        }
    }

    unsafe fn pair<K: PairKernel<A, B>>(&self, centre: Centre<R, D>, other: u32, slot: usize) -> Pair<R, D> {
        let place = self.test.others.place(K::IS_MIXED, other as usize);
        let separation = self.test.separation(K::IS_MIXED, centre.place, place);
        // A lower row wraps around to a large difference.
        let is_listed_once = other - (centre.row as u32) < centre.listed_once;
        Pair { row: centre.row, other, separation, slot, is_listed_once }
    }

    /// Picks the neighbours among the next 32 entries of a list, and only then visits them.
    unsafe fn visit_picked<K, V>(
        &self,
        kernel: &K,
        centre: Centre<R, D>,
        particle: &A,
        cursor: &mut C::Cursor,
        visitor: &mut V,
    ) where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
        V: Visitor<K, A, B, R, D>,
    {
        let mut picked = 0u32;
        let mut tested = 0;
        let mut first_slot = 0;
        #[unroll(1)]
        while tested < 32 && self.candidates.has_more(cursor) {
            let batch = self.candidates.next(cursor);
            first_slot = if tested == 0 { batch.first_slot } else { first_slot };
            let mut separations = [VecN::<R, D>::ZERO; 4];
            let mut have_data = [false; 4];
            for k in 0..4 {
                separations[k] = self.pair::<K>(centre, batch.rows[k], 0).separation;
                have_data[k] = K::TAKES_PAIR_DATA && self.partners.pair_data.at(batch.first_slot + k, 0).has_value();
            }
            let are_near = self.test.are_near::<4>(PER_PARTICLE, K::IS_MIXED, centre.row, batch.rows, separations);
            for k in 0..4 {
                let counts = (k as i32) < batch.count;
                picked |= ((counts & are_near[k]) as u32) << (tested + k as u32);
                if counts & !are_near[k] {
                    if have_data[k] {
                        self.partners.pair_data.at(batch.first_slot + k, 0).end();
                    }
                    visitor.miss(batch.first_slot + k);
                }
            }
            tested += 4;
        }
        while picked != 0 {
            let (slot, other) = self.candidates.again(first_slot, take_hit(0, &mut picked));
            visitor.neighbor(kernel, &self.partners, particle, self.pair::<K>(centre, other, slot));
        }
    }

    unsafe fn visit_batch<K, V>(&self, kernel: &K, centre: Centre<R, D>, particle: &A, batch: Batch, visitor: &mut V)
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
        V: Visitor<K, A, B, R, D>,
    {
        let row = centre.row;
        // All positions of a batch are on their way before the first is used.
        let mut separations = [VecN::<R, D>::ZERO; 4];
        for k in 0..C::BATCH {
            let other = self.test.others.place(K::IS_MIXED, batch.rows[k] as usize);
            separations[k] = self.test.separation(K::IS_MIXED, centre.place, other);
        }
        for k in 0..C::BATCH {
            let other = batch.rows[k];
            // A lower row wraps around to a large difference.
            let is_listed_once = other - (row as u32) < centre.listed_once;
            let pair = Pair { row, other, separation: separations[k], slot: batch.first_slot + k, is_listed_once };
            let counts = (k as i32) < batch.count;
            // One branch for both conditions.
            if counts & self.test.is_near(PER_PARTICLE, K::IS_MIXED, row, other, pair.separation) {
                visitor.neighbor(kernel, &self.partners, particle, pair);
            } else if counts {
                if K::TAKES_PAIR_DATA {
                    self.partners.pair_data.at(pair.slot, other).end();
                }
                visitor.miss(pair.slot);
            }
        }
    }
}
