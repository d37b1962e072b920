//! Columns of one length, without their types. Vectors, particles and grids all keep their data in one.
//!
//! This file has a table's size, and what comes before and after each use. `typed` gives its columns their types.

use super::buffer::Buffer;
use super::column::Column;
use super::interval::Interval;
use super::planes::aligned_capacity;
use super::spares::Spares;
use crate::backend::{Device, Side};
use crate::error::{ErrorKind, Result, error, lock, require};
use crate::kernel::aggregate::PropertyInfo;
use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One bit for each column: an aggregate's properties, and after them any of the library's own.
pub(crate) type ColumnMask = u128;

pub(super) const ALL_COLUMNS: ColumnMask = !0;

pub(super) fn has_column(mask: ColumnMask, position: usize) -> bool {
    mask >> position & 1 != 0
}

pub(crate) struct Table {
    pub device: Arc<Device>,
    pub columns: Vec<Column>,
    len: usize,
    capacity: usize,
    pub(super) spares: Spares,
    /// The columns that the user's own launches may be writing.
    lent_for_writing: ColumnMask,
    /// For operations that need memory for a moment, and should not allocate it every time.
    pub scratch: Buffer<u8>,
    /// The same for an operation that needs several buffers.
    workspace: Option<Box<dyn Any + Send + Sync>>,
}

impl Table {
    pub fn new(device: &Arc<Device>, properties: impl IntoIterator<Item = PropertyInfo>) -> Self {
        Self {
            device: device.clone(),
            columns: properties.into_iter().map(|info| Column::new(device, info)).collect(),
            len: 0,
            capacity: 0,
            spares: Spares::default(),
            lent_for_writing: 0,
            scratch: Buffer::new(device),
            workspace: None,
        }
    }

    pub fn try_clone(&mut self) -> Result<Self> {
        let columns = self.columns.iter_mut().map(Column::try_clone).collect::<Result<_>>()?;
        Ok(Self { columns, len: self.len, capacity: self.capacity, ..Self::new(&self.device, []) })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn selected(&self, mask: ColumnMask) -> impl Iterator<Item = &Column> {
        let numbered = self.columns.iter().enumerate();
        numbered.filter_map(move |(position, column)| has_column(mask, position).then_some(column))
    }

    pub fn selected_mut(&mut self, mask: ColumnMask) -> impl Iterator<Item = &mut Column> {
        let numbered = self.columns.iter_mut().enumerate();
        numbered.filter_map(move |(position, column)| has_column(mask, position).then_some(column))
    }

    /// The bytes that these columns take of one row.
    pub fn row_bytes(&self, mask: ColumnMask) -> usize {
        self.selected(mask).map(|column| column.info.bytes).sum()
    }

    /// The columns that are not flat.
    pub fn nested_columns(&self) -> ColumnMask {
        let mut mask = 0;
        for (position, column) in self.columns.iter().enumerate() {
            mask |= ColumnMask::from(column.values.is_some()) << position;
        }
        mask
    }

    pub fn check_index(&self, index: usize) -> Result<()> {
        require!(index < self.len, "index {index} is out of bounds for length {}", self.len);
        Ok(())
    }

    /// Fails unless the table is on that device. `name` says what it is to the user.
    pub fn check_device(&self, device: &Device, name: &str) -> Result<()> {
        require!(self.device.id == device.id, "{name} belongs to another context: `to_context` copies it");
        Ok(())
    }

    /// Lends the working memory of an operation. The table keeps that of the last one until its capacity changes.
    pub fn with_workspace<W: Any + Send + Sync, T>(
        &mut self,
        new: impl FnOnce(&Arc<Device>) -> W,
        work: impl FnOnce(&mut Self, &mut W) -> Result<T>,
    ) -> Result<T> {
        let kept = self.workspace.take().and_then(|kept| kept.downcast().ok());
        let mut workspace: Box<W> = kept.unwrap_or_else(|| Box::new(new(&self.device)));
        let result = work(self, &mut workspace)?;
        self.workspace = Some(workspace);
        Ok(result)
    }

    /// Reallocates. It keeps the rows below the length on both sides, and changes nothing if it fails.
    pub fn set_capacity(&mut self, rows: usize) -> Result<()> {
        let capacity = aligned_capacity(rows.max(self.len));
        if capacity == self.capacity {
            return Ok(());
        }
        self.spares.free();
        self.workspace = None;
        let reallocations: Vec<_> =
            self.columns.iter_mut().map(|column| column.reallocate(capacity)).collect::<Result<_>>()?;
        for (column, reallocation) in self.columns.iter_mut().zip(reallocations) {
            column.move_into(reallocation);
        }
        self.capacity = capacity;
        Ok(())
    }

    /// Makes room for `more` rows, and returns them. The capacity doubles, if there is memory for that.
    pub fn reserve(&mut self, more: usize) -> Result<Interval> {
        let Some(end) = self.len.checked_add(more) else {
            return Err(error!(OutOfMemory, "out of memory: cannot add {more} elements"));
        };
        if end > self.capacity {
            let doubled = self.len.saturating_mul(2);
            let has_doubled = doubled > end && self.set_capacity(doubled).is_ok();
            if !has_doubled {
                self.set_capacity(end)?;
            }
        }
        Ok(self.len..end)
    }

    /// Does a `reserve` with only a little to spare, which is enough for counts that drift.
    pub fn make_room_for(&mut self, more: usize) -> Result<Interval> {
        let end = self.len + more;
        if end > self.capacity {
            self.set_capacity(end + end / 16)?;
        }
        Ok(self.len..end)
    }

    pub fn clear(&mut self) {
        self.end_lending();
        self.set_len(0);
    }

    /// Drops all rows, and makes room for so many that the device is about to write.
    pub fn clear_with_room_for(&mut self, rows: usize) -> Result<()> {
        self.clear();
        self.make_room_for(rows).map(drop)
    }

    /// Changes the length. New rows hold `zero()`.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.resize_except(len, 0)
    }

