//! Writes extended XYZ files.

use super::comment::Comment;
use crate::Result;
use crate::error::require;
use crate::io::lines::quoted;
use crate::io::ordered::{FormatRow, Section};
use crate::io::snapshot::Snapshot;
use crate::kernel::scalar::{Scalar, Value};
use std::fmt::Write;
use std::io::BufRead;

/// The species of a particle that has none, which ASE and OVITO accept.
const NO_SPECIES: &str = "X";

/// The format has no way to quote these characters that its readers share.
fn check_word(meaning: &str, word: &str, forbidden: &str) -> Result<()> {
    let found = word.chars().find(|&next| next.is_whitespace() || next.is_control() || forbidden.contains(next));
    require!(
        found.is_none(),
        "extended XYZ cannot hold the {meaning} {}, because of its {:?}",
        quoted(word),
        found.unwrap_or(' ')
    );
    Ok(())
}

pub(in crate::io) fn write<'a>(snapshot: &'a Snapshot<'a>, count: u64, time: Option<f64>) -> Result<Vec<Section<'a>>> {
    let mut columns = String::from("species:S:1:pos:R:3:id:I:1:image:I:3");
    for quantity in &snapshot.quantities {
        let (name, scalar) = (&quantity.name, quantity.planes[0].scalar);
        check_word("name", name, ":")?;
        require!(
            !["species", "pos", "image"].contains(&name.as_str()),
            "XYZ has its own column `{name}`: give the property another name"
        );
        let kind = match scalar {
            Scalar::Bool => 'L',
            Scalar::F32 | Scalar::F64 => 'R',
            _ => 'I',
        };
        _ = write!(columns, ":{name}:{kind}:{}", quantity.width());
    }
    if columns.contains(|next: char| !next.is_alphanumeric() && !":_.".contains(next)) {
        columns = format!("\"{}\"", columns.replace('\\', "\\\\").replace('"', "\\\""));
    }
    for name in snapshot.species {
        check_word("species", name, "\"#")?;
    }
    let numbers = |values: &[f64]| values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(" ");
    let (domain, kinds) = (snapshot.domain, snapshot.quantity("type", 1..=1).unwrap_or(None));
    let header = format!(
        "{count}\nLattice=\"{}\" Origin=\"{}\" Properties={columns} pbc=\"{}\"{}\n",
        numbers(domain.edges().map(|edge| edge.0).as_flattened()),
        numbers(&domain.origin().0),
        domain.periodic_axes().map(|is_periodic| if is_periodic { "T" } else { "F" }).join(" "),
        time.map(|time| format!(" Time={time:?}")).unwrap_or_default(),
    );
    let record: FormatRow<'_> = Box::new(move |row, line| {
        let kind = kinds.map_or(1.0, |kinds| kinds.get(row, 0).to_f64()) as usize;
        let species = snapshot.species.get(kind.wrapping_sub(1)).filter(|name| !name.is_empty());
        let (crate::VecN([x, y, z]), [i, j, k]) = snapshot.place(row);
        _ = write!(
            line,
            "{} {x:?} {y:?} {z:?} {} {i} {j} {k}",
            species.map_or(NO_SPECIES, String::as_str),
            snapshot.id(row)
        );
        for plane in snapshot.quantities.iter().flat_map(|quantity| &quantity.planes) {
            _ = match (plane.scalar, plane.scalar.get(plane.bytes, row)) {
                (Scalar::Bool, value) => line.write_str(if value == Value::Integer(0) { " F" } else { " T" }),
                (_, value) => write!(line, " {value}"),
            };
        }
    });
    Ok(vec![Section::Heading(header), Section::Rows(record)])
}

/// The bytes of the whole frames before a time, in a series that `write` has made.
pub(in crate::io) fn end_of_frames_before(mut file: impl BufRead, time: f64) -> Result<u64> {
    const FOREIGN: &str = "this is not a series of frames with a `Time`, so it cannot be continued";
    // Anything else would pass for a frame that a killed job has left, and be cut off.
    let first_byte = file.fill_buf()?.iter().copied().find(|byte| !byte.is_ascii_whitespace());
    require!(first_byte.is_none_or(|byte| byte.is_ascii_digit() || byte == 0), "{FOREIGN}");
    let (mut end, mut read) = (0, 0);
    // A job that was killed leaves a line without its end, or a gap of zeros.
    let mut next = || {
        let mut line = Vec::new();
        read += file.read_until(b'\n', &mut line)? as u64;
        Result::<_>::Ok(
            (line.ends_with(b"\n") && !line.contains(&0))
                .then(|| (String::from_utf8_lossy(&line).trim().to_owned(), read)),
        )
    };
    while let (Some((count, _)), Some((comment, mut through))) = (next()?, next()?) {
        let start = count.parse::<u64>().ok().zip(Comment::parse(&comment).ok().and_then(|comment| comment.time));
        let Some((count, found)) = start else {
            return Err(crate::error::error!(Input, "{FOREIGN}"));
        };
        for _ in 0..count {
            let Some(row) = next()?.filter(|_| found < time) else { return Ok(end) };
            through = row.1;
        }
        end = if found < time { through } else { break };
    }
    Ok(end)
}
