//! Tuples of particles by id: bonds, angles, springs, the edges and faces of a mesh.
//!
//! Each tuple is stored once, on the rank of its first member. It takes no part in migration. When a loop finds that the
//! particles' rows have changed, the tuples follow them, and are *linked* to the new rows. A loop then fetches the members
//! that other ranks have, runs the kernel once for each tuple, sends the members' *shares* home, and adds up those of each
//! particle in an order that does not depend on the ranks.
//!
//! | job | file |
//! |---|---|
//! | hold the tuples of a rank | `store` |
//! | send them after their first members, and find the others | `link` |
//! | list each particle's tuples, in a fixed order | `memberships` |
//! | load a tuple's members, with their periodic images | `members` |
//! | the loops that users call; their sums | `loops`; `shares` |
//! | leave pairs out of a search; find those that are some links apart | `excluding`; `paths` |
//! | copy tuples with their particles | `replication` |

mod excluding;
mod link;
mod loops;
mod members;
mod memberships;
mod paths;
mod replication;
mod shares;
mod store;

pub use members::Reading;
pub use shares::Shares;
pub use store::AnyTuples;
pub(crate) use store::{TupleStore, Untyped};

use crate::context::Context;
use crate::error::{Result, lock};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::All;
use crate::storage::read_properties;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard};

/// Tuples of `N` particles each, 2 to 4, which are named by id. Each tuple has the properties `T`, which may be `()`.
///
/// Any rank may add a tuple. It then stays with its members through migration and balancing, however far apart they are.
/// Add the tuples to a [checkpoint](crate::CheckpointWriter) beside their particles. docs/molecules.md has the whole story.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Tuples, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Bead { #[position] x: Vec2, f: Vec2 }
/// #[derive(Aggregate)]
/// struct Spring { stiffness: f64 }
///
/// /// Returns the force on each bead, and the energy.
/// #[kernel(tuple)]
/// fn pull(r: [Vec2; 2], spring: &Spring) -> ([Vec2; 2], f64) {
///     let force = (r[1] - r[0]) * spring.stiffness;
///     ([force, -force], 0.5 * force.dot(r[1] - r[0]))
/// }
///
/// let context = Config::new().local()?;
/// let mut beads = Particles::new(&context, Domain::periodic([0.0; 2], [9.0; 2]))?;
/// beads.push_with_id(1, Bead { x: Vec2::new(0.5, 1.0), f: Vec2::ZERO })?;
/// beads.push_with_id(2, Bead { x: Vec2::new(8.5, 1.0), f: Vec2::ZERO })?;
/// let mut springs = Tuples::new(&context);
/// springs.push([1, 2], Spring { stiffness: 4.0 })?;
///
/// assert_eq!(beads.sum_tuples(&mut springs, pull(), Bead::F)?, 2.0);
/// assert_eq!(beads.get(0)?.f, Vec2::new(-4.0, 0.0)); // It pulls across the periodic border.
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "bond", alias = "angle", alias = "dihedral", alias = "graph")]
pub struct Tuples<T, const N: usize> {
    /// The searches that leave out its pairs share it.
    store: Arc<Mutex<TupleStore>>,
    of: PhantomData<fn() -> T>,
}

impl<T: Aggregate, const N: usize> Tuples<T, N> {
    /// No tuples yet. `T` cannot hold a [`List`](crate::List) or [`HostOnly`](crate::HostOnly).
    ///
    /// The ranks must make the tuples of one type that they share in the same order.
    pub fn new(context: &Context) -> Self {
        const { assert!(2 <= N && N <= 4, "a tuple has 2, 3 or 4 members") };
        const { assert!(T::IS_FLAT, "a tuple cannot hold a `List` or `HostOnly`") };
        Self { store: Arc::new(Mutex::new(TupleStore::new::<T, N>(context))), of: PhantomData }
    }

    /// Has kernels see the members at their unwrapped positions, so that a tuple may span any part of a periodic box.
    ///
    /// Otherwise they see each member at its periodic image that is nearest to the member before.
    #[must_use]
    pub fn unwrapped(self) -> Self {
        self.store().is_unwrapped = true;
        self
    }

    /// Adds a tuple of the particles with these ids, which may be on any rank. Only one rank must add it.
    ///
    /// # Errors
    /// It fails if an id is in it twice, or if memory runs out. An id that no particle has is an error in the next loop.
    pub fn push(&mut self, members: [u64; N], properties: T) -> Result<()> {
        self.store().push(members, properties)
    }

    /// The number of tuples on this rank.
    pub fn len(&self) -> usize {
        self.store().table.len()
    }

    /// Whether this rank has no tuples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of tuples on all ranks.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails only if another rank has, or is at another collective.
    pub fn count(&self) -> Result<u64> {
        let store = self.store();
        store.context.comm.all_reduce("`count`", Ok(store.table.len() as u64))
    }

    /// The members and the properties of this rank's tuples, in the library's order.
    ///
    /// # Errors
    /// It fails if a kernel that wrote them has faulted, or if memory runs out.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([u64; N], T)> + use<T, N>> {
        let mut store = self.store();
        let members = store.members_on_host()?;
        let properties = read_properties::<T, All>(&mut store.table)?;
        Ok(members.as_chunks().0.to_vec().into_iter().zip(properties))
    }
}

impl<T, const N: usize> Tuples<T, N> {
    pub(crate) fn store(&self) -> MutexGuard<'_, TupleStore> {
        lock(&self.store)
    }
}

impl<T, const N: usize> AnyTuples for Tuples<T, N> {}

impl<T, const N: usize> Untyped for Tuples<T, N> {
    fn untyped(&self) -> MutexGuard<'_, TupleStore> {
        self.store()
    }
}

impl<T, const N: usize> fmt::Debug for Tuples<T, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tuples").field("len", &self.store().table.len()).finish_non_exhaustive()
    }
}
