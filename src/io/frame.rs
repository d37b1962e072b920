//! One rank's share of the particles in a file, before they have a type.

use crate::error::require;
use crate::kernel::scalar::Value;
use crate::{Domain, Result};
use std::collections::HashMap;

/// Ranks share out the particles by id, so that one of them sees every row about a particle.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub rank: usize,
    pub ranks: usize,
}

impl Share {
    pub fn takes(self, id: u64) -> bool {
        (id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % self.ranks == self.rank
    }
}

pub(super) struct Field {
    pub name: String,
    pub width: usize,
    /// Row after row, in one of the two.
    pub reals: Vec<f64>,
    pub integers: Vec<i128>,
}

impl Field {
    pub fn new(name: &str, width: usize, reals: Vec<f64>) -> Self {
        Self { name: name.into(), width, reals, integers: Vec::new() }
    }

    pub fn get(&self, row: usize, component: usize) -> Value {
        let place = row * self.width + component;
        self.reals.get(place).map_or_else(|| Value::Integer(self.integers[place]), |&real| Value::Real(real))
    }
}

pub(super) const MOMENTA_OVER_MASSES: &str = "momenta over masses";

pub(super) struct Frame {
    pub domain: Domain,
    pub ids: Vec<u64>,
    pub images: Vec<[i32; 3]>,
    pub fields: Vec<Field>,
    /// What the file holds that was left unread.
    pub notices: Vec<String>,
    pub species: Vec<String>,
    /// It stays empty for as long as the ids ascend, as they do in most files.
    rows: HashMap<u64, usize>,
}

impl Frame {
    pub fn new(domain: Domain) -> Self {
        let (ids, images, fields, notices, species, rows) = Default::default();
        Self { domain, ids, images, fields, notices, species, rows }
    }

    /// Adds a particle, whose values the caller adds to the fields.
    pub fn push(&mut self, id: u64, image: [i32; 3]) -> Result<()> {
        if self.rows.is_empty() && self.ids.last().is_some_and(|&last| last >= id) {
            self.rows = self.ids.iter().copied().zip(0..).collect();
        }
        require!(self.rows.is_empty() || self.rows.insert(id, self.ids.len()).is_none(), "the id {id} is repeated");
        self.ids.push(id);
        self.images.push(image);
        Ok(())
    }

    /// Sections tend to have one order, so the caller can guess.
    pub fn row_of(&self, id: u64, guess: usize) -> Option<usize> {
        match self.ids.get(guess) {
            Some(&found) if found == id => Some(guess),
            _ if self.rows.is_empty() => self.ids.binary_search(&id).ok(),
            _ => self.rows.get(&id).copied(),
        }
    }

    /// ASE stores momenta in place of velocities. Beside a velocity, any mass but its own `masses` is not theirs.
    pub fn divide_momenta(&mut self) {
        let masses = self
            .field("masses")
            .filter(|masses| masses.width == 1 && (masses.name == "masses" || self.field("velocity").is_none()));
        if let Some((momenta, masses)) = self.field("momenta").zip(masses) {
            let places = (0..self.ids.len()).flat_map(|row| (0..momenta.width).map(move |axis| (row, axis)));
            let velocities = places.map(|(row, axis)| momenta.get(row, axis).to_f64() / masses.get(row, 0).to_f64());
            self.fields.push(Field::new(MOMENTA_OVER_MASSES, momenta.width, velocities.collect()));
        }
    }

    /// That of this name, or of another for the same.
    pub fn field(&self, name: &str) -> Option<&Field> {
        super::names::find(&self.fields, |field| &field.name, name)
    }
}
