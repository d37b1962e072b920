//! The loops whose kernels read the points around their own.
//!
//! While the messages of the halo are under way, a rank works on its interior, which needs none of them. The shell
//! around that follows when they have arrived. A GPU starts on the interior first, and does all the rest in its side queue.

use super::Grid;
use super::field::Field;
use super::halo::Refresh;
use crate::error::{Result, require, success_of};
use crate::grid::agreement::fail_together;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::{Extent, shell};
use crate::grid::stencil::Stencil;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{Chosen, Nothing, StaticMask};
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::parallel::total_into;
use crate::storage::{ColumnMask, Replacement, Vector};
use std::ops::Range;

const OPERATION: &str = "`stencil`";

/// The indices that are at least `halo` inside a range, in whole steps from its start. There may be none.
fn inner_range(range: &Range<i64>, halo: i64, step: i64) -> Range<i64> {
    let margin = (halo + step - 1) / step * step;
    let start = (range.start + margin).min(range.end);
    let whole_steps = (range.end - halo - start).max(0) / step;
    start..start + whole_steps * step
}

impl<const D: usize> Field<D> {
    /// The rank's points whose stencils reach nothing that comes from a message, or is set after those have arrived.
    fn interior(&self) -> Extent<D> {
        let halo = self.mesh.halo as i64;
        let whole = self.mesh.extent();
        std::array::from_fn(|axis| {
            let own = &self.patch.own[axis];
            let has_messages = *own != whole[axis] || self.context.comm.is_own_neighbor();
            if !has_messages && self.boundaries[axis].kernel.is_none() && !self.faces.has_axis(axis) {
                return own.clone();
            }
            inner_range(own, halo, 1)
        })
    }

    /// The rank's points whose stencils reach nothing of the halo. Calls that run in step take the same lines of the cache
    /// as they would in the whole box, so the shell is thicker across the first axis.
    fn core(&self) -> Extent<D> {
        let halo = self.mesh.halo as i64;
        let lanes = self.context.device.lanes() as i64;
        std::array::from_fn(|axis| {
            let own = &self.patch.own[axis];
            let is_aligned = axis == 0 && own.end - own.start >= 4 * (halo + lanes);
            inner_range(own, halo, if is_aligned { lanes } else { 1 })
        })
    }

    /// Runs a kernel on each point, with a stencil over `other` or else over this field, whose points are `B`s. `Shared`
    /// is what it reads of this field.
    ///
    /// Collective.
    fn stencil<K: ElementKernel<Stencil<P::Value, D>>, B: Aggregate, P: Properties<B>, Shared: StaticMask>(
        &mut self,
        mut other: Option<&mut Self>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        let context = self.context.clone();
        let columns = ColumnUse::of::<K, Stencil<P::Value, D>>();
        let read_by_others = ColumnMask::from(Shared::bits());
        let replacement =
            Replacement::begin(&mut self.table, columns.reads | read_by_others, columns.writes, read_by_others);
        let ready = success_of(&replacement);

        // The all-reduce goes through the grid that is read, so it must be told of the one that is written.
        let partner = if other.is_some() { context.comm.container_number() } else { 0 };
        let written_in_place = if other.is_some() { 0 } else { columns.writes & !read_by_others };
        let source = other.as_deref_mut().unwrap_or(self);
        let exchanged = ColumnMask::from(P::MASK) | source.boundary_columns().touched();
        let starts_early = context.overlaps_messages
            && K::Output::BYTES == 0
            && exchanged & (written_in_place | source.table.nested_columns()) == 0;
        let mut query = source.halo_query(OPERATION, P::MASK.into(), None);
        query.partner = partner;
        query.defers_faults = starts_early;
        let stale = source.find_stale(query, ready)?;
        let replacement = replacement?;

        let local = if starts_early && stale != 0 {
            self.run_ahead_of_refresh::<K, B, P, Shared>(other, stale, &replacement, &kernel)
        } else {
            let refresh = source.start_refresh_for_stencil(&context, P::MASK.into(), stale)?;
            self.run_during_refresh::<K, B, P, Shared>(other, refresh, &replacement, &kernel)
        };
        // A column that is swapped for its second copy leaves its halo behind.
        self.halo.invalidate(replacement.contested);
        let local = replacement.end(&mut self.table, local);
        if K::Output::BYTES == 0 { local } else { self.total.finish(&context.comm, OPERATION, local) }
    }

