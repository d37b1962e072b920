//! The kernels that loop over a box of a dense grid, without checks. Those of stencils are in `line` and `march`.
//!
//! They rest on one fact, which each function here checks first: the table has a row for every index of the box, and
//! for a stencil also of the halo around it.

#![allow(unsafe_code)]

use super::field::Field;
use super::line::{each_stencil, stencil_on_line};
use super::march::{BATCH, MarchingRows, PREFETCH_LEAD, is_batched, march_stencil, wants_few_threads};
use super::patch::{Patch, PatchRows};
use crate::error::Result;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::{Extent, grown, is_within, lengths, starts, volume};
use crate::grid::folding::Fold;
use crate::grid::point::{MeshFrame, Point};
use crate::grid::stencil::Stencil;
use crate::grid::strides::{Lookahead, Numbering, ShortStrides, Strides};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::fault::check_index;
use crate::kernel::masks::{Reads, StaticMask, Writes};
use crate::kernel::property::{All, Properties};
use crate::kernel::raw::Rows;
use crate::kernel::reduce::Reduce;
use crate::kernel::stored::lend_row;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::parallel::{BoxKernels, Total, reduce_over_box, reduce_over_box_with};
use crate::storage::{Lent, Replacement, Table, Vector};
use corpuscle_macros::{Data, helper, kernel};

fn check_box<const D: usize>(table: &Table, patch: &Patch<D>, extent: &Extent<D>) {
    assert!(is_within(extent, &patch.stored) && patch.rows <= table.len());
}

#[kernel(index)]
unsafe fn each_point<K: ElementKernel<Point<D>>, const D: usize>(
    index: [i64; D],
    body: &K,
    rows: &Rows<K::Element>,
    strides: &Strides<D>,
    frame: &MeshFrame<D>,
) -> K::Output {
    let row = strides.row(index);
    let mut element = rows.load_to_lend::<Reads<K, Point<D>>>(row);
    let mut in_planes = 0;
    let lent = lend_row(rows, row, &mut element, &mut in_planes);
    let output = body.call(lent, frame.point(index), frame.id(index));
    rows.store_back::<Reads<K, Point<D>>, Writes<K, Point<D>>>(row, &element, in_planes);
    output
}

#[kernel(index)]
fn numbered<K: IndexKernel<[i64; D]>, const D: usize>(number: usize, body: &K, numbering: &Numbering<D>) -> K::Output {
    body.call(numbering.index(number))
}

impl<const D: usize> PatchRows<'_, D> {
    /// The first half of a histogram of the points of all ranks.
    pub fn start_histogram<K: ElementKernel<Point<D>, Output = (usize, T)>, T: Reduce>(
        &mut self,
        kernel: &Kernel<'_, K>,
        total: &mut Total,
        bins: &mut Vector<T>,
    ) -> Result<()> {
        let own = &self.patch.own;
        check_box(self.table, self.patch, own);
        let rows = self.table.rows_of::<K::Element, All>();
        let frame = self.mesh.frame();
        // SAFETY: each number has an index and a row of its own, and the table is borrowed mutably.
        let each = unsafe { each_point(&kernel.body, &rows, &self.patch.strides, &frame) };
        total.start_histogram(volume(own), numbered(&each.body, &Numbering::of(own)).labelled(kernel.label), bins)
    }

    /// Runs a kernel on these properties of each point of a box, which may reach into the halo, and combines what it
    /// returns on this rank. With a `total`, that is the first half of a reduction over all ranks.
    pub fn run<A: Aggregate, P: Properties<A>, K: ElementKernel<Point<D>, Element = P::Value>>(
        &mut self,
        extent: &Extent<D>,
        kernel: &Kernel<'_, K>,
        total: Option<&mut Total>,
    ) -> Result<K::Output> {
        check_box(self.table, self.patch, extent);
        let rows = self.table.rows_of::<A, P>();
        let frame = self.mesh.frame();
        // SAFETY: each index has a row of its own, and the table is borrowed mutably.
        let each = unsafe { each_point(&kernel.body, &rows, &self.patch.strides, &frame) };
        reduce_over_box(&self.table.device, total, extent, &each.labelled(kernel.label))
    }
}

/// A rank's own points, each with those around it, for other kernels to read.
#[derive(Data)]
pub(in crate::grid) struct OwnPoints<T: Aggregate, const D: usize> {
    stencil: Stencil<T, D>,
    first: [i64; D],
    lengths: [i64; D],
    count: usize,
}

#[helper]
impl<T: Aggregate, const D: usize> OwnPoints<T, D> {
    /// The points are numbered with the first axis fastest.
    pub fn at(&self, number: usize) -> Stencil<T, D> {
        check_index(number, self.count);
        let mut index = self.first;
        let mut rest = number as i64;
        for axis in 0..D {
            index[axis] += rest % self.lengths[axis];
            rest /= self.lengths[axis];
        }
        // SAFETY: the number was just checked, so the point is one of the rank's own.
        unsafe { self.stencil.centred_on(index) }
    }
}

