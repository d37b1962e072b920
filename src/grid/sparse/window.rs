//! A sparse grid as the source of a change of resolution.
//!
//! Each rank sends its blocks to those whose points might read them, whether or not they have any there. A kernel then finds
//! a point's block by its key, among the rank's own and the copies.

#![allow(unsafe_code)]

use super::field::SparseField;
use crate::comm::Message;
use crate::domain::UNIT;
use crate::error::Result;
use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::columns::properties_of;
use crate::grid::extent::{indices, overlap};
use crate::grid::mesh::AxisKind;
use crate::grid::resolution::{Destination, OPERATION, Reading, Sampler, resample};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::raw::{Raw, Rows};
use crate::math::Real;
use crate::parallel::lower_bound;
use crate::routing::{Plan, Segment, Traffic};
use crate::storage::{Buffer, Table, View};
use corpuscle_macros::{Data, helper};
use std::collections::{BTreeMap, BTreeSet};

/// It marks a slot among the copies.
const COPIED: u64 = 1 << 32;
/// The key of no block.
const NO_KEY: u64 = u64::MAX - 1;

pub(super) struct BlockWindow {
    plan: Plan,
    copies: Table,
    /// Those of the rank's own blocks and of the copies, ascending, and the slot of each.
    pub keys: Vec<u64>,
    keys_on_device: Buffer<u64>,
    slots: Buffer<u64>,
}

/// One plane of the blocks in a window.
#[derive(Data)]
pub(super) struct InBlocks<T: Aggregate, const D: usize> {
    blocks: Blocks<D>,
    wraps: [bool; D],
    mirrors: [bool; D],
    keys: Raw<u64>,
    count: usize,
    slots: Raw<u64>,
    own: Raw<T>,
    copies: Raw<T>,
}

#[helper]
impl<T: Aggregate, const D: usize> InBlocks<T, D> {
    /// The hint has the last key, and its slot.
    unsafe fn get(&self, mut index: [i64; D], hint: &mut [u64; 2]) -> T {
        for axis in 0..D {
            let len = self.blocks.frame.shape[axis];
            if self.wraps[axis] {
                index[axis] += if index[axis] < 0 { len } else { -len * (index[axis] >= len) as i64 };
            } else if self.mirrors[axis] {
                index[axis] = index[axis].max(0).min(len - 1);
            }
        }
        let key = if self.blocks.frame.contains(index) { self.blocks.key(index) } else { NO_KEY };
        if key != hint[0] {
            let keys = View::<u64>::of_list(Rows::<u64>::within(self.keys.planes), self.count, self.count);
            let place = lower_bound(&keys, key);
            let is_there = place < self.count && keys.at(place) == key;
            // The first slot of the rank's own has the background.
            *hint = [key, if is_there { self.slots.get(place) } else { 0 }];
        }
        let row = Blocks::<D>::row((hint[1] % COPIED) as usize, index);
        if hint[1] >= COPIED { self.copies.get(row) } else { self.own.get(row) }
    }
}

#[helper]
impl<S: Real, const D: usize> Sampler<D> for InBlocks<S, D> {
    unsafe fn sample(&self, index: [i64; D], hint: &mut [u64; 2]) -> f64 {
        self.get(index, hint).to_f64()
    }
}

/// It is 1 where there is a point.
#[helper]
impl<const D: usize> Sampler<D> for InBlocks<bool, D> {
    unsafe fn sample(&self, index: [i64; D], hint: &mut [u64; 2]) -> f64 {
        if self.get(index, hint) { 1.0 } else { 0.0 }
    }
}

impl<const D: usize> SparseField<D> {
    /// The places among the rank's own blocks of those that each other rank might read.
    fn readers_of_blocks(&self, reading: &Reading<'_, D>) -> BTreeMap<usize, BTreeSet<usize>> {
        let periodic = self.mesh.domain.periodic_axes();
        let images = std::array::from_fn(|axis| if periodic.get(axis) == Some(&true) { -1..2 } else { 0..1 });
        // A point of a sparse destination belongs to the owner of its block's corner.
        let spacings = if reading.is_sparse { SIDE + 1 } else { 1 };
        let reach = std::array::from_fn(|axis| match axis < D {
            true => {
                2 * UNIT / self.mesh.intervals(axis) as i64 + spacings * UNIT / reading.mesh.intervals(axis) as i64 + 2
            }
            false => 0,
        });
        let mut readers = BTreeMap::<_, BTreeSet<_>>::new();
        for (place, &key) in self.store.keys.iter().enumerate() {
            let region = self.mesh.region_of(&overlap(&self.blocks.extent(key), &self.mesh.extent())).grown(reach);
            for image in indices::<3>(&images) {
                reading.decomposition.visit_overlaps(
                    &region.shifted(image.map(|along| along as i32)),
                    &mut |rank, _| {
                        readers.entry(rank).or_default().insert(place);
                    },
                );
            }
        }
        readers.remove(&self.context.rank());
        readers
    }

