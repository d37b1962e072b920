//! The sections Bonds, Angles, Dihedrals and Impropers.

use super::rows::{Types, for_each_row};
use crate::comm::Message;
use crate::context::Context;
use crate::error::{Result, require};
use crate::io::frame::{FileTuples, TupleKind};
use crate::io::lines::{Lines, integer};
use crate::io::ordered::{Section, splitters};
use crate::io::share::RowSender;
use crate::math::Max;
use std::fmt::Write;

const OPERATION: &str = "the writing of tuples";

/// The members, filled up with zeros, and then the type.
type Row = [u64; 5];

/// Reads a section.
pub(super) fn read(
    lines: &mut Lines<'_>,
    rows: &mut RowSender<'_, '_>,
    kind: TupleKind,
    declared: u64,
    types: &Types,
) -> Result<()> {
    let expected = 2 + kind.size();
    for_each_row(lines, kind.title(), declared, |line, words| {
        let found = words.len();
        require!(found == expected, "the row has {found} columns, but a row of {} has {expected}", kind.title());
        integer::<i64>(words[0], "number of a row")?;
        let tuple_type = types.number(words[1])?;
        let mut members = [0; 4];
        for (k, word) in words[2..].iter().enumerate() {
            let id = integer(word, "atom id")?;
            require!(!members[..k].contains(&id), "the {} has the atom {id} twice", kind.name());
            members[k] = id;
        }
        rows.tuple(line.number, kind, tuple_type, &members[..kind.size()])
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
    let numbers: Vec<_> = context.comm.relay(OPERATION, Ok(messages))?.iter().flat_map(Message::numbers).collect();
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
