//! The points around one, as a kernel reads them.
//!
//! A read checks only that its offset is within the halo. That is enough, since a stencil is only ever centred on a
//! point whose whole halo is stored.

#![allow(unsafe_code)]

use super::blocks::{Blocks, SIDE_BITS, SIDE_MASK};
use super::folding::Fold;
use super::mesh::{AxisKind, Mesh};
use super::point::{MeshFrame, Point};
use super::strides::{Lookahead, ShortStrides, Strides};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{Every, Nothing};
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::supplied::Surroundings;
use crate::math::VecN;
use crate::storage::Viewable;
use corpuscle_macros::{Aggregate, Data, helper};

/// The points around one of a grid. `T` is what a kernel reads of them.
///
/// A kernel of [`Grid::stencil`](crate::Grid::stencil) takes it as `#[near] old: Stencil<T, D>`. The points have their
/// values from before the launch, also of the properties that the kernel writes.
///
/// An offset may be as large as the mesh's [`halo`](Mesh::halo) along every axis at once. A larger one is a fault on
/// every back end, wherever the point is.
///
/// ```
/// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
///
/// #[kernel]
/// fn differentiate(value: &mut f64, #[near] old: Stencil<f64, 1>) {
///     *value = (old.get([1]) - old.get([-1])) / (2.0 * old.spacing()[0]);
/// }
///
/// let mut ring = Grid::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [2.0]), [4]))?;
/// ring.upload(All, &[0.0, 1.0, 0.0, -1.0])?;
/// ring.stencil(All, differentiate())?;
/// assert_eq!(ring.to_vec(All)?, [2.0, 0.0, -2.0, 0.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct Stencil<T: Aggregate, const D: usize = 3> {
    rows: Rows<T>,
    /// Only a dense grid has these.
    strides: Strides<D>,
    short_strides: ShortStrides<D>,
    folds: [Fold; D],
    frame: MeshFrame<D>,
    halo: u64,
    is_open: [bool; D],
    /// The index of the centre.
    index: [i64; D],
    /// Each loop sets this to a constant, so that the code for the other kinds vanishes.
    lookup: Lookup,
    /// The steps along the last axis from the first point of a march to the centre.
    marched: i32,
    /// Only a sparse grid has this.
    directory: Directory<D>,
    /// The row of the centre.
    row: usize,
}

/// For the library's own loops. Under the other name, the macros would write them out for the CPU, with a copy of the
/// user's kernel in each round.
pub(super) type LibraryStencil<T, const D: usize> = Stencil<T, D>;

/// How a stencil finds the row at an offset.
#[derive(Aggregate, Clone, Copy)]
enum Lookup {
    /// By the strides of a dense grid, which a CPU can vectorise.
    Strided,
    /// By the strides, after the folds.
    Folded,
    /// In the directory of a sparse grid.
    Sparse,
}

impl<T: Aggregate, const D: usize> Clone for Stencil<T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Aggregate, const D: usize> Copy for Stencil<T, D> {}

#[helper]
impl<T: Aggregate, const D: usize> Surroundings for Stencil<T, D> {
    type Index = Point<D>;

    fn own_index(&self) -> Point<D> {
        self.point()
    }
}

/// A CPU vectorises only a loop that the check can leave, which takes one plain comparison. With that form, NVRTC 13.0
/// gives a wide stencil a third more registers, and the Dirac operator loses a tenth of its speed.
#[helper]
#[unsafe_cuda("return offset == 0 || -i64(halo) <= offset && offset <= i64(halo);")]
fn is_within(offset: i64, halo: u64) -> bool {
    offset.unsigned_abs() <= halo
}

/// How a stencil finds the rows of a sparse grid. Slot 0 has the background, and the rank's own blocks follow.
#[derive(Clone, Copy, Data)]
pub(super) struct Directory<const D: usize> {
    /// Whether each row holds a point.
    pub occupied: Raw<bool>,
    /// For each of the rank's own blocks, the slots of those that touch it, with the first axis fastest.
    pub slots_around: Raw<u32>,
}

