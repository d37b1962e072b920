//! The kernels that write the elements of an array, without checks.
//!
//! They rest on two facts: the vector has every row of the place, which each function here checks, and no two indices of
//! a place that is written share a row.

#![allow(unsafe_code)]

use super::Window;
use super::place::{DevicePlace, Place};
use crate::backend::{Side, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::masks::{Every, Reads, StaticMask as _, Writes};
use crate::kernel::raw::Rows;
use crate::kernel::reduce::Reduce;
use crate::kernel::stored::lend_row;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::parallel::index_set::IndexSet;
use crate::parallel::partials::ResultSlot;
use crate::parallel::walk::Fold;
use crate::parallel::{Indices, Order};
use crate::storage::{ColumnMask, Table, Vector, host_columns};
use corpuscle_macros::{helper, kernel};

/// Runs launches that read the columns `reads`, and write the columns `writes` in the rows of a place.
pub(super) fn write_place<T: Aggregate, R, const D: usize>(
    vector: &mut Vector<T>,
    place: &Place<D>,
    reads: ColumnMask,
    writes: ColumnMask,
    run: impl FnOnce(&Table) -> Result<R>,
) -> Result<R> {
    let table = vector.table_mut();
    assert!(place.rows().end <= table.len());
    // The rows in the gaps count as written too, so they must be current.
    let reads = if place.is_dense() { reads } else { reads | writes };
    table.launch(reads, writes, place.rows(), |table| run(table))
}

/// What an element kernel may take as its `#[index]`.
#[helper]
pub(super) trait ElementIndex<const D: usize>: Data {
    /// `flat` counts the elements in the order of the memory, without padding.
    fn of(index: [i64; D], flat: usize) -> Self;
}

#[helper]
impl<const D: usize> ElementIndex<D> for [i64; D] {
    fn of(index: [i64; D], _: usize) -> Self {
        index
    }
}

#[helper]
impl<const D: usize> ElementIndex<D> for usize {
    fn of(_: [i64; D], flat: usize) -> Self {
        flat
    }
}

/// The axis with the stride 1 is a constant, so that the compiler can vectorise along it.
#[kernel(index)]
unsafe fn each_element<K: ElementKernel<I>, I: ElementIndex<D>, const D: usize, const FIRST_IS_FASTEST: bool>(
    index: [i64; D],
    body: &K,
    rows: &Rows<K::Element>,
    place: &DevicePlace<D>,
) -> K::Output {
    let mut row = place.offset;
    let mut flat = 0;
    // From the slowest axis to the fastest.
    for k in 0..D {
        let axis = if FIRST_IS_FASTEST { D - 1 - k } else { k };
        row += index[axis] as usize * if k == D - 1 { 1 } else { place.strides[axis] };
        flat = flat * place.shape[axis] + index[axis] as usize;
    }
    let mut element = rows.load_to_lend::<Reads<K, I>>(row);
    let mut in_planes = 0;
    let lent = lend_row(rows, row, &mut element, &mut in_planes);
    let output = body.call(lent, I::of(index, flat), flat as u64);
    rows.store_back::<Reads<K, I>, Writes<K, I>>(row, &element, in_planes);
    output
}

/// Runs a kernel on the elements with these indices, and combines what it returns. With a slot, the result goes there.
pub(super) fn reduce_elements<K: ElementKernel<I>, I: ElementIndex<D>, const D: usize>(
    vector: &mut Vector<K::Element>,
    place: &Place<D>,
    indices: &Indices<D>,
    kernel: Kernel<'_, K>,
    slot: Option<ResultSlot<K::Output>>,
) -> Result<K::Output> {
    fn along<K: ElementKernel<I>, I: ElementIndex<D>, const D: usize, const FIRST_IS_FASTEST: bool>(
        table: &Table,
        place: &Place<D>,
        indices: &Indices<D>,
        kernel: Kernel<'_, K>,
        slot: Option<ResultSlot<K::Output>>,
    ) -> Result<K::Output> {
        let rows = table.rows();
        let on_device = place.on_device();
        // SAFETY: the table has every row of the place, and each index is of the place and has a row of its own.
        let each = unsafe { each_element::<K, I, D, FIRST_IS_FASTEST>(&kernel.body, &rows, &on_device) };
        let fold = Fold { kernel: each.labelled(kernel.label), slot };
        indices.launch_along::<_, FIRST_IS_FASTEST>(&table.device, fold)
    }

    let visits_all = indices.check_within(place.shape)?;
    let writes = ColumnMask::from(Writes::<K, I>::bits());
    // The elements that are left out count as written too, so they must be current.
    let reads = ColumnMask::from(Reads::<K, I>::bits()) | if visits_all { 0 } else { writes };
    write_place(vector, place, reads, writes, |table| match place.order {
        Order::ColumnMajor if D > 1 => along::<K, I, D, true>(table, place, indices, kernel, slot),
        _ => along::<K, I, D, false>(table, place, indices, kernel, slot),
    })
}

#[kernel(index)]
unsafe fn copy_array<T: Aggregate, const D: usize>(
    index: [i64; D],
    source: &Rows<T>,
    from: &DevicePlace<D>,
    target: &Rows<T>,
    to: &DevicePlace<D>,
) {
    target.store::<Every>(to.row(index), &source.load::<Every>(from.row(index)));
}

/// Copies flat elements between two places of one shape, on one device.
pub(super) fn copy<T: Aggregate, const D: usize>(
    target: &mut Vector<T>,
    to: &Place<D>,
    source: &Vector<T>,
    from: &Place<D>,
) -> Result<()> {
    let mut source = source.table();
    assert!(T::IS_FLAT && from.shape == to.shape && from.rows().end <= source.len());
    source.read(Side::Device, !0)?;
    write_place(target, to, 0, !0, |target| {
        assert!(target.device.id == source.device.id);
        let source_rows = source.rows();
        let source_place = from.on_device();
        let target_rows = target.rows();
        let target_place = to.on_device();
        // SAFETY: each table has every row of its place, and each index has a row of its own in the target.
        let copy = unsafe { copy_array::<T, D>(&source_rows, &source_place, &target_rows, &target_place) };
        to.indices().launch(&target.device, Fold::to_host(copy))
    })
}

/// Sets flat elements to one value. That is a copy from a place whose indices all share one row.
pub(super) fn fill<T: Aggregate, const D: usize>(target: &mut Vector<T>, place: &Place<D>, value: &T) -> Result<()> {
    let mut source = Vector::on(&target.device());
    source.push(value.duplicate())?;
    copy(target, place, &source, &Place { strides: [0; D], offset: 0, ..*place })
}

/// Sets each element of the host's copy to what a function gives for its index.
pub(super) fn write_on_host<T: Aggregate, const D: usize>(
    vector: &mut Vector<T>,
    place: &Place<D>,
    value: impl Fn([usize; D]) -> T,
) -> Result<()> {
    let table = vector.table_mut();
    if !place.is_dense() {
        table.read(Side::Host, !0)?;
    }
    table.write_on_host(!0, &place.rows())?;
    let columns = host_columns::<T>(table, 0);
    // SAFETY: the host now has every row of the place, and the vector is borrowed mutably.
    place.visit(|index| unsafe { value(index).write_host(&columns, place.row(index)) });
    Ok(())
}

/// Shifts the first window to the place that a call's number stands for. `counts` has the windows along each axis.
#[kernel(index)]
unsafe fn each_window<K, T: Aggregate, const D: usize>(
    mut call: usize,
    body: &K,
    first: &Window<T, D>,
    counts: [usize; D],
    is_column_major: bool,
) -> K::Output
where
    K: IndexKernel<Window<T, D>, Output: Reduce>,
{
    let mut window = Window { rows: first.rows, place: first.place, start: first.start, end: first.end };
    let mut shift = [0; D];
    for k in 0..D {
        // Each branch has constant indices once the loop is unrolled, so a GPU keeps the arrays in registers.
        if is_column_major {
            shift[k] = call % counts[k];
            call /= counts[k];
        } else {
            shift[D - 1 - k] = call % counts[D - 1 - k];
            call /= counts[D - 1 - k];
        }
    }
    for axis in 0..D {
        window.start[axis] += shift[axis] as i64;
        window.end[axis] += shift[axis] as i64;
    }
    body.call(window)
}

/// Calls a kernel with each window that spans these axes and is one element thick along the others.
pub(super) fn reduce_windows<K, T: Aggregate, const D: usize>(
    vector: &mut Vector<T>,
    place: &Place<D>,
    axes: &[usize],
    kernel: Kernel<'_, K>,
) -> Result<K::Output>
where
    K: IndexKernel<Window<T, D>, Output: Reduce>,
{
    let window_shape: [usize; D] = std::array::from_fn(|axis| if axes.contains(&axis) { place.shape[axis] } else { 1 });
    let counts: [usize; D] = std::array::from_fn(|axis| place.shape[axis] / window_shape[axis].max(1));
    let count = if place.len() == 0 { 0 } else { counts.iter().product() };
    write_place(vector, place, !0, !0, |table| {
        let end = window_shape.map(|len| len as i64);
        let first = Window { rows: table.rows(), place: place.on_device(), start: [0; D], end };
        // SAFETY: the table has every row of the place, and the windows do not overlap.
        let each = unsafe { each_window(&kernel.body, &first, counts, place.order == Order::ColumnMajor) };
        table.device.run(Work { count, grain: 1 }, each.labelled(kernel.label))
    })
}
