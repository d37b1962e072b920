//! Sums over pairs, alone or with an element kernel after them: the order of their launches, agreements and messages.

use super::head_start::{HeadStart, Start};
use super::list_building::{LISTING, ListingAgreement};
use super::pair_pass::PairPass;
use super::schedule::Expiry;
use super::set::Set;
use super::settings::ListUse;
use super::validity::Distance;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes, element_has_side_effects, has_side_effects};
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::Summed;
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::Part;
use crate::search::{Measurement, SumLaunch};
use crate::storage::{ColumnMask, Replacement};
use std::any::TypeId;

pub(super) const SUM: &str = "`sum_pairs`";

/// What a sum launches, without the types of its kernels. `P` is the pass, and `T` what the calls return.
pub(super) struct Sum<'a, P, T> {
    pub launch: &'a dyn Fn(&mut P, SumLaunch<'_>) -> Result<T>,
    /// The columns that it replaces.
    pub writes: ColumnMask,
    /// Whether it can note how far it moves the particles.
    pub has_gauge: bool,
    /// The type of its kernels, and whether they print or write to an `Atomic`.
    pub kernels: TypeId,
    pub has_side_effects: fn() -> bool,
}

/// A sum that has been launched for some or all of the particles. It counts only once it has been ended.
#[must_use]
pub(super) struct Begun<T> {
    replacement: Replacement,
    part: Part,
    gauge: Option<Measurement>,
    pub outcome: Result<T>,
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// Collective.
    pub fn sum<K, Q>(mut self, kernel: &Kernel<'_, K>) -> Result<()>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>, Output = Q::Value>,
        Q: Properties<A, Value: Reduce>,
    {
        self.declare_sum_of::<K>()?;
        self.sets.own.writes = Q::MASK.into();
        let sum = Sum {
            launch: &|pass: &mut Self, launch| pass.search().0.sum::<K, Q>(kernel, launch),
            writes: Q::MASK.into(),
            has_gauge: false,
            kernels: TypeId::of::<K>(),
            has_side_effects: has_side_effects::<K, A, B>,
        };
        self.run_sum(kernel, &sum)?
    }

    fn is_marked<K: PairKernel<A, B>>(&self) -> bool {
        K::HAS_SYMMETRY && self.sets.others.is_none() && !self.state.settings.criterion().is_one_sided()
    }

    fn declare_sum_of<K: PairKernel<A, B>>(&mut self) -> Result<()> {
        self.declare_reads_of::<K>()?;
        if self.is_marked::<K>() {
            // A check of the mark also runs the kernel with a ghost as its first particle.
            self.sets.own.neighbor_reads |= self.sets.own.own_reads;
        }
        Ok(())
    }

    pub fn wants_half(&self) -> bool {
        LISTED && self.state.settings.wants_half(&self.sets.own.set.store.context.device, self.sets.others.is_none())
    }

    /// Whether the interior can be summed apart from the border. A result would need the terms of both at once.
    pub fn can_split<T: Reduce>(&self) -> bool {
        let is_wrapped = self.sets.own.set.validity.is_wrapped() || self.sets.neighbors().validity.is_wrapped();
        let is_wanted = self.state.settings.overlaps || self.sets.own.set.store.context.overlaps_messages;
        is_wanted && !self.wants_half() && T::BYTES == 0 && !is_wrapped
    }

    /// Splits the particles into interior and border unless they are, and returns whether the interior has any.
    pub fn split(&mut self) -> Result<bool> {
        let interior = self.sets.neighbors().ghosts.interior;
        let Set { store, cells, loop_memory, .. } = &mut *self.sets.own.set;
        loop_memory.split_at(interior, cells, store.table.len())?;
        loop_memory.has_interior(store.table.len())
    }

    /// The outer error is one that the ranks have agreed on, and the inner result is this rank's.
    ///
    /// Collective.
    fn run_sum<K, T: Reduce>(&mut self, kernel: &Kernel<'_, K>, sum: &Sum<'_, Self, T>) -> Result<Result<T>>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        self.run_after(sum, |pass| {
            if const { K::HAS_SYMMETRY } && pass.is_marked::<K>() {
                pass.prepare_marked(kernel)
            } else {
                pass.prepare(SUM, ListUse::TakesEither, false).map(|prepared| prepared.stale_ghosts)
            }
        })
    }