    /// Finishes the refresh and runs the kernel on each of the rank's points, as far as can be at the same time.
    fn run_during_refresh<
        K: ElementKernel<Stencil<P::Value, D>>,
        B: Aggregate,
        P: Properties<B>,
        Shared: StaticMask,
    >(
        &mut self,
        mut other: Option<&mut Self>,
        refresh: Refresh<'_>,
        replacement: &Replacement,
        kernel: &Kernel<'_, K>,
    ) -> Result<K::Output> {
        let own = self.patch.own.clone();
        // An exact sum keeps the terms of one launch only.
        if !refresh.has_messages() || self.total.is_exact::<K::Output>() {
            other.as_deref_mut().unwrap_or(self).finish_refresh(refresh)?;
            return self.run_stencil::<K, B, P, Shared>(other.as_deref(), replacement, &own, kernel);
        }

        let interior = other.as_deref().unwrap_or(self).interior();
        let of_interior = self.run_stencil::<K, B, P, Shared>(other.as_deref(), replacement, &interior, kernel);
        // The messages must be received even if the kernel has failed.
        other.as_deref_mut().unwrap_or(self).finish_refresh(refresh)?;
        self.run_on_shell::<K, B, P, Shared>(other.as_deref(), replacement, &interior, kernel, of_interior?)
    }

    /// Launches a kernel without a result on the core, and has the side queue refresh these columns and take the shell.
    ///
    /// Collective.
    fn run_ahead_of_refresh<
        K: ElementKernel<Stencil<P::Value, D>>,
        B: Aggregate,
        P: Properties<B>,
        Shared: StaticMask,
    >(
        &mut self,
        mut other: Option<&mut Self>,
        stale: ColumnMask,
        replacement: &Replacement,
        kernel: &Kernel<'_, K>,
    ) -> Result<K::Output> {
        let context = self.context.clone();
        let source = other.as_deref_mut().unwrap_or(self);
        let core = source.core();
        // Running out of memory later would leave the core a step ahead of the shell.
        source.halo.plan.reserve_together(&context, &source.table, stale)?;
        let first_launch = context.device.faults.now();
        context.device.fork()?;
        let of_core = self.run_stencil::<K, B, P, Shared>(other.as_deref(), replacement, &core, kernel);
        context.device.aside_and_join(|| {
            let source = other.as_deref_mut().unwrap_or(self);
            let refresh = source.start_refresh(&context, stale)?;
            let agreed = context.agree_on_faults(OPERATION, first_launch, Ok(()));
            // The messages must be received even if a kernel has failed.
            let refreshed = source.finish_refresh(refresh);
            agreed.inspect_err(|_| source.halo.invalidate(stale))?;
            refreshed?;
            self.run_on_shell::<K, B, P, Shared>(other.as_deref(), replacement, &core, kernel, of_core?)
        })
    }

    /// Runs a kernel on the rank's points around a box, and adds what it returns to the `total` of those within.
    fn run_on_shell<K: ElementKernel<Stencil<P::Value, D>>, B: Aggregate, P: Properties<B>, Shared: StaticMask>(
        &mut self,
        other: Option<&Self>,
        replacement: &Replacement,
        inner: &Extent<D>,
        kernel: &Kernel<'_, K>,
        mut total: K::Output,
    ) -> Result<K::Output> {
        for slab in shell(&self.patch.own, inner) {
            total = total.combine(self.run_stencil::<K, B, P, Shared>(other, replacement, &slab, kernel)?);
        }
        Ok(total)
    }

