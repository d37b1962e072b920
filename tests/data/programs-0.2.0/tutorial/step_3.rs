use corpuscle::{Aggregate, Domain, Lattice, Neighbors, Particles, Random, Shape, Vec2, helper, kernel};

#[derive(Aggregate)]
struct Disc { #[position] x: Vec2, v: Vec2, force: Vec2, contacts: u32 }

#[kernel]
fn stir(disc: &mut Disc, #[id] id: u64) {
    let mut random = Random::new(42, id, 0); // A seed, an id and a step: the same on any ranks.
    disc.v = Vec2::new(random.normal(), random.normal());
}

#[helper]
fn spring(distance: f64) -> f64 {
    100.0 * (1.0 - distance)
}

#[kernel(pair)]
fn collide(r: Vec2, (a, b): (&Disc, &Disc), friction: f64) -> (Vec2, u32) {
    (r.normalized() * spring(r.norm()) + (b.v - a.v) * friction, 1)
}

#[kernel]
fn advance(disc: &mut Disc, dt: f64) {
    disc.v += disc.force * dt;
    disc.x += disc.v * dt;
}

#[kernel]
fn energy(disc: &Disc) -> f64 {
    0.5 * disc.v.norm_squared()
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let mut discs = Particles::new(context, Domain::periodic([0.0; 2], [24.0; 2]))?;
        discs.fill(Lattice::simple(1.2), Shape::everywhere(), stir())?;
        let (mut near, start) = (Neighbors::within(1.0).skin(0.3), discs.reduce(energy())?);
        for _ in 0..200 {
            discs.sum_pairs(&mut near, collide(2.0), (Disc::FORCE, Disc::CONTACTS))?;
            discs.for_each(advance(0.01))?;
        }
        assert!(discs.reduce(energy())? < 0.5 * start);
        Ok(())
    })
}
