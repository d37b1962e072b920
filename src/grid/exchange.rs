//! A grid's halo by hand, and its boundary conditions.

use super::block::shell;
use super::halo::Rule;
use super::loops::masks;
use super::{Field, Grid, Point, sweep};
use crate::backend::Side;
use crate::error::require;
use crate::kernel::aggregate::to_bytes;
use crate::storage::{ColumnMask, store_on_host};
use crate::{Aggregate, All, ElementKernel, Kernel, Merge, Properties, Reduce, Result};

impl<const D: usize> Field<D> {
    /// Collective: merges these columns of the halo, whatever it holds, into the points that it stands for.
    pub(super) fn put_halo(&mut self, operation: &str, rule: Merge, mask: ColumnMask, ready: Result<()>) -> Result<()> {
        self.agree_on_halo_and(operation, mask, rule as u8, ready)?;
        self.halo.put(&self.context, &mut self.table, rule, mask)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets the value beyond both ends of an open axis, as every rank must. It starts as [`Aggregate::zero`]. Where two
    /// such axes meet, the later one's holds.
    pub fn set_boundary_value(&mut self, axis: usize, value: A) -> Result<()> {
        let field = &mut *self.field;
        require!(axis < D && field.mesh.margin(axis) == 2, "axis {axis} is not open, so it has no fixed value");
        let boundary = &mut field.boundaries[axis];
        boundary.value_bytes.clear();
        to_bytes(&value, &mut boundary.value_bytes);
        let table = &mut boundary.value;
        table.write_on_host(!0, &(0..1))?;
        store_on_host::<A>(table, 0, 0..1, [value]);
        field.halo.invalidate(!0);
        table.read(Side::Device, !0)
    }

    /// Has a kernel finish each point of the halo beyond an axis whenever it is refreshed, as every rank must. It gets the
    /// point as the axis's own condition has filled it, and its `#[index]` tells on which side that is. So on a
    /// [`zero_flux`](crate::Mesh::zero_flux) axis, `u = 2 * wall - u` holds `u` at `wall` on the face.
    pub fn set_boundary_kernel<K>(&mut self, axis: usize, kernel: Kernel<'static, K>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output = ()>,
    {
        require!(axis < D, "there is no axis {axis} in a grid of rank {D}");
        let (field, (reads, writes)) = (&mut *self.field, masks::<K, D>());
        field.boundaries[axis].rule = Some(Rule {
            reads,
            writes,
            apply: Box::new(move |place, slab| sweep::each_in::<A, All, K, D>(place, None, slab, &kernel)),
        });
        field.halo.invalidate(!0);
        Ok(())
    }

    /// Collective: refreshes the halo of these properties now, if it is stale. Stencils do so themselves.
    pub fn ghost_get<P: Properties<A>>(&mut self, _properties: P) -> Result<()> {
        self.field.refresh_halo("`ghost_get`", P::MASK.into())
    }

    /// Collective: runs a kernel on each point of the halo, and combines what it returns over all ranks.
    ///
    /// What it writes stays there, for [`ghost_put`](Self::ghost_put) or a later call, until the next `ghost_get` or
    /// stencil that reads the property. Whatever else it reads is fetched if it is stale.
    pub fn for_each_ghost<K: ElementKernel<Point<D>, Element = A>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        const OPERATION: &str = "`for_each_ghost`";
        let (field, (reads, writes)) = (&mut *self.field, masks::<K, D>());
        field.table.read(Side::Device, writes)?;
        field.refresh_halo(OPERATION, reads & !field.halo.written_columns())?;
        let run = |all: K::Output, slab| {
            sweep::each_in::<A, All, K, D>((&mut field.table, &field.block, &field.mesh), None, &slab, &kernel)
                .map(|more| all.combine(more))
        };
        let local = shell(&field.block.stored, &field.block.own).try_fold(K::Output::identity(), run);
        let total = field.context.comm.agree(OPERATION, field.context.wait().and(local));
        field.halo.mark_written(writes, &total);
        total
    }

    /// Collective: merges these properties of each point of the halo into the point that it is a copy of. What lies beyond
    /// an open axis is dropped.
    pub fn ghost_put<P: Properties<A>>(&mut self, rule: Merge, _properties: P) -> Result<()> {
        let ready = self.field.halo.check_put(&self.field.table, P::MASK.into());
        self.field.put_halo("`ghost_put`", rule, P::MASK.into(), ready)
    }
}
