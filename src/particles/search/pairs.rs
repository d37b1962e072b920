//! What a particle's neighbours contribute, on the device.

use super::list::RawList;
use super::walk::Search;
use crate::kernel::access::PairReads;
use crate::kernel::raw::{Raw, Rows};
use crate::particles::Set;
use crate::particles::neighbors::Finder;
use crate::{Aggregate, PairKernel, Real, VecN, helper};
use corpuscle_macros::Data;

/// The columns of a set that say who is whose neighbour.
#[derive(Clone, Copy, Data)]
pub(super) struct Places<R: Real, const D: usize> {
    pub positions: Raw<VecN<R, D>>,
    /// Null unless particles have their own.
    pub cutoffs: Raw<R>,
    pub ids: Raw<u64>,
}

impl<R: Real, const D: usize> Places<R, D> {
    fn of(set: &Set, cutoffs: Option<usize>) -> Self {
        let cutoffs = cutoffs.map_or(Raw::null(), |column| set.table.raw(column));
        Self { positions: set.table.raw(set.position), cutoffs, ids: set.table.raw(set.id_column()) }
    }
}

/// The particles, those among which their neighbours are, and the list.
#[derive(Clone, Copy, Data)]
pub(super) struct Sides<R: Real, const D: usize> {
    pub own: Places<R, D>,
    pub others: Places<R, D>,
    pub cutoff_squared: R,
    pub list: RawList,
}

impl<R: Real, const D: usize> Sides<R, D> {
    /// Checks that both tables have every row that the list names, or else the search. Each set comes with its column of
    /// cutoffs.
    pub fn new(finder: &Finder, is_listed: bool, own: (&Set, Option<usize>), others: (&Set, Option<usize>)) -> Self {
        let list = finder.list.as_ref().expect("a loop comes after `Finder::prepare`");
        let (rows, found) = (own.0.table.len(), others.0.layout.points.rows());
        assert!(
            found <= others.0.table.capacity() && found <= others.0.table.len() + others.0.layout.ghosts.images.len()
        );
        assert!(rows <= own.0.layout.coordinates.len() && (!is_listed || list.fits(rows, found)));
        let cutoff_squared = R::of(finder.cutoff * finder.cutoff);
        Self { own: Places::of(own.0, own.1), others: Places::of(others.0, others.1), cutoff_squared, list: list.raw() }
    }
}

#[helper]
impl<R: Real, const D: usize> Sides<R, D> {
    /// A distance that is NaN counts as near, so that it shows in the result.
    pub unsafe fn is_near(&self, per_particle: bool, row: usize, other: u32, separation: VecN<R, D>) -> bool {
        let mut limit = self.cutoff_squared;
        if per_particle {
            let mean = (self.own.cutoffs.get(row) + self.others.cutoffs.get(other as usize)) * R::of(0.5);
            limit = mean * mean;
        }
        !(separation.norm_squared() >= limit)
    }
}

/// What a pair loop reads.
#[derive(Data)]
pub(super) struct Pairs<
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    const LISTED: bool,
    const PER_PARTICLE: bool,
> {
    pub rows: Rows<A>,
    pub other_rows: Rows<B>,
    pub sides: Sides<R, D>,
    pub search: Search,
    pub coordinates: Raw<[i64; 3]>,
    pub owned: u32,
    pub ghost_images: Raw<[i32; 3]>,
}

#[helper]
impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    Pairs<A, B, R, D, LISTED, PER_PARTICLE>
{
    /// Whether this side comes first in the pair. Coordinates cannot decide: across a border they agree only to rounding.
    unsafe fn is_first(&self, row: usize, other: u32) -> bool {
        let (id, other_id) = (self.sides.own.ids.get(row), self.sides.own.ids.get(other as usize));
        if id != other_id {
            return id < other_id;
        }
        let [x, y, z] = if other < self.owned { [0; 3] } else { self.ghost_images.get((other - self.owned) as usize) };
        assert!(x | y | z != 0, "two particles have the id {id}");
        z > 0 || z == 0 && (y > 0 || y == 0 && x > 0)
    }

    pub unsafe fn call<K: PairKernel<A, B, Separation = VecN<R, D>>>(
        &self,
        body: &K,
        row: usize,
        other: usize,
        separation: VecN<R, D>,
    ) -> K::Output {
        body.call(
            separation,
            &self.rows.load::<PairReads<K, A, B, 0>>(row),
            &self.other_rows.load::<PairReads<K, A, B, 1>>(other),
        )
    }

    /// What a pair within one set gives a particle's neighbour, given what it gives the particle.
    pub unsafe fn share<K>(&self, body: &K, row: usize, other: u32, separation: VecN<R, D>, own: K::Output) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        if K::IS_MIRRORED { K::mirror(own) } else { self.call(body, other as usize, row, -separation) }
    }

    /// Adds a candidate's contribution to a total. With `ONCE`, only one side of a pair within a set gets it.
    unsafe fn add<K, const ONCE: bool>(
        &self,
        body: &K,
        total: &mut K::Output,
        row: usize,
        this: &A,
        other: u32,
        separation: VecN<R, D>,
    ) where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        if !self.sides.is_near(PER_PARTICLE, row, other, separation) {
            return;
        }
        if !ONCE {
            let other = self.other_rows.load::<PairReads<K, A, B, 1>>(other as usize);
            *total = (*total).combine(body.call(separation, this, &other));
            return;
        }
        let is_first = self.is_first(row, other);
        if is_first || other - (row as u32) < self.sides.list.block_of(row).1 {
            let (first, second) = if is_first { (row, other as usize) } else { (other as usize, row) };
            *total = (*total).combine(self.call(body, first, second, if is_first { separation } else { -separation }));
        }
    }

    /// The contributions of a particle's neighbours.
    pub unsafe fn total<K, const ONCE: bool>(&self, body: &K, row: usize) -> K::Output
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        let (this, position) = (self.rows.load::<PairReads<K, A, B, 0>>(row), self.sides.own.positions.get(row));
        let (mut total, list, positions) = (K::Output::identity(), self.sides.list, self.sides.others.positions);
        if !LISTED {
            let mut walk = self.search.walk(self.coordinates.get(row));
            while self.search.advance(&mut walk) {
                let mut near = self.search.test(&walk);
                while near != 0 {
                    let other = self.search.take(&walk, &mut near);
                    if other != row as u32 || list.block == 0 {
                        self.add::<K, ONCE>(
                            body,
                            &mut total,
                            row,
                            &this,
                            other,
                            position - positions.get(other as usize),
                        );
                    }
                }
            }
            return total;
        }
        let (mut quad, mut left) = (list.first_quad(row), list.counts.get(row) as i32);
        while left > 0 {
            // All four positions are on their way before the first is used.
            let others = list.entries.streamed_quad(quad);
            let mut separations = [position; 4];
            for k in 0..4 {
                separations[k] -= positions.get(others[k] as usize);
            }
            for k in 0..4 {
                if (k as i32) < left {
                    self.add::<K, ONCE>(body, &mut total, row, &this, others[k], separations[k]);
                }
            }
            quad += 1 << list.shift;
            left -= 4;
        }
        total
    }
}
