//! From a grid to particles.

use super::alignment::TransferSettings;
use super::gather::gather;
use super::load::check_slope;
use super::scheme::Scheme;
use crate::error::Result;
use crate::grid::dense::{Field, Grid};
use crate::kernel::aggregate::{Aggregate, HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::math::{Real, VecN};
use crate::particles::Particles;

impl<const D: usize> Field<D> {
    /// Brings the particles to their points, and makes the halo current.
    ///
    /// Collective.
    fn prepare_interpolation<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        transfer: TransferSettings,
        particles: &mut Particles<P>,
    ) -> Result<()> {
        self.prepare_transfer(transfer, particles, transfer.particle_columns)?;
        self.refresh_if_stale(transfer.operation, 1 << transfer.grid_column)
    }
}

const fn check_target<P: Particle>(column: usize) {
    assert!(column != P::POSITION, "an interpolation cannot write the positions that it reads: use another property");
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets a property of each particle to that of the grid at its position. Both have one type, made of floats.
    ///
    /// Particles migrate first if they have moved further than the halo has room to spare. With the narrowest halo that
    /// is whenever they have moved. The host waits for a GPU to find that out. A migration also sorts the particles by
    /// cell if a rank has 65,536 or more, in no useful order.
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
        const { check_target::<P>(N) };
        let transfer =
            TransferSettings { operation: "`interpolate`", scheme, grid_column: M, particle_columns: 1 << N };
        self.field.prepare_interpolation(transfer, particles)?;
        gather::<R, T::Scalar, D, false, false>(&self.field, transfer, &mut particles.set.store, N)
    }

    /// [`interpolate`](Self::interpolate) for the gradient, which has an example. That of a float is a `VecN`, and that
    /// of a vector or array has a `VecN` for each component, as a matrix has in its rows.
    ///
    /// As a force from a deposit's potential, it includes a force of each particle on itself, and does not conserve
    /// momentum. To avoid that, take central differences on the grid and `interpolate` those.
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
        const { check_slope::<T, G, D>() };
        const { check_target::<P>(N) };
        let transfer =
            TransferSettings { operation: "`interpolate_gradient`", scheme, grid_column: M, particle_columns: 1 << N };
        self.field.prepare_interpolation(transfer, particles)?;
        gather::<R, T::Scalar, D, true, false>(&self.field, transfer, &mut particles.set.store, N)
    }

    /// Sets a value and a gradient of each particle to those of the affine field that fits the points around it best.
    /// It is the way back from [`deposit_affine`](Self::deposit_affine), which has an example.
    ///
    /// The value is that of [`interpolate`](Self::interpolate). The gradient is the matrix `C` of the affine
    /// particle-in-cell method (APIC). For schemes other than the B-splines over three or more points, it is that of
    /// [`interpolate_gradient`](Self::interpolate_gradient).
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `interpolate`.
    #[doc(alias = "g2p", alias = "apic")]
    pub fn interpolate_affine<T, G, P, R: Real, const M: usize, const N: usize, const S: usize>(
        &mut self,
        scheme: Scheme,
        _from: Property<A, M>,
        particles: &mut Particles<P>,
        _value_and_gradient: (Property<P, N>, Property<P, S>),
    ) -> Result<()>
    where
        T: Planar<Scalar: Real>,
        G: Planar<Scalar = T::Scalar>,
        A: HasProperty<M, Value = T>,
        P: Particle<Position = VecN<R, D>> + HasProperty<N, Value = T> + HasProperty<S, Value = G>,
    {
        const { check_slope::<T, G, D>() };
        const { check_target::<P>(N) };
        const { check_target::<P>(S) };
        const { assert!(N != S, "the value and the gradient need a property each") };
        let particle_columns = 1 << N | 1 << S;
        let transfer = TransferSettings { operation: "`interpolate_affine`", scheme, grid_column: M, particle_columns };
        self.field.prepare_interpolation(transfer, particles)?;
        gather::<R, T::Scalar, D, false, false>(&self.field, transfer, &mut particles.set.store, N)?;
        gather::<R, T::Scalar, D, true, true>(&self.field, transfer, &mut particles.set.store, S)
    }
}
