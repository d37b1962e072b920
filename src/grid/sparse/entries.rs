//! Points as entries: a table of their values and their ids, in any order and on any rank.

use super::blocks::Blocks;
use super::shape::find;
use super::{SparseField, SparseGrid, extended};
use crate::backend::Side;
use crate::domain::{Cut, Round, owner, rebalanced};
use crate::error::require;
use crate::grid::host::room_for_points;
use crate::grid::sweep::OwnRows;
use crate::parallel::{Selection, Sort, merge_sorted};
use crate::routing::Plan;
use crate::storage::{Buffer, Distinct, RowMap, RowMoves, Table, copy_between, values_on_host};
use crate::{Aggregate, Max, Merge, MinMax, Result, View, kernel};

const OPERATION: &str = "an insertion into a sparse grid";

#[kernel(index)]
fn holds_point<const D: usize>(row: usize, own: &OwnRows<D>) -> bool {
    row >= OwnRows::<D>::row(0) && own.is_point(row - OwnRows::<D>::row(0))
}

#[kernel(index)]
fn id_of<const D: usize>(entry: usize, blocks: &Blocks<D>, own: &OwnRows<D>, rows: &View<u32>) -> u64 {
    blocks.frame.id(own.index(rows.at(entry) as usize - OwnRows::<D>::row(0)))
}

#[kernel(index)]
fn highest_id(entry: usize, ids: &View<u64>) -> Max<u64> {
    Max(ids.at(entry))
}

#[kernel(index)]
fn owner_of<const D: usize>(entry: usize, blocks: &Blocks<D>, cuts: &View<Cut>, ids: &View<u64>) -> u32 {
    owner(cuts, blocks.placing.coordinate(blocks.corner(blocks.key(blocks.frame.index_of(ids.at(entry))))))
}

#[kernel(index)]
fn key_of<const D: usize>(entry: usize, blocks: &Blocks<D>, ids: &View<u64>) -> u64 {
    blocks.key(blocks.frame.index_of(ids.at(entry)))
}

#[kernel(index)]
fn starts_block(k: usize, keys: &View<u64>) -> bool {
    k == 0 || keys.at(k) != keys.at(k - 1)
}

#[kernel(index)]
fn first_key(block: usize, keys: &View<u64>, starts: &View<u32>) -> u64 {
    keys.at(starts.at(block) as usize)
}

#[kernel(index)]
fn row_of<const D: usize>(entry: usize, blocks: &Blocks<D>, ids: &View<u64>, keys: &View<u64>) -> usize {
    let index = blocks.frame.index_of(ids.at(entry));
    find(keys, blocks.key(index)) << Blocks::<D>::BITS | Blocks::<D>::within(index)
}

#[kernel(index)]
fn load<const D: usize>(block: usize, blocks: &Blocks<D>, corners: &View<[i64; D]>) -> ([i64; 3], f64) {
    (blocks.placing.coordinate(corners.at(block)), 1.0)
}

impl<const D: usize> SparseField<D> {
    pub fn no_entries(&self) -> Table {
        extended::<u64>(&self.background, "id")
    }

    /// This rank's points, block by block.
    pub fn entries(&mut self) -> Result<Table> {
        self.shape.table.read(Side::Device, !0)?;
        let (device, ids, mut entries) = (&self.context.device, self.occupancy(), self.no_entries());
        let (own, mut rows) = (self.shape.slots.own_rows(&self.shape.table), Distinct::new(device));
        let count =
            Selection::new(device).select(OwnRows::<D>::row(self.shape.slots.calls()), holds_point(&own), &mut rows)?;
        entries.set_capacity(count)?;
        entries.target(ids, 0..count).fill(id_of(&self.blocks, &own, &rows.view()))?;
        let moves = RowMoves { count, from: RowMap::listed(&rows, 0), to: RowMap::from(0) };
        copy_between(&self.shape.table, !0, &mut entries, (1 << ids) - 1, moves)?;
        entries.adopt_rows(count);
        device.wait().map(|()| entries)
    }

    /// Collective: the entries that this rank owns, by sender and then in the sender's order.
    fn send_to_owners(&self, entries: &Table) -> Result<Table> {
        let (context, mut sort, mut cuts) =
            (&self.context, Sort::new(&self.context.device), Buffer::new(&self.context.device));
        let sorted = cuts.upload(&self.decomposition.cuts).and_then(|()| {
            sort.sort(entries.len(), owner_of(&self.blocks, &cuts.view(), &entries.view(self.occupancy())))
        });
        let (mut plan, mut arrived) = (Plan::from_owners(context, sorted.map(|()| sort))?, self.no_entries());
        context.comm.agree(OPERATION, arrived.set_capacity(plan.arrivals()))?;
        plan.send(context, Some(entries), &mut arrived, !0)?;
        arrived.adopt_rows(plan.arrivals());
        context.wait().map(|()| arrived)
    }

    /// The keys of the entries' blocks.
    fn keys_of(&self, entries: &Table, sort: &mut Sort) -> Result<Vec<u64>> {
        let device = &self.context.device;
        let (mut starts, mut keys) = (Distinct::new(device), Buffer::new(device));
        sort.sort(entries.len(), key_of(&self.blocks, &entries.view(self.occupancy())))?;
        let count = Selection::new(device).select(entries.len(), starts_block(&sort.keys().view()), &mut starts)?;
        keys.target(count)?.fill(first_key(&sort.keys().view(), &starts.view()))?;
        keys.download()
    }

    /// Merges entries whose blocks are stored.
    fn merge(&mut self, rule: Merge, entries: &Table, sort: &mut Sort) -> Result<()> {
        let (occupancy, table, mut keys) = (self.occupancy(), &mut self.shape.table, Buffer::new(&self.context.device));
        keys.upload(&self.shape.keys)?;
        sort.sort(entries.len(), row_of(&self.blocks, &entries.view(occupancy), &keys.view()))?;
        table.launch(!0, !0, 0..table.len(), |table| {
            merge_sorted(table, rule, (1 << occupancy) - 1, entries, sort, Some(occupancy))
        })?;
        self.context.wait()
    }

    /// Collective: merges entries into the grid.
    pub fn absorb(&mut self, rule: Merge, entries: Result<Table>) -> Result<()> {
        let (context, occupancy, points) =
            (self.context.clone(), self.occupancy(), self.mesh.shape.iter().product::<usize>() as u64);
        let checked = entries.and_then(|mut entries| {
            entries.read(Side::Device, !0)?;
            let Max(id) = context.device.run(entries.len(), highest_id(&entries.view(occupancy)))?;
            require!(id < points, "a point is outside the grid");
            Ok(entries)
        });
        let (mut entries, mut sort) = (context.comm.share_fate(OPERATION, checked)?, Sort::new(&context.device));
        if context.ranks() > 1 {
            entries = self.send_to_owners(&entries)?;
        }
        self.add_blocks(self.keys_of(&entries, &mut sort))?;
        context.comm.agree(OPERATION, self.merge(rule, &entries, &mut sort))
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Copies of this rank's points with their indices, block by block.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([i64; D], A)> + use<A, D>> {
        let (mut entries, frame) = (self.field.entries()?, self.field.blocks.frame);
        entries.read(Side::Host, !0)?;
        let indices = values_on_host::<u64>(&entries, self.field.occupancy()).map(|id| frame.index_of(id));
        let mut copies = room_for_points(entries.len())?;
        copies.extend(indices.zip(values_on_host(&entries, 0)));
        Ok(copies.into_iter())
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
            let weigh = |round: &Round<'_>| round.add(own, load(&field.blocks, &field.shape.slots.corners().view()));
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
