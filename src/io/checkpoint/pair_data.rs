//! Data on pairs in a checkpoint: its records, which the next loop sends to the ranks of their particles.

use super::Checkpoint;
use super::blocks::PartFile;
use super::containers::{Storable, Stored, load_share};
use super::geometry::StoredDomain;
use super::manifest::{Item, ItemKind};
use crate::backend::Side;
use crate::context::Context;
use crate::domain::Geometry;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::particles::{PairData, PairEntry};

impl<T: Aggregate> Storable for PairData<T> {}

impl<T: Aggregate> Stored for PairData<T> {
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item> {
        let domain = self.store.geometry().map(|geometry| StoredDomain::of(&geometry.domain::<3>()));
        let mut blocks = Vec::new();
        if let Some(records) = self.store.records()? {
            records.read(Side::Host, !0)?;
            records.device.wait()?;
            blocks = part.write_rows(&records.columns, records.len())?;
        }
        context.wait()?;
        Ok(Item::unnamed(ItemKind::PairData { domain }, PairEntry::<T>::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::PairData { domain } = &item.kind else { return Err(item.is_not("pair data")) };
        let column_order = item.column_order(PairEntry::<T>::PROPERTIES)?;
        let mut data = Self::new();
        require!(domain.is_some() || item.blocks.is_empty(), "it has pairs but no box");
        if let Some(domain) = domain {
            let geometry = Geometry::of(&domain.domain::<3>()?)?;
            load_share(checkpoint, item, data.store.records_to_load(&checkpoint.context, geometry), &column_order)?;
        }
        Ok(data)
    }
}
