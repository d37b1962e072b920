//! Sums and reductions over pairs, behind the checks that make them safe.

#![allow(unsafe_code)]

use super::mixed::{round_positions, step_for};
use super::shares::ShareMemory;
use super::sizes::Sizes;
use super::skin::{Gate, Measurement, SkinCheck};
use super::staged::{SPARE_SHARES, Staged};
use super::traversal::{Candidates, Keys, Pair, PairTest, Pairs, Partners, Visitor};
use super::tree::InTree;
use super::verlet::RawList;
use super::walk::{CellSearch, Unlisted};
use super::{CellList, Criterion, Pairing, Reach, SlotData, TreeSearch, VerletList};
use crate::backend::{Device, InOrder, Work};
use crate::domain::{Geometry, Region};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{Every, PairReads, StaticMask as _};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::property::Properties;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::{Part, PartRows, Split, Total};
use crate::storage::{Buffer, ColumnMask, Replacement, Table, View};
use corpuscle_macros::{Data, helper, kernel};
use std::marker::PhantomData;
use std::sync::Arc;

/// A pair loop does enough for each particle that few make a task.
const GRAIN: usize = 128;

/// The columns that say who is whose neighbour.
#[derive(Clone, Copy)]
pub(crate) struct KeyColumns {
    pub position: usize,
    /// The images are in the next column, and the reference positions in the one after.
    pub id: usize,
    /// Only if particles have their own cutoffs.
    pub cutoff: Option<usize>,
    /// Only if they are boxes.
    pub half_widths: Option<usize>,
}

impl KeyColumns {
    pub fn reference(self) -> usize {
        self.id + 2
    }

    /// Those that every pair loop reads of both particles.
    pub fn tested(self) -> ColumnMask {
        1 << self.position | self.sizes()
    }

    pub fn sizes(self) -> ColumnMask {
        self.cutoff.into_iter().chain(self.half_widths).fold(0, |mask, column| mask | 1 << column)
    }
}

/// What a set keeps for its pair loops, besides its cells.
pub(crate) struct LoopMemory {
    pub skin_check: SkinCheck,
    /// The positions in whole steps, for a kernel in mixed precision.
    steps: Buffer<u32>,
    /// Each particle's sum, for a kernel that follows in a pass of its own.
    pub(super) sums: Buffer<u8>,
    pub shares: ShareMemory,
    /// The particles by whether they are in this region, which no ghost is within reach of.
    split: Split,
    interior: Region,
}

#[kernel(index)]
fn is_outside(row: usize, coordinates: &View<[i64; 3]>, region: &Region) -> bool {
    !region.contains(coordinates.at(row))
}

impl LoopMemory {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            skin_check: SkinCheck::new(device),
            steps: Buffer::new(device),
            sums: Buffer::new(device),
            shares: ShareMemory::new(device),
            split: Split::new(device),
            interior: Region::EMPTY,
        }
    }

    /// Comes before the particles get a new order.
    pub fn forget_split(&mut self) {
        self.split.forget();
    }

    /// Splits so many particles into those of this interior and the border, unless they are. It does not wait.
    pub fn split_at(&mut self, interior: Region, cells: &CellList, rows: usize) -> Result<()> {
        if !self.split.is_made() || self.interior != interior {
            self.interior = interior;
            self.split.make(rows, is_outside(&cells.coordinates().view(), &interior))?;
        }
        Ok(())
    }

    /// Whether a split of so many particles has left any in the interior.
    pub fn has_interior(&self, rows: usize) -> Result<bool> {
        Ok(self.split.rows_of(Part::Interior, rows)?.calls > 0)
    }
}

/// A set of particles as a search sees it. What a loop reads must be current on the device, in the ghosts too.
pub(crate) struct SearchedSet<'a> {
    pub table: &'a mut Table,
    pub columns: KeyColumns,
    pub cells: &'a CellList,
    /// A table whose one column stands in for the positions, where those have been wrapped since the cells were made.
    pub unwrapped: Option<&'a Table>,
    pub memory: &'a mut LoopMemory,
}

impl SearchedSet<'_> {
    fn keys<R: Real, const D: usize>(&self) -> Keys<R, D> {
        assert!(self.cells.rows() <= self.table.capacity() && self.table.len() <= self.cells.rows());
        assert!(self.unwrapped.is_none_or(|table| self.cells.rows() <= table.capacity()));
        Keys {
            positions: self.unwrapped.map_or_else(|| self.table.raw(self.columns.position), |table| table.raw(0)),
            steps: self.memory.steps.raw(),
            sizes: Sizes::of(self.table, self.columns),
            ids: self.table.raw(self.columns.id),
        }
    }
}

