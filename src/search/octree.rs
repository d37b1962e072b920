//! The shape of the tree for far fields.
//!
//! A node is a cube of the curve that has particles in two or more of its eighths, and a leaf is one particle. Particles on
//! one point are told apart by the digits of their ids. So the shape follows from the positions and the ids alone.

#![allow(unsafe_code)]

use super::curve::{DIGITS_PER_WORD, POSITION_WORDS};
use super::{Bodies, Curve, CurveSort};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use crate::storage::{Atomic, Buffer, Distinct, Table, View};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::ops::Range;
use std::sync::Arc;

/// The digits of a position, and then those of an id.
pub(crate) const DEPTHS: u32 = DIGITS_PER_WORD * (POSITION_WORDS + 1);

/// Consecutive particles along the curve.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Span {
    pub first: u32,
    pub count: u32,
}

#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// The node is a leaf, and `first` is the row of its particle.
    Particle,
    /// The rank has its children, and everything below them.
    Subtree,
    /// The rank has its children, but what is below them may be elsewhere.
    Scattered,
}

/// Where the children of a node are: in consecutive rows of one rank's nodes.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Children {
    pub content: Content,
    pub rank: u32,
    pub first: u32,
    pub count: u32,
}

impl Children {
    /// In a table of nodes, they follow the column of what users see.
    pub const COLUMN: usize = 1;
}

/// The keys of the particles, by their places on the curve.
#[derive(Clone, Copy, Data)]
struct Keys {
    curve: Curve,
    first_words: Raw<u64>,
    rows: Raw<u32>,
    positions: Raw<Vec3>,
    ids: Raw<u64>,
}

#[helper]
impl Keys {
    unsafe fn word(&self, place: u32, word: u32) -> u64 {
        if word == 0 {
            return self.first_words.get(place as usize);
        }
        let row = self.rows.get(place as usize) as usize;
        if word == POSITION_WORDS { self.ids.get(row) } else { self.curve.word(self.positions.get(row), word) }
    }

    unsafe fn digit(&self, place: u32, depth: u32) -> u32 {
        let shift = 3 * (DIGITS_PER_WORD - 1 - depth % DIGITS_PER_WORD);
        (self.word(place, depth / DIGITS_PER_WORD) >> shift) as u32 & 7
    }

    /// The first digit in which the particles of a span differ.
    unsafe fn parting_depth(&self, span: Span) -> u32 {
        let mut word = 0;
        let mut difference = 0;
        while difference == 0 && word <= POSITION_WORDS {
            difference = self.word(span.first, word) ^ self.word(span.first + span.count - 1, word);
            word += 1;
        }
        assert!(difference != 0, "two particles have the id {}", self.word(span.first, POSITION_WORDS));
        DIGITS_PER_WORD * (word - 1) + (difference.leading_zeros() - 1) / 3
    }

    /// How many particles of a span are in each eighth of its cube at this depth.
    unsafe fn count_by_digit(&self, span: Span, depth: u32) -> [u32; 8] {
        let mut counts = [0; 8];
        let mut first = span.first;
        let end = span.first + span.count;
        while first < end {
            let digit = self.digit(first, depth);
            let mut low = first + 1;
            let mut high = end;
            while low < high {
                let middle = low + (high - low) / 2;
                if self.digit(middle, depth) == digit {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            counts[digit as usize] += low - first;
            first = low;
        }
        counts
    }
}

#[kernel(index)]
unsafe fn count_eighths(k: usize, keys: &Keys, spans: &View<Span>, depth: u32) -> [u32; 8] {
    keys.count_by_digit(spans.at(k), depth)
}

/// Until a node is split, its `Children` hold the span of its particles.
#[helper]
fn unsplit(span: Span) -> Children {
    Children { content: Content::Subtree, rank: 0, first: span.first, count: span.count }
}

#[kernel(index)]
fn root(k: usize, spans: &View<Span>) -> Children {
    unsplit(spans.at(k))
}

/// Gives a node of one level its children in the next, and returns how many. Where they lie has no effect on any result.
#[kernel(index)]
unsafe fn split_node(k: usize, keys: &Keys, nodes: Raw<Children>, level: Span, taken: &Atomic<u32>, rank: u32) -> u32 {
    let node = level.first as usize + k;
    let Children { first, count, .. } = nodes.get(node);
    if count == 1 {
        nodes.set(node, Children { content: Content::Particle, rank, first: keys.rows.get(first as usize), count: 0 });
        return 0;
    }
    let span = Span { first, count };
    let counts = keys.count_by_digit(span, keys.parting_depth(span));
    let mut children = 0;
    for digit in 0..8 {
        children += (counts[digit] != 0) as u32;
    }
    assert!(children >= 2);
    let first_child = level.first + level.count + taken.add(0, children);
    nodes.set(node, Children { content: Content::Subtree, rank, first: first_child, count: children });

    let mut child = first_child as usize;
    let mut start = first;
    for digit in 0..8 {
        if counts[digit] != 0 {
            nodes.set(child, unsplit(Span { first: start, count: counts[digit] }));
            child += 1;
            start += counts[digit];
        }
    }
    children
}

/// A rank's particles along the curve, and the subtrees that it makes of them.
pub(crate) struct Octree {
    pub bodies: Bodies,
    curve: Curve,
    sort: CurveSort,
    /// The rows of each level among the nodes, from the roots down.
    levels: Vec<Range<usize>>,
    spans: Buffer<Span>,
    eighths: Buffer<[u32; 8]>,
    taken: Buffer<u32>,
}

impl Octree {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            bodies: Bodies::new(device),
            curve: Curve::zero(),
            sort: CurveSort::new(device),
            levels: Vec::new(),
            spans: Buffer::new(device),
            eighths: Buffer::new(device),
            taken: Buffer::new(device),
        }
    }

