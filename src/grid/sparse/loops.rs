//! The loops over the points of a sparse grid that users call.

use super::SparseGrid;
use super::field::SparseField;
use super::launch::OwnRows;
use super::store::BlockStore;
use crate::context::Context;
use crate::error::{Result, success_of};
use crate::grid::blocks::Blocks;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::grown;
use crate::grid::point::Point;
use crate::grid::stencil::Stencil;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::{All, Properties};
use crate::kernel::{ElementKernel, Kernel};
use crate::parallel::{HasTotal, Part, Selection, Total, total_into};
use crate::routing::GhostQuery;
use crate::storage::{ColumnMask, Distinct, Replacement, Vector};
use corpuscle_macros::kernel;

#[kernel(index)]
fn has_points<const D: usize>(block: usize, own: &OwnRows<D>) -> bool {
    for call in block << Blocks::<D>::BITS..(block + 1) << Blocks::<D>::BITS {
        if own.is_point(call) {
            return true;
        }
    }
    false
}

#[kernel]
fn one<A: Aggregate>(_: &A) -> u64 {
    1
}

impl<const D: usize> SparseField<D> {
    /// Runs a kernel on each of the rank's points, and combines what it returns on this rank.
    fn run<K: ElementKernel<Point<D>>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let columns = ColumnUse::of::<K, Point<D>>();
        let reads = columns.reads | 1 << self.occupied_column();
        let store = &mut self.store;
        store.table.launch(reads, columns.writes, 0..store.table.len(), |table| {
            store.slots.run(table, &mut self.total, kernel)
        })
    }

    /// The keys of the rank's blocks that have any point.
    pub(super) fn keys_in_use(&self) -> Result<Vec<u64>> {
        let device = &self.context.device;
        let store = &self.store;
        let own = store.slots.own_rows(&store.table);
        let mut in_use = Distinct::new(device);
        Selection::new(device).select(store.keys.len(), has_points(&own), &mut in_use)?;
        Ok(in_use.download()?.into_iter().map(|block| store.keys[block as usize]).collect())
    }

    /// `Replacement::begin`, which also puts the background into second copies that lack it.
    fn begin_replacing(&mut self, columns: ColumnUse, read_by_others: ColumnMask) -> Result<Replacement> {
        let store = &mut self.store;
        let replacement =
            Replacement::begin(&mut store.table, columns.reads | read_by_others, columns.writes, read_by_others)?;
        replacement.copy_over(&mut store.table, !store.prepared_spares)?;
        store.prepared_spares |= replacement.contested;
        Ok(replacement)
    }

    /// Collective.
    fn stencil<K: ElementKernel<Stencil<P::Value, D>>, A: Aggregate, P: Properties<A>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        const OPERATION: &str = "`stencil`";
        let read_by_others = ColumnMask::from(P::MASK) | 1 << self.occupied_column();
        let replacement = self.begin_replacing(ColumnUse::of::<K, Stencil<P::Value, D>>(), read_by_others);
        let Self { context, mesh, decomposition, store, total, .. } = self;
        let starts_early =
            context.overlaps_messages && K::Output::BYTES == 0 && read_by_others & store.table.nested_columns() == 0;
        let mut ready = success_of(&replacement);
        if starts_early {
            let own = Blocks::points_owned_in(mesh, &decomposition.region(context.rank()));
            ready = ready.and_then(|()| store.slots.split_at(&grown(&own, -(mesh.halo as i64))));
        }
        let query = GhostQuery { defers_faults: starts_early, ..GhostQuery::new(OPERATION, read_by_others) };
        let stale = store.halo.find_stale(context, &mut store.table, query, ready)?;
        let replacement = replacement?;

        let mut run = |store: &mut BlockStore<D>, part| {
            store.slots.run_stencil::<K, A, P>(&mut store.table, mesh, &replacement, total, &kernel, part)
        };
        let local = if starts_early && stale != 0 {
            store.halo.plan.reserve_together(context, &store.table, stale)?;
            let first_launch = context.device.faults.now();
            context.device.fork()?;
            let of_interior = run(store, Part::Interior);
            context.device.aside_and_join(|| {
                let transit = store.halo.start_refresh(context, &mut store.table, stale)?;
                let agreed = context.agree_on_faults(OPERATION, first_launch, Ok(()));
                let refreshed = store.halo.finish_refresh(transit, &mut store.table);
                agreed.inspect_err(|_| store.halo.invalidate(stale))?;
                refreshed?;
                of_interior.and_then(|_| run(store, Part::Border))
            })
        } else {
            if stale != 0 {
                let transit = store.halo.start_refresh(context, &mut store.table, stale)?;
                store.halo.finish_refresh(transit, &mut store.table)?;
            }
            run(store, Part::All)
        };
        let local = replacement.end(&mut store.table, local);
        if K::Output::BYTES == 0 { local } else { total.finish(&context.comm, OPERATION, local) }
    }
}

