//! Gives a grid another box.
//!
//! A point's owner and the plan of the halo follow from its index alone, and each launch takes the positions from the
//! mesh. So no point moves, and only what a boundary's kernel has made of the old positions is out of date.

use super::dense::Grid;
use super::mesh::Mesh;
use super::sparse::SparseGrid;
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::math::VecN;

impl<const D: usize> Mesh<D> {
    /// The same points in another box.
    fn in_domain(&self, domain: Domain<D>) -> Result<Self> {
        let new = Self { domain, ..*self }.zero_flux(self.mirrored);
        let kind = |mesh: &Self, axis: usize| if mesh.domain.periodic_axes()[axis] { "periodic" } else { "open" };
        for axis in 0..D {
            require!(
                new.axis_kind(axis) == self.axis_kind(axis),
                "axis {axis} of the grid is {}, and a new box cannot make it {}: that takes a new grid",
                kind(self, axis),
                kind(&new, axis)
            );
        }
        new.check()?;
        Ok(new)
    }

    /// It changes nothing if it fails.
    ///
    /// Collective.
    fn change_box(&mut self, context: &Context, domain: Domain<D>) -> Result<()> {
        let new = self.in_domain(domain);
        let bits = |vector: VecN<f64, D>| vector.0.map(f64::to_bits);
        let own_box = new.clone().map(|_| Fingerprint::of((bits(domain.origin()), domain.edges().map(bits))));
        context.comm.all_reduce("`deform` of a grid", own_box)?.check("the new box of a grid")?;
        *self = new?;
        Ok(())
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Replaces the box, and carries the points along. Each keeps its index, its rank and its values, so a density is
    /// yours to rescale. Nothing is copied, and a barostat may call this in every step.
    ///
    /// The [`mesh`](Self::mesh) has the new spacing and positions at once, and kernels, transfers and files follow it.
    /// Particles and grids that meet this one need the same box: see [`Particles::deform`](crate::Particles::deform).
    /// An axis with [`zero_flux`](Mesh::zero_flux) keeps its mirrors, whatever the domain says of it.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh};
    ///
    /// let mut ring = Grid::<f64, 1>::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [1.0]), [2]))?;
    /// ring.upload(All, &[3.0, 4.0])?;
    /// ring.deform(Domain::periodic([-1.0], [5.0]))?;
    /// assert_eq!(ring.mesh().position([1])[0], 2.0);
    /// assert_eq!(ring.to_vec(All)?, [3.0, 4.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails, and changes nothing, if the box has no finite, positive volume, if a periodic axis would become open or an
    /// open one periodic, or if the ranks differ in the box or the grid.
    #[doc(alias = "set_domain", alias = "resize")]
    pub fn deform(&mut self, domain: Domain<D>) -> Result<()> {
        let field = &mut *self.field;
        field.mesh.change_box(&field.context, domain)?;
        field.outdate_boundary_kernels();
        field.halo.invalidate(field.faces.columns());
        Ok(())
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Replaces the box, and carries the points along, as [`Grid::deform`] does.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Grid::deform`.
    pub fn deform(&mut self, domain: Domain<D>) -> Result<()> {
        let field = &mut *self.field;
        field.mesh.change_box(&field.context, domain)
    }
}
