//! A metal by the embedded-atom method: `cargo run --release --example eam -- --potential Cu_u3.eam`
//!
//! An atom's energy is a function of the electron density that its neighbours give it, plus half of a pair energy with
//! each. So a step has two sums: the first finds the density, and the second the force. All three functions are tables.

mod funcfl;
#[path = "../metal/mod.rs"]
mod metal;

use corpuscle::cli::{self, Report};
use corpuscle::numerics::{Spline, SplineView};
use corpuscle::{Context, Neighbors, Particles, Real, Result, Vec3, helper, kernel};
use funcfl::Tables;
use metal::{Atom, Flags, Material, Potential, Precision, Run};
use std::path::PathBuf;

#[derive(clap::Parser)]
struct Arguments {
    /// A table in the format funcfl, as for `pair_style eam` in LAMMPS (default: a simple model of copper)
    #[arg(long, value_name = "FILE")]
    potential: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// The curves of a distance: the density, and the pair energy times the distance.
const DENSITY: usize = 0;
const PAIR: usize = 1;

#[kernel(pair, symmetric)]
fn density<F: Real>(r: Vec3<F>, radial: &SplineView<F>) -> F {
    radial.curve_at(DENSITY, radial.clamp(r.norm())).0
}

/// Keeps the slope of the atom's embedding energy, which its neighbours need.
#[kernel]
fn embed<R: Real, F: Real>(atom: &mut Atom<R>, #[sum] density: F, embedding: &SplineView<F>) {
    atom.site = R::of(embedding.at(embedding.clamp(density)).1.to_f64());
}

/// Also returns that energy. Past the highest density of the table, it goes on in a straight line.
#[kernel]
fn embed_and_tally<R: Real, F: Real>(
    atom: &mut Atom<R>,
    #[sum] density: F,
    embedding: &SplineView<F>,
    highest: F,
) -> f64 {
    let (energy, slope) = embedding.at(embedding.clamp(density));
    atom.site = R::of(slope.to_f64());
    (energy + slope * (density - highest).max(F::ZERO)).to_f64()
}

/// The force on an atom from one neighbour, and their pair energy.
#[helper]
fn interact<R: Real, F: Real>(r: Vec3<F>, a: &Atom<R>, b: &Atom<R>, radial: &SplineView<F>) -> (Vec3<F>, F) {
    let distance = r.norm();
    let inverse = distance.recip();
    let (_, density_slope) = radial.curve_at(DENSITY, radial.clamp(distance));
    let (product, product_slope) = radial.curve_at(PAIR, radial.clamp(distance));
    let energy = product * inverse;
    let slope = F::of((a.site + b.site).to_f64()) * density_slope + (product_slope - energy) * inverse;
    (r * (-slope * inverse), energy)
}

#[kernel(pair, antisymmetric)]
fn force<R: Real, F: Real>(r: Vec3<F>, (a, b): (&Atom<R>, &Atom<R>), radial: &SplineView<F>) -> Vec3<F> {
    interact(r, a, b, radial).0
}

#[kernel(pair, antisymmetric(0), symmetric(1, 2))]
fn force_energy_and_virial<R: Real, F: Real>(
    r: Vec3<F>,
    (a, b): (&Atom<R>, &Atom<R>),
    radial: &SplineView<F>,
) -> (Vec3<F>, f64, f64) {
    let (force, energy) = interact(r, a, b, radial);
    (force, energy.to_f64(), force.dot(r).to_f64())
}

#[kernel]
fn leap<R: Real, F: Real>(atom: &mut Atom<R>, #[sum] force: Vec3<F>, dt: R) {
    atom.leap(force.cast(), dt);
}

/// Each atom has half of the energy and the virial of its pairs.
#[kernel]
fn keep_force<R: Real, F: Real>(atom: &mut Atom<R>, #[sum] sums: (Vec3<F>, f64, f64)) -> (f64, f64) {
    let (force, energy, virial) = sums;
    atom.f = force.cast();
    (0.5 * energy, 0.5 * virial)
}

#[kernel]
fn weigh<R: Real>(atom: &mut Atom<R>, mass: f64) {
    atom.mass = R::of(mass);
}

/// It finds its forces in `F`.
struct EmbeddedAtoms<F: Real> {
    radial: Spline<F>,
    embedding: Spline<F>,
    highest_density: F,
}

impl<R: Real, F: Real> Potential<R> for EmbeddedAtoms<F> {
    fn evaluate(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors) -> Result<(f64, f64)> {
        let radial = self.radial.to_kernel()?;
        let embedding = self.embedding.to_kernel()?;
        let embed = embed_and_tally(&embedding, self.highest_density);
        let of_embedding = atoms.sum_pairs_then(near, density(&radial).mixed(), embed)?;
        let (of_pairs, virial) = atoms.sum_pairs_then(near, force_energy_and_virial(&radial).mixed(), keep_force())?;
        Ok((of_embedding + of_pairs, virial))
    }

    fn step(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors, dt: R) -> Result<()> {
        let radial = self.radial.to_kernel()?;
        let embedding = self.embedding.to_kernel()?;
        atoms.sum_pairs_then(near, density(&radial).mixed(), embed(&embedding))?;
        atoms.sum_pairs_then(near, force(&radial).mixed(), leap(dt))
    }
}

fn simulate_in<R: Real, F: Real>(context: &Context, run: Run<'_>, tables: &Tables, report: &mut Report) -> Result<()> {
    // LAMMPS leaves out the last sample of each table. To do the same gives its numbers.
    let spline = |spacing: f64, curves: &[&[f64]]| {
        let count = curves[0].len() - 1;
        let curves: Vec<_> = curves.iter().map(|curve| &curve[..count]).collect();
        Spline::<F>::hermite(context, 0.0..=spacing * (count - 1) as f64, &curves)
    };
    let potential = EmbeddedAtoms {
        radial: spline(tables.distance_step, &[&tables.density, &tables.pair_times_distance])?,
        embedding: spline(tables.density_step, &[&tables.embedding])?,
        highest_density: F::of(tables.density_step * (tables.embedding.len() - 1) as f64),
    };
    let mut atoms = run.atoms::<R>()?;
    // The table's mass overrules the input's, as in LAMMPS.
    atoms.for_each(weigh(tables.mass))?;
    run.simulate(atoms, &potential, report)
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let tables = match &arguments.potential {
        Some(path) => Tables::read(path)?,
        None => Tables::simple_copper(),
    };
    let metal = Material {
        name: format!("the potential {}", tables.digest()),
        mass: tables.mass,
        cutoff: tables.cutoff,
        dt: 0.005,
        basis: &[[0.0; 3]],
        spacing: tables.lattice_constant,
        temperature: 1600.0,
    };
    let run = Run::new(context, &arguments.flags, metal)?;
    match run.precision() {
        Precision::F64 => simulate_in::<f64, f64>(context, run, &tables, report),
        Precision::Mixed => simulate_in::<f64, f32>(context, run, &tables, report),
        Precision::F32 => simulate_in::<f32, f32>(context, run, &tables, report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.flags.run.options, simulate)
}