    /// Collective.
    fn plan_window(&self, reading: &Reading<'_, D>) -> Result<BlockWindow> {
        let device = &self.context.device;
        let own_keys = &self.store.keys;
        let readers = self.readers_of_blocks(reading);
        let offers = readers
            .iter()
            .map(|(&rank, places)| Message::of_numbers(rank, places.iter().map(|&place| own_keys[place])));
        let offered = self.context.comm.deliver(OPERATION, Ok(offers.collect()))?;

        let segment = |peer, blocks| Segment { peer, rows: blocks * Blocks::<D>::POINTS };
        let mut plan = Plan::new(device);
        plan.set_traffic(Traffic {
            sends: readers.iter().map(|(&rank, places)| segment(rank, places.len())).collect(),
            receives: offered.iter().map(|offer| segment(offer.peer, offer.numbers().len())).collect(),
            own_rows: 0,
        });
        let rows_of =
            |place: &usize| ((place + 1) << Blocks::<D>::BITS) as u32..((place + 2) << Blocks::<D>::BITS) as u32;
        let rows: Vec<_> = readers.values().flatten().flat_map(rows_of).collect();

        let copied = offered.iter().flat_map(Message::numbers).zip(COPIED..);
        let mut blocks: Vec<_> = own_keys.iter().copied().zip(1..).chain(copied).collect();
        blocks.sort_unstable();
        let (keys, slots): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
        let copies = Table::new(device, properties_of(&self.store.table));
        let mut window =
            BlockWindow { plan, copies, keys, keys_on_device: Buffer::new(device), slots: Buffer::new(device) };
        let uploaded = window.plan.rows.upload(&rows).and_then(|()| {
            window.keys_on_device.upload(&window.keys)?;
            window.slots.upload(&slots)?;
            window.copies.set_capacity(window.plan.arrivals())
        });
        self.context.comm.all_reduce(OPERATION, uploaded)?;
        Ok(window)
    }

    /// Fetches a column of `T`s. Calls `read` with the window, and with each plane and its number.
    ///
    /// Collective.
    pub(super) fn read_window<T: Aggregate>(
        &mut self,
        reading: &Reading<'_, D>,
        mut read: impl FnMut(&BlockWindow, usize, &InBlocks<T, D>) -> Result<()>,
    ) -> Result<()> {
        reading.begin(&self.context, &self.mesh, &mut self.store.table)?;
        let mut windows = std::mem::take(&mut self.store.windows);
        let window = windows.get_or_make(reading.reader(), || self.plan_window(reading))?;
        let table = &self.store.table;
        window.plan.send(&self.context, Some(table), &mut window.copies, 1 << reading.column)?;
        let has_kind = |kind| std::array::from_fn(|axis| self.mesh.axis_kind(axis) == kind);
        for plane in 0..table.columns[reading.column].scalars.len() {
            let source = InBlocks {
                blocks: self.blocks,
                wraps: has_kind(AxisKind::Periodic),
                mirrors: has_kind(AxisKind::ZeroFlux),
                keys: window.keys_on_device.raw(),
                count: window.keys.len(),
                slots: window.slots.raw(),
                own: table.raw::<T>(reading.column).plane(plane),
                copies: window.copies.raw::<T>(reading.column).plane(plane),
            };
            read(window, plane, &source)?;
        }
        self.store.windows = windows;
        Ok(())
    }

    /// Fills the planes of a destination from those of a column.
    ///
    /// Collective.
    pub(in crate::grid) fn resample<S: Real>(
        &mut self,
        reading: &Reading<'_, D>,
        destination: &mut impl Destination<S, D>,
        first_plane: Raw<S>,
    ) -> Result<()> {
        let maps = reading.maps(&self.mesh);
        // SAFETY: a window of blocks has a value for every index.
        self.read_window::<S>(reading, |_, plane, source| unsafe {
            resample(&maps, source, destination, first_plane.plane(plane))
        })
    }
}
