//! Velocity Verlet, with forces from a model that sees the neighbour list as a graph.

use corpuscle::dlpack::{Taken, Tensor, TensorView};
use corpuscle::graph::Edge;
use corpuscle::{
    Aggregate, All, Context, Error, ErrorKind, Merge, Neighbors, Particles, Reader, Result, Side, Vec3, Vector, kernel,
};
use std::path::Path;

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    v: Vec3,
    f: Vec3,
    mass: f64,
    kind: u32,
}

pub trait Model {
    /// The force that this rank's energy puts on each of its atoms and ghosts. The graph has the properties of the edges,
    /// and the `x` and the `kind` of those rows.
    fn forces(&mut self, context: &Context, graph: Vec<Tensor>) -> Result<Taken<Vec3>>;
}

#[kernel]
fn kick(atom: &mut Atom, time: f64) {
    atom.v += atom.f * (time / atom.mass);
}

#[kernel]
fn drift(atom: &mut Atom, time: f64) {
    atom.x += atom.v * time;
}

#[kernel]
fn take_force(atom: &mut Atom, #[index] row: usize, forces: &TensorView<Vec3>) {
    atom.f = forces.get(row);
}

#[kernel]
fn kinetic_energy(atom: &Atom) -> f64 {
    0.5 * atom.mass * atom.v.norm_squared()
}

/// The state of all ranks together. The energies are per atom.
pub struct Thermo {
    pub step: u64,
    pub particles: u64,
    pub edges: usize,
    pub potential_energy: f64,
    pub kinetic_energy: f64,
}

pub struct Dynamics {
    context: Context,
    atoms: Particles<Atom>,
    near: Neighbors,
    edges: Vector<Edge>,
    dt: f64,
    step: u64,
    /// Whether a step has failed half way, so that the positions, velocities and forces are not of one time.
    is_amid_step: bool,
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorKind::Input, message))
}

impl Dynamics {
    pub fn new(context: &Context, path: &Path, near: Neighbors, dt: f64, model: &mut impl Model) -> Result<Self> {
        if !(dt > 0.0 && dt.is_finite()) {
            return refuse(format!("the time step is {dt}: it must be positive and finite"));
        }
        let atoms = Reader::new(path).fallback(Atom::MASS, 1.0).fallback(Atom::KIND, 1.0).read(context)?;
        let edges = Vector::new(context);
        let mut dynamics = Self { context: context.clone(), atoms, near, edges, dt, step: 0, is_amid_step: false };
        dynamics.find_forces(model)?;
        Ok(dynamics)
    }

    pub fn advance(&mut self, model: &mut impl Model) -> Result<()> {
        self.check_last_step()?;
        self.is_amid_step = true;
        self.atoms.for_each(kick(0.5 * self.dt))?;
        self.atoms.for_each(drift(self.dt))?;
        self.find_forces(model)?;
        self.atoms.for_each(kick(0.5 * self.dt))?;
        self.is_amid_step = false;
        self.step += 1;
        Ok(())
    }

    fn find_forces(&mut self, model: &mut impl Model) -> Result<()> {
        let Self { context, atoms, near, edges, .. } = self;
        atoms.list_edges(near, edges)?;
        let forces = atoms.lend_with_ghosts((Atom::X, Atom::KIND), |of_atoms| {
            edges.lend(Side::Device, All, |mut graph| {
                graph.extend(of_atoms);
                model.forces(context, graph)
            })
        })?;
        let rows = atoms.len() + atoms.ghost_count();
        if forces.len() != rows {
            return refuse(format!("the model has given {} forces for {rows} atoms and ghosts", forces.len()));
        }
        let view = forces.to_kernel();
        atoms.for_each(take_force(&view))?;
        atoms.for_each_ghost(take_force(&view))?;
        atoms.ghost_put(Merge::Add, Atom::F)
    }

    /// Takes the potential energy that the model has found on this rank.
    pub fn measure(&mut self, own_energy: f64) -> Result<Thermo> {
        self.check_last_step()?;
        let particles = self.atoms.count()?;
        let (edges, potential) = self.context.all_reduce((self.edges.len(), own_energy))?;
        let kinetic = self.atoms.reduce(kinetic_energy())?;
        if !(potential + kinetic).is_finite() {
            return refuse(format!("the energy is not finite at step {}", self.step));
        }
        let per_atom = |total: f64| total / particles.max(1) as f64;
        let potential_energy = per_atom(potential);
        Ok(Thermo { step: self.step, particles, edges, potential_energy, kinetic_energy: per_atom(kinetic) })
    }

    fn check_last_step(&self) -> Result<()> {
        if self.is_amid_step { refuse("the simulation cannot go on, since its last step has failed") } else { Ok(()) }
    }
}
