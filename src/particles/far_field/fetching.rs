//! Fetches what this rank's particles open of the other ranks' nodes, one generation in each round.

use super::OPERATION;
use super::sharing::copy_of;
use crate::context::Context;
use crate::domain::lift;
use crate::error::Result;
use crate::kernel::reduce::Reduce;
use crate::math::{Real, Vec3};
use crate::routing::{Plan, RowRequest};
use crate::search::{BoxTree, Children, Content, Node, Octree, Tolerance};
use crate::storage::{Buffer, ColumnMask, Table, View};
use corpuscle_macros::kernel;
use std::collections::HashMap;
use std::ops::Range;

#[kernel(index)]
fn opening_sphere<M: Reduce, R: Real, const D: usize>(
    k: usize,
    first: usize,
    nodes: &View<Node<M, R, D>>,
) -> (Vec3, f64) {
    let node = nodes.at(first + k);
    (lift(node.center), node.opening_square().to_f64().sqrt())
}

#[kernel(index)]
fn children_of(k: usize, first: usize, children: &View<Children>) -> Children {
    children.at(first + k)
}

/// The rows that a rank wants of each other, and where they will go.
struct Wishes {
    requests: HashMap<usize, RowRequest>,
    end: usize,
}

impl Wishes {
    fn after(rows: usize) -> Self {
        Self { requests: HashMap::new(), end: rows }
    }

    /// Returns the first of the rows that they will get.
    fn add(&mut self, rank: u32, rows: Range<u32>) -> u32 {
        let first = self.end as u32;
        let request = self.requests.entry(rank as usize).or_default();
        for row in rows {
            request.push(row as usize, self.end);
            self.end += 1;
        }
        first
    }
}

pub(super) struct Fetcher {
    /// Those of other ranks. They have only the columns that are read of them.
    pub particles: Table,
    /// The rank's own particles, to tell which nodes they open.
    own: BoxTree,
    spheres: Buffer<(Vec3, f64)>,
    are_opened: Buffer<bool>,
    children: Buffer<Children>,
    last_plan: Option<Plan>,
}

impl Fetcher {
    pub fn new(particles: &Table) -> Self {
        let device = &particles.device;
        Self {
            particles: Table::new(device, particles.columns.iter().map(|column| column.info)),
            own: BoxTree::new(device),
            spheres: Buffer::new(device),
            are_opened: Buffer::new(device),
            children: Buffer::new(device),
            last_plan: None,
        }
    }

    /// Adds the rows that are wished for to a table, from that of each rank or from its `source`.
    ///
    /// Collective.
    fn grant(
        last_plan: &mut Option<Plan>,
        context: &Context,
        wishes: Wishes,
        source: Option<&Table>,
        table: &mut Table,
        columns: ColumnMask,
    ) -> Result<()> {
        let count = wishes.end - table.len();
        let mut plan = Plan::from_requests(context, table.make_room_for(count).map(|_| wishes.requests))?;
        if let Some(last) = last_plan.take() {
            plan.succeed(last);
        }
        last_plan.insert(plan).send(context, source, table, columns)?;
        table.adopt_rows(count);
        Ok(())
    }

    /// The children of each of these nodes, and whether any of this rank's particles may open it.
    fn look_at<M: Reduce, R: Real, const D: usize>(
        &mut self,
        nodes: &Table,
        rows: Range<usize>,
    ) -> Result<Vec<(Children, bool)>> {
        self.spheres.target(rows.len())?.fill(opening_sphere::<M, R, D>(rows.start, &nodes.view(0)))?;
        self.own.test_spheres(&self.spheres, Tolerance::of::<R>(), &mut self.are_opened)?;
        self.children.target(rows.len())?.fill(children_of(rows.start, &nodes.view(Children::COLUMN)))?;
        Ok(self.children.download()?.into_iter().zip(self.are_opened.download()?).collect())
    }

    /// Fetches from the root down, unless this rank is not `ready`. `particles` are its own, with the column of their ids
    /// and those that are wanted of others. Returns the rows of each generation that it has added, and of the root.
    ///
    /// Collective.
    pub fn fetch<M: Reduce, R: Real, const D: usize>(
        &mut self,
        context: &Context,
        octree: &Octree,
        nodes: &mut Table,
        root: usize,
        (particles, ids, wanted): (&Table, usize, ColumnMask),
        ready: Result<()>,
    ) -> Result<Vec<Range<usize>>> {
        let mut generations = Vec::new();
        if context.ranks() == 1 {
            return ready.map(|()| generations);
        }
        let comm = &context.comm;
        let rank = context.rank() as u32;
        let built = ready.and_then(|()| self.own.build(&octree.bodies, &particles.view(ids), Some(octree.order())));
        comm.all_reduce(OPERATION, built.and_then(|()| self.particles.resize(0)))?;

        let mut leaves = Wishes::after(0);
        // Those of the nodes from the root on, as they will be once all is here.
        let mut all_children = Vec::new();
        let mut generation = root..root + 1;
        loop {
            let mut wishes = Wishes::after(nodes.len());
            let looked = self.look_at::<M, R, D>(nodes, generation.clone());
            for (mut children, is_opened) in comm.fail_together(OPERATION, looked)? {
                let Children { content, rank: owner, first, count } = children;
                if content == Content::Particle && owner != rank {
                    children.first = particles.len() as u32 + leaves.add(owner, first..first + 1);
                } else if is_opened && (content == Content::Scattered || content == Content::Subtree && owner != rank) {
                    let first = wishes.add(owner, first..first + count);
                    children = Children { content: Content::Subtree, rank, first, count };
                }
                all_children.push(children);
            }
            generations.push(generation);
            generation = nodes.len()..wishes.end;
            if !comm.all_reduce(OPERATION, Ok(!generation.is_empty()))? {
                break;
            }
            Self::grant(&mut self.last_plan, context, wishes, None, nodes, !0)?;
        }
        Self::grant(&mut self.last_plan, context, leaves, Some(particles), &mut self.particles, wanted)?;

        self.children.upload(&all_children)?;
        nodes.target(Children::COLUMN, root..nodes.len()).fill(copy_of(&self.children.view()))?;
        Ok(generations)
    }
}
