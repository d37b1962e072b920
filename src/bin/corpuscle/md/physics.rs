//! Lennard-Jones atoms under velocity Verlet, in any precision. Sums over all atoms are in `f64`.

use corpuscle::{
    Aggregate, Context, Domain, Lattice, Min, Neighbors, Particles, Random, Real, Result, Shape, Vec3, helper, kernel,
};
use serde::Serialize;

#[derive(Aggregate)]
pub struct Atom<R: Real> {
    #[position]
    pub x: Vec3<R>,
    pub v: Vec3<R>,
    pub f: Vec3<R>,
    pub mass: R,
    pub kind: u32,
}

/// Gives an atom of the melt a random velocity, which depends on its id alone.
#[kernel]
fn stir<R: Real>(atom: &mut Atom<R>, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    atom.v = Vec3::new(random.uniform() - 0.5, random.uniform() - 0.5, random.uniform() - 0.5).cast();
    atom.mass = R::ONE;
    atom.kind = 1;
}

/// The lowest id of an atom that cannot be moved.
#[kernel]
pub fn unphysical<R: Real>(atom: &Atom<R>, #[id] id: u64) -> Min<u64> {
    Min(if atom.mass > R::ZERO && (atom.mass * atom.v.norm_squared()).is_finite() { u64::MAX } else { id })
}

/// The momentum, and twice the kinetic energy.
#[kernel]
fn motion<R: Real>(atom: &Atom<R>) -> (Vec3, f64) {
    let v = atom.v.cast::<f64>();
    let mass = atom.mass.to_f64();
    (v * mass, mass * v.norm_squared())
}

#[kernel]
fn rescale<R: Real>(atom: &mut Atom<R>, mean: Vec3, factor: f64) {
    atom.v = ((atom.v.cast() - mean) * factor).cast();
}

/// The change of velocity in half a step.
#[helper]
fn half_kick<R: Real>(force: Vec3<R>, mass: R, dt: R) -> Vec3<R> {
    force * (R::of(0.5) * dt / mass)
}

/// The first half kick and the drift, from the stored force.
#[kernel]
fn begin_step<R: Real>(atom: &mut Atom<R>, dt: R) {
    atom.v += half_kick(atom.f, atom.mass, dt);
    atom.x += atom.v * dt;
}

/// Stores the force. It also gives the second half kick, unless no step has been begun.
#[kernel]
fn end_step<R: Real, F: Real>(atom: &mut Atom<R>, #[sum] force: Vec3<F>, dt: R, is_begun: bool) {
    atom.f = force.cast();
    if is_begun {
        atom.v += half_kick(atom.f, atom.mass, dt);
    }
}

/// It gives the bits of `end_step` and then `begin_step`, but stores no force.
#[kernel]
fn end_and_begin_step<R: Real, F: Real>(atom: &mut Atom<R>, #[sum] force: Vec3<F>, dt: R) {
    let kick = half_kick(force.cast(), atom.mass, dt);
    atom.v = atom.v + kick + kick;
    atom.x += atom.v * dt;
}

#[kernel(pair, antisymmetric)]
fn force<R: Real>(r: Vec3<R>) -> Vec3<R> {
    let inverse_r2 = r.norm_squared().recip();
    let inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2;
    r * (inverse_r2 * inverse_r6 * (R::of(48.0) * inverse_r6 - R::of(24.0)))
}

/// One pair, its energy, and its share of the virial.
#[kernel(pair)]
fn tally<R: Real>(r: Vec3<R>) -> (u64, f64, f64) {
    let inverse_r2 = r.norm_squared().to_f64().recip();
    let inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2;
    (1, 4.0 * inverse_r6 * (inverse_r6 - 1.0), inverse_r6 * (48.0 * inverse_r6 - 24.0))
}

/// The motion of the centre of mass takes three degrees of freedom.
fn temperature(twice_kinetic: f64, atoms: u64) -> f64 {
    if atoms > 1 { twice_kinetic / (3 * atoms - 3) as f64 } else { 0.0 }
}

