//! Columns of one length, without their types. Vectors, particles and grids all keep their data in one.

use super::buffer::{Buffer, aligned_capacity};
use super::column::Column;
use super::copy::RowMap;
use super::interval::Interval;
use crate::backend::{Device, Memory, Side};
use crate::error::{error, require};
use crate::kernel::aggregate::{Planes, PropertyInfo};
use crate::kernel::nested::Values;
use crate::kernel::raw::{Raw, Rows};
use crate::{Aggregate, ErrorKind, Properties, Result};
use std::sync::Arc;

/// One bit for each column: an aggregate's properties, and after them any of the library's own.
pub(crate) type Mask = u128;

pub(crate) struct Table {
    pub device: Arc<Device>,
    pub columns: Vec<Column>,
    len: usize,
    capacity: usize,
    /// What `gather` copies each column into.
    spares: Vec<Memory>,
    on_loan: Mask,
    /// For operations that need memory for a moment, and should not allocate it every time.
    pub scratch: Buffer<u8>,
}

fn rows_of<A: Aggregate, P: Properties<A>>(planes: impl Fn(usize) -> Planes) -> Rows<P::Value> {
    if P::IS_ONE { Rows::within(planes(P::POSITIONS[0])) } else { Rows::new(|k| planes(P::POSITIONS[k])) }
}

/// Columns that kernels are replacing. One that they also read of other rows is written to its spare, which then takes
/// its place.
#[must_use]
pub(crate) struct Replacement {
    writes: Mask,
    pub contested: Mask,
    first_launch: u64,
}

impl Replacement {
    /// Starts the second copies of these columns as the first, for kernels that leave out some rows.
    pub fn copy_over(&self, table: &Table, mask: Mask) -> Result<()> {
        let spares = table.spares.iter().map(|spare| Planes { base: spare.address, stride: table.capacity });
        let columns =
            table.columns.iter().zip(spares).enumerate().filter(|(k, _)| (mask & self.contested) >> k & 1 != 0);
        // SAFETY: the spares have the table's capacity, and nothing else uses them.
        unsafe { table.copy_rows(table.len, (RowMap::from(0), RowMap::from(0)), columns.map(|(_, pair)| pair)) }
    }

    /// Where the kernels must write.
    pub fn rows_of<A: Aggregate, P: Properties<A>>(&self, table: &Table) -> Rows<P::Value> {
        rows_of::<A, P>(|position| match self.contested >> position & 1 {
            0 => table.columns[position].device_planes(),
            _ => Planes { base: table.spares[position].address, stride: table.capacity },
        })
    }
}

impl Table {
    pub fn new(device: &Arc<Device>, properties: impl IntoIterator<Item = PropertyInfo>) -> Self {
        let columns = properties.into_iter().map(|info| Column::new(device, info)).collect();
        Self {
            device: device.clone(),
            columns,
            len: 0,
            capacity: 0,
            spares: Vec::new(),
            on_loan: 0,
            scratch: Buffer::new(device),
        }
    }

    pub fn try_clone(&mut self) -> Result<Self> {
        let columns = self.columns.iter_mut().map(Column::try_clone).collect::<Result<_>>()?;
        Ok(Self {
            device: self.device.clone(),
            columns,
            spares: Vec::new(),
            scratch: Buffer::new(&self.device),
            ..*self
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn selected(&self, mask: Mask) -> impl Iterator<Item = &Column> {
        self.columns.iter().enumerate().filter(move |(k, _)| mask >> k & 1 != 0).map(|(_, column)| column)
    }

    pub fn selected_mut(&mut self, mask: Mask) -> impl Iterator<Item = &mut Column> {
        self.columns.iter_mut().enumerate().filter(move |(k, _)| mask >> k & 1 != 0).map(|(_, column)| column)
    }

    /// Reallocates. It keeps the rows below `len` on both sides, and changes nothing if it fails.
    pub fn set_capacity(&mut self, rows: usize) -> Result<()> {
        let capacity = aligned_capacity(rows.max(self.len));
        if capacity != self.capacity {
            self.spares.clear();
            let rooms: Vec<_> =
                self.columns.iter_mut().map(|column| column.find_room(capacity)).collect::<Result<_>>()?;
            self.columns.iter_mut().zip(rooms).for_each(|(column, room)| column.move_into(room));
            self.capacity = capacity;
        }
        Ok(())
    }

    /// Makes room for `more` rows, and returns them.
    pub fn reserve(&mut self, more: usize) -> Result<Interval> {
        let end = self
            .len
            .checked_add(more)
            .ok_or_else(|| error!(OutOfMemory, "out of memory: cannot add {more} elements"))?;
        if end > self.capacity {
            let doubled = end.max(self.len.saturating_mul(2));
            self.set_capacity(doubled)
                .or_else(|cause| if doubled > end { self.set_capacity(end) } else { Err(cause) })?;
        }
        Ok(self.len..end)
    }

    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.resize_except(len, 0)
    }

    /// New rows of the columns in `unset` must be written on one side at once.
    pub fn resize_except(&mut self, len: usize, unset: Mask) -> Result<()> {
        self.reserve(len.saturating_sub(self.len))?;
        let outcome = self.selected_mut(!unset).try_for_each(|column| column.resize(len));
        self.set_len(if outcome.is_ok() { len } else { self.len.min(len) });
        outcome
    }

    /// Within the capacity. New rows must be written on one side at once.
    pub fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity);
        self.columns.iter_mut().for_each(|column| column.set_len(len));
        self.len = len;
    }

