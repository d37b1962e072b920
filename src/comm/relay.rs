//! Messages between any ranks, over only a few peers of each.
//!
//! A message travels in hops of 1, 2, 4 and so on ranks, one for each bit of its distance (Bruck et al., 1997). All that
//! makes the same hop goes as one bundle. So a rank sends two messages for each doubling of the job, even if every rank
//! has something for every other. The price is that the bytes travel several times.

use super::{Comm, Message};
use crate::error::Result;
use crate::kernel::wire::{deserialize, serialize};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A message on its way.
struct Forwarded {
    sender: usize,
    receiver: usize,
    bytes: Vec<u8>,
}

const NUMBER_BYTES: usize = size_of::<usize>();

impl Forwarded {
    fn add_to(self, bundle: &mut Vec<u8>) {
        for number in [self.sender, self.receiver, self.bytes.len()] {
            bundle.extend(number.to_ne_bytes());
        }
        bundle.extend(self.bytes);
    }

    fn take_from(bundle: &mut &[u8]) -> Option<Self> {
        let mut number = || Some(usize::from_ne_bytes(bundle.split_off(..NUMBER_BYTES)?.try_into().ok()?));
        let sender = number()?;
        let receiver = number()?;
        let length = number()?;
        Some(Self { sender, receiver, bytes: bundle.split_off(..length)?.to_vec() })
    }
}

impl Comm {
    /// Does what `deliver` does, for when a rank may have to do with most of the others. Every peer must exist.
    ///
    /// Collective.
    pub fn relay(&self, operation: &str, messages: Result<Vec<Message>>) -> Result<Vec<Message>> {
        let messages = self.fail_together(operation, messages)?;
        let from_here = |Message { peer, bytes }| Forwarded { sender: self.rank, receiver: peer, bytes };
        let mut here: Vec<_> = messages.into_iter().map(from_here).collect();
        let mut hop = 1;
        while hop < self.size {
            let makes_hop =
                |message: &mut Forwarded| ((message.receiver + self.size - self.rank) % self.size) & hop != 0;
            let mut bundle = Vec::new();
            here.extract_if(.., makes_hop).for_each(|message| message.add_to(&mut bundle));
            let arrived = self.pass_on(operation, hop, bundle)?;
            let mut unread = &arrived[..];
            here.extend(std::iter::from_fn(|| Forwarded::take_from(&mut unread)));
            hop *= 2;
        }
        here.sort_by_key(|message| message.sender);
        Ok(here.into_iter().map(|message| Message { peer: message.sender, bytes: message.bytes }).collect())
    }

    /// Sends bytes so many ranks on, and returns those from as many ranks back.
    fn pass_on(&self, operation: &str, hop: usize, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let ahead = (self.rank + hop) % self.size;
        let behind = (self.rank + self.size - hop) % self.size;
        let mut length = [Message::of_numbers(behind, [0])];
        self.send_and_receive(operation, &[Message::of_numbers(ahead, [bytes.len() as u64])], &mut length)?;
        let length: u64 = length[0].numbers().sum();
        let mut arrival = [Message { peer: behind, bytes: vec![0; length as usize] }];
        self.send_and_receive(operation, &[Message { peer: ahead, bytes }], &mut arrival)?;
        Ok(std::mem::take(&mut arrival[0].bytes))
    }

    /// Gives rank 0 a short value from each rank, in order, and the other ranks none.
    ///
    /// Collective.
    pub fn relay_to_root<T: Serialize + DeserializeOwned>(&self, operation: &str, own: Result<T>) -> Result<Vec<T>> {
        let message = own.and_then(|value| serialize(&value)).map(|bytes| vec![Message { peer: 0, bytes }]);
        let values = self.relay(operation, message)?.iter().map(|message| deserialize(&message.bytes)).collect();
        self.fail_together(operation, values)
    }
}
