//! Reads the sections of a LAMMPS data file.

use super::header::{self, DataHeader};
use super::{AtomStyle, is_title, sphere_volume};
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, Frame, Share};
use crate::io::lines::{Lines, integer, quoted, real};
use std::collections::HashMap;

const MOST_SECTIONS: usize = 100;
const MOST_COLUMNS: usize = 16;

/// Moves to the next row of a section. If there is none, it leaves `lines` at the next title or the end.
fn advance_to_row(lines: &mut Lines<'_>) -> Result<bool> {
    Ok(lines.advance_to_content()? && !is_title(lines.content()))
}

/// Hands the words of each row of a section to `take`.
fn for_each_row(
    lines: &mut Lines<'_>,
    section: &str,
    declared: u64,
    mut take: impl FnMut(&[&str]) -> Result<()>,
) -> Result<()> {
    let mut found = 0;
    while advance_to_row(lines)? {
        require!(found < declared, "the {section} section has more rows than the {declared} that the header declares");
        // An array spares an allocation for each of millions of rows.
        let mut words = [""; MOST_COLUMNS];
        let mut count = 0;
        for word in lines.content().split_whitespace() {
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

struct Parser {
    header: DataHeader,
    share: Share,
    /// It is settled by the first row of Atoms at the latest.
    style: Option<AtomStyle>,
    types_by_label: HashMap<String, u32>,
    masses_by_type: HashMap<u32, f64>,
    frame: Frame,
}

/// Reads this rank's share of the atoms.
pub(in crate::io) fn read(lines: &mut Lines<'_>, share: Share, style: Option<AtomStyle>) -> Result<Frame> {
    let header = header::read(lines)?;
    let frame = Frame::new(header.domain);
    let mut parser =
        Parser { header, share, style, types_by_label: HashMap::new(), masses_by_type: HashMap::new(), frame };
    let mut seen = Vec::new();
    let mut has_atoms = false;
    while !lines.content().is_empty() {
        let title = lines.content().split_whitespace().collect::<Vec<_>>().join(" ");
        let section = title.to_lowercase();
        require!(!seen.contains(&section), "the section {} is repeated", quoted(&title));
        require!(seen.len() < MOST_SECTIONS, "the file has over {MOST_SECTIONS} sections");
        match section.as_str() {
            "atoms" => {
                parser.read_atoms(lines)?;
                has_atoms = true;
            }
            "velocities" => {
                require!(has_atoms, "the Velocities section must come after Atoms");
                parser.read_velocities(lines)?;
            }
            "masses" => parser.read_masses(lines)?,
            "atom type labels" => parser.read_labels(lines)?,
            _ => {
                parser.frame.notes.push(format!("the section {} is skipped", quoted(&title)));
                while advance_to_row(lines)? {}
            }
        }
        seen.push(section);
    }
    let atoms = parser.header.atoms;
    require!(atoms == 0 || has_atoms, "the header declares {atoms} atoms, but there is no Atoms section");
    if let Some(masses) = parser.masses_of_atoms() {
        parser.frame.columns.push(FileColumn::new("mass", 1, masses));
    }
    Ok(parser.frame)
}

impl Parser {
    /// The type that a number or a label stands for.
    fn atom_type(&self, word: &str) -> Result<u32> {
        let types = self.header.types;
        match word.parse().ok().or_else(|| self.types_by_label.get(word).copied()) {
            Some(number) if (1..=types).contains(&number) => Ok(number),
            _ => Err(error!(Input, "the atom type {} is not among the {types} that the header declares", quoted(word))),
        }
    }

    fn read_atoms(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let comment = lines.text().split_once('#').map_or("", |(_, comment)| comment);
        self.style = AtomStyle::stated(self.style, comment)?;
        let mut columns_of_first_row = None;
        for_each_row(lines, "Atoms", self.header.atoms, |words| {
            let style = match self.style {
                Some(style) => style,
                None => AtomStyle::inferred(words, |word| self.atom_type(word).is_ok())?,
            };
            let found = words.len();
            let plain = style.columns_without_image();
            require!(
                found == plain || found == plain + 3,
                "the row has {found} columns, but the atom style {style} has {plain}, or {} with image flags",
                plain + 3
            );
            if columns_of_first_row.is_none() {
                self.start_columns(style);
            }
            let expected = *columns_of_first_row.get_or_insert(found);
            require!(found == expected, "the row has {found} columns, but the first has {expected}");
            self.read_atom(style, words)
        })
    }

    /// Gives the frame the columns of a style, in the order of the file.
    fn start_columns(&mut self, style: AtomStyle) {
        self.style = Some(style);
        for name in ["type"].iter().chain(style.extra_columns()) {
            self.frame.columns.push(FileColumn::new(name, 1, Vec::new()));
        }
        self.frame.columns.push(FileColumn::new("position", 3, Vec::new()));
    }

    fn read_atom(&mut self, style: AtomStyle, words: &[&str]) -> Result<()> {
        let id = integer::<i64>(words[0], "atom id")?;
        require!(id >= 0, "the atom id {id} is negative");
        if !self.share.takes(id as u64) {
            return Ok(());
        }
        // The values are the type, the style's extra columns and the position.
        let (value_words, image_words) = words[1..].split_at(style.columns_without_image() - 1);
        let mut values = [0.0; 6];
        values[0] = self.atom_type(value_words[0])?.into();
        for (value, word) in values[1..].iter_mut().zip(&value_words[1..]) {
            *value = real(word)?;
        }
        let mut image = [0; 3];
        for (flag, word) in image.iter_mut().zip(image_words) {
            *flag = integer(word, "image flag")?;
        }

        let z = values[value_words.len() - 1];
        require!(
            self.header.has_z || z.abs() <= 0.5,
            "the atom is not in the plane, but the header has no `zlo zhi` line"
        );
        if style == AtomStyle::Sphere {
            let [_, diameter, density, ..] = values;
            require!(
                diameter >= 0.0 && density > 0.0,
                "a sphere needs a positive density, and a diameter that is not negative"
            );
        }
        let mut values = values.into_iter();
        for column in &mut self.frame.columns {
            column.reals.extend(values.by_ref().take(column.width));
        }
        self.frame.push(id as u64, image)
    }

    fn read_velocities(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let names: &[&str] =
            if self.style == Some(AtomStyle::Sphere) { &["velocity", "angular_velocity"] } else { &["velocity"] };
        // No value in the file can be NaN, so that marks the atoms that have had no row yet.
        let unset = |name: &&str| FileColumn::new(name, 3, vec![f64::NAN; 3 * self.frame.ids.len()]);
        let mut columns: Vec<_> = names.iter().map(unset).collect();
        let expected = 1 + 3 * columns.len();
        let mut likely_row = 0;
        for_each_row(lines, "Velocities", self.header.atoms, |words| {
            let found = words.len();
            require!(found == expected, "the row has {found} columns, but a row of Velocities has {expected}");
            let id = integer(words[0], "atom id")?;
            if !self.share.takes(id) {
                return Ok(());
            }
            let row = self.frame.row_of(id, likely_row).ok_or_else(|| error!(Input, "no atom has the id {id}"))?;
            likely_row = row + 1;
            require!(columns[0].reals[3 * row].is_nan(), "the id {id} is repeated");
            for (column, vector) in columns.iter_mut().zip(words[1..].chunks_exact(3)) {
                for (axis, word) in vector.iter().enumerate() {
                    column.reals[3 * row + axis] = real(word)?;
                }
            }
            Ok(())
        })?;
        self.frame.columns.extend(columns);
        Ok(())
    }

    fn read_masses(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        for_each_row(lines, "Masses", self.header.types.into(), |words| {
            require!(words.len() == 2, "the row has {} columns, but a row of Masses has 2", words.len());
            let atom_type = self.atom_type(words[0])?;
            let mass = real(words[1])?;
            require!(mass > 0.0, "the mass {mass} is not positive");
            let earlier = self.masses_by_type.insert(atom_type, mass);
            require!(earlier.is_none(), "the atom type {atom_type} is repeated");
            Ok(())
        })
    }

    fn read_labels(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        for_each_row(lines, "Atom Type Labels", self.header.types.into(), |words| {
            require!(words.len() == 2, "the row has {} columns, but a row of Atom Type Labels has 2", words.len());
            let atom_type = self.atom_type(words[0])?;
            let earlier = self.types_by_label.insert(words[1].into(), atom_type);
            require!(earlier.is_none(), "the label {} is repeated", quoted(words[1]));
            Ok(())
        })
    }

    /// The mass of each of this rank's atoms, if the file tells them.
    fn masses_of_atoms(&self) -> Option<Vec<f64>> {
        let values = |name| self.frame.column(name).map_or(&[][..], |column| &column.reals).iter();
        if self.style == Some(AtomStyle::Sphere) {
            let spheres = values("diameter").zip(values("density"));
            Some(spheres.map(|(&diameter, density)| sphere_volume(diameter) * density).collect())
        } else if self.masses_by_type.is_empty() {
            None
        } else {
            Some(values("type").map(|&atom_type| self.masses_by_type[&(atom_type as u32)]).collect())
        }
    }
}
