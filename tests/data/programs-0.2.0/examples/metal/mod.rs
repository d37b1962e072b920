//! What `eam` and `silicon` share: their flags, their atoms, and a run at constant energy.
//!
//! The units are LAMMPS's `metal`: Angstrom, picosecond, electronvolt, gram per mole, kelvin and bar.

#[path = "../run/mod.rs"]
mod run;

pub use run::Precision;

use corpuscle::cli::Report;
use corpuscle::{
    Aggregate, Checkpoint, CheckpointWriter, Context, Digest, Domain, Error, ErrorKind, Lattice, Neighbors, Particles,
    Random, Reader, Real, Result, Shape, Vec3, helper, kernel,
};
use run::{Dynamics, Ending, RunFlags};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const BOLTZMANN: f64 = 8.617343e-5;
/// A mass times the square of a speed, in electronvolts.
const MASS_UNIT: f64 = 1.0364269e-4;
/// An energy in a volume, in bars.
const PRESSURE_UNIT: f64 = 1.6021765e6;
const SKIN: f64 = 1.0;

#[derive(clap::Args)]
pub struct Flags {
    /// Without an input, which is a LAMMPS data file or extended XYZ: the cells along each edge of a hot crystal
    #[arg(long, default_value_t = 8, conflicts_with_all = ["input", "restart"], value_parser = clap::value_parser!(u32).range(1..))]
    cells: u32,
    #[command(flatten)]
    pub run: RunFlags,
}

/// Its velocity is half a step behind its position.
#[derive(Aggregate)]
pub struct Atom<R: Real> {
    #[position]
    pub x: Vec3<R>,
    pub v: Vec3<R>,
    pub f: Vec3<R>,
    pub mass: R,
    /// A value that a potential passes from one loop over the neighbours to the next.
    pub site: R,
}

/// All of a model but its forces.
pub struct Material {
    /// It tells one potential from another at a restart.
    pub name: String,
    /// That of an atom for which the input has none.
    pub mass: f64,
    pub cutoff: f64,
    pub dt: f64,
    /// The crystal has a face-centred lattice through each of these points, in units of its spacing.
    pub basis: &'static [[f64; 3]],
    pub spacing: f64,
    pub temperature: f64,
}

pub trait Potential<R: Real> {
    /// Sets the force on each atom, and returns the potential energy and the virial.
    fn evaluate(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors) -> Result<(f64, f64)>;

    /// Finds the forces, and has each atom `leap`.
    fn step(&self, atoms: &mut Particles<Atom<R>>, near: &mut Neighbors, dt: R) -> Result<()>;
}

#[helper]
impl<R: Real> Atom<R> {
    fn kick(&self, force: Vec3<R>, dt: R) -> Vec3<R> {
        force * (dt / (self.mass * R::of(MASS_UNIT)))
    }

    pub fn leap(&mut self, force: Vec3<R>, dt: R) {
        self.v += self.kick(force, dt);
        self.x += self.v * dt;
    }
}

#[kernel]
fn stir<R: Real>(atom: &mut Atom<R>, #[id] id: u64, mass: f64) {
    let mut random = Random::new(1, id, 0);
    atom.v = Vec3::new(random.normal(), random.normal(), random.normal()).cast();
    atom.mass = R::of(mass);
}

/// The sums of the velocities, and of their squares.
#[kernel]
fn moments<R: Real>(atom: &Atom<R>) -> (Vec3, f64) {
    (atom.v.cast(), atom.v.cast::<f64>().norm_squared())
}

#[kernel]
fn rescale<R: Real>(atom: &mut Atom<R>, mean: Vec3, factor: f64) {
    atom.v = ((atom.v.cast() - mean) * factor).cast();
}

#[kernel]
fn hold_back<R: Real>(atom: &mut Atom<R>, #[id] id: u64, half_dt: R) {
    assert!(atom.mass > R::ZERO, "atom {id} needs a positive mass");
    atom.v -= atom.kick(atom.f, half_dt);
}

#[kernel]
fn kinetic_energy<R: Real>(atom: &Atom<R>, half_dt: R) -> f64 {
    let v = (atom.v + atom.kick(atom.f, half_dt)).cast::<f64>();
    0.5 * MASS_UNIT * atom.mass.to_f64() * v.norm_squared()
}

#[kernel]
fn digest<R: Real>(atom: &Atom<R>, #[id] id: u64) -> Digest {
    Digest::of(id).with(atom.x).with(atom.v)
}

/// The motion of the centre of mass takes three degrees of freedom.
fn temperature(kinetic_energy: f64, atoms: u64) -> f64 {
    if atoms > 1 { 2.0 * kinetic_energy / ((3 * atoms - 3) as f64 * BOLTZMANN) } else { 0.0 }
}

