//! Compaction: lists of the indices at which a test holds.
//!
//! Each group of indices counts those that pass. A scan of the counts tells each group where in the list to write them.

#![allow(unsafe_code)]

use super::Scan;
use crate::backend::{Device, Work};
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Buffer, Distinct, Readout};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;

/// The indices that one call of a compaction tests. More would make a GPU's reads less regular.
const GROUP: usize = 8;

/// Keeps a bit for each index of a group, and the number of bits that are set.
#[kernel(index)]
unsafe fn select_flags<K: IndexKernel<Output = bool>>(
    group: usize,
    count: usize,
    test: &K,
    flags: Raw<u8>,
    counts: Raw<u32>,
) -> usize {
    let mut bits = 0u32;
    for k in 0..GROUP {
        let index = group * GROUP + k;
        if index < count {
            bits |= (test.call(index) as u32) << k;
        }
    }
    flags.set(group, bits as u8);
    counts.set(group, bits.count_ones());
    bits.count_ones() as usize
}

/// The indices that each list of a selection is chosen from.
pub(crate) enum Among<'a> {
    Below(usize),
    Listed(&'a Buffer<u32>),
}

/// The same as kernels see it.
#[derive(Clone, Copy, Data)]
struct Candidates {
    /// Null if each candidate is its own index.
    indices: Raw<u32>,
    count: usize,
    /// The groups that they fill.
    groups: u32,
}

impl Candidates {
    fn new(indices: Raw<u32>, count: usize, lists: usize) -> Result<Self> {
        let all = count.next_multiple_of(if lists > 1 { GROUP } else { 1 }).saturating_mul(lists);
        require!(all <= u32::MAX as usize, "cannot select among {all} elements: the limit on one rank is {}", u32::MAX);
        Ok(Self { indices, count, groups: count.div_ceil(GROUP) as u32 })
    }
}

#[helper]
impl Candidates {
    /// The first of a group, which counts on from list to list.
    fn first_of(&self, group: usize) -> usize {
        (group as u32 % self.groups) as usize * GROUP
    }

    unsafe fn index(&self, candidate: usize) -> u32 {
        if self.indices.is_null() { candidate as u32 } else { self.indices.get(candidate) }
    }
}

/// Does what `select_flags` does, for several lists. Neighbouring calls take the same candidates, and so share their loads.
#[kernel(index)]
unsafe fn flag_for_lists<K: IndexKernel<[usize; 2], Output = bool>>(
    call: usize,
    lists: u32,
    candidates: Candidates,
    test: &K,
    flags: Raw<u8>,
    counts: Raw<u32>,
) {
    let list = (call as u32 % lists) as usize;
    let group_in_list = (call as u32 / lists) as usize;
    let mut bits = 0u32;
    for k in 0..GROUP {
        let candidate = group_in_list * GROUP + k;
        if candidate < candidates.count {
            bits |= (test.call([list, candidates.index(candidate) as usize]) as u32) << k;
        }
    }
    let group = list * candidates.groups as usize + group_in_list;
    flags.set(group, bits as u8);
    counts.set(group, bits.count_ones());
    if call == 0 {
        // The scan leaves the total here.
        counts.set(lists as usize * candidates.groups as usize, 0);
    }
}

#[kernel(index)]
unsafe fn list_start(list: usize, groups_per_list: usize, starts: Raw<u32>) -> u64 {
    starts.get(list * groups_per_list) as u64
}

#[kernel(index)]
unsafe fn select_indices(group: usize, candidates: Candidates, flags: Raw<u8>, starts: Raw<u32>, indices: Raw<u32>) {
    let mut bits = flags.get(group);
    let mut next = starts.get(group) as usize;
    while bits != 0 {
        indices.set(next, candidates.index(candidates.first_of(group) + bits.trailing_zeros() as usize));
        bits &= bits - 1;
        next += 1;
    }
}

/// The memory that a compaction works in.
pub(crate) struct Selection {
    flags: Buffer<u8>,
    counts: Buffer<u32>,
    scan: Scan,
    list_starts: Readout,
}

impl Selection {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            flags: Buffer::new(device),
            counts: Buffer::new(device),
            scan: Scan::new(device),
            list_starts: Readout::new(device),
        }
    }

    /// Calls `test` once for each of `0..count`, lists those that pass in ascending order, and returns how many they are.
    pub fn select<K: IndexKernel<Output = bool>>(
        &mut self,
        count: usize,
        test: Kernel<'_, K>,
        indices: &mut Distinct,
    ) -> Result<usize> {
        let candidates = Candidates::new(Raw::null(), count, 1)?;
        let groups = candidates.groups as usize;
        let flags = self.flags.reserve(groups)?;
        let counts = self.counts.reserve(groups)?;
        let device = &self.flags.device;
        // SAFETY: each call has its own row of `flags` and of `counts`.
        let flag = unsafe { select_flags(count, &test.body, flags, counts) };
        let selected = device.run(Work::heavy(groups), flag.labelled(test.label))?;

        // Launches without calls cost next to nothing, but have their kernels compiled.
        let groups = if selected == 0 { 0 } else { groups };
        // SAFETY: after the scan each call has its own part of the list, whose indices ascend.
        unsafe {
            self.scan.exclusive(counts, groups)?;
            let list = indices.open().reserve(selected)?;
            device.run(groups, select_indices(candidates, flags, counts, list))?;
            indices.close(count);
        }
        Ok(selected)
    }

    /// Makes several lists, one after the other in `indices`, and returns their lengths. `test` takes the number of a list,
    /// and an index from `among`. It waits for the device only once.
    pub fn select_lists<K: IndexKernel<[usize; 2], Output = bool>>(
        &mut self,
        lists: usize,
        among: Among<'_>,
        test: Kernel<'_, K>,
        indices: &mut Buffer<u32>,
    ) -> Result<Vec<u32>> {
        if lists == 0 {
            return indices.reserve(0).map(|_| Vec::new());
        }
        let candidates = match among {
            Among::Below(end) => Candidates::new(Raw::null(), end, lists)?,
            Among::Listed(listed) => Candidates::new(listed.raw(), listed.len(), lists)?,
        };
        // Kernels divide by this.
        let candidates = Candidates { groups: candidates.groups.max(1), ..candidates };
        let groups = lists * candidates.groups as usize;
        let flags = self.flags.reserve(groups)?;
        let counts = self.counts.reserve(groups + 1)?;
        let device = &self.flags.device;
        // SAFETY: each call has its own row of `flags` and of `counts`, and the last list ends at the last of those.
        unsafe {
            let flag = flag_for_lists(lists as u32, candidates, &test.body, flags, counts);
            device.run(Work::heavy(groups), flag.labelled(test.label))?;
            self.scan.exclusive(counts, groups + 1)?;
            self.list_starts.target(lists + 1)?.fill(list_start(candidates.groups as usize, counts))?;
        }
        device.wait()?;
        let start = |list: usize| self.list_starts.get(list) as u32;
        let selected = indices.reserve(start(lists) as usize)?;
        // SAFETY: after the scan each call has its own part of the lists.
        device.run(groups, unsafe { select_indices(candidates, flags, counts, selected) })?;
        Ok((0..lists).map(|list| start(list + 1) - start(list)).collect())
    }
}
