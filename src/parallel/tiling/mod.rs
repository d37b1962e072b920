//! How a box of indices is shared out among the calls of a launch.
//!
//! The box is cut into *tiles* of one shape, and those at its upper faces may stick out. Each tile is cut into *runs*,
//! which are a few indices along one axis. One call takes one run. Calls count the runs of the first tile, then those
//! of the second, and so on, so the number of a call is written in mixed radix: its low digits give the run's place in
//! the tile, and its high digits the tile's place in the box.
//!
//! `Tiling` makes all of these choices, on the host. A kernel gets them in one of two encodings: `wide` can hold any
//! tiling, and `narrow` those of grids, which need only 32 bits and shifts.

mod narrow;
mod wide;

pub(crate) use narrow::{BoxKernels, Line, March, fold_line, reduce_over_box, reduce_over_box_with};
pub(super) use wide::WideWalk;

use super::Order;
use crate::backend::{Device, LIGHT, Work};
use std::ops::Range;

/// A box with fewer indices gets runs of one index on a GPU, so that it still has enough threads.
const SMALL_BOX: usize = 1 << 20;

/// How the runs on one line of a tile share its indices.
#[derive(Clone, Copy)]
enum RunLayout {
    /// Each run has consecutive indices: `aaabbbccc`.
    Consecutive,
    /// Calls that run in step take neighbouring indices: `abcabcabc`.
    Interleaved,
}

/// How the calls of a launch move through a grid, whose first axis has the stride 1.
#[derive(Clone, Copy, PartialEq)]
enum GridTraversal {
    /// Each call runs along the first axis, which a CPU can vectorise.
    Lines,
    /// Calls that run in step cover a tile, and each marches up to so many points along the last axis. They then find
    /// most of their neighbours in the cache.
    Marching { longest: usize },
    /// The tiles of `Marching` with one point for each call, so that each point's result can be kept.
    Points,
}

/// A box, cut into tiles and runs.
pub(super) struct Tiling<const D: usize> {
    /// The box's first index.
    low: [i64; D],
    /// The box's indices along each axis.
    extents: [usize; D],
    /// A tile's indices along each axis.
    tile: [usize; D],
    tile_order: Order,
    run_axis: usize,
    /// The most indices in a run.
    run_len: usize,
    run_layout: RunLayout,
}

/// The number of indices along each axis. All are 0 if any range is empty.
pub(super) fn extents_of<const D: usize>(ranges: &[Range<i64>; D]) -> [usize; D] {
    if ranges.iter().any(Range::is_empty) {
        return [0; D];
    }
    ranges.each_ref().map(|range| range.end.abs_diff(range.start) as usize)
}

impl<const D: usize> Tiling<D> {
    /// The tiling with tiles of a given shape, or as much of it as the box has room for.
    pub fn with_tile(
        device: &Device,
        ranges: &[Range<i64>; D],
        tile: [usize; D],
        tile_order: Order,
        run_axis: usize,
    ) -> Self {
        let low = ranges.each_ref().map(|range| range.start);
        let extents = extents_of(ranges);
        let tile: [usize; D] = std::array::from_fn(|axis| tile[axis].min(extents[axis]).max(1));
        let run_layout = if device.runs_in_lockstep() { RunLayout::Interleaved } else { RunLayout::Consecutive };
        let longest_run = match run_layout {
            RunLayout::Consecutive => LIGHT,
            RunLayout::Interleaved if extents.iter().product::<usize>() < SMALL_BOX => 1,
            // If it is long enough, a line of the tile keeps all lanes busy.
            RunLayout::Interleaved => (tile[run_axis] / device.lanes()).clamp(4, 16),
        };
        Self { low, extents, tile, tile_order, run_axis, run_len: longest_run.min(tile[run_axis]), run_layout }
    }

    /// The tiling for a box of a grid of 1 to 4 dimensions. A tile has a power of two of runs along each axis.
    fn for_grid(device: &Device, ranges: &[Range<i64>; D], traversal: GridTraversal) -> Self {
        let low = ranges.each_ref().map(|range| range.start);
        let extents = extents_of(ranges);
        let run_axis = if traversal == GridTraversal::Lines { 0 } else { D - 1 };
        let longest_run = match traversal {
            GridTraversal::Lines => LIGHT,
            GridTraversal::Marching { longest } => {
                let enough_calls = ROUNDS_OF_CALLS * device.resident_calls();
                (extents.iter().product::<usize>() / enough_calls).clamp(1, longest)
            }
            GridTraversal::Points => 1,
        };
        let run_len = longest_run.min(extents[run_axis]).max(1);
        let mut tile = if traversal == GridTraversal::Lines { [1; D] } else { marching_calls(extents, device.lanes()) };
        tile[run_axis] *= run_len;
        let run_layout = RunLayout::Consecutive;
        Self { low, extents, tile, tile_order: Order::ColumnMajor, run_axis, run_len, run_layout }
    }

    /// The number of tiles along each axis.
    fn tile_counts(&self) -> [usize; D] {
        std::array::from_fn(|axis| self.extents[axis].div_ceil(self.tile[axis]).max(1))
    }

    /// The number of a tile's runs along each axis.
    fn run_counts(&self) -> [usize; D] {
        let mut counts = self.tile;
        counts[self.run_axis] = self.tile[self.run_axis].div_ceil(self.run_len);
        counts
    }

    /// The calls of a launch over the box.
    pub fn work(&self) -> Work {
        let tiles: usize = self.tile_counts().iter().product();
        let runs_per_tile: usize = self.run_counts().iter().product();
        let count = if self.extents.contains(&0) { 0 } else { tiles * runs_per_tile };
        // A grain below `LIGHT` keeps a GPU thread from taking several runs at once.
        Work { count, grain: (LIGHT / self.run_len).min(LIGHT / 2) }
    }
}

/// Marches are kept so short that the calls fill the device this many times.
const ROUNDS_OF_CALLS: usize = 2;

/// For grids of 1 to 4 dimensions, the most points that a call marches through, if it takes them one by one.
const LONGEST_MARCH: [usize; 4] = [1, 2, 2, 1];

/// For grids of 1 to 4 dimensions, the logarithms of a tile's calls along each axis. In four dimensions a tile extends
/// along the last axis, since large points would otherwise leave the cache before their neighbours along it come.
const MARCHING_BITS: [[u32; 4]; 4] = [[7, 0, 0, 0], [7, 0, 0, 0], [5, 2, 0, 0], [5, 0, 0, 2]];

/// A tile's calls along each axis. The first is offered at least one for each lane, and those that a short axis has no
/// use for go to the next.
fn marching_calls<const D: usize>(extents: [usize; D], lanes: usize) -> [usize; D] {
    let mut best_bits = MARCHING_BITS[D - 1];
    best_bits[0] = best_bits[0].max(lanes.ilog2());
    let mut calls = [1; D];
    let mut spare_bits = 0;
    for axis in 0..D {
        let offered_bits = best_bits[axis] + spare_bits;
        let bits = extents[axis].next_power_of_two().trailing_zeros().min(offered_bits);
        calls[axis] = 1 << bits;
        spare_bits = offered_bits - bits;
    }
    calls
}
