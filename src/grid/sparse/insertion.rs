//! New points of a sparse grid: throughout a box, or wherever a kernel says.
//!
//! Both run the user's kernel twice: first to find how much room is needed, and then to write the points.

use super::SparseGrid;
use super::cover::Cover;
use super::field::SparseField;
use crate::comm::Fingerprint;
use crate::error::Result;
use crate::grid::blocks::Blocks;
use crate::grid::extent::overlap;
use crate::grid::point::Point;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::All;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::parallel::{Merge, Selection};
use crate::particles::Keep;
use crate::storage::{Distinct, Table, View};
use corpuscle_macros::kernel;
use std::ops::Range;

/// An id that no grid has.
const OUTSIDE: u64 = u64::MAX;

/// Whether a kernel of `fill` would keep any point of a block that has only the background.
#[kernel(index)]
fn gains_points<K: ElementKernel<Point<D>, Output: Keep>, const D: usize>(
    block: usize,
    body: &K,
    cover: &Cover<D>,
    blocks: &Blocks<D>,
    background: &View<K::Element>,
) -> bool {
    let corner = cover.corner(block);
    for row in 0..Blocks::<D>::POINTS {
        let index = Blocks::<D>::index(corner, row);
        let mut element = background.at(0);
        if cover.contains(index) && body.call(&mut element, blocks.frame.point(index), blocks.frame.id(index)).is_kept()
        {
            return true;
        }
    }
    false
}

#[kernel(index)]
fn is_inserted<K: IndexKernel<Output = (bool, [i64; D], A)>, A: Aggregate, const D: usize>(
    k: usize,
    body: &K,
    first_call: usize,
    blocks: &Blocks<D>,
) -> bool {
    let (is_wanted, index, _) = body.call(first_call + k);
    for axis in 0..D {
        let along = index[axis];
        let len = blocks.frame.shape[axis];
        assert!(
            !is_wanted || 0 <= along && along < len,
            "index {along} is out of bounds for length {len} along axis {axis}"
        );
    }
    is_wanted
}

/// Returns the value and the id of an entry.
#[kernel(index)]
fn inserted<K: IndexKernel<Output = (bool, [i64; D], A)>, A: Aggregate, const D: usize>(
    entry: usize,
    test: &is_inserted<K, A, D>,
    wanted: &View<u32>,
) -> (A, u64) {
    let (_, index, value) = test.body.call(test.first_call + wanted.at(entry) as usize);
    // A kernel that uses an `Atomic` may give another index than the one that was checked.
    let id = if test.blocks.frame.contains(index) { test.blocks.frame.id(index) } else { OUTSIDE };
    (value, id)
}

impl<const D: usize> SparseField<D> {
    /// The keys of the blocks in which a kernel of `fill` makes a point of the background.
    fn keys_to_fill<K>(&self, cover: &Cover<D>, kernel: &Kernel<'_, K>) -> Result<Vec<u64>>
    where
        K: ElementKernel<Point<D>, Output: Keep>,
    {
        let device = &self.context.device;
        let background = self.background.view_of::<K::Element, All>();
        let test = gains_points(&kernel.body, cover, &self.blocks, &background).labelled(kernel.label);
        let mut gaining = Distinct::new(device);
        Selection::new(device).select(cover.blocks(), test, &mut gaining)?;
        let corners = gaining.download()?.into_iter().map(|block| cover.corner(block as usize));
        Ok(corners.map(|corner| self.blocks.key(corner)).collect())
    }

    /// The entries that a kernel of `insert` gives for these calls.
    fn entries_from<K, A: Aggregate>(&self, calls: Range<usize>, kernel: Kernel<'_, K>) -> Result<Table>
    where
        K: IndexKernel<Output = (bool, [i64; D], A)>,
    {
        let device = &self.context.device;
        let test = || is_inserted(&kernel.body, calls.start, &self.blocks).labelled(kernel.label);
        let mut wanted = Distinct::new(device);
        let count = Selection::new(device).select(calls.len(), test(), &mut wanted)?;
        let mut entries = self.no_entries();
        entries.set_capacity(count)?;
        entries.fill_past_end(count, inserted(&test().body, &wanted.view()).labelled(kernel.label))?;
        device.wait()?;
        entries.adopt_rows(count);
        Ok(entries)
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Runs a kernel on every index of a box, with the point that is there or else the background. The result becomes
    /// the point, unless the kernel returns false. Returns the number of new points on all ranks.
    ///
    /// The kernel may run twice for an index, and then gets the background the first time.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Domain, Mesh, Point, SparseGrid, kernel};
    ///
    /// #[kernel]
    /// fn diagonal(value: &mut f64, #[index] point: Point<2>) -> bool {
    ///     *value = 1.0;
    ///     point.index[0] == point.index[1]
    /// }
    ///
    /// let mesh = Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [1000; 2]);
    /// let mut grid = SparseGrid::new(&Config::new().local()?, mesh, 0.0)?;
    /// assert_eq!(grid.fill([0..20, 0..20], diagonal())?, 20);
    /// assert_eq!(grid.fill([10..30, 10..30], diagonal())?, 10);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a range reaches outside the grid, if the ranks differ in the box, if the kernel faults, or if memory
    /// runs out.
    pub fn fill<K>(&mut self, ranges: [Range<i64>; D], kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Point<D>, Element = A, Output: Keep>,
    {
        const OPERATION: &str = "`fill`";
        let field = &mut *self.field;
        let own_box = field.mesh.check_ranges(&ranges).map(|()| Fingerprint::of(&ranges));
        field.context.comm.all_reduce(OPERATION, own_box)?.check("the box of `fill`")?;

        let own = Blocks::points_owned_in(&field.mesh, &field.decomposition.region(field.context.rank()));
        let cover = Cover::of(&overlap(&ranges, &own));
        field.add_blocks(field.keys_to_fill(&cover, &kernel))?;
        let store = &mut field.store;
        let added = store.table.launch(!0, !0, 0..store.table.len(), |table| store.slots.fill(table, &cover, kernel));
        field.context.comm.all_reduce(OPERATION, added)
    }

    /// Calls an index kernel for each of this rank's `calls`. It returns whether to insert a point, its index, which
    /// may be anywhere in the grid, and its value. It may run twice for a call. [`SparseGrid`] has an example.
    ///
    /// Values for one index merge by the rule: the point that is there, and then those of each rank in turn, call by
    /// call. So ranks that share out one range in order get the bits that a single rank would.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if an index is outside the grid, if the ranks differ in the rule, if the kernel faults, or if memory
    /// runs out.
    pub fn insert<K>(&mut self, rule: Merge, calls: Range<usize>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Output = (bool, [i64; D], A)>,
    {
        let entries = self.field.entries_from(calls, kernel);
        self.field.absorb(rule, entries)
    }
}
