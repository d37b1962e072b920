//! Regular arrangements of points, and the shapes that they fill.

use super::{Domain, Geometry, Region, UNIT, lift};
use crate::error::require;
use crate::{Aggregate, Result, Vec3, VecN, helper};

/// Points that repeat with the same spacing along each axis, from the origin of the coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice<const D: usize = 3> {
    origin: VecN<f64, D>,
    spacing: f64,
    basis: &'static [[f64; 3]],
}

impl<const D: usize> Lattice<D> {
    /// One point at every multiple of `spacing`.
    pub fn simple(spacing: f64) -> Self {
        Self { origin: VecN::ZERO, spacing, basis: &[[0.0; 3]] }
    }

    /// Two points in each cell of side `spacing`: its corner and its centre.
    pub fn body_centered(spacing: f64) -> Self {
        Self { basis: &[[0.0; 3], [0.5; 3]], ..Self::simple(spacing) }
    }

    /// The same lattice, with a point at `origin`.
    #[must_use]
    pub fn through(self, origin: impl Into<VecN<f64, D>>) -> Self {
        Self { origin: origin.into(), ..self }
    }
}

impl Lattice {
    /// Four points in each cube of side `spacing`: a corner and the centres of its faces.
    #[doc(alias = "fcc")]
    pub fn face_centered(spacing: f64) -> Self {
        Self { basis: &[[0.0; 3], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]], ..Self::simple(spacing) }
    }
}

/// A part of space, with its surface. A lattice point within a millionth of the spacing of it counts as inside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape<const D: usize = 3> {
    bounds: [VecN<f64, D>; 2],
    center: VecN<f64, D>,
    radii: [f64; 2],
}

impl<const D: usize> Shape<D> {
    /// All of space.
    pub fn everywhere() -> Self {
        Self::cuboid([f64::NEG_INFINITY; D], [f64::INFINITY; D])
    }

    /// The box between two corners.
    pub fn cuboid(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        Self { bounds: [low.into(), high.into()], center: VecN::ZERO, radii: [0.0, f64::INFINITY] }
    }

    /// The points within `radius` of `center`.
    pub fn sphere(center: impl Into<VecN<f64, D>>, radius: f64) -> Self {
        Self::shell(center, 0.0, radius)
    }

    /// The points whose distance from `center` is between two radii.
    pub fn shell(center: impl Into<VecN<f64, D>>, inner: f64, outer: f64) -> Self {
        let center = center.into();
        Self { bounds: [center - VecN::splat(outer), center + VecN::splat(outer)], center, radii: [inner, outer] }
    }
}

const TOLERANCE: f64 = 1e-6;

/// The points of a lattice in the bounds of a shape, and those among them that may be one rank's.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Sites {
    geometry: Geometry,
    own: Region,
    origin: Vec3,
    spacing: f64,
    basis: [Vec3; 4],
    basis_points: usize,
    bounds: [Vec3; 2],
    center: Vec3,
    radii: [f64; 2],
    /// The first cell and the number of cells along each axis: of all ranks, and of this one.
    all_cells: [[i64; 3]; 2],
    own_cells: [[i64; 3]; 2],
}

