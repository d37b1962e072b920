//! Which rows go to which ranks, and the sending of their flat columns there and back.

use super::mailbox::{Flow, Mailbox, Transit};
use crate::backend::Device;
use crate::context::Context;
use crate::error::Result;
use crate::parallel::{Merge, Sort, merge_sorted};
use crate::storage::{
    Buffer, Column, ColumnMask, RowMap, RowMoves, Table, View, copy_between, copy_within, packed_row_bytes,
};
use corpuscle_macros::kernel;
use std::sync::Arc;

const RESERVING: &str = "the reserving of memory for messages";

/// Consecutive rows for or from one other rank.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub peer: usize,
    pub rows: usize,
}

pub(super) fn total_rows(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.rows).sum()
}

/// How many rows a rank exchanges with each peer.
#[derive(Default)]
pub(crate) struct Traffic {
    pub sends: Vec<Segment>,
    pub receives: Vec<Segment>,
    /// The rows that it copies for itself, such as periodic images. They come after all others.
    pub own_rows: usize,
}

impl Traffic {
    fn outward(&self) -> Flow<'_> {
        Flow { sends: &self.sends, receives: &self.receives }
    }

    fn homeward(&self) -> Flow<'_> {
        Flow { sends: &self.receives, receives: &self.sends }
    }
}

pub(crate) struct Plan {
    /// The rows to send, in the order of the traffic. `set_traffic` must follow any change.
    pub rows: Buffer<u32>,
    pub(super) traffic: Traffic,
    /// Where the arrivals go, in the same order. Without it they follow the table's last row.
    pub(super) targets: Option<Buffer<u32>>,
    /// The columns in which the rank's own rows are not copied, since the plan's user sees to those.
    pub left_to_user: ColumnMask,
    mailbox: Mailbox,
    /// Every rank has memory to send rows of up to this size.
    reserved_row_bytes: usize,
    way_back: WayBack,
}

/// It stands for messages of these columns that `Plan::pack_ahead` has begun to pack.
#[must_use]
pub(crate) struct Packed {
    columns: ColumnMask,
}

/// What `put` needs.
struct WayBack {
    /// The plan's rows in ascending order, so that all that return to one row lie together.
    sort: Sort,
    is_sorted: bool,
    /// Where the rows arrive.
    inbox: Table,
    /// Whether every rank has one for the same columns.
    has_inbox: bool,
}

impl WayBack {
    /// Whether the inbox has columns of these types.
    fn takes(&self, table: &Table, columns: ColumnMask) -> bool {
        let type_of = |column: &Column| (column.info.type_id)();
        self.has_inbox && self.inbox.columns.iter().map(type_of).eq(table.selected(columns).map(type_of))
    }
}

#[kernel(index)]
fn planned_row(k: usize, rows: &View<u32>) -> u32 {
    rows.at(k)
}

/// Where the arrivals go, from the `first` on.
fn arrival_rows<'a>(targets: &'a Option<Buffer<u32>>, table: &Table, first: usize) -> RowMap<'a> {
    match targets {
        Some(targets) => RowMap::listed(targets, first),
        None => RowMap::from(table.len() + first),
    }
}

impl Plan {
    /// One that sends nothing.
    pub fn new(device: &Arc<Device>) -> Self {
        let inbox = Table::new(device, []);
        Self {
            rows: Buffer::new(device),
            traffic: Traffic::default(),
            targets: None,
            left_to_user: 0,
            mailbox: Mailbox::new(device),
            reserved_row_bytes: 0,
            way_back: WayBack { sort: Sort::new(device), is_sorted: false, inbox, has_inbox: false },
        }
    }

    /// Every rank must do so at the same point, even if its own traffic is as before.
    pub fn set_traffic(&mut self, traffic: Traffic) {
        self.traffic = traffic;
        self.reserved_row_bytes = 0;
        self.way_back.is_sorted = false;
    }

    /// Takes over the memory for messages of the plan that this one replaces, since pinning is slow.
    pub fn succeed(&mut self, old: Self) {
        self.mailbox = old.mailbox;
    }

    pub fn arrivals(&self) -> usize {
        total_rows(&self.traffic.receives) + self.traffic.own_rows
    }

    fn departures(&self) -> usize {
        total_rows(&self.traffic.sends) + self.traffic.own_rows
    }

    /// How many of the arrivals, which are the last, are the rank's own rows. The last of `rows` name those.
    pub fn own_rows(&self) -> usize {
        self.traffic.own_rows
    }

    /// Makes room to send these flat columns. It is local, so its result must go into an all-reduce before the next `start`.
    pub fn reserve(&mut self, context: &Context, table: &Table, columns: ColumnMask) -> Result<()> {
        let row_bytes = packed_row_bytes(table, columns);
        self.mailbox.reserve(context, self.traffic.outward(), row_bytes)?;
        self.reserved_row_bytes = row_bytes;
        Ok(())
    }