/// The pairs of particles `A` and neighbours `B`, ready for a loop.
pub(crate) struct PairSearch<'a, A, B, R, const D: usize, const LISTED: bool, const PER_PARTICLE: bool> {
    /// The box that the cells were made in.
    pub geometry: Geometry,
    pub criterion: Criterion,
    pub own: SearchedSet<'a>,
    /// The neighbours' set, if it is another.
    pub others: Option<SearchedSet<'a>>,
    /// Without `LISTED` it is not used.
    pub list: &'a mut VerletList,
    /// It takes the place of the neighbours' cells, if they have none.
    pub tree: Option<&'a TreeSearch>,
    /// The data on the pairs, if the kernel takes any.
    pub pair_data: Option<&'a SlotData>,
    /// The length of the steps that the positions have been rounded to, if they have.
    pub step: f32,
    pub types: PhantomData<(A, B, R)>,
}

/// One launch of a sum.
#[derive(Clone, Copy)]
pub(crate) struct SumLaunch<'a> {
    pub replacement: &'a Replacement,
    pub part: Part,
    /// The launch does nothing unless this measurement finds the list within its skin.
    pub gate: Option<Measurement>,
    /// A launch that moves the particles notes here how far they get.
    pub gauge: Option<Measurement>,
}

/// The rows of a `SumLaunch`, as kernels see them.
#[derive(Data)]
pub(super) struct RowFilter {
    gate: Gate,
    rows: PartRows,
}

impl RowFilter {
    pub fn work(&self) -> Work {
        Work { count: self.rows.calls, grain: GRAIN }
    }
}

#[helper]
impl RowFilter {
    /// The row that a call is to work on, if any.
    pub unsafe fn row(&self, call: usize) -> Option<usize> {
        if self.gate.lets_pass(call) { self.rows.row(call) } else { None }
    }
}

/// Adds up what a particle's neighbours contribute.
#[derive(Data)]
pub(super) struct Adder<T: Reduce> {
    pub total: T,
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for Adder<K::Output>
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, particle: &A, pair: Pair<R, D>) {
        self.total = self.total.combine(partners.call_on(kernel, particle, pair));
    }
}

/// Adds up the pairs within one set that this particle answers for, so that all particles together have each pair once.
/// Where a neighbour need not have it in turn, it answers for all.
#[derive(Data)]
struct OnceAdder<T: Reduce> {
    total: T,
    ids: Raw<u64>,
    coordinates: Raw<[i64; 3]>,
    is_one_sided: bool,
}

#[helper]
impl<T: Reduce> OnceAdder<T> {
    /// Whether the particle comes first in its pair. Positions cannot decide: across a border they agree only to rounding.
    unsafe fn is_first(&self, row: usize, other: u32) -> bool {
        let id = self.ids.get(row);
        let other_id = self.ids.get(other as usize);
        if id != other_id {
            return id < other_id;
        }
        // It meets one of its own periodic images, which is the upper half of the coordinate.
        let [x, y, z] = self.coordinates.get(other as usize);
        let [x, y, z] = [x >> 32, y >> 32, z >> 32];
        assert!(x | y | z != 0, "two particles have the id {id}");
        z > 0 || z == 0 && (y > 0 || y == 0 && x > 0)
    }
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for OnceAdder<K::Output>
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, _particle: &A, pair: Pair<R, D>) {
        let is_first = self.is_one_sided || self.is_first(pair.row, pair.other);
        if is_first || pair.is_listed_once {
            let in_order = if is_first { pair } else { pair.reversed() };
            self.total = self.total.combine(partners.call(kernel, in_order));
        }
    }
}

#[kernel(index)]
pub(super) unsafe fn sum<
    K,
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    C: Candidates,
    const PER_PARTICLE: bool,
>(
    call: usize,
    kernel: &K,
    pairs: &Pairs<A, B, R, D, C, PER_PARTICLE>,
    sums: &Rows<K::Output>,
    filter: &RowFilter,
) where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    if let Some(row) = filter.row(call) {
        let mut adder = Adder { total: K::Output::identity() };
        pairs.visit(kernel, row, &mut adder);
        sums.store::<Every>(row, &adder.total);
    }
}

#[kernel(index)]
unsafe fn reduce_between<
    K,
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    C: Candidates,
    const PER_PARTICLE: bool,
>(
    row: usize,
    kernel: &K,
    pairs: &Pairs<A, B, R, D, C, PER_PARTICLE>,
) -> K::Output
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    let mut adder = Adder { total: K::Output::identity() };
    pairs.visit(kernel, row, &mut adder);
    adder.total
}

