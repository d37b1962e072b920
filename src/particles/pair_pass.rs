//! One pass over the pairs: from the preparation, through the ghosts and the check of the kernel's mark, to the launch.

use super::neighbors::{ListUse, SearchState};
use super::prepare::{LoopRequest, Participant, Participants, Prepared};
use super::set::Set;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{IdReads, PairIdReads, PairReads, Reads, StaticMask as _, Writes, has_side_effects};
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::Total;
use crate::search::{Near, PairSearch, Sample, SearchedSet, Subset, SymmetryFinding};
use crate::storage::{ColumnMask, Replacement};
use std::any::TypeId;
use std::marker::PhantomData;

const SUM: &str = "`sum_pairs`";
const REDUCE: &str = "`reduce_pairs`";

/// A pass over the pairs of particles `A` and neighbours `B`.
pub(super) struct PairPass<'a, A, B, R, const D: usize, const LISTED: bool, const PER_PARTICLE: bool> {
    sets: Participants<'a>,
    state: &'a mut SearchState,
    types: PhantomData<(A, B, R)>,
}

impl<'a, A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'a, A, B, R, D, LISTED, PER_PARTICLE>
{
    pub fn new(own: &'a mut Set, others: Option<&'a mut Set>, state: &'a mut SearchState) -> Result<Self> {
        let own = Participant::new(own, state.settings.cutoff_column::<A, R>()?);
        let their_cutoffs = state.settings.cutoff_column::<B, R>()?;
        let others = others.map(|set| Participant::new(set, their_cutoffs));
        Ok(Self { sets: Participants { own, others }, state, types: PhantomData })
    }

    /// Notes the properties that the kernel reads of a particle, and of its neighbour.
    fn declare_reads(&mut self, of_particle: u64, of_neighbor: u64) {
        let Participants { own, others } = &mut self.sets;
        own.own_reads = ColumnMask::from(of_particle) | own.keys.tested();
        let neighbors = others.as_mut().unwrap_or(own);
        neighbors.neighbor_reads = ColumnMask::from(of_neighbor) | neighbors.keys.tested();
    }

    /// Does a `declare_reads` for a pair kernel, which may take the images too.
    fn declare_reads_of<K: PairKernel<A, B>>(&mut self) {
        self.declare_reads(PairReads::<K, A, B, 0>::bits(), PairReads::<K, A, B, 1>::bits());
        let marks = PairIdReads::<K, A, B>::bits();
        let Participants { own, others } = &mut self.sets;
        own.own_reads |= own.set.store.columns.image_among(marks);
        let neighbors = others.as_mut().unwrap_or(own);
        neighbors.neighbor_reads |= neighbors.set.store.columns.image_among(marks);
    }

    /// Collective.
    fn prepare(&mut self, operation: &str, list_use: ListUse, checks_symmetry: bool) -> Result<Prepared> {
        let list_use = if LISTED { list_use } else { ListUse::None };
        self.sets.prepare::<R, D>(self.state, LoopRequest { operation, list_use, checks_symmetry })
    }

    /// Collective.
    fn refresh_ghosts(&mut self, columns: ColumnMask) -> Result<()> {
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        ghosts.refresh::<R, D>(store, columns)
    }

    /// Lends the search, and the memory for a reduction.
    fn search(&mut self) -> (PairSearch<'_, A, B, R, D, LISTED, PER_PARTICLE>, &mut Total) {
        let Participants { own, others } = &mut self.sets;
        let Set { store, cells, scratch, .. } = &mut *own.set;
        let search = PairSearch {
            geometry: &store.geometry,
            cutoff: self.state.settings.cutoff,
            skin: self.state.settings.skin,
            list: self.state.list_on(&store.context.device),
            own: SearchedSet { table: &mut store.table, columns: own.keys, cells },
            others: others.as_mut().map(Participant::searched),
            types: PhantomData,
        };
        (search, &mut scratch.total)
    }

    fn begin_replacing(&mut self) -> Result<Replacement> {
        let own = &mut self.sets.own;
        let reads = own.reads();
        Replacement::begin(&mut own.set.store.table, reads, own.writes, own.neighbor_reads)
    }

    /// Combines the ranks' parts of a reduction.
    ///
    /// Collective.
    fn finish<T: Reduce>(self, operation: &str, own: Result<T>) -> Result<T> {
        let Set { store, scratch, .. } = self.sets.own.set;
        scratch.total.finish(&store.context.comm, operation, own)
    }

    /// Collective.
    pub fn sum<K, Q>(mut self, kernel: &Kernel<'_, K>) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        self.declare_reads_of::<K>();
        self.sets.own.writes = Q::MASK.into();
        let stale_ghosts = if const { K::HAS_SYMMETRY } && self.sets.others.is_none() {
            self.prepare_marked(kernel)?
        } else {
            self.prepare(SUM, ListUse::TakesEither, false)?.stale_ghosts
        };
        if self.state.settings.overlaps && !self.wants_half() && stale_ghosts != 0 {
            return self.sum_while_ghosts_travel::<K, Q>(kernel, stale_ghosts);
        }
        self.refresh_ghosts(stale_ghosts)?;
        let replacement = self.begin_replacing()?;
        let outcome = self.search().0.sum::<K, Q>(kernel, &replacement, Subset::All);
        self.sets.own.set.end_replacing(replacement, outcome)
    }

    fn wants_half(&self) -> bool {
        LISTED && self.state.settings.wants_half(&self.sets.own.set.store.context.device, self.sets.others.is_none())
    }

