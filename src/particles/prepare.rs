//! Readies sets of particles and a neighbour list for a pair loop.
//!
//! For each set, the ranks pool their `Status`, `decide` what is due, and do it. Then the list is built if it must be.

use super::limits::{check_range, check_size};
use super::neighbors::{ListUse, SearchState, Settings};
use super::rebuild::RebuildColumns;
use super::schedule::{Demand, Due, Expiry, Status, decide};
use super::set::Set;
use crate::backend::Side;
use crate::error::{Result, require};
use crate::math::{Max, Min, Or, Real};
use crate::search::{KeyColumns, Reach, SearchedSet};
use crate::storage::{ColumnMask, View};
use corpuscle_macros::kernel;

/// One set in a pair loop, with the columns that the loop uses.
pub(super) struct Participant<'a> {
    pub set: &'a mut Set,
    pub keys: KeyColumns,
    /// Those read of a particle in its own row.
    pub own_reads: ColumnMask,
    /// Those read of it as a neighbour, which ghosts must have.
    pub neighbor_reads: ColumnMask,
    pub writes: ColumnMask,
    /// Whether the kernel itself reads the neighbours' positions or images.
    pub reads_places: bool,
    /// Whether a launch has begun ahead of the agreement, so that the host must not wait for all launches.
    pub has_head_start: bool,
}

/// What is left to do for one set, once its arrangement is current.
struct Remainder {
    stale_ghosts: ColumnMask,
    needs_list: bool,
    checks_symmetry: bool,
}

/// What a pair loop asks, whichever the set.
#[derive(Clone, Copy)]
pub(super) struct LoopRequest<'a> {
    pub operation: &'a str,
    pub list_use: ListUse,
    /// Whether this rank wants to check the kernel's mark.
    pub checks_symmetry: bool,
}

/// What the loop itself must still do.
pub(super) struct Prepared {
    /// The columns of the neighbours whose ghosts are stale. The loop may refresh them while it works.
    pub stale_ghosts: ColumnMask,
    /// Whether any rank wants to check the kernel's mark, so that all must.
    pub checks_symmetry: bool,
}

/// The lowest id whose cutoff is not allowed.
#[kernel(index)]
fn check_cutoff<R: Real>(row: usize, cutoffs: &View<R>, ids: &View<u64>, most: R) -> Min<u64> {
    Min(if R::ZERO <= cutoffs.at(row) && cutoffs.at(row) <= most { u64::MAX } else { ids.at(row) })
}

impl<'a> Participant<'a> {
    /// One of which nothing is read or written yet.
    pub fn new(set: &'a mut Set, cutoff: Option<usize>) -> Self {
        let keys = KeyColumns { position: set.store.columns.position, id: set.store.columns.id, cutoff };
        Self { set, keys, own_reads: 0, neighbor_reads: 0, writes: 0, reads_places: false, has_head_start: false }
    }

    pub fn reads(&self) -> ColumnMask {
        self.own_reads | self.neighbor_reads
    }

