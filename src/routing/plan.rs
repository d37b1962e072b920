//! Which rows go to which ranks.

use super::mailbox::{Mailbox, Transit};
use crate::backend::{Device, Side};
use crate::comm::Comm;
use crate::kernel::aggregate::from_bytes;
use crate::kernel::nested::Values;
use crate::parallel::{Sort, lower_bound, merge_sorted};
use crate::storage::{Buffer, Mask, RowMap, Table};
use crate::{Context, Merge, Result, View, kernel};
use std::sync::Arc;

/// Consecutive rows for or from one other rank.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub peer: usize,
    pub rows: usize,
}

pub(crate) struct Plan {
    /// The rows to send: those for other ranks, then those that this rank copies for itself.
    pub rows: Buffer<u32>,
    pub sends: Vec<Segment>,
    pub receives: Vec<Segment>,
    pub own_rows: usize,
    /// Where the arrivals go, in the same order. Without it they follow the table's last row.
    targets: Option<Buffer<u32>>,
    /// For the way back: `rows` in order if they are current, and the columns that last came.
    sorted: (Sort, bool),
    inbox: Option<(Mask, Table)>,
    mailbox: Mailbox,
}

pub(super) fn total(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.rows).sum()
}

#[kernel(index)]
fn planned_row(k: usize, rows: &View<u32>) -> u32 {
    rows.at(k)
}

#[kernel(index)]
fn end_of_peer(peer: usize, owners: &View<u64>) -> usize {
    lower_bound(owners, peer as u64 + 1)
}

/// Where the arrivals go, from the `first` on.
fn arrival_rows<'a>(targets: &'a Option<Buffer<u32>>, table: &Table, first: usize) -> RowMap<'a> {
    targets.as_ref().map_or(RowMap::from(table.len() + first), |targets| RowMap::listed(targets, first))
}

/// An owner, the rows that are wanted of it, and the rows that they are for.
pub(crate) type Request = (usize, (Vec<u32>, Vec<u32>));

impl Plan {
    pub fn new(device: &Arc<Device>) -> Self {
        let (rows, sorted) = (Buffer::new(device), (Sort::new(device), false));
        Self {
            rows,
            sends: Vec::new(),
            receives: Vec::new(),
            own_rows: 0,
            targets: None,
            sorted,
            inbox: None,
            mailbox: Mailbox::new(device),
        }
    }

    /// Collective.
    pub fn from_requests(context: &Context, requests: Result<Vec<Request>>) -> Result<Self> {
        const OPERATION: &str = "the planning of an exchange";
        let (mut requests, rank) = (context.comm.share_fate(OPERATION, requests)?, context.rank());
        requests.sort_by_key(|(owner, _)| (*owner == rank, *owner));
        let parcels =
            requests.iter().map(|(owner, (rows, _))| (*owner, rows.iter().flat_map(|row| row.to_ne_bytes()).collect()));
        let mut asked = context.comm.deliver(OPERATION, Ok(parcels.collect()))?;
        asked.sort_by_key(|(peer, _)| *peer == rank);
        let (mut plan, mut targets) = (Self::new(&context.device), Buffer::new(&context.device));
        plan.sends = asked.iter().map(|(peer, bytes)| Segment { peer: *peer, rows: bytes.len() / 4 }).collect();
        plan.receives = requests.iter().map(|(peer, (rows, _))| Segment { peer: *peer, rows: rows.len() }).collect();
        plan.own_rows = plan
            .sends
            .pop_if(|last| last.peer == rank)
            .and(plan.receives.pop_if(|last| last.peer == rank))
            .map_or(0, |own| own.rows);
        let rows: Vec<_> =
            asked.iter().flat_map(|(_, bytes)| bytes.as_chunks().0).map(|&row| u32::from_ne_bytes(row)).collect();
        let uploaded = plan
            .rows
            .upload(&rows)
            .and(targets.upload(&requests.into_iter().flat_map(|(_, (_, targets))| targets).collect::<Vec<_>>()));
        context.comm.share_fate(OPERATION, uploaded).map(|()| Self { targets: Some(targets), ..plan })
    }

    /// Collective: sends each row to the rank that is its sorted key. A rank's own go as a message too, so that
    /// all arrive in the order of their senders.
    pub fn from_owners(context: &Context, sorted: Result<Sort>) -> Result<Self> {
        const OPERATION: &str = "the planning of an exchange";
        let (device, mut ends) = (&context.device, Buffer::new(&context.device));
        let plan = sorted.and_then(|sort| {
            ends.target(context.ranks())?.fill(end_of_peer(&sort.keys().view()))?;
            let ends = ends.download()?.into_iter().enumerate();
            let sends =
                ends.scan(0, |start, (peer, end)| Some(Segment { peer, rows: end - std::mem::replace(start, end) }));
            Ok(Self {
                rows: sort.into_order(),
                sends: sends.filter(|segment| segment.rows > 0).collect(),
                ..Self::new(device)
            })
        });
        let mut plan = context.comm.share_fate(OPERATION, plan)?;
        plan.announce(&context.comm, OPERATION).map(|()| plan)
    }

