//! Where the points of a grid are, and what lies beyond its faces.

use super::extent::Extent;
use super::point::MeshFrame;
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::math::{MatN, VecN};
use corpuscle_macros::Aggregate;

/// With these limits, an index in the halo fits an `i32` and an id an `i64`.
const LONGEST_AXIS: usize = 1 << 30;
const WIDEST_HALO: usize = 1 << 10;
const MOST_POINTS: f64 = 1e18;

/// The points of a grid of 1 to 4 dimensions in a box, which may be tilted, and the width of its halo.
///
/// | axis | point `i` of `n` is at this fraction of the edge | the halo holds |
/// |---|---|---|
/// | periodic | `i / n` | the points at the other end |
/// | open | `(i + 1) / (n + 1)`, so points `-1` and `n` lie on the faces | a fixed value |
/// | open and [`cell_centered`](Self::cell_centered) | `(i + 0.5) / n` | the mirror image of the points inside |
///
/// [`Grid::set_boundary`](crate::Grid::set_boundary) gives a property another condition on a face.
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
pub struct Mesh<const D: usize = 3> {
    pub(crate) domain: Domain<D>,
    pub(crate) shape: [usize; D],
    pub(crate) halo: usize,
    pub(crate) mirrored: [bool; D],
    /// Whether the points of periodic axes lie at the centres of cells too.
    pub(crate) is_centred: bool,
}

/// What holds on both faces of an axis, for a property without conditions of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AxisKind {
    Periodic,
    ZeroFlux,
    Open,
}

/// The planes in which the points have one index along an axis.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Layers<const D: usize> {
    /// It points to higher indices.
    pub normal: VecN<f64, D>,
    /// The distance from one plane to the next.
    pub distance: f64,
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
        Self { domain, shape, halo: 1, mirrored: [false; D], is_centred: false }
    }

    /// Sets how far a [`Stencil`](crate::Stencil) may reach along each axis. To reach further is a fault.
    ///
    /// Each [`Scheme`](crate::Scheme) needs a least width too.
    pub fn halo(self, width: usize) -> Self {
        Self { halo: width, ..self }
    }

    /// Returns the same kind of mesh with another number of points, as for a coarser grid.
    pub fn with_shape(self, shape: [usize; D]) -> Self {
        Self { shape, ..self }
    }

    /// Cuts each axis into as many cells as it has points, and puts a point at the centre of each. The faces of open axes
    /// then have zero flux, unless a grid sets other conditions.
    ///
    /// ```
    /// use corpuscle::{Domain, Mesh};
    ///
    /// let rod = Mesh::new(Domain::open([0.0], [1.0]), [4]).cell_centered();
    /// assert_eq!(rod.position([0])[0], 0.125);
    /// ```
    pub fn cell_centered(self) -> Self {
        Self { mirrored: self.domain.periodic_axes().map(|is_periodic| !is_periodic), is_centred: true, ..self }
    }

    /// Closes these axes with mirrors, whatever the domain says of them. They are then open in
    /// [`domain`](Self::domain).
    ///
    /// [`cell_centered`](Self::cell_centered) and [`Grid::set_boundary`](crate::Grid::set_boundary) supersede this, unless
    /// only some of the open axes are to have their points at the centres of cells.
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
        let steps = self.steps();
        let is_upright = self.is_upright();
        VecN(std::array::from_fn(|axis| if is_upright { steps[axis][axis] } else { steps[axis].norm() }))
    }

    /// Returns the vector from one point to the next along each axis. A stencil in a tilted box needs these.
    pub fn steps(&self) -> [VecN<f64, D>; D] {
        std::array::from_fn(|axis| VecN(self.domain.edges()[axis].0.map(|along| along / self.intervals(axis) as f64)))
    }

    /// Returns where a point is. Its index may lie in the halo.
    pub fn position(&self, index: [i64; D]) -> VecN<f64, D> {
        self.frame().point(index).position
    }
}

impl<const D: usize> Mesh<D> {
    pub(super) fn axis_kind(&self, axis: usize) -> AxisKind {
        if self.mirrored[axis] {
            AxisKind::ZeroFlux
        } else if self.domain.periodic_axes()[axis] {
            AxisKind::Periodic
        } else {
            AxisKind::Open
        }
    }

    /// The distance from the lower face to point 0, in half spacings.
    pub(super) fn margin(&self, axis: usize) -> usize {
        match self.axis_kind(axis) {
            AxisKind::Periodic => usize::from(self.is_centred),
            AxisKind::ZeroFlux => 1,
            AxisKind::Open => 2,
        }
    }

    /// The distance from one face to the other, in spacings.
    pub(super) fn intervals(&self, axis: usize) -> usize {
        match self.axis_kind(axis) {
            AxisKind::Periodic | AxisKind::ZeroFlux => self.shape[axis],
            AxisKind::Open => self.shape[axis] + 1,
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

    /// Whether each edge points up its own Cartesian axis.
    pub(crate) fn is_upright(&self) -> bool {
        let edges = self.domain.edges();
        (0..D).all(|axis| edges[axis][axis] > 0.0 && (0..D).all(|other| other == axis || edges[axis][other] == 0.0))
    }

    /// The mesh must have passed its `check`.
    pub(super) fn layers(&self) -> [Layers<D>; D] {
        if self.is_upright() {
            let spacing = self.spacing();
            return std::array::from_fn(|axis| Layers {
                normal: MatN::<f64, D>::IDENTITY[axis],
                distance: spacing[axis],
            });
        }
        let reciprocal = MatN::from_columns(self.steps()).inverse();
        std::array::from_fn(|axis| Layers {
            normal: reciprocal[axis].normalized(),
            distance: reciprocal[axis].norm().recip(),
        })
    }

    pub(crate) fn frame(&self) -> MeshFrame<D> {
        let steps = self.steps();
        let mut origin = self.domain.origin();
        for (axis, step) in steps.into_iter().enumerate() {
            origin += step * (0.5 * self.margin(axis) as f64);
        }
        MeshFrame { origin, steps, spacing: self.spacing(), shape: self.shape.map(|len| len as i64) }
    }

    /// Beyond several open axes, the value of the last holds. A halo may be wider than the grid, so an index may wrap
    /// or be reflected many times.
    pub(super) fn halo_value(&self, mut index: [i64; D]) -> HaloValue<D> {
        for axis in (0..D).rev() {
            let len = self.shape[axis] as i64;
            if (0..len).contains(&index[axis]) {
                continue;
            }
            index[axis] = match self.axis_kind(axis) {
                AxisKind::Periodic => index[axis].rem_euclid(len),
                AxisKind::ZeroFlux => {
                    // The grid and its mirror image together repeat.
                    let in_period = index[axis].rem_euclid(2 * len);
                    in_period.min(2 * len - 1 - in_period)
                }
                AxisKind::Open => return HaloValue::Fixed { axis },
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
        }
        self.check_box()?;
        require!(self.halo <= WIDEST_HALO, "the halo of {} is over the limit of {WIDEST_HALO}", self.halo);
        Ok(())
    }

    fn check_box(&self) -> Result<()> {
        let origin = self.domain.origin().0;
        let edges = self.domain.edges().map(|edge| edge.0);
        let is_finite = edges.as_flattened().iter().chain(&origin).all(|along| along.is_finite());
        require!(
            is_finite && (self.is_upright() || self.domain.has_volume()),
            "a grid needs a box with a finite, positive volume, but its origin is {origin:?} and its edges are {edges:?}"
        );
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
