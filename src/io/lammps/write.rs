//! Writes LAMMPS data files.

use super::header::MOST_TYPES;
use super::{AtomStyle, sphere_volume};
use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::io::ordered::Section;
use crate::io::snapshot::{Quantity, Snapshot};
use crate::kernel::scalar::Value;
use crate::math::{Max, Vec3};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Write;

const OPERATION: &str = "the writing of a data file";

/// The least and the largest mass of the atoms of one type.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct MassRange {
    least: f64,
    largest: f64,
}

type MassesByType = BTreeMap<u32, MassRange>;

fn include(masses: &mut MassesByType, atom_type: u32, range: MassRange) {
    let known = masses.entry(atom_type).or_insert(range);
    known.least = known.least.min(range.least);
    known.largest = known.largest.max(range.largest);
}

/// The quantities of a snapshot that a data file has a place for.
#[derive(Clone, Copy)]
struct Atoms<'a> {
    snapshot: &'a Snapshot<'a>,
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
    fn of(snapshot: &'a Snapshot<'a>) -> Result<Self> {
        Ok(Self {
            snapshot,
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
            include(&mut masses, atom_type as u32, MassRange { least: mass, largest: mass });
        }
        Ok(masses)
    }

    /// Collective.
    fn masses_of_all_ranks(&self) -> Result<MassesByType> {
        let context = self.snapshot.context;
        let own = context.comm.fail_together(OPERATION, self.own_masses())?;
        let mut all = MassesByType::new();
        for (atom_type, range) in context.gather(0, &own)?.into_iter().flatten() {
            include(&mut all, atom_type, range);
        }
        context.broadcast(0, &all)
    }

    fn style(&self, masses: &MassesByType) -> Result<AtomStyle> {
        // Only spheres have a mass of their own.
        let are_spheres = self.diameter.is_some() || masses.values().any(|range| range.least != range.largest);
        if !are_spheres {
            return Ok(if self.charge.is_some() { AtomStyle::Charge } else { AtomStyle::Atomic });
        }
        require!(
            self.charge.is_none(),
            "no supported atom style has charges as well as diameters or masses that differ within a type: write extended XYZ instead"
        );
        Ok(AtomStyle::Sphere)
    }

    fn write_atom(&self, style: AtomStyle, row: usize, line: &mut String) {
        _ = write!(line, "{} {}", self.snapshot.id(row), number(self.atom_type, row).unwrap_or(1.0));
        match style {
            AtomStyle::Atomic => {}
            AtomStyle::Charge => push_real(line, number(self.charge, row).unwrap_or(0.0)),
            AtomStyle::Sphere => {
                let diameter = number(self.diameter, row).unwrap_or(0.0);
                let density = match number(self.density, row) {
                    Some(density) if diameter > 0.0 => density,
                    _ => number(self.mass, row).unwrap_or(1.0) / sphere_volume(diameter),
                };
                push_real(line, diameter);
                push_real(line, density);
            }
        }
        let place = self.snapshot.place(row);
        for coordinate in place.position.0 {
            push_real(line, coordinate);
        }
        for flag in place.image {
            _ = write!(line, " {flag}");
        }
    }

    fn write_velocity(&self, style: AtomStyle, row: usize, line: &mut String) {
        _ = write!(line, "{}", self.snapshot.id(row));
        push_vector(line, self.velocity, row);
        if style == AtomStyle::Sphere {
            push_vector(line, self.angular_velocity, row);
        }
    }
}

fn header_line(values: &[f64], keyword: &str) -> String {
    let numbers: String = values.iter().map(|value| format!("{value:?} ")).collect();
    format!("{numbers}{keyword}\n")
}

/// The lines of the header that give the box.
fn box_lines(domain: &Domain) -> Result<String> {
    let low = domain.origin();
    let [a, b, c] = domain.edges();
    require!(a.cross(b).dot(c) > 0.0, "LAMMPS has no left-handed boxes: write extended XYZ instead");
    // The usual form needs the first edge along x, and the second in the xy plane.
    let is_rotated = [a[1], a[2], b[2]] != [0.0; 3] || a[0] < 0.0 || b[1] < 0.0;
    let mut text = String::new();
    if is_rotated {
        for (vector, keyword) in [(a, "avec"), (b, "bvec"), (c, "cvec"), (low, "abc origin")] {
            text += &header_line(&vector.0, keyword);
        }
        return Ok(text);
    }
    let high = low + Vec3::new(a[0], b[1], c[2]);
    for (axis, keyword) in ["xlo xhi", "ylo yhi", "zlo zhi"].into_iter().enumerate() {
        text += &header_line(&[low[axis], high[axis]], keyword);
    }
    let tilts = [b[0], c[0], c[1]];
    if tilts != [0.0; 3] {
        text += &header_line(&tilts, "xy xz yz");
    }
    Ok(text)
}

fn masses_section(masses: &MassesByType, types: u32, species: &[String]) -> String {
    let mut text = String::from("\nMasses\n\n");
    for atom_type in 1..=types {
        let mass = masses.get(&atom_type).map_or(1.0, |range| range.least);
        text += &format!("{atom_type} {mass:?}");
        if let Some(name) = species.get(atom_type as usize - 1) {
            text += &format!(" # {}", name.escape_debug());
        }
        text.push('\n');
    }
    text
}

/// The text of the file.
///
/// Collective.
pub(in crate::io) fn sections<'a>(snapshot: &'a Snapshot<'a>) -> Result<Vec<Section<'a>>> {
    let atoms = Atoms::of(snapshot)?;
    let masses = atoms.masses_of_all_ranks()?;
    let highest_type = masses.keys().copied().max().unwrap_or(1);
    let (count, Max(types)) = snapshot.context.all_reduce((snapshot.len, Max(highest_type)))?;
    let style = atoms.style(&masses)?;

    let boundary = snapshot.domain.periodic_axes().map(|is_periodic| if is_periodic { "p" } else { "f" }).join(" ");
    let mut header = format!("LAMMPS data file from corpuscle, for boundary {boundary}\n\n");
    header += &format!("{count} atoms\n{types} atom types\n\n");
    header += &box_lines(&snapshot.domain)?;
    if style != AtomStyle::Sphere {
        header += &masses_section(&masses, types, snapshot.species);
    }
    let mut sections = vec![Section::Heading(header)];
    if count == 0 {
        return Ok(sections);
    }
    sections.push(Section::Heading(format!("\nAtoms # {style}\n\n")));
    sections.push(Section::Rows(Box::new(move |row, line| atoms.write_atom(style, row, line))));
    if atoms.velocity.is_some() || atoms.angular_velocity.is_some() {
        sections.push(Section::Heading("\nVelocities\n\n".into()));
        sections.push(Section::Rows(Box::new(move |row, line| atoms.write_velocity(style, row, line))));
    }
    Ok(sections)
}
