//! Where the points of a grid are, and what lies beyond its faces.

use super::extent::Extent;
use super::point::MeshFrame;
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::math::VecN;

/// With these limits, an index in the halo fits an `i32` and an id an `i64`.
const LONGEST_AXIS: usize = 1 << 30;
const WIDEST_HALO: usize = 1 << 10;
const MOST_POINTS: f64 = 1e18;

/// The points of a grid of 1 to 4 dimensions in an upright box, and the width of its halo.
///
/// Each axis has one of three conditions, and its points lie so that the condition holds on the faces of the box:
///
/// | axis | point `i` of `n` is at | the halo holds |
/// |---|---|---|
/// | periodic | `i / n` | the points at the other end |
/// | open | `(i + 1) / (n + 1)` | a fixed value, so points `-1` and `n` lie on the faces |
/// | [`zero_flux`](Self::zero_flux) | `(i + 0.5) / n` | the mirror image of the points inside |
///
/// A mesh accepts any numbers. [`Grid::new`](crate::Grid::new) refuses those that make no grid.
///
/// ```
/// use corpuscle::{Domain, Mesh, Vec2};
///
/// // Periodic along the flow, and with fixed values on both walls.
/// let channel = Domain::open([0.0, 0.0], [4.0, 1.0]).with_periodic([true, false]);
/// let mesh = Mesh::new(channel, [8, 3]).halo(2);
/// assert_eq!(mesh.spacing(), Vec2::new(0.5, 0.25));
/// assert_eq!(mesh.position([0, 0]), Vec2::new(0.0, 0.25));
/// assert_eq!(mesh.position([1, -1]), Vec2::new(0.5, 0.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Mesh<const D: usize> {
    pub(crate) domain: Domain<D>,
    pub(crate) shape: [usize; D],
    pub(crate) halo: usize,
    pub(crate) mirrored: [bool; D],
}

/// What holds on both faces of an axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition {
    Periodic,
    ZeroFlux,
    Open,
}

/// What a point of the halo holds.
pub(super) enum HaloValue<const D: usize> {
    /// A copy of the point of the grid with this index.
    CopyOf([i64; D]),
    /// The fixed value of an open axis.
    Fixed { axis: usize },
}

impl<const D: usize> Mesh<D> {
    /// Returns the mesh with this many points along each axis, and a halo of one.
    pub fn new(domain: Domain<D>, shape: [usize; D]) -> Self {
        const { assert!(1 <= D && D <= 4, "grids have rank 1 to 4") };
        Self { domain, shape, halo: 1, mirrored: [false; D] }
    }

    /// Sets how far a [`Stencil`](crate::Stencil) may reach along each axis. To reach further is a fault.
    ///
    /// Each [`Scheme`](crate::Scheme) needs a least width too.
    pub fn halo(self, width: usize) -> Self {
        Self { halo: width, ..self }
    }

    /// Closes these axes with mirrors, whatever the domain says of them. They are then open in
    /// [`domain`](Self::domain).
    ///
    /// ```
    /// use corpuscle::{Domain, Mesh};
    ///
    /// let rod = Mesh::new(Domain::periodic([0.0], [1.0]), [4]).zero_flux([true]);
    /// assert_eq!(rod.position([0])[0], 0.125);
    /// assert_eq!(rod.domain().periodic_axes(), [false]);
    /// ```
    pub fn zero_flux(self, axes: [bool; D]) -> Self {
        let was_periodic = self.domain.periodic_axes();
        let stays_periodic = std::array::from_fn(|axis| was_periodic[axis] && !axes[axis]);
        Self { mirrored: axes, domain: self.domain.with_periodic(stays_periodic), ..self }
    }

    /// Returns the box. Particles that exchange values with the grid must have this one.
    pub fn domain(&self) -> Domain<D> {
        self.domain
    }

    /// Returns the number of points along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// Returns the distance from one point to the next along each axis.
    pub fn spacing(&self) -> VecN<f64, D> {
        VecN(std::array::from_fn(|axis| self.domain.edges()[axis][axis] / self.intervals(axis) as f64))
    }

