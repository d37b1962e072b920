//! Room for atoms that start on an open face, as those of a slab often do. Their first move would take them out of the box.

use super::physics::Atom;
use corpuscle::{Context, Domain, MinMax, Particles, Real, Result, Vec3, kernel};

/// An atom of a solid moves less far than this from its site.
const LEAST_DISTANCE: f64 = 0.3;
/// A face is moved out by the height of the box, or by at least this.
const LEAST_ROOM: f64 = 10.0;

#[kernel]
fn height_above<R: Real>(atom: &Atom<R>, origin: Vec3, normal: Vec3) -> MinMax<f64> {
    MinMax::of((atom.x.cast::<f64>() - origin).dot(normal))
}

/// Moves out each open face that an atom is about to cross, with a note.
///
/// Collective.
pub fn make_room<R: Real>(context: &Context, atoms: &mut Particles<Atom<R>>) -> Result<()> {
    let periodic = atoms.domain().periodic_axes();
    for axis in (0..3).filter(|&axis| !periodic[axis]) {
        let mut origin = atoms.domain().origin();
        let mut edges = atoms.domain().edges();
        let across = edges[(axis + 1) % 3].cross(edges[(axis + 2) % 3]).normalized();
        let normal = across * across.dot(edges[axis]).signum();
        let height = normal.dot(edges[axis]);
        let reach = atoms.reduce(height_above(origin, normal))?;
        let room_for = |distance: f64| if distance < LEAST_DISTANCE { (LEAST_ROOM / height).max(1.0) } else { 0.0 };
        let below = room_for(reach.min);
        let above = room_for(height - reach.max);
        if below + above == 0.0 {
            continue;
        }
        origin -= edges[axis] * below;
        edges[axis] *= 1.0 + below + above;
        atoms.set_domain(Domain::tilted(origin, edges).with_periodic(periodic))?;
        if context.rank() == 0 {
            let length = edges[axis].norm();
            eprintln!(
                "note: atoms start on a face of open axis {axis}, so it grows to {length:.4}, and the pressure falls with it"
            );
        }
    }
    Ok(())
}
