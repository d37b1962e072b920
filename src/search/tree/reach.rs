//! The walk over the bodies of a tree that are within reach of one, and the list that it makes.

#![allow(unsafe_code)]

use super::boxes::{BRANCHES, LEAF, Path, RawTree, larger, square_between};
use super::{Body, BoxTree};
use crate::backend::Work;
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::{Max, Real, Vec3};
use crate::search::room::{Attempt, Counted};
use crate::search::traversal::{Batch, Candidates};
use crate::search::verlet::RawList;
use crate::search::walk::{sign_bits, take_hit};
use crate::search::{Criterion, CutoffRule, Pairing, VerletList};
use crate::storage::{Buffer, View};
use corpuscle_macros::{Aggregate, Data, helper, kernel};

/// What a search adds to its reach, so that rounding in a pair loop cannot find a pair that it has not.
#[derive(Aggregate, Clone, Copy, Default)]
pub(crate) struct Tolerance {
    /// A share of the reach, and of the distance from the origin.
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    /// For positions of type `R`. The square of the absolute part is not yet 0.
    pub fn of<R: Real>() -> Self {
        Self { relative: 4.0 * R::EPSILON.to_f64(), absolute: 1e-150 }
    }
}

#[helper]
impl Tolerance {
    /// A distance from a body, with the tolerance added.
    pub fn widen(&self, distance: f64, body: &Body) -> f64 {
        let mut farthest = 0.0;
        for axis in 0..3 {
            farthest = larger(farthest, body.position[axis].abs() + body.half_widths[axis]);
        }
        distance + self.relative * (distance + farthest) + self.absolute
    }
}

/// A box that reaches a body of cutoff `c` within `base + weight * c`, or else within `least`.
#[derive(Clone, Copy, Data)]
pub(in crate::search) struct Query {
    low: Vec3,
    high: Vec3,
    least: f64,
    base: f64,
    weight: f64,
    /// Whether it is just a point, and so are the bodies.
    is_among_points: bool,
}

#[helper]
impl Query {
    pub(super) fn of(body: &Body, criterion: &Criterion, tolerance: Tolerance) -> Self {
        let rule = if criterion.has_cutoffs { criterion.rule } else { CutoffRule::Own };
        let own = tolerance.widen(body.cutoff + criterion.skin, body);
        let (least, share_of_own, share_of_other) = match rule {
            CutoffRule::Mean => (0.0, 0.5, 0.5),
            CutoffRule::Largest => (own, 0.0, 1.0),
            CutoffRule::Own => (own, 0.0, 0.0),
        };
        Self {
            low: body.position - body.half_widths,
            high: body.position + body.half_widths,
            least,
            base: tolerance.widen(share_of_own * body.cutoff + criterion.skin, body),
            weight: share_of_other * (1.0 + tolerance.relative),
            is_among_points: !criterion.has_boxes,
        }
    }

    /// Its sign says whether a body at this square of a distance is reached. None at infinity is.
    fn verdict(&self, square: f64, cutoff: f64) -> f32 {
        let reach = larger(self.least, self.base + self.weight * cutoff);
        if square < reach * reach { -0.0 } else { 0.0 }
    }
}

/// How far one walk has come.
#[derive(Clone, Copy, Data)]
pub(in crate::search) struct TreeWalk {
    query: Query,
    path: Path,
    /// The first point of the present leaf, and a bit for each of its points that is within reach and has not been taken.
    first_point: u32,
    pub(super) hits: u32,
}

#[helper]
impl RawTree {
    unsafe fn test_siblings(&self, path: &Path, query: &Query) -> u32 {
        let first = self.first_sibling(path);
        let mut verdicts = [0.0; BRANCHES];
        for k in 0..BRANCHES {
            let node = self.node(first + k);
            verdicts[k] = query.verdict(square_between(query.low, query.high, node.low, node.high), node.cutoff);
        }
        sign_bits(verdicts)
    }

    /// A bit for each of eight points.
    unsafe fn test_points(&self, first: usize, query: &Query) -> u32 {
        let mut verdicts = [0.0; 8];
        for k in 0..8 {
            let body = self.points.get(first + k).body;
            verdicts[k] = query.verdict((query.low - body.position).norm_squared(), body.cutoff);
        }
        sign_bits(verdicts)
    }

    unsafe fn test_leaf(&self, first: usize, query: &Query) -> u32 {
        if query.is_among_points {
            return self.test_points(first, query) | self.test_points(first + 8, query) << 8;
        }
        let mut hits = 0;
        #[unroll(1)]
        for k in 0..LEAF {
            let Body { position, cutoff, half_widths } = self.points.get(first + k).body;
            let square = square_between(query.low, query.high, position - half_widths, position + half_widths);
            hits |= query.verdict(square, cutoff).to_bits() >> 31 << k;
        }
        hits
    }

    pub unsafe fn walk(&self, query: Query) -> TreeWalk {
        let mut path = self.path_to_top();
        path.pending = self.test_siblings(&path, &query);
        TreeWalk { query, path, first_point: 0, hits: 0 }
    }

    /// Moves to the next leaf within reach, and returns whether there is one. It may have no hits.
    pub unsafe fn next_leaf(&self, walk: &mut TreeWalk) -> bool {
        loop {
            if !walk.path.climb_to_pending() {
                return false;
            }
            let sibling = take_hit(0, &mut walk.path.pending);
            if walk.path.is_at_leaves() {
                walk.first_point = walk.path.first_point(sibling) as u32;
                break;
            }
            walk.path.descend(sibling);
            walk.path.pending = self.test_siblings(&walk.path, &walk.query);
        }
        walk.hits = self.test_leaf(walk.first_point as usize, &walk.query);
        true
    }

