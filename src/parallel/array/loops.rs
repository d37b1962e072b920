//! Kernels over the elements of an array.

use super::layout::Place;
use super::view::Strides;
use super::{Array, ArrayView, Storage, StorageMut, Window};
use crate::backend::{Side, Work};
use crate::error::require;
use crate::kernel::access::{Every, Mask as _, Reads, Writes};
use crate::kernel::data::Data;
use crate::kernel::raw::Rows;
use crate::kernel::view::Loan;
use crate::parallel::index_set::{Fold, IndexSet, Kept, Loop};
use crate::storage::{Mask, Table};
use crate::{
    Aggregate, ElementKernel, IndexKernel, Kernel, Lent, Order, Properties, Reduce, Result, Vector, helper, kernel,
};

/// How an element kernel learns where its element is.
#[helper]
trait Position<const D: usize>: Data {
    fn of(index: [i64; D], flat: usize) -> Self;
}

#[helper]
impl<const D: usize> Position<D> for [i64; D] {
    fn of(index: [i64; D], _: usize) -> Self {
        index
    }
}

#[helper]
impl<const D: usize> Position<D> for usize {
    fn of(_: [i64; D], flat: usize) -> Self {
        flat
    }
}

/// `FIRST` says which axis has the stride 1, so that the compiler can vectorise along it.
#[kernel(index)]
unsafe fn each_element<K: ElementKernel<I>, I: Position<D>, const D: usize, const FIRST: bool>(
    index: [i64; D],
    body: &K,
    rows: &Rows<K::Element>,
    strides: &Strides<D>,
) -> K::Output {
    let (mut row, mut flat) = (strides.offset, 0);
    for k in 0..D {
        let axis = if FIRST { D - 1 - k } else { k };
        row += index[axis] as usize * if k == D - 1 { 1 } else { strides.steps[axis] };
        flat = flat * strides.shape[axis] + index[axis] as usize;
    }
    let mut element = rows.load::<Reads<K, I>>(row);
    let output = body.call(&mut element, I::of(index, flat), flat as u64);
    rows.store::<Writes<K, I>>(row, &element);
    output
}

/// Marks the rows of a place as written by what `run` launches.
fn writing<T, const D: usize>(
    table: &mut Table,
    place: &Place<D>,
    (reads, writes): (Mask, Mask),
    run: impl FnOnce(&Table) -> Result<T>,
) -> Result<T> {
    table.launch(if place.is_dense() { reads } else { reads | writes }, writes, place.rows(), |table| run(table))
}

fn each<K: ElementKernel<I>, I: Position<D>, const D: usize>(
    table: &mut Table,
    place: &Place<D>,
    kernel: Kernel<'_, K>,
    kept: Option<Kept<K::Output>>,
) -> Result<K::Output> {
    fn along<K: ElementKernel<I>, I: Position<D>, const D: usize, const FIRST: bool>(
        table: &Table,
        place: &Place<D>,
        kernel: Kernel<'_, K>,
        kept: Option<Kept<K::Output>>,
    ) -> Result<K::Output> {
        let ((walk, work), rows, strides) = (place.indices().walk::<FIRST>(&table.device)?, table.rows(), place.into());
        // SAFETY: the table has every row of the place, and each index has a row of its own.
        unsafe {
            let each = each_element::<K, I, D, FIRST>(&kernel.body, &rows, &strides).labelled(kernel.label);
            Fold(each, kept).over(&table.device, work, &walk)
        }
    }
    writing(table, place, (Reads::<K, I>::bits().into(), Writes::<K, I>::bits().into()), |table| match place.order {
        Order::ColumnMajor if D > 1 => along::<K, I, D, true>(table, place, kernel, kept),
        _ => along::<K, I, D, false>(table, place, kernel, kept),
    })
}

pub(super) fn fill<T: Aggregate, const D: usize>(table: &mut Table, place: &Place<D>, value: &T) -> Result<()> {
    let mut one = Vector::on(&table.device);
    one.push(value.duplicate())?;
    let source = Place { strides: [0; D], offset: 0, ..*place };
    copy::<T, D>((table, place), (one.table_mut(), &source))
}

#[kernel(index)]
unsafe fn copy_array<T: Aggregate, const D: usize>(
    index: [i64; D],
    from: &(Rows<T>, Strides<D>),
    to: &(Rows<T>, Strides<D>),
) {
    to.0.store::<Every>(to.1.row(index), &from.0.load::<Every>(from.1.row(index)));
}

