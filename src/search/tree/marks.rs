//! Which rows are wanted on which routes: a bit for each row and route.

#![allow(unsafe_code)]

use super::boxes::RawTree;
use super::{Bodies, Body, BoxTree, Query, Tolerance};
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::parallel::{Among, Selection, lower_bound};
use crate::search::Criterion;
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// The route of each of some items, which come in runs.
pub(crate) struct RouteRuns {
    ends: Buffer<u32>,
    routes: Buffer<u32>,
}

impl RouteRuns {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { ends: Buffer::new(device), routes: Buffer::new(device) }
    }

    /// Each run is a route, and a number of items.
    pub fn upload(&mut self, runs: impl Iterator<Item = (usize, u32)>) -> Result<()> {
        let mut ends = Vec::new();
        let mut routes = Vec::new();
        for (route, items) in runs {
            ends.push(ends.last().unwrap_or(&0) + items);
            routes.push(route as u32);
        }
        self.ends.upload(&ends)?;
        self.routes.upload(&routes)
    }

    /// Where each run ends.
    pub fn ends(&self) -> &Buffer<u32> {
        &self.ends
    }
}

#[derive(Clone, Copy, Data)]
struct RawMarks {
    /// A plane of words for each 32 routes.
    words: Raw<u32>,
    rows: usize,
    routes: usize,
}

#[helper]
impl RawMarks {
    fn word(&self, route: usize, row: usize) -> usize {
        check_index(route, self.routes);
        check_index(row, self.rows);
        route / 32 * self.rows + row
    }

    unsafe fn set(&self, route: u32, row: u32) {
        self.words.set_bits(self.word(route as usize, row as usize), 1 << (route % 32));
    }
}

#[kernel(index)]
unsafe fn mark_row(k: usize, rows: &View<u32>, ends: &View<u32>, routes: &View<u32>, marks: RawMarks) {
    marks.set(routes.at(lower_bound(ends, k as u64 + 1)), rows.at(k));
}

#[kernel(index)]
unsafe fn mark_reached(
    k: usize,
    tree: RawTree,
    probes: &View<Body>,
    criterion: Criterion,
    tolerance: Tolerance,
    ends: &View<u32>,
    routes: &View<u32>,
    marks: RawMarks,
) {
    let route = routes.at(lower_bound(ends, k as u64 + 1));
    let mut walk = tree.walk(Query::of(&probes.at(k), &criterion, tolerance));
    while tree.next_leaf(&mut walk) {
        while walk.hits != 0 {
            marks.set(route, tree.take_row(&mut walk));
        }
    }
}

#[kernel(index)]
unsafe fn has_any_mark(row: usize, marks: RawMarks) -> bool {
    let mut bits = 0;
    for plane in 0..marks.routes.div_ceil(32) {
        bits |= marks.words.get(marks.word(32 * plane, row));
    }
    bits != 0
}

#[kernel(index)]
unsafe fn has_mark(candidate: [usize; 2], marks: RawMarks) -> bool {
    let [route, row] = candidate;
    marks.words.get(marks.word(route, row)) >> (route % 32) & 1 != 0
}

pub(crate) struct Marks {
    words: Buffer<u32>,
    rows: usize,
    routes: usize,
    marked: Distinct,
}

impl Marks {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { words: Buffer::new(device), rows: 0, routes: 0, marked: Distinct::new(device) }
    }

    fn raw(&self) -> RawMarks {
        RawMarks { words: self.words.raw(), rows: self.rows, routes: self.routes }
    }

    /// Starts without any.
    pub fn clear(&mut self, rows: usize, routes: usize) -> Result<()> {
        self.routes = 0;
        self.words.zeroed(rows * routes.div_ceil(32))?;
        self.rows = rows;
        self.routes = routes;
        Ok(())
    }

    /// Marks each of these rows on its route.
    pub fn add_rows(&mut self, rows: &Buffer<u32>, runs: &RouteRuns) -> Result<()> {
        let ends = runs.ends.view();
        let routes = runs.routes.view();
        let rows = rows.view();
        // SAFETY: each word is checked, and changed atomically.
        self.words.device.run(rows.len(), unsafe { mark_row(&rows, &ends, &routes, self.raw()) })
    }

    /// Marks, on the route of each probe, the rows of a tree that are within its reach.
    pub fn add_reached(
        &mut self,
        tree: &BoxTree,
        probes: &Bodies,
        runs: &RouteRuns,
        criterion: Criterion,
        tolerance: Tolerance,
    ) -> Result<()> {
        let ends = runs.ends.view();
        let routes = runs.routes.view();
        let bodies = probes.view();
        // SAFETY: the tree is complete. Each word is checked, and changed atomically.
        let mark = unsafe { mark_reached(tree.raw(), &bodies, criterion, tolerance, &ends, &routes, self.raw()) };
        self.words.device.run(Work::heavy(probes.len()), mark)
    }

    /// Lists the marked rows route by route, and returns how many each has.
    pub fn list(&mut self, selection: &mut Selection, rows: &mut Buffer<u32>) -> Result<Vec<u32>> {
        let marks = self.raw();
        // SAFETY: each word is checked, and only read.
        unsafe {
            selection.select(self.rows, has_any_mark(marks), &mut self.marked)?;
            selection.select_lists(self.routes, Among::Listed(&self.marked), has_mark(marks), rows)
        }
    }
}
