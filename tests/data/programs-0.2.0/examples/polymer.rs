//! A melt of bead-spring chains, after Kremer and Grest: `cargo run --release --example polymer`
//!
//! Beads repel each other, and FENE springs join them. A Langevin thermostat holds the temperature. The units are reduced.

mod run;

use corpuscle::cli::{self, Report};
use corpuscle::{
    Aggregate, Checkpoint, CheckpointWriter, Context, Digest, Domain, Error, ErrorKind, Neighbors, Particles, Random,
    Reader, Real, Result, Topology, Tuples, Vec3, helper, kernel,
};
use run::{Dynamics, Ending, Precision, RunFlags};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(clap::Parser)]
struct Arguments {
    /// Langevin's, at a temperature of 1 (default: that of the restart, else on)
    #[arg(long)]
    thermostat: Option<Switch>,
    /// An angle has the energy K (1 + cos); without an input, this gives the chains angles (default: that of the restart, else 1.5)
    #[arg(long, value_name = "K")]
    bending: Option<f64>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

const DT: f64 = 0.012;
const CUTOFF: f64 = 1.12;
const SKIN: f64 = 0.4;
const STIFFNESS: f64 = 30.0;
const LONGEST_BOND: f64 = 1.5;
/// The square of the distance at which Lennard-Jones's energy is least.
const SQUARE_OF_MINIMUM: f64 = 1.259_921_049_894_873_2;
const TEMPERATURE: f64 = 1.0;
const DAMPING_TIME: f64 = 10.0;

/// Its velocity is half a step behind its position, and its force is that of its bonds and angles.
#[derive(Aggregate)]
struct Bead<R: Real> {
    #[position]
    x: Vec3<R>,
    v: Vec3<R>,
    f: Vec3<R>,
    mass: R,
}

/// The energy at the square of a distance, and the force over that distance.
#[helper]
fn lennard_jones<F: Real>(square: F) -> (F, F) {
    let inverse = square.recip();
    let sixth = inverse * inverse * inverse;
    (F::of(4.0) * sixth * (sixth - F::ONE), F::of(48.0) * sixth * (sixth - F::of(0.5)) * inverse)
}

#[kernel(pair, antisymmetric)]
fn repel<F: Real>(r: Vec3<F>) -> Vec3<F> {
    r * lennard_jones(r.norm_squared()).1
}

#[kernel(pair, symmetric)]
fn tally_pair(r: Vec3) -> [f64; 2] {
    let (energy, force) = lennard_jones(r.norm_squared());
    [energy - lennard_jones(CUTOFF * CUTOFF).0, force * r.norm_squared()]
}

/// The share of a bond's reach that is left, and its force over its length.
#[helper]
fn fene<F: Real>(square: F, ids: [u64; 2]) -> (F, F) {
    let slack = F::ONE - square * F::of(1.0 / (LONGEST_BOND * LONGEST_BOND));
    assert!(slack > F::ZERO, "the bond of the beads {} and {} has snapped", ids[0], ids[1]);
    let repulsion = if square < F::of(SQUARE_OF_MINIMUM) { lennard_jones(square).1 } else { F::ZERO };
    (slack, repulsion - F::of(STIFFNESS) / slack)
}

#[kernel(tuple)]
fn stretch<R: Real, F: Real>(r: [Vec3<F>; 2], #[id] ids: [u64; 2]) -> [Vec3<R>; 2] {
    let along = r[0] - r[1];
    let force = (along * fene(along.norm_squared(), ids).1).cast::<R>();
    [force, -force]
}

#[kernel(tuple)]
fn tally_bond(r: [Vec3; 2], #[id] ids: [u64; 2]) -> [f64; 2] {
    let square = (r[0] - r[1]).norm_squared();
    let (slack, force) = fene(square, ids);
    let repulsion = if square < SQUARE_OF_MINIMUM { lennard_jones(square).0 + 1.0 } else { 0.0 };
    [repulsion - 0.5 * STIFFNESS * LONGEST_BOND * LONGEST_BOND * slack.ln(), force * square]
}

#[kernel(tuple)]
fn bend<R: Real, F: Real>(r: [Vec3<F>; 3], bending: F) -> [Vec3<R>; 3] {
    let back = r[0] - r[1];
    let ahead = r[2] - r[1];
    let overlap = back.dot(ahead);
    let strength = bending / (back.norm_squared() * ahead.norm_squared()).sqrt();
    let on_first = (back * (overlap / back.norm_squared()) - ahead) * strength;
    let on_last = (ahead * (overlap / ahead.norm_squared()) - back) * strength;
    [on_first.cast(), -(on_first + on_last).cast::<R>(), on_last.cast()]
}

/// An angle stays as it is if the box swells, so it adds nothing to the pressure.
#[kernel(tuple)]
fn angle_energy(r: [Vec3; 3], bending: f64) -> f64 {
    bending * (1.0 + (r[0] - r[1]).normalized().dot((r[2] - r[1]).normalized()))
}

/// Friction, and noise of the variance that balances it. Only the variance matters, so uniform noise will do.
#[helper]
fn langevin<R: Real>(bead: &Bead<R>, id: u64, step: u64) -> Vec3<R> {
    let mut random = Random::new(2, id, step);
    let noise = Vec3::new(random.uniform(), random.uniform(), random.uniform()) - Vec3::splat(0.5);
    let friction = bead.mass * R::of(1.0 / DAMPING_TIME);
    noise.cast::<R>() * (friction * R::of(24.0 * TEMPERATURE / DT)).sqrt() - bead.v * friction
}

/// With a step's number, the thermostat is on.
#[kernel]
fn leap<R: Real, F: Real>(bead: &mut Bead<R>, #[sum] of_pairs: Vec3<F>, #[id] id: u64, step: Option<u64>) {
    let mut force = bead.f + of_pairs.cast::<R>();
    if let Some(step) = step {
        force += langevin(bead, id, step);
    }
    bead.v += force * (R::of(DT) / bead.mass);
    bead.x += bead.v * R::of(DT);
}

#[helper]
fn half_kick<R: Real, F: Real>(bead: &Bead<R>, of_pairs: Vec3<F>) -> Vec3<R> {
    (bead.f + of_pairs.cast::<R>()) * (R::of(0.5 * DT) / bead.mass)
}

#[kernel]
fn hold_back<R: Real, F: Real>(bead: &mut Bead<R>, #[sum] of_pairs: Vec3<F>) {
    bead.v -= half_kick(bead, of_pairs);
}

#[kernel]
fn kinetic_energy<R: Real, F: Real>(bead: &Bead<R>, #[sum] of_pairs: Vec3<F>) -> f64 {
    0.5 * bead.mass.to_f64() * (bead.v + half_kick(bead, of_pairs)).cast::<f64>().norm_squared()
}

#[kernel]
fn digest<R: Real>(bead: &Bead<R>, #[id] id: u64) -> Digest {
    Digest::of(id).with(bead.x).with(bead.v)
}

struct Chains<R: Real> {
    beads: Particles<Bead<R>>,
    bonds: Tuples<(), 2>,
    angles: Tuples<(), 3>,
}

impl<R: Real> Chains<R> {
    /// Straight chains on a cubic lattice, at the density of a melt.
    fn on_lattice(context: &Context, has_angles: bool) -> Result<Self> {
        const LENGTH: u64 = 16;
        const SPACING: f64 = 1.058;
        let mut beads = Particles::new(context, Domain::periodic([0.0; 3], [LENGTH as f64 * SPACING; 3]))?;
        let mut bonds = Tuples::new(context);
        let mut angles = Tuples::new(context);
        for site in (context.rank() as u64..LENGTH.pow(3)).step_by(context.ranks()) {
            let id = site + 1;
            let along_chain = site % LENGTH;
            let x = Vec3::from([along_chain, site / LENGTH % LENGTH, site / LENGTH.pow(2)].map(|k| k as f64 * SPACING));
            let mut random = Random::new(1, id, 0);
            let v = Vec3::new(random.normal(), random.normal(), random.normal());
            beads.push_with_id(id, Bead { x: x.cast(), v: v.cast(), f: Vec3::ZERO, mass: R::ONE })?;
            if along_chain >= 1 {
                bonds.push([id - 1, id], ())?;
            }
            if along_chain >= 2 && has_angles {
                angles.push([id - 2, id - 1, id], ())?;
            }
        }
        Ok(Self { beads, bonds, angles })
    }

