//! Points as *entries*: a table of their properties and then their ids, in any order and on any rank.
//!
//! Insertions, balancing and files all go through such tables.

use super::SparseGrid;
use super::field::SparseField;
use super::keys::find_slot;
use super::launch::OwnRows;
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::domain::{Cut, owner};
use crate::error::{Result, require};
use crate::grid::blocks::Blocks;
use crate::grid::columns::{properties_of, room_for_points};
use crate::kernel::aggregate::{Aggregate, PropertyInfo};
use crate::math::Max;
use crate::parallel::{Merge, Selection, Sort, merge_sorted};
use crate::routing::Plan;
use crate::storage::{Buffer, ColumnMask, Distinct, RowMap, RowMoves, Table, View, copy_between, values_on_host};
use corpuscle_macros::kernel;

const OPERATION: &str = "an insertion into a sparse grid";

#[kernel(index)]
fn holds_point<const D: usize>(row: usize, own: &OwnRows<D>) -> bool {
    let first_row = OwnRows::<D>::row(0);
    row >= first_row && own.is_point(row - first_row)
}

#[kernel(index)]
fn id_of<const D: usize>(entry: usize, blocks: &Blocks<D>, own: &OwnRows<D>, rows: &View<u32>) -> u64 {
    let call = rows.at(entry) as usize - OwnRows::<D>::row(0);
    blocks.frame.id(own.index(call))
}

#[kernel(index)]
fn highest_id(entry: usize, ids: &View<u64>) -> Max<u64> {
    Max(ids.at(entry))
}

#[kernel(index)]
fn owner_of<const D: usize>(entry: usize, blocks: &Blocks<D>, cuts: &View<Cut>, ids: &View<u64>) -> u32 {
    let key = blocks.key(blocks.frame.index_of(ids.at(entry)));
    owner(cuts, blocks.coordinate(blocks.corner(key)))
}

#[kernel(index)]
fn key_of<const D: usize>(entry: usize, blocks: &Blocks<D>, ids: &View<u64>) -> u64 {
    blocks.key(blocks.frame.index_of(ids.at(entry)))
}

#[kernel(index)]
fn starts_block(k: usize, sorted_keys: &View<u64>) -> bool {
    k == 0 || sorted_keys.at(k) != sorted_keys.at(k - 1)
}

#[kernel(index)]
fn first_key(block: usize, sorted_keys: &View<u64>, starts: &View<u32>) -> u64 {
    sorted_keys.at(starts.at(block) as usize)
}

#[kernel(index)]
fn row_of<const D: usize>(entry: usize, blocks: &Blocks<D>, ids: &View<u64>, keys: &View<u64>) -> usize {
    let index = blocks.frame.index_of(ids.at(entry));
    Blocks::<D>::row(find_slot(keys, blocks.key(index)), index)
}

impl<const D: usize> SparseField<D> {
    fn id_column(&self) -> usize {
        self.background.columns.len()
    }

    /// An empty table of entries.
    pub fn no_entries(&self) -> Table {
        Table::new(&self.context.device, properties_of(&self.background).chain([PropertyInfo::of::<u64>("id")]))
    }

    /// Makes some columns current on the device. Returns the table, and the rows of this rank's points, block by block.
    pub(in crate::grid) fn rows_of_points(&mut self, columns: ColumnMask) -> Result<(&mut Table, &Distinct)> {
        let occupied = self.occupied_column();
        let store = &mut self.store;
        store.table.read(Side::Device, columns | 1 << occupied)?;
        let version = Some(store.table.columns[occupied].version);
        if store.listed_version != version {
            let own = store.slots.own_rows(&store.table);
            let end_of_own = OwnRows::<D>::row(store.slots.calls());
            Selection::new(&self.context.device).select(end_of_own, holds_point(&own), &mut store.rows_of_points)?;
            store.listed_version = version;
        }
        Ok((&mut store.table, &store.rows_of_points))
    }

    /// This rank's points, block by block.
    pub fn entries(&mut self) -> Result<Table> {
        let count = self.rows_of_points(!0)?.1.len();
        let device = &self.context.device;
        let store = &self.store;
        let own = store.slots.own_rows(&store.table);
        let rows = &store.rows_of_points;

        let mut entries = self.no_entries();
        entries.set_capacity(count)?;
        entries.target(self.id_column(), 0..count).fill(id_of(&self.blocks, &own, &rows.view()))?;
        let moves = RowMoves { count, from: RowMap::listed(rows, 0), to: RowMap::from(0) };
        copy_between(&store.table, !0, &mut entries, self.property_columns(), moves)?;
        entries.adopt_rows(count);
        device.wait()?;
        Ok(entries)
    }

