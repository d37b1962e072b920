//! Points as entries: a table of their values and their ids, in any order and on any rank.

use super::blocks::Blocks;
use super::loops::OwnRows;
use super::shape::find;
use super::{SparseField, SparseGrid, extended};
use crate::backend::{Side, Work};
use crate::domain::{Owners, Round, rebalanced};
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::parallel::{Selection, Sort, Targets, merge_column};
use crate::routing::{Mailbox, Plan};
use crate::storage::{Buffer, RowMap, Table};
use crate::{Aggregate, Max, Merge, MinMax, Result, kernel};

const OPERATION: &str = "an insertion into a sparse grid";

#[kernel(index)]
unsafe fn is_point<const D: usize>(call: usize, own: &OwnRows<D>) -> bool {
    own.is_point(call)
}

#[kernel(index)]
unsafe fn store_id<const D: usize>(entry: usize, own: &OwnRows<D>, calls: Raw<u32>, ids: Raw<u64>) {
    ids.set(entry, own.blocks.frame.id(own.index(calls.get(entry) as usize)));
    calls.set(entry, OwnRows::<D>::row(calls.get(entry) as usize) as u32);
}

#[kernel(index)]
unsafe fn highest_id(entry: usize, ids: Raw<u64>) -> Max<u64> {
    Max(ids.get(entry))
}

#[kernel(index)]
unsafe fn owner_of<const D: usize>(entry: usize, blocks: &Blocks<D>, tree: Owners, ids: Raw<u64>) -> u32 {
    tree.of(blocks.placing.coordinate(blocks.corner(blocks.key(blocks.frame.index_of(ids.get(entry))))))
}

#[kernel(index)]
unsafe fn place_of<const D: usize>(entry: usize, blocks: &Blocks<D>, ids: Raw<u64>) -> u64 {
    let index = blocks.frame.index_of(ids.get(entry));
    blocks.key(index) << Blocks::<D>::BITS | Blocks::<D>::within(index) as u64
}

#[kernel(index)]
unsafe fn starts_block(k: usize, bits: u32, places: Raw<u64>) -> bool {
    k == 0 || places.get(k) >> bits != places.get(k - 1) >> bits
}

#[kernel(index)]
unsafe fn store_key(block: usize, bits: u32, places: Raw<u64>, starts: Raw<u32>, keys: Raw<u64>) {
    keys.set(block, places.get(starts.get(block) as usize) >> bits);
}

#[kernel(index)]
unsafe fn place_to_row(k: usize, bits: u32, places: Raw<u64>, keys: Raw<u64>, count: usize) {
    let place = places.get(k);
    places.set(k, (find(keys, count, place >> bits) as u64) << bits | place & ((1 << bits) - 1));
}

#[kernel(index)]
unsafe fn occupy(k: usize, rows: Raw<u64>, occupied: Raw<bool>) {
    if k == 0 || rows.get(k) != rows.get(k - 1) {
        occupied.set(rows.get(k) as usize, true);
    }
}

#[kernel(index)]
unsafe fn weigh_block<const D: usize>(block: usize, blocks: &Blocks<D>, corners: Raw<[i64; D]>, round: &Round) {
    round.add(blocks.placing.coordinate(corners.get(block)), 1.0);
}

impl<const D: usize> SparseField<D> {
    pub fn no_entries(&self) -> Table {
        extended::<u64>(&self.background, "id")
    }

    /// This rank's points, block by block.
    pub fn entries(&mut self) -> Result<Table> {
        self.shape.table.read(Side::Device, !0)?;
        let (device, own, ids, mut entries) =
            (&self.context.device, self.own_rows(), self.occupancy(), self.no_entries());
        let mut rows = Buffer::new(device);
        // SAFETY: the selection has calls, which become rows, and the entries have room for as many.
        unsafe {
            let count = Selection::new(device).select(self.calls(), is_point(&own), &mut rows)?;
            entries.set_capacity(count)?;
            device.run(count, store_id(&own, rows.raw(), entries.raw(ids)))?;
            let columns =
                self.shape.table.columns[..ids].iter().zip(entries.columns.iter().map(|column| column.device_planes()));
            entries.copy_rows(count, (RowMap::listed(rows.raw(), 0), RowMap::from(0)), columns)?;
            entries.adopt_rows(count);
        }
        device.wait().map(|()| entries)
    }

    /// Collective: the entries that this rank owns, by sender and then in the sender's order.
    fn send_to_owners(&self, entries: &Table) -> Result<Table> {
        let (context, mut sort, mut cuts) =
            (&self.context, Sort::new(&self.context.device), Buffer::new(&self.context.device));
        let sorted = cuts.upload(&self.decomposition.cuts).and_then(|cuts| {
            let tree = Owners { cuts, ranks: context.ranks() as u32 };
            // SAFETY: the ids are current, and the tree has a cut for each rank.
            sort.sort(entries.len(), unsafe { owner_of(&self.blocks, tree, entries.raw(self.occupancy())) })
        });
        let (plan, mut arrived) =
            (Plan::from_owners(context, sorted.map(|()| (sort, entries.len())))?, self.no_entries());
        context.comm.agree(OPERATION, arrived.set_capacity(plan.arrivals()))?;
        let mut mailbox = Mailbox::new(&context.device);
        // SAFETY: the plan lists the entries, and there is room for those that arrive.
        unsafe { plan.start(context, (entries, &arrived), !0, &mut mailbox)?.finish(&arrived, &mailbox) }?;
        arrived.adopt_rows(plan.arrivals());
        context.wait().map(|()| arrived)
    }

