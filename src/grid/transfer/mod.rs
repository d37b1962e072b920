//! From particles to a grid, and back.

mod deposit;
mod remesh;
mod weights;

pub use weights::Scheme;

use super::Grid;
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::storage::Mask;
use crate::{Aggregate, HasProperty, Particle, Particles, Planar, Property, Real, Result, VecN, kernel};
use weights::Spread;

#[kernel(index)]
unsafe fn interpolate<R: Real, S: Real, const D: usize>(
    row: usize,
    spread: &Spread<D>,
    positions: Raw<VecN<R, D>>,
    planes: usize,
    from: Raw<S>,
    to: Raw<S>,
) {
    let cloud = spread.cloud(positions.get(row));
    for plane in 0..planes {
        let mut value = 0.0;
        for number in 0..spread.points() {
            let (point, weight, _) = spread.point(&cloud, number);
            value += weight * from.plane(plane).get(point).to_f64();
        }
        to.plane(plane).set(row, S::of(value));
    }
}

#[kernel(index)]
unsafe fn differentiate<R: Real, S: Real, const D: usize>(
    row: usize,
    spread: &Spread<D>,
    positions: Raw<VecN<R, D>>,
    planes: usize,
    from: Raw<S>,
    to: Raw<VecN<S, D>>,
) {
    let cloud = spread.cloud(positions.get(row));
    for plane in 0..planes {
        let mut gradient = VecN::<f64, D>::ZERO;
        for number in 0..spread.points() {
            let (point, _, slope) = spread.point(&cloud, number);
            gradient += slope * from.plane(plane).get(point).to_f64();
        }
        to.plane(plane).set(row, gradient.cast());
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: brings every particle near enough to its rank's points that the halo holds its cloud.
    fn meet<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        doomed: Mask,
    ) -> Result<Spread<D>> {
        let (halo, needed) = (self.field.mesh.halo, scheme.halo());
        require!(halo >= needed, "{scheme:?} needs a halo of {needed}, but the grid has {halo}");
        self.align_with(particles)?;
        let finest = self.field.mesh.spacing().0.into_iter().fold(f64::INFINITY, f64::min);
        particles.set.settle::<R, D>((halo - needed) as f64 * finest, doomed)?;
        Ok(Spread::new(scheme, &self.field))
    }

    /// Collective: sets a property of each particle to that of the grid at its place. Both have one type, made of floats.
    ///
    /// Particles migrate first if they have moved further than the halo has room to spare. With the narrowest halo that is
    /// whenever they have moved.
    #[doc(alias = "m2p")]
    pub fn interpolate<T, P, R: Real, const M: usize, const N: usize>(
        &mut self,
        scheme: Scheme,
        _from: Property<A, M>,
        particles: &mut Particles<P>,
        _into: Property<P, N>,
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = T>,
    {
        let (spread, set) = (self.meet(scheme, particles, 1 << N)?, &mut particles.set);
        self.field.refresh_halo("`interpolate`", 1 << M)?;
        let (from, position, len) = (self.field.table.raw::<T::Scalar>(M), set.position, set.table.len());
        // SAFETY: every cloud lies within the current halo, and each call has a row of its own.
        set.table.launch(1 << position, 1 << N, 0..len, |table| unsafe {
            table.device.run(
                len,
                interpolate::<R, _, D>(&spread, table.raw(position), T::BYTES / T::Scalar::BYTES, from, table.raw(N)),
            )
        })
    }

    /// Collective: [`interpolate`](Self::interpolate) for the gradient. That of a float is a `VecN`, and that of a vector or
    /// array has a `VecN` for each component.
    pub fn interpolate_gradient<T, G, P, R: Real, const M: usize, const N: usize>(
        &mut self,
        scheme: Scheme,
        _from: Property<A, M>,
        particles: &mut Particles<P>,
        _into: Property<P, N>,
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        G: Planar<Scalar = T::Scalar>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = G>,
    {
        const {
            assert!(
                G::BYTES == D * T::BYTES,
                "a gradient has a component for each axis and each component of the value"
            )
        };
        let (spread, set) = (self.meet(scheme, particles, 1 << N)?, &mut particles.set);
        self.field.refresh_halo("`interpolate_gradient`", 1 << M)?;
        let (from, position, len) = (self.field.table.raw::<T::Scalar>(M), set.position, set.table.len());
        // SAFETY: every cloud lies within the current halo, and each call has a row of its own.
        set.table.launch(1 << position, 1 << N, 0..len, |table| unsafe {
            table.device.run(
                len,
                differentiate::<R, _, D>(&spread, table.raw(position), T::BYTES / T::Scalar::BYTES, from, table.raw(N)),
            )
        })
    }
}
