//! Kernels over the points of a sparse grid.

use super::blocks::{Blocks, Directory};
use super::{SparseField, SparseGrid};
use crate::backend::{Side, Work};
use crate::grid::loops::masks;
use crate::kernel::access::{Every, Mask as _, Reads, Writes};
use crate::kernel::raw::{Raw, Rows};
use crate::parallel::Selection;
use crate::routing::Held;
use crate::storage::{Buffer, Mask};
use crate::{Aggregate, All, ElementKernel, IndexKernel, Kernel, Point, Properties, Result, Stencil, helper, kernel};
use corpuscle_macros::Data;

/// The rows of a rank's own blocks, which calls count from 0.
#[derive(Clone, Copy, Data)]
pub(super) struct OwnRows<const D: usize> {
    pub blocks: Blocks<D>,
    pub occupied: Raw<bool>,
    corners: Raw<[i64; D]>,
    /// Whether the last blocks reach past the grid, into the halo.
    is_ragged: bool,
}

#[helper]
impl<const D: usize> OwnRows<D> {
    pub fn row(call: usize) -> usize {
        call + Blocks::<D>::POINTS
    }

    pub unsafe fn index(&self, call: usize) -> [i64; D] {
        Blocks::<D>::index(self.corners.get(call >> Blocks::<D>::BITS), call)
    }

    pub unsafe fn is_point(&self, call: usize) -> bool {
        self.occupied.get(Self::row(call)) && (!self.is_ragged || self.blocks.contains(self.index(call)))
    }
}

#[kernel(index)]
unsafe fn each_point<K: ElementKernel<Point<D>>, const D: usize>(
    call: usize,
    body: &K,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) -> K::Output {
    if !own.is_point(call) {
        return K::Output::identity();
    }
    let (row, index) = (OwnRows::<D>::row(call), own.index(call));
    let mut element = rows.load::<Reads<K, Point<D>>>(row);
    let output = body.call(&mut element, own.blocks.frame.point(index), own.blocks.frame.id(index));
    rows.store::<Writes<K, Point<D>>>(row, &element);
    output
}

#[kernel(index)]
unsafe fn each_stencil<K: ElementKernel<Stencil<T, D>>, T: Aggregate, const D: usize>(
    call: usize,
    body: &K,
    own: &OwnRows<D>,
    rows: &[Rows<K::Element>; 2],
    around: &Stencil<T, D>,
) -> K::Output {
    if !own.is_point(call) {
        return K::Output::identity();
    }
    let row = OwnRows::<D>::row(call);
    let (around, mut element) = (around.in_block(own.index(call), row), rows[0].load::<Reads<K, Stencil<T, D>>>(row));
    let output = body.call(&mut element, around, around.id());
    rows[1].stream::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

/// Returns whether it has removed the point.
#[kernel(index)]
unsafe fn keep_point<K: ElementKernel<Point<D>, Output = bool>, const D: usize>(
    call: usize,
    each: &each_point<K, D>,
    background: &Rows<K::Element>,
) -> u64 {
    let is_removed = each.own.is_point(call) && !each.call(call);
    if is_removed {
        each.rows.store::<Every>(OwnRows::<D>::row(call), &background.load::<Every>(0));
        each.own.occupied.set(OwnRows::<D>::row(call), false);
    }
    is_removed as u64
}

#[kernel(index)]
unsafe fn has_points<const D: usize>(block: usize, own: &OwnRows<D>) -> bool {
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
    pub(super) fn own_rows(&self) -> OwnRows<D> {
        let (Directory { occupied, .. }, is_ragged) =
            (self.directory(), self.mesh.shape.iter().any(|len| !len.is_multiple_of(8)));
        OwnRows { blocks: self.blocks, occupied, corners: self.shape.corners.raw(), is_ragged }
    }

    pub(super) fn calls(&self) -> usize {
        self.shape.keys.len() << Blocks::<D>::BITS
    }

    /// The kernel's elements must be the field's, here and below.
    fn each<K: ElementKernel<Point<D>>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let (own, rows, work, (reads, writes)) =
            (self.own_rows(), self.shape.table.rows(), self.calls().into(), masks::<K, D>());
        let (reads, table, total) = (reads | 1 << self.occupancy(), &mut self.shape.table, &mut self.total);
        table.launch(reads, writes, 0..table.len(), |_| {
            // SAFETY: each call has a row of its own, and the table is borrowed mutably.
            total.run(work, unsafe { each_point(&kernel.body, &own, &rows) }.labelled(kernel.label))
        })
    }

    /// Collective.
    pub(super) fn drop_empty_blocks(&mut self) -> Result<()> {
        let (device, keys) = (&self.context.device, &self.shape.keys);
        let (own, mut kept) = (self.own_rows(), Buffer::new(device));
        // SAFETY: each call reads a block of the rank's own.
        let count = Selection::new(device).select(keys.len(), unsafe { has_points(&own) }, &mut kept);
        let kept = count.and_then(|count| kept.download(0..count));
        self.reshape(kept.map(|kept| kept.into_iter().map(|block| keys[block as usize]).collect()))
    }

    /// Collective.
    fn stencil<K, B: Aggregate, P: Properties<B>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        const OPERATION: &str = "`stencil`";
        let (context, around, work) =
            (&self.context, Mask::from(P::MASK) | 1 << self.occupancy(), Work::from(self.calls()));
        let (reads, writes) =
            (Reads::<K, Stencil<P::Value, D>>::bits() as Mask, Writes::<K, Stencil<P::Value, D>>::bits().into());
        let (own, directory, shape) = (self.own_rows(), self.directory(), &mut self.shape);
        let replacement = shape.table.begin_replacing(reads | around, writes, around).and_then(|replacement| {
            replacement.copy_over(&shape.table, !shape.primed)?;
            shape.primed |= replacement.contested;
            Ok(replacement)
        });
        let ready = replacement.as_ref().map(drop).map_err(Clone::clone);
        let (stale, replacement) =
            (shape.held.agree(context, &mut shape.table, (OPERATION, around), ready)?, replacement?);
        let (table, rows) = (&shape.table, [shape.table.rows(), replacement.rows_of::<K::Element, All>(&shape.table)]);
        // SAFETY: the plan is that of the table, and makes the halo current. Each call writes its own row, of planes that no
        // other reads.
        let local = unsafe {
            if stale != 0 {
                shape.plan.start(context, (table, table), stale, &mut self.mailbox)?.finish(table, &self.mailbox)?;
                shape.held.mark(table, stale, Held::Copy);
            }
            let stencil = Stencil::sparse(&self.mesh, directory, table.rows_of::<B, P>());
            self.total.run(work, each_stencil(&kernel.body, &own, &rows, &stencil).labelled(kernel.label))
        };
        let local = shape.table.end_replacing(replacement, local);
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
        let (own, calls, background, table) =
            (field.own_rows(), field.calls(), field.background.rows(), &mut field.shape.table);
        field.shape.primed = 0;
        let removed = table.read(Side::Device, !0).and_then(|()| {
            // SAFETY: each call has a row of its own, and the table is borrowed mutably.
            table.launch(0, !0, 0..table.len(), |table| unsafe {
                table.device.run(
                    calls,
                    keep_point(&each_point(&keep.body, &own, &table.rows()).body, &background).labelled(keep.label),
                )
            })
        });
        let removed = field.context.comm.agree("`retain`", removed)?;
        field.drop_empty_blocks().map(|()| removed)
    }
}
