//! Writes LAMMPS data files.

use super::header::MOST_TYPES;
use super::style::{AtomColumn, AtomLayout};
use super::tuples::TupleText;
use super::{AtomStyle, TITLE, sphere_volume};
use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::io::frame::{FileTuples, TupleKind};
use crate::io::lines::quoted;
use crate::io::names;
use crate::io::ordered::Section;
use crate::io::snapshot::{Quantity, Snapshot};
use crate::kernel::reduce::Reduce;
use crate::kernel::scalar::Value;
use crate::math::{Max, Min, MinMax, Vec3};
use std::fmt::Write;

const OPERATION: &str = "the writing of a data file";
/// A usual build of LAMMPS has ten bits for each.
const IMAGE_FLAGS: std::ops::Range<i32> = -512..512;

/// The least and the largest mass of the atoms of each type from 1 on, up to the highest that is in use or has a name.
type MassesByType = Vec<MinMax<f64>>;

/// The quantities of a snapshot that a data file has a place for.
#[derive(Clone, Copy)]
struct Atoms<'a> {
    snapshot: &'a Snapshot<'a>,
    molecule: Option<&'a Quantity<'a>>,
    atom_type: Option<&'a Quantity<'a>>,
    mass: Option<&'a Quantity<'a>>,
    charge: Option<&'a Quantity<'a>>,
    diameter: Option<&'a Quantity<'a>>,
    density: Option<&'a Quantity<'a>>,
    velocity: Option<&'a Quantity<'a>>,
    angular_velocity: Option<&'a Quantity<'a>>,
}

/// The value of a scalar quantity, if there is one.
fn number(quantity: Option<&Quantity<'_>>, row: usize) -> Option<f64> {
    quantity.map(|quantity| quantity.get(row, 0).to_f64())
}

/// Adds a number to a line, in the shortest text that reads back to the same bits.
fn push_real(line: &mut String, value: f64) {
    // Writing to a string cannot fail.
    _ = write!(line, " {value:?}");
}

fn push_vector(line: &mut String, vector: Option<&Quantity<'_>>, row: usize) {
    for axis in 0..3 {
        push_real(line, vector.map_or(0.0, |vector| vector.real_or_zero(row, axis)));
    }
}

impl<'a> Atoms<'a> {
    fn of(snapshot: &'a Snapshot<'a>, has_topology: bool) -> Result<Self> {
        Ok(Self {
            snapshot,
            molecule: if has_topology { snapshot.quantity("molecule", 1..=1)? } else { None },
            atom_type: snapshot.quantity("type", 1..=1)?,
            mass: snapshot.quantity("mass", 1..=1)?,
            charge: snapshot.quantity("charge", 1..=1)?,
            diameter: snapshot.quantity("diameter", 1..=1)?,
            density: snapshot.quantity("density", 1..=1)?,
            velocity: snapshot.quantity("velocity", 1..=3)?,
            angular_velocity: snapshot.quantity("angular_velocity", 3..=3)?,
        })
    }

    /// Also checks that LAMMPS would take each atom's id, type and mass.
    fn own_masses(&self) -> Result<MassesByType> {
        let mut masses = MassesByType::new();
        for row in 0..self.snapshot.len {
            let id = self.snapshot.id(row);
            let stored = self.atom_type.map_or(Value::Integer(1), |types| types.get(row, 0));
            let Some(atom_type) = stored.to_integer().filter(|number| (1..=MOST_TYPES.into()).contains(number)) else {
                return Err(error!(Input, "particle {id} has the type {stored}: it must be 1 to {MOST_TYPES}"));
            };
            let mass = number(self.mass, row).unwrap_or(1.0);
            require!(
                mass > 0.0 && mass.is_finite(),
                "particle {id} has the mass {mass}: it must be positive and finite"
            );
            require!(id > 0, "a particle has the id 0, but those of LAMMPS start at 1");
            masses.resize(masses.len().max(atom_type as usize), MinMax::identity());
            let range = &mut masses[atom_type as usize - 1];
            *range = range.combine(MinMax::of(mass));
        }
        Ok(masses)
    }

    /// Collective.
    fn masses_of_all_ranks(&self) -> Result<MassesByType> {
        let comm = &self.snapshot.context.comm;
        let mut own = comm.fail_together(OPERATION, self.own_masses())?;
        let Max(types) = comm.all_reduce(OPERATION, Ok(Max(own.len())))?;
        let Snapshot { species, type_masses, .. } = self.snapshot;
        own.resize(types.max(species.len()).max(type_masses.len()).max(1), MinMax::identity());
        let mut all = comm.all_reduce_each(OPERATION, Ok(own))?;
        for (range, &mass) in all.iter_mut().zip(*type_masses).filter(|(range, _)| range.min > range.max) {
            *range = MinMax::of(mass);
        }
        Ok(all)
    }

