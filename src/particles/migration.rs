//! Wraps positions into the box, and moves particles to their owners.

use super::Set;
use crate::backend::{Device, Side, Work};
use crate::domain::{Cut, Geometry, Limits, Owners, lift};
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::routing::{Plan, Segment};
use crate::storage::{Buffer, Mask};
use crate::{Max, Min, MinMax, Real, Result, VecN, kernel};
use std::sync::Arc;

pub(super) struct Migration {
    owners: Buffer<u32>,
    cuts: Buffer<Cut>,
    /// What `cuts` holds.
    uploaded: Option<Arc<[Cut]>>,
    leavers: Buffer<u32>,
    destinations: Buffer<u32>,
    plan: Plan,
}

impl Migration {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            owners: Buffer::new(device),
            cuts: Buffer::new(device),
            uploaded: None,
            leavers: Buffer::new(device),
            destinations: Buffer::new(device),

            plan: Plan::new(device),
        }
    }
}

/// The lowest id without a usable position, the lowest outside an open face, the number outside, and the number that leave their rank.
type Census = (Min<u64>, Min<u64>, u64, u64);

/// The positions, ids, images and anchors.
type Columns<R, const D: usize> = (Raw<VecN<R, D>>, Raw<u64>, Raw<[i32; 3]>, Raw<VecN<R, D>>);

/// The owner of a particle that is removed.
const NOBODY: u32 = u32::MAX;

const NO_ID: u64 = u64::MAX;

#[kernel(index)]
unsafe fn wrap<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    limits: &Limits<R, D>,
    tree: Owners,
    rank: u32,
    columns: Columns<R, D>,
    owners: Raw<u32>,
) -> Census {
    let (positions, ids, images, anchors) = columns;
    let mut position = positions.get(row);
    let (turns, mut is_usable, is_inside) = limits.turns(geometry, position);
    if is_usable && (turns[0] | turns[1] | turns[2]) != 0 {
        let mut image = images.get(row);
        is_usable = limits.wrap(geometry, turns, &mut position, &mut image);
        if is_usable {
            positions.set(row, position);
            images.set(row, image);
        }
    }
    anchors.set(row, position);
    let owner = if is_inside { tree.of(geometry.coordinate(lift(position))) } else { NOBODY };
    owners.set(row, owner);
    (
        Min(if is_usable { NO_ID } else { ids.get(row) }),
        Min(if is_inside { NO_ID } else { ids.get(row) }),
        !is_inside as u64,
        (owner != rank) as u64,
    )
}

#[kernel(index)]
unsafe fn find_owner<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    tree: Owners,
    rank: u32,
    anchors: Raw<VecN<R, D>>,
    owners: Raw<u32>,
) -> u64 {
    owners.set(row, tree.of(geometry.coordinate(lift(anchors.get(row)))));
    (owners.get(row) != rank) as u64
}

#[kernel(index)]
unsafe fn is_leaving(row: usize, owners: Raw<u32>, rank: u32) -> bool {
    owners.get(row) != rank
}

#[kernel(index)]
unsafe fn look_up(k: usize, rows: Raw<u32>, values: Raw<u32>, found: Raw<u32>) {
    found.set(k, values.get(rows.get(k) as usize));
}

impl Set {
    /// Collective: sends each particle to the owner of its anchor. With `renews`, which valid anchors make optional, the
    /// wrapped positions become the anchors first. The columns in `doomed` are about to be overwritten, so they may be
    /// invalid.
    pub(crate) fn migrate<R: Real, const D: usize>(&mut self, renews: bool, doomed: Mask) -> Result<()> {
        let is_seen = self.layout.seen == Some(self.position_version());
        self.layout.displace();
        let census = self
            .find_owners::<R, D>(renews, doomed)
            .map(|census| (census, Max(self.next_id), MinMax::of(u8::from(self.escaped.is_some()))));
        let ((Min(unusable), Min(first_outside), outside, leaving), Max(next_id), removes) =
            self.context.comm.agree("a migration", census)?;
        require!(removes.min == removes.max, "only some ranks have called `remove_escaping`");
        require!(unusable == NO_ID, "the position of particle {unusable} is not finite, or is a billion boxes away");
        require!(
            outside == 0 || self.escaped.is_some(),
            "particle {first_outside} has left the box through an open face"
        );
        self.next_id = next_id;
        if leaving > 0 {
            self.move_leavers()?;
        }
        self.escaped = self.escaped.map(|escaped| escaped + outside);
        (self.layout.is_placed, self.layout.seen) = (true, is_seen.then(|| self.position_version()));
        Ok(())
    }