#[helper]
impl<const D: usize> Directory<D> {
    /// The row at an offset from another.
    ///
    /// # Safety
    /// The row must be in one of the rank's own blocks, and the offset at most a block's side.
    unsafe fn row_at(&self, row: usize, offset: [i64; D]) -> usize {
        let row = row as u32;
        let mut row_in_block = 0;
        // Which of the blocks around has the point, as a number with a digit from 0 to 2 for each axis.
        let mut neighbor = 0;
        let mut neighbors = 1;
        let mut is_same_block = true;
        for axis in 0..D {
            let from_corner = (row >> (SIDE_BITS * axis) & SIDE_MASK) as i32 + offset[axis] as i32;
            let blocks_away = from_corner >> SIDE_BITS;
            row_in_block |= (from_corner as u32 & SIDE_MASK) << (SIDE_BITS * axis);
            neighbor += (blocks_away + 1) as u32 * neighbors;
            is_same_block &= blocks_away == 0;
            neighbors *= 3;
        }
        let own_slot = row >> Blocks::<D>::BITS;
        let slot = if is_same_block {
            own_slot
        } else {
            self.slots_around.get(((own_slot - 1) * neighbors + neighbor) as usize)
        };
        (slot << Blocks::<D>::BITS | row_in_block) as usize
    }
}

impl<T: Aggregate, const D: usize> Stencil<T, D> {
    /// About the numbers that a read gives, by which the macros decide how far a CPU's loops are written out. A loop
    /// seldom takes more than one item of an array from each point.
    #[doc(hidden)]
    pub const COST_OF_READ: u64 = T::PROPERTIES.len() as u64;

    /// # Safety
    /// The strides must be those of the rows, which nothing may write while the stencil is in use. Only what
    /// `centred_on` or `marched_from` returns may be read. The folds must take the halo to rows of the table.
    pub(super) unsafe fn dense(mesh: &Mesh<D>, rows: Rows<T>, strides: Strides<D>, folds: [Fold; D]) -> Self {
        Self { strides, short_strides: ShortStrides::new(strides), folds, ..Self::without_centre(mesh, rows) }
    }

    /// # Safety
    /// As for `dense`, but with a directory and `centred_in_block`. The halo must be at most a block wide.
    pub(super) unsafe fn sparse(mesh: &Mesh<D>, rows: Rows<T>, directory: Directory<D>) -> Self {
        Self { directory, ..Self::without_centre(mesh, rows) }
    }

    fn without_centre(mesh: &Mesh<D>, rows: Rows<T>) -> Self {
        Self {
            rows,
            strides: Strides::zero(),
            short_strides: ShortStrides::zero(),
            folds: [Fold::NONE; D],
            frame: mesh.frame(),
            halo: mesh.halo as u64,
            is_open: std::array::from_fn(|axis| mesh.axis_kind(axis) == AxisKind::Open),
            index: [0; D],
            lookup: Lookup::Strided,
            marched: 0,
            directory: Directory { occupied: Raw::null(), slots_around: Raw::null() },
            row: 0,
        }
    }
}

#[helper]
impl<T: Aggregate, const D: usize> Stencil<T, D> {
    /// # Safety
    /// The stencil must come from `dense`, and its rows must have the whole halo around this index.
    pub(super) unsafe fn centred_on(&self, index: [i64; D]) -> Self {
        let mut centred = *self;
        centred.index = index;
        centred.lookup = Lookup::Strided;
        centred.row = self.strides.row(index);
        centred
    }

    /// The stencil that is some steps along the last axis from the first point of a march. It reads through the folds.
    ///
    /// # Safety
    /// As for `centred_on`, for both points.
    pub(super) unsafe fn marched_from(&self, first: [i64; D], steps: u32) -> Self {
        let mut centred = *self;
        centred.index = first;
        centred.index[D - 1] += steps as i64;
        centred.lookup = Lookup::Folded;
        centred.marched = steps as i32;
        centred.row = self.short_strides.row(centred.index);
        centred
    }

    /// # Safety
    /// The stencil must come from `sparse`, and the row must be in one of the rank's own blocks.
    pub(super) unsafe fn centred_in_block(&self, index: [i64; D], row: usize) -> Self {
        let mut centred = *self;
        centred.index = index;
        centred.lookup = Lookup::Sparse;
        centred.row = row;
        centred
    }

