//! One property of a table: its two copies, and which rows of each are newer.

use super::interval::{Interval, hull, overlap, without};
use crate::Result;
use crate::backend::{Device, Launches, Memory, Route, Side};
use crate::error::error;
use crate::kernel::aggregate::{Planes, PropertyInfo};
use crate::kernel::nested::{Pool, Values};
use std::sync::Arc;

pub(crate) struct Column {
    pub info: PropertyInfo,
    /// The size of each scalar.
    pub(super) scalars: Vec<usize>,
    device: Arc<Device>,
    pub(super) len: usize,
    capacity: usize,
    on_device: Memory,
    /// Allocated on first use; until then the host's rows are all `zero()`. The `cpu` back end never needs it.
    on_host: Option<Memory>,
    /// The host's copy of a property that is not flat, and the pool of the device's.
    pub values: Option<Box<dyn Values>>,
    pool: Memory,
    /// For each side, the rows where only it is current. The two never overlap.
    newer: [Interval; 2],
    /// Changes whenever the content may have.
    pub version: u64,
    written_during: Launches,
}

/// New memory for a column, which is only taken once every column has some.
pub(super) struct Room {
    capacity: usize,
    on_device: Memory,
    on_host: Option<Memory>,
}

impl Column {
    pub fn new(device: &Arc<Device>, info: PropertyInfo) -> Self {
        let mut scalars = Vec::new();
        (info.scalars)(&mut |scalar| scalars.push(scalar.bytes()));
        Self {
            info,
            scalars,
            device: device.clone(),
            len: 0,
            capacity: 0,
            on_device: Memory::empty(device, Side::Device),
            on_host: None,
            values: (info.values)(),
            pool: Memory::empty(device, Side::Device),
            newer: [0..0, 0..0],
            version: 0,
            written_during: 0..0,
        }
    }

    /// Whether the host reads the device's memory.
    fn is_shared(&self) -> bool {
        !self.device.is_discrete() && self.values.is_none()
    }

    pub fn device_planes(&self) -> Planes {
        Planes { base: self.on_device.address, stride: self.capacity }
    }

    /// For `read_host` and `write_host`, after `read` or `prepare_write` on the host.
    pub fn host_planes(&mut self) -> Planes {
        let own = self.on_host.as_ref().map_or(self.on_device.address, |memory| memory.address);
        Planes { base: self.values.as_mut().map_or(own, |values| values.address()), stride: self.capacity }
    }

    pub fn newer(&self, side: Side) -> &Interval {
        &self.newer[side as usize]
    }

    /// The address of `row` in each plane, and the size of its scalars.
    pub(super) fn addresses(&self, planes: Planes, row: usize) -> impl Iterator<Item = (usize, usize)> {
        self.scalars.iter().scan(planes.base, move |plane, &size| {
            Some((std::mem::replace(plane, *plane + size * planes.stride) + row * size, size))
        })
    }

    /// # Safety
    /// As `Device::copy`, for `count` rows from those given.
    pub(super) unsafe fn copy_planes(
        &self,
        route: Route,
        from: (Planes, usize),
        to: (Planes, usize),
        count: usize,
    ) -> Result<()> {
        let mut planes = self.addresses(from.0, from.1).zip(self.addresses(to.0, to.1));
        // SAFETY: the caller's promise.
        planes.try_for_each(|((from, size), (to, _))| unsafe { self.device.copy(route, from, to, count * size) })
    }

    /// Gives these rows of planes that this column owns the value `zero()`.
    fn fill_zero(&self, side: Side, planes: Planes, rows: Interval) -> Result<()> {
        let mut zero = vec![0u8; self.info.bytes];
        let one_row = Planes { base: zero.as_mut_ptr().expose_provenance(), stride: 1 };
        // SAFETY: the planes have these rows, `zero` has one, and each copy from it is waited for.
        unsafe {
            (self.info.store_zero)(one_row);
            if zero.iter().all(|&byte| byte == 0) || rows.is_empty() {
                return self
                    .addresses(planes, rows.start)
                    .try_for_each(|(at, size)| self.device.set_zero(side, at, rows.len() * size));
            }
            // An enum's first variant need not be 0: one row is written, and then doubled.
            self.copy_planes(Route { from: Side::Host, to: side }, (one_row, 0), (planes, rows.start), 1)
                .and(self.device.wait())?;
            let mut done = (0..usize::BITS).map(|doubling| 1 << doubling).take_while(|&done| done < rows.len());
            done.try_for_each(|done| {
                self.copy_planes(
                    Route::within(side),
                    (planes, rows.start),
                    (planes, rows.start + done),
                    done.min(rows.len() - done),
                )
            })
        }
    }

