//! Columns of one length, without their types. Vectors, particles and grids all keep their data in one.

use super::buffer::{Buffer, aligned_capacity};
use super::column::Column;
use super::interval::Interval;
use crate::backend::{Device, Memory, Side};
use crate::error::{error, require};
use crate::kernel::aggregate::PropertyInfo;
use crate::{ErrorKind, Result};
use std::sync::Arc;

/// One bit for each column: an aggregate's properties, and after them any of the library's own.
pub(crate) type Mask = u128;

pub(crate) struct Table {
    pub device: Arc<Device>,
    pub columns: Vec<Column>,
    pub(super) len: usize,
    capacity: usize,
    /// What `gather` copies each column into.
    pub(super) spares: Vec<Memory>,
    on_loan: Mask,
    /// For operations that need memory for a moment, and should not allocate it every time.
    pub scratch: Buffer<u8>,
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
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.read(Side::Device, reads)?;
        self.selected_mut(writes).try_for_each(|column| column.prepare_write(Side::Device, &rows))?;
        let first = self.device.faults.now();
        let outcome = run(self);
        self.commit_launches(writes, &rows, first, &outcome);
        outcome
    }

    /// Returns whether anything was launched: any error but a fault stops a launch before it begins.
    pub(super) fn commit_launches<T>(
        &mut self,
        writes: Mask,
        rows: &Interval,
        first: u64,
        outcome: &Result<T>,
    ) -> bool {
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

    pub fn check_index(&self, index: usize) -> Result<()> {
        require!(index < self.len, "index {index} is out of bounds for length {}", self.len);
        Ok(())
    }

    pub fn check_device(&self, device: &Device, name: &str) -> Result<()> {
        require!(self.device.id == device.id, "{name} belongs to another context: `to_context` copies it");
        Ok(())
    }

    /// The columns that are not flat.
    pub fn nested_columns(&self) -> Mask {
        self.columns.iter().enumerate().fold(0, |mask, (k, column)| mask | Mask::from(column.values.is_some()) << k)
    }
}
