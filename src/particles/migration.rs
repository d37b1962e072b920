//! Wraps positions into the box, and moves particles to their owners.

use super::Set;
use crate::backend::{Device, Side, Work};
use crate::domain::{Cut, Geometry, Limits, lift, owner};
use crate::error::require;
use crate::routing::{Plan, Segment};
use crate::storage::{Buffer, Distinct, Mask, Part};
use crate::{Aggregate, Max, Min, MinMax, Real, Result, VecN, View, helper, kernel};
use std::sync::Arc;

pub(super) struct Migration {
    cuts: Buffer<Cut>,
    /// What `cuts` holds.
    uploaded: Option<Arc<[Cut]>>,
    leavers: Distinct,
    destinations: Buffer<u32>,
    plan: Plan,
}

impl Migration {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            cuts: Buffer::new(device),
            uploaded: None,
            leavers: Distinct::new(device),
            destinations: Buffer::new(device),
            plan: Plan::new(device),
        }
    }
}

/// The lowest id without a usable position, the lowest outside an open face, the number outside, and whether any leaves its rank.
type Census = (Min<u64>, Min<u64>, u64, bool);

/// The owner of a particle that is removed.
const NOBODY: u32 = u32::MAX;
const NO_ID: u64 = u64::MAX;

/// How one migration finds the owners.
#[derive(Aggregate, Clone, Copy)]
struct Rules<R: Real, const D: usize> {
    geometry: Geometry,
    limits: Limits<R, D>,
    /// Only new anchors can be outside an open face.
    tests_faces: bool,
    rank: u32,
}

#[helper]
impl<R: Real, const D: usize> Rules<R, D> {
    fn owner(&self, cuts: &View<Cut>, anchor: VecN<R, D>) -> u32 {
        if self.tests_faces && !self.limits.turns(&self.geometry, anchor).2 {
            return NOBODY;
        }
        if cuts.len() == 1 { 0 } else { owner(cuts, self.geometry.coordinate(lift(anchor))) }
    }
}

/// A row is a position, an id, an image and an anchor.
#[kernel]
fn wrap<R: Real, const D: usize>(
    row: &mut (VecN<R, D>, u64, [i32; 3], VecN<R, D>),
    rules: &Rules<R, D>,
    cuts: &View<Cut>,
) -> Census {
    let (mut position, mut image) = (row.0, row.2);
    let (turns, mut is_usable, _) = rules.limits.turns(&rules.geometry, position);
    if is_usable && (turns[0] | turns[1] | turns[2]) != 0 {
        is_usable = rules.limits.wrap(&rules.geometry, turns, &mut position, &mut image);
        if is_usable {
            row.0 = position;
            row.2 = image;
        }
    }
    row.3 = position;
    let owner = rules.owner(cuts, position);
    (
        Min(if is_usable { NO_ID } else { row.1 }),
        Min(if owner == NOBODY { row.1 } else { NO_ID }),
        (owner == NOBODY) as u64,
        owner != rules.rank,
    )
}

#[kernel(index)]
fn is_leaving<R: Real, const D: usize>(
    row: usize,
    rules: &Rules<R, D>,
    cuts: &View<Cut>,
    anchors: &View<VecN<R, D>>,
) -> bool {
    rules.owner(cuts, anchors.at(row)) != rules.rank
}

#[kernel(index)]
fn destination<R: Real, const D: usize>(
    k: usize,
    rules: &Rules<R, D>,
    cuts: &View<Cut>,
    anchors: &View<VecN<R, D>>,
    rows: &View<u32>,
) -> u32 {
    rules.owner(cuts, anchors.at(rows.at(k) as usize))
}

