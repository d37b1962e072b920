//! Copies of other rows that are kept current: the ghosts of particles, and the halos of dense and sparse grids.

use super::{Packed, Plan, Transit};
use crate::backend::{Device, Side};
use crate::comm::{Fingerprint, check_same_container};
use crate::context::Context;
use crate::error::{Result, error};
use crate::math::{MinMax, Or};
use crate::parallel::Merge;
use crate::storage::{ColumnMask, Table};
use std::sync::Arc;

/// What the ghosts have of one column.
#[derive(Clone, Copy, PartialEq)]
enum GhostContent {
    Nothing,
    /// The values of their owners, at this version of the column.
    CopyOf(u64),
    /// They count as a copy of this version, but nobody has needed one, so it has yet to be made.
    Deferred(u64),
    /// What a kernel has written to them.
    Written,
}

/// Which columns an operation needs of the ghosts.
#[derive(Clone, Copy)]
pub(crate) struct GhostQuery<'a> {
    pub operation: &'a str,
    pub columns: ColumnMask,
    /// Whatever else must be the same on every rank.
    pub settings: Fingerprint,
    /// The `Comm::container_number` of a second container that the operation works on, or 0.
    pub partner: u64,
    /// Whether the operation does an `agree_on_faults` later, so that the GPU need not be waited for now.
    pub defers_faults: bool,
}

impl<'a> GhostQuery<'a> {
    pub fn new(operation: &'a str, columns: ColumnMask) -> Self {
        Self { operation, columns, settings: Fingerprint::of(()), partner: 0, defers_faults: false }
    }
}

pub(crate) struct GhostExchange {
    pub plan: Plan,
    contents: Vec<GhostContent>,
}

impl GhostExchange {
    /// One without ghosts, for a table with this many columns.
    pub fn new(device: &Arc<Device>, columns: usize) -> Self {
        Self { plan: Plan::new(device), contents: vec![GhostContent::Nothing; columns] }
    }

    fn columns_where(&self, test: impl Fn(usize, GhostContent) -> bool) -> ColumnMask {
        let chosen = self.contents.iter().enumerate().filter(|&(column, &content)| test(column, content));
        chosen.fold(0, |mask, (column, _)| mask | 1 << column)
    }

    fn mark(&mut self, columns: ColumnMask, content_of: impl Fn(usize) -> GhostContent) {
        for (column, content) in self.contents.iter_mut().enumerate() {
            if columns >> column & 1 != 0 {
                *content = content_of(column);
            }
        }
    }

    /// The columns whose ghosts may differ from their owners. That is this rank's view: any other may have written too.
    pub fn stale_columns(&self, table: &Table) -> ColumnMask {
        self.columns_where(|column, content| content != GhostContent::CopyOf(table.columns[column].version))
    }

    /// The columns whose ghosts a kernel has written.
    pub fn written_columns(&self) -> ColumnMask {
        self.columns_where(|_, content| content == GhostContent::Written)
    }

    /// The columns that were deferred, and have not changed since. They are among the stale ones.
    pub fn deferred_columns(&self, table: &Table) -> ColumnMask {
        self.columns_where(|column, content| content == GhostContent::Deferred(table.columns[column].version))
    }

    /// Takes the place of a refresh, for an operation that reads the owners instead.
    pub fn defer(&mut self, table: &Table, columns: ColumnMask) {
        self.mark(columns, |column| GhostContent::Deferred(table.columns[column].version));
    }

    pub fn invalidate(&mut self, columns: ColumnMask) {
        self.mark(columns, |_| GhostContent::Nothing);
    }

    /// Comes after the ghosts of these columns have been given their owners' values.
    pub fn mark_copied(&mut self, table: &Table, columns: ColumnMask) {
        self.mark(columns, |column| GhostContent::CopyOf(table.columns[column].version));
    }

    /// Comes after a kernel has run on the ghosts. If it failed, what it wrote is of no use.
    pub fn mark_written<T>(&mut self, columns: ColumnMask, outcome: &Result<T>) {
        self.mark(columns, |_| if outcome.is_ok() { GhostContent::Written } else { GhostContent::Nothing });
    }

    /// Makes the columns current on every rank's device, and returns those whose ghosts are stale on any rank. `ready`
    /// is how this rank's work has gone so far.
    ///
    /// Collective.
    pub fn find_stale(
        &self,
        context: &Context,
        table: &mut Table,
        query: GhostQuery<'_>,
        ready: Result<()>,
    ) -> Result<ColumnMask> {
        let GhostQuery { operation, columns, settings, partner, defers_faults } = query;
        let own = ready.and_then(|()| {
            if defers_faults {
                context.device.report_faults()?;
            } else {
                context.wait_before_messages()?;
            }
            table.read(Side::Device, columns)?;
            Ok((Or(self.stale_columns(table) as u64), Fingerprint::of(columns), settings, MinMax::of(partner)))
        });
        let (Or(stale), all_columns, settings, partners) = context.comm.all_reduce(operation, own)?;
        check_same_container(operation, partners)?;
        all_columns.check(format_args!("the properties of {operation}"))?;
        settings.check(format_args!("the rule or the boundary conditions of {operation}"))?;
        Ok(ColumnMask::from(stale) & columns)
    }

    /// Starts to copy these columns to the ghosts. They must be current on the device.
    ///
    /// Collective, with the same columns on every rank.
    pub fn start_refresh<'a>(
        &mut self,
        context: &'a Context,
        table: &mut Table,
        columns: ColumnMask,
    ) -> Result<Transit<'a>> {
        self.start_refresh_with(context, table, columns, None)
    }

    /// Does a `start_refresh` whose messages may have been packed ahead.
    pub fn start_refresh_with<'a>(
        &mut self,
        context: &'a Context,
        table: &mut Table,
        columns: ColumnMask,
        packed: Option<Packed>,
    ) -> Result<Transit<'a>> {
        self.invalidate(columns);
        let nested = columns & table.nested_columns();
        if nested != 0 {
            let arrived = self.plan.send_nested(&context.comm, table, nested)?;
            let uploaded =
                arrived.iter().try_for_each(|(column, values)| table.columns[*column].upload_with_ghosts(&**values));
            context.comm.all_reduce(super::nested::OPERATION, uploaded)?;
        }
        let transit = self.plan.start(context, None, table, columns & !nested, packed)?;
        self.mark_copied(table, columns);
        Ok(transit)
    }

    /// Waits for the messages, and puts them into the ghosts.
    pub fn finish_refresh(&mut self, transit: Transit<'_>, table: &mut Table) -> Result<()> {
        self.plan.finish(transit, table)
    }

    /// Fails unless the ghosts have a value of each of these columns for `put` to merge.
    pub fn check_put(&self, table: &Table, columns: ColumnMask) -> Result<()> {
        let unset = columns & self.stale_columns(table) & !self.written_columns();
        match table.selected(unset).next() {
            Some(column) => Err(error!(
                Input,
                "the ghosts have no current `{}`: `for_each_ghost` or `ghost_get` gives them one", column.info.name
            )),
            None => Ok(()),
        }
    }

    /// Merges these flat columns of each ghost into its owner.
    ///
    /// Collective, with the same columns on every rank.
    pub fn put(&mut self, context: &Context, table: &mut Table, rule: Merge, columns: ColumnMask) -> Result<()> {
        self.invalidate(columns);
        self.plan.put(context, table, rule, columns)
    }
}
