//! One side's copy of a property: a plane for each of its scalars, in one allocation.
//!
//! Every method checks its rows and its types. As with any `Memory`, a copy between the sides is only started here, and
//! the host must wait for it before it touches those rows.

#![allow(unsafe_code)]

use super::interval::Interval;
use crate::backend::{CopyDirection, Device, LIGHT, Memory, Side, StripPlace, Strips};
use crate::error::Result;
use crate::kernel::aggregate::{Planes, PropertyInfo};
use crate::kernel::nested::{Pool, Values};
use crate::kernel::scalar::Scalar;
use std::any::Any;
use std::ptr::{dangling_mut, slice_from_raw_parts_mut, with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

/// A capacity of at least `rows` at which every plane is aligned for wide loads. The odd factor keeps planes from
/// competing for the same cache sets.
pub(super) fn aligned_capacity(rows: usize) -> usize {
    if rows == 0 { 0 } else { (rows.div_ceil(64) | 1).saturating_mul(64) }
}

/// A pointer to `len` values, which is not null even if there are none.
pub(super) fn slice_at<S>(address: usize, len: usize) -> *mut [S] {
    let first = if len == 0 { dangling_mut() } else { with_exposed_provenance_mut(address) };
    slice_from_raw_parts_mut(first, len)
}

/// The values of one scalar in all rows, as a file has them.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    pub scalar: Scalar,
    pub bytes: &'a [u8],
}

/// Consecutive planes of a property whose scalars have one size, so that one copy can move them all.
#[derive(Clone, Copy)]
pub(super) struct PlaneGroup {
    /// The size of all the scalars before the group.
    bytes_before: usize,
    pub planes: usize,
    pub scalar_bytes: usize,
}

impl PlaneGroup {
    /// Where a row of the group is among the planes of the whole property.
    pub fn place(self, planes: Planes, row: usize) -> StripPlace {
        let address = planes.after(self.bytes_before).address() + row * self.scalar_bytes;
        StripPlace { address, pitch: self.scalar_bytes * planes.stride }
    }
}

/// One end of a copy: some planes, from a row on.
#[derive(Clone, Copy)]
pub(super) struct PlanesAt {
    pub planes: Planes,
    pub row: usize,
}

pub(super) struct PlaneMemory {
    /// Only a tensor that has been lent to another library shares it.
    memory: Arc<Memory>,
    capacity: usize,
    info: PropertyInfo,
    scalars: Arc<[Scalar]>,
}

impl PlaneMemory {
    /// Planes on the device that have no rows.
    pub fn empty(device: &Arc<Device>, info: PropertyInfo) -> Self {
        let memory = Arc::new(Memory::empty(device, Side::Device));
        Self { memory, capacity: 0, info, scalars: info.scalar_types().into() }
    }

    /// Allocates other planes for the same property.
    pub fn allocate_like(&self, side: Side, capacity: usize) -> Result<Self> {
        let memory = Memory::new(self.device(), side, capacity, self.info.bytes)?;
        if self.info.has_bounded_list {
            // SAFETY: it is all of the new memory.
            unsafe { self.device().set_zero(side, memory.address(), capacity * self.info.bytes) }?;
        }
        Ok(Self { memory: Arc::new(memory), capacity, info: self.info, scalars: self.scalars.clone() })
    }

