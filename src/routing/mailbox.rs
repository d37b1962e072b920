//! Packs rows into messages on the device, and unpacks those that arrive.

use super::Segment;
use super::plan::total;
use crate::backend::{Device, Memory, Side};
use crate::comm::Posted;
use crate::storage::{Mask, RowMap, Table};
use crate::{Context, Result};
use std::sync::Arc;

/// The outgoing and the incoming messages, on the device and, if MPI cannot reach that, on the host.
pub(super) struct Mailbox {
    on_device: [Memory; 2],
    on_host: [Memory; 2],
}

/// Rows that are under way.
#[must_use]
pub(crate) struct Transit<'a> {
    posted: Option<Posted<'a>>,
    context: &'a Context,
    count: usize,
    pub(super) mask: Mask,
}

impl Transit<'_> {
    pub fn has_messages(&self) -> bool {
        self.posted.is_some()
    }
}

fn empty(device: &Arc<Device>, side: Side) -> [Memory; 2] {
    [(); 2].map(|()| Memory::empty(device, side))
}

impl Mailbox {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { on_device: empty(device, Side::Device), on_host: empty(device, Side::Host) }
    }

    fn reserve(&mut self, context: &Context, bytes: [usize; 2]) -> Result<()> {
        let staged = (!context.sends_from_device).then_some((Side::Host, &mut self.on_host));
        for (side, boxes) in staged.into_iter().chain([(Side::Device, &mut self.on_device)]) {
            for (memory, bytes) in boxes.iter_mut().zip(bytes).filter(|(memory, bytes)| memory.bytes() < *bytes) {
                *memory = Memory::new(&context.device, side, bytes + bytes / 4, 1)?;
            }
        }
        Ok(())
    }

    /// Collective among the peers: starts to send rows of these columns, and to receive others.
    pub fn post<'a>(
        &mut self,
        context: &'a Context,
        (table, mask, rows): (&Table, Mask, RowMap<'_>),
        [sends, receives]: [&[Segment]; 2],
    ) -> Result<Transit<'a>> {
        let row_bytes = table.record_bytes(mask);
        let bytes = [sends, receives].map(|segments| total(segments) * row_bytes);
        let transit = Transit { posted: None, context, count: total(receives), mask };
        if bytes == [0; 2] {
            return Ok(transit);
        }
        self.reserve(context, bytes)?;
        table.pack(mask, rows, total(sends), &mut self.on_device[0])?;
        let memory = if context.sends_from_device {
            std::mem::replace(&mut self.on_device, empty(&context.device, Side::Device))
        } else {
            self.on_host[0].copy_from(&self.on_device[0], bytes[0])?;
            std::mem::replace(&mut self.on_host, empty(&context.device, Side::Host))
        };
        let sizes =
            [sends, receives].map(|segments| segments.iter().map(|segment| (segment.peer, segment.rows * row_bytes)));
        Ok(Transit { posted: Some(context.comm.post("an exchange of rows", memory, sizes)?), ..transit })
    }

    /// Waits for the rows, and puts them into these columns.
    pub fn collect(&mut self, transit: Transit<'_>, (table, mask, rows): (&mut Table, Mask, RowMap<'_>)) -> Result<()> {
        let Some(memory) = transit.posted.map(Posted::complete) else { return Ok(()) };
        if transit.context.sends_from_device {
            self.on_device = memory;
        } else {
            self.on_host = memory;
            self.on_device[1].copy_from(&self.on_host[1], transit.count * table.record_bytes(mask))?;
        }
        table.unpack(mask, rows, transit.count, &self.on_device[1])
    }
}
