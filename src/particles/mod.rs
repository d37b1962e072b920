//! Particles spread over ranks: who owns them, their ghosts, and when their neighbour lists are rebuilt.
//!
//! | to learn | read |
//! |---|---|
//! | what a set holds | `store`, `set` |
//! | when a list is rebuilt | docs/containers.md; then `validity`, which tracks, `schedule`, which decides, and `prepare`, which acts |
//! | what a rebuild does | `rebuild`, and for its steps `migration` and `ghosts`; then `list_building` |
//! | how a pair loop runs | `pair_pass`; for a sum `pair_sum` and `head_start`; and then the module `search` |
//! | how a list outlasts a change of the box | `displacement` |
//! | what differs where cells will not do | `tree_search`, and for its ghosts `probes` |
//! | how data stays with a pair | `pair_data` |
//! | how a particle is found by its id | `rows_by_id` on its own rank, and `locating` from another |
//! | how all particles act on each | `far_field` |

mod balance;
mod box_change;
mod columns;
mod creation;
mod displacement;
mod edges;
mod element_loops;
mod exclusions;
mod far_field;
mod ghosts;
mod head_start;
mod host;
mod ids;
mod images;
mod limits;
mod list_building;
mod locality;
mod locating;
mod manual_ghosts;
mod marks;
mod migration;
mod near_loops;
mod neighbors;
mod pair_data;
mod pair_loops;
mod pair_pass;
mod pair_sum;
mod population;
mod precompile;
mod prepare;
mod probes;
mod rebuild;
mod replication;
mod rows_by_id;
mod schedule;
mod search_state;
mod set;
mod settings;
mod store;
mod stored_operators;
mod tree_search;
mod trust;
mod validity;

pub use balance::Balancer;
pub use creation::Keep;
pub(crate) use creation::{Candidate, Creation, Maker, create};
pub(crate) use exclusions::Exclusion;
pub use far_field::{FarField, Tree};
pub use host::Entry;
pub(crate) use ids::ID_LIMIT;
pub(crate) use images::clear_open_images;
pub(crate) use locality::MeshCells;
pub(crate) use locating::{Whereabouts, directory_rank};
pub use manual_ghosts::Own;
pub use neighbors::Neighbors;
pub use pair_data::{PairData, PairEntry, bind_pair_data};
pub(crate) use rebuild::Settling;
pub(crate) use replication::Copies;
pub(crate) use rows_by_id::{NO_ROW, row_of};
pub(crate) use set::Set;
pub(crate) use store::{Columns, Store, check_rows};
pub(crate) use validity::{LastRebuild, Method};

use crate::context::Context;
use crate::domain::{Domain, Geometry};
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
use migration::References;
use std::fmt;
use std::marker::PhantomData;

/// Particles of type `A` in a box, each owned by one rank and stored on its device.
///
/// Every particle has an id that never changes. Their order on a rank is the library's, and any collective may change it, such
/// as a pair loop or a transfer to a grid.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] x: Vec2, v: Vec2 }
///
/// #[kernel]
/// fn fly(disc: &mut Disc, dt: f64) { disc.x += disc.v * dt; }
///
/// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [10.0; 2]))?;
/// discs.push(Disc { x: Vec2::new(9.5, 1.0), v: Vec2::new(1.0, 0.0) })?;
/// discs.for_each(fly(2.0))?;
/// discs.migrate()?;
/// assert_eq!(discs.get(0)?.x, Vec2::new(1.5, 1.0));
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Particles<A> {
    pub(crate) set: Set,
    of: PhantomData<fn() -> A>,
}

// With the bound on the method, a struct without a position gets the advice of `Particle`.
impl<A> Particles<A> {
    /// A set without particles, in a box that must be the same on every rank.
    ///
    /// The ranks must make the sets of one type that they share in the same order. A collective fails if they bring
    /// different sets to it.
    ///
    /// # Errors
    /// It fails if the box has no finite, positive volume.
    #[track_caller]
    pub fn new<R: Real, const D: usize>(context: &Context, domain: Domain<D>) -> Result<Self>
    where
        A: Particle<Position = VecN<R, D>>,
    {
        let geometry = Geometry::of(&domain)?;
        precompile::precompile_search::<A, R, D>(context)?;
        Ok(Self::empty(context.for_container::<A>("particles"), geometry))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    fn empty(context: Context, geometry: Geometry) -> Self {
        Self { set: Set::new::<A>(context, geometry), of: PhantomData }
    }

    /// The box.
    pub fn domain(&self) -> Domain<D> {
        self.set.store.geometry.domain()
    }

    /// From now on, a migration removes particles that have left through an open face, where it would fail. Every rank
    /// must say so.
    pub fn remove_escaping(&mut self) {
        self.set.migration.escaped.get_or_insert(0);
    }

    /// How many particles [`remove_escaping`](Self::remove_escaping) has removed, on all ranks together.
    pub fn escaped(&self) -> u64 {
        self.set.migration.escaped.unwrap_or(0)
    }

    /// The names of the types of particles, from type 1 on. An XYZ file gives them, and files and checkpoints keep them.
    pub fn species(&self) -> &[String] {
        &self.set.species
    }

    /// Replaces those names, as every rank must.
    pub fn set_species(&mut self, names: impl IntoIterator<Item: Into<String>>) {
        self.set.species = names.into_iter().map(Into::into).collect();
    }

    /// The number of particles on this rank.
    pub fn len(&self) -> usize {
        self.set.store.table.len()
    }

    /// Whether this rank has no particles.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of particles on all ranks.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails only if another rank has, or is at another collective.
    pub fn count(&self) -> Result<u64> {
        self.set.store.context.comm.all_reduce("`count`", Ok(self.len() as u64))
    }

    /// Wraps every position into the box, and moves each particle to the rank that owns its place.
    ///
    /// Pair loops do this when it is due. After a call by hand, the next one rebuilds its list, whatever the skin.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if a position is not finite, if a particle has left through an open face, if two particles have one id,
    /// if the ranks differ in their box, or if memory runs out. The error names the particle, and none is lost.
    #[doc(alias = "map")]
    pub fn migrate(&mut self) -> Result<()> {
        self.set.migrate::<R, D>(References::Reset, 0)
    }
}

impl<A> fmt::Debug for Particles<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Particles").field("len", &self.set.store.table.len()).finish_non_exhaustive()
    }
}
