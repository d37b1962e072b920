//! A counting sort into small buckets, with each bucket in the order of an id.

use super::Scan;
use crate::backend::Device;
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::kernel::view::check_index;
use crate::storage::{Buffer, Distinct};
use crate::{IndexKernel, Kernel, Max, Result, View, kernel};
use std::sync::Arc;

/// Ordering a bucket takes the square of its size.
const LARGEST_BUCKET: u32 = 1 << 15;

#[kernel(index)]
unsafe fn bin_count<K: IndexKernel<Output = u32>>(
    row: usize,
    bucket_of: &K,
    buckets: usize,
    places: Raw<[u32; 2]>,
    counts: Raw<u32>,
) -> Max<u32> {
    let bucket = bucket_of.call(row);
    check_index(bucket as usize, buckets);
    let arrival = counts.increment(bucket as usize);
    places.set(row, [bucket, arrival]);
    Max(arrival)
}

#[kernel(index)]
unsafe fn bin_scatter(
    row: usize,
    places: Raw<[u32; 2]>,
    starts: Raw<u32>,
    ids: &View<u64>,
    unordered: Raw<(u64, u32)>,
) {
    let [bucket, arrival] = places.get(row);
    unordered.set((starts.get(bucket as usize) + arrival) as usize, (ids.at(row), row as u32));
}

#[kernel(index)]
unsafe fn bin_order(
    place: usize,
    places: Raw<[u32; 2]>,
    starts: Raw<u32>,
    unordered: Raw<(u64, u32)>,
    order: Raw<u32>,
) {
    let (id, row) = unordered.get(place);
    let bucket = places.get(row as usize)[0] as usize;
    let mut rank = starts.get(bucket) as usize;
    for other in rank..starts.get(bucket + 1) as usize {
        let (other_id, other_row) = unordered.get(other);
        rank += ((other_id < id) | (other_id == id) & (other_row < row)) as usize;
    }
    order.set(rank, row);
}

pub(crate) struct Binning {
    starts: Buffer<u32>,
    order: Distinct,
    places: Buffer<[u32; 2]>,
    unordered: Buffer<(u64, u32)>,
    scan: Scan,
}

impl Binning {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            starts: Buffer::new(device),
            order: Distinct::new(device),
            places: Buffer::new(device),
            unordered: Buffer::new(device),
            scan: Scan::new(device),
        }
    }

    /// Where each bucket starts in `order`, and then where the last ends.
    pub fn starts(&self) -> &Buffer<u32> {
        &self.starts
    }

    pub fn order(&self) -> &Distinct {
        &self.order
    }

    /// Sorts `0..rows`.
    pub fn sort<K>(&mut self, rows: usize, buckets: usize, bucket_of: Kernel<'_, K>, ids: &View<u64>) -> Result<()>
    where
        K: IndexKernel<Output = u32>,
    {
        assert!(rows <= ids.len().min(u32::MAX as usize));
        let (order, unordered) = (self.order.open().reserve(rows)?, self.unordered.reserve(rows)?);
        let (starts, places) = (self.starts.zeroed(buckets + 1)?, self.places.reserve(rows)?);
        let device = &self.starts.device;
        // SAFETY: the counts give each row a place of its own, and the strict order within a bucket gives it another.
        unsafe {
            let Max(last) = device.run(rows, bin_count(&bucket_of.body, buckets, places, starts))?;
            require!(
                last < LARGEST_BUCKET,
                "{} particles lie within one cutoff, over the limit of {LARGEST_BUCKET}",
                last + 1
            );
            self.scan.exclusive(starts, buckets + 1)?;
            device.run(rows, bin_scatter(places, starts, ids, unordered))?;
            device.run(rows, bin_order(places, starts, unordered, order))?;
            self.order.close(rows);
        }
        Ok(())
    }
}