    /// Does a `run_sum` with any preparation, which returns the columns whose ghosts it has left stale.
    ///
    /// Collective.
    pub fn run_after<T: Reduce>(
        &mut self,
        sum: &Sum<'_, Self, T>,
        prepare: impl FnOnce(&mut Self) -> Result<ColumnMask>,
    ) -> Result<Result<T>> {
        let head_start = self.try_head_start(sum);
        self.sets.own.early.is_launched = head_start.is_some();
        let context = self.sets.own.set.store.context.clone();
        if context.overlaps_messages && self.pair_data.is_none() && self.state.settings.exclusions.is_empty() {
            self.sets.listing = ListingAgreement::MayWait;
        }
        let prepared = prepare(self);
        // A measurement that has not been read by now will soon be overwritten.
        let stale_ghosts = prepared.inspect_err(|_| self.sets.own.set.validity.displacement = None)?;
        // If any rank's list was due, the particles have been arranged anew on all.
        let head_start = head_start.filter(|early| Some(early.arrangement) == self.sets.own.set.validity.arrangement);
        if self.sets.listing == ListingAgreement::Owed {
            let agree = || context.comm.all_reduce(LISTING, Ok(()));
            if head_start.is_none() && stale_ghosts == 0 && self.can_be_dropped(sum) {
                let begun = self.begin_sum(sum, Part::All, Start::Early { gate: None });
                return agree().map(|()| self.end_sum(begun?));
            }
            agree()?;
        }
        Ok(self.complete_sum(sum, stale_ghosts, head_start))
    }

    /// Collective.
    fn complete_sum<T: Reduce>(
        &mut self,
        sum: &Sum<'_, Self, T>,
        stale_ghosts: ColumnMask,
        head_start: Option<HeadStart<T>>,
    ) -> Result<T> {
        let begun = match head_start {
            Some(HeadStart { begun, builds, .. }) if begun.part == Part::Interior => {
                let device = self.sets.own.set.store.context.device.clone();
                // The border must follow whatever the preparation has launched.
                if builds != self.state.builds || self.pair_data.is_some() {
                    device.fork()?;
                }
                device.aside_and_join(|| Ok(self.add_border(sum, begun)))?
            }
            Some(HeadStart { begun, .. }) => self.while_ghosts_travel(stale_ghosts, |_| Ok(begun))?,
            None if self.can_split::<T>() && stale_ghosts != 0 => {
                let begun = self.while_ghosts_travel(stale_ghosts, |pass| {
                    pass.split()?;
                    pass.begin_sum(sum, Part::Interior, Start::Agreed)
                })?;
                self.add_border(sum, begun)
            }
            None => {
                self.refresh_ghosts(stale_ghosts)?;
                self.begin_sum(sum, Part::All, Start::Agreed)?
            }
        };
        self.end_sum(begun)
    }

    /// Collective.
    fn while_ghosts_travel<T>(
        &mut self,
        stale_ghosts: ColumnMask,
        meanwhile: impl FnOnce(&mut Self) -> Result<Begun<T>>,
    ) -> Result<Begun<T>> {
        if stale_ghosts == 0 {
            return meanwhile(self);
        }
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        let context = store.context.clone();
        let under_way = ghosts.start_refresh::<R, D>(&context, store, stale_ghosts, None)?;
        let begun = meanwhile(self);
        let Set { ghosts, store, .. } = self.sets.neighbors_mut();
        let arrived = ghosts.finish_refresh::<R, D>(store, under_way);
        begun.map(|begun| Begun { outcome: arrived.and(begun.outcome), ..begun })
    }

    /// Launches a sum for some particles. One that starts early may never count, so it writes only second copies.
    pub fn begin_sum<T>(&mut self, sum: &Sum<'_, Self, T>, part: Part, start: Start) -> Result<Begun<T>> {
        let own = &mut self.sets.own;
        let reads = own.reads();
        let (set_apart, gate) = match start {
            Start::Agreed => (own.neighbor_reads, None),
            Start::Early { gate } => (sum.writes, gate),
        };
        let replacement = Replacement::begin(&mut own.set.store.table, reads, sum.writes, set_apart)?;
        let moves = sum.writes >> own.keys.position & 1 != 0;
        let checks_skin = matches!(self.state.settings.expiry(), Expiry::Skin(_));
        let measures = sum.has_gauge && moves && checks_skin && own.set.has_box_of_references();
        let gauge = measures.then(|| own.set.loop_memory.skin_check.begin()).transpose()?;
        let outcome = (sum.launch)(self, SumLaunch { replacement: &replacement, part, gate, gauge });
        Ok(Begun { replacement, part, gauge, outcome })
    }

