//! New points of a sparse grid: where a predicate holds, or wherever a kernel says.

use super::blocks::{Blocks, SIDE};
use super::loops::OwnRows;
use super::{SparseGrid, extended};
use crate::backend::Work;
use crate::grid::{Extent, overlap, volume};
use crate::kernel::access::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::parallel::Selection;
use crate::storage::Buffer;
use crate::{Aggregate, ElementKernel, IndexKernel, Keep, Kernel, Merge, Point, Result, helper, kernel};
use corpuscle_macros::Data;
use std::ops::Range;

/// A box of points, and the blocks that it touches.
#[derive(Data)]
struct Cover<const D: usize> {
    low: [i64; D],
    high: [i64; D],
    counts: [i64; D],
}

#[helper]
impl<const D: usize> Cover<D> {
    fn corner(&self, block: usize) -> [i64; D] {
        let (mut corner, mut rest) = (self.low, block as i64);
        for axis in 0..D {
            corner[axis] = (corner[axis] & -SIDE) + rest % self.counts[axis] * SIDE;
            rest /= self.counts[axis];
        }
        corner
    }

    fn contains(&self, index: [i64; D]) -> bool {
        let mut inside = true;
        for axis in 0..D {
            inside &= (self.low[axis] <= index[axis]) & (index[axis] < self.high[axis]);
        }
        inside
    }
}

#[kernel(index)]
unsafe fn gains_points<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    block: usize,
    body: &K,
    cover: &Cover<D>,
    blocks: &Blocks<D>,
    background: &Rows<K::Element>,
) -> bool {
    let corner = cover.corner(block);
    for row in 0..Blocks::<D>::POINTS {
        let (index, mut element) = (Blocks::<D>::index(corner, row), background.load::<Every>(0));
        if cover.contains(index) && body.call(&mut element, blocks.frame.point(index), blocks.frame.id(index)).is_kept()
        {
            return true;
        }
    }
    false
}

#[kernel(index)]
unsafe fn fill_point<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    call: usize,
    body: &K,
    cover: &Cover<D>,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) {
    let (row, index) = (OwnRows::<D>::row(call), own.index(call));
    let mut element = rows.load::<Every>(row);
    if cover.contains(index)
        && body.call(&mut element, own.blocks.frame.point(index), own.blocks.frame.id(index)).is_kept()
    {
        rows.store::<Every>(row, &element);
        own.occupied.set(row, true);
    }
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
unsafe fn store_inserted<K: IndexKernel<Output = (bool, [i64; D], A)>, A: Aggregate, const D: usize>(
    row: usize,
    test: &is_inserted<K, A, D>,
    calls: Raw<u32>,
    rows: &Rows<A>,
    ids: Raw<u64>,
) {
    let (_, index, value) = test.body.call(test.first + calls.get(row) as usize);
    rows.store::<Every>(row, &value);
    ids.set(row, if test.blocks.contains(index) { test.blocks.frame.id(index) } else { u64::MAX });
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Collective: runs a kernel on every index of a box, with the point that is there or else the background. The result
    /// becomes the point, unless the kernel returns false. It may run twice for an index.
    pub fn fill<K>(&mut self, ranges: [Range<i64>; D], kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output: Keep>,
    {
        let (device, background, field) =
            (self.field.context.device.clone(), self.field.background.rows(), &mut *self.field);
        field.mesh.check_ranges(&ranges)?;
        let extent: Extent<D> =
            overlap(&ranges, &Blocks::owned_in(&field.mesh, &field.decomposition.region(field.context.rank())));
        let counts = extent
            .clone()
            .map(|range| if range.is_empty() { 0..0 } else { 0..(range.end - 1) / SIDE + 1 - range.start / SIDE });
        let (low, high) = (extent.clone().map(|range| range.start), extent.map(|range| range.end));
        let (cover, mut found) =
            (Cover { low, high, counts: counts.clone().map(|range| range.end) }, Buffer::new(&device));
        // SAFETY: the background has its row.
        let test = unsafe { gains_points(&kernel.body, &cover, &field.blocks, &background) }.labelled(kernel.label);
        let found = Selection::new(&device)
            .select(volume(&counts), test, &mut found)
            .and_then(|count| found.download(0..count));
        field.add_blocks(
            found.map(|found| found.into_iter().map(|block| field.blocks.key(cover.corner(block as usize))).collect()),
        )?;
        let (own, rows, work, table) =
            (field.own_rows(), field.shape.table.rows(), Work::heavy(field.calls()), &mut field.shape.table);
        let filled = table.launch(!0, !0, 0..table.len(), |_| {
            // SAFETY: each call has a row of its own, and the table is borrowed mutably.
            device.run(work, unsafe { fill_point(&kernel.body, &cover, &own, &rows) }.labelled(kernel.label))
        });
        field.context.comm.agree("`fill`", filled.and(device.wait()))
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
        let (device, mut entries) = (&field.context.device, extended::<u64>(&field.background, "id"));
        let mut wanted = Buffer::new(device);
        let stored = Selection::new(device).select(calls.len(), test(), &mut wanted).and_then(|count| {
            entries.set_capacity(count)?;
            let (test, rows) = (test(), entries.rows());
            // SAFETY: each call has a row of its own, and the selection has as many.
            let store = unsafe { store_inserted(&test.body, wanted.raw(), &rows, entries.raw(field.occupancy())) };
            device
                .run(Work::heavy(count), store.labelled(kernel.label))
                .and(device.wait())
                .map(|()| entries.adopt_rows(count))
        });
        drop(wanted);
        self.field.absorb(rule, stored.map(|()| entries))
    }
}
