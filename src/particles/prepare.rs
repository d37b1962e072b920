//! Readies sets of particles and a neighbour list for a pair loop.
//!
//! For each set, the ranks pool their `Status`, `decide` what is due, and do it. Then `list_building` makes a new
//! list if one is needed.

use super::head_start::EarlyWork;
use super::limits::check_size;
use super::list_building::ListingAgreement;
use super::rebuild::RebuildColumns;
use super::schedule::{Demand, Due, Expiry, Status, decide};
use super::search_state::{Role, SearchState, SizeVersion};
use super::set::Set;
use super::settings::{ListUse, Settings};
use super::validity::{LastRebuild, Method};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Or, Real};
use crate::search::{KeyColumns, Reach, SearchedSet, SizeSurvey};
use crate::storage::ColumnMask;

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
    pub early: EarlyWork,
}

/// What is left to do for one set, once its arrangement is current.
struct Remainder {
    stale_ghosts: ColumnMask,
    needs_list: bool,
}

/// What the ranks have found of both sets together.
#[derive(Clone, Copy)]
struct Findings {
    method: Method,
    sizes: SizeSurvey,
    /// About how many particles on each rank look for neighbours.
    searching: u64,
}

/// What a pair loop asks, whichever the set.
#[derive(Clone, Copy)]
pub(super) struct LoopRequest<'a> {
    pub operation: &'a str,
    pub list_use: ListUse,
    /// Whether this rank wants to check the kernel's mark.
    pub checks_symmetry: bool,
    pub pair_data: PairDataUse,
}

/// Whether a loop's kernel takes pair data, and where this rank has that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PairDataUse {
    None,
    /// It is beside the search's last list.
    BesideList,
    /// It is new, or has yet to be carried over from another list.
    Elsewhere,
}

/// What the loop itself must still do.
pub(super) struct Prepared {
    /// The columns of the neighbours whose ghosts are stale. The loop may refresh them while it works.
    pub stale_ghosts: ColumnMask,
    /// Whether any rank wants to check the kernel's mark, so that all must.
    pub checks_symmetry: bool,
    /// Whether the list is another than any rank's pair data was last used with.
    pub is_new_to_pair_data: bool,
}

impl<'a> Participant<'a> {
    /// One of which nothing is read or written yet.
    pub fn new(set: &'a mut Set, keys: KeyColumns) -> Self {
        Self { set, keys, own_reads: 0, neighbor_reads: 0, writes: 0, reads_places: false, early: EarlyWork::default() }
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
        let serves = |last: LastRebuild| last.method == Method::Tree || settings.distance() <= last.distance;
        validity.last_rebuild.is_some_and(serves) && !is_overtaken
    }

    pub fn size_version(&self) -> Option<SizeVersion> {
        let version = |column: usize| self.set.store.table.columns[column].version;
        let columns = [self.keys.cutoff.map(version), self.keys.half_widths.map(version)];
        self.set.validity.arrangement.map(|arrangement| SizeVersion { arrangement, columns })
    }

    /// Checks the particles' sizes, unless they are as they were in the last loop. If the search `has_list`, it also
    /// compares them with those that its tree was made for.
    fn survey_sizes<R: Real, const D: usize>(
        &self,
        state: &mut SearchState,
        role: Role,
        has_list: bool,
    ) -> Result<SizeSurvey> {
        if self.keys.sizes() == 0 {
            return Ok(SizeSurvey::identity());
        }
        let version = self.size_version();
        if let Some(survey) = state.survey(role, version) {
            return Ok(survey);
        }
        let tree = state.tree.as_deref().filter(|_| has_list);
        let listed = tree.map(|search| if role == Role::Own { search.own() } else { &search.others });
        let survey = SizeSurvey::of::<R, D>(&self.set.store.table, self.keys, state.settings.criterion(), listed)?;
        state.surveys[role as usize] = version.map(|version| (version, survey));
        Ok(survey)
    }

