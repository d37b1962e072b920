//! Kernels that read the points around their own.

use super::block::{Extent, Strides, shell};
use super::mesh::Frame;
use super::sparse::Directory;
use super::{Field, Grid, Mesh, Point, sweep};
use crate::error::require;
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::kernel::raw::{Raw, Rows};
use crate::routing::Held;
use crate::storage::Mask;
use crate::{Aggregate, All, ElementKernel, Kernel, Properties, Reduce, Result, VecN, Viewable, helper, kernel};
use corpuscle_macros::Data;

/// The points around one of a grid, which a kernel takes as `#[near] old: Stencil<T, D>`. `T` is what it reads of them.
///
/// They have their values from before the launch, also of the properties that it writes.
#[derive(Data)]
pub struct Stencil<T: Aggregate, const D: usize> {
    rows: Rows<T>,
    strides: Strides<D>,
    frame: Frame<D>,
    halo: u64,
    open: [bool; D],
    index: [i64; D],
    /// Each loop sets this to a constant, so that the other kind's code vanishes.
    is_sparse: bool,
    directory: Directory<D>,
    row: usize,
}

impl<T: Aggregate, const D: usize> Clone for Stencil<T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Aggregate, const D: usize> Copy for Stencil<T, D> {}

impl<T: Aggregate, const D: usize> Stencil<T, D> {
    /// # Safety
    /// The rows and the directory must be those of one grid, with a current halo. It may be moved only to the rank's own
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
            // One plain comparison is what the compiler can take out of a loop, which it must to vectorise that.
            let (along, halo) = (offset[axis], self.halo);
            assert!(along.abs() as u64 <= halo, "the offset {along} along axis {axis} is beyond the halo of {halo}");
        }
        if self.is_sparse {
            unsafe { self.directory.row_at(self.row, offset) }
        } else {
            self.row + self.strides.distance(offset) as usize
        }
    }

    pub(super) fn id(&self) -> u64 {
        self.frame.id(self.index)
    }

    /// The point at this offset, of which only the parts that the kernel uses are loaded. An offset beyond the halo is a
    /// fault.
    pub fn get(&self, offset: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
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

#[kernel(index)]
unsafe fn each_stencil<K: ElementKernel<Stencil<T, D>>, T: Aggregate, const D: usize>(
    index: [i64; D],
    body: &K,
    rows: &[Rows<K::Element>; 2],
    strides: &Strides<D>,
    around: &Stencil<T, D>,
    ahead: (u32, u32),
) -> K::Output {
    let (row, around) = (strides.row(index), around.at(index));
    // A GPU thread would wait for memory once for each property. Large points have enough loads in flight without this.
    if const { T::BYTES <= 64 } {
        around.rows.prefetch((around.row as u32 + ahead.0).min(ahead.1) as usize);
    }
    let mut element = rows[0].load::<Reads<K, Stencil<T, D>>>(row);
    let output = body.call(&mut element, around, around.id());
    rows[1].stream::<Writes<K, Stencil<T, D>>>(row, &element);
    output
}

impl<const D: usize> Field<D> {
    /// The points that need no halo from a message or a boundary's kernel.
    fn interior(&self) -> Extent<D> {
        std::array::from_fn(|axis| {
            let (own, halo) = (&self.block.own[axis], self.mesh.halo as i64);
            let is_local = *own == (0..self.mesh.shape[axis] as i64) && self.boundaries[axis].rule.is_none();
            if is_local {
                own.clone()
            } else {
                (own.start + halo).min(own.end)..(own.end - halo).max((own.start + halo).min(own.end))
            }
        })
    }

    /// Collective. The field must hold the kernel's elements, and the source `B`s.
    fn stencil<K, B: Aggregate, P: Properties<B>>(
        &mut self,
        mut source: Option<&mut Self>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>>,
    {
        const OPERATION: &str = "`stencil`";
        let (context, around) = (self.context.clone(), Mask::from(P::MASK));
        let (reads, writes) =
            (Reads::<K, Stencil<P::Value, D>>::bits() as Mask, Writes::<K, Stencil<P::Value, D>>::bits().into());
        let shared = if source.is_some() { 0 } else { around };
        let replacement = self.table.begin_replacing(reads | shared, writes, shared);
        let ready = replacement.as_ref().map(drop).map_err(Clone::clone);
        let from = source.as_deref_mut().unwrap_or(self);
        let stale = from.agree_on_halo(OPERATION, around, ready)?;
        let (replacement, under_way) = (replacement?, from.start_halo(&context, stale)?);
        let mut total = std::mem::replace(&mut self.total, crate::parallel::Total::new(&context.device));
        let (from, own) = (source.as_deref().unwrap_or(self), &self.block.own);
        let rows = [self.table.rows(), replacement.rows_of::<K::Element, All>(&self.table)];
        // SAFETY: both fields have the same own points, and each part's halo is current when it runs. Each call writes its
        // own row, of planes that no other reads.
        let (stencil, strides) = (unsafe { Stencil::of(from, from.table.rows_of::<B, P>()) }, &self.block.strides);
        // The prefetch stays this many rows in front of the farthest that the stencil reaches.
        let lead = 16_384 + from.mesh.halo as i64 * from.block.strides.steps[D - 1];
        let ahead = (lead as u32, from.block.rows.saturating_sub(1) as u32);
        // SAFETY: as above.
        let each = unsafe { each_stencil(&kernel.body, &rows, strides, &stencil, ahead) }.labelled(kernel.label);
        let local = if under_way.has_messages() && !total.is_exact::<K::Output>() {
            let (interior, run) = (from.interior(), |extent| sweep::run(&context.device, None, &extent, &each));
            let first = run(interior.clone());
            under_way
                .finish(from)
                .and(first)
                .and_then(|first| shell(own, &interior).try_fold(first, |all, slab| Ok(all.combine(run(slab)?))))
        } else {
            under_way.finish(from).and_then(|()| sweep::run(&context.device, Some(&mut total), own, &each))
        };
        self.total = total;
        self.held.mark(&self.table, replacement.contested, |_| Held::Nothing);
        let local = self.table.end_replacing(replacement, local);
        if K::Output::BYTES == 0 { local } else { self.total.finish(&context.comm, OPERATION, local) }
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Collective: runs a kernel on each point, with a [`Stencil`] over these properties, and combines what it returns over
    /// all ranks.
    ///
    /// It refreshes their halos if they are stale, and works on the interior while the messages are under way. A property
    /// that is both read and written gets a second copy, and the two take turns.
    pub fn stencil<P: Properties<A>, K>(&mut self, _read: P, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        self.field.stencil::<K, A, P>(None, kernel)
    }

    /// Collective: [`stencil`](Self::stencil) over the properties of another grid with the same points.
    pub fn stencil_with<B: Aggregate, P: Properties<B>, K>(
        &mut self,
        source: &mut Grid<B, D>,
        _read: P,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: ElementKernel<Stencil<P::Value, D>, Element = A>,
    {
        let (own, theirs) = (&mut *self.field, &mut *source.field);
        theirs.table.check_device(&own.context.device, "the other grid")?;
        let have_same_points = own.mesh.halo(0) == theirs.mesh.halo(0);
        require!(have_same_points, "the two grids have different points: {:?} and {:?}", own.mesh, theirs.mesh);
        let (mut first, mut second) = (own.decomposition.clone(), theirs.decomposition.clone());
        first.align(&mut second);
        own.redistribute(first).and_then(|()| theirs.redistribute(second))?;
        own.stencil::<K, B, P>(Some(theirs), kernel)
    }
}
