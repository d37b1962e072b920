//! Brings particles and the points around them to the same rank.

use super::scheme::Scheme;
use crate::comm::check_same_container;
use crate::error::{Result, require};
use crate::grid::agreement::fail_together;
use crate::grid::dense::{Field, Grid};
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::math::{MinMax, Real, VecN};
use crate::particles::{MeshCells, Particles, Settling};
use crate::storage::ColumnMask;

/// What every rank must pass alike to a transfer.
#[derive(Clone, Copy)]
pub(super) struct TransferSettings {
    pub operation: &'static str,
    pub scheme: Scheme,
    pub grid_column: usize,
    pub particle_columns: ColumnMask,
}

impl<const D: usize> Field<D> {
    /// Fails unless the particles are on this grid's device and in its box.
    pub(super) fn check_particles<P: Particle<Position = VecN<R, D>>, R: Real>(
        &self,
        particles: &Particles<P>,
    ) -> Result<()> {
        particles.set.store.table.check_device(&self.context.device, "the set of particles")?;
        require!(particles.domain().is_same_box(&self.mesh.domain), "the grid and the particles have different boxes");
        Ok(())
    }

    /// Has the grid and the particles share the decomposition that was balanced more often.
    ///
    /// Collective if the grid's changes.
    pub(super) fn share_decomposition<P>(&mut self, particles: &mut Particles<P>) -> Result<()> {
        let mut shared = self.decomposition.clone();
        particles.set.align(&mut shared);
        self.redistribute(shared)
    }

    fn check_halo(&self, scheme: Scheme, column: usize) -> Result<()> {
        let halo = self.mesh.halo;
        require!(halo >= scheme.halo(), "{scheme:?} needs a halo of {}, but the grid has {halo}", scheme.halo());
        // A rank without points might lack the second point from such a face.
        require!(
            halo >= 2 || !self.faces.extrapolates(&self.mesh, column),
            "a transfer needs a halo of 2 for a gradient on a face, unless the mesh is `cell_centered`"
        );
        Ok(())
    }

    fn cells_of(&self, scheme: Scheme) -> MeshCells<D> {
        let frame = self.mesh.frame();
        // The cells of a scheme with an odd number of points lie around the points, and not between them.
        let shift = 0.5 * (scheme.points() % 2) as f64;
        MeshCells {
            origin: frame.steps.into_iter().fold(frame.origin, |origin, step| origin - step * shift),
            per_length: self.mesh.layers().map(|layers| layers.normal / layers.distance),
            shape: frame.shape,
        }
    }

    /// Brings every particle near enough to its rank's points that the halo has its cloud. The particles' `overwritten`
    /// columns may be invalid.
    ///
    /// Collective.
    pub(super) fn prepare_transfer<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        transfer: TransferSettings,
        particles: &mut Particles<P>,
        overwritten: ColumnMask,
    ) -> Result<()> {
        let TransferSettings { operation, scheme, grid_column, particle_columns } = transfer;
        let checked = self.check_halo(scheme, grid_column).and_then(|()| self.check_particles(particles));
        fail_together(&self.context, operation, checked)?;
        self.share_decomposition(particles)?;

        let finest_spacing = self.mesh.layers().iter().map(|layers| layers.distance).fold(f64::INFINITY, f64::min);
        particles.set.check_resolution::<R>("the grid's spacing", finest_spacing);
        let slack = (self.mesh.halo - scheme.halo()) as f64 * finest_spacing;
        // The grid is among the settings, since ranks with different grids must not migrate by their different cuts.
        let grid = self.context.comm.container_number();
        let settings = (grid, operation, scheme as u8, grid_column, particle_columns, &self.faces);
        let settling = Settling {
            operation: "a transfer between particles and a grid",
            settings_name: "their box, or the grid, the scheme or the properties of a transfer",
            slack,
            cells: Some(self.cells_of(scheme)),
        };
        particles.set.settle::<R, D>(settling, overwritten, settings)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Has the grid and the particles share one decomposition, so that each rank owns the same part of the box in both.
    /// The one that has been balanced less often takes the other's. No particle moves until the next transfer, pair loop or
    /// [`Particles::migrate`].
    ///
    /// Transfers between the two do so themselves, so call it only where [`local_ranges`](Self::local_ranges) or the
    /// grid's load should follow a balancing at once.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Ion { #[position] x: Vec2 }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::periodic([0.0; 2], [1.0; 2]);
    /// let mut ions = Particles::<Ion>::new(&context, domain)?;
    /// let mut grid = Grid::<f64, 2>::new(&context, Mesh::new(domain, [8, 8]))?;
    /// grid.align_with(&mut ions)?;
    /// assert_eq!(grid.local_ranges(), [0..8, 0..8]); // A lone rank has all points.
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the two have different boxes or contexts, if the ranks bring different grids or particles, or if
    /// memory runs out.
    pub fn align_with<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        particles: &mut Particles<P>,
    ) -> Result<()> {
        const OPERATION: &str = "`align_with`";
        let field = &mut *self.field;
        let own_grid = field.check_particles(particles).map(|()| MinMax::of(field.context.comm.container_number()));
        let grids = particles.set.store.context.comm.all_reduce(OPERATION, own_grid)?;
        check_same_container(OPERATION, grids)?;
        field.share_decomposition(particles)
    }
}
