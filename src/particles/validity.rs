//! Which of the things that are built from the positions are still current.
//!
//! They come in layers, each made from the one before: the reference positions, the placement of the particles on their
//! ranks, and the arrangement, which is the order by cell, the ghosts and the cell list. A neighbour list is made from an
//! arrangement, and remembers its serial number.

use super::schedule::Trend;
use crate::search::Measurement;
use std::sync::atomic::{AtomicU64, Ordering};

/// How a set is arranged for its searches. A tree can serve any search, so it wins where they differ.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Method {
    /// By cell, with ghosts up to one distance.
    #[default]
    Cells,
    /// Along a curve, with the ghosts that its searches have asked for.
    Tree,
}

/// What is known of the last rebuild. Ranks that have it have the same, but one may lose it alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LastRebuild {
    /// The cutoff and skin that the ghosts and the cells serve.
    pub distance: f64,
    /// The largest cutoff and skin of any pair loop since. When the list expires, the next rebuild serves at least this,
    /// so that a narrow search does not take a wide one's ghosts away.
    pub asked: f64,
    /// The same two for the method.
    pub method: Method,
    pub asked_method: Method,
    /// How often pair loops have found since that the particles moved.
    pub age: u64,
    /// Whether the positions have been wrapped into a new box since, so that some may be across it from their references.
    pub is_wrapped: bool,
}

/// How far the particles of a rank are from their reference positions, at most.
#[derive(Clone, Copy)]
pub(super) struct Displacement {
    /// The version of the positions that it is for.
    pub version: u64,
    pub distance: Distance,
}

#[derive(Clone, Copy)]
pub(super) enum Distance {
    Known(f64),
    /// A launch is measuring it, or has, and the host has not asked yet.
    OnDevice(Measurement),
}

#[derive(Default)]
pub(crate) struct Validity {
    /// `None` while there are no reference positions, as after a particle has been added or removed.
    pub last_rebuild: Option<LastRebuild>,
    /// Whether each particle is on the rank that owns its reference position.
    pub(super) is_placed: bool,
    /// The serial number of the arrangement, which is unique in the process. `None` while there is none.
    pub(super) arrangement: Option<u64>,
    /// The version of the positions that the last pair loop saw. A change of their order alone carries it along.
    pub seen_positions: Option<u64>,
    pub(super) displacement: Option<Displacement>,
    pub(super) trend: Trend,
    /// Whether the box has been replaced, so that the next pair loop must wrap the positions.
    pub must_wrap: bool,
}

impl Validity {
    /// Forces a rebuild in the next pair loop. Call it after adding, removing or wrapping particles.
    pub(super) fn forget_references(&mut self) {
        self.last_rebuild = None;
        self.displacement = None;
        self.trend.latest = 0.0;
        self.must_wrap = false;
        self.forget_placement();
    }

    /// Notes that a pair loop has needed this cutoff and skin, and this method.
    pub(super) fn ask_for(&mut self, distance: f64, method: Method) {
        if let Some(last) = &mut self.last_rebuild {
            last.asked = last.asked.max(distance);
            last.asked_method = last.asked_method.max(method);
        }
    }

    pub(super) fn method(&self) -> Method {
        self.last_rebuild.map_or(Method::Cells, |last| last.method)
    }

    pub(super) fn is_wrapped(&self) -> bool {
        self.last_rebuild.is_some_and(|last| last.is_wrapped)
    }

    /// Whether there are ghosts for a user's own exchanges.
    pub(super) fn has_ghosts(&self) -> bool {
        self.arrangement.is_some() && !self.must_wrap
    }

    /// Keeps the reference positions, whose owners have changed.
    pub(super) fn forget_placement(&mut self) {
        self.is_placed = false;
        self.arrangement = None;
    }

    pub(super) fn record_arrangement(&mut self) {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.arrangement = Some(SERIALS.fetch_add(1, Ordering::Relaxed));
    }
}
