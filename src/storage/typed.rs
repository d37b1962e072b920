//! The device's copy of a table's columns, by type. Each way in checks the type and the rows, so its callers need no
//! `unsafe`.

#![allow(unsafe_code)]

use super::interval::Interval;
use super::lent::Lent;
use super::table::{SharedTable, Table};
use super::target::Target;
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::scalar::Scalar;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::Number;
use crate::storage::{Atomic, AtomicNumber, View, ViewBounds};

/// A flat column, from one of its scalars on. A plain number stands for a whole column.
#[derive(Clone, Copy)]
pub(crate) struct SubColumn {
    pub column: usize,
    pub first_scalar: usize,
}

impl From<usize> for SubColumn {
    fn from(column: usize) -> Self {
        Self { column, first_scalar: 0 }
    }
}

/// A type's `Aggregate::scalars`.
type ScalarList = fn(&mut dyn FnMut(Scalar));

impl Table {
    /// Asserts that the columns from `first` on are those of an `A`.
    pub(super) fn assert_type<A: Aggregate>(&self, first: usize) {
        let columns = &self.columns[first..][..A::PROPERTIES.len()];
        for (column, wanted) in columns.iter().zip(A::PROPERTIES) {
            assert!((column.info.type_id)() == (wanted.type_id)());
        }
    }

    /// The planes of a part of a column, which must start with the wanted scalars.
    pub(super) fn planes_of(&self, side: Side, part: SubColumn, wanted: ScalarList) -> Planes {
        let column = &self.columns[part.column];
        let (before, rest) = column.scalars.split_at(part.first_scalar);
        let mut rest = rest.iter();
        wanted(&mut |scalar| assert!(column.values.is_none() && rest.next() == Some(&scalar)));
        let bytes_before: usize = before.iter().map(|scalar| scalar.bytes()).sum();
        let planes = column.planes(side);
        planes.after(bytes_before)
    }

    pub fn raw<T: Aggregate>(&self, part: impl Into<SubColumn>) -> Raw<T> {
        const { assert!(T::IS_FLAT) };
        Raw::new(self.planes_of(Side::Device, part.into(), T::scalars))
    }

    /// All properties of a table of `A`s.
    pub fn rows<A: Aggregate>(&self) -> Rows<A> {
        self.rows_from(0)
    }

    /// The columns from `first` on, as an `A`.
    pub fn rows_from<A: Aggregate>(&self, first: usize) -> Rows<A> {
        self.assert_type::<A>(first);
        Rows::new(|position| self.columns[first + position].on_device.planes())
    }

    /// The properties `P` of a table of `A`s.
    pub fn rows_of<A: Aggregate, P: Properties<A>>(&self) -> Rows<P::Value> {
        self.rows_among::<A, P>(|position| self.columns[position].on_device.planes())
    }

    /// Does a `rows_of` with the planes that a function gives for each column's position.
    pub(super) fn rows_among<A: Aggregate, P: Properties<A>>(
        &self,
        planes: impl Fn(usize) -> Planes,
    ) -> Rows<P::Value> {
        self.assert_type::<A>(0);
        if P::IS_ONE { Rows::within(planes(P::POSITIONS[0])) } else { Rows::new(|k| planes(P::POSITIONS[k])) }
    }

