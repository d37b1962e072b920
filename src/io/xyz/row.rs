//! What the words of a row mean.

use super::comment::{ColumnSpec, ColumnType, logical};
use crate::error::{Result, error};
use crate::io::frame::FileColumn;
use crate::io::lines::{any_real, quoted, real, whole};
use crate::io::{elements, names};
use crate::kernel::scalar::Value;
use crate::math::Vec3;

/// The words of a row. A quoted word may have spaces in it, and a `#` before a word starts a comment.
pub(super) fn words_of(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let in_quotes = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (word, rest) = in_quotes.or_else(|| line.split_once(char::is_whitespace)).unwrap_or((line, ""));
        line = rest;
        Some(word)
    })
}

/// The numbers are those of the first word of a column.
pub(super) struct RowFormat {
    /// The columns that become those of the frame.
    numeric: Vec<ColumnSpec>,
    pub skipped: Vec<ColumnSpec>,
    position: usize,
    species: Option<usize>,
    atomic_number: Option<usize>,
    atom_type: Option<usize>,
    id: Option<usize>,
    image: Option<usize>,
    pub words: usize,
}

impl RowFormat {
    pub fn new(mut columns: Vec<ColumnSpec>) -> Result<Self> {
        use ColumnType::{Integer, Real, Text};
        const NUMBER: &[ColumnType] = &[Real, Integer];
        let words = columns.iter().map(|column| column.width).sum();
        let find = |name, types: &[ColumnType], width| {
            let column = names::find(&columns, |column| &column.name, name)?;
            (types.contains(&column.value_type) && column.width == width).then_some(column.start)
        };
        let position = find("position", NUMBER, 3).ok_or_else(|| error!(Input, "Properties has no `pos:R:3`"))?;
        let species = find("species", &[Text, Integer], 1).or(find("element", &[Text], 1)).or(find("type", &[Text], 1));
        let atomic_number = find("Z", NUMBER, 1);
        let atom_type = find("type", NUMBER, 1);
        let id = find("id", NUMBER, 1);
        let image = find("image", NUMBER, 3);
        let is_name = |column: &ColumnSpec| column.value_type == Text && species == Some(column.start);
        columns.retain(|column| !is_name(column) && image != Some(column.start));
        let (skipped, numeric) = columns.into_iter().partition(|column| column.value_type == Text);
        Ok(Self { numeric, skipped, position, species, atomic_number, atom_type, id, image, words })
    }

    pub fn has_names(&self) -> bool {
        self.species.or(self.atomic_number).is_some()
    }

    /// Whether a line is a row, rather than some other text.
    pub fn fits(&self, line: &str) -> bool {
        let words: Vec<_> = words_of(line).take(self.words).collect();
        words.len() == self.words && self.position_in(&words).is_ok()
    }

    pub fn position_in(&self, words: &[&str]) -> Result<Vec3> {
        let words = &words[self.position..];
        Ok(Vec3::new(real(words[0])?, real(words[1])?, real(words[2])?))
    }

    pub fn id_in(&self, words: &[&str]) -> Result<Option<u64>> {
        self.id.map(|place| whole(words[place], "id")).transpose()
    }

    pub fn type_in(&self, words: &[&str]) -> Result<Option<f64>> {
        self.atom_type.map(|place| any_real(words[place])).transpose()
    }

    pub fn name_in<'a>(&self, words: &[&'a str]) -> Result<Option<&'a str>> {
        let (None, Some(place)) = (self.species, self.atomic_number) else {
            return Ok(self.species.map(|place| words[place]));
        };
        let symbol = elements::symbol(whole(words[place], "atomic number")?);
        symbol.map(Some).ok_or_else(|| error!(Input, "no element has the atomic number {}", quoted(words[place])))
    }

    /// Whether the row has a `Z` that tells no more than its name does. That of a name that is no element's is 0.
    pub fn repeats_name_as_number(&self, words: &[&str], name: &str) -> bool {
        let Some(place) = self.atomic_number else { return false };
        whole::<usize>(words[place], "atomic number").ok() == Some(elements::atomic_number(name).unwrap_or(0))
    }

    pub fn image_in(&self, words: &[&str]) -> Result<[i32; 3]> {
        let Some(start) = self.image else { return Ok([0; 3]) };
        let along = |axis: usize| whole(words[start + axis], "image");
        Ok([along(0)?, along(1)?, along(2)?])
    }

    /// The columns that `read_values` fills.
    pub fn columns(&self) -> Vec<FileColumn> {
        let column_of = |spec: &ColumnSpec| match spec.value_type {
            ColumnType::Integer => FileColumn::of_integers(&spec.name, spec.width),
            _ => FileColumn::of_reals(&spec.name, spec.width),
        };
        self.numeric.iter().map(column_of).collect()
    }

    pub fn read_values(&self, words: &[&str], values: &mut Vec<Value>) -> Result<()> {
        values.clear();
        for spec in &self.numeric {
            for word in &words[spec.start..][..spec.width] {
                values.push(match spec.value_type {
                    ColumnType::Real => Value::Real(any_real(word)?),
                    ColumnType::Logical => Value::Real(logical(word)?.into()),
                    ColumnType::Integer | ColumnType::Text => Value::Integer(whole(word, "integer")?),
                });
            }
        }
        Ok(())
    }
}
