//! Device memory for the library's own work, with no host copy.

use super::{Lent, Target};
use crate::backend::{Device, Memory, Route, Side, Strips};
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::{Raw, Rows};
use crate::storage::properties::ViewBounds;
use crate::{Aggregate, Atomic, AtomicNumber, Result, View};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

/// A capacity of at least `rows` at which every plane is aligned for wide loads. The odd factor keeps planes from
/// competing for the same cache sets.
pub(super) fn aligned_capacity(rows: usize) -> usize {
    if rows == 0 { 0 } else { (rows.div_ceil(64) | 1).saturating_mul(64) }
}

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
        Self {
            memory: Memory::empty(device, Side::Device),
            capacity: 0,
            len: 0,
            device: device.clone(),
            of: PhantomData,
        }
    }

    /// Makes room for `rows`. If it has to grow, the content is lost.
    pub fn reserve(&mut self, rows: usize) -> Result<Raw<T>> {
        if rows > self.capacity {
            // Counts drift from step to step, and a steady step must not allocate.
            let capacity = aligned_capacity(rows.saturating_add(rows / 16));
            *self = Self::new(&self.device);
            self.memory = Memory::new(&self.device, Side::Device, capacity, T::BYTES)?;
            self.capacity = capacity;
        }
        self.len = rows;
        Ok(self.raw())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The rows for kernels to read.
    pub fn view(&self) -> Lent<'_, View<T>> {
        // SAFETY: there are that many rows, and writing them takes `&mut self`.
        Lent::new(unsafe { View::new(Rows::within(self.raw().planes), ViewBounds::new(self.len, self.device.id)) })
    }

    /// `reserve`, for a kernel to write the rows.
    pub fn target(&mut self, rows: usize) -> Result<Target<'_, T>> {
        let planes = self.reserve(rows)?.planes;
        // SAFETY: there are that many rows, and `self` stays borrowed mutably.
        Ok(unsafe { Target::new(&self.device, Rows::within(planes), 0..rows) })
    }

    /// `zeroed`, for every call of a kernel to change.
    pub fn atomic_zeros(&mut self, rows: usize) -> Result<Lent<'_, Atomic<T>>>
    where
        T: AtomicNumber,
    {
        let values = self.zeroed(rows)?;
        // SAFETY: there are that many rows, and `self` stays borrowed mutably.
        Ok(Lent::new(unsafe { Atomic::new(values, ViewBounds::new(rows, self.device.id)) }))
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn raw(&self) -> Raw<T> {
        Raw::new(Planes { base: self.memory.address(), stride: self.capacity })
    }

    pub fn zeroed(&mut self, rows: usize) -> Result<Raw<T>> {
        let raw = self.reserve(rows)?;
        // SAFETY: the range is this buffer's.
        unsafe {
            self.device.set_zero(Side::Device, self.memory.address(), self.memory.bytes().min(self.extent(rows)))
        }?;
        Ok(raw)
    }

    /// The bytes from the first plane's start to the end of `rows` in the last.
    fn extent(&self, rows: usize) -> usize {
        if T::BYTES == T::ALIGN { rows * T::BYTES } else { self.memory.bytes() }
    }

    /// Copies the rows to or from planes on the host.
    fn transfer(&self, to: Side, host: &mut [u8]) -> Result<()> {
        assert!(host.len() == self.len * T::BYTES);
        let (mut on_host, mut on_device, mut outcome) =
            (host.as_mut_ptr().expose_provenance(), self.memory.address(), Ok(()));
        T::scalars(&mut |scalar| {
            let size = scalar.bytes();
            let (from, into) = if to == Side::Device { (on_host, on_device) } else { (on_device, on_host) };
            // SAFETY: both ranges were checked above, and the wait below comes before the host's is used.
            outcome = outcome
                .clone()
                .and(unsafe { self.device.copy(Route::to(to), Strips::one(from, into, self.len * size)) });
            (on_host, on_device) = (on_host + self.len * size, on_device + self.capacity * size);
        });
        self.device.wait().and(outcome)
    }

    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.reserve(values.len())?;
        let mut bytes = vec![0; values.len() * T::BYTES];
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: values.len() };
        // SAFETY: the planes have a row for each value.
        values.iter().enumerate().for_each(|(row, value)| unsafe { planes.store(row, value) });
        self.transfer(Side::Device, &mut bytes)
    }

    pub fn download(&self) -> Result<Vec<T>> {
        let mut bytes = vec![0; self.len * T::BYTES];
        self.transfer(Side::Host, &mut bytes)?;
        let planes = Planes { base: bytes.as_ptr().expose_provenance(), stride: self.len };
        // SAFETY: the planes have just been filled.
        Ok((0..self.len).map(|row| unsafe { planes.load(row) }).collect())
    }
}

/// A list of rows on the device, none of which is in it twice.
pub(crate) struct Distinct {
    list: Buffer<u32>,
    /// Above every row, or `None` while the list is being written.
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

impl Buffer<u8> {
    /// Room for `rows` of a type that only the caller knows. The same `rows` give the same planes again.
    pub fn reserve_as<T: Aggregate>(&mut self, rows: usize) -> Result<Raw<T>> {
        let stride = aligned_capacity(rows);
        Ok(Raw::new(Planes { base: self.reserve(stride * T::BYTES)?.planes.base, stride }))
    }
}
