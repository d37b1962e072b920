//! The box, and which rank owns which part of it.
//!
//! `geometry` maps a position to a fixed-point *coordinate*: its fraction of each edge of the box, in `0..UNIT`.
//! Ownership is decided on these integers, so that all ranks and back ends agree on it, and a tilted box needs no code
//! of its own.
//!
//! | files | job |
//! |---|---|
//! | `geometry`, `wrap` | from a position to its coordinate, and back into a periodic box |
//! | `region`, `decomposition`, `descent` | the k-d tree whose leaves the ranks own, on the host and in kernels |
//! | `routes` | which ranks need which ghosts |
//! | `balance`, `median`, `weighing` | new cuts that give the ranks equal costs |
//! | `lattice`, `shape`, `sites` | where new particles go |

mod balance;
mod decomposition;
mod descent;
mod geometry;
mod lattice;
mod median;
mod region;
mod routes;
mod shape;
mod sites;
mod strain;
#[cfg(test)]
mod tests;
mod weighing;
mod wrap;

pub(crate) use decomposition::{Decomposition, NewRegions};
pub(crate) use descent::owner;
pub(crate) use geometry::{Geometry, lift, lower};
pub use lattice::Lattice;
pub(crate) use region::{Cut, Region, UNIT};
pub(crate) use routes::GhostRoute;
pub use shape::Shape;
pub(crate) use sites::Sites;
pub(crate) use strain::Strain;
pub(crate) use weighing::{CostHistogram, rebalanced};
pub(crate) use wrap::WrapLimits;

use crate::math::VecN;

/// The box of a simulation: a corner, an edge for each axis, and whether each axis is periodic or open.
///
/// The constructors accept any numbers. A box without a finite, positive volume is refused by the container that is
/// given it, as in [`Particles::new`](crate::Particles::new).
///
/// ```
/// use corpuscle::Domain;
///
/// // Periodic along the flow, and open across it.
/// let channel = Domain::open([0.0, 0.0], [4.0, 1.0]).with_periodic([true, false]);
/// assert_eq!(channel.periodic_axes(), [true, false]);
/// assert_eq!(channel.volume(), 4.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Domain<const D: usize = 3> {
    origin: VecN<f64, D>,
    edges: [VecN<f64, D>; D],
    periodic: [bool; D],
    /// Whether the corners came in the wrong order, which edges alone would not tell from a left-handed box.
    is_reversed: bool,
}

impl<const D: usize> Domain<D> {
    /// Returns the box from `low` up to but not including `high`, periodic along every axis.
    ///
    /// A particle that leaves through one face comes back through the opposite one.
    ///
    /// ```
    /// use corpuscle::{Domain, Vec2};
    ///
    /// let domain = Domain::periodic([-1.0, 0.0], [1.0, 3.0]);
    /// assert_eq!(domain.origin(), Vec2::new(-1.0, 0.0));
    /// assert_eq!(domain.edges(), [Vec2::new(2.0, 0.0), Vec2::new(0.0, 3.0)]);
    /// ```
    pub fn periodic(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        let low = low.into();
        let high = high.into();
        let mut edges = [VecN::<f64, D>::ZERO; D];
        for axis in 0..D {
            edges[axis][axis] = high[axis] - low[axis];
        }
        let is_reversed = (0..D).any(|axis| high[axis] < low[axis]);
        Self { is_reversed, ..Self::tilted(low, edges) }
    }

    /// Returns the box from `low` to `high`, with no periodic axis.
    ///
    /// An open face is not a wall. A particle that crosses it is an error, unless you have called
    /// [`Particles::remove_escaping`](crate::Particles::remove_escaping).
    pub fn open(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        Self::periodic(low, high).with_periodic([false; D])
    }

    /// Returns the periodic box that these edges span from `origin`, at any angles.
    ///
    /// ```
    /// use corpuscle::Domain;
    ///
    /// // A shear does not change the area.
    /// let sheared = Domain::tilted([0.0, 0.0], [[2.0, 0.0], [1.0, 3.0]]);
    /// assert_eq!(sheared.volume(), 6.0);
    /// ```
    #[doc(alias = "triclinic")]
    pub fn tilted(origin: impl Into<VecN<f64, D>>, edges: [impl Into<VecN<f64, D>>; D]) -> Self {
        Self { origin: origin.into(), edges: edges.map(Into::into), periodic: [true; D], is_reversed: false }
    }

    /// Returns the same box, periodic along the axes that are `true` and open along the others.
    #[must_use]
    pub fn with_periodic(self, periodic: [bool; D]) -> Self {
        Self { periodic, ..self }
    }

    /// Returns the box with the same origin, and with each edge so many times as long. A barostat can pass it to
    /// [`Particles::deform`](crate::Particles::deform).
    ///
    /// ```
    /// use corpuscle::Domain;
    ///
    /// assert_eq!(Domain::periodic([1.0; 2], [3.0; 2]).scaled(1.5), Domain::periodic([1.0; 2], [4.0; 2]));
    /// ```
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        Self { edges: self.edges.map(|edge| edge * factor), is_reversed: self.is_reversed || factor < 0.0, ..self }
    }

    /// Returns the corner that the edges start from.
    pub fn origin(&self) -> VecN<f64, D> {
        self.origin
    }

    /// Returns the edge along each axis, as a vector from the origin.
    pub fn edges(&self) -> [VecN<f64, D>; D] {
        self.edges
    }

    /// Returns whether each axis is periodic.
    pub fn periodic_axes(&self) -> [bool; D] {
        self.periodic
    }

    /// Whether both have the same corners and periodic axes.
    pub(crate) fn is_same_box(&self, other: &Self) -> bool {
        self.origin == other.origin && self.edges == other.edges && self.periodic == other.periodic
    }

    /// Whether it is neither flat nor inside out.
    pub(crate) fn has_volume(&self) -> bool {
        let unit_edges = Self { edges: self.edges.map(VecN::normalized), ..*self };
        !self.is_reversed && unit_edges.volume() > geometry::FLATNESS
    }

    /// Returns the volume, or the area or length in fewer dimensions.
    pub fn volume(&self) -> f64 {
        // Gram-Schmidt: each edge counts with its height above those before it.
        let mut edges = self.edges;
        for axis in 0..D {
            for earlier in 0..axis {
                edges[axis] -= edges[earlier] * (edges[axis].dot(edges[earlier]) / edges[earlier].norm_squared());
            }
        }
        edges.iter().map(|edge| edge.norm()).product()
    }
}
