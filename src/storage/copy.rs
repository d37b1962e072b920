//! Copies rows on the device through index lists, whatever their types: the one kernel behind sorting and packing.

use super::column::Column;
use super::table::{Mask, Table};
use crate::backend::{Device, Work};
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::Raw;
use crate::{Aggregate, Result, helper, kernel};
use corpuscle_macros::Data;

/// Which row the `k`th of a copy is.
#[derive(Clone, Copy, Data)]
pub(crate) struct RowMap {
    list: Raw<u32>,
    first: usize,
    step: usize,
    /// The logarithm of the rows that each entry of the list stands for.
    bits: u32,
}

impl RowMap {
    /// Row `first + k`.
    pub fn from(first: usize) -> Self {
        Self { list: Raw::null(), first, step: 1, bits: 0 }
    }

    /// Always the same row.
    pub fn repeated(row: usize) -> Self {
        Self { step: 0, ..Self::from(row) }
    }

    /// Row `list[first + k]`.
    pub fn listed(list: Raw<u32>, first: usize) -> Self {
        Self { list, ..Self::from(first) }
    }

    /// All rows of each listed block of `2^bits`.
    pub fn in_blocks(list: Raw<u32>, bits: u32) -> Self {
        Self { bits, ..Self::listed(list, 0) }
    }
}

#[helper]
impl RowMap {
    pub unsafe fn row(self, k: usize) -> usize {
        if self.list.is_null() {
            return self.first + k * self.step;
        }
        (self.list.get(self.first + (k >> self.bits)) << self.bits | k as u32 & ((1 << self.bits) - 1)) as usize
    }
}

/// Where scalars of one size lie, in bytes.
#[derive(Clone, Copy, Aggregate)]
struct Strided {
    base: usize,
    plane_step: usize,
    row_step: usize,
}

/// Consecutive planes of one size.
#[derive(Clone, Copy, Aggregate)]
struct Run {
    from: Strided,
    to: Strided,
    planes: usize,
    size: usize,
}

const RUNS_PER_LAUNCH: usize = 12;

#[helper]
unsafe fn copy_run<W: Aggregate>(run: &Run, first: usize, end: usize, from: RowMap, to: RowMap) {
    for k in first..end {
        let (source, target) =
            (run.from.base + from.row(k) * run.from.row_step, run.to.base + to.row(k) * run.to.row_step);
        for plane in 0..run.planes {
            let word = Raw::<W>::at(source + plane * run.from.plane_step, 0).get(0);
            Raw::<W>::at(target + plane * run.to.plane_step, 0).set(0, word);
        }
    }
}

#[kernel(index)]
unsafe fn copy_rows(
    batch: usize,
    batch_rows: usize,
    count: usize,
    from: RowMap,
    to: RowMap,
    runs: &[Run; RUNS_PER_LAUNCH],
) {
    let first = batch * batch_rows;
    let end = count.min(first + batch_rows);
    for k in 0..RUNS_PER_LAUNCH {
        match runs[k].size {
            8 => copy_run::<u64>(&runs[k], first, end, from, to),
            4 => copy_run::<u32>(&runs[k], first, end, from, to),
            2 => copy_run::<u16>(&runs[k], first, end, from, to),
            1 => copy_run::<u8>(&runs[k], first, end, from, to),
            _ => return,
        }
    }
}

unsafe fn copy(device: &Device, count: usize, from: RowMap, to: RowMap, runs: impl Iterator<Item = Run>) -> Result<()> {
    // A GPU thread takes one row; a CPU thread takes many.
    let (batch_rows, grain) = if device.is_discrete() { (1, 1024) } else { (512, 2) };
    let mut runs = runs.peekable();
    while runs.peek().is_some() {
        let some = std::array::from_fn(|_| runs.next().unwrap_or(Run::zero()));
        // SAFETY: the caller's promise.
        device.run(Work { count: count.div_ceil(batch_rows), grain }, unsafe {
            copy_rows(batch_rows, count, from, to, &some)
        })?;
    }
    Ok(())
}

fn strided(planes: Planes, before: usize, size: usize) -> Strided {
    Strided { base: planes.base + before * planes.stride, plane_step: size * planes.stride, row_step: size }
}

/// The layout of some columns in a message: row after row, each with its largest scalars first.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    mask: Mask,
    pub bytes: usize,
}

impl Table {
    pub fn record(&self, mask: Mask) -> Record {
        let sizes = || self.selected(mask).flat_map(|column| column.scalars.iter().copied());
        Record { mask, bytes: sizes().sum::<usize>().next_multiple_of(sizes().max().unwrap_or(1)) }
    }

    /// The runs from this table into records at `address`.
    fn packing(&self, record: Record, address: usize) -> impl Iterator<Item = Run> {
        let of_size = move |wanted| {
            let runs = self
                .selected(record.mask)
                .flat_map(|column| column.runs().map(move |run| (column.device_planes(), run)));
            runs.filter(move |(_, (_, _, size))| *size == wanted)
        };
        [8, 4, 2, 1].into_iter().flat_map(of_size).scan(address, move |at, (column, (before, planes, size))| {
            let base = std::mem::replace(at, *at + planes * size);
            Some(Run {
                from: strided(column, before, size),
                to: Strided { base, plane_step: size, row_step: record.bytes },
                planes,
                size,
            })
        })
    }

    /// # Safety
    /// The rows must be inside the capacity, and `address` must be device memory for `count` records.
    pub unsafe fn pack(&self, record: Record, rows: RowMap, count: usize, address: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy(&self.device, count, rows, RowMap::from(0), self.packing(record, address)) }
    }

    /// # Safety
    /// As `pack`, and no row may repeat.
    pub unsafe fn unpack(&self, record: Record, rows: RowMap, count: usize, address: usize) -> Result<()> {
        let runs = self.packing(record, address).map(|run| Run { from: run.to, to: run.from, ..run });
        // SAFETY: the caller's promise.
        unsafe { copy(&self.device, count, RowMap::from(0), rows, runs) }
    }

    /// Copies rows of each column into the planes beside it, which may be its own.
    ///
    /// # Safety
    /// The rows must exist, and none that is written may be read or written again.
    pub unsafe fn copy_rows<'a>(
        &self,
        count: usize,
        (from, to): (RowMap, RowMap),
        columns: impl Iterator<Item = (&'a Column, Planes)>,
    ) -> Result<()> {
        let runs = columns.flat_map(|(column, target)| {
            column.runs().map(move |(before, planes, size)| Run {
                from: strided(column.device_planes(), before, size),
                to: strided(target, before, size),
                planes,
                size,
            })
        });
        // SAFETY: the caller's promise.
        unsafe { copy(&self.device, count, from, to, runs) }
    }
}
