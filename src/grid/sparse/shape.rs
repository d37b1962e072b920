//! Lays out a rank's blocks, and plans their halo.

use super::blocks::{Blocks, SIDE};
use super::{Shape, SparseField, extended};
use crate::backend::Side;
use crate::error::require;
use crate::grid::block::{grown, shell};
use crate::grid::sweep::Slots;
use crate::grid::{indices, overlap};
use crate::parallel::lower_bound;
use crate::routing::{GhostExchange, Plan, RowRequest};
use crate::storage::{Buffer, RowMap, RowMoves, Table, copy_between};
use crate::{Result, View, helper, kernel};
use std::collections::{BTreeSet, HashMap};

const OPERATION: &str = "a change of a sparse grid's blocks";

/// One more than the place of a key among some that ascend, or 0.
#[helper]
pub(super) fn find(keys: &View<u64>, key: u64) -> usize {
    let place = lower_bound(keys, key);
    if place < keys.len() && keys.at(place) == key { place + 1 } else { 0 }
}

#[kernel(index)]
fn corner_of<const D: usize>(block: usize, blocks: &Blocks<D>, keys: &View<u64>) -> [i64; D] {
    blocks.corner(keys.at(block))
}

#[kernel(index)]
fn slot_around<const D: usize>(link: usize, blocks: &Blocks<D>, own_keys: &View<u64>, halo_keys: &View<u64>) -> usize {
    let (mut corner, mut place) = (blocks.corner(own_keys.at(link / Blocks::<D>::AROUND)), link % Blocks::<D>::AROUND);
    for axis in 0..D {
        corner[axis] += (place % 3) as i64 * SIDE - SIDE;
        place /= 3;
    }
    let in_halo = find(halo_keys, blocks.key(corner));
    if in_halo == 0 { find(own_keys, blocks.key(corner)) } else { own_keys.len() + in_halo }
}

fn slot_among(keys: &[u64], key: u64) -> usize {
    keys.binary_search(&key).map_or(0, |place| place + 1)
}

impl<const D: usize> Shape<D> {
    pub(super) fn new(background: &Table, blocks: Blocks<D>) -> Self {
        let (device, table) = (&background.device, extended::<bool>(background, "occupied"));
        let halo = GhostExchange::new(device, table.columns.len());
        Self { halo, table, keys: Vec::new(), slots: Slots::none(device, blocks), primed: 0 }
    }
}

impl<const D: usize> SparseField<D> {
    /// The points beyond the rank's own that stencils can reach from these blocks, each with the point that it copies.
    fn halo_points(&self, keys: &[u64]) -> Vec<([i64; D], [i64; D])> {
        let (own, halo) =
            (Blocks::owned_in(&self.mesh, &self.decomposition.region(self.context.rank())), self.mesh.halo as i64);
        let mut touched = BTreeSet::new();
        for reach in keys.iter().map(|&key| grown(&overlap(&self.blocks.extent(key), &own), halo)) {
            for slab in shell(&reach, &overlap(&reach, &own)) {
                let places = slab.map(|range| range.start.div_euclid(SIDE)..(range.end - 1).div_euclid(SIDE) + 1);
                touched.extend(indices(&places).map(|place| self.blocks.key(place.map(|along| along * SIDE))));
            }
        }
        let points =
            touched.into_iter().flat_map(|key| indices(&overlap(&self.blocks.extent(key), &grown(&own, halo))));
        let beyond = points.filter(|index| (0..D).any(|axis| !own[axis].contains(&index[axis])));
        beyond.filter_map(|index| Some((index, self.mesh.source(index).ok()?))).collect()
    }

    /// Collective: the owner and its slot for each of these blocks. The slot is 0 if the block is not stored.
    fn locate(&self, own_keys: &[u64], wanted: BTreeSet<u64>) -> Result<HashMap<u64, (usize, usize)>> {
        let owner = |key| self.decomposition.owner(self.blocks.placing.coordinate(self.blocks.corner(key)));
        let mut questions: Vec<_> = wanted.into_iter().map(|key| (owner(key), key)).collect();
        questions.sort_unstable();
        let answer = |keys: &[u64]| Ok(keys.iter().map(|&key| slot_among(own_keys, key) as u64).collect());
        let slots = self.context.comm.ask(OPERATION, &questions, answer)?;
        Ok(questions.into_iter().zip(slots).map(|((owner, key), slot)| (key, (owner, slot as usize))).collect())
    }

