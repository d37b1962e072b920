//! The loops over the points of a dense grid that users call.

use super::Grid;
use super::field::Field;
use super::patch::PatchRows;
use crate::context::Context;
use crate::error::Result;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::{Extent, overlap, volume};
use crate::grid::point::Point;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::All;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::parallel::{HasTotal, Total, total_into};
use crate::storage::Vector;
use std::ops::Range;

impl<const D: usize> HasTotal for Field<D> {
    fn total(&mut self) -> (&Context, &mut Total) {
        (&self.context, &mut self.total)
    }
}

impl<const D: usize> Field<D> {
    /// Runs a kernel on the rank's own points in a box, and combines what it returns on this rank.
    fn run_in<K: ElementKernel<Point<D>>>(&mut self, ranges: Extent<D>, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.mesh.check_ranges(&ranges)?;
        let Self { table, patch, total, mesh, .. } = self;
        let extent = overlap(&ranges, &patch.own);
        let columns = ColumnUse::of::<K, Point<D>>();
        // The points outside the box count as written too, so they must be current.
        let reads = if extent == patch.own { columns.reads } else { columns.touched() };
        table.device.count_traffic(kernel.label, || {
            volume(&extent) * (table.row_bytes(columns.reads) + table.row_bytes(columns.writes))
        });
        table.launch(reads, columns.writes, 0..patch.rows, |table| {
            PatchRows { table, patch, mesh }.run::<K::Element, All, K>(&extent, &kernel, Some(total))
        })
    }

    /// Collective.
    fn reduce_in<K: ElementKernel<Point<D>>>(&mut self, ranges: Extent<D>, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let local = self.run_in(ranges, kernel);
        self.total.finish(&self.context.comm, "`reduce`", local)
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Runs a kernel on each of this rank's points. It does not wait for a GPU.
    ///
    /// The kernel's `#[index]` is a [`Point`], which has an example. Its `#[id]` counts the points of all ranks, with
    /// the first axis fastest.
    ///
    /// # Errors
    /// It fails if the kernel faults, or reads a property that an earlier fault has left invalid. A GPU reports a fault
    /// from a later call.
    pub fn for_each<K: ElementKernel<Point<D>, Element = A, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.for_each_in(self.field.mesh.extent(), kernel)
    }

    /// [`for_each`](Self::for_each) on those of this rank's points that are in a box. The ranges are indices among the
    /// points of all ranks.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, kernel};
    ///
    /// #[kernel]
    /// fn mark(flag: &mut u8) { *flag = 1; }
    ///
    /// let mut plate = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [3, 2]))?;
    /// plate.for_each_in([1..3, 0..1], mark())?;
    /// assert_eq!(plate.to_vec(All)?, [0, 1, 1, 0, 0, 0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `for_each`, and if a range reaches outside the grid.
    pub fn for_each_in<K>(&mut self, ranges: [Range<i64>; D], kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output = ()>,
    {
        self.field.run_in(ranges, kernel)
    }

    /// Runs a kernel on each point, and combines what it returns over all ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Max, Mesh, kernel};
    ///
    /// #[kernel]
    /// fn sum_and_peak(heat: &f64) -> (f64, Max<f64>) { (*heat, Max(*heat)) }
    ///
    /// let mut rod = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0], [1.0]), [3]))?;
    /// rod.upload(All, &[1.0, 4.0, 2.0])?;
    /// let (sum, Max(peak)) = rod.reduce(sum_and_peak())?;
    /// assert_eq!([sum, peak], [7.0, 4.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`for_each`](Self::for_each), on any rank.
    pub fn reduce<K: ElementKernel<Point<D>, Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.reduce_in(self.field.mesh.extent(), kernel)
    }

    /// Does a [`reduce`](Self::reduce) into `results[at]` on the device, for the next kernel to read.
    ///
    /// A lone rank does not wait for its GPU. Several ranks do, since their totals meet on the host, and so does a sum of
    /// floats in reproducible mode.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Vector, View, kernel};
    ///
    /// #[kernel]
    /// fn square(value: &f64) -> f64 { *value * *value }
    ///
    /// #[kernel]
    /// fn normalize(value: &mut f64, squares: &View<f64>) { *value /= squares.get(0).sqrt(); }
    ///
    /// let context = Config::new().local()?;
    /// let mut ring = Grid::new(&context, Mesh::new(Domain::periodic([0.0], [1.0]), [2]))?;
    /// ring.upload(All, &[3.0, 4.0])?;
    /// let mut squares = Vector::zeros(&context, 1)?;
    /// ring.reduce_into(square(), &mut squares, 0)?;
    /// ring.for_each(normalize(&*squares.to_kernel(All)?))?;
    /// assert_eq!(ring.to_vec(All)?, [0.6, 0.8]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `reduce`, and if `at` is out of bounds or `results` belongs to another context.
    pub fn reduce_into<K>(&mut self, kernel: Kernel<'_, K>, results: &mut Vector<K::Output>, at: usize) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A>,
    {
        total_into(&mut *self.field, results, at, |field| field.reduce_in(field.mesh.extent(), kernel))
    }

    /// Does what [`Particles::histogram`](crate::Particles::histogram) does, with a call for each point.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Particles::histogram`.
    pub fn histogram<K, T: Reduce>(&mut self, kernel: Kernel<'_, K>, bins: &mut Vector<T>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output = (usize, T)>,
    {
        let Field { context, table, patch, total, mesh, .. } = &mut *self.field;
        let columns = ColumnUse::of::<K, Point<D>>();
        let started = table.launch(columns.reads, columns.writes, 0..patch.rows, |table| {
            PatchRows { table, patch, mesh }.start_histogram(&kernel, total, bins)
        });
        total.finish_histogram(context, started, bins)
    }

    /// [`reduce`](Self::reduce) within a box, as for [`for_each_in`](Self::for_each_in). Each rank adds those of its
    /// points that are in the box that it passes.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `for_each_in`, on any rank.
    pub fn reduce_in<K: ElementKernel<Point<D>, Element = A>>(
        &mut self,
        ranges: [Range<i64>; D],
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        self.field.reduce_in(ranges, kernel)
    }
}