    /// Returns where a point is. Its index may lie in the halo.
    pub fn position(&self, index: [i64; D]) -> VecN<f64, D> {
        self.frame().point(index).position
    }
}

impl<const D: usize> Mesh<D> {
    pub(super) fn condition(&self, axis: usize) -> Condition {
        if self.mirrored[axis] {
            Condition::ZeroFlux
        } else if self.domain.periodic_axes()[axis] {
            Condition::Periodic
        } else {
            Condition::Open
        }
    }

    /// The distance from the lower face to point 0, in half spacings.
    pub(super) fn margin(&self, axis: usize) -> usize {
        match self.condition(axis) {
            Condition::Periodic => 0,
            Condition::ZeroFlux => 1,
            Condition::Open => 2,
        }
    }

    /// The distance from one face to the other, in spacings.
    pub(super) fn intervals(&self, axis: usize) -> usize {
        match self.condition(axis) {
            Condition::Periodic | Condition::ZeroFlux => self.shape[axis],
            Condition::Open => self.shape[axis] + 1,
        }
    }

    /// The indices of the points of all ranks.
    pub(super) fn extent(&self) -> Extent<D> {
        self.shape.map(|len| 0..len as i64)
    }

    /// The number of points on all ranks.
    pub(super) fn points(&self) -> u64 {
        self.shape.iter().product::<usize>() as u64
    }

    pub(crate) fn frame(&self) -> MeshFrame<D> {
        let spacing = self.spacing();
        let first_point = |axis: usize| self.domain.origin()[axis] + 0.5 * self.margin(axis) as f64 * spacing[axis];
        MeshFrame { origin: VecN(std::array::from_fn(first_point)), spacing, shape: self.shape.map(|len| len as i64) }
    }

    /// Beyond several open axes, the value of the last holds. A halo may be wider than the grid, so an index may wrap
    /// or be reflected many times.
    pub(super) fn halo_value(&self, mut index: [i64; D]) -> HaloValue<D> {
        for axis in (0..D).rev() {
            let len = self.shape[axis] as i64;
            if (0..len).contains(&index[axis]) {
                continue;
            }
            index[axis] = match self.condition(axis) {
                Condition::Periodic => index[axis].rem_euclid(len),
                Condition::ZeroFlux => {
                    // The grid and its mirror image together repeat.
                    let in_period = index[axis].rem_euclid(2 * len);
                    in_period.min(2 * len - 1 - in_period)
                }
                Condition::Open => return HaloValue::Fixed { axis },
            };
        }
        HaloValue::CopyOf(index)
    }

    /// Fails unless a grid can have this mesh.
    pub(crate) fn check(&self) -> Result<()> {
        let mut points = 1.0;
        for (axis, len) in self.shape.into_iter().enumerate() {
            require!(
                (1..=LONGEST_AXIS).contains(&len),
                "the grid has {len} points along axis {axis}: it needs 1 to {LONGEST_AXIS}"
            );
            points *= len as f64;
            require!(
                points < MOST_POINTS,
                "the shape {:?} is over the limit of {MOST_POINTS:e} points at axis {axis}",
                self.shape
            );
            self.check_edge(axis)?;
        }
        require!(self.halo <= WIDEST_HALO, "the halo of {} is over the limit of {WIDEST_HALO}", self.halo);
        Ok(())
    }

    fn check_edge(&self, axis: usize) -> Result<()> {
        let edge = self.domain.edges()[axis];
        let is_finite = edge[axis].is_finite() && self.domain.origin()[axis].is_finite();
        let is_upright = edge[axis] > 0.0 && (0..D).all(|other| other == axis || edge[other] == 0.0);
        require!(is_finite && is_upright, "a grid needs a finite, upright box, but edge {axis} is {:?}", edge.0);
        Ok(())
    }

    /// Fails unless each range is empty or lies within the grid.
    pub(super) fn check_ranges(&self, ranges: &Extent<D>) -> Result<()> {
        for (axis, (range, len)) in ranges.iter().zip(self.shape).enumerate() {
            let is_inside = range.is_empty() || 0 <= range.start && range.end <= len as i64;
            require!(is_inside, "the range {range:?} is out of bounds for length {len} along axis {axis}");
        }
        Ok(())
    }
}
