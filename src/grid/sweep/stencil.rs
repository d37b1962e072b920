//! The points around one, as a kernel reads them.

use super::sparse::Directory;
use crate::grid::mesh::Frame;
use crate::grid::{Field, Mesh, Point, Strides};
use crate::kernel::raw::{Raw, Rows, is_on_gpu};
use crate::{Aggregate, VecN, Viewable, helper};
use corpuscle_macros::Data;

/// The points around one of a grid, which a kernel takes as `#[near] old: Stencil<T, D>`. `T` is what it reads of them.
///
/// They have their values from before the launch, also of the properties that it writes.
#[derive(Data)]
pub struct Stencil<T: Aggregate, const D: usize> {
    pub(super) rows: Rows<T>,
    strides: Strides<D>,
    frame: Frame<D>,
    halo: u64,
    open: [bool; D],
    index: [i64; D],
    /// Each loop sets this to a constant, so that the other kind's code vanishes.
    is_sparse: bool,
    directory: Directory<D>,
    pub(super) row: usize,
}

impl<T: Aggregate, const D: usize> Clone for Stencil<T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Aggregate, const D: usize> Copy for Stencil<T, D> {}

impl<T: Aggregate, const D: usize> Stencil<T, D> {
    /// # Safety
    /// The rows and the directory must be those of one grid. It may be moved only to the rank's own
    /// points, by `in_block`.
    pub(super) unsafe fn sparse(mesh: &Mesh<D>, directory: Directory<D>, rows: Rows<T>) -> Self {
        let (frame, open) = (mesh.frame(), std::array::from_fn(|axis| mesh.margin(axis) == 2));
        Self {
            rows,
            strides: Strides::zero(),
            frame,
            halo: mesh.halo as u64,
            open,
            index: [0; D],
            is_sparse: true,
            directory,
            row: 0,
        }
    }

    /// # Safety
    /// The same for a dense grid, and `at`.
    pub(super) unsafe fn of(field: &Field<D>, rows: Rows<T>) -> Self {
        // SAFETY: `at` leaves the directory unused.
        let rest = unsafe { Self::sparse(&field.mesh, Directory { occupied: Raw::null(), around: Raw::null() }, rows) };
        Self { strides: field.block.strides, ..rest }
    }
}

#[helper]
impl<T: Aggregate, const D: usize> Stencil<T, D> {
    pub(super) unsafe fn at(&self, index: [i64; D]) -> Self {
        let mut moved = *self;
        moved.index = index;
        moved.is_sparse = false;
        moved.row = self.strides.row(index);
        moved
    }

    pub(super) unsafe fn in_block(&self, index: [i64; D], row: usize) -> Self {
        let mut moved = *self;
        moved.index = index;
        moved.is_sparse = true;
        moved.row = row;
        moved
    }

    fn row_at(&self, offset: [i64; D]) -> usize {
        for axis in 0..D {
            // A CPU vectorises only a loop that the check can leave, which takes one plain comparison. With that form,
            // NVRTC 13.0 gives a wide stencil a third more registers, and the Dirac operator loses a tenth of its speed.
            let (along, halo) = (offset[axis], self.halo as i64);
            let is_near = if is_on_gpu() {
                along == 0 || -halo <= along && along <= halo
            } else {
                along.abs() as u64 <= self.halo
            };
            assert!(is_near, "the offset {along} along axis {axis} is beyond the halo of {halo}");
        }
        if self.is_sparse {
            // SAFETY: the row is one of the rank's own, and a sparse grid's halo is at most a block wide.
            unsafe { self.directory.row_at(self.row, offset) }
        } else {
            self.row + self.strides.distance(offset) as usize
        }
    }

    pub(in crate::grid) fn id(&self) -> u64 {
        self.frame.id(self.index)
    }

    /// The point at this offset, of which only the parts that the kernel uses are loaded. An offset beyond the halo is a
    /// fault.
    pub fn get(&self, offset: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
        // SAFETY: `row_at` stays within the halo, and the launch writes a second copy of whatever is read here.
        unsafe { T::item(&self.rows, self.row_at(offset)) }
    }

    /// Whether there is a point at this offset. There is none beyond an open axis, or where a
    /// [`SparseGrid`](crate::SparseGrid) has only its background.
    pub fn exists(&self, offset: [i64; D]) -> bool {
        let (row, mut is_inside) = (self.row_at(offset), true);
        for axis in 0..D {
            is_inside &=
                !self.open[axis] | (((self.index[axis] + offset[axis]) as u64) < self.frame.shape[axis] as u64);
        }
        // SAFETY: `row_at` gives a row of the table, and no stencil changes which are occupied.
        if self.is_sparse { unsafe { self.directory.occupied.get(row) } } else { is_inside }
    }

    /// [`get`](Self::get) at an offset along one axis.
    pub fn along(&self, axis: usize, steps: i64) -> T::Item
    where
        T: Viewable,
    {
        let mut offset = [0; D];
        offset[axis] = steps;
        self.get(offset)
    }

    /// The kernel's own point.
    pub fn point(&self) -> Point<D> {
        self.frame.point(self.index)
    }

    /// The distance from one point to the next along each axis.
    pub fn spacing(&self) -> VecN<f64, D> {
        self.frame.spacing
    }
}
