//! Wraps positions into the box, and moves particles to their owners.

use super::store::Store;
use crate::backend::{Device, Side, Work};
use crate::domain::{Cut, Geometry, Region, WrapLimits, lift, owner};
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::{Min, Real, VecN};
use crate::routing::{Plan, Segment, Traffic};
use crate::storage::{Atomic, Buffer, ColumnMask, SubColumn, View, adopt_rows_with, swap_remove_rows};
use corpuscle_macros::{Aggregate, helper, kernel};
use std::collections::HashMap;
use std::sync::Arc;

pub(super) const OPERATION: &str = "a migration";

/// The owner of a particle that is removed.
const NOBODY: u32 = u32::MAX;
const NO_ID: u64 = u64::MAX;

/// What a migration does with the reference positions, which decide the owners.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum References {
    Keep,
    /// The positions are wrapped into the box, and become the new ones.
    Reset,
}

/// What a look at every particle has found.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Survey {
    /// The lowest id whose position is of no use.
    first_unusable: Min<u64>,
    /// The lowest id outside an open face, and how many are.
    first_outside: Min<u64>,
    outside: u64,
    /// How many leave their ranks, or the box.
    leaving: u64,
}

#[helper]
impl Reduce for Survey {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self { first_unusable: Min(NO_ID), first_outside: Min(NO_ID), outside: 0, leaving: 0 }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            first_unusable: self.first_unusable.combine(other.first_unusable),
            first_outside: self.first_outside.combine(other.first_outside),
            outside: self.outside + other.outside,
            leaving: self.leaving + other.leaving,
        }
    }
}

/// How one migration finds the owners.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Ownership<R: Real, const D: usize> {
    geometry: Geometry,
    limits: WrapLimits<R, D>,
    /// Only new reference positions can be outside an open face.
    tests_faces: bool,
    rank: u32,
    region: Region,
    has_peers: bool,
    /// Whether a particle that crosses a periodic face leaves the rank even if it comes back.
    is_own_neighbor: bool,
}

impl<R: Real, const D: usize> Ownership<R, D> {
    pub fn new(store: &Store, references: References) -> Self {
        let geometry = store.reference_geometry;
        let tests_faces = references == References::Reset && geometry.periodic[..D].contains(&false);
        let comm = &store.context.comm;
        Self {
            geometry,
            limits: WrapLimits::of(&geometry),
            tests_faces,
            rank: comm.rank as u32,
            region: store.region(),
            has_peers: comm.has_peers(),
            is_own_neighbor: comm.is_own_neighbor(),
        }
    }
}

#[helper]
impl<R: Real, const D: usize> Ownership<R, D> {
    fn owner(&self, cuts: &View<Cut>, reference: VecN<R, D>) -> u32 {
        if self.tests_faces && !self.limits.locate(&self.geometry, reference).is_inside {
            return NOBODY;
        }
        if !self.has_peers {
            return self.rank;
        }
        let coordinate = self.geometry.coordinate(lift(reference));
        if self.region.contains(coordinate) { self.rank } else { owner(cuts, coordinate) }
    }
}

/// Adds a row and its new owner to a list in no order, whose length is the `count`.
#[helper]
fn list_leaver(row: usize, owner: u32, count: &Atomic<u32>, leavers: &Atomic<u64>) {
    leavers.swap(count.add(0, 1) as usize, (owner as u64) << 32 | row as u64);
}

/// The columns that wrapping works on.
#[derive(Aggregate)]
struct Wrapped<R: Real, const D: usize> {
    position: VecN<R, D>,
    id: u64,
    image: [i32; 3],
    reference: VecN<R, D>,
}

#[kernel]
fn wrap<R: Real, const D: usize>(
    particle: &mut Wrapped<R, D>,
    #[index] row: usize,
    ownership: &Ownership<R, D>,
    cuts: &View<Cut>,
    count: &Atomic<u32>,
    leavers: &Atomic<u64>,
) -> Survey {
    let found = ownership.limits.bring_inside(&ownership.geometry, &mut particle.position, &mut particle.image);
    particle.reference = particle.position;
    let owner = ownership.owner(cuts, particle.position);
    let has_crossed = (found.turns[0] | found.turns[1] | found.turns[2]) != 0;
    let leaves = owner != ownership.rank || ownership.is_own_neighbor && has_crossed;
    if leaves {
        list_leaver(row, owner, count, leavers);
    }
    Survey {
        first_unusable: Min(if found.is_usable { NO_ID } else { particle.id }),
        first_outside: Min(if owner == NOBODY { particle.id } else { NO_ID }),
        outside: (owner == NOBODY) as u64,
        leaving: leaves as u64,
    }
}