    /// Does a `reserve` on every rank, unless they have. Peers would wait for ever for one that ran out of memory alone.
    ///
    /// Collective, but a steady step sends nothing.
    pub fn reserve_together(&mut self, context: &Context, table: &Table, columns: ColumnMask) -> Result<()> {
        if packed_row_bytes(table, columns) > self.reserved_row_bytes {
            let reserved = self.reserve(context, table, columns);
            context.comm.all_reduce(RESERVING, reserved).inspect_err(|_| self.reserved_row_bytes = 0)?;
        }
        Ok(())
    }

    /// Starts to pack the messages of the next `start`, if every rank has memory for them, and forks. They come from the
    /// plan's rows, unless `present_rows` says where those still are. It is local.
    pub fn pack_ahead(
        &mut self,
        context: &Context,
        table: &Table,
        columns: ColumnMask,
        present_rows: Option<&Buffer<u32>>,
    ) -> Result<Option<Packed>> {
        let row_bytes = packed_row_bytes(table, columns);
        if row_bytes > self.reserved_row_bytes {
            return Ok(None);
        }
        let rows = RowMap::listed(present_rows.unwrap_or(&self.rows), 0);
        let flow = self.traffic.outward();
        // In the side queue it could lose the race with a long launch, and wait for that one's first blocks to end.
        self.mailbox.pack(context, flow, table, columns, rows)?;
        context.device.fork()?;
        context.device.aside(|| self.mailbox.stage(context, flow, row_bytes))?;
        Ok(Some(Packed { columns }))
    }

    /// Starts to send these flat columns, which must be current on the device. They come from the table itself, or from
    /// a `source` with the same columns. Messages that are `packed` are used if they are the right ones.
    ///
    /// Collective.
    pub fn start<'a>(
        &mut self,
        context: &'a Context,
        source: Option<&Table>,
        table: &mut Table,
        columns: ColumnMask,
        packed: Option<Packed>,
    ) -> Result<Transit<'a>> {
        self.reserve_together(context, table, columns)?;
        let traffic = &self.traffic;
        let own_rows = RowMap::listed(&self.rows, total_rows(&traffic.sends));
        let own_targets = arrival_rows(&self.targets, table, total_rows(&traffic.receives));
        let moves = RowMoves { count: traffic.own_rows, from: own_rows, to: own_targets };
        match source {
            Some(source) => copy_between(source, columns, table, columns, moves)?,
            None => copy_within(table, columns & !self.left_to_user, moves)?,
        }
        let to_pack = packed.is_none_or(|packed| packed.columns != columns).then(|| RowMap::listed(&self.rows, 0));
        self.mailbox.post(context, traffic.outward(), source.unwrap_or(table), columns, to_pack)
    }

    pub fn finish(&mut self, transit: Transit<'_>, table: &mut Table) -> Result<()> {
        let columns = transit.columns;
        let rows = arrival_rows(&self.targets, table, 0);
        self.mailbox.collect(transit, table, columns, rows)
    }

    /// `start` and `finish`.
    pub fn send(
        &mut self,
        context: &Context,
        source: Option<&Table>,
        table: &mut Table,
        columns: ColumnMask,
    ) -> Result<()> {
        let transit = self.start(context, source, table, columns, None)?;
        self.finish(transit, table)
    }

    /// The way back: merges these flat columns of each arrival into the row that it came from, in a fixed order. They
    /// must be current on the device.
    ///
    /// Collective.
    pub fn put(&mut self, context: &Context, table: &mut Table, rule: Merge, columns: ColumnMask) -> Result<()> {
        if !self.way_back.is_sorted || !self.way_back.takes(table, columns) {
            let prepared = self.prepare_way_back(context, table, columns);
            let prepared = context.comm.all_reduce(RESERVING, prepared);
            self.way_back.is_sorted = prepared.is_ok();
            self.way_back.has_inbox = prepared.is_ok();
            prepared?;
        }
        let Self { traffic, targets, mailbox, way_back: WayBack { sort, inbox, .. }, .. } = self;
        let own_rows = arrival_rows(targets, table, total_rows(&traffic.receives));
        let own_targets = RowMap::from(total_rows(&traffic.sends));
        copy_between(table, columns, inbox, !0, RowMoves { count: traffic.own_rows, from: own_rows, to: own_targets })?;
        let transit =
            mailbox.post(context, traffic.homeward(), table, columns, Some(arrival_rows(targets, table, 0)))?;
        mailbox.collect(transit, inbox, !0, RowMap::from(0))?;
        table.launch(columns, columns, 0..table.len(), |table| merge_sorted(table, rule, columns, inbox, sort, None))
    }

    fn prepare_way_back(&mut self, context: &Context, table: &Table, columns: ColumnMask) -> Result<()> {
        let count = self.departures();
        let way_back = &mut self.way_back;
        if !way_back.takes(table, columns) {
            way_back.inbox = Table::new(&context.device, table.selected(columns).map(|column| column.info));
        }
        self.mailbox.reserve(context, self.traffic.homeward(), packed_row_bytes(table, columns))?;
        way_back.inbox.reserve(count)?;
        if !way_back.is_sorted {
            way_back.sort.sort(count, planned_row(&self.rows.view()))?;
        }
        Ok(())
    }
}