    /// `kinds` are those of the tuples, if the atoms have a topology.
    fn layout(&self, masses: &MassesByType, kinds: Option<&[TupleKind]>) -> AtomLayout {
        let style = match kinds {
            None if self.charge.is_some() => AtomStyle::Charge,
            None => AtomStyle::Atomic,
            Some(_) if self.charge.is_some() => AtomStyle::Full,
            Some([] | [TupleKind::Bond]) => AtomStyle::Bond,
            Some([.., TupleKind::Angle]) => AtomStyle::Angle,
            Some(_) => AtomStyle::Molecular,
        };
        // Only spheres have a mass of their own.
        let are_spheres = self.diameter.is_some() || masses.iter().any(|range| range.min < range.max);
        match (are_spheres, style) {
            (false, _) => AtomLayout::of(style),
            (true, AtomStyle::Atomic) => AtomLayout::of(AtomStyle::Sphere),
            (true, _) => AtomLayout::hybrid_of(&[AtomStyle::Sphere, style]),
        }
    }

    /// What the file will not give back.
    ///
    /// Collective.
    fn losses(&self, layout: &AtomLayout, masses: &MassesByType) -> Result<Vec<String>> {
        let Self { snapshot, molecule, atom_type, mass, charge, diameter, velocity, .. } = *self;
        let of_spheres =
            [self.density, self.angular_velocity].map(|quantity| quantity.filter(|_| layout.has_spheres()));
        let written = [molecule, atom_type, mass, charge, diameter, velocity].into_iter().chain(of_spheres).flatten();
        let written: Vec<_> = written.map(|quantity| &quantity.name).collect();
        // Forces follow from the rest.
        let is_lost = |name: &&String| !written.contains(name) && !names::means(name, "force");
        let lost: Vec<_> =
            snapshot.quantities.iter().map(|all| &all.name).filter(is_lost).map(|name| quoted(name)).collect();

        let mut notes = Vec::new();
        if !lost.is_empty() {
            notes.push(format!("the atom style {layout} has no place for {}", lost.join(", ")));
        }
        if !layout.has_masses_of_types() && !snapshot.species.is_empty() {
            notes.push(format!("the atom style {layout} has no place for the species"));
        }
        if let Some(unused) = masses.iter().position(|range| range.min > range.max)
            && layout.has_masses_of_types()
            && mass.is_some()
        {
            notes.push(format!("types that no atom has, such as {}, get the mass 1", unused + 1));
        }
        let is_far = |&row: &usize| snapshot.place(row).image.iter().any(|flag| !IMAGE_FLAGS.contains(flag));
        let first_far = (0..snapshot.len).filter(is_far).map(|row| snapshot.id(row)).min();
        let Min(id) = snapshot.context.comm.all_reduce(OPERATION, Ok(Min(first_far.unwrap_or(u64::MAX))))?;
        if id != u64::MAX {
            notes.push(format!(
                "particle {id} has an image outside -512 to 511, which LAMMPS misreads unless it is built with BIGBIG"
            ));
        }
        Ok(notes)
    }

    fn write_atom(&self, columns: &[AtomColumn], row: usize, line: &mut String) {
        _ = write!(line, "{}", self.snapshot.id(row));
        let place = self.snapshot.place(row);
        let diameter = number(self.diameter, row).unwrap_or(0.0);
        for column in columns {
            match column {
                AtomColumn::Molecule => _ = write!(line, " {}", number(self.molecule, row).unwrap_or(0.0)),
                AtomColumn::Type => _ = write!(line, " {}", number(self.atom_type, row).unwrap_or(1.0)),
                AtomColumn::Charge => push_real(line, number(self.charge, row).unwrap_or(0.0)),
                AtomColumn::Diameter => push_real(line, diameter),
                AtomColumn::Density => {
                    let of_mass = || number(self.mass, row).unwrap_or(1.0) / sphere_volume(diameter);
                    push_real(line, number(self.density, row).filter(|_| diameter > 0.0).unwrap_or_else(of_mass));
                }
                AtomColumn::Position => place.position.0.into_iter().for_each(|coordinate| push_real(line, coordinate)),
            }
        }
        for flag in place.image {
            _ = write!(line, " {flag}");
        }
    }

    fn write_velocity(&self, are_spheres: bool, row: usize, line: &mut String) {
        _ = write!(line, "{}", self.snapshot.id(row));
        push_vector(line, self.velocity, row);
        if are_spheres {
            push_vector(line, self.angular_velocity, row);
        }
    }
}

