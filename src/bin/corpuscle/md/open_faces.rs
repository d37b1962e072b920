//! Room for atoms that start on an open face, as those of a slab often do. Their first move would take them out of the box.

use super::physics::Atom;
use corpuscle::{Context, Domain, Error, MinMax, Particles, Real, Result, Vec3, kernel};

/// An atom of a solid moves less far than this from its site.
const LEAST_DISTANCE: f64 = 0.3;
/// A face is moved out by the height of the box, or by at least this.
const LEAST_ROOM: f64 = 10.0;

#[kernel]
fn height_above<R: Real>(atom: &Atom<R>, origin: Vec3, normal: Vec3) -> MinMax<f64> {
    MinMax::of((atom.x.cast::<f64>() - origin).dot(normal))
}

/// The unit vector at right angles to the two faces of an axis, on the side of its edge.
fn normal_of(edges: [Vec3; 3], axis: usize) -> Vec3 {
    let across = edges[(axis + 1) % 3].cross(edges[(axis + 2) % 3]).normalized();
    across * across.dot(edges[axis]).signum()
}

/// If an atom is about to cross an open face, moves out all open faces, with a note.
///
/// Collective.
pub fn make_room<R: Real>(context: &Context, atoms: &mut Particles<Atom<R>>) -> Result<()> {
    let stated = atoms.domain();
    let periodic = stated.periodic_axes();
    let mut origin = stated.origin();
    let mut edges = stated.edges();
    let mut is_crowded = false;
    for axis in (0..3).filter(|&axis| !periodic[axis]) {
        let normal = normal_of(stated.edges(), axis);
        let height = normal.dot(edges[axis]);
        let reach = atoms.reduce(height_above(stated.origin(), normal))?;
        is_crowded |= reach.min.min(height - reach.max) < LEAST_DISTANCE;
        // A box that is tight at one face is seldom roomy at the others.
        let room = (LEAST_ROOM / height).max(1.0);
        origin -= edges[axis] * room;
        edges[axis] *= 1.0 + 2.0 * room;
    }
    if !is_crowded {
        return Ok(());
    }
    atoms.set_domain(Domain::tilted(origin, edges).with_periodic(periodic))?;
    if context.rank() == 0 {
        let [a, b, c] = edges.map(|edge| edge.norm());
        eprintln!(
            "note: atoms start on an open face, so the box grows to {a:.4} by {b:.4} by {c:.4}; \
             the pressure stays that of the stated box"
        );
    }
    Ok(())
}

/// Adds the step and the remedy to the error of an atom that has left the box. Other errors stay as they are.
pub fn explain_escape(cause: Error, step: u64) -> Error {
    if !cause.to_string().ends_with("through an open face") {
        return cause;
    }
    let advice = "start from an input whose box has more room, or make the axis periodic with `--boundary`";
    Error::new(cause.kind(), format!("{cause} by step {step}: {advice}"))
}