    /// Merges the entries of all ranks into the grid, rank by rank and then in their order.
    ///
    /// Collective.
    pub fn absorb(&mut self, rule: Merge, entries: Result<Table>) -> Result<()> {
        let context = self.context.clone();
        let entries = entries.and_then(|entries| self.checked(entries));
        let own_rule = entries.as_ref().map(|_| Fingerprint::of(rule as u8)).map_err(Clone::clone);
        context.comm.all_reduce(OPERATION, own_rule)?.check(format_args!("the rule of {OPERATION}"))?;
        let mut entries = entries?;
        if context.ranks() > 1 {
            entries = self.send_to_owners(&entries)?;
        }
        let mut sort = Sort::new(&context.device);
        self.add_blocks(self.keys_of(&entries, &mut sort))?;
        context.comm.all_reduce(OPERATION, self.merge(rule, &entries, &mut sort))
    }

    /// The entries on the device, if all are points of the grid.
    fn checked(&self, mut entries: Table) -> Result<Table> {
        entries.read(Side::Device, !0)?;
        let Max(id) = self.context.device.run(entries.len(), highest_id(&entries.view(self.id_column())))?;
        require!(id < self.mesh.points(), "a point is outside the grid");
        Ok(entries)
    }

    /// Returns the entries that this rank owns, by sender and then in the sender's order.
    ///
    /// Collective.
    fn send_to_owners(&self, entries: &Table) -> Result<Table> {
        let context = &self.context;
        let mut cuts = Buffer::new(&context.device);
        let by_owner = cuts.upload(&self.decomposition.cuts).and_then(|()| {
            let mut sort = Sort::new(&context.device);
            sort.sort(entries.len(), owner_of(&self.blocks, &cuts.view(), &entries.view(self.id_column())))?;
            Ok(sort)
        });
        let mut plan = Plan::from_owners(context, by_owner)?;
        let mut arrived = self.no_entries();
        context.comm.all_reduce(OPERATION, arrived.set_capacity(plan.arrivals()))?;
        plan.send(context, Some(entries), &mut arrived, !0)?;
        arrived.adopt_rows(plan.arrivals());
        context.wait()?;
        Ok(arrived)
    }

    /// The keys of the blocks that the entries are in.
    fn keys_of(&self, entries: &Table, sort: &mut Sort) -> Result<Vec<u64>> {
        let device = &self.context.device;
        sort.sort(entries.len(), key_of(&self.blocks, &entries.view(self.id_column())))?;
        let sorted_keys = sort.keys().view();
        let mut starts = Distinct::new(device);
        let count = Selection::new(device).select(entries.len(), starts_block(&sorted_keys), &mut starts)?;
        let mut keys = Buffer::new(device);
        keys.target(count)?.fill(first_key(&sorted_keys, &starts.view()))?;
        keys.download()
    }

    /// Merges entries whose blocks are stored.
    fn merge(&mut self, rule: Merge, entries: &Table, sort: &mut Sort) -> Result<()> {
        let mut keys = Buffer::new(&self.context.device);
        keys.upload(&self.store.keys)?;
        sort.sort(entries.len(), row_of(&self.blocks, &entries.view(self.id_column()), &keys.view()))?;
        let properties = self.property_columns();
        let occupied = self.occupied_column();
        let table = &mut self.store.table;
        table.launch(!0, !0, 0..table.len(), |table| {
            merge_sorted(table, rule, properties, entries, sort, Some(occupied))
        })?;
        self.context.wait()
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Returns the index and a copy of each of this rank's points, block by block. [`SparseGrid`] has an example.
    ///
    /// # Errors
    /// It fails if a fault has left a property invalid, or if memory runs out.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([i64; D], A)> + use<A, D>> {
        let field = &mut *self.field;
        let mut entries = field.entries()?;
        entries.read(Side::Host, !0)?;
        let indices = values_on_host::<u64>(&entries, field.id_column()).map(|id| field.blocks.frame.index_of(id));
        let mut copies = room_for_points(entries.len())?;
        copies.extend(indices.zip(values_on_host(&entries, 0)));
        Ok(copies.into_iter())
    }
}
