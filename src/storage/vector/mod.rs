//! The vector of aggregates.

mod edit;
mod lend;
mod read;
mod transfer;

pub use lend::Lent;
pub use read::Iter;

use super::table::Table;
use crate::backend::Device;
use crate::error::lock;
use crate::{Aggregate, Context, Result};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A growable array of `A`, stored as a struct of arrays, with a copy on the host and one on the device.
///
/// It knows for each property which copy is current, and moves what a read or a kernel needs. A method that fails
/// leaves the vector as it was, except where a kernel has faulted. The std traits cannot return an error, so they panic
/// where their twins (`try_clone`, `extend_from_slice`, `to_vec`) would.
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
/// cells.for_each(cool(0.5))?; // Uploads `heat`, and leaves `age` on the host.
/// assert_eq!(cells.column(Cell::HEAT)?, [4.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "vector_gpu")]
pub struct Vector<A> {
    /// Reading may have to copy, so it locks.
    table: Mutex<Table>,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate> Vector<A> {
    /// An empty vector on the context's device.
    pub fn new(context: &Context) -> Self {
        Self::on(&context.device)
    }

    /// An empty vector that needs no context. Its kernels run on the calling thread.
    ///
    /// `collect`, `From<Vec<A>>`, `Default` and serde make such vectors too.
    pub fn detached() -> Self {
        Self::on(Device::host())
    }

    /// A vector of `len` elements that are [`Aggregate::zero`], on the context's device.
    pub fn zeros(context: &Context, len: usize) -> Result<Self> {
        let mut vector = Self::new(context);
        vector.resize(len).map(|()| vector)
    }

    /// These elements on the context's device, as [`upload`](Self::upload) puts them there.
    pub fn from_slice(context: &Context, elements: &[A]) -> Result<Self> {
        let mut vector = Self::new(context);
        vector.upload(elements).map(|()| vector)
    }

    pub(crate) fn on(device: &Arc<Device>) -> Self {
        Self::of(Table::new(device, A::PROPERTIES.iter().copied()))
    }

    fn of(table: Table) -> Self {
        Self { table: Mutex::new(table), of: PhantomData }
    }

    /// A vector with copies of both sides as they are, stale parts included.
    pub fn try_clone(&self) -> Result<Self> {
        self.table().try_clone().map(Self::of)
    }

    /// The same elements in a vector of another context.
    pub fn to_context(&self, context: &Context) -> Result<Self> {
        let mut copy = Self::new(context);
        copy.append_on_host(self, crate::All, crate::All).map(|()| copy)
    }

    /// The same elements in a vector that needs no context.
    pub fn to_detached(&self) -> Result<Self> {
        let mut copy = Self::detached();
        copy.append_on_host(self, crate::All, crate::All).map(|()| copy)
    }

    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        let mut table = lock(&self.table);
        table.end_loan();
        table
    }

    pub(crate) fn table_mut(&mut self) -> &mut Table {
        let table = self.table.get_mut().unwrap_or_else(PoisonError::into_inner);
        table.end_loan();
        table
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
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.table_mut().reserve(additional).map(drop)
    }

    /// Frees the room that the elements do not need, except what aligns them.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.table_mut().set_capacity(0)
    }

    /// Drops elements from the end, or adds ones that are [`Aggregate::zero`].
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.table_mut().resize(len)
    }

    /// Keeps the first `len` elements at most.
    pub fn truncate(&mut self, len: usize) {
        let table = self.table_mut();
        table.set_len(len.min(table.len()));
    }

    /// Drops all elements.
    pub fn clear(&mut self) {
        self.truncate(0);
    }
}

impl<A: Aggregate> Default for Vector<A> {
    fn default() -> Self {
        Self::detached()
    }
}

impl<A: Aggregate> Clone for Vector<A> {
    fn clone(&self) -> Self {
        expect(self.try_clone())
    }
}

/// For the std traits, which have no way to return an error.
#[track_caller]
fn expect<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|cause| panic!("{cause}"))
}
