//! The nearest bodies of a tree, in the order of their distances and then of their ids.
//!
//! A search keeps the best so far in a heap, with the worst on top. It always enters the nearest node that is pending,
//! and passes over those that are farther than that worst. On a GPU the traffic of the heaps sets the pace. So an entry is
//! one word, and has four children, which lie side by side.

#![allow(unsafe_code)]

use super::boxes::{BRANCHES, LEAF, Path, Point, RawTree, square_between};
use super::{Bodies, Body, BoxTree, Tolerance};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use crate::search::verlet::RawList;
use crate::search::walk::{sign_bits, take_hit};
use crate::search::{Pairing, VerletList};
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// The entries of all heaps of one launch, where calls run in lockstep and where they should stay in a cache.
const ENTRIES_IN_LOCKSTEP: usize = 1 << 26;
const ENTRIES_ON_THREADS: usize = 1 << 20;

const CHILDREN: u32 = 4;

/// The leading half of the square of a point's distance, and then the point. The first decides nearly every comparison.
type Entry = u64;

#[helper]
fn entry_of(square: f64, point: u32) -> Entry {
    square.to_bits() >> 32 << 32 | point as u64
}

/// The entries that a heap takes. The children of the top start at a multiple of their number.
#[helper]
fn room_for(wanted: u32) -> usize {
    ((wanted.div_ceil(CHILDREN) + 2) * CHILDREN) as usize
}

#[derive(Data)]
struct Heap {
    points: Raw<Point>,
    position: Vec3,
    entries: Raw<Entry>,
    wanted: u32,
    /// It is in no order until it is full.
    len: u32,
    /// Nothing farther is wanted.
    worst_square: f64,
}

#[helper]
impl Heap {
    fn is_full(&self) -> bool {
        self.len == self.wanted
    }

    unsafe fn square_to(&self, point: u32) -> f64 {
        (self.position - self.points.get(point as usize).body.position).norm_squared()
    }

    /// Periodic images of one particle go by their places on the curve.
    unsafe fn is_worse(&self, a: Entry, b: Entry) -> bool {
        if (a ^ b) >> 32 != 0 {
            return a > b;
        }
        let a_square = self.square_to(a as u32);
        let b_square = self.square_to(b as u32);
        let a_id = self.points.get(a as u32 as usize).id;
        let b_id = self.points.get(b as u32 as usize).id;
        a_square > b_square || a_square == b_square && (a_id > b_id || a_id == b_id && a > b)
    }

    /// Puts an entry in the place of the `k`th, or further down if it is better than those there.
    unsafe fn sink(&self, mut k: u32, entry: Entry) {
        while CHILDREN * k + 1 < self.len {
            let first = CHILDREN * k + 1;
            let mut worst = entry;
            let mut place = k;
            let mut has_tie = false;
            for child in 0..CHILDREN {
                let stored = self.entries.get((first + child) as usize);
                let exists = first + child < self.len;
                has_tie |= exists & ((stored ^ worst) >> 32 == 0);
                if exists & (stored > worst) {
                    worst = stored;
                    place = first + child;
                }
            }
            if has_tie {
                worst = entry;
                place = k;
                #[unroll(1)]
                for child in first..self.len.min(first + CHILDREN) {
                    if self.is_worse(self.entries.get(child as usize), worst) {
                        worst = self.entries.get(child as usize);
                        place = child;
                    }
                }
            }
            if place == k {
                break;
            }
            self.entries.set(k as usize, worst);
            k = place;
        }
        self.entries.set(k as usize, entry);
    }

    unsafe fn put_in_order(&self) {
        for k in (0..self.len.div_ceil(CHILDREN)).rev() {
            self.sink(k, self.entries.get(k as usize));
        }
    }

    unsafe fn worst_point(&self) -> u32 {
        self.entries.get(0) as u32
    }

    unsafe fn offer(&mut self, square: f64, point: u32) {
        let entry = entry_of(square, point);
        if !self.is_full() {
            self.entries.set(self.len as usize, entry);
            self.len += 1;
            if !self.is_full() {
                return;
            }
            self.put_in_order();
        } else if square < self.worst_square || self.is_worse(self.entries.get(0), entry) {
            self.sink(0, entry);
        }
        self.worst_square = self.square_to(self.worst_point());
    }

    /// Takes the worst off a heap that is in order, and returns its row.
    unsafe fn take_worst(&mut self) -> u32 {
        let worst = self.worst_point();
        self.len -= 1;
        self.sink(0, self.entries.get(self.len as usize));
        self.points.get(worst as usize).row
    }

    /// Takes the nearest pending sibling that may have a better point off the path, and drops those that cannot.
    unsafe fn take_nearest(&self, tree: &RawTree, path: &mut Path) -> Option<u32> {
        let first = tree.first_sibling(path);
        let mut squares = [0.0; BRANCHES];
        for k in 0..BRANCHES {
            let node = tree.node(first + k);
            squares[k] = square_between(self.position, self.position, node.low, node.high);
        }
        let mut nearest = 0;
        let mut least = f64::INFINITY;
        for k in 0..BRANCHES {
            path.pending &= !((!(squares[k] <= self.worst_square) as u32) << k);
            if (path.pending >> k & 1 != 0) & (squares[k] < least) {
                nearest = k as u32;
                least = squares[k];
            }
        }
        if path.pending == 0 {
            return None;
        }
        path.pending &= !(1 << nearest);
        // Without this, a crowd on one point would have to be searched whole.
        let loses_ties = least == self.worst_square
            && self.is_full()
            && tree.node(first + nearest as usize).id > self.points.get(self.worst_point() as usize).id;
        if loses_ties { None } else { Some(nearest) }
    }

