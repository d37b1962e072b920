//! Writes a frame of a dump.

use super::{AXES, VECTORS, overhangs};
use crate::domain::Domain;
use crate::error::{Result, require};
use crate::io::lammps::LammpsBox;
use crate::io::lines::{check_word, quoted};
use crate::io::ordered::Section;
use crate::io::snapshot::{Quantity, Snapshot, WrappedPosition};
use crate::io::{elements, names};
use crate::math::VecN;
use std::collections::HashSet;
use std::fmt::Write;

const FORMAT: &str = "a dump";
/// The numbers that LAMMPS has other names for.
const NUMBERS: [(&str, &str); 3] = [("q", "charge"), ("mol", "molecule"), ("mass", "mass")];
/// The columns that a reader would take for the particle's own.
const RESERVED: &str = "id type element typelabel x y z xs ys zs xu yu zu xsu ysu zsu ix iy iz";

fn box_item(domain: &Domain) -> Result<String> {
    let flags = domain.periodic_axes().map(|is_periodic| if is_periodic { "pp" } else { "ff" }).join(" ");
    let origin = domain.origin();
    let (form, lines) = match LammpsBox::of(domain)? {
        LammpsBox::Rotated => {
            ("abc origin ", [0, 1, 2].map(|axis| [&domain.edges()[axis].0[..], &[origin[axis]]].concat()))
        }
        LammpsBox::Aligned { high, tilts } if tilts == [0.0; 3] => {
            ("", [0, 1, 2].map(|axis| vec![origin[axis], high[axis]]))
        }
        LammpsBox::Aligned { high, tilts } => {
            let line = |axis: usize| {
                let [below, above] = overhangs(tilts)[axis];
                vec![origin[axis] + below, high[axis] + above, tilts[axis]]
            };
            ("xy xz yz ", [0, 1, 2].map(line))
        }
    };
    let text_of = |numbers: Vec<f64>| numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(" ");
    Ok(format!("ITEM: BOX BOUNDS {form}{flags}\n{}\n", lines.map(text_of).join("\n")))
}

/// The names of a quantity's columns: those of LAMMPS, if it has any. A vector of two dimensions gets a third.
fn column_names(snapshot: &Snapshot<'_>, quantity: &Quantity<'_>) -> Vec<String> {
    let is_it = |(_, long): &&(&str, &str)| {
        names::find(&snapshot.quantities, |other| &other.name, long).is_some_and(|found| found.name == quantity.name)
    };
    match (quantity.width(), VECTORS.iter().find(is_it), NUMBERS.iter().find(is_it)) {
        (2 | 3, Some((short, _)), _) => AXES.map(|axis| format!("{short}{axis}")).into(),
        (1, _, Some((short, _))) => vec![short.to_string()],
        (1, ..) => vec![quantity.name.clone()],
        (width, ..) => (1..=width).map(|index| format!("{}[{index}]", quantity.name)).collect(),
    }
}

/// The text of a frame. `count` is the number of particles on all ranks.
pub(in crate::io) fn sections<'a>(
    snapshot: &'a Snapshot<'a>,
    count: u64,
    step: f64,
    notes: &mut Vec<String>,
) -> Result<Vec<Section<'a>>> {
    require!(
        step.fract() == 0.0 && (0.0..=i64::MAX as f64).contains(&step),
        "a dump numbers its frames by the step, and {step} is none: give it with `Writer::set_step`"
    );
    let types = snapshot.quantity("type", 1..=1)?;
    // ASE reads no other names.
    let has_elements = !snapshot.species.is_empty() && snapshot.species_are_elements();
    if !snapshot.species_are_elements() {
        notes.push("not all species are chemical elements, so only the types are written".into());
    }
    let mut header = format!("ITEM: TIMESTEP\n{}\nITEM: NUMBER OF ATOMS\n{count}\n", step as u64);
    header += &box_item(&snapshot.domain)?;
    header +=
        if has_elements { "ITEM: ATOMS id type element x y z ix iy iz" } else { "ITEM: ATOMS id type x y z ix iy iz" };

    let mut taken: HashSet<_> = RESERVED.split(' ').map(String::from).collect();
    let mut others = Vec::new();
    for quantity in snapshot.quantities.iter().filter(|other| types.is_none_or(|types| types.name != other.name)) {
        check_word(FORMAT, "name", &quantity.name, "#")?;
        let names = column_names(snapshot, quantity);
        others.push((quantity, names.len()));
        for name in names {
            header += &format!(" {name}");
            require!(
                taken.insert(name.clone()),
                "a dump has its own column {}: give the property another name",
                quoted(&name)
            );
        }
    }
    header.push('\n');

    // Writing to a string cannot fail.
    let write_row = move |row, line: &mut String| {
        _ = write!(line, "{} {}", snapshot.id(row), types.map_or(1.0, |types| types.real_or_zero(row, 0)));
        if has_elements {
            _ = write!(line, " {}", snapshot.species_of(types, row).unwrap_or(elements::NO_ELEMENT));
        }
        let WrappedPosition { position: VecN([x, y, z]), image: [i, j, k] } = snapshot.place(row);
        _ = write!(line, " {x:?} {y:?} {z:?} {i} {j} {k}");
        for &(quantity, columns) in &others {
            (0..quantity.width()).for_each(|component| _ = write!(line, " {}", quantity.get(row, component)));
            (quantity.width()..columns).for_each(|_| line.push_str(" 0.0"));
        }
    };
    Ok(vec![Section::Heading(header), Section::Rows(Box::new(write_row))])
}
