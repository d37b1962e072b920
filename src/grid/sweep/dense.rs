//! The loops over a box of a dense grid.

use super::{Stencil, boxes};
use crate::grid::block::{Block, grown, is_within};
use crate::grid::mesh::Frame;
use crate::grid::{Extent, Field, Mesh, Point, Strides, volume};
use crate::kernel::fault::check_index;
use crate::kernel::masks::{Reads, StaticMask as _, Writes};
use crate::kernel::raw::Rows;
use crate::parallel::Total;
use crate::storage::{Lent, Replacement, Table};
use crate::{Aggregate, All, ElementKernel, Kernel, Properties, Result, helper, kernel};
use corpuscle_macros::Data;

#[kernel(index)]
unsafe fn each_point<K: ElementKernel<Point<D>>, const D: usize>(
    index: [i64; D],
    body: &K,
    rows: &Rows<K::Element>,
    strides: &Strides<D>,
    frame: &Frame<D>,
) -> K::Output {
    let row = strides.row(index);
    let mut element = rows.load::<Reads<K, Point<D>>>(row);
    let output = body.call(&mut element, frame.point(index), frame.id(index));
    rows.store::<Writes<K, Point<D>>>(row, &element);
    output
}

#[kernel(index)]
unsafe fn each_stencil<K: ElementKernel<Stencil<T, D>>, T: Aggregate, const D: usize>(
    index: [i64; D],
    body: &K,
    rows: &[Rows<K::Element>; 2],
    strides: &Strides<D>,
    around: &Stencil<T, D>,
    ahead: (u32, u32),
) -> K::Output {
    let (row, around) = (strides.row(index), around.at(index));
    // A GPU thread would wait for memory once for each property. Large points have enough loads in flight without this.
    if const { T::BYTES <= 64 } {
        around.rows.prefetch((around.row as u32 + ahead.0).min(ahead.1) as usize);
    }
    let mut element = rows[0].load::<Reads<K, Stencil<T, D>>>(row);
    let output = body.call(&mut element, around, around.id());
    rows[1].stream::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

fn check_box<const D: usize>(table: &Table, block: &Block<D>, extent: &Extent<D>) {
    assert!(is_within(extent, &block.stored) && block.rows <= table.len());
}

/// Runs a kernel on these properties of each point of a box, which may reach into the halo.
pub(in crate::grid) fn each_in<A: Aggregate, P: Properties<A>, K, const D: usize>(
    (table, block, mesh): (&mut Table, &Block<D>, &Mesh<D>),
    total: Option<&mut Total>,
    extent: &Extent<D>,
    kernel: &Kernel<'_, K>,
) -> Result<K::Output>
where
    K: ElementKernel<Point<D>, Element = P::Value>,
{
    check_box(table, block, extent);
    let (rows, frame) = (table.rows_of::<A, P>(), mesh.frame());
    // SAFETY: each index has a row of its own, and the table is borrowed mutably.
    let each = unsafe { each_point(&kernel.body, &rows, &block.strides, &frame) };
    boxes::run(&table.device, total, extent, &each.labelled(kernel.label))
}

/// A rank's own points, each with those around it.
#[derive(Data)]
pub(in crate::grid) struct OwnPoints<T: Aggregate, const D: usize> {
    around: Stencil<T, D>,
    first: [i64; D],
    lens: [i64; D],
    count: usize,
}

#[helper]
impl<T: Aggregate, const D: usize> OwnPoints<T, D> {
    /// They are counted with the first index fastest.
    pub fn at(&self, number: usize) -> Stencil<T, D> {
        check_index(number, self.count);
        let (mut index, mut rest) = (self.first, number as i64);
        for axis in 0..D {
            index[axis] += rest % self.lens[axis];
            rest /= self.lens[axis];
        }
        // SAFETY: the number was just checked, so the point is one of the rank's own.
        unsafe { self.around.at(index) }
    }
}

impl<const D: usize> Field<D> {
    /// # Safety
    /// It may be moved only to points of the box, while the field's columns stay as they are.
    unsafe fn stencil_over<A: Aggregate, P: Properties<A>>(&self, extent: &Extent<D>) -> Stencil<P::Value, D> {
        if volume(extent) > 0 {
            check_box(&self.table, &self.block, &grown(extent, self.mesh.halo as i64));
        }
        // SAFETY: the table has the halo around that box.
        unsafe { Stencil::of(self, self.table.rows_of::<A, P>()) }
    }

    pub(in crate::grid) fn own_points<A: Aggregate, P: Properties<A>>(&self) -> Lent<'_, OwnPoints<P::Value, D>> {
        let own = &self.block.own;
        let (first, lens) = (own.clone().map(|range| range.start), own.clone().map(|range| range.end - range.start));
        // SAFETY: `at` stays within the box, and the field stays borrowed.
        Lent::new(OwnPoints { around: unsafe { self.stencil_over::<A, P>(own) }, first, lens, count: volume(own) })
    }

    /// Runs a kernel on each point of a box, with a stencil over this field or another.
    pub(in crate::grid) fn stencil_in<K, B: Aggregate, P: Properties<B>>(
        &mut self,
        source: Option<&Self>,
        replacement: &Replacement,
        extent: &Extent<D>,
        kernel: &Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        check_box(&self.table, &self.block, extent);
        let (written, shared) = (Writes::<K, Stencil<P::Value, D>>::bits(), if source.is_some() { 0 } else { P::MASK });
        let rows =
            [self.table.rows(), replacement.rows_of::<K::Element, All>(&self.table, written.into(), shared.into())];
        let from = source.unwrap_or(self);
        // The prefetch stays this many rows in front of the farthest that the stencil reaches.
        let lead = 16_384 + from.mesh.halo as i64 * from.block.strides.steps[D - 1];
        let ahead = (lead as u32, from.block.rows.saturating_sub(1) as u32);
        // SAFETY: both fields have the box and stay borrowed. Each call writes its own row, of planes that no other reads.
        unsafe {
            let around = from.stencil_over::<B, P>(extent);
            let each = each_stencil(&kernel.body, &rows, &self.block.strides, &around, ahead);
            boxes::run(&self.context.device, Some(&mut self.total), extent, &each.labelled(kernel.label))
        }
    }
}