    /// The row of the leaf's next hit, of which there must be one.
    pub unsafe fn take_row(&self, walk: &mut TreeWalk) -> u32 {
        self.points.get(take_hit(walk.first_point, &mut walk.hits) as usize).row
    }
}

/// The candidates that a tree has for each of some bodies.
#[derive(Clone, Copy, Data)]
pub(in crate::search) struct InTree {
    tree: RawTree,
    bodies: Raw<Body>,
    criterion: Criterion,
    tolerance: Tolerance,
    /// Whether the bodies are in the tree themselves, under the same rows.
    is_one_set: bool,
}

#[derive(Clone, Copy, Data)]
pub(in crate::search) struct TreeCursor {
    walk: TreeWalk,
    /// The row to pass over.
    own_row: u32,
}

#[helper]
impl Candidates for InTree {
    type Cursor = TreeCursor;
    const BATCH: usize = 1;
    const IS_LIST: bool = false;

    unsafe fn start(&self, row: usize) -> TreeCursor {
        let query = Query::of(&self.bodies.get(row), &self.criterion, self.tolerance);
        TreeCursor { walk: self.tree.walk(query), own_row: if self.is_one_set { row as u32 } else { u32::MAX } }
    }

    unsafe fn next_part(&self, cursor: &mut TreeCursor) -> bool {
        self.tree.next_leaf(&mut cursor.walk)
    }

    fn has_more(&self, cursor: &TreeCursor) -> bool {
        cursor.walk.hits != 0
    }

    unsafe fn next(&self, cursor: &mut TreeCursor) -> Batch {
        let found = self.tree.take_row(&mut cursor.walk);
        Batch { rows: [found; 4], count: (found != cursor.own_row) as i32, first_slot: 0 }
    }

    unsafe fn again(&self, _first_slot: usize, _k: u32) -> (usize, u32) {
        unreachable!("candidates that are not listed cannot be had again");
        (0, 0)
    }

    fn listed_once_after(&self, _row: usize) -> u32 {
        0
    }
}

/// Counts a particle's neighbours, and stores those that there is room for.
#[kernel(index)]
unsafe fn list_from_tree(call: usize, attempt: Attempt, candidates: &InTree, list: RawList) -> Counted {
    let row = attempt.row(call);
    if attempt.skips(&list, row) {
        return (Max(0), 0, false);
    }
    let room = 4 * attempt.room(&list, row) as usize;
    let first_quad = list.first_quad(row);
    let left_out = list.left_out(row);
    let mut found = 0;
    let mut last = 0;
    let mut cursor = candidates.start(row);
    while candidates.next_part(&mut cursor) {
        while candidates.has_more(&cursor) {
            let other = candidates.tree.take_row(&mut cursor.walk);
            // A lower row wraps around to a large difference.
            if other - left_out.first >= left_out.count {
                if found < room {
                    list.entries.set(list.slot(first_quad, found), other);
                }
                last = other;
                found += 1;
            }
        }
    }
    if found <= room {
        list.pad(first_quad, found, last);
    }
    list.counts.set(row, found as u32);
    let quads = found.div_ceil(4);
    (Max(quads as u32), quads as u64, found > room)
}

impl InTree {
    pub(super) fn new(
        tree: &BoxTree,
        bodies: Raw<Body>,
        criterion: Criterion,
        tolerance: Tolerance,
        is_one_set: bool,
    ) -> Self {
        Self { tree: tree.raw(), bodies, criterion, tolerance, is_one_set }
    }

    /// There must be a body for each of the `rows`, and the tree's must be below `bound`.
    pub(super) fn list(&self, list: &mut VerletList, rows: usize, bound: usize, pairing: Pairing) -> Result<()> {
        let device = list.device.clone();
        list.build_with(rows, bound, pairing, &|calls, attempt, list| {
            // SAFETY: each row has a body, and each call stays inside its own room.
            device.run(Work::heavy(calls), unsafe { list_from_tree(attempt, self, list) })
        })
    }
}

#[kernel(index)]
unsafe fn has_body_within(k: usize, tree: RawTree, spheres: &View<(Vec3, f64)>, tolerance: Tolerance) -> bool {
    let (position, radius) = spheres.at(k);
    if !(radius + position.norm_squared()).is_finite() {
        return true;
    }
    let reach = tolerance.widen(radius, &Body { position, cutoff: 0.0, half_widths: Vec3::ZERO });
    let query = Query { low: position, high: position, least: reach, base: 0.0, weight: 0.0, is_among_points: true };
    let mut walk = tree.walk(query);
    while walk.hits == 0 && tree.next_leaf(&mut walk) {}
    walk.hits != 0
}

impl BoxTree {
    /// Whether each sphere, which is a centre and a radius, may have a body in it. One that is not finite may.
    pub fn test_spheres(
        &self,
        spheres: &Buffer<(Vec3, f64)>,
        tolerance: Tolerance,
        to: &mut Buffer<bool>,
    ) -> Result<()> {
        let spheres = spheres.view();
        // SAFETY: the tree is complete, and only read.
        to.target(spheres.len())?.heavy().fill(unsafe { has_body_within(self.raw(), &spheres, tolerance) })
    }
}