    fn new(context: &Context, arguments: &Arguments) -> Result<Self> {
        let mut chains = match &arguments.run.input {
            Some(path) => {
                let mut bonds = Tuples::new(context);
                let mut angles = Tuples::new(context);
                let topology = Topology::new().bonds(&mut bonds).angles(&mut angles);
                let beads = Reader::new(path).fallback(Bead::<R>::MASS, 1.0).read_with(context, topology)?;
                Self { beads, bonds, angles }
            }
            None => Self::on_lattice(context, arguments.bending.is_some())?,
        };
        if let Some(&[x, y, z]) = arguments.run.replicate.as_deref() {
            chains.beads.replicate_with([x, y, z], &mut [&mut chains.bonds, &mut chains.angles])?;
        }
        Ok(chains)
    }

    fn load(checkpoint: &Checkpoint) -> Result<Self> {
        Ok(Self {
            beads: checkpoint.load("beads")?,
            bonds: checkpoint.load("bonds")?,
            angles: checkpoint.load("angles")?,
        })
    }
}

/// What a checkpoint has beside the chains.
#[derive(Deserialize, Serialize)]
struct State {
    step: u64,
    precision: Precision,
    thermostat: Switch,
    bending: f64,
}

/// It finds its forces in `F`.
struct Melt<R: Real, F: Real> {
    chains: Chains<R>,
    near: Neighbors,
    /// It is there if there are angles.
    bending: Option<F>,
    state: State,
}

impl<R: Real, F: Real> Melt<R, F> {
    fn find_bonded_forces(&mut self) -> Result<()> {
        let Chains { beads, bonds, angles } = &mut self.chains;
        beads.sum_tuples(bonds, stretch::<R, F>(), Bead::<R>::F)?;
        self.bending.map_or(Ok(()), |bending| beads.accumulate_tuples(angles, bend::<R, F>(bending), Bead::<R>::F))
    }
}

impl<R: Real, F: Real> Dynamics for Melt<R, F> {
    fn step(&mut self) -> Result<u64> {
        let noisy_step = (self.state.thermostat == Switch::On).then_some(self.state.step);
        self.chains.beads.sum_pairs_then(&mut self.near, repel::<F>().mixed(), leap(noisy_step))?;
        // A report may wrap the positions, which rounds them. So the bonds come before it, and it changes no bits.
        self.find_bonded_forces()?;
        self.state.step += 1;
        Ok(self.state.step)
    }

