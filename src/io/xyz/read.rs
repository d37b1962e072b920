//! Reads the rows of a frame of extended XYZ.

use super::cell::{Bounds, stated_domain, stretch_open_axes};
use super::comment::{ColumnSpec, ColumnType, logical};
use super::frames::{FrameHeader, find_frame, next_row};
use super::species::Species;
use crate::domain::Geometry;
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, Frame, Share};
use crate::io::lines::{Lines, integer, quoted, real};
use crate::io::names;
use crate::math::Vec3;

/// The words of a row. A quoted word may have spaces in it, and a `#` before a word starts a comment.
fn words_of(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let in_quotes = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (word, rest) = in_quotes.or_else(|| line.split_once(char::is_whitespace)).unwrap_or((line, ""));
        line = rest;
        Some(word)
    })
}

/// What the words of a row mean. The numbers are those of the first word of a column.
struct RowFormat {
    /// The columns that become those of the frame.
    numeric: Vec<ColumnSpec>,
    skipped: Vec<ColumnSpec>,
    position: usize,
    species: Option<usize>,
    atom_type: Option<usize>,
    id: Option<usize>,
    image: Option<usize>,
    words: usize,
}

impl RowFormat {
    fn new(mut columns: Vec<ColumnSpec>) -> Result<Self> {
        use ColumnType::{Integer, Real, Text};
        let words = columns.iter().map(|column| column.width).sum();
        let find = |name, types: &[ColumnType], width| {
            let column = names::find(&columns, |column| &column.name, name)?;
            (types.contains(&column.value_type) && column.width == width).then_some(column.start)
        };
        let position =
            find("position", &[Real, Integer], 3).ok_or_else(|| error!(Input, "Properties has no `pos:R:3`"))?;
        let species = find("species", &[Text], 1);
        let atom_type = find("type", &[Integer], 1);
        let id = find("id", &[Integer], 1);
        let image = find("image", &[Integer], 3);
        columns.retain(|column| ![species, image].contains(&Some(column.start)));
        let (skipped, numeric) = columns.into_iter().partition(|column| column.value_type == Text);
        Ok(Self { numeric, skipped, position, species, atom_type, id, image, words })
    }

    fn position_in(&self, words: &[&str]) -> Result<Vec3> {
        let words = &words[self.position..];
        Ok(Vec3::new(real(words[0])?, real(words[1])?, real(words[2])?))
    }

    fn image_in(&self, words: &[&str]) -> Result<[i32; 3]> {
        let Some(start) = self.image else { return Ok([0; 3]) };
        let along = |axis: usize| integer(words[start + axis], "image");
        Ok([along(0)?, along(1)?, along(2)?])
    }

    /// Adds the values of a row to the frame's columns.
    fn push_values(&self, words: &[&str], columns: &mut [FileColumn]) -> Result<()> {
        for (spec, column) in self.numeric.iter().zip(columns) {
            for word in &words[spec.start..][..spec.width] {
                match spec.value_type {
                    // NaN and infinity are values like any other here, so `real` only words the error.
                    ColumnType::Real => column.reals.push(word.parse().or_else(|_| real(word))?),
                    ColumnType::Logical => column.reals.push(logical(word)?.into()),
                    ColumnType::Integer | ColumnType::Text => column.integers.push(integer(word, "integer")?),
                }
            }
        }
        Ok(())
    }
}

/// What the rows say beyond the frame's columns. All ranks must find the same species and the same open box, so each
/// looks at every row for those.
struct RowSummary {
    species: Species,
    /// The types of this rank's atoms, as their species give them.
    types: Vec<f64>,
    bounds: Bounds,
    has_extra_words: bool,
}

fn read_rows(
    lines: &mut Lines<'_>,
    header: &FrameHeader,
    format: &RowFormat,
    share: Share,
    frame: &mut Frame,
) -> Result<RowSummary> {
    let geometry = Geometry::of(&frame.domain)?;
    let is_plain_xyz = header.comment.columns.is_none();
    let has_open_axis = header.comment.periodic != [true; 3];
    let mut summary =
        RowSummary { species: Species::default(), types: Vec::new(), bounds: Bounds::EMPTY, has_extra_words: false };
    for row in 0..header.count {
        next_row(lines, row, header.count)?;
        let words: Vec<_> = words_of(lines.text()).take(format.words + 1).collect();
        require!(words.len() >= format.words, "the row has {} columns, but needs {}", words.len(), format.words);
        if words.len() > format.words {
            require!(is_plain_xyz, "the row has more than the {} columns of Properties", format.words);
            summary.has_extra_words = true;
        }
        let id = match format.id {
            Some(place) => integer(words[place], "id")?,
            None => row + 1,
        };
        let is_own = share.takes(id);
        if let Some(place) = format.species {
            let stated = format.atom_type.map(|place| words[place].parse().unwrap_or(0));
            let atom_type = summary.species.type_of(words[place], stated)?;
            if is_own {
                summary.types.push(atom_type as f64);
            }
        }
        if is_own || has_open_axis {
            summary.bounds.include(geometry.fraction(format.position_in(&words)?));
        }
        if is_own {
            frame.push(id, format.image_in(&words)?)?;
            format.push_values(&words, &mut frame.columns)?;
        }
    }
    Ok(summary)
}

/// Reads this rank's share of a frame. Without a choice it takes the first, with a note if there are more.
pub(in crate::io) fn read(lines: &mut Lines<'_>, share: Share, wanted: Option<usize>) -> Result<Frame> {
    let header = find_frame(lines, wanted.unwrap_or(0))?;
    let format = RowFormat::new(header.comment.columns.clone().unwrap_or_else(ColumnSpec::of_plain_xyz))?;
    let mut frame = Frame::new(stated_domain(&header.comment)?);
    for column in &format.numeric {
        frame.columns.push(FileColumn::new(&column.name, column.width, Vec::new()));
    }
    for column in &format.skipped {
        frame.notes.push(format!("the column {} is text, and is skipped", quoted(&column.name)));
    }

    let summary = read_rows(lines, &header, &format, share, &mut frame)?;
    if lines.advance_to_content()? {
        let starts_a_frame = lines.content().parse::<u64>().is_ok();
        require!(starts_a_frame, "the frame has more rows than the {} that it declares", header.count);
        if wanted.is_none() {
            frame.notes.push("only the first frame is read: `--frame` picks another".into());
        }
    }
    if summary.has_extra_words {
        frame.notes.push("without Properties, the columns after the position are skipped".into());
    }
    if format.species.is_some() && frame.column("type").is_none() {
        frame.columns.push(FileColumn::new("type", 1, summary.types));
    }
    match summary.species.into_names() {
        Some(names) => frame.species = names,
        None => frame.notes.push("the species do not follow from the types, and are skipped".into()),
    }
    stretch_open_axes(&mut frame, &header.comment, &summary.bounds);
    Ok(frame)
}
