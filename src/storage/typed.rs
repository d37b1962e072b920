//! A table's columns by type. Each way in checks the type and the rows, so its callers need no `unsafe`.

use super::interval::Interval;
use super::table::Table;
use super::vector::Iter;
use super::{Column, Lent, Target};
use crate::backend::Side;
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::scalar::Scalar;
use crate::storage::properties::ViewBounds;
use crate::{Aggregate, Atomic, AtomicNumber, Properties, View};
use std::borrow::Borrow;

/// A flat column, from one of its scalars on.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub column: usize,
    pub first_scalar: usize,
}

impl From<usize> for Part {
    fn from(column: usize) -> Self {
        Self { column, first_scalar: 0 }
    }
}

impl Table {
    /// The columns from `first` on must be those of `A`.
    fn check_type<A: Aggregate>(&self, first: usize) {
        let columns = &self.columns[first..][..A::PROPERTIES.len()];
        assert!(
            columns.iter().zip(A::PROPERTIES).all(|(column, wanted)| (column.info.type_id)() == (wanted.type_id)())
        );
    }

    fn planes(&self, Part { column, first_scalar }: Part, wanted: fn(&mut dyn FnMut(Scalar))) -> Planes {
        let column = &self.columns[column];
        let ((before, own), planes) = (column.scalars.split_at(first_scalar), column.device_planes());
        let mut own = own.iter();
        wanted(&mut |scalar| assert!(column.values.is_none() && own.next() == Some(&scalar)));
        Planes {
            base: planes.base + before.iter().map(|scalar| scalar.bytes()).sum::<usize>() * planes.stride,
            ..planes
        }
    }

    pub fn raw<T: Aggregate>(&self, part: impl Into<Part>) -> Raw<T> {
        const { assert!(T::IS_FLAT) };
        Raw::new(self.planes(part.into(), T::scalars))
    }

    pub(super) fn rows_among<A: Aggregate, P: Properties<A>>(
        &self,
        planes: impl Fn(usize) -> Planes,
    ) -> Rows<P::Value> {
        self.check_type::<A>(0);
        if P::IS_ONE { Rows::within(planes(P::POSITIONS[0])) } else { Rows::new(|k| planes(P::POSITIONS[k])) }
    }

    pub fn rows_of<A: Aggregate, P: Properties<A>>(&self) -> Rows<P::Value> {
        self.rows_among::<A, P>(|position| self.columns[position].device_planes())
    }

    /// The device's planes of the columns from `first` on.
    pub fn rows_from<A: Aggregate>(&self, first: usize) -> Rows<A> {
        self.check_type::<A>(first);
        Rows::new(|position| self.columns[first + position].device_planes())
    }

    pub fn rows<A: Aggregate>(&self) -> Rows<A> {
        self.rows_from(0)
    }