    /// The first point of the next leaf that may have a better one.
    unsafe fn next_leaf(&self, tree: &RawTree, path: &mut Path) -> Option<u32> {
        let mut leaf = None;
        while leaf.is_none() && path.climb_to_pending() {
            if let Some(sibling) = self.take_nearest(tree, path) {
                if path.is_at_leaves() {
                    leaf = Some(path.first_point(sibling) as u32);
                } else {
                    path.descend(sibling);
                    path.pending = 0xff;
                }
            }
        }
        leaf
    }

    unsafe fn search(&mut self, tree: &RawTree, own_row: u32) {
        let mut path = tree.path_to_top();
        path.pending = 0xff;
        while let Some(first) = self.next_leaf(tree, &mut path) {
            // Calls in step test their points together, and only then part ways.
            let mut hits = 0;
            #[unroll(1)]
            for half in 0..LEAF / 8 {
                let mut verdicts = [0.0; 8];
                for k in 0..8 {
                    let position = self.points.get(first as usize + 8 * half + k).body.position;
                    let is_near = (self.position - position).norm_squared() <= self.worst_square;
                    verdicts[k] = if is_near { -0.0 } else { 0.0 };
                }
                hits |= sign_bits(verdicts) << (8 * half);
            }
            while hits != 0 {
                let point = take_hit(first, &mut hits);
                let square = self.square_to(point);
                if square <= self.worst_square && self.points.get(point as usize).row != own_row {
                    self.offer(square, point);
                }
            }
        }
    }
}

/// Searches within a body's cutoff, and lowers that to the last of the nearest. It lists them unless the list is null.
#[kernel(index)]
unsafe fn find_nearest(
    call: usize,
    first_row: usize,
    tree: &RawTree,
    heaps: Raw<Entry>,
    wanted: u32,
    bodies: Raw<Body>,
    tolerance: Tolerance,
    is_one_set: bool,
    list: RawList,
) {
    let row = first_row + call;
    let body = bodies.get(row);
    let reach = tolerance.widen(body.cutoff, &body);
    // What fills up the tree lies at infinity.
    let worst_square = (reach * reach).min(f64::MAX);
    let entries = heaps.cast::<Entry>((call * room_for(wanted) + CHILDREN as usize - 1) * const { size_of::<Entry>() });
    let mut heap = Heap { points: tree.points, position: body.position, entries, wanted, len: 0, worst_square };
    heap.search(tree, if is_one_set { row as u32 } else { u32::MAX });
    if heap.is_full() {
        bodies.set(row, Body { cutoff: heap.worst_square.sqrt(), ..body });
    } else {
        heap.put_in_order();
    }
    if list.counts.is_null() {
        return;
    }
    let first_quad = list.first_quad(row);
    let found = heap.len as usize;
    let mut last = 0;
    for k in (0..found).rev() {
        last = heap.take_worst();
        list.entries.set(list.slot(first_quad, k), last);
    }
    list.pad(first_quad, found, last);
    list.counts.set(row, found as u32);
}

/// The memory that searches for the nearest work in.
pub(super) struct Heaps {
    entries: Buffer<Entry>,
}

/// One search for each of some bodies.
pub(super) struct Searches<'a> {
    pub tree: &'a BoxTree,
    pub bodies: &'a mut Bodies,
    pub rows: usize,
    pub wanted: u32,
    pub tolerance: Tolerance,
    /// Whether the bodies are in the tree themselves, under the same rows.
    pub is_one_set: bool,
}

impl Heaps {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { entries: Buffer::new(device) }
    }

    /// # Safety
    /// The list must be null, or have room for what is wanted in each of the rows.
    unsafe fn run(&mut self, searches: Searches<'_>, list: RawList) -> Result<()> {
        let Searches { tree, bodies, rows, wanted, tolerance, is_one_set } = searches;
        assert!(wanted > 0);
        let device = tree.device();
        let all_entries = if device.runs_in_lockstep() { ENTRIES_IN_LOCKSTEP } else { ENTRIES_ON_THREADS };
        let at_once = (all_entries / room_for(wanted)).min(rows).max(1);
        let heaps = self.entries.reserve(at_once * room_for(wanted))?;
        let tree = tree.raw();
        for first in (0..rows).step_by(at_once) {
            // SAFETY: the caller's promise. Each call has a heap, a body and a row of the list of its own.
            let find =
                unsafe { find_nearest(first, &tree, heaps, wanted, bodies.first(rows), tolerance, is_one_set, list) };
            device.run(Work { count: at_once.min(rows - first), grain: 64 }, find)?;
        }
        Ok(())
    }

    /// Lowers the cutoff of each body to the distance within which the tree has what is wanted, if that is less.
    pub fn narrow(&mut self, searches: Searches<'_>) -> Result<()> {
        // SAFETY: the list is null.
        unsafe { self.run(searches, RawList::null()) }
    }

    pub fn list(&mut self, searches: Searches<'_>, list: &mut VerletList, pairing: Pairing) -> Result<()> {
        let Searches { tree, rows, wanted, .. } = searches;
        // SAFETY: the list has that room.
        list.build_with_room_for(wanted, rows, tree.len(), pairing, |list| unsafe { self.run(searches, list) })
    }
}
