//! The parts of a sparse grid, none of which depends on the type of its points.

use super::halo::{CHANGE_OF_BLOCKS, HaloPlanner};
use super::store::BlockStore;
use crate::context::Context;
use crate::domain::Decomposition;
use crate::error::Result;
use crate::grid::blocks::Blocks;
use crate::grid::mesh::Mesh;
use crate::parallel::Total;
use crate::storage::{ColumnMask, Table};

pub(crate) struct SparseField<const D: usize> {
    pub context: Context,
    pub mesh: Mesh<D>,
    /// One row, with the columns of the properties.
    pub background: Table,
    pub(super) blocks: Blocks<D>,
    pub(super) decomposition: Decomposition,
    pub(super) store: BlockStore<D>,
    pub(super) total: Total,
}

impl<const D: usize> SparseField<D> {
    /// This rank's part of a grid without blocks. `set_blocks` must follow.
    pub(super) fn new(
        context: &Context,
        mesh: Mesh<D>,
        decomposition: Decomposition,
        background: Table,
    ) -> Result<Self> {
        let blocks = Blocks::of(&mesh)?;
        let store = BlockStore::empty(&background, blocks);
        let total = Total::new(&context.device);
        Ok(Self { context: context.clone(), mesh, background, blocks, decomposition, store, total })
    }

    /// The columns of the properties, in the store and in a table of entries alike.
    pub(super) fn property_columns(&self) -> ColumnMask {
        (1 << self.background.columns.len()) - 1
    }

    /// The column of the store that says which rows hold a point.
    pub(super) fn occupied_column(&self) -> usize {
        self.background.columns.len()
    }

    /// Has the rank store the blocks with these ascending keys, and no others. It changes nothing if it fails.
    ///
    /// Collective.
    pub(super) fn set_blocks(&mut self, keys: Result<Vec<u64>>) -> Result<()> {
        let Self { context, mesh, blocks, decomposition, store, .. } = self;
        let has_changed = keys.as_ref().map(|keys| *keys != store.keys || !store.has_slots());
        let any_has_changed = context.comm.all_reduce(CHANGE_OF_BLOCKS, has_changed.map_err(Clone::clone))?;
        if !any_has_changed {
            return Ok(());
        }
        let keys = keys?;
        let halo = HaloPlanner { context, mesh, blocks, decomposition, own_keys: &keys }.plan()?;
        let new = store.with_blocks(&self.background, *blocks, keys, halo);
        let new = context.comm.fail_together(CHANGE_OF_BLOCKS, new)?;
        let old = std::mem::replace(store, new);
        store.halo.plan.succeed(old.halo.plan);
        Ok(())
    }

    /// Has the rank store the blocks with these keys as well.
    ///
    /// Collective.
    pub(super) fn add_blocks(&mut self, keys: Result<Vec<u64>>) -> Result<()> {
        let all_keys = keys.map(|mut keys| {
            keys.extend(&self.store.keys);
            keys.sort();
            keys.dedup();
            keys
        });
        self.set_blocks(all_keys)
    }
}
