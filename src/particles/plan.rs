//! Which rows go to which ranks, and their way there. Migration and ghosts share it.

use crate::backend::{Device, Memory, Route, Side, Strips};
use crate::comm::Message;
use crate::storage::{Buffer, Mask, RowMap, Table};
use crate::{Context, Result};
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

    /// Collective among the peers: sends these columns, which must be current on the device.
    ///
    /// # Safety
    /// `rows` must be rows of the table, which must have room for the arrivals.
    pub unsafe fn send(&self, context: &Context, table: &Table, mask: Mask, mailbox: &mut Mailbox) -> Result<()> {
        let (sent, received, record) = (total(&self.sends), total(&self.receives), table.record(mask));
        // SAFETY: the caller's promise, and the mailbox has room for the records.
        unsafe {
            if sent + received > 0 && record.bytes > 0 {
                let (outgoing, incoming) = mailbox.reserve(context, sent * record.bytes, received * record.bytes)?;
                table.pack(record, RowMap::listed(self.rows.raw(), 0), sent, outgoing)?;
                mailbox.exchange(context, &self.sends, &self.receives, record.bytes)?;
                table.unpack(record, RowMap::from(table.len()), received, incoming)?;
            }
            let maps = (RowMap::listed(self.rows.raw(), sent), RowMap::from(table.len() + received));
            table.copy_rows(self.own_rows, maps, table.selected(mask).map(|column| (column, column.device_planes())))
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

    fn reserve(&mut self, context: &Context, outgoing: usize, incoming: usize) -> Result<(usize, usize)> {
        let staged = (!context.sends_from_device).then_some((Side::Host, &mut self.on_host));
        for (side, boxes) in staged.into_iter().chain([(Side::Device, &mut self.on_device)]) {
            for (memory, bytes) in
                boxes.iter_mut().zip([outgoing, incoming]).filter(|(memory, bytes)| memory.bytes < *bytes)
            {
                *memory = Memory::new(&context.device, side, bytes + bytes / 4, 1)?;
            }
        }
        Ok((self.on_device[0].address, self.on_device[1].address))
    }

    fn exchange(&mut self, context: &Context, sends: &[Segment], receives: &[Segment], row_bytes: usize) -> Result<()> {
        let (device, is_staged) = (&context.device, !context.sends_from_device);
        let [outgoing, incoming] =
            if is_staged { &self.on_host } else { &self.on_device }.each_ref().map(|memory| memory.address);
        // SAFETY: `reserve` made room. The wait ends this packing and the last unpacking before MPI touches either.
        unsafe {
            if is_staged {
                device.copy(
                    Route::to(Side::Host),
                    Strips::one(self.on_device[0].address, outgoing, total(sends) * row_bytes),
                )?;
            }
            device.wait()?;
            context.comm.exchange(
                "an exchange of particles",
                &mut messages(sends, outgoing, row_bytes),
                &mut messages(receives, incoming, row_bytes),
            )?;
            if is_staged {
                device.copy(
                    Route::to(Side::Device),
                    Strips::one(incoming, self.on_device[1].address, total(receives) * row_bytes),
                )?;
            }
        }
        Ok(())
    }
}

fn messages(segments: &[Segment], address: usize, row_bytes: usize) -> impl Iterator<Item = Message> {
    segments.iter().scan(address, move |next, &Segment { peer, rows }| {
        Some(Message { peer, address: std::mem::replace(next, *next + rows * row_bytes), bytes: rows * row_bytes })
    })
}
