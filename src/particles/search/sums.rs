//! The pair loops that users call.

use super::half::Transpose;
use super::pairs::{Pairs, Sides};
use super::staged::Staged;
use super::walk::Search;
use crate::backend::Work;
use crate::domain::Region;
use crate::kernel::access::{Every, Mask as _, PairReads};
use crate::kernel::raw::{Raw, Rows};
use crate::particles::cells::Reach;
use crate::particles::neighbors::Finder;
use crate::particles::renewal::{Listing, Needs};
use crate::particles::{Neighbors, Particles, Set};
use crate::storage::Mask;
use crate::{Aggregate, Kernel, PairKernel, Particle, Properties, Real, Reduce, Result, VecN, helper, kernel};
use corpuscle_macros::Data;

/// The particles inside a region, or those outside it. Without coordinates it is all.
#[derive(Data)]
pub(super) struct Part {
    coordinates: Raw<[i64; 3]>,
    region: Region,
    is_inside: bool,
}

#[helper]
impl Part {
    pub unsafe fn has(&self, row: usize) -> bool {
        self.coordinates.is_null() || self.region.contains(self.coordinates.get(row)) == self.is_inside
    }
}

#[kernel(index)]
pub(super) unsafe fn sum<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool>(
    row: usize,
    body: &K,
    pairs: &Pairs<A, B, R, D, L, P>,
    sums: &Rows<K::Output>,
    part: &Part,
) where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    if part.has(row) {
        sums.store::<Every>(row, &pairs.total::<K, false>(body, row));
    }
}

#[kernel(index)]
unsafe fn reduce<
    K,
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    const L: bool,
    const P: bool,
    const ONCE: bool,
>(
    row: usize,
    body: &K,
    pairs: &Pairs<A, B, R, D, L, P>,
) -> K::Output
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    pairs.total::<K, ONCE>(body, row)
}

/// A pair loop does enough for each particle that few make a task.
pub(super) fn work(set: &Set) -> Work {
    Work { count: set.table.len(), grain: 128 }
}

/// The set of the particles, and that of their neighbours if it is another.
struct Sets<'a>(&'a mut Set, Option<&'a mut Set>);

