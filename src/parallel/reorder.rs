//! Sorting, compacting and gathering the elements of a vector, on the device.

use super::rows::{Repeats, check_index_list};
use super::{Merge, RowLoop, Selection, Sort};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::All;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::Number;
use crate::storage::{Buffer, Distinct, RowMap, RowMoves, Vector, View, copy_between, gather_rows};
use corpuscle_macros::kernel;

#[kernel(index)]
fn widen(entry: usize, rows: &View<u32>) -> usize {
    rows.at(entry) as usize
}

#[kernel(index)]
fn narrow(entry: usize, indices: &View<usize>) -> u32 {
    indices.at(entry) as u32
}

impl<A: Aggregate> Vector<A> {
    /// Sorts the elements by the number that a kernel returns. Equal ones keep their order, and floats have the order of
    /// `total_cmp`.
    ///
    /// For the next sort, the vector keeps a second copy of its elements and 26 bytes for each, until its capacity changes.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn last_digit(number: &u32) -> u32 {
    ///     *number % 10
    /// }
    ///
    /// let mut numbers = Vector::from_slice(&Config::new().local()?, &[19, 42, 31, 12])?;
    /// numbers.sort_by_key(last_digit())?;
    /// assert_eq!(numbers.to_vec()?, [31, 42, 12, 19]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce), and if there are 2^32 elements or more, or memory runs out.
    pub fn sort_by_key<K: ElementKernel<Element = A, Output: Number>>(&mut self, key: Kernel<'_, K>) -> Result<()> {
        self.table_mut().with_workspace(Sort::new, |table, sort| {
            RowLoop::without_ids(table, key).sort(sort)?;
            gather_rows(table, sort.order())
        })
    }

    /// The rows for which a kernel returns true.
    fn rows_where<K: ElementKernel<Element = A, Output = bool>>(&mut self, test: Kernel<'_, K>) -> Result<Distinct> {
        let table = self.table_mut();
        let mut rows = Distinct::new(&table.device);
        let mut selection = Selection::new(&table.device);
        RowLoop::without_ids(table, test).select(&mut selection, &mut rows)?;
        Ok(rows)
    }

    /// Removes the elements for which a kernel returns false, on the device, and returns how many. The others keep their
    /// order.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn is_even(number: &u32) -> bool {
    ///     *number % 2 == 0
    /// }
    ///
    /// let mut numbers = Vector::from_slice(&Config::new().local()?, &[4, 7, 2])?;
    /// assert_eq!(numbers.select(is_even())?.to_vec()?, [0, 2]);
    /// assert_eq!(numbers.retain(is_even())?, 1);
    /// assert_eq!(numbers.to_vec()?, [4, 2]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`sort_by_key`](Self::sort_by_key).
    #[doc(alias = "compact")]
    pub fn retain<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<usize> {
        let old_len = self.len();
        let kept = self.rows_where(keep)?;
        gather_rows(self.table_mut(), &kept)?;
        Ok(old_len - kept.len())
    }

    /// Lists the indices of the elements for which a kernel returns true, in order.
    ///
    /// # Errors
    /// As for [`retain`](Self::retain), which has an example.
    pub fn select<K: ElementKernel<Element = A, Output = bool>>(
        &mut self,
        test: Kernel<'_, K>,
    ) -> Result<Vector<usize>> {
        let rows = self.rows_where(test)?;
        let mut indices = Vector::on(&rows.device);
        let table = indices.table_mut();
        let added = table.reserve(rows.len())?;
        table.target(0, added).fill(widen(&rows.view()))?;
        table.adopt_rows(rows.len());
        Ok(indices)
    }

    /// Makes a new vector of the elements that a list names, in its order.
    ///
    /// ```
    /// use corpuscle::{Config, Vector};
    ///
    /// let context = Config::new().local()?;
    /// let mut numbers = Vector::from_slice(&context, &[10, 20, 30])?;
    /// let picked = numbers.gather(&Vector::from_slice(&context, &[2, 0])?)?;
    /// assert_eq!(picked.to_vec()?, [30, 10]);
    /// numbers.scatter(&Vector::from_slice(&context, &[0, 1])?, &picked)?;
    /// assert_eq!(numbers.to_vec()?, [30, 10, 30]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if an index is out of bounds, the list belongs to another context, the vector has 2^32 elements or more,
    /// or memory runs out.
    pub fn gather(&self, indices: &Vector<usize>) -> Result<Self> {
        let device = self.device();
        let len = self.len();
        check_index_list(&device, indices, len, Repeats::Allow)?;
        let count = indices.len();
        let mut gathered = Self::on(&device);
        gathered.reserve(count)?;
        if !A::IS_FLAT {
            // Only the host can copy a list.
            for index in indices.iter()? {
                gathered.push(self.get(index)?)?;
            }
            return Ok(gathered);
        }

        require!(len <= u32::MAX as usize, "cannot gather from {len} elements: the limit on one rank is {}", u32::MAX);
        let mut rows = Buffer::new(&device);
        rows.target(count)?.fill(narrow(&*indices.to_kernel(All)?))?;
        let mut source = self.table();
        source.read(Side::Device, !0)?;
        let target = gathered.table_mut();
        let moves = RowMoves { count, from: RowMap::listed(&rows, 0), to: RowMap::from(0) };
        copy_between(&source, !0, target, !0, moves)?;
        target.adopt_rows(count);
        Ok(gathered)
    }

    /// Replaces the elements that a list names with those of `values`. Where an index repeats, the last wins.
    ///
    /// [`gather`](Self::gather) has an example.
    ///
    /// # Errors
    /// As for [`merge`](Self::merge).
    pub fn scatter(&mut self, indices: &Vector<usize>, values: &Self) -> Result<()> {
        self.merge(Merge::Replace, values, All, All, indices)
    }
}
