//! Any tiling on the device, in 64 bits.

use super::{RunLayout, Tiling};
use crate::math::Divisor;
use crate::parallel::Order;
use crate::parallel::walk::{Run, Walk};
use corpuscle_macros::{Data, helper};

/// The walk over a `Tiling` whose runs lie along the fastest axis of a tile, which is the first or the last.
#[derive(Data)]
pub(in crate::parallel) struct WideWalk<const D: usize, const FIRST_IS_FASTEST: bool> {
    low: [i64; D],
    extents: [usize; D],
    tile: [usize; D],
    tile_counts: [Divisor; D],
    run_counts: [Divisor; D],
    has_several_tiles: bool,
    tiles_are_column_major: bool,
    run_len: usize,
    /// The distance from the start of one run to that of the next.
    run_spacing: usize,
    /// The distance from one index of a run to the next.
    step: Divisor,
}

impl<const D: usize, const FIRST_IS_FASTEST: bool> WideWalk<D, FIRST_IS_FASTEST> {
    pub const RUN_AXIS: usize = if FIRST_IS_FASTEST { 0 } else { D - 1 };

    pub fn new(tiling: &Tiling<D>) -> Self {
        assert!(tiling.run_axis == Self::RUN_AXIS);
        let tile_counts = tiling.tile_counts();
        let run_counts = tiling.run_counts();
        let (run_spacing, step) = match tiling.run_layout {
            RunLayout::Consecutive => (tiling.run_len, 1),
            RunLayout::Interleaved => (1, run_counts[Self::RUN_AXIS]),
        };
        Self {
            low: tiling.low,
            extents: tiling.extents,
            tile: tiling.tile,
            tile_counts: tile_counts.map(Divisor::new),
            run_counts: run_counts.map(Divisor::new),
            has_several_tiles: tile_counts != [1; D],
            tiles_are_column_major: tiling.tile_order == Order::ColumnMajor,
            run_len: tiling.run_len,
            run_spacing,
            step: Divisor::new(step),
        }
    }
}

/// The lowest digits of a number in mixed radix, and what is left of it.
#[helper]
fn digits<const D: usize, const FIRST_IS_LOWEST: bool>(mut number: usize, bases: &[Divisor; D]) -> ([usize; D], usize) {
    let mut digits = [0; D];
    for k in 0..D {
        let axis = if FIRST_IS_LOWEST { k } else { D - 1 - k };
        let (rest, digit) = bases[axis].divide(number);
        digits[axis] = digit;
        number = rest;
    }
    (digits, number)
}

#[helper]
impl<const D: usize, const FIRST_IS_FASTEST: bool> Walk for WideWalk<D, FIRST_IS_FASTEST> {
    type Index = [i64; D];
    const IS_SINGLE: bool = false;

    fn run(&self, call: usize) -> Run<[i64; D]> {
        // The offsets count from the tile's corner at first, and then from the box's.
        let (mut offsets, tile_number) = digits::<D, FIRST_IS_FASTEST>(call, &self.run_counts);
        offsets[Self::RUN_AXIS] *= self.run_spacing;
        let mut line_end = self.tile[Self::RUN_AXIS];
        let mut is_inside = true;
        if self.has_several_tiles {
            let tile_index = if self.tiles_are_column_major {
                digits::<D, true>(tile_number, &self.tile_counts).0
            } else {
                digits::<D, false>(tile_number, &self.tile_counts).0
            };
            line_end = self.extents[Self::RUN_AXIS].min((tile_index[Self::RUN_AXIS] + 1) * line_end);
            for axis in 0..D {
                offsets[axis] += tile_index[axis] * self.tile[axis];
                is_inside &= offsets[axis] < self.extents[axis];
            }
        }
        let mut first = self.low;
        for axis in 0..D {
            first[axis] += offsets[axis] as i64;
        }
        let steps_left = self.step.divide(line_end - offsets[Self::RUN_AXIS] - 1).0 + 1;
        Run { first, len: if is_inside { steps_left.min(self.run_len) } else { 0 } }
    }

    fn step(&self, mut first: [i64; D], steps: usize) -> [i64; D] {
        first[Self::RUN_AXIS] += (steps * self.step.value()) as i64;
        first
    }
}