impl Sets<'_> {
    fn others(&self) -> &Set {
        self.1.as_deref().unwrap_or(self.0)
    }

    fn others_mut(&mut self) -> &mut Set {
        self.1.as_deref_mut().unwrap_or(self.0)
    }

    /// Collective. Also returns what the particles' set needs, and the stale columns of the neighbours' ghosts.
    fn prepare<
        K: PairKernel<A, B>,
        A: Aggregate,
        B: Aggregate,
        R: Real,
        const D: usize,
        const L: bool,
        const P: bool,
    >(
        &mut self,
        operation: &str,
        finder: &mut Finder,
        written: Mask,
    ) -> Result<(Pairs<A, B, R, D, L, P>, Needs, Mask)> {
        let cutoffs = (finder.cutoff_column::<A, R>()?, finder.cutoff_column::<B, R>()?);
        let mask = |set: &Set, cutoffs: Option<usize>| set.position_mask() | cutoffs.map_or(0, |column| 1 << column);
        let own = Mask::from(PairReads::<K, A, B, 0>::bits()) | mask(self.0, cutoffs.0);
        let shared = Mask::from(PairReads::<K, A, B, 1>::bits()) | mask(self.others(), cutoffs.1);
        let needs = Needs { own, shared: if self.1.is_some() { 0 } else { shared }, written, cutoffs: cutoffs.0 };
        let others = self.1.as_deref_mut().map(|set| (set, Needs { shared, cutoffs: cutoffs.1, ..Needs::default() }));
        let listing = if !L {
            Listing::None
        } else if K::IS_MIRRORED {
            Listing::BetterHalf
        } else {
            Listing::Either
        };
        let stale = finder.prepare::<R, D>(operation, (self.0, needs), others, listing)?;
        let (set, others) = (&*self.0, self.others());
        assert!(!P || cutoffs.0.and(cutoffs.1).is_some());
        let pairs = Pairs {
            rows: set.table.rows(),
            other_rows: others.table.rows(),
            sides: Sides::new(finder, L, (set, cutoffs.0), (others, cutoffs.1)),
            search: Search::new(
                &set.geometry,
                &others.layout.points,
                Reach::new::<R>(&set.geometry, finder.cutoff + finder.skin),
            ),
            coordinates: set.layout.coordinates.raw(),
            owned: set.table.len() as u32,
            ghost_images: set.layout.ghosts.images.raw(),
        };
        Ok((pairs, needs, stale))
    }

    fn sum<K, Q, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool>(
        mut self,
        finder: &mut Finder,
        kernel: Kernel<'_, K>,
    ) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        let (pairs, needs, stale) = self.prepare::<K, A, B, R, D, L, P>("`sum_pairs`", finder, Q::MASK.into())?;
        let (context, block) = (self.0.context.clone(), pairs.sides.list.block as usize);
        let overlaps = finder.overlaps && stale != 0 && block <= 1;
        let under_way = overlaps.then(|| self.others_mut().start_ghosts(&context, stale)).transpose()?;
        self.others_mut().refresh_ghosts::<R, D>(if overlaps { 0 } else { stale })?;
        let (device, work, region) = (&context.device, work(self.0), self.others().layout.interior);
        let replacement = self.0.table.begin_replacing(needs.own | needs.shared, needs.written, needs.shared)?;
        let sums = replacement.rows_of::<A, Q>(&self.0.table, needs.written, needs.shared);
        // SAFETY: `Sides::new` has checked the list, and a ghost that arrives moves no column. Each call writes its own row, of
        // planes that no other reads.
        let run = |work, coordinates, is_inside, shares| unsafe {
            let part = Part { coordinates, region, is_inside };
            device.run_twin(work, sum(&kernel.body, &pairs, &sums, &part).labelled(kernel.label), Staged { shares })
        };
        let outcome = if let Some(under_way) = under_way {
            let interior = run(work, pairs.coordinates, true, None);
            under_way
                .finish::<R, D>(self.others_mut())
                .and(interior)
                .and_then(|()| run(work, pairs.coordinates, false, None))
        } else if let Some(list) = finder.list.as_ref().filter(|_| L && block > 1) {
            let transpose = finder.transpose.get_or_insert_with(|| Transpose::new(device));
            if device.is_discrete() {
                // SAFETY: as above.
                unsafe { transpose.sum(list, &kernel, &pairs, &sums) }
            } else {
                let shares = transpose.shares.reserve(work.count * size_of::<K::Output>() + 1);
                shares
                    .and_then(|shares| run(Work { grain: block, ..work }, Raw::null(), true, Some(shares.planes.base)))
            }
        } else {
            run(work, Raw::null(), true, None)
        };
        self.0.end_replacing(replacement, outcome)
    }

    fn reduce<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool, const ONCE: bool>(
        mut self,
        finder: &mut Finder,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        let (pairs, _, stale) = self.prepare::<K, A, B, R, D, L, P>("`reduce_pairs`", finder, 0)?;
        self.others_mut().refresh_ghosts::<R, D>(stale)?;
        // SAFETY: `Sides::new` has checked the list, and nothing is written.
        let reduce = unsafe { reduce::<K, A, B, R, D, L, P, ONCE>(&kernel.body, &pairs) };
        let local = self.0.total.run(work(self.0), reduce.labelled(kernel.label));
        self.0.total.finish(&self.0.context.comm, "`reduce_pairs`", local)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: sets properties of each particle to the total of what the kernel returns for its neighbours.
    ///
    /// It migrates particles, exchanges ghosts and renews the list when they are due. The kernel sees the values from
    /// before the call, also of the properties that it sets.
    pub fn sum_pairs<K, Q, const L: bool, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<L, P>,
        kernel: Kernel<'_, K>,
        _into: Q,
    ) -> Result<()>
    where
        K: PairKernel<A, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        Sets(&mut self.set, None).sum::<K, Q, A, A, R, D, L, P>(&mut neighbors.0, kernel)
    }

    /// Collective: [`sum_pairs`](Self::sum_pairs) over the neighbours in another set with the same box. If one of the two
    /// has been balanced since they last met, the other takes its decomposition.
    pub fn sum_pairs_with<B, K, Q, const L: bool, const P: bool>(
        &mut self,
        others: &mut Particles<B>,
        neighbors: &mut Neighbors<L, P>,
        kernel: Kernel<'_, K>,
        _into: Q,
    ) -> Result<()>
    where
        B: Particle<Position = VecN<R, D>>,
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        Sets(&mut self.set, Some(&mut others.set)).sum::<K, Q, A, B, R, D, L, P>(&mut neighbors.0, kernel)
    }

    /// Collective: combines what the kernel returns for every pair on all ranks, each pair once.
    ///
    /// The kernel's first particle is the one with the lower id.
    pub fn reduce_pairs<K, const L: bool, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<L, P>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: PairKernel<A, Separation = VecN<R, D>>,
    {
        Sets(&mut self.set, None).reduce::<K, A, A, R, D, L, P, true>(&mut neighbors.0, kernel)
    }

    /// Collective: combines what the kernel returns for every pair of one of these particles and one of another set.
    pub fn reduce_pairs_with<B, K, const L: bool, const P: bool>(
        &mut self,
        others: &mut Particles<B>,
        neighbors: &mut Neighbors<L, P>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        B: Particle<Position = VecN<R, D>>,
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        Sets(&mut self.set, Some(&mut others.set)).reduce::<K, A, B, R, D, L, P, false>(&mut neighbors.0, kernel)
    }
}
