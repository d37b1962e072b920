//! Kernels over single particles.

use super::{Particles, Set};
use crate::context::Context;
use crate::error::{Result, success_of};
use crate::kernel::aggregate::Particle;
use crate::kernel::masks::reads_id;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Real, VecN};
use crate::parallel::{HasTotal, RowLoop, Total, total_into};
use crate::storage::Vector;

impl<A> HasTotal for Particles<A> {
    fn total(&mut self) -> (&Context, &mut Total) {
        (&self.set.store.context, &mut self.set.scratch.total)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Runs a kernel on each of this rank's particles. It does not wait for a GPU.
    ///
    /// # Errors
    /// It fails if the kernel faults, which a GPU reports only at a later call, or if it reads a property that an earlier
    /// fault has left invalid.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        RowLoop::with_ids(&mut self.set.store.table, kernel).reduce()
    }

    /// Runs a kernel on each particle, and combines what it returns over all ranks.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`for_each`](Self::for_each), on any rank. If the kernel takes an `#[id]`, two particles must not have one.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let Set { store, scratch, .. } = &mut self.set;
        let own = RowLoop::with_ids(&mut store.table, kernel).start_total(&mut scratch.total);
        self.finish_reduction("`reduce`", reads_id::<K>(), own)
    }

    /// Does a [`reduce`](Self::reduce) into `results[at]` on the device, as [`Grid::reduce_into`](crate::Grid::reduce_into)
    /// does.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `reduce`, and if `at` is out of bounds or `results` belongs to another context.
    pub fn reduce_into<K>(&mut self, kernel: Kernel<'_, K>, results: &mut Vector<K::Output>, at: usize) -> Result<()>
    where
        K: ElementKernel<Element = A>,
    {
        total_into(self, results, at, |particles| particles.reduce(kernel))
    }

    /// Runs a kernel that returns `(bin, value)` on each particle, and sets each element of `bins` to the combination of its
    /// values from all ranks. It serves for profiles, distributions and sums by molecule.
    ///
    /// Every rank gets all bins. In reproducible mode, sums of floats are exact, as those of [`reduce`](Self::reduce) are.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, Vector, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2, chain: u32, mass: f64 }
    ///
    /// #[kernel]
    /// fn by_chain(bead: &Bead) -> (usize, f64) { (bead.chain as usize, bead.mass) }
    ///
    /// let context = Config::new().local()?;
    /// let mut beads = Particles::new(&context, Domain::open([0.0; 2], [1.0; 2]))?;
    /// for (chain, mass) in [(0, 1.0), (1, 2.0), (0, 4.0)] {
    ///     beads.push(Bead { x: Vec2::splat(0.5), chain, mass })?;
    /// }
    /// let mut masses = Vector::zeros(&context, 2)?;
    /// beads.histogram(by_chain(), &mut masses)?;
    /// assert_eq!(masses.to_vec()?, [5.0, 2.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `reduce`, and if `bins` belongs to another context or the ranks differ in its length. A bin out of bounds
    /// is a fault.
    pub fn histogram<K, T: Reduce>(&mut self, kernel: Kernel<'_, K>, bins: &mut Vector<T>) -> Result<()>
    where
        K: ElementKernel<Element = A, Output = (usize, T)>,
    {
        let Set { store, scratch, .. } = &mut self.set;
        let started = RowLoop::with_ids(&mut store.table, kernel).start_histogram(&mut scratch.total, bins);
        if reads_id::<K>() {
            self.set.check_together("`histogram`", "their box", (), started.clone())?;
        }
        let Set { store, scratch, .. } = &mut self.set;
        scratch.total.finish_histogram(&store.context, started, bins)
    }

    /// [`reduce`](Self::reduce) over the particles for which `test` returns true.
    ///
    /// They are listed first, so the threads of a GPU stay busy even if they are few.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Star { #[position] x: Vec2, mass: f64 }
    ///
    /// #[kernel]
    /// fn is_heavy(star: &Star) -> bool { star.mass > 2.0 }
    ///
    /// #[kernel]
    /// fn mass(star: &Star) -> f64 { star.mass }
    ///
    /// let mut stars = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [1.0; 2]))?;
    /// for mass in [1.0, 3.0, 5.0] {
    ///     stars.push(Star { x: Vec2::splat(0.5), mass })?;
    /// }
    /// assert_eq!(stars.reduce_where(is_heavy(), mass())?, 8.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `reduce`.
    pub fn reduce_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A>,
    {
        let own = self.run_where(test, kernel);
        self.finish_reduction("`reduce_where`", reads_id::<T>() || reads_id::<K>(), own)
    }

    /// [`for_each`](Self::for_each) over the particles for which `test` returns true.
    ///
    /// # Errors
    /// Those of `for_each`.
    pub fn for_each_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<()>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A, Output = ()>,
    {
        self.run_where(test, kernel)
    }

    fn run_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A>,
    {
        self.select(test)?;
        let Set { store, scratch, .. } = &mut self.set;
        RowLoop::with_ids(&mut store.table, kernel).start_total_of(&scratch.selected, &mut scratch.total)
    }

    /// Lists the rows that pass a test as `selected`, and returns how many there are.
    pub(super) fn select<T: ElementKernel<Element = A, Output = bool>>(
        &mut self,
        test: Kernel<'_, T>,
    ) -> Result<usize> {
        let Set { store, scratch, .. } = &mut self.set;
        RowLoop::with_ids(&mut store.table, test).select(&mut scratch.selection, &mut scratch.selected)
    }

    /// Combines the ranks' parts of a reduction. A result that rests on ids is not handed out until they are checked.
    ///
    /// Collective.
    fn finish_reduction<T: Reduce>(&mut self, operation: &str, uses_ids: bool, own: Result<T>) -> Result<T> {
        if uses_ids {
            let ready = success_of(&own);
            self.set.check_together(operation, "their box", (), ready)?;
        }
        let Set { store, scratch, .. } = &mut self.set;
        scratch.total.finish(&store.context.comm, operation, own)
    }
}
