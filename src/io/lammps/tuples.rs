//! The sections Bonds, Angles, Dihedrals and Impropers.

use super::rows::{Types, for_each_row};
use crate::comm::Message;
use crate::context::Context;
use crate::error::{Result, require};
use crate::io::frame::{FileTuples, Frame, Share, TupleKind};
use crate::io::lines::{Lines, integer};
use crate::io::ordered::{Section, splitters};
use crate::math::Max;
use std::collections::HashSet;
use std::fmt::Write;

const OPERATION: &str = "the writing of tuples";

/// The members, filled up with zeros, and then the type.
type Row = [u64; 5];

/// What two rows share if one repeats the other. Angles and dihedrals of several types may have the same atoms, as the terms
/// of a series do.
fn identity(kind: TupleKind, members: &[u64], tuple_type: u32) -> Row {
    let mut row = [0; 5];
    let ids = &mut row[..members.len()];
    ids.copy_from_slice(members);
    if kind != TupleKind::Improper && members[0] > members[members.len() - 1] {
        ids.reverse();
    }
    row[4] = if kind == TupleKind::Bond { 0 } else { tuple_type.into() };
    row
}

/// Reads this rank's share of a section. `atoms` has its share of the atoms.
pub(super) fn read(
    lines: &mut Lines<'_>,
    share: Share,
    atoms: &Frame,
    declared: u64,
    types: &Types,
    into: &mut FileTuples,
) -> Result<()> {
    let kind = into.kind;
    let name = kind.name();
    let expected = 2 + kind.size();
    let mut seen = HashSet::new();
    let mut likely_row = 0;
    for_each_row(lines, kind.title(), declared, |words| {
        let found = words.len();
        require!(found == expected, "the row has {found} columns, but a row of {} has {expected}", kind.title());
        integer::<i64>(words[0], "number of a row")?;
        let tuple_type = types.number(words[1])?;
        let mut members = [0; 4];
        for (k, word) in words[2..].iter().enumerate() {
            let id = integer(word, "atom id")?;
            require!(!members[..k].contains(&id), "the {name} has the atom {id} twice");
            if share.takes(id) {
                let row = atoms.row_of(id, likely_row);
                require!(row.is_some(), "the {name} has the atom {id}, but no atom has that id");
                likely_row = row.map_or(0, |row| row + 1);
            }
            members[k] = id;
        }
        let members = &members[..kind.size()];
        let identity = identity(kind, members, tuple_type);
        if share.takes(identity[0]) {
            require!(seen.insert(identity), "the {name} of the atoms {members:?} is repeated");
            into.members.extend(members);
            into.types.push(tuple_type);
        }
        Ok(())
    })
}

/// Sorts the rows of all ranks, and returns this rank's stretch of them.
///
/// Collective.
fn sorted_rows(context: &Context, tuples: &FileTuples) -> Result<Vec<Row>> {
    let row_of = |(members, &tuple_type): (&[u64], &u32)| -> Row {
        std::array::from_fn(|k| if k == 4 { tuple_type.into() } else { members.get(k).copied().unwrap_or(0) })
    };
    let mut rows: Vec<_> = tuples.members.chunks(tuples.kind.size()).zip(&tuples.types).map(row_of).collect();
    rows.sort_unstable();
    let splitters = splitters(context, &rows.iter().map(|row| row[0]).collect::<Vec<_>>())?;
    let rank_of = |row: Row| splitters.partition_point(|&splitter| splitter <= row[0]);
    let messages = Message::by_rank(rows.into_iter().map(|row| (rank_of(row), row)));
    let numbers: Vec<_> = context.comm.deliver(OPERATION, Ok(messages))?.iter().flat_map(Message::numbers).collect();
    let mut rows = numbers.as_chunks().0.to_vec();
    rows.sort_unstable();
    Ok(rows)
}

/// What a file has of one kind of tuple.
pub(super) struct TupleText {
    pub kind: TupleKind,
    pub count: usize,
    pub types: u32,
    /// This rank's stretch of the rows.
    stretch: String,
}

impl TupleText {
    /// The rows are in the order of their members, and are numbered from 1.
    ///
    /// Collective.
    pub fn of(context: &Context, tuples: &FileTuples) -> Result<Self> {
        let rows = sorted_rows(context, tuples)?;
        let own = (rows.len(), Max(tuples.declared_types));
        let ((rows_before, _), (count, Max(types))) = context.comm.scan(OPERATION, Ok(own))?;
        let mut stretch = String::new();
        for (number, row) in (rows_before + 1..).zip(rows) {
            // Writing to a string cannot fail.
            _ = write!(stretch, "{number} {}", row[4]);
            row[..tuples.kind.size()].iter().for_each(|id| _ = write!(stretch, " {id}"));
            stretch.push('\n');
        }
        Ok(Self { kind: tuples.kind, count, types, stretch })
    }

    pub fn into_sections<'a>(self) -> [Section<'a>; 2] {
        [Section::Heading(format!("\n{}\n\n", self.kind.title())), Section::Stretch(self.stretch)]
    }
}
