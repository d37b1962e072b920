//! The loops over the blocks of a sparse grid.

use super::Stencil;
use crate::backend::{Device, Work};
use crate::grid::sparse::{Blocks, Cover, SIDE};
use crate::grid::{Mesh, Point};
use crate::kernel::fault::check_index;
use crate::kernel::masks::{Every, Reads, StaticMask as _, Writes};
use crate::kernel::raw::{Raw, Rows};
use crate::parallel::Total;
use crate::storage::{Buffer, Lent, Replacement, Table};
use crate::{Aggregate, All, ElementKernel, IndexKernel, Keep, Kernel, Properties, Result, View, helper, kernel};
use corpuscle_macros::Data;
use std::sync::Arc;

/// A rank's blocks on the device. Slot 0 holds the background, and the rank's own blocks follow in the order of their keys.
#[derive(Clone, Copy, Data)]
pub(super) struct Directory<const D: usize> {
    pub occupied: Raw<bool>,
    /// For each of the rank's own blocks, the slots of those around it.
    pub around: Raw<u32>,
}

#[helper]
impl<const D: usize> Directory<D> {
    /// The row at an offset of at most a block's side from one of the rank's own.
    pub unsafe fn row_at(&self, row: usize, offset: [i64; D]) -> usize {
        let (row, mut within, mut place, mut step, mut is_near) = (row as u32, 0, 0, 1, true);
        for axis in 0..D {
            let along = (row >> (3 * axis) & 7) as i32 + offset[axis] as i32;
            within |= (along as u32 & 7) << (3 * axis);
            place += ((along >> 3) + 1) as u32 * step;
            is_near &= along >> 3 == 0;
            step *= 3;
        }
        let own = row >> Blocks::<D>::BITS;
        let slot = if is_near { own } else { self.around.get(((own - 1) * step + place) as usize) };
        (slot << Blocks::<D>::BITS | within) as usize
    }
}

/// The rows of a rank's own blocks, which calls count from 0.
#[derive(Data)]
pub(in crate::grid) struct OwnRows<const D: usize> {
    blocks: Blocks<D>,
    occupied: Raw<bool>,
    corners: Raw<[i64; D]>,
    calls: usize,
    /// Whether the last blocks reach past the grid, into the halo.
    is_ragged: bool,
}

#[helper]
impl<const D: usize> OwnRows<D> {
    pub fn row(call: usize) -> usize {
        call + Blocks::<D>::POINTS
    }

    unsafe fn index_of(&self, call: usize) -> [i64; D] {
        Blocks::<D>::index(self.corners.get(call >> Blocks::<D>::BITS), call)
    }

    unsafe fn has(&self, call: usize) -> bool {
        self.occupied.get(Self::row(call)) && (!self.is_ragged || self.blocks.contains(self.index_of(call)))
    }

    pub fn index(&self, call: usize) -> [i64; D] {
        check_index(call, self.calls);
        // SAFETY: the call was just checked.
        unsafe { self.index_of(call) }
    }

    pub fn is_point(&self, call: usize) -> bool {
        check_index(call, self.calls);
        // SAFETY: as above.
        unsafe { self.has(call) }
    }
}

#[kernel(index)]
unsafe fn each_point<K: ElementKernel<Point<D>>, const D: usize>(
    call: usize,
    body: &K,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) -> K::Output {
    if !own.has(call) {
        return K::Output::identity();
    }
    let (row, index) = (OwnRows::<D>::row(call), own.index_of(call));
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
    if !own.has(call) {
        return K::Output::identity();
    }
    let row = OwnRows::<D>::row(call);
    let (around, mut element) =
        (around.in_block(own.index_of(call), row), rows[0].load::<Reads<K, Stencil<T, D>>>(row));
    let output = body.call(&mut element, around, around.id());
    rows[1].stream::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

/// Returns whether it has removed the point.
#[kernel(index)]
unsafe fn keep_point<K: ElementKernel<Point<D>, Output = bool>, const D: usize>(
    call: usize,
    each: &each_point<K, D>,
    background: &View<K::Element>,
) -> u64 {
    let is_removed = each.own.has(call) && !each.call(call);
    if is_removed {
        each.rows.store::<Every>(OwnRows::<D>::row(call), &background.at(0));
        each.own.occupied.set(OwnRows::<D>::row(call), false);
    }
    is_removed as u64
}

#[kernel(index)]
unsafe fn fill_point<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    call: usize,
    body: &K,
    cover: &Cover<D>,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) -> u64 {
    let (row, index) = (OwnRows::<D>::row(call), own.index_of(call));
    let (mut element, mut is_new) = (rows.load::<Every>(row), false);
    if cover.contains(index)
        && body.call(&mut element, own.blocks.frame.point(index), own.blocks.frame.id(index)).is_kept()
    {
        rows.store::<Every>(row, &element);
        is_new = !own.occupied.get(row);
        own.occupied.set(row, true);
    }
    is_new as u64
}

