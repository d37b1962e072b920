//! Restriction and prolongation: values between two grids in one box, whatever their shapes and their ranks' borders.
//!
//! `taps` says what a point of the destination reads, and `sampling` has the kernels. The source keeps a *window* for each
//! destination, through which a rank gets the points that it needs: `box_window` if it is dense, and `sparse::window` if not.

mod box_window;
mod sampling;
mod taps;

pub(super) use box_window::BoxWindow;
pub(super) use sampling::{Destination, Sampler, resample, wide_sum};
pub(super) use taps::{AxisMap, Rule, reach};

use super::dense::{Field, Grid};
use super::extent::Extent;
use super::mesh::Mesh;
use super::ownership::Distribution;
use super::sparse::{SparseField, SparseGrid};
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::domain::Decomposition;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::label::{Label, label};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Properties;
use crate::kernel::raw::Raw;
use crate::math::Real;
use crate::storage::Table;
use box_window::OwnBox;

pub(super) const OPERATION: &str = "a change of resolution";

/// All that the plan of a window depends on, besides its source.
#[derive(PartialEq)]
pub(super) struct Reader<const D: usize> {
    rule: Rule,
    distribution: Distribution<D>,
    is_sparse: bool,
}

/// What a destination asks of a source.
pub(super) struct Reading<'a, const D: usize> {
    pub(super) rule: Rule,
    /// The source's column.
    pub(super) column: usize,
    /// These are the destination's.
    pub(super) context: &'a Context,
    pub(super) mesh: &'a Mesh<D>,
    pub(super) decomposition: &'a Decomposition,
    pub(super) is_sparse: bool,
    /// The box that the rank's points are in.
    pub(super) own: Extent<D>,
}

impl<const D: usize> Reading<'_, D> {
    pub(super) fn reader(&self) -> Reader<D> {
        Reader { rule: self.rule, distribution: self.mesh.distribution(self.decomposition), is_sparse: self.is_sparse }
    }

    pub(super) fn maps(&self, source: &Mesh<D>) -> [AxisMap; D] {
        std::array::from_fn(|axis| AxisMap::new(self.rule, source, self.mesh, axis))
    }

    /// Makes the source's column current, and checks that all ranks bring the same two grids.
    ///
    /// Collective.
    pub(super) fn begin(&self, context: &Context, mesh: &Mesh<D>, table: &mut Table) -> Result<()> {
        const { assert!(D <= 3, "restriction and prolongation take 1 to 3 dimensions") };
        let own = table.check_device(&self.context.device, "the other grid").and_then(|()| {
            require!(mesh.domain.is_same_box(&self.mesh.domain), "the two grids have different boxes");
            context.wait_before_messages()?;
            table.read(Side::Device, 1 << self.column)?;
            Ok(Fingerprint::of((self.rule, self.column, self.context.comm.container_number())))
        });
        context.comm.all_reduce(OPERATION, own)?.check(format_args!("the grids or the properties of {OPERATION}"))
    }
}

pub enum Source<'a, const D: usize> {
    Dense(DenseSource<'a, D>),
    Sparse(SparseSource<'a, D>),
}

pub struct DenseSource<'a, const D: usize>(&'a mut Field<D>);

pub struct SparseSource<'a, const D: usize>(&'a mut SparseField<D>);

/// A [`Grid`] or a [`SparseGrid`] of `A`.
pub trait AnyGrid<A, const D: usize> {
    #[doc(hidden)]
    const IS_SPARSE: bool;

    #[doc(hidden)]
    fn source(&mut self) -> Source<'_, D>;
}

impl<A, const D: usize> AnyGrid<A, D> for Grid<A, D> {
    const IS_SPARSE: bool = false;

    fn source(&mut self) -> Source<'_, D> {
        Source::Dense(DenseSource(&mut self.field))
    }
}

impl<A, const D: usize> AnyGrid<A, D> for SparseGrid<A, D> {
    const IS_SPARSE: bool = true;

    fn source(&mut self) -> Source<'_, D> {
        Source::Sparse(SparseSource(&mut self.field))
    }
}

/// Fills the planes of a destination from those of the source's column.
///
/// Collective.
pub(super) fn read<B, G: AnyGrid<B, D>, S: Real, const D: usize>(
    source: &mut G,
    reading: &Reading<'_, D>,
    destination: &mut impl Destination<S, D>,
    first_plane: Raw<S>,
) -> Result<()> {
    // The guards are constants, which spares each kind the compilation of the other's kernels.
    match source.source() {
        Source::Dense(DenseSource(field)) if const { !G::IS_SPARSE } => {
            reading.begin(&field.context, &field.mesh, &mut field.table)?;
            field.resample(reading, destination, first_plane)
        }
        Source::Sparse(SparseSource(field)) if const { G::IS_SPARSE } => {
            field.resample(reading, destination, first_plane)
        }
        _ => unreachable!("a grid is of the kind that it says"),
    }
}

impl Rule {
    pub(super) fn label(self) -> Label {
        label!(if self == Self::Average { "restrict" } else { "prolong" })
    }
}

/// The column of a single property.
pub(super) const fn column_of<A: Aggregate, P: Properties<A>>() -> usize {
    const { assert!(P::POSITIONS.len() == 1, "restriction and prolongation take one property") };
    P::POSITIONS[0]
}

impl<const D: usize> Field<D> {
    fn take_from<B, S: Real>(
        &mut self,
        source: &mut impl AnyGrid<B, D>,
        rule: Rule,
        column: usize,
        into: usize,
    ) -> Result<()> {
        let Self { context, mesh, decomposition, patch, table, .. } = self;
        let reading = Reading { rule, column, context, mesh, decomposition, is_sparse: false, own: patch.own.clone() };
        let mut own = OwnBox { device: &context.device, label: rule.label(), own: &patch.own, strides: patch.strides };
        table.launch(0, 1 << into, 0..patch.rows, |table| {
            read(source, &reading, &mut own, table.raw_scalars::<S>(into).0)
        })
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets a property of each point to the mean of a finer grid's over its cell. Both have one type, made of floats.
    ///
    /// The two grids have one box, and any shapes and borders between ranks. A point's cell reaches halfway to the next. So
    /// at half the resolution this is full weighting, or the mean of the children between cell-centred meshes. It keeps
    /// the mean of the whole field, unless an open axis of either mesh is not [`cell_centered`](Mesh::cell_centered). A
    /// sparse grid counts with its background where it has no point.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh};
    ///
    /// let context = Config::new().local()?;
    /// let rod = |points| Mesh::new(Domain::open([0.0], [1.0]), [points]).cell_centered();
    /// let mut fine = Grid::<f64, 1>::new(&context, rod(4))?;
    /// let mut coarse = Grid::<f64, 1>::new(&context, rod(2))?;
    /// fine.upload(All, &[1.0, 3.0, 4.0, 8.0])?;
    /// coarse.restrict(&mut fine, All, All)?;
    /// assert_eq!(coarse.to_vec(All)?, [2.0, 6.0]);
    /// fine.prolong(&mut coarse, All, All)?;
    /// assert_eq!(fine.to_vec(All)?, [2.0, 3.0, 5.0, 6.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the two have different boxes or contexts, if the ranks differ in them, or if memory runs out.
    #[doc(alias = "coarsen")]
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

    /// Sets a property of each point by linear interpolation in a coarser grid, with the boundary conditions of that.
    /// [`restrict`](Self::restrict) has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `restrict`, and if the coarser grid is dense and has no halo.
    #[doc(alias = "refine")]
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
}
