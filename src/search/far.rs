//! Sums over all other particles, in which a distant node stands for those below it.
//!
//! Each particle decides for itself which nodes to open, and adds its terms in the order of the curve. Calls that run in
//! step go through the nodes that any of them opens, so they load the same ones, and each waits where it has no business.

#![allow(unsafe_code)]

use super::composed::joint_label;
use super::listing::holds_for_any_lane;
use super::{Children, Content, KeyColumns, Octree};
use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::fault::check_index;
use crate::kernel::masks::{Either, Every, IdReads, PairIdReads, PairReads, Reads, StaticMask as _};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::IdAndImage;
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Aabb, Real, VecN};
use crate::storage::{Buffer, ColumnMask, Replacement, Table, View};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::ops::Range;
use std::sync::Arc;

/// What follows the last node.
const END: u32 = u32::MAX;

/// Some particles that lie together in a [`Tree`](crate::far_field::Tree), with their moments `M`.
///
/// The kernel that is the opening rule sets its `centre` and its `opening_radius`, and may also finish the moments.
#[derive(Aggregate, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Node<M: Reduce, R: Real = f64, const D: usize = 3> {
    /// Those of its particles, combined.
    pub moments: M,
    /// The smallest box around its particles.
    pub bounds: Aabb<R, D>,
    /// The point that separations are from. It starts as the middle of the bounds.
    pub center: VecN<R, D>,
    /// A particle that is this near to the centre opens the node, and any other takes it whole. A sphere that does not hold
    /// the bounds is widened until it does.
    pub opening_radius: R,
}

#[helper]
impl<M: Reduce, R: Real, const D: usize> Node<M, R, D> {
    fn new(moments: M, bounds: Aabb<R, D>) -> Self {
        Self { moments, bounds, center: (bounds.low + bounds.high) * R::of(0.5), opening_radius: R::ZERO }
    }

    /// The node of its particles and those that follow them.
    pub(crate) fn with(self, next: Self) -> Self {
        Self::new(self.moments.combine(next.moments), self.bounds.combine(next.bounds))
    }

    /// The square of the distance up to which it is opened. If that or the centre is NaN, it always is.
    pub(crate) fn opening_square(&self) -> R {
        let mut to_corner = VecN::<R, D>::ZERO;
        for axis in 0..D {
            let center = self.center[axis];
            to_corner[axis] = (self.bounds.low[axis] - center).abs().max((self.bounds.high[axis] - center).abs());
        }
        to_corner.norm_squared().max(self.opening_radius * self.opening_radius)
    }
}

/// The particles of a table.
#[derive(Data)]
struct Sources<A: Aggregate> {
    properties: Rows<A>,
    ids: Rows<IdAndImage>,
}

impl<A: Aggregate> Sources<A> {
    fn of(table: &Table, columns: KeyColumns) -> Self {
        Self { properties: table.rows(), ids: table.rows_from(columns.id) }
    }
}

#[kernel(index)]
unsafe fn summarise_node<K: ElementKernel, R: Real, const D: usize>(
    k: usize,
    first_node: usize,
    kernel: &K,
    particles: &Sources<K::Element>,
    positions: &View<VecN<R, D>>,
    children: &View<Children>,
    nodes: Raw<Node<K::Output, R, D>>,
) {
    let Children { content, first, count, .. } = children.at(first_node + k);
    let first = first as usize;
    if content == Content::Particle {
        let position = positions.at(first);
        let mut particle = particles.properties.load::<Reads<K>>(first);
        let moments = kernel.call(&mut particle, first, particles.ids.load::<IdReads<K>>(first));
        nodes.set(first_node + k, Node::new(moments, Aabb::new(position, position)));
        return;
    }
    let mut node = nodes.get(first);
    for child in first + 1..first + count as usize {
        node = node.with(nodes.get(child));
    }
    nodes.set(first_node + k, node);
}

/// Gives the nodes that an octree has just built their moments and bounds, from the leaves up.
pub(crate) fn summarise<K: ElementKernel, R: Real, const D: usize>(
    octree: &Octree,
    kernel: &Kernel<'_, K>,
    particles: &Table,
    columns: KeyColumns,
    nodes: &mut Table,
) -> Result<()> {
    assert!(octree.levels().last().map_or(0, |level| level.end) == nodes.len());
    let sources = Sources::of(particles, columns);
    let positions = particles.view(columns.position);
    let children = nodes.view(Children::COLUMN);
    for level in octree.levels().iter().rev() {
        // SAFETY: a leaf's row is checked by the view. Each call writes its own node, and reads only the level below.
        let summarise = unsafe {
            summarise_node::<K, R, D>(level.start, &kernel.body, &sources, &positions, &children, nodes.raw(0))
        };
        nodes.device.run_with(Work::heavy(level.len()), summarise.labelled(kernel.label), Plain)?;
    }
    Ok(())
}

