//! A particle's *cloud*: the points around it, each weighed by the product of its weights along the axes.
//!
//! Every cloud has three axes, so that one nest of loops serves all dimensions. It has a single point of weight 1 along
//! each axis that the grid lacks.

use super::scheme::{Scheme, axis_weights};
use crate::grid::dense::Field;
use crate::grid::extent::{ends, starts};
use crate::grid::mesh::Layers;
use crate::grid::strides::Strides;
use crate::math::{Real, VecN};
use crate::parallel::fixed_point::{ROUNDER, whole_number_in};
use corpuscle_macros::{Aggregate, helper};

/// How far a particle may be from the middle of its points, in spacings. What is over a half allows for rounding.
const FARTHEST_FROM_MIDDLE: f64 = 0.6;

/// The points of a cloud along an axis.
pub(super) const fn points_along(axis: usize, dimensions: usize, points: usize) -> usize {
    if axis < dimensions { points } else { 1 }
}

/// For each axis, a factor for each point along it.
pub(super) type Weights<const POINTS: usize> = [[f64; POINTS]; 3];

#[derive(Aggregate)]
pub(super) struct Cloud<const POINTS: usize> {
    /// The row of its lowest corner.
    pub corner: usize,
    pub weights: Weights<POINTS>,
    /// The derivatives of the weights by the particle's position, in units of the spacing.
    pub slopes: Weights<POINTS>,
    /// The weights times the distances of their points from the particle, in units of the spacing.
    pub moments: Weights<POINTS>,
}

/// A scheme with so many points, on one rank's part of a grid.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Spread<const D: usize, const POINTS: usize> {
    scheme: Scheme,
    origin: VecN<f64, D>,
    pub layers: [Layers<D>; D],
    is_upright: bool,
    strides: Strides<D>,
    /// The bounds on the index of a cloud's corner that keep all its points among those stored.
    lowest_corner: [f64; D],
    highest_corner: [f64; D],
}

impl<const D: usize, const POINTS: usize> Spread<D, POINTS> {
    /// The field's table has every point of every cloud that this makes.
    pub fn new(field: &Field<D>, scheme: Scheme) -> Self {
        const { assert!(D <= 3) };
        let patch = &field.patch;
        assert!(patch.stored.iter().all(|range| range.end - range.start >= POINTS as i64));
        assert!(patch.rows <= field.table.len());
        Self {
            scheme,
            origin: field.mesh.frame().origin,
            layers: field.mesh.layers(),
            is_upright: field.mesh.is_upright(),
            strides: patch.strides,
            lowest_corner: starts(&patch.stored).map(|start| start as f64),
            highest_corner: ends(&patch.stored).map(|end| (end - POINTS as i64) as f64),
        }
    }
}

#[helper]
impl<const D: usize, const POINTS: usize> Spread<D, POINTS> {
    pub fn cloud<R: Real>(&self, position: VecN<R, D>) -> Cloud<POINTS> {
        let mut weights = [[1.0; POINTS]; 3];
        let mut slopes = [[0.0; POINTS]; 3];
        let mut moments = [[0.0; POINTS]; 3];
        let mut corner = [0; D];
        let mut heights = position.cast::<f64>() - self.origin;
        if !self.is_upright {
            heights = VecN(std::array::from_fn(|axis| self.layers[axis].normal.dot(heights)));
        }
        for axis in 0..D {
            let in_spacings = heights[axis] / self.layers[axis].distance;
            // The whole part of this is the corner's index, and the fraction gives the weights.
            let shifted = in_spacings + 1.0 - 0.5 * POINTS as f64;
            let mut index = shifted.floor();
            // Rounding can put a particle just past its rank's last interval, where the next would give the same
            // weights.
            if index < self.lowest_corner[axis] {
                index = self.lowest_corner[axis];
            }
            if index > self.highest_corner[axis] {
                index = self.highest_corner[axis];
            }
            let t = shifted - index;
            // This also stops a NaN, which has passed both bounds.
            assert!(
                (t - 0.5).abs() < FARTHEST_FROM_MIDDLE,
                "a particle at {} along axis {axis} is outside its rank's grid",
                position[axis]
            );
            corner[axis] = whole_number_in(index + ROUNDER);
            let along = axis_weights::<POINTS>(self.scheme, t);
            for point in 0..POINTS {
                weights[axis][point] = along.weights[point];
                slopes[axis][point] = along.slopes[point];
                moments[axis][point] = along.weights[point] * (point as f64 + 1.0 - 0.5 * POINTS as f64 - t);
            }
        }
        Cloud { corner: self.strides.row(corner), weights, slopes, moments }
    }

    /// The factors that give the slope of the line which fits a cloud's points best, by their weights. They are in units
    /// of the spacing.
    pub fn fitting_slopes(&self, cloud: &Cloud<POINTS>) -> Weights<POINTS> {
        // Two points have the fit of the interpolation itself. M'4 has no variance, and one point no slope.
        if POINTS < 3 || self.scheme == Scheme::M4Prime {
            return cloud.slopes;
        }
        let per_variance = 12.0 / POINTS as f64;
        cloud.moments.map(|along| along.map(|moment| moment * per_variance))
    }

    /// The gradient of a function that rises at these rates across the layers of each axis.
    pub fn gradient(&self, rates: VecN<f64, D>) -> VecN<f64, D> {
        if self.is_upright {
            return rates;
        }
        (0..D).fold(VecN::<f64, D>::ZERO, |sum, axis| sum + self.layers[axis].normal * rates[axis])
    }

    /// The rows from a cloud's corner to its line of points that is `j` along the second axis and `k` along the third.
    pub fn rows_to_line(&self, j: usize, k: usize) -> usize {
        let mut rows = 0;
        for axis in 1..D {
            rows += self.strides.steps[axis] as usize * if axis == 1 { j } else { k };
        }
        rows
    }
}