    pub fn searched(&mut self) -> SearchedSet<'_> {
        self.set.searched(self.keys).0
    }

    /// Whether there are reference positions that a loop with these settings can go on from.
    pub fn has_references(&self, settings: &Settings) -> bool {
        let validity = &self.set.validity;
        // An unchecked list cannot tell what a new box means for it.
        let is_overtaken = validity.must_wrap && matches!(settings.expiry(), Expiry::Every(_));
        validity.last_rebuild.is_some_and(|last| settings.distance() <= last.distance) && !is_overtaken
    }

    fn check_cutoffs<R: Real>(&self, most: f64) -> Result<()> {
        let Some(column) = self.keys.cutoff else { return Ok(()) };
        let table = &self.set.store.table;
        let Min(id) =
            table.device.run(table.len(), check_cutoff(&table.view(column), &table.view(self.keys.id), R::of(most)))?;
        require!(id == u64::MAX, "the cutoff of particle {id} is not between 0 and that of the search, {most}");
        Ok(())
    }

    /// Makes what the loop reads current on the device, and looks at this rank's part of the set.
    fn status<R: Real, const D: usize>(
        &mut self,
        settings: &Settings,
        request: LoopRequest<'_>,
        lacks_list: bool,
    ) -> Result<Status> {
        settings.check()?;
        check_range::<R>(settings.cutoff)?;
        let reads = self.reads() | 1 << self.keys.id;
        let lacks_references = !self.has_references(settings);
        let store = &mut self.set.store;
        // With a head start, it is the reading of the displacement below that brings a fault to light.
        if !self.has_head_start {
            store.context.wait_before_messages()?;
        }
        let references = if lacks_references { 0 } else { 1 << store.columns.reference };
        store.table.read(Side::Device, reads | references)?;
        self.check_cutoffs::<R>(settings.cutoff)?;

        let set = &mut *self.set;
        let checks_skin = !lacks_references && matches!(settings.expiry(), Expiry::Skin(_));
        if checks_skin && set.validity.must_wrap {
            set.wrap_keeping_references::<R, D>()?;
            set.reserve_unwrapped()?;
        }
        let has_list = request.list_use != ListUse::None;
        Ok(Status {
            lacks_references,
            lacks_arrangement: set.validity.arrangement.is_none(),
            lacks_list,
            has_moved: set.validity.seen_positions != Some(set.store.position_version()),
            is_wrapped: set.validity.is_wrapped(),
            displacement: Max(if checks_skin { set.displacement::<R, D>()? } else { 0.0 }),
            stale_ghosts: Or(set.ghosts.exchange.stale_columns(&set.store.table) as u64),
            checks_symmetry: request.checks_symmetry,
            particles: set.store.table.len() as u64,
            settings: set.store.fingerprint((settings, self.neighbor_reads, self.reads_places, has_list)),
        })
    }

    fn rebuild_columns(&self) -> RebuildColumns {
        RebuildColumns { for_ghosts: self.neighbor_reads, overwritten: self.writes & !self.reads() }
    }

    /// Rebuilds the set if its cells are those of an earlier box.
    ///
    /// Collective, after `agree_and_update`.
    fn catch_up_with_box<R: Real, const D: usize>(&mut self) -> Result<()> {
        let is_behind = self.set.store.reference_geometry != self.set.store.geometry;
        let Some(last) = self.set.validity.last_rebuild.filter(|_| is_behind) else { return Ok(()) };
        self.set.rebuild::<R, D>(last.distance, self.rebuild_columns())?;
        self.set.validity.ask_for(last.asked);
        Ok(())
    }

    /// Agrees with the other ranks on what is due, and rebuilds or rearranges the set if that is.
    ///
    /// Collective.
    fn agree_and_update<R: Real, const D: usize>(
        &mut self,
        settings: &Settings,
        request: LoopRequest<'_>,
        lacks_list: bool,
    ) -> Result<Remainder> {
        let own = self.status::<R, D>(settings, request, lacks_list);
        let columns = self.rebuild_columns();
        let set = &mut *self.set;
        let status = set.store.context.comm.all_reduce(request.operation, own)?;
        status.settings.check("their box, neighbours or pair kernel")?;
        set.validity.seen_positions = Some(set.store.position_version());
        if let Some(last) = &mut set.validity.last_rebuild {
            last.age += u64::from(status.has_moved);
            last.is_wrapped = status.is_wrapped;
        }

        let expiry = match settings.expiry() {
            Expiry::Skin(skin) => Expiry::Skin(set.skin_left(settings.cutoff, skin)),
            unchecked @ Expiry::Every(_) => unchecked,
        };
        let reads_places = self.reads_places;
        let demand = Demand { distance: settings.distance(), expiry, ghost_columns: columns.for_ghosts, reads_places };
        let due = decide(&status, set.validity.last_rebuild, demand);
        if let Due::Rebuild { distance } | Due::Rearrange { distance } = due {
            check_size::<R>(&set.store.geometry, distance, status.particles)?;
            set.check_resolution::<R>("the cutoff", settings.cutoff);
        }
        let stale_ghosts = match due {
            Due::RefreshGhosts { stale } | Due::Relist { stale } => stale,
            Due::Rearrange { distance } => set.rearrange::<R, D>(distance, columns).map(|()| 0)?,
            Due::Rebuild { distance } => set.rebuild::<R, D>(distance, columns).map(|()| 0)?,
        };
        set.validity.ask_for(demand.distance);
        let needs_list = !matches!(due, Due::RefreshGhosts { .. });
        Ok(Remainder { stale_ghosts, needs_list, checks_symmetry: status.checks_symmetry })
    }
}

