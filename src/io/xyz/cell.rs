//! The box of a frame. An XYZ file need not give an edge for an open axis, nor one that holds its atoms.

use super::comment::Comment;
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::math::Vec3;

/// The least room between the atoms and a face that is made up for them.
const LEAST_MARGIN: f64 = 10.0;

/// The lowest and highest coordinates of the atoms, as fractions of the edges.
pub(super) struct Bounds {
    low: [f64; 3],
    high: [f64; 3],
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    pub fn include(&mut self, fraction: Vec3) {
        for axis in 0..3 {
            self.low[axis] = self.low[axis].min(fraction[axis]);
            self.high[axis] = self.high[axis].max(fraction[axis]);
        }
    }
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

/// The box that the comment gives, with a unit vector for each edge that is missing.
pub(super) fn stated_domain(comment: &Comment) -> Result<Domain> {
    let mut edges = comment.edges.unwrap_or([Vec3::ZERO; 3]);
    for axis in 0..3 {
        if edges[axis] == Vec3::ZERO {
            require!(!comment.periodic[axis], "axis {axis} is periodic, but Lattice has no edge for it");
            edges[axis] = edge_across(axis, edges[(axis + 1) % 3], edges[(axis + 2) % 3]);
        }
    }
    Ok(Domain::tilted(comment.origin, edges).with_periodic(comment.periodic))
}

/// Stretches the open axes that lack an edge or do not hold the atoms, with a note for each.
pub(super) fn stretch_open_axes(stated: &Domain, comment: &Comment, atoms: &Bounds, notes: &mut Vec<String>) -> Domain {
    let mut origin = stated.origin();
    let mut edges = stated.edges();
    for (axis, edge) in edges.iter_mut().enumerate() {
        let mut low = atoms.low[axis];
        let mut high = atoms.high[axis];
        let has_edge = comment.edges.is_some_and(|edges| edges[axis] != Vec3::ZERO);
        let is_too_short = low < 0.0 || high > 1.0;
        if comment.periodic[axis] || has_edge && !is_too_short {
            continue;
        }
        let has_no_atoms = low > high;
        if has_edge || has_no_atoms {
            low = low.min(0.0);
            high = high.max(1.0);
        }
        let margin = (high - low).max(LEAST_MARGIN / edge.norm());
        origin += *edge * (low - margin);
        *edge *= high - low + 2.0 * margin;
        let length = edge.norm();
        notes.push(format!("open axis {axis} has no edge that holds the atoms, so it gets one of {length:.4}"));
    }
    Domain::tilted(origin, edges).with_periodic(comment.periodic)
}
