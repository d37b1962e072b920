//! Silicon with the three-body forces of Stillinger and Weber: `cargo run --release --example silicon`
//!
//! The parameters are theirs (Phys. Rev. B 31, 5262, 1985), as LAMMPS has them in Si.sw. Two bonds of one atom have an
//! energy that is lowest at the angle of a tetrahedron. It pushes all three atoms, so the kernel adds to its neighbours.

mod metal;

use corpuscle::cli::{self, Report};
use corpuscle::{Aggregate, Context, NearMut, Neighbors, Particles, Real, Result, Vec3, helper, kernel};
use metal::{Atom, Flags, Material, Potential, Precision, Run};
use std::marker::PhantomData;

#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,
}

const EPSILON: f64 = 2.1683;
const SIGMA: f64 = 2.0951;
const CUTOFF: f64 = 1.8 * SIGMA;
const A: f64 = 7.049556277;
const B: f64 = 0.6022245584;
const LAMBDA: f64 = 21.0;
const GAMMA: f64 = 1.2;
const BEST_COSINE: f64 = -0.333333333333;

/// From a neighbour to the atom.
#[derive(Aggregate, Clone, Copy)]
struct Bond<F: Real> {
    direction: Vec3<F>,
    inverse_length: F,
    /// Sigma over the length less the cutoff. It is negative, and every term fades with its exponential.
    fade: F,
}

#[helper]
impl<F: Real> Bond<F> {
    fn new(r: Vec3<F>) -> Self {
        let length = r.norm();
        let inverse_length = length.recip();
        // Rounding may put a bond at the cutoff or past it. Nothing is left of its terms long before.
        let gap = (length - F::of(CUTOFF)).min(F::of(-1e-3));
        Self { direction: r * inverse_length, inverse_length, fade: F::of(SIGMA) / gap }
    }

    /// The derivative of `fade` by the length.
    fn fade_slope(&self) -> F {
        self.fade * self.fade * F::of(-1.0 / SIGMA)
    }

    /// The energy of the pair, and its gradient by the bond.
    fn stretch(&self) -> (F, Vec3<F>) {
        let repulsion = F::of(B) * (F::of(SIGMA) * self.inverse_length).powi(4);
        let envelope = F::of(A * EPSILON) * self.fade.exp();
        let energy = (repulsion - F::ONE) * envelope;
        let slope = energy * self.fade_slope() - F::of(4.0) * repulsion * self.inverse_length * envelope;
        (energy, self.direction * slope)
    }

    /// The energy of the angle between two bonds, and its gradient by each.
    fn bend(&self, other: &Self) -> (F, Vec3<F>, Vec3<F>) {
        let cosine = self.direction.dot(other.direction);
        let excess = cosine - F::of(BEST_COSINE);
        let envelope = F::of(LAMBDA * EPSILON) * (F::of(GAMMA) * (self.fade + other.fade)).exp();
        let energy = envelope * excess * excess;
        let by_cosine = F::of(2.0) * envelope * excess;
        (energy, self.gradient(other, cosine, energy, by_cosine), other.gradient(self, cosine, energy, by_cosine))
    }

    fn gradient(&self, other: &Self, cosine: F, energy: F, by_cosine: F) -> Vec3<F> {
        let across = by_cosine * self.inverse_length;
        let along = energy * F::of(GAMMA) * self.fade_slope() - across * cosine;
        self.direction * along + other.direction * across
    }
}

/// Returns the atom's share of the energy and of the virial.
#[kernel]
fn forces<R: Real, F: Real>(atom: &mut Atom<R>, #[near] mut near: NearMut<Vec3<R>, (), R>) -> (f64, f64) {
    let mut force = Vec3::<F>::ZERO;
    let mut energy = F::ZERO;
    let mut virial = F::ZERO;
    while near.advance() {
        let first = Bond::new(near.separation().cast::<F>());
        // The neighbour takes the other half of the pair in its own call.
        let (of_pair, gradient) = first.stretch();
        energy += F::of(0.5) * of_pair;
        virial -= F::of(0.5) * gradient.dot(near.separation().cast());
        force -= gradient;

        let mut later = near;
        while later.advance() {
            let second = Bond::new(later.separation().cast::<F>());
            let (of_angle, on_first, on_second) = first.bend(&second);
            energy += of_angle;
            virial -= on_first.dot(near.separation().cast()) + on_second.dot(later.separation().cast());
            force -= on_first + on_second;
            near.add(on_first.cast());
            later.add(on_second.cast());
        }
    }
    atom.f = force.cast();
    (energy.to_f64(), virial.to_f64())
}

#[kernel]
fn leap<R: Real>(atom: &mut Atom<R>, dt: R) {
    atom.leap(atom.f, dt);
}

/// It finds its forces in `F`.
struct StillingerWeber<F>(PhantomData<F>);

impl<R: Real, F: Real> Potential<R> for StillingerWeber<F> {
    fn evaluate(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors) -> Result<(f64, f64)> {
        atoms.for_each_near_mut(near, (), forces::<R, F>(), Atom::F)
    }

    fn step(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors, dt: R) -> Result<()> {
        self.evaluate(atoms, near)?;
        atoms.for_each(leap(dt))
    }
}

fn simulate_in<R: Real, F: Real>(run: Run<'_>, report: &mut Report) -> Result<()> {
    let atoms = run.atoms::<R>()?;
    run.simulate(atoms, &StillingerWeber::<F>(PhantomData), report)
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let silicon = Material {
        name: "Stillinger-Weber silicon".into(),
        mass: 28.06,
        cutoff: CUTOFF,
        dt: 0.001,
        basis: &[[0.0; 3], [0.25; 3]],
        spacing: 5.431,
        temperature: 1000.0,
    };
    let run = Run::new(context, &arguments.flags, silicon)?;
    match run.precision() {
        Precision::F64 => simulate_in::<f64, f64>(run, report),
        Precision::Mixed => simulate_in::<f64, f32>(run, report),
        Precision::F32 => simulate_in::<f32, f32>(run, report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.flags.run.options, simulate)
}
