//! From particles to a grid, with sums that do not depend on the order of their terms.
//!
//! Sums of integers are the same in any order. So the ranks first agree on the largest value of all particles, and then
//! write each share as a fixed-point number of 60 bits below that, in two *limbs* of 30 bits. The limbs are added
//! atomically in a second grid of `i64`s, which have room for the carries. Its halo is then added to the points that it
//! stands for, and the sums are rounded back to floats. Each scalar of a property goes through all of this in turn.

use super::alignment::TransferSettings;
use super::cloud::Spread;
use super::scheme::Scheme;
use crate::backend::{Side, Work};
use crate::error::{Result, require};
use crate::grid::dense::{Field, Grid};
use crate::kernel::aggregate::{Aggregate, HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::math::{Max, Min, Real, VecN};
use crate::parallel::{LIMB_BITS, Merge, exponent_above, powers_of_two};
use crate::particles::{Particles, Store};
use crate::storage::{Atomic, SubColumn, View};
use corpuscle_macros::kernel;

const OPERATION: &str = "`deposit`";
/// What 1 in the high limb is in the low one.
const LIMB: f64 = (1 << LIMB_BITS) as f64;
/// An id that no particle has.
const NO_ID: u64 = u64::MAX;
/// The only column of the grid of sums.
const SUMS: usize = 0;

/// A point of the grid of sums: the high limb, and then the low one.
type Limbs = [i64; 2];

/// Finds the largest magnitude, and the lowest id whose value is not finite.
#[kernel(index)]
fn survey<S: Real>(row: usize, values: &View<S>, ids: &View<u64>) -> (Max<f64>, Min<u64>) {
    let value = values.at(row);
    (Max(value.to_f64().abs()), Min(if value.is_finite() { NO_ID } else { ids.at(row) }))
}

/// The factors bring every value below `LIMB`. In `limbs`, the high ones of all points come before the low ones.
#[kernel(index)]
fn add_shares<R: Real, S: Real, const D: usize>(
    row: usize,
    spread: &Spread<D>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    factors: [f64; 2],
    limbs: &Atomic<i64>,
) {
    let cloud = spread.cloud(positions.at(row));
    let value = values.at(row).to_f64() * factors[0] * factors[1];
    for number in 0..spread.points() {
        let point = spread.point(&cloud, number);
        let share = point.weight * value;
        let high = share.round_ties_even();
        limbs.add(point.row, high as i64);
        limbs.add(limbs.len() / 2 + point.row, ((share - high) * LIMB).round_ties_even() as i64);
    }
}

/// The factors undo those of `add_shares`.
#[kernel(index)]
fn round_sum<S: Real>(row: usize, sums: &View<Limbs>, factors: [f64; 2]) -> S {
    let [high, low] = sums.at(row);
    // Carrying to the nearest leaves the smallest low limb, so that no bits are lost where the two cancel.
    let carry = (low + (1 << (LIMB_BITS - 1))) >> LIMB_BITS;
    let whole = (high + carry) as f64;
    let fraction = (low - (carry << LIMB_BITS)) as f64 / LIMB;
    S::of((whole + fraction) * factors[0] * factors[1])
}

#[kernel(index)]
fn clear_sum(_: usize) -> Limbs {
    [0; 2]
}

impl<const D: usize> Field<D> {
    /// Takes the grid of sums out of the field, or makes one. A deposit puts it back only if it has succeeded, so sums
    /// that are not zero are never used again.
    fn take_deposit_sums(&mut self) -> Result<Box<Self>> {
        match self.deposit_sums.take() {
            Some(sums) => Ok(sums),
            None => Self::new::<Limbs>(&self.context, self.mesh, self.decomposition.clone()).map(Box::new),
        }
    }

    /// The exponent of a power of two that is above the magnitude of one scalar of every particle.
    ///
    /// Collective.
    fn exponent_above_all<S: Real>(&self, particles: &Store, scalar: SubColumn) -> Result<i32> {
        let table = &particles.table;
        let values = table.view::<S>(scalar);
        let local = self.context.device.run(table.len(), survey(&values, &table.view(particles.columns.id)));
        let (Max(largest), Min(id)) = self.context.comm.all_reduce(OPERATION, local)?;
        require!(id == NO_ID, "property `{}` of particle {id} is not finite", table.columns[scalar.column].info.name);
        Ok(exponent_above(largest.max(0.0)))
    }

    /// Deposits one scalar of the particles into one of the grid. The sums are zero before and after.
    ///
    /// Collective.
    fn deposit_scalar<R: Real, S: Real>(
        &mut self,
        spread: &Spread<D>,
        sums: &mut Self,
        particles: &Store,
        from: SubColumn,
        into: SubColumn,
    ) -> Result<()> {
        let exponent = self.exponent_above_all::<S>(particles, from)?;

        let positions = particles.table.view(particles.columns.position);
        let values = particles.table.view::<S>(from);
        let limbs = sums.table.atomic::<i64, 2>(SUMS);
        let add = add_shares::<R, S, D>(spread, &positions, &values, powers_of_two(LIMB_BITS - exponent), &limbs);
        let added = self.context.device.run(Work::heavy(particles.table.len()), add);
        sums.put_halo(OPERATION, Merge::Add, 1 << SUMS, added)?;

        let rows = self.patch.rows;
        self.table.launch(0, 1 << into.column, 0..rows, |table| {
            table
                .target::<S>(into, 0..rows)
                .fill(round_sum(&sums.table.view(SUMS), powers_of_two(exponent - LIMB_BITS)))
        })?;
        sums.table.target(SUMS, 0..rows).fill(clear_sum())
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets a property of each point to the weighted sum of a property of the particles around it. Both have one type,
    /// made of floats. [`Scheme`] has an example.
    ///
    /// The result is a sum, not a density. A share beyond an open axis is dropped, and one beyond a mirror is
    /// reflected. Particles migrate as for [`interpolate`](Self::interpolate).
    ///
    /// The sums have the same bits on every run, and for any threads, ranks and back end. Each share is exact to 1e-18
    /// of the largest value of any particle.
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
        let field = &mut *self.field;
        let transfer = TransferSettings { operation: OPERATION, scheme, grid_column: M, particle_column: N };
        let spread = field.prepare_transfer(transfer, particles, 0)?;

        let store = &mut particles.set.store;
        let ready = store.table.read(Side::Device, 1 << N | 1 << store.columns.position | 1 << store.columns.id);
        let sums = ready.and_then(|()| field.take_deposit_sums());
        let mut sums = field.context.comm.fail_together(OPERATION, sums)?;
        for first_scalar in 0..T::BYTES / T::Scalar::BYTES {
            let from = SubColumn { column: N, first_scalar };
            let into = SubColumn { column: M, first_scalar };
            field.deposit_scalar::<R, T::Scalar>(&spread, &mut sums, store, from, into)?;
        }
        field.deposit_sums = Some(sums);
        Ok(())
    }
}
