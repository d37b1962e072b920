//! A Lennard-Jones crystal melts: `cargo run --release --example md [CELLS] [STEPS]`
//!
//! The pair energy is 4 (r^-12 - r^-6), in units in which epsilon, sigma and the mass are 1.

use corpuscle::{Aggregate, Domain, Error, ErrorKind, Lattice, Neighbors, Particles, Random, Shape, Vec3, kernel};

const DENSITY: f64 = 0.8442;
const TEMPERATURE: f64 = 1.44;
const DT: f64 = 0.005;

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    v: Vec3,
}

#[kernel]
fn heat(atom: &mut Atom, #[id] id: u64, temperature: f64) {
    let mut random = Random::new(1, id, 0);
    atom.v = Vec3::new(random.normal(), random.normal(), random.normal()) * temperature.sqrt();
}

/// A leapfrog step, so velocities are half a step behind positions.
#[kernel]
fn leap(atom: &mut Atom, #[sum] force: Vec3, dt: f64) {
    atom.v += force * dt;
    atom.x += atom.v * dt;
}

/// The force on an atom, where `r` points to it from its neighbour.
#[kernel(pair, antisymmetric)]
fn force(r: Vec3) -> Vec3 {
    let s2 = 1.0 / r.norm_squared();
    let s6 = s2 * s2 * s2;
    r * (s2 * s6 * (48.0 * s6 - 24.0))
}

#[kernel(pair)]
fn energy(r: Vec3) -> f64 {
    let s6 = r.norm_squared().powi(-3);
    4.0 * s6 * (s6 - 1.0)
}

fn argument(position: usize, default: u32) -> corpuscle::Result<u32> {
    let Some(text) = std::env::args().nth(position) else { return Ok(default) };
    text.parse().map_err(|_| Error::new(ErrorKind::Input, format!("`{text}` is not a count: md [CELLS] [STEPS]")))
}

fn main() -> std::process::ExitCode {
    // On a GPU if there is one, and over MPI if mpirun started the program.
    corpuscle::run(|context| {
        let cells = argument(1, 20)?;
        let steps = argument(2, 100)?;
        let spacing = (4.0 / DENSITY).cbrt(); // A face-centred cell has four atoms.
        let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [f64::from(cells) * spacing; 3]))?;
        let count = atoms.fill(Lattice::face_centered(spacing), Shape::everywhere(), heat(TEMPERATURE))?;
        let mut near = Neighbors::within(2.5).skin(0.3);
        for step in 0..=steps {
            if step % 50 == 0 || step == steps {
                let energy = atoms.reduce_pairs(&mut near, energy())? / count as f64;
                if context.rank() == 0 {
                    println!("step {step:5}: potential energy {energy:.7} per atom");
                }
            }
            // This migrates atoms, exchanges ghosts and rebuilds the neighbour list when they are due.
            atoms.sum_pairs_then(&mut near, force(), leap(DT))?;
        }
        Ok(())
    })
}
