//! A sort by several keys, from the one that matters least.

#![allow(unsafe_code)]

use super::Sort;
use crate::backend::Device;
use crate::error::Result;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::kernel;
use std::sync::Arc;

#[kernel(index)]
fn key_in_order<K: IndexKernel<Output = u64>>(place: usize, key_of: &K, order: &View<u32>) -> u64 {
    key_of.call(order.at(place) as usize)
}

#[kernel(index)]
fn row_after_both(place: usize, first: &View<u32>, second: &View<u32>) -> u32 {
    first.at(second.at(place) as usize)
}

pub(crate) struct SortByKeys {
    last: Sort,
    /// The order after all keys so far, if there have been several.
    combined: Distinct,
    spare: Buffer<u32>,
    has_several: bool,
}

impl SortByKeys {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            last: Sort::new(device),
            combined: Distinct::new(device),
            spare: Buffer::new(device),
            has_several: false,
        }
    }

    /// The row at each place.
    pub fn order(&self) -> &Distinct {
        if self.has_several { &self.combined } else { self.last.order() }
    }

    /// The last key at each place.
    pub fn keys(&self) -> &Buffer<u64> {
        self.last.keys()
    }

    /// Sorts the rows `0..count`.
    pub fn begin<K: IndexKernel<Output = u64>>(&mut self, count: usize, key_of: Kernel<'_, K>) -> Result<()> {
        self.has_several = false;
        self.last.sort(count, key_of)
    }

    /// Sorts the same rows by another key. Those that agree in it keep their order.
    pub fn sort_again<K: IndexKernel<Output = u64>>(&mut self, key_of: Kernel<'_, K>) -> Result<()> {
        let count = self.order().len();
        assert!(self.order().is_below(count));
        if !self.has_several {
            self.last.trade_order(&mut self.combined);
            self.has_several = true;
        }
        self.last.sort(count, key_in_order(&key_of.body, &self.combined.view()).labelled(key_of.label))?;
        self.spare.target(count)?.fill(row_after_both(&self.combined.view(), &self.last.order().view()))?;
        std::mem::swap(self.combined.open(), &mut self.spare);
        // SAFETY: two permutations of `0..count` make a third.
        unsafe { self.combined.close(count) };
        Ok(())
    }
}
