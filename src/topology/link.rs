//! Ties the tuples to the present rows of their members.
//!
//! Tuples first go to the ranks of their first members, and are sorted by those, so that a loop reads nearby rows. A member
//! on another rank is fetched once for each tuple that it is in, and its share goes back the same way.

use super::store::{Entries, TupleStore};
use crate::backend::{Device, Side};
use crate::comm::Fingerprint;
use crate::error::{Result, error, require};
use crate::parallel::{Selection, Sort, Split, lower_bound};
use crate::particles::{NO_ROW, Set, Whereabouts, row_of};
use crate::routing::{Plan, Segment, Traffic};
use crate::storage::{Atomic, Buffer, Column, ColumnMask, Distinct, Table, View, gather_rows};
use corpuscle_macros::kernel;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) const OPERATION: &str = "the linking of tuples to their members";

#[kernel(index)]
fn row_of_entry(entry: usize, entries: Entries, members: &View<u64>, slots: &View<u32>, ids: &View<u64>) -> u32 {
    row_of(entries.id(members, entry), slots, ids)
}

#[kernel(index)]
fn is_absent(entry: usize, rows: &View<u32>) -> bool {
    rows.at(entry) == NO_ROW
}

#[kernel(index)]
fn id_of_selected(k: usize, selected: &View<u32>, entries: Entries, members: &View<u64>) -> u64 {
    entries.id(members, selected.at(k) as usize)
}

#[kernel(index)]
fn is_not_among(tuple: usize, ascending: &View<u32>) -> bool {
    let place = lower_bound(ascending, tuple as u64);
    place == ascending.len() || ascending.at(place) != tuple as u32
}

#[kernel(index)]
fn point_at_fetched(k: usize, entries: &View<u32>, owned: usize, rows: &Atomic<u32>) {
    rows.swap(entries.at(k) as usize, (owned + k) as u32);
}

#[kernel(index)]
fn has_fetched_member(tuple: usize, entries: Entries, rows: &View<u32>, owned: usize) -> bool {
    let mut has_any = false;
    for member in 0..entries.size as usize {
        has_any |= rows.at(entries.of(tuple, member)) as usize >= owned;
    }
    has_any
}

/// An entry whose particle this rank does not have.
#[derive(Clone, Copy)]
pub(super) struct Absent {
    entry: u32,
    id: u64,
}

/// Entries whose particles other ranks have, by rank.
struct Remote(Vec<(Absent, Whereabouts)>);

impl Remote {
    fn entries(&self) -> Vec<u32> {
        self.0.iter().map(|(absent, _)| absent.entry).collect()
    }

    fn segments(&self) -> Vec<Segment> {
        let by_rank = self.0.chunk_by(|a, b| a.1.rank == b.1.rank);
        by_rank.map(|same| Segment { peer: same[0].1.rank, rows: same.len() }).collect()
    }
}

pub(super) struct Link {
    /// The `Set::row_order` that it is good for.
    pub row_order: Option<u64>,
    /// The row of each entry's particle. Past the set's own rows come those of `fetched`.
    pub rows: Buffer<u32>,
    /// It has the set's columns.
    pub fetched: Table,
    /// From the set to `fetched`.
    pub outward: Plan,
    /// From the entries of the fetched members to their ranks.
    pub homeward: Plan,
    /// The tuples by whether they have a fetched member. It is made only where messages are overlapped.
    pub split: Split,
    /// Where the fetched members were at the last link.
    owners: HashMap<u64, usize>,
    sort: Sort,
    pub selection: Selection,
    pub selected: Distinct,
    selected_ids: Buffer<u64>,
}

impl Link {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            row_order: None,
            rows: Buffer::new(device),
            fetched: Table::new(device, []),
            outward: Plan::new(device),
            homeward: Plan::new(device),
            split: Split::new(device),
            owners: HashMap::new(),
            sort: Sort::new(device),
            selection: Selection::new(device),
            selected: Distinct::new(device),
            selected_ids: Buffer::new(device),
        }
    }
}

impl TupleStore {
    /// Links the tuples to a set unless they are, and fetches these columns of the members that other ranks have.
    ///
    /// Collective.
    pub(crate) fn prepare(&mut self, set: &mut Set, operation: &str, reads: ColumnMask) -> Result<()> {
        let waited = set.store.context.wait_before_messages();
        self.link(set, operation, reads, waited)?;
        self.fetch(&set.store.table, reads)
    }