    pub fn device(&self) -> &Arc<Device> {
        self.memory.device()
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn scalars(&self) -> &Arc<[Scalar]> {
        &self.scalars
    }

    pub fn planes(&self) -> Planes {
        Planes::at(self.memory.address(), self.capacity)
    }

    pub fn at(&self, row: usize) -> PlanesAt {
        PlanesAt { planes: self.planes(), row }
    }

    pub fn groups(&self) -> impl Iterator<Item = PlaneGroup> {
        let mut bytes_before = 0;
        self.scalars.chunk_by(|a, b| a.bytes() == b.bytes()).map(move |scalars| {
            let group = PlaneGroup { bytes_before, planes: scalars.len(), scalar_bytes: scalars[0].bytes() };
            bytes_before += group.planes * group.scalar_bytes;
            group
        })
    }

    /// Each scalar, and the address that it has in a row.
    fn addresses(&self, row: usize) -> impl Iterator<Item = (Scalar, usize)> {
        let mut plane = self.memory.address();
        self.scalars.iter().map(move |&scalar| {
            let address = plane + row * scalar.bytes();
            plane += self.capacity * scalar.bytes();
            (scalar, address)
        })
    }

    /// Whether these planes can be that end of a copy that `device` makes.
    fn is_on(&self, side: Side, device: &Device) -> bool {
        match side {
            Side::Host => self.memory.side() == Side::Host || self.device().shares_memory_with_host(),
            Side::Device => self.memory.is_on(device),
        }
    }

    fn assert_host_has(&self, rows: usize) {
        assert!(self.is_on(Side::Host, self.device()) && rows <= self.capacity);
    }

    /// Starts to copy rows of other planes into these, from row `to` on.
    pub fn start_copy(&mut self, direction: CopyDirection, source: &Self, rows: Interval, to: usize) -> Result<()> {
        assert!(self.scalars == source.scalars);
        assert!(source.is_on(direction.from, self.device()) && self.is_on(direction.to, self.device()));
        assert!(rows.end <= source.capacity && to + rows.len() <= self.capacity);
        // SAFETY: both have those rows, and they are different allocations.
        unsafe { self.start_unchecked_copy(direction, source.at(rows.start), self.at(to), rows.len()) }
    }

    /// Starts to copy `count` rows between any planes of this property.
    ///
    /// # Safety
    /// As for `Device::copy`.
    pub unsafe fn start_unchecked_copy(
        &self,
        direction: CopyDirection,
        from: PlanesAt,
        to: PlanesAt,
        count: usize,
    ) -> Result<()> {
        for group in self.groups() {
            let strips = Strips {
                from: group.place(from.planes, from.row),
                to: group.place(to.planes, to.row),
                bytes: count * group.scalar_bytes,
                count: group.planes,
            };
            // SAFETY: the caller's promise.
            unsafe { self.device().copy(direction, strips) }?;
        }
        Ok(())
    }

    /// Gives these rows the value `zero()`.
    pub fn fill_zero(&mut self, rows: Interval) -> Result<()> {
        assert!(rows.end <= self.capacity);
        let side = self.memory.side();
        let mut zero = vec![0u8; self.info.bytes];
        let one_row = Planes::at(zero.as_mut_ptr().expose_provenance(), 1);
        // SAFETY: the vector has room for a row.
        unsafe { (self.info.store_zero)(one_row) };
        if rows.is_empty() || zero.iter().all(|&byte| byte == 0) {
            for (scalar, address) in self.addresses(rows.start) {
                // SAFETY: the planes have these rows, and are borrowed mutably.
                unsafe { self.device().set_zero(side, address, rows.len() * scalar.bytes()) }?;
            }
            return Ok(());
        }

        // An enum's first variant need not be 0. One row is written, and then the rows are doubled.
        let first = self.at(rows.start);
        let inward = CopyDirection::between(Side::Host, side);
        // SAFETY: both have a row, and the wait comes before the vector is dropped.
        let started = unsafe { self.start_unchecked_copy(inward, PlanesAt { planes: one_row, row: 0 }, first, 1) };
        let waited = self.device().wait();
        started?;
        waited?;
        let within = CopyDirection::between(side, side);
        let mut filled = 1;
        while filled < rows.len() {
            let count = filled.min(rows.len() - filled);
            // SAFETY: both ranges are among the rows, and the second starts after the first.
            unsafe { self.start_unchecked_copy(within, first, self.at(rows.start + filled), count) }?;
            filled += count;
        }
        Ok(())
    }

    /// Copies rows on the host to those from `to` on, which may overlap them.
    pub fn move_rows(&mut self, from: Interval, to: usize) {
        self.assert_host_has(from.end.max(to + from.len()));
        // SAFETY: the host has both ranges, and they are borrowed mutably.
        unsafe { self.copy_on_this_thread(from, self, to) }
    }

    /// Moves the first `len` rows to fresh pages, each of which is first touched by the thread whose kernels use it.
    pub fn spread_over_threads(&mut self, len: usize) -> Result<()> {
        assert!(self.device().is_addressable_by_host() && len <= self.capacity);
        let fresh = self.allocate_like(self.memory.side(), self.capacity)?;
        self.device().threads().divide(len, LIGHT, &|rows| {
            let to = rows.start;
            // SAFETY: the host can address these rows of both, and each task has its own.
            unsafe { self.copy_on_this_thread(rows, &fresh, to) }
        });
        *self = fresh;
        Ok(())
    }

    /// # Safety
    /// `target` must be planes of the same property. The host must be able to address the rows of both, and nothing else
    /// may be using them.
    unsafe fn copy_on_this_thread(&self, rows: Interval, target: &Self, to: usize) {
        for ((scalar, from), (_, to)) in self.addresses(rows.start).zip(target.addresses(to)) {
            let bytes = rows.len() * scalar.bytes();
            // SAFETY: the caller's promise.
            unsafe { with_exposed_provenance::<u8>(from).copy_to(with_exposed_provenance_mut(to), bytes) }
        }
    }

    /// The first `len` rows of each plane on the host.
    pub fn host_bytes(&self, len: usize) -> Vec<Plane<'_>> {
        self.assert_host_has(len);
        // SAFETY: the planes have those rows, which do not change while they are borrowed.
        let bytes = |scalar: Scalar, address| unsafe { &*slice_at(address, len * scalar.bytes()) };
        self.addresses(0).map(|(scalar, address)| Plane { scalar, bytes: bytes(scalar, address) }).collect()
    }

