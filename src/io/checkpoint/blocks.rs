//! Rows of a table as the bytes of a block.
//!
//! A block has column after column. A flat column is stored plane after plane, as it lies in memory. One with a `List`
//! or `HostOnly` in it is stored as a count of bytes, and then row after row.

use super::manifest::Block;
use crate::error::{Result, error, require};
use crate::io::disk::{Excerpt, Timing, sync_and_close};
use crate::kernel::scalar::Scalar;
use crate::storage::{Column, Table};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

/// A rank reads whole blocks, so this bounds its memory, and lets more ranks share what few have written.
const BLOCK_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 1 << 18;

pub(super) fn rows_per_block(columns: &[Column]) -> usize {
    let row_bytes: usize = columns.iter().map(|column| column.info.bytes).sum();
    BLOCK_BYTES.div_ceil(row_bytes.max(1))
}

/// The file of one rank while it is written.
#[derive(Debug)]
pub struct PartFile {
    file: BufWriter<File>,
    timing: Timing,
    /// What is to be written later.
    unwritten: Vec<Excerpt>,
    rank: usize,
    length: u64,
    /// That of the block so far.
    checksum: crc32fast::Hasher,
}

impl PartFile {
    pub(super) fn new(file: File, rank: usize, timing: Timing) -> Self {
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Self { file, timing, unwritten: Vec::new(), rank, length: 0, checksum: crc32fast::Hasher::new() }
    }

    /// That of the file so far.
    pub(super) fn length(&self) -> u64 {
        self.length
    }

    fn keep(&mut self, chunk: &[u8]) -> Result<()> {
        match self.unwritten.last_mut() {
            // The lines of a grid are short, and must not each take a write.
            Some(last) if last.bytes.len() + chunk.len() <= BUFFER_BYTES => last.bytes.extend_from_slice(chunk),
            _ => self.unwritten.push(Excerpt::copy_of(chunk, self.length)?),
        }
        Ok(())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        // A chunk that the checksum has brought into the cache is written faster.
        for chunk in bytes.chunks(BUFFER_BYTES) {
            self.checksum.update(chunk);
            match self.timing {
                Timing::Now => self.file.write_all(chunk)?,
                Timing::Later => self.keep(chunk)?,
            }
            self.length += chunk.len() as u64;
        }
        Ok(())
    }

    fn put_column(&mut self, column: &Column, runs: &[Range<usize>]) -> Result<()> {
        if let Some(values) = &column.values {
            let mut bytes = Vec::new();
            for row in runs.iter().cloned().flatten() {
                values.pack(row, &mut bytes)?;
            }
            self.put(&bytes.len().to_le_bytes())?;
            return self.put(&bytes);
        }
        for plane in column.host_bytes() {
            let size = plane.scalar.bytes();
            for run in runs {
                self.put(&plane.bytes[run.start * size..run.end * size])?;
            }
        }
        Ok(())
    }

    /// Describes what has been written since `offset`.
    fn end_block(&mut self, offset: u64, rows: usize) -> Block {
        let crc32 = std::mem::take(&mut self.checksum).finalize();
        Block { part: self.rank, offset, bytes: self.length - offset, crc32, rows, ranges: Vec::new() }
    }

    /// Writes a block whose one row is these bytes.
    pub(super) fn write_bytes(&mut self, bytes: &[u8]) -> Result<Block> {
        let offset = self.length;
        self.put(bytes)?;
        Ok(self.end_block(offset, 1))
    }

    /// Writes a block of these runs of rows. The columns must be current on the host.
    pub(super) fn write_runs(&mut self, columns: &[Column], runs: &[Range<usize>]) -> Result<Block> {
        let offset = self.length;
        for column in columns {
            self.put_column(column, runs)?;
        }
        Ok(self.end_block(offset, runs.iter().map(Range::len).sum()))
    }

    /// Writes the first `len` rows, in as many blocks as they need.
    pub(super) fn write_rows(&mut self, columns: &[Column], len: usize) -> Result<Vec<Block>> {
        let rows = rows_per_block(columns);
        let mut blocks = Vec::new();
        for first in (0..len).step_by(rows) {
            let run = first..len.min(first + rows);
            blocks.push(self.write_runs(columns, &[run])?);
        }
        Ok(blocks)
    }

    /// Writes what is left, and makes the file durable.
    pub(super) fn close(mut self) -> io::Result<()> {
        let file = self.file.into_inner()?;
        Excerpt::write_all(&mut self.unwritten, &file)?;
        sync_and_close(file)
    }
}

/// Refuses, before any memory is taken for them, more rows than the bytes of a block can hold.
pub(super) fn check_size(table: &Table, column_order: &[usize], block: &Block) -> Result<()> {
    // Rows may take no bytes at all, so they need a limit of their own.
    const MOST_ROWS: usize = BLOCK_BYTES << 8;
    let least_row_bytes: usize = column_order.iter().map(|&column| table.columns[column].info.bytes.min(1)).sum();
    require!(
        block.rows <= MOST_ROWS && (block.rows * least_row_bytes) as u64 <= block.bytes,
        "a block is too short for its {} rows",
        block.rows
    );
    Ok(())
}

/// Rows of a block that go to consecutive rows of a table.
pub(super) struct RowCopy {
    pub in_block: Range<usize>,
    pub first_in_table: usize,
}

/// What is left to read of a block.
pub(super) struct BlockReader<'a> {
    pub bytes: &'a [u8],
    pub rows: usize,
}

impl<'a> BlockReader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..count).ok_or_else(|| error!(Input, "a block is too short for its {} rows", self.rows))
    }

    /// Copies rows into a table, in which they must have been marked as written on the host. `column_order` has the
    /// table's column for each of the block's.
    pub fn unpack(mut self, table: &mut Table, column_order: &[usize], copies: &[RowCopy]) -> Result<()> {
        for &column in column_order {
            self.unpack_column(&mut table.columns[column], copies)?;
        }
        require!(self.bytes.is_empty(), "a block is too long for its {} rows", self.rows);
        Ok(())
    }

    fn unpack_column(&mut self, column: &mut Column, copies: &[RowCopy]) -> Result<()> {
        let rows = self.rows;
        let name = column.info.name;
        if let Some(values) = &mut column.values
            && let Some(mut stored) = (column.info.values)()
        {
            let length = usize::from_le_bytes(self.take(size_of::<usize>())?.as_chunks().0[0]);
            stored.unpack(self.take(length)?).map_err(|cause| cause.at(format_args!("property `{name}`")))?;
            require!(stored.rows() == rows, "a block has {} values of `{name}` for {rows} rows", stored.rows());
            for copy in copies {
                values.copy_from(copy.first_in_table, &*stored, copy.in_block.clone());
            }
            return Ok(());
        }
        for (scalar, plane) in column.host_bytes_mut() {
            let size = scalar.bytes();
            let stored = self.take(rows * size)?;
            require!(
                scalar != Scalar::Bool || stored.iter().all(|&byte| byte <= 1),
                "a block has a `bool` that is neither 0 nor 1"
            );
            for copy in copies {
                let bytes = &stored[copy.in_block.start * size..copy.in_block.end * size];
                plane[copy.first_in_table * size..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}
