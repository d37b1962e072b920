//! Lays out a rank's blocks, and plans their halo.

use super::blocks::{Blocks, SIDE};
use super::{Shape, SparseField, extended};
use crate::backend::{Side, Work};
use crate::error::require;
use crate::grid::block::shell;
use crate::grid::{Extent, indices, overlap};
use crate::kernel::raw::Raw;
use crate::parallel::lower_bound;
use crate::routing::{Holdings, Plan};
use crate::storage::{Buffer, RowMap, Table};
use crate::{Result, helper, kernel};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const OPERATION: &str = "a change of a sparse grid's blocks";

/// One more than the place of a key among `count` that ascend, or 0.
#[helper]
pub(super) unsafe fn find(keys: Raw<u64>, count: usize, key: u64) -> usize {
    let place = lower_bound(keys, count, key);
    if place < count && keys.get(place) == key { place + 1 } else { 0 }
}

#[kernel(index)]
unsafe fn link_blocks<const D: usize>(
    entry: usize,
    blocks: &Blocks<D>,
    keys: Raw<u64>,
    counts: [usize; 2],
    corners: Raw<[i64; D]>,
    around: Raw<u32>,
) {
    let (block, mut place) = (entry / Blocks::<D>::AROUND, entry % Blocks::<D>::AROUND);
    let mut corner = blocks.corner(keys.get(block));
    if place == 0 {
        corners.set(block, corner);
    }
    for axis in 0..D {
        corner[axis] += (place % 3) as i64 * SIDE - SIDE;
        place /= 3;
    }
    let (own, in_halo) = (
        find(keys, counts[0], blocks.key(corner)),
        find(keys.cast::<u64>(8 * counts[0]), counts[1], blocks.key(corner)),
    );
    around.set(entry, (if in_halo == 0 { own } else { counts[0] + in_halo }) as u32);
}

fn grown<const D: usize>(extent: &Extent<D>, by: i64) -> Extent<D> {
    extent.clone().map(|range| range.start - by..range.end + by)
}

fn slot_among(keys: &[u64], key: u64) -> usize {
    keys.binary_search(&key).map_or(0, |place| place + 1)
}

impl<const D: usize> Shape<D> {
    pub(super) fn new(background: &Table) -> Self {
        let (device, table) = (&background.device, extended::<bool>(background, "occupied"));
        let (stored_keys, corners, around) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self {
            held: Holdings::new(table.columns.len()),
            table,
            keys: Vec::new(),
            stored_keys,
            corners,
            around,
            plan: Plan::new(device),
            primed: 0,
        }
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
        let (comm, mut questions) = (&self.context.comm, BTreeMap::<_, Vec<u64>>::new());
        for key in wanted {
            questions
                .entry(self.decomposition.owner(self.blocks.placing.coordinate(self.blocks.corner(key))))
                .or_default()
                .push(key);
        }
        let asked =
            questions.iter().map(|(owner, keys)| (*owner, keys.iter().flat_map(|key| key.to_ne_bytes()).collect()));
        let answer = |keys: Vec<u8>| {
            keys.as_chunks()
                .0
                .iter()
                .flat_map(|&key| slot_among(own_keys, u64::from_ne_bytes(key)).to_ne_bytes())
                .collect()
        };
        let answers =
            comm.deliver(OPERATION, Ok(asked.collect()))?.into_iter().map(|(peer, keys)| (peer, answer(keys)));
        let answers = comm.deliver(OPERATION, Ok(answers.collect()))?;
        let slots = answers
            .iter()
            .flat_map(|(owner, slots)| slots.as_chunks().0.iter().map(|&slot| (*owner, usize::from_ne_bytes(slot))));
        Ok(questions.into_values().flatten().zip(slots).collect())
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
        let mut requests = HashMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, source) in points {
            let (own, (owner, slot)) = (slot_among(keys, blocks.key(index)), places[&blocks.key(source)]);
            // Where the blocks do not divide the grid, some of the halo is in the rank's own, and must forget old points.
            if slot != 0 || own != 0 {
                let target = if own != 0 { own } else { keys.len() + slot_among(&added, blocks.key(index)) };
                let (rows, targets) = requests.entry(if slot == 0 { self.context.rank() } else { owner }).or_default();
                rows.push((slot << Blocks::<D>::BITS | Blocks::within(source)) as u32);
                targets.push((target << Blocks::<D>::BITS | Blocks::within(index)) as u32);
            }
        }
        Ok((Plan::from_requests(&self.context, Ok(requests.into_iter().collect()))?, added))
    }

    fn lay_out(&mut self, keys: Vec<u64>, (plan, added): (Plan, Vec<u64>)) -> Result<Shape<D>> {
        let (device, mut shape, mut sources) =
            (&self.context.device, Shape::new(&self.background), Buffer::new(&self.context.device));
        let (rows, links) = ((1 + keys.len() + added.len()) << Blocks::<D>::BITS, keys.len() * Blocks::<D>::AROUND);
        require!(
            rows <= u32::MAX as usize,
            "{rows} points in blocks on one rank are over the limit of {}: use more ranks",
            u32::MAX
        );
        let (old, stored_keys) = (&mut self.shape, shape.stored_keys.upload(&[&keys[..], &added].concat())?);
        let slots = [0]
            .into_iter()
            .chain(keys.iter().map(|&key| slot_among(&old.keys, key) as u32))
            .chain(added.iter().map(|_| 0));
        let sources = RowMap::in_blocks(sources.upload(&slots.collect::<Vec<_>>())?, Blocks::<D>::BITS);
        old.table.read(Side::Device, !0)?;
        // SAFETY: the old table has the listed slots, or else the background's one row stands for all. Each row is written once.
        unsafe {
            let (from, sources) =
                if old.table.len() == 0 { (&self.background, RowMap::repeated(0)) } else { (&old.table, sources) };
            shape.table.set_capacity(rows)?;
            shape.table.resize_except(rows, (1 << from.columns.len()) - 1)?;
            shape.table.launch(0, (1 << from.columns.len()) - 1, 0..rows, |table| {
                from.copy_rows(
                    rows,
                    (sources, RowMap::from(0)),
                    from.columns.iter().zip(table.columns.iter().map(|column| column.device_planes())),
                )
            })?;
            let (corners, around) = (shape.corners.reserve(keys.len())?, shape.around.reserve(links)?);
            device.run(
                Work::heavy(links),
                link_blocks(&self.blocks, stored_keys, [keys.len(), added.len()], corners, around),
            )?;
        }
        device.wait().map(|()| Shape { keys, plan, ..shape })
    }

    /// Collective: has the rank store the blocks of these ascending keys. It changes nothing if it fails.
    pub(super) fn reshape(&mut self, keys: Result<Vec<u64>>) -> Result<()> {
        let comm = self.context.comm.clone();
        let differs =
            keys.as_ref().map(|keys| *keys != self.shape.keys || self.shape.table.len() == 0).map_err(Clone::clone);
        if comm.agree(OPERATION, differs)? {
            let keys = keys?;
            let halo = self.plan_halo(&keys)?;
            self.shape = comm.share_fate(OPERATION, self.lay_out(keys, halo))?;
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