/// Returns 1 if the particle leaves.
#[kernel(index)]
fn find_owner<R: Real, const D: usize>(
    row: usize,
    ownership: &Ownership<R, D>,
    cuts: &View<Cut>,
    references: &View<VecN<R, D>>,
    count: &Atomic<u32>,
    leavers: &Atomic<u64>,
) -> u64 {
    let owner = ownership.owner(cuts, references.at(row));
    if owner != ownership.rank {
        list_leaver(row, owner, count, leavers);
    }
    (owner != ownership.rank) as u64
}

#[kernel(index)]
fn leaving_id(k: usize, ids: &View<u64>, rows: &View<u32>) -> u64 {
    ids.at(rows.at(k) as usize)
}

/// The particles that leave this rank.
pub(super) struct Departures {
    /// Ascending, with those that are removed.
    rows: Vec<u32>,
    sends: Vec<Segment>,
    /// The rank that each of the plan's rows goes to.
    owners: Vec<u32>,
}

pub(crate) struct Migration {
    /// The particles of all ranks that have left through an open face, unless that is an error.
    pub escaped: Option<u64>,
    /// The rank that each id has gone to in the last exchange. It is kept once pair data or tuples have asked for it.
    pub(super) addresses: Option<HashMap<u64, usize>>,
    /// The decomposition on the device, and the one that it is a copy of.
    cuts: Buffer<Cut>,
    uploaded_cuts: Option<Arc<[Cut]>>,
    /// What the last survey has listed, and the count that it kept on the device.
    leavers: Buffer<u64>,
    count: Buffer<u32>,
    moves: Buffer<u32>,
    leaving_ids: Buffer<u64>,
    plan: Plan,
}

