//! Reads extended XYZ files.

use super::comment::{Column, Comment, Kind, logical};
use crate::domain::Geometry;
use crate::error::{error, require};
use crate::io::frame::{Field, Frame, Share};
use crate::io::lines::{Lines, integer, quoted, real};
use crate::io::names;
use crate::{Domain, Result, Vec3};
use std::collections::HashMap;

const MOST_SPECIES: usize = 1 << 16;

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or("").trim_end()
}

fn next_content(lines: &mut Lines<'_>) -> Result<bool> {
    while lines.advance()? && without_comment(lines.text()).is_empty() {}
    Ok(!lines.text().is_empty())
}

/// The count of the next frame, if there is one. It leaves `lines` at the frame's comment.
fn start_frame(lines: &mut Lines<'_>) -> Result<Option<u64>> {
    if !next_content(lines)? {
        return Ok(None);
    }
    let count = integer(without_comment(lines.text()), "count of atoms, which starts a frame")?;
    require!(lines.advance()? || count == 0, "the frame ends after its count");
    Ok(Some(count))
}

fn next_row(lines: &mut Lines<'_>, found: u64, count: u64) -> Result<()> {
    require!(next_content(lines)?, "the frame ends after {found} rows, but declares {count}");
    Ok(())
}

/// Blank lines may come before the keys, though the first alone would be the comment.
fn comment(lines: &mut Lines<'_>, count: u64) -> Result<Comment> {
    if lines.text().is_empty() && count > 0 && next_content(lines)? && !without_comment(lines.text()).contains('=') {
        lines.put_back();
        return Comment::parse("");
    }
    Comment::parse(lines.text())
}

fn skip_frame(lines: &mut Lines<'_>) -> Result<Option<u64>> {
    let Some(count) = start_frame(lines)? else { return Ok(None) };
    comment(lines, count)?;
    (0..count).try_for_each(|found| next_row(lines, found, count)).map(|()| Some(count))
}

pub(in crate::io) fn frame_sizes(lines: &mut Lines<'_>) -> Result<Vec<u64>> {
    std::iter::from_fn(|| skip_frame(lines).transpose()).collect()
}

/// A quoted word may have spaces in it, and a `#` before a word starts a comment.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = Some(line.trim_start()).filter(|line| !line.is_empty() && !line.starts_with('#'))?;
        let quoted = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (word, rest) = quoted.or_else(|| line.split_once(char::is_whitespace)).unwrap_or((line, ""));
        line = rest;
        Some(word)
    })
}

/// Where the columns with a meaning of their own start in a row.
struct Layout {
    columns: Vec<(usize, Column)>,
    position: usize,
    species: Option<usize>,
    id: Option<usize>,
    image: Option<usize>,
    kind: Option<usize>,
    width: usize,
}

impl Layout {
    fn new(columns: Vec<Column>) -> Result<Self> {
        let width = columns.iter().map(|column| column.width).sum();
        let starts: Vec<_> =
            columns.iter().scan(0, |next, column| Some(std::mem::replace(next, *next + column.width))).collect();
        let mut columns: Vec<_> = starts.into_iter().zip(columns).collect();
        let find = |name, kinds: &[Kind], width| {
            let found = names::find(&columns, |(_, column)| &column.name, name);
            found.filter(|(_, column)| kinds.contains(&column.kind) && column.width == width).map(|(start, _)| *start)
        };
        let position = find("position", &[Kind::Real, Kind::Integer], 3)
            .ok_or_else(|| error!(Input, "Properties has no `pos:R:3`"))?;
        let (species, kind) = (find("species", &[Kind::Text], 1), find("type", &[Kind::Integer], 1));
        let (id, image) = (find("id", &[Kind::Integer], 1), find("image", &[Kind::Integer], 3));
        columns.retain(|(start, _)| ![species, image].contains(&Some(*start)));
        Ok(Self { columns, position, species, id, image, kind, width })
    }
}

/// Gives each species a type: the one beside it in the file, or else the next.
#[derive(Default)]
struct Species {
    types: HashMap<String, usize>,
    names: Vec<String>,
    are_mixed: bool,
}

impl Species {
    fn type_of(&mut self, name: &str, stated: Option<usize>) -> Result<usize> {
        let kind = stated.or_else(|| self.types.get(name).copied()).unwrap_or(self.types.len() + 1);
        require!(stated.is_some() || kind <= MOST_SPECIES, "the file has over {MOST_SPECIES} species");
        if !(1..=MOST_SPECIES).contains(&kind) {
            self.are_mixed = true;
        } else if self.names.get(kind - 1).is_none_or(|known| known.is_empty()) {
            self.names.resize(self.names.len().max(kind), String::new());
            self.names[kind - 1] = name.into();
            self.types.insert(name.into(), kind);
        } else {
            self.are_mixed |= self.names[kind - 1] != name;
        }
        Ok(kind)
    }
}

/// The cell, with a unit vector at right angles to the others for each edge that is missing.
fn completed(comment: &Comment) -> Result<Domain> {
    let mut edges = comment.edges.unwrap_or([Vec3::ZERO; 3]);
    for axis in 0..3 {
        if edges[axis] == Vec3::ZERO {
            require!(!comment.periodic[axis], "axis {axis} is periodic, but Lattice has no edge for it");
            let (next, last) = (edges[(axis + 1) % 3], edges[(axis + 2) % 3]);
            let units = [0, 1, 2].map(|k| Vec3::from([0, 1, 2].map(|along| f64::from(along == (axis + k) % 3))));
            let across = |unit: Vec3| (next + last).cross(unit).cross(next + last);
            let candidates = [next.cross(last)].into_iter().chain(units.map(across)).chain(units);
            edges[axis] = candidates.filter(|edge| edge.norm() > 1e-6).map(Vec3::normalized).next().unwrap_or(units[0]);
        }
    }
    Ok(Domain::tilted(comment.origin, edges).with_periodic(comment.periodic))
}

