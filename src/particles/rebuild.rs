//! Migrations and rebuilds: the steps in their order, and what each leaves valid.

use super::Set;
use super::locality::MeshCells;
use super::migration::{self, Ownership, References};
use super::store::Store;
use super::validity::{Distance, LastRebuild, Method};
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::error::{Result, require};
use crate::math::Real;
use crate::routing::Packed;
use crate::search::{Cells, Members, Reach};
use crate::storage::{ColumnMask, View, gather_rows};
use std::hash::Hash;

/// The columns that matter to a rebuild.
#[derive(Clone, Copy)]
pub(super) struct RebuildColumns {
    /// Those that the new ghosts get.
    pub for_ghosts: ColumnMask,
    /// Those that are about to be overwritten, and so may be invalid.
    pub overwritten: ColumnMask,
    /// That of the particles' own cutoffs, if they have any.
    pub cutoff: Option<usize>,
}

/// When the ranks tell each other how many particles they will send.
#[derive(Clone, Copy, PartialEq)]
enum Announcing {
    /// Once they have agreed on what they found, and only if any particle leaves.
    AfterSurvey,
    /// Before that, which saves an agreement. They must just have agreed to migrate.
    AtOnce,
}

/// An operation that needs the particles near their ranks' regions, but has no list.
#[derive(Clone, Copy)]
pub(crate) struct Settling<'a, const D: usize> {
    pub operation: &'a str,
    /// What the ranks must share for it, in the user's words.
    pub settings_name: &'a str,
    /// How far outside its region a particle may be.
    pub slack: f64,
    /// The order that suits it, if any does.
    pub cells: Option<MeshCells<D>>,
}

