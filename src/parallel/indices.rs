//! Ranges of several dimensions, with tiles.

use super::index_set::IndexSet;
use super::tiling::{Tiling, WideWalk, extents_of};
use super::walk::Loop;
use crate::backend::Device;
use crate::error::{Result, require};
use std::ops::Range;

/// Which index changes fastest, in memory or in a loop.
///
/// ```
/// use corpuscle::{Layout, Order};
///
/// assert_eq!(Layout::new([2, 3]).order(Order::RowMajor).strides()?, [3, 1]);
/// assert_eq!(Layout::new([2, 3]).order(Order::ColumnMajor).strides()?, [1, 2]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The last index is fastest, as in C and in Rust's arrays. Kokkos calls it `Right`.
    #[default]
    RowMajor,
    /// The first index is fastest, as in Fortran. Kokkos calls it `Left`.
    ColumnMajor,
}

impl Order {
    /// The axes from the fastest to the slowest.
    pub(crate) fn axes<const D: usize>(self) -> [usize; D] {
        std::array::from_fn(|k| match self {
            Self::RowMajor => D - 1 - k,
            Self::ColumnMajor => k,
        })
    }
}

/// A box of indices of 1 to 6 dimensions, and the order in which a launch hands them out.
///
/// The default is no tiles and the last index fastest. A GPU's threads and a CPU's vectors then run along that axis,
/// which suits arrays in the same order. Tiles help kernels that read their neighbours.
///
/// ```
/// use corpuscle::{Config, Indices, Order, kernel};
///
/// #[kernel(index)]
/// fn is_diagonal([i, j]: [i64; 2]) -> u64 {
///     (i == j) as u64
/// }
///
/// let interior = Indices::new([1..99, 1..99]).tiles([8, 32]).order(Order::ColumnMajor, Order::RowMajor);
/// assert_eq!(Config::new().local()?.reduce(interior, is_diagonal())?, 98);
/// # Ok::<(), corpuscle::Error>(())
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
    /// Takes all combinations of an index from each range. There are none if a range is empty or reversed.
    pub fn new(ranges: [Range<i64>; D]) -> Self {
        const { assert!(1 <= D && D <= 6, "indices have 1 to 6 dimensions") };
        Self { ranges, tile: [usize::MAX; D], among: Order::RowMajor, within: Order::RowMajor }
    }

    /// Visits the box tile by tile. The tiles need not divide it.
    pub fn tiles(self, shape: [usize; D]) -> Self {
        Self { tile: shape, ..self }
    }

    /// Sets the order among the tiles, and that within a tile.
    pub fn order(self, among: Order, within: Order) -> Self {
        Self { among, within, ..self }
    }

    /// Fails unless every index is one of an array with this shape. Returns whether they are all that it has.
    pub(super) fn check_within(&self, shape: [usize; D]) -> Result<bool> {
        for (axis, (range, len)) in self.ranges.iter().zip(shape).enumerate() {
            require!(
                range.is_empty() || range.start >= 0 && range.end as usize <= len,
                "the range {range:?} is out of bounds for length {len} along axis {axis}"
            );
        }
        Ok(extents_of(&self.ranges) == shape)
    }

    fn check(&self) -> Result<()> {
        let extents = extents_of(&self.ranges);
        let mut count = 1_usize;
        for (axis, range) in self.ranges.iter().enumerate() {
            require!(self.tile[axis] > 0, "the tile {:?} is 0 along axis {axis}", self.tile);
            count = count.saturating_mul(extents[axis]);
            require!(
                count <= 1 << 56,
                "the range {range:?} along axis {axis} takes {:?} over the limit of 2^56 indices",
                self.ranges
            );
        }
        Ok(())
    }

    /// `launch` for a caller that knows the order within a tile at compile time, so that only one loop is compiled.
    pub(super) fn launch_along<L: Loop<[i64; D]>, const FIRST_IS_FASTEST: bool>(
        &self,
        device: &Device,
        launch: L,
    ) -> Result<L::Output> {
        self.check()?;
        let run_axis = WideWalk::<D, FIRST_IS_FASTEST>::RUN_AXIS;
        let tiling = Tiling::with_tile(device, &self.ranges, self.tile, self.among, run_axis);
        launch.over(device, tiling.work(), &WideWalk::<D, FIRST_IS_FASTEST>::new(&tiling))
    }
}

impl<const D: usize> IndexSet for Indices<D> {
    type Index = [i64; D];

    fn launch<L: Loop<[i64; D]>>(self, device: &Device, launch: L) -> Result<L::Output> {
        if D > 1 && self.within == Order::ColumnMajor {
            self.launch_along::<L, true>(device, launch)
        } else {
            self.launch_along::<L, false>(device, launch)
        }
    }
}

impl<const D: usize> IndexSet for [Range<i64>; D] {
    type Index = [i64; D];

    fn launch<L: Loop<[i64; D]>>(self, device: &Device, launch: L) -> Result<L::Output> {
        Indices::new(self).launch_along::<L, false>(device, launch)
    }
}
