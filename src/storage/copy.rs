//! Copies rows on the device through index lists, whatever their types: the one kernel behind sorting and packing.

use super::buffer::Buffer;
use super::column::Column;
use super::table::{Mask, Table};
use crate::backend::{Device, Memory, Plain, Work};
use crate::kernel::aggregate::Planes;
use crate::kernel::fault::check_index;
use crate::kernel::raw::{Raw, copy_word};
use crate::{Aggregate, Result, helper, kernel};
use corpuscle_macros::Data;

/// Which row the `k`th of a copy is.
#[derive(Clone, Copy)]
pub(crate) struct RowMap<'a> {
    list: Option<&'a Buffer<u32>>,
    first: usize,
    step: usize,
    /// The logarithm of the rows that each entry of the list stands for.
    bits: u32,
}

impl<'a> RowMap<'a> {
    /// Row `first + k`.
    pub fn from(first: usize) -> Self {
        Self { list: None, first, step: 1, bits: 0 }
    }

    /// Always the same row.
    pub fn repeated(row: usize) -> Self {
        Self { step: 0, ..Self::from(row) }
    }

    /// Row `list[first + k]`.
    pub fn listed(list: &'a Buffer<u32>, first: usize) -> Self {
        Self { list: Some(list), ..Self::from(first) }
    }

    /// All rows of each listed block of `2^bits`.
    pub fn in_blocks(list: &'a Buffer<u32>, bits: u32) -> Self {
        Self { bits, ..Self::listed(list, 0) }
    }

    /// For `count` rows below `end`. Those from a list are checked on the device.
    fn checked(self, device: &Device, count: usize, end: usize) -> CheckedMap {
        let Self { list, first, step, bits } = self;
        assert!(count == 0 || first + ((count - 1) >> bits) * step < list.map_or(end, Buffer::len));
        assert!(list.is_none_or(|list| list.device.id == device.id));
        CheckedMap { list: list.map_or(Raw::null(), Buffer::raw), first, step, bits, end }
    }
}

#[derive(Clone, Copy, Data)]
struct CheckedMap {
    list: Raw<u32>,
    first: usize,
    step: usize,
    bits: u32,
    end: usize,
}

