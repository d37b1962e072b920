//! A plain loop over each particle's neighbours, which the user's kernel drives.

#![allow(unsafe_code)]

use super::PairSearch;
use super::loops::{RowFilter, SumLaunch};
use super::traversal::{Candidates, PairTest, Partners};
use super::verlet::RawList;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes};
use crate::kernel::pair_slot::{PairSlot, PairSlots};
use crate::kernel::property::{All, Properties};
use crate::kernel::raw::Rows;
use crate::kernel::supplied::{IdAndImage, Surroundings};
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Real, VecN};
use crate::parallel::Total;
use crate::storage::{ColumnMask, Replacement, Viewable};
use corpuscle_macros::{Data, helper, kernel};

const NOBODY: u32 = u32::MAX;

/// A cursor over a particle's neighbours. `T` is what it reads of them.
///
/// A kernel of [`Particles::for_each_near`](crate::Particles::for_each_near) takes it as `#[near] mut near: Near<T>`. It
/// starts before the first neighbour. A copy goes on from the same place, which serves for terms of three bodies.
///
/// A kernel that needs only separations and ids takes a plain `Near`, and its launch names the properties `()`.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Near, Neighbors, Particles, Vec3, kernel};
///
/// #[derive(Aggregate)]
/// struct Bird { #[position] x: Vec3, rank: u32, highest_nearby: u32 }
///
/// #[kernel]
/// fn look_around(bird: &mut Bird, #[near] mut near: Near<u32>) {
///     bird.highest_nearby = 0;
///     while near.advance() {
///         bird.highest_nearby = bird.highest_nearby.max(near.get());
///     }
/// }
///
/// let mut birds = Particles::new(&Config::new().local()?, Domain::open([0.0; 3], [9.0; 3]))?;
/// birds.push(Bird { x: Vec3::new(1.0, 1.0, 1.0), rank: 7, highest_nearby: 0 })?;
/// birds.push(Bird { x: Vec3::new(1.5, 1.0, 1.0), rank: 2, highest_nearby: 0 })?;
/// birds.for_each_near(&mut Neighbors::within(1.0), Bird::RANK, look_around())?;
/// assert!(birds.entries()?.all(|entry| entry.particle.rank + entry.particle.highest_nearby == 9));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct Near<T: Aggregate = (), R: Real = f64, const D: usize = 3> {
    properties: Rows<T>,
    test: PairTest<R, D>,
    list: RawList,
    pair_data: PairSlots,
    row: usize,
    position: VecN<R, D>,
    first_quad: usize,
    /// The particle's entries that have been passed, and all of them.
    passed: usize,
    entries: usize,
    /// It is `NOBODY` while there is no neighbour.
    other: u32,
    separation: VecN<R, D>,
}

impl<T: Aggregate, R: Real, const D: usize> Clone for Near<T, R, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Aggregate, R: Real, const D: usize> Copy for Near<T, R, D> {}

#[helper]
impl<T: Aggregate, R: Real, const D: usize> Near<T, R, D> {
    pub(super) unsafe fn start(
        properties: Rows<T>,
        test: PairTest<R, D>,
        list: RawList,
        pair_data: PairSlots,
        row: usize,
    ) -> Self {
        let position = test.own.positions.get(row);
        let first_quad = list.first_quad(row);
        let entries = list.counts.get(row) as usize;
        let separation = VecN::<R, D>::ZERO;
        Self {
            properties,
            test,
            list,
            pair_data,
            row,
            position,
            first_quad,
            passed: 0,
            entries,
            other: NOBODY,
            separation,
        }
    }

    /// Moves to the next neighbour, and returns whether there is one.
    pub fn advance(&mut self) -> bool {
        let positions = self.test.others.positions;
        // SAFETY: only `each_near` hands out a `Near`, for a row of pairs that have been checked.
        unsafe {
            // NVRTC 13.0 merges this loop with the user's, so that calls in step stay at one entry. With a 32-bit counter,
            // or if a miss is stored too, it nests them. Each call then waits for the others' finds, at twice the time.
            while self.passed < self.entries {
                let other = self.list.entries.get(self.list.slot(self.first_quad, self.passed));
                let separation = self.position - positions.get(other as usize);
                self.passed += 1;
                if self.test.is_near(self.test.has_sizes(), false, self.row, other, separation) {
                    self.separation = separation;
                    self.other = other;
                    return true;
                }
            }
        }
        self.other = NOBODY;
        false
    }

    /// Does an `advance` over a list whose entries are all neighbours.
    pub(super) fn take_next_entry(&mut self) -> bool {
        if self.passed == self.entries {
            self.other = NOBODY;
            return false;
        }
        // SAFETY: as in `advance`.
        unsafe {
            self.other = self.list.entries.get(self.list.slot(self.first_quad, self.passed));
            self.separation = self.position - self.test.others.positions.get(self.other as usize);
        }
        self.passed += 1;
        true
    }

    /// What `RawList::place_of_share` gives for the neighbour's entry.
    pub(super) fn place_of_share(&self) -> usize {
        self.index();
        self.list.place_of_share(self.row, self.first_quad, self.passed - 1)
    }

