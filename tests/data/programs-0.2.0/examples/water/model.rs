//! Rigid SPC/E water: its atoms, its forces, and where it starts from.
//!
//! The units are LAMMPS's `real`: Angstrom, femtosecond, kilocalorie per mole, gram per mole, kelvin and atmosphere.

use corpuscle::solvers::{Cluster, Ewald, Screening};
use corpuscle::support::Planar;
use corpuscle::{
    Aggregate, Context, Domain, Error, ErrorKind, Max, Neighbors, Particles, Reader, Real, Result, Topology, Tuples,
    Vec3, helper, kernel,
};
use std::path::Path;

pub const BOLTZMANN: f64 = 0.001_987_206_7;
/// A mass times the square of a speed, as an energy.
pub const MASS_UNIT: f64 = 48.888_212_91 * 48.888_212_91;
/// An energy in a volume, in atmospheres.
pub const PRESSURE_UNIT: f64 = 68_568.415;
/// A mass in a volume, in grams per cubic centimetre.
pub const DENSITY_UNIT: f64 = 1.0 / 0.602_214_129;
const COULOMB: f64 = 332.063_71;

const CUTOFF: f64 = 9.8;
const SKIN: f64 = 1.9;
const EPSILON: f64 = 0.15535;
const SIGMA: f64 = 3.166;
const BOND_LENGTH: f64 = 1.0;
const HALF_ANGLE: f64 = 0.5 * 109.47_f64.to_radians();

/// A precision that a mesh can have.
pub trait Float: Real + Planar<Scalar = Self> {}

impl<F: Real + Planar<Scalar = F>> Float for F {}

/// It moves in `R`, and its forces are in `F`.
#[derive(Aggregate)]
pub struct Atom<R: Real, F: Real> {
    #[position]
    pub x: Vec3<R>,
    pub v: Vec3<R>,
    pub mass: R,
    pub charge: F,
    is_oxygen: bool,
    /// The force of its neighbours, and the electric field of all charges beyond those.
    pub short_range: Vec3<F>,
    pub field: Vec3<F>,
}

#[helper]
pub fn total_force<F: Real>(short_range: Vec3<F>, charge: F, field: Vec3<F>) -> Vec3<F> {
    short_range + field * (charge * F::of(COULOMB))
}

#[helper]
impl<R: Real, F: Real> Atom<R, F> {
    pub fn force(&self) -> Vec3<R> {
        total_force(self.short_range, self.charge, self.field).cast()
    }
}

/// The sixth power of sigma over the distance between two oxygens, and 0 for any other pair.
#[helper]
fn attraction<R: Real, F: Real>(square: F, a: &Atom<R, F>, b: &Atom<R, F>) -> F {
    let ratio = square.recip() * F::of(SIGMA * SIGMA);
    if a.is_oxygen & b.is_oxygen { ratio * ratio * ratio } else { F::ZERO }
}

#[helper]
fn pair_force<R: Real, F: Real>(r: Vec3<F>, a: &Atom<R, F>, b: &Atom<R, F>, screening: &Screening<F>) -> Vec3<F> {
    let square = r.norm_squared();
    let sixth = attraction(square, a, b);
    let of_oxygens = F::of(48.0 * EPSILON) * sixth * (sixth - F::of(0.5)) * square.recip();
    r * (of_oxygens + a.charge * b.charge * F::of(COULOMB) * screening.force(square))
}

#[kernel(pair, antisymmetric)]
fn force<R: Real, F: Real>(r: Vec3<F>, (a, b): (&Atom<R, F>, &Atom<R, F>), screening: &Screening<F>) -> Vec3<F> {
    pair_force(r, a, b, screening)
}

#[kernel(pair, antisymmetric(0), symmetric(1))]
fn force_and_virial<R: Real, F: Real>(
    r: Vec3<F>,
    (a, b): (&Atom<R, F>, &Atom<R, F>),
    screening: &Screening<F>,
) -> (Vec3<F>, F) {
    let force = pair_force(r, a, b, screening);
    (force, force.dot(r))
}

/// Each atom has half of the virial of its pairs.
#[kernel]
fn keep_force<R: Real, F: Real>(atom: &mut Atom<R, F>, #[sum] sums: (Vec3<F>, F)) -> f64 {
    atom.short_range = sums.0;
    0.5 * sums.1.to_f64()
}

#[kernel(pair, symmetric)]
fn pair_energy<R: Real, F: Real>(r: Vec3<F>, (a, b): (&Atom<R, F>, &Atom<R, F>), screening: &Screening<F>) -> f64 {
    let square = r.norm_squared();
    let sixth = attraction(square, a, b);
    let of_oxygens = F::of(4.0 * EPSILON) * sixth * (sixth - F::ONE);
    (of_oxygens + a.charge * b.charge * F::of(COULOMB) * screening.energy(square)).to_f64()
}

#[kernel]
fn heaviest<R: Real, F: Real>(atom: &Atom<R, F>) -> Max<R> {
    Max(atom.mass)
}

#[kernel]
fn mark_oxygen<R: Real, F: Real>(atom: &mut Atom<R, F>, heaviest: R) {
    atom.is_oxygen = atom.mass == heaviest;
}

/// Returns whether the tuple is not a molecule of water.
#[kernel(tuple)]
fn make_rigid(_r: [Vec3; 3], cluster: &mut Cluster, #[near] are_oxygen: [bool; 3], shape: &Cluster) -> bool {
    *cluster = *shape;
    are_oxygen[0] || !are_oxygen[1] || are_oxygen[2]
}

