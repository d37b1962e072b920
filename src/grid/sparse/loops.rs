//! Kernels over the points of a sparse grid.

use super::blocks::Blocks;
use super::{SparseField, SparseGrid};
use crate::grid::loops::masks;
use crate::grid::sweep::OwnRows;
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::parallel::Selection;
use crate::routing::GhostQuery;
use crate::storage::{ColumnMask, Distinct, Replacement};
use crate::{Aggregate, All, ElementKernel, Kernel, Point, Properties, Result, Stencil, kernel};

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
    fn each<K: ElementKernel<Point<D>>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let ((reads, writes), occupancy, shape) = (masks::<K, D>(), 1 << self.occupancy(), &mut self.shape);
        shape.table.launch(reads | occupancy, writes, 0..shape.table.len(), |table| {
            shape.slots.each(table, &mut self.total, kernel)
        })
    }

    /// Collective.
    fn drop_empty_blocks(&mut self) -> Result<()> {
        let (device, keys) = (&self.context.device, &self.shape.keys);
        let (own, mut kept) = (self.shape.slots.own_rows(&self.shape.table), Distinct::new(device));
        let kept = Selection::new(device).select(keys.len(), has_points(&own), &mut kept).and_then(|_| kept.download());
        self.reshape(kept.map(|kept| kept.into_iter().map(|block| keys[block as usize]).collect()))
    }

    /// Collective.
    fn stencil<K, A: Aggregate, P: Properties<A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        const OPERATION: &str = "`stencil`";
        let (around, context, shape) =
            (ColumnMask::from(P::MASK) | 1 << self.occupancy(), &self.context, &mut self.shape);
        let (reads, writes) =
            (Reads::<K, Stencil<P::Value, D>>::bits() as ColumnMask, Writes::<K, Stencil<P::Value, D>>::bits().into());
        let replacement =
            Replacement::begin(&mut shape.table, reads | around, writes, around).and_then(|replacement| {
                replacement.copy_over(&mut shape.table, !shape.primed)?;
                shape.primed |= replacement.contested;
                Ok(replacement)
            });
        let ready = replacement.as_ref().map(drop).map_err(Clone::clone);
        let (stale, replacement) = (
            shape.halo.find_stale(context, &mut shape.table, GhostQuery::new(OPERATION, around), ready)?,
            replacement?,
        );
        if stale != 0 {
            let transit = shape.halo.start_refresh(context, &mut shape.table, stale)?;
            shape.halo.finish_refresh(transit, &mut shape.table)?;
        }
        let local =
            shape.slots.stencil::<K, A, P>((&mut shape.table, &self.mesh, &replacement), &mut self.total, kernel);
        let local = replacement.end(&mut shape.table, local);
        if K::Output::BYTES == 0 { local } else { self.total.finish(&context.comm, OPERATION, local) }
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// As [`Grid::for_each`](crate::Grid::for_each).
    pub fn for_each<K: ElementKernel<Point<D>, Element = A, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.field.each(kernel)
    }

    /// Collective: as [`Grid::reduce`](crate::Grid::reduce).
    pub fn reduce<K: ElementKernel<Point<D>, Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let local = self.field.each(kernel);
        self.field.total.finish(&self.field.context.comm, "`reduce`", local)
    }

    /// Collective: the number of points on all ranks.
    pub fn count(&mut self) -> Result<u64> {
        self.reduce(one::<A>())
    }

    /// Collective: as [`Grid::stencil`](crate::Grid::stencil). The halo has only what lies in stored blocks, and its plan
    /// lasts until a rank gains or loses one.
    pub fn stencil<P: Properties<A>, K>(&mut self, _read: P, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.stencil::<K, A, P>(kernel)
    }

    /// Collective: removes the points for which a kernel returns false, and frees the blocks that are left empty. Returns
    /// how many it removed on all ranks.
    #[doc(alias = "remove")]
    pub fn retain<K: ElementKernel<Point<D>, Element = A, Output = bool>>(
        &mut self,
        keep: Kernel<'_, K>,
    ) -> Result<u64> {
        let field = &mut *self.field;
        let (background, shape) = (field.background.view_of::<A, All>(), &mut field.shape);
        shape.primed = 0;
        let removed =
            shape.table.launch(!0, !0, 0..shape.table.len(), |table| shape.slots.retain(table, &background, keep));
        let removed = field.context.comm.agree("`retain`", removed)?;
        field.drop_empty_blocks().map(|()| removed)
    }
}
