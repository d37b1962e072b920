//! Views of a dense grid, for kernels that run over something else and for other libraries.

use super::Grid;
use super::patch::Patch;
use crate::error::Result;
use crate::grid::extent::{Extent, ends, starts};
use crate::grid::strides::Strides;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::parallel::Reach;
use crate::storage::{Lent, View, Viewable};
use corpuscle_macros::{Data, helper};

/// One rank's points of a [`Grid`] on the device, which a kernel takes as `&GridView<T, D>` and may read anywhere.
/// [`Grid::to_kernel`] lends one. Its indices are those among the points of all ranks.
///
/// ```
/// use corpuscle::{All, Config, Domain, Grid, GridView, Mesh, Point, kernel};
///
/// #[kernel]
/// fn restrict(coarse: &mut f64, #[index] point: Point<1>, fine: &GridView<f64, 1>) {
///     let i = 2 * point.index[0];
///     *coarse = (fine.get([i - 1]) + 2.0 * fine.get([i]) + fine.get([i + 1])) / 4.0;
/// }
///
/// let context = Config::new().local()?;
/// let ring = Domain::periodic([0.0], [1.0]);
/// let mut fine = Grid::<f64, 1>::new(&context, Mesh::new(ring, [4]))?;
/// let mut coarse = Grid::new(&context, Mesh::new(ring, [2]))?;
/// fine.upload(All, &[4.0, 0.0, 0.0, 8.0])?;
/// coarse.for_each(restrict(&*fine.to_kernel(All)?))?;
/// assert_eq!(coarse.to_vec(All)?, [4.0, 2.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct GridView<T: Aggregate, const D: usize = 3> {
    rows: View<T>,
    strides: Strides<D>,
    /// The box of the points that are current.
    start: [i64; D],
    end: [i64; D],
}

impl<T: Aggregate, const D: usize> GridView<T, D> {
    fn new(rows: View<T>, patch: &Patch<D>, current: &Extent<D>) -> Self {
        Self { rows, strides: patch.strides, start: starts(current), end: ends(current) }
    }

    /// The memory as one run of rows, for [`Context::launch_cuda`](crate::Context::launch_cuda) or [`View::planes`].
    ///
    /// [`row`](Self::row) and [`strides`](Self::strides) say where each point is. The other rows are halo and padding,
    /// whose values mean nothing.
    pub fn rows(&self) -> &View<T> {
        &self.rows
    }

    /// The row of a point, or `None` unless the view [`contains`](Self::contains) it.
    pub fn row(&self, index: [i64; D]) -> Option<usize> {
        self.contains(index).then(|| self.strides.row(index))
    }

    /// The rows from one point to the next along each axis. For the first that is 1.
    pub fn strides(&self) -> [usize; D] {
        self.strides.steps.map(|step| step as usize)
    }
}

#[helper]
impl<T: Aggregate, const D: usize> GridView<T, D> {
    /// Whether the view has the point with this index.
    pub fn contains(&self, index: [i64; D]) -> bool {
        let mut is_inside = true;
        for axis in 0..D {
            is_inside &= self.start[axis] <= index[axis] && index[axis] < self.end[axis];
        }
        is_inside
    }

    /// Reads one point. It is a fault unless the view [`contains`](Self::contains) it.
    pub fn get(&self, index: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
        Reach::Rank.check(index, self.start, self.end);
        self.rows.get(self.strides.row(index))
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Makes these properties current on the device, in the halo too, and lends a view of this rank's points and their
    /// halo. [`GridView`] has an example.
    ///
    /// For a kernel over particles, call [`align_with`](Self::align_with) and then
    /// [`Particles::migrate`](crate::Particles::migrate) first, so that each is on the rank that has its points. A transfer
    /// such as [`deposit`](Self::deposit) has done both, as far as its scheme needs.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`ghost_get`](Self::ghost_get).
    #[doc(alias = "toKernel")]
    pub fn to_kernel<P: Properties<A>>(&mut self, _properties: P) -> Result<Lent<'_, GridView<P::Value, D>>> {
        let field = &mut *self.field;
        field.refresh_if_stale("`to_kernel`", P::MASK.into())?;
        let rows = field.table.lend_view::<A, P>()?;
        Ok(rows.map(|rows| GridView::new(rows, &field.patch, &field.patch.stored)))
    }

    /// Lends a view of this rank's own points for CUDA C++ or another library to write through, by [`GridView::rows`].
    /// The halo of these properties becomes stale. Unlike [`to_kernel`](Self::to_kernel), it needs no other rank.
    ///
    /// The addresses hold only while the view lasts, since a stencil or a transfer may move the points.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties.
    pub fn to_kernel_mut<P: Properties<A>>(&mut self, _properties: P) -> Result<Lent<'_, GridView<P::Value, D>>> {
        let field = &mut *self.field;
        let rows = field.table.lend_view_mut::<A, P>()?;
        Ok(rows.map(|rows| GridView::new(rows, &field.patch, &field.patch.own)))
    }
}
