//! Device memory for the library's own work, with no host copy.

use crate::backend::{Device, Memory, Route, Side, Strips};
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::Raw;
use crate::{Aggregate, Result};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

/// A capacity of at least `rows` at which every plane is aligned for wide loads. The odd factor keeps planes from
/// competing for the same cache sets.
pub(super) fn aligned_capacity(rows: usize) -> usize {
    if rows == 0 { 0 } else { (rows.div_ceil(64) | 1).saturating_mul(64) }
}

pub(crate) struct Buffer<T> {
    memory: Memory,
    capacity: usize,
    pub device: Arc<Device>,
    of: PhantomData<T>,
}

impl<T: Aggregate> Buffer<T> {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { memory: Memory::empty(device, Side::Device), capacity: 0, device: device.clone(), of: PhantomData }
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
        Ok(self.raw())
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn raw(&self) -> Raw<T> {
        Raw::new(Planes { base: self.memory.address, stride: self.capacity })
    }

    pub fn zeroed(&mut self, rows: usize) -> Result<Raw<T>> {
        let raw = self.reserve(rows)?;
        // SAFETY: the range is this buffer's.
        unsafe { self.device.set_zero(Side::Device, self.memory.address, self.memory.bytes.min(self.extent(rows))) }?;
        Ok(raw)
    }

    /// The bytes from the first plane's start to the end of `rows` in the last.
    fn extent(&self, rows: usize) -> usize {
        if T::BYTES == T::ALIGN { rows * T::BYTES } else { self.memory.bytes }
    }

    /// Copies each plane of `rows` to or from planes on the host that start with the first of them.
    fn transfer(&self, to: Side, rows: Range<usize>, host: &mut [u8]) -> Result<()> {
        assert!(rows.end <= self.capacity && host.len() == rows.len() * T::BYTES);
        let (mut on_host, mut on_device, mut outcome) =
            (host.as_mut_ptr().expose_provenance(), self.memory.address, Ok(()));
        T::scalars(&mut |scalar| {
            let size = scalar.bytes();
            let ends = (on_host, on_device + rows.start * size);
            let (from, into) = if to == Side::Device { ends } else { (ends.1, ends.0) };
            // SAFETY: both ranges were checked above, and the wait below comes before the host's is used.
            outcome = outcome
                .clone()
                .and(unsafe { self.device.copy(Route::to(to), Strips::one(from, into, rows.len() * size)) });
            (on_host, on_device) = (on_host + rows.len() * size, on_device + self.capacity * size);
        });
        self.device.wait().and(outcome)
    }

    pub fn upload(&mut self, values: &[T]) -> Result<Raw<T>> {
        let raw = self.reserve(values.len())?;
        let mut bytes = vec![0; values.len() * T::BYTES];
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: values.len() };
        // SAFETY: the planes have a row for each value.
        values.iter().enumerate().for_each(|(row, value)| unsafe { planes.store(row, value) });
        self.transfer(Side::Device, 0..values.len(), &mut bytes).map(|()| raw)
    }

    pub fn download(&self, rows: Range<usize>) -> Result<Vec<T>> {
        let mut bytes = vec![0; rows.len() * T::BYTES];
        self.transfer(Side::Host, rows.clone(), &mut bytes)?;
        let planes = Planes { base: bytes.as_ptr().expose_provenance(), stride: rows.len() };
        // SAFETY: the planes have just been filled.
        Ok((0..rows.len()).map(|row| unsafe { planes.load(row) }).collect())
    }
}

impl Buffer<u8> {
    /// Room for `rows` of a type that only the caller knows. The same `rows` give the same planes again.
    pub fn reserve_as<T: Aggregate>(&mut self, rows: usize) -> Result<Raw<T>> {
        let stride = aligned_capacity(rows);
        Ok(Raw::new(Planes { base: self.reserve(stride * T::BYTES)?.planes.base, stride }))
    }
}
