//! Reads the sections of a LAMMPS data file.

use super::header::{self, DataHeader};
use super::rows::{Types, advance_to_row, for_each_row};
use super::style::{AtomColumn, AtomLayout};
use super::{sphere_volume, tuples};
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, FileTuples, Frame, Share, TupleKind};
use crate::io::lines::{Lines, integer, quoted, real};
use std::collections::HashMap;

const MOST_SECTIONS: usize = 100;

struct Parser {
    header: DataHeader,
    share: Share,
    /// It is settled by the first row of Atoms at the latest.
    layout: Option<AtomLayout>,
    atom_types: Types,
    masses_by_type: HashMap<u32, f64>,
    frame: Frame,
}

/// Reads this rank's share of the atoms, and of these kinds of tuples.
pub(in crate::io) fn read(
    lines: &mut Lines<'_>,
    share: Share,
    layout: Option<AtomLayout>,
    kinds: &[TupleKind],
) -> Result<Frame> {
    let header = header::read(lines)?;
    let types_of = |kind: TupleKind| Types::new(kind.name(), header.tuple_types[kind as usize]);
    let mut wanted: Vec<_> =
        kinds.iter().map(|&kind| (FileTuples::new(kind, types_of(kind).declared), types_of(kind))).collect();
    let frame = Frame::new(header.domain);
    let atom_types = Types::new("atom", header.types);
    let mut parser = Parser { header, share, layout, atom_types, masses_by_type: HashMap::new(), frame };

    let mut seen = Vec::<String>::new();
    while !lines.content().is_empty() {
        let title = lines.content().split_whitespace().collect::<Vec<_>>().join(" ");
        let section = title.to_lowercase();
        require!(!seen.contains(&section), "the section {} is repeated", quoted(&title));
        require!(seen.len() < MOST_SECTIONS, "the file has over {MOST_SECTIONS} sections");
        let has_atoms = seen.iter().any(|earlier| earlier == "atoms");
        let of_tuples =
            wanted.iter_mut().find_map(|(rows, types)| Some((section.strip_prefix(rows.kind.name())?, rows, types)));
        match (section.as_str(), of_tuples) {
            ("atoms", _) => parser.read_atoms(lines)?,
            ("velocities", _) => {
                require!(has_atoms, "the Velocities section must come after Atoms");
                parser.read_velocities(lines)?;
            }
            ("masses", _) => parser.read_masses(lines)?,
            ("atom type labels", _) => parser.atom_types.read_labels(lines, "Atom Type Labels")?,
            (_, Some((" type labels", _, types))) => types.read_labels(lines, &title)?,
            (_, Some(("s", rows, types))) => {
                require!(has_atoms, "the {} section must come after Atoms", rows.kind.title());
                tuples::read(lines, share, &parser.frame, parser.header.tuples[rows.kind as usize], types, rows)?;
            }
            _ => {
                parser.frame.notes.push(format!("the section {} is skipped", quoted(&title)));
                while advance_to_row(lines)? {}
            }
        }
        seen.push(section);
    }

    let of_tuples = kinds.iter().map(|&kind| (kind.title(), parser.header.tuples[kind as usize]));
    for (title, declared) in [("Atoms", parser.header.atoms)].into_iter().chain(of_tuples) {
        let section = title.to_lowercase();
        require!(
            declared == 0 || seen.contains(&section),
            "the header declares {declared} {section}, but there is no {title} section"
        );
    }
    if let Some(masses) = parser.masses_of_atoms() {
        parser.frame.columns.push(FileColumn::new("mass", 1, masses));
    }
    parser.frame.tuples = wanted.into_iter().map(|(rows, _)| rows).collect();
    Ok(parser.frame)
}

impl Parser {
    fn has_spheres(&self) -> bool {
        self.layout.as_ref().is_some_and(AtomLayout::has_spheres)
    }

    fn read_atoms(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let comment = lines.text().split_once('#').map_or("", |(_, comment)| comment);
        let mut layout = AtomLayout::stated(self.layout.take(), comment)?;
        let has_tuples = self.header.tuples != [0; 4] || self.header.tuple_types != [0; 4];
        let mut columns_of_first_row = None;
        for_each_row(lines, "Atoms", self.header.atoms, |words| {
            let layout = match &mut layout {
                Some(layout) => layout,
                None => {
                    layout.insert(AtomLayout::inferred(words, has_tuples, |word| self.atom_types.number(word).is_ok())?)
                }
            };
            let found = words.len();
            let plain = layout.words_without_image();
            require!(
                found == plain || found == plain + 3,
                "the row has {found} columns, but the atom style {layout} has {plain}, or {} with image flags",
                plain + 3
            );
            if columns_of_first_row.is_none() {
                let empty = |column: &AtomColumn| FileColumn::new(column.name(), column.width(), Vec::new());
                self.frame.columns.extend(layout.columns.iter().map(empty));
            }
            let expected = *columns_of_first_row.get_or_insert(found);
            require!(found == expected, "the row has {found} columns, but the first has {expected}");
            self.read_atom(layout, words)
        })?;
        self.layout = layout;
        Ok(())
    }

    fn read_atom(&mut self, layout: &AtomLayout, words: &[&str]) -> Result<()> {
        let id = integer::<i64>(words[0], "atom id")?;
        require!(id >= 0, "the atom id {id} is negative");
        if !self.share.takes(id as u64) {
            return Ok(());
        }
        let mut words = words[1..].iter();
        for (column, values) in layout.columns.iter().zip(&mut self.frame.columns) {
            let mut value = 0.0;
            for word in words.by_ref().take(values.width) {
                value = match column {
                    AtomColumn::Type => self.atom_types.number(word)?.into(),
                    AtomColumn::Molecule => integer::<i64>(word, "molecule id")? as f64,
                    _ => real(word)?,
                };
                values.reals.push(value);
            }
            require!(
                *column != AtomColumn::Position || self.header.has_z || value.abs() <= 0.5,
                "the atom is not in the plane, but the header has no `zlo zhi` line"
            );
            require!(
                (*column != AtomColumn::Diameter || value >= 0.0) && (*column != AtomColumn::Density || value > 0.0),
                "a sphere needs a positive density, and a diameter that is not negative"
            );
        }
        let mut image = [0; 3];
        for (flag, word) in image.iter_mut().zip(words) {
            *flag = integer(word, "image flag")?;
        }
        self.frame.push(id as u64, image)
    }

    fn read_velocities(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let names: &[&str] = if self.has_spheres() { &["velocity", "angular_velocity"] } else { &["velocity"] };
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
            let atom_type = self.atom_types.number(words[0])?;
            let mass = real(words[1])?;
            require!(mass > 0.0, "the mass {mass} is not positive");
            let earlier = self.masses_by_type.insert(atom_type, mass);
            require!(earlier.is_none(), "the atom type {atom_type} is repeated");
            Ok(())
        })
    }

    /// The mass of each of this rank's atoms, if the file tells them.
    fn masses_of_atoms(&self) -> Option<Vec<f64>> {
        let values = |name| self.frame.column(name).map_or(&[][..], |column| &column.reals).iter();
        if self.has_spheres() {
            let spheres = values("diameter").zip(values("density"));
            Some(spheres.map(|(&diameter, density)| sphere_volume(diameter) * density).collect())
        } else if self.masses_by_type.is_empty() {
            None
        } else {
            Some(values("type").map(|&atom_type| self.masses_by_type[&(atom_type as u32)]).collect())
        }
    }
}
