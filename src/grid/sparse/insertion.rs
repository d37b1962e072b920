//! New points of a sparse grid: where a predicate holds, or wherever a kernel says.

use super::SparseGrid;
use super::blocks::{Blocks, Cover, SIDE};
use crate::grid::{Extent, overlap, volume};
use crate::parallel::Selection;
use crate::storage::Distinct;
use crate::{Aggregate, All, ElementKernel, IndexKernel, Keep, Kernel, Merge, Point, Result, View, kernel};
use std::ops::Range;

#[kernel(index)]
fn gains_points<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    block: usize,
    body: &K,
    cover: &Cover<D>,
    blocks: &Blocks<D>,
    background: &View<K::Element>,
) -> bool {
    let corner = cover.corner(block);
    for row in 0..Blocks::<D>::POINTS {
        let (index, mut element) = (Blocks::<D>::index(corner, row), background.at(0));
        if cover.contains(index) && body.call(&mut element, blocks.frame.point(index), blocks.frame.id(index)).is_kept()
        {
            return true;
        }
    }
    false
}

#[kernel(index)]
fn is_inserted<K: IndexKernel<Output = (bool, [i64; D], A)>, A: Aggregate, const D: usize>(
    k: usize,
    body: &K,
    first: usize,
    blocks: &Blocks<D>,
) -> bool {
    let (is_wanted, index, _) = body.call(first + k);
    for axis in 0..D {
        let (along, len) = (index[axis], blocks.frame.shape[axis]);
        assert!(
            !is_wanted || 0 <= along && along < len,
            "index {along} is out of bounds for length {len} along axis {axis}"
        );
    }
    is_wanted
}

#[kernel(index)]
fn inserted<K: IndexKernel<Output = (bool, [i64; D], A)>, A: Aggregate, const D: usize>(
    k: usize,
    test: &is_inserted<K, A, D>,
    calls: &View<u32>,
) -> (A, u64) {
    let (_, index, value) = test.body.call(test.first + calls.at(k) as usize);
    (value, if test.blocks.contains(index) { test.blocks.frame.id(index) } else { u64::MAX })
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Collective: runs a kernel on every index of a box, with the point that is there or else the background. The result
    /// becomes the point, unless the kernel returns false. It may run twice for an index. Returns the number of new points
    /// on all ranks.
    pub fn fill<K>(&mut self, ranges: [Range<i64>; D], kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Element = A, Output: Keep>,
    {
        let (device, field) = (self.field.context.device.clone(), &mut *self.field);
        field.mesh.check_ranges(&ranges)?;
        let extent: Extent<D> =
            overlap(&ranges, &Blocks::owned_in(&field.mesh, &field.decomposition.region(field.context.rank())));
        let counts = extent
            .clone()
            .map(|range| if range.is_empty() { 0..0 } else { 0..(range.end - 1) / SIDE + 1 - range.start / SIDE });
        let (low, high) = (extent.clone().map(|range| range.start), extent.map(|range| range.end));
        let (cover, mut found) =
            (Cover { low, high, counts: counts.clone().map(|range| range.end) }, Distinct::new(&device));
        let background = field.background.view_of::<A, All>();
        let test = gains_points(&kernel.body, &cover, &field.blocks, &background).labelled(kernel.label);
        let found = Selection::new(&device).select(volume(&counts), test, &mut found).and_then(|_| found.download());
        field.add_blocks(
            found.map(|found| found.into_iter().map(|block| field.blocks.key(cover.corner(block as usize))).collect()),
        )?;
        let shape = &mut field.shape;
        let filled = shape.table.launch(!0, !0, 0..shape.table.len(), |table| shape.slots.fill(table, &cover, kernel));
        field.context.comm.agree("`fill`", filled)
    }

    /// Collective: calls an index kernel for each of this rank's `calls`. It returns whether to insert a point, its index,
    /// which may be anywhere in the grid, and its value. It may run twice for a call.
    ///
    /// Values for one index merge by the rule: the point that is there, and then those of each rank in turn, call by call. So
    /// ranks that share out one range in order get the bits that a single rank would.
    pub fn insert<K>(&mut self, rule: Merge, calls: Range<usize>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = (bool, [i64; D], A)>,
    {
        let (field, test) =
            (&*self.field, || is_inserted(&kernel.body, calls.start, &self.field.blocks).labelled(kernel.label));
        let (device, mut entries) = (&field.context.device, field.no_entries());
        let mut wanted = Distinct::new(device);
        let stored = Selection::new(device).select(calls.len(), test(), &mut wanted).and_then(|count| {
            entries.set_capacity(count)?;
            entries.fill_past_end(count, inserted(&test().body, &wanted.view()).labelled(kernel.label))?;
            device.wait().map(|()| entries.adopt_rows(count))
        });
        drop(wanted);
        self.field.absorb(rule, stored.map(|()| entries))
    }
}
