//! Grids that store only the blocks in use.

mod blocks;
mod entries;
mod insertion;
mod loops;
mod shape;

pub(super) use blocks::{Blocks, Cover, SIDE};

use super::sweep::Slots;
use crate::backend::Side;
use crate::domain::Decomposition;
use crate::kernel::aggregate::PropertyInfo;
use crate::parallel::Total;
use crate::routing::GhostExchange;
use crate::storage::{ColumnMask, Table, store_on_host, values_on_host};
use crate::{Aggregate, Context, Mesh, Result};
use std::fmt;
use std::marker::PhantomData;

/// A grid of `A` that holds only some of its points, in blocks of 8 along each axis. Memory and time follow the blocks that
/// have any, which are shared out among the ranks and stored on their devices.
///
/// Its kernels are those of a [`Grid`](crate::Grid). A [`Stencil`](crate::Stencil) reads the background where there is no
/// point, and reaches at most 8 points far.
///
/// ```
/// use corpuscle::{All, Config, Domain, Merge, Mesh, SparseGrid, Stencil, kernel};
///
/// #[kernel(index)]
/// fn hit(k: usize) -> (bool, [i64; 2], u32) {
///     (true, [500_000, k as i64 / 2], 1)
/// }
///
/// #[kernel]
/// fn is_inner(_: &u32, #[near] around: Stencil<u32, 2>) -> u64 {
///     (around.exists([0, -1]) && around.exists([0, 1])) as u64
/// }
///
/// let mesh = Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [1_000_000; 2]);
/// let mut hits = SparseGrid::new(&Config::new().local()?, mesh, 0)?;
/// hits.insert(Merge::Add, 0..5, hit())?;
/// assert!(hits.entries()?.eq([([500_000, 0], 2), ([500_000, 1], 2), ([500_000, 2], 1)]));
/// assert_eq!(hits.stencil(All, is_inner())?, 1);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "sgrid_dist_id")]
pub struct SparseGrid<A, const D: usize> {
    pub(crate) field: Box<SparseField<D>>,
    of: PhantomData<fn() -> A>,
}

/// The part of a sparse grid that does not depend on the type of its points.
pub(crate) struct SparseField<const D: usize> {
    pub context: Context,
    pub mesh: Mesh<D>,
    blocks: Blocks<D>,
    decomposition: Decomposition,
    /// One row, with the aggregate's columns.
    pub background: Table,
    shape: Shape<D>,
    total: Total,
}

/// What lasts until a rank gains or loses a block.
struct Shape<const D: usize> {
    /// The aggregate's columns, and then whether a row holds a point. Every other row holds the background.
    table: Table,
    /// Of the rank's own blocks, ascending.
    keys: Vec<u64>,
    slots: Slots<D>,
    halo: GhostExchange,
    /// The columns whose second copy also has the background wherever there is no point.
    primed: ColumnMask,
}

impl<const D: usize> SparseField<D> {
    /// Without blocks, and even without the slot of the background until it is first reshaped.
    fn new(context: &Context, mesh: Mesh<D>, decomposition: Decomposition, background: Table) -> Result<Self> {
        let (device, blocks) = (&context.device, Blocks::of(&mesh)?);
        let (shape, total) = (Shape::new(&background, blocks), Total::new(device));
        Ok(Self { context: context.clone(), mesh, blocks, decomposition, background, shape, total })
    }

    fn occupancy(&self) -> usize {
        self.background.columns.len()
    }
}

/// An empty table with the aggregate's columns and one more.
fn extended<T: Aggregate>(background: &Table, name: &'static str) -> Table {
    Table::new(
        &background.device,
        background.columns.iter().map(|column| column.info).chain([PropertyInfo::of::<T>(name)]),
    )
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Collective: a grid without points. `background` must be the same on every rank.
    pub fn new(context: &Context, mesh: Mesh<D>, background: A) -> Result<Self> {
        Self::with_background(context, mesh, |table| {
            table.write_on_host(!0, &(0..1)).map(|()| store_on_host::<A>(table, 0, 0..1, [background]))
        })
    }

    /// Collective. `set` gets a table of one row.
    pub(crate) fn with_background(
        context: &Context,
        mesh: Mesh<D>,
        set: impl FnOnce(&mut Table) -> Result<()>,
    ) -> Result<Self> {
        const { assert!(A::IS_FLAT, "a grid cannot hold a `List` or `HostOnly`: a `BoundedList` will do") };
        const { assert!(A::PROPERTIES.len() < 64, "a sparse grid has at most 63 properties") };
        let context = &context.for_container::<A>("sparse grid");
        let field = super::zeros(context, A::PROPERTIES.iter().copied(), 1).and_then(|mut table| {
            set(&mut table).and_then(|()| table.read(Side::Device, !0)).and(mesh.check())?;
            SparseField::new(context, mesh, mesh.uniform(context.ranks()), table)
        });
        let operation = if context.ranks() > 1 { format!("`SparseGrid::new` of {mesh:?}") } else { String::new() };
        let mut field = Box::new(context.comm.share_fate(&operation, field)?);
        let background = field.background.read(Side::Host, !0).map(|()| {
            let mut bytes = Vec::new();
            crate::kernel::aggregate::to_bytes(&values_on_host::<A>(&field.background, 0).at(0), &mut bytes);
            crate::comm::Fingerprint::of(bytes)
        });
        context.comm.agree(&operation, background)?.check("the background of a sparse grid")?;
        field.reshape(Ok(Vec::new())).map(|()| Self { field, of: PhantomData })
    }

    /// The points that it may hold.
    pub fn mesh(&self) -> &Mesh<D> {
        &self.field.mesh
    }

    /// The number of blocks that this rank owns.
    pub fn local_blocks(&self) -> usize {
        self.field.shape.keys.len()
    }
}

impl<A, const D: usize> fmt::Debug for SparseGrid<A, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SparseGrid").field("mesh", &self.field.mesh).finish_non_exhaustive()
    }
}