    /// Launches a sum that has been begun for the interior for the other particles.
    fn add_border<T>(&mut self, sum: &Sum<'_, Self, T>, begun: Begun<T>) -> Begun<T> {
        let Begun { replacement, gauge, outcome, .. } = begun;
        let border = SumLaunch { replacement: &replacement, part: Part::Border, gate: None, gauge };
        let outcome = outcome.and_then(|_| (sum.launch)(self, border));
        Begun { replacement, part: Part::All, gauge, outcome }
    }

    /// Makes a sum count.
    fn end_sum<T>(&mut self, begun: Begun<T>) -> Result<T> {
        let Begun { replacement, gauge, outcome, .. } = begun;
        let set = &mut *self.sets.own.set;
        let total = set.end_replacing(replacement, outcome)?;
        if let Some(measurement) = gauge {
            set.record_displacement(Distance::OnDevice(measurement));
        }
        Ok(total)
    }
}

impl<A: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, A, R, D, LISTED, PER_PARTICLE>
{
    /// Collective.
    pub fn sum_then<K, E>(mut self, pair_kernel: &Kernel<'_, K>, element_kernel: &Kernel<'_, E>) -> Result<E::Output>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
        E: ElementKernel<Summed<K::Output>, Element = A>,
    {
        self.declare_sum_of::<K>()?;
        let own = &mut self.sets.own;
        own.own_reads |= ColumnMask::from(Reads::<E, Summed<K::Output>>::bits());
        own.own_reads |= own.set.store.columns.image_among(IdReads::<E, Summed<K::Output>>::bits());
        own.writes = Writes::<E, Summed<K::Output>>::bits().into();
        let table = &own.set.store.table;
        // The items of a list have no second copy.
        let takes_one_pass = table.device.runs_in_lockstep() && own.writes & table.nested_columns() == 0;
        let own_total = if takes_one_pass && !self.wants_half() {
            self.sum_and_update(pair_kernel, element_kernel)?
        } else {
            self.keep_sums(pair_kernel)?.and_then(|()| self.update_with_kept(element_kernel))
        };
        // Without a result the ranks need not meet again, as after any sum.
        if E::Output::BYTES == 0 { own_total } else { self.finish("`sum_pairs_then`", own_total) }
    }

    fn sum_and_update<K, E>(&mut self, first: &Kernel<'_, K>, second: &Kernel<'_, E>) -> Result<Result<E::Output>>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
        E: ElementKernel<Summed<K::Output>, Element = A>,
    {
        let sum = Sum {
            launch: &|pass: &mut Self, launch| {
                let (mut search, total) = pass.search();
                search.sum_and_update(first, second, launch, total)
            },
            writes: self.sets.own.writes,
            has_gauge: true,
            kernels: TypeId::of::<(K, E)>(),
            has_side_effects: || has_side_effects::<K, A, A>() || element_has_side_effects::<E, Summed<K::Output>>(),
        };
        self.run_sum(first, &sum)
    }

    fn keep_sums<K: PairKernel<A, A, Separation = VecN<R, D>>>(
        &mut self,
        kernel: &Kernel<'_, K>,
    ) -> Result<Result<()>> {
        let sum = Sum {
            launch: &|pass: &mut Self, launch| pass.search().0.keep_sums(kernel, launch),
            writes: 0,
            has_gauge: false,
            kernels: TypeId::of::<K>(),
            has_side_effects: has_side_effects::<K, A, A>,
        };
        self.run_sum(kernel, &sum)
    }

    fn update_with_kept<E, T: Reduce>(&mut self, kernel: &Kernel<'_, E>) -> Result<E::Output>
    where
        E: ElementKernel<Summed<T>, Element = A>,
    {
        let own = &mut self.sets.own;
        let reads = own.reads();
        let replacement = Replacement::begin(&mut own.set.store.table, reads, own.writes, 0)?;
        let (mut search, total) = self.search();
        let outcome = search.update_with_kept(kernel, &replacement, total);
        self.sets.own.set.end_replacing(replacement, outcome)
    }
}
