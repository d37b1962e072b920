//! The names of atoms in an XYZ file, and the types that stand for them.

use crate::error::{Result, require};
use std::collections::HashMap;

const MOST_SPECIES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Species {
    types: HashMap<String, usize>,
    /// The name of each type from 1 on, which is empty for one that no atom has.
    names: Vec<String>,
    /// Whether a type has two names, or is too large to have one.
    is_inconsistent: bool,
}

impl Species {
    /// The type of an atom: the one that its row states, or else that of its name. A new name gets the next type.
    pub fn type_of(&mut self, name: &str, stated: Option<usize>) -> Result<usize> {
        let next_type = self.types.len() + 1;
        let atom_type = stated.or_else(|| self.types.get(name).copied()).unwrap_or(next_type);
        require!(stated.is_some() || atom_type <= MOST_SPECIES, "the file has over {MOST_SPECIES} species");
        if !(1..=MOST_SPECIES).contains(&atom_type) {
            self.is_inconsistent = true;
            return Ok(atom_type);
        }
        if self.names.len() < atom_type {
            self.names.resize(atom_type, String::new());
        }
        let known = &mut self.names[atom_type - 1];
        if known.is_empty() {
            *known = name.into();
            self.types.insert(name.into(), atom_type);
        } else if known != name {
            self.is_inconsistent = true;
        }
        Ok(atom_type)
    }

    /// The name of each type, unless the names do not follow from the types.
    pub fn into_names(self) -> Option<Vec<String>> {
        if self.is_inconsistent { None } else { Some(self.names) }
    }
}
