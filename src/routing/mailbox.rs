//! Packs rows into messages on the device, and unpacks those that arrive.

use super::Segment;
use super::plan::total_rows;
use crate::backend::{Device, Memory, Side};
use crate::comm::{MessageBuffers, MessageSize, Posted};
use crate::context::Context;
use crate::error::Result;
use crate::storage::{ColumnMask, RowMap, Table, pack_rows, packed_row_bytes, unpack_rows};
use std::sync::Arc;

/// The memory for messages: on the device and, if MPI cannot reach that, on the host too.
pub(super) struct Mailbox {
    on_device: MessageBuffers,
    on_host: MessageBuffers,
}

/// The rows that one exchange sends to each peer, and those that it receives.
#[derive(Clone, Copy)]
pub(super) struct Flow<'a> {
    pub sends: &'a [Segment],
    pub receives: &'a [Segment],
}

/// Rows that are under way.
#[must_use]
pub(crate) struct Transit<'a> {
    posted: Option<Posted<'a>>,
    context: &'a Context,
    arriving_rows: usize,
    pub(super) columns: ColumnMask,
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

    /// Starts to put these rows and columns of a table where they are sent from.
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
        pack_rows(table, columns, rows, leaving_rows, &mut self.on_device.outgoing)?;
        if !context.sends_from_device {
            self.on_host.outgoing.copy_from(&self.on_device.outgoing, leaving_rows * row_bytes)?;
        }
        Ok(())
    }

    /// Starts to send these rows and columns of a table, and to receive others. Without `rows`, an earlier `pack` has ended.
    /// Only the peers take part.
    pub fn post<'a>(
        &mut self,
        context: &'a Context,
        flow: Flow<'_>,
        table: &Table,
        columns: ColumnMask,
        rows: Option<RowMap<'_>>,
    ) -> Result<Transit<'a>> {
        let row_bytes = packed_row_bytes(table, columns);
        let arriving_rows = total_rows(flow.receives);
        if (total_rows(flow.sends) + arriving_rows) * row_bytes == 0 {
            return Ok(Transit { posted: None, context, arriving_rows, columns });
        }
        if let Some(rows) = rows {
            self.pack(context, flow, table, columns, rows)?;
            context.wait()?;
        }
        let buffers = if context.sends_from_device {
            std::mem::replace(&mut self.on_device, no_buffers(&context.device, Side::Device))
        } else {
            std::mem::replace(&mut self.on_host, no_buffers(&context.device, Side::Host))
        };
        let size = |segment: &Segment| MessageSize { peer: segment.peer, bytes: segment.rows * row_bytes };
        let sends = flow.sends.iter().map(size);
        let receives = flow.receives.iter().map(size);
        let posted = context.comm.post("an exchange of rows", buffers, sends, receives)?;
        Ok(Transit { posted: Some(posted), context, arriving_rows, columns })
    }

    /// Waits for the messages, and puts them into these rows and columns of a table.
    pub fn collect(
        &mut self,
        transit: Transit<'_>,
        table: &mut Table,
        columns: ColumnMask,
        rows: RowMap<'_>,
    ) -> Result<()> {
        let Some(posted) = transit.posted else { return Ok(()) };
        if transit.context.sends_from_device {
            self.on_device = posted.complete();
        } else {
            self.on_host = posted.complete();
            let bytes = transit.arriving_rows * packed_row_bytes(table, columns);
            self.on_device.incoming.copy_from(&self.on_host.incoming, bytes)?;
        }
        unpack_rows(table, columns, rows, transit.arriving_rows, &self.on_device.incoming)
    }
}
