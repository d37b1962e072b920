//! From particles to a grid, and back.

mod deposit;
mod remesh;
mod weights;

pub use weights::Scheme;

use super::Grid;
use crate::error::require;
use crate::storage::{ColumnMask, SubColumn, Target};
use crate::{Aggregate, HasProperty, Particle, Particles, Planar, Property, Real, Result, VecN, View, kernel};
use weights::Spread;

#[kernel]
fn interpolate<R: Real, S: Real, const D: usize>(particle: &mut (VecN<R, D>, S), spread: &Spread<D>, from: &View<S>) {
    let (cloud, mut value) = (spread.cloud(particle.0), 0.0);
    for number in 0..spread.points() {
        let (point, weight, _) = spread.point(&cloud, number);
        value += weight * from.at(point).to_f64();
    }
    particle.1 = S::of(value);
}

#[kernel]
fn differentiate<R: Real, S: Real, const D: usize>(
    particle: &mut (VecN<R, D>, VecN<S, D>),
    spread: &Spread<D>,
    from: &View<S>,
) {
    let (cloud, mut gradient) = (spread.cloud(particle.0), VecN::<f64, D>::ZERO);
    for number in 0..spread.points() {
        let (point, _, slope) = spread.point(&cloud, number);
        gradient += slope * from.at(point).to_f64();
    }
    particle.1 = gradient.cast();
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: brings every particle near enough to its rank's points that the halo holds its cloud.
    fn meet<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        scheme: Scheme,
        particles: &mut Particles<P>,
        doomed: ColumnMask,
        columns: [usize; 2],
    ) -> Result<Spread<D>> {
        let (halo, needed) = (self.field.mesh.halo, scheme.halo());
        require!(halo >= needed, "{scheme:?} needs a halo of {needed}, but the grid has {halo}");
        self.align_with(particles)?;
        let finest = self.field.mesh.spacing().0.into_iter().fold(f64::INFINITY, f64::min);
        particles.set.check_resolution::<R>("the grid's spacing", finest);
        particles.set.settle::<R, D>((halo - needed) as f64 * finest, doomed, (scheme as u8, columns))?;
        Ok(Spread::new(scheme, &self.field))
    }

    /// Collective: has `run` turn each plane of column `M` into a `V` of each particle's column `N`.
    fn sample<P: Particle<Position = VecN<R, D>>, R: Real, S: Real, V: Aggregate, const M: usize, const N: usize>(
        &mut self,
        operation: &str,
        scheme: Scheme,
        particles: &mut Particles<P>,
        run: impl Fn(Target<'_, (VecN<R, D>, V)>, &Spread<D>, &View<S>) -> Result<()>,
    ) -> Result<()> {
        const {
            assert!(N != P::POSITION, "an interpolation cannot write the positions that it reads: use another property")
        };
        let (spread, table) = (self.meet(scheme, particles, 1 << N, [M, N])?, &mut particles.set.store.table);
        self.field.refresh_halo(operation, 1 << M)?;
        table.launch(1 << P::POSITION, 1 << N, 0..table.len(), |table| {
            (0..A::PROPERTIES[M].bytes / S::BYTES).try_for_each(|plane| {
                let parts = [P::POSITION.into(), SubColumn { column: N, first_scalar: plane * V::BYTES / S::BYTES }];
                let from = self.field.table.view(SubColumn { column: M, first_scalar: plane });
                run(table.joint_target(&parts, 0..table.len()), &spread, &from)
            })
        })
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
        self.sample::<P, R, T::Scalar, _, M, N>("`interpolate`", scheme, particles, |rows, spread, from| {
            rows.reduce(interpolate(spread, from))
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
        self.sample::<P, R, T::Scalar, _, M, N>("`interpolate_gradient`", scheme, particles, |rows, spread, from| {
            rows.reduce(differentiate(spread, from))
        })
    }
}
