//! The vector of aggregates.

use super::interval::within;
use super::table::{Mask, Table};
use crate::backend::Side;
use crate::error::lock;
use crate::{Aggregate, Context, Properties, Result, View};
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A growable array of `A`, stored as a struct of arrays, with a copy on the host and one on the device.
///
/// It knows for each property which copy is current, and moves what a read or a kernel needs.
pub struct Vector<A> {
    /// Reading may have to copy, so it locks.
    table: Mutex<Table>,
    of: PhantomData<fn() -> A>,
}

/// A view for kernels, which borrows its container. Pass it as `&lent`.
pub struct Lent<'a, V> {
    view: V,
    container: PhantomData<&'a ()>,
}

impl<V> Lent<'_, V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, container: PhantomData }
    }
}

impl<V> Deref for Lent<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}

impl<A: Aggregate> Vector<A> {
    /// An empty vector on the context's device.
    pub fn new(context: &Context) -> Self {
        Self { table: Mutex::new(Table::new(&context.device, A::PROPERTIES.iter().copied())), of: PhantomData }
    }

    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    pub(crate) fn table_mut(&mut self) -> &mut Table {
        self.table.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.table().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops elements from the end, or adds ones that are [`Aggregate::zero`].
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.table_mut().resize(len)
    }

    /// Adds an element at the end.
    pub fn push(&mut self, element: A) -> Result<()> {
        let table = self.table_mut();
        let index = table.len();
        table.write_on_host(!0, &(index..index + 1))?;
        // SAFETY: the host's columns have that row, and `self` is borrowed mutably.
        unsafe { element.write_host(&table.host_columns::<A>(), index) };
        Ok(())
    }

    /// A copy of one element.
    pub fn get(&self, index: usize) -> Result<A> {
        let mut table = self.table();
        table.check_index(index)?;
        table.read(Side::Host, !0)?;
        // SAFETY: the host's columns are current.
        Ok(unsafe { A::read_host(&table.host_columns::<A>(), index) })
    }

    /// Copies these properties of these elements to the device.
    pub fn host_to_device<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        let table = self.table_mut();
        table.transfer(Side::Device, P::MASK.into(), within(range, table.len())?, false)
    }

    /// Copies these properties of these elements to the host.
    pub fn device_to_host<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        let table = self.table_mut();
        table.transfer(Side::Host, P::MASK.into(), within(range, table.len())?, false)
    }

    /// A view of these properties for kernels to read, current on the device.
    pub fn to_kernel<P: Properties<A>>(&self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        let mut table = self.table();
        table.read(Side::Device, Mask::from(P::MASK))?;
        // SAFETY: the rows are current, and every write or reallocation needs `&mut self`.
        Ok(Lent::new(unsafe { View::new(table.rows_of::<A, P>(), table.len(), table.device.id) }))
    }
}
