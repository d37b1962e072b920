use corpuscle::{Aggregate, Domain, Lattice, Neighbors, Particles, Random, Shape, Vec3, kernel};

#[derive(Aggregate)]
struct Atom { #[position] x: Vec3, v: Vec3 }

#[kernel]
fn stir(atom: &mut Atom, #[id] id: u64) { atom.v[0] = Random::new(1, id, 0).normal(); }

#[kernel]
fn leap(atom: &mut Atom, #[sum] force: Vec3, dt: f64) { atom.v += force * dt; atom.x += atom.v * dt; }

#[kernel(pair, antisymmetric)]
fn force(r: Vec3) -> Vec3 {
    let s2 = 1.0 / r.norm_squared();
    r * (48.0 * s2.powi(7) - 24.0 * s2.powi(4))
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [17.0; 3]))?;
        atoms.fill(Lattice::face_centered(1.7), Shape::everywhere(), stir())?;
        let mut near = Neighbors::within(2.5).skin(0.3);
        for _ in 0..100 {
            // This also migrates atoms, exchanges ghosts and rebuilds the neighbour list when they are due.
            atoms.sum_pairs_then(&mut near, force(), leap(0.005))?;
        }
        Ok(())
    })
}
