//! The neighbour list as edges, for code that is not a pair kernel.

use super::pair_pass::PairPass;
use super::settings::ListUse;
use super::{Neighbors, Particles};
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
use crate::search::Edge;
use crate::storage::Vector;

const OPERATION: &str = "`list_edges`";

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Replaces the elements of a vector with an [`Edge`] for each neighbour of each of this rank's particles. It works
    /// on the device, and first rebuilds the list if that is due.
    ///
    /// The edges are in the order of their particles. Each particle of a pair has one, and the pairs that are only within
    /// the skin have none. Their rows hold until the next pair loop or migration, or until particles are added or removed.
    /// So [`for_each_ghost`](Self::for_each_ghost) and [`ghost_put`](Self::ghost_put) can send home what has been
    /// computed for the ghosts.
    ///
    /// Pass the same vector in each step, and a steady step allocates nothing.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, Vector};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2 }
    ///
    /// let context = Config::new().local()?;
    /// let mut discs = Particles::new(&context, Domain::periodic([0.0; 2], [9.0; 2]))?;
    /// let left = discs.push(Disc { x: Vec2::new(0.25, 4.0) })?;
    /// discs.push(Disc { x: Vec2::new(8.75, 4.0) })?;
    ///
    /// let mut edges = Vector::new(&context);
    /// discs.list_edges(&mut Neighbors::within(1.0), &mut edges)?;
    /// assert_eq!(edges.len(), 2);
    /// let to_left = edges.iter()?.find(|edge| edge.neighbor_id == left).unwrap();
    /// assert_eq!((to_left.shift, to_left.separation), ([1, 0], Vec2::new(-0.5, 0.0)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs), and if the vector belongs to another context.
    #[doc(alias = "edge_index", alias = "neighbor_list", alias = "radius_graph")]
    pub fn list_edges<const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<true, P>,
        edges: &mut Vector<Edge<R, D>>,
    ) -> Result<()> {
        let mut pass = PairPass::<A, A, R, D, true, P>::new(&mut self.set, None, &mut neighbors.0)?;
        // As for a kernel that reads them, the positions must agree with the shifts even after a `set_domain`.
        pass.declare_reads(0, 1 << A::POSITION);
        let prepared = pass.prepare(OPERATION, ListUse::NeedsFull, false)?;
        pass.refresh_ghosts(prepared.stale_ghosts)?;
        let own = pass.search().0.list_edges(edges.table_mut());
        pass.sets.own.set.store.context.comm.all_reduce(OPERATION, own)
    }
}
