//! Which rank owns which point.
//!
//! A point has a fixed-point coordinate in the box, as a particle does, and belongs to the rank whose region has that.
//! So a grid and particles with one decomposition are cut at the same places. A decomposition has three axes, so the
//! first axis of a grid of four dimensions stays whole.

use super::extent::{Extent, overlap, starts, volume};
use super::mesh::Mesh;
use crate::domain::{Cut, Decomposition, Region, UNIT};
use corpuscle_macros::{Aggregate, helper};
use std::sync::Arc;

/// The coordinate of the middle of the box. Distances along an axis are counted in half spacings, to keep them whole.
const HALF_UNIT: u64 = UNIT as u64 / 2;

/// `Mesh::margin` and `Mesh::intervals` of one axis.
#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(super) struct AxisScale {
    margin: u64,
    intervals: u64,
}

/// Turns indices into fixed-point coordinates.
#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(super) struct Coordinates<const D: usize> {
    scales: [AxisScale; D],
}

impl<const D: usize> Coordinates<D> {
    /// The axis of the grid that is the first of the decomposition.
    const FIRST_CUT_AXIS: usize = D.saturating_sub(3);
}

#[helper]
impl<const D: usize> Coordinates<D> {
    /// The point must be inside the grid.
    pub fn of(&self, index: [i64; D]) -> [i64; 3] {
        let mut coordinate = [0; 3];
        for axis in Self::FIRST_CUT_AXIS..D {
            let scale = self.scales[axis];
            let half_spacings = 2 * index[axis] as u64 + scale.margin;
            coordinate[axis - Self::FIRST_CUT_AXIS] = (half_spacings * HALF_UNIT / scale.intervals) as i64;
        }
        coordinate
    }
}

/// All that decides which rank owns which point of a grid.
#[derive(Clone)]
pub(super) struct Distribution<const D: usize> {
    shape: [usize; D],
    coordinates: Coordinates<D>,
    cuts: Arc<[Cut]>,
}

impl<const D: usize> PartialEq for Distribution<D> {
    fn eq(&self, other: &Self) -> bool {
        let have_same_cuts = Arc::ptr_eq(&self.cuts, &other.cuts) || self.cuts == other.cuts;
        self.shape == other.shape && self.coordinates == other.coordinates && have_same_cuts
    }
}

impl<const D: usize> Mesh<D> {
    pub(super) fn distribution(&self, decomposition: &Decomposition) -> Distribution<D> {
        Distribution { shape: self.shape, coordinates: self.coordinates(), cuts: decomposition.cuts.clone() }
    }

    /// The smallest region that has the points of a box within the grid, which must not be empty.
    pub(super) fn region_of(&self, extent: &Extent<D>) -> Region {
        let last = extent.each_ref().map(|range| range.end - 1);
        Region { low: self.coordinates().of(starts(extent)), high: self.coordinates().of(last).map(|along| along + 1) }
    }

    /// The ranks that own any of the grid's points in a box, each with its part.
    pub(super) fn owners_of(&self, decomposition: &Decomposition, extent: &Extent<D>) -> Vec<(usize, Extent<D>)> {
        let inside = overlap(extent, &self.extent());
        let mut parts = Vec::new();
        if volume(&inside) > 0 {
            decomposition.visit_overlaps(&self.region_of(&inside), &mut |rank, region| {
                parts.push((rank, overlap(&self.points_in(&region), &inside)));
            });
        }
        parts.retain(|(_, part)| volume(part) > 0);
        parts
    }

    pub(super) fn coordinates(&self) -> Coordinates<D> {
        let scale = |axis| AxisScale { margin: self.margin(axis) as u64, intervals: self.intervals(axis) as u64 };
        Coordinates { scales: std::array::from_fn(scale) }
    }

    /// The number of points along each axis of a decomposition, which cuts the longest first.
    pub(super) fn lengths_to_cut(&self) -> [f64; 3] {
        let cut_shape = &self.shape[Coordinates::<D>::FIRST_CUT_AXIS..];
        std::array::from_fn(|axis| cut_shape.get(axis).map_or(0.0, |&len| len as f64))
    }

    pub(super) fn uniform_decomposition(&self, ranks: usize) -> Decomposition {
        Decomposition::uniform(ranks, self.lengths_to_cut())
    }

    /// The points whose coordinates lie in a region.
    pub(super) fn points_in(&self, region: &Region) -> Extent<D> {
        let mut extent = self.extent();
        for (cut_axis, axis) in (Coordinates::<D>::FIRST_CUT_AXIS..D).enumerate() {
            let start = self.first_point_from(axis, region.low[cut_axis]);
            let end = self.first_point_from(axis, region.high[cut_axis]);
            extent[axis] = start..end;
        }
        extent
    }

    /// The lowest index along an axis whose coordinate is at least this one, or the length of the axis.
    fn first_point_from(&self, axis: usize, coordinate: i64) -> i64 {
        let half_spacings = (coordinate as u64 * self.intervals(axis) as u64).div_ceil(HALF_UNIT);
        let index = half_spacings.saturating_sub(self.margin(axis) as u64).div_ceil(2);
        (index as i64).min(self.shape[axis] as i64)
    }
}
