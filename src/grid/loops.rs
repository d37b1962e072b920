//! Kernels over the points of a grid.

use super::block::{Extent, overlap};
use super::{Field, Grid, Point, sweep};
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::storage::ColumnMask;
use crate::{Aggregate, All, ElementKernel, Kernel, Result};
use std::ops::Range;

/// The columns that a kernel reads, and those that it writes.
pub(super) fn masks<K: ElementKernel<Point<D>>, const D: usize>() -> (ColumnMask, ColumnMask) {
    (Reads::<K, Point<D>>::bits().into(), Writes::<K, Point<D>>::bits().into())
}

impl<const D: usize> Field<D> {
    fn each_in<K: ElementKernel<Point<D>>>(&mut self, ranges: Extent<D>, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.mesh.check_ranges(&ranges)?;
        let (Self { table, block, total, mesh, .. }, (reads, writes)) = (self, masks::<K, D>());
        let extent = overlap(&ranges, &block.own);
        table.launch(if extent == block.own { reads } else { reads | writes }, writes, 0..block.rows, |table| {
            sweep::each_in::<K::Element, All, K, D>((table, block, mesh), Some(total), &extent, &kernel)
        })
    }

    fn whole(&self) -> Extent<D> {
        self.mesh.shape.map(|len| 0..len as i64)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Runs a kernel on each of this rank's points. Its `#[index]` is a [`Point`], and its `#[id]` counts the points of
    /// all ranks with the first index fastest. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<Point<D>, Element = A, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.for_each_in(self.field.whole(), kernel)
    }

    /// [`for_each`](Self::for_each) within a box of the indices of all ranks.
    pub fn for_each_in<K>(&mut self, ranges: [Range<i64>; D], kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output = ()>,
    {
        self.field.each_in(ranges, kernel)
    }

    /// Collective: runs a kernel on each point, and combines what it returns over all ranks.
    pub fn reduce<K: ElementKernel<Point<D>, Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.reduce_in(self.field.whole(), kernel)
    }

    /// Collective: [`reduce`](Self::reduce) within a box of the indices of all ranks.
    pub fn reduce_in<K: ElementKernel<Point<D>, Element = A>>(
        &mut self,
        ranges: [Range<i64>; D],
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        let local = self.field.each_in(ranges, kernel);
        self.field.total.finish(&self.field.context.comm, "`reduce`", local)
    }
}
