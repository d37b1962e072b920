//! New particles on the points of a lattice or a grid, each rank making its own.

use super::set::{ID_LIMIT, check_rows};
use super::{Particles, Set};
use crate::backend::Side;
use crate::domain::{Sites, lower};
use crate::error::require;
use crate::kernel::aggregate::{place, zero};
use crate::kernel::data::Data;
use crate::{
    Aggregate, ElementKernel, Kernel, Lattice, Max, Particle, Real, Reduce, Result, Shape, VecN, View, helper, kernel,
};

/// What a kernel that sets up a new particle returns: nothing, or whether to keep it.
#[helper]
pub trait Keep: Reduce {
    #[doc(hidden)]
    fn is_kept(self) -> bool;
}

#[helper]
impl Keep for () {
    fn is_kept(self) -> bool {
        true
    }
}

#[helper]
impl Keep for bool {
    fn is_kept(self) -> bool {
        self
    }
}

/// Sets up a rank's candidates with the kernel `K`.
#[helper]
pub(crate) trait Maker<K: Data>: Data {
    type Particle: Aggregate;
    /// A candidate, its id, and whether it is kept. With `TESTS` only the last matters.
    fn make<const TESTS: bool>(&self, candidate: usize, first_id: u64, body: &K) -> (Self::Particle, u64, bool);
}

#[helper]
impl<K, R: Real, const D: usize> Maker<K> for Sites
where
    K: ElementKernel<Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    type Particle = K::Element;

    fn make<const TESTS: bool>(&self, candidate: usize, first_id: u64, body: &K) -> (K::Element, u64, bool) {
        let ((position, number), mut particle) = (self.point(candidate), zero::<K::Element>());
        place(&mut particle, lower::<R, D>(position));
        let is_kept = self.includes(position)
            && (const { TESTS && K::Output::BYTES == 0 }
                || body.call(&mut particle, number as usize, first_id + number).is_kept());
        (particle, first_id + number, is_kept)
    }
}

#[kernel(index)]
fn is_created<M: Maker<K>, K: Data>(candidate: usize, maker: &M, first_id: u64, body: &K) -> bool {
    maker.make::<true>(candidate, first_id, body).2
}

#[kernel(index)]
fn created<M: Maker<K>, K: Data>(
    k: usize,
    maker: &M,
    first_id: u64,
    body: &K,
    kept: &View<u32>,
) -> (M::Particle, (u64, [i32; 3])) {
    let (particle, id, _) = maker.make::<false>(kept.at(k) as usize, first_id, body);
    (particle, (id, [0; 3]))
}

/// A maker of the set's particles, this rank's candidates, and the ids that those of all ranks span.
type Candidates<'a, M> = (&'a M, usize, u64);

impl Set {
    /// Collective: adds the candidates that are kept, and returns how many there are on all ranks.
    pub(crate) fn create<M: Maker<K>, K: Data>(
        &mut self,
        operation: &str,
        candidates: Result<Candidates<'_, M>>,
        kernel: Kernel<'_, K>,
    ) -> Result<u64> {
        let comm = self.context.comm.clone();
        let Max(first_id) =
            comm.agree(operation, candidates.as_ref().map(|_| Max(self.next_id)).map_err(Clone::clone))?;
        let (maker, candidates, ids) = candidates?;
        require!(first_id + ids < ID_LIMIT, "the ids have run out: the next is {first_id}");
        let created = self.write_past_end((maker, candidates, first_id), kernel);
        let total = comm.agree(operation, created.clone().map(|count| count as u64))?;
        self.table.adopt_rows(created?);
        self.next_id = first_id + ids;
        Ok(total)
    }

    fn write_past_end<M: Maker<K>, K: Data>(
        &mut self,
        (maker, candidates, first_id): (&M, usize, u64),
        kernel: Kernel<'_, K>,
    ) -> Result<usize> {
        self.layout.invalidate();
        let Self { table, selection, selected, .. } = self;
        let count =
            selection.select(candidates, is_created(maker, first_id, &kernel.body).labelled(kernel.label), selected)?;
        check_rows(table.len() + count)?;
        let added = table.reserve(count)?;
        table.columns.iter_mut().try_for_each(|column| column.prepare_write(Side::Device, &added))?;
        table.fill_past_end(count, created(maker, first_id, &kernel.body, &selected.view()).labelled(kernel.label))?;
        table.device.wait().map(|()| count)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: adds a particle at each point of a lattice that is in a shape and in the box, and returns how many.
    ///
    /// The kernel gets each new particle with its position and id, and the rest zero. If it returns a `bool`, only
    /// those for which it is true are kept. The ids do not depend on the number of ranks.
    pub fn fill<K>(&mut self, lattice: Lattice<D>, shape: Shape<D>, kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Element = A, Output: Keep>,
    {
        let (domain, set) = (self.domain(), &mut self.set);
        let sites = Sites::new(&lattice, &shape, &domain, set.decomposition.region(set.context.rank()));
        let candidates = sites.as_ref().map_err(Clone::clone).and_then(|sites| {
            if sites.is_solid() && K::Output::BYTES == 0 {
                // The count is known well enough to refuse at once what cannot fit.
                check_rows(set.table.len().saturating_add(sites.candidates()))?;
                set.layout.invalidate();
                set.table.reserve(sites.candidates())?;
            }
            Ok((sites, sites.candidates(), sites.all_points()))
        });
        set.create("`fill`", candidates, kernel)
    }
}
