//! New particles on the points of a grid.

use crate::grid::{Grid, Stencil, volume};
use crate::kernel::aggregate::zero;
use crate::particles::{Maker, place};
use crate::{Aggregate, ElementKernel, Keep, Kernel, Particle, Particles, Properties, Real, Result, VecN, helper};
use corpuscle_macros::Data;

#[derive(Data)]
struct OnPoints<T: Aggregate, const D: usize> {
    around: Stencil<T, D>,
    first: [i64; D],
    lens: [i64; D],
}

#[helper]
impl<K, T: Aggregate, R: Real, const D: usize> Maker<K> for OnPoints<T, D>
where
    K: ElementKernel<Stencil<T, D>, Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    type Particle = K::Element;

    fn make<const TESTS: bool>(&self, candidate: usize, first_id: u64, body: &K) -> (K::Element, u64, bool) {
        let (mut index, mut rest, mut particle) = (self.first, candidate as i64, zero::<K::Element>());
        for axis in 0..D {
            index[axis] += rest % self.lens[axis];
            rest /= self.lens[axis];
        }
        let around = unsafe { self.around.at(index) };
        place(&mut particle, around.point().position.cast::<R>());
        let is_kept = const { TESTS && K::Output::BYTES == 0 }
            || body.call(&mut particle, around, first_id + around.id()).is_kept();
        (particle, first_id + around.id(), is_kept)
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
        let (own, all) = (field.block.own.clone(), field.mesh.shape.iter().product::<usize>() as u64);
        // SAFETY: the halo is current, and the candidates are the field's own points.
        let around = unsafe { Stencil::of(field, field.table.rows_of::<B, P>()) };
        let maker = OnPoints {
            around,
            first: own.clone().map(|range| range.start),
            lens: own.clone().map(|range| range.end - range.start),
        };
        let old = self.len();
        let count = self.set.create("`remesh`", Ok((maker, volume(&own), all)), kernel)?;
        self.set.drop_first(old).map(|()| count)
    }
}
