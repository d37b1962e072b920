//! One rank's share of the particles in a file, before they have a type.

use super::names;
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::kernel::scalar::Value;
use crate::particles::directory_rank;
use std::collections::HashMap;

/// Ranks share out the particles by id, so that one of them sees every row about a particle.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub rank: usize,
    pub ranks: usize,
}

impl Share {
    pub fn takes(self, id: u64) -> bool {
        directory_rank(id, self.ranks) == self.rank
    }
}

/// A named quantity of each particle. Its values are in one of the two vectors, row after row.
pub(super) struct FileColumn {
    pub name: String,
    /// The number of its components.
    pub width: usize,
    pub reals: Vec<f64>,
    pub integers: Vec<i128>,
}

impl FileColumn {
    pub fn new(name: &str, width: usize, reals: Vec<f64>) -> Self {
        Self { name: name.into(), width, reals, integers: Vec::new() }
    }

    pub fn get(&self, row: usize, component: usize) -> Value {
        let place = row * self.width + component;
        match self.reals.get(place) {
            Some(&real) => Value::Real(real),
            None => Value::Integer(self.integers[place]),
        }
    }
}

/// The tuples that a LAMMPS data file has a section for.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(super) enum TupleKind {
    Bond,
    Angle,
    Dihedral,
    Improper,
}

impl TupleKind {
    pub const ALL: [Self; 4] = [Self::Bond, Self::Angle, Self::Dihedral, Self::Improper];

    pub fn name(self) -> &'static str {
        ["bond", "angle", "dihedral", "improper"][self as usize]
    }

    /// That of its section.
    pub fn title(self) -> &'static str {
        ["Bonds", "Angles", "Dihedrals", "Impropers"][self as usize]
    }

    pub fn size(self) -> usize {
        [2, 3, 4, 4][self as usize]
    }
}

/// One rank's share of the tuples of one kind.
pub(super) struct FileTuples {
    pub kind: TupleKind,
    /// Their ids, tuple after tuple.
    pub members: Vec<u64>,
    pub types: Vec<u32>,
    /// No type is higher.
    pub declared_types: u32,
}

impl FileTuples {
    pub fn new(kind: TupleKind, declared_types: u32) -> Self {
        Self { kind, members: Vec::new(), types: Vec::new(), declared_types }
    }
}

/// The name of the column that [`Frame::divide_momenta`] adds.
pub(super) const MOMENTA_OVER_MASSES: &str = "momenta over masses";

pub(super) struct Frame {
    pub domain: Domain,
    pub ids: Vec<u64>,
    pub images: Vec<[i32; 3]>,
    pub columns: Vec<FileColumn>,
    /// Those of each kind that has been asked for, if the format has any.
    pub tuples: Vec<FileTuples>,
    /// What the user should be told, such as what was left unread.
    pub notes: Vec<String>,
    /// The name of each type, from type 1 on.
    pub species: Vec<String>,
    /// It stays empty for as long as the ids ascend, as they do in most files.
    rows_by_id: HashMap<u64, usize>,
}

impl Frame {
    pub fn new(domain: Domain) -> Self {
        Self {
            domain,
            ids: Vec::new(),
            images: Vec::new(),
            columns: Vec::new(),
            tuples: Vec::new(),
            notes: Vec::new(),
            species: Vec::new(),
            rows_by_id: HashMap::new(),
        }
    }

    /// Adds a particle, whose values the caller adds to the columns.
    pub fn push(&mut self, id: u64, image: [i32; 3]) -> Result<()> {
        if self.rows_by_id.is_empty() && self.ids.last().is_some_and(|&last| last >= id) {
            self.rows_by_id = self.ids.iter().copied().zip(0..).collect();
        }
        if !self.rows_by_id.is_empty() {
            let earlier = self.rows_by_id.insert(id, self.ids.len());
            require!(earlier.is_none(), "the id {id} is repeated");
        }
        self.ids.push(id);
        self.images.push(image);
        Ok(())
    }

    /// The row of an id. The sections of a file tend to have one order, so the caller can guess it.
    pub fn row_of(&self, id: u64, guess: usize) -> Option<usize> {
        if self.ids.get(guess) == Some(&id) {
            Some(guess)
        } else if self.rows_by_id.is_empty() {
            self.ids.binary_search(&id).ok()
        } else {
            self.rows_by_id.get(&id).copied()
        }
    }

    /// Adds a column of velocities for ASE, which stores momenta in their place.
    pub fn divide_momenta(&mut self) {
        let Some(momenta) = self.column("momenta") else { return };
        let Some(masses) = self.column("masses") else { return };
        // In a file that has velocities too, only ASE's own `masses` belong to the momenta.
        let belongs_to_momenta = masses.name == "masses" || self.column("velocity").is_none();
        if masses.width != 1 || !belongs_to_momenta {
            return;
        }
        let mut velocities = Vec::new();
        for row in 0..self.ids.len() {
            let mass = masses.get(row, 0).to_f64();
            velocities.extend((0..momenta.width).map(|axis| momenta.get(row, axis).to_f64() / mass));
        }
        self.columns.push(FileColumn::new(MOMENTA_OVER_MASSES, momenta.width, velocities));
    }

    /// The column of this name, or of a synonym.
    pub fn column(&self, name: &str) -> Option<&FileColumn> {
        names::find(&self.columns, |column| &column.name, name)
    }
}
