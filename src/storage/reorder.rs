//! Adds, drops and reorders the rows of a table on the device, with the host's values of columns that are not flat.

use super::buffer::{Buffer, Distinct};
use super::copy::RowMap;
use super::table::Table;
use crate::Result;
use crate::backend::Side;
use crate::kernel::nested::Values;

impl Table {
    /// `adopt_rows`, but the columns that are not flat, and are current on the host, get these values.
    pub fn adopt_rows_with(&mut self, count: usize, nested: Vec<(usize, Box<dyn Values>)>) -> Result<()> {
        let added = self.len..self.len + count;
        self.adopt_rows(count);
        for (position, arrived) in &nested {
            let column = &mut self.columns[*position];
            column.values.iter_mut().for_each(|values| values.copy_from(added.start, &**arrived, 0..count));
            column.commit_move(Side::Host, &added);
        }
        nested.iter().try_for_each(|(position, _)| self.columns[*position].refresh(Side::Device))
    }

    /// Adds a copy of each listed row, for which there must be room.
    pub fn duplicate_rows(&mut self, rows: &Buffer<u32>) -> Result<()> {
        let count = rows.len();
        let mut nested = Vec::new();
        for (position, column) in self.columns.iter_mut().enumerate() {
            column.refresh(if column.values.is_some() { Side::Host } else { Side::Device })?;
            if let Some((values, mut copies)) = column.values.as_ref().zip((column.info.values)()) {
                copies.resize(count);
                rows.download()?
                    .into_iter()
                    .enumerate()
                    .for_each(|(k, row)| copies.copy_from(k, &**values, row as usize..row as usize + 1));
                nested.push((position, copies));
            }
        }
        self.copy_rows(!self.nested_columns(), None, count, (RowMap::listed(rows, 0), RowMap::from(self.len)))?;
        self.adopt_rows_with(count, nested)
    }

    /// Adds rows that the device has written past the end.
    pub fn adopt_rows(&mut self, count: usize) {
        let added = self.len..self.len + count;
        self.set_len(added.end);
        self.columns.iter_mut().for_each(|column| column.commit_move(Side::Device, &added));
    }

    /// Drops these rows, which ascend, and fills their places from the end. Every column must be current on the device.
    pub fn swap_remove(&mut self, rows: &[u32], scratch: &mut Buffer<u32>) -> Result<()> {
        assert!(rows.is_sorted_by(|a, b| a < b) && rows.last().is_none_or(|&last| (last as usize) < self.len));
        let len = self.len - rows.len();
        let (holes, gone) = rows.split_at(rows.partition_point(|&row| (row as usize) < len));
        let fillers = (len as u32..self.len as u32).filter(|row| gone.binary_search(row).is_err());
        let moves: Vec<_> = holes.iter().copied().chain(fillers).collect();
        scratch.upload(&moves)?;
        let maps = (RowMap::listed(scratch, holes.len()), RowMap::listed(scratch, 0));
        // SAFETY: the table is borrowed mutably, and each filler moves once, from beyond the new length.
        unsafe {
            self.relocate(holes.len(), maps, self.columns.iter().map(|column| (column, column.device_planes())))
        }?;
        for values in self.columns.iter_mut().filter_map(|column| column.values.as_mut()) {
            holes
                .iter()
                .zip(&moves[holes.len()..])
                .for_each(|(&to, &from)| values.move_rows(from as usize..from as usize + 1, to as usize));
        }
        self.set_len(len);
        self.columns.iter_mut().for_each(|column| column.commit_move(Side::Device, &(0..len)));
        Ok(())
    }

    /// Keeps the listed rows, in that order.
    pub fn gather(&mut self, order: &Distinct) -> Result<()> {
        assert!(order.is_below(self.len));
        let count = order.len();
        self.columns.iter_mut().try_for_each(|column| column.refresh(Side::Device))?;
        self.allocate_spares()?;
        let has_values = self.columns.iter().any(|column| column.values.is_some());
        let on_host = if has_values { order.download()? } else { Vec::new() };
        let columns = self.columns.iter().enumerate().map(|(k, column)| (column, self.spare_planes(k)));
        // SAFETY: no row repeats, the spares have the table's capacity, and it is borrowed mutably.
        unsafe { self.relocate(count, (RowMap::listed(order, 0), RowMap::from(0)), columns) }?;
        for (column, spare) in self.columns.iter_mut().zip(&mut self.spares) {
            column.swap_device_memory(spare);
            column.values.iter_mut().for_each(|values| values.gather(&on_host));
            column.set_len(count);
            column.commit_move(Side::Device, &(0..count));
        }
        self.len = count;
        Ok(())
    }
}
