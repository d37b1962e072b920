//! Beads at known places, whose neighbours a serial loop can find. All their sums are exact.

use corpuscle::{Aggregate, Context, Domain, Neighbors, Particles, Result, Vec2, helper};

pub const SIDE: f64 = 8.0;
pub const BEADS: u64 = 64;
const CUTOFF: f64 = 1.3;

#[derive(Aggregate)]
pub struct Bead {
    #[position]
    pub x: Vec2,
    pub charge: f64,
    pub sum: f64,
    pub pull: Vec2,
}

/// Where a bead starts: near a point of a lattice, and up to two boxes away.
#[helper]
pub fn home(id: u64) -> Vec2 {
    let in_box = Vec2::new((id % 8) as f64 + (id % 3) as f64 / 8.0, (id / 8) as f64 + (id % 5) as f64 / 16.0);
    in_box + Vec2::new((id % 5) as f64 - 2.0, (id % 3) as f64 - 1.0) * SIDE
}

pub fn domain() -> Domain<2> {
    Domain::periodic([0.0; 2], [SIDE; 2])
}

pub fn beads(context: &Context) -> Result<Particles<Bead>> {
    let mut beads = Particles::new(context, domain())?;
    for id in (0..BEADS).filter(|&id| id as usize % context.ranks() == context.rank()) {
        beads.push_with_id(id, Bead { x: home(id), ..Bead::zero() })?;
    }
    beads.migrate()?;
    Ok(beads)
}

pub fn neighbors() -> Neighbors {
    Neighbors::within(CUTOFF).skin(0.25)
}

/// The ids of a bead's neighbours, if each is at this place.
pub fn neighbors_of(id: u64, place: impl Fn(u64) -> Vec2) -> impl Iterator<Item = u64> {
    (0..BEADS).filter(move |&other| {
        let nearest = (place(id) - place(other)).0.map(|along| along - SIDE * (along / SIDE).round());
        other != id && Vec2::from(nearest).norm() < CUTOFF
    })
}
