//! Sums whose kernel is marked `symmetric` or `antisymmetric`: the choice of their list, and the check of the mark.

use super::pair_pass::PairPass;
use super::pair_sum::SUM;
use super::set::Set;
use super::settings::ListUse;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::{PairIdReads, PairReads, StaticMask as _, has_side_effects};
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::search::{Sample, SymmetryFinding};
use crate::storage::ColumnMask;
use std::any::TypeId;

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairPass<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// Prepares a sum within one set whose kernel is marked symmetric or antisymmetric. If the mark proves wrong, the
    /// list becomes a full one. Returns the columns whose ghosts are still stale.
    ///
    /// Collective.
    pub fn prepare_marked<K: PairKernel<A, B, Separation = VecN<R, D>>>(
        &mut self,
        kernel: &Kernel<'_, K>,
    ) -> Result<ColumnMask> {
        let own = &mut self.sets.own;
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
}