impl<const D: usize> Field<D> {
    /// # Safety
    /// The stencil may be centred only on points of the box, and used only while these properties stay as they are.
    unsafe fn stencil_over<A: Aggregate, P: Properties<A>>(&self, extent: &Extent<D>) -> Stencil<P::Value, D> {
        if volume(extent) > 0 {
            check_box(&self.table, &self.patch, &grown(extent, self.mesh.halo as i64));
        }
        let folds = self.folds(P::MASK.into()).unwrap_or([Fold::NONE; D]);
        // SAFETY: the caller's promise, and the table has the halo around the box. With folds it has the whole grid.
        unsafe { Stencil::dense(&self.mesh, self.table.rows_of::<A, P>(), self.patch.strides, folds) }
    }

    /// For a kernel on a box, which reads up to so many points from its own.
    fn lookahead(&self, extent: &Extent<D>, reach: usize) -> Lookahead {
        let mut lead = PREFETCH_LEAD;
        if D > 1 && extent[0] != self.patch.own[0] {
            // A box that has only a part of each line must look ahead by whole lines, or it would fetch other parts.
            let pitch = self.patch.strides.steps[1.min(D - 1)];
            lead = (lead + pitch - 1) / pitch * pitch;
        }
        let farthest_reach = reach as i64 * self.patch.strides.steps[D - 1];
        Lookahead { rows: (lead + farthest_reach) as u32, last_row: self.patch.rows.saturating_sub(1) as u32 }
    }

    pub(in crate::grid) fn own_points<A: Aggregate, P: Properties<A>>(&self) -> Lent<'_, OwnPoints<P::Value, D>> {
        let own = &self.patch.own;
        // SAFETY: `OwnPoints::at` stays within the box, and the field stays borrowed.
        let stencil = unsafe { self.stencil_over::<A, P>(own) };
        Lent::new(OwnPoints { stencil, first: starts(own), lengths: lengths(own), count: volume(own) })
    }

    /// Runs a kernel on each point of a box, with a stencil over `source` or else over this field. It combines what the
    /// kernel returns on this rank, as the first half of a reduction by the field's `total`.
    pub(super) fn run_stencil<
        K: ElementKernel<Stencil<P::Value, D>>,
        B: Aggregate,
        P: Properties<B>,
        Shared: StaticMask,
    >(
        &mut self,
        source: Option<&Self>,
        replacement: &Replacement,
        extent: &Extent<D>,
        kernel: &Kernel<'_, K>,
    ) -> Result<K::Output> {
        check_box(&self.table, &self.patch, extent);
        let columns = ColumnUse::of::<K, Stencil<P::Value, D>>();
        let read_by_others = Shared::bits().into();
        assert!(source.is_some() || Shared::bits() == P::MASK);
        let old_rows = self.table.rows();
        let new_rows = replacement.rows_of::<K::Element, All>(&self.table, columns.writes, read_by_others);
        self.context.device.count_traffic(kernel.label, || {
            let own_bytes =
                self.table.row_bytes(columns.reads & !read_by_others) + self.table.row_bytes(columns.writes);
            volume(extent) * (own_bytes + P::Value::BYTES)
        });

        let source = source.unwrap_or(self);
        // SAFETY: the loop stays within the box, and `new_rows` has second copies of whatever the stencil reads.
        let stencil = unsafe { source.stencil_over::<B, P>(extent) };
        let strides = &self.patch.strides;
        // SAFETY: both fields have the box and stay borrowed. Each call writes its own rows, of planes that no other
        // reads.
        let at_point =
            unsafe { each_stencil::<K, _, Shared, D>(&kernel.body, &old_rows, &new_rows, strides, &stencil) };
        // SAFETY: as for `at_point`.
        let on_line = unsafe { stencil_on_line(&at_point.body) };
        let rows = MarchingRows {
            old: old_rows,
            new: new_rows,
            strides: ShortStrides::new(*strides),
            ahead: self.lookahead(extent, 0),
            stencil_ahead: source.lookahead(extent, source.mesh.halo),
        };
        // SAFETY: as for `at_point`.
        let on_march = unsafe { march_stencil::<K, _, Shared, D>(&kernel.body, &rows, &stencil) };
        let batch = is_batched::<K::Element, P::Value, D>().then_some(BATCH);
        let wants_few_threads = wants_few_threads::<P::Value>();
        let kernels = BoxKernels {
            label: kernel.label,
            on_line: &on_line.body,
            on_march: &on_march.body,
            batch,
            wants_few_threads,
        };
        reduce_over_box_with(&self.context.device, Some(&mut self.total), extent, kernels)
    }
}
