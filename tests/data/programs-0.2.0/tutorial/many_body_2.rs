use corpuscle::{Aggregate, Domain, Lattice, NearMut, Neighbors, Particles, Random, Shape, Vec3, helper, kernel};

const CUTOFF: f64 = 1.3;

#[derive(Aggregate)]
struct Atom { #[position] x: Vec3, v: Vec3, f: Vec3 }

/// Returns the energy of the angle between two separations, and its gradient by each.
#[helper]
fn angle(a: Vec3, b: Vec3) -> (f64, Vec3, Vec3) {
    let gap_a = CUTOFF - a.norm();
    let gap_b = CUTOFF - b.norm();
    let cosine = a.normalized().dot(b.normalized());
    let excess = cosine + 1.0 / 3.0;
    let root = gap_a * gap_b * excess;
    let by_a = (b.normalized() - a.normalized() * cosine) * (gap_a / a.norm()) - a.normalized() * excess;
    let by_b = (a.normalized() - b.normalized() * cosine) * (gap_b / b.norm()) - b.normalized() * excess;
    (root * root, by_a * (2.0 * root * gap_b), by_b * (2.0 * root * gap_a))
}

/// Returns the energy of the angles that have their vertex at this atom.
#[kernel]
fn bend(atom: &mut Atom, #[near] mut first: NearMut<Vec3>) -> f64 {
    let mut energy = 0.0;
    atom.f = Vec3::ZERO;
    while first.advance() {
        let mut second = first;
        while second.advance() {
            let (of_angle, on_first, on_second) = angle(first.separation(), second.separation());
            energy += of_angle;
            atom.f -= on_first + on_second;
            first.add(on_first);
            second.add(on_second);
        }
    }
    energy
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
        let mut near = Neighbors::within(CUTOFF).skin(0.2);
        let mut evaluate = |atoms: &mut Particles<Atom>| atoms.for_each_near_mut(&mut near, (), bend(), Atom::F);

        // In this lattice an atom has 6 neighbours at a distance of 1, with 12 right angles and 3 straight ones.
        let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [4.0; 3]))?;
        let count = atoms.fill(Lattice::simple(1.0), Shape::everywhere(), stir())?;
        let by_hand = 0.3_f64.powi(4) * (12.0 / 9.0 + 3.0 * 4.0 / 9.0);
        assert!((evaluate(&mut atoms)? / count as f64 - by_hand).abs() < 1e-12);

        // Away from the lattice, the forces are not zero.
        atoms.reduce(drift(0.05))?;
        let before = evaluate(&mut atoms)?;
        let power = atoms.reduce(drift(1e-7))?;
        let rate = (evaluate(&mut atoms)? - before) / 1e-7;
        assert!((rate + power).abs() < 1e-4 * power.abs(), "the rate is {rate}, and the power {power}");
        Ok(())
    })
}
