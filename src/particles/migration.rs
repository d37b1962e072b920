//! Wraps positions into the box, and moves particles to their owners.

use super::store::Store;
use crate::backend::{Device, Side, Work};
use crate::domain::{Cut, Geometry, WrapLimits, lift, owner};
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::{Min, Real, VecN};
use crate::parallel::Selection;
use crate::routing::{Plan, Segment, Traffic};
use crate::storage::{Buffer, ColumnMask, Distinct, SubColumn, View, adopt_rows_with, swap_remove_rows};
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
    any_leaves_its_rank: bool,
}

#[helper]
impl Reduce for Survey {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self { first_unusable: Min(NO_ID), first_outside: Min(NO_ID), outside: 0, any_leaves_its_rank: false }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            first_unusable: self.first_unusable.combine(other.first_unusable),
            first_outside: self.first_outside.combine(other.first_outside),
            outside: self.outside + other.outside,
            any_leaves_its_rank: self.any_leaves_its_rank | other.any_leaves_its_rank,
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
}

impl<R: Real, const D: usize> Ownership<R, D> {
    pub fn new(store: &Store, references: References) -> Self {
        let geometry = store.reference_geometry;
        let tests_faces = references == References::Reset && geometry.periodic[..D].contains(&false);
        Self { geometry, limits: WrapLimits::of(&geometry), tests_faces, rank: store.context.rank() as u32 }
    }
}

#[helper]
impl<R: Real, const D: usize> Ownership<R, D> {
    fn owner(&self, cuts: &View<Cut>, reference: VecN<R, D>) -> u32 {
        if self.tests_faces && !self.limits.locate(&self.geometry, reference).is_inside {
            return NOBODY;
        }
        if cuts.len() == 1 { 0 } else { owner(cuts, self.geometry.coordinate(lift(reference))) }
    }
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
    ownership: &Ownership<R, D>,
    cuts: &View<Cut>,
) -> Survey {
    let found = ownership.limits.bring_inside(&ownership.geometry, &mut particle.position, &mut particle.image);
    particle.reference = particle.position;
    let owner = ownership.owner(cuts, particle.position);
    Survey {
        first_unusable: Min(if found.is_usable { NO_ID } else { particle.id }),
        first_outside: Min(if owner == NOBODY { particle.id } else { NO_ID }),
        outside: (owner == NOBODY) as u64,
        any_leaves_its_rank: owner != ownership.rank,
    }
}

#[kernel(index)]
fn is_leaving<R: Real, const D: usize>(
    row: usize,
    ownership: &Ownership<R, D>,
    cuts: &View<Cut>,
    references: &View<VecN<R, D>>,
) -> bool {
    ownership.owner(cuts, references.at(row)) != ownership.rank
}

#[kernel(index)]
fn destination<R: Real, const D: usize>(
    k: usize,
    ownership: &Ownership<R, D>,
    cuts: &View<Cut>,
    references: &View<VecN<R, D>>,
    rows: &View<u32>,
) -> u32 {
    ownership.owner(cuts, references.at(rows.at(k) as usize))
}

#[kernel(index)]
fn leaving_id(k: usize, ids: &View<u64>, rows: &View<u32>) -> u64 {
    ids.at(rows.at(k) as usize)
}

/// The particles that leave this rank.
struct Departures {
    /// Ascending, with those that are removed.
    rows: Vec<u32>,
    sends: Vec<Segment>,
}

