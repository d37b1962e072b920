use corpuscle::{Aggregate, Backend, Config, Context, Digest, Domain, Lattice, Neighbors, Particles, Random, Result};
use corpuscle::{Shape, Vec2, kernel};

#[derive(Aggregate)]
struct Disc { #[position] x: Vec2, v: Vec2 }

#[kernel]
fn stir(disc: &mut Disc, #[id] id: u64) {
    let mut random = Random::new(7, id, 0);
    disc.v = Vec2::new(random.normal(), random.normal());
}

#[kernel(pair, antisymmetric)]
fn repel(r: Vec2) -> Vec2 {
    r * (1.5 - r.norm())
}

#[kernel]
fn leap(disc: &mut Disc, #[sum] force: Vec2, dt: f64) {
    disc.v += force * dt;
    disc.x += disc.v * dt;
}

#[kernel]
fn hash(disc: &Disc, #[id] id: u64) -> Digest {
    Digest::of(id).with(disc.x).with(disc.v)
}

fn simulate(context: &Context) -> Result<Digest> {
    let mut discs = Particles::new(context, Domain::periodic([0.0; 2], [12.0; 2]))?;
    discs.fill(Lattice::simple(1.0), Shape::everywhere(), stir())?;
    let mut near = Neighbors::within(1.5).skin(0.3);
    for _ in 0..10 {
        discs.sum_pairs_then(&mut near, repel(), leap(0.02))?;
    }
    discs.reduce(hash())
}

fn matches_one_thread(context: &Context) -> Result<()> {
    let serial = Config::new().backend(Backend::Cpu).threads(1).reproducible(true).local()?;
    assert_eq!(simulate(context)?, simulate(&serial)?);
    Ok(())
}

fn main() -> std::process::ExitCode {
    Config::new().reproducible(true).run(|job| {
        matches_one_thread(&Config::new().threads(3).reproducible(true).local()?)?;
        matches_one_thread(job)
    })
}
