//! Appends and merges the rows of one column into those of another, in a fixed order.
//!
//! Several rows may go to one target. So the moves are sorted by their target, and the call for the first move to a
//! target makes all that go there, in the order of their sources. That needs no atomics, and floats repeat bit for bit.

#![allow(unsafe_code)]

use super::Merge;
use super::plan::{ColumnPair, RowPlan, pair_columns};
use super::sealed::Destination;
use crate::backend::{Device, Side};
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::fault::check_index;
use crate::kernel::raw::Raw;
use crate::kernel::scalar::Scalar;
use crate::math::Number;
use crate::parallel::Sort;
use crate::storage::{Column, ColumnMask, Table, Vector};
use corpuscle_macros::{Data, helper, kernel};

/// Move `k` takes row `sources[k]` to row `targets[k]`, and the targets ascend. Without those lists, it takes row `k` to
/// row `offset + k`.
#[derive(Clone, Copy, Data)]
struct Moves {
    offset: usize,
    count: usize,
    /// The number of rows that there are to go to.
    target_len: usize,
    targets: Raw<u64>,
    sources: Raw<u32>,
    /// Unless this is null, a target that is not occupied takes its first value as it is.
    occupied: Raw<bool>,
}

fn raw_slice<T>(values: &[T]) -> Raw<T> {
    Raw::new(Planes::at(values.as_ptr().expose_provenance(), values.len()))
}

impl Moves {
    fn consecutive(offset: usize, count: usize, target_len: usize) -> Self {
        Self { offset, count, target_len, targets: Raw::null(), sources: Raw::null(), occupied: Raw::null() }
    }

    /// Takes each row to the one that was its key in the sort.
    fn sorted(sort: &Sort, target_len: usize) -> Self {
        let unlisted = Self::consecutive(0, sort.order().len(), target_len);
        Self { targets: sort.keys().raw(), sources: sort.order().raw(), ..unlisted }
    }

    fn planned(plan: &RowPlan, side: Side, target_len: usize) -> Self {
        match &plan.list {
            None => Self::consecutive(plan.written.start, plan.written.len(), target_len),
            Some(list) if side == Side::Device => Self::sorted(&list.on_device, target_len),
            Some(list) => {
                let unlisted = Self::consecutive(0, list.on_host.order.len(), target_len);
                Self { targets: raw_slice(&list.on_host.keys), sources: raw_slice(&list.on_host.order), ..unlisted }
            }
        }
    }
}

#[helper]
impl Moves {
    unsafe fn source(&self, k: usize) -> usize {
        if self.targets.is_null() { k } else { self.sources.get(k) as usize }
    }

    unsafe fn target(&self, k: usize) -> usize {
        if self.targets.is_null() { self.offset + k } else { self.targets.get(k) as usize }
    }

    /// Whether a move is the first to its target, which it checks.
    unsafe fn is_first(&self, k: usize) -> bool {
        check_index(self.target(k), self.target_len);
        k == 0 || self.target(k - 1) != self.target(k)
    }
}

#[kernel(index)]
unsafe fn merge_planes<T: Number>(first: usize, rule: Merge, moves: &Moves, planes: usize, from: Raw<T>, to: Raw<T>) {
    let target = moves.target(first);
    if !moves.is_first(first) {
        return;
    }
    let is_new = !moves.occupied.is_null() && !moves.occupied.get(target);
    for plane in 0..planes {
        let from = from.plane(plane);
        let to = to.plane(plane);
        let mut value = to.get(target);
        let mut k = first;
        while k < moves.count && moves.target(k) == target {
            let arrival = from.get(moves.source(k));
            value = match if is_new && k == first { Merge::Replace } else { rule } {
                Merge::Replace => arrival,
                Merge::Add => value + arrival,
                Merge::Min => value.lesser(arrival),
                Merge::Max => value.greater(arrival),
            };
            k += 1;
        }
        to.set(target, value);
    }
}

#[kernel(index)]
unsafe fn occupy(k: usize, moves: &Moves) {
    if moves.is_first(k) {
        moves.occupied.set(moves.target(k), true);
    }
}

