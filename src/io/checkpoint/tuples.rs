//! Tuples in a checkpoint. After their properties come their members and their keys. The next loop sends them to the ranks
//! of their particles.

use super::Checkpoint;
use super::blocks::PartFile;
use super::containers::{Storable, Stored, load_share};
use super::manifest::{Item, ItemKind};
use crate::backend::Side;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::topology::Tuples;

impl<T: Aggregate, const N: usize> Storable for Tuples<T, N> {}

impl<T: Aggregate, const N: usize> Stored for Tuples<T, N> {
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item> {
        let mut store = self.store();
        store.table.read(Side::Host, !0)?;
        context.wait()?;
        let blocks = part.write_rows(&store.table.columns, store.table.len())?;
        Ok(Item::unnamed(ItemKind::Tuples { members: N, is_unwrapped: store.is_unwrapped }, T::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::Tuples { members, is_unwrapped } = item.kind else { return Err(item.is_not("tuples")) };
        require!(members == N, "its tuples have {members} members, not {N}");
        let mut column_order = item.column_order(T::PROPERTIES)?;
        let tuples = Self::new(&checkpoint.context);
        let mut store = tuples.store();
        column_order.extend(store.properties()..store.table.columns.len());
        store.is_unwrapped = is_unwrapped;
        load_share(checkpoint, item, &mut store.table, &column_order)?;
        drop(store);
        Ok(tuples)
    }
}
