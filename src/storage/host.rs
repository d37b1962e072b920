//! Whole elements and typed planes on the host. Each way in checks the type and the rows, so its callers need no `unsafe`.

#![allow(unsafe_code)]

use super::column::Column;
use super::interval::Interval;
use super::planes::{PlanesAt, aligned_capacity, slice_at};
use super::table::{ALL_COLUMNS, SharedTable, Table};
use crate::backend::{CopyDirection, LIGHT, Side};
use crate::error::{Result, error, require};
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::masks::Every;
use crate::kernel::primitives::Planar;
use crate::kernel::property::Properties;
use crate::kernel::raw::Rows;
use std::borrow::Borrow;
use std::marker::PhantomData;

/// An iterator over copies of the elements of a [`Vector`](crate::Vector).
///
/// [`Vector::iter`](crate::Vector::iter) makes one, and has an example.
pub struct Iter<'a, A: Aggregate> {
    /// They are current on the host, and nothing changes them while the table is borrowed.
    columns: A::Columns,
    len: usize,
    remaining: Interval,
    table: PhantomData<&'a ()>,
}

impl<A: Aggregate> Iter<'_, A> {
    /// The caller has seen that the columns from `first` on are current, and chooses the lifetime of its borrow.
    fn new(table: &Table, first: usize) -> Self {
        Self {
            columns: host_columns::<A>(table, first),
            len: table.len(),
            remaining: 0..table.len(),
            table: PhantomData,
        }
    }

    /// The element in a row of the table, wherever the iterator has got to.
    pub(crate) fn at(&self, row: usize) -> A {
        assert!(row < self.len);
        // SAFETY: the columns are current, and have that row.
        unsafe { A::read_host(&self.columns, row) }
    }
}

impl<A: Aggregate> Iterator for Iter<'_, A> {
    type Item = A;

    fn next(&mut self) -> Option<A> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<A> {
        self.remaining.nth(skipped).map(|row| self.at(row))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl<A: Aggregate> DoubleEndedIterator for Iter<'_, A> {
    fn next_back(&mut self) -> Option<A> {
        self.remaining.next_back().map(|row| self.at(row))
    }
}

impl<A: Aggregate> ExactSizeIterator for Iter<'_, A> {}

fn columns_of<A: Aggregate>(table: &Table, first: usize) -> &[Column] {
    &table.columns[first..][..A::PROPERTIES.len()]
}

/// The host's copy of the columns from `first` on, for `Aggregate::read_host` and `Aggregate::write_host`.
pub(crate) fn host_columns<A: Aggregate>(table: &Table, first: usize) -> A::Columns {
    table.assert_type::<A>(first);
    let is_whole = |column: &Column| column.values.as_ref().is_none_or(|values| values.rows() >= table.len());
    assert!(
        A::IS_FLAT || table.columns.iter().all(is_whole),
        "a panic in a `Drop` or `Default` has cut a change short"
    );
    Rows::<A>::new(|position| table.columns[first + position].planes(Side::Host)).columns
}

/// The values in the columns from `first` on, after `Table::read` on the host.
pub(crate) fn values_on_host<A: Aggregate>(table: &Table, first: usize) -> Iter<'_, A> {
    assert!(columns_of::<A>(table, first).iter().all(|column| column.is_current(Side::Host)));
    Iter::new(table, first)
}

/// Makes a table of `A`s current on the host, and returns its elements.
pub(super) fn read_elements<A: Aggregate>(shared: &SharedTable) -> Result<Iter<'_, A>> {
    let mut table = shared.lock();
    table.read(Side::Host, ALL_COLUMNS)?;
    Ok(Iter::new(&table, 0))
}

/// Writes values to the columns from `first` on, after `Table::write_on_host`.
pub(crate) fn store_on_host<A: Aggregate>(
    table: &mut Table,
    first: usize,
    rows: Interval,
    values: impl IntoIterator<Item: Borrow<A>>,
) {
    let columns = host_columns::<A>(table, first);
    assert!(rows.end <= table.len() && columns_of::<A>(table, first).iter().all(Column::has_host_copy));
    // SAFETY: the host's columns have those rows, and the table is borrowed mutably.
    rows.zip(values).for_each(|(row, value)| unsafe { value.borrow().write_host(&columns, row) });
}

