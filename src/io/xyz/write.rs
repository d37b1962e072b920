//! Writes a frame of extended XYZ.

use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::io::lines::quoted;
use crate::io::ordered::Section;
use crate::io::snapshot::{Quantity, Snapshot, WrappedPosition};
use crate::kernel::scalar::{Scalar, Value};
use crate::math::VecN;
use std::fmt::Write;

/// The species of a particle that has none, which ASE and OVITO accept.
const NO_SPECIES: &str = "X";

/// Refuses spaces and the `forbidden` characters, since readers share no way to quote them.
fn check_word(meaning: &str, word: &str, forbidden: &str) -> Result<()> {
    match word.chars().find(|&next| next.is_whitespace() || next.is_control() || forbidden.contains(next)) {
        Some(found) => {
            Err(error!(Input, "extended XYZ cannot hold the {meaning} {}, because of its {found:?}", quoted(word)))
        }
        None => Ok(()),
    }
}

/// The value of the key `Properties`.
fn column_list(quantities: &[Quantity<'_>]) -> Result<String> {
    let mut list = String::from("species:S:1:pos:R:3:id:I:1:image:I:3");
    for quantity in quantities {
        let name = quantity.name.as_str();
        check_word("name", name, ":")?;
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

fn write_row(snapshot: &Snapshot<'_>, types: Option<&Quantity<'_>>, row: usize, line: &mut String) {
    let atom_type = types.map_or(1, |types| types.get(row, 0).to_f64() as usize);
    let species = snapshot.species.get(atom_type.wrapping_sub(1)).filter(|name| !name.is_empty());
    let species = species.map_or(NO_SPECIES, String::as_str);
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
    let column_list = column_list(&snapshot.quantities)?;
    for name in snapshot.species {
        check_word("species", name, "\"#")?;
    }
    let comment = comment_line(&snapshot.domain, &column_list, time);
    let types = snapshot.quantity("type", 1..=1).unwrap_or(None);
    Ok(vec![
        Section::Heading(format!("{count}\n{comment}\n")),
        Section::Rows(Box::new(move |row, line| write_row(snapshot, types, row, line))),
    ])
}
