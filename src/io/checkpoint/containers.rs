//! What all containers in a checkpoint have in common, and the simplest of them, a vector.

use super::Checkpoint;
use super::blocks::{BlockReader, PartFile, RowCopy, check_size};
use super::manifest::{Item, ItemKind};
use crate::backend::Side;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::storage::{Table, Vector};
use std::ops::Range;

/// What a checkpoint holds: a [`Vector`], [`Particles`](crate::Particles), [`PairData`](crate::PairData),
/// [`Tuples`](crate::Tuples), a [`Grid`](crate::Grid) or a [`SparseGrid`](crate::SparseGrid).
pub trait Storable: Stored {}

/// The methods behind [`Storable`], which other crates can neither name nor implement.
pub trait Stored: Sized {
    /// Writes this rank's blocks, and returns an item that lists them and has no name yet.
    ///
    /// Collective.
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item>;

    /// Collective.
    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self>;
}

/// This rank's share of an item's rows: what it wrote if the ranks are as many as then, and else an equal stretch.
fn own_rows(checkpoint: &Checkpoint, item: &Item) -> Range<usize> {
    let rank = checkpoint.context.rank();
    let ranks = checkpoint.context.ranks();
    let rows_before_part =
        |part: usize| -> usize { item.blocks.iter().filter(|block| block.part < part).map(|block| block.rows).sum() };
    if checkpoint.manifest.parts.len() == ranks {
        return rows_before_part(rank)..rows_before_part(rank + 1);
    }
    let total = rows_before_part(usize::MAX);
    let start_of = |rank: usize| (total as u128 * rank as u128 / ranks as u128) as usize;
    start_of(rank)..start_of(rank + 1)
}

/// Fills an empty table with this rank's share of the rows. `column_order` has its column for each stored one.
pub(super) fn load_share(
    checkpoint: &Checkpoint,
    item: &Item,
    table: &mut Table,
    column_order: &[usize],
) -> Result<()> {
    for block in &item.blocks {
        check_size(table, column_order, block)?;
    }
    let own = own_rows(checkpoint, item);
    table.resize(own.len())?;
    let stored_columns = column_order.iter().fold(0, |mask, column| mask | 1 << column);
    table.write_on_host(stored_columns, &(0..own.len()))?;

    let mut bytes = Vec::new();
    let mut block_start = 0;
    for block in &item.blocks {
        let wanted = own.start.max(block_start)..own.end.min(block_start + block.rows);
        if !wanted.is_empty() {
            let in_block = wanted.start - block_start..wanted.end - block_start;
            let copy = RowCopy { in_block, first_in_table: wanted.start - own.start };
            checkpoint.read(block, &mut bytes)?;
            BlockReader { bytes: &bytes, rows: block.rows }.unpack(table, column_order, &[copy])?;
        }
        block_start += block.rows;
    }
    Ok(())
}

impl<A: Aggregate> Storable for Vector<A> {}

impl<A: Aggregate> Stored for Vector<A> {
    fn save(&mut self, _: &Context, part: &mut PartFile) -> Result<Item> {
        let table = self.table_mut();
        table.read(Side::Host, !0)?;
        table.device.wait()?;
        let blocks = part.write_rows(&table.columns, table.len())?;
        Ok(Item::unnamed(ItemKind::Vector, A::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::Vector = item.kind else { return Err(item.is_not("vector")) };
        let mut vector = Self::new(&checkpoint.context);
        load_share(checkpoint, item, vector.table_mut(), &item.column_order(A::PROPERTIES)?)?;
        Ok(vector)
    }
}