    pub fn allocate_host(&mut self) -> Result<()> {
        if self.on_host.is_none() && self.values.is_none() && !self.is_shared() {
            let memory = Memory::new(&self.device, Side::Host, self.capacity, self.info.bytes)?;
            self.fill_zero(Side::Host, Planes { base: memory.address, stride: self.capacity }, 0..self.len)?;
            self.on_host = Some(memory);
        }
        Ok(())
    }

    pub(super) fn find_room(&mut self, capacity: usize) -> Result<Room> {
        let allocate = |side| Memory::new(&self.device, side, capacity, self.info.bytes);
        let room = Room {
            capacity,
            on_device: allocate(Side::Device)?,
            on_host: self.on_host.as_ref().map(|_| allocate(Side::Host)).transpose()?,
        };
        if !self.values.as_mut().is_none_or(|values| values.set_capacity(capacity)) {
            return Err(error!(
                OutOfMemory,
                "out of host memory: cannot hold {capacity} values of `{}`", self.info.name
            ));
        }
        self.copy_into(&room).map(|()| room)
    }

    fn copy_into(&self, room: &Room) -> Result<()> {
        let sides = [
            (Side::Device, Some(&self.on_device), Some(&room.on_device)),
            (Side::Host, self.on_host.as_ref(), room.on_host.as_ref()),
        ];
        sides.into_iter().filter_map(|(side, old, new)| Some((side, old?, new?))).try_for_each(|(side, old, new)| {
            let (old, new) = (
                Planes { base: old.address, stride: self.capacity },
                Planes { base: new.address, stride: room.capacity },
            );
            // SAFETY: both have `len` rows, and neither crosses between the sides.
            unsafe { self.copy_planes(Route::within(side), (old, 0), (new, 0), self.len) }
        })
    }

    pub(super) fn move_into(&mut self, room: Room) {
        (self.capacity, self.on_device, self.on_host) = (room.capacity, room.on_device, room.on_host);
    }

    /// Takes memory of the same capacity as the device's copy, and hands back the old.
    pub(super) fn swap_device_memory(&mut self, spare: &mut Memory) {
        std::mem::swap(&mut self.on_device, spare);
    }

    /// Both copies as they are, stale rows included.
    pub(super) fn try_clone(&mut self) -> Result<Self> {
        let mut clone = Self::new(&self.device, self.info);
        clone.move_into(self.find_room(self.capacity)?);
        (clone.len, clone.newer, clone.written_during) = (self.len, self.newer.clone(), self.written_during.clone());
        if let Some(values) = &self.values {
            let mut on_device = values.duplicate();
            self.download_values(&mut *on_device, 0..self.len)?;
            clone.upload_values(&*on_device)?;
            clone.values = Some(values.duplicate());
        }
        Ok(clone)
    }