    fn find_owners<R: Real, const D: usize>(&mut self, renews: bool, doomed: Mask) -> Result<Census> {
        let (ids, images, anchors) = (self.id_column(), self.image_column(), self.anchor_column());
        if renews {
            self.layout.invalidate();
        }
        self.context.wait()?;
        self.table.read(Side::Device, !doomed & self.visible_columns())?;
        self.table.columns.iter_mut().try_for_each(|column| column.refresh(Side::Device))?;
        let (rank, ranks, len) = (self.context.rank() as u32, self.context.ranks() as u32, self.table.len());
        let Migration { cuts, uploaded, owners, .. } = &mut self.migration;
        if ranks > 1 && !uploaded.as_ref().is_some_and(|cuts| Arc::ptr_eq(cuts, &self.decomposition.cuts)) {
            cuts.upload(&self.decomposition.cuts)?;
            *uploaded = Some(self.decomposition.cuts.clone());
        }
        let (tree, owners, geometry) = (Owners { cuts: cuts.raw(), ranks }, owners.reserve(len)?, &self.geometry);
        let columns =
            (self.table.raw(self.position), self.table.raw(ids), self.table.raw(images), self.table.raw(anchors));
        // SAFETY: each call has a row of its own, and the tree has a cut for each rank.
        unsafe {
            if !renews {
                let leaving = self
                    .context
                    .device
                    .run(Work::heavy(len), find_owner::<R, D>(geometry, tree, rank, columns.3, owners))?;
                return Ok((Min(NO_ID), Min(NO_ID), 0, leaving));
            }
            let (limits, written) = (Limits::of(geometry), 1 << self.position | 1 << images | 1 << anchors);
            let kernel = wrap::<R, D>(geometry, &limits, tree, rank, columns, owners);
            self.table.launch(0, written, 0..len, |table| table.device.run(Work::heavy(len), kernel))
        }
    }

    /// The rows that leave, ascending. The plan gets them by destination.
    fn plan_departures(&mut self) -> Result<Vec<u32>> {
        let (Migration { owners, leavers, destinations, plan, .. }, selection) =
            (&mut self.migration, &mut self.selection);
        // SAFETY: `wrap` gave every row an owner, and the leavers are rows.
        let count = unsafe {
            let count =
                selection.select(self.table.len(), is_leaving(owners.raw(), self.context.rank() as u32), leavers)?;
            self.context.device.run(count, look_up(leavers.raw(), owners.raw(), destinations.reserve(count)?))?;
            count
        };
        let rows = leavers.download(0..count)?;
        let mut departures: Vec<_> = destinations.download(0..count)?.into_iter().zip(rows.iter().copied()).collect();
        departures.retain(|&(owner, _)| owner != NOBODY);
        departures.sort_unstable();
        plan.sends = departures
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| Segment { peer: same[0].0 as usize, rows: same.len() })
            .collect();
        plan.rows.upload(&departures.iter().map(|&(_, row)| row).collect::<Vec<_>>())?;
        Ok(rows)
    }

    fn move_leavers(&mut self) -> Result<()> {
        const OPERATION: &str = "a migration";
        let (comm, leavers) = (self.context.comm.clone(), self.plan_departures());
        let plan = &mut self.migration.plan;
        plan.sends.retain(|_| leavers.is_ok());
        plan.announce(&comm, OPERATION)?;
        let arrivals = plan.arrivals();
        let has_room = self.make_room(arrivals);
        comm.agree(OPERATION, leavers.as_ref().map_err(Clone::clone).and(has_room))?;
        let (plan, nested) = (&self.migration.plan, self.table.nested_columns());
        let values = plan.send_values(&comm, &mut self.table, nested)?;
        // SAFETY: the plan lists rows of the table, and there is room for the arrivals.
        unsafe {
            plan.start(&self.context, (&self.table, &self.table), !nested, &mut self.mailbox)?
                .finish(&self.table, &self.mailbox)
        }?;
        self.table.adopt_rows_with(arrivals, values)?;
        self.table.swap_remove(&leavers?, &mut self.migration.leavers)
    }
}
