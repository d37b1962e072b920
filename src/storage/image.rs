//! The transfers of a property that is not flat: values on the host, and their image on the device.

use super::column::Column;
use super::interval::{Interval, without};
use crate::Result;
use crate::backend::{Memory, Route, Side, Strips};
use crate::kernel::aggregate::Planes;
use crate::kernel::nested::{Pool, Values};

impl Column {
    /// An image is made whole, so rows that are to stay as the device has them are fetched first.
    pub(super) fn transfer_values(&mut self, values: &mut dyn Values, to: Side, rows: Interval) -> Result<()> {
        if to == Side::Host {
            return self.download_values(values, rows);
        }
        if [Side::Host, Side::Device].iter().all(|&side| without(self.newer(side), &rows).is_empty()) {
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
            self.copy_planes(Route::to(to), from.0, into.0, rows)
                .and(self.device.copy(Route::to(to), Strips::one(from.1, into.1, pool.bytes.len())))
        };
        self.device.wait().and(started)
    }

    pub(super) fn download_values(&self, values: &mut dyn Values, rows: Interval) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut bytes = vec![0u8; rows.end * self.info.bytes];
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: rows.end };
        let mut pool = Pool { bytes: vec![0; self.pool.bytes()], device_address: self.pool.address() };
        self.copy_image(Side::Host, rows.end, planes, &mut pool)?;
        values.decode(rows, &bytes, &pool);
        Ok(())
    }

    /// Uploads the host's values, which must be current, with these after the last row.
    pub fn upload_with_ghosts(&mut self, ghosts: &dyn Values) -> Result<()> {
        let Some(mut all) = self.values.as_ref().map(|values| values.duplicate()) else { return Ok(()) };
        all.resize(self.len + ghosts.rows());
        all.copy_from(self.len, ghosts, 0..ghosts.rows());
        self.upload_values(&*all)
    }

    pub(super) fn upload_values(&mut self, values: &dyn Values) -> Result<()> {
        let rows = values.rows();
        assert!(rows <= self.capacity);
        // A fault that surfaced between the copy and the swap would leave planes that point into a freed pool.
        self.device.wait()?;
        let memory = Memory::new(&self.device, Side::Device, values.pool_bytes(), 1)?;
        let mut bytes = vec![0u8; rows * self.info.bytes];
        let mut pool = Pool { bytes: vec![0; memory.bytes()], device_address: memory.address() };
        values.encode(&mut bytes, &mut pool);
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: rows };
        self.pool = memory;
        self.copy_image(Side::Device, rows, planes, &mut pool)
    }
}