pub(crate) struct Migration {
    /// The particles of all ranks that have left through an open face, unless that is an error.
    pub escaped: Option<u64>,
    /// The rank that each id has gone to in the last exchange. It is kept once pair data or tuples have asked for it.
    pub(super) addresses: Option<HashMap<u64, usize>>,
    /// The decomposition on the device, and the one that it is a copy of.
    cuts: Buffer<Cut>,
    uploaded_cuts: Option<Arc<[Cut]>>,
    selection: Selection,
    leavers: Distinct,
    destinations: Buffer<u32>,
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
            selection: Selection::new(device),
            leavers: Distinct::new(device),
            destinations: Buffer::new(device),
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
        match references {
            References::Keep => {
                let test = &table.view(columns.reference);
                let any_leaves_its_rank =
                    context.device.run(Work::heavy(rows.len()), is_leaving(ownership, &cuts, test))?;
                Ok(Survey { any_leaves_its_rank, ..Survey::identity() })
            }
            References::Reset => {
                let wrapped = [columns.position, columns.id, columns.image, columns.reference].map(SubColumn::from);
                let written = 1 << columns.position | 1 << columns.image | 1 << columns.reference;
                table.launch(0, written, rows.clone(), |table| {
                    table.joint_target(&wrapped, rows).heavy().reduce(wrap(ownership, &cuts))
                })
            }
        }
    }

    /// The second half, given the survey of all ranks.
    ///
    /// Collective.
    pub(super) fn complete<R: Real, const D: usize>(
        &mut self,
        store: &mut Store,
        ownership: &Ownership<R, D>,
        survey: Survey,
    ) -> Result<()> {
        let Survey { first_unusable: Min(unusable), first_outside: Min(first_outside), outside, .. } = survey;
        require!(unusable == NO_ID, "the position of particle {unusable} is not finite, or is a billion boxes away");
        require!(
            outside == 0 || self.escaped.is_some(),
            "particle {first_outside} has left the box through an open face"
        );
        if survey.any_leaves_its_rank {
            let departures = self.find_departures(store, ownership);
            self.exchange(store, departures)?;
        }
        if let Some(escaped) = &mut self.escaped {
            *escaped += outside;
        }
        Ok(())
    }

    /// Also gives the plan its rows, by destination.
    fn find_departures<R: Real, const D: usize>(
        &mut self,
        store: &Store,
        ownership: &Ownership<R, D>,
    ) -> Result<Departures> {
        let references = store.table.view(store.columns.reference);
        let cuts = self.cuts.view();
        let is_leaving = is_leaving(ownership, &cuts, &references);
        let count = self.selection.select(store.table.len(), is_leaving, &mut self.leavers)?;
        self.destinations.target(count)?.fill(destination(ownership, &cuts, &references, &self.leavers.view()))?;
        let rows = self.leavers.download()?;

        let mut by_owner: Vec<_> = self.destinations.download()?.into_iter().zip(rows.iter().copied()).collect();
        by_owner.retain(|&(owner, _)| owner != NOBODY);
        by_owner.sort_unstable();
        self.plan.rows.upload(&by_owner.iter().map(|&(_, row)| row).collect::<Vec<_>>())?;
        if let Some(addresses) = &mut self.addresses {
            let ids = store.table.view(store.columns.id);
            self.leaving_ids.target(by_owner.len())?.fill(leaving_id(&ids, &self.plan.rows.view()))?;
            let owners = by_owner.iter().map(|&(owner, _)| owner as usize);
            *addresses = self.leaving_ids.download()?.into_iter().zip(owners).collect();
        }
        let segments = by_owner.chunk_by(|a, b| a.0 == b.0);
        let sends = segments.map(|same| Segment { peer: same[0].0 as usize, rows: same.len() }).collect();
        Ok(Departures { rows, sends })
    }

    /// No particle is removed until all have arrived, so a failure loses none.
    ///
    /// Collective.
    fn exchange(&mut self, store: &mut Store, departures: Result<Departures>) -> Result<()> {
        let comm = store.context.comm.clone();
        let sends = departures.as_ref().map(|departures| departures.sends.clone()).unwrap_or_default();
        self.plan.set_traffic(Traffic::announce(&comm, OPERATION, sends)?);
        let arrivals = self.plan.arrivals();
        let ready = departures.and_then(|departures| store.make_room(arrivals).map(|()| departures));
        let departures = comm.fail_together(OPERATION, ready)?;

        let table = &mut store.table;
        let nested = table.nested_columns();
        let nested_values = self.plan.send_nested(&comm, table, nested)?;
        self.plan.send(&store.context, None, table, !nested)?;
        adopt_rows_with(table, arrivals, nested_values)?;
        swap_remove_rows(table, &departures.rows, self.leavers.open())
    }
}
