//! Ranges of several dimensions, with tiles.

use super::index_set::{IndexSet, Loop, Walk};
use crate::backend::{Device, LIGHT, Work};
use crate::error::require;
use crate::math::Divisor;
use crate::{Result, helper};
use corpuscle_macros::Data;
use std::ops::Range;

/// Which index changes fastest, in memory or in a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The last, as in C and in Rust's arrays. Kokkos calls it `Right`.
    #[default]
    RowMajor,
    /// The first, as in Fortran. Kokkos calls it `Left`.
    ColumnMajor,
}

impl Order {
    /// From the fastest on.
    pub(crate) fn axes<const D: usize>(self) -> [usize; D] {
        std::array::from_fn(|k| if self == Self::RowMajor { D - 1 - k } else { k })
    }
}

/// A box of indices of rank 1 to 6, and the order in which a launch hands them out.
///
/// The default is no tiles and the last index fastest. A GPU's threads and a CPU's vectors then run along that axis,
/// which suits arrays in the same order. Tiles help kernels that read their neighbours.
///
/// ```
/// use corpuscle::{Indices, Order};
///
/// let interior = Indices::new([1..99, 1..99]).tiles([8, 32]).order(Order::ColumnMajor, Order::RowMajor);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "MDRangePolicy")]
#[must_use]
pub struct Indices<const D: usize> {
    ranges: [Range<i64>; D],
    tile: [usize; D],
    among: Order,
    within: Order,
}

impl<const D: usize> Indices<D> {
    /// All combinations of an index from each range. There are none if a range is empty or reversed.
    pub fn new(ranges: [Range<i64>; D]) -> Self {
        const { assert!(1 <= D && D <= 6, "indices have 1 to 6 dimensions") };
        Self { ranges, tile: [usize::MAX; D], among: Order::RowMajor, within: Order::RowMajor }
    }

    /// Visits the box tile by tile. The tiles need not divide it.
    pub fn tiles(self, shape: [usize; D]) -> Self {
        Self { tile: shape, ..self }
    }

    /// The order among the tiles, and that within a tile.
    pub fn order(self, among: Order, within: Order) -> Self {
        Self { among, within, ..self }
    }

    /// The walk along the first axis, or else along the last.
    pub(crate) fn walk<const FIRST: bool>(&self, device: &Device) -> Result<(Tiled<D, FIRST>, Work)> {
        let extents = self
            .ranges
            .clone()
            .map(|range| if range.is_empty() { 0 } else { range.end.abs_diff(range.start) as usize });
        let (extents, mut count) = (if extents.contains(&0) { [0; D] } else { extents }, 1_usize);
        for (axis, (range, tile)) in self.ranges.iter().zip(self.tile).enumerate() {
            require!(tile > 0, "the tile {:?} is 0 along axis {axis}", self.tile);
            count = count.saturating_mul(extents[axis]);
            require!(
                count <= 1 << 56,
                "the range {range:?} along axis {axis} takes {:?} over the limit of 2^56 indices",
                self.ranges
            );
        }
        let tile: [usize; D] = std::array::from_fn(|axis| self.tile[axis].min(extents[axis]).max(1));
        let tiles: [usize; D] = std::array::from_fn(|axis| extents[axis].div_ceil(tile[axis]).max(1));
        let fast = Tiled::<D, FIRST>::FAST;
        // Neighbouring GPU threads take neighbouring indices, so each takes steps as long as there are threads.
        let run = tile[fast].min(if !device.is_discrete() {
            LIGHT
        } else if count < 1 << 20 {
            1
        } else {
            (tile[fast] / 32).clamp(4, 16)
        });
        let runs: [usize; D] =
            std::array::from_fn(|axis| if axis == fast { tile[axis].div_ceil(run) } else { tile[axis] });
        let (spacing, step) = if device.is_discrete() { (1, runs[fast]) } else { (run, 1) };
        let walk = Tiled {
            low: self.ranges.clone().map(|range| range.start),
            extents,
            tile,
            tiles: tiles.map(Divisor::new),
            runs: runs.map(Divisor::new),
            is_tiled: tiles != [1; D],
            first_tile_axis_is_fastest: self.among == Order::ColumnMajor,
            run,
            spacing,
            step: Divisor::new(step),
        };
        let calls = if count == 0 { 0 } else { tiles.iter().chain(&runs).product() };
        Ok((walk, Work { count: calls, grain: (LIGHT / run).min(LIGHT / 2) }))
    }
}

