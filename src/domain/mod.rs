//! The box, and which rank owns which part of it.

mod balance;
mod decomposition;
mod geometry;
mod lattice;
mod weighing;
mod wrap;

pub(crate) use decomposition::{Cut, Decomposition, Region, Route, UNIT, owner};
pub(crate) use geometry::{Geometry, lift, lower};
pub(crate) use lattice::Sites;
pub use lattice::{Lattice, Shape};
pub(crate) use weighing::{Round, rebalanced};
pub(crate) use wrap::Limits;

use crate::VecN;

/// The box of a simulation: a corner, an edge for each axis, and whether each axis is periodic or open.
///
/// ```
/// use corpuscle::Domain;
///
/// let channel = Domain::open([0.0, 0.0], [4.0, 1.0]).with_periodic([true, false]);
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
    /// The box from `low` up to but not including `high`, periodic along every axis.
    pub fn periodic(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        let (low, high) = (low.into(), high.into());
        let edge = |axis: usize| VecN(std::array::from_fn(|k| if k == axis { high[k] - low[k] } else { 0.0 }));
        Self { is_reversed: (0..D).any(|axis| high[axis] < low[axis]), ..Self::tilted(low, std::array::from_fn(edge)) }
    }

    /// The box from `low` to `high`, with no periodic axis.
    pub fn open(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        Self::periodic(low, high).with_periodic([false; D])
    }

    /// The periodic box that these edges span from `origin`, at any angles.
    #[doc(alias = "triclinic")]
    pub fn tilted(origin: impl Into<VecN<f64, D>>, edges: [impl Into<VecN<f64, D>>; D]) -> Self {
        Self { origin: origin.into(), edges: edges.map(Into::into), periodic: [true; D], is_reversed: false }
    }

    /// The same box, periodic along just these axes.
    #[must_use]
    pub fn with_periodic(self, periodic: [bool; D]) -> Self {
        Self { periodic, ..self }
    }

    /// The corner that the edges start from.
    pub fn origin(&self) -> VecN<f64, D> {
        self.origin
    }

    /// The edge along each axis.
    pub fn edges(&self) -> [VecN<f64, D>; D] {
        self.edges
    }

    /// Whether each axis is periodic.
    pub fn periodic_axes(&self) -> [bool; D] {
        self.periodic
    }

    /// Whether both have the same corners and periodic axes.
    pub(crate) fn is_same_box(&self, other: &Self) -> bool {
        (self.origin, self.edges, self.periodic) == (other.origin, other.edges, other.periodic)
    }

    /// The volume, or the area or length in fewer dimensions.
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
