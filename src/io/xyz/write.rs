//! Writes a frame of extended XYZ.

use crate::domain::Domain;
use crate::error::{Result, require};
use crate::io::elements::{self, NO_ELEMENT};
use crate::io::lines::{check_word, quoted};
use crate::io::ordered::Section;
use crate::io::snapshot::{Quantity, Snapshot, WrappedPosition};
use crate::kernel::scalar::{Scalar, Value};
use crate::math::VecN;
use std::fmt::Write;

const FORMAT: &str = "extended XYZ";

/// The columns that follow the properties, for ASE. It knows velocities only as momenta, and fails at a species that is not
/// an element unless it is given atomic numbers.
#[derive(Clone, Copy)]
struct AseColumns<'a> {
    velocity: Option<&'a Quantity<'a>>,
    mass: Option<&'a Quantity<'a>>,
    repeats_mass: bool,
    has_atomic_numbers: bool,
}

impl<'a> AseColumns<'a> {
    fn of(snapshot: &'a Snapshot<'a>) -> Self {
        let lacks = |name: &str| snapshot.quantities.iter().all(|quantity| !quantity.name.eq_ignore_ascii_case(name));
        let has_z = snapshot.quantities.iter().any(|quantity| quantity.name == "Z");
        let find = |name, width| snapshot.quantity(name, width..=width).unwrap_or(None);
        let velocity = find("velocity", 3).or(find("velocity", snapshot.positions.width()));
        let mass = if lacks("masses") { find("mass", 1) } else { find("masses", 1) };
        // A reader would take a quantity that is only named like a mass for the one to divide by.
        let has_false_mass = mass.is_none() && snapshot.quantity("mass", 1..=1).is_err();
        Self {
            velocity: velocity.filter(|_| lacks("momenta") && !has_false_mass),
            mass,
            repeats_mass: mass.is_some() && lacks("masses"),
            has_atomic_numbers: !snapshot.species_are_elements() && !has_z,
        }
    }

    fn list(&self) -> String {
        let columns = [
            (self.repeats_mass, ":masses:R:1"),
            (self.velocity.is_some(), ":momenta:R:3"),
            (self.has_atomic_numbers, ":Z:I:1"),
        ];
        columns.into_iter().filter(|(is_written, _)| *is_written).map(|(_, column)| column).collect()
    }

    fn write(&self, species: &str, row: usize, line: &mut String) {
        let mass = self.mass.map_or_else(|| elements::default_mass(species), |mass| mass.real_or_zero(row, 0));
        if self.repeats_mass {
            _ = write!(line, " {mass:?}");
        }
        if let Some(velocity) = self.velocity {
            (0..3).for_each(|axis| _ = write!(line, " {:?}", velocity.real_or_zero(row, axis) * mass));
        }
        if self.has_atomic_numbers {
            _ = write!(line, " {}", elements::atomic_number(species).unwrap_or(0));
        }
    }
}

/// The value of the key `Properties`.
fn column_list(quantities: &[Quantity<'_>], for_ase: AseColumns<'_>) -> Result<String> {
    let mut list = String::from("species:S:1:pos:R:3:id:I:1:image:I:3");
    for quantity in quantities {
        let name = quantity.name.as_str();
        check_word(FORMAT, "name", name, ":")?;
        require!(
            !["species", "pos", "image"].contains(&name),
            "XYZ has its own column `{name}`: give the property another name"
        );
        let letter = match quantity.scalar() {
            Scalar::Bool => 'L',
            Scalar::F32 | Scalar::F64 => 'R',
            _ => 'I',
        };
        list += &format!(":{name}:{letter}:{}", quantity.width());
    }
    list += &for_ase.list();
    let needs_quotes = list.contains(|next: char| !next.is_alphanumeric() && !":_.".contains(next));
    Ok(if needs_quotes { format!("\"{}\"", list.replace('\\', "\\\\").replace('"', "\\\"")) } else { list })
}

fn comment_line(domain: &Domain, column_list: &str, time: Option<f64>) -> String {
    let numbers = |values: &[f64]| values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(" ");
    let lattice = numbers(domain.edges().map(|edge| edge.0).as_flattened());
    let origin = numbers(&domain.origin().0);
    let pbc = domain.periodic_axes().map(|is_periodic| if is_periodic { "T" } else { "F" }).join(" ");
    let time = time.map(|time| format!(" Time={time:?}")).unwrap_or_default();
    format!("Lattice=\"{lattice}\" Origin=\"{origin}\" Properties={column_list} pbc=\"{pbc}\"{time}")
}

fn write_row(snapshot: &Snapshot<'_>, species: &str, row: usize, line: &mut String) {
    let WrappedPosition { position: VecN([x, y, z]), image: [i, j, k] } = snapshot.place(row);
    // Writing to a string cannot fail.
    _ = write!(line, "{species} {x:?} {y:?} {z:?} {} {i} {j} {k}", snapshot.id(row));
    for plane in snapshot.quantities.iter().flat_map(|quantity| &quantity.planes) {
        let value = plane.scalar.get(plane.bytes, row);
        if plane.scalar == Scalar::Bool {
            line.push_str(if value == Value::Integer(0) { " F" } else { " T" });
        } else {
            _ = write!(line, " {value}");
        }
    }
}

/// The text of a frame. `count` is the number of particles on all ranks.
pub(in crate::io) fn sections<'a>(
    snapshot: &'a Snapshot<'a>,
    count: u64,
    time: Option<f64>,
) -> Result<Vec<Section<'a>>> {
    let for_ase = AseColumns::of(snapshot);
    let column_list = column_list(&snapshot.quantities, for_ase)?;
    for name in snapshot.species {
        check_word(FORMAT, "species", name, "")?;
        require!(
            !name.starts_with(['"', '#']),
            "{FORMAT} cannot hold the species {}, because of its start",
            quoted(name)
        );
    }
    let comment = comment_line(&snapshot.domain, &column_list, time);
    let types = snapshot.quantity("type", 1..=1).unwrap_or(None);
    Ok(vec![
        Section::Heading(format!("{count}\n{comment}\n")),
        Section::Rows(Box::new(move |row, line| {
            let species = snapshot.species_of(types, row).unwrap_or(NO_ELEMENT);
            write_row(snapshot, species, row, line);
            for_ase.write(species, row, line);
        })),
    ])
}
