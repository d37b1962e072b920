//! Discs fall on a floor and pile up, by the discrete element method.
//!
//! Two discs that overlap push each other apart with a damped spring. A second spring along the contact remembers how
//! far they have slid, which gives static friction up to Coulomb's limit. That history is data on the pair.
//! The mass of a disc, the largest diameter and gravity are all 1, and discs do not turn.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{
    Aggregate, Context, Digest, Domain, Lattice, Max, Neighbors, PairData, Particles, Random, Result, Shape, Vec2,
    helper, kernel,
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

/// The box is periodic sideways, and the floor is at the height 0.
const BOX_WIDTH: f64 = 33.0;
const BOX_TOP: f64 = 20.0;
/// The discs start on a square lattice with this spacing, up to this height.
const POUR_SPACING: f64 = 1.1;
const POUR_TOP: f64 = 10.0;

#[derive(Aggregate)]
struct Disc {
    #[position]
    x: Vec2,
    v: Vec2,
    diameter: f64,
    /// How far the spring along its contact with the floor is stretched.
    floor_stretch: f64,
    contacts: usize,
}

#[kernel]
fn pour(disc: &mut Disc, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    disc.diameter = SMALLEST_DIAMETER + DIAMETER_SPREAD * random.uniform();
    disc.v = Vec2::new(random.uniform() - 0.5, 0.0);
}

/// The force of one contact on a disc. `stretch` is that of the spring along the contact.
///
/// `normal` points from the other body to the disc, and `velocity` is the disc's relative to that body.
#[helper]
fn touch(stretch: &mut f64, normal: Vec2, overlap: f64, velocity: Vec2) -> Vec2 {
    let tangent = Vec2::new(-normal[1], normal[0]);
    // A contact never pulls.
    let push = (STIFFNESS * overlap - DAMPING * velocity.dot(normal)).max(0.0);
    // Beyond Coulomb's limit the contact slips, and the spring stretches no further.
    let max_stretch = FRICTION * push / STIFFNESS;
    *stretch = (*stretch + velocity.dot(tangent) * DT).clamp(-max_stretch, max_stretch);
    let drag = (STIFFNESS * *stretch + DAMPING * velocity.dot(tangent)).clamp(-FRICTION * push, FRICTION * push);
    normal * push - tangent * drag
}

/// Returns the force, and counts the contact.
#[kernel(pair)]
fn collide(r: Vec2, (disc, other): (&Disc, &Disc), #[pair_data] stretch: &mut f64) -> (Vec2, usize) {
    let overlap = (disc.diameter + other.diameter) / 2.0 - r.norm();
    (touch(stretch, r.normalized(), overlap, disc.v - other.v), 1)
}

/// Adds the floor and gravity, and takes a leapfrog step, so velocities are half a step behind positions.
#[kernel]
fn leap(disc: &mut Disc, #[sum] (of_discs, contacts): (Vec2, usize)) {
    let mut force = of_discs + Vec2::new(0.0, -GRAVITY);
    let overlap = disc.diameter / 2.0 - disc.x[1];
    disc.contacts = contacts;
    if overlap > 0.0 {
        force += touch(&mut disc.floor_stretch, Vec2::new(0.0, 1.0), overlap, disc.v);
        disc.contacts += 1;
    } else {
        disc.floor_stretch = 0.0;
    }
    disc.v += force * DT;
    disc.x += disc.v * DT;
}

/// Gives the number of contacts, the load on the floor, the highest speed and a hash of the state.
#[kernel]
fn measure(disc: &Disc, #[id] id: u64) -> (usize, f64, Max<f64>, Digest) {
    let load = STIFFNESS * (disc.diameter / 2.0 - disc.x[1]).max(0.0);
    (disc.contacts, load, Max(disc.v.norm()), Digest::of(id).with(disc.x).with(disc.v))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let domain = Domain::open([0.0, -1.0], [BOX_WIDTH, BOX_TOP]).with_periodic([true, false]);
    let mut discs = Particles::new(context, domain)?;
    let count = discs.fill(Lattice::simple(POUR_SPACING), Shape::cuboid([0.0, 1.0], [BOX_WIDTH, POUR_TOP]), pour())?;

    // Two discs are neighbours if they are closer than the mean of their diameters, which are at most 1.
    let mut near = Neighbors::within(1.0).skin(0.3).per_particle(Disc::DIAMETER);
    let mut stretches = PairData::new();
    for _ in 0..arguments.steps {
        discs.sum_pairs_then(&mut near, collide(&mut stretches), leap())?;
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