    /// The first half of a `prepare`. `ready` is how this rank's work has gone so far.
    ///
    /// Collective.
    pub(super) fn link(&mut self, set: &mut Set, operation: &str, reads: ColumnMask, ready: Result<()>) -> Result<()> {
        let context = set.store.context.clone();
        let ready = self.check_context(set).and(ready).and_then(|()| set.store.table.read(Side::Device, reads));
        let is_stale = self.link.row_order.is_none() || self.link.row_order != set.row_order();
        let settings = set.store.fingerprint((self.context.comm.container_number(), self.is_unwrapped, reads));
        let (any_is_stale, settings): (_, Fingerprint) =
            context.comm.all_reduce(operation, ready.map(|()| (is_stale, settings)))?;
        settings.check("their box, their tuples or their tuple kernel")?;
        if any_is_stale {
            let missing = self.link_all_but_missing(set)?;
            context.comm.all_reduce(OPERATION, missing.first().map_or(Ok(()), |&first| self.report_missing(first)))?;
            self.link.row_order = set.row_order();
        }
        Ok(())
    }

    /// The second half, from the table of the linked set.
    ///
    /// Collective.
    pub(super) fn fetch(&mut self, set: &Table, reads: ColumnMask) -> Result<()> {
        if self.context.ranks() > 1 && reads != 0 {
            self.link.outward.send(&self.context, Some(set), &mut self.link.fetched, reads)?;
        }
        Ok(())
    }

    fn check_context(&self, set: &Set) -> Result<()> {
        let is_shared = self.table.device.id == set.store.context.device.id;
        require!(is_shared, "the tuples and the particles belong to different contexts");
        Ok(())
    }

    fn report_missing(&mut self, missing: Absent) -> Result<()> {
        let tuple = missing.entry as usize % self.table.len();
        let all = self.members_on_host()?;
        let members = &all[tuple * self.size()..][..self.size()];
        Err(error!(
            Input,
            "the tuple {members:?} has the particle {}, which does not exist: `prune_tuples` removes such tuples",
            missing.id
        ))
    }

    /// Removes the tuples that have a particle that does not exist, and returns how many this rank has removed.
    ///
    /// Collective.
    pub(super) fn prune(&mut self, set: &mut Set) -> Result<usize> {
        let missing = self.link_all_but_missing(set)?;
        let mut broken: Vec<_> = missing.iter().map(|absent| absent.entry % self.table.len() as u32).collect();
        broken.sort_unstable();
        broken.dedup();
        if !broken.is_empty() {
            self.edit();
        }
        set.store.context.comm.all_reduce(OPERATION, self.remove(&broken))?;
        Ok(broken.len())
    }

    /// Takes out some rows, which ascend. The others keep their order.
    fn remove(&mut self, rows: &[u32]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let Link { rows: on_device, selection, selected, .. } = &mut self.link;
        on_device.upload(rows)?;
        selection.select(self.table.len(), is_not_among(&on_device.view()), selected)?;
        gather_rows(&mut self.table, selected)
    }

    /// Returns the entries whose particles no rank has. The link is complete only if no rank has any such.
    ///
    /// Collective.
    fn link_all_but_missing(&mut self, set: &mut Set) -> Result<Vec<Absent>> {
        let comm = set.store.context.comm.clone();
        self.link.row_order = None;
        let ready = self.check_context(set).and_then(|()| {
            set.index_ids()?;
            self.table.columns.iter_mut().try_for_each(|column| column.refresh(Side::Device))
        });
        set.check_together(OPERATION, "their box or their tuples", self.context.comm.container_number(), ready)?;
        if comm.size > 1 {
            self.follow_first_members(set)?;
        }

        let absent = self.sort_by_first_member(set).and_then(|()| self.find_rows(set, self.size()));
        let absent = comm.fail_together(OPERATION, absent)?;
        let (remote, missing) = self.locate(set, absent)?;
        if comm.all_reduce(OPERATION, Ok(!missing.is_empty()))? {
            return Ok(missing);
        }
        if comm.size > 1 {
            self.plan_exchanges(set, &remote)?;
        }
        let listed = self.list_memberships(set.store.table.len());
        comm.all_reduce(OPERATION, listed.and_then(|()| set.store.context.wait_before_messages()))?;
        Ok(missing)
    }

    /// Looks up the rows of the first so many members of each tuple, and returns the entries that have none.
    fn find_rows(&mut self, set: &Set, members: usize) -> Result<Vec<Absent>> {
        let (entries, member_ids) = self.columns.entries(&self.table);
        self.check_count(self.table.len())?;
        let count = members * self.table.len();
        let (slots, ids) = set.id_table();
        let Link { rows, selection, selected, selected_ids, .. } = &mut self.link;
        rows.target(count)?.fill(row_of_entry(entries, &member_ids, &slots, &ids))?;
        let absent = selection.select(count, is_absent(&rows.view()), selected)?;
        if absent == 0 {
            return Ok(Vec::new());
        }
        selected_ids.target(absent)?.fill(id_of_selected(&selected.view(), entries, &member_ids))?;
        let with_ids = selected.download()?.into_iter().zip(selected_ids.download()?);
        Ok(with_ids.map(|(entry, id)| Absent { entry, id }).collect())
    }

