//! The checks that make a loop over pairs safe, and the sum over each particle's neighbours.

#![allow(unsafe_code)]

use super::mixed::{round_positions, step_for};
use super::skin::{Gate, Measurement};
use super::staged::{SPARE_SHARES, Staged};
use super::traversal::{Candidates, Pair, PairTest, Pairs, Partners, Visitor};
use super::tree::InTree;
use super::verlet::RawList;
use super::walk::{CellSearch, Unlisted};
use super::{Criterion, Pairing, Reach, SearchedSet, SlotData, TreeSearch, VerletList};
use crate::backend::{Device, InOrder, Work};
use crate::domain::Geometry;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{Every, PairReads, StaticMask as _};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::property::Properties;
use crate::kernel::raw::Rows;
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::{Part, PartRows};
use crate::storage::{ColumnMask, Replacement};
use corpuscle_macros::{Data, helper, kernel};
use std::marker::PhantomData;

/// A pair loop does enough for each particle that few make a task.
const GRAIN: usize = 128;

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
            // The staged loop needs a list, and cannot give a kernel its pair data.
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
}
