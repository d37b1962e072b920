//! Rows of a table as the bytes of a block: column after column, and a flat one plane after plane.

use super::manifest::Block;
use crate::Result;
use crate::error::{error, require};
use crate::io::disk::sync_and_close;
use crate::kernel::scalar::Scalar;
use crate::storage::{Column, Table};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

/// A rank reads whole blocks, so this bounds its memory, and lets more ranks share what few have written.
const BLOCK_BYTES: usize = 16 << 20;

pub(super) fn rows_per_block(columns: &[Column]) -> usize {
    BLOCK_BYTES.div_ceil(columns.iter().map(|column| column.info.bytes).sum::<usize>().max(1))
}

/// The file of one rank while it is written.
#[derive(Debug)]
pub struct Part {
    file: BufWriter<File>,
    rank: usize,
    length: u64,
    checksum: crc32fast::Hasher,
}

impl Part {
    pub(super) fn new(file: File, rank: usize) -> Self {
        Self { file: BufWriter::with_capacity(1 << 18, file), rank, length: 0, checksum: crc32fast::Hasher::new() }
    }

    pub(super) fn put(&mut self, bytes: &[u8]) -> Result<()> {
        // A piece that the checksum has brought into the cache is written faster.
        for piece in bytes.chunks(self.file.capacity()) {
            self.checksum.update(piece);
            self.file.write_all(piece)?;
            self.length += piece.len() as u64;
        }
        Ok(())
    }

    pub(super) fn block(&mut self, rows: usize, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block> {
        let offset = self.length;
        fill(self)?;
        let crc32 = std::mem::take(&mut self.checksum).finalize();
        Ok(Block { part: self.rank, offset, bytes: self.length - offset, crc32, rows, ranges: Vec::new() })
    }

    /// A block of these runs of rows. The columns must be current on the host.
    pub(super) fn rows(&mut self, columns: &[Column], runs: &[Range<usize>]) -> Result<Block> {
        let put_column = |part: &mut Self, column: &Column| {
            let Some(values) = &column.values else {
                let size = |scalar: Scalar, run: &Range<usize>| run.start * scalar.bytes()..run.end * scalar.bytes();
                return column.host_bytes().iter().try_for_each(|plane| {
                    runs.iter().try_for_each(|run| part.put(&plane.bytes[size(plane.scalar, run)]))
                });
            };
            let mut bytes = Vec::new();
            runs.iter().cloned().flatten().try_for_each(|row| values.pack(row, &mut bytes))?;
            part.put(&bytes.len().to_le_bytes()).and_then(|()| part.put(&bytes))
        };
        self.block(runs.iter().map(Range::len).sum(), |part| {
            columns.iter().try_for_each(|column| put_column(part, column))
        })
    }

    /// Blocks of all rows.
    pub(super) fn table(&mut self, columns: &[Column], len: usize) -> Result<Vec<Block>> {
        let rows = rows_per_block(columns);
        (0..len)
            .step_by(rows)
            .map(|first| self.rows(columns, std::slice::from_ref(&(first..len.min(first + rows)))))
            .collect()
    }

    /// Makes the file durable, and returns its length.
    pub(super) fn close(self) -> io::Result<u64> {
        sync_and_close(self.file.into_inner()?)?;
        Ok(self.length)
    }
}

/// Refuses, before any memory is taken for them, more rows than the bytes of a block can hold.
pub(super) fn check_size(table: &Table, places: &[usize], block: &Block) -> Result<()> {
    let least: usize = places.iter().map(|&place| table.columns[place].info.bytes.min(1)).sum();
    require!(
        block.rows <= BLOCK_BYTES << 8 && (block.rows * least) as u64 <= block.bytes,
        "a block is too short for its {} rows",
        block.rows
    );
    Ok(())
}

/// Copies runs of a block's rows, each given with the table's row for its first, into the columns at `places`. The
/// table's rows must have been marked as written on the host.
pub(super) fn unpack(
    table: &mut Table,
    places: &[usize],
    (mut bytes, rows): (&[u8], usize),
    runs: &[(Range<usize>, usize)],
) -> Result<()> {
    let mut take = |count: usize| {
        bytes.split_off(..count).ok_or_else(|| error!(Input, "a block is too short for its {rows} rows"))
    };
    for &place in places {
        let column = &mut table.columns[place];
        if let (Some(values), Some(mut stored)) = (&mut column.values, (column.info.values)()) {
            let length = usize::from_le_bytes(take(8)?.as_chunks().0[0]);
            stored.unpack(take(length)?).map_err(|cause| cause.at(format_args!("property `{}`", column.info.name)))?;
            require!(
                stored.rows() == rows,
                "a block has {} values of `{}` for {rows} rows",
                stored.rows(),
                column.info.name
            );
            runs.iter().for_each(|(run, first)| values.copy_from(*first, &*stored, run.clone()));
            continue;
        }
        for (scalar, plane) in column.host_bytes_mut() {
            let (size, stored) = (scalar.bytes(), take(rows * scalar.bytes())?);
            require!(
                scalar != Scalar::Bool || stored.iter().all(|&byte| byte <= 1),
                "a block has a `bool` that is neither 0 nor 1"
            );
            runs.iter().for_each(|(run, first)| {
                plane[first * size..][..run.len() * size].copy_from_slice(&stored[run.start * size..run.end * size])
            });
        }
    }
    require!(bytes.is_empty(), "a block is too long for its {rows} rows");
    Ok(())
}
