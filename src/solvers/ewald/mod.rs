//! Coulomb's law in a periodic box, by the smooth particle-mesh Ewald method of Essmann and others (1995).
//!
//! The charges are deposited with B-splines, their spectrum is multiplied by that of a smoothed `1 / r`, and the field is the
//! gradient of the same splines. `influence` has that product, `screening` what is left for pairs, and `tuning` chooses the mesh.

mod influence;
mod screening;
mod tuning;

pub use screening::Screening;

use super::bad_input;
use corpuscle::fourier::{Fft, fast_length};
use corpuscle::numerics::Mat3;
use corpuscle::support::{Container, HasProperty, Planar};
use corpuscle::{Aggregate, All, Context, Domain, Grid, Mesh, Neighbors, Particle, Particles, Property, Real, Result};
use corpuscle::{Scheme, Tuples, Vec3, Vector, kernel};
use influence::{Influence, convolve_charge, corrections};
use screening::smooth_part;
use serde::{Deserialize, Serialize};
use std::f64::consts::{FRAC_2_SQRT_PI, PI};
use std::fmt;
use std::ops::Add;
use tuning::{Charges, Tuning};

/// A box may grow by this factor beyond what its mesh was chosen for.
const MOST_GROWTH: f64 = 1.03;
/// An edge loses points if it has this many times those that it needs.
const MOST_EXCESS: f64 = 1.25;
/// A note says so if the charges have come to make the errors this many times as large.
const MOST_LOSS_OF_ACCURACY: f64 = 3.0;
/// The halo has room for particles that move half a skin of up to twice this share of the cutoff.
const ROOM_TO_MOVE: f64 = 0.1;
const MOST_POINTS_PER_RANK: f64 = (1_u64 << 31) as f64;

/// The energy of some part of an interaction, and its virial.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tally {
    /// The energy of all particles.
    pub energy: f64,
    /// Minus the derivative of the energy by the strain. Its trace over three times the volume is a pressure.
    pub virial: Mat3,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { energy: self.energy + other.energy, virial: self.virial + other.virial }
    }
}

/// The sum of the charges, of their squares and of their fourth powers, and their number.
#[kernel]
fn moments<F: Real>(charge: &F) -> [f64; 4] {
    let charge = charge.to_f64();
    let square = charge * charge;
    [charge, square, square * square, 1.0]
}

#[kernel(tuple)]
fn take_back_smooth_part<F: Real, const N: usize>(
    r: [Vec3; N],
    #[near] charges: [F; N],
    splitting: f64,
) -> ([Vec3<F>; N], (f64, Mat3)) {
    let mut fields = [Vec3::ZERO; N];
    let mut energy = 0.0;
    let mut virial = Mat3::ZERO;
    for b in 1..N {
        for a in 0..b {
            let along = r[a] - r[b];
            let (potential, force) = smooth_part(along.norm_squared() * splitting * splitting);
            let field = along * (force * splitting * splitting * splitting);
            let product = charges[a].to_f64() * charges[b].to_f64();
            fields[a] -= field * charges[b].to_f64();
            fields[b] += field * charges[a].to_f64();
            energy -= product * potential * splitting;
            virial -= Mat3::outer(along, field * product);
        }
    }
    (fields.map(|field| field.cast::<F>()), (energy, virial))
}

#[derive(Aggregate)]
struct Node<F: Real> {
    value: F,
}

/// What a solver keeps on the device.
struct Workspace<F: Real> {
    grid: Option<Grid<Node<F>, 3>>,
    /// Those for the grid's shape.
    corrections: Vector<[f64; 3]>,
    fft: Fft<F, 3>,
    charges: Vector<F>,
    moments: Vector<[f64; 4]>,
}

impl<F: Real> Workspace<F> {
    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            grid: None,
            corrections: Vector::new(context),
            fft: Fft::new(),
            charges: Vector::new(context),
            moments: Vector::zeros(context, 1)?,
        })
    }

    /// Returns the net charge, and what the errors depend on.
    ///
    /// Collective.
    fn survey<A, R: Real, const Q: usize>(
        &mut self,
        particles: &mut Particles<A>,
        charge: Property<A, Q>,
    ) -> Result<(f64, Charges)>
    where
        A: Particle<Position = Vec3<R>> + HasProperty<Q, Value = F>,
    {
        let domain = particles.domain();
        if let Some(axis) = domain.periodic_axes().iter().position(|&is_periodic| !is_periodic) {
            return bad_input(format!("axis {axis} of the box is open, and an Ewald sum needs a periodic one"));
        }
        particles.copy_to(charge, &mut self.charges)?;
        particles.context().all_reduce_into(&mut self.charges, moments(), &mut self.moments, 0)?;
        let [net, sum_of_squares, sum_of_fourth_powers, count] = self.moments.get(0)?;
        if !sum_of_squares.is_finite() {
            return bad_input("a charge is not finite");
        }
        Ok((net, Charges { count: count.max(1.0), volume: domain.volume(), sum_of_squares, sum_of_fourth_powers }))
    }
}