#[kernel(index)]
fn slot_below<K: IndexKernel<Output = usize>>(link: usize, slot_of: &K, slots: usize) -> u32 {
    let slot = slot_of.call(link);
    check_index(slot, slots);
    slot as u32
}

/// Where a rank's blocks are, in the grid and in a table whose last column says which rows hold a point.
pub(in crate::grid) struct Slots<const D: usize> {
    blocks: Blocks<D>,
    corners: Buffer<[i64; D]>,
    around: Buffer<u32>,
    /// Above every slot in `around`, and those of the rank's own blocks.
    count: usize,
}

impl<const D: usize> Slots<D> {
    pub fn none(device: &Arc<Device>, blocks: Blocks<D>) -> Self {
        Self { blocks, corners: Buffer::new(device), around: Buffer::new(device), count: 0 }
    }

    /// For blocks with these corners, among `count` slots. The kernel gives the slots around each block in turn.
    pub fn new<K>(blocks: Blocks<D>, corners: Buffer<[i64; D]>, count: usize, slot_of: Kernel<'_, K>) -> Result<Self>
    where
        K: IndexKernel<Output = usize>,
    {
        assert!(corners.len() < count && count << Blocks::<D>::BITS <= u32::MAX as usize);
        let mut around = Buffer::new(&corners.device);
        around.target(corners.len() * Blocks::<D>::AROUND)?.heavy().fill(slot_below(&slot_of.body, count))?;
        corners.device.wait().map(|()| Self { blocks, corners, around, count })
    }

    pub fn corners(&self) -> &Buffer<[i64; D]> {
        &self.corners
    }

    pub fn calls(&self) -> usize {
        self.corners.len() << Blocks::<D>::BITS
    }

    fn rows_in(&self, table: &Table) -> OwnRows<D> {
        assert!(self.count << Blocks::<D>::BITS <= table.len());
        let (occupied, is_ragged) =
            (table.raw(table.columns.len() - 1), self.blocks.frame.shape.iter().any(|len| len % SIDE != 0));
        OwnRows { blocks: self.blocks, occupied, corners: self.corners.raw(), calls: self.calls(), is_ragged }
    }

    pub fn own_rows<'a>(&'a self, table: &'a Table) -> Lent<'a, OwnRows<D>> {
        Lent::new(self.rows_in(table))
    }

    pub fn each<K: ElementKernel<Point<D>>>(
        &self,
        table: &mut Table,
        total: &mut Total,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        let (own, rows) = (self.rows_in(table), table.rows());
        // SAFETY: each call has a row of its own, and the table is borrowed mutably.
        total.run(own.calls.into(), unsafe { each_point(&kernel.body, &own, &rows) }.labelled(kernel.label))
    }

    /// Returns how many points it has removed.
    pub fn retain<K>(&self, table: &mut Table, background: &View<K::Element>, keep: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Output = bool>,
    {
        let (own, rows) = (self.rows_in(table), table.rows());
        // SAFETY: as above.
        unsafe {
            table
                .device
                .run(own.calls, keep_point(&each_point(&keep.body, &own, &rows).body, background).labelled(keep.label))
        }
    }

    pub fn fill<K>(&self, table: &mut Table, cover: &Cover<D>, kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Output: Keep>,
    {
        let (own, rows) = (self.rows_in(table), table.rows());
        // SAFETY: as above.
        table
            .device
            .run(Work::heavy(own.calls), unsafe { fill_point(&kernel.body, cover, &own, &rows) }.labelled(kernel.label))
    }

    pub fn stencil<K, A: Aggregate, P: Properties<A>>(
        &self,
        (table, mesh, replacement): (&mut Table, &Mesh<D>, &Replacement),
        total: &mut Total,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        assert!(mesh.halo as i64 <= SIDE);
        let (own, written) = (self.rows_in(table), Writes::<K, Stencil<P::Value, D>>::bits().into());
        let rows = [table.rows(), replacement.rows_of::<K::Element, All>(table, written, P::MASK.into())];
        let directory = Directory { occupied: own.occupied, around: self.around.raw() };
        // SAFETY: the table has every slot. Each call writes its own row, of planes that no other reads.
        unsafe {
            let around = Stencil::sparse(mesh, directory, table.rows_of::<A, P>());
            total.run(own.calls.into(), each_stencil(&kernel.body, &own, &rows, &around).labelled(kernel.label))
        }
    }
}