/// Lets a function change some rows of a table of `A`s.
pub(super) fn update_on_host<A: Aggregate>(
    table: &mut Table,
    rows: Interval,
    mut change: impl FnMut(usize, &mut A),
) -> Result<()> {
    assert!(rows.end <= table.len());
    table.read(Side::Host, ALL_COLUMNS)?;
    table.write_on_host(ALL_COLUMNS, &rows)?;
    let columns = host_columns::<A>(table, 0);
    for row in rows {
        // SAFETY: the host's columns are current and have that row, and the table is borrowed mutably.
        unsafe {
            let mut element = A::read_host(&columns, row);
            change(row, &mut element);
            element.write_host(&columns, row);
        }
    }
    Ok(())
}

/// Makes a column of `T`s current on the host, and returns the address of one of its planes there.
fn read_plane<T: Planar>(table: &mut Table, column: usize, component: usize) -> Result<usize> {
    let name = table.columns[column].info.name;
    let components = T::BYTES / T::Scalar::BYTES;
    require!(component < components, "component {component} is out of bounds: property `{name}` has {components}");
    table.columns[column].read(Side::Host)?;
    let planes = table.planes_of(Side::Host, column.into(), T::scalars);
    Ok(planes.after(component * T::Scalar::BYTES).address())
}

/// One component of a column of `T`s, in all rows.
pub(super) fn component<T: Planar>(shared: &SharedTable, column: usize, component: usize) -> Result<&[T::Scalar]> {
    let mut table = shared.lock();
    let address = read_plane::<T>(&mut table, column, component)?;
    // SAFETY: the plane is current, and stays so while the table is borrowed.
    Ok(unsafe { &*slice_at(address, table.len()) })
}

/// Does a `component` for a table that is not shared.
pub(crate) fn read_component<T: Planar>(table: &mut Table, column: usize, component: usize) -> Result<&[T::Scalar]> {
    let address = read_plane::<T>(table, column, component)?;
    // SAFETY: the plane is current, and the table stays borrowed.
    Ok(unsafe { &*slice_at(address, table.len()) })
}

pub(crate) fn component_mut<T: Planar>(table: &mut Table, column: usize, component: usize) -> Result<&mut [T::Scalar]> {
    let address = read_plane::<T>(table, column, component)?;
    table.write_on_host(1 << column, &(0..table.len()))?;
    // SAFETY: the plane is current, and the table stays borrowed mutably.
    Ok(unsafe { &mut *slice_at(address, table.len()) })
}

/// The host's copy of the properties `P` of a table of `A`s.
fn host_rows<A: Aggregate, P: Properties<A>>(table: &Table) -> Rows<P::Value> {
    const { assert!(P::Value::IS_FLAT, "a `List` or `HostOnly` is read and written with its whole element") };
    table.rows_among::<A, P>(|position| table.columns[position].planes(Side::Host))
}

/// Returns copies of the properties `P` of all rows of a table of `A`s.
pub(crate) fn read_properties<A: Aggregate, P: Properties<A>>(table: &mut Table) -> Result<Vec<P::Value>> {
    table.read(Side::Host, P::MASK.into())?;
    let mut values = Vec::new();
    if values.try_reserve_exact(table.len()).is_err() {
        return Err(error!(OutOfMemory, "out of host memory: cannot copy {} elements", table.len()));
    }
    let rows = host_rows::<A, P>(table);
    // SAFETY: the host's columns are current and flat, and have those rows.
    values.extend((0..table.len()).map(|row| unsafe { rows.load::<Every>(row) }));
    Ok(values)
}

