//! The kernels that loop over the blocks of a sparse grid, without checks.
//!
//! A launch has one call for each row of the rank's own blocks. The kernels rest on two facts: every slot that `Slots`
//! lists is below its count, which is checked when it is made, and the table has that many, which each launch checks.

#![allow(unsafe_code)]

use super::cover::Cover;
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::columns::ColumnUse;
use crate::grid::extent::{Extent, ends, starts};
use crate::grid::mesh::Mesh;
use crate::grid::point::Point;
use crate::grid::stencil::{Directory, Stencil};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::fault::check_index;
use crate::kernel::masks::{Every, Reads, Writes};
use crate::kernel::property::{All, Properties};
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::stored::lend_row;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::parallel::{Items, Part, PartRows, Split, Total};
use crate::particles::Keep;
use crate::storage::{Buffer, Lent, Replacement, Table, View};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// The rows of a rank's own blocks, which calls count from 0.
#[derive(Data)]
pub(super) struct OwnRows<const D: usize> {
    blocks: Blocks<D>,
    occupied: Raw<bool>,
    corners: Raw<[i64; D]>,
    calls: usize,
    /// Whether the last blocks reach past the grid. Their rows out there are halo, so they may be occupied too.
    is_ragged: bool,
}

#[helper]
impl<const D: usize> OwnRows<D> {
    /// The slot of the background comes first.
    pub fn row(call: usize) -> usize {
        call + Blocks::<D>::POINTS
    }

    pub fn index(&self, call: usize) -> [i64; D] {
        check_index(call, self.calls);
        // SAFETY: the call was just checked.
        unsafe { self.index_unchecked(call) }
    }

    /// Whether a call's row holds one of the rank's own points.
    pub fn is_point(&self, call: usize) -> bool {
        check_index(call, self.calls);
        // SAFETY: the call was just checked.
        unsafe { self.is_point_unchecked(call) }
    }

    unsafe fn index_unchecked(&self, call: usize) -> [i64; D] {
        Blocks::<D>::index(self.corners.get(call >> Blocks::<D>::BITS), call)
    }

    unsafe fn is_point_unchecked(&self, call: usize) -> bool {
        self.occupied.get(Self::row(call))
            && (!self.is_ragged || self.blocks.frame.contains(self.index_unchecked(call)))
    }
}

#[kernel(index)]
unsafe fn each_point<K: ElementKernel<Point<D>>, const D: usize>(
    call: usize,
    body: &K,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) -> K::Output {
    if !own.is_point_unchecked(call) {
        return K::Output::identity();
    }
    let row = OwnRows::<D>::row(call);
    let index = own.index_unchecked(call);
    let mut element = rows.load_to_lend::<Reads<K, Point<D>>>(row);
    let mut in_planes = 0;
    let lent = lend_row(rows, row, &mut element, &mut in_planes);
    let output = body.call(lent, own.blocks.frame.point(index), own.blocks.frame.id(index));
    rows.store_back::<Reads<K, Point<D>>, Writes<K, Point<D>>>(row, &element, in_planes);
    output
}

