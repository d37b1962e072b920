//! Grids spread over ranks: halos, stencils, and transfers to and from particles.

mod block;
mod exchange;
mod halo;
mod host;
mod loops;
mod mesh;
mod sparse;
mod stencil;
#[allow(unsafe_code)]
mod sweep;
mod transfer;

pub(crate) use block::{Extent, Strides, indices, lines, overlap, volume};
pub use mesh::{Mesh, Point};
pub use sparse::SparseGrid;
pub use sweep::Stencil;
pub use transfer::Scheme;

use crate::backend::Side;
use crate::domain::Decomposition;
use crate::error::require;
use crate::kernel::aggregate::PropertyInfo;
use crate::parallel::Total;
use crate::routing::GhostExchange;
use crate::storage::{Buffer, Table};
use crate::{Aggregate, Context, Particle, Particles, Real, Result, VecN};
use block::Block;
use halo::Boundary;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

/// A dense grid of `A`, whose points are shared out among the ranks and stored on their devices.
///
/// Two grids trade places for free with [`std::mem::swap`].
///
/// ```
/// use corpuscle::{All, Config, Domain, Grid, Mesh, Point, Stencil, kernel};
///
/// #[kernel]
/// fn spike(heat: &mut f64, #[index] point: Point<1>) {
///     *heat = if point.index[0] == 0 { 4.0 } else { 0.0 };
/// }
///
/// #[kernel]
/// fn diffuse(heat: &mut f64, #[near] old: Stencil<f64, 1>) {
///     *heat = (old.get([-1]) + 2.0 * old.get([0]) + old.get([1])) / 4.0;
/// }
///
/// let mut ring = Grid::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [1.0]), [4]))?;
/// ring.for_each(spike())?;
/// ring.stencil(All, diffuse())?;
/// assert_eq!(ring.to_vec(All)?, [2.0, 1.0, 0.0, 1.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "grid_dist_id")]
pub struct Grid<A, const D: usize> {
    pub(crate) field: Box<Field<D>>,
    of: PhantomData<fn() -> A>,
}

/// The part of a grid that does not depend on the type of its points.
pub(crate) struct Field<const D: usize> {
    pub context: Context,
    pub mesh: Mesh<D>,
    pub decomposition: Decomposition,
    pub block: Block<D>,
    pub table: Table,
    pub boundaries: [Boundary<D>; D],
    halo: GhostExchange,
    /// The halo's plan is made when it is first needed.
    is_halo_planned: bool,
    total: Total,
    /// The integers that deposits add up in.
    sums: Option<Box<Field<D>>>,
}

fn zeros(context: &Context, properties: impl IntoIterator<Item = PropertyInfo>, rows: usize) -> Result<Table> {
    let mut table = Table::new(&context.device, properties);
    table.resize(rows).map(|()| table)
}

impl<const D: usize> Field<D> {
    fn new<A: Aggregate>(context: &Context, mesh: Mesh<D>, decomposition: Decomposition) -> Result<Self> {
        const { assert!(A::IS_FLAT, "a grid cannot hold a `List` or `HostOnly`: a `BoundedList` will do") };
        let (device, block, properties) =
            (&context.device, Block::of(&mesh, &decomposition, context.rank())?, || A::PROPERTIES.iter().copied());
        let mut boundaries = [(); D].map(|()| Boundary {
            value: Table::new(device, properties()),
            value_bytes: Vec::new(),
            rule: None,
            rows: Buffer::new(device),
        });
        (0..D).filter(|&axis| mesh.margin(axis) == 2).try_for_each(|axis| boundaries[axis].value.resize(1))?;
        let table = zeros(context, properties(), block.rows)?;
        let total = Total::new(device);
        Ok(Self {
            context: context.clone(),
            mesh,
            decomposition,
            block,
            table,
            boundaries,
            halo: GhostExchange::new(device, A::PROPERTIES.len()),
            is_halo_planned: false,
            total,
            sums: None,
        })
    }

    /// Collective: moves the points to their owners in another decomposition.
    pub fn redistribute(&mut self, decomposition: Decomposition) -> Result<()> {
        const OPERATION: &str = "the redistribution of a grid";
        let context = self.context.clone();
        if decomposition.cuts != self.decomposition.cuts {
            let room = self.table.read(Side::Device, !0).and(context.wait()).and_then(|()| {
                let block = Block::of(&self.mesh, &decomposition, context.rank())?;
                Ok((zeros(&context, self.table.columns.iter().map(|column| column.info), block.rows)?, block))
            });
            let (mut table, block) = context.comm.share_fate(OPERATION, room)?;
            let mut plan = halo::fetch(
                &context,
                &self.mesh,
                &self.decomposition,
                indices(&block.own).map(|index| (index, block.strides.row(index))),
            )?;
            table.launch(0, !0, 0..block.rows, |table| plan.send(&context, Some(&self.table), table, !0))?;
            self.halo = GhostExchange::new(&context.device, table.columns.len());
            self.is_halo_planned = false;
            self.sums = None;
            (self.table, self.block) = (table, block);
        }
        self.decomposition = decomposition;
        Ok(())
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: a grid whose points are all [`Aggregate::zero`].
    pub fn new(context: &Context, mesh: Mesh<D>) -> Result<Self> {
        let context = &context.for_container::<A>("grid");
        let field = mesh.check().and_then(|()| Field::new::<A>(context, mesh, mesh.uniform(context.ranks())));
        let operation = if context.ranks() > 1 { format!("`Grid::new` of {mesh:?}") } else { String::new() };
        Ok(Self { field: Box::new(context.comm.share_fate(&operation, field)?), of: PhantomData })
    }

    /// The points of all ranks.
    pub fn mesh(&self) -> &Mesh<D> {
        &self.field.mesh
    }

    /// The indices of this rank's points along each axis. It may have none.
    pub fn local_ranges(&self) -> [Range<i64>; D] {
        self.field.block.own.clone()
    }

    /// Collective: has the grid and the particles share one decomposition, so that each rank has the points around its
    /// particles. The one that has been balanced less often takes the other's. Transfers between them do so themselves.
    pub fn align_with<P: Particle<Position = VecN<R, D>>, R: Real>(
        &mut self,
        particles: &mut Particles<P>,
    ) -> Result<()> {
        particles.set.store.table.check_device(&self.field.context.device, "the set of particles")?;
        require!(
            particles.domain().is_same_box(&self.field.mesh.domain),
            "the grid and the particles have different boxes"
        );
        let mut shared = self.field.decomposition.clone();
        particles.set.align(&mut shared);
        self.field.redistribute(shared)
    }
}

impl<A, const D: usize> fmt::Debug for Grid<A, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grid").field("mesh", &self.field.mesh).finish_non_exhaustive()
    }
}