/// The long-range part of Coulomb's law in a periodic box, by smooth particle-mesh Ewald. Its mesh is in the precision `F`.
///
/// Two unit charges have the energy `1 / r`, so multiply all results by the constant of your units. The box may be tilted, and
/// may change. To go on from a checkpoint with the same bits, store the solver there as a state.
///
/// ```
/// use corpuscle::solvers::{Ewald, Screening};
/// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec3, kernel};
///
/// #[derive(Aggregate)]
/// struct Ion { #[position] x: Vec3, charge: f64, field: Vec3 }
///
/// #[kernel(pair, symmetric)]
/// fn pair_energy(r: Vec3, (a, b): (&Ion, &Ion), screening: &Screening) -> f64 {
///     a.charge * b.charge * screening.energy(r.norm_squared())
/// }
///
/// // Caesium chloride.
/// let mut ions = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 3], [1.0; 3]))?;
/// for (x, charge) in [(0.0, 1.0), (0.5, -1.0)] {
///     ions.push(Ion { x: Vec3::splat(x), charge, field: Vec3::ZERO })?;
/// }
/// let mut near = Neighbors::within(2.0);
/// let mut ewald = Ewald::new(&mut ions, Ion::CHARGE, &near, 1e-5)?;
/// let of_pairs = ions.reduce_pairs(&mut near, pair_energy(&ewald.screening()))?;
/// let of_mesh = ewald.solve(&mut ions, Ion::CHARGE, Ion::FIELD)?.energy;
/// let madelung = -(of_pairs + of_mesh) * 0.75_f64.sqrt();
/// assert!((madelung - 1.762675).abs() < 1e-4);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Deserialize, Serialize)]
#[serde(bound = "")]
#[doc(alias = "pme", alias = "pppm", alias = "coulomb")]
pub struct Ewald<F: Real = f64> {
    // Users' checkpoints have these fields and those of `Tuning`, by name.
    cutoff: f64,
    tuning: Tuning,
    /// The `strength` of the charges that it was tuned for, or that the last note was about.
    strength: f64,
    shape: [usize; 3],
    #[serde(skip)]
    workspace: Option<Workspace<F>>,
}

impl<F: Real + Planar<Scalar = F>> Ewald<F> {
    /// Chooses the splitting and the mesh for these charges, their box and the cutoff of the search that finds their pairs.
    ///
    /// The `accuracy` is the error of the force on a particle, as a root mean square, in units of the force between two unit
    /// charges at a distance of 1. That is what LAMMPS takes. If the charges do not add up to zero, a note says so, and a
    /// uniform background cancels them.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if an axis is open, if a charge is not finite or all are zero, if the cutoff or the accuracy is not positive, or if the mesh
    /// would have over 2^31 points on a rank.
    pub fn new<A, R: Real, const Q: usize, const LISTED: bool>(
        particles: &mut Particles<A>,
        charge: Property<A, Q>,
        neighbors: &Neighbors<LISTED>,
        accuracy: f64,
    ) -> Result<Self>
    where
        A: Particle<Position = Vec3<R>> + HasProperty<Q, Value = F>,
    {
        let Some(cutoff) = neighbors.cutoff() else {
            return bad_input("an Ewald sum needs a search with a cutoff, and not one for the nearest");
        };
        if !(cutoff > 0.0 && accuracy > 0.0 && (cutoff + accuracy).is_finite()) {
            return bad_input(format!(
                "the cutoff is {cutoff} and the accuracy {accuracy}: both must be positive and finite"
            ));
        }
        let context = particles.context().clone();
        let mut workspace = Workspace::new(&context)?;
        let (net, charges) = workspace.survey(particles, charge)?;
        if charges.sum_of_squares == 0.0 {
            return bad_input("no particle has a charge: set the charges first, since the mesh is chosen for them");
        }
        if net * net > 1e-10 * charges.sum_of_squares * charges.count && context.rank() == 0 {
            eprintln!("note: the charges add up to {net:.6}: the Ewald sum cancels that with a uniform background");
        }
        let tuning = charges.tune(cutoff, accuracy);
        let mut ewald =
            Self { cutoff, tuning, strength: charges.strength(), shape: [0; 3], workspace: Some(workspace) };
        ewald.refine_for(&context, &particles.domain())?;
        Ok(ewald)
    }

    /// The reciprocal of the length at which pairs are screened: theirs is the energy `erfc(splitting * r) / r`.
    pub fn splitting(&self) -> f64 {
        self.tuning.splitting
    }

    /// The points of the mesh along each edge. They follow the size of the box.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// What a pair kernel takes for the short-range part. Call it once, outside the time loop.
    pub fn screening(&self) -> Screening<F> {
        Screening::new(self.tuning.splitting, self.cutoff)
    }