    pub fn host_bytes_mut(&mut self, len: usize) -> Vec<(Scalar, &mut [u8])> {
        self.assert_host_has(len);
        // SAFETY: the planes have those rows, they are borrowed mutably, and no two overlap.
        let bytes = |scalar: Scalar, address| unsafe { &mut *slice_at(address, len * scalar.bytes()) };
        self.addresses(0).map(|(scalar, address)| (scalar, bytes(scalar, address))).collect()
    }
}

#[cfg(feature = "dlpack")]
impl PlaneMemory {
    pub fn share(&self) -> Arc<Memory> {
        self.memory.clone()
    }

    /// Leaves the memory to those who share it, if any do, and goes on with a copy of all of it.
    pub fn stop_sharing(&mut self) -> Result<()> {
        if Arc::get_mut(&mut self.memory).is_some() {
            return Ok(());
        }
        let mut copy = Memory::new(self.device(), self.memory.side(), self.memory.bytes(), 1)?;
        copy.copy_from(&self.memory, self.memory.bytes())?;
        // The others may write the old memory from now on, on any stream.
        let waited = self.device().wait();
        self.memory = Arc::new(copy);
        waited
    }
}

/// The transfers of a property that is not flat. The host has plain values, and the device an *image* of them: these
/// planes, and a pool with the items of all lists. Both transfers wait.
impl PlaneMemory {
    /// Replaces these rows of the values with what the image holds.
    pub fn download_image(&self, pool: &Memory, values: &mut dyn Values, rows: Interval) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.assert_can_hold(values, rows.end);
        let mut image = HostImage::new(rows.end, self.info.bytes, pool);
        self.copy_image(Side::Host, &mut image)?;
        values.decode(rows, &image.plane_bytes, &image.pool);
        Ok(())
    }

    /// Replaces the image, and with it the pool, by one of all the values.
    pub fn upload_image(&mut self, pool: &mut Memory, values: &dyn Values) -> Result<()> {
        self.assert_can_hold(values, values.rows());
        // A fault that surfaced between the swap and the copy would leave planes that point into a freed pool.
        self.device().wait()?;
        let new_pool = Memory::new(self.device(), Side::Device, values.pool_bytes(), 1)?;
        let mut image = HostImage::new(values.rows(), self.info.bytes, &new_pool);
        values.encode(&mut image.plane_bytes, &mut image.pool);
        *pool = new_pool;
        self.copy_image(Side::Device, &mut image)
    }

    fn assert_can_hold(&self, values: &dyn Values, rows: usize) {
        let type_of = |values: &dyn Values| (values as &dyn Any).type_id();
        assert!((self.info.values)().is_some_and(|own| type_of(&*own) == type_of(values)));
        assert!(self.memory.side() == Side::Device && rows <= self.capacity);
    }

    fn copy_image(&self, to: Side, image: &mut HostImage) -> Result<()> {
        let direction = CopyDirection::to(to);
        let host_planes = PlanesAt { planes: image.planes(), row: 0 };
        let host_pool = image.pool.bytes.as_mut_ptr().expose_provenance();
        let device_pool = image.pool.device_address;
        let pool_bytes = image.pool.bytes.len();
        let start = |from, to, pool: Strips| {
            // SAFETY: the image has the size of the device's pool, and no more rows than the planes. The wait below comes
            // before its use.
            unsafe {
                self.start_unchecked_copy(direction, from, to, image.rows)?;
                self.device().copy(direction, pool)
            }
        };
        let started = match to {
            Side::Device => start(host_planes, self.at(0), Strips::one(host_pool, device_pool, pool_bytes)),
            Side::Host => start(self.at(0), host_planes, Strips::one(device_pool, host_pool, pool_bytes)),
        };
        self.device().wait()?;
        started
    }
}

/// The first rows of an image, on their way through the host.
struct HostImage {
    rows: usize,
    plane_bytes: Vec<u8>,
    pool: Pool,
}

impl HostImage {
    fn new(rows: usize, row_bytes: usize, device_pool: &Memory) -> Self {
        let pool = Pool { bytes: vec![0; device_pool.bytes()], device_address: device_pool.address() };
        Self { rows, plane_bytes: vec![0; rows * row_bytes], pool }
    }

    fn planes(&mut self) -> Planes {
        Planes::at(self.plane_bytes.as_mut_ptr().expose_provenance(), self.rows)
    }
}
