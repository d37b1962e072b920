//! Reads the rows of a frame of extended XYZ.

use super::cell::{Bounds, stated_domain, stretch_open_axes};
use super::comment::{ColumnSpec, ColumnType, logical};
use super::frames::{FrameHeader, next_header, next_row, skip_rows};
use super::species::Species;
use crate::domain::Geometry;
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, Outline};
use crate::io::input::Extent;
use crate::io::lines::{Lines, integer, quoted, real};
use crate::io::names;
use crate::io::share::RowSender;
use crate::kernel::scalar::Value;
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

    /// The columns that `read_values` fills.
    fn columns(&self) -> Vec<FileColumn> {
        let column_of = |spec: &ColumnSpec| match spec.value_type {
            ColumnType::Integer => FileColumn::of_integers(&spec.name, spec.width),
            _ => FileColumn::of_reals(&spec.name, spec.width),
        };
        self.numeric.iter().map(column_of).collect()
    }

    fn read_values(&self, words: &[&str], values: &mut Vec<Value>) -> Result<()> {
        values.clear();
        for spec in &self.numeric {
            for word in &words[spec.start..][..spec.width] {
                values.push(match spec.value_type {
                    // NaN and infinity are values like any other here, so `real` only words the error.
                    ColumnType::Real => Value::Real(word.parse().or_else(|_| real(word))?),
                    ColumnType::Logical => Value::Real(logical(word)?.into()),
                    ColumnType::Integer | ColumnType::Text => Value::Integer(integer(word, "integer")?),
                });
            }
        }
        Ok(())
    }
}

fn read_frame(lines: &mut Lines<'_>, rows: &mut RowSender<'_, '_>, header: &FrameHeader) -> Result<Outline> {
    let is_plain_xyz = header.comment.columns.is_none();
    let format = RowFormat::new(header.comment.columns.clone().unwrap_or_else(ColumnSpec::of_plain_xyz))?;
    let stated = stated_domain(&header.comment)?;
    let geometry = Geometry::of(&stated)?;
    let mut columns = format.columns();
    let adds_types = format.species.is_some() && names::find(&columns, |column| &column.name, "type").is_none();
    columns.extend(adds_types.then(|| FileColumn::of_reals("type", 1)));

    let mut species = Species::default();
    let mut bounds = Bounds::EMPTY;
    let mut has_extra_words = false;
    let mut values = Vec::new();
    for row in 0..header.count {
        next_row(lines, row, header.count)?;
        let words: Vec<_> = words_of(lines.text()).take(format.words + 1).collect();
        require!(words.len() >= format.words, "the row has {} columns, but needs {}", words.len(), format.words);
        if words.len() > format.words {
            require!(is_plain_xyz, "the row has more than the {} columns of Properties", format.words);
            has_extra_words = true;
        }
        let id = match format.id {
            Some(place) => integer(words[place], "id")?,
            None => row + 1,
        };
        bounds.include(geometry.fraction(format.position_in(&words)?));
        format.read_values(&words, &mut values)?;
        if let Some(place) = format.species {
            let stated = format.atom_type.map(|place| words[place].parse().unwrap_or(0));
            let atom_type = species.type_of(words[place], stated)?;
            values.extend(adds_types.then_some(Value::Real(atom_type as f64)));
        }
        rows.particle(lines.number, id, format.image_in(&words)?, &values)?;
    }

    let skipped = format.skipped.iter();
    let mut notes: Vec<_> =
        skipped.map(|column| format!("the column {} is text, and is skipped", quoted(&column.name))).collect();
    if has_extra_words {
        notes.push("without Properties, the columns after the position are skipped".into());
    }
    let species = species.into_names().unwrap_or_else(|| {
        notes.push("the species do not follow from the types, and are skipped".into());
        Vec::new()
    });
    let domain = stretch_open_axes(&stated, &header.comment, &bounds, &mut notes);
    Ok(Outline { columns, species, notes, ..Outline::new(&domain) })
}

/// Reads a frame. Without a choice it takes the first, with a note if there are more.
pub(in crate::io) fn read(
    lines: &mut Lines<'_>,
    rows: &mut RowSender<'_, '_>,
    choice: Option<usize>,
    extent: Extent,
) -> Result<Outline> {
    let wanted = choice.unwrap_or(0);
    let mut sizes = Vec::new();
    let mut found = None;
    while let Some(header) = next_header(lines)? {
        sizes.push(header.count);
        if sizes.len() - 1 != wanted {
            skip_rows(lines, header.count)?;
            rows.dealer.show_life()?;
            continue;
        }
        let outline = found.insert(read_frame(lines, rows, &header)?);
        if lines.advance_to_content()? {
            let starts_a_frame = lines.content().parse::<u64>().is_ok();
            require!(starts_a_frame, "the frame has more rows than the {} that it declares", header.count);
            if choice.is_none() {
                outline.notes.push("only the first frame is read: `--frame` picks another".into());
            }
            lines.put_back();
        }
        if extent == Extent::UpToTheFrame {
            break;
        }
    }
    require!(!sizes.is_empty(), "the file is empty");
    let missing = || error!(Input, "there is no frame {wanted}: the file has {}, counted from 0", sizes.len());
    let outline = found.ok_or_else(missing)?;
    Ok(Outline { frame_sizes: sizes, ..outline })
}