    pub(super) fn pair_slot(&self) -> PairSlot {
        let other = self.index() as u32;
        self.pair_data.at(self.list.slot(self.first_quad, self.passed - 1), other)
    }

    /// Drops the data of the pairs that have ended.
    unsafe fn end_pairs(&self) {
        let mut cursor = self.list.start(self.row);
        while self.list.has_more(&cursor) {
            let batch = self.list.next(&mut cursor);
            for k in 0..4 {
                let other = batch.rows[k];
                let separation = self.position - self.test.others.positions.get(other as usize);
                let is_near = self.test.is_near(self.test.has_sizes(), false, self.row, other, separation);
                if ((k as i32) < batch.count) & !is_near {
                    self.pair_data.at(batch.first_slot + k, other).end();
                }
            }
        }
    }

    /// The neighbour's place in its set on this rank. Those from [`Particles::len`](crate::Particles::len) on are ghosts.
    ///
    /// Like the methods below, it is a fault unless the last [`advance`](Self::advance) returned true.
    pub fn index(&self) -> usize {
        assert!(self.other != NOBODY, "there is no neighbour until `advance` returns true");
        self.other as usize
    }

    /// The vector from the neighbour to the particle.
    pub fn separation(&self) -> VecN<R, D> {
        self.index();
        self.separation
    }

    /// The neighbour's id.
    pub fn id(&self) -> u64 {
        // SAFETY: the index is an entry of the list.
        unsafe { self.test.others.ids.get(self.index()) }
    }

    /// The neighbour's properties, as they were before the loop.
    pub fn get(&self) -> T::Item
    where
        T: Viewable,
    {
        // SAFETY: the same, and the launch writes a second copy of whatever is read here.
        unsafe { T::item(&self.properties, self.index()) }
    }
}

#[helper]
impl<T: Aggregate, R: Real, const D: usize> Surroundings for Near<T, R, D> {
    type Index = usize;

    fn own_index(&self) -> usize {
        self.row
    }
}

#[kernel(index)]
unsafe fn each_near<K, T: Aggregate, R: Real, const D: usize>(
    call: usize,
    filter: &RowFilter,
    kernel: &K,
    before: &Rows<K::Element>,
    after: &Rows<K::Element>,
    ids: &Rows<IdAndImage>,
    properties: Rows<T>,
    test: PairTest<R, D>,
    list: RawList,
    pair_data: PairSlots,
) -> K::Output
where
    K: ElementKernel<Near<T, R, D>>,
{
    let Some(row) = filter.row(call) else { return K::Output::identity() };
    let mut particle = before.load::<Reads<K, Near<T, R, D>>>(row);
    let id = ids.load::<IdReads<K, Near<T, R, D>>>(row);
    let near = Near::<T, R, D>::start(properties, test, list, pair_data, row);
    // Each of the nearest is a neighbour for as long as it is listed.
    if K::TAKES_PAIR_DATA && test.criterion.nearest == 0 {
        near.end_pairs();
    }
    let output = kernel.call(&mut particle, near, id);
    after.store::<Writes<K, Near<T, R, D>>>(row, &particle);
    output
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>
    PairSearch<'_, A, B, R, D, true, PER_PARTICLE>
{
    /// Where a kernel must write, if it reads the properties `Q` of its neighbours.
    pub(super) fn rows_after_near<Q: Properties<B>>(&self, replacement: &Replacement, written: u64) -> Rows<A> {
        let written = ColumnMask::from(written);
        let read_of_other_rows = self.read_of_other_rows_with(Q::MASK);
        let table = &*self.own.table;
        assert!(!self.list.is_half() && written & read_of_other_rows & table.nested_columns() == 0);
        replacement.rows_of::<A, All>(table, written, read_of_other_rows)
    }

    /// Runs a kernel on each particle, with a `Near` over the properties `Q`. Returns this rank's part of its total.
    pub(crate) fn for_each_near<K, Q>(
        &mut self,
        kernel: &Kernel<'_, K>,
        launch: SumLaunch<'_>,
        total: &mut Total,
    ) -> Result<K::Output>
    where
        Q: Properties<B>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        let filter = self.filter(launch)?;
        let after = self.rows_after_near::<Q>(launch.replacement, Writes::<K, Near<Q::Value, R, D>>::bits());
        assert!(K::TAKES_PAIR_DATA == self.pair_data.is_some());
        let properties = self.neighbors().table.rows_of::<B, Q>();
        let pairs = self.listed_pairs();
        let Partners { own: before, own_ids, pair_data, .. } = &pairs.partners;
        // SAFETY: the pairs have been checked. Each call writes its own row, of planes that no other reads.
        let each = unsafe {
            each_near(
                &filter,
                &kernel.body,
                before,
                &after,
                own_ids,
                properties,
                pairs.test,
                pairs.candidates,
                *pair_data,
            )
        };
        total.run(filter.work(), each.labelled(kernel.label))
    }
}
