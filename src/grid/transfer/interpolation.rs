//! From a grid to particles.

use super::alignment::TransferSettings;
use super::gather::gather;
use super::scheme::Scheme;
use crate::error::Result;
use crate::grid::dense::{Field, Grid};
use crate::kernel::aggregate::{Aggregate, HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::math::{Real, VecN};
use crate::particles::Particles;

impl<const D: usize> Field<D> {
    /// Sets the particles' column `N` to the values or the gradients of the grid's column, which is made of `S`s.
    ///
    /// Collective.
    fn probe<P: Particle<Position = VecN<R, D>>, R: Real, S: Real, const N: usize, const IS_GRADIENT: bool>(
        &mut self,
        transfer: TransferSettings,
        particles: &mut Particles<P>,
    ) -> Result<()> {
        const {
            assert!(N != P::POSITION, "an interpolation cannot write the positions that it reads: use another property")
        };
        self.prepare_transfer(transfer, particles, 1 << N)?;
        self.refresh_if_stale(transfer.operation, 1 << transfer.grid_column)?;
        gather::<R, S, D, IS_GRADIENT>(self, transfer, &mut particles.set.store)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets a property of each particle to that of the grid at its position. Both have one type, made of floats.
    ///
    /// Particles migrate first if they have moved further than the halo has room to spare. With the narrowest halo that
    /// is whenever they have moved.
    ///
    /// One launch moves all components. So one property such as `[Vec3; 2]` is faster than two of `Vec3`.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Particles, Point, Scheme, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Ball { #[position] x: Vec2, height: f64, slope: Vec2 }
    /// #[derive(Aggregate)]
    /// struct Ground { height: f64 }
    ///
    /// #[kernel]
    /// fn tilt(ground: &mut Ground, #[index] point: Point<2>) { ground.height = 2.0 * point.position[0]; }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::periodic([0.0; 2], [8.0; 2]);
    /// let mut ground = Grid::new(&context, Mesh::new(domain, [8, 8]))?;
    /// ground.for_each(tilt())?;
    /// let mut balls = Particles::new(&context, domain)?;
    /// balls.push(Ball { x: Vec2::new(3.25, 4.5), ..Ball::zero() })?;
    /// ground.interpolate(Scheme::CloudInCell, Ground::HEIGHT, &mut balls, Ball::HEIGHT)?;
    /// ground.interpolate_gradient(Scheme::CloudInCell, Ground::HEIGHT, &mut balls, Ball::SLOPE)?;
    /// assert_eq!(balls.get(0)?.height, 6.5);
    /// assert_eq!(balls.get(0)?.slope, Vec2::new(2.0, 0.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`align_with`](Self::align_with), [`ghost_get`](Self::ghost_get) and [`Particles::migrate`]. It also
    /// fails if the halo is too narrow for the scheme, or if the ranks differ in the scheme or the properties.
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
        let transfer = TransferSettings { operation: "`interpolate`", scheme, grid_column: M, particle_column: N };
        self.field.probe::<P, R, T::Scalar, N, false>(transfer, particles)
    }

    /// [`interpolate`](Self::interpolate) for the gradient, which has an example. That of a float is a `VecN`, and that
    /// of a vector or array has a `VecN` for each component.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `interpolate`.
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
        let transfer =
            TransferSettings { operation: "`interpolate_gradient`", scheme, grid_column: M, particle_column: N };
        self.field.probe::<P, R, T::Scalar, N, true>(transfer, particles)
    }
}