/// Lends the reference positions and the ids of the particles, and of the ghosts that have these images.
pub(super) fn members<R: Real, const D: usize, T>(
    store: &Store,
    ghost_images: &View<[i32; 3]>,
    work: impl FnOnce(&Members<'_, R, D>) -> T,
) -> T {
    let Store { table, columns, reference_geometry: geometry, .. } = store;
    let positions = &table.view(columns.reference);
    let ids = &table.view(columns.id);
    work(&Members { geometry, positions, ids, owned: table.len(), ghost_images })
}

/// The cells for a rank's particles and so many ghosts.
fn cells_for(store: &Store, ghosts: usize, reach: Reach) -> Cells {
    Cells::new(&store.reference_geometry, &store.region(), reach, store.table.len() + ghosts)
}

impl Set {
    /// Sends each particle to the owner of its reference position. The `overwritten` columns may be invalid.
    ///
    /// Collective.
    pub(super) fn migrate<R: Real, const D: usize>(
        &mut self,
        references: References,
        overwritten: ColumnMask,
    ) -> Result<()> {
        self.migrate_with::<R, D>(references, overwritten, Announcing::AfterSurvey)
    }

    /// Collective.
    fn migrate_with<R: Real, const D: usize>(
        &mut self,
        references: References,
        overwritten: ColumnMask,
        announcing: Announcing,
    ) -> Result<()> {
        let Self { store, validity, ids, .. } = self;
        let were_seen = validity.seen_positions == Some(store.position_version());
        match references {
            References::Keep => validity.forget_placement(),
            References::Reset => {
                validity.forget_references();
                store.reference_geometry = store.geometry;
            }
        }
        let ownership = Ownership::<R, D>::new(store, references);
        let removes_escaping = Fingerprint::of(self.migration.escaped.is_some());
        let mut own = self.migration.survey(store, &ownership, references, overwritten);
        let mut departures = None;
        if announcing == Announcing::AtOnce && store.context.comm.has_peers() {
            let planned = self.migration.plan_departures(store, own.clone().map(drop))?;
            own = planned.as_ref().map_err(Clone::clone).and(own);
            departures = planned.ok();
        }
        let own = own.map(|survey| (survey, ids.status(), store.fingerprint(()), removes_escaping));
        let (survey, all_ids, boxes, removes_escaping) = store.context.comm.all_reduce(migration::OPERATION, own)?;
        boxes.check("their box")?;
        require!(removes_escaping.is_common(), "only some ranks have called `remove_escaping`");
        ids.reconcile(store, migration::OPERATION, all_ids)?;
        self.migration.complete(store, survey, departures)?;
        validity.is_placed = true;
        validity.seen_positions = were_seen.then(|| store.position_version());
        Ok(())
    }

    /// Takes the positions as the new references, and arranges the particles for pairs within this distance.
    ///
    /// Collective, after an all-reduce.
    pub(super) fn rebuild<R: Real, const D: usize>(
        &mut self,
        distance: f64,
        method: Method,
        columns: RebuildColumns,
    ) -> Result<()> {
        self.migrate_with::<R, D>(References::Reset, columns.overwritten, Announcing::AtOnce)?;
        self.arrange::<R, D>(distance, method, columns, References::Reset)?;
        self.validity.last_rebuild = Some(LastRebuild { distance, method, ..LastRebuild::default() });
        self.record_displacement(Distance::Known(0.0));
        Ok(())
    }

    /// Makes again what the last rebuild made from the reference positions. It follows a restart, or a change of
    /// the ranks' regions.
    ///
    /// Collective.
    pub(super) fn rearrange<R: Real, const D: usize>(
        &mut self,
        distance: f64,
        method: Method,
        columns: RebuildColumns,
    ) -> Result<()> {
        self.migrate::<R, D>(References::Keep, columns.overwritten)?;
        self.validity.displacement = None;
        self.arrange::<R, D>(distance, method, columns, References::Keep)
    }

    /// Collective, after a migration.
    fn arrange<R: Real, const D: usize>(
        &mut self,
        distance: f64,
        method: Method,
        columns: RebuildColumns,
        references: References,
    ) -> Result<()> {
        self.loop_memory.forget_split();
        match method {
            Method::Tree => self.arrange_along_curve::<R, D>(columns.cutoff)?,
            Method::Cells => while self.arrange_by_cell::<R, D>(distance, columns.for_ghosts, references)? {},
        }
        self.validity.record_arrangement();
        self.validity.seen_positions = Some(self.store.position_version());
        Ok(())
    }

    /// Sorts the particles by cell, makes their ghosts, and puts both into the cell list. Returns whether that must be
    /// repeated, because a rank has come upon a crowd.
    ///
    /// Collective.
    fn arrange_by_cell<R: Real, const D: usize>(
        &mut self,
        distance: f64,
        ghost_columns: ColumnMask,
        references: References,
    ) -> Result<bool> {
        let Self { store, ghosts, cells, .. } = self;
        let reach = Reach::new::<R>(&store.reference_geometry, distance);
        // After a reset, the positions need not be sent beside the references.
        let derived = if references == References::Reset { ghost_columns & 1 << store.columns.position } else { 0 };
        let sent = ghost_columns & !derived | 1 << store.columns.reference | 1 << store.columns.id;

        let grid = cells_for(store, 0, reach);
        let sorted = members::<R, D, _>(store, &ghosts.images.view(), |own| cells.sort(grid, own));
        let reach_units = reach.units(&store.reference_geometry);
        let packed = ghosts.plan(store, sorted.map(|()| &*cells), reach_units, sent)?;
        let reordered = self.reorder_and_send::<R, D>(sent, packed)?;

        let Self { store, ghosts, cells, .. } = self;
        let grid = cells_for(store, ghosts.len(), reach);
        let stored = reordered.and_then(|()| {
            if derived != 0 {
                ghosts.place_at_references::<R, D>(store)?;
            }
            members::<R, D, _>(store, &ghosts.images.view(), |all| cells.store(grid, all))
        });
        store.context.comm.all_reduce("the sorting into cells", stored)
    }

    /// Gives the rows the order of the cells, so that neighbours in space are neighbours in memory, and sends these columns
    /// to the ghosts. A GPU does both at once. The inner result is this rank's alone.
    ///
    /// Collective.
    fn reorder_and_send<R: Real, const D: usize>(
        &mut self,
        columns: ColumnMask,
        packed: Option<Packed>,
    ) -> Result<Result<()>> {
        let Self { store, ghosts, cells, loop_memory, .. } = self;
        let context = store.context.clone();
        let mut reordered = gather_rows(&mut store.table, cells.order());
        let under_way = ghosts.start_refresh::<R, D>(&context, store, columns, packed)?;
        if context.overlaps_messages {
            loop_memory.forget_split();
            reordered = reordered.and_then(|()| loop_memory.split_at(ghosts.interior, cells, store.table.len()));
        }
        ghosts.finish_refresh::<R, D>(store, under_way)?;
        Ok(reordered)
    }

    /// Migrates the particles if any may be too far outside its rank's region. Every rank must share the `settings`. The
    /// `overwritten` columns may be invalid.
    ///
    /// Collective.
    pub(crate) fn settle<R: Real, const D: usize>(
        &mut self,
        Settling { operation, settings_name, slack, cells }: Settling<'_, D>,
        overwritten: ColumnMask,
        settings: impl Hash,
    ) -> Result<()> {
        let mut own = self.has_strayed::<R, D>(slack);
        if let (Ok(true), Some(cells)) = (&own, &cells) {
            own = self.keep_locality::<R, D>(cells).and(own);
        }
        let own = own.map(|has_strayed| (has_strayed, !self.validity.is_placed, self.store.fingerprint(settings)));
        let comm = &self.store.context.comm;
        let (any_has_strayed, any_is_misplaced, settings) = comm.all_reduce(operation, own)?;
        settings.check(settings_name)?;
        if any_has_strayed || any_is_misplaced {
            self.migrate::<R, D>(if any_has_strayed { References::Reset } else { References::Keep }, overwritten)?;
            // These references serve no distance, so the next pair loop makes its own.
            self.validity.last_rebuild.get_or_insert_default();
        }
        if any_has_strayed {
            // The next transfer need not measure it.
            self.record_displacement(Distance::Known(0.0));
        }
        Ok(())
    }

    fn has_strayed<R: Real, const D: usize>(&mut self, slack: f64) -> Result<bool> {
        let columns = self.store.columns;
        self.store.table.read(Side::Device, 1 << columns.position)?;
        if self.validity.last_rebuild.is_none() || self.validity.is_wrapped() || self.validity.must_wrap {
            return Ok(true);
        }
        self.store.table.read(Side::Device, 1 << columns.reference)?;
        let is_near = self.displacement::<R, D>()? <= slack;
        Ok(!is_near)
    }
}
