//! A sparse grid as the destination of a change of resolution.

#![allow(unsafe_code)]

use super::SparseGrid;
use super::cover::Cover;
use super::field::SparseField;
use super::launch::OwnRows;
use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::extent::{Extent, grown, indices, overlap, shifted};
use crate::grid::point::Point;
use crate::grid::resolution::{
    AnyGrid, AxisMap, Destination, OPERATION, Reading, Rule, column_of, reach, read, wide_sum,
};
use crate::kernel::IndexKernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::label::Label;
use crate::kernel::primitives::Planar;
use crate::kernel::property::Properties;
use crate::kernel::raw::Raw;
use crate::math::Real;
use corpuscle_macros::kernel;

#[kernel(index)]
unsafe fn store_value<K: IndexKernel<[i64; D], Output = f64>, S: Real, const D: usize>(
    call: usize,
    values: &K,
    own: &OwnRows<D>,
    plane: Raw<S>,
) {
    if own.is_point(call) {
        plane.set(OwnRows::<D>::row(call), S::of(values.call(own.index(call))));
    }
}

#[kernel]
fn is_covered<A: Aggregate, K: IndexKernel<[i64; D], Output = f64>, const D: usize>(
    _element: &A,
    #[index] point: Point<D>,
    share_with_points: &K,
) -> bool {
    share_with_points.call(point.index) > 0.0
}

/// A rank's own points. It is given only planes of their table, which is borrowed mutably.
struct OwnBlocks<'a, const D: usize> {
    device: &'a Device,
    label: Label,
    own: &'a OwnRows<D>,
    calls: usize,
}

impl<S: Real, const D: usize> Destination<S, D> for OwnBlocks<'_, D> {
    fn fill(&mut self, plane: Raw<S>, values: &impl IndexKernel<[i64; D], Output = f64>) -> Result<()> {
        // SAFETY: each call has a row of its own.
        let store = unsafe { store_value(values, self.own, plane) };
        self.device.run_with(Work::heavy(self.calls), store.labelled(self.label), Plain)
    }
}

impl<const D: usize> SparseField<D> {
    fn own_box(&self) -> Extent<D> {
        Blocks::points_owned_in(&self.mesh, &self.decomposition.region(self.context.rank()))
    }

    fn take_from<B, S: Real>(
        &mut self,
        source: &mut impl AnyGrid<B, D>,
        rule: Rule,
        column: usize,
        into: usize,
    ) -> Result<()> {
        let own = self.own_box();
        let reads = 1 << into | 1 << self.occupied_column();
        let Self { context, mesh, decomposition, store, .. } = self;
        let reading = Reading { rule, column, context, mesh, decomposition, is_sparse: true, own };
        store.table.launch(reads, 1 << into, 0..store.table.len(), |table| {
            let own = store.slots.own_rows(table);
            let mut blocks =
                OwnBlocks { device: &context.device, label: rule.label(), own: &own, calls: store.slots.calls() };
            read(source, &reading, &mut blocks, table.raw_scalars::<S>(into).0)
        })
    }

