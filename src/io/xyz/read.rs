//! Reads a frame of extended XYZ.

use super::comment::{ColumnSpec, Comment};
use super::row::{RowFormat, words_of};
use crate::error::{Result, error, require};
use crate::io::frame::{ELEMENT_MASSES, FileColumn, Outline};
use crate::io::frames::{FrameChoice, FrameHeader, next_row};
use crate::io::lines::{Lines, integer, quoted, real};
use crate::io::open_axes::GrowingBox;
use crate::io::share::RowSender;
use crate::io::species::{Numbering, Species};
use crate::io::text_series::{FOREIGN, SeriesFrame};
use crate::io::{elements, names};
use crate::math::Vec3;

/// The first two lines of a frame.
pub(in crate::io) struct XyzHeader {
    count: u64,
    comment: Comment,
}

/// Reads the rows `VEC1` to `VEC3` that may follow the atoms. Each is the edge of a periodic axis.
fn read_edges(lines: &mut Lines<'_>) -> Result<Option<[Vec3; 3]>> {
    let mut edges = None;
    while lines.advance_to_content()? {
        let words: Vec<_> = words_of(lines.text()).collect();
        let Some(axis) = ["VEC1", "VEC2", "VEC3"].iter().position(|name| words.first() == Some(name)) else {
            lines.put_back();
            break;
        };
        let [name, x, y, z] = words[..] else { return Err(error!(Input, "{} needs 3 numbers", words[0])) };
        let edge = &mut edges.get_or_insert([Vec3::ZERO; 3])[axis];
        require!(*edge == Vec3::ZERO, "{name} is repeated");
        *edge = Vec3::new(real(x)?, real(y)?, real(z)?);
    }
    Ok(edges)
}

/// ASE stores momenta for velocities, and leaves out the masses that are those of the elements.
fn add_masses_of_elements(outline: &mut Outline, species: &Species) {
    let has = |name| names::find(&outline.columns, |column: &FileColumn| &column.name, name).is_some();
    if has("momenta") && !has("mass") {
        let masses = if has("velocity") {
            // Particles of ours that had neither masses nor elements get no masses.
            let is_element = |name: &String| elements::atomic_number(name).is_some_and(|number| number > 0);
            let column = if species.names().iter().any(is_element) { "masses" } else { ELEMENT_MASSES };
            species.lookup(column, |name| Some(elements::default_mass(name)))
        } else {
            species.lookup("masses", elements::mass)
        };
        outline.lookups.extend(masses);
    }
}

impl FrameHeader for XyzHeader {
    fn starts_at(lines: &Lines<'_>) -> bool {
        lines.content().parse::<u64>().is_ok()
    }

    fn read(lines: &mut Lines<'_>) -> Result<Self> {
        let count = integer(lines.content(), "count of atoms, which starts a frame")?;
        require!(lines.advance()? || count == 0, "the frame ends after its count");
        // A blank line may be the comment, or may come before it. Only a comment has keys.
        let is_blank = lines.text().is_empty();
        if is_blank && count > 0 && lines.advance_to_content()? && !lines.content().contains('=') {
            lines.put_back();
            return Ok(Self { count, comment: Comment::parse("")? });
        }
        Ok(Self { count, comment: Comment::parse(lines.text())? })
    }

    fn count(&self) -> u64 {
        self.count
    }

    fn skip_rest(&self, lines: &mut Lines<'_>) -> Result<Option<String>> {
        (0..self.count).try_for_each(|found| next_row(lines, found, self.count))?;
        let note = lines.note_of_cut();
        read_edges(lines)?;
        Ok(note)
    }

    fn read_rest(self, lines: &mut Lines<'_>, rows: &mut RowSender<'_, '_>, choice: FrameChoice) -> Result<Outline> {
        let Self { count, comment } = self;
        let is_plain_xyz = comment.columns.is_none();
        let format = RowFormat::new(comment.columns.unwrap_or_else(ColumnSpec::of_plain_xyz))?;
        let edges = comment.edges.unwrap_or([Vec3::ZERO; 3]);
        let mut room = GrowingBox::new(comment.origin, edges, comment.periodic)?;
        let mut species = Species::default();
        let mut has_extra_words = false;
        let mut z_repeats_names = format.has_names();
        let mut values = Vec::new();
        for row in 0..count {
            next_row(lines, row, count)?;
            let words: Vec<_> = words_of(lines.text()).take(format.words + 1).collect();
            require!(words.len() >= format.words, "the row has {} columns, but needs {}", words.len(), format.words);
            if words.len() > format.words {
                require!(is_plain_xyz, "the row has more than the {} columns of Properties", format.words);
                has_extra_words = true;
            }
            let id = format.id_in(&words)?.unwrap_or(row + 1);
            room.include(format.position_in(&words)?);
            format.read_values(&words, &mut values)?;
            if let Some(name) = format.name_in(&words)? {
                z_repeats_names = z_repeats_names && format.repeats_name_as_number(&words, name);
                values.push(species.add(name, format.type_in(&words)?)?);
            }
            rows.particle(lines.number, id, format.image_in(&words)?, &values)?;
        }
        let last_row = lines.number;
        let note_of_cut = lines.note_of_cut();
        if let Some(edges) = read_edges(lines)? {
            require!(comment.edges.is_none(), "the frame has both a Lattice and rows `VEC`");
            room = room.with_periodic_edges(edges)?;
        }
        // As in ASE, what follows a blank line is a footer, even if it looks like a row.
        let has_further_row = lines.number == last_row + 1 && format.fits(lines.text());
        require!(!has_further_row, "the frame has more rows than the {count} that it declares");

        let mut outline = room.into_outline(choice.periodic);
        outline.notes.extend(note_of_cut);
        outline.z_repeats_species = z_repeats_names;
        outline.columns = format.columns();
        for column in &format.skipped {
            outline.notes.push(format!("the column {} is text, and is skipped", quoted(&column.name)));
        }
        if has_extra_words {
            outline.notes.push("without Properties, the columns after the position are skipped".into());
        }
        if format.has_names() {
            add_masses_of_elements(&mut outline, &species);
            let has_types = outline.columns.iter().any(|column| names::means(&column.name, "type"));
            species.complete(&mut outline, if has_types { Numbering::Stated } else { Numbering::AsTheyAppear });
        }
        Ok(outline)
    }
}

/// The two lines that start a frame of a series.
pub(in crate::io) fn read_series_header(lines: &[String]) -> Result<SeriesFrame> {
    let time = Comment::parse(&lines[1]).ok().and_then(|comment| comment.time);
    let frame = time.zip(lines[0].parse().ok()).map(|(time, rows)| SeriesFrame { time, rows });
    frame.ok_or_else(|| error!(Input, "{FOREIGN}"))
}