    /// Collective: the plan of the halo of these blocks, and the keys of the blocks that it adds.
    fn plan_halo(&self, keys: &[u64]) -> Result<(Plan, Vec<u64>)> {
        let (blocks, points) = (&self.blocks, self.halo_points(keys));
        let mut sources: Vec<_> = points.iter().map(|(_, source)| blocks.key(*source)).collect();
        sources.dedup();
        let places = self.locate(keys, sources.into_iter().collect())?;
        let stored = points.iter().filter(|(_, source)| places[&blocks.key(*source)].1 != 0);
        let mut added: Vec<_> =
            stored.map(|(index, _)| blocks.key(*index)).filter(|&key| slot_among(keys, key) == 0).collect();
        added.dedup();
        let mut requests = HashMap::<_, RowRequest>::new();
        for (index, source) in points {
            let (own, (owner, slot)) = (slot_among(keys, blocks.key(index)), places[&blocks.key(source)]);
            // Where the blocks do not divide the grid, some of the halo is in the rank's own, and must forget old points.
            if slot != 0 || own != 0 {
                let target = if own != 0 { own } else { keys.len() + slot_among(&added, blocks.key(index)) };
                let request = requests.entry(if slot == 0 { self.context.rank() } else { owner }).or_default();
                request.push(
                    slot << Blocks::<D>::BITS | Blocks::within(source),
                    target << Blocks::<D>::BITS | Blocks::within(index),
                );
            }
        }
        Ok((Plan::from_requests(&self.context, Ok(requests))?, added))
    }

    fn lay_out(&mut self, keys: Vec<u64>, (plan, added): (Plan, Vec<u64>)) -> Result<Shape<D>> {
        let (device, mut shape, count) =
            (&self.context.device, Shape::new(&self.background, self.blocks), 1 + keys.len() + added.len());
        let rows = count << Blocks::<D>::BITS;
        require!(
            rows <= u32::MAX as usize,
            "{rows} points in blocks on one rank are over the limit of {}: use more ranks",
            u32::MAX
        );
        let (old, mut sources) = (&mut self.shape, Buffer::new(device));
        let kept = keys.iter().map(|&key| slot_among(&old.keys, key) as u32);
        sources.upload(&[0].into_iter().chain(kept).chain(added.iter().map(|_| 0)).collect::<Vec<_>>())?;
        old.table.read(Side::Device, !0)?;
        // At first the background's one row stands for all.
        let (from, sources) = match old.table.len() {
            0 => (&self.background, RowMap::repeated(0)),
            _ => (&old.table, RowMap::in_blocks(&sources, Blocks::<D>::BITS)),
        };
        let copied = (1 << from.columns.len()) - 1;
        shape.table.set_capacity(rows)?;
        shape.table.resize_except(rows, copied)?;
        shape.table.launch(0, copied, 0..rows, |table| {
            copy_between(from, !0, table, copied, RowMoves { count: rows, from: sources, to: RowMap::from(0) })
        })?;

        let (mut own_keys, mut halo_keys, mut corners) =
            (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        own_keys.upload(&keys).and(halo_keys.upload(&added))?;
        corners.target(keys.len())?.fill(corner_of(&self.blocks, &own_keys.view()))?;
        let slots =
            Slots::new(self.blocks, corners, count, slot_around(&self.blocks, &own_keys.view(), &halo_keys.view()))?;
        shape.halo.plan = plan;
        Ok(Shape { keys, slots, ..shape })
    }

    /// Collective: has the rank store the blocks of these ascending keys. It changes nothing if it fails.
    pub(super) fn reshape(&mut self, keys: Result<Vec<u64>>) -> Result<()> {
        let comm = self.context.comm.clone();
        let differs =
            keys.as_ref().map(|keys| *keys != self.shape.keys || self.shape.table.len() == 0).map_err(Clone::clone);
        if comm.agree(OPERATION, differs)? {
            let keys = keys?;
            let halo = self.plan_halo(&keys)?;
            let new = comm.share_fate(OPERATION, self.lay_out(keys, halo))?;
            let old = std::mem::replace(&mut self.shape, new);
            self.shape.halo.plan.succeed(old.halo.plan);
        }
        Ok(())
    }

    /// Collective: `reshape` with these blocks as well.
    pub(super) fn add_blocks(&mut self, keys: Result<Vec<u64>>) -> Result<()> {
        let union = |mut keys: Vec<u64>| {
            keys.extend(&self.shape.keys);
            keys.sort();
            keys.dedup();
            keys
        };
        self.reshape(keys.map(union))
    }
}
