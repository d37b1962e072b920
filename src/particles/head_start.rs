//! Starts a sum before it is known whether its list still holds, so that a GPU need not idle while the host finds out.
//!
//! The launch waits behind a gate (`search/skin.rs`), and does nothing if this rank's list is due. It cannot know of the
//! other ranks. So it writes second copies of all that it changes, which are dropped if the ranks then agree on a rebuild.
//!
//! A rank that is alone starts on all its particles. One with peers starts on its interior, once it has packed its
//! ghosts. The ranks then agree twice. The first time needs nothing of the device, so it passes while the last
//! step still runs, and makes sure that all will send. The second brings the displacement, while the ghosts are under way.
//! That work is lost if a list is due, so they do not start early when that is likely.

use super::pair_pass::PairPass;
use super::pair_sum::{Begun, Sum};
use super::prepare::Participant;
use super::schedule::{Expiry, Status};
use super::search_state::Role;
use super::set::Set;
use super::validity::{Distance, Method};
use crate::backend::Side;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Real};
use crate::parallel::Part;
use crate::routing::Packed;
use crate::search::{Measurement, is_within_skin};
use crate::storage::ColumnMask;

/// When a sum is launched.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// After the ranks have agreed that the list holds.
    Agreed,
    /// Before that. With a gate, it does nothing unless this measurement is within the skin.
    Early { gate: Option<Measurement> },
}

/// What has been done for a set before the ranks have agreed that its list holds. By default, nothing has.
#[derive(Default)]
pub(super) struct EarlyWork {
    /// Whether the sum has a head start, so that the host must not wait for all launches.
    pub is_launched: bool,
    /// A fault that the attempt at a head start has come upon.
    pub fault: Option<Error>,
    /// The messages that the attempt has begun to pack.
    pub packed: Option<Packed>,
    /// The columns whose ghosts have been refreshed during the agreement.
    pub refreshed: ColumnMask,
}

