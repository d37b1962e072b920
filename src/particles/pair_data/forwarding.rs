//! Sends records after the particles that they belong to.
//!
//! A set remembers where its last migration has sent each particle, which settles nearly all. The rest are looked up in a
//! directory that is spread over the ranks by id, and in which each rank enters the particles that are new to it. That
//! happens after a restart, after several migrations in a row, and when particles have been removed.

use super::OPERATION;
use crate::backend::Device;
use crate::context::Context;
use crate::error::Result;
use crate::parallel::{Selection, Sort, lower_bound};
use crate::particles::Set;
use crate::particles::locating::look_up;
use crate::routing::{Plan, Segment, Traffic};
use crate::search::RecordColumns;
use crate::storage::{Buffer, Distinct, Table, View};
use corpuscle_macros::kernel;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

#[kernel(index)]
fn id_in_row(row: usize, ids: &View<u64>) -> u64 {
    ids.at(row)
}

#[kernel(index)]
fn is_missing(k: usize, first: usize, ids: &View<u64>, sorted: &View<u64>) -> bool {
    let id = ids.at(first + k);
    let place = lower_bound(sorted, id);
    place == sorted.len() || sorted.at(place) != id
}

#[kernel(index)]
fn selected_id(k: usize, first: usize, ids: &View<u64>, selected: &View<u32>) -> u64 {
    ids.at(first + selected.at(k) as usize)
}

/// A row, with the id that is in it.
#[derive(Clone, Copy)]
struct Stray {
    row: u32,
    id: u64,
}

/// Finds ids that are not among others.
struct StrayFinder {
    selection: Selection,
    selected: Distinct,
    ids: Buffer<u64>,
}

impl StrayFinder {
    fn missing(&mut self, ids: &View<u64>, rows: Range<usize>, sorted: &Sort) -> Result<Vec<Stray>> {
        let count = self.selection.select(
            rows.len(),
            is_missing(rows.start, ids, &sorted.keys().view()),
            &mut self.selected,
        )?;
        self.ids.target(count)?.fill(selected_id(rows.start, ids, &self.selected.view()))?;
        let found = self.selected.download()?.into_iter().zip(self.ids.download()?);
        Ok(found.map(|(k, id)| Stray { row: rows.start as u32 + k, id }).collect())
    }
}

pub(super) struct Forwarder {
    /// The ids of this rank's particles, now and at the last forwarding.
    present: Sort,
    earlier: Sort,
    stray_finder: StrayFinder,
    plan: Plan,
}

impl Forwarder {
    pub fn new(device: &Arc<Device>) -> Self {
        let stray_finder = StrayFinder {
            selection: Selection::new(device),
            selected: Distinct::new(device),
            ids: Buffer::new(device),
        };
        Self { present: Sort::new(device), earlier: Sort::new(device), stray_finder, plan: Plan::new(device) }
    }

    /// Adds the records of a set's particles that other ranks have. What is left behind does no harm.
    ///
    /// Collective.
    pub fn forward(&mut self, set: &mut Set, records: &mut Table) -> Result<()> {
        let context = set.store.context.clone();
        let comm = &context.comm;
        let addresses = set.migration.addresses.get_or_insert_default();
        let particles = 0..set.store.table.len();
        let ids = set.store.table.view(set.store.columns.id);
        let sorted = self.present.sort(particles.len(), id_in_row(&ids));

        let strays = comm.fail_together(OPERATION, sorted.and_then(|()| self.strays(records, 0)))?;
        let first_arrival = records.len();
        let mut lost = self.send(&context, records, strays, addresses)?;
        lost.extend(comm.fail_together(OPERATION, self.strays(records, first_arrival))?);
        if comm.all_reduce(OPERATION, Ok(!lost.is_empty()))? {
            let newcomers = self.stray_finder.missing(&ids, particles, &self.earlier);
            let newcomers = newcomers.map(|newcomers| newcomers.iter().map(|stray| stray.id).collect());
            let addresses = look_up(comm, newcomers, lost.iter().map(|stray| stray.id))?;
            self.send(&context, records, lost, &addresses)?;
        }
        std::mem::swap(&mut self.present, &mut self.earlier);
        Ok(())
    }

    /// The records from the `first` on whose particles are not here.
    fn strays(&mut self, records: &Table, first: usize) -> Result<Vec<Stray>> {
        self.stray_finder.missing(&records.view(RecordColumns::ID), first..records.len(), &self.present)
    }

    /// Sends the records that have an address, and returns the others.
    ///
    /// Collective.
    fn send(
        &mut self,
        context: &Context,
        records: &mut Table,
        mut strays: Vec<Stray>,
        addresses: &HashMap<u64, usize>,
    ) -> Result<Vec<Stray>> {
        let known = strays.extract_if(.., |stray| addresses.contains_key(&stray.id));
        let mut by_rank: Vec<_> = known.map(|stray| (addresses[&stray.id], stray.row)).collect();
        by_rank.sort_unstable();
        let segments = by_rank.chunk_by(|a, b| a.0 == b.0).map(|same| Segment { peer: same[0].0, rows: same.len() });
        self.plan.set_traffic(Traffic::announce(&context.comm, OPERATION, segments.collect())?);

        let arrivals = self.plan.arrivals();
        let uploaded = self.plan.rows.upload(&by_rank.iter().map(|&(_, row)| row).collect::<Vec<_>>());
        context.comm.all_reduce(OPERATION, uploaded.and_then(|()| records.make_room_for(arrivals).map(drop)))?;
        self.plan.send(context, None, records, !0)?;
        records.adopt_rows(arrivals);
        Ok(strays)
    }
}
