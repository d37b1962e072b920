//! A network that exists only as delays, so that one rank can be timed as if it had neighbours.
//!
//! The rank's periodic images, and the particles that cross a periodic face, are then packed and sent as messages to itself.

use super::MessageBuffers;
use crate::backend::Side;
use crate::error::Result;
use std::time::{Duration, Instant};

/// For benchmarks: the network that `Config::emulate` has a lone rank wait for.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct EmulatedNetwork {
    /// What a rank can send, and meanwhile receive.
    pub bytes_per_second: f64,
    /// How long after its last byte has left a message arrives.
    pub latency: Duration,
    /// The ranks that an agreement spans.
    pub ranks: usize,
}

pub(super) fn wait_until(time: Instant) {
    while Instant::now() < time {
        std::hint::spin_loop();
    }
}

impl EmulatedNetwork {
    /// The messages in a row that go up a tree of the ranks and down again.
    fn hops_of_agreement(&self) -> u32 {
        2 * self.ranks.next_power_of_two().ilog2()
    }

    pub(super) fn agree(&self) {
        wait_until(Instant::now() + self.latency * self.hops_of_agreement());
    }

    /// An announcement is a message, its receipt, and a barrier.
    pub(super) fn announce(&self) {
        wait_until(Instant::now() + self.latency * (2 + self.hops_of_agreement()));
    }

    /// Starts to move the bytes that leave to where they arrive, and returns when they will count as there.
    pub(super) fn carry(&self, buffers: &mut MessageBuffers, bytes: usize) -> Result<Instant> {
        let arrival = Instant::now() + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second) + self.latency;
        let MessageBuffers { outgoing, incoming } = buffers;
        match outgoing.side() {
            // A network card would take its share of the device's bandwidth too.
            Side::Device => outgoing.device().aside(|| incoming.copy_from(outgoing, bytes))?,
            // A core would take longer for a copy than the network does.
            Side::Host => std::mem::swap(outgoing, incoming),
        }
        Ok(arrival)
    }
}
