//! A tree of bounding boxes over bodies that are sorted along a curve.
//!
//! A leaf is the box around 16 consecutive bodies, and any other node the box around 8 consecutive nodes. So the tree
//! needs no pointers, its depth follows from the count, and a walk finds bodies in the order of the curve. Each level is
//! filled up with nodes that nothing reaches, and so are the bodies.

#![allow(unsafe_code)]

use super::{Bodies, Body};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

pub(super) const LEAF: usize = 16;
pub(super) const BRANCHES: usize = 8;
/// They are enough for 2^31 bodies.
const MOST_LEVELS: usize = 9;

/// A body in the tree.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Point {
    pub body: Body,
    pub id: u64,
    pub row: u32,
}

#[derive(Aggregate, Clone, Copy)]
pub(super) struct Node {
    pub low: Vec3,
    pub high: Vec3,
    /// The largest cutoff of its bodies, and their lowest id.
    pub cutoff: f64,
    pub id: u64,
}

/// Unlike `max`, it has no case for NaN, which no body has.
#[helper]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[helper]
impl Node {
    fn empty() -> Self {
        Self { low: Vec3::splat(f64::INFINITY), high: Vec3::splat(f64::NEG_INFINITY), cutoff: 0.0, id: u64::MAX }
    }

    fn around(point: Point) -> Self {
        let Body { position, cutoff, half_widths } = point.body;
        Self { low: position - half_widths, high: position + half_widths, cutoff, id: point.id }
    }

    fn include(&mut self, other: Self) {
        for axis in 0..3 {
            self.low[axis] = -larger(-self.low[axis], -other.low[axis]);
            self.high[axis] = larger(self.high[axis], other.high[axis]);
        }
        self.cutoff = larger(self.cutoff, other.cutoff);
        self.id = self.id.min(other.id);
    }
}

/// The square of the distance between two boxes.
#[helper]
pub(super) fn square_between(low: Vec3, high: Vec3, other_low: Vec3, other_high: Vec3) -> f64 {
    let mut gap = Vec3::ZERO;
    for axis in 0..3 {
        gap[axis] = larger(larger(other_low[axis] - high[axis], low[axis] - other_high[axis]), 0.0);
    }
    gap.norm_squared()
}

/// An empty `order` stands for that of the rows.
#[kernel(index)]
fn sorted_point(place: usize, count: usize, bodies: &View<Body>, ids: &View<u64>, order: &View<u32>) -> Point {
    if place >= count {
        let nowhere = Body { position: Vec3::splat(f64::INFINITY), cutoff: 0.0, half_widths: Vec3::ZERO };
        return Point { body: nowhere, id: u64::MAX, row: 0 };
    }
    let row = if order.is_empty() { place } else { order.at(place) as usize };
    Point { body: bodies.at(row), id: ids.at(row), row: row as u32 }
}

#[kernel(index)]
fn enclose_points(leaf: usize, count: usize, points: &View<Point>) -> Node {
    let mut node = Node::empty();
    for place in LEAF * leaf..count.min(LEAF * (leaf + 1)) {
        node.include(Node::around(points.at(place)));
    }
    node
}

/// The level below has the nodes from `first_child` up to `first`.
#[kernel(index)]
unsafe fn enclose_nodes(k: usize, nodes: Raw<Node>, first_child: usize, first: usize) {
    let mut node = Node::empty();
    for child in first_child + BRANCHES * k..first.min(first_child + BRANCHES * (k + 1)) {
        node.include(nodes.get(child));
    }
    nodes.set(first + k, node);
}

/// A tree as kernels see it.
#[derive(Clone, Copy, Data)]
pub(super) struct RawTree {
    pub points: Raw<Point>,
    nodes: Raw<Node>,
    /// The first node of each level, from the leaves up. The top one has `BRANCHES` nodes.
    firsts: [u32; MOST_LEVELS],
    top: u32,
}

/// The way from the top of a tree to some sibling nodes, with the siblings on each level that are yet to be visited.
#[derive(Clone, Copy, Data)]
pub(super) struct Path {
    level: u32,
    /// The siblings' parent, among the nodes of its level.
    parent: u32,
    /// A bit for each sibling.
    pub pending: u32,
    /// The same for the levels above, a byte each, with the nearest lowest.
    pending_above: u64,
}

