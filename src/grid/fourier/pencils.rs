//! Which rank has which lines of a transform.
//!
//! The ranks form a table of about as many rows as columns. A *pencil* is whole along one axis, and the rows and the columns
//! share out the other two. So a transpose from one axis to the next stays within a row or a column of ranks.

use crate::grid::boxes::Piece;
use crate::grid::extent::{Extent, overlap, volume};
use std::ops::Range;

/// A table with fewer peers is taken if its largest pencil is at most so much larger.
const SLACK: f64 = 1.15;
/// It is empty along each axis, and so also for a grid that lacks some.
const NO_PENCIL: Extent<3> = [0..0, 0..0, 0..0];

#[derive(Clone, Copy)]
pub(super) struct Pencils {
    /// The modes along each axis. There are more points only along the first.
    modes: [usize; 3],
    dimensions: usize,
    /// The parts of the faster axis that a pencil is not along, and of the slower. Further ranks have no pencil.
    parts: [usize; 2],
}

fn part(len: usize, parts: usize, number: usize) -> Range<i64> {
    (len * number / parts) as i64..(len * (number + 1) / parts) as i64
}

impl Pencils {
    pub fn new(modes: [usize; 3], dimensions: usize, ranks: usize) -> Self {
        let few = 1..=ranks.isqrt();
        let tables =
            few.flat_map(|few| [[few, ranks / few], [ranks / few, few]]).map(|parts| Self { modes, dimensions, parts });
        let least = tables.clone().map(Self::largest).min().unwrap_or(0);
        let good = tables.filter(|table| table.largest() as f64 <= SLACK * least as f64);
        good.min_by_key(|table| table.parts[0] + table.parts[1]).expect("the best is among them")
    }

    fn others(along: usize) -> [usize; 2] {
        [[1, 2], [0, 2], [0, 1]][along]
    }

    /// The modes of the largest pencil along any axis.
    fn largest(self) -> usize {
        let largest_along = |along: usize| {
            let across = Self::others(along).into_iter().zip(self.parts);
            self.modes[along] * across.map(|(axis, parts)| self.modes[axis].div_ceil(parts)).product::<usize>()
        };
        (0..self.dimensions).map(largest_along).max().unwrap_or(0)
    }

    /// The modes of a rank's pencil along an axis.
    pub fn of(self, rank: usize, along: usize) -> Extent<3> {
        if rank >= self.parts[0] * self.parts[1] {
            return NO_PENCIL;
        }
        let mut extent = self.modes.map(|len| 0..len as i64);
        let [faster, slower] = Self::others(along);
        extent[faster] = part(self.modes[faster], self.parts[0], rank % self.parts[0]);
        extent[slower] = part(self.modes[slower], self.parts[1], rank / self.parts[0]);
        if volume(&extent) == 0 { NO_PENCIL } else { extent }
    }

    /// What makes up a rank's pencil along an axis, among the pencils along the axis before.
    pub fn pieces_of(self, rank: usize, along: usize) -> impl Iterator<Item = Piece> {
        let [row_len, column_len] = self.parts;
        let (first, step, count) =
            if along == 1 { (rank - rank % row_len, 1, row_len) } else { (rank % row_len, row_len, column_len) };
        let own = self.of(rank, along);
        let peers = (0..count).map(move |k| first + k * step);
        let pieces = peers.map(move |peer| Piece::new(peer, overlap(&own, &self.of(peer, along - 1))));
        pieces.filter(|piece| volume(&piece.extent) > 0)
    }
}
