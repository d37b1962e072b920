//! The vector of aggregates. Its constructors that take a context are in `context`, and its loops in `parallel`.

#[cfg(feature = "approx")]
mod approximate;
mod edit;
mod lend;
mod read;
mod traits;
mod transfer;

use super::table::{SharedTable, Table};
use crate::backend::Device;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use std::marker::PhantomData;
use std::sync::{Arc, MutexGuard};

/// A growable array of `A`, stored as a struct of arrays, with a copy on the host and one on the device.
///
/// It knows for each property which copy is current, and moves what a read or a kernel needs. [`Vector::new`] makes one
/// on a context's device.
///
/// ```
/// use corpuscle::{Aggregate, Config, Vector, kernel};
///
/// #[derive(Aggregate)]
/// struct Cell { heat: f64, age: u32 }
///
/// #[kernel]
/// fn cool(cell: &mut Cell, factor: f64) {
///     cell.heat *= factor;
/// }
///
/// let mut cells = Vector::new(&Config::new().local()?);
/// cells.push(Cell { heat: 8.0, age: 1 })?;
/// cells.for_each(cool(0.5))?; // This uploads `heat`, and leaves `age` on the host.
/// assert_eq!(cells.column(Cell::HEAT)?, [4.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
///
/// # Errors
/// Any method that returns a `Result` may have to allocate or to copy, so it can fail in these ways besides those that it
/// lists:
/// - Memory runs out, or the device fails.
/// - A kernel that was launched earlier turns out to have faulted.
/// - It reads a property that such a kernel wrote. That stays invalid until all of it is overwritten.
///
/// A method that fails leaves the vector as it was, except where a kernel has faulted. The std traits cannot return an
/// error, so they panic where their twins ([`try_clone`](Self::try_clone), [`extend_from_slice`](Self::extend_from_slice),
/// [`to_vec`](Self::to_vec)) would fail.
#[doc(alias = "vector_gpu")]
pub struct Vector<A> {
    table: SharedTable,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate> Vector<A> {
    /// Makes an empty vector that needs no context. Its kernels run on the calling thread.
    ///
    /// `collect`, `From<Vec<A>>`, `Default` and serde make such vectors too.
    ///
    /// ```
    /// let mut numbers = corpuscle::Vector::detached();
    /// numbers.push(3_u32)?;
    /// assert_eq!(numbers, (3..4).collect());
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn detached() -> Self {
        Self::on(Device::host())
    }

    pub(crate) fn on(device: &Arc<Device>) -> Self {
        Self::from_table(Table::new(device, A::PROPERTIES.iter().copied()))
    }

    fn from_table(table: Table) -> Self {
        Self { table: SharedTable::new(table), of: PhantomData }
    }

    /// Makes a vector with copies of both sides as they are, stale parts included.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn try_clone(&self) -> Result<Self> {
        self.table().try_clone().map(Self::from_table)
    }

    /// The table, to read it. `SharedTable` says what that allows.
    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock()
    }

    pub(crate) fn table_mut(&mut self) -> &mut Table {
        self.table.get_mut()
    }

    pub(crate) fn device(&self) -> Arc<Device> {
        self.table().device.clone()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.table().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of elements that fit without a reallocation.
    pub fn capacity(&self) -> usize {
        self.table().capacity()
    }

    /// Makes room for `additional` more elements. A reallocation keeps both copies.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.table_mut().reserve(additional)?;
        Ok(())
    }

    /// Frees the room that the elements do not need, except what aligns them.
    ///
    /// # Errors
    /// It fails if there is no memory for the smaller copy beside the old one.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.table_mut().set_capacity(0)
    }

    /// Drops elements from the end, or adds ones that are [`Aggregate::zero`].
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.table_mut().resize(len)
    }

    /// Keeps the first `len` elements at most.
    pub fn truncate(&mut self, len: usize) {
        let table = self.table_mut();
        table.set_len(len.min(table.len()));
    }

    /// Drops all elements, and keeps the capacity.
    pub fn clear(&mut self) {
        self.truncate(0);
    }
}
