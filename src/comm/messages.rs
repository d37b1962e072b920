//! Bytes of any length between ranks, and prefix sums over the ranks.

use super::Comm;
use crate::error::{Result, error, require};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Min};
use std::collections::BTreeMap;

/// Bytes on the host, with the rank that they are for or from.
#[derive(Clone)]
pub(crate) struct Message {
    pub peer: usize,
    pub bytes: Vec<u8>,
}

impl Message {
    /// Zeros, to receive into.
    fn blank(peer: usize, len: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        let refusal = |_| error!(OutOfMemory, "out of host memory: cannot receive {len} bytes");
        bytes.try_reserve_exact(len).map_err(refusal)?;
        bytes.resize(len, 0);
        Ok(Self { peer, bytes })
    }

    pub fn of_numbers(peer: usize, numbers: impl IntoIterator<Item = u64>) -> Self {
        Self { peer, bytes: numbers.into_iter().flat_map(u64::to_ne_bytes).collect() }
    }

    /// One message for each rank that gets any of these records. They keep their order.
    pub fn by_rank<const N: usize>(records: impl IntoIterator<Item = (usize, [u64; N])>) -> Vec<Self> {
        let mut by_rank = BTreeMap::<usize, Vec<u64>>::new();
        for (rank, record) in records {
            by_rank.entry(rank).or_default().extend(record);
        }
        by_rank.into_iter().map(|(rank, numbers)| Self::of_numbers(rank, numbers)).collect()
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = u64> {
        self.bytes.as_chunks().0.iter().map(|&number| u64::from_ne_bytes(number))
    }
}

/// 1, 2, 4 and so on, below `end`.
fn powers_of_two_below(end: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS).map(|exponent| 1 << exponent).take_while(move |&power| power < end)
}

impl Comm {
    fn check_rank(&self, rank: usize) -> Result<()> {
        require!(rank < self.size, "there is no rank {rank} in a job of {}", self.size);
        Ok(())
    }

    /// Checks that all ranks name one root.
    ///
    /// Collective.
    pub fn agree_on_root(&self, operation: &str, root: usize) -> Result<()> {
        let (Min(lowest), Max(highest)) = self.all_reduce(operation, Ok((Min(root), Max(root))))?;
        require!(lowest == highest, "the ranks differ in the root of {operation}: {lowest} and {highest}");
        self.check_rank(root)
    }

    /// Delivers short messages to ranks that do not expect them. Returns those received, in the order of their senders.
    ///
    /// Collective, and must follow an all-reduce of the same operation.
    pub fn announce(&self, operation: &str, messages: Vec<Message>) -> Result<Vec<Message>> {
        let (mut received, remote): (Vec<_>, Vec<_>) = messages.into_iter().partition(|sent| sent.peer == self.rank);
        if let Some(network) = &self.network {
            self.counts.add_agreement();
            network.announce();
        } else if self.size > 1
            && let Some(link) = &mut self.open_channel()?.link
        {
            self.counts.add_agreement();
            remote.iter().for_each(|message| self.counts.add_message(message.bytes.len()));
            received.extend(link.announce(&remote, &self.deadline(operation)));
        }
        received.sort_by_key(|message| message.peer);
        Ok(received)
    }

    /// Delivers messages of any length to ranks that do not expect them. Returns those received, by sender and then in
    /// the sender's order.
    ///
    /// Collective.
    pub fn deliver(&self, operation: &str, messages: Result<Vec<Message>>) -> Result<Vec<Message>> {
        let checked = messages.and_then(|messages| {
            messages.iter().try_for_each(|message| self.check_rank(message.peer))?;
            Ok(messages)
        });
        let messages = self.fail_together(operation, checked)?;
        let (own, remote): (Vec<_>, Vec<_>) = messages.into_iter().partition(|message| message.peer == self.rank);
        if self.size == 1 {
            return Ok(own);
        }
        let length_of = |message: &Message| Message::of_numbers(message.peer, [message.bytes.len() as u64]);
        let lengths = self.announce(operation, remote.iter().map(length_of).collect())?;
        let blanks = lengths.iter().map(|length| Message::blank(length.peer, from_bytes(&length.bytes).unwrap_or(0)));
        let mut received: Vec<_> = self.fail_together(operation, blanks.collect())?;
        self.send_and_receive(operation, &remote, &mut received)?;
        received.extend(own);
        received.sort_by_key(|message| message.peer);
        Ok(received)
    }

