//! Rigid water with long-range electrostatics: `cargo run --release --example water`
//!
//! A step is velocity Verlet with SHAKE and RATTLE. The barostat moves whole molecules, and leaves their shape alone.

mod coupling;
mod model;
#[path = "../run/mod.rs"]
mod run;

use corpuscle::cli::{self, Report};
use corpuscle::solvers::Constraints;
use corpuscle::{
    Checkpoint, CheckpointWriter, Context, Digest, Domain, Error, ErrorKind, Random, Real, Result, Vec3, helper, kernel,
};
use coupling::{Barostat, Dilation, Thermostat};
use model::{Atom, BOLTZMANN, DENSITY_UNIT, Float, ForceField, MASS_UNIT, PRESSURE_UNIT, Water, total_force};
use run::{Dynamics, Ending, Precision, RunFlags};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(clap::Parser)]
struct Arguments {
    /// The error of the electric forces, as a share of that between two unit charges 1 A apart (default: that of the restart, else 1e-4)
    #[arg(long)]
    accuracy: Option<f64>,
    /// What is held fixed: the energy, 300 K, or that and 1 atm (default: that of the restart, else nvt)
    #[arg(long)]
    ensemble: Option<Ensemble>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, clap::ValueEnum)]
enum Ensemble {
    Nve,
    Nvt,
    Npt,
}

const DT: f64 = 2.0;
const THERMAL_ENERGY: f64 = 300.0 * BOLTZMANN;
const THERMOSTAT_TIME: f64 = 100.0;
const PRESSURE: f64 = 1.0 / PRESSURE_UNIT;
const BAROSTAT_TIME: f64 = 1000.0;

/// Scales the velocity, and then gives it half a step of the force.
#[kernel]
fn kick<R: Real, F: Real>(atom: &mut Atom<R, F>, factor: f64) {
    atom.v = atom.v * R::of(factor) + atom.force() * (R::of(0.5 * DT / MASS_UNIT) / atom.mass);
}

#[kernel]
fn drift<R: Real, F: Real>(atom: &mut Atom<R, F>) {
    atom.x += atom.v * R::of(DT);
}

/// The mass-weighted mean of a vector of each atom.
#[helper]
fn centre(vectors: [Vec3; 3], masses: [f64; 3]) -> Vec3 {
    (vectors[0] * masses[0] + vectors[1] * masses[1] + vectors[2] * masses[2]) / (masses[0] + masses[1] + masses[2])
}

/// Gives a molecule back the shape that it had before the box was scaled, and slows its centre.
#[kernel(tuple)]
fn move_whole<R: Real>(
    r: [Vec3; 3],
    #[near] atoms: [(Vec3<R>, R); 3],
    of_lengths: f64,
    of_velocities: f64,
) -> [(Vec3<R>, Vec3<R>); 3] {
    let masses = atoms.map(|atom| atom.1.to_f64());
    let middle = centre(r, masses);
    let slowing = centre(atoms.map(|atom| atom.0.cast::<f64>()), masses) * (of_velocities - 1.0);
    r.map(|place| (((place - middle) * (of_lengths.recip() - 1.0)).cast::<R>(), slowing.cast::<R>()))
}

/// The kinetic energy of a molecule's centre, and the part of the virial that only strains the molecule.
#[kernel(tuple)]
fn tally_molecule<R: Real, F: Real>(r: [Vec3; 3], #[near] atoms: [(Vec3<R>, R, Vec3<F>, F, Vec3<F>); 3]) -> [f64; 2] {
    let masses = atoms.map(|atom| atom.1.to_f64());
    let middle = centre(r, masses);
    let velocity = centre(atoms.map(|atom| atom.0.cast::<f64>()), masses);
    let mut within = 0.0;
    for k in 0..3 {
        let (_, _, short_range, charge, field) = atoms[k];
        within += (r[k] - middle).dot(total_force(short_range, charge, field).cast());
    }
    [0.5 * MASS_UNIT * (masses[0] + masses[1] + masses[2]) * velocity.norm_squared(), within]
}

#[kernel]
fn kinetic_energy<R: Real, F: Real>(atom: &Atom<R, F>) -> f64 {
    0.5 * MASS_UNIT * atom.mass.to_f64() * atom.v.cast::<f64>().norm_squared()
}

#[kernel]
fn mass_and_momentum<R: Real, F: Real>(atom: &Atom<R, F>) -> (f64, Vec3) {
    (atom.mass.to_f64(), (atom.v * atom.mass).cast())
}

#[kernel]
fn stir<R: Real, F: Real>(atom: &mut Atom<R, F>, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    atom.v = Vec3::new(random.normal(), random.normal(), random.normal()).cast::<R>() / atom.mass.sqrt();
}

