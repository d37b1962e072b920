//! Plans that fetch points of a dense grid from their owners, by index.

use super::patch::Patch;
use crate::context::Context;
use crate::domain::Decomposition;
use crate::error::Result;
use crate::grid::extent::contains;
use crate::grid::mesh::Mesh;
use crate::routing::{Plan, RowRequest};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// A point of the grid, and the row on this rank that is to get a copy of it.
pub(super) struct WantedPoint<const D: usize> {
    pub index: [i64; D],
    pub target_row: usize,
}

/// The plan that fetches each wanted point from the rank that owns it in this decomposition.
///
/// Collective.
pub(super) fn plan_fetch<const D: usize>(
    context: &Context,
    mesh: &Mesh<D>,
    decomposition: &Decomposition,
    wanted: impl Iterator<Item = WantedPoint<D>>,
) -> Result<Plan> {
    Plan::from_requests(context, requests_by_owner(mesh, decomposition, wanted))
}

fn requests_by_owner<const D: usize>(
    mesh: &Mesh<D>,
    decomposition: &Decomposition,
    wanted: impl Iterator<Item = WantedPoint<D>>,
) -> Result<HashMap<usize, RowRequest>> {
    let coordinates = mesh.coordinates();
    let mut patches = HashMap::new();
    let mut requests = HashMap::<usize, RowRequest>::new();
    let mut wanted = wanted.peekable();
    while let Some(first) = wanted.next() {
        let owner = decomposition.owner(coordinates.of(first.index));
        let patch = match patches.entry(owner) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Patch::of(mesh, decomposition, owner)?),
        };
        let request = requests.entry(owner).or_default();
        request.push(patch.strides.row(first.index), first.target_row);
        // The points that follow mostly have the same owner, and then need no search.
        while let Some(next) = wanted.next_if(|next| contains(&patch.own, next.index)) {
            request.push(patch.strides.row(next.index), next.target_row);
        }
    }
    Ok(requests)
}
