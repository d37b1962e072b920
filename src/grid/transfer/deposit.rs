//! From particles to a grid, with sums that do not depend on the order of their terms.
//!
//! Sums of integers are the same in any order. So the ranks first agree on the largest value of each component among all
//! particles. `shares` then adds up each share as a fixed-point number of 60 bits below that, in two *limbs* of 30 bits.
//! Their `i64`s have room for the carries. The limbs of each component then pass through a second grid, whose halo is
//! added to the points that it stands for, and are rounded back to floats.

use super::alignment::TransferSettings;
use super::load::{Batch, LIMBS, MOST_COMPONENTS, Sources, check_slope};
use super::scheme::Scheme;
use super::shares::add_shares;
use crate::backend::{Plain, Side, Work};
use crate::error::{Result, require};
use crate::grid::dense::{Field, Grid};
use crate::kernel::aggregate::{Aggregate, HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::math::{Max, Min, Real, VecN};
use crate::parallel::fixed_point::{Limbs, join};
use crate::parallel::{LIMB_BITS, Merge, exponent_above, powers_of_two};
use crate::particles::{Particles, Store};
use crate::storage::{Buffer, SubColumn, View};
use corpuscle_macros::kernel;

const OPERATION: &str = "`deposit`";
/// An id that no particle has.
const NO_ID: u64 = u64::MAX;
/// The only column of the grid of sums.
const SUMS: usize = 0;

/// The memory that a grid keeps for its deposits.
pub(in crate::grid) struct DepositScratch<const D: usize> {
    /// The limbs of a batch of components, as `add_shares` leaves them.
    limbs: Buffer<i64>,
    /// Those of one component.
    sums: Field<D>,
}

/// Finds a bound on the shares of each component, and the lowest id whose value is not finite.
#[kernel(index)]
fn survey<S: Real, const D: usize, const HAS_SLOPE: bool>(
    row: usize,
    batch: &Batch<D>,
    values: &View<S>,
    slopes: &View<S>,
    ids: &View<u64>,
) -> ([Max<f64>; MOST_COMPONENTS], Min<u64>) {
    let mut largest = [Max(0.0); MOST_COMPONENTS];
    let mut is_finite = true;
    for component in 0..MOST_COMPONENTS {
        if component < batch.components {
            let bound = batch.load::<S, HAS_SLOPE>(values, slopes, component, row).bound();
            largest[component] = Max(bound);
            is_finite &= bound.is_finite();
        }
    }
    (largest, Min(if is_finite { NO_ID } else { ids.at(row) }))
}

#[kernel(index)]
fn pick_limbs(row: usize, limbs_per_point: usize, component: usize, limbs: &View<i64>) -> Limbs {
    let high = row * limbs_per_point + LIMBS * component;
    [limbs.at(high), limbs.at(high + 1)]
}

/// The factors undo those of `add_shares`.
#[kernel(index)]
fn round_sum<S: Real>(row: usize, sums: &View<Limbs>, factors: [f64; 2]) -> S {
    S::of(join(sums.at(row), LIMB_BITS) * factors[0] * factors[1])
}

/// For each component of a batch, the exponent of a power of two that is above every share. `ready` is how this rank's
/// work has gone so far.
///
/// Collective.
fn exponents_above_all<S: Real, const D: usize, const HAS_SLOPE: bool>(
    particles: &Store,
    sources: Sources,
    batch: &Batch<D>,
    ready: Result<()>,
) -> Result<[i32; MOST_COMPONENTS]> {
    let Store { context, table, columns, .. } = particles;
    let [values, slopes] = sources.columns().map(|column| table.view_of_scalars::<S>(column));
    let ids = table.view(columns.id);
    let survey = survey::<S, D, HAS_SLOPE>(batch, &values, &slopes, &ids);
    let local = ready.and_then(|()| context.device.run_with(Work::from(table.len()), survey, Plain));
    let (largest, Min(id)) = context.comm.all_reduce(OPERATION, local)?;
    require!(id == NO_ID, "property {} of particle {id} is not finite", sources.names(table));
    Ok(largest.map(|Max(magnitude)| exponent_above(magnitude.max(0.0))))
}

impl<const D: usize> Field<D> {
    /// Takes the memory for deposits out of the field, or makes it.
    fn take_deposit_scratch(&mut self) -> Result<Box<DepositScratch<D>>> {
        if let Some(scratch) = self.deposit_scratch.take() {
            return Ok(scratch);
        }
        let sums = Self::new::<Limbs>(&self.context, self.mesh, self.decomposition.clone())?;
        Ok(Box::new(DepositScratch { limbs: Buffer::new(&self.context.device), sums }))
    }

    /// Deposits columns that are made of `S`s.
    ///
    /// Collective.
    fn deposit<P: Particle<Position = VecN<R, D>>, R: Real, S: Real, const HAS_SLOPE: bool>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        sources: Sources,
        grid_column: usize,
    ) -> Result<()> {
        let [value, slope] = sources.columns();
        let particle_columns = 1 << value | 1 << slope;
        let transfer = TransferSettings { operation: sources.operation(), scheme, grid_column, particle_columns };
        self.prepare_transfer(transfer, particles, 0)?;
        self.deposit_in_batches::<R, S, HAS_SLOPE>(transfer, &mut particles.set.store, sources)
    }

    /// Collective.
    fn deposit_in_batches<R: Real, S: Real, const HAS_SLOPE: bool>(
        &mut self,
        transfer: TransferSettings,
        particles: &mut Store,
        sources: Sources,
    ) -> Result<()> {
        let read = transfer.particle_columns | 1 << particles.columns.position | 1 << particles.columns.id;
        let scratch = particles.table.read(Side::Device, read).and_then(|()| self.take_deposit_scratch());
        let mut scratch = self.context.comm.fail_together(OPERATION, scratch)?;
        let mut outcome = Ok(());
        for batch in Batch::all_of(self, transfer.grid_column, &particles.table, sources) {
            let exponents = exponents_above_all::<S, D, HAS_SLOPE>(particles, sources, &batch, outcome)?;
            let scales = exponents.map(|exponent| powers_of_two(LIMB_BITS - exponent));
            let limbs = &mut scratch.limbs;
            outcome = add_shares::<R, S, D, HAS_SLOPE>(self, transfer.scheme, particles, sources, batch, scales, limbs);
            for (component, &exponent) in exponents[..batch.components].iter().enumerate() {
                outcome = outcome.and_then(|()| scratch.pick(&batch, component));
                outcome = outcome.and_then(|()| self.faces.reflect_shares(transfer.grid_column, &mut scratch.sums));
                scratch.sums.put_halo(OPERATION, Merge::Add, 1 << SUMS, outcome)?;
                let into = SubColumn { column: transfer.grid_column, first_scalar: batch.first + component };
                outcome = self.round_sums::<S>(&scratch.sums, exponent, into);
            }
        }
        self.deposit_scratch = Some(scratch);
        outcome
    }

    fn round_sums<S: Real>(&mut self, sums: &Self, exponent: i32, into: SubColumn) -> Result<()> {
        let rows = 0..self.patch.rows;
        let sums = sums.table.view(SUMS);
        let round = round_sum(&sums, powers_of_two(exponent - LIMB_BITS));
        self.table.launch(0, 1 << into.column, rows.clone(), |table| table.target::<S>(into, rows).fill(round))
    }
}

