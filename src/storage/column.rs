//! One property of a table: its two copies, and which rows of each are newer.

use super::interval::{Interval, hull, overlap, without};
use crate::Result;
use crate::backend::{Device, LIGHT, Launches, Memory, Route, Side, Strips};
use crate::error::error;
use crate::kernel::aggregate::{Planes, PropertyInfo};
use crate::kernel::nested::Values;
use crate::kernel::scalar::Scalar;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

pub(crate) struct Column {
    pub info: PropertyInfo,
    pub scalars: Vec<Scalar>,
    pub(super) device: Arc<Device>,
    pub(super) len: usize,
    pub(super) capacity: usize,
    on_device: Memory,
    /// Allocated on first use; until then the host's rows are all `zero()`. The `cpu` back end never needs it.
    on_host: Option<Memory>,
    /// The host's copy of a property that is not flat, and the pool of the device's.
    pub values: Option<Box<dyn Values>>,
    pub(super) pool: Memory,
    /// For each side, the rows where only it is current. The two never overlap.
    newer: [Interval; 2],
    /// For each side, the rows that have ever been written. The rest are stale, and zeroed before they can show.
    defined: [usize; 2],
    /// Changes whenever the content may have.
    pub version: u64,
    /// How often values have been written. Unlike the version, it stays when rows only move.
    pub writes: u64,
    pub(super) written_during: Launches,
}

/// New memory for a column, which is only taken once every column has some.
pub(super) struct Room {
    capacity: usize,
    on_device: Memory,
    on_host: Option<Memory>,
}

