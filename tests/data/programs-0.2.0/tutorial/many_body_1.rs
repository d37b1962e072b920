use corpuscle::numerics::{Spline, SplineView};
use corpuscle::{Aggregate, Domain, Lattice, Neighbors, Particles, Random, Shape, Vec3, kernel};

const CUTOFF: f64 = 1.3;

#[derive(Aggregate)]
struct Atom { #[position] x: Vec3, v: Vec3, f: Vec3, embedding_slope: f64 }

#[kernel(pair, symmetric)]
fn density(r: Vec3, rho: &SplineView) -> f64 {
    rho.at(r.norm()).0
}

/// Keeps the slope for the second pass, and returns the embedding energy.
#[kernel]
fn embed(atom: &mut Atom, #[sum] density: f64, embedding: &SplineView) -> f64 {
    let (energy, slope) = embedding.at(density);
    atom.embedding_slope = slope;
    energy
}

#[kernel(pair, antisymmetric(0), symmetric(1))]
fn interact(r: Vec3, (a, b): (&Atom, &Atom), rho: &SplineView, phi: &SplineView) -> (Vec3, f64) {
    let distance = r.norm();
    let (_, density_slope) = rho.at(distance);
    let (pair_energy, pair_slope) = phi.at(distance);
    let slope = (a.embedding_slope + b.embedding_slope) * density_slope + pair_slope;
    (r * (-slope / distance), pair_energy)
}

/// Keeps the force, and returns the atom's half of the energy of its pairs.
#[kernel]
fn keep_force(atom: &mut Atom, #[sum] sums: (Vec3, f64)) -> f64 {
    atom.f = sums.0;
    0.5 * sums.1
}

#[kernel]
fn stir(atom: &mut Atom, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    atom.v = Vec3::new(random.normal(), random.normal(), random.normal());
}

/// Moves the atom, and returns the power of the force that it had.
#[kernel]
fn drift(atom: &mut Atom, dt: f64) -> f64 {
    atom.x += atom.v * dt;
    atom.f.dot(atom.v)
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        // 1. Make the tables, and borrow views of them.
        let rho = Spline::from_fn(context, 0.5..=CUTOFF, 200, |r| 10.0 * (CUTOFF - r).powi(3))?;
        let phi = Spline::from_fn(context, 0.5..=CUTOFF, 200, |r| 20.0 * (CUTOFF - r).powi(4))?;
        let embedding = Spline::from_fn(context, 0.5..=10.0, 500, |density| -density.sqrt())?;
        let rho = rho.to_kernel()?;
        let phi = phi.to_kernel()?;
        let embedding = embedding.to_kernel()?;

        let mut near = Neighbors::within(CUTOFF).skin(0.2);
        let mut evaluate = |atoms: &mut Particles<Atom>| -> corpuscle::Result<f64> {
            // 2. Sum the densities.
            let of_embedding = atoms.sum_pairs_then(&mut near, density(&rho), embed(&embedding))?;
            // 3. Sum the forces.
            let of_pairs = atoms.sum_pairs_then(&mut near, interact(&rho, &phi), keep_force())?;
            Ok(of_embedding + of_pairs)
        };

        // In this lattice an atom has 12 neighbours, at a distance of 1.
        let cell = 2.0_f64.sqrt();
        let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [3.0 * cell; 3]))?;
        let count = atoms.fill(Lattice::face_centered(cell), Shape::everywhere(), stir())?;
        let by_hand = -(12.0 * 10.0 * 0.3_f64.powi(3)).sqrt() + 6.0 * 20.0 * 0.3_f64.powi(4);
        assert!((evaluate(&mut atoms)? / count as f64 - by_hand).abs() < 1e-7);

        // Away from the lattice, the forces are not zero.
        atoms.reduce(drift(0.03))?;
        let before = evaluate(&mut atoms)?;
        let power = atoms.reduce(drift(1e-7))?;
        let rate = (evaluate(&mut atoms)? - before) / 1e-7;
        assert!((rate + power).abs() < 1e-4 * power.abs(), "the rate is {rate}, and the power {power}");
        Ok(())
    })
}