impl<const D: usize> DepositScratch<D> {
    /// Gives the grid of sums what this rank's particles have added to one component.
    fn pick(&mut self, batch: &Batch<D>, component: usize) -> Result<()> {
        let rows = 0..self.sums.patch.rows;
        let limbs = self.limbs.view();
        let pick = pick_limbs(batch.limbs_per_point(), component, &limbs);
        self.sums.table.launch(0, 1 << SUMS, rows.clone(), |table| table.target(SUMS, rows).fill(pick))
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets a property of each point to the weighted sum of a property of the particles around it. Both have one type,
    /// made of floats. [`Scheme`] has an example.
    ///
    /// The result is a sum, not a density. A share beyond an open axis is dropped, and one beyond a mirror is
    /// reflected. Where [`set_boundary`](Self::set_boundary) has fixed the property's value on a face, the share is
    /// reflected with the opposite sign, and where it has fixed the gradient, with the same. Particles migrate as for [`interpolate`](Self::interpolate).
    ///
    /// The sums have the same bits on every run, and for any threads, ranks and back end. Each share is exact to 1e-18
    /// of the largest value that any particle has in that component.
    ///
    /// One launch adds up to eight components. For their sums the grid keeps 16 bytes each at every point, and 16 more.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `interpolate`, and if a particle's value is not finite.
    #[doc(alias = "p2m")]
    pub fn deposit<T, P, R: Real, const M: usize, const N: usize>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        _from: Property<P, N>,
        _into: Property<A, M>,
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = T>,
    {
        self.field.deposit::<P, R, T::Scalar, false>(scheme, particles, Sources::Value(N), M)
    }

    /// Does a [`deposit`](Self::deposit) of a value that varies around each particle: a point at `x` gets its weight
    /// times `value + gradient * (x - position)`.
    ///
    /// That is how the affine particle-in-cell method (APIC) and the material point method with moving least squares
    /// bring momentum to the grid. The gradient of a float is a `VecN`, and that of a vector has a row for each component.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::numerics::Mat2;
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Particles, Scheme, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Speck { #[position] x: Vec2, mass: f64, v: Vec2, c: Mat2 }
    /// #[derive(Aggregate)]
    /// struct Node { mass: f64, v: Vec2 }
    ///
    /// #[kernel]
    /// fn divide_by_mass(node: &mut Node) {
    ///     if node.mass > 0.0 { node.v = node.v / node.mass; }
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::periodic([0.0; 2], [8.0; 2]);
    /// let mut specks = Particles::new(&context, domain)?;
    /// let spin = Mat2::new([[0.0, -1.0], [1.0, 0.0]]);
    /// specks.push(Speck { x: Vec2::new(3.3, 4.1), mass: 1.0, v: Vec2::new(2.0, 0.0), c: spin })?;
    /// let mut grid = Grid::new(&context, Mesh::new(domain, [8, 8]).halo(2))?;
    ///
    /// // With a mass of 1, the velocity is the momentum.
    /// let scheme = Scheme::TriangularCloud;
    /// grid.deposit(scheme, &mut specks, Speck::MASS, Node::MASS)?;
    /// grid.deposit_affine(scheme, &mut specks, (Speck::V, Speck::C), Node::V)?;
    /// grid.for_each(divide_by_mass())?;
    /// grid.interpolate_affine(scheme, Node::V, &mut specks, (Speck::V, Speck::C))?;
    /// assert!((specks.get(0)?.c - spin).norm() < 1e-12); // The speck has kept its spin.
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `deposit`.
    #[doc(alias = "p2g", alias = "apic", alias = "mpm")]
    pub fn deposit_affine<T, G, P, R: Real, const M: usize, const N: usize, const S: usize>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        _value_and_gradient: (Property<P, N>, Property<P, S>),
        _into: Property<A, M>,
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        G: Planar<Scalar = T::Scalar>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = T> + HasProperty<S, Value = G>,
    {
        const { check_slope::<T, G, D>() };
        self.field.deposit::<P, R, T::Scalar, true>(scheme, particles, Sources::Affine { value: N, slope: S }, M)
    }

    /// Sets a property of each point to the divergence of what a [`deposit`](Self::deposit) would give, from the exact
    /// gradients of the weights. A vector gives a float, and a matrix gives the divergence of each row.
    ///
    /// So each particle's stress times its volume gives the forces on the points, as in the classic material point
    /// method, and its dipole moment gives minus the charges. It is minus the transpose of
    /// [`interpolate_gradient`](Self::interpolate_gradient).
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `deposit`.
    pub fn deposit_divergence<T, G, P, R: Real, const M: usize, const N: usize>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        _from: Property<P, N>,
        _into: Property<A, M>,
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        G: Planar<Scalar = T::Scalar>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = G>,
    {
        const { check_slope::<T, G, D>() };
        self.field.deposit::<P, R, T::Scalar, true>(scheme, particles, Sources::Divergence(N), M)
    }
}