#[kernel]
fn rescale<R: Real, F: Real>(atom: &mut Atom<R, F>, mean: Vec3, factor: f64) {
    atom.v = ((atom.v.cast() - mean) * factor).cast();
}

#[kernel]
fn digest<R: Real, F: Real>(atom: &Atom<R, F>, #[id] id: u64) -> Digest {
    Digest::of(id).with(atom.x).with(atom.v)
}

/// A rigid molecule has six, and the motion of the centre of mass takes three.
fn degrees_of_freedom(molecules: u64) -> f64 {
    (6 * molecules - 3) as f64
}

/// What a run can be told anew at a restart.
#[derive(Deserialize, Serialize)]
struct Settings {
    precision: Precision,
    ensemble: Ensemble,
}

#[derive(Deserialize, Serialize)]
struct State {
    step: u64,
    thermostat: Thermostat,
    barostat: Barostat,
}

struct Simulation<R: Real, F: Real> {
    water: Water<R, F>,
    forces: ForceField<F>,
    constraints: Constraints,
    settings: Settings,
    state: State,
    /// That of the present forces, in a run at constant pressure.
    virial: f64,
}

impl<R: Real, F: Float> Simulation<R, F> {
    fn start(context: &Context, arguments: &Arguments, settings: Settings) -> Result<Self> {
        let flags = &arguments.run;
        let mut water =
            flags.input.as_ref().map_or_else(|| Water::on_lattice(context), |path| Water::read(context, path))?;
        if let Some(&[x, y, z]) = flags.replicate.as_deref() {
            water.atoms.replicate_with([x, y, z], &mut [&mut water.molecules])?;
        }
        let molecules = water.molecules.count()?;
        let state = State {
            step: 0,
            thermostat: Thermostat::new(THERMAL_ENERGY, degrees_of_freedom(molecules), THERMOSTAT_TIME),
            barostat: Barostat::new(PRESSURE, THERMAL_ENERGY, 3.0 * molecules as f64, molecules as f64, BAROSTAT_TIME),
        };
        let forces = ForceField::tuned(&mut water, arguments.accuracy.unwrap_or(1e-4))?;
        let mut simulation = Self { water, forces, constraints: Constraints::new(), settings, state, virial: 0.0 };
        if simulation.water.atoms.reduce(kinetic_energy())? == 0.0 {
            simulation.warm_up()?;
        }
        Ok(simulation)
    }

    fn resume(checkpoint: &Checkpoint, arguments: &Arguments, settings: Settings) -> Result<Self> {
        let mut water = Water { atoms: checkpoint.load("atoms")?, molecules: checkpoint.load("molecules")? };
        let forces = match arguments.accuracy {
            Some(accuracy) => ForceField::tuned(&mut water, accuracy)?,
            None => ForceField::with(checkpoint.state("ewald")?, &water),
        };
        Ok(Self {
            water,
            forces,
            constraints: Constraints::new(),
            settings,
            state: checkpoint.state("run")?,
            virial: 0.0,
        })
    }

    /// Gives the atoms velocities that are rigid, have no momentum, and are at the temperature.
    fn warm_up(&mut self) -> Result<()> {
        self.water.atoms.for_each(stir())?;
        self.rattle()?;
        let Water { atoms, molecules } = &mut self.water;
        let (mass, momentum) = atoms.reduce(mass_and_momentum())?;
        atoms.for_each(rescale(momentum / mass, 1.0))?;
        let wanted = 0.5 * degrees_of_freedom(molecules.count()?) * THERMAL_ENERGY;
        let factor = (wanted / atoms.reduce(kinetic_energy())?).sqrt();
        atoms.for_each(rescale(Vec3::ZERO, factor))
    }

    fn rattle(&mut self) -> Result<()> {
        let Water { atoms, molecules } = &mut self.water;
        self.constraints.rattle(atoms, molecules, (Atom::<R, F>::V, Atom::<R, F>::MASS)).map(drop)
    }

    /// Returns the pressure, and the kinetic energy of the molecules' centres. The constraints take up the rest of both the
    /// kinetic energy and the virial.
    fn pressure(&mut self) -> Result<(f64, f64)> {
        type A<R, F> = Atom<R, F>;
        let Water { atoms, molecules } = &mut self.water;
        let read = (A::<R, F>::V, A::<R, F>::MASS, A::<R, F>::SHORT_RANGE, A::<R, F>::CHARGE, A::<R, F>::FIELD);
        let [of_centres, within] = atoms.reduce_tuples(molecules, tally_molecule::<R, F>().reading(read))?;
        Ok(((2.0 * of_centres + self.virial - within) / (3.0 * atoms.domain().volume()), of_centres))
    }

    fn advance_barostat(&mut self) -> Result<Dilation> {
        let (pressure, of_centres) = self.pressure()?;
        Ok(self.state.barostat.advance(pressure, self.water.atoms.domain().volume(), of_centres, DT))
    }

