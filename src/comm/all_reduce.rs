//! The all-reduce, through which ranks also fail together.

use super::contribution::{Combine, FINISH, Intent};
use super::identity::{Identity, Subject, mix_up};
use super::{Channel, Comm, Deadline, Fingerprint, Link};
use crate::backend::NamedRange;
use crate::error::{Result, error, lock, success_of};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::kernel::reduce::Reduce;
use std::hash::Hash;
use std::time::{Duration, Instant};

/// How long a rank that has failed waits for the others to learn of it.
const GRACE: Duration = Duration::from_secs(3);

/// A value that travels as bytes, and is combined as bytes.
struct Codec<T> {
    write: fn(&T, &mut Vec<u8>),
    read: fn(&[u8]) -> Option<T>,
    combine: fn(&mut Vec<u8>, &[u8]),
}

impl<T: Reduce> Codec<T> {
    const OF_REDUCER: Self = Self {
        write: to_bytes,
        read: from_bytes,
        combine: |lower, higher| {
            if let Some((first, second)) = from_bytes::<T>(lower).zip(from_bytes(higher)) {
                lower.clear();
                to_bytes(&first.combine(second), lower);
            }
        },
    };
}

fn values_in<T: Reduce>(bytes: &[u8]) -> Option<Vec<T>> {
    bytes.chunks(T::BYTES.max(1)).map(from_bytes).collect()
}

impl<T: Reduce> Codec<Vec<T>> {
    const OF_REDUCERS: Self = Self {
        write: |values, bytes| values.iter().for_each(|value| to_bytes(value, bytes)),
        read: values_in,
        combine: |lower, higher| {
            if let Some((first, second)) = values_in::<T>(lower).zip(values_in(higher)) {
                lower.clear();
                first.into_iter().zip(second).for_each(|(first, second)| to_bytes(&first.combine(second), lower));
            }
        },
    };
}

impl Comm {
    /// Combines a value from every rank, in the order of the ranks.
    ///
    /// An error on any rank is the result on all. So is a different `operation`, or a different container.
    pub fn all_reduce<T: Reduce>(&self, operation: &str, local: Result<T>) -> Result<T> {
        self.reduce_for_container(operation, local, &Codec::OF_REDUCER)
    }

    /// `all_reduce` on each of as many values from each rank.
    pub fn all_reduce_each<T: Reduce>(&self, operation: &str, local: Result<Vec<T>>) -> Result<Vec<T>> {
        self.reduce_for_container(operation, local, &Codec::OF_REDUCERS)
    }

    /// Returns this rank's own result, unless any rank has an error.
    pub fn fail_together<T>(&self, operation: &str, local: Result<T>) -> Result<T> {
        self.all_reduce(operation, success_of(&local))?;
        local
    }

    /// Fails unless every rank passes the same settings. `name` says what they are, as in "their box".
    pub fn check_same(&self, operation: &str, name: &str, settings: impl Hash) -> Result<()> {
        self.all_reduce(operation, Ok(Fingerprint::of(settings)))?.check(name)
    }

    fn reduce_for_container<T>(&self, operation: &str, local: Result<T>, codec: &Codec<T>) -> Result<T> {
        if !self.has_peers() {
            return local;
        }
        let _range = NamedRange::open(|| format!("agreement at {operation}"));
        self.counts.add_agreement();
        if let Some(network) = &self.network {
            network.agree();
            return local;
        }
        let own_subject = self.container.as_ref().map(Identity::subject).unwrap_or_default();
        let (total, subject) = self.reduce(operation, own_subject, local, codec)?;
        if subject.is_new {
            self.introduce_container(operation, subject)?;
        }
        Ok(total)
    }