    fn check_same_points(&self, other: &Self) -> Result<()> {
        other.table.check_device(&self.context.device, "the other grid")?;
        let have_same_points = self.mesh.halo(0) == other.mesh.halo(0);
        require!(have_same_points, "the two grids have different points: {:?} and {:?}", self.mesh, other.mesh);
        Ok(())
    }

    /// Has two grids with the same points share the decomposition that was balanced more often.
    ///
    /// Collective.
    fn align(&mut self, other: &mut Self) -> Result<()> {
        fail_together(&self.context, OPERATION, self.check_same_points(other))?;
        let mut own = self.decomposition.clone();
        let mut theirs = other.decomposition.clone();
        own.align(&mut theirs);
        self.redistribute(own)?;
        other.redistribute(theirs)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Runs a kernel on each point, with a [`Stencil`] over these properties, and combines what it returns over all
    /// ranks.
    ///
    /// It refreshes their halos if they are stale, and works on the interior while the messages are under way. A
    /// property that is both read and written gets a second copy, and the two take turns.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Node { potential: f64, field: f64 }
    ///
    /// /// Also returns the square of the field.
    /// #[kernel]
    /// fn find_field(node: &mut Node, #[near] potential: Stencil<f64, 1>) -> f64 {
    ///     node.field = potential.get([0]) - potential.get([1]);
    ///     node.field * node.field
    /// }
    ///
    /// let mut ring = Grid::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [3.0]), [3]))?;
    /// ring.upload(Node::POTENTIAL, &[0.0, 2.0, 3.0])?;
    /// assert_eq!(ring.stencil(Node::POTENTIAL, find_field())?, 14.0);
    /// assert_eq!(ring.to_vec(Node::FIELD)?, [-2.0, -1.0, 3.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the ranks differ in the grid, the properties or the boundary conditions, if memory runs out, or if
    /// the kernel faults, as it does by reaching beyond the halo. If the kernel returns nothing, a fault shows as it
    /// does in [`for_each`](Self::for_each): on its own rank, and on a GPU from a later call.
    pub fn stencil<P: Properties<A>, K>(&mut self, _read: P, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.stencil::<K, A, P, Chosen<A, P>>(None, kernel)
    }

    /// [`stencil`](Self::stencil) with its total in `results[at]`, as for [`reduce_into`](Self::reduce_into).
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of both.
    pub fn stencil_into<P: Properties<A>, K>(
        &mut self,
        _read: P,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        total_into(&mut *self.field, results, at, |field| field.stencil::<K, A, P, Chosen<A, P>>(None, kernel))
    }

    /// [`stencil`](Self::stencil) over the properties of another grid with the same points.
    ///
    /// The halo and the boundary conditions are those of `source`. If the two grids are cut differently, one takes the
    /// decomposition of the other, as in [`align_with`](Self::align_with).
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[kernel]
    /// fn find_peaks(is_peak: &mut bool, #[near] height: Stencil<f64, 1>) {
    ///     *is_peak = height.get([0]) > height.get([-1]).max(height.get([1]));
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mesh = Mesh::new(Domain::periodic([0.0], [1.0]), [3]);
    /// let mut heights = Grid::<f64, 1>::new(&context, mesh)?;
    /// heights.upload(All, &[1.0, 4.0, 2.0])?;
    /// let mut peaks = Grid::new(&context, mesh.halo(0))?;
    /// peaks.stencil_with(&mut heights, All, find_peaks())?;
    /// assert_eq!(peaks.to_vec(All)?, [false, true, false]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `stencil`, and if the two grids have different contexts, or meshes that differ in more than the halo.
    pub fn stencil_with<B: Aggregate, P: Properties<B>, K>(
        &mut self,
        source: &mut Grid<B, D>,
        _read: P,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.align(&mut source.field)?;
        self.field.stencil::<K, B, P, Nothing>(Some(&mut source.field), kernel)
    }
}