    /// Sorts entries by their block and their row in it, and returns the keys of those blocks.
    fn sort_by_place(&self, entries: &Table, sort: &mut Sort) -> Result<Vec<u64>> {
        let (device, bits) = (&self.context.device, Blocks::<D>::BITS);
        let (mut starts, mut keys) = (Buffer::new(device), Buffer::new(device));
        // SAFETY: each kernel stays within the count of the step before it.
        unsafe {
            sort.sort(entries.len(), place_of(&self.blocks, entries.raw(self.occupancy())))?;
            let count =
                Selection::new(device).select(entries.len(), starts_block(bits, sort.keys.raw()), &mut starts)?;
            device.run(count, store_key(bits, sort.keys.raw(), starts.raw(), keys.reserve(count)?))?;
            keys.download(0..count)
        }
    }

    /// Collective: merges entries into the grid.
    pub fn absorb(&mut self, rule: Merge, entries: Result<Table>) -> Result<()> {
        let (context, occupancy, points) =
            (self.context.clone(), self.occupancy(), self.mesh.shape.iter().product::<usize>() as u64);
        let checked = entries.and_then(|mut entries| {
            entries.read(Side::Device, !0)?;
            // SAFETY: the ids are current.
            let Max(id) = context.device.run(entries.len(), unsafe { highest_id(entries.raw(occupancy)) })?;
            require!(id < points, "a point is outside the grid");
            Ok(entries)
        });
        let (mut entries, mut sort) = (context.comm.share_fate(OPERATION, checked)?, Sort::new(&context.device));
        if context.ranks() > 1 {
            entries = self.send_to_owners(&entries)?;
        }
        self.add_blocks(self.sort_by_place(&entries, &mut sort))?;
        let (shape, count, places) = (&mut self.shape, entries.len(), sort.keys.raw());
        // SAFETY: every entry's block is stored now, so its place becomes a row, and the rows ascend.
        let merged = shape.table.launch(!0, !0, 0..shape.table.len(), |table| unsafe {
            table
                .device
                .run(count, place_to_row(Blocks::<D>::BITS, places, shape.stored_keys.raw(), shape.keys.len()))?;
            let targets = Targets {
                count,
                sorted: places,
                order: sort.order.raw(),
                present: table.raw(occupancy),
                ..Targets::NONE
            };
            for (column, arrived) in table.columns[..occupancy].iter().zip(&entries.columns) {
                merge_column(
                    &table.device,
                    Side::Device,
                    column,
                    rule,
                    &targets,
                    [arrived.device_planes(), column.device_planes()],
                )?;
            }
            table.device.run(count, occupy(places, targets.present))
        });
        context.comm.agree(OPERATION, merged.and(context.wait()))
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Copies of this rank's points with their indices, block by block.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([i64; D], A)> + use<A, D>> {
        let (mut entries, frame) = (self.field.entries()?, self.field.blocks.frame);
        entries.read(Side::Host, !0)?;
        let (columns, ids) = (entries.host_columns::<A>(), entries.columns[self.field.occupancy()].host_planes());
        let rows = 0..entries.len();
        Ok(rows.map(move |row| {
            let _owner = &entries;
            // SAFETY: the host's columns are current, and live as long as this closure.
            unsafe { (frame.index_of(ids.load(row)), A::read_host(&columns, row)) }
        }))
    }

    /// Collective: if the fullest rank has more than `threshold` times the mean number of blocks, cuts the grid anew and
    /// moves the points. Returns that ratio from before.
    pub fn balance(&mut self, threshold: f64) -> Result<f64> {
        let (own, field) = (self.local_blocks(), &mut *self.field);
        let context = field.context.clone();
        let (all, Max(most), thresholds) =
            context.comm.agree("`balance`", Ok((own, Max(own), MinMax::of(threshold))))?;
        require!(
            thresholds.min >= 1.0 && thresholds.min == thresholds.max,
            "the threshold is {}: it must be at least 1, and the same on all ranks",
            thresholds.min
        );
        let imbalance = if all == 0 { 1.0 } else { (most * context.ranks()) as f64 / all as f64 };
        if imbalance > threshold {
            let weigh = |round: &Round| {
                context
                    .device
                    // SAFETY: each of the rank's own blocks has a corner.
                    .run(Work::heavy(own), unsafe { weigh_block(&field.blocks, field.shape.corners.raw(), round) })
            };
            let cuts = rebalanced(&context, &field.decomposition, (field.mesh.tree_lengths(), all as f64), weigh)?;
            let moved = field
                .background
                .try_clone()
                .and_then(|background| SparseField::new(&context, field.mesh, cuts, background));
            let mut moved = context.comm.share_fate("`balance`", moved)?;
            moved.reshape(Ok(Vec::new()))?;
            moved.absorb(Merge::Replace, field.entries())?;
            *field = moved;
        }
        Ok(imbalance)
    }
}
