//! The safe way for the library's own kernels to write: each call has one row.

use super::interval::Interval;
use super::table::Table;
use crate::backend::{Device, LIGHT, Work};
use crate::kernel::masks::{Every, Reads, Writes};
use crate::kernel::raw::Rows;
use crate::{Aggregate, ElementKernel, IndexKernel, Kernel, Result, kernel};

/// Rows on the device that are borrowed mutably. A kernel's index counts from the first of them.
#[must_use]
pub(crate) struct Target<'a, T: Aggregate> {
    device: &'a Device,
    planes: Rows<T>,
    rows: Interval,
    grain: usize,
}

#[kernel(index)]
unsafe fn store<K: IndexKernel<Output: Aggregate>>(call: usize, body: &K, rows: &Rows<K::Output>, first: usize) {
    rows.store::<Every>(first + call, &body.call(call));
}

#[kernel(index)]
unsafe fn store_both<K: IndexKernel<Output = (A, B)>, A: Aggregate, B: Aggregate>(
    call: usize,
    body: &K,
    rows: &Rows<A>,
    beside: &Rows<B>,
    first: usize,
) {
    let (value, more) = body.call(call);
    rows.store::<Every>(first + call, &value);
    beside.store::<Every>(first + call, &more);
}

#[kernel(index)]
unsafe fn change<K: ElementKernel>(call: usize, body: &K, rows: &Rows<K::Element>, first: usize) -> K::Output {
    let mut element = rows.load::<Reads<K>>(first + call);
    let output = body.call(&mut element, call, 0);
    rows.store::<Writes<K>>(first + call, &element);
    output
}

impl<'a, T: Aggregate> Target<'a, T> {
    /// # Safety
    /// The planes must be flat ones of the device with these rows, and nothing else may use them during `'a`.
    pub(super) unsafe fn new(device: &'a Device, planes: Rows<T>, rows: Interval) -> Self {
        Self { device, planes, rows, grain: LIGHT }
    }

    /// For a kernel that does much at each row.
    pub fn heavy(self) -> Self {
        Self { grain: Work::heavy(0).grain, ..self }
    }

    fn work(&self) -> Work {
        Work { count: self.rows.len(), grain: self.grain }
    }

    /// Sets each row to what the kernel returns.
    pub fn fill<K: IndexKernel<Output = T>>(self, kernel: Kernel<'_, K>) -> Result<()> {
        // SAFETY: the promise of `new`, and each call has a row of its own.
        self.device
            .run(self.work(), unsafe { store(&kernel.body, &self.planes, self.rows.start) }.labelled(kernel.label))
    }

    pub fn reduce<K: ElementKernel<Element = T>>(self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        // SAFETY: as above.
        self.device
            .run(self.work(), unsafe { change(&kernel.body, &self.planes, self.rows.start) }.labelled(kernel.label))
    }
}

impl Table {
    /// Writes rows past the end on the device, for `adopt_rows`: an `A` to the first columns and a `B` to the next.
    pub fn fill_past_end<K, A: Aggregate, B: Aggregate>(&mut self, count: usize, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = (A, B)>,
    {
        assert!(self.len + count <= self.capacity());
        let (rows, beside) = (self.rows(), self.rows_from(A::PROPERTIES.len()));
        // SAFETY: there is room, each call has a row of its own, and a list that a kernel makes is empty.
        let store = unsafe { store_both(&kernel.body, &rows, &beside, self.len) };
        self.device.run(Work::heavy(count), store.labelled(kernel.label))
    }
}
