use corpuscle::solvers::{Ewald, Screening};
use corpuscle::{Aggregate, Domain, Neighbors, Particles, Tuples, Vec3, kernel};

const CUTOFF: f64 = 2.5;

#[derive(Aggregate)]
struct Bead { #[position] x: Vec3, v: Vec3, f: Vec3, field: Vec3, charge: f64, pair_energy: f64 }

#[derive(Aggregate)]
struct Bond { stiffness: f64, length: f64 }

/// A soft repulsion and the short-range part of Coulomb's law. Each bead takes half of the energy.
#[kernel(pair, antisymmetric(0), symmetric(1))]
fn interact(r: Vec3, (a, b): (&Bead, &Bead), screening: &Screening) -> (Vec3, f64) {
    let square = r.norm_squared();
    let overlap = (2.0 - square).max(0.0);
    let charges = a.charge * b.charge;
    let force = r * (4.0 * overlap + charges * screening.force(square));
    let energy = overlap * overlap + charges * screening.energy(square);
    (force, 0.5 * energy)
}

#[kernel(tuple)]
fn stretch(r: [Vec3; 2], bond: &Bond) -> ([Vec3; 2], f64) {
    let along = r[1] - r[0];
    let excess = along.norm() - bond.length;
    let force = along.normalized() * (bond.stiffness * excess);
    ([force, -force], 0.5 * bond.stiffness * excess * excess)
}

#[kernel(tuple)]
fn bend(r: [Vec3; 3], stiffness: f64) -> ([Vec3; 3], f64) {
    let a = r[1] - r[0];
    let b = r[2] - r[1];
    let cosine = a.normalized().dot(b.normalized());
    let on_first = (a.normalized() * cosine - b.normalized()) * (stiffness / a.norm());
    let on_last = (a.normalized() - b.normalized() * cosine) * (stiffness / b.norm());
    ([on_first, -on_first - on_last, on_last], stiffness * (1.0 - cosine))
}

/// Takes a leapfrog step. Returns the pair energy and the kinetic energy at the time of the forces.
#[kernel]
fn leap(bead: &mut Bead, dt: f64) -> (f64, f64) {
    let force = bead.f + bead.field * bead.charge;
    let kinetic = 0.5 * (bead.v + force * (0.5 * dt)).norm_squared();
    bead.v += force * dt;
    bead.x += bead.v * dt;
    (bead.pair_energy, kinetic)
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        // 1. Build the chains, as zigzags with alternating charges.
        let mut beads = Particles::new(context, Domain::periodic([0.0; 3], [5.0; 3]))?;
        let mut bonds = Tuples::new(context);
        let mut angles = Tuples::new(context);
        for id in (0..16).filter(|_| context.rank() == 0) {
            let place = id % 4;
            let x = Vec3::new(place as f64 * 0.9, (id % 2) as f64 * 0.6, (id / 4) as f64 * 1.2);
            beads.push_with_id(id, Bead { x, charge: if id % 2 == 0 { 1.0 } else { -1.0 }, ..Bead::zero() })?;
            if place >= 1 {
                bonds.push([id - 1, id], Bond { stiffness: 20.0, length: 1.0 })?;
            }
            if place >= 2 {
                angles.push([id - 2, id - 1, id], ())?;
            }
        }

        // 2. Choose the exclusions, and make the search and the solver.
        let mut excluded = bonds.pairs_within(2)?;
        let mut near = Neighbors::within(CUTOFF).skin(0.3).excluding(&excluded);
        let mut ewald = Ewald::new(&mut beads, Bead::CHARGE, &near, 1e-3)?;
        let screening = ewald.screening();

        let mut energies = Vec::new();
        for _ in 0..10 {
            // 3. Find the short-range forces.
            beads.sum_pairs(&mut near, interact(&screening), (Bead::F, Bead::PAIR_ENERGY))?;
            let mut potential = beads.accumulate_tuples(&mut bonds, stretch(), Bead::F)?;
            potential += beads.accumulate_tuples(&mut angles, bend(2.0), Bead::F)?;
            // 4. Find the long-range field.
            potential += ewald.solve(&mut beads, Bead::CHARGE, Bead::FIELD)?.energy;
            potential += ewald.exclude(&mut beads, &mut excluded, Bead::CHARGE, Bead::FIELD)?.energy;
            // 5. Move the beads.
            let (of_pairs, kinetic) = beads.reduce(leap(0.005))?;
            energies.push((potential + of_pairs, kinetic));
        }
        let lost = energies[0].0 - energies[9].0;
        let gained = energies[9].1 - energies[0].1;
        assert!((lost - gained).abs() < 1e-3 * gained, "{lost} was lost, and {gained} gained");
        Ok(())
    })
}