    /// Collective.
    fn sum_while_ghosts_travel<K, Q>(mut self, kernel: &Kernel<'_, K>, stale_ghosts: ColumnMask) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        let context = store.context.clone();
        let interior = ghosts.interior;
        let under_way = ghosts.start_refresh(&context, store, stale_ghosts)?;
        let replacement = self.begin_replacing();
        let inside = replacement
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|replacement| self.search().0.sum::<K, Q>(kernel, replacement, Subset::Inside(interior)));
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        let arrived = ghosts.finish_refresh::<R, D>(store, under_way);
        let replacement = replacement?;
        let outside = |()| self.search().0.sum::<K, Q>(kernel, &replacement, Subset::Outside(interior));
        let outcome = arrived.and(inside).and_then(outside);
        self.sets.own.set.end_replacing(replacement, outcome)
    }

    /// Prepares a sum within one set whose kernel is marked symmetric or antisymmetric. If the mark proves wrong, the
    /// list becomes a full one. Returns the columns whose ghosts are still stale.
    ///
    /// Collective.
    fn prepare_marked<K: PairKernel<A, B, Separation = VecN<R, D>>>(
        &mut self,
        kernel: &Kernel<'_, K>,
    ) -> Result<ColumnMask> {
        let own = &mut self.sets.own;
        // A check also runs the kernel with a ghost as its first particle.
        own.neighbor_reads |= own.own_reads;
        let context = own.set.store.context.clone();
        // What a kernel prints or adds to an `Atomic` must happen twice for each pair, as it does with a full list.
        let record = own.set.trust.record_of(TypeId::of::<K>(), || !has_side_effects::<K, A, B>());
        if !record.is_believed {
            return Ok(self.prepare(SUM, ListUse::NeedsFull, false)?.stale_ghosts);
        }
        if LISTED {
            self.state.settings.choose_halving(&context.device, ListUse::GainsByHalf, true);
        }
        let checks_every_pair = context.device.checks_promises() && !self.state.settings.overlaps;
        let prepared = self.prepare(SUM, ListUse::GainsByHalf, checks_every_pair || self.wants_half())?;
        if !prepared.checks_symmetry {
            return Ok(prepared.stale_ghosts);
        }
        self.refresh_ghosts(prepared.stale_ghosts)?;

        let sample = if context.device.checks_promises() { Sample::EVERY_ROW } else { self.next_sample::<K>() };
        let own = self.search().0.check_symmetry(kernel, sample);
        let own = own.map(|finding| (finding == SymmetryFinding::Broken, finding == SymmetryFinding::Unknown));
        let (is_broken, is_unknown) = context.comm.all_reduce(SUM, own)?;
        if is_broken {
            self.sets.own.set.trust.record_of(TypeId::of::<K>(), || false).is_believed = false;
            context.comm.note(format_args!(
                "kernel `{}` is marked `symmetric` or `antisymmetric`, but its results for the two particles of a pair \
                 are not. From now on it runs for both: remove the mark",
                kernel.label
            ));
        }
        if (is_broken || is_unknown) && LISTED {
            return Ok(self.prepare(SUM, ListUse::NeedsFull, false)?.stale_ghosts);
        }
        Ok(0)
    }

    fn next_sample<K: PairKernel<A, B>>(&mut self) -> Sample {
        let entries = self.search().0.list.len();
        let Set { store, ids, trust, .. } = &mut *self.sets.own.set;
        let reads = ColumnMask::from(PairReads::<K, A, B, 0>::bits() | PairReads::<K, A, B, 1>::bits());
        let ids_and_images = ColumnMask::from(PairIdReads::<K, A, B>::bits()) << store.columns.id;
        let properties = reads & !(1 << store.columns.position) | ids_and_images;
        trust.record_of(TypeId::of::<K>(), || true).next_sample(store, ids.next, properties, entries)
    }

    /// Collective.
    fn prepare_reduction<K: PairKernel<A, B>>(&mut self) -> Result<()> {
        self.declare_reads_of::<K>();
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
        let (search, total) = self.search();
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
        let (search, total) = self.search();
        let own = search.reduce_within(kernel, total);
        self.finish(REDUCE, own)
    }
}

impl<A: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool> PairPass<'_, A, A, R, D, true, PER_PARTICLE> {
    /// Makes a list and no more.
    ///
    /// Collective.
    pub fn list_only(mut self) -> Result<()> {
        self.declare_reads(0, 0);
        self.prepare("the precompiling of a search", ListUse::NeedsFull, false).map(drop)
    }

    /// Collective.
    pub fn for_each_near<K, Q>(mut self, kernel: &Kernel<'_, K>) -> Result<K::Output>
    where
        Q: Properties<A>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        const OPERATION: &str = "`for_each_near`";
        self.declare_reads(Reads::<K, Near<Q::Value, R, D>>::bits(), Q::MASK);
        let own = &mut self.sets.own;
        own.own_reads |= own.set.store.columns.image_among(IdReads::<K, Near<Q::Value, R, D>>::bits());
        own.writes = Writes::<K, Near<Q::Value, R, D>>::bits().into();
        // The items of a list have no second copy.
        let table = &own.set.store.table;
        let contested = table.selected(own.neighbor_reads & own.writes & table.nested_columns()).next();
        let contested = contested.map(|column| column.info.name);
        require!(
            contested.is_none(),
            "kernel `{}` writes the lists of `{}` while it reads its neighbours'",
            kernel.label,
            contested.unwrap_or_default()
        );
        let prepared = self.prepare(OPERATION, ListUse::NeedsFull, false)?;
        self.refresh_ghosts(prepared.stale_ghosts)?;
        let own = self.begin_replacing().and_then(|replacement| {
            let (mut search, total) = self.search();
            let outcome = search.for_each_near::<K, Q>(kernel, &replacement, total);
            self.sets.own.set.end_replacing(replacement, outcome)
        });
        self.finish(OPERATION, own)
    }
}