    fn lend<T: Aggregate>(&self, rows: Rows<T>) -> Lent<'_, View<T>> {
        const { assert!(T::IS_FLAT) };
        // SAFETY: the planes have the capacity, any bits are a flat value, and writing them takes `&mut self`.
        Lent::new(unsafe { View::new(rows, ViewBounds::new(self.capacity(), self.device.id)) })
    }

    /// The device's copy for kernels to read, with the rows past the end.
    pub fn view<T: Aggregate>(&self, part: impl Into<Part>) -> Lent<'_, View<T>> {
        self.lend(Rows::within(self.raw::<T>(part).planes))
    }

    pub fn view_of<A: Aggregate, P: Properties<A>>(&self) -> Lent<'_, View<P::Value>> {
        self.lend(self.rows_of::<A, P>())
    }

    /// All planes of a column of numbers as one run, in which each starts a capacity after the last.
    pub fn atomic<T: AtomicNumber, const PLANES: usize>(&mut self, column: usize) -> Lent<'_, Atomic<T>> {
        let (planes, len) = (self.raw::<[T; PLANES]>(column).planes, PLANES * self.capacity());
        // SAFETY: the planes follow one another, and `self` stays borrowed mutably.
        Lent::new(unsafe { Atomic::new(Raw::new(planes), ViewBounds::new(len, self.device.id)) })
    }

    fn aim<T: Aggregate>(&mut self, planes: Rows<T>, rows: Interval) -> Target<'_, T> {
        assert!(rows.end <= self.capacity());
        // SAFETY: the planes have those rows, and `self` stays borrowed mutably.
        unsafe { Target::new(&self.device, planes, rows) }
    }

    /// Rows on the device for a kernel to write. `launch` marks them as written.
    pub fn target<T: Aggregate>(&mut self, part: impl Into<Part>, rows: Interval) -> Target<'_, T> {
        self.aim(Rows::within(self.raw::<T>(part).planes), rows)
    }

    /// `target` for a tuple, with a part for each member.
    pub fn joint_target<T: Aggregate>(&mut self, parts: &[Part], rows: Interval) -> Target<'_, T> {
        const { assert!(T::IS_FLAT) };
        self.aim(Rows::new(|k| self.planes(parts[k], T::PROPERTIES[k].scalars)), rows)
    }

    pub(crate) fn host_columns<A: Aggregate>(&self, first: usize) -> A::Columns {
        self.check_type::<A>(first);
        let is_whole = |column: &Column| column.values.as_ref().is_none_or(|values| values.rows() >= self.len);
        assert!(
            A::IS_FLAT || self.columns.iter().all(is_whole),
            "a panic in a `Drop` or `Default` has cut a change short"
        );
        Rows::<A>::new(|position| self.columns[first + position].host_planes()).columns
    }

    /// The values in the columns from `first` on, after `read` on the host.
    pub fn on_host<A: Aggregate>(&self, first: usize) -> Iter<'_, A> {
        assert!(self.columns[first..][..A::PROPERTIES.len()].iter().all(|column| column.is_current(Side::Host)));
        // SAFETY: the columns are current, and writing them takes `&mut self`.
        unsafe { Iter::new(self.host_columns::<A>(first), self.len) }
    }

    /// Writes values to the columns from `first` on, after `write_on_host`.
    pub fn store_on_host<A: Aggregate>(
        &mut self,
        first: usize,
        rows: Interval,
        values: impl IntoIterator<Item: Borrow<A>>,
    ) {
        let columns = self.host_columns::<A>(first);
        assert!(
            rows.end <= self.len
                && self.columns[first..][..A::PROPERTIES.len()].iter().all(|column| column.has_host_copy())
        );
        // SAFETY: the host's columns have those rows, and `self` is borrowed mutably.
        rows.zip(values).for_each(|(row, value)| unsafe { value.borrow().write_host(&columns, row) });
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::Device;
    use crate::kernel::aggregate::PropertyInfo;
    use crate::storage::{Buffer, Distinct, Part, RowMap, Table};
    use std::panic::{AssertUnwindSafe, catch_unwind};

    fn table() -> Table {
        let mut table = Table::new(Device::host(), [PropertyInfo::of::<[u32; 2]>("pair")]);
        table.resize(10).map(|()| table).unwrap()
    }

    #[test]
    fn safe_code_of_the_library_cannot_leave_a_table() {
        let attempts: [fn(&mut Table); 7] = [
            |table| _ = table.view::<u64>(0),
            |table| _ = table.view::<[u32; 2]>(Part { column: 0, first_scalar: 1 }),
            |table| _ = table.rows::<[u32; 3]>(),
            |table| _ = table.target::<u32>(0, 0..1000),
            |table| table.store_on_host::<[u32; 2]>(0, 10..11, [[1, 2]]),
            |table| _ = table.copy_rows(1, None, 1000, (RowMap::repeated(0), RowMap::from(0))),
            |table| {
                let mut twice = Distinct::new(Device::host());
                twice.open().upload(&[3, 3]).unwrap();
                _ = table.gather(&twice);
            },
        ];
        for (number, attempt) in attempts.into_iter().enumerate() {
            assert!(catch_unwind(AssertUnwindSafe(|| attempt(&mut table()))).is_err(), "attempt {number}");
        }
        let mut far = Buffer::new(Device::host());
        far.upload(&[1000]).unwrap();
        let refusal = table().copy_rows(1, None, 1, (RowMap::from(0), RowMap::listed(&far, 0))).unwrap_err();
        assert!(refusal.to_string().contains("index 1000 is out of bounds"), "{refusal}");
    }
}
