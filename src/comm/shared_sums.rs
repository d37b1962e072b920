//! Sums that each concern only some ranks. Unlike an all-reduce, a rank never sees those of the others.
//!
//! Each sum is made on one rank, whose number is its key. The ranks split into halves, and each hands a rank of the other
//! half the terms that belong there. Then each half does the same. Terms that meet on the way are added, and the totals go
//! back by the same steps. So a rank sends a few messages for each halving, with about as many terms as it has itself.

use super::{Comm, Deadline, Link};
use crate::error::Result;
use std::collections::BTreeMap;
use std::ops::Range;

/// As many counts under each key, which is a rank.
pub(crate) type KeyedCounts = BTreeMap<usize, Vec<u64>>;

fn encode(all: &KeyedCounts) -> Vec<u8> {
    let numbers = all.iter().flat_map(|(&key, counts)| std::iter::once(key as u64).chain(counts.iter().copied()));
    numbers.flat_map(u64::to_ne_bytes).collect()
}

/// The place of a rank when some are halved.
struct PlaceInHalves {
    own_half: Range<usize>,
    is_lower: bool,
    /// The rank of the other half that this one hands its terms to, and those that hand theirs to this one.
    partner: usize,
    callers: Vec<usize>,
}

impl PlaceInHalves {
    fn of(ranks: Range<usize>, rank: usize) -> Self {
        let middle = ranks.start + ranks.len() / 2;
        let is_lower = rank < middle;
        let mut halves = [ranks.start..middle, middle..ranks.end];
        halves.rotate_left(usize::from(!is_lower));
        let [own_half, other_half] = halves;
        let place = rank - own_half.start;
        let partner = other_half.start + place % other_half.len();
        let callers = other_half.skip(place).step_by(own_half.len()).collect();
        Self { own_half, is_lower, partner, callers }
    }
}

struct Summation<'a> {
    comm: &'a Comm,
    link: &'a mut Link,
    deadline: Deadline<'a>,
    counts_per_key: usize,
}

impl Summation<'_> {
    fn receive(&mut self, peer: usize) -> KeyedCounts {
        let mut bytes = Vec::new();
        self.link.receive_contribution(peer, &mut bytes, &self.deadline);
        let numbers: Vec<_> = bytes.as_chunks().0.iter().map(|&number| u64::from_ne_bytes(number)).collect();
        numbers.chunks(1 + self.counts_per_key).map(|entry| (entry[0] as usize, entry[1..].to_vec())).collect()
    }

    /// Sends to some ranks of the other half, and receives from some. A send waits for its receiver, so the halves take turns.
    fn trade(&mut self, is_lower: bool, sends: &[(usize, KeyedCounts)], senders: &[usize]) -> Vec<KeyedCounts> {
        let mut received = Vec::new();
        for is_sending in [is_lower, !is_lower] {
            if is_sending {
                for (peer, counts) in sends {
                    self.comm.send_now(self.link, *peer, &encode(counts), &self.deadline);
                }
            } else {
                received = senders.iter().map(|&peer| self.receive(peer)).collect();
            }
        }
        received
    }

    /// Returns the totals for at least the keys of these terms, which are all among the `ranks`.
    fn sum_among(&mut self, ranks: Range<usize>, terms: KeyedCounts) -> KeyedCounts {
        if ranks.len() == 1 {
            return terms;
        }
        let PlaceInHalves { own_half, is_lower, partner, callers } = PlaceInHalves::of(ranks, self.comm.rank);
        let (mut staying, leaving): (KeyedCounts, _) = terms.into_iter().partition(|(key, _)| own_half.contains(key));
        let arrived = self.trade(is_lower, &[(partner, leaving)], &callers);
        for (&key, counts) in arrived.iter().flatten() {
            let sums = staying.entry(key).or_insert_with(|| vec![0; counts.len()]);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }

        let mut totals = self.sum_among(own_half, staying);
        let reply_to = |asked: &KeyedCounts| asked.keys().map(|key| (*key, totals[key].clone())).collect();
        let replies: Vec<_> = callers.into_iter().zip(arrived.iter().map(reply_to)).collect();
        totals.extend(self.trade(is_lower, &replies, &[partner]).into_iter().flatten());
        totals
    }
}

impl Comm {
    /// Adds up what all ranks have under each key. Returns the totals for this rank's keys, and maybe some more.
    ///
    /// Collective, and must follow an all-reduce of the same operation.
    pub fn sum_by_key(&self, operation: &str, counts_per_key: usize, own: KeyedCounts) -> Result<KeyedCounts> {
        if self.size == 1 {
            return Ok(own);
        }
        let mut channel = self.open_channel()?;
        let Some(link) = &mut channel.link else { return Ok(own) };
        self.counts.add_agreement();
        let mut summation = Summation { comm: self, link, deadline: self.deadline(operation), counts_per_key };
        Ok(summation.sum_among(0..self.size, own))
    }
}