impl<A, const D: usize> HasTotal for SparseGrid<A, D> {
    fn total(&mut self) -> (&Context, &mut Total) {
        (&self.field.context, &mut self.field.total)
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Runs a kernel on each of this rank's points, as [`Grid::for_each`](crate::Grid::for_each) does.
    ///
    /// # Errors
    /// Those of `Grid::for_each`.
    pub fn for_each<K: ElementKernel<Point<D>, Element = A, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.field.run(kernel)
    }

    /// Runs a kernel on each point, and combines what it returns over all ranks, as
    /// [`Grid::reduce`](crate::Grid::reduce) does. The background does not count.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Grid::reduce`.
    pub fn reduce<K: ElementKernel<Point<D>, Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let field = &mut *self.field;
        let local = field.run(kernel);
        field.total.finish(&field.context.comm, "`reduce`", local)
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
        K: ElementKernel<Point<D>, Element = A>,
    {
        total_into(self, results, at, |grid| grid.reduce(kernel))
    }

    /// Returns the number of points on all ranks.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails after a fault in a kernel that adds or removes points.
    pub fn count(&mut self) -> Result<u64> {
        self.reduce(one::<A>())
    }

    /// Runs a kernel on each point with a [`Stencil`] over these properties, as [`Grid::stencil`](crate::Grid::stencil)
    /// does. [`SparseGrid`] has an example.
    ///
    /// The halo has only what lies in stored blocks, and its plan lasts until a rank gains or loses one. Beyond an open
    /// axis lies the background.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Grid::stencil`.
    pub fn stencil<P: Properties<A>, K>(&mut self, _read: P, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.stencil::<K, A, P>(kernel)
    }

    /// Removes the points for which a kernel returns false, and frees the blocks that are left empty. Returns how many
    /// points it has removed on all ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Domain, Mesh, Point, SparseGrid, kernel};
    ///
    /// #[kernel]
    /// fn fade(level: &mut f64, #[index] point: Point<1>) { *level = 1.0 / (1 + point.index[0]) as f64; }
    ///
    /// #[kernel]
    /// fn is_bright(level: &f64) -> bool { *level >= 0.25 }
    ///
    /// let mut ray = SparseGrid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0], [1.0]), [100]), 0.0)?;
    /// ray.fill([0..20], fade())?;
    /// assert_eq!(ray.local_blocks(), 3);
    /// assert_eq!(ray.retain(is_bright())?, 16);
    /// assert_eq!(ray.count()?, 4);
    /// assert_eq!(ray.local_blocks(), 1);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the kernel faults, if an earlier fault has left a property invalid, or if memory runs out.
    #[doc(alias = "remove")]
    pub fn retain<K: ElementKernel<Point<D>, Element = A, Output = bool>>(
        &mut self,
        keep: Kernel<'_, K>,
    ) -> Result<u64> {
        let field = &mut *self.field;
        let background = field.background.view_of::<A, All>();
        let store = &mut field.store;
        // The second copies still have the points that go.
        store.prepared_spares = 0;
        let removed =
            store.table.launch(!0, !0, 0..store.table.len(), |table| store.slots.retain(table, &background, keep));
        let removed = field.context.comm.all_reduce("`retain`", removed)?;
        field.set_blocks(field.keys_in_use())?;
        Ok(removed)
    }
}