impl Migration {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        Self {
            escaped: None,
            addresses: None,
            cuts: Buffer::new(device),
            uploaded_cuts: None,
            leavers: Buffer::new(device),
            count: Buffer::new(device),
            moves: Buffer::new(device),
            leaving_ids: Buffer::new(device),
            plan: Plan::new(device),
        }
    }

    /// The local first half of a migration. The columns that are about to be `overwritten` may be invalid.
    pub(super) fn survey<R: Real, const D: usize>(
        &mut self,
        store: &mut Store,
        ownership: &Ownership<R, D>,
        references: References,
        overwritten: ColumnMask,
    ) -> Result<Survey> {
        let Store { context, table, columns, decomposition, .. } = store;
        context.wait()?;
        table.read(Side::Device, !overwritten & columns.visible())?;
        for column in &mut table.columns {
            column.refresh(Side::Device)?;
        }
        if !self.uploaded_cuts.as_ref().is_some_and(|cuts| Arc::ptr_eq(cuts, &decomposition.cuts)) {
            self.cuts.upload(&decomposition.cuts)?;
            self.uploaded_cuts = Some(decomposition.cuts.clone());
        }
        let cuts = self.cuts.view();
        let rows = 0..table.len();
        let any_can_leave = ownership.has_peers || ownership.tests_faces;
        self.leavers.reserve(if any_can_leave { rows.len() } else { 0 })?;
        let count = self.count.atomic_zeros(usize::from(any_can_leave))?;
        let survey = match references {
            References::Keep => {
                let references = table.view(columns.reference);
                let leavers = self.leavers.atomic();
                let find = find_owner(ownership, &cuts, &references, &count, &leavers);
                Survey { leaving: context.device.run(Work::heavy(rows.len()), find)?, ..Survey::identity() }
            }
            References::Reset => {
                let wrapped = [columns.position, columns.id, columns.image, columns.reference].map(SubColumn::from);
                let written = 1 << columns.position | 1 << columns.image | 1 << columns.reference;
                let leavers = self.leavers.atomic();
                table.launch(0, written, rows.clone(), |table| {
                    table.joint_target(&wrapped, rows).heavy().reduce(wrap(ownership, &cuts, &count, &leavers))
                })?
            }
        };
        self.leavers.reserve(survey.leaving as usize)?;
        Ok(survey)
    }

    /// The second half, given the survey of all ranks, and the departures if those have been planned.
    ///
    /// Collective.
    pub(super) fn complete(&mut self, store: &mut Store, survey: Survey, planned: Option<Departures>) -> Result<()> {
        let Survey { first_unusable: Min(unusable), first_outside: Min(first_outside), outside, .. } = survey;
        require!(unusable == NO_ID, "the position of particle {unusable} is not finite, or is a billion boxes away");
        require!(
            outside == 0 || self.escaped.is_some(),
            "particle {first_outside} has left the box through an open face"
        );
        if survey.leaving > 0 {
            let departures = match planned {
                Some(departures) => departures,
                None => {
                    let own = self.plan_departures(store, Ok(()))?;
                    store.context.comm.fail_together(OPERATION, own)?
                }
            };
            self.exchange(store, &departures)?;
        }
        if let Some(escaped) = &mut self.escaped {
            *escaped += outside;
        }
        Ok(())
    }

    /// Also gives the plan its rows, by destination.
    fn find_departures(&mut self) -> Result<Departures> {
        let mut leavers = self.leavers.download()?;
        let row_of = |&leaver: &u64| leaver as u32;
        let mut rows: Vec<_> = leavers.iter().map(row_of).collect();
        rows.sort_unstable();

        // The owner is the upper half of each.
        let owner_of = |&leaver: &u64| (leaver >> 32) as u32;
        leavers.retain(|leaver| owner_of(leaver) != NOBODY);
        leavers.sort_unstable();
        self.plan.rows.upload(&leavers.iter().map(row_of).collect::<Vec<_>>())?;
        let owners: Vec<_> = leavers.iter().map(owner_of).collect();
        let segments = owners.chunk_by(|a, b| a == b);
        let sends = segments.map(|same| Segment { peer: same[0] as usize, rows: same.len() }).collect();
        Ok(Departures { rows, sends, owners })
    }

    /// Tells the peers who leaves, unless the survey has failed, and makes room for those who arrive. The inner result is
    /// this rank's, and must go into an all-reduce.
    ///
    /// Collective.
    pub(super) fn plan_departures(&mut self, store: &mut Store, surveyed: Result<()>) -> Result<Result<Departures>> {
        let departures = surveyed.and_then(|()| self.find_departures());
        let sends = departures.as_ref().map(|departures| departures.sends.clone()).unwrap_or_default();
        self.plan.set_traffic(Traffic::announce(&store.context.comm, OPERATION, sends)?);
        Ok(departures.and_then(|departures| {
            store.make_room(self.plan.arrivals())?;
            self.plan.reserve(&store.context, &store.table, !store.table.nested_columns())?;
            self.leaving_ids.reserve(if self.addresses.is_some() { departures.owners.len() } else { 0 })?;
            Ok(departures)
        }))
    }

    /// No particle is removed until all have arrived, so a failure loses none.
    ///
    /// Collective.
    fn exchange(&mut self, store: &mut Store, departures: &Departures) -> Result<()> {
        if let Some(addresses) = &mut self.addresses {
            let ids = store.table.view(store.columns.id);
            self.leaving_ids.target(departures.owners.len())?.fill(leaving_id(&ids, &self.plan.rows.view()))?;
            let owners = departures.owners.iter().map(|&owner| owner as usize);
            *addresses = self.leaving_ids.download()?.into_iter().zip(owners).collect();
        }
        let comm = store.context.comm.clone();
        let arrivals = self.plan.arrivals();
        let table = &mut store.table;
        let nested = table.nested_columns();
        let nested_values = self.plan.send_nested(&comm, table, nested)?;
        self.plan.send(&store.context, None, table, !nested)?;
        adopt_rows_with(table, arrivals, nested_values)?;
        swap_remove_rows(table, &departures.rows, &mut self.moves)
    }
}