    fn dilate(&mut self, Dilation { of_lengths, of_velocities }: Dilation) -> Result<()> {
        let Water { atoms, molecules } = &mut self.water;
        let old = atoms.domain();
        atoms.deform(Domain::tilted(old.origin(), old.edges().map(|edge| edge * of_lengths)))?;
        let kernel = move_whole::<R>(of_lengths, of_velocities).reading((Atom::<R, F>::V, Atom::<R, F>::MASS));
        atoms.accumulate_tuples(molecules, kernel, (Atom::<R, F>::X, Atom::<R, F>::V))
    }
}

impl<R: Real, F: Float> Dynamics for Simulation<R, F> {
    fn step(&mut self) -> Result<u64> {
        let ensemble = self.settings.ensemble;
        let dilation = (ensemble == Ensemble::Npt).then(|| self.advance_barostat()).transpose()?;
        let factor = match ensemble {
            Ensemble::Nve => 1.0,
            Ensemble::Nvt | Ensemble::Npt => {
                self.state.thermostat.advance(self.water.atoms.reduce(kinetic_energy())?, DT)
            }
        };
        self.water.atoms.for_each(kick(factor))?;
        dilation.map_or(Ok(()), |dilation| self.dilate(dilation))?;

        let Water { atoms, molecules } = &mut self.water;
        self.constraints.shake(atoms, molecules, (Atom::<R, F>::V, Atom::<R, F>::MASS), DT)?;
        atoms.for_each(drift())?;
        if ensemble == Ensemble::Npt {
            (_, self.virial) = self.forces.find_forces_and_virial(&mut self.water)?;
        } else {
            self.forces.find_forces(&mut self.water)?;
        }
        self.water.atoms.for_each(kick(1.0))?;
        self.rattle()?;
        self.state.step += 1;
        Ok(self.state.step)
    }

    /// It also finds the forces that the first step needs.
    fn measure(&mut self) -> Result<Value> {
        let (long_range, virial) = self.forces.find_forces_and_virial(&mut self.water)?;
        self.virial = virial;
        let potential = long_range + self.forces.energy_of_pairs(&mut self.water)?;
        let (pressure, _) = self.pressure()?;
        let Water { atoms, molecules } = &mut self.water;
        let kinetic = atoms.reduce(kinetic_energy())?;
        if !(potential + kinetic).is_finite() {
            let message = format!("the energy is not finite at step {}: atoms overlap", self.state.step);
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(json!({
            "step": self.state.step,
            "particles": atoms.count()?,
            "temperature": 2.0 * kinetic / (degrees_of_freedom(molecules.count()?) * BOLTZMANN),
            "pressure": PRESSURE_UNIT * pressure,
            "potential_energy": potential,
            "kinetic_energy": kinetic,
            "density": DENSITY_UNIT * atoms.reduce(mass_and_momentum())?.0 / atoms.domain().volume(),
            "constraint_error": self.constraints.max_error(atoms, molecules)?,
        }))
    }

    fn save(&mut self, writer: CheckpointWriter) -> Result<CheckpointWriter> {
        let writer = writer.add("atoms", &mut self.water.atoms)?.add("molecules", &mut self.water.molecules)?;
        writer
            .add_state("settings", &self.settings)?
            .add_state("run", &self.state)?
            .add_state("ewald", &self.forces.ewald)
    }

    fn ending(&mut self) -> Result<Ending> {
        let atoms = &mut self.water.atoms;
        Ok(Ending { atoms: atoms.count()?, list_builds: self.forces.near.builds(), hash: atoms.reduce(digest())? })
    }
}

fn simulate_in<R: Real, F: Float>(
    context: &Context,
    arguments: &Arguments,
    restart: Option<Checkpoint>,
    settings: Settings,
    report: &mut Report,
) -> Result<()> {
    let simulation = match restart {
        Some(checkpoint) => Simulation::<R, F>::resume(&checkpoint, arguments, settings)?,
        None => Simulation::start(context, arguments, settings)?,
    };
    run::run(context, &arguments.run, simulation, report)
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let restart = arguments.run.restart.as_ref().map(|folder| Checkpoint::open(context, folder)).transpose()?;
    let mut settings = match &restart {
        Some(checkpoint) => checkpoint.state("settings")?,
        None => Settings { precision: Precision::F64, ensemble: Ensemble::Nvt },
    };
    settings.precision = arguments.run.precision.unwrap_or(settings.precision);
    settings.ensemble = arguments.ensemble.unwrap_or(settings.ensemble);
    match settings.precision {
        Precision::F64 => simulate_in::<f64, f64>(context, arguments, restart, settings, report),
        Precision::Mixed => simulate_in::<f64, f32>(context, arguments, restart, settings, report),
        Precision::F32 => simulate_in::<f32, f32>(context, arguments, restart, settings, report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.run.options, simulate)
}
