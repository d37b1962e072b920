//! The host's planes of a flat column as bytes, for files.

use super::column::Column;
use crate::backend::Side;
use crate::kernel::scalar::Scalar;
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};

/// The values of one scalar in all rows.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    pub scalar: Scalar,
    pub bytes: &'a [u8],
}

impl Column {
    fn host_slices(&self) -> impl Iterator<Item = (Scalar, *mut [u8])> {
        assert!(self.values.is_none() && self.is_current(Side::Host), "the caller has read or written the column");
        self.scalars.iter().copied().zip(self.addresses(self.flat_host_planes(), 0)).map(|(scalar, (address, size))| {
            let first = if self.len == 0 { std::ptr::dangling_mut() } else { with_exposed_provenance_mut(address) };
            (scalar, slice_from_raw_parts_mut(first, self.len * size))
        })
    }

    /// After `Table::read` on the host.
    pub fn host_bytes(&self) -> Vec<Plane<'_>> {
        // SAFETY: the planes are current on the host, and unchanged while the column is borrowed.
        self.host_slices().map(|(scalar, bytes)| Plane { scalar, bytes: unsafe { &*bytes } }).collect()
    }

    /// After `Table::resize` and `Table::write_on_host`. A `bool` must be left 0 or 1.
    pub fn host_bytes_mut(&mut self) -> Vec<(Scalar, &mut [u8])> {
        // SAFETY: as above, and no two planes overlap.
        self.host_slices().map(|(scalar, bytes)| (scalar, unsafe { &mut *bytes })).collect()
    }
}
