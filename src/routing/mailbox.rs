//! Packs rows into messages on the device, and unpacks those that arrive.

use super::Segment;
use super::plan::total;
use crate::backend::{Device, Memory, Route, Side, Strips};
use crate::comm::{Message, Posted};
use crate::storage::{Record, RowMap, Table};
use crate::{Context, Result};
use std::sync::Arc;

/// The outgoing and the incoming messages, on the device and, if MPI cannot reach that, on the host.
pub(crate) struct Mailbox {
    on_device: [Memory; 2],
    on_host: [Memory; 2],
}

/// One end of an exchange: the columns, their rows, and the peers that those are for or from.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub record: Record,
    pub rows: RowMap,
    pub segments: &'a [Segment],
}

fn messages(end: End<'_>, address: usize) -> impl Iterator<Item = Message> {
    end.segments.iter().scan(address, move |next, &Segment { peer, rows }| {
        let bytes = rows * end.record.bytes;
        Some(Message { peer, address: std::mem::replace(next, *next + bytes), bytes })
    })
}

impl Mailbox {
    pub fn new(device: &Arc<Device>) -> Self {
        let empty = |side| [(); 2].map(|()| Memory::empty(device, side));
        Self { on_device: empty(Side::Device), on_host: empty(Side::Host) }
    }

    fn reserve(&mut self, context: &Context, bytes: [usize; 2]) -> Result<()> {
        let staged = (!context.sends_from_device).then_some((Side::Host, &mut self.on_host));
        for (side, boxes) in staged.into_iter().chain([(Side::Device, &mut self.on_device)]) {
            for (memory, bytes) in boxes.iter_mut().zip(bytes).filter(|(memory, bytes)| memory.bytes < *bytes) {
                *memory = Memory::new(&context.device, side, bytes + bytes / 4, 1)?;
            }
        }
        Ok(())
    }

    /// Collective among the peers.
    ///
    /// # Safety
    /// The rows that leave must be the table's. The mailbox must outlive the result.
    pub(super) unsafe fn post<'a>(
        &mut self,
        context: &'a Context,
        table: &Table,
        from: End<'_>,
        to: End<'_>,
    ) -> Result<Transit<'a>> {
        let (device, bytes) = (&context.device, [from, to].map(|end| total(end.segments) * end.record.bytes));
        let mut transit =
            Transit { posted: None, context, record: to.record, rows: to.rows, count: total(to.segments) };
        if bytes == [0; 2] {
            return Ok(transit);
        }
        self.reserve(context, bytes)?;
        let [outgoing, incoming] = if context.sends_from_device { &self.on_device } else { &self.on_host }
            .each_ref()
            .map(|memory| memory.address);
        // SAFETY: there is room. The wait ends this packing and the last unpacking before MPI touches either.
        unsafe {
            table.pack(from.record, from.rows, total(from.segments), self.on_device[0].address)?;
            if !context.sends_from_device {
                device.copy(Route::to(Side::Host), Strips::one(self.on_device[0].address, outgoing, bytes[0]))?;
            }
            device.wait()?;
            transit.posted = Some(context.comm.post(
                "an exchange of rows",
                &mut messages(from, outgoing),
                &mut messages(to, incoming),
            )?);
        }
        Ok(transit)
    }
}

/// Rows that are under way.
#[must_use]
pub(crate) struct Transit<'a> {
    posted: Option<Posted<'a>>,
    context: &'a Context,
    record: Record,
    rows: RowMap,
    count: usize,
}

impl Transit<'_> {
    pub fn has_messages(&self) -> bool {
        self.posted.is_some()
    }

    /// # Safety
    /// The table must have the rows that arrive, and the mailbox must be the one that it was started with.
    pub unsafe fn finish(self, table: &Table, mailbox: &Mailbox) -> Result<()> {
        // Dropping it waits.
        let Some(()) = self.posted.map(drop) else { return Ok(()) };
        let (incoming, bytes) = (mailbox.on_device[1].address, self.count * self.record.bytes);
        // SAFETY: the caller's promise, and the messages have arrived.
        unsafe {
            if !self.context.sends_from_device {
                table.device.copy(Route::to(Side::Device), Strips::one(mailbox.on_host[1].address, incoming, bytes))?;
            }
            table.unpack(self.record, self.rows, self.count, incoming)
        }
    }
}