/// The benchmark's hot crystal of `4 * cells^3` atoms.
pub fn melt<R: Real>(context: &Context, cells: u32) -> Result<Particles<Atom<R>>> {
    const DENSITY: f64 = 0.8442;
    const TEMPERATURE: f64 = 1.44;
    let spacing = (4.0 / DENSITY).cbrt();
    let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [f64::from(cells) * spacing; 3]))?;
    let count = atoms.fill(Lattice::face_centered(spacing), Shape::everywhere(), stir())?;
    let (momentum, twice_kinetic) = atoms.reduce(motion())?;
    let mean = momentum / count as f64;
    let temperature_at_rest = temperature(twice_kinetic - momentum.dot(mean), count);
    atoms.for_each(rescale(mean, (TEMPERATURE / temperature_at_rest).sqrt()))?;
    Ok(atoms)
}

/// A line of the report. The energies are per atom.
#[derive(Serialize)]
pub struct Thermo {
    pub step: u64,
    pub particles: u64,
    pub pairs: u64,
    pub temperature: f64,
    pub potential_energy: f64,
    pub kinetic_energy: f64,
    pub pressure: f64,
}

/// What follows a step.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    /// The atoms will be looked at, so their positions, velocities and forces must be of one time.
    Pause,
    /// The next step is begun in the same pass.
    GoOn,
}

/// The type in which the forces are computed.
#[derive(Clone, Copy, PartialEq)]
pub enum ForcePrecision {
    /// That of the atoms.
    Full,
    /// `f32`, even if the atoms have a wider one.
    Mixed,
}

pub struct Dynamics<R: Real> {
    pub atoms: Particles<Atom<R>>,
    pub neighbors: Neighbors,
    pub step: u64,
    /// The pressure refers to it, even after open faces have been moved out.
    pub volume: f64,
    dt: R,
    precision: ForcePrecision,
    /// Whether the atoms have had the first half kick and the drift of the next step.
    is_begun: bool,
}

impl<R: Real> Dynamics<R> {
    pub fn new(atoms: Particles<Atom<R>>, neighbors: Neighbors, dt: f64, precision: ForcePrecision) -> Result<Self> {
        let volume = atoms.domain().volume();
        let mut dynamics = Self { atoms, neighbors, step: 0, volume, dt: R::of(dt), precision, is_begun: false };
        dynamics.find_forces(Then::Pause)?;
        Ok(dynamics)
    }

    /// Takes a step.
    pub fn advance(&mut self, then: Then) -> Result<()> {
        if !self.is_begun {
            self.atoms.for_each(begin_step(self.dt))?;
            self.is_begun = true;
        }
        self.step += 1;
        self.find_forces(then)
    }

    fn find_forces(&mut self, then: Then) -> Result<()> {
        // The first test is a constant, which spares `f32` the compilation of a second force.
        if const { size_of::<R>() > size_of::<f32>() } && self.precision == ForcePrecision::Mixed {
            self.find_forces_in::<f32>(then)
        } else {
            self.find_forces_in::<R>(then)
        }
    }

    fn find_forces_in<F: Real>(&mut self, then: Then) -> Result<()> {
        let force = force::<F>().mixed();
        let Self { atoms, neighbors, dt, is_begun, .. } = self;
        match then {
            Then::Pause => atoms.sum_pairs_then(neighbors, force, end_step::<R, F>(*dt, *is_begun))?,
            Then::GoOn => atoms.sum_pairs_then(neighbors, force, end_and_begin_step::<R, F>(*dt))?,
        }
        *is_begun = then == Then::GoOn;
        Ok(())
    }

    /// The last step must have paused.
    pub fn measure(&mut self) -> Result<Thermo> {
        let (pairs, potential, virial) = self.atoms.reduce_pairs(&mut self.neighbors, tally())?;
        let particles = self.atoms.count()?;
        let (_, twice_kinetic) = self.atoms.reduce(motion())?;
        let per_atom = |total: f64| total / particles.max(1) as f64;
        Ok(Thermo {
            step: self.step,
            particles,
            pairs,
            temperature: temperature(twice_kinetic, particles),
            potential_energy: per_atom(potential),
            kinetic_energy: per_atom(twice_kinetic / 2.0),
            pressure: (twice_kinetic + virial) / (3.0 * self.volume),
        })
    }
}
