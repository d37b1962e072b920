//! One rank's box of a dense grid, with its halo, as rows of a table.

use super::Mesh;
use crate::domain::Decomposition;
use crate::error::require;
use crate::{Aggregate, Result, helper};
use std::ops::Range;

/// A box of indices.
pub(crate) type Extent<const D: usize> = [Range<i64>; D];

pub(crate) fn volume<const D: usize>(extent: &Extent<D>) -> usize {
    extent.iter().map(|range| (range.end - range.start).max(0) as usize).product()
}

pub(crate) fn overlap<const D: usize>(first: &Extent<D>, second: &Extent<D>) -> Extent<D> {
    std::array::from_fn(|axis| first[axis].start.max(second[axis].start)..first[axis].end.min(second[axis].end))
}

pub(super) fn is_within<const D: usize>(inner: &Extent<D>, outer: &Extent<D>) -> bool {
    volume(inner) == 0 || overlap(inner, outer) == *inner
}

pub(super) fn grown<const D: usize>(extent: &Extent<D>, by: i64) -> Extent<D> {
    extent.clone().map(|range| range.start - by..range.end + by)
}

/// The first index of each line along the first axis.
pub(crate) fn lines<const D: usize>(extent: &Extent<D>) -> impl Iterator<Item = [i64; D]> + use<D> {
    let mut starts = extent.clone();
    starts[0].end = starts[0].end.min(starts[0].start + 1);
    indices(&starts)
}

/// Every index, with the first fastest.
pub(crate) fn indices<const D: usize>(extent: &Extent<D>) -> impl ExactSizeIterator<Item = [i64; D]> + use<D> {
    let (mut next, extent) = (extent.clone().map(|range| range.start), extent.clone());
    (0..volume(&extent)).map(move |_| {
        let index = next;
        for (along, range) in next.iter_mut().zip(&extent) {
            *along += 1;
            if *along < range.end {
                break;
            }
            *along = range.start;
        }
        index
    })
}

/// The boxes that make up what `outer` has beyond `inner`, which lies within it.
pub(super) fn shell<const D: usize>(outer: &Extent<D>, inner: &Extent<D>) -> impl Iterator<Item = Extent<D>> + use<D> {
    let (outer, inner) = (outer.clone(), inner.clone());
    let slab = move |(axis, is_upper): (usize, bool)| {
        std::array::from_fn(|k| match k.cmp(&axis) {
            std::cmp::Ordering::Less => outer[k].clone(),
            std::cmp::Ordering::Equal if is_upper => inner[k].end..outer[k].end,
            std::cmp::Ordering::Equal => outer[k].start..inner[k].start,
            std::cmp::Ordering::Greater => inner[k].clone(),
        })
    };
    (0..D).flat_map(|axis| [(axis, false), (axis, true)]).map(slab).filter(|slab| volume(slab) > 0)
}

/// From an index to a row. The first axis has the stride 1.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Strides<const D: usize> {
    pub steps: [i64; D],
    /// The row that index 0 would have.
    offset: i64,
}

#[helper]
impl<const D: usize> Strides<D> {
    pub fn distance(&self, offset: [i64; D]) -> i64 {
        let mut rows = offset[0];
        for axis in 1..D {
            rows += offset[axis] * self.steps[axis];
        }
        rows
    }

    pub fn row(&self, index: [i64; D]) -> usize {
        (self.offset + self.distance(index)) as usize
    }
}

impl<const D: usize> Strides<D> {
    /// Without gaps, but for `before` rows at the start of each line of `pitch`.
    fn padded(extent: &Extent<D>, before: i64, pitch: i64) -> Self {
        let mut strides = Self { steps: [1; D], offset: 0 };
        for axis in 1..D {
            strides.steps[axis] = if axis == 1 {
                pitch
            } else {
                strides.steps[axis - 1] * (extent[axis - 1].end - extent[axis - 1].start)
            };
        }
        Self { offset: before - strides.distance(extent.clone().map(|range| range.start)), ..strides }
    }

    pub fn dense(extent: &Extent<D>) -> Self {
        Self::padded(extent, 0, extent[0].end - extent[0].start)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Block<const D: usize> {
    pub own: Extent<D>,
    /// With the halo, which even a rank without points has.
    pub stored: Extent<D>,
    pub strides: Strides<D>,
    pub rows: usize,
}

impl<const D: usize> Block<D> {
    /// Without a halo or gaps.
    pub fn dense(extent: &Extent<D>) -> Self {
        Self { own: extent.clone(), stored: extent.clone(), strides: Strides::dense(extent), rows: volume(extent) }
    }

    pub fn of(mesh: &Mesh<D>, decomposition: &Decomposition, rank: usize) -> Result<Self> {
        /// The rows in a GPU's sector, for the smallest floats.
        const ALIGNMENT: usize = 8;
        let (own, halo) = (mesh.points_in(&decomposition.region(rank)), mesh.halo);
        let stored = grown(&own, halo as i64);
        let (line, lines) = (
            (stored[0].end - stored[0].start) as usize,
            stored[1..].iter().map(|range| (range.end - range.start) as f64).product::<f64>(),
        );
        // Each line's own points start on a sector if that costs little memory.
        let pitch = Some(line.next_multiple_of(ALIGNMENT)).filter(|pitch| 100 * pitch <= 103 * line).unwrap_or(line);
        let before = halo.next_multiple_of(ALIGNMENT) - halo;
        let rows = before as f64 + pitch as f64 * lines;
        require!(
            rows <= u32::MAX.into(),
            "{rows:.0} points and halo points on one rank are over the limit of {}: use more ranks",
            u32::MAX
        );
        Ok(Self { strides: Strides::padded(&stored, before as i64, pitch as i64), own, stored, rows: rows as usize })
    }
}
