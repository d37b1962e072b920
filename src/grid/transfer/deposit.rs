//! From particles to a grid. Each share is cut off 60 bits below the largest value, and the shares are added as
//! integers, so their order cannot matter.

use super::Scheme;
use super::weights::Spread;
use crate::backend::{Side, Work};
use crate::error::require;
use crate::grid::{Field, Grid, Mesh};
use crate::parallel::{LIMB_BITS, exponent_above, powers_of_two};
use crate::storage::SubColumn;
use crate::{
    Aggregate, Atomic, HasProperty, Max, Merge, Min, Particle, Particles, Planar, Property, Real, Result, VecN, View,
    kernel,
};

const OPERATION: &str = "`deposit`";
const LIMB: f64 = (1 << LIMB_BITS) as f64;

/// The largest value, and the lowest id whose value is not finite.
#[kernel(index)]
fn survey<S: Real>(row: usize, values: &View<S>, ids: &View<u64>) -> (Max<f64>, Min<u64>) {
    (Max(values.at(row).to_f64().abs()), Min(if values.at(row).is_finite() { u64::MAX } else { ids.at(row) }))
}

/// The high limbs of all points come before the low ones.
#[kernel(index)]
fn add_shares<R: Real, S: Real, const D: usize>(
    row: usize,
    spread: &Spread<D>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    factors: [f64; 2],
    sums: &Atomic<i64>,
) {
    let (cloud, value) = (spread.cloud(positions.at(row)), values.at(row).to_f64() * factors[0] * factors[1]);
    for number in 0..spread.points() {
        let (point, weight, _) = spread.point(&cloud, number);
        let high = (weight * value).round_ties_even();
        sums.add(point, high as i64);
        sums.add(sums.len() / 2 + point, ((weight * value - high) * LIMB).round_ties_even() as i64);
    }
}

#[kernel(index)]
fn round_sum<S: Real>(row: usize, sums: &View<[i64; 2]>, factors: [f64; 2]) -> S {
    let [high, low] = sums.at(row);
    let carry = (low + (1 << (LIMB_BITS - 1))) >> LIMB_BITS;
    S::of(((high + carry) as f64 + (low - (carry << LIMB_BITS)) as f64 / LIMB) * factors[0] * factors[1])
}

#[kernel(index)]
fn clear_sum(_: usize) -> [i64; 2] {
    [0; 2]
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: sets a property of each point to the weighted sum of a property of the particles around it. Both have
    /// one type, made of floats. Particles migrate as for [`interpolate`](Self::interpolate).
    ///
    /// The sums have the same bits on every run, and for any threads, ranks and back end. Each share is exact to 1e-18 of
    /// the largest value of any particle. A share beyond an open axis is dropped, and one beyond a mirror is reflected.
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
        let spread = self.meet(scheme, particles, 0, [M, N])?;
        let (field, set) = (&mut *self.field, &mut particles.set);
        let (context, mesh, len): (_, Mesh<D>, _) = (field.context.clone(), field.mesh, set.store.table.len());
        let ready =
            set.store.table.read(Side::Device, 1 << N | 1 << set.store.columns.position | 1 << set.store.columns.id);
        let new = || Field::new::<[i64; 2]>(&context, mesh, field.decomposition.clone()).map(Box::new);
        // An error leaves no sums behind, so none that are not zero.
        let mut sums =
            context.comm.share_fate(OPERATION, ready.and_then(|()| field.sums.take().map_or_else(new, Ok)))?;
        let rows = 0..field.block.rows;
        for first_scalar in 0..T::BYTES / T::Scalar::BYTES {
            let (values, positions) = (
                set.store.table.view::<T::Scalar>(SubColumn { column: N, first_scalar }),
                set.store.table.view(set.store.columns.position),
            );
            let surveyed = context.device.run(len, survey(&values, &set.store.table.view(set.store.columns.id)));
            let (Max(largest), Min(id)) = context.comm.agree(OPERATION, surveyed)?;
            require!(id == u64::MAX, "property `{}` of particle {id} is not finite", P::PROPERTIES[N].name);
            let (above, limbs) = (exponent_above(largest.max(0.0)), sums.table.atomic::<i64, 2>(0));
            let add = add_shares::<R, _, D>(&spread, &positions, &values, powers_of_two(LIMB_BITS - above), &limbs);
            let added = context.device.run(Work::heavy(len), add);
            sums.put_halo(OPERATION, Merge::Add, 1, added)?;
            field.table.launch(0, 1 << M, rows.clone(), |table| {
                let points = table.target::<T::Scalar>(SubColumn { column: M, first_scalar }, rows.clone());
                points.fill(round_sum(&sums.table.view(0), powers_of_two(above - LIMB_BITS)))
            })?;
            sums.table.target(0, rows.clone()).fill(clear_sum())?;
        }
        field.sums = Some(sums);
        Ok(())
    }
}