/// A molecule is a tuple of a hydrogen, the oxygen and the other hydrogen.
pub struct Water<R: Real, F: Real> {
    pub atoms: Particles<Atom<R, F>>,
    pub molecules: Tuples<Cluster, 3>,
}

impl<R: Real, F: Real> Water<R, F> {
    /// Molecules on a cubic lattice, at the density of the liquid.
    pub fn on_lattice(context: &Context) -> Result<Self> {
        const SITES: u64 = 7;
        const SPACING: f64 = 3.107;
        let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [SITES as f64 * SPACING; 3]))?;
        let mut molecules = Tuples::new(context);
        let (sine, cosine) = Real::sin_cos(HALF_ANGLE);
        for site in (context.rank() as u64..SITES.pow(3)).step_by(context.ranks()) {
            let indices = [site % SITES, site / SITES % SITES, site / SITES.pow(2)];
            let centre = Vec3::from(indices.map(|k| k as f64 * SPACING));
            // Columns that point up and down in turn leave the box with little dipole.
            let up = if (indices[0] + indices[1]).is_multiple_of(2) { cosine } else { -cosine };
            let ids = [1, 2, 3].map(|k| 3 * site + k);
            for (id, side) in ids.into_iter().zip([-1.0_f64, 0.0, 1.0]) {
                let (mass, charge) = if side == 0.0 { (15.9994, -0.8472) } else { (1.00794, 0.4236) };
                let x = centre + Vec3::new(side * sine, 0.0, side.abs() * up) * BOND_LENGTH;
                atoms
                    .push_with_id(id, Atom { x: x.cast(), mass: R::of(mass), charge: F::of(charge), ..Atom::zero() })?;
            }
            molecules.push(ids, Cluster::default())?;
        }
        Self { atoms, molecules }.made_rigid()
    }

    /// The file's angles tell the molecules.
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let mut molecules = Tuples::new(context);
        let reader = Reader::new(path).column("charge", Atom::<R, F>::CHARGE).column("mass", Atom::<R, F>::MASS);
        let atoms = reader.read_with(context, Topology::new().angles(&mut molecules))?;
        Self { atoms, molecules }.made_rigid()
    }

    fn made_rigid(mut self) -> Result<Self> {
        let Self { atoms, molecules } = &mut self;
        let Max(heaviest) = atoms.reduce(heaviest())?;
        atoms.for_each(mark_oxygen(heaviest))?;
        let across = 2.0 * BOND_LENGTH * Real::sin(HALF_ANGLE);
        let shape = Cluster::default().with(0, 1, BOND_LENGTH).with(1, 2, BOND_LENGTH).with(0, 2, across);
        let has_other = atoms.reduce_tuples(molecules, make_rigid(&shape).reading(Atom::<R, F>::IS_OXYGEN))?;
        let count = molecules.count()?;
        if has_other || count == 0 || atoms.count()? != 3 * count {
            let message = "this is not water: every atom must be in one angle, of a heavy atom between two light ones";
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(self)
    }
}

fn search_of(molecules: &Tuples<Cluster, 3>) -> Neighbors {
    Neighbors::within(CUTOFF).skin(SKIN).excluding(molecules)
}

pub struct ForceField<F: Real> {
    pub ewald: Ewald<F>,
    screening: Screening<F>,
    pub near: Neighbors,
}

impl<F: Float> ForceField<F> {
    pub fn tuned<R: Real>(water: &mut Water<R, F>, accuracy: f64) -> Result<Self> {
        let ewald = Ewald::new(&mut water.atoms, Atom::<R, F>::CHARGE, &search_of(&water.molecules), accuracy)?;
        Ok(Self::with(ewald, water))
    }

    pub fn with<R: Real>(ewald: Ewald<F>, water: &Water<R, F>) -> Self {
        Self { screening: ewald.screening(), ewald, near: search_of(&water.molecules) }
    }

    /// Returns the long-range part of the energy, and of the virial.
    fn find_field<R: Real>(&mut self, water: &mut Water<R, F>) -> Result<(f64, f64)> {
        let Water { atoms, molecules } = water;
        let of_all = self.ewald.solve(atoms, Atom::<R, F>::CHARGE, Atom::<R, F>::FIELD)?;
        let within = self.ewald.exclude(atoms, molecules, Atom::<R, F>::CHARGE, Atom::<R, F>::FIELD)?;
        let long_range = of_all + within;
        Ok((COULOMB * long_range.energy, COULOMB * long_range.virial.trace()))
    }

    pub fn find_forces<R: Real>(&mut self, water: &mut Water<R, F>) -> Result<()> {
        water.atoms.sum_pairs(&mut self.near, force(&self.screening).mixed(), Atom::<R, F>::SHORT_RANGE)?;
        self.find_field(water).map(drop)
    }

    /// Does a `find_forces`, and returns the long-range part of the energy, and the whole virial.
    pub fn find_forces_and_virial<R: Real>(&mut self, water: &mut Water<R, F>) -> Result<(f64, f64)> {
        let of_pairs =
            water.atoms.sum_pairs_then(&mut self.near, force_and_virial(&self.screening).mixed(), keep_force())?;
        let (energy, virial) = self.find_field(water)?;
        Ok((energy, of_pairs + virial))
    }

    pub fn energy_of_pairs<R: Real>(&mut self, water: &mut Water<R, F>) -> Result<f64> {
        water.atoms.reduce_pairs(&mut self.near, pair_energy(&self.screening).mixed())
    }
}
