//! Discs fall on a floor and pile up. Each contact remembers how far it has slid, which gives static friction.

use corpuscle::cli::{self, Options};
use corpuscle::{
    Aggregate, BoundedList, Digest, Domain, Lattice, Max, Near, Neighbors, Particles, Random, Shape, Vec2, helper,
    kernel,
};

#[derive(clap::Parser)]
struct Arguments {
    #[arg(long, default_value_t = 8000)]
    steps: u64,
    #[command(flatten)]
    options: Options,
}

const DT: f64 = 2e-3;
const STIFFNESS: f64 = 5000.0;
const DAMPING: f64 = 30.0;
const FRICTION: f64 = 0.5;
/// No particle has this id.
const FLOOR: u64 = 0;

/// The id of the other disc, and the stretch of the spring along the contact.
type Contacts = BoundedList<(u64, f64), 10>;

/// It has the mass 1, and does not turn.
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
    disc.diameter = 0.7 + 0.3 * random.uniform();
    disc.v = Vec2::new(random.uniform() - 0.5, 0.0);
}

/// Adds the force of one contact, and lists it with its history from `old`.
#[helper]
fn touch(disc: &mut Disc, old: &Contacts, other: u64, normal: Vec2, overlap: f64, velocity: Vec2) {
    let tangent = Vec2::new(-normal[1], normal[0]);
    let mut stretch = velocity.dot(tangent) * DT;
    for k in 0..old.len() {
        stretch += if old.get(k).0 == other { old.get(k).1 } else { 0.0 };
    }
    let push = (STIFFNESS * overlap - DAMPING * velocity.dot(normal)).max(0.0);
    let limit = FRICTION * push / STIFFNESS;
    stretch = stretch.clamp(-limit, limit);
    let drag = (STIFFNESS * stretch + DAMPING * velocity.dot(tangent)).clamp(-FRICTION * push, FRICTION * push);
    disc.force += normal * push - tangent * drag;
    disc.contacts.push((other, stretch));
}

#[kernel]
fn collide(disc: &mut Disc, #[near] mut near: Near<(Vec2, f64), f64, 2>) {
    let (old, v, radius) = (disc.contacts, disc.v, disc.diameter / 2.0);
    disc.contacts.clear();
    disc.force = Vec2::new(0.0, -1.0);
    while near.advance() {
        let ((other_v, other_diameter), r) = (near.get(), near.separation());
        touch(disc, &old, near.id(), r.normalized(), radius + other_diameter / 2.0 - r.norm(), v - other_v);
    }
    if disc.x[1] < radius {
        touch(disc, &old, FLOOR, Vec2::new(0.0, 1.0), radius - disc.x[1], v);
    }
}

#[kernel]
fn leap(disc: &mut Disc) {
    disc.v += disc.force * DT;
    disc.x += disc.v * DT;
}

/// The contacts, the load on the floor, the highest speed and the hash.
#[kernel]
fn survey(disc: &Disc, #[id] id: u64) -> (usize, f64, Max<f64>, Digest) {
    let load = STIFFNESS * (disc.diameter / 2.0 - disc.x[1]).max(0.0);
    (disc.contacts.len(), load, Max(disc.v.norm()), Digest::of(id).with(disc.x).with(disc.v))
}

fn main() -> std::process::ExitCode {
    cli::run(
        |arguments: &Arguments| &arguments.options,
        |context, arguments, report| {
            let mut discs =
                Particles::new(context, Domain::open([0.0, -1.0], [33.0, 20.0]).with_periodic([true, false]))?;
            let count = discs.fill(Lattice::simple(1.1), Shape::cuboid([0.0, 1.0], [33.0, 10.0]), pour())?;
            let mut near = Neighbors::within(1.0).skin(0.3).per_particle(Disc::DIAMETER);
            for _ in 0..arguments.steps {
                discs.for_each_near(&mut near, (Disc::V, Disc::DIAMETER), collide())?;
                discs.for_each(leap())?;
            }
            let (contacts, load, Max(speed), hash) = discs.reduce(survey())?;
            report.summary(&serde_json::json!({
                "discs": count,
                "contacts_per_disc": contacts as f64 / count as f64,
                "floor_load_over_weight": load / count as f64,
                "highest_speed": speed,
                "state_hash": hash.to_string(),
            }))
        },
    )
}
