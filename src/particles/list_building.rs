//! Builds the neighbour list of sets whose arrangements are current, by cells or by a tree, and tells the other ranks.

use super::prepare::Participants;
use super::search_state::SearchState;
use super::set::Set;
use super::settings::ListUse;
use crate::error::{Result, require};
use crate::math::Real;
use crate::search::{Reach, TreeSearch};

pub(super) const LISTING: &str = "the listing of neighbours";

/// When the ranks tell each other that their new lists are complete.
///
/// A rank that has failed says so at once. Its error wins in whichever all-reduce the others come to next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ListingAgreement {
    AtOnce,
    /// The loop sends nothing before its launch, and can agree while that runs.
    MayWait,
    Owed,
}

impl Participants<'_> {
    /// Collective.
    pub fn build_by_cells<R: Real>(&mut self, state: &mut SearchState, list_use: ListUse) -> Result<()> {
        if state.tree.take().is_some() || list_use != ListUse::None {
            state.forget_list();
        }
        if list_use == ListUse::None {
            return Ok(());
        }
        let Set { store, cells, .. } = &*self.own.set;
        let rows = store.table.len();
        let geometry = &store.reference_geometry;
        let reach = Reach::new::<R>(geometry, state.settings.distance());
        let pairing = state.settings.pairing(&store.context.device, self.others.is_none(), rows);
        let built = state.list_mut().build(geometry, reach, cells, rows, &self.neighbors().cells, pairing);
        self.finish_build(state, list_use, built)
    }

    /// It also refreshes the ghosts.
    ///
    /// Collective.
    pub fn build_by_tree<R: Real, const D: usize>(&mut self, state: &mut SearchState, list_use: ListUse) -> Result<()> {
        state.forget_list();
        let criterion = state.settings.criterion();
        let context = self.own.set.store.context.clone();
        if let Some(wanted) = state.settings.nearest {
            let particles = context.comm.all_reduce(LISTING, Ok(self.neighbors().store.table.len()))?;
            let others = particles.saturating_sub(usize::from(self.others.is_none()));
            require!(
                wanted <= others || particles == 0 && self.others.is_none(),
                "each particle has only {others} others, so not {wanted} nearest"
            );
        }
        let rows = self.own.set.store.table.len();
        let pairing = state.settings.pairing(&context.device, self.others.is_none(), rows);
        let mut search = state.tree.take().unwrap_or_else(|| Box::new(TreeSearch::new(&context.device)));
        let mut built = self.plant_tree::<R, D>(&mut search, criterion)?;
        if list_use != ListUse::None {
            built = built.and_then(|()| search.list(state.list_mut(), criterion, rows, pairing));
        }
        state.tree = Some(search);
        self.finish_build(state, list_use, built)
    }

    /// Collective.
    fn finish_build(&mut self, state: &mut SearchState, list_use: ListUse, built: Result<()>) -> Result<()> {
        // Not all ranks know yet whether it has failed, so it counts in either case.
        state.builds += u64::from(list_use != ListUse::None);
        if self.listing == ListingAgreement::MayWait && built.is_ok() {
            self.listing = ListingAgreement::Owed;
        } else {
            self.own.set.store.context.comm.all_reduce(LISTING, built)?;
        }
        state.built_from = self.arrangements();
        Ok(())
    }
}
