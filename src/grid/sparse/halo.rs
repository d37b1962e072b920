//! Plans the halo of a sparse grid.
//!
//! A rank finds the points beyond its own that its blocks can reach, and asks the owners of the points that those copy
//! whether they store them. Only what is stored somewhere gets a block in the halo. The rest reads as the background.

use super::keys::{BACKGROUND_SLOT, slot_among};
use crate::context::Context;
use crate::domain::Decomposition;
use crate::error::Result;
use crate::grid::blocks::{Blocks, SIDE};
use crate::grid::extent::{contains, grown, indices, overlap, shell};
use crate::grid::mesh::{HaloValue, Mesh};
use crate::routing::{Plan, RowRequest};
use std::collections::{BTreeSet, HashMap};

pub(super) const CHANGE_OF_BLOCKS: &str = "a change of a sparse grid's blocks";

pub(super) struct HaloPlan {
    /// The keys of the blocks that the halo adds to the rank's own, ascending.
    pub keys: Vec<u64>,
    pub plan: Plan,
}

/// A point of the halo, and the point of the grid that it copies.
struct HaloPoint<const D: usize> {
    index: [i64; D],
    original: [i64; D],
}

/// Where a block is stored.
#[derive(Clone, Copy)]
struct Home {
    rank: usize,
    slot: usize,
}

pub(super) struct HaloPlanner<'a, const D: usize> {
    pub context: &'a Context,
    pub mesh: &'a Mesh<D>,
    pub blocks: &'a Blocks<D>,
    pub decomposition: &'a Decomposition,
    /// The keys of the rank's own blocks, ascending.
    pub own_keys: &'a [u64],
}

impl<const D: usize> HaloPlanner<'_, D> {
    /// Collective.
    pub fn plan(&self) -> Result<HaloPlan> {
        let Self { blocks, own_keys, .. } = *self;
        let points = self.halo_points();
        let homes = self.find_homes(&points)?;
        let home_of = |point: &HaloPoint<D>| homes[&blocks.key(point.original)];

        let stored = points.iter().filter(|point| home_of(point).slot != BACKGROUND_SLOT);
        let keys = stored.map(|point| blocks.key(point.index));
        let mut keys: Vec<_> = keys.filter(|&key| slot_among(own_keys, key) == BACKGROUND_SLOT).collect();
        keys.dedup();

        let mut requests = HashMap::<usize, RowRequest>::new();
        for point in &points {
            let key = blocks.key(point.index);
            let mut home = home_of(point);
            // Where the blocks do not divide the grid, some of the halo is in the rank's own.
            let own_slot = slot_among(own_keys, key);
            let is_in_own_block = own_slot != BACKGROUND_SLOT;
            if home.slot == BACKGROUND_SLOT {
                if !is_in_own_block {
                    continue;
                }
                // The row may still have a point that is gone, so it copies this rank's background.
                home.rank = self.context.rank();
            }
            let target_slot = if is_in_own_block { own_slot } else { own_keys.len() + slot_among(&keys, key) };
            let request = requests.entry(home.rank).or_default();
            request.push(Blocks::row(home.slot, point.original), Blocks::row(target_slot, point.index));
        }
        Ok(HaloPlan { keys, plan: Plan::from_requests(self.context, Ok(requests))? })
    }

    /// The halo's points in every block that a stencil can reach from the rank's own, in the order of the blocks' keys.
    /// Those beyond an open axis are left out.
    fn halo_points(&self) -> Vec<HaloPoint<D>> {
        let blocks = self.blocks;
        let halo = self.mesh.halo as i64;
        let own = Blocks::points_owned_in(self.mesh, &self.decomposition.region(self.context.rank()));

        let mut reached_keys = BTreeSet::new();
        for &key in self.own_keys {
            let reach = grown(&overlap(&blocks.extent(key), &own), halo);
            for slab in shell(&reach, &overlap(&reach, &own)) {
                let corners = indices(&Blocks::touched_by(&slab)).map(|block| block.map(|along| along * SIDE));
                reached_keys.extend(corners.map(|corner| blocks.key(corner)));
            }
        }

        let with_halo = grown(&own, halo);
        let mut points = Vec::new();
        for key in reached_keys {
            for index in indices(&overlap(&blocks.extent(key), &with_halo)).filter(|&index| !contains(&own, index)) {
                if let HaloValue::CopyOf(original) = self.mesh.halo_value(index) {
                    points.push(HaloPoint { index, original });
                }
            }
        }
        points
    }

    /// Asks where the originals of these points are stored. Returns the answers by the keys of their blocks.
    ///
    /// Collective.
    fn find_homes(&self, points: &[HaloPoint<D>]) -> Result<HashMap<u64, Home>> {
        let blocks = self.blocks;
        let mut keys: Vec<_> = points.iter().map(|point| blocks.key(point.original)).collect();
        // Most repeats are neighbours, and are cheaper to drop before their owners are looked up.
        keys.dedup();
        let owner = |key| self.decomposition.owner(blocks.coordinate(blocks.corner(key)));
        let mut questions: Vec<_> = keys.into_iter().map(|key| (owner(key), key)).collect();
        questions.sort_unstable();
        questions.dedup();

        let answer = |keys: &[u64]| Ok(keys.iter().map(|&key| slot_among(self.own_keys, key) as u64).collect());
        let slots = self.context.comm.ask(CHANGE_OF_BLOCKS, &questions, answer)?;
        let answers = questions.into_iter().zip(slots);
        Ok(answers.map(|((rank, key), slot)| (key, Home { rank, slot: slot as usize })).collect())
    }
}