/// A sum that has been launched early.
pub(super) struct HeadStart<T> {
    pub begun: Begun<T>,
    /// The serial number of the arrangement that it is good for.
    pub arrangement: u64,
    /// How often the list had been built when it began.
    pub builds: u64,
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// Launches the sum early if that is worth it, and returns it if so.
    ///
    /// It is local, and each rank may choose differently. Whatever stops it will stop the sum again, with all ranks told.
    pub fn try_head_start<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>) -> Option<HeadStart<T>> {
        let arrangement = self.sets.own.set.validity.arrangement?;
        if !self.awaits_only_the_skin() || !self.can_be_dropped(sum) {
            return None;
        }
        let attempt = self.start_early(sum, arrangement);
        // Whatever the main queue is given next may use the memory for messages too.
        self.sets.own.set.store.context.device.join().ok()?;
        // The device reports a fault only once, so it is kept for the agreement.
        self.sets.own.early.fault = attempt.as_ref().err().filter(|cause| cause.kind() == ErrorKind::Kernel).cloned();
        attempt.ok()?
    }

    /// Whether only the device can tell how far the particles have moved.
    fn is_measuring(&self) -> bool {
        matches!(self.state.settings.expiry(), Expiry::Skin(_))
            && !matches!(self.sets.own.set.recorded_displacement(), Some(Distance::Known(_)))
    }

    /// Whether the host has no reason to think that a list is due.
    fn is_likely_to_hold(&self) -> bool {
        let set = &self.sets.own.set;
        match (self.state.settings.expiry(), set.recorded_displacement()) {
            (Expiry::Skin(skin), Some(Distance::Known(displacement))) => is_within_skin(displacement, skin),
            (Expiry::Skin(skin), _) => set.validity.trend.stays_within(skin),
            (Expiry::Every(steps), _) => {
                let has_moved = set.validity.seen_positions != Some(set.store.position_version());
                set.validity.last_rebuild.is_some_and(|last| last.age + u64::from(has_moved) < steps)
            }
        }
    }

    /// Whether the list is good as far as this rank knows, but for a displacement that the device has yet to tell.
    fn awaits_only_the_skin(&self) -> bool {
        let own = &self.sets.own;
        let settings = &self.state.settings;
        let table = &own.set.store.table;
        let has_peers = own.set.store.context.comm.has_peers();
        let is_worth_it = if has_peers { self.is_likely_to_hold() } else { self.is_measuring() };
        let has_list = self.state.has_list(&table.device, true, self.sets.arrangements());
        let sizes = self.state.survey(Role::Own, own.size_version());
        table.device.runs_in_lockstep()
            && is_worth_it
            && self.sets.others.is_none()
            && table.len() > 0
            && settings.check::<R>().is_ok()
            && own.has_references(settings)
            && own.set.has_box_of_references()
            && !self.wants_half()
            && (has_list || !LISTED && own.set.validity.method() == Method::Cells && self.state.tree.is_none())
            && (own.keys.sizes() == 0 || sizes.is_some_and(|survey| survey.growth.0 == 0.0))
            && self.pair_data.as_ref().is_none_or(|data| data.is_beside(self.state.list.as_ref()))
    }

    /// Whether a launch that turns out not to count would leave no trace. That of a single rank has then done nothing.
    pub fn can_be_dropped<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>) -> bool {
        let store = &self.sets.own.set.store;
        if (sum.writes | self.sets.own.neighbor_reads) & store.table.nested_columns() != 0 {
            return false;
        }
        // A second copy would not have what a user's kernel has written to the ghosts.
        if sum.writes & self.sets.own.set.ghosts.exchange.written_columns() != 0 {
            return false;
        }
        if !store.context.comm.has_peers() {
            return true;
        }
        self.can_split::<T>()
            && self.pair_data.as_ref().is_none_or(|data| !data.writes)
            && !self.sets.own.set.trust.has_side_effects(sum.kernels, sum.has_side_effects)
    }

    /// Returns `None` for a rank with peers and no interior.
    fn start_early<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>, arrangement: u64) -> Result<Option<HeadStart<T>>> {
        let context = self.sets.own.set.store.context.clone();
        let has_peers = context.comm.has_peers();
        if has_peers && !self.split()? {
            return Ok(None);
        }
        let own = &mut self.sets.own;
        let reads = own.reads() | 1 << own.keys.id | 1 << own.keys.reference();
        own.set.store.table.read(Side::Device, reads)?;
        let gate = self.is_measuring().then(|| self.measurement()).transpose()?;

        let own = &mut self.sets.own;
        let Set { ghosts, store, .. } = &mut *own.set;
        let stale = ghosts.exchange.stale_columns(&store.table) & own.neighbor_reads;
        if has_peers {
            own.early.packed = ghosts.exchange.plan.pack_ahead(&context, &store.table, stale, None)?;
        } else {
            ghosts.refresh::<R, D>(store, stale)?;
        }
        if let Some(data) = &mut self.pair_data {
            data.begin_loop(store.geometry)?;
        }
        let begun = self.begin_sum(sum, if has_peers { Part::Interior } else { Part::All }, Start::Early { gate })?;
        if begun.outcome.is_err() {
            // The launch may have failed before it forked the side queue. The reading of the gate relies on that fork.
            context.device.fork()?;
        } else if let Some(measurement) = gate {
            self.sets.own.set.loop_memory.skin_check.expect_report(measurement);
        }
        Ok(Some(HeadStart { begun, arrangement, builds: self.state.builds }))
    }

    /// The measurement of the present displacement. It is queued unless the launch that moved the particles has made one.
    fn measurement(&mut self) -> Result<Measurement> {
        let keys = self.sets.own.keys;
        let set = &mut *self.sets.own.set;
        let measurement = match set.recorded_displacement() {
            Some(Distance::OnDevice(measurement)) => measurement,
            _ => set.loop_memory.skin_check.measure::<R, D>(&set.store.table, keys.position, keys.reference())?,
        };
        set.record_displacement(Distance::OnDevice(measurement));
        Ok(measurement)
    }
}

impl Participant<'_> {
    /// The second agreement, after a provisional status. It refreshes the ghosts meanwhile, and returns the largest
    /// displacement of the ranks that have started early.
    ///
    /// Collective.
    pub fn confirm<R: Real, const D: usize>(
        &mut self,
        operation: &str,
        status: &Status,
        expiry: Expiry,
    ) -> Result<Max<f64>> {
        let context = self.set.store.context.clone();
        let all_have_ghosts = !status.lacks_references && !status.lacks_arrangement;
        let stale = if all_have_ghosts { status.stale_among(self.neighbor_reads) } else { 0 };
        let measures = self.early.is_launched && matches!(expiry, Expiry::Skin(_));
        let packed = self.early.packed.take();
        let set = &mut *self.set;
        let confirm = || {
            let start = || set.ghosts.start_refresh::<R, D>(&context, &mut set.store, stale, packed);
            let under_way = (stale != 0).then(start).transpose()?;
            let own = context.device.wait_for_side().and_then(|()| context.device.report_faults());
            let own = own.and_then(|()| if measures { set.displacement::<R, D>() } else { Ok(0.0) });
            let displacement = context.comm.all_reduce(operation, own.map(Max));
            if let Some(under_way) = under_way {
                set.ghosts.finish_refresh::<R, D>(&mut set.store, under_way)?;
            }
            displacement.inspect_err(|_| set.ghosts.exchange.invalidate(stale))
        };
        self.early.refreshed = stale;
        if self.early.is_launched { context.device.aside_and_join(confirm) } else { confirm() }
    }
}
