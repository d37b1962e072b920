//! Grids that store only the blocks in use.
//!
//! `store` has a rank's blocks in one table, and `field` owns that. Whenever a rank gains or loses a block, all ranks
//! plan their `halo` and lay out their stores anew. Points travel between ranks and to files as `entries`. `launch` has
//! the loops, and the other files have the methods that users call.

mod balance;
mod cover;
mod entries;
mod field;
mod halo;
mod insertion;
mod keys;
mod launch;
mod loops;
mod resolution;
mod store;
mod window;

use super::agreement::name_of_creation;
use super::columns::{set_only_row, table_of_zeros};
use super::mesh::Mesh;
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, to_bytes};
use crate::storage::{Table, values_on_host};
pub(super) use field::SparseField;
use std::fmt;
use std::marker::PhantomData;

/// A grid of `A` that holds only some of its points, in blocks of 8 along each axis.
///
/// Memory and time follow the blocks that have any points, which are shared out among the ranks and stored on their
/// devices. Its kernels are those of a [`Grid`](crate::Grid). A [`Stencil`](crate::Stencil) reads the background where
/// there is no point, and reaches at most 8 points far.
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
pub struct SparseGrid<A, const D: usize = 3> {
    pub(crate) field: Box<SparseField<D>>,
    of: PhantomData<fn() -> A>,
}

fn fingerprint_of_background<A: Aggregate>(background: &mut Table) -> Result<Fingerprint> {
    background.read(Side::Host, !0)?;
    let mut bytes = Vec::new();
    to_bytes(&values_on_host::<A>(background, 0).at(0), &mut bytes);
    Ok(Fingerprint::of(bytes))
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Returns a grid without points. `background` is what a stencil reads where there is none.
    ///
    /// Every later collective fails if the ranks bring different grids to it.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the ranks differ in the mesh or the background, if the box has no finite volume, or if the halo
    /// is wider than 8. An axis needs 1 to 2³⁰ points, and the mesh has fewer than 10¹⁸.
    pub fn new(context: &Context, mesh: Mesh<D>, background: A) -> Result<Self> {
        Self::with_background(context, mesh, |table| set_only_row(table, background))
    }

    /// `set_background` gets a table of one row, which it must leave current on the device.
    ///
    /// Collective.
    pub(crate) fn with_background(
        context: &Context,
        mesh: Mesh<D>,
        set_background: impl FnOnce(&mut Table) -> Result<()>,
    ) -> Result<Self> {
        const { assert!(A::IS_FLAT, "a grid cannot hold a `List` or `HostOnly`: a `BoundedList` will do") };
        const { assert!(A::PROPERTIES.len() < 64, "a sparse grid has at most 63 properties") };
        let context = context.for_container::<A>("sparse grid");
        let field = table_of_zeros(&context.device, A::PROPERTIES.iter().copied(), 1).and_then(|mut background| {
            set_background(&mut background)?;
            mesh.check()?;
            SparseField::new(&context, mesh, mesh.uniform_decomposition(context.ranks()), background)
        });
        let operation = name_of_creation(&context, "SparseGrid::new", &mesh);
        let mut field = Box::new(context.comm.fail_together(&operation, field)?);
        let backgrounds = context.comm.all_reduce(&operation, fingerprint_of_background::<A>(&mut field.background))?;
        backgrounds.check("the background of a sparse grid")?;
        field.set_blocks(Ok(Vec::new()))?;
        Ok(Self { field, of: PhantomData })
    }

    /// Returns the mesh, which describes the points that the grid may hold.
    pub fn mesh(&self) -> &Mesh<D> {
        &self.field.mesh
    }

    /// Returns the number of blocks that this rank owns. [`retain`](Self::retain) has an example.
    pub fn local_blocks(&self) -> usize {
        self.field.store.keys.len()
    }
}

impl<A, const D: usize> fmt::Debug for SparseGrid<A, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SparseGrid").field("mesh", &self.field.mesh).finish_non_exhaustive()
    }
}
