//! Text with a line for each particle, in the order of the ids.
//!
//! The ranks sort the lines among themselves, so that each ends up with one stretch of the text. Only rank 0 writes,
//! since nodes that write to one page of a file on NFS overwrite each other's bytes. It receives the other ranks'
//! stretches a window at a time, so it never holds more than its own and one window.

use super::disk::{at, on_root};
use super::snapshot::Snapshot;
use crate::comm::Message;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::reduce::Reduce;
use crate::math::MinMax;
use std::fs::File;
use std::io::Write;
use std::path::Path;

const OPERATION: &str = "the writing of a text file";
const WINDOW_BYTES: usize = 4 << 20;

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

/// The lowest id of each rank but the first, if they are to have equal shares. The `own` ids ascend.
///
/// Each is found by bisection, and one sum over the ranks serves a step of all the bisections.
///
/// Collective.
pub(super) fn splitters(context: &Context, own: &[u64]) -> Result<Vec<u64>> {
    let own_ids = own.iter().fold(MinMax::identity(), |ids: MinMax<u64>, &id| ids.combine(MinMax::of(id)));
    let (ids, total) = context.comm.all_reduce(OPERATION, Ok((own_ids, own.len())))?;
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
    let mut received = context.comm.deliver(OPERATION, Ok(messages))?;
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

/// Where text goes.
#[derive(Clone, Copy)]
pub struct TextFile<'a> {
    /// Only rank 0 has it.
    pub(super) file: Option<&'a File>,
    /// The path that errors name.
    pub(super) path: &'a Path,
}

impl TextFile<'_> {
    fn put(self, bytes: &[u8]) -> Result<()> {
        let Some(mut file) = self.file else { return Ok(()) };
        at(self.path, file.write_all(bytes))
    }

    /// Writes the stretches of all ranks, in the order of the ranks.
    ///
    /// Collective.
    fn put_stretches(self, context: &Context, stretch: &[u8]) -> Result<()> {
        on_root(context, OPERATION, || self.put(stretch))?;
        let to_send = if context.rank() == 0 { &[] } else { stretch };
        let (bytes_before, total) = context.comm.scan(OPERATION, Ok(to_send.len()))?;
        let own_offset = |offset: usize| offset.saturating_sub(bytes_before).min(to_send.len());
        for window in (0..total).step_by(WINDOW_BYTES) {
            let in_window = &to_send[own_offset(window)..own_offset(window + WINDOW_BYTES)];
            let messages =
                if in_window.is_empty() { Vec::new() } else { vec![Message { peer: 0, bytes: in_window.to_vec() }] };
            let received = context.comm.deliver(OPERATION, Ok(messages))?;
            on_root(context, OPERATION, || received.iter().try_for_each(|message| self.put(&message.bytes)))?;
        }
        Ok(())
    }
}

/// Writes the sections one after the other.
///
/// Collective.
pub(super) fn write(snapshot: &Snapshot<'_>, sections: &[Section<'_>], destination: TextFile<'_>) -> Result<()> {
    let context = snapshot.context;
    let mut rows: Vec<_> = (0..snapshot.len).map(|row| IdAndRow { id: snapshot.id(row), row }).collect();
    rows.sort_unstable();
    let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
    let rows_by_rank = rows_by_rank(&rows, &splitters(context, &ids)?);
    for section in sections {
        match section {
            Section::Heading(text) => on_root(context, OPERATION, || destination.put(text.as_bytes()))?,
            Section::Stretch(text) => destination.put_stretches(context, text.as_bytes())?,
            Section::Rows(format_row) => {
                destination.put_stretches(context, &own_stretch(context, &rows_by_rank, format_row)?)?
            }
        }
    }
    Ok(())
}
