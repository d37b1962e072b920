//! One pass over the pairs: from the preparation, through the ghosts, to the launch. Sums go on in `pair_sum`,
//! and loops with a cursor in `near_loops`.

use super::list_building::ListingAgreement;
use super::pair_data::Loan;
use super::prepare::{LoopRequest, PairDataUse, Participant, Participants, Prepared};
use super::search_state::SearchState;
use super::set::Set;
use super::settings::ListUse;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{PairIdReads, PairReads, StaticMask as _};
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::Total;
use crate::search::PairSearch;
use crate::storage::ColumnMask;
use std::marker::PhantomData;

const REDUCE: &str = "`reduce_pairs`";

/// A pass over the pairs of particles `A` and neighbours `B`.
pub(super) struct PairPass<'a, A, B, R, const D: usize, const LISTED: bool, const PER_PARTICLE: bool> {
    pub sets: Participants<'a>,
    pub state: &'a mut SearchState,
    pub pair_data: Option<Loan<'a>>,
    types: PhantomData<(A, B, R)>,
}

impl<'a, A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'a, A, B, R, D, LISTED, PER_PARTICLE>
{
    pub fn new(own: &'a mut Set, others: Option<&'a mut Set>, state: &'a mut SearchState) -> Result<Self> {
        let mut own_keys = own.store.key_columns();
        let mut other_keys = others.as_deref().unwrap_or(own).store.key_columns();
        state.settings.add_sizes::<A, B, R, D>(&mut own_keys, &mut other_keys)?;
        state.move_to(&own.store.context.device);
        let own = Participant::new(own, own_keys);
        let others = others.map(|set| Participant::new(set, other_keys));
        Ok(Self {
            sets: Participants { own, others, listing: ListingAgreement::AtOnce },
            state,
            pair_data: None,
            types: PhantomData,
        })
    }

    /// Takes over the pair data that a pair kernel has borrowed, if any.
    pub fn with_data_of<'k: 'a, K: PairKernel<A, B>>(self, kernel: &mut Kernel<'k, K>) -> Self {
        const {
            assert!(
                LISTED || !K::TAKES_PAIR_DATA,
                "`#[pair_data]` lies beside a list, so the search cannot be `unlisted`"
            )
        };
        Self { pair_data: Loan::from(kernel, K::WRITES_PAIR_DATA), ..self }
    }

    /// Notes the properties that the kernel reads of a particle, and of its neighbour.
    pub fn declare_reads(&mut self, of_particle: u64, of_neighbor: u64) {
        let Participants { own, others, .. } = &mut self.sets;
        own.own_reads = ColumnMask::from(of_particle) | own.keys.tested();
        let neighbors = others.as_mut().unwrap_or(own);
        neighbors.neighbor_reads = ColumnMask::from(of_neighbor) | neighbors.keys.tested();
        neighbors.reads_places = of_neighbor >> neighbors.keys.position & 1 != 0;
        if self.pair_data.is_some() {
            // The images tell which pair is which.
            neighbors.neighbor_reads |= 1 << neighbors.set.store.columns.image;
            neighbors.reads_places = true;
            self.sets.own.own_reads |= 1 << self.sets.own.set.store.columns.image;
            self.sets.own.reads_places = true;
        }
    }

    /// Does a `declare_reads` for a pair kernel, which may take the images too.
    pub fn declare_reads_of<K: PairKernel<A, B>>(&mut self) -> Result<()> {
        if K::IS_MIXED {
            self.state.settings.check::<f32>()?;
        }
        self.declare_reads(PairReads::<K, A, B, 0>::bits(), PairReads::<K, A, B, 1>::bits());
        let marks = PairIdReads::<K, A, B>::bits();
        let Participants { own, others, .. } = &mut self.sets;
        own.own_reads |= own.set.store.columns.image_among(marks);
        let neighbors = others.as_mut().unwrap_or(own);
        let images = neighbors.set.store.columns.image_among(marks);
        neighbors.neighbor_reads |= images;
        neighbors.reads_places |= images != 0;
        Ok(())
    }

