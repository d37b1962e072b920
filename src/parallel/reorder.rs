//! Sorting, compacting and gathering the elements of a vector, on the device.

use super::elements::with_rows;
use super::{Merge, Selection, Sort};
use crate::backend::Side;
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::storage::{Buffer, RowMap};
use crate::{Aggregate, All, ElementKernel, Kernel, Number, Result, Vector, kernel};

#[kernel(index)]
unsafe fn widen(k: usize, from: Raw<u32>, to: Raw<usize>) {
    to.set(k, from.get(k) as usize);
}

#[kernel(index)]
unsafe fn narrow(k: usize, from: Raw<usize>, to: Raw<u32>) {
    to.set(k, from.get(k) as u32);
}

impl<A: Aggregate> Vector<A> {
    /// Sorts the elements by the number that a kernel returns. Equal ones keep their order, and floats have the order of
    /// `total_cmp`.
    pub fn sort_by_key<K: ElementKernel<Element = A, Output: Number>>(&mut self, key: Kernel<'_, K>) -> Result<()> {
        let table = self.table_mut();
        let (len, mut sort) = (table.len(), Sort::new(&table.device));
        // SAFETY: the sort calls the kernel once for each row, and its order has each row once.
        unsafe {
            with_rows::<K, false, _>(table, key, true, |_, each| sort.sort(len, each))?;
            table.gather(&sort.order, len)
        }
    }

    fn selected<K: ElementKernel<Element = A, Output = bool>>(
        &mut self,
        test: Kernel<'_, K>,
    ) -> Result<(Buffer<u32>, usize)> {
        let table = self.table_mut();
        let (len, mut rows, mut selection) = (table.len(), Buffer::new(&table.device), Selection::new(&table.device));
        // SAFETY: the selection calls the kernel once for each row.
        let count =
            unsafe { with_rows::<K, false, _>(table, test, true, |_, each| selection.select(len, each, &mut rows)) }?;
        Ok((rows, count))
    }

    /// Keeps the elements for which a kernel returns true, in order.
    pub fn compact<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<()> {
        let (rows, count) = self.selected(keep)?;
        // SAFETY: a selection has no row twice.
        unsafe { self.table_mut().gather(&rows, count) }
    }

    /// The indices of the elements for which a kernel returns true, in order.
    pub fn select<K: ElementKernel<Element = A, Output = bool>>(
        &mut self,
        test: Kernel<'_, K>,
    ) -> Result<Vector<usize>> {
        let (rows, count) = self.selected(test)?;
        let mut indices = Vector::on(&rows.device);
        let table = indices.table_mut();
        table.reserve(count)?;
        // SAFETY: both have `count` rows.
        rows.device.run(count, unsafe { widen(rows.raw(), table.raw(0)) })?;
        table.adopt_rows(count);
        Ok(indices)
    }

    /// A new vector of the elements that a list names, in its order.
    pub fn gather(&self, indices: &Vector<usize>) -> Result<Self> {
        let (device, len) = (self.device(), self.len());
        let (list, count) = indices.checked_list(&device, len, None)?;
        let mut gathered = Self::on(&device);
        gathered.reserve(count)?;
        if !A::IS_FLAT {
            indices.iter()?.try_for_each(|index| gathered.push(self.get(index)?))?;
            return Ok(gathered);
        }
        require!(len <= u32::MAX as usize, "cannot gather from {len} elements: the limit on one rank is {}", u32::MAX);
        let (mut source, target, mut rows) = (self.table(), gathered.table_mut(), Buffer::new(&device));
        source.read(Side::Device, !0)?;
        let planes = target.columns.iter().map(|column| column.device_planes());
        // SAFETY: the list was checked, and the target has room for a row for each entry.
        unsafe {
            device.run(count, narrow(list, rows.reserve(count)?))?;
            source.copy_rows(
                count,
                (RowMap::listed(rows.raw(), 0), RowMap::from(0)),
                source.columns.iter().zip(planes),
            )?;
        }
        target.adopt_rows(count);
        drop(source);
        Ok(gathered)
    }

    /// Replaces the elements that a list names with those of `values`. Where an index repeats, the last wins.
    pub fn scatter(&mut self, indices: &Vector<usize>, values: &Self) -> Result<()> {
        self.merge_on_device(Merge::Replace, All, values, All, indices)
    }
}
