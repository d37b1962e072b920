//! Device memory for the library's own work, with no copy on the host.

#![allow(unsafe_code)]

use super::lent::Lent;
use super::planes::aligned_capacity;
use super::target::Target;
use crate::backend::{CopyDirection, Device, Memory, Side, Strips};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::raw::{Raw, Rows};
use crate::storage::{Atomic, AtomicNumber, View, ViewBounds};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

/// The planes of a flat type.
pub(crate) struct Buffer<T> {
    memory: Memory,
    capacity: usize,
    /// The rows that were last reserved.
    len: usize,
    pub device: Arc<Device>,
    of: PhantomData<T>,
}

impl<T: Aggregate> Buffer<T> {
    pub fn new(device: &Arc<Device>) -> Self {
        const { assert!(T::IS_FLAT) };
        let memory = Memory::empty(device, Side::Device);
        Self { memory, capacity: 0, len: 0, device: device.clone(), of: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn raw(&self) -> Raw<T> {
        Raw::new(Planes::at(self.memory.address(), self.capacity))
    }

    /// Sets the length. If the buffer has to grow for that, its content is lost.
    pub fn reserve(&mut self, rows: usize) -> Result<Raw<T>> {
        if rows > self.capacity {
            // Counts drift from step to step, and a steady step must not allocate.
            let capacity = aligned_capacity(rows.saturating_add(rows / 16));
            // The old memory goes first, so that there need not be room for both.
            *self = Self::new(&self.device);
            self.memory = Memory::new(&self.device, Side::Device, capacity, T::BYTES)?;
            if T::HAS_BOUNDED_LIST {
                // SAFETY: it is all of the new memory.
                unsafe { self.device.set_zero(Side::Device, self.memory.address(), capacity * T::BYTES) }?;
            }
            self.capacity = capacity;
        }
        self.len = rows;
        Ok(self.raw())
    }

    /// Does a `reserve`, and sets every byte of the rows to zero.
    pub fn zeroed(&mut self, rows: usize) -> Result<Raw<T>> {
        let raw = self.reserve(rows)?;
        let has_one_plane = T::BYTES == T::ALIGN;
        let bytes = if has_one_plane { rows * T::BYTES } else { self.memory.bytes() };
        // SAFETY: the range is this buffer's.
        unsafe { self.device.set_zero(Side::Device, self.memory.address(), bytes) }?;
        Ok(raw)
    }

    /// The rows, for kernels to read.
    pub fn view(&self) -> Lent<'_, View<T>> {
        // SAFETY: there are that many rows, and writing them takes `&mut self`.
        Lent::new(unsafe { View::new(Rows::within(self.raw().planes), ViewBounds::new(self.len, self.device.id)) })
    }

    /// Does a `reserve`, for a kernel to write the rows.
    pub fn target(&mut self, rows: usize) -> Result<Target<'_, T>> {
        let planes = self.reserve(rows)?.planes;
        // SAFETY: there are that many rows, and `self` stays borrowed mutably.
        Ok(unsafe { Target::new(&self.device, Rows::within(planes), 0..rows) })
    }

    /// Does a `zeroed`, for every call of a kernel to change the rows.
    pub fn atomic_zeros(&mut self, rows: usize) -> Result<Lent<'_, Atomic<T>>>
    where
        T: AtomicNumber,
    {
        self.zeroed(rows)?;
        Ok(self.atomic())
    }

    /// The rows, for every call of a kernel to change.
    pub fn atomic(&mut self) -> Lent<'_, Atomic<T>>
    where
        T: AtomicNumber,
    {
        // SAFETY: there are that many rows, and `self` stays borrowed mutably.
        Lent::new(unsafe { Atomic::new(self.raw(), ViewBounds::new(self.len, self.device.id)) })
    }

    /// Replaces the rows with these values, and waits.
    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.reserve(values.len())?;
        let mut bytes = vec![0; values.len() * T::BYTES];
        let planes = Planes::at(bytes.as_mut_ptr().expose_provenance(), values.len());
        for (row, value) in values.iter().enumerate() {
            // SAFETY: the planes have a row for each value.
            unsafe { planes.store(row, value) };
        }
        self.transfer(Side::Device, &mut bytes)
    }

    pub fn download(&self) -> Result<Vec<T>> {
        let mut bytes = vec![0; self.len * T::BYTES];
        self.transfer(Side::Host, &mut bytes)?;
        let planes = Planes::at(bytes.as_ptr().expose_provenance(), self.len);
        // SAFETY: the planes have just been filled.
        Ok((0..self.len).map(|row| unsafe { planes.load(row) }).collect())
    }

    /// Copies the rows to or from planes on the host, and waits.
    fn transfer(&self, to: Side, host: &mut [u8]) -> Result<()> {
        assert!(host.len() == self.len * T::BYTES);
        let mut on_host = host.as_mut_ptr().expose_provenance();
        let mut on_device = self.memory.address();
        let mut started = Ok(());
        T::scalars(&mut |scalar| {
            let bytes = self.len * scalar.bytes();
            let plane = match to {
                Side::Device => Strips::one(on_host, on_device, bytes),
                Side::Host => Strips::one(on_device, on_host, bytes),
            };
            if started.is_ok() {
                // SAFETY: both sides have the rows, and the wait below comes before the host's are used.
                started = unsafe { self.device.copy(CopyDirection::to(to), plane) };
            }
            on_host += bytes;
            on_device += self.capacity * scalar.bytes();
        });
        self.device.wait()?;
        started
    }
}

impl Buffer<u8> {
    /// Makes room for `rows` of a type that only the caller knows. The same `rows` give the same planes again.
    pub fn reserve_as<T: Aggregate>(&mut self, rows: usize) -> Result<Raw<T>> {
        let stride = aligned_capacity(rows);
        let base = self.reserve(stride * T::BYTES)?.planes.address();
        Ok(Raw::new(Planes::at(base, stride)))
    }
}

/// A list of rows on the device, none of which is in it twice.
pub(crate) struct Distinct {
    list: Buffer<u32>,
    /// It is above every row, or `None` while the list is being written.
    bound: Option<usize>,
}

impl Distinct {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { list: Buffer::new(device), bound: Some(0) }
    }

    /// The list, to write it. It counts as distinct again after `close`.
    pub fn open(&mut self) -> &mut Buffer<u32> {
        self.bound = None;
        &mut self.list
    }

    /// # Safety
    /// The rows must be below `bound`, and differ.
    pub unsafe fn close(&mut self, bound: usize) {
        self.bound = Some(bound);
    }

    /// Whether the list is closed, and known to have only rows below `end`.
    pub fn is_below(&self, end: usize) -> bool {
        self.bound.is_some_and(|bound| bound <= end)
    }

    pub fn into_list(self) -> Buffer<u32> {
        self.list
    }
}

impl Deref for Distinct {
    type Target = Buffer<u32>;

    fn deref(&self) -> &Buffer<u32> {
        &self.list
    }
}
