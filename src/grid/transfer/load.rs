//! What a particle brings to a deposit, and how much of it each point of its cloud gets.
//!
//! A plain deposit shares out a value by the weights. The other two also take a *slope*, which has a vector for each
//! component. They share out its part along each axis with the weights of that axis replaced by other factors.

use super::cloud::{Cloud, Weights};
use crate::grid::dense::Field;
use crate::kernel::primitives::Planar;
use crate::math::{Real, VecN};
use crate::storage::{Table, View};
use corpuscle_macros::{Aggregate, helper};

/// The integers that hold one sum.
pub(super) const LIMBS: usize = 2;
/// A property with more components goes in several batches. That bounds the memory for limbs, and costs little time.
pub(super) const MOST_COMPONENTS: usize = 8;
/// No weight is above 1, and no factor that replaces one is above this.
const LARGEST_FACTOR: f64 = 2.0;

/// Refuses a `G` that cannot be the gradient of a `T`.
pub(super) const fn check_slope<T: Planar, G: Planar, const D: usize>() {
    assert!(G::BYTES == D * T::BYTES, "a gradient has a component for each axis and each component of the value");
}

/// The columns of the particles that a deposit shares out.
#[derive(Clone, Copy)]
pub(super) enum Sources {
    Value(usize),
    Affine { value: usize, slope: usize },
    Divergence(usize),
}

impl Sources {
    /// The column of the values and that of the slopes. Where there is only one, it stands for both.
    pub fn columns(self) -> [usize; 2] {
        match self {
            Self::Value(column) | Self::Divergence(column) => [column; 2],
            Self::Affine { value, slope } => [value, slope],
        }
    }

    pub fn operation(self) -> &'static str {
        match self {
            Self::Value(_) => "`deposit`",
            Self::Affine { .. } => "`deposit_affine`",
            Self::Divergence(_) => "`deposit_divergence`",
        }
    }

    /// The properties, as a message names them.
    pub fn names(self, table: &Table) -> String {
        let [value, slope] = self.columns().map(|column| table.columns[column].info.name);
        if value == slope { format!("`{value}`") } else { format!("`{value}` or `{slope}`") }
    }
}

/// Consecutive components of the property that a deposit sets.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Batch<const D: usize> {
    pub first: usize,
    pub components: usize,
    /// The rows of the particles from one component's plane to the next.
    stride: usize,
    is_divergence: bool,
    /// The product of a slope with each of these is its part along that axis of the grid.
    axes: [VecN<f64, D>; D],
}

impl<const D: usize> Batch<D> {
    /// The batches that cover a column of a field.
    pub fn all_of(
        field: &Field<D>,
        column: usize,
        particles: &Table,
        sources: Sources,
    ) -> impl Iterator<Item = Self> + use<D> {
        let all = field.table.columns[column].scalars.len();
        let is_divergence = matches!(sources, Sources::Divergence(_));
        // A weight's slope by the point's position is the opposite of that by the particle's.
        let downhill = field.mesh.layers().map(|layers| layers.normal * -layers.distance.recip());
        let axes = if is_divergence { downhill } else { field.mesh.steps() };
        let stride = particles.capacity();
        let batch =
            move |first| Self { first, components: MOST_COMPONENTS.min(all - first), stride, is_divergence, axes };
        (0..all).step_by(MOST_COMPONENTS).map(batch)
    }
}

/// One component of what a particle brings.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Load {
    value: f64,
    /// The slope's part along each axis of a cloud.
    rates: [f64; 3],
}

/// What one point of a cloud has along one axis.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Along {
    weight: f64,
    /// It takes the weight's place for the slope's part along this axis.
    factor: f64,
}

#[helper]
impl<const D: usize> Batch<D> {
    pub fn load<S: Real, const HAS_SLOPE: bool>(
        &self,
        values: &View<S>,
        slopes: &View<S>,
        component: usize,
        row: usize,
    ) -> Load {
        let plane = self.first + component;
        let mut load = Load { value: 0.0, rates: [0.0; 3] };
        if !(HAS_SLOPE && self.is_divergence) {
            load.value = values.at(plane * self.stride + row).to_f64();
        }
        if HAS_SLOPE {
            let mut slope = VecN::<f64, D>::ZERO;
            for axis in 0..D {
                slope[axis] = slopes.at((D * plane + axis) * self.stride + row).to_f64();
            }
            for axis in 0..D {
                load.rates[axis] = slope.dot(self.axes[axis]);
            }
        }
        load
    }

    /// The factors for the slope at each point of a cloud.
    pub fn factors<const POINTS: usize>(&self, cloud: &Cloud<POINTS>) -> Weights<POINTS> {
        if self.is_divergence { cloud.slopes } else { cloud.moments }
    }

    pub fn limbs_per_point(&self) -> usize {
        LIMBS * self.components
    }
}

#[helper]
impl Along {
    pub fn at<const POINTS: usize>(
        cloud: &Cloud<POINTS>,
        factors: &Weights<POINTS>,
        axis: usize,
        point: usize,
    ) -> Self {
        Self { weight: cloud.weights[axis][point], factor: factors[axis][point] }
    }
}

#[helper]
impl Load {
    /// No share is larger than this.
    pub fn bound(&self) -> f64 {
        self.value.abs() + LARGEST_FACTOR * (self.rates[0].abs() + self.rates[1].abs() + self.rates[2].abs())
    }

    /// Such as that of a particle without charge, which is worth skipping.
    pub fn is_zero(&self) -> bool {
        self.value == 0.0 && self.rates[0] == 0.0 && self.rates[1] == 0.0 && self.rates[2] == 0.0
    }

    /// One factor alone might overflow.
    pub fn scaled(&self, by: [f64; 2]) -> Self {
        Self { value: self.value * by[0] * by[1], rates: self.rates.map(|rate| rate * by[0] * by[1]) }
    }

    pub fn share<const HAS_SLOPE: bool>(&self, x: Along, y: Along, z: Along) -> f64 {
        if !HAS_SLOPE {
            return x.weight * y.weight * z.weight * self.value;
        }
        let on_line = self.value * x.weight + self.rates[0] * x.factor;
        let on_layer = on_line * y.weight + self.rates[1] * x.weight * y.factor;
        on_layer * z.weight + x.weight * y.weight * (self.rates[2] * z.factor)
    }
}
