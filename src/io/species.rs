//! The names that rows give to atoms, and the types that stand for them.

use super::frame::{FileColumn, Lookup, NAME_NUMBER, Outline};
use crate::error::{Result, require};
use crate::kernel::scalar::Value;
use std::collections::HashMap;

const MOST_SPECIES: usize = 1 << 16;

/// Where the types of the rows come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbering {
    /// The rows state them.
    Stated,
    /// The names count from 1 in the order in which they first appear.
    AsTheyAppear,
    Alphabetical,
}

/// The type that a name such as `2` stands for.
fn as_a_type(name: &str) -> Option<f64> {
    let number = name.parse::<usize>().ok()?;
    (1..=MOST_SPECIES).contains(&number).then_some(number as f64)
}

#[derive(Default)]
pub(super) struct Species {
    /// In the order in which they first appear.
    names: Vec<String>,
    numbers: HashMap<String, usize>,
    /// The name of each type that rows state, from 1 on. It is empty for one that no atom has.
    names_of_types: Vec<String>,
    /// Whether a type has two names, or cannot have one.
    is_inconsistent: bool,
}

impl Species {
    /// Takes the name of an atom, with its type if the row has one. Returns the value for the column `NAME_NUMBER`.
    pub fn add(&mut self, name: &str, stated_type: Option<f64>) -> Result<Value> {
        if let Some(atom_type) = stated_type {
            self.name_type(atom_type, name);
        }
        if let Some(&number) = self.numbers.get(name) {
            return Ok(Value::Real(number as f64));
        }
        if self.names.len() == MOST_SPECIES {
            require!(stated_type.is_some(), "the file has over {MOST_SPECIES} species");
            // The rows have their types, so they can do without their names.
            self.is_inconsistent = true;
            return Ok(Value::Real(1.0));
        }
        self.names.push(name.into());
        self.numbers.insert(name.into(), self.names.len());
        Ok(Value::Real(self.names.len() as f64))
    }

    fn name_type(&mut self, atom_type: f64, name: &str) {
        if atom_type.fract() != 0.0 || !(1.0..=MOST_SPECIES as f64).contains(&atom_type) {
            self.is_inconsistent = true;
            return;
        }
        let atom_type = atom_type as usize;
        self.names_of_types.resize(self.names_of_types.len().max(atom_type), String::new());
        let known = &mut self.names_of_types[atom_type - 1];
        if known.is_empty() {
            *known = name.into();
        }
        self.is_inconsistent |= known != name;
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn numbered_alphabetically(&self) -> Option<Lookup> {
        let mut sorted: Vec<_> = self.names.iter().map(String::as_str).collect();
        sorted.sort_unstable();
        self.lookup("type", |name| Some(sorted.binary_search(&name).ok()? as f64 + 1.0))
    }

    /// A further column, if every name has a value.
    pub fn lookup(&self, column: &str, value_of: impl Fn(&str) -> Option<f64>) -> Option<Lookup> {
        let values = self.names.iter().map(|name| value_of(name)).collect::<Option<_>>()?;
        let is_complete = self.names.len() < MOST_SPECIES || !self.is_inconsistent;
        is_complete.then(|| Lookup { column: column.into(), key: NAME_NUMBER.into(), values })
    }

    /// Adds `NAME_NUMBER` as the last column, and the species. Without stated types, names that are all valid types are
    /// the types, and any others are numbered.
    pub fn complete(mut self, outline: &mut Outline, numbering: Numbering) {
        outline.columns.push(FileColumn::of_reals(NAME_NUMBER, 1));
        if numbering != Numbering::Stated {
            let as_written = self.lookup("type", as_a_type);
            let in_order = || match numbering {
                Numbering::Alphabetical => self.numbered_alphabetically(),
                _ => self.lookup("type", |name| Some(self.numbers[name] as f64)),
            };
            let types = as_written.or_else(in_order);
            for (name, &atom_type) in
                std::mem::take(&mut self.names).iter().zip(types.iter().flat_map(|all| &all.values))
            {
                self.name_type(atom_type, name);
            }
            outline.lookups.extend(types);
        }
        if self.is_inconsistent {
            outline.notes.push("the species do not follow from the types, and are skipped".into());
        } else {
            outline.species = self.names_of_types;
        }
    }
}
