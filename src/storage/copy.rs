//! Copies rows on the device through index lists, whatever their types: the one kernel behind sorting and packing.
//!
//! The kernel sees only addresses and the sizes of scalars, so it is compiled once for all containers. Nothing here marks
//! a column as written: that is for the caller, as `Table::launch` does it.

#![allow(unsafe_code)]

use super::column::Column;
use super::planes::PlaneGroup;
use super::row_map::{RowMap, RowMoves};
use super::table::{ColumnMask, Table, has_column};
use crate::backend::{Device, Memory, Plain, Work};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::fault::check_index;
use crate::kernel::raw::{Raw, copy_word};
use corpuscle_macros::{Aggregate, Data, helper, kernel};

const GROUPS_PER_LAUNCH: usize = 12;

/// The rows that one call copies where calls do not run in lockstep. It then looks at each group only once for all.
const CPU_BATCH: usize = 256;
const CPU_BATCHES_PER_TASK: usize = 4;

/// A `RowMap` that gives only rows below `end`.
#[derive(Clone, Copy, Data)]
struct CheckedMap {
    list: Raw<u32>,
    first: usize,
    step: usize,
    block_bits: u32,
    end: usize,
}

impl CheckedMap {
    /// Checks a map for `count` rows. Those from a list are checked later, by the kernel.
    fn new(map: RowMap<'_>, device: &Device, count: usize, end: usize) -> Self {
        let RowMap { list, first, step, block_bits } = map;
        let limit = list.map_or(end, |list| list.len());
        assert!(count == 0 || first + ((count - 1) >> block_bits) * step < limit);
        assert!(list.is_none_or(|list| list.device.id == device.id));
        Self { list: list.map_or(Raw::null(), |list| list.raw()), first, step, block_bits, end }
    }
}

#[helper]
impl CheckedMap {
    unsafe fn row(self, k: usize) -> usize {
        if self.list.is_null() {
            return self.first + k * self.step;
        }
        let block = self.list.get(self.first + (k >> self.block_bits));
        let place_in_block = k as u32 & ((1 << self.block_bits) - 1);
        let row = (block << self.block_bits | place_in_block) as usize;
        check_index(row, self.end);
        row
    }
}

/// Where the scalars of a `PlaneGroup` lie, in bytes.
#[derive(Clone, Copy, Aggregate)]
struct Strided {
    base: usize,
    plane_step: usize,
    row_step: usize,
}

impl Strided {
    fn in_planes(group: PlaneGroup, planes: Planes) -> Self {
        let place = group.place(planes, 0);
        Self { base: place.address, plane_step: place.pitch, row_step: group.scalar_bytes }
    }
}

/// The copy of one `PlaneGroup`. One whose scalars have no size ends a list of them.
#[derive(Clone, Copy, Aggregate)]
struct GroupCopy {
    from: Strided,
    to: Strided,
    planes: usize,
    scalar_bytes: usize,
}

impl GroupCopy {
    fn out_of(column: &Column, group: PlaneGroup, to: Strided) -> Self {
        let from = Strided::in_planes(group, column.on_device.planes());
        Self { from, to, planes: group.planes, scalar_bytes: group.scalar_bytes }
    }

    /// The copies from a column into other planes of its property.
    fn all_of(column: &Column, target: Planes) -> impl Iterator<Item = Self> {
        column.on_device.groups().map(move |group| Self::out_of(column, group, Strided::in_planes(group, target)))
    }

    fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }
}

/// Each of the `rows` is a source and its target. `W` has the size of the scalars.
#[helper]
unsafe fn copy_group<W: Aggregate, const BATCH: usize>(group: &GroupCopy, rows: &[[usize; 2]; BATCH], count: usize) {
    let GroupCopy { from, to, planes, .. } = *group;
    for plane in 0..planes {
        let source = from.base + plane * from.plane_step;
        let target = to.base + plane * to.plane_step;
        for k in 0..count {
            copy_word::<W>(source + rows[k][0] * from.row_step, target + rows[k][1] * to.row_step);
        }
    }
}

#[kernel(index)]
unsafe fn copy_rows<const BATCH: usize>(
    batch: usize,
    all_rows: usize,
    from: CheckedMap,
    to: CheckedMap,
    groups: &[GroupCopy; GROUPS_PER_LAUNCH],
) {
    let count = if BATCH == 1 { 1 } else { BATCH.min(all_rows - batch * BATCH) };
    let mut rows = [[0; 2]; BATCH];
    for k in 0..count {
        rows[k] = [from.row(batch * BATCH + k), to.row(batch * BATCH + k)];
    }
    // Unrolled, this would take NVRTC ten times as long.
    #[unroll(1)]
    for k in 0..GROUPS_PER_LAUNCH {
        match groups[k].scalar_bytes {
            8 => copy_group::<u64, BATCH>(&groups[k], &rows, count),
            4 => copy_group::<u32, BATCH>(&groups[k], &rows, count),
            2 => copy_group::<u16, BATCH>(&groups[k], &rows, count),
            1 => copy_group::<u8, BATCH>(&groups[k], &rows, count),
            _ => return,
        }
    }
}

