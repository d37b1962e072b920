//! New particles on the points of a grid.

use crate::grid::sweep::OwnPoints;
use crate::grid::{Grid, Stencil, volume};
use crate::kernel::aggregate::{place, zero};
use crate::particles::{Candidate, Candidates, Maker, create};
use crate::{Aggregate, ElementKernel, Keep, Kernel, Particle, Particles, Properties, Real, Result, VecN, helper};

#[helper]
impl<K, T: Aggregate, R: Real, const D: usize> Maker<K> for OwnPoints<T, D>
where
    K: ElementKernel<Stencil<T, D>, Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    type Particle = K::Element;

    fn make<const TESTS: bool>(&self, candidate: usize, first_id: u64, body: &K) -> Candidate<K::Element> {
        let (around, mut particle) = (self.at(candidate), zero::<K::Element>());
        place(&mut particle, around.point().position.cast::<R>());
        let is_kept = const { TESTS && K::Output::BYTES == 0 }
            || body.call(&mut particle, around, first_id + around.id()).is_kept();
        Candidate { particle, id: first_id + around.id(), is_kept }
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: replaces all particles with one on each point of a grid, and returns how many there are. After a
    /// [`Grid::deposit`] that is a remeshing.
    ///
    /// The kernel gets each new particle as for [`fill`](Self::fill), and a [`Stencil`] over these properties at its point.
    /// It may return whether to keep it.
    pub fn remesh<B: Aggregate, P: Properties<B>, K>(
        &mut self,
        grid: &mut Grid<B, D>,
        _read: P,
        kernel: Kernel<'_, K>,
    ) -> Result<u64>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A, Output: Keep>,
    {
        grid.align_with(self)?;
        let field = &mut *grid.field;
        field.refresh_halo("`remesh`", P::MASK.into())?;
        let (own, all, old) = (volume(&field.block.own), field.mesh.shape.iter().product::<usize>() as u64, self.len());
        let candidates = Candidates { maker: &*field.own_points::<B, P>(), own, ids: all };
        let count = create(&mut self.set, "`remesh`", "", Ok(candidates), kernel)?;
        self.drop_first(old).map(|()| count)
    }
}