    /// Chooses the points anew for each edge that has too few, or far too many.
    fn refine_for(&mut self, context: &Context, domain: &Domain) -> Result<()> {
        let needed =
            domain.edges().map(|edge| (edge.norm() / self.tuning.widest_spacing).max(self.tuning.order as f64));
        let points: f64 = needed.iter().product();
        if points > MOST_POINTS_PER_RANK * context.ranks() as f64 {
            return bad_input(format!(
                "this accuracy needs a mesh of {points:.1e} points: ask for less, or take a longer cutoff or more ranks"
            ));
        }
        for (len, needed) in self.shape.iter_mut().zip(needed) {
            let enough = fast_length(needed.ceil() as usize);
            if needed > *len as f64 * MOST_GROWTH || *len as f64 > enough as f64 * MOST_EXCESS {
                *len = enough;
            }
        }
        Ok(())
    }

    /// Sets a property to the long-range part of the electric field, whose product with a particle's charge is a force.
    ///
    /// It returns the long-range part of the energy and the virial, without each charge's energy in its own field. Call it
    /// after the pair loop, which then sees to the migration.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`new`](Self::new) and of [`Grid::deposit`].
    pub fn solve<A, R: Real, const Q: usize, const E: usize>(
        &mut self,
        particles: &mut Particles<A>,
        charge: Property<A, Q>,
        field: Property<A, E>,
    ) -> Result<Tally>
    where
        A: Particle<Position = Vec3<R>> + HasProperty<Q, Value = F> + HasProperty<E, Value = Vec3<F>>,
    {
        let context = particles.context().clone();
        let domain = particles.domain();
        self.refine_for(&context, &domain)?;
        let workspace = match &mut self.workspace {
            Some(workspace) => workspace,
            None => self.workspace.insert(Workspace::new(&context)?),
        };
        let (net, charges) = workspace.survey(particles, charge)?;
        let loss = charges.strength() / self.strength;
        if loss > MOST_LOSS_OF_ACCURACY {
            self.strength = charges.strength();
            if context.rank() == 0 {
                eprintln!(
                    "note: larger or denser charges have made the Ewald sum {loss:.1} times less accurate: make a new solver"
                );
            }
        }

        let Tuning { splitting, order, widest_spacing } = self.tuning;
        let scheme = Scheme::b_spline(order)?;
        workspace.grid.take_if(|grid| grid.mesh().shape() != self.shape);
        let grid = match &mut workspace.grid {
            Some(grid) => grid,
            None => {
                // A mesh is often finer than it need be.
                let room = (ROOM_TO_MOVE * self.cutoff / (0.85 * widest_spacing)).ceil() as usize;
                let mesh = Mesh::new(domain, self.shape).halo(scheme.halo() + room.min(4));
                workspace.corrections.upload(&corrections(self.shape, order))?;
                workspace.grid.insert(Grid::new(&context, mesh)?)
            }
        };
        grid.deform(domain)?;
        let influence = Influence {
            shape: self.shape.map(|len| len as i64),
            width: 0.25 / (splitting * splitting),
            points: self.shape.iter().product::<usize>() as f64,
            volume: charges.volume,
        };
        let value = Node::<F>::VALUE;
        grid.deposit(scheme, particles, charge, value)?;
        let corrections = workspace.corrections.to_kernel(All)?;
        let (energy, virial) =
            workspace.fft.convolve(grid, value, convolve_charge::<F>(&influence, &corrections), value)?;
        grid.interpolate_gradient(scheme, value, particles, field)?;

        let in_own_field = 0.5 * FRAC_2_SQRT_PI * splitting * charges.sum_of_squares;
        let of_background = -2.0 * PI * influence.width * net * net / charges.volume;
        Ok(Tally { energy: energy - in_own_field + of_background, virial: virial + Mat3::IDENTITY * of_background })
    }

    /// Takes out of the field of [`solve`](Self::solve) what the members of each tuple give to one another, and returns the
    /// changes of the energy and the virial. Call it with the tuples that the search is
    /// [`excluding`](corpuscle::Neighbors::excluding).
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Particles::sum_tuples`], and if two tuples have a pair in common, as the angles of a chain do.
    pub fn exclude<A, T: Aggregate, R: Real, const N: usize, const Q: usize, const E: usize>(
        &self,
        particles: &mut Particles<A>,
        tuples: &mut Tuples<T, N>,
        charge: Property<A, Q>,
        field: Property<A, E>,
    ) -> Result<Tally>
    where
        A: Particle<Position = Vec3<R>> + HasProperty<Q, Value = F> + HasProperty<E, Value = Vec3<F>>,
    {
        if let Some(id) = particles.member_of_shared_pair(tuples)? {
            return bad_input(format!(
                "particle {id} is in two tuples with the same partner, whose field would be taken out twice: exclude the \
                 result of `pairs_within`"
            ));
        }
        let kernel = take_back_smooth_part::<F, N>(self.tuning.splitting).reading(charge);
        let (energy, virial) = particles.accumulate_tuples(tuples, kernel, field)?;
        Ok(Tally { energy, virial })
    }
}

impl<F: Real> fmt::Debug for Ewald<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cutoff, tuning, shape, .. } = self;
        let mut fields = formatter.debug_struct("Ewald");
        fields.field("cutoff", cutoff).field("tuning", tuning).field("shape", shape).finish_non_exhaustive()
    }
}