#[kernel(index)]
unsafe fn end_after(_call: usize, root: usize, nexts: Raw<u32>) {
    nexts.set(root, END);
}

#[helper]
fn has_children_on(rank: u32, children: Children) -> bool {
    children.content == Content::Subtree && children.rank == rank
}

#[kernel(index)]
unsafe fn link_children(
    k: usize,
    first_node: usize,
    children: &View<Children>,
    rank: u32,
    nexts: Raw<u32>,
    rows: usize,
) {
    let of_node = children.at(first_node + k);
    if has_children_on(rank, of_node) {
        let last = of_node.first + of_node.count - 1;
        check_index(last as usize, rows);
        for child in of_node.first..last {
            nexts.set(child as usize, child + 1);
        }
        nexts.set(last as usize, nexts.get(first_node + k));
    }
}

/// What a walk needs of a node to go on, in two loads.
#[derive(Data)]
struct Gates<R: Real> {
    /// Four numbers for each node: its centre, and then its opening square, which is negative for a leaf.
    spheres: Raw<R>,
    /// Its first child or its particle, in the upper half. The lower has the node that follows all below it.
    ways: Raw<u64>,
}

#[kernel(index)]
unsafe fn store_gate<M: Reduce, R: Real, const D: usize>(
    row: usize,
    nodes: &View<Node<M, R, D>>,
    children: &View<Children>,
    rank: u32,
    nexts: &View<u32>,
    gates: &Gates<R>,
) {
    let node = nodes.at(row);
    let children = children.at(row);
    let is_leaf = children.content == Content::Particle;
    let center = if is_leaf { node.bounds.low } else { node.center };
    for axis in 0..D {
        gates.spheres.set(4 * row + axis, center[axis]);
    }
    gates.spheres.set(4 * row + 3, if is_leaf { -R::ONE } else { node.opening_square() });
    let next = nexts.at(row);
    let down = if is_leaf || has_children_on(rank, children) { children.first } else { next };
    gates.ways.set(row, (down as u64) << 32 | next as u64);
}

/// The two kernels of a sum, and the particles that they are for.
pub(crate) struct Interactions<'a, N, F> {
    pub with_particle: &'a Kernel<'a, N>,
    pub with_node: &'a Kernel<'a, F>,
    pub own: &'a Table,
    /// Those of other ranks, in the same columns. A leaf counts them on from the last of the own.
    pub fetched: &'a Table,
    pub columns: KeyColumns,
}

/// The particles that leaves name.
#[derive(Data)]
struct Leaves<A: Aggregate> {
    own: Sources<A>,
    owned: usize,
    fetched: Sources<A>,
    rows: usize,
}

#[helper]
impl<A: Aggregate> Leaves<A> {
    /// What a kernel reads of one.
    unsafe fn load<N: PairKernel<A>>(&self, row: usize) -> (A, IdAndImage) {
        check_index(row, self.rows);
        let (from, row) = if row < self.owned { (&self.own, row) } else { (&self.fetched, row - self.owned) };
        (from.properties.load::<PairReads<N, A, A, 1>>(row), from.ids.load::<PairIdReads<N, A, A>>(row))
    }
}