impl Sites {
    pub fn new<const D: usize>(
        lattice: &Lattice<D>,
        shape: &Shape<D>,
        domain: &Domain<D>,
        own: Region,
    ) -> Result<Self> {
        let (geometry, spacing, origin) = (Geometry::of(domain)?, lattice.spacing, lift(lattice.origin));
        require!(
            spacing > 0.0 && spacing.is_finite(),
            "the lattice spacing is {spacing}: it must be positive and finite"
        );
        require!(origin.norm().is_finite(), "the lattice's origin {:?} is not finite", lattice.origin.0);
        let is_ordered = (0..D).all(|k| shape.bounds[0][k] <= shape.bounds[1][k]) && shape.radii[0] <= shape.radii[1];
        require!(is_ordered, "the shape is inside out or not a number: {shape:?}");
        let basis: [Vec3; 4] = std::array::from_fn(|point| {
            VecN(std::array::from_fn(|k| lattice.basis.get(point).filter(|_| k < D).map_or(0.0, |offset| offset[k])))
        });
        let bounds = shape.bounds.map(lift);
        let cells_in = |part: [Vec3; 2]| {
            let in_cells = |x: f64, k: usize| ((x - origin[k]) / spacing).clamp(-1e15, 1e15);
            let first = |k: usize| {
                (in_cells(part[0][k].max(bounds[0][k]), k)
                    - basis.iter().fold(TOLERANCE, |most, b| most.max(b[k] + TOLERANCE)))
                .ceil()
            };
            let end = |k: usize| (in_cells(part[1][k].min(bounds[1][k]), k) + TOLERANCE).floor() + 1.0;
            [std::array::from_fn(|k| first(k) as i64), std::array::from_fn(|k| (end(k) - first(k)).max(0.0) as i64)]
        };
        // The upper face of a periodic axis is the lower one again.
        let slack: [f64; 3] = std::array::from_fn(|axis| 2.0 * TOLERANCE * spacing / geometry.heights[axis]);
        let top =
            std::array::from_fn(
                |axis| if geometry.periodic[axis] && geometry.is_upright() { 1.0 - slack[axis] } else { 1.0 },
            );
        let near = own.grown([2; 3]);
        let [own_low, own_high] = [near.low, near.high]
            .map(|corner| std::array::from_fn(|k| (corner[k] as f64 / UNIT as f64).clamp(0.0, top[k])));
        let (all_cells, own_cells) =
            (cells_in(geometry.bounds([0.0; 3], top)), cells_in(geometry.bounds(own_low, own_high)));
        let points = all_cells[1].iter().map(|&cells| cells as f64).product::<f64>() * lattice.basis.len() as f64;
        require!(points < 1e14, "the lattice has {points:e} points in the shape's bounds, over the limit of 1e14");
        let (center, radii, basis_points) = (lift(shape.center), shape.radii, lattice.basis.len());
        Ok(Self { geometry, own, origin, spacing, basis, basis_points, bounds, center, radii, all_cells, own_cells })
    }

    pub fn all_points(&self) -> u64 {
        self.all_cells[1].iter().product::<i64>() as u64 * self.basis_points as u64
    }

    pub fn candidates(&self) -> usize {
        self.own_cells[1].iter().product::<i64>() as usize * self.basis_points
    }

    /// Whether nearly every candidate is inside.
    pub fn is_solid(&self) -> bool {
        self.radii[1].is_infinite() && self.geometry.is_upright()
    }
}

#[helper]
impl Sites {
    /// A candidate's position, and its number among all points.
    pub fn point(&self, candidate: usize) -> (Vec3, u64) {
        let (which, mut rest) = (candidate % self.basis_points, (candidate / self.basis_points) as i64);
        let (mut position, mut number, mut step) = (self.origin, which as i64, self.basis_points as i64);
        for axis in 0..3 {
            let cell = self.own_cells[0][axis] + rest % self.own_cells[1][axis];
            rest /= self.own_cells[1][axis];
            position[axis] += (cell as f64 + self.basis[which][axis]) * self.spacing;
            number += (cell - self.all_cells[0][axis]) * step;
            step *= self.all_cells[1][axis];
        }
        (position, number as u64)
    }

    /// Whether the point is in the shape, the box and this rank's region.
    pub fn includes(&self, position: Vec3) -> bool {
        let (slack, distance) = (TOLERANCE * self.spacing, (position - self.center).norm());
        let fraction = self.geometry.fraction(position);
        let mut inside = self.radii[0] - slack <= distance && distance <= self.radii[1] + slack;
        for axis in 0..3 {
            let margin = slack / self.geometry.heights[axis];
            let top = if self.geometry.periodic[axis] { 1.0 - margin } else { 1.0 + margin };
            inside &= -margin <= fraction[axis] && fraction[axis] < top;
            inside &= self.bounds[0][axis] - slack <= position[axis] && position[axis] <= self.bounds[1][axis] + slack;
        }
        inside && self.own.contains(self.geometry.coordinate(position))
    }
}
