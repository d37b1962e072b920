//! Changes of the box during a run.

use super::images::recount_for;
use super::{Particles, Set};
use crate::domain::{Domain, Geometry, Strain, lift, lower};
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
use corpuscle_macros::kernel;

#[kernel]
fn carry_along<R: Real, const D: usize>(position: &mut VecN<R, D>, strain: &Strain) {
    *position = lower::<R, D>(strain.carry(lift(*position)));
}

impl Set {
    fn change_box(&mut self, new: Geometry, is_carried: bool) -> Result<()> {
        if !recount_for(&mut self.store, &new, is_carried)? {
            self.validity.forget_references();
        }
        self.store.geometry = new;
        self.validity.displacement = None;
        // The ghosts' shifts have changed.
        self.ghosts.exchange.invalidate(1 << self.store.columns.position);
        Ok(())
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Replaces the box, as every rank must. The positions stay as they are, and the next pair loop wraps them into it.
    ///
    /// The neighbour list is kept for as long as the strain and the particles' moves within the box stay inside its skin.
    /// Under [`rebuild_every`](crate::Neighbors::rebuild_every), and for a kernel that reads its neighbours' positions or
    /// images and not just the separation, it is rebuilt at once. [`deform`](Self::deform) has neither exception.
    ///
    /// The images stay too, so the unwrapped positions stretch with the box. There are two exceptions. An axis that is now
    /// open has no image. And in a *flip*, where the new edges span the same lattice as the old to within a tenth of an
    /// edge, the images are counted anew, so that the unwrapped positions do not jump.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2 }
    ///
    /// let sheared = |tilt| Domain::tilted([0.0; 2], [[8.0, 0.0], [tilt, 8.0]]);
    /// let mut beads = Particles::new(&Config::new().local()?, sheared(4.0))?;
    /// beads.push(Bead { x: Vec2::new(3.0, 17.0) })?;
    /// beads.migrate()?;
    /// beads.set_domain(sheared(-4.0))?;
    /// assert!(beads.entries()?.all(|bead| bead.unwrapped == Vec2::new(3.0, 17.0)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the box has no finite, positive volume.
    pub fn set_domain(&mut self, domain: Domain<D>) -> Result<()> {
        self.set.change_box(Geometry::of(&domain)?, false)?;
        self.set.validity.must_wrap = true;
        Ok(())
    }

    /// Replaces the box and carries the particles along. Each keeps its fraction of every edge, and its image. That is what
    /// a barostat or a steady shear does in each step.
    ///
    /// It does not communicate. Every rank must pass the same box, or the next collective fails.
    ///
    /// The neighbour list is kept for as long as the strain and the particles' own moves stay inside its skin. Only the
    /// positions change, so any streaming velocity is yours to add. For a flip, call [`set_domain`](Self::set_domain).
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2 }
    ///
    /// let mut beads = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [8.0; 2]))?;
    /// beads.push(Bead { x: Vec2::new(2.0, 4.0) })?;
    /// beads.deform(Domain::periodic([0.0; 2], [4.0, 8.0]))?;
    /// assert_eq!(beads.get(0)?.x, Vec2::new(1.0, 4.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the box has no finite, positive volume, or if a fault has left the positions invalid.
    #[doc(alias = "remap", alias = "barostat")]
    pub fn deform(&mut self, domain: Domain<D>) -> Result<()> {
        let new = Geometry::of(&domain)?;
        let store = &mut self.set.store;
        let strain = Strain::between(&store.geometry, &new);
        let column = store.columns.position;
        let rows = 0..store.table.len();
        store.table.launch(1 << column, 1 << column, rows.clone(), |table| {
            table.target(column, rows).reduce(carry_along::<R, D>(&strain))
        })?;
        self.set.change_box(new, true)
    }
}