    fn sort_by_first_member(&mut self, set: &Set) -> Result<()> {
        let (entries, members) = self.columns.entries(&self.table);
        let (slots, ids) = set.id_table();
        self.link.sort.sort(self.table.len(), row_of_entry(entries, &members, &slots, &ids))?;
        gather_rows(&mut self.table, self.link.sort.order())
    }

    /// Returns the entries whose particles other ranks have, and the rest.
    ///
    /// Collective.
    fn locate(&self, set: &mut Set, absent: Vec<Absent>) -> Result<(Remote, Vec<Absent>)> {
        let ids: Vec<_> = absent.iter().map(|absent| absent.id).collect();
        let found = set.locate(&ids, &self.link.owners)?;
        let (remote, missing): (Vec<_>, Vec<_>) = absent.into_iter().partition(|absent| found.contains_key(&absent.id));
        let mut remote: Vec<_> = remote.into_iter().map(|absent| (absent, found[&absent.id])).collect();
        remote.sort_by_key(|(_, whereabouts)| whereabouts.rank);
        Ok((Remote(remote), missing))
    }

    /// No tuple is removed until all have arrived, so a failure loses none.
    ///
    /// Collective.
    fn follow_first_members(&mut self, set: &mut Set) -> Result<()> {
        let context = set.store.context.clone();
        let strays = context.comm.fail_together(OPERATION, self.find_rows(set, 1))?;
        let (leaving, _) = self.locate(set, strays)?;
        let mut rows = leaving.entries();
        let plan = &mut self.link.homeward;
        plan.set_traffic(Traffic::announce(&context.comm, OPERATION, leaving.segments())?);
        let arrivals = plan.arrivals();
        let ready = plan.rows.upload(&rows).and_then(|()| self.table.make_room_for(arrivals).map(drop));
        context.comm.all_reduce(OPERATION, ready)?;
        plan.send(&context, None, &mut self.table, !0)?;
        self.table.adopt_rows(arrivals);
        rows.sort_unstable();
        context.comm.all_reduce(OPERATION, self.remove(&rows))
    }

    /// Plans the fetching of members and the return of their shares. Their ranks also learn of their tuples.
    ///
    /// Collective.
    fn plan_exchanges(&mut self, set: &Set, remote: &Remote) -> Result<()> {
        let context = &set.store.context;
        let link = &mut self.link;
        link.owners = remote.0.iter().map(|(absent, whereabouts)| (absent.id, whereabouts.rank)).collect();
        let wanted_rows: Vec<_> = remote.0.iter().map(|(_, whereabouts)| whereabouts.row).collect();
        let asked = link.outward.fetch(context, remote.segments(), &wanted_rows)?;
        link.homeward.set_traffic(Traffic { sends: remote.segments(), receives: asked, own_rows: 0 });

        let type_of = |column: &Column| (column.info.type_id)();
        let columns = &set.store.table.columns;
        if !link.fetched.columns.iter().map(type_of).eq(columns.iter().map(type_of)) {
            link.fetched = Table::new(&context.device, columns.iter().map(|column| column.info));
        }
        let entries = remote.entries();
        let tuples: Vec<_> = entries.iter().map(|entry| entry % self.table.len() as u32).collect();
        let elsewhere = &mut self.memberships.elsewhere;
        let ready = link.fetched.clear_with_room_for(entries.len()).and_then(|()| {
            elsewhere.clear_with_room_for(link.homeward.arrivals())?;
            link.homeward.rows.upload(&tuples)
        });
        context.comm.all_reduce(OPERATION, ready)?;
        link.homeward.send(context, Some(&self.table), elsewhere, self.columns.mask())?;

        let owned = set.store.table.len();
        let pointed = link.homeward.rows.upload(&entries).and_then(|()| {
            let rows = link.rows.atomic();
            context.device.run(entries.len(), point_at_fetched(&link.homeward.rows.view(), owned, &rows))
        });
        let split = pointed.and_then(|()| {
            if !context.overlaps_messages {
                return Ok(());
            }
            let (entries, _) = self.columns.entries(&self.table);
            link.split.make(self.table.len(), has_fetched_member(entries, &link.rows.view(), owned))
        });
        context.comm.all_reduce(OPERATION, split)
    }
}
