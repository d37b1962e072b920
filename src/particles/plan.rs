//! Which rows go to which ranks, and their way there. Migration and ghosts share it.

use crate::backend::{Device, Memory, Route, Side, Strips};
use crate::comm::{Comm, Message, Posted};
use crate::kernel::nested::Values;
use crate::storage::{Buffer, Mask, Record, RowMap, Table};
use crate::{Context, Result};
use std::ops::Range;
use std::sync::Arc;

/// Consecutive rows for or from one other rank.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub peer: usize,
    pub rows: usize,
}

pub(super) struct Plan {
    /// The rows to send: those for other ranks, then those that this rank copies for itself.
    pub rows: Buffer<u32>,
    pub sends: Vec<Segment>,
    /// What arrives follows the table's last row: from other ranks, then from this one.
    pub receives: Vec<Segment>,
    pub own_rows: usize,
}

fn total(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.rows).sum()
}

impl Plan {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { rows: Buffer::new(device), sends: Vec::new(), receives: Vec::new(), own_rows: 0 }
    }

    pub fn arrivals(&self) -> usize {
        total(&self.receives) + self.own_rows
    }

    pub fn departures(&self) -> usize {
        total(&self.sends) + self.own_rows
    }

    /// Collective among the peers: starts to send these flat columns, which must be current on the device.
    ///
    /// # Safety
    /// `rows` must be rows of the table, which must have room for the arrivals. The mailbox must outlive the result.
    pub unsafe fn start<'a>(
        &self,
        context: &'a Context,
        table: &Table,
        mask: Mask,
        mailbox: &mut Mailbox,
    ) -> Result<Transit<'a>> {
        let (sent, received, record) = (total(&self.sends), total(&self.receives), table.record(mask));
        let maps = (RowMap::listed(self.rows.raw(), sent), RowMap::from(table.len() + received));
        // SAFETY: the caller's promise.
        unsafe {
            table.copy_rows(
                self.own_rows,
                maps,
                table.selected(mask).map(|column| (column, column.device_planes())),
            )?;
            mailbox.post(
                context,
                (table, record, RowMap::listed(self.rows.raw(), 0)),
                [&self.sends, &self.receives],
                table.len(),
            )
        }
    }

    /// Collective among the peers: the way back. Each arrival's columns go to the row of `inbox` that has its place in
    /// `rows`.
    ///
    /// # Safety
    /// The table must hold the arrivals, and `inbox` must have just these flat columns, with room for the departures.
    pub unsafe fn send_back(
        &self,
        context: &Context,
        (table, mask): (&Table, Mask),
        inbox: &Table,
        mailbox: &mut Mailbox,
    ) -> Result<()> {
        let maps = (RowMap::from(table.len() + total(&self.receives)), RowMap::from(total(&self.sends)));
        // SAFETY: the caller's promise.
        unsafe {
            table.copy_rows(
                self.own_rows,
                maps,
                table.selected(mask).zip(inbox.columns.iter().map(|column| column.device_planes())),
            )?;
            let transit = mailbox.post(
                context,
                (table, table.record(mask), RowMap::from(table.len())),
                [&self.receives, &self.sends],
                0,
            )?;
            Transit { record: inbox.record(!0), ..transit }.finish(inbox, mailbox)
        }
    }

    /// Collective: sends columns that are not flat, by the host. Returns each with the values that have arrived.
    pub fn send_values(&self, comm: &Comm, table: &mut Table, mask: Mask) -> Result<Vec<(usize, Box<dyn Values>)>> {
        const OPERATION: &str = "an exchange of lists and host-only properties";
        let send = |position: usize| {
            let column = &mut table.columns[position];
            let parcels = column.refresh(Side::Host).and_then(|()| {
                let (mut rows, own) = (
                    self.rows.download(0..self.departures())?.into_iter(),
                    Segment { peer: comm.rank, rows: self.own_rows },
                );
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

/// Rows that are under way.
#[must_use]
pub(crate) struct Transit<'a> {
    posted: Option<Posted<'a>>,
    context: &'a Context,
    record: Record,
    /// Where they go.
    rows: Range<usize>,
}

impl Transit<'_> {
    /// # Safety
    /// The table and the mailbox must be those that it was started for.
    pub unsafe fn finish(self, table: &Table, mailbox: &Mailbox) -> Result<()> {
        // Dropping it waits.
        let Some(()) = self.posted.map(drop) else { return Ok(()) };
        let (incoming, bytes) = (mailbox.on_device[1].address, self.rows.len() * self.record.bytes);
        // SAFETY: the caller's promise, and the messages have arrived.
        unsafe {
            if !self.context.sends_from_device {
                table.device.copy(Route::to(Side::Device), Strips::one(mailbox.on_host[1].address, incoming, bytes))?;
            }
            table.unpack(self.record, RowMap::from(self.rows.start), self.rows.len(), incoming)
        }
    }
}

/// The outgoing and the incoming messages, on the device and, if MPI cannot reach that, on the host.
pub(super) struct Mailbox {
    on_device: [Memory; 2],
    on_host: [Memory; 2],
}

impl Mailbox {
    pub fn new(device: &Arc<Device>) -> Self {
        let empty = |side| [(); 2].map(|()| Memory::empty(device, side));
        Self { on_device: empty(Side::Device), on_host: empty(Side::Host) }
    }

    fn reserve(&mut self, context: &Context, outgoing: usize, incoming: usize) -> Result<()> {
        let staged = (!context.sends_from_device).then_some((Side::Host, &mut self.on_host));
        for (side, boxes) in staged.into_iter().chain([(Side::Device, &mut self.on_device)]) {
            for (memory, bytes) in
                boxes.iter_mut().zip([outgoing, incoming]).filter(|(memory, bytes)| memory.bytes < *bytes)
            {
                *memory = Memory::new(&context.device, side, bytes + bytes / 4, 1)?;
            }
        }
        Ok(())
    }

    /// Packs rows, and starts the messages whose rows will follow `first_row`.
    unsafe fn post<'a>(
        &mut self,
        context: &'a Context,
        (table, record, rows): (&Table, Record, RowMap),
        [sends, receives]: [&[Segment]; 2],
        first_row: usize,
    ) -> Result<Transit<'a>> {
        let (sent, received, device) = (total(sends), total(receives), &context.device);
        let mut transit = Transit { posted: None, context, record, rows: first_row..first_row + received };
        if (sent + received) * record.bytes == 0 {
            return Ok(transit);
        }
        self.reserve(context, sent * record.bytes, received * record.bytes)?;
        let [outgoing, incoming] = if context.sends_from_device { &self.on_device } else { &self.on_host }
            .each_ref()
            .map(|memory| memory.address);
        // SAFETY: there is room. The wait ends this packing and the last unpacking before MPI touches either.
        unsafe {
            table.pack(record, rows, sent, self.on_device[0].address)?;
            if !context.sends_from_device {
                device.copy(
                    Route::to(Side::Host),
                    Strips::one(self.on_device[0].address, outgoing, sent * record.bytes),
                )?;
            }
            device.wait()?;
            let (mut sends, mut receives) =
                (messages(sends, outgoing, record.bytes), messages(receives, incoming, record.bytes));
            transit.posted = Some(context.comm.post("an exchange of rows", &mut sends, &mut receives)?);
        }
        Ok(transit)
    }
}

fn messages(segments: &[Segment], address: usize, row_bytes: usize) -> impl Iterator<Item = Message> {
    segments.iter().scan(address, move |next, &Segment { peer, rows }| {
        Some(Message { peer, address: std::mem::replace(next, *next + rows * row_bytes), bytes: rows * row_bytes })
    })
}
