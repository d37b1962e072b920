//! Compaction: the indices at which a predicate holds, in order.

use super::Scan;
use crate::backend::{Device, Work};
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::storage::{Buffer, Distinct};
use crate::{IndexKernel, Kernel, Number, Result, View, helper, kernel};
use std::sync::Arc;

/// The indices that one call tests. More would make a GPU's reads less regular.
const GROUP: usize = 8;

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

#[kernel(index)]
unsafe fn select_indices(group: usize, flags: Raw<u8>, starts: Raw<u32>, indices: Raw<u32>) {
    let (mut bits, mut next) = (flags.get(group), starts.get(group) as usize);
    while bits != 0 {
        indices.set(next, (group * GROUP) as u32 + bits.trailing_zeros());
        bits &= bits - 1;
        next += 1;
    }
}

/// The number of values below `value`. They ascend, and are unsigned.
#[helper]
pub(crate) fn lower_bound<T: Number>(values: &View<T>, value: u64) -> usize {
    let (mut low, mut high) = (0, values.len());
    while low < high {
        let middle = (low + high) / 2;
        if values.at(middle).sort_key() < value {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// The memory that a compaction works in.
pub(crate) struct Selection {
    flags: Buffer<u8>,
    counts: Buffer<u32>,
    scan: Scan,
}

impl Selection {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { flags: Buffer::new(device), counts: Buffer::new(device), scan: Scan::new(device) }
    }

    /// Calls `test` once for each of `0..count`, fills `indices`, and returns how many there are.
    pub fn select<K: IndexKernel<Output = bool>>(
        &mut self,
        count: usize,
        test: Kernel<'_, K>,
        indices: &mut Distinct,
    ) -> Result<usize> {
        require!(
            count <= u32::MAX as usize,
            "cannot select among {count} elements: the limit on one rank is {}",
            u32::MAX
        );
        let groups = count.div_ceil(GROUP);
        let (flags, counts) = (self.flags.reserve(groups)?, self.counts.reserve(groups)?);
        let device = &self.flags.device;
        // SAFETY: each call has its own row of `flags` and `counts`, and after the scan its own run of `indices`, which ascend.
        unsafe {
            let selected =
                device.run(Work::heavy(groups), select_flags(count, &test.body, flags, counts).labelled(test.label))?;
            let groups = if selected == 0 { 0 } else { groups };
            self.scan.exclusive(counts, groups)?;
            device.run(groups, select_indices(flags, counts, indices.open().reserve(selected)?))?;
            indices.close(count);
            Ok(selected)
        }
    }
}