    /// Has a GPU start to load a row that is ahead of the centre.
    ///
    /// # Safety
    /// `ahead` must be for the stencil's table.
    pub(super) unsafe fn prefetch(&self, ahead: Lookahead) {
        self.rows.prefetch::<Every, Nothing>(ahead.of(self.row));
    }

    /// The id of the centre.
    pub(super) fn id(&self) -> u64 {
        self.frame.id(self.index)
    }

    fn row_at(&self, offset: [i64; D]) -> usize {
        let halo = self.halo;
        for axis in 0..D {
            let along = offset[axis];
            assert!(is_within(along, halo), "the offset {along} along axis {axis} is beyond the halo of {halo}");
        }
        match self.lookup {
            Lookup::Strided => self.row + self.strides.distance(offset) as usize,
            Lookup::Folded => self.folded_row_at(offset),
            // SAFETY: the centre is in one of the rank's own blocks, and a sparse grid's halo is at most a block wide.
            Lookup::Sparse => unsafe { self.directory.row_at(self.row, offset) },
        }
    }

    fn folded_row_at(&self, offset: [i64; D]) -> usize {
        let mut row = self.short_strides.offset;
        for axis in 0..D {
            // All points of a march count from its first, so that the compiler sees which of their loads are the same.
            let marched = self.marched * (axis == D - 1) as i32;
            let index = self.folds[axis].step(self.index[axis] as i32 - marched, offset[axis] as i32 + marched);
            row += index as u32 * self.short_strides.steps[axis];
        }
        row as usize
    }

    /// Returns the point at this offset. Only the parts of it that the kernel uses are loaded.
    ///
    /// An offset beyond the halo is a fault.
    pub fn get(&self, offset: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
        // SAFETY: `row_at` stays within the halo, and the launch writes a second copy of whatever is read here.
        unsafe { T::item(&self.rows, self.row_at(offset)) }
    }

    /// Returns whether there is a point at this offset. There is none beyond an open axis, or where a
    /// [`SparseGrid`](crate::SparseGrid) has only its background.
    ///
    /// An offset beyond the halo is a fault.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[kernel]
    /// fn count_neighbors(count: &mut u32, #[near] around: Stencil<u32, 1>) {
    ///     *count = around.exists([-1]) as u32 + around.exists([1]) as u32;
    /// }
    ///
    /// let mut rod = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0], [1.0]), [4]))?;
    /// rod.stencil(All, count_neighbors())?;
    /// assert_eq!(rod.to_vec(All)?, [1, 2, 2, 1]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn exists(&self, offset: [i64; D]) -> bool {
        let row = self.row_at(offset);
        let mut is_inside = true;
        for axis in 0..D {
            // A negative index wraps around to a large one.
            is_inside &=
                !self.is_open[axis] | (((self.index[axis] + offset[axis]) as u64) < self.frame.shape[axis] as u64);
        }
        match self.lookup {
            Lookup::Strided | Lookup::Folded => is_inside,
            // SAFETY: `row_at` gives a row of the table, and no stencil changes which are occupied.
            Lookup::Sparse => unsafe { self.directory.occupied.get(row) },
        }
    }

    /// [`get`](Self::get) at an offset along one axis.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[kernel]
    /// fn laplacian(value: &mut f64, #[near] old: Stencil<f64, 2>) {
    ///     *value = -4.0 * old.get([0, 0]);
    ///     for axis in 0..2 {
    ///         *value += old.along(axis, -1) + old.along(axis, 1);
    ///     }
    /// }
    ///
    /// let mut plate = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0; 2], [3.0; 2]), [2, 2]))?;
    /// plate.upload(All, &[1.0, 0.0, 0.0, 0.0])?;
    /// plate.stencil(All, laplacian())?;
    /// assert_eq!(plate.to_vec(All)?, [-4.0, 1.0, 1.0, 0.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn along(&self, axis: usize, steps: i64) -> T::Item
    where
        T: Viewable,
    {
        let mut offset = [0; D];
        offset[axis] = steps;
        self.get(offset)
    }

    /// Returns where the kernel's own point is.
    pub fn point(&self) -> Point<D> {
        self.frame.point(self.index)
    }

    /// Returns the distance from one point to the next along each axis.
    pub fn spacing(&self) -> VecN<f64, D> {
        self.frame.spacing
    }
}
