//! One property of a table, with a copy on each side.
//!
//! This file has the column's memory and size. `access` has what comes before and after a read or a write, and `transfer`
//! the copies between the sides.

mod access;
mod freshness;
#[cfg(feature = "dlpack")]
mod sharing;
mod transfer;

use super::interval::Interval;
use super::planes::{Plane, PlaneMemory};
use crate::backend::{CopyDirection, Device, Launches, Memory, PerSide, Side};
use crate::error::{Result, error};
use crate::kernel::aggregate::{Planes, PropertyInfo};
use crate::kernel::nested::Values;
use crate::kernel::scalar::Scalar;
use freshness::Freshness;
use std::sync::Arc;

pub(crate) struct Column {
    pub info: PropertyInfo,
    pub scalars: Arc<[Scalar]>,
    len: usize,
    pub(super) on_device: PlaneMemory,
    /// It is allocated on first use, and until then the host's rows are all `zero()`. A device that shares its memory with
    /// the host never needs it.
    on_host: Option<PlaneMemory>,
    /// The host's copy of a property that is not flat.
    pub values: Option<Box<dyn Values>>,
    /// The items of such a property's lists on the device.
    pool: Memory,
    freshness: Freshness,
    /// The rows that each side has ever had. The rest hold garbage, and are zeroed before they can show.
    defined: PerSide<usize>,
    /// It changes whenever the content may have.
    pub version: u64,
    /// How often values have been written. Unlike the version, it stays when rows only move.
    pub writes: u64,
    /// The launches that wrote the values. A fault among them makes the column invalid.
    written_during: Launches,
}

/// A column's rows in new memory, which it moves into only once every column of its table has some.
pub(super) struct Reallocation {
    on_device: PlaneMemory,
    on_host: Option<PlaneMemory>,
}

impl Column {
    pub(super) fn new(device: &Arc<Device>, info: PropertyInfo) -> Self {
        let on_device = PlaneMemory::empty(device, info);
        Self {
            info,
            scalars: on_device.scalars().clone(),
            len: 0,
            on_device,
            on_host: None,
            values: (info.values)(),
            pool: Memory::empty(device, Side::Device),
            freshness: Freshness::default(),
            defined: PerSide::both(0),
            version: 0,
            writes: 0,
            written_during: 0..0,
        }
    }

    fn device(&self) -> &Arc<Device> {
        self.on_device.device()
    }

    /// Whether the device's planes are the host's too.
    fn is_shared(&self) -> bool {
        self.device().shares_memory_with_host() && self.values.is_none()
    }

    pub(super) fn has_host_copy(&self) -> bool {
        self.on_host.is_some() || self.values.is_some() || self.is_shared()
    }

    /// A flat column's planes on a side that has a copy.
    fn memory(&self, side: Side) -> &PlaneMemory {
        match &self.on_host {
            Some(on_host) if side == Side::Host => on_host,
            _ => &self.on_device,
        }
    }

    fn memory_mut(&mut self, side: Side) -> &mut PlaneMemory {
        match &mut self.on_host {
            Some(on_host) if side == Side::Host => on_host,
            _ => &mut self.on_device,
        }
    }

    /// Where a side's copy is, after `read` or `prepare_write` there. On the host, a property that is not flat is an array
    /// of its values, as `Aggregate::read_host` expects.
    pub fn planes(&self, side: Side) -> Planes {
        match &self.values {
            Some(values) if side == Side::Host => Planes::at(values.address(), self.on_device.capacity()),
            _ => self.memory(side).planes(),
        }
    }