#[kernel(index)]
unsafe fn each_stencil<K: ElementKernel<Stencil<T, D>>, T: Aggregate, const D: usize>(
    call_in_part: usize,
    part: &PartRows,
    body: &K,
    own: &OwnRows<D>,
    old_rows: &Rows<K::Element>,
    new_rows: &Rows<K::Element>,
    stencil: &Stencil<T, D>,
) -> K::Output {
    let Some(call) = part.row(call_in_part) else { return K::Output::identity() };
    if !own.is_point_unchecked(call) {
        return K::Output::identity();
    }
    let row = OwnRows::<D>::row(call);
    let around = stencil.centred_in_block(own.index_unchecked(call), row);
    let mut element = old_rows.load::<Reads<K, Stencil<T, D>>>(row);
    let output = body.call(&mut element, around, around.id());
    new_rows.stream::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

/// Returns 1 if it has removed a point.
#[kernel(index)]
unsafe fn keep_point<K: ElementKernel<Point<D>, Output = bool>, const D: usize>(
    call: usize,
    is_kept: &each_point<K, D>,
    background: &View<K::Element>,
) -> u64 {
    let is_removed = is_kept.own.is_point_unchecked(call) && !is_kept.call(call);
    if is_removed {
        let row = OwnRows::<D>::row(call);
        is_kept.rows.store::<Every>(row, &background.at(0));
        is_kept.own.occupied.set(row, false);
    }
    is_removed as u64
}

/// Returns 1 if it has added a point.
#[kernel(index)]
unsafe fn fill_point<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    call: usize,
    body: &K,
    cover: &Cover<D>,
    own: &OwnRows<D>,
    rows: &Rows<K::Element>,
) -> u64 {
    let row = OwnRows::<D>::row(call);
    let index = own.index_unchecked(call);
    let mut element = rows.load::<Every>(row);
    let mut is_new = false;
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
fn reaches_beyond<const D: usize>(block: usize, corners: &View<[i64; D]>, low: [i64; D], high: [i64; D]) -> bool {
    let corner = corners.at(block);
    let mut is_beyond = false;
    for axis in 0..D {
        is_beyond |= corner[axis] < low[axis] || corner[axis] + SIDE > high[axis];
    }
    is_beyond
}

#[kernel(index)]
fn checked_slot<K: IndexKernel<Output = usize>>(link: usize, slot_of: &K, count: usize) -> u32 {
    let slot = slot_of.call(link);
    check_index(slot, count);
    slot as u32
}

/// Where a rank's blocks are, in the grid and in a table whose last column says which rows hold a point.
pub(super) struct Slots<const D: usize> {
    blocks: Blocks<D>,
    /// Those of the rank's own blocks.
    corners: Buffer<[i64; D]>,
    /// As in `Directory`.
    slots_around: Buffer<u32>,
    /// The number of slots, with those of the background and the halo.
    count: usize,
    split: Split,
}

impl<const D: usize> Slots<D> {
    pub fn none(device: &Arc<Device>, blocks: Blocks<D>) -> Self {
        Self {
            blocks,
            corners: Buffer::new(device),
            slots_around: Buffer::new(device),
            count: 0,
            split: Split::new(device),
        }
    }

    /// For own blocks with these corners, among `count` slots. The kernel gives the slots around each block in turn.
    pub fn new<K>(blocks: Blocks<D>, corners: Buffer<[i64; D]>, count: usize, slot_of: Kernel<'_, K>) -> Result<Self>
    where
        K: IndexKernel<Output = usize>,
    {
        assert!(corners.len() < count && count << Blocks::<D>::BITS <= u32::MAX as usize);
        let mut slots_around = Buffer::new(&corners.device);
        let links = corners.len() * Blocks::<D>::AROUND;
        slots_around.target(links)?.heavy().fill(checked_slot(&slot_of.body, count))?;
        // No `Slots` may exist whose check has failed.
        corners.device.wait()?;
        let split = Split::new(&corners.device);
        Ok(Self { blocks, corners, slots_around, count, split })
    }

    /// Splits the blocks by whether they lie in a box whose stencils reach no halo, unless they have been split.
    pub fn split_at(&mut self, interior: &Extent<D>) -> Result<()> {
        if !self.split.is_made() {
            let blocks = Items { count: self.corners.len(), bits: 0 };
            let corners = self.corners.view();
            let is_border = reaches_beyond(&corners, starts(interior), ends(interior));
            self.split.make_in_groups(self.calls(), Blocks::<D>::BITS, blocks, is_border)?;
        }
        // The first look at a split waits, which must come before the ranks agree that none has faulted.
        self.split.rows_of(Part::Interior, self.calls()).map(drop)
    }

    pub fn corners(&self) -> &Buffer<[i64; D]> {
        &self.corners
    }

    /// The number of rows in the rank's own blocks.
    pub fn calls(&self) -> usize {
        self.corners.len() << Blocks::<D>::BITS
    }

    fn rows_in(&self, table: &Table) -> OwnRows<D> {
        assert!(self.count << Blocks::<D>::BITS <= table.len());
        OwnRows {
            blocks: self.blocks,
            occupied: table.raw(table.columns.len() - 1),
            corners: self.corners.raw(),
            calls: self.calls(),
            is_ragged: self.blocks.frame.shape.iter().any(|len| len % SIDE != 0),
        }
    }

    /// The rank's own rows, for other kernels to look at.
    pub fn own_rows<'a>(&'a self, table: &'a Table) -> Lent<'a, OwnRows<D>> {
        Lent::new(self.rows_in(table))
    }

    /// Runs a kernel on each point, as the first half of a reduction by `total`.
    pub fn run<K: ElementKernel<Point<D>>>(
        &self,
        table: &mut Table,
        total: &mut Total,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        let own = self.rows_in(table);
        let rows = table.rows();
        // SAFETY: each call has a row of its own, and the table is borrowed mutably.
        let each = unsafe { each_point(&kernel.body, &own, &rows) };
        total.run(own.calls.into(), each.labelled(kernel.label))
    }

    /// Puts the background in place of each point that the kernel does not keep, and returns how many those are.
    pub fn retain<K>(&self, table: &mut Table, background: &View<K::Element>, keep: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Output = bool>,
    {
        let own = self.rows_in(table);
        let rows = table.rows();
        // SAFETY: each call has a row of its own, and the table is borrowed mutably.
        let is_kept = unsafe { each_point(&keep.body, &own, &rows) };
        // SAFETY: it touches the same row as `is_kept`.
        let each = unsafe { keep_point(&is_kept.body, background) };
        table.device.run(own.calls, each.labelled(keep.label))
    }

    /// Runs a kernel on each row that is in the box, and returns how many points that adds.
    pub fn fill<K>(&self, table: &mut Table, cover: &Cover<D>, kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Output: Keep>,
    {
        let own = self.rows_in(table);
        let rows = table.rows();
        // SAFETY: each call has a row of its own, and the table is borrowed mutably.
        let each = unsafe { fill_point(&kernel.body, cover, &own, &rows) };
        table.device.run(Work::heavy(own.calls), each.labelled(kernel.label))
    }

    /// `run` for a kernel with a stencil over these properties.
    pub fn run_stencil<K: ElementKernel<Stencil<P::Value, D>>, A: Aggregate, P: Properties<A>>(
        &self,
        table: &mut Table,
        mesh: &Mesh<D>,
        replacement: &Replacement,
        total: &mut Total,
        kernel: &Kernel<'_, K>,
        part: Part,
    ) -> Result<K::Output> {
        let part = self.split.rows_of(part, self.calls())?;
        assert!(mesh.halo as i64 <= SIDE);
        let own = self.rows_in(table);
        let written = ColumnUse::of::<K, Stencil<P::Value, D>>().writes;
        let old_rows = table.rows();
        let new_rows = replacement.rows_of::<K::Element, All>(table, written, P::MASK.into());
        let directory = Directory { occupied: own.occupied, slots_around: self.slots_around.raw() };
        // SAFETY: the table has every slot, and `new_rows` has second copies of whatever the stencil reads.
        let stencil = unsafe { Stencil::sparse(mesh, table.rows_of::<A, P>(), directory) };
        // SAFETY: each call writes its own row, of planes that no other reads.
        let each = unsafe { each_stencil(&part, &kernel.body, &own, &old_rows, &new_rows, &stencil) };
        total.run(part.calls.into(), each.labelled(kernel.label))
    }
}