    /// Collective.
    pub fn prepare(&mut self, operation: &str, list_use: ListUse, checks_symmetry: bool) -> Result<Prepared> {
        let pair_data = match &self.pair_data {
            None => PairDataUse::None,
            Some(data) if data.is_beside(self.state.list.as_ref()) => PairDataUse::BesideList,
            Some(_) => PairDataUse::Elsewhere,
        };
        let list_use = if self.pair_data.is_some() { ListUse::NeedsFull } else { list_use };
        let list_use = if LISTED { list_use } else { ListUse::None };
        let request = LoopRequest { operation, list_use, checks_symmetry, pair_data };
        let mut prepared = self.sets.prepare::<R, D>(self.state, request)?;
        if self.pair_data.is_some() && prepared.is_new_to_pair_data {
            self.refresh_ghosts(std::mem::take(&mut prepared.stale_ghosts))?;
        }
        if let Some(data) = &mut self.pair_data {
            let Participants { own, others, .. } = &mut self.sets;
            if prepared.is_new_to_pair_data {
                data.store.carry_over(own.set, others.as_ref().map(|others| &*others.set), self.state.list_mut())?;
            }
            if prepared.is_new_to_pair_data || !own.early.is_launched {
                data.begin_loop(own.set.store.geometry)?;
            }
        }
        Ok(prepared)
    }

    /// Makes the neighbours ready to be read, given the columns whose ghosts are stale.
    ///
    /// Collective.
    pub fn refresh_ghosts(&mut self, columns: ColumnMask) -> Result<()> {
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        ghosts.refresh::<R, D>(store, columns)?;
        let Participants { own, others, .. } = &mut self.sets;
        std::iter::once(own).chain(others).try_for_each(|participant| participant.set.unwrap_positions::<R, D>())
    }

    /// Lends the search, and the memory for a reduction.
    pub fn search(&mut self) -> (PairSearch<'_, A, B, R, D, LISTED, PER_PARTICLE>, &mut Total) {
        let Participants { own, others, .. } = &mut self.sets;
        let geometry = own.set.store.reference_geometry;
        let (own, total) = own.set.searched(own.keys);
        let criterion = self.state.settings.criterion();
        let (list, tree) = self.state.parts();
        let search = PairSearch {
            geometry,
            criterion,
            list,
            tree: tree.map(|tree| &*tree),
            pair_data: self.pair_data.as_ref().and_then(|data| data.store.slots()),
            own,
            others: others.as_mut().map(Participant::searched),
            step: 0.0,
            types: PhantomData,
        };
        (search, total)
    }

    /// Combines the ranks' parts of a reduction.
    ///
    /// Collective.
    pub fn finish<T: Reduce>(self, operation: &str, own: Result<T>) -> Result<T> {
        let Set { store, scratch, .. } = self.sets.own.set;
        scratch.total.finish(&store.context.comm, operation, own)
    }

    /// Collective.
    fn prepare_reduction<K: PairKernel<A, B>>(&mut self) -> Result<()> {
        self.declare_reads_of::<K>()?;
        let list_use = if K::HAS_SYMMETRY { ListUse::GainsByHalf } else { ListUse::TakesEither };
        let prepared = self.prepare(REDUCE, list_use, false)?;
        self.refresh_ghosts(prepared.stale_ghosts)
    }

    /// Collective.
    pub fn reduce_between<K>(mut self, kernel: &Kernel<'_, K>) -> Result<K::Output>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.prepare_reduction::<K>()?;
        let (mut search, total) = self.search();
        let own = search.reduce_between(kernel, total);
        self.finish(REDUCE, own)
    }
}

impl<A: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, A, R, D, LISTED, PER_PARTICLE>
{
    /// Collective.
    pub fn reduce_within<K>(mut self, kernel: &Kernel<'_, K>) -> Result<K::Output>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
    {
        self.prepare_reduction::<K>()?;
        let (mut search, total) = self.search();
        let own = search.reduce_within(kernel, total);
        self.finish(REDUCE, own)
    }
}
