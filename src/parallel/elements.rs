//! The loop over the elements of a table.

use super::index_set::{Fold, IndexSet, Kept};
use super::{Selection, Sort, Total};
use crate::backend::{Device, Work};
use crate::error::require;
use crate::kernel::access::{Mask as _, Reads, Writes, reads_id};
use crate::kernel::raw::{Raw, Rows};
use crate::storage::{Buffer, Distinct, Mask, Table};
use crate::{
    Aggregate, ArgMax, ArgMin, ElementKernel, IndexKernel, Kernel, Min, Number, Properties, Real, Result, Vector, View,
    kernel,
};
use std::ops::Range;

#[kernel(index)]
unsafe fn each<K: ElementKernel, const HAS_IDS: bool>(
    index: usize,
    body: &K,
    rows: &Rows<K::Element>,
    ids: Raw<u64>,
) -> K::Output {
    let mut element = rows.load::<Reads<K>>(index);
    let id = if HAS_IDS { ids.get(index) } else { index as u64 };
    let output = body.call(&mut element, index, id);
    rows.store::<Writes<K>>(index, &element);
    output
}

/// Hands `launch` the index kernel that runs `kernel` on a row. The table's first columns must be those of the
/// kernel's element. With `HAS_IDS`, the next holds the ids.
///
/// # Safety
/// `launch` must call it for rows of the table, each at most once.
unsafe fn with_rows<K: ElementKernel, const HAS_IDS: bool, T>(
    table: &mut Table,
    kernel: Kernel<'_, K>,
    visits_all: bool,
    launch: impl FnOnce(&Device, Kernel<'_, each<K, HAS_IDS>>) -> Result<T>,
) -> Result<T> {
    let (id_column, writes) = (K::Element::PROPERTIES.len(), Mask::from(Writes::<K>::bits()));
    let reads = Mask::from(Reads::<K>::bits()) | Mask::from(HAS_IDS && reads_id::<K>()) << id_column;
    table.launch(if visits_all { reads } else { reads | writes }, writes, 0..table.len(), |table| {
        let (rows, ids) = (table.rows(), if HAS_IDS { table.raw(id_column) } else { Raw::null() });
        // SAFETY: the caller's promise, and the kernel's views cannot be of a table that is borrowed mutably.
        launch(&table.device, unsafe { each::<K, HAS_IDS>(&kernel.body, &rows, ids) }.labelled(kernel.label))
    })
}

#[kernel(index)]
fn listed<K: IndexKernel>(k: usize, rows: &View<u32>, body: &K) -> K::Output {
    body.call(rows.at(k) as usize)
}

#[kernel(index)]
fn widened<K: IndexKernel<Output: Real>>(row: usize, body: &K) -> f64 {
    body.call(row).to_f64()
}

/// The ways to run a kernel on rows. With `HAS_IDS`, the column after those of its element holds the ids.
impl Table {
    pub fn each<K: ElementKernel, const HAS_IDS: bool>(
        &mut self,
        kernel: Kernel<'_, K>,
        kept: Option<Kept<K::Output>>,
    ) -> Result<K::Output> {
        let len = self.len();
        // SAFETY: a count has each row once.
        unsafe { with_rows::<K, HAS_IDS, _>(self, kernel, true, |device, each| len.launch(device, Fold(each, kept))) }
    }

    pub fn each_in<K: ElementKernel>(&mut self, rows: Range<usize>, kernel: Kernel<'_, K>) -> Result<K::Output> {
        assert!(rows.end <= self.len());
        // SAFETY: a range has each row once.
        unsafe { with_rows::<K, true, _>(self, kernel, false, |device, each| rows.launch(device, Fold(each, None))) }
    }

    /// Over the ghosts, which follow the last row and must have what the kernel reads.
    pub fn each_past_end<K: ElementKernel>(&mut self, count: usize, kernel: Kernel<'_, K>) -> Result<K::Output> {
        assert!(self.len() + count <= self.capacity() && Mask::from(Writes::<K>::bits()) & self.nested_columns() == 0);
        let (rows, ids) = (self.rows(), self.raw(K::Element::PROPERTIES.len()));
        // SAFETY: each call has a row of its own within the capacity, and the table is borrowed mutably.
        let each = unsafe { each::<K, true>(&kernel.body, &rows, ids) }.labelled(kernel.label);
        (self.len()..self.len() + count).launch(&self.device, Fold(each, None))
    }

    /// The first half of a reduction over all ranks.
    pub fn total<K: ElementKernel>(&mut self, total: &mut Total, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let work = self.len().into();
        // SAFETY: a count has each row once.
        unsafe { with_rows::<K, true, _>(self, kernel, true, |_, each| total.run(work, each)) }
    }

    pub fn total_of<K: ElementKernel>(
        &mut self,
        rows: &Distinct,
        total: &mut Total,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        assert!(rows.is_below(self.len()));
        let work = Work::heavy(rows.len());
        // SAFETY: the list has rows of the table, each once.
        unsafe {
            with_rows::<K, true, _>(self, kernel, false, |_, each| {
                total.run(work, listed(&rows.view(), &each.body).labelled(each.label))
            })
        }
    }

    pub fn select<K: ElementKernel<Output = bool>, const HAS_IDS: bool>(
        &mut self,
        selection: &mut Selection,
        test: Kernel<'_, K>,
        rows: &mut Distinct,
    ) -> Result<usize> {
        let len = self.len();
        // SAFETY: the selection calls the kernel once for each row.
        unsafe { with_rows::<K, HAS_IDS, _>(self, test, true, |_, each| selection.select(len, each, rows)) }
    }

    pub(super) fn sort<K: ElementKernel<Output: Number>>(&mut self, sort: &mut Sort, key: Kernel<'_, K>) -> Result<()> {
        let len = self.len();
        // SAFETY: the sort calls the kernel once for each row.
        unsafe { with_rows::<K, false, _>(self, key, true, |_, each| sort.sort(len, each)) }
    }

    /// Keeps what the kernel returns for each row.
    pub fn measure<K: ElementKernel<Output: Real>>(
        &mut self,
        kernel: Kernel<'_, K>,
        values: &mut Buffer<f64>,
    ) -> Result<()> {
        let values = values.target(self.len())?.heavy();
        // SAFETY: filling calls the kernel once for each row.
        unsafe {
            with_rows::<K, true, _>(self, kernel, true, |_, each| values.fill(widened(&each.body).labelled(each.label)))
        }
    }
}

const NONE: usize = usize::MAX;

/// The first entry that is out of bounds, and the lowest index that repeats.
#[kernel(index)]
unsafe fn check_entry(k: usize, indices: Raw<usize>, len: usize, visits: Raw<u32>) -> (Min<usize>, Min<usize>) {
    let index = indices.get(k);
    let repeats = index < len && !visits.is_null() && visits.increment(index) > 0;
    (Min(if index < len { NONE } else { k }), Min(if repeats { index } else { NONE }))
}

impl Vector<usize> {
    /// Checks that each index is below `len`. Given memory to count visits in, none may repeat.
    pub(crate) fn check_list(&self, device: &Device, len: usize, visits: Option<&mut Buffer<u8>>) -> Result<()> {
        let (indices, count) = self.index_list(device)?;
        let visits = visits.map_or(Ok(Raw::null()), |visits| visits.zeroed(4 * len).map(|bytes| bytes.cast(0)))?;
        // SAFETY: the list is current, and there is a count for each index below `len`.
        let (Min(outside), Min(repeated)) = device.run(count, unsafe { check_entry(indices, len, visits) })?;
        require!(
            outside == NONE,
            "entry {outside} of the index list is {}, which is out of bounds for length {len}",
            self.get(outside)?
        );
        require!(repeated == NONE, "the index list has {repeated} twice, so two calls would write one element");
        Ok(())
    }
}

#[kernel(index)]
fn lowest<T: Number>(index: usize, values: &View<T>) -> ArgMin<T> {
    ArgMin::of(values.get(index), index)
}

#[kernel(index)]
fn highest<T: Number>(index: usize, values: &View<T>) -> ArgMax<T> {
    ArgMax::of(values.get(index), index)
}

impl<A: Aggregate> Vector<A> {
    /// Runs a kernel on each element, on the device. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        self.reduce(kernel)
    }

    /// Runs a kernel on each element, and combines what it returns. Floats repeat bit for bit from run to run.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.table_mut().each::<K, false>(kernel, None)
    }

    /// [`reduce`](Self::reduce) into `results[at]` on the device, for the next kernel to read. It does not wait for a
    /// GPU.
    pub fn reduce_into<K: ElementKernel<Element = A>>(
        &mut self,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()> {
        let table = self.table_mut();
        results.receive(&table.device.clone(), at, |kept| table.each::<K, false>(kernel, Some(kept)))
    }

    /// [`reduce`](Self::reduce) over the elements that a list names. An index that repeats or is out of bounds is an
    /// error, and then the kernel does not run.
    pub fn reduce_at<K: ElementKernel<Element = A>>(
        &mut self,
        indices: &Vector<usize>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        let table = self.table_mut();
        indices.check_list(&table.device, table.len(), Some(&mut table.scratch))?;
        // SAFETY: the list was just checked, and stays borrowed.
        unsafe {
            with_rows::<K, false, _>(table, kernel, false, |device, each| indices.launch(device, Fold(each, None)))
        }
    }

    /// [`reduce_at`](Self::reduce_at) without a result.
    pub fn for_each_at<K>(&mut self, indices: &Vector<usize>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Element = A, Output = ()>,
    {
        self.reduce_at(indices, kernel)
    }

    /// The smallest value of a property and its index, as [`ArgMin`] finds them.
    pub fn min_element<P: Properties<A, Value: Number>>(&self, property: P) -> Result<Option<(P::Value, usize)>> {
        let (values, device) = (self.to_kernel(property)?, self.device());
        device.run(values.len(), lowest(&values)).map(ArgMin::get)
    }

    /// The largest value of a property and its index, as [`ArgMax`] finds them.
    pub fn max_element<P: Properties<A, Value: Number>>(&self, property: P) -> Result<Option<(P::Value, usize)>> {
        let (values, device) = (self.to_kernel(property)?, self.device());
        device.run(values.len(), highest(&values)).map(ArgMax::get)
    }
}
