//! A particle's *cloud*: the points around it, each weighed by the product of its weights along the axes.

use super::scheme::{MOST_POINTS, Scheme};
use crate::grid::dense::Field;
use crate::grid::extent::{ends, starts};
use crate::grid::point::MeshFrame;
use crate::grid::strides::Strides;
use crate::math::{Real, VecN};
use corpuscle_macros::{Aggregate, helper};

/// How far a particle may be from the middle of its points, in spacings. What is over a half allows for rounding.
const FARTHEST_FROM_MIDDLE: f64 = 0.6;

/// A scheme on one rank's part of a grid.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Spread<const D: usize> {
    scheme: Scheme,
    frame: MeshFrame<D>,
    strides: Strides<D>,
    /// The bounds on a cloud's first index that keep all its points among those stored.
    lowest_first: [i64; D],
    highest_first: [i64; D],
}

#[derive(Aggregate)]
pub(super) struct Cloud<const D: usize> {
    first: [i64; D],
    weights: [[f64; MOST_POINTS]; D],
    slopes: [[f64; MOST_POINTS]; D],
}

/// One point of a cloud.
#[derive(Aggregate)]
pub(super) struct CloudPoint<const D: usize> {
    pub row: usize,
    pub weight: f64,
    /// The gradient of the weight by the particle's position.
    pub gradient: VecN<f64, D>,
}

impl<const D: usize> Spread<D> {
    pub fn new(scheme: Scheme, field: &Field<D>) -> Self {
        let stored = &field.patch.stored;
        Self {
            scheme,
            frame: field.mesh.frame(),
            strides: field.patch.strides,
            lowest_first: starts(stored),
            highest_first: ends(stored).map(|end| end - scheme.points() as i64),
        }
    }
}

#[helper]
impl<const D: usize> Spread<D> {
    pub fn cloud<R: Real>(&self, position: VecN<R, D>) -> Cloud<D> {
        let mut cloud = Cloud { first: [0; D], weights: [[0.0; MOST_POINTS]; D], slopes: [[0.0; MOST_POINTS]; D] };
        for axis in 0..D {
            let in_spacings = (position[axis].to_f64() - self.frame.origin[axis]) / self.frame.spacing[axis];
            // The whole part of this is the first index, and the fraction gives the weights.
            let shifted = in_spacings + 1.0 - 0.5 * self.scheme.points() as f64;
            // Rounding can put a particle just past its rank's last interval, where the next would give the same
            // weights.
            cloud.first[axis] = (shifted.floor() as i64).max(self.lowest_first[axis]).min(self.highest_first[axis]);
            let t = shifted - cloud.first[axis] as f64;
            assert!(
                (t - 0.5).abs() < FARTHEST_FROM_MIDDLE,
                "a particle at {} along axis {axis} is outside its rank's grid",
                position[axis]
            );
            let along = self.scheme.weights(t);
            cloud.weights[axis] = along.weights;
            cloud.slopes[axis] = along.slopes;
        }
        cloud
    }

    /// The number of points in a cloud.
    pub fn points(&self) -> usize {
        self.scheme.points().pow(D as u32)
    }

    /// A cloud's points are numbered with the first axis fastest.
    pub fn point(&self, cloud: &Cloud<D>, mut number: usize) -> CloudPoint<D> {
        let mut index = cloud.first;
        let mut weight = 1.0;
        let mut gradient = VecN::<f64, D>::splat(1.0);
        for axis in 0..D {
            // A GPU divides much faster in 32 bits.
            let step = (number as u32 % self.scheme.points() as u32) as usize;
            number = (number as u32 / self.scheme.points() as u32) as usize;
            index[axis] += step as i64;
            weight *= cloud.weights[axis][step];
            for component in 0..D {
                gradient[component] *= if component == axis {
                    cloud.slopes[axis][step] / self.frame.spacing[axis]
                } else {
                    cloud.weights[axis][step]
                };
            }
        }
        CloudPoint { row: self.strides.row(index), weight, gradient }
    }
}
