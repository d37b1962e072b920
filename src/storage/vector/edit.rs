//! Changes that the host makes to a vector.

use super::Vector;
use crate::backend::Side;
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, HasProperty};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::storage::host;
use crate::storage::interval::{Interval, checked_range};
use crate::storage::table::{ALL_COLUMNS, Table};
use std::ops::RangeBounds;

/// Moves rows within the host's copy, after `Table::write_on_host` for those that they go to.
fn move_rows(table: &mut Table, from: Interval, to: usize) {
    assert!(from.end.max(to + from.len()) <= table.len());
    for column in &mut table.columns {
        column.move_on_host(from.clone(), to);
    }
}

impl<A: Aggregate> Vector<A> {
    /// Writes elements from `first` on, which is at most the length.
    fn write(&mut self, first: usize, elements: &[A]) -> Result<()> {
        let table = self.table_mut();
        let rows = first..first + elements.len();
        table.write_on_host(ALL_COLUMNS, &rows)?;
        host::store_on_host::<A>(table, 0, rows, elements);
        Ok(())
    }

    /// Adds an element at the end.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn push(&mut self, element: A) -> Result<()> {
        self.extend_from_slice(&[element])
    }

    /// Adds elements at the end.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn extend_from_slice(&mut self, elements: &[A]) -> Result<()> {
        let len = self.table_mut().len();
        self.write(len, elements)
    }

    /// Replaces one element.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn set(&mut self, index: usize, element: A) -> Result<()> {
        self.table_mut().check_index(index)?;
        self.write(index, &[element])
    }

    /// Changes these elements on the host, with a closure that gets each one and its index.
    ///
    /// ```
    /// let mut numbers = corpuscle::Vector::from(vec![10_usize; 4]);
    /// numbers.update(2.., |index, number| *number += index)?;
    /// assert_eq!(numbers.to_vec()?, [10, 10, 12, 13]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the range is out of bounds.
    pub fn update(&mut self, range: impl RangeBounds<usize>, change: impl FnMut(usize, &mut A)) -> Result<()> {
        let table = self.table_mut();
        let rows = checked_range(range, table.len())?;
        host::update_on_host(table, rows, change)
    }

    /// Adds an element before the one at `index`.
    ///
    /// # Errors
    /// It fails if the index is above the length, or if memory runs out.
    pub fn insert(&mut self, index: usize, element: A) -> Result<()> {
        let table = self.table_mut();
        let len = table.len();
        require!(index <= len, "index {index} is out of bounds for an insertion at length {len}");
        table.read(Side::Host, ALL_COLUMNS)?;
        table.write_on_host(ALL_COLUMNS, &(index..len + 1))?;
        move_rows(table, index..len, index + 1);
        self.write(index, &[element])
    }

    /// Takes out an element, and keeps the order of the others.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn remove(&mut self, index: usize) -> Result<A> {
        let element = self.get(index)?;
        let table = self.table_mut();
        let last = table.len() - 1;
        table.write_on_host(ALL_COLUMNS, &(index..last))?;
        move_rows(table, index + 1..last + 1, index);
        table.set_len(last);
        Ok(element)
    }

    /// Takes out an element, and puts the last in its place.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn swap_remove(&mut self, index: usize) -> Result<A> {
        let element = self.get(index)?;
        let table = self.table_mut();
        let last = table.len() - 1;
        table.write_on_host(ALL_COLUMNS, &(index..index + 1))?;
        move_rows(table, last..last + 1, index);
        table.set_len(last);
        Ok(element)
    }

    /// Takes out the last element, if there is one.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property.
    pub fn pop(&mut self) -> Result<Option<A>> {
        match self.len() {
            0 => Ok(None),
            len => self.remove(len - 1).map(Some),
        }
    }

    /// Does a [`retain`](Self::retain) with a closure, on the host, and returns how many elements it has dropped.
    ///
    /// ```
    /// let mut numbers = corpuscle::Vector::from(vec![4, -1, 7]);
    /// assert_eq!(numbers.retain_on_host(|&number| number > 0)?, 1);
    /// assert_eq!(numbers.to_vec()?, [4, 7]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property.
    pub fn retain_on_host(&mut self, mut keep: impl FnMut(&A) -> bool) -> Result<usize> {
        let is_kept: Vec<_> = self.iter()?.map(|element| keep(&element)).collect();
        let Some(first_dropped) = is_kept.iter().position(|&is_kept| !is_kept) else { return Ok(0) };
        let table = self.table_mut();
        table.write_on_host(ALL_COLUMNS, &(first_dropped..is_kept.len()))?;
        let mut seen = first_dropped;
        let mut kept = first_dropped;
        // Neighbours that are all kept move together.
        for stretch in is_kept[first_dropped..].chunk_by(|a, b| a == b) {
            if stretch[0] {
                move_rows(table, seen..seen + stretch.len(), kept);
                kept += stretch.len();
            }
            seen += stretch.len();
        }
        table.set_len(kept);
        Ok(is_kept.len() - kept)
    }

    /// Does a [`column`](Self::column) for the host to change. The device's copy of the property becomes stale.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Vector};
    ///
    /// #[derive(Aggregate)]
    /// struct Cell { heat: f64, age: u32 }
    ///
    /// let mut cells = Vector::<Cell>::zeros(&Config::new().local()?, 3)?;
    /// cells.column_mut(Cell::HEAT)?.fill(300.0);
    /// assert_eq!(cells.get(2)?.heat, 300.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the property.
    pub fn column_mut<T, const N: usize>(&mut self, property: Property<A, N>) -> Result<&mut [T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component_mut(property, 0)
    }

    /// Does a [`component`](Self::component) for the host to change. The device's copy of the property becomes stale.
    ///
    /// # Errors
    /// It fails if there is no such component, or if a kernel that faulted has written the property.
    pub fn component_mut<T: Planar, const N: usize>(
        &mut self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&mut [T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        host::component_mut::<T>(self.table_mut(), N, component)
    }
}