    /// Puts questions to other ranks. Each is a rank and a number, and the ranks ascend.
    ///
    /// Every rank gets all the numbers that it is asked about, and gives an answer for each. Returns the answers in the
    /// order of the questions.
    ///
    /// Collective.
    pub fn ask(
        &self,
        operation: &str,
        questions: &[(usize, u64)],
        answer: impl FnOnce(&[u64]) -> Result<Vec<u64>>,
    ) -> Result<Vec<u64>> {
        let all_numbers = |messages: &[Message]| -> Vec<_> { messages.iter().flat_map(Message::numbers).collect() };
        let to_one_rank =
            |same: &[(usize, u64)]| Message::of_numbers(same[0].0, same.iter().map(|&(_, number)| number));
        let asked = self.deliver(operation, Ok(questions.chunk_by(|a, b| a.0 == b.0).map(to_one_rank).collect()))?;
        let replies = answer(&all_numbers(&asked)).map(|answers| {
            let mut answers = answers.into_iter();
            let reply = |asked: &Message| Message::of_numbers(asked.peer, answers.by_ref().take(asked.numbers().len()));
            asked.iter().map(reply).collect()
        });
        Ok(all_numbers(&self.deliver(operation, replies)?))
    }

    /// Gives every rank the root's bytes. The ranks that have them double in each round.
    ///
    /// Collective.
    pub fn broadcast(&self, operation: &str, root: usize, bytes: Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.agree_on_root(operation, root)?;
        let is_root = self.rank == root;
        let own_len = bytes.as_ref().map(|bytes| if is_root { bytes.len() } else { 0 });
        let len = self.all_reduce(operation, own_len.map_err(Clone::clone))?;
        let message =
            if is_root { bytes.map(|bytes| Message { peer: root, bytes }) } else { Message::blank(root, len) };
        let mut message = self.fail_together(operation, message)?;

        // Places count from the root.
        let place = (self.rank + self.size - root) % self.size;
        let rank_at = |place| (place + root) % self.size;
        for informed in powers_of_two_below(self.size) {
            if place < informed && place + informed < self.size {
                message.peer = rank_at(place + informed);
                self.send_and_receive(operation, std::slice::from_ref(&message), &mut [])?;
            } else if (informed..2 * informed).contains(&place) {
                message.peer = rank_at(place - informed);
                self.send_and_receive(operation, &[], std::slice::from_mut(&mut message))?;
            }
        }
        Ok(message.bytes)
    }

    /// Returns the combination of the values of the lower ranks, and that of all.
    ///
    /// Collective.
    pub fn scan<T: Reduce>(&self, operation: &str, local: Result<T>) -> Result<(T, T)> {
        let all = self.all_reduce(operation, local.clone())?;
        let mut including_own = local?;
        let mut before = T::identity();
        for distance in powers_of_two_below(self.size) {
            let mut bytes = Vec::new();
            to_bytes(&including_own, &mut bytes);
            let upward = (self.rank + distance < self.size).then_some(Message { peer: self.rank + distance, bytes });
            let mut from_below = self.rank.checked_sub(distance).map(|peer| Message { peer, bytes: vec![0; T::BYTES] });
            self.send_and_receive(operation, upward.as_slice(), from_below.as_mut_slice())?;
            if let Some(lower) = from_below.and_then(|message| from_bytes::<T>(&message.bytes)) {
                including_own = lower.combine(including_own);
                before = lower.combine(before);
            }
        }
        Ok((before, all))
    }
}
