//! Starts a sum before it is known whether its list still holds, so that a GPU need not idle while the host finds out.
//!
//! The launch waits behind a gate (`search/skin.rs`), and does nothing if this rank's list is due. It cannot know of the
//! other ranks. So it writes second copies of all that it changes, which are dropped if the ranks then agree on a rebuild.
//!
//! A rank that is alone starts on all its particles. Several ranks must agree before they send ghosts, so each starts on
//! its interior, if the search is `overlapped`. It packs its messages first, since they would queue behind the launch.

use super::pair_pass::PairPass;
use super::pair_sum::{Begun, Sum};
use super::schedule::Expiry;
use super::search_state::Role;
use super::set::Set;
use super::validity::{Distance, Method};
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::reduce::Reduce;
use crate::math::Real;
use crate::routing::Packed;
use crate::search::Subset;

pub(super) struct HeadStart<T> {
    pub begun: Begun<T>,
    /// The serial number of the arrangement that it is good for.
    pub arrangement: u64,
    pub packed: Option<Packed>,
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// It is local, and each rank may choose differently. Whatever stops it will stop the sum again, with all ranks told.
    pub fn try_head_start<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>) -> Option<HeadStart<T>> {
        let arrangement = self.sets.own.set.validity.arrangement?;
        if !self.awaits_only_the_skin() || !self.can_be_dropped(sum) {
            return None;
        }
        self.start_early(sum, arrangement).ok()
    }

    /// Whether the list is good as far as this rank knows, but for a displacement that the device has yet to tell.
    fn awaits_only_the_skin(&self) -> bool {
        let own = &self.sets.own;
        let settings = &self.state.settings;
        let table = &own.set.store.table;
        let is_measuring = matches!(settings.expiry(), Expiry::Skin(_))
            && !matches!(own.set.recorded_displacement(), Some(Distance::Known(_)));
        let has_list = self.state.has_list(&table.device, true, self.sets.arrangements());
        let sizes = self.state.survey(Role::Own, own.size_version());
        table.device.runs_in_lockstep()
            && is_measuring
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
    fn can_be_dropped<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>) -> bool {
        let store = &self.sets.own.set.store;
        if (sum.writes | self.sets.own.neighbor_reads) & store.table.nested_columns() != 0 {
            return false;
        }
        store.context.ranks() == 1
            || self.can_split::<T>() && !self.sets.own.set.trust.has_side_effects(sum.kernels, sum.has_side_effects)
    }

    fn start_early<T: Reduce>(&mut self, sum: &Sum<'_, Self, T>, arrangement: u64) -> Result<HeadStart<T>> {
        let own = &mut self.sets.own;
        let keys = own.keys;
        let reads = own.reads() | 1 << keys.id | 1 << keys.reference();
        let set = &mut *own.set;
        set.store.table.read(Side::Device, reads)?;
        let measurement = match set.recorded_displacement() {
            Some(Distance::OnDevice(measurement)) => measurement,
            _ => set.loop_memory.skin_check.measure::<R, D>(&set.store.table, keys.position, keys.reference())?,
        };
        set.record_displacement(Distance::OnDevice(measurement));

        let Set { ghosts, store, .. } = set;
        let stale = ghosts.exchange.stale_columns(&store.table) & own.neighbor_reads;
        let mut subset = Subset::All;
        let mut packed = None;
        if store.context.ranks() == 1 {
            ghosts.refresh::<R, D>(store, stale)?;
        } else {
            subset = Subset::Inside(ghosts.interior);
            packed = ghosts.exchange.plan.pack_ahead(&store.context, &store.table, stale)?;
        }
        if let Some(data) = &mut self.pair_data {
            data.begin_loop(store.geometry)?;
        }
        let begun = self.begin_sum(sum, subset, Some(measurement))?;
        if begun.outcome.is_ok() {
            self.sets.own.set.loop_memory.skin_check.expect_report(measurement);
        }
        Ok(HeadStart { begun, arrangement, packed })
    }
}