#[kernel(index)]
unsafe fn reduce_within<K, A: Aggregate, R: Real, const D: usize, C: Candidates, const PER_PARTICLE: bool>(
    row: usize,
    kernel: &K,
    pairs: &Pairs<A, A, R, D, C, PER_PARTICLE>,
    coordinates: Raw<[i64; 3]>,
) -> K::Output
where
    K: PairKernel<A, A, Separation = VecN<R, D>>,
{
    let is_one_sided = pairs.test.criterion.is_one_sided();
    let mut adder = OnceAdder { total: K::Output::identity(), ids: pairs.test.own.ids, coordinates, is_one_sided };
    pairs.visit(kernel, row, &mut adder);
    adder.total
}

/// Evaluates `$body` with `$pairs` from the list, or else from the tree or the cells. `LISTED` says which is compiled.
macro_rules! with_pairs {
    ($search:expr, |$pairs:ident| $body:expr) => {
        if const { LISTED } {
            let $pairs = $search.listed_pairs();
            $body
        } else if let Some($pairs) = $search.pairs_in_tree() {
            $body
        } else {
            let $pairs = $search.pairs_in_cells();
            $body
        }
    };
}

pub(super) use with_pairs;

impl<'a, A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'a, A, B, R, D, LISTED, PER_PARTICLE>
{
    pub(super) fn neighbors(&self) -> &SearchedSet<'a> {
        self.others.as_ref().unwrap_or(&self.own)
    }

    pub(super) fn device(&self) -> &Device {
        &self.own.table.device
    }

    pub(super) fn work(&self) -> Work {
        Work { count: self.own.table.len(), grain: GRAIN }
    }

    /// Comes before every loop of a pair kernel.
    pub(super) fn ready_for<K: PairKernel<A, B>>(&mut self) -> Result<()> {
        self.ready_part_for::<K>(Part::All)
    }

    /// The same for one part. The border comes after the interior, and adds only the ghosts to what that has readied.
    pub(super) fn ready_part_for<K: PairKernel<A, B>>(&mut self, part: Part) -> Result<()> {
        assert!(K::TAKES_PAIR_DATA == self.pair_data.is_some());
        if const { K::IS_MIXED } {
            let step = step_for::<R>(&self.geometry, self.criterion)?;
            self.step = step as f32;
            for set in std::iter::once(&mut self.own).chain(&mut self.others) {
                let positions = set.keys::<R, D>().positions;
                let rows = match part {
                    Part::All => 0..set.cells.rows(),
                    Part::Interior => 0..set.table.len(),
                    Part::Border => set.table.len()..set.cells.rows(),
                };
                set.memory.steps.reserve(4 * set.cells.rows())?;
                // SAFETY: `keys` has checked the rows.
                unsafe { round_positions(positions, rows, &self.geometry, step, &mut set.memory.steps) }?;
            }
        }
        Ok(())
    }

    /// Checks that the tables have every row that the cells name.
    fn pairs<C: Candidates>(&self, candidates: C) -> Pairs<A, B, R, D, C, PER_PARTICLE> {
        let own = &self.own;
        let others = self.neighbors();
        assert!(own.table.device.id == others.table.device.id);
        let Criterion { cutoff, nearest, .. } = self.criterion;
        Pairs {
            partners: Partners {
                own: own.table.rows(),
                others: others.table.rows(),
                own_ids: own.table.rows_from(own.columns.id),
                other_ids: others.table.rows_from(others.columns.id),
                pair_data: self.pair_data.map_or(PairSlots::null(), |data| data.slots_beside(self.list)),
            },
            test: PairTest {
                own: own.keys(),
                others: others.keys(),
                cutoff_squared: R::of(if nearest == 0 { cutoff * cutoff } else { f64::NAN }),
                criterion: self.criterion,
                step: self.step,
            },
            candidates,
        }
    }

    pub(super) fn listed_pairs(&self) -> Pairs<A, B, R, D, RawList, PER_PARTICLE> {
        assert!(self.list.device.id == self.device().id);
        assert!(self.list.fits(self.own.table.len(), self.neighbors().cells.rows()));
        assert!(self.others.is_none() || self.list.pairing() == Pairing::BetweenSets);
        self.pairs(self.list.raw())
    }

    pub(super) fn pairs_in_tree(&self) -> Option<Pairs<A, B, R, D, InTree, PER_PARTICLE>> {
        let search = self.tree?;
        assert!(search.tree.len() <= self.neighbors().cells.rows());
        Some(self.pairs(search.candidates(self.criterion, self.own.table.len())))
    }

    pub(super) fn pairs_in_cells(&self) -> Pairs<A, B, R, D, Unlisted, PER_PARTICLE> {
        let reach = Reach::new::<R>(&self.geometry, self.criterion.cutoff + self.criterion.skin);
        self.pairs(Unlisted {
            search: CellSearch::new(&self.geometry, self.neighbors().cells, reach),
            coordinates: self.own.cells.coordinates().raw(),
            is_one_set: self.others.is_none(),
        })
    }

    /// Comes last before a launch. The side queue forks before an interior, so that the border can run beside it.
    pub(super) fn filter(&mut self, launch: SumLaunch<'_>) -> Result<RowFilter> {
        let gate = self.own.memory.skin_check.gate(launch.gate, self.criterion.skin)?;
        let rows = self.own.memory.split.rows_of(launch.part, self.own.table.len())?;
        if launch.part == Part::Interior {
            self.device().fork()?;
        }
        Ok(RowFilter { gate, rows })
    }

    /// The columns of this set that the calls of a pair kernel read in other rows than their own.
    pub(super) fn read_of_other_rows<K: PairKernel<A, B>>(&self) -> ColumnMask {
        self.read_of_other_rows_with(PairReads::<K, A, B, 1>::bits())
    }

    /// The same for any kernel that reads these properties of its neighbours.
    pub(super) fn read_of_other_rows_with(&self, properties: u64) -> ColumnMask {
        let read_of_neighbors = ColumnMask::from(properties) | self.own.columns.tested();
        if self.others.is_some() { 0 } else { read_of_neighbors }
    }

    /// Writes to the properties `Q` of each particle the total of what the kernel returns for its neighbours.
    pub fn sum<K, Q>(&mut self, kernel: &Kernel<'_, K>, launch: SumLaunch<'_>) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        let sums = launch.replacement.rows_of::<A, Q>(self.own.table, Q::MASK.into(), self.read_of_other_rows::<K>());
        // SAFETY: the planes have the table's rows, and the replacement has put those that others read apart.
        unsafe { self.sum_into(kernel, sums, launch) }
    }

    /// A half list serves only all particles at once, and has no gate.
    ///
    /// # Safety
    /// `sums` must have a row for each particle, in planes that the loop does not read of other rows.
    pub(super) unsafe fn sum_into<K>(
        &mut self,
        kernel: &Kernel<'_, K>,
        sums: Rows<K::Output>,
        launch: SumLaunch<'_>,
    ) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.ready_part_for::<K>(launch.part)?;
        let filter = self.filter(launch)?;
        let work = filter.work();
        // SAFETY: the pairs have been checked. Each call writes its own row, of planes that no other reads.
        unsafe {
            // The stages know nothing of slots.
            if const { !LISTED || K::TAKES_PAIR_DATA } {
                return with_pairs!(self, |pairs| {
                    let sum = sum(&kernel.body, &pairs, &sums, &filter).labelled(kernel.label);
                    self.device().run_or_on_threads(work, sum, InOrder)
                });
            }
            let pairs = self.listed_pairs();
            let sum = sum(&kernel.body, &pairs, &sums, &filter).labelled(kernel.label);
            let Pairing::Half { rows_per_block } = self.list.pairing() else {
                return self.device().run_or_on_threads(work, sum, Staged::OverFullList);
            };
            assert!(launch.part == Part::All && launch.gate.is_none());
            if self.device().runs_in_lockstep() {
                return self.list.shares.sum(self.list.slots, work.count, kernel, &pairs, &sums);
            }
            let rows_per_block = rows_per_block as usize;
            let spares = work.count.div_ceil(rows_per_block) * SPARE_SHARES;
            let shares = self.list.shares.room_for_each_row::<K::Output>(work.count + spares)?;
            let blocks = Work { grain: rows_per_block, ..work };
            self.device().run_or_on_threads(blocks, sum, Staged::OverHalfList { shares, rows_per_block })
        }
    }

    /// This rank's part of a reduction over every pair of a particle and one of the other set.
    pub fn reduce_between<K>(&mut self, kernel: &Kernel<'_, K>, total: &mut Total) -> Result<K::Output>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.ready_for::<K>()?;
        // SAFETY: the pairs have been checked, and nothing is written.
        with_pairs!(self, |pairs| total
            .run(self.work(), unsafe { reduce_between(&kernel.body, &pairs) }.labelled(kernel.label)))
    }
}

impl<A: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'_, A, A, R, D, LISTED, PER_PARTICLE>
{
    /// This rank's part of a reduction over every pair within the set, each once and with the lower id first.
    pub fn reduce_within<K>(&mut self, kernel: &Kernel<'_, K>, total: &mut Total) -> Result<K::Output>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
    {
        assert!(self.others.is_none());
        self.ready_for::<K>()?;
        let coordinates = self.own.cells.coordinates().raw();
        with_pairs!(self, |pairs| {
            // SAFETY: the pairs have been checked, each of their rows has a coordinate, and nothing is written.
            let reduce = unsafe { reduce_within(&kernel.body, &pairs, coordinates) };
            total.run(self.work(), reduce.labelled(kernel.label))
        })
    }
}
