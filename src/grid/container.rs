//! Each container that lives on all ranks as a `Container`.

#![allow(unsafe_code)]

use super::dense::{Field, Grid};
use super::extent::{lengths, starts, volume};
use super::sparse::SparseGrid;
use super::strides::ShortStrides;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::property::Properties;
use crate::math::Divisor;
use crate::parallel::{Container, Sealed, copy_rows_from, copy_rows_to};
use crate::particles::Particles;
use crate::storage::{Vector, View};
use corpuscle_macros::kernel;

#[kernel(index)]
fn same_row(element: usize) -> usize {
    element
}

#[kernel(index)]
fn listed_row(element: usize, rows: &View<u32>) -> usize {
    rows.at(element) as usize
}

#[kernel(index)]
fn row_in_box<const D: usize>(point: usize, first: [i64; D], lengths: [Divisor; D], strides: ShortStrides<D>) -> usize {
    let mut index = first;
    let mut rest = point as u32;
    for axis in 0..D {
        let (lines, along) = if axis == D - 1 { (0, rest) } else { lengths[axis].divide_short(rest) };
        index[axis] += along as i64;
        rest = lines;
    }
    strides.row(index)
}

impl<const D: usize> Field<D> {
    /// The kernel that gives the rows of the rank's own points.
    fn own_rows(&self) -> row_in_box<D> {
        let own = &self.patch.own;
        let lengths = lengths(own).map(|len| Divisor::new(len.max(1) as usize));
        row_in_box(starts(own), lengths, ShortStrides::new(self.patch.strides)).body
    }
}

impl<A> Sealed for Particles<A> {}

impl<A: Particle> Container<A> for Particles<A> {
    fn context(&self) -> &Context {
        &self.set.store.context
    }

    fn copy_to<P: Properties<A>>(&mut self, _from: P, into: &mut Vector<P::Value>) -> Result<()> {
        let table = &mut self.set.store.table;
        copy_rows_to::<A, P>(table, table.len(), &same_row().body, into)
    }

    fn copy_from<P: Properties<A>>(&mut self, from: &Vector<P::Value>, _into: P) -> Result<()> {
        let table = &mut self.set.store.table;
        // SAFETY: each particle is a row.
        unsafe { copy_rows_from::<A, P>(from, table, table.len(), &same_row().body) }
    }
}

impl<A, const D: usize> Sealed for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Container<A> for Grid<A, D> {
    fn context(&self) -> &Context {
        &self.field.context
    }

    fn copy_to<P: Properties<A>>(&mut self, _from: P, into: &mut Vector<P::Value>) -> Result<()> {
        let field = &mut *self.field;
        let rows = field.own_rows();
        copy_rows_to::<A, P>(&mut field.table, volume(&field.patch.own), &rows, into)
    }

    fn copy_from<P: Properties<A>>(&mut self, from: &Vector<P::Value>, _into: P) -> Result<()> {
        let field = &mut *self.field;
        let rows = field.own_rows();
        // SAFETY: each of the rank's points has a row.
        unsafe { copy_rows_from::<A, P>(from, &mut field.table, volume(&field.patch.own), &rows) }
    }
}

impl<A, const D: usize> Sealed for SparseGrid<A, D> {}

impl<A: Aggregate, const D: usize> Container<A> for SparseGrid<A, D> {
    fn context(&self) -> &Context {
        &self.field.context
    }

    fn copy_to<P: Properties<A>>(&mut self, _from: P, into: &mut Vector<P::Value>) -> Result<()> {
        let (table, rows) = self.field.rows_of_points(P::MASK.into())?;
        copy_rows_to::<A, P>(table, rows.len(), &listed_row(&rows.view()).body, into)
    }

    fn copy_from<P: Properties<A>>(&mut self, from: &Vector<P::Value>, _into: P) -> Result<()> {
        let (table, rows) = self.field.rows_of_points(P::MASK.into())?;
        assert!(rows.is_below(table.len()));
        // SAFETY: the list has rows of the table, each once.
        unsafe { copy_rows_from::<A, P>(from, table, rows.len(), &listed_row(&rows.view()).body) }
    }
}