    /// Makes what the loop reads current on the device, and looks at this rank's part of the set.
    fn status<R: Real, const D: usize>(
        &mut self,
        state: &mut SearchState,
        role: Role,
        request: LoopRequest<'_>,
        lacks_list: bool,
    ) -> Result<Status> {
        self.early.fault.take().map_or(Ok(()), Err)?;
        let settings = &state.settings;
        settings.check::<R>()?;
        require!(
            settings.nearest.is_none() || request.list_use != ListUse::None,
            "a search for the nearest cannot be `unlisted`"
        );
        require!(
            settings.exclusions.is_empty() || request.list_use != ListUse::None && role == Role::Own,
            "a search that is `excluding` pairs can be neither `unlisted` nor between two sets"
        );
        let reads = self.reads() | 1 << self.keys.id;
        let lacks_references = !self.has_references(settings);
        let store = &mut self.set.store;
        let is_provisional = self.early.is_launched && store.context.comm.has_peers();
        // With a head start, it is the reading of the displacement that waits for the launches before.
        if self.early.is_launched {
            store.context.device.report_faults()?;
        } else {
            store.context.wait_before_messages()?;
        }
        let references = if lacks_references { 0 } else { 1 << store.columns.reference };
        store.table.read(Side::Device, reads | references)?;
        let sizes = self.survey_sizes::<R, D>(state, role, !lacks_list)?;

        let settings = &state.settings;
        let set = &mut *self.set;
        let checks_skin = !lacks_references && matches!(settings.expiry(), Expiry::Skin(_));
        if checks_skin && set.validity.must_wrap {
            set.wrap_keeping_references::<R, D>()?;
            set.reserve_unwrapped()?;
        }
        let form_of_loop = (request.list_use != ListUse::None, request.pair_data != PairDataUse::None);
        Ok(Status {
            lacks_references,
            lacks_arrangement: set.validity.arrangement.is_none(),
            lacks_list,
            lacks_pair_data: request.pair_data == PairDataUse::Elsewhere,
            has_moved: set.validity.seen_positions != Some(set.store.position_version()),
            is_wrapped: set.validity.is_wrapped(),
            displacement: Max(if checks_skin && !is_provisional { set.displacement::<R, D>()? } else { 0.0 }),
            is_provisional,
            sizes,
            stale_ghosts: Or(set.ghosts.exchange.stale_columns(&set.store.table) as u64),
            checks_symmetry: request.checks_symmetry,
            particles: set.store.table.len() as u64,
            settings: set.store.fingerprint((settings, self.neighbor_reads, self.reads_places, form_of_loop)),
        })
    }

    fn rebuild_columns(&self) -> RebuildColumns {
        RebuildColumns {
            for_ghosts: self.neighbor_reads,
            overwritten: self.writes & !self.reads(),
            cutoff: self.keys.cutoff,
        }
    }

    /// Rebuilds the set if its cells are those of an earlier box.
    ///
    /// Collective, after `update`.
    fn catch_up_with_box<R: Real, const D: usize>(&mut self) -> Result<()> {
        let is_behind = self.set.store.reference_geometry != self.set.store.geometry;
        let Some(last) = self.set.validity.last_rebuild.filter(|_| is_behind) else { return Ok(()) };
        self.set.rebuild::<R, D>(last.distance, last.method, self.rebuild_columns())?;
        self.set.validity.ask_for(last.asked, last.asked_method);
        Ok(())
    }

    /// Returns the status of all ranks.
    ///
    /// Collective.
    fn agree<R: Real, const D: usize>(
        &mut self,
        state: &mut SearchState,
        role: Role,
        request: LoopRequest<'_>,
        lacks_list: bool,
    ) -> Result<Status> {
        let own = self.status::<R, D>(state, role, request, lacks_list);
        let mut status = self.set.store.context.comm.all_reduce(request.operation, own)?;
        status.settings.check("their box, neighbours or pair kernel")?;
        self.early.refreshed = 0;
        if status.is_provisional {
            let confirmed = self.confirm::<R, D>(request.operation, &status, state.settings.expiry())?;
            status.displacement = status.displacement.combine(confirmed);
        }
        let set = &mut *self.set;
        if status.has_moved {
            set.validity.trend.note(status.displacement.0);
        }
        set.validity.seen_positions = Some(set.store.position_version());
        if let Some(last) = &mut set.validity.last_rebuild {
            last.age += u64::from(status.has_moved);
            last.is_wrapped = status.is_wrapped;
        }
        Ok(status)
    }