    /// Within the capacity. New rows hold `zero()` on both sides.
    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        let added = self.len..len.max(self.len);
        self.fill_zero(Side::Device, self.device_planes(), added.clone())?;
        if let Some(memory) = &self.on_host {
            self.fill_zero(Side::Host, Planes { base: memory.address, stride: self.capacity }, added)?;
        }
        self.set_len(len);
        Ok(())
    }

    /// Within the capacity. New rows must be written on one side at once.
    pub(super) fn set_len(&mut self, len: usize) {
        self.values.iter_mut().for_each(|values| values.resize(len));
        self.newer.iter_mut().for_each(|rows| *rows = rows.start.min(len)..rows.end.min(len));
        (self.len, self.version) = (len, self.version + 1);
        if len == 0 {
            self.written_during = 0..0;
        }
    }

    pub fn check_valid(&self) -> Result<()> {
        let invalid = |fault| {
            error!(Kernel, "property `{}` is invalid until it is overwritten, after a fault in {fault}", self.info.name)
        };
        if self.written_during.is_empty() {
            Ok(())
        } else {
            self.device.faults.check(&self.written_during).map_err(invalid)
        }
    }

    /// Makes every row current on that side.
    pub fn read(&mut self, side: Side) -> Result<()> {
        self.check_valid()?;
        self.refresh(side)
    }

    /// `read`, for a caller that only moves the rows, valid or not.
    pub fn refresh(&mut self, side: Side) -> Result<()> {
        if side == Side::Host {
            self.allocate_host()?;
        }
        let stale = self.newer(side.other()).clone();
        if stale.is_empty() { Ok(()) } else { self.transfer(side, stale) }
    }

    /// Comes before these rows are replaced on that side. It changes no value, so the write may still be given up.
    pub fn prepare_write(&mut self, side: Side, rows: &Interval) -> Result<()> {
        if side == Side::Host {
            self.allocate_host()?;
        }
        let remaining = without(self.newer(side.other()), rows);
        if overlap(&hull(self.newer(side), rows), &remaining) { self.refresh(side) } else { Ok(()) }
    }

    /// Comes after the write. `launches` are those that made it.
    pub fn commit_write(&mut self, side: Side, rows: &Interval, launches: Launches) {
        if rows.len() == self.len || !launches.is_empty() && self.check_valid().is_ok() {
            self.written_during = launches;
        }
        self.commit_move(side, rows);
    }

    /// `commit_write` for rows that were only moved, and so are as valid as before.
    pub fn commit_move(&mut self, side: Side, rows: &Interval) {
        self.version += 1;
        if self.info.bytes > 0 {
            self.newer[side.other() as usize] = without(self.newer(side.other()), rows);
            self.newer[side as usize] = hull(self.newer(side), rows);
        }
    }

    /// Copies rows whatever their state, and waits.
    pub fn transfer(&mut self, to: Side, rows: Interval) -> Result<()> {
        // SAFETY: the wait comes before the host can touch its copy.
        let started = unsafe { self.start_transfer(to, rows.clone()) };
        self.device.wait().and(started)?;
        self.finish_transfer(to, &rows);
        Ok(())
    }

    /// # Safety
    /// The host's copy must be left alone until the device has been waited for.
    pub unsafe fn start_transfer(&mut self, to: Side, rows: Interval) -> Result<()> {
        self.allocate_host()?;
        if let Some(mut values) = self.values.take() {
            let outcome = self.transfer_values(&mut *values, to, rows);
            self.values = Some(values);
            return outcome;
        }
        let (host, device) = ((self.host_planes(), rows.start), (self.device_planes(), rows.start));
        let (from, into) = if to == Side::Device { (host, device) } else { (device, host) };
        // SAFETY: both copies have these rows, and the rest is the caller's promise.
        if self.is_shared() { Ok(()) } else { unsafe { self.copy_planes(Route::to(to), from, into, rows.len()) } }
    }

    pub fn finish_transfer(&mut self, to: Side, rows: &Interval) {
        self.version += u64::from(overlap(self.newer(to), rows));
        self.newer.iter_mut().for_each(|newer| *newer = without(newer, rows));
    }

    /// An image is made whole, so rows that are to stay as the device has them are fetched first.
    fn transfer_values(&mut self, values: &mut dyn Values, to: Side, rows: Interval) -> Result<()> {
        if to == Side::Host {
            return self.download_values(values, rows);
        }
        if self.newer.iter().all(|newer| without(newer, &rows).is_empty()) {
            return self.upload_values(values);
        }
        let mut mixed = values.duplicate();
        self.download_values(&mut *mixed, 0..rows.start)?;
        self.download_values(&mut *mixed, rows.end..self.len)?;
        self.upload_values(&*mixed)
    }

    /// Copies the first `rows` of the planes, and the pool, between the device and the host's vectors.
    fn copy_image(&self, to: Side, rows: usize, planes: Planes, pool: &mut Pool) -> Result<()> {
        let ends = [
            ((planes, 0), pool.bytes.as_mut_ptr().expose_provenance()),
            ((self.device_planes(), 0), pool.device_address),
        ];
        let (from, into) = (ends[to.other() as usize], ends[to as usize]);
        // SAFETY: the callers size the host's vectors by the device's memory, and the wait comes before their use.
        let started = unsafe {
            self.copy_planes(Route::to(to), from.0, into.0, rows).and(self.device.copy(
                Route::to(to),
                from.1,
                into.1,
                pool.bytes.len(),
            ))
        };
        self.device.wait().and(started)
    }

    fn download_values(&self, values: &mut dyn Values, rows: Interval) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut bytes = vec![0u8; rows.end * self.info.bytes];
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: rows.end };
        let mut pool = Pool { bytes: vec![0; self.pool.bytes], device_address: self.pool.address };
        self.copy_image(Side::Host, rows.end, planes, &mut pool)?;
        // SAFETY: the planes have just been filled.
        unsafe { values.decode(rows, planes, &mut pool) };
        Ok(())
    }

    pub fn upload_values(&mut self, values: &dyn Values) -> Result<()> {
        let rows = values.rows();
        assert!(rows <= self.capacity);
        // A fault that surfaced between the copy and the swap would leave planes that point into a freed pool.
        self.device.wait()?;
        let memory = Memory::new(&self.device, Side::Device, values.pool_bytes(), 1)?;
        let mut bytes = vec![0u8; rows * self.info.bytes];
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: rows };
        let mut pool = Pool { bytes: vec![0; memory.bytes], device_address: memory.address };
        // SAFETY: the planes have every row.
        unsafe { values.encode(planes, &mut pool) };
        self.pool = memory;
        self.copy_image(Side::Device, rows, planes, &mut pool)
    }
}
