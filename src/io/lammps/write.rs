//! Writes LAMMPS data files.

use super::header::MOST_TYPES;
use crate::error::{error, require};
use crate::io::ordered::{FormatRow, Section};
use crate::io::snapshot::{Quantity, Snapshot};
use crate::kernel::scalar::Value;
use crate::{Domain, Max, Result, Vec3};
use std::collections::BTreeMap;
use std::fmt::Write;

const OPERATION: &str = "the writing of a data file";

fn bounds(domain: &Domain) -> Result<String> {
    let (low, [a, b, c]) = (domain.origin(), domain.edges());
    let line = |values: &[f64], keyword: &str| {
        values.iter().map(|value| format!("{value:?} ")).chain([format!("{keyword}\n")]).collect::<String>()
    };
    require!(a.cross(b).dot(c) > 0.0, "LAMMPS has no left-handed boxes: write extended XYZ instead");
    if [a[1], a[2], b[2]] != [0.0; 3] || a[0] < 0.0 || b[1] < 0.0 {
        return Ok([(a, "avec"), (b, "bvec"), (c, "cvec"), (low, "abc origin")]
            .map(|(edge, name)| line(&edge.0, name))
            .concat());
    }
    let (high, tilts) = (low + Vec3::new(a[0], b[1], c[2]), [b[0], c[0], c[1]]);
    let faces = [0, 1, 2].map(|axis| line(&[low[axis], high[axis]], ["xlo xhi", "ylo yhi", "zlo zhi"][axis]));
    Ok(faces.concat() + &if tilts == [0.0; 3] { String::new() } else { line(&tilts, "xy xz yz") })
}

/// The least and the largest mass of each type.
type Masses = BTreeMap<u32, (f64, f64)>;

fn include(masses: &mut Masses, kind: u32, (low, high): (f64, f64)) {
    let known = masses.entry(kind).or_insert((low, high));
    *known = (known.0.min(low), known.1.max(high));
}

/// Collective.
fn masses_by_type(
    snapshot: &Snapshot<'_>,
    kinds: Option<&Quantity<'_>>,
    mass: Option<&Quantity<'_>>,
) -> Result<Masses> {
    let (mut own, mut all, context) = (Masses::new(), Masses::new(), snapshot.context);
    let checked = (0..snapshot.len).try_for_each(|row| {
        let (kind, id) = (kinds.map_or(Value::Integer(1), |kinds| kinds.get(row, 0)), snapshot.id(row));
        let valid = kind.to_integer().filter(|kind| (1..=MOST_TYPES.into()).contains(kind));
        let kind =
            valid.ok_or_else(|| error!(Input, "particle {id} has the type {kind}: it must be 1 to {MOST_TYPES}"))?;
        let mass = mass.map_or(1.0, |mass| mass.get(row, 0).to_f64());
        require!(mass > 0.0 && mass.is_finite(), "particle {id} has the mass {mass}: it must be positive and finite");
        require!(id > 0, "a particle has the id 0, but those of LAMMPS start at 1");
        include(&mut own, kind as u32, (mass, mass));
        Ok(())
    });
    context.comm.agree(OPERATION, checked)?;
    context.gather(0, &own)?.into_iter().flatten().for_each(|(kind, range)| include(&mut all, kind, range));
    context.broadcast(0, &all)
}

/// Collective.
pub(in crate::io) fn write<'a>(snapshot: &'a Snapshot<'a>) -> Result<Vec<Section<'a>>> {
    let find = |name| snapshot.quantity(name, 1..=1);
    let (kinds, mass, charge, diameter, density) =
        (find("type")?, find("mass")?, find("charge")?, find("diameter")?, find("density")?);
    let (velocity, spin) = (snapshot.quantity("velocity", 1..=3)?, snapshot.quantity("angular_velocity", 3..=3)?);
    let masses = masses_by_type(snapshot, kinds, mass)?;
    let (atoms, Max(types)) =
        snapshot.context.all_reduce((snapshot.len, Max(masses.keys().copied().max().unwrap_or(1))))?;
    let are_spheres = diameter.is_some() || masses.values().any(|(low, high)| low != high);
    require!(
        !are_spheres || charge.is_none(),
        "no supported atom style has charges as well as diameters or masses that differ within a type: write extended XYZ instead"
    );

    let boundary = snapshot.domain.periodic_axes().map(|is_periodic| if is_periodic { "p" } else { "f" }).join(" ");
    let mut header = format!(
        "LAMMPS data file from corpuscle, for boundary {boundary}\n\n{atoms} atoms\n{types} atom types\n\n{}",
        bounds(&snapshot.domain)?
    );
    if !are_spheres {
        header += "\nMasses\n\n";
        for kind in 1..=types {
            let name = snapshot.species.get(kind as usize - 1).map(|name| format!(" # {}", name.escape_debug()));
            _ = writeln!(
                header,
                "{kind} {:?}{}",
                masses.get(&kind).map_or(1.0, |range| range.0),
                name.unwrap_or_default()
            );
        }
    }
    let style = if are_spheres { "sphere" } else { charge.map_or("atomic", |_| "charge") };
    let number = |quantity: Option<&Quantity<'_>>, row, k| {
        quantity.filter(|known| k < known.width()).map(|known| known.get(row, k).to_f64())
    };
    let atom: FormatRow<'_> = Box::new(move |row, line| {
        _ = write!(line, "{} {}", snapshot.id(row), number(kinds, row, 0).unwrap_or(1.0));
        let diameter = number(diameter, row, 0).unwrap_or(0.0);
        let from_mass = || number(mass, row, 0).unwrap_or(1.0) / super::read::volume(diameter);
        let density = number(density, row, 0).filter(|_| diameter > 0.0).unwrap_or_else(from_mass);
        let (extras, (position, image)) =
            ([diameter, density].into_iter().filter(|_| are_spheres), snapshot.place(row));
        extras.chain(number(charge, row, 0)).chain(position.0).for_each(|value| _ = write!(line, " {value:?}"));
        image.iter().for_each(|turns| _ = write!(line, " {turns}"));
    });
    let motion: FormatRow<'_> = Box::new(move |row, line| {
        _ = write!(line, "{}", snapshot.id(row));
        for vector in [velocity, spin].into_iter().take(1 + usize::from(are_spheres)) {
            (0..3).for_each(|axis| _ = write!(line, " {:?}", number(vector, row, axis).unwrap_or(0.0)));
        }
    });
    let mut sections = vec![Section::Heading(header)];
    if atoms > 0 {
        sections.extend([Section::Heading(format!("\nAtoms # {style}\n\n")), Section::Rows(atom)]);
        sections.extend(
            [Section::Heading("\nVelocities\n\n".into()), Section::Rows(motion)]
                .into_iter()
                .filter(|_| velocity.or(spin).is_some()),
        );
    }
    Ok(sections)
}
