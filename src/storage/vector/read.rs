//! What the host reads of a vector.

use super::{Vector, expect};
use crate::backend::{IndexedParallelIterator, Side, parallel_map};
use crate::error::{error, require};
use crate::storage::Table;
use crate::{Aggregate, HasProperty, Planar, Property, Result};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

/// Copies of the elements of a [`Vector`].
pub struct Iter<'a, A: Aggregate> {
    columns: A::Columns,
    len: usize,
    rows: Range<usize>,
    vector: PhantomData<&'a Vector<A>>,
}

impl<A: Aggregate> Iter<'_, A> {
    /// # Safety
    /// The columns must be current on the host, with `len` rows that nothing changes while this is alive.
    pub(in crate::storage) unsafe fn new(columns: A::Columns, len: usize) -> Self {
        Self { columns, len, rows: 0..len, vector: PhantomData }
    }

    pub(crate) fn at(&self, row: usize) -> A {
        assert!(row < self.len);
        // SAFETY: the promise of `new`.
        unsafe { A::read_host(&self.columns, row) }
    }
}

impl<A: Aggregate> Iterator for Iter<'_, A> {
    type Item = A;

    fn next(&mut self) -> Option<A> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<A> {
        self.rows.nth(skipped).map(|row| self.at(row))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl<A: Aggregate> DoubleEndedIterator for Iter<'_, A> {
    fn next_back(&mut self) -> Option<A> {
        self.rows.next_back().map(|row| self.at(row))
    }
}

impl<A: Aggregate> ExactSizeIterator for Iter<'_, A> {}

/// Makes a column current on the host, and finds one of its planes there.
pub(super) fn component_address<T: Planar>(table: &mut Table, position: usize, component: usize) -> Result<usize> {
    let column = &mut table.columns[position];
    let (name, components) = (column.info.name, T::BYTES / T::Scalar::BYTES);
    require!(component < components, "component {component} is out of bounds: property `{name}` has {components}");
    column.read(Side::Host)?;
    let planes = column.host_planes();
    Ok(planes.base + component * planes.stride * T::Scalar::BYTES)
}

pub(super) fn scalars_at<S>(address: usize, len: usize) -> *mut [S] {
    let first = if len == 0 { std::ptr::dangling_mut() } else { std::ptr::with_exposed_provenance_mut(address) };
    std::ptr::slice_from_raw_parts_mut(first, len)
}

impl<A: Aggregate> Vector<A> {
    /// A copy of one element.
    pub fn get(&self, index: usize) -> Result<A> {
        self.table().check_index(index)?;
        Ok(self.iter()?.at(index))
    }

    /// Copies of the elements, on the host.
    pub fn iter(&self) -> Result<Iter<'_, A>> {
        let mut table = self.table();
        table.read(Side::Host, !0)?;
        // SAFETY: the columns are current, and every write or reallocation needs `&mut self`.
        Ok(unsafe { Iter::new(table.host_columns::<A>(0), table.len()) })
    }

    /// [`iter`](Self::iter) as a parallel iterator of rayon's.
    pub fn par_iter(&self) -> Result<impl IndexedParallelIterator<Item = A>> {
        let elements = self.iter()?;
        Ok(parallel_map(elements.len(), move |row| elements.at(row)))
    }

    /// The elements as an array of structs.
    pub fn to_vec(&self) -> Result<Vec<A>> {
        let (elements, mut copy) = (self.iter()?, Vec::new());
        let refusal = |_| error!(OutOfMemory, "out of host memory: cannot copy {} elements", elements.len());
        copy.try_reserve_exact(elements.len()).map_err(refusal)?;
        copy.extend(elements);
        Ok(copy)
    }

    /// A property that is a number or a `bool`, of all elements, on the host.
    pub fn column<T, const N: usize>(&self, property: Property<A, N>) -> Result<&[T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component(property, 0)
    }

    /// One component of a vector or an array, of all elements, on the host. A tensor's are counted row by row.
    pub fn component<T: Planar, const N: usize>(
        &self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&[T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        let mut table = self.table();
        let address = component_address::<T>(&mut table, N, component)?;
        // SAFETY: the plane is current, so nothing writes to it while `self` is borrowed.
        Ok(unsafe { &*scalars_at(address, table.len()) })
    }
}

impl<A: Aggregate> TryFrom<&Vector<A>> for Vec<A> {
    type Error = crate::Error;

    fn try_from(vector: &Vector<A>) -> Result<Self> {
        vector.to_vec()
    }
}

impl<'a, A: Aggregate> IntoIterator for &'a Vector<A> {
    type Item = A;
    type IntoIter = Iter<'a, A>;

    fn into_iter(self) -> Iter<'a, A> {
        expect(self.iter())
    }
}

impl<A: Aggregate + PartialEq> PartialEq for Vector<A> {
    fn eq(&self, other: &Self) -> bool {
        self.into_iter().eq(other)
    }
}

impl<A: Aggregate + fmt::Debug> fmt::Debug for Vector<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.iter() {
            Ok(elements) => formatter.debug_list().entries(elements).finish(),
            Err(cause) => write!(formatter, "[{cause}]"),
        }
    }
}

impl<A: Aggregate + serde::Serialize> serde::Serialize for Vector<A> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map_err(serde::ser::Error::custom)?)
    }
}