    /// Gives the container its number, at its first collective.
    fn introduce_container(&self, operation: &str, subject: Subject) -> Result<()> {
        let Some(container) = &self.container else { return Ok(()) };
        let own = Ok(container.introduction(subject));
        let (introduction, _) = self.reduce(operation, Subject::default(), own, &Codec::OF_REDUCER)?;
        if !introduction.is_convincing(subject) {
            return Err(mix_up("the ranks", operation));
        }
        container.take_number(subject);
        Ok(())
    }

    /// Returns the total, and the subject as all ranks together see it.
    fn reduce<T>(&self, operation: &str, subject: Subject, local: Result<T>, codec: &Codec<T>) -> Result<(T, Subject)> {
        let mut channel = self.open_channel()?;
        let intent = Intent { operation, value_type: std::any::type_name::<T>(), subject };
        channel.own.reset(self.rank, intent, local.as_ref().err());
        if let Ok(value) = &local {
            (codec.write)(value, &mut channel.own.value);
        }
        self.reduce_over_tree(&mut channel, &self.deadline(operation), &codec.combine);
        channel.own.outcome()?;
        let total = (codec.read)(&channel.own.value);
        let total = total.ok_or_else(|| error!(Communication, "the ranks run different programs"))?;
        Ok((total, channel.own.subject()))
    }

    /// Merges the contributions up a binomial tree to rank 0, and hands the result down again. MPI's own reductions fix
    /// neither the order nor the size.
    fn reduce_over_tree(&self, channel: &mut Channel, deadline: &Deadline<'_>, combine: Combine<'_>) {
        let Channel { link: Some(link), own, received } = channel else { return };
        let subtree = if self.rank == 0 { self.size.next_power_of_two() } else { 1 << self.rank.trailing_zeros() };
        let children = (0..subtree.trailing_zeros()).map(|level| self.rank + (1 << level));
        let children = children.filter(|&child| child < self.size);
        for child in children.clone() {
            received.decode(|bytes| link.receive_contribution(child, bytes, deadline));
            own.merge(received, combine);
        }
        if self.rank > 0 {
            let parent = self.rank - subtree;
            self.send_now(link, parent, own.encode(), deadline);
            own.decode(|bytes| link.receive_contribution(parent, bytes, deadline));
        }
        for child in children.rev() {
            self.send_now(link, child, own.encode(), deadline);
        }
    }

    /// Sends a step of a reduction, and waits until its bytes are free again.
    pub(super) fn send_now(&self, link: &mut Link, peer: usize, bytes: &[u8], deadline: &Deadline<'_>) {
        self.counts.add_message(bytes.len());
        link.send_contribution(peer, bytes, deadline);
    }

    /// Ends the job with the same outcome on every rank.
    ///
    /// A rank that ends early goes on answering all-reduces, so the others get an error from their next collective. If
    /// they do not end soon after, it aborts them.
    pub fn finish(&self, mut outcome: Result<()>) -> Result<()> {
        let mut channel = lock(&self.channel);
        let mut failed_at = None;
        while self.size > 1 && channel.link.is_some() {
            let cause = outcome.as_ref().err();
            let deadline = match cause {
                Some(_) => {
                    let since = *failed_at.get_or_insert_with(Instant::now);
                    Deadline { operation: FINISH, since, limit: GRACE, cause }
                }
                // A rank that is done waits for as long as the others work.
                None => Deadline { limit: Duration::MAX, ..self.deadline(FINISH) },
            };
            let intent = Intent { operation: FINISH, value_type: "", subject: Subject::default() };
            channel.own.reset(self.rank, intent, cause);
            self.reduce_over_tree(&mut channel, &deadline, &|_, _| ());
            outcome = channel.own.outcome();
            if channel.own.all_are_finishing() {
                break;
            }
        }
        // Rank 0 reports before any rank exits, since mpirun kills the job at the first failure.
        if self.rank == 0
            && let Err(cause) = &outcome
        {
            let line = format!("error: {cause}\n");
            eprint!("{line}");
        }
        if let Some(link) = channel.link.take() {
            link.close();
        }
        outcome
    }
}