/// The particles of a pair loop, and their neighbours if those are another set.
pub(super) struct Participants<'a> {
    pub own: Participant<'a>,
    pub others: Option<Participant<'a>>,
}

impl Participants<'_> {
    pub fn neighbors(&self) -> &Set {
        self.others.as_ref().unwrap_or(&self.own).set
    }

    pub fn neighbors_mut(&mut self) -> &mut Set {
        self.others.as_mut().unwrap_or(&mut self.own).set
    }

    /// The serial numbers of the two arrangements, which identify a list made from them.
    pub fn arrangements(&self) -> Option<(u64, u64)> {
        self.own.set.validity.arrangement.zip(self.neighbors().validity.arrangement)
    }

    /// Gives two sets one decomposition.
    fn align(&mut self) -> Result<()> {
        let Some(Participant { set: others, .. }) = &mut self.others else { return Ok(()) };
        let own = &mut *self.own.set;
        others.store.table.check_device(&own.store.context.device, "the other set")?;
        require!(own.store.geometry == others.store.geometry, "the two sets of particles have different boxes");
        if own.align(&mut others.store.decomposition) {
            others.validity.forget_placement();
        }
        Ok(())
    }

    /// Does whatever is due before a pair loop, but for refreshing the ghosts.
    ///
    /// Collective.
    pub fn prepare<R: Real, const D: usize>(
        &mut self,
        state: &mut SearchState,
        request: LoopRequest<'_>,
    ) -> Result<Prepared> {
        self.align()?;
        let device = self.own.set.store.context.device.clone();
        let is_one_set = self.others.is_none();
        state.settings.choose_halving(&device, request.list_use, is_one_set);
        let lacks_list = !state.has_list(&device, is_one_set, self.arrangements());

        let mut remainder = self.own.agree_and_update::<R, D>(&state.settings, request, lacks_list)?;
        if let Some(others) = &mut self.others {
            // A new arrangement of either set needs a new list. Only the neighbours' ghosts are read.
            remainder = others.agree_and_update::<R, D>(&state.settings, request, remainder.needs_list)?;
            // One set is looked up in the other's cells, so both must be of one box.
            if self.own.set.store.reference_geometry != others.set.store.reference_geometry {
                self.own.catch_up_with_box::<R, D>()?;
                others.catch_up_with_box::<R, D>()?;
                remainder.needs_list = true;
            }
        }
        if remainder.needs_list && request.list_use != ListUse::None {
            self.build_list::<R>(state)?;
        }
        Ok(Prepared { stale_ghosts: remainder.stale_ghosts, checks_symmetry: remainder.checks_symmetry })
    }

    /// Collective.
    fn build_list<R: Real>(&self, state: &mut SearchState) -> Result<()> {
        let Set { store, cells, .. } = &*self.own.set;
        let device = &store.context.device;
        let rows = store.table.len();
        let geometry = &store.reference_geometry;
        let reach = Reach::new::<R>(geometry, state.settings.distance());
        let pairing = state.settings.pairing(device, self.others.is_none(), rows);
        state.built_from = None;
        let built = state.list_on(device).build(geometry, reach, cells, rows, &self.neighbors().cells, pairing);
        store.context.comm.all_reduce("the listing of neighbours", built)?;
        state.built_from = self.arrangements();
        state.builds += 1;
        Ok(())
    }
}
