//! The loops over pairs that users call.

use super::pair_pass::PairPass;
use super::{Neighbors, Particles};
use crate::error::Result;
use crate::kernel::aggregate::{HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::{Properties, Property};
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::Summed;
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::search::{Near, NearMut};

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Sets properties of each particle to the total of what the kernel returns for its neighbours.
    ///
    /// It migrates particles, exchanges ghosts and rebuilds the list when those are due. The kernel sees the values from
    /// before the call, also of the properties that it sets.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Ion { #[position] x: Vec2, charge: f64, potential: f64 }
    ///
    /// #[kernel(pair)]
    /// fn coulomb(r: Vec2, (_, other): (&Ion, &Ion)) -> f64 {
    ///     other.charge / r.norm()
    /// }
    ///
    /// let mut ions = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
    /// ions.push(Ion { x: Vec2::new(1.0, 1.0), charge: 1.0, potential: 0.0 })?;
    /// ions.push(Ion { x: Vec2::new(3.0, 1.0), charge: -1.0, potential: 0.0 })?;
    /// ions.sum_pairs(&mut Neighbors::within(2.5), coulomb(), Ion::POTENTIAL)?;
    /// assert!(ions.entries()?.all(|ion| ion.particle.potential == -0.5 * ion.particle.charge));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`migrate`](Self::migrate). It also fails if the settings of `neighbors` are out of range or differ among
    /// the ranks, if a particle's size is out of range, if memory cannot hold the list, or if the kernel faults.
    pub fn sum_pairs<K, Q, const L: bool, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<L, P>,
        mut kernel: Kernel<'_, K>,
        _into: Q,
    ) -> Result<()>
    where
        K: PairKernel<A, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        PairPass::<A, A, R, D, L, P>::new(&mut self.set, None, &mut neighbors.0)?
            .with_data_of(&mut kernel)
            .sum::<K, Q>(&kernel)
    }

    /// Sums a pair kernel over each particle's neighbours, and hands the sum to an element kernel, as its parameter
    /// `#[sum]`. It combines what that returns over all ranks.
    ///
    /// The pair kernel sees every particle as it was before the call. A GPU runs both kernels in one pass, which also
    /// checks the skin for the next. So this is the fastest way to write a time step, and no force need be stored.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2, v: Vec2 }
    ///
    /// #[kernel(pair, antisymmetric)]
    /// fn repel(r: Vec2) -> Vec2 { r * 4.0 }
    ///
    /// /// Returns the kinetic energy.
    /// #[kernel]
    /// fn leap(disc: &mut Disc, #[sum] force: Vec2, dt: f64) -> f64 {
    ///     disc.v += force * dt;
    ///     disc.x += disc.v * dt;
    ///     0.5 * disc.v.norm_squared()
    /// }
    ///
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
    /// for x in [4.0, 4.5] {
    ///     discs.push(Disc { x: Vec2::new(x, 1.0), v: Vec2::ZERO })?;
    /// }
    /// let mut near = Neighbors::within(1.0).skin(0.3);
    /// assert_eq!(discs.sum_pairs_then(&mut near, repel(), leap(0.25))?, 0.25);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs). A fault in the one pass names both kernels.
    #[doc(alias = "fuse", alias = "then")]
    pub fn sum_pairs_then<K, E, const L: bool, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<L, P>,
        mut pair_kernel: Kernel<'_, K>,
        element_kernel: Kernel<'_, E>,
    ) -> Result<E::Output>
    where
        K: PairKernel<A, Separation = VecN<R, D>>,
        E: ElementKernel<Summed<K::Output>, Element = A>,
    {
        const { assert!(E::TAKES_SUM, "the second kernel must take the sum, as in `#[sum] force: Vec3`") };
        let pass = PairPass::<A, A, R, D, L, P>::new(&mut self.set, None, &mut neighbors.0)?;
        pass.with_data_of(&mut pair_kernel).sum_then(&pair_kernel, &element_kernel)
    }

    /// [`sum_pairs`](Self::sum_pairs) over the neighbours in another set with the same box.
    ///
    /// If one of the two has been balanced since they last met, the other takes its decomposition.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Probe { #[position] x: Vec2, mass_nearby: f64 }
    /// #[derive(Aggregate)]
    /// struct Drop { #[position] x: Vec2, mass: f64 }
    ///
    /// #[kernel(pair)]
    /// fn weigh(_r: Vec2, (_, drop): (&Probe, &Drop)) -> f64 { drop.mass }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::open([0.0; 2], [9.0; 2]);
    /// let mut probes = Particles::new(&context, domain)?;
    /// probes.push(Probe { x: Vec2::new(1.0, 1.0), mass_nearby: 0.0 })?;
    /// let mut drops = Particles::new(&context, domain)?;
    /// drops.push(Drop { x: Vec2::new(1.5, 1.0), mass: 3.0 })?;
    /// probes.sum_pairs_with(&mut drops, &mut Neighbors::within(1.0), weigh(), Probe::MASS_NEARBY)?;
    /// assert_eq!(probes.get(0)?.mass_nearby, 3.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `sum_pairs`, and if the two sets have different boxes or contexts.
    pub fn sum_pairs_with<B, K, Q, const L: bool, const P: bool>(
        &mut self,
        others: &mut Particles<B>,
        neighbors: &mut Neighbors<L, P>,
        mut kernel: Kernel<'_, K>,
        _into: Q,
    ) -> Result<()>
    where
        B: Particle<Position = VecN<R, D>>,
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        PairPass::<A, B, R, D, L, P>::new(&mut self.set, Some(&mut others.set), &mut neighbors.0)?
            .with_data_of(&mut kernel)
            .sum::<K, Q>(&kernel)
    }

    /// Combines what the kernel returns for every pair on all ranks, each pair once. [`Neighbors`] has an example.
    ///
    /// The kernel's first particle is the one with the lower id. Among the nearest and under the rule `Own`, it runs for each
    /// particle and each of its neighbours instead.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs).
    pub fn reduce_pairs<K, const L: bool, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<L, P>,
        mut kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: PairKernel<A, Separation = VecN<R, D>>,
    {
        const {
            assert!(
                !K::WRITES_PAIR_DATA,
                "`reduce_pairs` runs for only one of a pair's two particles, so it takes `#[pair_data]` only by `&`"
            )
        };
        PairPass::<A, A, R, D, L, P>::new(&mut self.set, None, &mut neighbors.0)?
            .with_data_of(&mut kernel)
            .reduce_within(&kernel)
    }

    /// Combines what the kernel returns for every pair of one of these particles and one of another set.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_pairs_with`](Self::sum_pairs_with).
    pub fn reduce_pairs_with<B, K, const L: bool, const P: bool>(
        &mut self,
        others: &mut Particles<B>,
        neighbors: &mut Neighbors<L, P>,
        mut kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        B: Particle<Position = VecN<R, D>>,
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        PairPass::<A, B, R, D, L, P>::new(&mut self.set, Some(&mut others.set), &mut neighbors.0)?
            .with_data_of(&mut kernel)
            .reduce_between(&kernel)
    }

    /// Runs a kernel on each particle, with a [`Near`] over these properties of its neighbours, and combines what it
    /// returns over all ranks. `Near` has an example.
    ///
    /// It is for what a pair kernel cannot say, such as terms of three bodies or a second pass over the neighbours.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs), and if the kernel writes a [`List`](crate::List) that it also reads of
    /// its neighbours.
    pub fn for_each_near<Q, K, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<true, P>,
        _read: Q,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        Q: Properties<A>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        PairPass::<A, A, R, D, true, P>::new(&mut self.set, None, &mut neighbors.0)?.for_each_near::<K, Q>(kernel)
    }

    /// [`for_each_near`](Self::for_each_near) over the neighbours in another set with the same box, whose properties it names.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Near, Neighbors, Particles, Vec3, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Probe { #[position] x: Vec3, reading: f64 }
    /// #[derive(Aggregate)]
    /// struct Drop { #[position] x: Vec3, temperature: f64 }
    ///
    /// #[kernel]
    /// fn read_nearest(probe: &mut Probe, #[near] mut near: Near<f64>) {
    ///     near.advance();
    ///     probe.reading = near.get();
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::open([0.0; 3], [9.0; 3]);
    /// let mut probes = Particles::new(&context, domain)?;
    /// probes.push(Probe { x: Vec3::new(6.0, 1.0, 1.0), reading: 0.0 })?;
    /// let mut drops = Particles::new(&context, domain)?;
    /// for x in [1.0, 8.0] {
    ///     drops.push(Drop { x: Vec3::new(x, 1.0, 1.0), temperature: 10.0 * x })?;
    /// }
    /// probes.for_each_near_with(&mut drops, &mut Neighbors::nearest(1), Drop::TEMPERATURE, read_nearest())?;
    /// assert_eq!(probes.get(0)?.reading, 80.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`sum_pairs_with`](Self::sum_pairs_with).
    pub fn for_each_near_with<B, Q, K, const P: bool>(
        &mut self,
        others: &mut Particles<B>,
        neighbors: &mut Neighbors<true, P>,
        _read: Q,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        B: Particle<Position = VecN<R, D>>,
        Q: Properties<B>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        PairPass::<A, B, R, D, true, P>::new(&mut self.set, Some(&mut others.set), &mut neighbors.0)?
            .for_each_near::<K, Q>(kernel)
    }

    /// [`for_each_near`](Self::for_each_near) with a [`NearMut`], through which the kernel also adds to a property of its
    /// neighbours. That property is made of floats of one type, as a force or a stress is.
    ///
    /// What the neighbours get is added after all calls have ended, to whatever the property then holds. So a kernel can
    /// set its own particle's share first. What goes to a ghost is taken to its particle.
    ///
    /// The sums have the same bits on every run, and for any threads, ranks and back end. Each term is exact to 1e-24 of
    /// the largest on any rank. That is 1e-16 among the nearest, under the rule `Own`, and where a particle has over 131,072
    /// neighbours. The set keeps room for a value beside each entry of the list.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, NearMut, Neighbors, Particles, Vec3, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Atom { #[position] x: Vec3, f: Vec3 }
    ///
    /// /// Each two bonds of an atom have their dot product as an energy, which it returns.
    /// #[kernel]
    /// fn straighten(atom: &mut Atom, #[near] mut first: NearMut<Vec3>) -> f64 {
    ///     let mut energy = 0.0;
    ///     atom.f = Vec3::ZERO;
    ///     while first.advance() {
    ///         let mut second = first;
    ///         while second.advance() {
    ///             energy += first.separation().dot(second.separation());
    ///             first.add(second.separation());
    ///             second.add(first.separation());
    ///             atom.f -= first.separation() + second.separation();
    ///         }
    ///     }
    ///     energy
    /// }
    ///
    /// let mut atoms = Particles::new(&Config::new().local()?, Domain::open([0.0; 3], [9.0; 3]))?;
    /// for x in [1.0, 2.0, 3.0] {
    ///     atoms.push(Atom { x: Vec3::new(x, 1.0, 1.0), f: Vec3::ZERO })?;
    /// }
    /// assert_eq!(atoms.for_each_near_mut(&mut Neighbors::within(1.5), (), straighten(), Atom::F)?, -1.0);
    /// assert!(atoms.to_vec(corpuscle::All)?.iter().all(|atom| atom.f[0] == atom.x[0] - 2.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `for_each_near`, and if what a particle adds to a neighbour is not finite.
    #[doc(alias = "three_body", alias = "scatter")]
    pub fn for_each_near_mut<Q, K, S, const N: usize, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<true, P>,
        _read: Q,
        kernel: Kernel<'_, K>,
        _added_to: Property<A, N>,
    ) -> Result<K::Output>
    where
        A: HasProperty<N, Value = S>,
        Q: Properties<A>,
        S: Reduce + Planar<Scalar: Real>,
        K: ElementKernel<NearMut<S, Q::Value, R, D>, Element = A>,
    {
        let pass = PairPass::<A, A, R, D, true, P>::new(&mut self.set, None, &mut neighbors.0)?;
        pass.for_each_near_mut::<K, Q, S>(&kernel, N)
    }
}