#[kernel(index)]
unsafe fn sum_far_field<N, F, A: Aggregate, M: Reduce, R: Real, const D: usize>(
    place: usize,
    with_particle: &N,
    with_node: &F,
    order: &View<u32>,
    positions: &View<VecN<R, D>>,
    leaves: &Leaves<A>,
    root: u32,
    spheres: &View<R>,
    ways: Raw<u64>,
    moments: Raw<M>,
    no_data: PairSlots,
    sums: &Rows<N::Output>,
) where
    N: PairKernel<A, Separation = VecN<R, D>>,
    F: PairKernel<A, M, Separation = VecN<R, D>, Output = N::Output>,
{
    let row = order.at(place) as usize;
    let position = positions.at(row);
    let particle = leaves.own.properties.load::<Either<PairReads<N, A, A, 0>, PairReads<F, A, M, 0>>>(row);
    let id = leaves.own.ids.load::<Either<PairIdReads<N, A, A>, PairIdReads<F, A, M>>>(row);
    let no_slot = no_data.at(0, 0);

    let mut total = N::Output::identity();
    let mut node = root;
    // The next node that this call has to look at.
    let mut awaited = root;
    while node != END {
        let sphere = spheres.quad(node as usize);
        let way = ways.get(node as usize);
        let down = (way >> 32) as u32;
        let next = way as u32;
        let mut separation = position;
        for axis in 0..D {
            separation[axis] -= sphere[axis];
        }
        let is_awaited = node == awaited;
        if sphere[3] < R::ZERO {
            if is_awaited & (down as usize != row) {
                let (other, other_id) = leaves.load::<N>(down as usize);
                total = total.combine(with_particle.call(separation, &particle, &other, id, other_id, no_slot));
            }
            awaited = if is_awaited { next } else { awaited };
            node = next;
        } else {
            let is_far = separation.norm_squared() > sphere[3];
            let opens = is_awaited & !is_far;
            assert!(!(opens & (down == next)), "a node that is opened has not been fetched");
            let goes_down = holds_for_any_lane(opens);
            if is_awaited & is_far {
                let of_node = moments.get(node as usize);
                let no_id = IdAndImage::of_new(u64::MAX);
                total = total.combine(with_node.call(separation, &particle, &of_node, id, no_id, no_slot));
                awaited = next;
            }
            awaited = if opens { down } else { awaited };
            node = if goes_down { down } else { next };
        }
    }
    sums.store::<Every>(row, &total);
}

/// The tree that a rank sees, in the form in which it is walked.
pub(crate) struct WalkedTree<R> {
    root: usize,
    nexts: Buffer<u32>,
    spheres: Buffer<R>,
    ways: Buffer<u64>,
}

impl<R: Real> WalkedTree<R> {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { root: 0, nexts: Buffer::new(device), spheres: Buffer::new(device), ways: Buffer::new(device) }
    }

    /// `parents` are the rows of the nodes that hang from the root, with each run before those of its children.
    pub fn link<M: Reduce, const D: usize>(
        &mut self,
        nodes: &Table,
        root: usize,
        parents: impl Iterator<Item = Range<usize>>,
        rank: u32,
    ) -> Result<()> {
        let rows = nodes.len();
        assert!(root < rows);
        self.root = root;
        let nexts = self.nexts.reserve(rows)?;
        let gates = Gates { spheres: self.spheres.reserve(4 * rows)?, ways: self.ways.reserve(rows)? };
        let children = nodes.view(Children::COLUMN);
        let device = &nodes.device;
        // SAFETY: each node has one parent, which is in an earlier launch. Each call writes its own gate.
        unsafe {
            device.run(1, end_after(root, nexts))?;
            for run in parents {
                assert!(run.end <= rows);
                device.run(run.len(), link_children(run.start, &children, rank, nexts, rows))?;
            }
            device.run(rows, store_gate::<M, R, D>(&nodes.view(0), &children, rank, &self.nexts.view(), &gates))
        }
    }

    /// Gives each particle its total, in the properties `Q`.
    pub fn sum<N, F, A: Aggregate, M: Reduce, Q: Properties<A, Value = N::Output>, const D: usize>(
        &self,
        octree: &Octree,
        nodes: &Table,
        interactions: &Interactions<'_, N, F>,
        replacement: &Replacement,
    ) -> Result<()>
    where
        N: PairKernel<A, Separation = VecN<R, D>>,
        F: PairKernel<A, M, Separation = VecN<R, D>, Output = N::Output>,
    {
        let Interactions { with_particle, with_node, own, fetched, columns } = *interactions;
        let owned = own.len();
        assert!(octree.order().is_below(owned) && self.ways.len() == nodes.len());
        let leaves = Leaves {
            own: Sources::<A>::of(own, columns),
            owned,
            fetched: Sources::of(fetched, columns),
            rows: owned + fetched.len(),
        };
        let read_of_others = ColumnMask::from(PairReads::<N, A, A, 1>::bits());
        let sums = replacement.rows_of::<A, Q>(own, Q::MASK.into(), read_of_others);
        let order = octree.order().view();
        let positions = own.view(columns.position);
        let spheres = self.spheres.view();
        // SAFETY: the view of the spheres checks each node. Each call writes its own row, of planes that no other reads.
        let sum = unsafe {
            sum_far_field::<N, F, A, M, R, D>(
                &with_particle.body,
                &with_node.body,
                &order,
                &positions,
                &leaves,
                self.root as u32,
                &spheres,
                self.ways.raw(),
                nodes.raw(0),
                PairSlots::null(),
                &sums,
            )
        };
        let label = joint_label(with_particle.label, "and", with_node.label);
        own.device.run_with(Work { count: order.len(), grain: 32 }, sum.labelled(label), Plain)
    }
}
