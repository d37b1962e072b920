//! How the memory of a Verlet list is shared out among its slices.
//!
//! Each slice gets the same room, so that a build need not count first. Where a few particles have far more neighbours
//! than the rest, their slices *spill*: they get what they need after all the others, and only they are listed again.

#![allow(unsafe_code)]

use super::verlet::RawList;
use crate::backend::{Device, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::Max;
use crate::parallel::Scan;
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// What an attempt has found: the most quads of any particle, those of all together, and whether any lacked room.
pub(super) type Counted = (Max<u32>, u64, bool);

/// Which particles a launch lists, and the room that they have.
#[derive(Clone, Copy, Data)]
pub(super) struct Attempt {
    /// It takes every so manyth row.
    pub stride: usize,
    /// The quads of each particle whose slice has not spilt. With 0, an attempt only counts.
    pub quads: u32,
    /// Where the first slice that has spilt starts.
    pub first_spill: u64,
    pub takes_only_spills: bool,
}

impl Attempt {
    pub fn equal(quads: u32) -> Self {
        Self { stride: 1, quads, first_spill: u64::MAX, takes_only_spills: false }
    }
}

#[helper]
impl Attempt {
    pub fn row(&self, call: usize) -> usize {
        call * self.stride
    }

    unsafe fn has_spilt(&self, list: &RawList, row: usize) -> bool {
        list.starts.get(row >> list.slice_bits) >= self.first_spill
    }

    pub unsafe fn skips(&self, list: &RawList, row: usize) -> bool {
        self.takes_only_spills && !self.has_spilt(list, row)
    }

    /// The quads that a particle has room for.
    pub unsafe fn room(&self, list: &RawList, row: usize) -> u32 {
        if self.has_spilt(list, row) { list.counts.get(row).div_ceil(4) } else { self.quads }
    }
}

#[kernel(index)]
unsafe fn equal_room(slice: usize, quads: u32, starts: Raw<u64>) {
    starts.set(slice, slice as u64 * quads as u64);
}

/// The room that a slice needs if it spills from so many quads, or else 0.
#[helper]
unsafe fn spill_of(list: &RawList, slice: usize, quads: u32) -> u64 {
    let mut needed = 0;
    for row in slice << list.slice_bits..(list.rows as usize).min((slice + 1) << list.slice_bits) {
        needed = list.counts.get(row).div_ceil(4).max(needed);
    }
    if needed > quads { needed as u64 } else { 0 }
}

#[kernel(index)]
unsafe fn store_spill(slice: usize, list: RawList, quads: u32) -> u64 {
    let spill = spill_of(&list, slice, quads);
    list.starts.set(slice, spill);
    spill
}

/// Comes after a scan of the spills.
#[kernel(index)]
unsafe fn place_slice(slice: usize, list: RawList, attempt: Attempt) {
    let has_spilt = spill_of(&list, slice, attempt.quads) > 0;
    let start =
        if has_spilt { attempt.first_spill + list.starts.get(slice) } else { slice as u64 * attempt.quads as u64 };
    list.starts.set(slice, start);
}

pub(super) struct Room {
    /// Where each slice starts, in quads for one particle.
    pub starts: Buffer<u64>,
    /// The quads that `starts` hand out to each particle, if none has more.
    equal_quads: Option<u32>,
    scan: Scan,
}

impl Room {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { starts: Buffer::new(device), equal_quads: None, scan: Scan::new(device) }
    }

    /// Gives each of so many slices the same room, and returns that of all.
    pub fn share_equally(&mut self, slices: usize, quads: u32) -> Result<u64> {
        if self.equal_quads != Some(quads) || self.starts.len() != slices {
            self.equal_quads = None;
            let starts = self.starts.reserve(slices)?;
            // SAFETY: there is a start for each call.
            self.starts.device.run(slices, unsafe { equal_room(quads, starts) })?;
            self.equal_quads = Some(quads);
        }
        Ok(slices as u64 * u64::from(quads))
    }

    /// Lets the slices spill that need more than so many quads. Returns the attempt that fills the list, and the room of all.
    ///
    /// # Safety
    /// The list must have a count for each of its rows.
    pub unsafe fn share_with_spills(&mut self, list: RawList, quads: u32) -> Result<(Attempt, u64)> {
        let slices = (list.rows as usize).div_ceil(1 << list.slice_bits);
        self.equal_quads = None;
        let list = RawList { starts: self.starts.reserve(slices)?, ..list };
        let attempt = Attempt { first_spill: slices as u64 * u64::from(quads), ..Attempt::equal(quads) };
        let device = &self.starts.device;
        // SAFETY: the caller's promise, and each call has a start of its own.
        unsafe {
            let spills = device.run(Work::heavy(slices), store_spill(list, quads))?;
            self.scan.exclusive(list.starts, slices)?;
            device.run(Work::heavy(slices), place_slice(list, attempt))?;
            Ok((attempt, attempt.first_spill + spills))
        }
    }
}
