//! Messages whose sizes both ends know. Their memory stays borrowed or owned for as long as MPI uses it.

#![allow(unsafe_code)]

use super::emulation::wait_until;
use super::{Comm, Message};
use crate::backend::Memory;
use crate::error::{Result, lock};
use std::time::Instant;

/// The length of a message to or from one rank.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) struct MessageSize {
    pub peer: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Send,
    Receive,
}

/// A message in memory that MPI can reach.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(super) struct RawMessage {
    pub direction: Direction,
    pub size: MessageSize,
    pub address: usize,
}

/// The memory that messages leave from, and that which they arrive in. In each they lie one after another.
pub(crate) struct MessageBuffers {
    pub outgoing: Memory,
    pub incoming: Memory,
}

/// Dropping it waits for the messages, so that no panic can free their memory first.
struct Waiter<'a> {
    comm: &'a Comm,
    operation: &'a str,
    _span: tracing::span::EnteredSpan,
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if let Some(link) = &mut lock(&self.comm.channel).link {
            link.complete(&self.comm.deadline(self.operation));
        }
    }
}

enum Arrival<'a> {
    ByMpi(Waiter<'a>),
    Emulated(Instant),
}

/// Messages under way, with their memory.
pub(crate) struct Posted<'a> {
    /// It comes first, since fields are dropped in order.
    arrival: Arrival<'a>,
    buffers: MessageBuffers,
}

impl Posted<'_> {
    pub fn complete(self) -> Result<MessageBuffers> {
        match self.arrival {
            Arrival::ByMpi(waiter) => drop(waiter),
            Arrival::Emulated(time) => {
                wait_until(time);
                self.buffers.incoming.device().wait_for_side()?;
            }
        }
        Ok(self.buffers)
    }
}

/// Gives each message the next bytes of the memory.
fn lay_out(
    direction: Direction,
    memory: &Memory,
    sizes: impl Iterator<Item = MessageSize> + Clone,
) -> impl Iterator<Item = RawMessage> {
    assert!(sizes.clone().map(|size| size.bytes).sum::<usize>() <= memory.bytes());
    let mut next = memory.address();
    sizes.map(move |size| {
        let address = next;
        next += size.bytes;
        RawMessage { direction, size, address }
    })
}

impl Comm {
    /// Starts messages. Those between two ranks match in order.
    ///
    /// # Safety
    /// Each must be memory that MPI can reach, which nothing else uses until the result has been dropped.
    unsafe fn start<'a>(&'a self, operation: &'a str, all: &mut dyn Iterator<Item = RawMessage>) -> Result<Waiter<'a>> {
        let span = tracing::debug_span!("exchange", operation).entered();
        let container = self.container.as_ref().map_or(0, |container| container.subject().number);
        if let Some(link) = &mut self.open_channel()?.link {
            #[cfg_attr(not(feature = "mpi"), allow(unused_unsafe))]
            // SAFETY: the caller's promise.
            unsafe {
                link.post(container, all)
            };
        }
        Ok(Waiter { comm: self, operation, _span: span })
    }

    /// Starts to send and to receive messages of these sizes. A GPU's memory takes a CUDA-aware MPI.
    ///
    /// The device must be done with both buffers, or the messages are garbage. Only the peers take part.
    pub fn post<'a>(
        &'a self,
        operation: &'a str,
        mut buffers: MessageBuffers,
        sends: impl Iterator<Item = MessageSize> + Clone,
        receives: impl Iterator<Item = MessageSize> + Clone,
    ) -> Result<Posted<'a>> {
        sends.clone().for_each(|size| self.counts.add_message(size.bytes));
        if let Some(network) = &self.network {
            let time = network.carry(&mut buffers, sends.map(|size| size.bytes).sum())?;
            return Ok(Posted { arrival: Arrival::Emulated(time), buffers });
        }
        let waiter = {
            let sends = lay_out(Direction::Send, &buffers.outgoing, sends);
            let receives = lay_out(Direction::Receive, &buffers.incoming, receives);
            // SAFETY: the memory is plain bytes, and the result owns it until it has waited.
            unsafe { self.start(operation, &mut receives.chain(sends)) }?
        };
        Ok(Posted { arrival: Arrival::ByMpi(waiter), buffers })
    }

    /// Sends some messages, fills others, and waits. Only the peers take part.
    pub(super) fn send_and_receive(&self, operation: &str, sends: &[Message], receives: &mut [Message]) -> Result<()> {
        sends.iter().for_each(|message| self.counts.add_message(message.bytes.len()));
        let size_of = |message: &Message| MessageSize { peer: message.peer, bytes: message.bytes.len() };
        let sends = sends.iter().map(|message| RawMessage {
            direction: Direction::Send,
            size: size_of(message),
            address: message.bytes.as_ptr().expose_provenance(),
        });
        let receives = receives.iter_mut().map(|message| RawMessage {
            direction: Direction::Receive,
            size: size_of(message),
            address: message.bytes.as_mut_ptr().expose_provenance(),
        });
        // SAFETY: the bytes stay borrowed until the drop has waited.
        unsafe { self.start(operation, &mut receives.chain(sends)) }.map(drop)
    }
}
