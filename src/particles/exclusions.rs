//! The pairs that a search leaves out. The module `topology` says which they are.

use super::Set;
use super::rebuild::members;
use super::search_state::SearchState;
use crate::error::Result;
use crate::math::Real;
use crate::search::{ExcludedIds, Members};
use std::panic::RefUnwindSafe;

const OPERATION: &str = "the leaving out of pairs";

/// Something that ties particles together by id, and may change between loops.
pub(crate) trait Exclusion: Send + Sync + RefUnwindSafe {
    /// How often this rank has changed it.
    fn edits(&self) -> u64;

    /// Lists the partners of each of a set's rows. The inner result is this rank's.
    ///
    /// Collective.
    fn list_partners(&self, set: &mut Set, into: &mut ExcludedIds) -> Result<Result<()>>;
}

impl SearchState {
    /// It grows whenever the excluded pairs change.
    pub(super) fn edits_of_exclusions(&self) -> u64 {
        self.settings.exclusions.iter().map(|exclusion| exclusion.edits()).sum()
    }

    /// Takes the excluded pairs out of a new list of a set.
    ///
    /// Collective.
    pub(super) fn leave_out<R: Real, const D: usize>(&mut self, set: &mut Set) -> Result<()> {
        // Until it has been thinned out, the list does not count as built.
        let built_from = self.built_from.take();
        let distance = if self.settings.criterion().has_boxes { f64::MAX } else { self.settings.distance() };
        let Some(list) = &mut self.list else { return Ok(()) };
        for exclusion in &self.settings.exclusions {
            let excluded = self.excluded.get_or_insert_with(|| ExcludedIds::new(&list.device));
            let listed = exclusion.list_partners(set, excluded)?;
            let ghost_images = set.ghosts.images.view();
            let store = &set.store;
            let thin_out =
                |all: &Members<'_, R, D>| list.leave_out(excluded, all, &store.table, store.columns.id, distance);
            store.context.comm.all_reduce(OPERATION, listed.and_then(|()| members(store, &ghost_images, thin_out)))?;
        }
        self.listed_edits = self.edits_of_exclusions();
        self.built_from = built_from;
        Ok(())
    }
}