    /// Rebuilds or rearranges the set if that is due.
    ///
    /// Collective.
    fn update<R: Real, const D: usize>(
        &mut self,
        settings: &Settings,
        status: &Status,
        findings: Findings,
    ) -> Result<Remainder> {
        let columns = self.rebuild_columns();
        let set = &mut *self.set;
        let Max(widest_box) = findings.sizes.widest_box;
        let expiry = match settings.expiry() {
            // Any strain may change who is nearest. No displacement is within a negative skin, so this forces a rebuild.
            Expiry::Skin(_) if settings.nearest.is_some() && !set.has_box_of_references() => Expiry::Skin(-1.0),
            Expiry::Skin(skin) => Expiry::Skin(set.skin_left(settings.cutoff + 2.0 * widest_box, skin)),
            unchecked @ Expiry::Every(_) => unchecked,
        };
        let demand = Demand {
            distance: settings.distance(),
            method: findings.method,
            expiry,
            ghost_columns: columns.for_ghosts,
            reads_places: self.reads_places,
        };
        let due = decide(status, set.validity.last_rebuild, demand);
        if let Due::Rebuild { distance, method } | Due::Rearrange { distance, method } = due {
            if method == Method::Cells {
                check_size::<R>(&set.store.geometry, distance, status.particles, findings.searching)?;
            }
            if settings.nearest.is_none() {
                set.check_resolution::<R>("the cutoff", settings.cutoff);
            }
        }
        let stale_ghosts = match due {
            Due::RefreshGhosts { stale } | Due::Relist { stale } => stale & !self.early.refreshed,
            Due::Rearrange { distance, method } => set.rearrange::<R, D>(distance, method, columns).map(|()| 0)?,
            Due::Rebuild { distance, method } => set.rebuild::<R, D>(distance, method, columns).map(|()| 0)?,
        };
        set.validity.ask_for(demand.distance, demand.method);
        Ok(Remainder { stale_ghosts, needs_list: !matches!(due, Due::RefreshGhosts { .. }) })
    }
}

/// The particles of a pair loop, and their neighbours if those are another set.
pub(super) struct Participants<'a> {
    pub own: Participant<'a>,
    pub others: Option<Participant<'a>>,
    pub listing: ListingAgreement,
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

        let status = self.own.agree::<R, D>(state, Role::Own, request, lacks_list)?;
        let agree_on_others =
            |others: &mut Participant<'_>| others.agree::<R, D>(state, Role::Others, request, lacks_list);
        let of_others = self.others.as_mut().map(agree_on_others).transpose()?;
        let findings = self.findings::<R>(&state.settings, &status, of_others.as_ref());

        let of_own = Findings { searching: if is_one_set { findings.searching } else { 0 }, ..findings };
        let mut remainder = self.own.update::<R, D>(&state.settings, &status, of_own)?;
        if let Some((others, status)) = self.others.as_mut().zip(of_others) {
            // A new arrangement of either set needs a new list. Only the neighbours' ghosts are read.
            let own_needs_list = remainder.needs_list;
            remainder = others.update::<R, D>(&state.settings, &status, findings)?;
            remainder.needs_list |= own_needs_list;
            // One set is looked up in the other's cells, so both must be of one box.
            if self.own.set.store.reference_geometry != others.set.store.reference_geometry {
                self.own.catch_up_with_box::<R, D>()?;
                others.catch_up_with_box::<R, D>()?;
                remainder.needs_list = true;
            }
        }
        let Remainder { mut stale_ghosts, needs_list } = remainder;
        if self.listing == ListingAgreement::MayWait && stale_ghosts != 0 {
            self.listing = ListingAgreement::AtOnce;
        }
        if needs_list && self.neighbors().validity.method() == Method::Tree {
            self.build_by_tree::<R, D>(state, request.list_use)?;
            stale_ghosts = 0;
        } else if needs_list {
            self.build_by_cells::<R>(state, request.list_use)?;
        }
        if needs_list {
            state.leave_out::<R, D>(self.own.set)?;
        }
        let is_new_to_pair_data = needs_list || status.lacks_pair_data;
        Ok(Prepared { stale_ghosts, checks_symmetry: status.checks_symmetry, is_new_to_pair_data })
    }

    /// The statuses are those of all ranks, so all choose one method.
    fn findings<R: Real>(&self, settings: &Settings, status: &Status, of_others: Option<&Status>) -> Findings {
        let store = &self.own.set.store;
        let sizes = of_others.map_or(status.sizes, |others| status.sizes.combine(others.sizes));
        let distance = settings.distance();
        let needs_tree = settings.nearest.is_some()
            || settings.criterion().has_boxes
            || sizes.is_uneven()
            || Reach::new::<R>(&store.geometry, distance).is_blurred(distance);
        let method = if needs_tree { Method::Tree } else { Method::Cells };
        Findings { method, sizes, searching: status.particles.div_ceil(store.context.ranks() as u64) }
    }
}
