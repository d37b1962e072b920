//! Takes some pairs out of a list that has been built, so that no loop over it pays for them.

#![allow(unsafe_code)]

use super::Reach;
use super::cell_list::Members;
use super::verlet::{RawList, VerletList};
use crate::backend::{Device, Work};
use crate::domain::{Geometry, lift};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::{Real, VecN};
use crate::storage::{Buffer, Table, View};
use corpuscle_macros::{helper, kernel};
use std::sync::Arc;

/// For each row, the ids of the particles that are not to be its neighbours.
pub(crate) struct ExcludedIds {
    /// Where each row's start, and then where the last end.
    pub starts: Buffer<u32>,
    pub ids: Buffer<u64>,
}

impl ExcludedIds {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { starts: Buffer::new(device), ids: Buffer::new(device) }
    }
}

/// Whether no other periodic image of a neighbour is nearer. In a small box, a molecule still meets its own images.
#[helper]
fn is_nearest_image<R: Real, const D: usize>(
    row: usize,
    other: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
) -> bool {
    let image = if other < owned { [0; 3] } else { ghost_images.at(other - owned) };
    let nearest = geometry.nearest_image(lift(positions.at(row)) - lift(positions.at(other)));
    (image[0] == nearest[0]) & (image[1] == nearest[1]) & (image[2] == nearest[2])
}

/// It goes from the last entry to the first, and fills each hole with the last entry that is left. Unless the box
/// `is_narrow`, a particle is in a list only once.
#[kernel(index)]
unsafe fn leave_out<R: Real, const D: usize>(
    row: usize,
    list: RawList,
    starts: &View<u32>,
    excluded: &View<u64>,
    ids: Raw<u64>,
    is_narrow: bool,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    ghost_images: &View<[i32; 3]>,
) {
    let first = starts.at(row) as usize;
    let end = starts.at(row + 1) as usize;
    let own_id = ids.get(row);
    let mut lowest = u64::MAX;
    let mut highest = 0;
    let mut partners = 0;
    for k in first..end {
        lowest = lowest.min(excluded.at(k));
        highest = highest.max(excluded.at(k));
        partners += (excluded.at(k) != own_id) as u32;
    }

    let first_quad = list.first_quad(row);
    let listed = list.counts.get(row);
    let mut count = listed;
    let mut quad = listed.div_ceil(4) as usize;
    while quad > 0 && listed - count < partners {
        quad -= 1;
        let others = list.entries.streamed_quad(list.quad(first_quad, quad));
        let mut suspects = 0_u32;
        for lane in 0..4 {
            let is_in_range = ids.get(others[lane] as usize) - lowest <= highest - lowest;
            suspects |= ((is_in_range & (4 * quad + lane < listed as usize)) as u32) << lane;
        }
        while suspects != 0 {
            let lane = (31 - suspects.leading_zeros()) as usize;
            suspects ^= 1 << lane;
            let other = others[lane] as usize;
            let id = ids.get(other);
            if (first..end).any(|k| excluded.at(k) == id)
                && (!is_narrow || is_nearest_image(row, other, geometry, positions, list.rows as usize, ghost_images))
            {
                count -= 1;
                let last = list.entries.get(list.slot(first_quad, count as usize));
                list.entries.set(list.slot(first_quad, 4 * quad + lane), last);
            }
        }
    }
    if count > 0 && count < listed {
        list.pad(first_quad, count as usize, list.entries.get(list.slot(first_quad, count as usize - 1)));
    }
    list.counts.set(row, count);
}

impl VerletList {
    /// Thins out a list of one set that has just been built, in which no pair is farther apart than `distance`.
    pub fn leave_out<R: Real, const D: usize>(
        &mut self,
        excluded: &ExcludedIds,
        set: &Members<'_, R, D>,
        table: &Table,
        id_column: usize,
        distance: f64,
    ) -> Result<()> {
        assert!(self.fits(set.owned, table.capacity()) && excluded.starts.len() == set.owned + 1);
        let Members { geometry, positions, ghost_images, .. } = *set;
        let ids = table.raw(id_column);
        let covered = Reach::new::<R>(geometry, distance).covered;
        let is_narrow = (0..D).any(|axis| geometry.periodic[axis] && geometry.heights[axis] <= 2.1 * covered);
        let starts = excluded.starts.view();
        let partners = excluded.ids.view();
        // SAFETY: the list is complete for the rows of this table, and each call changes only the entries of its own.
        let kernel =
            unsafe { leave_out(self.raw(), &starts, &partners, ids, is_narrow, geometry, positions, ghost_images) };
        self.device.run(Work::heavy(set.owned), kernel)
    }
}