    /// The planes of a flat column that is current on the host.
    pub fn host_bytes(&self) -> Vec<Plane<'_>> {
        assert!(self.values.is_none() && self.is_current(Side::Host), "the caller has read the column");
        self.memory(Side::Host).host_bytes(self.len)
    }

    /// The planes of a flat column, after `Table::write_on_host`. A `bool` must be left 0 or 1.
    pub fn host_bytes_mut(&mut self) -> Vec<(Scalar, &mut [u8])> {
        assert!(self.values.is_none() && self.is_current(Side::Host), "the caller has written the column");
        let len = self.len;
        self.memory_mut(Side::Host).host_bytes_mut(len)
    }

    /// Copies all rows of a flat column of the same type, within one side, to those from `to` on.
    pub fn copy_from(&mut self, side: Side, source: &Self, to: usize) -> Result<()> {
        assert!(self.values.is_none() && source.values.is_none());
        self.memory_mut(side).start_copy(CopyDirection::between(side, side), source.memory(side), 0..source.len, to)
    }

    /// Moves rows of the host's copy to those from `to` on, which may overlap them.
    pub(super) fn move_on_host(&mut self, from: Interval, to: usize) {
        match &mut self.values {
            Some(values) => values.move_rows(from, to),
            None => self.memory_mut(Side::Host).move_rows(from, to),
        }
    }

    /// Moves the device's copy to memory that is near the threads that use it, if the device is CPU threads.
    pub(super) fn spread_over_threads(&mut self) -> Result<()> {
        if self.device().is_addressable_by_host() { self.on_device.spread_over_threads(self.len) } else { Ok(()) }
    }

    /// Copies both sides into memory of another capacity.
    pub(super) fn reallocate(&mut self, capacity: usize) -> Result<Reallocation> {
        let mut on_device = self.on_device.allocate_like(Side::Device, capacity)?;
        let mut on_host = self.on_host.as_ref().map(|old| old.allocate_like(Side::Host, capacity)).transpose()?;
        if let Some(values) = &mut self.values
            && !values.set_capacity(capacity)
        {
            let name = self.info.name;
            return Err(error!(OutOfMemory, "out of host memory: cannot hold {capacity} values of `{name}`"));
        }
        let copy = |side, new: &mut PlaneMemory| {
            new.start_copy(CopyDirection::between(side, side), self.memory(side), 0..self.len, 0)
        };
        copy(Side::Device, &mut on_device)?;
        if let Some(on_host) = &mut on_host {
            copy(Side::Host, on_host)?;
        }
        Ok(Reallocation { on_device, on_host })
    }

    pub(super) fn move_into(&mut self, reallocation: Reallocation) {
        self.on_device = reallocation.on_device;
        self.on_host = reallocation.on_host;
    }

    /// Clones both copies as they are, stale rows included.
    pub(super) fn try_clone(&mut self) -> Result<Self> {
        self.define(Side::Device, self.len)?;
        let mut clone = Self::new(self.device(), self.info);
        clone.move_into(self.reallocate(self.on_device.capacity())?);
        clone.len = self.len;
        clone.freshness = self.freshness.clone();
        clone.defined = self.defined;
        clone.written_during = self.written_during.clone();
        if let Some(values) = &self.values {
            // The copied planes still point into this column's pool, so the clone's image is made anew.
            let mut as_on_device = values.duplicate();
            self.on_device.download_image(&self.pool, &mut *as_on_device, 0..self.len)?;
            clone.on_device.upload_image(&mut clone.pool, &*as_on_device)?;
            clone.values = Some(values.duplicate());
        }
        Ok(clone)
    }

    /// Changes the length within the capacity. New rows hold `zero()` on both sides.
    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        let grows = len > self.len;
        self.set_len(len);
        if grows {
            self.define(Side::Device, len)?;
            self.define(Side::Host, len)?;
        }
        Ok(())
    }

    /// Changes the length within the capacity. New rows must be written on one side at once.
    pub(super) fn set_len(&mut self, len: usize) {
        if let Some(values) = &mut self.values {
            values.resize(len);
        }
        self.freshness.truncate(len);
        for side in Side::BOTH {
            self.defined[side] = self.defined[side].min(len);
        }
        self.len = len;
        self.version += 1;
        if len == 0 {
            self.written_during = 0..0;
        }
    }

    /// Zeroes the rows below `end` that a side has never had, if it has planes.
    fn define(&mut self, side: Side, end: usize) -> Result<()> {
        let side = self.owner_of_planes(side);
        let undefined = self.defined[side]..end;
        let has_planes = side == Side::Device || self.on_host.is_some();
        if has_planes && !undefined.is_empty() {
            self.memory_mut(side).fill_zero(undefined)?;
            self.defined[side] = end;
        }
        Ok(())
    }

    fn mark_as_defined(&mut self, side: Side, end: usize) {
        let side = self.owner_of_planes(side);
        self.defined[side] = self.defined[side].max(end);
    }

    /// The side whose planes this side uses.
    fn owner_of_planes(&self, side: Side) -> Side {
        if self.is_shared() { Side::Device } else { side }
    }

    fn allocate_host_copy(&mut self) -> Result<()> {
        if !self.has_host_copy() {
            let mut on_host = self.on_device.allocate_like(Side::Host, self.on_device.capacity())?;
            on_host.fill_zero(0..self.len)?;
            self.on_host = Some(on_host);
            self.defined[Side::Host] = self.len;
        }
        Ok(())
    }
}
