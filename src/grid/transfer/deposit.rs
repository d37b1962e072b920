//! From particles to a grid. Each share is cut off 60 bits below the largest value, and the shares are added as
//! integers, so their order cannot matter.

use super::Scheme;
use super::weights::Spread;
use crate::backend::{Side, Work};
use crate::error::require;
use crate::grid::{Field, Grid, Mesh};
use crate::kernel::raw::Raw;
use crate::parallel::{LIMB_BITS, exponent_above, powers_of_two};
use crate::{
    Aggregate, AtomicNumber, HasProperty, Max, Merge, Min, Particle, Particles, Planar, Property, Real, Result, VecN,
    kernel,
};

const OPERATION: &str = "`deposit`";
const LIMB: f64 = (1 << LIMB_BITS) as f64;

/// The largest value, and the lowest id whose value is not finite.
#[kernel(index)]
unsafe fn survey<S: Real>(row: usize, values: Raw<S>, ids: Raw<u64>) -> (Max<f64>, Min<u64>) {
    (Max(values.get(row).to_f64().abs()), Min(if values.get(row).is_finite() { u64::MAX } else { ids.get(row) }))
}

#[kernel(index)]
unsafe fn add_shares<R: Real, S: Real, const D: usize>(
    row: usize,
    spread: &Spread<D>,
    positions: Raw<VecN<R, D>>,
    values: Raw<S>,
    factors: [f64; 2],
    sums: Raw<i64>,
) {
    let (cloud, value) = (spread.cloud(positions.get(row)), values.get(row).to_f64() * factors[0] * factors[1]);
    for number in 0..spread.points() {
        let (point, weight, _) = spread.point(&cloud, number);
        let high = (weight * value).round_ties_even();
        i64::fetch_add(sums, point, high as i64);
        i64::fetch_add(sums.plane(1), point, ((weight * value - high) * LIMB).round_ties_even() as i64);
    }
}

/// It leaves the sums at zero for the next deposit.
#[kernel(index)]
unsafe fn take_sums<S: Real>(row: usize, sums: Raw<[i64; 2]>, factors: [f64; 2], values: Raw<S>) {
    let [high, low] = sums.get(row);
    let carry = (low + (1 << (LIMB_BITS - 1))) >> LIMB_BITS;
    values.set(
        row,
        S::of(((high + carry) as f64 + (low - (carry << LIMB_BITS)) as f64 / LIMB) * factors[0] * factors[1]),
    );
    sums.set(row, [0; 2]);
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
        let spread = self.meet(scheme, particles, 0)?;
        let (field, set) = (&mut *self.field, &mut particles.set);
        let (context, mesh, len): (_, Mesh<D>, _) = (field.context.clone(), field.mesh, set.table.len());
        let ready = set.table.read(Side::Device, 1 << N | set.position_mask() | 1 << set.id_column());
        let new = || Field::new::<[i64; 2]>(&context, mesh, field.decomposition.clone()).map(Box::new);
        // An error leaves no sums behind, so none that are not zero.
        let mut sums =
            context.comm.share_fate(OPERATION, ready.and_then(|()| field.sums.take().map_or_else(new, Ok)))?;
        let rows = 0..field.block.rows;
        for plane in 0..T::BYTES / T::Scalar::BYTES {
            let (values, positions) = (set.table.raw::<T::Scalar>(N).plane(plane), set.table.raw(set.position));
            // SAFETY: the columns are current. Every cloud lies within the halo, and both fields have the same rows.
            unsafe {
                let (Max(largest), Min(id)) = context
                    .comm
                    .agree(OPERATION, context.device.run(len, survey(values, set.table.raw(set.id_column()))))?;
                require!(id == u64::MAX, "property `{}` of particle {id} is not finite", P::PROPERTIES[N].name);
                let above = exponent_above(largest.max(0.0));
                let add = add_shares::<R, _, D>(
                    &spread,
                    positions,
                    values,
                    powers_of_two(LIMB_BITS - above),
                    sums.table.raw(0),
                );
                let added = context.device.run(Work::heavy(len), add);
                sums.put_halo(OPERATION, Merge::Add, 1, added)?;
                field.table.launch(0, 1 << M, rows.clone(), |table| {
                    let target = table.raw::<T::Scalar>(M).plane(plane);
                    context
                        .device
                        .run(rows.len(), take_sums(sums.table.raw(0), powers_of_two(above - LIMB_BITS), target))
                })?;
            }
        }
        field.sums = Some(sums);
        Ok(())
    }
}
