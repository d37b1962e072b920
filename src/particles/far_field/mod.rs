//! Far fields over all ranks: one tree, of which each rank makes a part and sees what its particles open.
//!
//! | step | where |
//! |---|---|
//! | find the cubes that have particles of several ranks, and combine their moments | `sharing` |
//! | make the subtrees below those, and sum | `search::octree`, `search::far` |
//! | fetch the nodes and particles of other ranks | `fetching` |

mod fetching;
mod sharing;

use super::{Particles, Set, Settling};
use crate::backend::{Device, Side};
use crate::error::{Result, error, require};
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::masks::{IdReads, PairIdReads, PairReads, Reads, StaticMask as _, Writes};
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::search::{Children, Interactions, Node, Octree, WalkedTree, summarise};
use crate::storage::{ColumnMask, Replacement, Table};
use fetching::Fetcher;
use sharing::Sharing;
use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

const OPERATION: &str = "`sum_far_field`";

/// The four kernels of a sum over a tree. [`Particles::sum_far_field`] has an example.
#[derive(Debug)]
pub struct FarField<'a, W, O, N, F> {
    /// An element kernel that returns the moments of a particle. Their [`Reduce`] says how those of two nodes combine.
    pub moments: Kernel<'a, W>,
    /// An element kernel on a [`Node`], which says where it is and how near a particle must be to open it.
    pub opening: Kernel<'a, O>,
    /// A pair kernel for what a particle gets from another.
    pub particle: Kernel<'a, N>,
    /// A pair kernel for what a particle gets from a node. It takes `(&Particle, &Moments)`, and the vector from the
    /// node's centre.
    pub node: Kernel<'a, F>,
}

/// The memory of [`Particles::sum_far_field`], for moments `M`. Make it once, outside the time loop.
#[doc(alias = "Barnes-Hut", alias = "octree")]
pub struct Tree<M, R = f64, const D: usize = 3> {
    memory: Option<Box<Memory<R>>>,
    of: PhantomData<fn() -> M>,
}

struct Memory<R> {
    octree: Octree,
    /// Those of the rank's subtrees, the children of the shared cubes that it hosts, the root, and what it has fetched.
    nodes: Table,
    walked: WalkedTree<R>,
    fetcher: Fetcher,
    particle_type: TypeId,
}

impl<M: Reduce, R: Real, const D: usize> Tree<M, R, D> {
    /// One that holds nothing yet.
    pub fn new() -> Self {
        Self { memory: None, of: PhantomData }
    }

    /// How many particles this rank has fetched from others for the last sum.
    pub fn fetched(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.fetcher.particles.len())
    }

    fn memory_for<A: 'static>(&mut self, device: &Arc<Device>, particles: &Table) -> &mut Memory<R> {
        let particle_type = TypeId::of::<A>();
        self.memory.take_if(|memory| memory.nodes.device.id != device.id || memory.particle_type != particle_type);
        self.memory.get_or_insert_with(|| {
            Box::new(Memory {
                octree: Octree::new(device),
                nodes: Table::new(device, <(Node<M, R, D>, Children)>::PROPERTIES.iter().copied()),
                walked: WalkedTree::new(device),
                fetcher: Fetcher::new(particles),
                particle_type,
            })
        })
    }
}

impl<M: Reduce, R: Real, const D: usize> Default for Tree<M, R, D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M, R, const D: usize> fmt::Debug for Tree<M, R, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tree").finish_non_exhaustive()
    }
}

/// The columns of the particles that a sum uses.
#[derive(Clone, Copy, Hash)]
struct Access {
    reads: ColumnMask,
    /// Those among them that are read of other particles, and so are fetched.
    of_others: ColumnMask,
    writes: ColumnMask,
}

