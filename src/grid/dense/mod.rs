//! Grids that store every point.
//!
//! Each rank has one box of the points, with a halo around it, in one table. `patch` lays that out and `field` owns it.
//! `halo` keeps the halo current, with the help of `fetch`, `faces` and `boundary`. `launch` has the loops, and the other files
//! have the methods that users call.

mod boundary;
mod conditions;
mod faces;
mod fetch;
mod field;
mod halo;
mod host;
mod launch;
mod line;
mod loops;
mod manual_halo;
mod march;
mod patch;
mod stencil_loops;
mod view;

pub use conditions::Condition;
pub use faces::Face;
pub(crate) use faces::FaceRule;
pub(crate) use field::{Copies, Field};
pub(super) use launch::OwnPoints;
pub use view::GridView;

use super::agreement::name_of_creation;
use super::mesh::Mesh;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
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
pub struct Grid<A, const D: usize = 3> {
    pub(crate) field: Box<Field<D>>,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Returns a grid whose points are all [`Aggregate::zero`].
    ///
    /// Every later collective fails if the ranks bring different grids to it.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the ranks differ in the mesh, if its box has no finite volume, or if memory runs out. An axis
    /// needs 1 to 2³⁰ points, the halo is at most 1024 wide, and a rank stores fewer than 2³² points with its halo.
    pub fn new(context: &Context, mesh: Mesh<D>) -> Result<Self> {
        let context = context.for_container::<A>("grid");
        let field =
            mesh.check().and_then(|()| Field::new::<A>(&context, mesh, mesh.uniform_decomposition(context.ranks())));
        let field = context.comm.fail_together(&name_of_creation(&context, "Grid::new", &mesh), field)?;
        Ok(Self { field: Box::new(field), of: PhantomData })
    }

    /// Returns the mesh, which describes the points of all ranks.
    pub fn mesh(&self) -> &Mesh<D> {
        &self.field.mesh
    }

    /// Returns the indices of this rank's points along each axis. A rank may have none.
    ///
    /// They may change when the grid meets particles or another grid: see [`align_with`](Self::align_with).
    pub fn local_ranges(&self) -> [Range<i64>; D] {
        self.field.patch.own.clone()
    }
}

impl<A, const D: usize> fmt::Debug for Grid<A, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grid").field("mesh", &self.field.mesh).finish_non_exhaustive()
    }
}
