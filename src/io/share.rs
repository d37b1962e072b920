//! The rows of a file of particles on their way from the parser to the ranks.
//!
//! Ranks share out the particles by id, so that one of them sees every row about a particle. That rank joins the
//! sections of a file, and finds the faults that only two rows together show.

use super::dealer::Dealer;
use super::frame::{FileTuples, TupleKind, reserve};
use crate::error::{Result, error, require};
use crate::kernel::scalar::Value;
use crate::particles::directory_rank;
use std::collections::{HashMap, HashSet};

/// The first word of a record, and what follows it.
const PARTICLE: u64 = 0; // the id, the image, the values
const VELOCITY: u64 = 1; // the id, the values
const MEMBER: u64 = 2; // an id that must exist, and the kind of the tuple that has it
const TUPLE: u64 = 3; // its kind, its type, its members

/// What a parser gives its rows to.
pub(super) struct RowSender<'a, 'b> {
    pub dealer: &'a mut Dealer<'b>,
    record: Vec<u64>,
}

impl<'a, 'b> RowSender<'a, 'b> {
    pub fn new(dealer: &'a mut Dealer<'b>) -> Self {
        Self { dealer, record: Vec::new() }
    }

    fn start(&mut self, words: &[u64]) {
        self.record.clear();
        self.record.extend(words);
    }

    fn send_to_rank_of(&mut self, id: u64, line: u64) -> Result<()> {
        self.dealer.send(directory_rank(id, self.dealer.ranks()), line, &self.record)
    }

    /// `values` are those of each column in turn, and integers just where the column has them.
    pub fn particle(&mut self, line: u64, id: u64, image: [i32; 3], values: &[Value]) -> Result<()> {
        self.start(&[PARTICLE, id]);
        self.record.extend(image.map(|flag| flag as u64));
        for value in values {
            match *value {
                Value::Real(real) => self.record.push(real.to_bits()),
                Value::Integer(integer) => self.record.extend([integer as u64, (integer >> 64) as u64]),
            }
        }
        self.send_to_rank_of(id, line)
    }

    /// Adds finite values to a particle that has been sent.
    pub fn velocity(&mut self, line: u64, id: u64, values: &[f64]) -> Result<()> {
        self.start(&[VELOCITY, id]);
        self.record.extend(values.iter().map(|value| value.to_bits()));
        self.send_to_rank_of(id, line)
    }

    /// Adds a tuple of particles that have been sent.
    pub fn tuple(&mut self, line: u64, kind: TupleKind, tuple_type: u32, members: &[u64]) -> Result<()> {
        for &id in members {
            self.start(&[MEMBER, id, kind as u64]);
            self.send_to_rank_of(id, line)?;
        }
        self.start(&[TUPLE, kind as u64, tuple_type.into()]);
        self.record.extend(members);
        self.send_to_rank_of(TupleIdentity::of(kind, tuple_type, members).members[0], line)
    }
}

/// What two tuples share if one repeats the other.
#[derive(PartialEq, Eq, Hash)]
struct TupleIdentity {
    kind: TupleKind,
    members: [u64; 4],
    tuple_type: u32,
}

impl TupleIdentity {
    fn of(kind: TupleKind, tuple_type: u32, given: &[u64]) -> Self {
        let mut members = [0; 4];
        members[..given.len()].copy_from_slice(given);
        if kind != TupleKind::Improper && given[0] > given[given.len() - 1] {
            members[..given.len()].reverse();
        }
        // Angles and dihedrals of several types may have the same atoms, as the terms of a series do.
        Self { kind, members, tuple_type: if kind == TupleKind::Bond { 0 } else { tuple_type } }
    }
}

