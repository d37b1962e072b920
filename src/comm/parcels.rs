//! Bytes of any length between ranks, and prefix sums over them.

use super::Comm;
use crate::error::{error, require};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::{Max, Min, Reduce, Result};

/// Bytes with the rank that they are for, or from.
pub(crate) type Parcel = (usize, Vec<u8>);

fn room(bytes: usize) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    room.try_reserve_exact(bytes)
        .map_err(|_| error!(OutOfMemory, "out of host memory: cannot receive {bytes} bytes"))?;
    room.resize(bytes, 0);
    Ok(room)
}

impl Comm {
    fn check_rank(&self, rank: usize) -> Result<()> {
        require!(rank < self.size, "there is no rank {rank} in a job of {}", self.size);
        Ok(())
    }

    /// Collective: checks that all name one root.
    pub fn agree_on_root(&self, operation: &str, root: usize) -> Result<()> {
        let (Min(lowest), Max(highest)) = self.agree(operation, Ok((Min(root), Max(root))))?;
        require!(lowest == highest, "the ranks differ in the root of {operation}: {lowest} and {highest}");
        self.check_rank(root)
    }

    /// Collective: delivers parcels to ranks that do not expect them. Returns those received, by sender and then in
    /// the sender's order.
    pub fn deliver(&self, operation: &str, parcels: Result<Vec<Parcel>>) -> Result<Vec<Parcel>> {
        let checked = parcels
            .and_then(|parcels| parcels.iter().try_for_each(|(peer, _)| self.check_rank(*peer)).map(|()| parcels));
        let (own, sent): (Vec<_>, Vec<_>) =
            self.share_fate(operation, checked)?.into_iter().partition(|(peer, _)| *peer == self.rank);
        if self.size == 1 {
            return Ok(own);
        }
        let sizes = self.announce(
            operation,
            sent.iter().map(|(peer, bytes)| (*peer, bytes.len().to_ne_bytes().into())).collect(),
        )?;
        let rooms = sizes.iter().map(|(peer, size)| Ok((*peer, room(from_bytes(size).unwrap_or(0))?))).collect();
        let mut received: Vec<_> = self.share_fate(operation, rooms)?;
        self.swap(operation, &sent.iter().map(|(peer, bytes)| (*peer, &bytes[..])).collect::<Vec<_>>(), &mut received)?;
        received.extend(own);
        received.sort_by_key(|(peer, _)| *peer);
        Ok(received)
    }

    /// Collective: puts numbers to other ranks, in ascending order of those. Each gets all that it is asked, and gives an
    /// answer for each. Returns the answers in the order of the questions.
    pub fn ask(
        &self,
        operation: &str,
        questions: &[(usize, u64)],
        answer: impl FnOnce(&[u64]) -> Result<Vec<u64>>,
    ) -> Result<Vec<u64>> {
        let numbers = |parcels: &[Parcel]| -> Vec<_> {
            parcels
                .iter()
                .flat_map(|(_, bytes)| bytes.as_chunks().0)
                .map(|&number| u64::from_ne_bytes(number))
                .collect()
        };
        let parcel =
            |same: &[(usize, u64)]| (same[0].0, same.iter().flat_map(|(_, number)| number.to_ne_bytes()).collect());
        let asked = self.deliver(operation, Ok(questions.chunk_by(|a, b| a.0 == b.0).map(parcel).collect()))?;
        let answers = answer(&numbers(&asked)).map(|answers| {
            let mut bytes = answers.into_iter().flat_map(u64::to_ne_bytes);
            asked.iter().map(|(peer, asked)| (*peer, bytes.by_ref().take(asked.len()).collect())).collect()
        });
        self.deliver(operation, answers).map(|answers| numbers(&answers))
    }

    /// Collective: the root's bytes, which double their holders in each round. The others pass none.
    pub fn broadcast(&self, operation: &str, root: usize, bytes: Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.agree_on_root(operation, root)?;
        let len = self.agree(operation, bytes.as_ref().map(Vec::len).map_err(Clone::clone))?;
        let mut held = [(root, self.share_fate(operation, if self.rank == root { bytes } else { room(len) })?)];
        let (place, rank_at) = ((self.rank + self.size - root) % self.size, |place| (place + root) % self.size);
        for holders in (0..usize::BITS).map(|round| 1 << round).take_while(|&holders| holders < self.size) {
            if place < holders && place + holders < self.size {
                self.swap(operation, &[(rank_at(place + holders), &held[0].1)], &mut [])?;
            } else if (holders..2 * holders).contains(&place) {
                held[0].0 = rank_at(place - holders);
                self.swap(operation, &[], &mut held)?;
            }
        }
        Ok(std::mem::take(&mut held[0].1))
    }

    /// Collective: the combination of the values of the lower ranks, and that of all.
    pub fn scan<T: Reduce>(&self, operation: &str, local: Result<T>) -> Result<(T, T)> {
        let all = self.agree(operation, local.clone())?;
        let (mut through, mut before) = (local?, T::identity());
        for distance in (0..usize::BITS).map(|round| 1 << round).take_while(|&distance| distance < self.size) {
            let mut bytes = Vec::new();
            to_bytes(&through, &mut bytes);
            let sends = (self.rank + distance < self.size).then_some((self.rank + distance, &bytes[..]));
            let mut receives = self.rank.checked_sub(distance).map(|peer| (peer, vec![0; T::BYTES]));
            self.swap(operation, sends.as_slice(), receives.as_mut_slice())?;
            if let Some(lower) = receives.and_then(|(_, bytes)| from_bytes::<T>(&bytes)) {
                (through, before) = (lower.combine(through), lower.combine(before));
            }
        }
        Ok((before, all))
    }
}