/// Stretches the open axes that lack an edge or do not hold the atoms, which span these fractions of the cell.
fn enlarged(frame: &mut Frame, comment: &Comment, spans: [(f64, f64); 3]) {
    const MARGIN: f64 = 10.0;
    let (mut origin, mut edges) = (frame.domain.origin(), frame.domain.edges());
    for (axis, (low, high)) in spans.into_iter().enumerate() {
        let has_edge = comment.edges.is_some_and(|edges| edges[axis] != Vec3::ZERO);
        if !comment.periodic[axis] && (!has_edge || low < 0.0 || high > 1.0) {
            let (low, high) = if has_edge || low > high { (low.min(0.0), high.max(1.0)) } else { (low, high) };
            let margin = (high - low).max(MARGIN / edges[axis].norm());
            origin += edges[axis] * (low - margin);
            edges[axis] *= high - low + 2.0 * margin;
            frame.notices.push(format!(
                "open axis {axis} has no edge that holds the atoms, so it gets one of {:.4}",
                edges[axis].norm()
            ));
        }
    }
    frame.domain = Domain::tilted(origin, edges).with_periodic(comment.periodic);
}

fn push(field: &mut Field, kind: Kind, word: &str) -> Result<()> {
    match kind {
        Kind::Real => field.reals.push(word.parse().or_else(|_| real(word))?),
        Kind::Logical => field.reals.push(logical(word)?.into()),
        _ => field.integers.push(integer(word, "integer")?),
    }
    Ok(())
}

/// Without a choice of frame it takes the first, with a notice if there are more.
pub(in crate::io) fn read(lines: &mut Lines<'_>, share: Share, wanted: Option<usize>) -> Result<Frame> {
    let missing = |frames: usize| match wanted.filter(|_| frames > 0) {
        Some(wanted) => error!(Input, "there is no frame {wanted}: the file has {frames}, counted from 0"),
        None => error!(Input, "the file is empty"),
    };
    (0..wanted.unwrap_or(0)).try_for_each(|frames| skip_frame(lines)?.map(drop).ok_or_else(|| missing(frames)))?;
    let count = start_frame(lines)?.ok_or_else(|| missing(wanted.unwrap_or(0)))?;
    let mut comment = comment(lines, count)?;
    let plain = [("species", Kind::Text, 1), ("pos", Kind::Real, 3)].map(|(name, kind, width)| Column {
        name: name.into(),
        kind,
        width,
    });
    let (is_plain, layout) = (comment.columns.is_none(), Layout::new(comment.columns.take().unwrap_or(plain.into()))?);
    let mut frame = Frame::new(completed(&comment)?);
    let geometry = Geometry::of(&frame.domain)?;
    let (numbers, texts): (Vec<_>, Vec<_>) = layout.columns.iter().partition(|(_, column)| column.kind != Kind::Text);
    frame.fields = numbers.iter().map(|(_, column)| Field::new(&column.name, column.width, Vec::new())).collect();
    frame
        .notices
        .extend(texts.iter().map(|(_, column)| format!("the column {} is text, and is skipped", quoted(&column.name))));

    let (mut species, mut kinds, mut has_more) = (Species::default(), Vec::new(), false);
    let mut spans = [(f64::INFINITY, f64::NEG_INFINITY); 3];
    for found in 0..count {
        next_row(lines, found, count)?;
        let words: Vec<_> = words(lines.text()).take(layout.width + 1).collect();
        has_more |= words.len() > layout.width;
        require!(words.len() >= layout.width, "the row has {} columns, but needs {}", words.len(), layout.width);
        require!(is_plain || !has_more, "the row has more than the {} columns of Properties", layout.width);
        let id = layout.id.map_or(Ok(found + 1), |place| integer(words[place], "id"))?;
        let stated = layout.kind.map(|place| words[place].parse().unwrap_or(0));
        let kind = layout.species.map(|place| species.type_of(words[place], stated)).transpose()?;
        let is_taken = share.takes(id);
        if is_taken || comment.periodic != [true; 3] {
            let [x, y, z] = [0, 1, 2].map(|axis| real(words[layout.position + axis]));
            let fraction = geometry.fraction(Vec3::new(x?, y?, z?));
            spans = [0, 1, 2].map(|axis| (spans[axis].0.min(fraction[axis]), spans[axis].1.max(fraction[axis])));
        }
        if is_taken {
            let [x, y, z] =
                [0, 1, 2].map(|axis| layout.image.map_or(Ok(0), |place| integer(words[place + axis], "image")));
            frame.push(id, [x?, y?, z?])?;
            kinds.extend(kind.map(|kind| kind as f64));
            for ((start, column), field) in numbers.iter().zip(&mut frame.fields) {
                words[*start..][..column.width].iter().try_for_each(|word| push(field, column.kind, word))?;
            }
        }
    }
    if next_content(lines)? {
        require!(
            without_comment(lines.text()).parse::<u64>().is_ok(),
            "the frame has more rows than the {count} that it declares"
        );
        frame.notices.extend(wanted.is_none().then(|| "only the first frame is read: `--frame` picks another".into()));
    }
    frame.notices.extend(has_more.then(|| "without Properties, the columns after the position are skipped".into()));
    if layout.species.is_some() && frame.field("type").is_none() {
        frame.fields.push(Field::new("type", 1, kinds));
    }
    if species.are_mixed {
        frame.notices.push("the species do not follow from the types, and are skipped".into());
    } else {
        frame.species = species.names;
    }
    enlarged(&mut frame, &comment, spans);
    Ok(frame)
}