    /// The keys of the rank's blocks, stored or not, whose cells overlap those of some blocks of another grid.
    fn keys_under(&self, other: &Blocks<D>, maps: &[AxisMap; D], other_keys: &[u64]) -> Vec<u64> {
        let own = self.own_box();
        let periodic = self.mesh.domain.periodic_axes();
        let images = periodic.map(|is_periodic| if is_periodic { -1..2 } else { 0..1 });
        // The last cells of an open axis reach half a spacing further.
        let margin = (0..D).map(|axis| self.mesh.shape[axis] as i64 / other.frame.shape[axis] + 1).max().unwrap_or(0);
        let mut keys = Vec::new();
        for &key in other_keys {
            let under = grown(&reach(maps, &overlap(&other.extent(key), &other.frame.shape.map(|len| 0..len))), margin);
            for image in indices(&images) {
                let shift = std::array::from_fn(|axis| image[axis] * self.mesh.shape[axis] as i64);
                let blocks = indices(&Blocks::touched_by(&overlap(&shifted(&under, shift), &own)));
                keys.extend(blocks.map(|block| self.blocks.key(block.map(|along| along * SIDE))));
            }
        }
        keys
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Sets a property of each point as [`Grid::restrict`](crate::Grid::restrict) does. It adds no points, and
    /// [`cover`](Self::cover) does.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Grid::restrict`.
    pub fn restrict<B: Aggregate, P, Q>(&mut self, fine: &mut impl AnyGrid<B, D>, _from: P, _into: Q) -> Result<()>
    where
        P: Properties<B, Value: Planar<Scalar: Real>>,
        Q: Properties<A, Value = P::Value>,
    {
        self.field.take_from::<B, <P::Value as Planar>::Scalar>(
            fine,
            Rule::Average,
            column_of::<B, P>(),
            column_of::<A, Q>(),
        )
    }

    /// Sets a property of each point as [`Grid::prolong`](crate::Grid::prolong) does. It adds no points.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `Grid::prolong`.
    pub fn prolong<B: Aggregate, P, Q>(&mut self, coarse: &mut impl AnyGrid<B, D>, _from: P, _into: Q) -> Result<()>
    where
        P: Properties<B, Value: Planar<Scalar: Real>>,
        Q: Properties<A, Value = P::Value>,
    {
        self.field.take_from::<B, <P::Value as Planar>::Scalar>(
            coarse,
            Rule::Interpolate,
            column_of::<B, P>(),
            column_of::<A, Q>(),
        )
    }

    /// Adds a point with the background wherever its cell overlaps that of a point in a grid of another resolution. Returns
    /// the number of new points on all ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Mesh, SparseGrid, kernel};
    ///
    /// #[kernel]
    /// fn one(value: &mut f64) { *value = 1.0; }
    ///
    /// let context = Config::new().local()?;
    /// let rod = |points| Mesh::new(Domain::open([0.0], [1.0]), [points]).cell_centered();
    /// let mut fine = SparseGrid::new(&context, rod(100), 0.0)?;
    /// fine.fill([20..23], one())?;
    /// let mut coarse = SparseGrid::new(&context, rod(50), 0.0)?;
    /// assert_eq!(coarse.cover(&mut fine)?, 2);
    /// coarse.restrict(&mut fine, All, All)?;
    /// assert!(coarse.entries()?.eq([([10], 1.0), ([11], 0.5)]));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`restrict`](Self::restrict).
    pub fn cover<B>(&mut self, other: &mut SparseGrid<B, D>) -> Result<u64> {
        let field = &mut *self.field;
        let other = &mut *other.field;
        let context = field.context.clone();
        let decomposition = field.decomposition.clone();
        let mesh = field.mesh;
        let reading = Reading {
            rule: Rule::Average,
            column: other.occupied_column(),
            context: &context,
            mesh: &mesh,
            decomposition: &decomposition,
            is_sparse: true,
            own: field.own_box(),
        };
        let maps = reading.maps(&other.mesh);
        let maps_back = std::array::from_fn(|axis| AxisMap::new(Rule::Average, &mesh, &other.mesh, axis));
        let other_blocks = other.blocks;
        let mut added = 0;
        other.read_window::<bool>(&reading, |window, _, occupied| {
            field.add_blocks(Ok(field.keys_under(&other_blocks, &maps_back, &window.keys)))?;
            // SAFETY: a window of blocks has a value for every index.
            let share = unsafe { wide_sum(&maps, occupied) };
            let store = &mut field.store;
            let own = store.table.launch(!0, !0, 0..store.table.len(), |table| {
                store.slots.fill(table, &Cover::of(&reading.own), is_covered::<A, _, D>(&share.body))
            });
            added = context.comm.all_reduce(OPERATION, own)?;
            field.set_blocks(field.keys_in_use())
        })?;
        Ok(added)
    }
}
