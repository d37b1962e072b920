//! The safe way for the library's own kernels to write: each call has one row.

#![allow(unsafe_code)]

use super::interval::Interval;
use crate::backend::{Device, HEAVY, LIGHT, Work};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{Every, Reads, Writes};
use crate::kernel::raw::Rows;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use corpuscle_macros::kernel;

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
    let output = body.call(&mut element, call, 0_u64);
    rows.store::<Writes<K>>(first + call, &element);
    output
}

impl<'a, T: Aggregate> Target<'a, T> {
    /// # Safety
    /// The planes must be on the device and have these rows, and nothing else may use them during `'a`. Unless they are
    /// flat, they may only be filled: a list that a kernel makes is empty.
    pub(super) unsafe fn new(device: &'a Device, planes: Rows<T>, rows: Interval) -> Self {
        Self { device, planes, rows, grain: LIGHT }
    }

    /// The same rows, for a kernel that does much at each.
    pub fn heavy(self) -> Self {
        Self { grain: HEAVY, ..self }
    }

    /// Some of the rows, counted from the first.
    pub fn part(self, part: Interval) -> Self {
        assert!(part.end <= self.rows.len());
        Self { rows: self.rows.start + part.start..self.rows.start + part.end, ..self }
    }

    fn work(&self) -> Work {
        Work { count: self.rows.len(), grain: self.grain }
    }

    /// Sets each row to what the kernel returns.
    pub fn fill<K: IndexKernel<Output = T>>(self, kernel: Kernel<'_, K>) -> Result<()> {
        // SAFETY: the promise of `new`, and each call has a row of its own.
        let store = unsafe { store(&kernel.body, &self.planes, self.rows.start) };
        self.device.run(self.work(), store.labelled(kernel.label))
    }

    /// Does a `fill` of this target and the same rows of another, from a kernel that returns a value for each.
    pub(super) fn fill_both<K, U: Aggregate>(self, other: Target<'_, U>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = (T, U)>,
    {
        assert!(self.rows == other.rows && self.device.id == other.device.id);
        // SAFETY: the promise of `new`, and each call has a row of its own.
        let store = unsafe { store_both(&kernel.body, &self.planes, &other.planes, self.rows.start) };
        self.device.run(self.work(), store.labelled(kernel.label))
    }

    /// Lets the kernel change each row, and combines what it returns.
    pub fn reduce<K: ElementKernel<Element = T>>(self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        // SAFETY: the promise of `new`, and each call has a row of its own.
        let change = unsafe { change(&kernel.body, &self.planes, self.rows.start) };
        self.device.run(self.work(), change.labelled(kernel.label))
    }
}