/// Both places have one shape, and both tables hold flat `T`s on one device.
pub(super) fn copy<T: Aggregate, const D: usize>(
    (target, to): (&mut Table, &Place<D>),
    (source, from): (&mut Table, &Place<D>),
) -> Result<()> {
    source.read(Side::Device, !0)?;
    writing(target, to, (0, !0), |target| {
        let (from, into) = ((source.rows(), from.into()), (target.rows(), to.into()));
        // SAFETY: each table has every row of its place, and each index has a row of its own in the target.
        to.indices().launch(&target.device, Fold(unsafe { copy_array::<T, D>(&from, &into) }, None))
    })
}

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
    let mut window = Window { rows: first.rows, strides: first.strides, start: first.start, end: first.end };
    let mut shift = [0; D];
    for k in 0..D {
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

impl<T: Aggregate, const D: usize, S: Storage<T, Target = Vector<T>>> Array<T, D, S> {
    /// A view of these properties for kernels to read, current on the device.
    pub fn to_kernel<P: Properties<T>>(&self, _properties: P) -> Result<Lent<'_, ArrayView<P::Value, D>>> {
        let mut table = self.storage.target().table();
        table.read(Side::Device, P::MASK.into())?;
        let (rows, loan) = (table.rows_of::<T, P>(), Loan::new(self.len(), table.device.id));
        Ok(Lent::new(ArrayView { rows, strides: (&self.place).into(), loan }))
    }
}

impl<T: Aggregate, const D: usize, S: StorageMut<T, Target = Vector<T>>> Array<T, D, S> {
    /// Runs a kernel on each element, on the device. Its `#[index]` is an `[i64; D]`. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<[i64; D], Element = T, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.reduce(kernel)
    }

    /// [`for_each`](Self::for_each) that combines what the kernel returns.
    pub fn reduce<K: ElementKernel<[i64; D], Element = T>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        each(self.storage.target_mut().table_mut(), &self.place, kernel, None)
    }

    /// [`reduce`](Self::reduce) into `results[at]` on the device. It does not wait for a GPU.
    pub fn reduce_into<K>(&mut self, kernel: Kernel<'_, K>, results: &mut Vector<K::Output>, at: usize) -> Result<()>
    where
        K: ElementKernel<[i64; D], Element = T>,
    {
        let table = self.storage.target_mut().table_mut();
        results.receive(&table.device.clone(), at, |kept| each(table, &self.place, kernel, Some(kept)))
    }

    /// [`reduce`](Self::reduce) for a kernel whose `#[index]` is a `usize`. It counts the elements in the order of the
    /// memory, without padding.
    pub fn reduce_flat<K: ElementKernel<Element = T>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        each(self.storage.target_mut().table_mut(), &self.place, kernel, None)
    }

    /// [`reduce_flat`](Self::reduce_flat) without a result, so it does not wait for the device.
    pub fn for_each_flat<K: ElementKernel<Element = T, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        self.reduce_flat(kernel)
    }

    /// [`reduce_along`](Self::reduce_along) without a result, so it does not wait for the device.
    pub fn for_each_along<K>(&mut self, axes: &[usize], kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Window<T, D>, Output = ()>,
    {
        self.reduce_along(axes, kernel)
    }

    /// Calls an index kernel with a [`Window`] that spans these axes, for each index along the others, and combines what
    /// it returns. The kernel writes its own loops along these axes.
    pub fn reduce_along<K>(&mut self, axes: &[usize], kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Window<T, D>, Output: Reduce>,
    {
        let place = &self.place;
        require!(axes.iter().all(|&axis| axis < D), "the axes {axes:?} are not all among the {D} of the array");
        let end: [i64; D] = std::array::from_fn(|axis| if axes.contains(&axis) { place.shape[axis] as i64 } else { 1 });
        let counts: [usize; D] = std::array::from_fn(|axis| place.shape[axis] / end[axis].max(1) as usize);
        writing(self.storage.target_mut().table_mut(), place, (!0, !0), |table| {
            let first = Window { rows: table.rows(), strides: place.into(), start: [0; D], end };
            // SAFETY: the table has every row of the place, and the windows do not overlap.
            let each = unsafe { each_window(&kernel.body, &first, counts, place.order == Order::ColumnMajor) };
            let count = if place.len() == 0 { 0 } else { counts.iter().product() };
            table.device.run(Work { count, grain: 1 }, each.labelled(kernel.label))
        })
    }
}
