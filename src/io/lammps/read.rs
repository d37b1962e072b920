//! Reads LAMMPS data files.

use super::AtomStyle;
use super::header::{self, Header};
use crate::Result;
use crate::error::{error, require};
use crate::io::frame::{Field, Frame, Share};
use crate::io::lines::{Lines, integer, quoted, real};
use std::collections::HashMap;

/// The current line without its comment.
pub(super) fn content<'a>(lines: &'a Lines<'_>) -> &'a str {
    lines.text().split('#').next().unwrap_or("").trim_end()
}

pub(super) fn next_content(lines: &mut Lines<'_>) -> Result<bool> {
    while lines.advance()? {
        if !content(lines).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn is_title(content: &str) -> bool {
    content.starts_with(char::is_alphabetic) && content.split_whitespace().all(|word| word.parse::<f64>().is_err())
}

/// Hands each row of a section to `take`, and leaves `lines` at the next title or the end.
fn rows(
    lines: &mut Lines<'_>,
    section: &str,
    declared: u64,
    mut take: impl FnMut(&[&str]) -> Result<()>,
) -> Result<()> {
    const MOST_COLUMNS: usize = 16;
    let mut found = 0;
    while next_content(lines)? && !is_title(content(lines)) {
        require!(found < declared, "the {section} section has more rows than the {declared} that the header declares");
        let (mut words, mut count) = ([""; MOST_COLUMNS], 0);
        for word in content(lines).split_whitespace() {
            require!(count < MOST_COLUMNS, "the row has more than {MOST_COLUMNS} columns");
            words[count] = word;
            count += 1;
        }
        take(&words[..count])?;
        found += 1;
    }
    require!(found == declared, "the {section} section ends after {found} rows, but the header declares {declared}");
    Ok(())
}

/// Of a sphere. A point has none, so its "density" is its mass.
pub(super) fn volume(diameter: f64) -> f64 {
    if diameter > 0.0 { std::f64::consts::FRAC_PI_6 * diameter.powi(3) } else { 1.0 }
}

struct Parser {
    header: Header,
    share: Share,
    style: Option<AtomStyle>,
    labels: HashMap<String, u32>,
    masses: HashMap<u32, f64>,
    frame: Frame,
}

pub(in crate::io) fn read(lines: &mut Lines<'_>, share: Share, style: Option<AtomStyle>) -> Result<Frame> {
    const MOST_SECTIONS: usize = 100;
    let header = header::read(lines)?;
    let frame = Frame::new(header.domain);
    let mut parser = Parser { header, share, style, labels: HashMap::new(), masses: HashMap::new(), frame };
    let mut seen = Vec::new();
    while !content(lines).is_empty() {
        let title = content(lines).split_whitespace().collect::<Vec<_>>().join(" ");
        let section = title.to_lowercase();
        require!(!seen.contains(&section), "the section {} is repeated", quoted(&title));
        require!(seen.len() < MOST_SECTIONS, "the file has over {MOST_SECTIONS} sections");
        match section.as_str() {
            "atoms" => parser.atoms(lines)?,
            "velocities" if seen.contains(&"atoms".into()) => parser.velocities(lines)?,
            "velocities" => return Err(error!(Input, "the Velocities section must come after Atoms")),
            "masses" => parser.masses(lines)?,
            "atom type labels" => parser.labels(lines)?,
            _ => {
                parser.frame.notices.push(format!("the section {} is skipped", quoted(&title)));
                while next_content(lines)? && !is_title(content(lines)) {}
            }
        }
        seen.push(section);
    }
    let atoms = parser.header.atoms;
    require!(
        atoms == 0 || seen.contains(&"atoms".into()),
        "the header declares {atoms} atoms, but there is no Atoms section"
    );
    Ok(parser.finish())
}

impl Parser {
    fn atom_type(&self, word: &str) -> Result<u32> {
        let number = word.parse().ok().or_else(|| self.labels.get(word).copied());
        let types = self.header.types;
        let declared = number.filter(|number| (1..=types).contains(number));
        declared.ok_or_else(|| {
            error!(Input, "the atom type {} is not among the {types} that the header declares", quoted(word))
        })
    }

    fn atoms(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        self.style = AtomStyle::stated(self.style, lines.text().split_once('#').map_or("", |(_, comment)| comment))?;
        let mut first_columns = None;
        rows(lines, "Atoms", self.header.atoms, |words| {
            let (found, third_is_a_type) =
                (words.len(), || words.get(2).is_some_and(|word| self.atom_type(word).is_ok()));
            let style = self.style.map_or_else(|| AtomStyle::inferred(found, third_is_a_type()), Ok)?;
            let (extras, plain) = (style.extras(), 5 + style.extras().len());
            require!(
                found == plain || found == plain + 3,
                "the row has {found} columns, but the atom style {style} has {plain}, or {} with image flags",
                plain + 3
            );
            if first_columns.is_none() {
                let names = ["type"].iter().chain(extras).map(|name| (*name, 1)).chain([("position", 3)]);
                self.frame.fields = names.map(|(name, width)| Field::new(name, width, Vec::new())).collect();
                self.style = Some(style);
            }
            let expected = *first_columns.get_or_insert(found);
            require!(found == expected, "the row has {found} columns, but the first has {expected}");
            let id = integer::<i64>(words[0], "atom id")?;
            require!(id >= 0, "the atom id {id} is negative");
            if !self.share.takes(id as u64) {
                return Ok(());
            }
            let (mut values, mut image) = ([f64::from(self.atom_type(words[1])?); 6], [0; 3]);
            for (value, word) in values[1..].iter_mut().zip(&words[2..plain]) {
                *value = real(word)?;
            }
            for (flag, word) in image.iter_mut().zip(&words[plain..]) {
                *flag = integer(word, "image flag")?;
            }
            require!(
                self.header.has_z || values[plain - 2].abs() <= 0.5,
                "the atom is not in the plane, but the header has no `zlo zhi` line"
            );
            let is_sound = style != AtomStyle::Sphere || values[1] >= 0.0 && values[2] > 0.0;
            require!(is_sound, "a sphere needs a positive density, and a diameter that is not negative");
            let mut values = values.into_iter();
            self.frame.fields.iter_mut().for_each(|field| field.reals.extend(values.by_ref().take(field.width)));
            self.frame.push(id as u64, image)
        })
    }

    fn velocities(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let names = ["velocity", "angular_velocity"];
        let names = &names[..if self.style == Some(AtomStyle::Sphere) { 2 } else { 1 }];
        let mut fields: Vec<_> =
            names.iter().map(|name| Field::new(name, 3, vec![f64::NAN; 3 * self.frame.ids.len()])).collect();
        let mut next = 0;
        rows(lines, "Velocities", self.header.atoms, |words| {
            let (found, expected) = (words.len(), 1 + 3 * names.len());
            require!(found == expected, "the row has {found} columns, but a row of Velocities has {expected}");
            let id = integer(words[0], "atom id")?;
            if self.share.takes(id) {
                let row = self.frame.row_of(id, next).ok_or_else(|| error!(Input, "no atom has the id {id}"))?;
                next = row + 1;
                require!(fields[0].reals[3 * row].is_nan(), "the id {id} is repeated");
                for (k, word) in words[1..].iter().enumerate() {
                    fields[k / 3].reals[3 * row + k % 3] = real(word)?;
                }
            }
            Ok(())
        })?;
        self.frame.fields.extend(fields);
        Ok(())
    }

    fn masses(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        rows(lines, "Masses", self.header.types.into(), |words| {
            require!(words.len() == 2, "the row has {} columns, but a row of Masses has 2", words.len());
            let (atom_type, mass) = (self.atom_type(words[0])?, real(words[1])?);
            require!(mass > 0.0, "the mass {mass} is not positive");
            require!(self.masses.insert(atom_type, mass).is_none(), "the atom type {atom_type} is repeated");
            Ok(())
        })
    }

    fn labels(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        rows(lines, "Atom Type Labels", self.header.types.into(), |words| {
            require!(words.len() == 2, "the row has {} columns, but a row of Atom Type Labels has 2", words.len());
            let atom_type = self.atom_type(words[0])?;
            require!(
                self.labels.insert(words[1].into(), atom_type).is_none(),
                "the label {} is repeated",
                quoted(words[1])
            );
            Ok(())
        })
    }

    fn finish(mut self) -> Frame {
        let values = |name| self.frame.field(name).into_iter().flat_map(|field| field.reals.iter().copied());
        let masses: Vec<_> = if self.style == Some(AtomStyle::Sphere) {
            values("diameter").zip(values("density")).map(|(diameter, density)| volume(diameter) * density).collect()
        } else if self.masses.is_empty() {
            return self.frame;
        } else {
            values("type").map(|atom_type| self.masses[&(atom_type as u32)]).collect()
        };
        self.frame.fields.push(Field::new("mass", 1, masses));
        self.frame
    }
}