    /// A view for kernels to read, with the rows past the end.
    pub fn view<T: Aggregate>(&self, part: impl Into<SubColumn>) -> Lent<'_, View<T>> {
        self.lend(Rows::within(self.raw::<T>(part).planes))
    }

    /// A `view` of the properties `P` of a table of `A`s.
    pub fn view_of<A: Aggregate, P: Properties<A>>(&self) -> Lent<'_, View<P::Value>> {
        self.lend(self.rows_of::<A, P>())
    }

    /// A `view` of the columns from `first` on, as an `A`.
    pub fn view_from<A: Aggregate>(&self, first: usize) -> Lent<'_, View<A>> {
        self.lend(self.rows_from(first))
    }

    fn lend<T: Aggregate>(&self, rows: Rows<T>) -> Lent<'_, View<T>> {
        const { assert!(T::IS_FLAT) };
        // SAFETY: the planes have the capacity, any bits are a flat value, and writing them takes `&mut self`.
        Lent::new(unsafe { View::new(rows, ViewBounds::new(self.capacity(), self.device.id)) })
    }

    /// The first plane of a column whose scalars are all `S`s, and how many planes there are.
    pub fn raw_scalars<S: Number>(&self, column: usize) -> (Raw<S>, usize) {
        let scalars = &self.columns[column].scalars;
        assert!(scalars.iter().all(|scalar| *scalar == scalars[0]));
        (if scalars.is_empty() { Raw::null() } else { self.raw(column) }, scalars.len())
    }

    /// A `view` of all planes of such a column as one run, in which each starts a capacity after the last.
    pub fn view_of_scalars<S: Number>(&self, column: usize) -> Lent<'_, View<S>> {
        let (first, planes) = self.raw_scalars::<S>(column);
        let bounds = ViewBounds::new(planes * self.capacity(), self.device.id);
        // SAFETY: the planes follow one another, and writing them takes `&mut self`.
        Lent::new(unsafe { View::new(Rows::within(first.planes), bounds) })
    }

    /// Rows for a kernel to write. `launch` marks them as written.
    pub fn target<T: Aggregate>(&mut self, part: impl Into<SubColumn>, rows: Interval) -> Target<'_, T> {
        self.target_in(Rows::within(self.raw::<T>(part).planes), rows)
    }

    /// A `target` of all properties of a table of `A`s.
    pub fn target_of<A: Aggregate>(&mut self, rows: Interval) -> Target<'_, A> {
        const { assert!(A::IS_FLAT) };
        self.target_in(self.rows(), rows)
    }

    /// A view of a column that ends at the length, and a `target` of rows past that.
    pub fn split<T: Aggregate>(&mut self, column: usize, past_end: Interval) -> (Lent<'_, View<T>>, Target<'_, T>) {
        assert!(past_end.start >= self.len());
        let planes = Rows::within(self.raw::<T>(column).planes);
        // SAFETY: the planes have those rows, the target has none of them, and `self` stays borrowed mutably.
        let view = Lent::new(unsafe { View::new(planes, ViewBounds::new(self.len(), self.device.id)) });
        (view, self.target_in(planes, past_end))
    }

    /// A `target` for a tuple, with a part of a column for each member.
    pub fn joint_target<T: Aggregate>(&mut self, parts: &[SubColumn], rows: Interval) -> Target<'_, T> {
        const { assert!(T::IS_FLAT) };
        self.target_in(Rows::new(|k| self.planes_of(Side::Device, parts[k], T::PROPERTIES[k].scalars)), rows)
    }

    fn target_in<T: Aggregate>(&mut self, planes: Rows<T>, rows: Interval) -> Target<'_, T> {
        assert!(rows.end <= self.capacity());
        // SAFETY: the planes have those rows, and `self` stays borrowed mutably.
        unsafe { Target::new(&self.device, planes, rows) }
    }

    /// Has a kernel write rows past the end, for `adopt_rows`: an `A` to the first columns and a `B` to the next.
    pub fn fill_past_end<K, A: Aggregate, B: Aggregate>(&mut self, count: usize, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = (A, B)>,
    {
        let rows = self.len()..self.len() + count;
        assert!(rows.end <= self.capacity());
        // SAFETY: there is room, the two have different columns, and `self` is borrowed mutably.
        let (first, second) = unsafe {
            let first = Target::new(&self.device, self.rows::<A>(), rows.clone());
            (first, Target::new(&self.device, self.rows_from::<B>(A::PROPERTIES.len()), rows))
        };
        first.heavy().fill_both(second, kernel)
    }
}

/// The views that a container lends to its user. They end at its length.
impl Table {
    /// Makes the properties `P` of a table of `A`s current on the device, and lends them.
    pub fn lend_view<A: Aggregate, P: Properties<A>>(&mut self) -> Result<Lent<'_, View<P::Value>>> {
        self.read(Side::Device, P::MASK.into())?;
        // SAFETY: the rows are current, and `self` stays borrowed.
        Ok(Lent::new(unsafe { View::new(self.rows_of::<A, P>(), ViewBounds::new(self.len(), self.device.id)) }))
    }

    /// Does a `lend_view` for launches that write through it.
    pub fn lend_view_mut<A: Aggregate, P: Properties<A>>(&mut self) -> Result<Lent<'_, View<P::Value>>> {
        self.lend_for_writing(P::MASK.into())?;
        // SAFETY: the rows are current, and `self` stays borrowed mutably.
        Ok(Lent::new(unsafe { View::new(self.rows_of::<A, P>(), ViewBounds::new(self.len(), self.device.id)) }))
    }

    /// Makes a column of numbers current on the device, and lends it for every call of a kernel to change.
    pub fn lend_atomic<T: AtomicNumber>(&mut self, column: usize) -> Result<Lent<'_, Atomic<T>>> {
        self.lend_for_writing(1 << column)?;
        // SAFETY: the rows are current, and `self` stays borrowed mutably.
        Ok(Lent::new(unsafe { Atomic::new(self.raw::<T>(column), ViewBounds::new(self.len(), self.device.id)) }))
    }
}

impl SharedTable {
    /// Does a `Table::lend_view` through a shared reference.
    pub fn view<A: Aggregate, P: Properties<A>>(&self) -> Result<Lent<'_, View<P::Value>>> {
        let mut table = self.lock();
        table.read(Side::Device, P::MASK.into())?;
        // SAFETY: the rows are current, and stay so while `self` is borrowed.
        Ok(Lent::new(unsafe { View::new(table.rows_of::<A, P>(), ViewBounds::new(table.len(), table.device.id)) }))
    }
}
