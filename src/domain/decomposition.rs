//! Ranks own boxes of the fixed-point coordinate: the leaves of a k-d tree.
//!
//! A node is a range of ranks, which splits in the middle. Its cut is stored at the first rank of its upper half.

use crate::{Aggregate, View, helper};
use std::ops::Range;
use std::sync::Arc;

/// The coordinate of one whole edge.
pub(crate) const UNIT: i64 = 1 << 32;

/// From `low` up to but not including `high`.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Region {
    pub low: [i64; 3],
    pub high: [i64; 3],
}

#[helper]
impl Region {
    pub fn contains(&self, coordinate: [i64; 3]) -> bool {
        let mut inside = true;
        for axis in 0..3 {
            inside &= (self.low[axis] <= coordinate[axis]) & (coordinate[axis] < self.high[axis]);
        }
        inside
    }
}

impl Region {
    pub const WHOLE: Self = Self { low: [0; 3], high: [UNIT; 3] };

    fn is_empty(&self) -> bool {
        (0..3).any(|axis| self.low[axis] >= self.high[axis])
    }

    pub fn grown(&self, by: [i64; 3]) -> Self {
        Self { low: std::array::from_fn(|k| self.low[k] - by[k]), high: std::array::from_fn(|k| self.high[k] + by[k]) }
    }

    fn moved(&self, image: [i32; 3]) -> Self {
        let moved = |corner: [i64; 3]| std::array::from_fn(|k| corner[k] + i64::from(image[k]) * UNIT);
        Self { low: moved(self.low), high: moved(self.high) }
    }

    /// An axis of length 0 is never the longest.
    fn longest_axis(&self, lengths: [f64; 3]) -> usize {
        let side = |axis: &usize| (self.high[*axis] - self.low[*axis] + 1) as f64 * lengths[*axis];
        (0..3).max_by(|a, b| side(a).total_cmp(&side(b))).unwrap_or(0)
    }

    pub(super) fn halves(mut self, cut: Cut) -> [Self; 2] {
        let mut lower = self;
        (lower.high[cut.axis], self.low[cut.axis]) = (cut.at, cut.at);
        [lower, self]
    }
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    pub axis: usize,
    pub at: i64,
}

/// This rank's particles in `region` are ghosts on `peer`, as their periodic image `image`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Route {
    pub peer: usize,
    pub image: [i32; 3],
    pub region: Region,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decomposition {
    /// One for each rank; the first is unused.
    pub cuts: Arc<[Cut]>,
    /// How often it has been balanced. Of two containers that meet, the one with the lower takes the other's cuts.
    pub generation: u64,
}

pub(super) fn split(ranks: &Range<usize>) -> [Range<usize>; 2] {
    let middle = ranks.start + ranks.len() / 2;
    [ranks.start..middle, middle..ranks.end]
}

impl Decomposition {
    /// Equal volumes, each node cut across its longest side.
    pub fn uniform(ranks: usize, lengths: [f64; 3]) -> Self {
        let mut cuts = vec![Cut::zero(); ranks];
        let mut nodes = vec![(0..ranks, Region::WHOLE)];
        while let Some((ranks, region)) = nodes.pop() {
            if ranks.len() > 1 {
                let width = |axis: usize| region.high[axis] - region.low[axis];
                let (axis, halves) = (region.longest_axis(lengths), split(&ranks));
                let cut =
                    Cut { axis, at: region.low[axis] + width(axis) * halves[0].len() as i64 / ranks.len() as i64 };
                cuts[halves[1].start] = cut;
                nodes.extend(halves.into_iter().zip(region.halves(cut)));
            }
        }
        Self { cuts: cuts.into(), generation: 0 }
    }

    /// Makes two the same, and returns for each whether its regions changed.
    pub fn align(&mut self, other: &mut Self) -> [bool; 2] {
        if Arc::ptr_eq(&self.cuts, &other.cuts) {
            return [false; 2];
        }
        let (differ, leads) = (self.cuts != other.cuts, self.generation > other.generation);
        if leads {
            other.clone_from(self)
        } else {
            self.clone_from(other)
        }
        [differ && !leads, differ && leads]
    }

