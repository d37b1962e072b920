//! Reads the sections of a LAMMPS data file.

use super::header::{self, DataHeader};
use super::rows::{Types, advance_to_row, for_each_row};
use super::style::{AtomColumn, AtomLayout};
use super::{sphere_volume, tuples};
use crate::error::{Result, require};
use crate::io::elements;
use crate::io::frame::{FileColumn, Lookup, Outline, TupleKind};
use crate::io::lines::{Lines, integer, quoted, real};
use crate::io::open_axes::GrowingBox;
use crate::io::share::RowSender;
use crate::kernel::scalar::Value;
use std::collections::{BTreeMap, HashSet};

const MOST_SECTIONS: usize = 100;

struct Parser<'a, 'b, 'c> {
    header: DataHeader,
    rows: &'a mut RowSender<'b, 'c>,
    /// It is settled by the first row of Atoms at the latest.
    layout: Option<AtomLayout>,
    atom_types: Types,
    outline: Outline,
    /// A file of ours may have open axes, and atoms that have just crossed a face.
    room: Option<GrowingBox>,
    /// Those of one row.
    values: Vec<Value>,
}

/// Reads the atoms, and these kinds of tuples. `periodic` overrules the file.
pub(in crate::io) fn read(
    lines: &mut Lines<'_>,
    rows: &mut RowSender<'_, '_>,
    layout: Option<AtomLayout>,
    kinds: &[TupleKind],
    periodic: Option<[bool; 3]>,
) -> Result<Outline> {
    let header = header::read(lines)?;
    let types_of = |kind: TupleKind| Types::new(kind.name(), header.tuple_types[kind as usize]);
    let mut wanted: Vec<_> = kinds.iter().map(|&kind| (kind, types_of(kind))).collect();
    let outline = Outline { tuple_types: header.tuple_types, ..Outline::new(&header.domain) };
    let atom_types = Types::new("atom", header.types);
    let domain = header.domain;
    let has_open_axis = domain.periodic_axes() != [true; 3];
    let room =
        has_open_axis.then(|| GrowingBox::new(domain.origin(), domain.edges(), domain.periodic_axes())).transpose()?;
    let mut parser = Parser { header, rows, layout, atom_types, outline, room, values: Vec::new() };

    let mut seen = Vec::<String>::new();
    while !lines.content().is_empty() {
        let title = lines.content().split_whitespace().collect::<Vec<_>>().join(" ");
        let section = title.to_lowercase();
        require!(!seen.contains(&section), "the section {} is repeated", quoted(&title));
        require!(seen.len() < MOST_SECTIONS, "the file has over {MOST_SECTIONS} sections");
        let has_atoms = seen.iter().any(|earlier| earlier == "atoms");
        let of_tuples =
            wanted.iter_mut().find_map(|(kind, types)| Some((section.strip_prefix(kind.name())?, *kind, types)));
        match (section.as_str(), of_tuples) {
            ("atoms", _) => parser.read_atoms(lines)?,
            ("velocities", _) => {
                require!(has_atoms, "the Velocities section must come after Atoms");
                parser.read_velocities(lines)?;
            }
            ("masses", _) => parser.read_masses(lines)?,
            ("atom type labels", _) => parser.atom_types.read_labels(lines, "Atom Type Labels")?,
            (_, Some((" type labels", _, types))) => types.read_labels(lines, &title)?,
            (_, Some(("s", kind, types))) => {
                require!(has_atoms, "the {} section must come after Atoms", kind.title());
                tuples::read(lines, parser.rows, kind, parser.header.tuples[kind as usize], types)?;
            }
            _ => {
                parser.outline.notes.push(format!("the section {} is skipped", quoted(&title)));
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
    if seen.iter().any(|section| section == "atom type labels") {
        parser.outline.species = parser.atom_types.labels();
    }
    if parser.has_spheres() {
        // Each has a mass of its own.
        parser.outline.lookups.clear();
    }
    if let Some(room) = parser.room {
        let Outline { domain, needs_wrapping, notes, .. } = room.into_outline(periodic);
        parser.outline.domain = domain;
        parser.outline.needs_wrapping = needs_wrapping;
        parser.outline.notes.extend(notes);
    }
    parser.outline.notes.extend(lines.note_of_cut());
    Ok(parser.outline)
}

/// Whether a word can name a species, unlike a unit, a formula or a measured value.
fn can_be_a_name(word: &str) -> bool {
    const REMARKS: [&str; 11] = ["amu", "AMU", "u", "Da", "dalton", "g", "kg", "grams", "mass", "Mass", "masses"];
    let is_foreign = |next: char| next.is_whitespace() || next.is_control() || "/=^,;:".contains(next);
    let is_value = word.contains('.') && word.parse::<f64>().is_ok();
    word.starts_with(char::is_alphanumeric) && !word.contains(is_foreign) && !is_value && !REMARKS.contains(&word)
}

/// OVITO, ASE, Atomsk and this library name a type in a comment of one word, as in `1 22.99 # Na`. Without one, it is empty.
fn name_in_comment(row: &str) -> &str {
    let comment = row.split_once(" #").or(row.split_once("\t#")).map_or("", |(_, comment)| comment.trim());
    if can_be_a_name(comment) { comment } else { "" }
}

impl Parser<'_, '_, '_> {
    fn has_spheres(&self) -> bool {
        self.layout.as_ref().is_some_and(AtomLayout::has_spheres)
    }

    fn read_atoms(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let comment = lines.text().split_once('#').map_or("", |(_, comment)| comment);
        let mut layout = AtomLayout::stated(self.layout.take(), comment)?;
        let has_tuples = self.header.tuples != [0; 4] || self.header.tuple_types != [0; 4];
        let mut columns_of_first_row = None;
        for_each_row(lines, "Atoms", self.header.atoms, |line, words| {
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
                let empty = |column: &AtomColumn| FileColumn::of_reals(column.name(), column.width());
                self.outline.columns.extend(layout.columns.iter().map(empty));
                self.outline.columns.extend(layout.has_spheres().then(|| FileColumn::of_reals("mass", 1)));
            }
            let expected = *columns_of_first_row.get_or_insert(found);
            require!(found == expected, "the row has {found} columns, but the first has {expected}");
            self.read_atom(layout, line.number, words)
        })?;
        self.layout = layout;
        Ok(())
    }

    fn read_atom(&mut self, layout: &AtomLayout, line: u64, words: &[&str]) -> Result<()> {
        let id = integer::<i64>(words[0], "atom id")?;
        require!(id >= 0, "the atom id {id} is negative");
        self.values.clear();
        let mut words = words[1..].iter();
        let mut sphere_mass = 1.0;
        for column in &layout.columns {
            let mut value = 0.0;
            for word in words.by_ref().take(column.width()) {
                value = match column {
                    AtomColumn::Type => self.atom_types.number(word)?.into(),
                    AtomColumn::Molecule => integer::<i64>(word, "molecule id")? as f64,
                    _ => real(word)?,
                };
                self.values.push(Value::Real(value));
            }
            require!(
                *column != AtomColumn::Position || self.header.has_z || value.abs() <= 0.5,
                "the atom is not in the plane, but the header has no `zlo zhi` line"
            );
            require!(
                (*column != AtomColumn::Diameter || value >= 0.0) && (*column != AtomColumn::Density || value > 0.0),
                "a sphere needs a positive density, and a diameter that is not negative"
            );
            match column {
                AtomColumn::Diameter => sphere_mass *= sphere_volume(value),
                AtomColumn::Density => sphere_mass *= value,
                AtomColumn::Position => self.include_last_position(),
                _ => {}
            }
        }
        self.values.extend(layout.has_spheres().then_some(Value::Real(sphere_mass)));
        let mut image = [0; 3];
        for (flag, word) in image.iter_mut().zip(words) {
            *flag = integer(word, "image flag")?;
        }
        self.rows.particle(line, id as u64, image, &self.values)
    }

    fn include_last_position(&mut self) {
        if let (Some(room), Some(position)) = (&mut self.room, self.values.last_chunk::<3>()) {
            room.include(position.map(Value::to_f64).into());
        }
    }

    fn read_velocities(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let names: &[&str] = if self.has_spheres() { &["velocity", "angular_velocity"] } else { &["velocity"] };
        self.outline.velocity_columns = names.iter().map(|name| FileColumn::of_reals(name, 3)).collect();
        let mut values = vec![0.0; 3 * names.len()];
        let expected = 1 + values.len();
        for_each_row(lines, "Velocities", self.header.atoms, |line, words| {
            let found = words.len();
            require!(found == expected, "the row has {found} columns, but a row of Velocities has {expected}");
            let id = integer(words[0], "atom id")?;
            for (value, word) in values.iter_mut().zip(&words[1..]) {
                *value = real(word)?;
            }
            self.rows.velocity(line.number, id, &values)
        })
    }

    fn read_masses(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        let mut masses = BTreeMap::new();
        let mut names = BTreeMap::new();
        for_each_row(lines, "Masses", self.header.types.into(), |line, words| {
            require!(words.len() == 2, "the row has {} columns, but a row of Masses has 2", words.len());
            let atom_type = self.atom_types.number(words[0])?;
            let mass = real(words[1])?;
            require!(mass > 0.0, "the mass {mass} is not positive");
            require!(masses.insert(atom_type, mass).is_none(), "the atom type {atom_type} is repeated");
            names.insert(atom_type, name_in_comment(line.text()).to_owned());
            Ok(())
        })?;
        let values = masses.into_values().collect();
        self.outline.lookups.push(Lookup { column: "mass".into(), key: "type".into(), values });
        // Several types may be of one element, but any other word that rows share is a remark.
        let given: Vec<_> = names.values().filter(|name| !name.is_empty()).collect();
        let are_distinct = given.iter().collect::<HashSet<_>>().len() == given.len();
        let are_elements = given.iter().all(|name| elements::atomic_number(name).is_some());
        if !given.is_empty() && (are_distinct || are_elements) {
            self.outline.species = names.into_values().collect();
        }
        Ok(())
    }
}
