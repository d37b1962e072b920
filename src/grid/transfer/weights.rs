//! How a particle is spread over the points around it.

use crate::grid::mesh::Frame;
use crate::grid::{Field, Strides};
use crate::{Aggregate, Real, VecN, helper};

/// An interpolation kernel between particles and a grid. A scheme of order `p` conserves the moments below `p`.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// The nearest point: order 1, with a halo of 1. Its gradient is zero.
    Nearest,
    /// Cloud in cell, over two points along each axis: order 2, with a halo of 1.
    CloudInCell,
    /// Triangular-shaped cloud, over three points: order 2 with a continuous gradient, and a halo of 2.
    TriangularCloud,
    /// Monaghan's M'4, over four points: order 3, exact at the points, with a halo of 2.
    M4Prime,
}

#[helper]
impl Scheme {
    fn points(self) -> usize {
        self as usize + 1
    }

    pub(super) fn halo(self) -> usize {
        self as usize / 2 + 1
    }

    /// The weights and their derivatives, for a particle `t` past the middle of the points, plus a half.
    fn weights(self, t: f64) -> ([f64; 4], [f64; 4]) {
        let s = 1.0 - t;
        match self {
            Self::Nearest => ([1.0, 0.0, 0.0, 0.0], [0.0; 4]),
            Self::CloudInCell => ([s, t, 0.0, 0.0], [-1.0, 1.0, 0.0, 0.0]),
            Self::TriangularCloud => ([0.5 * s * s, 0.5 + s * t, 0.5 * t * t, 0.0], [-s, s - t, t, 0.0]),
            _ => (
                [-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t],
                [s * (t - 0.5 * s), t * (4.5 * t - 5.0), s * (5.0 - 4.5 * s), t * (0.5 * t - s)],
            ),
        }
    }
}

/// A scheme on one rank's part of a grid.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Spread<const D: usize> {
    scheme: Scheme,
    frame: Frame<D>,
    strides: Strides<D>,
    /// The first points that a cloud may have.
    lowest: [i64; D],
    highest: [i64; D],
}

/// One particle's points.
#[derive(Aggregate)]
pub(super) struct Cloud<const D: usize> {
    first: [i64; D],
    weights: [[f64; 4]; D],
    slopes: [[f64; 4]; D],
}

impl<const D: usize> Spread<D> {
    pub fn new(scheme: Scheme, field: &Field<D>) -> Self {
        let stored = field.block.stored.clone();
        let (lowest, highest) =
            (stored.clone().map(|range| range.start), stored.map(|range| range.end - scheme.points() as i64));
        Self { scheme, frame: field.mesh.frame(), strides: field.block.strides, lowest, highest }
    }
}

#[helper]
impl<const D: usize> Spread<D> {
    pub fn cloud<R: Real>(&self, position: VecN<R, D>) -> Cloud<D> {
        let mut cloud = Cloud { first: [0; D], weights: [[0.0; 4]; D], slopes: [[0.0; 4]; D] };
        for axis in 0..D {
            let from_first = (position[axis].to_f64() - self.frame.origin[axis]) / self.frame.spacing[axis] + 1.0
                - 0.5 * self.scheme.points() as f64;
            // Rounding can put a particle just past its rank's last interval, where the next would give the same weights.
            cloud.first[axis] = (from_first.floor() as i64).max(self.lowest[axis]).min(self.highest[axis]);
            let t = from_first - cloud.first[axis] as f64;
            assert!(
                (t - 0.5).abs() < 0.6,
                "a particle at {} along axis {axis} is outside its rank's grid",
                position[axis]
            );
            let (weights, slopes) = self.scheme.weights(t);
            cloud.weights[axis] = weights;
            cloud.slopes[axis] = slopes;
        }
        cloud
    }

    pub fn points(&self) -> usize {
        self.scheme.points().pow(D as u32)
    }

    /// The row of one of a cloud's points, its weight, and the gradient of that.
    pub fn point(&self, cloud: &Cloud<D>, mut number: usize) -> (usize, f64, VecN<f64, D>) {
        let (mut index, mut weight, mut gradient) = (cloud.first, 1.0, VecN::<f64, D>::splat(1.0));
        for axis in 0..D {
            let step = (number as u32 % self.scheme.points() as u32) as usize;
            number = (number as u32 / self.scheme.points() as u32) as usize;
            index[axis] += step as i64;
            weight *= cloud.weights[axis][step];
            for other in 0..D {
                gradient[other] *= if other == axis {
                    cloud.slopes[axis][step] / self.frame.spacing[axis]
                } else {
                    cloud.weights[axis][step]
                };
            }
        }
        (self.strides.row(index), weight, gradient)
    }
}