    /// The rank and the region at the end of a descent, which `is_upper` steers with each cut and the first rank above it.
    fn descend(&self, is_upper: impl Fn(Cut, usize) -> bool) -> (usize, Region) {
        let (mut ranks, mut region) = (0..self.cuts.len(), Region::WHOLE);
        while ranks.len() > 1 {
            let (halves, cut) = (split(&ranks), self.cuts[split(&ranks)[1].start]);
            let side = usize::from(is_upper(cut, halves[1].start));
            (ranks, region) = (halves[side].clone(), region.halves(cut)[side]);
        }
        (ranks.start, region)
    }

    pub fn region(&self, rank: usize) -> Region {
        self.descend(|_, first_above| rank >= first_above).1
    }

    pub fn owner(&self, coordinate: [i64; 3]) -> usize {
        self.descend(|cut, _| coordinate[cut.axis] >= cut.at).0
    }

    fn visit_overlaps(
        &self,
        ranks: Range<usize>,
        region: Region,
        query: &Region,
        visit: &mut dyn FnMut(usize, Region),
    ) {
        if region.is_empty() || (0..3).any(|k| query.high[k] <= region.low[k] || region.high[k] <= query.low[k]) {
            return;
        }
        if ranks.len() == 1 {
            return visit(ranks.start, region);
        }
        let halves = split(&ranks);
        let regions = region.halves(self.cuts[halves[1].start]);
        halves.into_iter().zip(regions).for_each(|(ranks, region)| self.visit_overlaps(ranks, region, query, visit));
    }

    /// Every other rank and image within `reach` of this rank: by peer, with the rank itself last.
    pub fn routes(&self, rank: usize, reach: [i64; 3], periodic: [bool; 3]) -> Vec<Route> {
        let (own, mut routes) = (self.region(rank), Vec::new());
        let [xs, ys, zs] = std::array::from_fn(|axis| {
            let most = if periodic[axis] { (reach[axis] / UNIT + 1) as i32 } else { 0 };
            -most..=most
        });
        let rows = zs.flat_map(|z| ys.clone().map(move |y| (y, z)));
        for image in rows.flat_map(|(y, z)| xs.clone().map(move |x| [x, y, z])).filter(|_| !own.is_empty()) {
            self.visit_overlaps(
                0..self.cuts.len(),
                Region::WHOLE,
                &own.moved(image).grown(reach),
                &mut |peer, theirs| {
                    if peer != rank || image != [0; 3] {
                        routes.push(Route {
                            peer,
                            image,
                            region: theirs.grown(reach).moved(image.map(|turns| -turns)),
                        });
                    }
                },
            );
        }
        routes.sort_by_key(|route| (route.peer == rank, route.peer));
        routes
    }
}

/// The rank that owns a coordinate, given the cuts on the device.
#[helper]
pub(crate) fn owner(cuts: &View<Cut>, coordinate: [i64; 3]) -> u32 {
    descend(cuts, coordinate, 32).0
}

/// The first rank of the node at this depth, and the path to it as bits. A leaf above that depth goes on upward.
#[helper]
pub(super) fn descend(cuts: &View<Cut>, coordinate: [i64; 3], depth: u32) -> (u32, u64) {
    let (mut first, mut end, mut path, mut left) = (0, cuts.len() as u32, 0u64, depth);
    while end - first > 1 && left > 0 {
        let middle = first + (end - first) / 2;
        let cut = cuts.at(middle as usize);
        let is_upper = along(coordinate, cut.axis) >= cut.at;
        if is_upper {
            first = middle;
        } else {
            end = middle;
        }
        path = 2 * path + is_upper as u64;
        left -= 1;
    }
    (first, ((path + 1) << left) - 1)
}

/// Indexing by a variable would move the array from registers to memory.
#[helper]
pub(super) fn along(coordinate: [i64; 3], axis: usize) -> i64 {
    match axis {
        0 => coordinate[0],
        1 => coordinate[1],
        _ => coordinate[2],
    }
}