/// Replaces the properties `P` of all rows of a table of `A`s, on the host.
pub(crate) fn write_properties<A: Aggregate, P: Properties<A>>(table: &mut Table, values: &[P::Value]) -> Result<()> {
    assert!(values.len() == table.len());
    table.write_on_host(P::MASK.into(), &(0..values.len()))?;
    let rows = host_rows::<A, P>(table);
    for (row, value) in values.iter().enumerate() {
        // SAFETY: the host's columns are flat and have that row, and the table is borrowed mutably.
        unsafe { rows.store::<Every>(row, value) };
    }
    Ok(())
}

/// Replaces all rows of a table with an array of structs, and makes them current on the device.
pub(super) fn upload<A: Aggregate>(table: &mut Table, elements: &[A]) -> Result<()> {
    table.assert_type::<A>(0);
    table.reserve(elements.len().saturating_sub(table.len()))?;
    if A::IS_FLAT && !table.device.shares_memory_with_host() {
        upload_in_stages(table, elements)
    } else {
        upload_through_host_copy(table, elements)
    }
}

fn upload_through_host_copy<A: Aggregate>(table: &mut Table, elements: &[A]) -> Result<()> {
    let rows = 0..elements.len();
    table.write_on_host(ALL_COLUMNS, &rows)?;
    table.set_len(rows.end);
    // Now these are all the rows, so a second mark makes valid again what a fault left invalid.
    table.write_on_host(ALL_COLUMNS, &rows)?;
    let columns = host_columns::<A>(table, 0);
    table.device.threads().divide(elements.len(), LIGHT, &|rows| {
        // SAFETY: the host's columns have a row for each element, and each task has its own.
        rows.for_each(|row| unsafe { elements[row].write_host(&columns, row) });
    });
    table.read(Side::Device, ALL_COLUMNS)
}

/// Uploads flat elements without making the host's copy. Two stages take turns: the threads transpose into one while the
/// other is copied to the device.
fn upload_in_stages<A: Aggregate>(table: &mut Table, elements: &[A]) -> Result<()> {
    const STAGE_BYTES: usize = 32 << 20;
    const FEWEST_TASKS: usize = 64;
    let stage_rows = aligned_capacity((STAGE_BYTES / A::BYTES.max(1)).clamp(1, elements.len().max(1)));
    let stage_bytes = stage_rows * A::BYTES;
    let grain = LIGHT.min(stage_rows / FEWEST_TASKS);
    let device = table.device.clone();
    device.wait()?;
    device.with_staging(2 * stage_bytes, |address| {
        if A::HAS_BOUNDED_LIST {
            // SAFETY: it is all of the two stages.
            unsafe { device.set_zero(Side::Host, address, 2 * stage_bytes) }?;
        }
        table.set_len(0);
        for (turn, part) in elements.chunks(stage_rows).enumerate() {
            let stage = A::split(Planes::at(address + turn % 2 * stage_bytes, stage_rows));
            // SAFETY: the stage has a row for each element, and the last wait ended its last copy.
            device.threads().divide(part.len(), grain, &|rows| unsafe { transpose(part, rows, stage) });
            device.wait()?;
            for (column, &planes) in table.columns.iter().zip(stage.as_ref()) {
                let from = PlanesAt { planes, row: 0 };
                let to = column.on_device.at(turn * stage_rows);
                // SAFETY: the column has room for all elements, and the stage is left alone until the next wait.
                unsafe {
                    column.on_device.start_unchecked_copy(CopyDirection::to(Side::Device), from, to, part.len())
                }?;
            }
        }
        Ok(())
    })?;
    table.adopt_rows(elements.len());
    Ok(())
}

/// It stays out of line. There the columns are known not to change, so their addresses stay in registers.
///
/// # Safety
/// The columns must be host memory with these rows, which nothing else uses.
#[inline(never)]
unsafe fn transpose<A: Aggregate>(elements: &[A], rows: Interval, columns: A::Columns) {
    // SAFETY: the caller's promise.
    rows.clone().zip(&elements[rows]).for_each(|(row, element)| unsafe { element.store(&columns, row, !0) });
}
