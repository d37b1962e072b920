//! Messages whose sizes both ends know. Their memory stays borrowed or owned for as long as MPI uses it.

use super::Comm;
use super::parcels::Parcel;
use crate::Result;
use crate::backend::Memory;
use crate::error::lock;

/// Bytes to or from another rank.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) struct Message {
    pub peer: usize,
    pub address: usize,
    pub bytes: usize,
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
            link.complete(&self.comm.patience(self.operation));
        }
    }
}

/// Messages under way, with the memory that they leave from and that which they arrive in.
pub(crate) struct Posted<'a> {
    /// Fields are dropped in order.
    waiter: Waiter<'a>,
    memory: [Memory; 2],
}

impl Posted<'_> {
    pub fn complete(self) -> [Memory; 2] {
        drop(self.waiter);
        self.memory
    }
}

/// For each peer and size, the next bytes of the memory.
fn in_turn(memory: &Memory, sizes: impl Iterator<Item = (usize, usize)> + Clone) -> impl Iterator<Item = Message> {
    assert!(sizes.clone().map(|(_, bytes)| bytes).sum::<usize>() <= memory.bytes());
    sizes.scan(memory.address(), |next, (peer, bytes)| {
        Some(Message { peer, address: std::mem::replace(next, *next + bytes), bytes })
    })
}

impl Comm {
    /// Those between two ranks match in order.
    ///
    /// # Safety
    /// Every range must be memory that MPI can reach, which nothing else uses until the result has been dropped.
    unsafe fn start<'a>(
        &'a self,
        operation: &'a str,
        sends: &mut dyn Iterator<Item = Message>,
        receives: &mut dyn Iterator<Item = Message>,
    ) -> Result<Waiter<'a>> {
        let span = tracing::debug_span!("exchange", operation).entered();
        if let Some(link) = &mut self.channel()?.link {
            // SAFETY: the caller's promise.
            unsafe { link.post(sends, receives) };
        }
        Ok(Waiter { comm: self, operation, _span: span })
    }

    /// Among the peers: starts to send from the first memory, and to receive into the second. Each message is a peer and
    /// a size. A GPU's memory takes a CUDA-aware MPI.
    pub fn post<'a>(
        &'a self,
        operation: &'a str,
        memory: [Memory; 2],
        [sends, receives]: [impl Iterator<Item = (usize, usize)> + Clone; 2],
    ) -> Result<Posted<'a>> {
        memory[0].wait()?;
        // SAFETY: the device is done with the memory, and the result owns it until it has waited.
        let waiter =
            unsafe { self.start(operation, &mut in_turn(&memory[0], sends), &mut in_turn(&memory[1], receives)) }?;
        Ok(Posted { waiter, memory })
    }

    /// Among the peers: sends and receives, and waits.
    pub(super) fn swap(&self, operation: &str, sends: &[(usize, &[u8])], receives: &mut [Parcel]) -> Result<()> {
        let mut sends = sends.iter().map(|&(peer, bytes)| Message {
            peer,
            address: bytes.as_ptr().expose_provenance(),
            bytes: bytes.len(),
        });
        let mut receives = receives.iter_mut().map(|(peer, bytes)| Message {
            peer: *peer,
            address: bytes.as_mut_ptr().expose_provenance(),
            bytes: bytes.len(),
        });
        // SAFETY: the bytes stay borrowed until the drop has waited.
        unsafe { self.start(operation, &mut sends, &mut receives) }.map(drop)
    }
}