    /// Does a `resize`, but the new rows of the columns in `unset` must be written on one side at once.
    pub fn resize_except(&mut self, len: usize, unset: ColumnMask) -> Result<()> {
        self.reserve(len.saturating_sub(self.len))?;
        let outcome = self.selected_mut(!unset).try_for_each(|column| column.resize(len));
        self.set_len(if outcome.is_ok() { len } else { self.len.min(len) });
        outcome
    }

    /// Changes the length within the capacity. New rows must be written on one side at once.
    pub(super) fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity);
        for column in &mut self.columns {
            column.set_len(len);
        }
        self.len = len;
    }

    /// Adds rows that the device has written past the end.
    pub fn adopt_rows(&mut self, count: usize) {
        self.commit_moves(self.len..self.len + count);
    }

    /// Comes after the device has moved rows of all columns into these, which become the last.
    pub(super) fn commit_moves(&mut self, rows: Interval) {
        self.set_len(rows.end);
        for column in &mut self.columns {
            column.commit_move(Side::Device, &rows);
        }
    }

    /// Makes these columns current on a side.
    pub fn read(&mut self, side: Side, mask: ColumnMask) -> Result<()> {
        self.end_lending();
        self.selected_mut(mask).try_for_each(|column| column.read(side))
    }

    pub(super) fn prepare_write(&mut self, side: Side, mask: ColumnMask, rows: &Interval) -> Result<()> {
        self.end_lending();
        self.selected_mut(mask).try_for_each(|column| column.prepare_write(side, rows))
    }

    /// Marks rows as written by the host, which must then write all of them. Rows past the end are added.
    pub fn write_on_host(&mut self, mask: ColumnMask, rows: &Interval) -> Result<()> {
        self.reserve(rows.end.saturating_sub(self.len))?;
        self.prepare_write(Side::Host, mask, rows)?;
        if rows.end > self.len {
            self.set_len(rows.end);
        }
        for column in self.selected_mut(mask) {
            column.commit_write(Side::Host, rows, 0..0);
        }
        Ok(())
    }

    /// Runs kernels that read some columns, and replace `rows` of others or the same.
    pub fn launch<T>(
        &mut self,
        reads: ColumnMask,
        writes: ColumnMask,
        rows: Interval,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.read(Side::Device, reads)?;
        self.prepare_write(Side::Device, writes, &rows)?;
        let first_launch = self.device.faults.now();
        let outcome = run(self);
        if has_launched(&outcome) {
            self.commit_launches(writes, &rows, first_launch);
        }
        outcome
    }

    /// Marks rows as written by the launches from `first_launch` on.
    pub(super) fn commit_launches(&mut self, writes: ColumnMask, rows: &Interval, first_launch: u64) {
        let launches = first_launch..self.device.faults.now();
        for column in self.selected_mut(writes) {
            column.commit_write(Side::Device, rows, launches.clone());
        }
    }

    /// Marks columns as written by whatever is launched until the table is next read, written or handed out.
    pub fn lend_for_writing(&mut self, mask: ColumnMask) -> Result<()> {
        self.read(Side::Device, mask)?;
        let rows = 0..self.len;
        let from_now_on = self.device.faults.now()..u64::MAX;
        for column in self.selected_mut(mask) {
            column.commit_write(Side::Device, &rows, from_now_on.clone());
        }
        self.lent_for_writing = mask;
        Ok(())
    }

    pub fn end_lending(&mut self) {
        if self.lent_for_writing != 0 {
            let mask = std::mem::take(&mut self.lent_for_writing);
            self.selected_mut(mask).for_each(Column::end_open_write);
        }
    }
}

/// Whether kernels with this outcome have run. Any error but a fault stops a launch before it begins.
pub(super) fn has_launched<T>(outcome: &Result<T>) -> bool {
    match outcome {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::Kernel,
    }
}

/// A table that can be read through a shared reference, although a read may have to copy between the sides.
///
/// Whoever locks it may make columns current, but must not write or reallocate them. So a side that is current stays
/// where and as it is for as long as the shared borrow lasts, even after the lock is gone.
pub(super) struct SharedTable(Mutex<Table>);

impl SharedTable {
    pub fn new(table: Table) -> Self {
        Self(Mutex::new(table))
    }

    pub fn lock(&self) -> MutexGuard<'_, Table> {
        let mut table = lock(&self.0);
        table.end_lending();
        table
    }

    pub fn get_mut(&mut self) -> &mut Table {
        let table = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        table.end_lending();
        table
    }
}
