//! Agreements and messages among ranks: over MPI, or within one process.

mod ballot;
#[cfg_attr(not(feature = "mpi"), path = "absent.rs")]
#[allow(unsafe_code)]
mod link;
mod parcels;
#[allow(unsafe_code)]
mod post;

#[cfg(feature = "mpi")]
pub(crate) use link::Communicator;
pub(crate) use link::Link;
pub(crate) use post::Posted;

use crate::error::{error, lock};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::{Error, Reduce, Result};
use ballot::Ballot;
use post::Message;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// A rank's place among those on its machine.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub rank: usize,
    /// The ranks that may run on this one's cores, itself included.
    pub sharers: usize,
}

/// How long a rank may wait, and what it says when it then aborts the job.
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) struct Patience<'a> {
    operation: &'a str,
    since: Instant,
    limit: Duration,
    cause: Option<&'a Error>,
}

pub(crate) struct Comm {
    pub rank: usize,
    pub size: usize,
    pub node: Node,
    timeout: Duration,
    channel: Mutex<Channel>,
}

struct Channel {
    /// `None` for a lone process, and after the job has finished.
    link: Option<Link>,
    own: Ballot,
    received: Ballot,
}

/// How long a rank that has failed waits for the others to learn of it.
const GRACE: Duration = Duration::from_secs(3);

impl Comm {
    pub fn new(link: Option<Link>, timeout: Duration) -> Self {
        let (rank, size, node) = link.as_ref().map_or((0, 1, Node { rank: 0, sharers: 1 }), Link::place);
        Self {
            rank,
            size,
            node,
            timeout,
            channel: Mutex::new(Channel { link, own: Ballot::default(), received: Ballot::default() }),
        }
    }

    fn patience<'a>(&self, operation: &'a str) -> Patience<'a> {
        Patience { operation, since: Instant::now(), limit: self.timeout, cause: None }
    }

    fn channel(&self) -> Result<MutexGuard<'_, Channel>> {
        let channel = lock(&self.channel);
        channel
            .link
            .as_ref()
            .ok_or_else(|| error!(Communication, "the job has finished, so its ranks cannot communicate"))?
            .check_thread()?;
        Ok(channel)
    }

    /// Combines a value from every rank, in the order of the ranks. An error on any rank is the result on all, and so
    /// is a different `operation`.
    pub fn agree<T: Reduce>(&self, operation: &str, local: Result<T>) -> Result<T> {
        if self.size == 1 {
            return local;
        }
        let combine = |left: &mut Vec<u8>, right: &[u8]| {
            if let Some((first, second)) = from_bytes::<T>(left).zip(from_bytes(right)) {
                left.clear();
                to_bytes(&first.combine(second), left);
            }
        };
        let mut channel = self.agree_on_bytes(operation, local, to_bytes, &combine)?;
        from_bytes(channel.own.payload()).ok_or_else(|| error!(Communication, "the ranks run different programs"))
    }

    /// `agree` on the sums of as many numbers from each rank.
    pub fn add_up(&self, operation: &str, local: Result<Vec<u64>>) -> Result<Vec<u64>> {
        if self.size == 1 {
            return local;
        }
        let write = |numbers: &Vec<u64>, bytes: &mut Vec<u8>| {
            bytes.extend(numbers.iter().flat_map(|number| number.to_ne_bytes()))
        };
        let add = |left: &mut Vec<u8>, right: &[u8]| {
            for (sum, more) in left.as_chunks_mut().0.iter_mut().zip(right.as_chunks().0) {
                *sum = u64::from_ne_bytes(*sum).wrapping_add(u64::from_ne_bytes(*more)).to_ne_bytes();
            }
        };
        let mut channel = self.agree_on_bytes(operation, local, write, &add)?;
        Ok(channel.own.payload().as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes)).collect())
    }

    /// The channel's own ballot then holds the result.
    fn agree_on_bytes<T>(
        &self,
        operation: &str,
        local: Result<T>,
        write: impl Fn(&T, &mut Vec<u8>),
        combine: &dyn Fn(&mut Vec<u8>, &[u8]),
    ) -> Result<MutexGuard<'_, Channel>> {
        let mut channel = self.channel()?;
        channel.own.cast(self.rank, operation, std::any::type_name::<T>(), local.as_ref().err());
        local.iter().for_each(|value| write(value, channel.own.payload()));
        self.vote(&mut channel, &self.patience(operation), combine);
        channel.own.outcome().map(|()| channel)
    }

    /// This rank's own result, unless any rank has an error.
    pub fn share_fate<T>(&self, operation: &str, local: Result<T>) -> Result<T> {
        self.agree(operation, local.as_ref().map(|_| ()).map_err(Clone::clone)).and(local)
    }

    /// A binomial tree up to rank 0 and down again. MPI's own reductions fix neither the order nor the size.
    fn vote(&self, channel: &mut Channel, patience: &Patience<'_>, combine: &dyn Fn(&mut Vec<u8>, &[u8])) {
        let Channel { link: Some(link), own, received } = channel else { return };
        let subtree = if self.rank == 0 { self.size.next_power_of_two() } else { 1 << self.rank.trailing_zeros() };
        let children =
            (0..subtree.trailing_zeros()).map(|level| self.rank + (1 << level)).filter(|&child| child < self.size);
        for child in children.clone() {
            received.decode(|bytes| link.receive_ballot(child, bytes, patience));
            own.merge(received, combine);
        }
        if self.rank > 0 {
            link.send_ballot(self.rank - subtree, own.encode(), patience);
            own.decode(|bytes| link.receive_ballot(self.rank - subtree, bytes, patience));
        }
        children.rev().for_each(|child| link.send_ballot(child, own.encode(), patience));
    }

    /// Delivers short notes to ranks that do not expect them. Returns those received, in the order of their senders.
    pub fn announce(&self, operation: &str, notes: Vec<(usize, Vec<u8>)>) -> Result<Vec<(usize, Vec<u8>)>> {
        let (mut received, remote): (Vec<_>, Vec<_>) = notes.into_iter().partition(|(peer, _)| *peer == self.rank);
        if self.size > 1
            && let Some(link) = &mut self.channel()?.link
        {
            received.extend(link.announce(&remote, &self.patience(operation)));
        }
        received.sort_by_key(|(peer, _)| *peer);
        Ok(received)
    }

    /// Ends the job with the same outcome on every rank. A rank that ends early keeps voting, so the others get an
    /// error from their next collective; if they do not end soon after, it aborts them.
    pub fn finish(&self, mut outcome: Result<()>) -> Result<()> {
        let mut channel = lock(&self.channel);
        let mut failed_at = None;
        while self.size > 1 && channel.link.is_some() {
            let cause = outcome.as_ref().err();
            // A rank that is done waits for as long as the others work.
            let limit = if cause.is_some() { GRACE } else { Duration::MAX };
            let since = if cause.is_some() { *failed_at.get_or_insert_with(Instant::now) } else { Instant::now() };
            channel.own.cast(self.rank, ballot::FINISH, "", cause);
            self.vote(&mut channel, &Patience { operation: ballot::FINISH, since, limit, cause }, &|_, _| ());
            outcome = channel.own.outcome();
            if channel.own.all_are_finishing() {
                break;
            }
        }
        // Rank 0 reports before any rank exits, since mpirun kills the job at the first failure.
        if let (Err(cause), 0) = (&outcome, self.rank) {
            eprintln!("error: {cause}");
        }
        channel.link.take().into_iter().for_each(Link::close);
        outcome
    }
}