impl Set {
    /// Has each particle near its owner's region, and sorts this rank's along a curve that all ranks share.
    ///
    /// Collective.
    fn sort_for_tree<R: Real, const D: usize>(&mut self, octree: &mut Octree, access: Access) -> Result<()> {
        // Any rank could have any particle. But the farther they stray, the more of the tree is shared.
        let slack = self.validity.last_rebuild.map_or(0.0, |last| last.distance);
        let settings_name = "their box, or the kernels of a far field";
        let terms = Settling { operation: OPERATION, settings_name, slack, cells: None };
        self.settle::<R, D>(terms, access.writes & !access.reads, access)?;
        let store = &mut self.store;
        require!(
            !store.geometry.periodic.contains(&true),
            "{OPERATION} takes only a box that is open along every axis"
        );
        let nested = store.table.selected(access.of_others & store.table.nested_columns()).next();
        if let Some(column) = nested {
            return Err(error!(
                Input,
                "{OPERATION} cannot read the lists of `{}` of other particles", column.info.name
            ));
        }
        let ready = store.table.read(Side::Device, access.reads);
        let curve = self.curve_around::<R, D>(self.store.columns.position, None, &mut octree.bodies, ready)?;
        let store = &self.store;
        store.context.comm.all_reduce(OPERATION, octree.sort(curve, &store.table, store.columns.id))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Sets properties of each particle to a total over all other particles, in which distant ones come in nodes of a tree.
    ///
    /// It builds the tree anew, in time that grows as the particles do. The tree's shape, its moments, the nodes that a
    /// particle opens and the order of its terms follow from the positions and the ids alone. So the sums have the same bits
    /// for any threads, ranks and back end. A rank fetches only the nodes that its own particles open.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::far_field::{FarField, Node, Tree};
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec3, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Star { #[position] x: Vec3, mass: f64, potential: f64 }
    ///
    /// /// The mass and its first moment, which combine by adding.
    /// type Moments = (f64, Vec3);
    ///
    /// #[kernel]
    /// fn weigh(star: &Star) -> Moments { (star.mass, star.x * star.mass) }
    ///
    /// #[kernel]
    /// fn open(node: &mut Node<Moments>, angle: f64) {
    ///     node.center = node.moments.1 / node.moments.0;
    ///     node.opening_radius = (node.bounds.high - node.bounds.low).norm() / angle;
    /// }
    ///
    /// #[kernel(pair)]
    /// fn of_star(r: Vec3, (_, other): (&Star, &Star)) -> f64 { -other.mass / r.norm() }
    ///
    /// #[kernel(pair)]
    /// fn of_node(r: Vec3, (_, moments): (&Star, &Moments)) -> f64 { -moments.0 / r.norm() }
    ///
    /// let mut stars = Particles::new(&Config::new().local()?, Domain::open([0.0; 3], [20.0; 3]))?;
    /// for (id, x) in [(1, 1.0), (2, 16.5), (3, 17.5)] {
    ///     stars.push_with_id(id, Star { x: Vec3::new(x, 1.0, 1.0), mass: 4.0, potential: 0.0 })?;
    /// }
    /// let mut tree = Tree::new();
    /// let gravity = FarField { moments: weigh(), opening: open(0.5), particle: of_star(), node: of_node() };
    /// stars.sum_far_field(&mut tree, gravity, Star::POTENTIAL)?;
    /// // The first star takes the other two as one.
    /// assert!(stars.entries()?.any(|star| star.id == 1 && star.particle.potential == -8.0 / 16.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`migrate`](Self::migrate). It also fails if the box has a periodic axis, if the kernel of the moments
    /// changes its particle, if a kernel reads a [`List`](crate::List) of other particles, or if one faults.
    #[doc(alias = "gravity", alias = "treecode")]
    pub fn sum_far_field<M, W, O, N, F, Q>(
        &mut self,
        tree: &mut Tree<M, R, D>,
        kernels: FarField<'_, W, O, N, F>,
        _into: Q,
    ) -> Result<()>
    where
        M: Reduce,
        W: ElementKernel<Element = A, Output = M>,
        O: ElementKernel<Element = Node<M, R, D>, Output = ()>,
        N: PairKernel<A, Separation = VecN<R, D>, Output = Q::Value>,
        F: PairKernel<A, M, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        const { assert!(!N::TAKES_PAIR_DATA && !F::TAKES_PAIR_DATA, "a tree keeps no `#[pair_data]`") };
        let FarField { moments, opening, particle, node } = kernels;
        require!(Writes::<W>::bits() == 0, "kernel `{}` gives moments, and cannot change its particle", moments.label);
        let set = &mut self.set;
        let columns = set.store.key_columns();
        let marks = |bits: u64| ColumnMask::from(bits) << columns.id;
        let of_others = ColumnMask::from(PairReads::<N, A, A, 1>::bits()) | marks(PairIdReads::<N, A, A>::bits());
        let of_own = Reads::<W>::bits() | PairReads::<N, A, A, 0>::bits() | PairReads::<F, A, M, 0>::bits();
        let own_marks = marks(IdReads::<W>::bits() | PairIdReads::<F, A, M>::bits());
        let reads = of_others | ColumnMask::from(of_own) | own_marks | 1 << columns.position | 1 << columns.id;
        let access = Access { reads, of_others, writes: Q::MASK.into() };

        let context = set.store.context.clone();
        let Memory { octree, nodes, walked, fetcher, .. } = tree.memory_for::<A>(&context.device, &set.store.table);
        set.sort_for_tree::<R, D>(octree, access)?;
        let table = &mut set.store.table;
        let rank = context.rank() as u32;

        let sharing = Sharing::find(&context, octree, table, columns.id)?;
        let own = octree
            .build(table, columns.id, &sharing.own_spans(), rank, nodes)
            .and_then(|()| summarise::<W, R, D>(octree, &moments, table, columns, nodes));
        let Some(root) = sharing.combine::<M, R, D>(&context, nodes, own)? else { return Ok(()) };
        let opened = nodes.target(0, 0..nodes.len()).heavy().reduce(opening);
        let above = fetcher.fetch::<M, R, D>(&context, octree, nodes, root, (table, columns.id, of_others), opened)?;

        // Where ranks share the top of the tree, copies stand for the roots of the subtrees.
        let subtrees = octree.levels().iter().skip(usize::from(!above.is_empty())).cloned();
        walked.link::<M, D>(nodes, root, above.into_iter().chain(subtrees), rank)?;
        let replacement = Replacement::begin(table, reads, access.writes, of_others)?;
        let fetched = &fetcher.particles;
        let interactions = Interactions { with_particle: &particle, with_node: &node, own: table, fetched, columns };
        let outcome = walked.sum::<N, F, A, M, Q, D>(octree, nodes, &interactions, &replacement);
        set.end_replacing(replacement, outcome)
    }
}
