//! The search for which cells will not do: among particles of very different sizes, in a vast box, or for the nearest.
//!
//! It works on *bodies*, which are the particles in one form for all types. So it is compiled once, with the library.
//!
//! | step | where |
//! |---|---|
//! | copy the particles' places and sizes | `bodies` |
//! | sort them along a curve, and put boxes around runs of them | `boxes` |
//! | find those within reach of a body, and list them | `reach` |
//! | find the nearest | `nearest` |
//! | note which another rank has asked for | `marks` |

mod bodies;
mod boxes;
mod marks;
mod nearest;
mod reach;

pub(crate) use bodies::{Bodies, Body, BodySource};
pub(crate) use boxes::BoxTree;
pub(crate) use marks::{Marks, RouteRuns};
pub(crate) use reach::Tolerance;
pub(super) use reach::{InTree, Query};

use super::{Criterion, Pairing, VerletList};
use crate::backend::Device;
use crate::error::Result;
use nearest::{Heaps, Searches};
use std::sync::Arc;

/// What a search by a tree keeps between its builds.
pub(crate) struct TreeSearch {
    /// The particles whose neighbours are wanted, if those are of another set.
    pub own: Option<Bodies>,
    /// The neighbours, with their ghosts.
    pub others: Bodies,
    pub tree: BoxTree,
    heaps: Heaps,
    pub tolerance: Tolerance,
}

impl TreeSearch {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            own: None,
            others: Bodies::new(device),
            tree: BoxTree::new(device),
            heaps: Heaps::new(device),
            tolerance: Tolerance::default(),
        }
    }

    pub fn own(&self) -> &Bodies {
        self.own.as_ref().unwrap_or(&self.others)
    }

    /// The candidates of the first `rows` of the own bodies.
    pub(super) fn candidates(&self, criterion: Criterion, rows: usize) -> InTree {
        InTree::new(&self.tree, self.own().first(rows), criterion, self.tolerance, self.own.is_none())
    }

    /// Lists the neighbours in the tree of the first `rows` of the own bodies.
    pub fn list(&mut self, list: &mut VerletList, criterion: Criterion, rows: usize, pairing: Pairing) -> Result<()> {
        if criterion.nearest == 0 {
            return self.candidates(criterion, rows).list(list, rows, self.tree.len(), pairing);
        }
        let (heaps, searches) = self.searches(criterion, rows);
        heaps.list(searches, list, pairing)
    }

    /// In a search for the nearest, lowers the cutoff of each of the own bodies to what the tree shows to be enough.
    pub fn narrow(&mut self, criterion: Criterion) -> Result<()> {
        let (heaps, searches) = self.searches(criterion, self.own().len());
        if criterion.nearest == 0 { Ok(()) } else { heaps.narrow(searches) }
    }

    /// Does a `narrow` for bodies from elsewhere.
    pub fn narrow_probes(&mut self, probes: &mut Bodies, wanted: u32, tolerance: Tolerance) -> Result<()> {
        let rows = probes.len();
        self.heaps.narrow(Searches { tree: &self.tree, bodies: probes, rows, wanted, tolerance, is_one_set: false })
    }

    fn searches(&mut self, criterion: Criterion, rows: usize) -> (&mut Heaps, Searches<'_>) {
        let Self { own, others, tree, heaps, tolerance } = self;
        let is_one_set = own.is_none();
        let bodies = own.as_mut().unwrap_or(others);
        (heaps, Searches { tree, bodies, rows, wanted: criterion.nearest, tolerance: *tolerance, is_one_set })
    }
}