    pub fn levels(&self) -> &[Range<usize>] {
        &self.levels
    }

    /// The rows of the particles, along the curve.
    pub fn order(&self) -> &Distinct {
        self.sort.by_keys.order()
    }

    /// Comes after the bodies have been written. Here and below, the particles have their ids in this column.
    pub fn sort(&mut self, curve: Curve, particles: &Table, ids: usize) -> Result<()> {
        self.curve = curve;
        self.levels.clear();
        self.sort.sort(curve, self.bodies.len(), &self.bodies.positions(), &particles.view(ids)).map(drop)
    }

    /// Also uploads these spans, which are checked to be of the sorted particles.
    fn keys(&mut self, particles: &Table, ids: usize, spans: &[Span]) -> Result<Keys> {
        let count = self.bodies.len();
        assert!(self.order().len() == count && self.order().is_below(count) && count == particles.len());
        assert!(spans.iter().all(|span| span.count > 0 && span.first as usize + span.count as usize <= count));
        self.spans.upload(spans)?;
        Ok(Keys {
            curve: self.curve,
            first_words: self.sort.by_keys.keys().raw(),
            rows: self.order().raw(),
            positions: self.bodies.table.raw(0),
            ids: particles.raw(ids),
        })
    }

    /// For each span, which lies in one cube at this depth, how many of its particles are in each eighth of that.
    pub fn eighths(&mut self, particles: &Table, ids: usize, spans: &[Span], depth: u32) -> Result<Vec<[u32; 8]>> {
        assert!(depth < DEPTHS);
        let keys = self.keys(particles, ids, spans)?;
        let spans = self.spans.view();
        // SAFETY: the spans have been checked, and nothing is written.
        self.eighths.target(spans.len())?.heavy().fill(unsafe { count_eighths(&keys, &spans, depth) })?;
        self.eighths.download()
    }

    /// Replaces the nodes with a subtree for each of these spans, whose roots come first. It writes only their `Children`.
    pub fn build(&mut self, particles: &Table, ids: usize, roots: &[Span], rank: u32, nodes: &mut Table) -> Result<()> {
        let keys = self.keys(particles, ids, roots)?;
        self.levels.clear();
        // Each node that is not a leaf has at least two children.
        nodes.clear_with_room_for(2 * roots.iter().map(|span| span.count as usize).sum::<usize>())?;
        nodes.target(Children::COLUMN, 0..roots.len()).fill(root(&self.spans.view()))?;
        let mut level = 0..roots.len();
        while !level.is_empty() {
            let taken = self.taken.atomic_zeros(1)?;
            let span = Span { first: level.start as u32, count: level.len() as u32 };
            // SAFETY: each call has its own node, and takes rows of its own for the children.
            let split = unsafe { split_node(&keys, nodes.raw(Children::COLUMN), span, &taken, rank) };
            let children = nodes.device.run(Work::heavy(level.len()), split)? as usize;
            self.levels.push(level.clone());
            level = level.end..level.end + children;
        }
        nodes.adopt_rows(level.end);
        Ok(())
    }
}
