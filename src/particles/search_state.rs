//! What a neighbour search keeps from one loop to the next.

use super::settings::Settings;
use crate::backend::Device;
use crate::search::{ExcludedIds, SizeSurvey, TreeSearch, VerletList};
use std::sync::Arc;

/// It changes whenever a set's sizes or the order of its rows may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SizeVersion {
    pub arrangement: u64,
    pub columns: [Option<u64>; 2],
}

/// Which of the two sets of a search one is. A set that is searched by itself is `Own`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Own,
    Others,
}

/// A `Neighbors` without its const parameters.
pub(super) struct SearchState {
    pub settings: Settings,
    pub list: Option<VerletList>,
    /// It is there if the last build was by a tree.
    pub tree: Option<Box<TreeSearch>>,
    /// The arrangements of the particles and of their neighbours that the list and the tree were built from.
    pub built_from: Option<(u64, u64)>,
    /// The `edits_of_exclusions` at that time, and the memory for leaving those pairs out.
    pub listed_edits: u64,
    pub excluded: Option<ExcludedIds>,
    pub builds: u64,
    /// The last look at the sizes of each set, by its role.
    pub surveys: [Option<(SizeVersion, SizeSurvey)>; 2],
}

impl SearchState {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            list: None,
            tree: None,
            built_from: None,
            listed_edits: 0,
            excluded: None,
            builds: 0,
            surveys: [None; 2],
        }
    }

    pub fn forget_list(&mut self) {
        self.built_from = None;
        self.surveys = [None; 2];
    }

    /// Whether the list is of these arrangements, and of a kind that the settings allow.
    pub fn has_list(&self, device: &Device, is_one_set: bool, arrangements: Option<(u64, u64)>) -> bool {
        let is_allowed = |list: &VerletList| !list.is_half() || self.settings.wants_half(device, is_one_set);
        let is_current = self.built_from == arrangements && self.listed_edits == self.edits_of_exclusions();
        arrangements.is_some() && is_current && self.list.as_ref().is_some_and(is_allowed)
    }

    /// Drops what is on another device than this.
    pub fn move_to(&mut self, device: &Arc<Device>) {
        if self.list.as_ref().is_none_or(|list| list.device.id != device.id) {
            self.forget_list();
            self.list = Some(VerletList::new(device));
            self.tree = None;
            self.excluded = None;
        }
    }

    pub fn list_mut(&mut self) -> &mut VerletList {
        self.parts().0
    }

    /// Lends the list, and the tree if there is one.
    pub fn parts(&mut self) -> (&mut VerletList, Option<&mut TreeSearch>) {
        (self.list.as_mut().expect("a pass has moved the search to its device"), self.tree.as_deref_mut())
    }

    /// The last look at the sizes of a set, if they are as they were then.
    pub fn survey(&self, role: Role, version: Option<SizeVersion>) -> Option<SizeSurvey> {
        self.surveys[role as usize].filter(|(surveyed, _)| Some(*surveyed) == version).map(|(_, survey)| survey)
    }
}