impl Column {
    pub fn new(device: &Arc<Device>, info: PropertyInfo) -> Self {
        let scalars = info.scalar_types();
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
            defined: [0; 2],
            version: 0,
            writes: 0,
            written_during: 0..0,
        }
    }

    /// Whether the host reads the device's memory.
    fn is_shared(&self) -> bool {
        !self.device.is_discrete() && self.values.is_none()
    }

    pub fn device_planes(&self) -> Planes {
        Planes { base: self.on_device.address(), stride: self.capacity }
    }

    /// For `read_host` and `write_host`, after `read` or `prepare_write` on the host.
    pub fn host_planes(&self) -> Planes {
        let own = self.flat_host_planes();
        Planes { base: self.values.as_ref().map_or(own.base, |values| values.address()), ..own }
    }

    pub(super) fn flat_host_planes(&self) -> Planes {
        Planes { base: self.on_host.as_ref().unwrap_or(&self.on_device).address(), stride: self.capacity }
    }

    pub(super) fn has_host_copy(&self) -> bool {
        self.on_host.is_some() || self.values.is_some() || self.is_shared()
    }

    pub(super) fn is_current(&self, side: Side) -> bool {
        (side == Side::Device || self.has_host_copy()) && self.newer(side.other()).is_empty()
    }

    pub fn newer(&self, side: Side) -> &Interval {
        &self.newer[side as usize]
    }

    /// The address of `row` in each plane, and the size of its scalars.
    pub(super) fn addresses(&self, planes: Planes, row: usize) -> impl Iterator<Item = (usize, usize)> {
        self.scalars.iter().map(|scalar| scalar.bytes()).scan(planes.base, move |plane, size| {
            Some((std::mem::replace(plane, *plane + size * planes.stride) + row * size, size))
        })
    }

    /// # Safety
    /// As `Device::copy`, for `count` rows from those given.
    pub unsafe fn copy_planes(
        &self,
        route: Route,
        from: (Planes, usize),
        to: (Planes, usize),
        count: usize,
    ) -> Result<()> {
        self.runs().try_for_each(|(before, planes, size)| {
            let end = |(planes, row): (Planes, usize)| {
                (planes.base + before * planes.stride + row * size, size * planes.stride)
            };
            // SAFETY: the caller's promise.
            unsafe {
                self.device.copy(route, Strips { from: end(from), to: end(to), bytes: count * size, count: planes })
            }
        })
    }

    /// Each run of scalars of one size: the bytes of the scalars before it, its planes and their size.
    pub(super) fn runs(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let runs = self.scalars.chunk_by(|a, b| a.bytes() == b.bytes()).map(|run| (run.len(), run[0].bytes()));
        runs.scan(0, |before, (planes, size)| Some((std::mem::replace(before, *before + planes * size), planes, size)))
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
            self.copy_planes(Route::between(Side::Host, side), (one_row, 0), (planes, rows.start), 1)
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

    fn defined(&mut self, side: Side) -> &mut usize {
        let side = if self.is_shared() { Side::Device } else { side };
        &mut self.defined[side as usize]
    }

    /// Zeroes the rows below `end` that this side has never held.
    fn define(&mut self, side: Side, end: usize) -> Result<()> {
        let rows = *self.defined(side)..end;
        let has_planes = side == Side::Device || self.on_host.is_some() || self.is_shared();
        if has_planes && !rows.is_empty() {
            let planes = self.planes(side);
            self.fill_zero(side, planes, rows)?;
            *self.defined(side) = end;
        }
        Ok(())
    }

    pub fn planes(&self, side: Side) -> Planes {
        if side == Side::Host { self.host_planes() } else { self.device_planes() }
    }

    /// Moves the device's copy to memory that each CPU thread writes its own rows of.
    pub(super) fn spread_over_threads(&mut self) -> Result<()> {
        if self.device.gpu_ordinal().is_none() {
            let memory = Memory::new(&self.device, Side::Device, self.capacity, self.info.bytes)?;
            let (old, new) = (self.device_planes(), Planes { base: memory.address(), stride: self.capacity });
            // SAFETY: both have `len` rows, and each task has its own.
            self.device.cpu.divide(self.len, LIGHT, &|rows| unsafe {
                self.move_rows((old, rows.start), (new, rows.start), rows.len())
            });
            self.on_device = memory;
        }
        Ok(())
    }

    /// # Safety
    /// Both must be host memory with `count` rows from those given, which nothing else uses. They may overlap.
    pub(super) unsafe fn move_rows(&self, from: (Planes, usize), to: (Planes, usize), count: usize) {
        for ((from, size), (to, _)) in self.addresses(from.0, from.1).zip(self.addresses(to.0, to.1)) {
            // SAFETY: the caller's promise.
            unsafe { with_exposed_provenance::<u8>(from).copy_to(with_exposed_provenance_mut(to), count * size) }
        }
    }

    fn allocate_host(&mut self) -> Result<()> {
        if !self.has_host_copy() {
            let memory = Memory::new(&self.device, Side::Host, self.capacity, self.info.bytes)?;
            self.fill_zero(Side::Host, Planes { base: memory.address(), stride: self.capacity }, 0..self.len)?;
            (self.on_host, self.defined[Side::Host as usize]) = (Some(memory), self.len);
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
                Planes { base: old.address(), stride: self.capacity },
                Planes { base: new.address(), stride: room.capacity },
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
        self.define(Side::Device, self.len)?;
        let mut clone = Self::new(&self.device, self.info);
        clone.move_into(self.find_room(self.capacity)?);
        (clone.len, clone.newer, clone.written_during) = (self.len, self.newer.clone(), self.written_during.clone());
        clone.defined = self.defined;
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
        let grows = len > self.len;
        self.set_len(len);
        if grows { self.define(Side::Device, len).and_then(|()| self.define(Side::Host, len)) } else { Ok(()) }
    }

    /// Within the capacity. New rows must be written on one side at once.
    pub(super) fn set_len(&mut self, len: usize) {
        self.values.iter_mut().for_each(|values| values.resize(len));
        self.newer.iter_mut().for_each(|rows| *rows = rows.start.min(len)..rows.end.min(len));
        self.defined = self.defined.map(|rows| rows.min(len));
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
        self.define(side, rows.start)?;
        let remaining = without(self.newer(side.other()), rows);
        if overlap(&hull(self.newer(side), rows), &remaining) { self.refresh(side) } else { Ok(()) }
    }

    /// Comes after the write. `launches` are those that made it.
    pub fn commit_write(&mut self, side: Side, rows: &Interval, launches: Launches) {
        if rows.len() == self.len || !launches.is_empty() && self.check_valid().is_ok() {
            self.written_during = launches;
        }
        self.writes += 1;
        self.commit_move(side, rows);
    }

    /// `commit_write` for rows from another column, whose writer may yet turn out to have faulted.
    pub fn commit_copy(&mut self, side: Side, rows: &Interval, source: &Self) {
        let faults = &self.device.faults;
        if self.device.gpu_ordinal().is_some()
            && side == Side::Device
            && !faults.has_settled(&source.written_during)
            && self.check_valid().is_ok()
        {
            // A fault on a GPU covers every launch up to the wait that finds it.
            self.written_during = faults.now() - 1..faults.now();
        }
        self.writes += 1;
        self.commit_move(side, rows);
    }

    /// `commit_write` for rows that were only moved, and so are as valid as before.
    pub fn commit_move(&mut self, side: Side, rows: &Interval) {
        self.version += 1;
        *self.defined(side) = rows.end.max(*self.defined(side));
        if self.info.bytes > 0 {
            self.newer[side.other() as usize] = without(self.newer(side.other()), rows);
            self.newer[side as usize] = hull(self.newer(side), rows);
        }
    }

    /// Copies rows whatever their state, and waits.
    pub fn transfer(&mut self, to: Side, rows: Interval) -> Result<()> {
        self.prepare_transfer(to, &rows)?;
        // SAFETY: the wait comes before the host can touch its copy.
        let started = unsafe { self.start_transfer(Route::to(to), rows.clone()) };
        self.device.wait().and(started)?;
        self.finish_transfer(to, &rows);
        Ok(())
    }

    pub(super) fn prepare_transfer(&mut self, to: Side, rows: &Interval) -> Result<()> {
        self.allocate_host()?;
        if self.values.is_some() {
            self.define(Side::Device, self.len)?;
        }
        self.define(to, rows.start)?;
        self.define(to.other(), rows.end)
    }

    /// # Safety
    /// The host's copy must be left alone until the device has been waited for.
    pub(super) unsafe fn start_transfer(&mut self, route: Route, rows: Interval) -> Result<()> {
        let to = route.to;
        if let Some(mut values) = self.values.take() {
            let outcome = self.transfer_values(&mut *values, to, rows);
            self.values = Some(values);
            return outcome;
        }
        let (host, device) = ((self.host_planes(), rows.start), (self.device_planes(), rows.start));
        let (from, into) = if to == Side::Device { (host, device) } else { (device, host) };
        // SAFETY: both copies have these rows, and the rest is the caller's promise.
        if self.is_shared() { Ok(()) } else { unsafe { self.copy_planes(route, from, into, rows.len()) } }
    }

    pub(super) fn finish_transfer(&mut self, to: Side, rows: &Interval) {
        *self.defined(to) = rows.end.max(*self.defined(to));
        if to == Side::Device && rows.len() == self.len && !self.is_shared() {
            self.written_during = 0..0;
        }
        self.version += u64::from(overlap(self.newer(to), rows));
        self.newer.iter_mut().for_each(|newer| *newer = without(newer, rows));
    }
}
