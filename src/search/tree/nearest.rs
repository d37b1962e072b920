//! The nearest bodies of a tree, in the order of their distances and then of their ids.
//!
//! A search keeps the best so far in a heap, with the worst on top. It always enters the nearest node that is pending,
//! and passes over those that are farther than that worst.

#![allow(unsafe_code)]

use super::boxes::{BRANCHES, LEAF, Path, RawTree, square_between};
use super::{Bodies, Body, BoxTree, Tolerance};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::Vec3;
use crate::search::verlet::RawList;
use crate::search::walk::{sign_bits, take_hit};
use crate::search::{Pairing, VerletList};
use crate::storage::Buffer;
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

/// The entries of all heaps of one launch, where calls run in lockstep and where they should stay in a cache.
const ENTRIES_IN_LOCKSTEP: usize = 1 << 24;
const ENTRIES_ON_THREADS: usize = 1 << 20;

/// A point of the tree, with the square of its distance.
#[derive(Aggregate, Clone, Copy)]
struct Found {
    square: f64,
    point: u32,
}

/// The memory of the heaps of one launch. The entries of calls that run in step alternate.
#[derive(Clone, Copy, Data)]
struct HeapRoom {
    entries: Raw<Found>,
    wanted: u32,
    lane_bits: u32,
}

#[derive(Data)]
struct Heap {
    room: HeapRoom,
    tree: RawTree,
    first: usize,
    /// It is in no order until it is full.
    len: u32,
    /// Nothing farther is wanted.
    worst_square: f64,
}

#[helper]
impl Heap {
    fn new(room: HeapRoom, tree: RawTree, call: usize, reach: f64) -> Self {
        let lane = call & ((1 << room.lane_bits) - 1);
        // What fills up the tree lies at infinity.
        let worst_square = (reach * reach).min(f64::MAX);
        Self { room, tree, first: (call - lane) * room.wanted as usize + lane, len: 0, worst_square }
    }

    unsafe fn get(&self, k: u32) -> Found {
        self.room.entries.get(self.first + ((k as usize) << self.room.lane_bits))
    }

    unsafe fn set(&self, k: u32, found: Found) {
        self.room.entries.set(self.first + ((k as usize) << self.room.lane_bits), found);
    }

    fn is_full(&self) -> bool {
        self.len == self.room.wanted
    }

    /// Periodic images of one particle go by their places on the curve.
    unsafe fn is_worse(&self, a: Found, b: Found) -> bool {
        if a.square != b.square {
            return a.square > b.square;
        }
        let a_id = self.tree.points.get(a.point as usize).id;
        let b_id = self.tree.points.get(b.point as usize).id;
        a_id > b_id || a_id == b_id && a.point > b.point
    }

    /// Puts a point in the place of entry `k`, or further down if it is better than those there.
    unsafe fn sink(&self, mut k: u32, found: Found) {
        while 2 * k + 1 < self.len {
            let mut child = 2 * k + 1;
            let mut worse = self.get(child);
            let second = self.get((child + 1).min(self.len - 1));
            if child + 1 < self.len && self.is_worse(second, worse) {
                child += 1;
                worse = second;
            }
            if !self.is_worse(worse, found) {
                break;
            }
            self.set(k, worse);
            k = child;
        }
        self.set(k, found);
    }

    unsafe fn put_in_order(&self) {
        for k in (0..self.len / 2).rev() {
            self.sink(k, self.get(k));
        }
    }

    unsafe fn offer(&mut self, found: Found) {
        if self.is_full() {
            if found.square < self.worst_square || self.is_worse(self.get(0), found) {
                self.sink(0, found);
                self.worst_square = self.get(0).square;
            }
            return;
        }
        self.set(self.len, found);
        self.len += 1;
        if self.is_full() {
            self.put_in_order();
            self.worst_square = self.get(0).square;
        }
    }

    /// Takes the worst off a heap that is in order, and returns its row.
    unsafe fn take_worst(&mut self) -> u32 {
        let worst = self.get(0);
        self.len -= 1;
        self.sink(0, self.get(self.len));
        self.tree.points.get(worst.point as usize).row
    }

    /// Takes the nearest pending sibling that may have a better point off the path, and drops those that cannot.
    unsafe fn take_nearest(&self, path: &mut Path, position: Vec3) -> Option<u32> {
        let first = self.tree.first_sibling(path);
        let mut squares = [0.0; BRANCHES];
        for k in 0..BRANCHES {
            let node = self.tree.node(first + k);
            squares[k] = square_between(position, position, node.low, node.high);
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
            && self.tree.node(first + nearest as usize).id > self.tree.points.get(self.get(0).point as usize).id;
        if loses_ties { None } else { Some(nearest) }
    }

    /// The first point of the next leaf that may have a better one.
    unsafe fn next_leaf(&self, path: &mut Path, position: Vec3) -> Option<usize> {
        while path.climb_to_pending() {
            if let Some(sibling) = self.take_nearest(path, position) {
                if path.is_at_leaves() {
                    return Some(path.first_point(sibling));
                }
                path.descend(sibling);
                path.pending = 0xff;
            }
        }
        None
    }

    unsafe fn square_to(&self, position: Vec3, point: usize) -> f64 {
        (position - self.tree.points.get(point).body.position).norm_squared()
    }

    unsafe fn search(&mut self, position: Vec3, own_row: u32) {
        let mut path = self.tree.path_to_top();
        path.pending = 0xff;
        while let Some(first) = self.next_leaf(&mut path, position) {
            // Calls in step test their points together, and only then part ways.
            let mut hits = 0;
            #[unroll(1)]
            for half in 0..LEAF / 8 {
                let mut verdicts = [0.0; 8];
                for k in 0..8 {
                    let square = self.square_to(position, first + 8 * half + k);
                    verdicts[k] = if square <= self.worst_square { -0.0 } else { 0.0 };
                }
                hits |= sign_bits(verdicts) << (8 * half);
            }
            while hits != 0 {
                let point = take_hit(first as u32, &mut hits);
                let square = self.square_to(position, point as usize);
                if square <= self.worst_square && self.tree.points.get(point as usize).row != own_row {
                    self.offer(Found { square, point });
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
    tree: RawTree,
    room: HeapRoom,
    bodies: Raw<Body>,
    tolerance: Tolerance,
    is_one_set: bool,
    list: RawList,
) {
    let row = first_row + call;
    let body = bodies.get(row);
    let mut heap = Heap::new(room, tree, call, tolerance.widen(body.cutoff, &body));
    heap.search(body.position, if is_one_set { row as u32 } else { u32::MAX });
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
    entries: Buffer<Found>,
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
        let at_once = (all_entries / wanted as usize).min(rows).max(1).next_multiple_of(device.lanes());
        let entries = self.entries.reserve(at_once * wanted as usize)?;
        let room = HeapRoom { entries, wanted, lane_bits: device.lanes().ilog2() };
        for first in (0..rows).step_by(at_once) {
            // SAFETY: the caller's promise. Each call has a heap, a body and a row of the list of its own.
            let find =
                unsafe { find_nearest(first, tree.raw(), room, bodies.first(rows), tolerance, is_one_set, list) };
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
