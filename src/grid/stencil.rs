//! Kernels that read the points around their own.

use super::block::{Extent, shell};
use super::{Field, Grid, Stencil};
use crate::error::require;
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::storage::{ColumnMask, Replacement};
use crate::{Aggregate, ElementKernel, Kernel, Properties, Reduce, Result};

impl<const D: usize> Field<D> {
    /// The points that need no halo from a message or a boundary's kernel.
    fn interior(&self) -> Extent<D> {
        std::array::from_fn(|axis| {
            let (own, halo) = (&self.block.own[axis], self.mesh.halo as i64);
            let is_local = *own == (0..self.mesh.shape[axis] as i64) && self.boundaries[axis].rule.is_none();
            if is_local {
                own.clone()
            } else {
                (own.start + halo).min(own.end)..(own.end - halo).max((own.start + halo).min(own.end))
            }
        })
    }

    /// Collective. The field must hold the kernel's elements, and the source `B`s.
    fn stencil<K, B: Aggregate, P: Properties<B>>(
        &mut self,
        mut source: Option<&mut Self>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        const OPERATION: &str = "`stencil`";
        let (context, around) = (self.context.clone(), ColumnMask::from(P::MASK));
        let (reads, writes) =
            (Reads::<K, Stencil<P::Value, D>>::bits() as ColumnMask, Writes::<K, Stencil<P::Value, D>>::bits().into());
        let shared = if source.is_some() { 0 } else { around };
        let replacement = Replacement::begin(&mut self.table, reads | shared, writes, shared);
        let ready = replacement.as_ref().map(drop).map_err(Clone::clone);
        let from = source.as_deref_mut().unwrap_or(self);
        let stale = from.agree_on_halo(OPERATION, around, ready)?;
        let (replacement, under_way) = (replacement?, from.start_halo(&context, stale)?);
        let (own, is_split) = (self.block.own.clone(), under_way.has_messages() && !self.total.is_exact::<K::Output>());
        let interior = source.as_deref().unwrap_or(self).interior();
        let run = |field: &mut Self, source: &Option<&mut Self>, extent: &Extent<D>| {
            field.stencil_in::<K, B, P>(source.as_deref(), &replacement, extent, &kernel)
        };
        let first = if is_split { run(self, &source, &interior) } else { Ok(K::Output::identity()) };
        let local = under_way.finish(source.as_deref_mut().unwrap_or(self)).and(first).and_then(|first| {
            if is_split {
                shell(&own, &interior).try_fold(first, |all, slab| Ok(all.combine(run(self, &source, &slab)?)))
            } else {
                run(self, &source, &own)
            }
        });
        self.halo.invalidate(replacement.contested);
        let local = replacement.end(&mut self.table, local);
        if K::Output::BYTES == 0 { local } else { self.total.finish(&context.comm, OPERATION, local) }
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: runs a kernel on each point, with a [`Stencil`] over these properties, and combines what it returns over
    /// all ranks.
    ///
    /// It refreshes their halos if they are stale, and works on the interior while the messages are under way. A property
    /// that is both read and written gets a second copy, and the two take turns.
    pub fn stencil<P: Properties<A>, K>(&mut self, _read: P, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.stencil::<K, A, P>(None, kernel)
    }

    /// Collective: [`stencil`](Self::stencil) over the properties of another grid with the same points.
    pub fn stencil_with<B: Aggregate, P: Properties<B>, K>(
        &mut self,
        source: &mut Grid<B, D>,
        _read: P,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        let (own, theirs) = (&mut *self.field, &mut *source.field);
        theirs.table.check_device(&own.context.device, "the other grid")?;
        let have_same_points = own.mesh.halo(0) == theirs.mesh.halo(0);
        require!(have_same_points, "the two grids have different points: {:?} and {:?}", own.mesh, theirs.mesh);
        let (mut first, mut second) = (own.decomposition.clone(), theirs.decomposition.clone());
        first.align(&mut second);
        own.redistribute(first).and_then(|()| theirs.redistribute(second))?;
        own.stencil::<K, B, P>(Some(theirs), kernel)
    }
}
