//! Changes that the host makes to a vector.

use super::read::{component_address, scalars_at};
use super::{Vector, expect};
use crate::backend::Side;
use crate::error::require;
use crate::storage::interval::within;
use crate::{Aggregate, HasProperty, Planar, Property, Result};
use std::ops::RangeBounds;

impl<A: Aggregate> Vector<A> {
    /// Writes elements from `first` on, which is at most the length.
    fn write(&mut self, first: usize, elements: &[A]) -> Result<()> {
        let (table, rows) = (self.table_mut(), first..first + elements.len());
        table.write_on_host(!0, &rows).map(|()| table.store_on_host::<A>(0, rows, elements))
    }

    /// Adds an element at the end.
    pub fn push(&mut self, element: A) -> Result<()> {
        self.extend_from_slice(&[element])
    }

    /// Adds elements at the end.
    pub fn extend_from_slice(&mut self, elements: &[A]) -> Result<()> {
        let len = self.table_mut().len();
        self.write(len, elements)
    }

    /// Replaces one element.
    pub fn set(&mut self, index: usize, element: A) -> Result<()> {
        self.table_mut().check_index(index)?;
        self.write(index, &[element])
    }

    /// Changes these elements on the host, each with its index.
    pub fn update(&mut self, range: impl RangeBounds<usize>, mut change: impl FnMut(usize, &mut A)) -> Result<()> {
        let table = self.table_mut();
        let rows = within(range, table.len())?;
        table.read(Side::Host, !0)?;
        table.write_on_host(!0, &rows)?;
        let columns = table.host_columns::<A>(0);
        for row in rows {
            // SAFETY: the host's columns are current, and `self` is borrowed mutably.
            unsafe {
                let mut element = A::read_host(&columns, row);
                change(row, &mut element);
                element.write_host(&columns, row);
            }
        }
        Ok(())
    }

    /// Adds an element before the one at `index`.
    pub fn insert(&mut self, index: usize, element: A) -> Result<()> {
        let table = self.table_mut();
        let len = table.len();
        require!(index <= len, "index {index} is out of bounds for an insertion at length {len}");
        table.read(Side::Host, !0)?;
        table.write_on_host(!0, &(index..len + 1))?;
        table.move_on_host(index..len, index + 1);
        self.write(index, &[element])
    }

    /// Takes out an element, and keeps the order of the others.
    pub fn remove(&mut self, index: usize) -> Result<A> {
        let (element, table) = (self.get(index)?, self.table_mut());
        let last = table.len() - 1;
        table.write_on_host(!0, &(index..last))?;
        table.move_on_host(index + 1..last + 1, index);
        table.set_len(last);
        Ok(element)
    }

    /// Takes out an element, and puts the last in its place.
    pub fn swap_remove(&mut self, index: usize) -> Result<A> {
        let (element, table) = (self.get(index)?, self.table_mut());
        let last = table.len() - 1;
        table.write_on_host(!0, &(index..index + 1))?;
        table.move_on_host(last..last + 1, index);
        table.set_len(last);
        Ok(element)
    }

    /// Takes out the last element.
    pub fn pop(&mut self) -> Result<Option<A>> {
        self.len().checked_sub(1).map(|last| self.remove(last)).transpose()
    }

    /// [`retain`](Self::retain) with a closure, on the host.
    pub fn retain_on_host(&mut self, mut keep: impl FnMut(&A) -> bool) -> Result<usize> {
        let verdicts: Vec<_> = self.iter()?.map(|element| keep(&element)).collect();
        let Some(first) = verdicts.iter().position(|&is_kept| !is_kept) else { return Ok(0) };
        let table = self.table_mut();
        table.write_on_host(!0, &(first..verdicts.len()))?;
        let (mut from, mut to) = (first, first);
        for run in verdicts[first..].chunk_by(|a, b| a == b) {
            if run[0] {
                table.move_on_host(from..from + run.len(), to);
                to += run.len();
            }
            from += run.len();
        }
        table.set_len(to);
        Ok(verdicts.len() - to)
    }

    /// [`column`](Self::column), for the host to change.
    pub fn column_mut<T, const N: usize>(&mut self, property: Property<A, N>) -> Result<&mut [T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component_mut(property, 0)
    }

    /// [`component`](Self::component), for the host to change.
    pub fn component_mut<T: Planar, const N: usize>(
        &mut self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&mut [T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        let table = self.table_mut();
        let address = component_address::<T>(table, N, component)?;
        table.write_on_host(1 << N, &(0..table.len()))?;
        // SAFETY: the plane is current, and `self` stays borrowed mutably.
        Ok(unsafe { &mut *scalars_at(address, table.len()) })
    }
}

impl<A: Aggregate> Extend<A> for Vector<A> {
    fn extend<I: IntoIterator<Item = A>>(&mut self, elements: I) {
        let (mut elements, mut batch) = (elements.into_iter().peekable(), Vec::new());
        while elements.peek().is_some() {
            batch.splice(.., elements.by_ref().take(1024));
            expect(self.extend_from_slice(&batch));
        }
    }
}

impl<A: Aggregate> FromIterator<A> for Vector<A> {
    fn from_iter<I: IntoIterator<Item = A>>(elements: I) -> Self {
        let mut vector = Self::detached();
        vector.extend(elements);
        vector
    }
}

impl<A: Aggregate> From<Vec<A>> for Vector<A> {
    fn from(elements: Vec<A>) -> Self {
        elements.into_iter().collect()
    }
}

impl<'de, A: Aggregate + serde::Deserialize<'de>> serde::Deserialize<'de> for Vector<A> {
    fn deserialize<S: serde::Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let (elements, mut vector) = (Vec::deserialize(deserializer)?, Self::detached());
        vector.extend_from_slice(&elements).map(|()| vector).map_err(serde::de::Error::custom)
    }
}