#[derive(Data)]
pub(crate) struct Tiled<const D: usize, const FIRST: bool> {
    low: [i64; D],
    extents: [usize; D],
    tile: [usize; D],
    /// Along each axis: the tiles, and the runs in a tile.
    tiles: [Divisor; D],
    runs: [Divisor; D],
    is_tiled: bool,
    first_tile_axis_is_fastest: bool,
    /// Along the fast axis: the indices in a run, from one run to the next, and from one index of a run to the next.
    run: usize,
    spacing: usize,
    step: Divisor,
}

impl<const D: usize, const FIRST: bool> Tiled<D, FIRST> {
    pub const FAST: usize = if FIRST { 0 } else { D - 1 };
}

/// The digits of a number, and what is left of it.
#[helper]
fn digits<const D: usize>(mut number: usize, bases: &[Divisor; D], first_is_lowest: bool) -> ([usize; D], usize) {
    let mut digits = [0; D];
    for k in 0..D {
        let axis = if first_is_lowest { k } else { D - 1 - k };
        let (rest, digit) = bases[axis].divide(number);
        digits[axis] = digit;
        number = rest;
    }
    (digits, number)
}

#[helper]
impl<const D: usize, const FIRST: bool> Walk for Tiled<D, FIRST> {
    type Index = [i64; D];
    const IS_SINGLE: bool = false;

    unsafe fn run(&self, call: usize) -> ([i64; D], usize) {
        let (mut offsets, number) = digits(call, &self.runs, FIRST);
        offsets[Self::FAST] *= self.spacing;
        let (mut end, mut is_inside) = (self.tile[Self::FAST], true);
        if self.is_tiled {
            let tile = if self.first_tile_axis_is_fastest {
                digits(number, &self.tiles, true).0
            } else {
                digits(number, &self.tiles, false).0
            };
            end = self.extents[Self::FAST].min((tile[Self::FAST] + 1) * end);
            for axis in 0..D {
                offsets[axis] += tile[axis] * self.tile[axis];
                is_inside &= offsets[axis] < self.extents[axis];
            }
        }
        let mut first = self.low;
        for axis in 0..D {
            first[axis] += offsets[axis] as i64;
        }
        let count = self.step.divide(end - offsets[Self::FAST] - 1).0 + 1;
        (first, if is_inside { count.min(self.run) } else { 0 })
    }

    fn step(&self, mut first: [i64; D], steps: usize) -> [i64; D] {
        first[Self::FAST] += (steps * self.step.value()) as i64;
        first
    }
}

impl<const D: usize> IndexSet for Indices<D> {
    type Index = [i64; D];

    fn launch<L: Loop<[i64; D]>>(self, device: &Device, launch: L) -> Result<L::Output> {
        // SAFETY: these walks read no memory.
        unsafe {
            if D > 1 && self.within == Order::ColumnMajor {
                self.walk::<true>(device).and_then(|(walk, work)| launch.over(device, work, &walk))
            } else {
                self.walk::<false>(device).and_then(|(walk, work)| launch.over(device, work, &walk))
            }
        }
    }
}

impl<const D: usize> IndexSet for [Range<i64>; D] {
    type Index = [i64; D];

    fn launch<L: Loop<[i64; D]>>(self, device: &Device, launch: L) -> Result<L::Output> {
        let (walk, work) = Indices::new(self).walk::<false>(device)?;
        // SAFETY: this walk reads no memory.
        unsafe { launch.over(device, work, &walk) }
    }
}
