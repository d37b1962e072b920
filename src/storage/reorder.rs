//! Adds, drops and reorders the rows of a table on the device. The host's values of the columns that are not flat get the
//! same treatment, since a part of those may be the host's alone.

use super::buffer::{Buffer, Distinct};
use super::copy::{copy_within, move_to_spares, move_within};
use super::row_map::{RowMap, RowMoves};
use super::table::{ALL_COLUMNS, Table};
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::nested::Values;

/// Does a `Table::adopt_rows`, in which the columns that are not flat get their new rows from the host.
///
/// `nested` has the position and the new values of each of those columns, which must be current on the host.
pub(crate) fn adopt_rows_with(table: &mut Table, count: usize, nested: Vec<(usize, Box<dyn Values>)>) -> Result<()> {
    let added = table.len()..table.len() + count;
    table.adopt_rows(count);
    for (position, new_values) in &nested {
        let column = &mut table.columns[*position];
        if let Some(values) = &mut column.values {
            values.copy_from(added.start, &**new_values, 0..count);
        }
        column.commit_move(Side::Host, &added);
    }
    for (position, _) in &nested {
        table.columns[*position].refresh(Side::Device)?;
    }
    Ok(())
}

/// Adds a copy of each listed row, for which there must be room.
pub(crate) fn duplicate_rows(table: &mut Table, rows: &Buffer<u32>) -> Result<()> {
    let count = rows.len();
    let mut nested = Vec::new();
    for (position, column) in table.columns.iter_mut().enumerate() {
        column.refresh(if column.values.is_some() { Side::Host } else { Side::Device })?;
        if let Some(values) = &column.values
            && let Some(mut copies) = (column.info.values)()
        {
            copies.resize(count);
            for (k, row) in rows.download()?.into_iter().enumerate() {
                copies.copy_from(k, &**values, row as usize..row as usize + 1);
            }
            nested.push((position, copies));
        }
    }
    let moves = RowMoves { count, from: RowMap::listed(rows, 0), to: RowMap::from(table.len()) };
    copy_within(table, !table.nested_columns(), moves)?;
    adopt_rows_with(table, count, nested)
}

/// Drops these rows, which ascend, and fills their places from the end. Every column must be current on the device.
pub(crate) fn swap_remove_rows(table: &mut Table, rows: &[u32], scratch: &mut Buffer<u32>) -> Result<()> {
    assert!(rows.is_sorted_by(|a, b| a < b));
    assert!(rows.last().is_none_or(|&last| (last as usize) < table.len()));
    let new_len = table.len() - rows.len();
    // As many rows past the new end stay as there are holes before it.
    let (holes, dropped_past_end) = rows.split_at(rows.partition_point(|&row| (row as usize) < new_len));
    let past_end = new_len as u32..table.len() as u32;
    let mut holes_and_fillers = holes.to_vec();
    holes_and_fillers.extend(past_end.filter(|row| dropped_past_end.binary_search(row).is_err()));
    let fillers = &holes_and_fillers[holes.len()..];

    scratch.upload(&holes_and_fillers)?;
    let moves =
        RowMoves { count: holes.len(), from: RowMap::listed(scratch, holes.len()), to: RowMap::listed(scratch, 0) };
    move_within(table, ALL_COLUMNS, moves)?;
    for values in table.columns.iter_mut().filter_map(|column| column.values.as_mut()) {
        for (&hole, &filler) in holes.iter().zip(fillers) {
            values.move_rows(filler as usize..filler as usize + 1, hole as usize);
        }
    }
    table.commit_moves(0..new_len);
    Ok(())
}

/// Keeps the listed rows, in that order.
pub(crate) fn gather_rows(table: &mut Table, order: &Distinct) -> Result<()> {
    assert!(order.is_below(table.len()));
    let count = order.len();
    for column in &mut table.columns {
        column.refresh(Side::Device)?;
    }
    table.spares.allocate_for(&table.columns)?;
    let order_on_host = if table.nested_columns() != 0 { order.download()? } else { Vec::new() };
    move_to_spares(table, ALL_COLUMNS, RowMoves { count, from: RowMap::listed(order, 0), to: RowMap::from(0) })?;
    for (position, column) in table.columns.iter_mut().enumerate() {
        table.spares.swap(position, column);
        if let Some(values) = &mut column.values {
            values.gather(&order_on_host);
        }
    }
    table.commit_moves(0..count);
    Ok(())
}
