//! Text with a line for each particle, in the order of the ids.
//!
//! The ranks sort the lines among themselves, so that each ends up with one stretch of the text. Ids have nothing to do
//! with places, so a rank has lines for most others, and they go by relay.

use super::disk::Excerpt;
use super::snapshot::Snapshot;
use crate::comm::Message;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::reduce::Reduce;
use crate::math::MinMax;

const OPERATION: &str = "the writing of a text file";
/// Equal ranges of ids are even enough if they cannot give a rank more than so many times its share.
const WORST_IMBALANCE: u64 = 4;

/// Adds the line of a row to a string, without the line's end.
pub(super) type FormatRow<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// A part of a text file.
pub(super) enum Section<'a> {
    /// Text that appears once. Rank 0's is written.
    Heading(String),
    /// A line for each particle.
    Rows(FormatRow<'a>),
    /// This rank's part of a text, which follows that of the rank before.
    Stretch(String),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IdAndRow {
    id: u64,
    row: usize,
}

/// The lowest id of each rank but the first, if they are to have about equal shares. The `own` ids ascend.
///
/// If the ids have wide gaps, each is found by bisection, and one sum over the ranks serves a step of all the bisections.
///
/// Collective.
pub(super) fn splitters(context: &Context, own: &[u64]) -> Result<Vec<u64>> {
    let own_ids = own.iter().fold(MinMax::identity(), |ids: MinMax<u64>, &id| ids.combine(MinMax::of(id)));
    let (ids, total) = context.comm.all_reduce(OPERATION, Ok((own_ids, own.len())))?;
    let span = ids.max.saturating_sub(ids.min);
    if span <= WORST_IMBALANCE * total as u64 {
        let ids_per_rank = span / context.ranks() as u64 + 1;
        return Ok((1..context.ranks() as u64).map(|rank| ids.min.saturating_add(rank * ids_per_rank)).collect());
    }
    let mut searches = vec![ids.min.min(ids.max)..ids.max; context.ranks() - 1];
    while searches.iter().any(|search| !search.is_empty()) {
        let middles = searches.iter().map(|search| search.start.midpoint(search.end));
        let own_below = middles.map(|middle| own.partition_point(|&id| id < middle) as u64).collect();
        let below = context.comm.all_reduce_each(OPERATION, Ok(own_below))?;
        for (index, search) in searches.iter_mut().enumerate() {
            let wanted_below = (total * (index + 1) / context.ranks()) as u64;
            let middle = search.start.midpoint(search.end);
            if middle < search.end && below[index] < wanted_below {
                search.start = middle + 1;
            } else {
                search.end = middle;
            }
        }
    }
    Ok(searches.into_iter().map(|search| search.start).collect())
}

/// Cuts ascending rows into those for each rank.
fn rows_by_rank<'a>(mut rows: &'a [IdAndRow], splitters: &[u64]) -> Vec<&'a [IdAndRow]> {
    let mut by_rank = Vec::new();
    for &splitter in splitters {
        let (below, rest) = rows.split_at(rows.partition_point(|row| row.id < splitter));
        by_rank.push(below);
        rows = rest;
    }
    by_rank.push(rows);
    by_rank
}

/// Sends each line to its rank, and returns this rank's stretch of the text.
///
/// Collective.
fn own_stretch(context: &Context, rows_by_rank: &[&[IdAndRow]], format_row: &FormatRow<'_>) -> Result<Vec<u8>> {
    // A rank gets two messages from each sender: the ids, and their lines.
    let mut messages = Vec::new();
    for (rank, &rows) in rows_by_rank.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
        let mut lines = String::new();
        for row in rows {
            format_row(row.row, &mut lines);
            lines.push('\n');
        }
        messages.push(Message::of_numbers(rank, rows.iter().map(|row| row.id)));
        messages.push(Message { peer: rank, bytes: lines.into_bytes() });
    }
    let mut received = context.comm.relay(OPERATION, Ok(messages))?;
    // The lines of a single sender are in order already.
    if let [_ids, lines] = &mut received[..] {
        return Ok(std::mem::take(&mut lines.bytes));
    }
    let mut lines_by_id = Vec::new();
    for [ids, lines] in received.as_chunks().0 {
        lines_by_id.extend(ids.numbers().zip(lines.bytes.split_inclusive(|&byte| byte == b'\n')));
    }
    lines_by_id.sort();
    Ok(lines_by_id.into_iter().map(|(_, line)| line).collect::<Vec<_>>().concat())
}

/// A text that is spread over the ranks.
pub struct Text {
    pub(super) own: Vec<Excerpt>,
    pub(super) length: u64,
}

/// Formats the sections, one after the other.
///
/// Collective.
pub(super) fn format(snapshot: &Snapshot<'_>, sections: Vec<Section<'_>>) -> Result<Text> {
    let context = snapshot.context;
    let mut rows: Vec<_> = (0..snapshot.len).map(|row| IdAndRow { id: snapshot.id(row), row }).collect();
    rows.sort_unstable();
    let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
    let rows_by_rank = rows_by_rank(&rows, &splitters(context, &ids)?);
    let mut text = Text { own: Vec::new(), length: 0 };
    for section in sections {
        let bytes = match section {
            Section::Heading(_) if context.rank() > 0 => Vec::new(),
            Section::Heading(own) | Section::Stretch(own) => own.into_bytes(),
            Section::Rows(format_row) => own_stretch(context, &rows_by_rank, &format_row)?,
        };
        let (before, total) = context.comm.scan(OPERATION, Ok(bytes.len() as u64))?;
        text.own.push(Excerpt { offset: text.length + before, bytes });
        text.length += total;
    }
    Ok(text)
}
