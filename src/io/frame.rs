//! One rank's share of the particles in a file, before they have a type.

use crate::error::require;
use crate::{Domain, Result};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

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
    /// Row after row.
    pub values: Vec<f64>,
}

impl Field {
    pub fn new(name: &str, width: usize, values: Vec<f64>) -> Self {
        Self { name: name.into(), width, values }
    }
}

pub(super) struct Frame {
    pub domain: Domain,
    pub ids: Vec<u64>,
    pub images: Vec<[i32; 3]>,
    pub fields: Vec<Field>,
    /// What the file holds that was left unread.
    pub notices: Vec<String>,
    rows: HashMap<u64, usize>,
}

impl Frame {
    pub fn new(domain: Domain) -> Self {
        Self {
            domain,
            ids: Vec::new(),
            images: Vec::new(),
            fields: Vec::new(),
            notices: Vec::new(),
            rows: HashMap::new(),
        }
    }

    /// Adds a particle, with the values of all fields in order.
    pub fn push(&mut self, id: u64, image: [i32; 3], mut values: &[f64]) -> Result<()> {
        let entry = self.rows.entry(id);
        require!(matches!(entry, Entry::Vacant(_)), "the id {id} is repeated");
        entry.or_insert(self.ids.len());
        self.ids.push(id);
        self.images.push(image);
        for field in &mut self.fields {
            field.values.extend(values.split_off(..field.width).unwrap_or_default());
        }
        Ok(())
    }

    pub fn row_of(&self, id: u64) -> Option<usize> {
        self.rows.get(&id).copied()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}
