//! Collectives and messages among ranks: over MPI, or within one process.
//!
//! Every collective of the library starts with an all-reduce that also carries the operation's name, the container that
//! it works on, and any error. So ranks that have failed, or are at different places in the program, all learn of it
//! before any of them sends data.

mod all_reduce;
mod contribution;
#[cfg(feature = "mpi")]
mod cray;
mod emulation;
mod fingerprint;
mod identity;
mod launcher;
mod messages;
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod mpi;
mod relay;
mod shared_sums;
mod transfers;

pub use emulation::EmulatedNetwork;

pub(crate) use fingerprint::Fingerprint;
pub(crate) use identity::check_same_container;
pub(crate) use launcher::Launch;
pub(crate) use messages::Message;
#[cfg(feature = "mpi")]
pub(crate) use mpi::Communicator;
pub(crate) use mpi::Link;
pub(crate) use shared_sums::KeyedCounts;
pub(crate) use transfers::{MessageBuffers, MessageSize, Posted};

use crate::error::{Error, Result, error, lock};
use crate::kernel::aggregate::Aggregate;
use contribution::Contribution;
use identity::{Identity, Registry};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// A rank's place in the job.
#[derive(Clone, Copy)]
pub(crate) struct InJob {
    pub rank: usize,
    pub size: usize,
    pub node: OnMachine,
}

/// A rank's place among those on its machine.
#[derive(Clone, Copy)]
pub(crate) struct OnMachine {
    pub rank: usize,
    pub ranks: usize,
    /// The ranks that may run on this one's cores, itself included.
    pub sharers: usize,
}

/// How long a rank may wait, and what it says when it then aborts the job.
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) struct Deadline<'a> {
    operation: &'a str,
    since: Instant,
    limit: Duration,
    /// The error of a rank that waits only to tell the others.
    cause: Option<&'a Error>,
}

/// The ranks of a job, as the program or one of its containers talks to them.
pub(crate) struct Comm {
    pub rank: usize,
    pub size: usize,
    pub node: OnMachine,
    pub counts: Arc<MessageCounts>,
    /// A lone rank that has one is its own neighbour.
    network: Option<EmulatedNetwork>,
    timeout: Duration,
    channel: Arc<Mutex<Channel>>,
    registry: Arc<Mutex<Registry>>,
    /// The container whose collectives these are. A lone rank needs none.
    container: Option<Identity>,
}

/// What a rank has done since the job began.
#[derive(Default)]
pub(crate) struct MessageCounts {
    /// The all-reduces and announcements, which every rank must come to.
    pub agreements: AtomicU64,
    pub messages_sent: AtomicU64,
    pub bytes_sent: AtomicU64,
}

impl MessageCounts {
    fn add_agreement(&self) {
        self.agreements.fetch_add(1, Relaxed);
    }

    fn add_message(&self, bytes: usize) {
        self.messages_sent.fetch_add(1, Relaxed);
        self.bytes_sent.fetch_add(bytes as u64, Relaxed);
    }
}

struct Channel {
    /// `None` for a lone process, and after the job has finished.
    link: Option<Link>,
    own: Contribution,
    received: Contribution,
}

impl Comm {
    pub fn new(link: Option<Link>, timeout: Duration) -> Self {
        let alone = InJob { rank: 0, size: 1, node: OnMachine { rank: 0, ranks: 1, sharers: 1 } };
        let InJob { rank, size, node } = link.as_ref().map_or(alone, Link::placement);
        let node = launcher::among_all_processes(node);
        let channel = Channel { link, own: Contribution::default(), received: Contribution::default() };
        let channel = Arc::new(Mutex::new(channel));
        let registry = Arc::default();
        Self { rank, size, node, counts: Arc::default(), network: None, timeout, channel, registry, container: None }
    }

    /// The same lone rank, but with this network between it and itself.
    pub fn emulating(self, network: Option<EmulatedNetwork>) -> Self {
        Self { network, ..self }
    }

    /// Whether the rank's own periodic images go as messages.
    pub fn is_own_neighbor(&self) -> bool {
        self.network.is_some()
    }

    /// Whether ghosts and halos may come as messages.
    pub fn has_peers(&self) -> bool {
        self.size > 1 || self.is_own_neighbor()
    }

    /// The same ranks, for a new container of `A`. Each of its collectives checks that all ranks mean that container.
    #[track_caller]
    pub fn for_container<A: Aggregate>(&self, sort: &str) -> Self {
        let container = if self.size > 1 { Some(Identity::new::<A>(&self.registry, sort)) } else { None };
        let counts = self.counts.clone();
        Self { counts, channel: self.channel.clone(), registry: self.registry.clone(), container, ..*self }
    }

    /// The number that all ranks know the container by. It is 0 before its first collective, and on a lone rank.
    pub fn container_number(&self) -> u64 {
        self.container.as_ref().map_or(0, |container| container.subject().number)
    }

    /// Says something on standard error that every rank has found, once for the job.
    pub fn note(&self, text: impl std::fmt::Display) {
        if self.rank == 0 {
            crate::error::note(text);
        }
    }

    /// Refuses to be one of several processes that a launcher has started, but that do not know of each other.
    pub fn check_launch(&self, launch: Option<Launch>) -> Result<()> {
        match launch {
            Some(launch) if self.size == 1 => Err(launch.refusal(Link::library())),
            _ => Ok(()),
        }
    }

    fn deadline<'a>(&self, operation: &'a str) -> Deadline<'a> {
        Deadline { operation, since: Instant::now(), limit: self.timeout, cause: None }
    }

    fn open_channel(&self) -> Result<MutexGuard<'_, Channel>> {
        let channel = lock(&self.channel);
        let Some(link) = &channel.link else {
            return Err(error!(Communication, "the job has finished, so its ranks cannot communicate"));
        };
        link.check_thread()?;
        Ok(channel)
    }
}
