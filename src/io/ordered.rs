//! A text file with a line for each particle in the order of the ids, which all ranks write together.

use super::disk::at;
use super::snapshot::Snapshot;
use crate::{Context, MinMax, Reduce, Result};
use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;
use std::path::Path;

const OPERATION: &str = "the writing of a text file";

/// Adds the line of a row, without its end.
pub(super) type Records<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

pub(super) enum Text<'a> {
    Once(String),
    Rows(Records<'a>),
}

/// Collective: the lowest id of each rank but the first, if they are to have equal shares. `ids` ascend.
fn splitters(context: &Context, ids: &[u64]) -> Result<Vec<u64>> {
    let own = ids.iter().fold(MinMax::identity(), |range: MinMax<u64>, &id| range.combine(MinMax::of(id)));
    let (range, all) = context.comm.agree(OPERATION, Ok((own, ids.len())))?;
    let mut searches = vec![range.min.min(range.max)..range.max; context.ranks() - 1];
    while searches.iter().any(|search| !search.is_empty()) {
        let middles = searches.iter().map(|search| search.start.midpoint(search.end));
        let below = middles.map(|middle| ids.partition_point(|&id| id < middle) as u64).collect();
        for (rank, (search, below)) in (1..).zip(searches.iter_mut().zip(context.comm.add_up(OPERATION, Ok(below))?)) {
            match search.start.midpoint(search.end) {
                middle if middle < search.end && below < (all * rank / context.ranks()) as u64 => {
                    search.start = middle + 1
                }
                middle => search.end = middle,
            }
        }
    }
    Ok(searches.into_iter().map(|search| search.start).collect())
}

/// Collective: this rank's stretch of the lines of all. `rows` are its own by id, in a run for each rank.
fn stretch(context: &Context, rows: &[&[(u64, usize)]], record: &Records<'_>) -> Result<Vec<u8>> {
    let parcels = rows.iter().enumerate().filter(|(_, rows)| !rows.is_empty()).flat_map(|(rank, rows)| {
        let mut lines = String::new();
        for &(_, row) in *rows {
            record(row, &mut lines);
            lines.push('\n');
        }
        [(rank, rows.iter().flat_map(|(id, _)| id.to_ne_bytes()).collect()), (rank, lines.into_bytes())]
    });
    let received = context
        .comm
        .deliver(OPERATION, Ok(parcels.map(|(peer, bytes)| crate::comm::Message { peer, bytes }).collect()))?;
    let mut received: Vec<_> = received.into_iter().map(|message| (message.peer, message.bytes)).collect();
    if let [_, (_, lines)] = &mut received[..] {
        return Ok(std::mem::take(lines));
    }
    let labelled = received.as_chunks().0.iter().flat_map(|[(_, ids), (_, lines)]| {
        ids.as_chunks().0.iter().map(|&id| u64::from_ne_bytes(id)).zip(lines.split_inclusive(|&byte| byte == b'\n'))
    });
    let mut lines: Vec<_> = labelled.collect();
    lines.sort();
    Ok(lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>().concat())
}

/// Collective: writes into a file that exists, from an offset on. Returns where the text ends.
pub(super) fn write(snapshot: &Snapshot<'_>, path: &Path, mut offset: u64, parts: &[Text<'_>]) -> Result<u64> {
    let (context, mut rows) =
        (snapshot.context, (0..snapshot.len).map(|row| (snapshot.id(row), row)).collect::<Vec<_>>());
    rows.sort_unstable();
    let ends = splitters(context, &rows.iter().map(|(id, _)| *id).collect::<Vec<_>>())?.into_iter().chain([u64::MAX]);
    let runs: Vec<_> =
        ends.scan(&rows[..], |rest, end| rest.split_off(..rest.partition_point(|(id, _)| *id < end))).collect();
    let file = context.comm.share_fate(OPERATION, at(path, OpenOptions::new().write(true).open(path)))?;
    for part in parts {
        let bytes = match part {
            Text::Once(text) => text.bytes().filter(|_| context.rank() == 0).collect(),
            Text::Rows(record) => stretch(context, &runs, record)?,
        };
        let (before, all) = context.comm.scan(OPERATION, Ok(bytes.len() as u64))?;
        context.comm.agree(OPERATION, at(path, file.write_all_at(&bytes, offset + before)))?;
        offset += all;
    }
    // A network's file system may report a full disk only now.
    context.comm.agree(OPERATION, at(path, file.sync_data())).map(|()| offset)
}
