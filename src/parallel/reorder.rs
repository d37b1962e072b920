//! Sorting, compacting and gathering the elements of a vector, on the device.

use super::{Merge, Selection, Sort};
use crate::backend::Side;
use crate::error::require;
use crate::storage::{Buffer, Distinct, RowMap};
use crate::{Aggregate, All, ElementKernel, Kernel, Number, Result, Vector, View, kernel};

#[kernel(index)]
fn widen(k: usize, rows: &View<u32>) -> usize {
    rows.at(k) as usize
}

#[kernel(index)]
fn narrow(k: usize, indices: &View<usize>) -> u32 {
    indices.at(k) as u32
}

impl<A: Aggregate> Vector<A> {
    /// Sorts the elements by the number that a kernel returns. Equal ones keep their order, and floats have the order of
    /// `total_cmp`.
    pub fn sort_by_key<K: ElementKernel<Element = A, Output: Number>>(&mut self, key: Kernel<'_, K>) -> Result<()> {
        let table = self.table_mut();
        let mut sort = Sort::new(&table.device);
        table.sort(&mut sort, key)?;
        table.gather(sort.order())
    }

    fn selected<K: ElementKernel<Element = A, Output = bool>>(&mut self, test: Kernel<'_, K>) -> Result<Distinct> {
        let table = self.table_mut();
        let (mut rows, mut selection) = (Distinct::new(&table.device), Selection::new(&table.device));
        table.select::<K, false>(&mut selection, test, &mut rows).map(|_| rows)
    }

    /// Removes the elements for which a kernel returns false, on the device, and returns how many. The others keep their
    /// order.
    #[doc(alias = "compact")]
    pub fn retain<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<usize> {
        let (len, kept) = (self.len(), self.selected(keep)?);
        self.table_mut().gather(&kept).map(|()| len - kept.len())
    }

    /// The indices of the elements for which a kernel returns true, in order.
    pub fn select<K: ElementKernel<Element = A, Output = bool>>(
        &mut self,
        test: Kernel<'_, K>,
    ) -> Result<Vector<usize>> {
        let rows = self.selected(test)?;
        let mut indices = Vector::on(&rows.device);
        let table = indices.table_mut();
        let added = table.reserve(rows.len())?;
        table.target(0, added).fill(widen(&rows.view()))?;
        table.adopt_rows(rows.len());
        Ok(indices)
    }

    /// A new vector of the elements that a list names, in its order.
    pub fn gather(&self, indices: &Vector<usize>) -> Result<Self> {
        let (device, len) = (self.device(), self.len());
        let count = indices.check_list(&device, len, None).map(|()| indices.len())?;
        let mut gathered = Self::on(&device);
        gathered.reserve(count)?;
        if !A::IS_FLAT {
            indices.iter()?.try_for_each(|index| gathered.push(self.get(index)?))?;
            return Ok(gathered);
        }
        require!(len <= u32::MAX as usize, "cannot gather from {len} elements: the limit on one rank is {}", u32::MAX);
        let mut rows = Buffer::new(&device);
        rows.target(count)?.fill(narrow(&*indices.to_kernel(All)?))?;
        let (mut source, target) = (self.table(), gathered.table_mut());
        source.read(Side::Device, !0)?;
        target.copy_rows(!0, Some((&source, !0)), count, (RowMap::listed(&rows, 0), RowMap::from(0)))?;
        target.adopt_rows(count);
        drop(source);
        Ok(gathered)
    }

    /// Replaces the elements that a list names with those of `values`. Where an index repeats, the last wins.
    pub fn scatter(&mut self, indices: &Vector<usize>, values: &Self) -> Result<()> {
        self.merge(Merge::Replace, values, All, All, indices)
    }
}