fn header_line(values: &[f64], keyword: &str) -> String {
    let numbers: String = values.iter().map(|value| format!("{value:?} ")).collect();
    format!("{numbers}{keyword}\n")
}

/// The two ways in which LAMMPS gives a box.
pub(in crate::io) enum LammpsBox {
    /// The first edge is along x, and the second in the xy plane. The tilts are `xy`, `xz` and `yz`.
    Aligned { high: Vec3, tilts: [f64; 3] },
    /// By its edges, which takes a LAMMPS of 2024 or later.
    Rotated,
}

impl LammpsBox {
    pub fn of(domain: &Domain) -> Result<Self> {
        let [a, b, c] = domain.edges();
        require!(a.cross(b).dot(c) > 0.0, "LAMMPS has no left-handed boxes: write extended XYZ instead");
        if [a[1], a[2], b[2]] != [0.0; 3] || a[0] < 0.0 || b[1] < 0.0 {
            return Ok(Self::Rotated);
        }
        Ok(Self::Aligned { high: domain.origin() + Vec3::new(a[0], b[1], c[2]), tilts: [b[0], c[0], c[1]] })
    }
}

/// The lines of the header that give the box.
fn box_lines(domain: &Domain) -> Result<String> {
    let low = domain.origin();
    let mut text = String::new();
    let LammpsBox::Aligned { high, tilts } = LammpsBox::of(domain)? else {
        let [a, b, c] = domain.edges();
        for (vector, keyword) in [(a, "avec"), (b, "bvec"), (c, "cvec"), (low, "abc origin")] {
            text += &header_line(&vector.0, keyword);
        }
        return Ok(text);
    };
    for (axis, keyword) in ["xlo xhi", "ylo yhi", "zlo zhi"].into_iter().enumerate() {
        text += &header_line(&[low[axis], high[axis]], keyword);
    }
    if tilts != [0.0; 3] {
        text += &header_line(&tilts, "xy xz yz");
    }
    Ok(text)
}

fn masses_section(masses: &MassesByType, species: &[String]) -> String {
    let mut text = String::from("\nMasses\n\n");
    for (atom_type, range) in (1..).zip(masses) {
        let is_used = range.min <= range.max;
        let mass = if is_used { range.min } else { 1.0 };
        text += &format!("{atom_type} {mass:?}");
        if let Some(name) = species.get(atom_type - 1).filter(|name| !name.is_empty()) {
            text += &format!(" # {}", name.replace(char::is_control, " "));
        }
        text.push('\n');
    }
    text
}

/// The text of the file.
///
/// Collective.
pub(in crate::io) fn sections<'a>(
    snapshot: &'a Snapshot<'a>,
    tuples: Option<&[FileTuples]>,
    notes: &mut Vec<String>,
) -> Result<Vec<Section<'a>>> {
    let atoms = Atoms::of(snapshot, tuples.is_some())?;
    let masses = atoms.masses_of_all_ranks()?;
    let types = masses.len();
    let count = snapshot.context.all_reduce(snapshot.len)?;
    let text_of = |some| TupleText::of(snapshot.context, some);
    let mut texts = tuples.unwrap_or_default().iter().map(text_of).collect::<Result<Vec<_>>>()?;
    texts.retain(|text| text.count > 0);
    let kinds: Vec<_> = texts.iter().map(|text| text.kind).collect();
    let layout = atoms.layout(&masses, tuples.map(|_| &kinds[..]));
    notes.extend(atoms.losses(&layout, &masses)?);

    let boundary = snapshot.domain.periodic_axes().map(|is_periodic| if is_periodic { "p" } else { "f" }).join(" ");
    let mut header = format!("{TITLE} {boundary}\n\n");
    header += &format!("{count} atoms\n{types} atom types\n");
    for TupleText { kind, count, types, .. } in &texts {
        header += &format!("{count} {name}s\n{types} {name} types\n", name = kind.name());
    }
    header.push('\n');
    header += &box_lines(&snapshot.domain)?;
    if layout.has_masses_of_types() {
        header += &masses_section(&masses, snapshot.species);
    }
    let mut sections = vec![Section::Heading(header)];
    if count == 0 {
        return Ok(sections);
    }
    sections.push(Section::Heading(format!("\nAtoms # {layout}\n\n")));
    let are_spheres = layout.has_spheres();
    sections.push(Section::Rows(Box::new(move |row, line| atoms.write_atom(&layout.columns, row, line))));
    if atoms.velocity.is_some() || atoms.angular_velocity.is_some() {
        sections.push(Section::Heading("\nVelocities\n\n".into()));
        sections.push(Section::Rows(Box::new(move |row, line| atoms.write_velocity(are_spheres, row, line))));
    }
    sections.extend(texts.into_iter().flat_map(TupleText::into_sections));
    Ok(sections)
}