    /// Collective: tells the peers of `sends`, and fills in `receives`.
    pub fn announce(&mut self, comm: &Comm, operation: &str) -> Result<()> {
        let notes = comm.announce(
            operation,
            self.sends.iter().map(|segment| (segment.peer, segment.rows.to_ne_bytes().into())).collect(),
        )?;
        self.receives =
            notes.iter().map(|(peer, note)| Segment { peer: *peer, rows: from_bytes(note).unwrap_or(0) }).collect();
        Ok(())
    }

    /// Takes over the memory for messages of the plan that this one replaces, since pinning is slow.
    pub fn succeed(&mut self, old: Self) {
        self.mailbox = old.mailbox;
    }

    /// Comes after `rows` have changed.
    pub fn forget_order(&mut self) {
        self.sorted.1 = false;
    }

    pub fn arrivals(&self) -> usize {
        total(&self.receives) + self.own_rows
    }

    fn departures(&self) -> usize {
        total(&self.sends) + self.own_rows
    }

    /// Collective among the peers: starts to send these flat columns, which must be current on the device. They come from
    /// the table itself, or from another with the same columns.
    pub fn start<'a>(
        &mut self,
        context: &'a Context,
        source: Option<&Table>,
        table: &mut Table,
        mask: Mask,
    ) -> Result<Transit<'a>> {
        let own =
            (RowMap::listed(&self.rows, total(&self.sends)), arrival_rows(&self.targets, table, total(&self.receives)));
        table.copy_rows(mask, source.map(|source| (source, mask)), self.own_rows, own)?;
        let leaving = (source.unwrap_or(table), mask, RowMap::listed(&self.rows, 0));
        self.mailbox.post(context, leaving, [&self.sends, &self.receives])
    }

    pub fn finish(&mut self, transit: Transit<'_>, table: &mut Table) -> Result<()> {
        let (mask, rows) = (transit.mask, arrival_rows(&self.targets, table, 0));
        self.mailbox.collect(transit, (table, mask, rows))
    }

    /// `start` and `finish`.
    pub fn send(&mut self, context: &Context, source: Option<&Table>, table: &mut Table, mask: Mask) -> Result<()> {
        let transit = self.start(context, source, table, mask)?;
        self.finish(transit, table)
    }

    /// Collective among the peers: the way back. Merges these flat columns of each arrival into the row that it came
    /// from, in a fixed order. They must be current on the device.
    pub fn put(&mut self, context: &Context, table: &mut Table, rule: Merge, mask: Mask) -> Result<()> {
        let count = self.departures();
        self.inbox.take_if(|(held, _)| *held != mask);
        let new_inbox = || (mask, Table::new(&context.device, table.selected(mask).map(|column| column.info)));
        let (_, inbox) = self.inbox.get_or_insert_with(new_inbox);
        inbox.reserve(count)?;
        if !self.sorted.1 {
            self.sorted.0.sort(count, planned_row(&self.rows.view()))?;
            self.sorted.1 = true;
        }
        let own = (arrival_rows(&self.targets, table, total(&self.receives)), RowMap::from(total(&self.sends)));
        inbox.copy_rows(!0, Some((table, mask)), self.own_rows, own)?;
        let returning = (&*table, mask, arrival_rows(&self.targets, table, 0));
        let transit = self.mailbox.post(context, returning, [&self.receives, &self.sends])?;
        self.mailbox.collect(transit, (inbox, !0, RowMap::from(0)))?;
        table.launch(mask, mask, 0..table.len(), |table| merge_sorted(table, rule, mask, inbox, &self.sorted.0, None))
    }

    /// Collective: sends columns that are not flat, by the host. Returns each with the values that have arrived.
    pub fn send_values(&self, comm: &Comm, table: &mut Table, mask: Mask) -> Result<Vec<(usize, Box<dyn Values>)>> {
        const OPERATION: &str = "an exchange of lists and host-only properties";
        let send = |position: usize| {
            let column = &mut table.columns[position];
            let parcels = column.refresh(Side::Host).and_then(|()| {
                let (mut rows, own) =
                    (self.rows.download()?.into_iter(), Segment { peer: comm.rank, rows: self.own_rows });
                let pack = |&Segment { peer, rows: count }: &Segment| {
                    let (mut bytes, mut rows) = (Vec::new(), rows.by_ref().take(count));
                    rows.try_for_each(|row| {
                        column.values.iter().try_for_each(|values| values.pack(row as usize, &mut bytes))
                    })?;
                    Ok((peer, bytes))
                };
                self.sends.iter().chain([&own]).map(pack).collect()
            });
            let (mut received, mut arrived) =
                (comm.deliver(OPERATION, parcels)?, (column.info.values)().expect("the column is not flat"));
            received.sort_by_key(|(peer, _)| *peer == comm.rank);
            comm.agree(OPERATION, received.iter().try_for_each(|(_, bytes)| arrived.unpack(bytes)))?;
            Ok((position, arrived))
        };
        (0..Mask::BITS as usize).filter(|position| mask >> position & 1 != 0).map(send).collect()
    }
}