/// # Safety
/// The groups must be memory of the device that nothing else uses, with `source_rows` at one end and `target_rows` at the
/// other.
unsafe fn launch_copy(
    device: &Device,
    moves: RowMoves<'_>,
    source_rows: usize,
    target_rows: usize,
    groups: impl Iterator<Item = GroupCopy>,
) -> Result<()> {
    let count = moves.count;
    let from = CheckedMap::new(moves.from, device, count, source_rows);
    let to = CheckedMap::new(moves.to, device, count, target_rows);
    let mut groups = groups.peekable();
    while groups.peek().is_some() {
        let some = std::array::from_fn(|_| groups.next().unwrap_or(GroupCopy::zero()));
        // SAFETY: the caller's promise, and the maps stay within those rows.
        unsafe {
            if device.runs_in_lockstep() {
                device.run_with(count.into(), copy_rows::<1>(count, from, to, &some), Plain)?;
            } else {
                let batches = Work { count: count.div_ceil(CPU_BATCH), grain: CPU_BATCHES_PER_TASK };
                device.run_with(batches, copy_rows::<CPU_BATCH>(count, from, to, &some), Plain)?;
            }
        }
    }
    Ok(())
}

/// Copies rows of some flat columns into as many columns of another table, which have the same scalars.
pub(crate) fn copy_between(
    source: &Table,
    source_columns: ColumnMask,
    target: &mut Table,
    target_columns: ColumnMask,
    moves: RowMoves<'_>,
) -> Result<()> {
    assert!(source.device.id == target.device.id);
    let groups = source.selected(source_columns).zip(target.selected(target_columns)).flat_map(|(from, to)| {
        assert!(to.values.is_none() && to.scalars == from.scalars);
        GroupCopy::all_of(from, to.on_device.planes())
    });
    // SAFETY: both columns of a pair have one layout, and the target is borrowed mutably.
    unsafe { launch_copy(&target.device, moves, source.capacity(), target.capacity(), groups) }
}

/// Copies rows of some flat columns to other rows of the same.
pub(crate) fn copy_within(table: &mut Table, columns: ColumnMask, moves: RowMoves<'_>) -> Result<()> {
    assert!(columns & table.nested_columns() == 0);
    move_within(table, columns, moves)
}

/// Does a `copy_within` for columns of any kind. A list's handle is copied and not its items, so no two rows that stay in
/// the table may come from the same.
pub(super) fn move_within(table: &mut Table, columns: ColumnMask, moves: RowMoves<'_>) -> Result<()> {
    let groups = table.selected(columns).flat_map(|column| GroupCopy::all_of(column, column.on_device.planes()));
    // SAFETY: the columns have the table's capacity, and it is borrowed mutably.
    unsafe { launch_copy(&table.device, moves, table.capacity(), table.capacity(), groups) }
}

/// Does a `move_within` into the columns' spares, which must be allocated.
pub(super) fn move_to_spares(table: &mut Table, columns: ColumnMask, moves: RowMoves<'_>) -> Result<()> {
    let positions = (0..table.columns.len()).filter(|&position| has_column(columns, position));
    let groups =
        positions.flat_map(|position| GroupCopy::all_of(&table.columns[position], table.spares.planes(position)));
    // SAFETY: the columns and their spares have the table's capacity, and it is borrowed mutably.
    unsafe { launch_copy(&table.device, moves, table.capacity(), table.capacity(), groups) }
}

/// The size of a row of these columns in a message.
///
/// A message has row after row. Each has its largest scalars first and is padded to their size, so that all are aligned.
pub(crate) fn packed_row_bytes(table: &Table, columns: ColumnMask) -> usize {
    let sizes = || table.selected(columns).flat_map(|column| column.scalars.iter().map(|scalar| scalar.bytes()));
    sizes().sum::<usize>().next_multiple_of(sizes().max().unwrap_or(1))
}

/// The copies from flat columns into a message, which is checked to have room for `count` rows.
fn packing(table: &Table, columns: ColumnMask, count: usize, message: &Memory) -> impl Iterator<Item = GroupCopy> {
    let row_step = packed_row_bytes(table, columns);
    assert!(message.is_on(&table.device) && count * row_step <= message.bytes());
    assert!(columns & table.nested_columns() == 0);
    let groups_of_size = move |size| {
        table.selected(columns).flat_map(move |column| {
            column.on_device.groups().filter(move |group| group.scalar_bytes == size).map(move |group| (column, group))
        })
    };
    let mut base = message.address();
    [8, 4, 2, 1].into_iter().flat_map(groups_of_size).map(move |(column, group)| {
        let in_message = Strided { base, plane_step: group.scalar_bytes, row_step };
        base += group.planes * group.scalar_bytes;
        GroupCopy::out_of(column, group, in_message)
    })
}

/// Copies rows of flat columns into a message on the device.
pub(crate) fn pack_rows(
    table: &Table,
    columns: ColumnMask,
    rows: RowMap<'_>,
    count: usize,
    message: &mut Memory,
) -> Result<()> {
    let moves = RowMoves { count, from: rows, to: RowMap::from(0) };
    // SAFETY: `packing` checks the message's size, and the message is borrowed mutably.
    unsafe { launch_copy(&table.device, moves, table.capacity(), count, packing(table, columns, count, message)) }
}

/// Copies a message on the device into rows of flat columns.
pub(crate) fn unpack_rows(
    table: &mut Table,
    columns: ColumnMask,
    rows: RowMap<'_>,
    count: usize,
    message: &Memory,
) -> Result<()> {
    let moves = RowMoves { count, from: RowMap::from(0), to: rows };
    let groups = packing(table, columns, count, message).map(GroupCopy::reversed);
    // SAFETY: `packing` checks the message's size, and the table is borrowed mutably.
    unsafe { launch_copy(&table.device, moves, count, table.capacity(), groups) }
}