/// What one rank has been dealt.
pub(super) struct Share {
    /// The id, the image and the values of each particle.
    pub rows: Vec<u64>,
    /// The values of the velocity of each particle, if the file has a section for them.
    pub velocities: Vec<f64>,
    /// By their `TupleKind`.
    pub tuples: [FileTuples; 4],
    ids: Vec<u64>,
    /// It stays empty for as long as the ids ascend, as they do in most files.
    rows_by_id: HashMap<u64, usize>,
    /// The sections of a file tend to have one order, so the next id is often in this row.
    likely_row: usize,
    seen_tuples: HashSet<TupleIdentity>,
}

impl Share {
    pub fn new() -> Self {
        Self {
            rows: Vec::new(),
            velocities: Vec::new(),
            tuples: TupleKind::ALL.map(FileTuples::new),
            ids: Vec::new(),
            rows_by_id: HashMap::new(),
            likely_row: 0,
            seen_tuples: HashSet::new(),
        }
    }

    pub fn take(&mut self, record: &[u64]) -> Result<()> {
        match *record {
            [PARTICLE, id, ..] => self.take_particle(id, &record[1..]),
            [VELOCITY, id, ref values @ ..] => self.take_velocity(id, values),
            [MEMBER, id, kind] => {
                let name = TupleKind::ALL[kind as usize].name();
                require!(self.row_of(id).is_some(), "the {name} has the atom {id}, but no atom has that id");
                Ok(())
            }
            [TUPLE, kind, tuple_type, ref members @ ..] => {
                self.take_tuple(TupleKind::ALL[kind as usize], tuple_type as u32, members)
            }
            _ => Err(error!(Communication, "the ranks run different programs")),
        }
    }

    fn take_particle(&mut self, id: u64, row: &[u64]) -> Result<()> {
        let still_ascend = self.rows_by_id.is_empty() && self.ids.last().is_none_or(|&last| last < id);
        if !still_ascend {
            let listed = self.rows_by_id.len();
            reserve(self.rows_by_id.try_reserve(self.ids.len() + 1 - listed))?;
            self.rows_by_id.extend(self.ids[listed..].iter().copied().zip(listed..));
            require!(self.rows_by_id.insert(id, self.ids.len()).is_none(), "the id {id} is repeated");
        }
        reserve(self.ids.try_reserve(1).and(self.rows.try_reserve(row.len())))?;
        self.ids.push(id);
        self.rows.extend(row);
        Ok(())
    }

    fn row_of(&mut self, id: u64) -> Option<usize> {
        let row = if self.ids.get(self.likely_row) == Some(&id) {
            self.likely_row
        } else if self.rows_by_id.is_empty() {
            self.ids.binary_search(&id).ok()?
        } else {
            *self.rows_by_id.get(&id)?
        };
        self.likely_row = row + 1;
        Some(row)
    }

    fn take_velocity(&mut self, id: u64, values: &[u64]) -> Result<()> {
        let row = self.row_of(id).ok_or_else(|| error!(Input, "no atom has the id {id}"))?;
        let width = values.len();
        if self.velocities.is_empty() {
            reserve(self.velocities.try_reserve_exact(width * self.ids.len()))?;
            // No value in the file can be NaN, so that marks the atoms that have had no row yet.
            self.velocities.resize(width * self.ids.len(), f64::NAN);
        }
        let own = &mut self.velocities[row * width..][..width];
        require!(own[0].is_nan(), "the id {id} is repeated");
        for (value, &bits) in own.iter_mut().zip(values) {
            *value = f64::from_bits(bits);
        }
        Ok(())
    }

    fn take_tuple(&mut self, kind: TupleKind, tuple_type: u32, members: &[u64]) -> Result<()> {
        let tuples = &mut self.tuples[kind as usize];
        reserve(self.seen_tuples.try_reserve(1))?;
        reserve(tuples.members.try_reserve(members.len()).and(tuples.types.try_reserve(1)))?;
        let is_new = self.seen_tuples.insert(TupleIdentity::of(kind, tuple_type, members));
        require!(is_new, "the {} of the atoms {members:?} is repeated", kind.name());
        tuples.members.extend(members);
        tuples.types.push(tuple_type);
        Ok(())
    }
}
