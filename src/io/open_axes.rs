//! The box of a frame. A file need not give an edge for an open axis, nor one that holds its atoms.

use super::frame::Outline;
use crate::domain::{Domain, Geometry};
use crate::error::{Result, require};
use crate::math::{Vec3, VecN};

/// The least room between the atoms and a face that is made up for them.
const LEAST_MARGIN: f64 = 10.0;
/// An atom that is outside by no more than this fraction of an edge was meant to be on the face.
const ROUNDING: f64 = 1e-9;

/// The box that a file states, and how far its atoms reach.
pub(super) struct GrowingBox {
    /// It has a unit vector for each edge that is missing.
    stated: Domain,
    geometry: Geometry,
    has_edge: [bool; 3],
    /// The lowest and highest coordinates of the atoms, as fractions of the edges.
    low: [f64; 3],
    high: [f64; 3],
}

fn unit_vector(axis: usize) -> Vec3 {
    let mut unit = Vec3::ZERO;
    unit[axis % 3] = 1.0;
    unit
}

/// A unit vector for a missing edge, at right angles to the other two, which may be missing as well.
fn edge_across(axis: usize, next: Vec3, last: Vec3) -> Vec3 {
    let units = [axis, axis + 1, axis + 2].map(unit_vector);
    let across_both = next.cross(last);
    // If only one is there, the sum is that one.
    let across_one = units.map(|unit| (next + last).cross(unit).cross(next + last));
    let mut candidates = [across_both].into_iter().chain(across_one).chain(units);
    candidates.find(|edge| edge.norm() > 1e-6).map_or(units[0], Vec3::normalized)
}

impl GrowingBox {
    /// A missing edge is zero.
    pub fn new(origin: Vec3, mut edges: [Vec3; 3], periodic: [bool; 3]) -> Result<Self> {
        let has_edge = edges.map(|edge| edge != Vec3::ZERO);
        for axis in (0..3).filter(|&axis| !has_edge[axis]) {
            require!(!periodic[axis], "axis {axis} is periodic, but Lattice has no edge for it");
            edges[axis] = edge_across(axis, edges[(axis + 1) % 3], edges[(axis + 2) % 3]);
        }
        let stated = Domain::tilted(origin, edges).with_periodic(periodic);
        let geometry = Geometry::of(&stated)?;
        Ok(Self { stated, geometry, has_edge, low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] })
    }

    pub fn include(&mut self, position: Vec3) {
        let fraction = self.geometry.fraction(position);
        for axis in 0..3 {
            self.low[axis] = self.low[axis].min(fraction[axis]);
            self.high[axis] = self.high[axis].max(fraction[axis]);
        }
    }

    fn has_atoms(&self) -> bool {
        self.low[0] <= self.high[0]
    }

    /// The same atoms in a box that has had no edges so far. Those that are not zero are periodic.
    pub fn with_periodic_edges(self, edges: [Vec3; 3]) -> Result<Self> {
        let origin = self.stated.origin();
        let mut new = Self::new(origin, edges, edges.map(|edge| edge != Vec3::ZERO))?;
        for corner in (0..8).filter(|_| self.has_atoms()) {
            let along = |axis: usize| if corner >> axis & 1 == 0 { self.low[axis] } else { self.high[axis] };
            new.include(origin + VecN([0, 1, 2].map(along)));
        }
        Ok(new)
    }

    /// Stretches the open axes that lack an edge or do not hold the atoms, with a note for each. `periodic` is the user's word.
    pub fn into_outline(self, periodic: Option<[bool; 3]>) -> Outline {
        let periodic = periodic.unwrap_or(self.stated.periodic_axes());
        let mut origin = self.stated.origin();
        let mut edges = self.stated.edges();
        let mut notes = Vec::new();
        let mut needs_wrapping = [false; 3];
        for (axis, edge) in edges.iter_mut().enumerate() {
            let mut low = self.low[axis];
            let mut high = self.high[axis];
            let holds_atoms = low >= 0.0 && high <= 1.0;
            if self.has_edge[axis] && (periodic[axis] || holds_atoms) {
                continue;
            }
            // The file may have any periodic image of an atom, and the state must not depend on which.
            if self.stated.periodic_axes()[axis] && (low < -ROUNDING || high > 1.0 + ROUNDING) {
                needs_wrapping[axis] = true;
                continue;
            }
            if self.has_edge[axis] || !self.has_atoms() {
                low = low.min(0.0);
                high = high.max(1.0);
            }
            let margin = (high - low).max(LEAST_MARGIN / edge.norm());
            origin += *edge * (low - margin);
            *edge *= high - low + 2.0 * margin;
            let length = edge.norm();
            notes.push(if periodic[axis] {
                format!(
                    "axis {axis} is to be periodic, but the file gives it no edge: its period of {length:.4} is made up"
                )
            } else {
                format!("open axis {axis} has no edge that holds the atoms, so it gets one of {length:.4}")
            });
        }
        Outline { notes, needs_wrapping, ..Outline::new(&Domain::tilted(origin, edges).with_periodic(periodic)) }
    }
}