fn crystal<R: Real>(context: &Context, material: &Material, cells: u32) -> Result<Particles<Atom<R>>> {
    let side = f64::from(cells) * material.spacing;
    let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [side; 3]))?;
    let mut count = 0;
    for &point in material.basis {
        let lattice = Lattice::face_centered(material.spacing).through(Vec3::from(point) * material.spacing);
        count += atoms.fill(lattice, Shape::everywhere(), stir(material.mass))?;
    }
    let (sum, squares) = atoms.reduce(moments())?;
    let mean = sum / count as f64;
    let at_rest = temperature(0.5 * MASS_UNIT * material.mass * (squares - sum.dot(mean)), count);
    atoms.for_each(rescale(mean, (material.temperature / at_rest).sqrt()))?;
    Ok(atoms)
}

/// What a checkpoint has beside the atoms.
#[derive(Deserialize, Serialize)]
struct State {
    step: u64,
    precision: Precision,
    material: String,
}

pub struct Run<'a> {
    context: &'a Context,
    flags: &'a RunFlags,
    cells: u32,
    material: Material,
    restart: Option<Checkpoint>,
    state: State,
}

impl<'a> Run<'a> {
    pub fn new(context: &'a Context, flags: &'a Flags, material: Material) -> Result<Self> {
        let Flags { cells, run: flags } = flags;
        let restart = flags.restart.as_ref().map(|folder| Checkpoint::open(context, folder)).transpose()?;
        let mut state = match &restart {
            Some(checkpoint) => checkpoint.state("run")?,
            None => State { step: 0, precision: Precision::F64, material: material.name.clone() },
        };
        if state.material != material.name {
            let message = format!("the checkpoint is of {}, and this run has {}", state.material, material.name);
            return Err(Error::new(ErrorKind::Input, message));
        }
        state.precision = flags.precision.unwrap_or(state.precision);
        Ok(Self { context, flags, cells: *cells, material, restart, state })
    }

    pub fn precision(&self) -> Precision {
        self.state.precision
    }

    /// Those of the checkpoint, the input or the crystal.
    pub fn atoms<R: Real>(&self) -> Result<Particles<Atom<R>>> {
        let mut atoms = match (&self.restart, &self.flags.input) {
            (Some(checkpoint), _) => checkpoint.load("atoms")?,
            (None, Some(path)) => Reader::new(path).fallback(Atom::<R>::MASS, self.material.mass).read(self.context)?,
            (None, None) => crystal(self.context, &self.material, self.cells)?,
        };
        if let Some(&[x, y, z]) = self.flags.replicate.as_deref() {
            atoms.replicate([x, y, z])?;
        }
        Ok(atoms)
    }

    pub fn simulate<R: Real>(
        self,
        mut atoms: Particles<Atom<R>>,
        potential: &impl Potential<R>,
        report: &mut Report,
    ) -> Result<()> {
        let dt = self.material.dt;
        let mut near = Neighbors::within(self.material.cutoff).skin(SKIN);
        if self.restart.is_none() {
            potential.evaluate(&mut atoms, &mut near)?;
            atoms.for_each(hold_back(R::of(0.5 * dt)))?;
        }
        run::run(self.context, self.flags, Metal { atoms, near, potential, dt, state: self.state }, report)
    }
}

struct Metal<'a, R: Real, P> {
    atoms: Particles<Atom<R>>,
    near: Neighbors,
    potential: &'a P,
    dt: f64,
    state: State,
}

impl<R: Real, P: Potential<R>> Dynamics for Metal<'_, R, P> {
    fn step(&mut self) -> Result<u64> {
        self.potential.step(&mut self.atoms, &mut self.near, R::of(self.dt))?;
        self.state.step += 1;
        Ok(self.state.step)
    }

    fn measure(&mut self) -> Result<Value> {
        let atoms = &mut self.atoms;
        let (potential_energy, virial) = self.potential.evaluate(atoms, &mut self.near)?;
        let kinetic = atoms.reduce(kinetic_energy(R::of(0.5 * self.dt)))?;
        let count = atoms.count()?;
        if !(potential_energy + kinetic).is_finite() {
            let message = format!("the energy is not finite at step {}: atoms overlap", self.state.step);
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(json!({
            "step": self.state.step,
            "particles": count,
            "temperature": temperature(kinetic, count),
            "pressure": PRESSURE_UNIT * (2.0 * kinetic + virial) / (3.0 * atoms.domain().volume()),
            "potential_energy": potential_energy,
            "kinetic_energy": kinetic,
        }))
    }

    fn save(&mut self, writer: CheckpointWriter) -> Result<CheckpointWriter> {
        writer.add("atoms", &mut self.atoms)?.add_state("run", &self.state)
    }

    fn ending(&mut self) -> Result<Ending> {
        Ok(Ending { atoms: self.atoms.count()?, list_builds: self.near.builds(), hash: self.atoms.reduce(digest())? })
    }
}
