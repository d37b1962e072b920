//! Tells whether the containers that the ranks have brought to a collective are parts of one whole.
//!
//! A container gets a number at its first collective, and every later one compares the numbers. The first is the hard
//! part: making a set of particles is local, and a rank may make spare ones, so counting them does not match them up.
//! What must hold is that the containers of one type that the ranks do share were made in the same order on each.

use super::fingerprint::{Fingerprint, hash};
use crate::error::{Error, Result, error, lock};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::reduce::Reduce;
use crate::math::MinMax;
use corpuscle_macros::{Aggregate, helper};
use std::collections::{BTreeMap, HashMap};
use std::panic::Location;
use std::sync::{Arc, Mutex};

/// This rank's living containers.
#[derive(Default)]
pub(super) struct Registry {
    /// By the order in which they were made.
    records: BTreeMap<u64, Record>,
    made: u64,
    made_at: HashMap<&'static Location<'static>, u64>,
    /// How many numbers have been given out, which is the same on every rank.
    numbered: u64,
}

struct Record {
    type_hash: u64,
    /// A hash of the line of the program that made it, and of how many that line had made before.
    origin: u64,
    number: Option<u64>,
    /// How many younger containers of its type got their number before it.
    overtaken_by: u64,
}

/// A container's entry in the registry.
pub(super) struct Identity {
    key: u64,
    registry: Arc<Mutex<Registry>>,
}

/// The container of a collective, as some ranks see it. The default is none.
#[derive(Aggregate, Clone, Copy, Default)]
pub(super) struct Subject {
    pub type_hash: u64,
    /// From 1 on, or 0 if none of these ranks has a number for it.
    pub number: u64,
    /// Whether any of these ranks has no number for it.
    pub is_new: bool,
}

/// What the ranks compare at a container's first collective.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Introduction {
    origin: Fingerprint,
    /// How many containers of its type have no number, and which of those it is.
    unnumbered: Fingerprint,
    place: Fingerprint,
    overtaken_by: Fingerprint,
    /// Whether another container has the number that other ranks gave for this one.
    number_is_taken: bool,
}

#[helper]
impl Reduce for Introduction {
    fn identity() -> Self {
        let none = Fingerprint::identity();
        Self { origin: none, unnumbered: none, place: none, overtaken_by: none, number_is_taken: false }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            origin: self.origin.combine(other.origin),
            unnumbered: self.unnumbered.combine(other.unnumbered),
            place: self.place.combine(other.place),
            overtaken_by: self.overtaken_by.combine(other.overtaken_by),
            number_is_taken: self.number_is_taken | other.number_is_taken,
        }
    }
}

impl Introduction {
    /// Whether the ranks mean one container.
    pub fn is_convincing(self, subject: Subject) -> bool {
        if subject.number != 0 {
            // A rank may replace its part of a container with a new one.
            return !self.number_is_taken;
        }
        // Where a rank has spares the places prove nothing, and a wrong match shows at the next container.
        let has_same_place = self.place.is_common() || !self.unnumbered.is_common();
        self.origin.is_common() || has_same_place && self.overtaken_by.is_common()
    }
}

/// For a collective on two containers. Its all-reduce checks one, and carries the `Comm::container_number` of the other.
pub(crate) fn check_same_container(operation: &str, numbers: MinMax<u64>) -> Result<()> {
    if numbers.min == numbers.max { Ok(()) } else { Err(mix_up("the ranks", operation)) }
}

pub(super) fn mix_up(ranks: &str, operation: &str) -> Error {
    error!(
        Communication,
        "{ranks} are at {operation} with different containers: every rank must make and use its sets and grids in the same \
         order, which a `HashMap` does not keep"
    )
}

impl Identity {
    #[track_caller]
    pub fn new<A: Aggregate>(shared: &Arc<Mutex<Registry>>, sort: &str) -> Self {
        let line = Location::caller();
        let mut registry = lock(shared);
        let made_here = registry.made_at.entry(line).or_default();
        *made_here += 1;
        let record = Record {
            type_hash: hash((sort, std::any::type_name::<A>(), A::signature())),
            origin: hash((line, *made_here)),
            number: None,
            overtaken_by: 0,
        };
        registry.made += 1;
        let key = registry.made;
        registry.records.insert(key, record);
        Self { key, registry: shared.clone() }
    }

    pub fn subject(&self) -> Subject {
        let registry = lock(&self.registry);
        let record = &registry.records[&self.key];
        Subject { type_hash: record.type_hash, number: record.number.unwrap_or(0), is_new: record.number.is_none() }
    }

    /// `subject` is that of all ranks.
    pub fn introduction(&self, subject: Subject) -> Introduction {
        let registry = lock(&self.registry);
        let own = &registry.records[&self.key];
        let is_rival = |record: &&Record| record.type_hash == own.type_hash && record.number.is_none();
        let older = registry.records.range(..self.key).map(|(_, record)| record);
        Introduction {
            origin: Fingerprint::of(own.origin),
            unnumbered: Fingerprint::of(registry.records.values().filter(is_rival).count()),
            place: Fingerprint::of(older.filter(is_rival).count()),
            overtaken_by: Fingerprint::of(own.overtaken_by),
            number_is_taken: own.number.is_none()
                && registry.records.values().any(|record| record.number == Some(subject.number)),
        }
    }

    /// Comes after a convincing introduction, on every rank.
    pub fn take_number(&self, subject: Subject) {
        let registry = &mut *lock(&self.registry);
        let mut number = subject.number;
        if number == 0 {
            registry.numbered += 1;
            number = registry.numbered;
            for (_, older) in registry.records.range_mut(..self.key) {
                older.overtaken_by += u64::from(older.type_hash == subject.type_hash);
            }
        }
        registry.records.entry(self.key).and_modify(|record| record.number = Some(number));
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        lock(&self.registry).records.remove(&self.key);
    }
}