    pub fn read(&mut self, side: Side, mask: Mask) -> Result<()> {
        self.selected_mut(mask).try_for_each(|column| column.read(side))
    }

    /// Marks rows as written by the host, which must then write all of them. Rows past the end are added.
    pub fn write_on_host(&mut self, mask: Mask, rows: &Interval) -> Result<()> {
        self.reserve(rows.end.saturating_sub(self.len))?;
        self.selected_mut(mask).try_for_each(|column| column.prepare_write(Side::Host, rows))?;
        if rows.end > self.len {
            self.set_len(rows.end);
        }
        self.selected_mut(mask).for_each(|column| column.commit_write(Side::Host, rows, 0..0));
        Ok(())
    }

    /// Runs kernels that read some columns, and replace `rows` of others or the same.
    pub fn launch<T>(
        &mut self,
        reads: Mask,
        writes: Mask,
        rows: Interval,
        run: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        self.read(Side::Device, reads)?;
        self.selected_mut(writes).try_for_each(|column| column.prepare_write(Side::Device, &rows))?;
        let first = self.device.faults.now();
        let outcome = run(self);
        self.commit_launches(writes, &rows, first, &outcome);
        outcome
    }

    /// Returns whether anything was launched: any error but a fault stops a launch before it begins.
    fn commit_launches<T>(&mut self, writes: Mask, rows: &Interval, first: u64, outcome: &Result<T>) -> bool {
        let (has_run, launches) = (
            outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Kernel),
            first..self.device.faults.now(),
        );
        self.selected_mut(if has_run { writes } else { 0 })
            .for_each(|column| column.commit_write(Side::Device, rows, launches.clone()));
        has_run
    }

    /// Marks columns as written by whatever is launched until the table is next used.
    pub fn lend_for_writing(&mut self, mask: Mask) -> Result<()> {
        self.read(Side::Device, mask)?;
        let (rows, launches) = (0..self.len, self.device.faults.now()..u64::MAX);
        self.selected_mut(mask).for_each(|column| column.commit_write(Side::Device, &rows, launches.clone()));
        self.on_loan = mask;
        Ok(())
    }

    pub fn end_loan(&mut self) {
        if self.on_loan != 0 {
            let (mask, now) = (std::mem::take(&mut self.on_loan), self.device.faults.now());
            self.selected_mut(mask).for_each(|column| column.written_during.end = now);
        }
    }

    /// Copies rows within the host's columns, after `write_on_host`.
    pub fn move_on_host(&mut self, from: Interval, to: usize) {
        assert!(from.end.max(to + from.len()) <= self.len);
        for column in &mut self.columns {
            let planes = column.host_planes();
            match &mut column.values {
                Some(values) => values.move_rows(from.clone(), to),
                // SAFETY: both ranges were checked above.
                None => unsafe { column.move_rows((planes, from.start), (planes, to), from.len()) },
            }
        }
    }

    /// The device's planes of the first columns, which must be those of `A`.
    pub fn rows<A: Aggregate>(&self) -> Rows<A> {
        Rows::new(|position| self.columns[position].device_planes())
    }

    pub fn rows_of<A: Aggregate, P: Properties<A>>(&self) -> Rows<P::Value> {
        rows_of::<A, P>(|position| self.columns[position].device_planes())
    }

    pub fn raw<T>(&self, position: usize) -> Raw<T> {
        Raw::new(self.columns[position].device_planes())
    }

    pub fn host_columns<A: Aggregate>(&mut self) -> A::Columns {
        Rows::<A>::new(|position| self.columns[position].host_planes()).columns
    }

    pub fn check_index(&self, index: usize) -> Result<()> {
        require!(index < self.len, "index {index} is out of bounds for length {}", self.len);
        Ok(())
    }

    pub fn check_device(&self, device: &Device, name: &str) -> Result<()> {
        require!(self.device.id == device.id, "{name} belongs to another context: `to_context` copies it");
        Ok(())
    }

    fn allocate_spares(&mut self) -> Result<()> {
        if self.spares.is_empty() {
            let spare = |column: &Column| Memory::new(&self.device, Side::Device, self.capacity, column.info.bytes);
            self.spares = self.columns.iter().map(spare).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Comes before kernels that replace `writes` of every row, and read `reads`, of which `shared` of other rows too.
    pub fn begin_replacing(&mut self, reads: Mask, writes: Mask, shared: Mask) -> Result<Replacement> {
        self.read(Side::Device, reads)?;
        let (contested, rows) = (shared & writes, 0..self.len);
        if contested != 0 {
            self.allocate_spares()?;
        }
        self.selected_mut(writes).try_for_each(|column| column.prepare_write(Side::Device, &rows))?;
        Ok(Replacement { writes, contested, first_launch: self.device.faults.now() })
    }

    pub fn end_replacing<T>(&mut self, replacement: Replacement, outcome: Result<T>) -> Result<T> {
        let Replacement { writes, contested, first_launch } = replacement;
        if self.commit_launches(writes, &(0..self.len), first_launch, &outcome) {
            let columns = self.columns.iter_mut().zip(&mut self.spares).enumerate();
            columns
                .filter(|(k, _)| contested >> k & 1 != 0)
                .for_each(|(_, (column, spare))| column.swap_device_memory(spare));
        }
        outcome
    }

    /// The columns that are not flat.
    pub fn nested_columns(&self) -> Mask {
        self.columns.iter().enumerate().fold(0, |mask, (k, column)| mask | Mask::from(column.values.is_some()) << k)
    }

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

    /// Adds a copy of each listed row.
    ///
    /// # Safety
    /// The list must hold `count` rows of the table, which must have room for them.
    pub unsafe fn duplicate_rows(&mut self, rows: &Buffer<u32>, count: usize) -> Result<()> {
        let mut nested = Vec::new();
        for (position, column) in self.columns.iter_mut().enumerate() {
            column.refresh(if column.values.is_some() { Side::Host } else { Side::Device })?;
            if let Some((values, mut copies)) = column.values.as_ref().zip((column.info.values)()) {
                copies.resize(count);
                rows.download(0..count)?
                    .into_iter()
                    .enumerate()
                    .for_each(|(k, row)| copies.copy_from(k, &**values, row as usize..row as usize + 1));
                nested.push((position, copies));
            }
        }
        let flat = self.selected(!self.nested_columns()).map(|column| (column, column.device_planes()));
        // SAFETY: the caller's promise.
        unsafe { self.copy_rows(count, (RowMap::listed(rows.raw(), 0), RowMap::from(self.len)), flat) }?;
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
        let len = self.len - rows.len();
        let (holes, gone) = rows.split_at(rows.partition_point(|&row| (row as usize) < len));
        let fillers = (len as u32..self.len as u32).filter(|row| gone.binary_search(row).is_err());
        let moves: Vec<_> = holes.iter().copied().chain(fillers).collect();
        let list = scratch.upload(&moves)?;
        let maps = (RowMap::listed(list, holes.len()), RowMap::listed(list, 0));
        // SAFETY: the holes lie below the new length, and the fillers between that and the old.
        unsafe {
            self.copy_rows(holes.len(), maps, self.columns.iter().map(|column| (column, column.device_planes())))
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

    /// Keeps the `count` rows that `order` lists, in that order.
    ///
    /// # Safety
    /// The list must hold that many different rows of the table.
    pub unsafe fn gather(&mut self, order: &Buffer<u32>, count: usize) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.refresh(Side::Device))?;
        self.allocate_spares()?;
        let has_values = self.columns.iter().any(|column| column.values.is_some());
        let on_host = if has_values { order.download(0..count)? } else { Vec::new() };
        let targets = self.spares.iter().map(|spare| Planes { base: spare.address, stride: self.capacity });
        // SAFETY: the caller's promise, and the spares have the table's capacity.
        unsafe {
            self.copy_rows(count, (RowMap::listed(order.raw(), 0), RowMap::from(0)), self.columns.iter().zip(targets))
        }?;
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