#[helper]
impl RawTree {
    /// No node is pending yet.
    pub fn path_to_top(&self) -> Path {
        Path { level: self.top, parent: 0, pending: 0, pending_above: 0 }
    }

    /// The first of the siblings that a path ends at.
    pub fn first_sibling(&self, path: &Path) -> usize {
        self.firsts[path.level as usize] as usize + BRANCHES * path.parent as usize
    }

    pub unsafe fn node(&self, node: usize) -> Node {
        self.nodes.get(node)
    }
}

#[helper]
impl Path {
    pub fn is_at_leaves(&self) -> bool {
        self.level == 0
    }

    /// The first point of one of the siblings, which are leaves.
    pub fn first_point(&self, sibling: u32) -> usize {
        LEAF * (BRANCHES * self.parent as usize + sibling as usize)
    }

    /// Goes to the children of a sibling. The caller then says which are pending.
    pub fn descend(&mut self, sibling: u32) {
        self.pending_above = self.pending_above << 8 | self.pending as u64;
        self.parent = BRANCHES as u32 * self.parent + sibling;
        self.level -= 1;
    }

    /// Goes up until a sibling is pending, and returns false if none is.
    pub fn climb_to_pending(&mut self) -> bool {
        if self.pending != 0 {
            return true;
        }
        if self.pending_above == 0 {
            return false;
        }
        let skipped = self.pending_above.trailing_zeros() / 8;
        let from_there = self.pending_above >> (8 * skipped);
        self.pending = from_there as u32 & 0xff;
        self.pending_above = from_there >> 8;
        self.parent >>= 3 * (skipped + 1);
        self.level += skipped + 1;
        true
    }
}

pub(crate) struct BoxTree {
    points: Buffer<Point>,
    nodes: Buffer<Node>,
    firsts: [u32; MOST_LEVELS],
    top: usize,
    /// The number of bodies, or `None` unless the tree is complete.
    len: Option<usize>,
}

impl BoxTree {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { points: Buffer::new(device), nodes: Buffer::new(device), firsts: [0; MOST_LEVELS], top: 0, len: None }
    }

    /// It is above the row of every point.
    pub fn len(&self) -> usize {
        self.len.expect("a search comes after `build`")
    }

    pub(super) fn device(&self) -> &Device {
        &self.points.device
    }

    /// `order` is that of the bodies along a curve, unless they are in it already.
    pub fn build(&mut self, bodies: &Bodies, ids: &View<u64>, order: Option<&Distinct>) -> Result<()> {
        let count = bodies.len();
        assert!(count <= i32::MAX as usize && order.is_none_or(|order| order.len() == count && order.is_below(count)));
        self.len = None;
        let no_order = Distinct::new(&self.points.device);
        let order = order.unwrap_or(&no_order).view();
        self.points.target(count.next_multiple_of(LEAF))?.fill(sorted_point(count, &bodies.view(), ids, &order))?;

        let level_over = |below: usize, per_node: usize| below.div_ceil(per_node).max(1).next_multiple_of(BRANCHES);
        let leaves = level_over(count, LEAF);
        let mut level = 0..leaves;
        self.top = 0;
        while level.len() > BRANCHES {
            level = level.end..level.end + level_over(level.len(), BRANCHES);
            self.top += 1;
            self.firsts[self.top] = level.start as u32;
        }
        self.nodes.target(level.end)?.part(0..leaves).heavy().fill(enclose_points(count, &self.points.view()))?;
        for above in 1..=self.top {
            let first = self.firsts[above] as usize;
            let end = if above == self.top { level.end } else { self.firsts[above + 1] as usize };
            // SAFETY: each call reads the level below, and writes a node of its own.
            let enclose = unsafe { enclose_nodes(self.nodes.raw(), self.firsts[above - 1] as usize, first) };
            self.nodes.device.run(Work::heavy(end - first), enclose)?;
        }
        self.len = Some(count);
        Ok(())
    }

    /// A walk may enter only nodes at a finite distance, which have points.
    pub(super) fn raw(&self) -> RawTree {
        assert!(self.len.is_some());
        RawTree { points: self.points.raw(), nodes: self.nodes.raw(), firsts: self.firsts, top: self.top as u32 }
    }
}
