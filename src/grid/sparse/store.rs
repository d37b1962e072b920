//! A rank's blocks in one table. It lasts until any rank gains or loses a block.

use super::halo::HaloPlan;
use super::keys::{BACKGROUND_SLOT, find_slot, slot_among};
use super::launch::Slots;
use super::window::BlockWindow;
use crate::backend::{Device, Side};
use crate::error::{Result, require};
use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::columns::properties_of;
use crate::grid::recent::Recent;
use crate::grid::resolution::Reader;
use crate::kernel::aggregate::PropertyInfo;
use crate::routing::GhostExchange;
use crate::storage::{Buffer, ColumnMask, Distinct, RowMap, RowMoves, Table, View, copy_between};
use corpuscle_macros::kernel;
use std::sync::Arc;

pub(super) struct BlockStore<const D: usize> {
    /// The columns of the properties, and then whether a row holds a point. Every other row holds the background.
    pub table: Table,
    /// Those of the rank's own blocks, ascending.
    pub keys: Vec<u64>,
    pub slots: Slots<D>,
    pub halo: GhostExchange,
    /// The columns whose second copy also has the background wherever there is no point. A stencil writes only points.
    pub prepared_spares: ColumnMask,
    /// Those of the rank's own, as they were at this version of the last column.
    pub rows_of_points: Distinct,
    pub listed_version: Option<u64>,
    /// What grids of other resolutions have read of it.
    pub windows: Recent<Reader<D>, BlockWindow>,
}

#[kernel(index)]
fn corner_of<const D: usize>(block: usize, blocks: &Blocks<D>, keys: &View<u64>) -> [i64; D] {
    blocks.corner(keys.at(block))
}

/// Each of the rank's own blocks has a link to each that touches it, in the order of `Directory`.
#[kernel(index)]
fn slot_around<const D: usize>(link: usize, blocks: &Blocks<D>, own_keys: &View<u64>, halo_keys: &View<u64>) -> usize {
    let mut corner = blocks.corner(own_keys.at(link / Blocks::<D>::AROUND));
    let mut neighbor = link % Blocks::<D>::AROUND;
    for axis in 0..D {
        let blocks_away = (neighbor % 3) as i64 - 1;
        corner[axis] += blocks_away * SIDE;
        neighbor /= 3;
    }
    let key = blocks.key(corner);
    let in_halo = find_slot(halo_keys, key);
    if in_halo == BACKGROUND_SLOT { find_slot(own_keys, key) } else { own_keys.len() + in_halo }
}

fn slots_of<const D: usize>(device: &Arc<Device>, blocks: Blocks<D>, own: &[u64], halo: &[u64]) -> Result<Slots<D>> {
    let mut own_keys = Buffer::new(device);
    own_keys.upload(own)?;
    let mut halo_keys = Buffer::new(device);
    halo_keys.upload(halo)?;
    let mut corners = Buffer::new(device);
    corners.target(own.len())?.fill(corner_of(&blocks, &own_keys.view()))?;
    let count = 1 + own.len() + halo.len();
    Slots::new(blocks, corners, count, slot_around(&blocks, &own_keys.view(), &halo_keys.view()))
}

impl<const D: usize> BlockStore<D> {
    /// One without any slot, not even that of the background.
    pub fn empty(background: &Table, blocks: Blocks<D>) -> Self {
        let device = &background.device;
        let table = Table::new(device, properties_of(background).chain([PropertyInfo::of::<bool>("occupied")]));
        let halo = GhostExchange::new(device, table.columns.len());
        Self {
            table,
            keys: Vec::new(),
            slots: Slots::none(device, blocks),
            halo,
            prepared_spares: 0,
            rows_of_points: Distinct::new(device),
            listed_version: None,
            windows: Recent::default(),
        }
    }

    pub fn has_slots(&self) -> bool {
        self.table.len() > 0
    }

    /// A new store of the blocks with these ascending keys. Those that this one has keep their points.
    pub fn with_blocks(
        &mut self,
        background: &Table,
        blocks: Blocks<D>,
        keys: Vec<u64>,
        halo: HaloPlan,
    ) -> Result<Self> {
        let device = &background.device;
        // The slot in this store that each slot of the new one starts as.
        let mut old_slots = vec![BACKGROUND_SLOT as u32];
        old_slots.extend(keys.iter().map(|&key| slot_among(&self.keys, key) as u32));
        old_slots.extend(halo.keys.iter().map(|_| BACKGROUND_SLOT as u32));
        let rows = old_slots.len() << Blocks::<D>::BITS;
        require!(
            rows <= u32::MAX as usize,
            "{rows} points in blocks on one rank are over the limit of {}: use more ranks",
            u32::MAX
        );

        let mut new = Self::empty(background, blocks);
        let mut old_slots_on_device = Buffer::new(device);
        old_slots_on_device.upload(&old_slots)?;
        if self.has_slots() {
            self.table.read(Side::Device, !0)?;
            new.copy_rows(rows, &self.table, RowMap::in_blocks(&old_slots_on_device, Blocks::<D>::BITS))?;
        } else {
            new.copy_rows(rows, background, RowMap::repeated(0))?;
        }
        new.slots = slots_of(device, blocks, &keys, &halo.keys)?;
        new.keys = keys;
        new.halo.plan = halo.plan;
        Ok(new)
    }

    /// Gives the empty table so many rows from another. If that lacks the last column, none of them is occupied.
    fn copy_rows(&mut self, rows: usize, source: &Table, source_rows: RowMap<'_>) -> Result<()> {
        let copied = (1 << source.columns.len()) - 1;
        self.table.set_capacity(rows)?;
        self.table.resize_except(rows, copied)?;
        let moves = RowMoves { count: rows, from: source_rows, to: RowMap::from(0) };
        self.table.launch(0, copied, 0..rows, |table| copy_between(source, !0, table, copied, moves))
    }
}
