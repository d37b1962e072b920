//! Whether the copies of rows, in ghosts or a halo, are current.

use crate::backend::Side;
use crate::error::require;
use crate::storage::{Mask, Table};
use crate::{Context, MinMax, Or, Result};

/// What the copies have of one column.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Held {
    Nothing,
    /// That of their owners, at this version.
    Copy(u64),
    /// What a kernel has written to them.
    Own,
}

pub(crate) struct Holdings(Vec<Held>);

impl Holdings {
    pub fn new(columns: usize) -> Self {
        Self(vec![Held::Nothing; columns])
    }

    fn mask(&self, test: impl Fn(usize, Held) -> bool) -> Mask {
        self.0.iter().enumerate().fold(0, |mask, (k, &held)| mask | Mask::from(test(k, held)) << k)
    }

    /// The columns whose copies are not what their owners hold.
    pub fn stale(&self, table: &Table) -> Mask {
        self.mask(|k, held| held != Held::Copy(table.columns[k].version))
    }

    /// Collective: readies these columns on every rank's device, and returns those whose copies are stale on any.
    pub fn agree(
        &self,
        context: &Context,
        table: &mut Table,
        (operation, mask): (&str, Mask),
        ready: Result<()>,
    ) -> Result<Mask> {
        let status = ready.and_then(|()| {
            if context.ranks() > 1 {
                // A fault must surface here, where all ranks hear of it, and not amid the messages.
                context.wait()?;
            }
            table.read(Side::Device, mask)?;
            Ok((Or(self.stale(table) as u64), MinMax::of(mask as u64)))
        });
        let (Or(stale), masks) = context.comm.agree(operation, status)?;
        require!(masks.min == masks.max, "the ranks differ in the properties of {operation}");
        Ok(Mask::from(stale) & mask)
    }

    pub fn own(&self) -> Mask {
        self.mask(|_, held| held == Held::Own)
    }

    /// `held` gets each column's version.
    pub fn mark(&mut self, table: &Table, mask: Mask, held: impl Fn(u64) -> Held) {
        let columns = table.columns.iter().zip(&mut self.0).enumerate();
        columns.filter(|(k, _)| mask >> k & 1 != 0).for_each(|(_, (column, state))| *state = held(column.version));
    }

    pub fn check_put(&self, table: &Table, mask: Mask) -> Result<()> {
        let empty = table.selected(mask & self.stale(table) & !self.own()).map(|column| column.info.name).next();
        require!(
            empty.is_none(),
            "the ghosts have no current `{}`: `for_each_ghost` or `ghost_get` gives them one",
            empty.unwrap_or("")
        );
        Ok(())
    }
}