/// Merges a flat column into another of the same type, with one launch for each stretch of scalars of one type.
///
/// # Safety
/// Both columns and the lists must be on that side, and have the rows that the moves name. Nothing else may use the target.
unsafe fn merge_column(
    device: &Device,
    side: Side,
    rule: Merge,
    moves: &Moves,
    source: &Column,
    target: &Column,
) -> Result<()> {
    let mut from = source.planes(side);
    let mut to = target.planes(side);
    for stretch in target.scalars.chunk_by(|a, b| a == b) {
        let scalar = stretch[0];
        let rule = if scalar == Scalar::Bool && rule == Merge::Add { Merge::Max } else { rule };
        macro_rules! merge_as {
            ($ty:ty) => {{
                // SAFETY: the caller's promise, and only one call writes to each target.
                let kernel = unsafe { merge_planes::<$ty>(rule, moves, stretch.len(), Raw::new(from), Raw::new(to)) };
                match side {
                    Side::Host => device.run_on_host(moves.count, kernel)?,
                    Side::Device => device.run(moves.count, kernel)?,
                }
            }};
        }
        match scalar {
            Scalar::Bool | Scalar::U8 => merge_as!(u8),
            Scalar::U16 => merge_as!(u16),
            Scalar::U32 => merge_as!(u32),
            Scalar::U64 => merge_as!(u64),
            Scalar::I8 => merge_as!(i8),
            Scalar::I16 => merge_as!(i16),
            Scalar::I32 => merge_as!(i32),
            Scalar::I64 => merge_as!(i64),
            Scalar::F32 => merge_as!(f32),
            Scalar::F64 => merge_as!(f64),
        }
        let bytes_per_row = stretch.len() * scalar.bytes();
        from = from.after(bytes_per_row);
        to = to.after(bytes_per_row);
    }
    Ok(())
}

/// Merges the first columns of `source` into the flat columns `mask` of `target`, on the device. Each row goes to the one
/// that was its key in the sort.
///
/// `occupancy` is a column of `bool`s that says which of the target's rows hold a value. It gains those that get one.
pub(crate) fn merge_sorted(
    target: &mut Table,
    rule: Merge,
    mask: ColumnMask,
    source: &Table,
    sort: &Sort,
    occupancy: Option<usize>,
) -> Result<()> {
    assert!(sort.order().is_below(source.capacity()));
    assert!(source.device.id == target.device.id);
    let mut moves = Moves::sorted(sort, target.len());
    if let Some(column) = occupancy {
        assert!(mask >> column & 1 == 0);
        moves.occupied = target.raw(column);
    }
    for (target_column, source_column) in target.selected(mask).zip(&source.columns) {
        assert!(target_column.values.is_none() && target_column.scalars == source_column.scalars);
        // SAFETY: the sort has finished, so it has rows of the source and keys that ascend, which the kernel checks. The
        // target is borrowed mutably.
        unsafe { merge_column(&target.device, Side::Device, rule, &moves, source_column, target_column) }?;
    }
    if !moves.occupied.is_null() {
        // SAFETY: as above.
        target.device.run(moves.count, unsafe { occupy(&moves) })?;
    }
    Ok(())
}

/// Merges the columns `from` of a vector into the columns `into` of a table.
pub(super) fn merge_vectors<B: Aggregate>(
    side: Side,
    rule: Merge,
    target: &mut Table,
    into: &[usize],
    source: &Vector<B>,
    from: &[usize],
    destination: Destination<'_>,
) -> Result<()> {
    // The source may be its own index list, so its table must not stay locked while the rows are planned.
    let pairs = pair_columns(side, target, into, &mut source.table(), from)?;
    let plan = RowPlan::new(side, target, &pairs, source.len(), destination)?;
    for pair in &pairs {
        let column = &mut target.columns[pair.into];
        require!(
            column.values.is_none() || rule == Merge::Replace,
            "property `{}` can only be replaced",
            column.info.name
        );
        column.read(pair.side)?;
    }

    let source = source.table();
    for ColumnPair { from, into, side } in pairs {
        let moves = Moves::planned(&plan, side, target.len());
        let source_column = &source.columns[from];
        let target_column = &mut target.columns[into];
        if let (Some(values), Some(arrivals)) = (&mut target_column.values, &source_column.values) {
            for k in 0..moves.count {
                // SAFETY: columns that are not flat meet on the host, so the lists are there.
                let (from_row, to_row) = unsafe { (moves.source(k), moves.target(k)) };
                values.copy_from(to_row, &**arrivals, from_row..from_row + 1);
            }
        } else {
            // SAFETY: both columns and the lists are current on that side, and the plan has checked the rows.
            unsafe { merge_column(&target.device, side, rule, &moves, source_column, target_column) }?;
        }
        target_column.commit_copy(side, &plan.written, source_column);
    }
    Ok(())
}

/// Adds a row to `target` for each of `source`. Its columns `into` take the values of `from`, and the others are zero.
pub(crate) fn append(
    side: Side,
    (target, into): (&mut Table, &[usize]),
    (source, from): (&mut Table, &[usize]),
) -> Result<()> {
    let pairs = pair_columns(side, target, into, source, from)?;
    let added = target.reserve(source.len())?;
    let mut copied: ColumnMask = 0;
    for pair in &pairs {
        target.columns[pair.into].prepare_write(pair.side, &added)?;
        copied |= 1 << pair.into;
    }
    target.resize_except(added.end, copied)?;

    for ColumnPair { from, into, side } in pairs {
        let source_column = &source.columns[from];
        let target_column = &mut target.columns[into];
        if let (Some(values), Some(arrivals)) = (&mut target_column.values, &source_column.values) {
            values.copy_from(added.start, &**arrivals, 0..added.len());
        } else {
            target_column.copy_from(side, source_column, added.start)?;
        }
        target_column.commit_copy(side, &added, source_column);
    }
    Ok(())
}
