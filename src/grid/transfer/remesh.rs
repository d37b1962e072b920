//! New particles on the points of a grid.

use crate::error::Result;
use crate::grid::agreement::fail_together;
use crate::grid::dense::{Grid, OwnPoints};
use crate::grid::extent::volume;
use crate::grid::stencil::Stencil;
use crate::kernel::aggregate::{Aggregate, Particle, place, zero};
use crate::kernel::property::Properties;
use crate::kernel::supplied::IdAndImage;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Real, VecN};
use crate::particles::{Candidate, Creation, Keep, Maker, Particles, create};
use corpuscle_macros::helper;

const OPERATION: &str = "`remesh`";

#[helper]
impl<K, T: Aggregate, R: Real, const D: usize> Maker<K> for OwnPoints<T, D>
where
    K: ElementKernel<Stencil<T, D>, Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    type Particle = K::Element;

    fn make<const ONLY_TESTS: bool>(&self, candidate: usize, first_id: u64, kernel: &K) -> Candidate<K::Element> {
        let around = self.at(candidate);
        let id = first_id + around.id();
        let mut particle = zero::<K::Element>();
        place(&mut particle, around.point().position.cast::<R>());
        // A kernel that returns nothing keeps every candidate, so a test need not run it.
        let is_kept = const { ONLY_TESTS && K::Output::BYTES == 0 }
            || kernel.call(&mut particle, around, IdAndImage::of_new(id)).is_kept();
        Candidate { particle, id, is_kept }
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Replaces all particles with one on each point of a grid, and returns how many there are. After a
    /// [`Grid::deposit`] that is a remeshing.
    ///
    /// The kernel gets each new particle as for [`fill`](Self::fill), and a [`Stencil`] over these properties at its
    /// point. It may return whether to keep it.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Particles, Scheme, Stencil, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Vortex { #[position] x: Vec2, strength: f64 }
    /// #[derive(Aggregate)]
    /// struct Node { strength: f64 }
    ///
    /// #[kernel]
    /// fn take_over(vortex: &mut Vortex, #[near] strength: Stencil<f64, 2>) -> bool {
    ///     vortex.strength = strength.get([0, 0]);
    ///     vortex.strength != 0.0
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::periodic([0.0; 2], [8.0; 2]);
    /// let mut vortices = Particles::new(&context, domain)?;
    /// vortices.push(Vortex { x: Vec2::new(2.5, 3.5), strength: 4.0 })?;
    /// let mut grid = Grid::new(&context, Mesh::new(domain, [8, 8]))?;
    /// grid.deposit(Scheme::CloudInCell, &mut vortices, Vortex::STRENGTH, Node::STRENGTH)?;
    /// assert_eq!(vortices.remesh(&mut grid, Node::STRENGTH, take_over())?, 4);
    /// assert!(vortices.entries()?.all(|vortex| vortex.particle.strength == 1.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Grid::align_with`] and [`Grid::ghost_get`], and if the kernel faults or the ids run out. The old
    /// particles then stay.
    pub fn remesh<B: Aggregate, P: Properties<B>, K>(
        &mut self,
        grid: &mut Grid<B, D>,
        _read: P,
        kernel: Kernel<'_, K>,
    ) -> Result<u64>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A, Output: Keep>,
    {
        let field = &mut *grid.field;
        fail_together(&field.context, OPERATION, field.check_particles(self))?;
        field.share_decomposition(self)?;
        let stale = field.find_stale(field.halo_query(OPERATION, P::MASK.into(), None), Ok(()))?;
        let refreshed = field.refresh(stale);

        let old_particles = self.len();
        let points = field.own_points::<B, P>();
        let candidates = Creation { maker: &*points, own: volume(&field.patch.own), ids: field.mesh.points() };
        let count = create(&mut self.set, OPERATION, "", refreshed.map(|()| candidates), kernel)?;
        self.drop_first(old_particles)?;
        Ok(count)
    }
}
