//! The halo by hand, for programs that want to say when messages go.

use super::Grid;
use super::field::Field;
use crate::backend::Side;
use crate::error::Result;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::shell;
use crate::grid::point::Point;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::{All, Properties};
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::parallel::Merge;
use crate::storage::ColumnMask;

impl<const D: usize> Field<D> {
    /// Runs a kernel on each point of the rank's halo, waits for it, and combines what it returns on this rank.
    fn run_on_halo<K: ElementKernel<Point<D>>>(&mut self, kernel: &Kernel<'_, K>) -> Result<K::Output> {
        let mut total = K::Output::identity();
        for slab in shell(&self.patch.stored, &self.patch.own) {
            total = total.combine(self.rows().run::<K::Element, All, K>(&slab, kernel, None)?);
        }
        self.context.wait()?;
        Ok(total)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Refreshes the halo of these properties now, if it is stale. Stencils do so themselves.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the ranks differ in the grid, the properties or the boundary conditions, or if memory runs out. A
    /// fault in a boundary's kernel shows as it does in [`for_each`](Self::for_each).
    pub fn ghost_get<P: Properties<A>>(&mut self, _properties: P) -> Result<()> {
        self.field.refresh_if_stale("`ghost_get`", P::MASK.into())
    }

    /// Runs a kernel on each point of the halo, and combines what it returns over all ranks.
    ///
    /// What it writes stays there, for [`ghost_put`](Self::ghost_put) or a later call, until the next `ghost_get` or
    /// stencil that reads the property. Whatever else it reads is fetched if it is stale. `ghost_put` has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`ghost_get`](Self::ghost_get), and if the kernel faults.
    pub fn for_each_ghost<K: ElementKernel<Point<D>, Element = A>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        const OPERATION: &str = "`for_each_ghost`";
        let field = &mut *self.field;
        let columns = ColumnUse::of::<K, Point<D>>();
        let ready = field.table.read(Side::Device, columns.writes);
        let fetched = columns.reads & !field.halo.written_columns();
        let stale = field.find_stale(field.halo_query(OPERATION, fetched, None), ready)?;
        let local = field.refresh(stale).and_then(|()| field.run_on_halo(&kernel));
        let total = field.context.comm.all_reduce(OPERATION, local);
        field.halo.mark_written(columns.writes, &total);
        total
    }

    /// Merges these properties of each point of the halo into the point that it is a copy of. What lies beyond an open
    /// axis is dropped.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Merge, Mesh, kernel};
    ///
    /// #[kernel]
    /// fn count_in(copies: &mut u32) { *copies = 1; }
    ///
    /// let mut ring = Grid::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [1.0]), [4]))?;
    /// ring.for_each_ghost(count_in())?;
    /// ring.ghost_put(Merge::Add, All)?;
    /// assert_eq!(ring.to_vec(All)?, [1, 0, 0, 1]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`ghost_get`](Self::ghost_get). It also fails if the ranks differ in the rule, or if the halo has no
    /// current value of a property.
    pub fn ghost_put<P: Properties<A>>(&mut self, rule: Merge, _properties: P) -> Result<()> {
        let field = &mut *self.field;
        let columns = ColumnMask::from(P::MASK);
        // Only a lone rank defers any, so no other waits for this refresh.
        let deferred = field.halo.deferred_columns(&field.table) & columns;
        let ready = field.refresh(deferred).and_then(|()| field.halo.check_put(&field.table, columns));
        field.put_halo("`ghost_put`", rule, columns, ready)
    }
}
