//! The rows of a section, and the types that they name.

use super::is_title;
use crate::error::{Result, error, require};
use crate::io::lines::{Lines, quoted};
use std::collections::{HashMap, HashSet};

const MOST_COLUMNS: usize = 16;

/// Moves to the next row of a section. If there is none, it leaves `lines` at the next title or the end.
pub(super) fn advance_to_row(lines: &mut Lines<'_>) -> Result<bool> {
    Ok(lines.advance_to_content()? && !is_title(lines))
}

/// Hands the line and the words of each row of a section to `take`.
pub(super) fn for_each_row(
    lines: &mut Lines<'_>,
    section: &str,
    declared: u64,
    mut take: impl FnMut(&Lines<'_>, &[&str]) -> Result<()>,
) -> Result<()> {
    let mut found = 0;
    while advance_to_row(lines)? {
        require!(found < declared, "the {section} section has more rows than the {declared} that the header declares");
        // An array spares an allocation for each of millions of rows.
        let mut words = [""; MOST_COLUMNS];
        let mut count = 0;
        for word in lines.words() {
            require!(count < MOST_COLUMNS, "the row has more than {MOST_COLUMNS} columns");
            words[count] = word;
            count += 1;
        }
        take(lines, &words[..count])?;
        found += 1;
    }
    require!(found == declared, "the {section} section ends after {found} rows, but the header declares {declared}");
    Ok(())
}

/// The types of atoms, or of one kind of tuple.
pub(super) struct Types {
    /// What they are the types of, such as "atom".
    of: &'static str,
    pub declared: u32,
    by_label: HashMap<String, u32>,
}

impl Types {
    pub fn new(of: &'static str, declared: u32) -> Self {
        Self { of, declared, by_label: HashMap::new() }
    }

    /// The type that a number or a label stands for.
    pub fn number(&self, word: &str) -> Result<u32> {
        let Self { of, declared, by_label } = self;
        match word.parse().ok().or_else(|| by_label.get(word).copied()) {
            Some(number) if (1..=*declared).contains(&number) => Ok(number),
            _ => Err(error!(
                Input,
                "the {of} type {} is not among the {declared} that the header declares",
                quoted(word)
            )),
        }
    }

    /// The label of each type from 1 on, if there are any.
    pub fn labels(&self) -> Vec<String> {
        let mut labels = vec![String::new(); self.by_label.len()];
        for (label, &number) in &self.by_label {
            labels[number as usize - 1].clone_from(label);
        }
        labels
    }

    pub fn read_labels(&mut self, lines: &mut Lines<'_>, title: &str) -> Result<()> {
        let mut labelled = HashSet::new();
        for_each_row(lines, title, self.declared.into(), |_, words| {
            require!(words.len() == 2, "the row has {} columns, but a row of {title} has 2", words.len());
            let number = self.number(words[0])?;
            require!(labelled.insert(number), "the {} type {number} is repeated", self.of);
            let earlier = self.by_label.insert(words[1].into(), number);
            require!(earlier.is_none(), "the label {} is repeated", quoted(words[1]));
            Ok(())
        })
    }
}
