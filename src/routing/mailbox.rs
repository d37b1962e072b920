//! Packs rows into messages on the device, and unpacks those that arrive.

use super::Segment;
use super::plan::total_rows;
use crate::backend::{Device, Memory, NamedRange, Side, is_aside};
use crate::comm::{MessageBuffers, MessageSize, Posted};
use crate::context::Context;
use crate::error::Result;
use crate::storage::{ColumnMask, RowMap, Table, pack_rows, packed_row_bytes, unpack_rows};
use std::sync::Arc;

/// The memory for messages: on the device and, if MPI cannot reach that, on the host too.
pub(crate) struct Mailbox {
    on_device: MessageBuffers,
    on_host: MessageBuffers,
}

/// The rows that one exchange sends to each peer, and those that it receives.
#[derive(Clone, Copy)]
pub(crate) struct Flow<'a> {
    pub sends: &'a [Segment],
    pub receives: &'a [Segment],
}

impl Flow<'_> {
    fn has_rows(self) -> bool {
        total_rows(self.sends) + total_rows(self.receives) > 0
    }
}

/// Rows that are under way.
#[must_use]
pub(crate) struct Transit<'a> {
    posted: Option<Posted<'a>>,
    context: &'a Context,
    arriving_rows: usize,
    row_bytes: usize,
    pub(super) columns: ColumnMask,
    _range: Option<NamedRange>,
}

impl Transit<'_> {
    pub fn has_messages(&self) -> bool {
        self.posted.is_some()
    }
}

fn no_buffers(device: &Arc<Device>, side: Side) -> MessageBuffers {
    MessageBuffers { outgoing: Memory::empty(device, side), incoming: Memory::empty(device, side) }
}

/// Leaves a quarter to spare, since the counts drift and a steady step must not allocate.
fn grow(memory: &mut Memory, device: &Arc<Device>, side: Side, bytes: usize) -> Result<()> {
    if memory.bytes() < bytes {
        *memory = Memory::new(device, side, bytes + bytes / 4, 1).map_err(|cause| cause.at("a message"))?;
    }
    Ok(())
}

impl Mailbox {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { on_device: no_buffers(device, Side::Device), on_host: no_buffers(device, Side::Host) }
    }

    pub fn reserve(&mut self, context: &Context, flow: Flow<'_>, row_bytes: usize) -> Result<()> {
        let reserve_on = |side, buffers: &mut MessageBuffers| {
            grow(&mut buffers.outgoing, &context.device, side, total_rows(flow.sends) * row_bytes)?;
            grow(&mut buffers.incoming, &context.device, side, total_rows(flow.receives) * row_bytes)
        };
        if !context.sends_from_device {
            reserve_on(Side::Host, &mut self.on_host)?;
        }
        reserve_on(Side::Device, &mut self.on_device)
    }

    /// Starts to put these rows and columns of a table into messages on the device.
    pub fn pack(
        &mut self,
        context: &Context,
        flow: Flow<'_>,
        table: &Table,
        columns: ColumnMask,
        rows: RowMap<'_>,
    ) -> Result<()> {
        let row_bytes = packed_row_bytes(table, columns);
        let leaving_rows = total_rows(flow.sends);
        // The plan has reserved this already, unless a fault cut the last exchange short.
        self.reserve(context, flow, row_bytes)?;
        pack_rows(table, columns, rows, leaving_rows, &mut self.on_device.outgoing)
    }

    /// Starts to copy what has been packed to where MPI can reach it.
    pub fn stage(&mut self, context: &Context, flow: Flow<'_>, row_bytes: usize) -> Result<()> {
        let bytes = total_rows(flow.sends) * row_bytes;
        if context.sends_from_device {
            Ok(())
        } else {
            self.on_host.outgoing.copy_from(&self.on_device.outgoing, bytes)
        }
    }

    /// Does a `post` of rows that the caller writes to the device's memory itself.
    pub fn post_with<'a>(
        &mut self,
        context: &'a Context,
        flow: Flow<'_>,
        row_bytes: usize,
        pack: impl FnOnce(&Memory) -> Result<()>,
    ) -> Result<Transit<'a>> {
        if flow.has_rows() {
            self.reserve(context, flow, row_bytes)?;
            pack(&self.on_device.outgoing)?;
            self.stage(context, flow, row_bytes)?;
            context.wait()?;
        }
        self.send(context, flow, row_bytes)
    }

    /// Starts to send these rows and columns of a table, and to receive others. Without `rows`, the side queue has been given
    /// their `stage`. Only the peers take part.
    pub fn post<'a>(
        &mut self,
        context: &'a Context,
        flow: Flow<'_>,
        table: &Table,
        columns: ColumnMask,
        rows: Option<RowMap<'_>>,
    ) -> Result<Transit<'a>> {
        let row_bytes = packed_row_bytes(table, columns);
        if !flow.has_rows() || row_bytes == 0 {
            return Ok(Transit { columns, ..self.send(context, flow, row_bytes)? });
        }
        let range = NamedRange::open(|| {
            let names: Vec<_> = table.selected(columns).map(|column| column.info.name).collect();
            format!("exchange of {}", names.join(", "))
        });
        if let Some(rows) = rows {
            self.pack(context, flow, table, columns, rows)?;
            self.stage(context, flow, row_bytes)?;
        }
        if rows.is_none() || is_aside() {
            context.device.wait_for_side()?;
        } else {
            context.wait()?;
        }
        Ok(Transit { columns, _range: Some(range), ..self.send(context, flow, row_bytes)? })
    }

    fn send<'a>(&mut self, context: &'a Context, flow: Flow<'_>, row_bytes: usize) -> Result<Transit<'a>> {
        let arriving_rows = total_rows(flow.receives);
        let mut transit = Transit { posted: None, context, arriving_rows, row_bytes, columns: 0, _range: None };
        if !flow.has_rows() || row_bytes == 0 {
            return Ok(transit);
        }
        let buffers = if context.sends_from_device {
            std::mem::replace(&mut self.on_device, no_buffers(&context.device, Side::Device))
        } else {
            std::mem::replace(&mut self.on_host, no_buffers(&context.device, Side::Host))
        };
        let size = |segment: &Segment| MessageSize { peer: segment.peer, bytes: segment.rows * row_bytes };
        let sends = flow.sends.iter().map(size);
        let receives = flow.receives.iter().map(size);
        transit.posted = Some(context.comm.post("an exchange of rows", buffers, sends, receives)?);
        Ok(transit)
    }

    /// Waits for the messages, and returns the device's memory that has them, if there are any.
    pub fn receive(&mut self, transit: Transit<'_>) -> Result<Option<&Memory>> {
        let Some(posted) = transit.posted else { return Ok(None) };
        if transit.context.sends_from_device {
            self.on_device = posted.complete()?;
        } else {
            self.on_host = posted.complete()?;
            self.on_device.incoming.copy_from(&self.on_host.incoming, transit.arriving_rows * transit.row_bytes)?;
        }
        Ok(Some(&self.on_device.incoming))
    }

    /// Waits for the messages, and puts them into these rows and columns of a table.
    pub fn collect(
        &mut self,
        transit: Transit<'_>,
        table: &mut Table,
        columns: ColumnMask,
        rows: RowMap<'_>,
    ) -> Result<()> {
        let count = transit.arriving_rows;
        self.receive(transit)?.map_or(Ok(()), |message| unpack_rows(table, columns, rows, count, message))
    }
}