#[helper]
impl CheckedMap {
    unsafe fn row(self, k: usize) -> usize {
        if self.list.is_null() {
            return self.first + k * self.step;
        }
        let row =
            (self.list.get(self.first + (k >> self.bits)) << self.bits | k as u32 & ((1 << self.bits) - 1)) as usize;
        check_index(row, self.end);
        row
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
unsafe fn copy_run<W: Aggregate, const BATCH: usize>(run: &Run, rows: &[[usize; 2]; BATCH], count: usize) {
    for k in 0..count {
        let (source, target) =
            (run.from.base + rows[k][0] * run.from.row_step, run.to.base + rows[k][1] * run.to.row_step);
        for plane in 0..run.planes {
            copy_word::<W>(source + plane * run.from.plane_step, target + plane * run.to.plane_step);
        }
    }
}

#[kernel(index)]
unsafe fn copy_rows<const BATCH: usize>(
    batch: usize,
    all: usize,
    from: CheckedMap,
    to: CheckedMap,
    runs: &[Run; RUNS_PER_LAUNCH],
) {
    let (count, mut rows) = (if BATCH == 1 { 1 } else { BATCH.min(all - batch * BATCH) }, [[0; 2]; BATCH]);
    for k in 0..count {
        rows[k] = [from.row(batch * BATCH + k), to.row(batch * BATCH + k)];
    }
    for k in 0..RUNS_PER_LAUNCH {
        match runs[k].size {
            8 => copy_run::<u64, BATCH>(&runs[k], &rows, count),
            4 => copy_run::<u32, BATCH>(&runs[k], &rows, count),
            2 => copy_run::<u16, BATCH>(&runs[k], &rows, count),
            1 => copy_run::<u8, BATCH>(&runs[k], &rows, count),
            _ => return,
        }
    }
}

/// Where a row is written twice, or read and written, each scalar gets one of its values.
///
/// # Safety
/// The runs must be memory of the device with as many rows as go with each map, which nothing else uses.
unsafe fn copy(
    device: &Device,
    count: usize,
    ends: [(RowMap<'_>, usize); 2],
    runs: impl Iterator<Item = Run>,
) -> Result<()> {
    const CPU_BATCH: usize = 256;
    let ([from, to], mut runs) = (ends.map(|(map, rows)| map.checked(device, count, rows)), runs.peekable());
    while runs.peek().is_some() {
        let some = std::array::from_fn(|_| runs.next().unwrap_or(Run::zero()));
        // SAFETY: the caller's promise, and the maps stay within those rows.
        unsafe {
            if device.is_discrete() {
                device.run_with(count.into(), copy_rows::<1>(count, from, to, &some), Plain)?;
            } else {
                let work = Work { count: count.div_ceil(CPU_BATCH), grain: 4 };
                device.run_with(work, copy_rows::<CPU_BATCH>(count, from, to, &some), Plain)?;
            }
        }
    }
    Ok(())
}

fn strided(planes: Planes, before: usize, size: usize) -> Strided {
    Strided { base: planes.base + before * planes.stride, plane_step: size * planes.stride, row_step: size }
}

/// The runs from each column into the planes beside it.
fn runs<'a>(columns: impl Iterator<Item = (&'a Column, Planes)>) -> impl Iterator<Item = Run> {
    columns.flat_map(|(column, target)| {
        column.runs().map(move |(before, planes, size)| Run {
            from: strided(column.device_planes(), before, size),
            to: strided(target, before, size),
            planes,
            size,
        })
    })
}

impl Table {
    /// The size of a row of these columns in a message, which has row after row, each with its largest scalars first.
    pub fn record_bytes(&self, mask: Mask) -> usize {
        let sizes = || self.selected(mask).flat_map(|column| column.scalars.iter().map(|scalar| scalar.bytes()));
        sizes().sum::<usize>().next_multiple_of(sizes().max().unwrap_or(1))
    }

    /// The runs from this table into a message of `count` rows.
    fn packing(&self, mask: Mask, count: usize, message: &Memory) -> impl Iterator<Item = Run> {
        let row_step = self.record_bytes(mask);
        assert!(
            message.is_on(&self.device) && count * row_step <= message.bytes() && mask & self.nested_columns() == 0
        );
        let of_size = move |wanted| {
            let runs =
                self.selected(mask).flat_map(|column| column.runs().map(move |run| (column.device_planes(), run)));
            runs.filter(move |(_, (_, _, size))| *size == wanted)
        };
        [8, 4, 2, 1].into_iter().flat_map(of_size).scan(
            message.address(),
            move |at, (column, (before, planes, size))| {
                let base = std::mem::replace(at, *at + planes * size);
                Some(Run {
                    from: strided(column, before, size),
                    to: Strided { base, plane_step: size, row_step },
                    planes,
                    size,
                })
            },
        )
    }

    /// Copies rows of flat columns into a message on the device.
    pub fn pack(&self, mask: Mask, rows: RowMap<'_>, count: usize, message: &mut Memory) -> Result<()> {
        let ends = [(rows, self.capacity()), (RowMap::from(0), count)];
        // SAFETY: `packing` checks the message's size, and it is borrowed mutably.
        unsafe { copy(&self.device, count, ends, self.packing(mask, count, message)) }
    }

    pub fn unpack(&mut self, mask: Mask, rows: RowMap<'_>, count: usize, message: &Memory) -> Result<()> {
        let runs = self.packing(mask, count, message).map(|run| Run { from: run.to, to: run.from, ..run });
        // SAFETY: `packing` checks the message's size, and the table is borrowed mutably.
        unsafe { copy(&self.device, count, [(RowMap::from(0), count), (rows, self.capacity())], runs) }
    }

    /// Copies rows into these flat columns on the device: from the same, or from as many of another table.
    pub fn copy_rows(
        &mut self,
        mask: Mask,
        source: Option<(&Self, Mask)>,
        count: usize,
        (from, to): (RowMap<'_>, RowMap<'_>),
    ) -> Result<()> {
        let (source, read) = source.unwrap_or((self, mask));
        let columns = source.selected(read).zip(self.selected(mask)).map(|(theirs, own)| {
            assert!(own.values.is_none() && own.scalars == theirs.scalars && own.device.id == theirs.device.id);
            (theirs, own.device_planes())
        });
        // SAFETY: both columns of a pair have one layout, and the table is borrowed mutably.
        unsafe { copy(&self.device, count, [(from, source.capacity()), (to, self.capacity())], runs(columns)) }
    }

    /// Copies rows of each column into the planes beside it, which may be its own.
    ///
    /// # Safety
    /// The planes must have the table's capacity, and nothing else may use them. No two rows may end up with one list.
    pub(super) unsafe fn relocate<'a>(
        &self,
        count: usize,
        (from, to): (RowMap<'_>, RowMap<'_>),
        columns: impl Iterator<Item = (&'a Column, Planes)>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy(&self.device, count, [(from, self.capacity()), (to, self.capacity())], runs(columns)) }
    }
}
