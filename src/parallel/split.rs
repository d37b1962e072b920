//! The rows of a loop in two parts: those that need nothing from other ranks, and those that must wait for messages.
//!
//! Rows go to a part in whole groups, so that calls which run in step still read neighbouring addresses.

#![allow(unsafe_code)]

use super::Scan;
use crate::backend::{Device, Launches};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Atomic, Buffer, Readout, View};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// Which rows a launch is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    All,
    Interior,
    Border,
}

/// The rows of a part, as kernels see them.
#[derive(Clone, Copy, Data)]
pub(crate) struct PartRows {
    /// Null for all rows.
    groups: Raw<u32>,
    first_group: u32,
    /// A group has `1 << bits` rows.
    bits: u32,
    rows: usize,
    /// How many calls a launch needs.
    pub calls: usize,
}

impl PartRows {
    pub fn all(rows: usize) -> Self {
        Self { groups: Raw::null(), first_group: 0, bits: 0, rows, calls: rows }
    }
}

#[helper]
impl PartRows {
    /// The row of a call. The last group may have calls that lack one.
    pub unsafe fn row(&self, call: usize) -> Option<usize> {
        if self.groups.is_null() {
            return Some(call);
        }
        let group = self.groups.get(self.first_group as usize + (call >> self.bits)) as usize;
        let row = group << self.bits | call & ((1 << self.bits) - 1);
        if row < self.rows { Some(row) } else { None }
    }
}

#[kernel(index)]
fn mark_group<K: IndexKernel<Output = bool>>(item: usize, is_border: &K, items_bits: u32, marks: &Atomic<u32>) {
    if is_border.call(item) {
        marks.swap(item >> items_bits, 1);
    }
}

/// `borders_before` has a last entry for all groups.
#[kernel(index)]
unsafe fn place_group(group: usize, borders_before: &View<u32>, groups: Raw<u32>, readout: Raw<u64>) {
    let count = borders_before.len() - 1;
    let in_interior = count - borders_before.at(count) as usize;
    let before = borders_before.at(group) as usize;
    let is_border = borders_before.at(group + 1) as usize > before;
    groups.set(if is_border { in_interior + before } else { group - before }, group as u32);
    if group == 0 {
        readout.set(0, in_interior as u64);
    }
}

pub(crate) struct Split {
    /// Those of the interior, and then those of the border. Each ascend.
    groups: Buffer<u32>,
    marks: Buffer<u32>,
    scan: Scan,
    /// The number of groups in the interior, once the launches that count them have ended.
    readout: Readout,
    launches: Launches,
    bits: u32,
    /// `None` while there is no split.
    rows: Option<usize>,
}

/// What is tested to split some rows: so many items, of which `1 << bits` stand for each group.
#[derive(Clone, Copy)]
pub(crate) struct Items {
    pub count: usize,
    pub bits: u32,
}

impl Split {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            groups: Buffer::new(device),
            marks: Buffer::new(device),
            scan: Scan::new(device),
            readout: Readout::new(device),
            launches: 0..0,
            bits: 0,
            rows: None,
        }
    }

    pub fn is_made(&self) -> bool {
        self.rows.is_some()
    }

    pub fn forget(&mut self) {
        self.rows = None;
    }

    /// Splits rows in groups of as many as run in step. A group is border if any of its rows is. It does not wait.
    pub fn make<K: IndexKernel<Output = bool>>(&mut self, rows: usize, is_border: Kernel<'_, K>) -> Result<()> {
        let bits = self.groups.device.lanes().ilog2();
        self.make_in_groups(rows, bits, Items { count: rows, bits }, is_border)
    }

    /// Does a `make` with groups of `1 << bits` rows, for which the kernel tests some items.
    pub fn make_in_groups<K>(&mut self, rows: usize, bits: u32, items: Items, is_border: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = bool>,
    {
        let device = self.groups.device.clone();
        let first_launch = device.faults.now();
        let count = rows.div_ceil(1 << bits);
        assert!(items.count.div_ceil(1 << items.bits) == count);
        self.rows = None;
        device.run(items.count, mark_group(&is_border.body, items.bits, &*self.marks.atomic_zeros(count + 1)?))?;
        let groups = self.groups.reserve(count)?;
        let readout = self.readout.reserve(1)?;
        // SAFETY: there is a mark for each group and one more. Each is 0 or 1, so their sums give each group its own place.
        unsafe {
            self.scan.exclusive(self.marks.raw(), count + 1)?;
            device.run(count, place_group(&self.marks.view(), groups, readout))?;
        }
        self.launches = first_launch..device.faults.now();
        self.bits = bits;
        self.rows = Some(rows);
        Ok(())
    }

    /// The rows of a part, among so many. Unless that is all of them, the split must have been made for as many.
    pub fn rows_of(&self, part: Part, rows: usize) -> Result<PartRows> {
        if part == Part::All {
            return Ok(PartRows::all(rows));
        }
        assert!(self.rows == Some(rows));
        let device = &self.groups.device;
        if device.queues_launches() && !device.faults.has_settled(&self.launches) {
            device.wait()?;
        }
        let in_interior = if rows == 0 { 0 } else { self.readout.get(0) as usize };
        let groups = if part == Part::Interior { 0..in_interior } else { in_interior..self.groups.len() };
        let Self { bits, .. } = *self;
        Ok(PartRows {
            groups: self.groups.raw(),
            first_group: groups.start as u32,
            bits,
            rows,
            calls: groups.len() << bits,
        })
    }
}