impl Set {
    /// Collective: sends each particle to the owner of its anchor. With `renews`, which valid anchors make optional, the
    /// wrapped positions become the anchors first. The columns in `doomed` are about to be overwritten, so they may be
    /// invalid.
    pub(crate) fn migrate<R: Real, const D: usize>(&mut self, renews: bool, doomed: Mask) -> Result<()> {
        let is_seen = self.layout.seen == Some(self.position_version());
        self.layout.displace();
        let (geometry, rank) = (self.geometry, self.context.rank() as u32);
        let tests_faces = renews && geometry.periodic[..D].contains(&false);
        let rules = Rules::<R, D> { geometry, limits: Limits::of(&geometry), tests_faces, rank };
        let census = self
            .take_census(&rules, renews, doomed)
            .map(|census| (census, Max(self.next_id), MinMax::of(u8::from(self.escaped.is_some()))));
        let ((Min(unusable), Min(first_outside), outside, any_leaves), Max(next_id), removes) =
            self.context.comm.agree("a migration", census)?;
        require!(removes.min == removes.max, "only some ranks have called `remove_escaping`");
        require!(unusable == NO_ID, "the position of particle {unusable} is not finite, or is a billion boxes away");
        require!(
            outside == 0 || self.escaped.is_some(),
            "particle {first_outside} has left the box through an open face"
        );
        self.next_id = next_id;
        if any_leaves {
            let leavers = self.plan_departures(&rules);
            self.move_leavers(leavers)?;
        }
        self.escaped = self.escaped.map(|escaped| escaped + outside);
        (self.layout.is_placed, self.layout.seen) = (true, is_seen.then(|| self.position_version()));
        Ok(())
    }

    fn take_census<R: Real, const D: usize>(
        &mut self,
        rules: &Rules<R, D>,
        renews: bool,
        doomed: Mask,
    ) -> Result<Census> {
        let (ids, images, anchors) = (self.id_column(), self.image_column(), self.anchor_column());
        if renews {
            self.layout.invalidate();
        }
        self.context.wait()?;
        self.table.read(Side::Device, !doomed & self.visible_columns())?;
        self.table.columns.iter_mut().try_for_each(|column| column.refresh(Side::Device))?;
        let (Migration { cuts, uploaded, .. }, len) = (&mut self.migration, self.table.len());
        if !uploaded.as_ref().is_some_and(|cuts| Arc::ptr_eq(cuts, &self.decomposition.cuts)) {
            cuts.upload(&self.decomposition.cuts)?;
            *uploaded = Some(self.decomposition.cuts.clone());
        }
        if !renews {
            let any_leaves = self
                .context
                .device
                .run(Work::heavy(len), is_leaving(rules, &cuts.view(), &self.table.view(anchors)))?;
            return Ok((Min(NO_ID), Min(NO_ID), 0, any_leaves));
        }
        let columns = [self.position, ids, images, anchors].map(Part::from);
        self.table.launch(0, 1 << self.position | 1 << images | 1 << anchors, 0..len, |table| {
            table.joint_target(&columns, 0..len).heavy().reduce(wrap(rules, &cuts.view()))
        })
    }

    /// The rows that leave, ascending. The plan gets them by destination.
    fn plan_departures<R: Real, const D: usize>(&mut self, rules: &Rules<R, D>) -> Result<Vec<u32>> {
        let anchors = self.table.view(self.anchor_column());
        let Migration { cuts, leavers, destinations, plan, .. } = &mut self.migration;
        let count = self.selection.select(self.table.len(), is_leaving(rules, &cuts.view(), &anchors), leavers)?;
        destinations.target(count)?.fill(destination(rules, &cuts.view(), &anchors, &leavers.view()))?;
        let rows = leavers.download()?;
        let mut departures: Vec<_> = destinations.download()?.into_iter().zip(rows.iter().copied()).collect();
        departures.retain(|&(owner, _)| owner != NOBODY);
        departures.sort_unstable();
        plan.sends = departures
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| Segment { peer: same[0].0 as usize, rows: same.len() })
            .collect();
        plan.rows.upload(&departures.iter().map(|&(_, row)| row).collect::<Vec<_>>())?;
        Ok(rows)
    }

    fn move_leavers(&mut self, leavers: Result<Vec<u32>>) -> Result<()> {
        const OPERATION: &str = "a migration";
        let (comm, plan) = (self.context.comm.clone(), &mut self.migration.plan);
        plan.sends.retain(|_| leavers.is_ok());
        plan.announce(&comm, OPERATION)?;
        let arrivals = plan.arrivals();
        let has_room = self.make_room(arrivals);
        comm.agree(OPERATION, leavers.as_ref().map_err(Clone::clone).and(has_room))?;
        let (plan, nested) = (&mut self.migration.plan, self.table.nested_columns());
        let values = plan.send_values(&comm, &mut self.table, nested)?;
        plan.send(&self.context, None, &mut self.table, !nested)?;
        self.table.adopt_rows_with(arrivals, values)?;
        self.table.swap_remove(&leavers?, self.migration.leavers.open())
    }
}
