//! Discs fall on a floor and pile up, by the discrete element method.
//!
//! Two discs that overlap push each other apart with a damped spring. A second spring along the contact remembers how
//! far they have slid, which gives static friction up to Coulomb's limit. Each disc keeps that history in a list of its
//! own. The mass of a disc, the largest diameter and gravity are all 1, and discs do not turn.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{
    Aggregate, BoundedList, Context, Digest, Domain, Lattice, Max, Near, Neighbors, Particles, Random, Result, Shape,
    Vec2, helper, kernel,
};

#[derive(clap::Parser)]
struct Arguments {
    /// The time steps to take
    #[arg(long, default_value_t = 8000)]
    steps: u64,
    #[command(flatten)]
    options: Options,
}

const DT: f64 = 2e-3;
const GRAVITY: f64 = 1.0;
const STIFFNESS: f64 = 5000.0;
const DAMPING: f64 = 30.0;
/// Coulomb's coefficient: the largest force along a contact, over the force across it.
const FRICTION: f64 = 0.5;

const SMALLEST_DIAMETER: f64 = 0.7;
const DIAMETER_SPREAD: f64 = 0.3;
const MAX_CONTACTS: usize = 10;

/// The box is periodic sideways, and the floor is at the height 0.
const BOX_WIDTH: f64 = 33.0;
const BOX_TOP: f64 = 20.0;
/// The discs start on a square lattice with this spacing, up to this height.
const POUR_SPACING: f64 = 1.1;
const POUR_TOP: f64 = 10.0;
/// The id that stands for the floor in a contact. No disc has it.
const FLOOR: u64 = 0;

#[derive(Aggregate, Clone, Copy)]
struct Contact {
    /// The id of the other disc.
    other: u64,
    /// How far the spring along the contact is stretched.
    stretch: f64,
}

type Contacts = BoundedList<Contact, MAX_CONTACTS>;

#[derive(Aggregate)]
struct Disc {
    #[position]
    x: Vec2,
    v: Vec2,
    force: Vec2,
    diameter: f64,
    contacts: Contacts,
}

#[kernel]
fn pour(disc: &mut Disc, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    disc.diameter = SMALLEST_DIAMETER + DIAMETER_SPREAD * random.uniform();
    disc.v = Vec2::new(random.uniform() - 0.5, 0.0);
}

/// Adds the force of one contact to a disc, and lists the contact, with its history from the `old` list.
///
/// `normal` points from the other body to the disc, and `velocity` is the disc's relative to that body.
#[helper]
fn touch(disc: &mut Disc, old: &Contacts, other: u64, normal: Vec2, overlap: f64, velocity: Vec2) {
    let tangent = Vec2::new(-normal[1], normal[0]);
    let mut stretch = velocity.dot(tangent) * DT;
    for k in 0..old.len() {
        stretch += if old.get(k).other == other { old.get(k).stretch } else { 0.0 };
    }
    // A contact never pulls.
    let push = (STIFFNESS * overlap - DAMPING * velocity.dot(normal)).max(0.0);
    // Beyond Coulomb's limit the contact slips, and the spring stretches no further.
    let max_stretch = FRICTION * push / STIFFNESS;
    stretch = stretch.clamp(-max_stretch, max_stretch);
    let drag = (STIFFNESS * stretch + DAMPING * velocity.dot(tangent)).clamp(-FRICTION * push, FRICTION * push);
    disc.force += normal * push - tangent * drag;
    disc.contacts.push(Contact { other, stretch });
}

/// Sets a disc's force and contacts. `near` gives the velocity and the diameter of each disc that it overlaps.
#[kernel]
fn collide(disc: &mut Disc, #[near] mut near: Near<(Vec2, f64), f64, 2>) {
    let old = disc.contacts;
    let v = disc.v;
    let radius = disc.diameter / 2.0;
    disc.contacts.clear();
    disc.force = Vec2::new(0.0, -GRAVITY);
    while near.advance() {
        let (other_v, other_diameter) = near.get();
        let r = near.separation();
        let overlap = radius + other_diameter / 2.0 - r.norm();
        touch(disc, &old, near.id(), r.normalized(), overlap, v - other_v);
    }
    if disc.x[1] < radius {
        touch(disc, &old, FLOOR, Vec2::new(0.0, 1.0), radius - disc.x[1], v);
    }
}

/// A leapfrog step, so velocities are half a step behind positions.
#[kernel]
fn leap(disc: &mut Disc) {
    disc.v += disc.force * DT;
    disc.x += disc.v * DT;
}

/// Gives the number of contacts, the load on the floor, the highest speed and a hash of the state.
#[kernel]
fn measure(disc: &Disc, #[id] id: u64) -> (usize, f64, Max<f64>, Digest) {
    let load = STIFFNESS * (disc.diameter / 2.0 - disc.x[1]).max(0.0);
    (disc.contacts.len(), load, Max(disc.v.norm()), Digest::of(id).with(disc.x).with(disc.v))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let domain = Domain::open([0.0, -1.0], [BOX_WIDTH, BOX_TOP]).with_periodic([true, false]);
    let mut discs = Particles::new(context, domain)?;
    let count = discs.fill(Lattice::simple(POUR_SPACING), Shape::cuboid([0.0, 1.0], [BOX_WIDTH, POUR_TOP]), pour())?;

    // Two discs are neighbours if they are closer than the mean of their diameters, which are at most 1.
    let mut near = Neighbors::within(1.0).skin(0.3).per_particle(Disc::DIAMETER);
    for _ in 0..arguments.steps {
        discs.for_each_near(&mut near, (Disc::V, Disc::DIAMETER), collide())?;
        discs.for_each(leap())?;
    }

    let (contacts, floor_load, Max(speed), hash) = discs.reduce(measure())?;
    report.summary(&serde_json::json!({
        "discs": count,
        "contacts_per_disc": contacts as f64 / count as f64,
        "floor_load_over_weight": floor_load / (count as f64 * GRAVITY),
        "highest_speed": speed,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