    fn measure(&mut self) -> Result<Value> {
        let Chains { beads, bonds, angles } = &mut self.chains;
        let [of_pairs, virial_of_pairs] = beads.reduce_pairs(&mut self.near, tally_pair().mixed())?;
        let [of_bonds, virial_of_bonds] = beads.reduce_tuples(bonds, tally_bond())?;
        let of_angles = beads.reduce_tuples(angles, angle_energy(self.state.bending))?;
        let potential = of_pairs + of_bonds + of_angles;
        let kinetic = beads.sum_pairs_then(&mut self.near, repel::<F>().mixed(), kinetic_energy())?;
        let count = beads.count()?;
        if !(potential + kinetic).is_finite() {
            let message = format!("the energy is not finite at step {}: beads overlap", self.state.step);
            return Err(Error::new(ErrorKind::Input, message));
        }
        Ok(json!({
            "step": self.state.step,
            "particles": count,
            "temperature": if count > 1 { 2.0 * kinetic / (3 * count - 3) as f64 } else { 0.0 },
            "pressure": (2.0 * kinetic + virial_of_pairs + virial_of_bonds) / (3.0 * beads.domain().volume()),
            "potential_energy": potential,
            "kinetic_energy": kinetic,
        }))
    }

    fn save(&mut self, writer: CheckpointWriter) -> Result<CheckpointWriter> {
        let Chains { beads, bonds, angles } = &mut self.chains;
        writer.add("beads", beads)?.add("bonds", bonds)?.add("angles", angles)?.add_state("run", &self.state)
    }

    fn ending(&mut self) -> Result<Ending> {
        let beads = &mut self.chains.beads;
        Ok(Ending { atoms: beads.count()?, list_builds: self.near.builds(), hash: beads.reduce(digest())? })
    }
}

struct Start<'a> {
    context: &'a Context,
    arguments: &'a Arguments,
    restart: Option<Checkpoint>,
    state: State,
}

impl Start<'_> {
    fn run<R: Real, F: Real>(self, report: &mut Report) -> Result<()> {
        let Self { context, arguments, restart, state } = self;
        let chains = restart.as_ref().map_or_else(|| Chains::<R>::new(context, arguments), Chains::load)?;
        let near = Neighbors::within(CUTOFF).skin(SKIN).excluding(&chains.bonds);
        let bending = (chains.angles.count()? > 0).then(|| F::of(state.bending));
        let mut melt = Melt { chains, near, bending, state };
        if restart.is_none() || arguments.bending.is_some() {
            melt.find_bonded_forces()?;
        }
        if restart.is_none() {
            melt.chains.beads.sum_pairs_then(&mut melt.near, repel::<F>().mixed(), hold_back())?;
        }
        run::run(context, &arguments.run, melt, report)
    }
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let restart = arguments.run.restart.as_ref().map(|folder| Checkpoint::open(context, folder)).transpose()?;
    let mut state = match &restart {
        Some(checkpoint) => checkpoint.state("run")?,
        None => State { step: 0, precision: Precision::F64, thermostat: Switch::On, bending: 1.5 },
    };
    state.precision = arguments.run.precision.unwrap_or(state.precision);
    state.thermostat = arguments.thermostat.unwrap_or(state.thermostat);
    state.bending = arguments.bending.unwrap_or(state.bending);
    if !state.bending.is_finite() {
        return Err(Error::new(ErrorKind::Input, format!("--bending is {}: it must be finite", state.bending)));
    }
    let start = Start { context, arguments, restart, state };
    match start.state.precision {
        Precision::F64 => start.run::<f64, f64>(report),
        Precision::Mixed => start.run::<f64, f32>(report),
        Precision::F32 => start.run::<f32, f32>(report),
    }
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.run.options, simulate)
}
