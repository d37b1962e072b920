//! Keeps the halo of a dense grid current.
//!
//! A refresh has three steps. The rows beyond an open axis take its fixed value. The `GhostExchange` copies all others
//! from their owners, which may be this rank. Then the conditions of single faces, and after them the boundaries'
//! kernels, change what lies beyond their axes in place.
//!
//! Such a kernel must find all its columns freshly copied, or it would apply twice to some. So the columns that the
//! kernels touch are refreshed together, whenever one that they write is needed and any of them is stale.
//!
//! On a GPU with the whole grid, a stencil finds the images itself, as `folding` describes. It needs only the first step.

use super::fetch::{WantedPoint, plan_fetch};
use super::field::Field;
use super::patch::PatchRows;
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::error::Result;
use crate::grid::columns::ColumnUse;
use crate::grid::extent::{indices, overlap, shell};
use crate::grid::folding::Fold;
use crate::grid::mesh::HaloValue;
use crate::parallel::Merge;
use crate::routing::{GhostQuery, Transit};
use crate::storage::ColumnMask;

/// A refresh of the halo that is under way.
#[must_use]
pub(super) struct Refresh<'a> {
    /// There is none if no column was stale.
    transit: Option<Transit<'a>>,
    columns: ColumnMask,
}

impl Refresh<'_> {
    pub fn has_messages(&self) -> bool {
        self.transit.as_ref().is_some_and(Transit::has_messages)
    }
}

impl<const D: usize> Field<D> {
    /// The query for these columns of the halo, in an operation that merges by this rule if it merges at all.
    pub(in crate::grid) fn halo_query<'a>(
        &self,
        operation: &'a str,
        columns: ColumnMask,
        rule: Option<Merge>,
    ) -> GhostQuery<'a> {
        let mut query = GhostQuery::new(operation, columns);
        // A lone rank has nobody to compare with, and its steps can be short enough for the hashing to show.
        if self.context.ranks() > 1 {
            query.settings = Fingerprint::of((&self.boundaries, &self.faces, rule.map(|rule| rule as u8)));
        }
        query
    }

    /// What the kernels of all boundaries read and write.
    pub(super) fn boundary_columns(&self) -> ColumnUse {
        let kernels = self.boundaries.iter().filter_map(|boundary| boundary.kernel.as_ref());
        kernels.fold(ColumnUse::default(), |all, kernel| all.union(kernel.columns))
    }

    /// Has the boundaries' kernels run again when what they write is next needed.
    pub(in crate::grid) fn outdate_boundary_kernels(&mut self) {
        self.halo.invalidate(self.boundary_columns().writes & !self.halo.written_columns());
    }

    /// Readies the columns of a query and the halo's plan on every rank, and returns the columns that must be
    /// refreshed. `ready` is how this rank's work has gone so far.
    ///
    /// Collective.
    pub(in crate::grid) fn find_stale(&mut self, mut query: GhostQuery<'_>, ready: Result<()>) -> Result<ColumnMask> {
        let kernels = self.boundary_columns();
        let needs_kernels = query.columns & kernels.writes != 0;
        if needs_kernels {
            query.columns |= kernels.touched();
            // A GPU reports a fault only after the refresh has been counted as done.
            if self.context.device.faults.check(&self.boundary_launches).is_err() {
                self.halo.invalidate(kernels.writes);
            }
        }
        let stale = self.halo.find_stale(&self.context, &mut self.table, query, ready)?;
        if !self.is_halo_planned {
            self.plan_halo()?;
        }
        Ok(if needs_kernels && stale & kernels.touched() != 0 { stale | kernels.touched() } else { stale })
    }

    /// Collective.
    fn plan_halo(&mut self) -> Result<()> {
        let patch = &self.patch;
        let mut halo_points: Vec<_> = shell(&patch.stored, &patch.own).flat_map(|slab| indices(&slab)).collect();
        // In this order the two ends of a line, and the points that they copy, share their place in a cache.
        halo_points.sort_by_key(|&index| patch.strides.row(index));

        let mut wanted = Vec::new();
        let mut fixed_rows = [const { Vec::new() }; D];
        for index in halo_points {
            let target_row = patch.strides.row(index);
            match self.mesh.halo_value(index) {
                HaloValue::CopyOf(index) => wanted.push(WantedPoint { index, target_row }),
                HaloValue::Fixed { axis } => fixed_rows[axis].push(target_row as u32),
            }
        }

        let plan = plan_fetch(&self.context, &self.mesh, &self.decomposition, wanted.into_iter())?;
        let uploaded = (0..D).try_for_each(|axis| self.boundaries[axis].fixed_rows.upload(&fixed_rows[axis]));
        self.context.comm.all_reduce("the planning of a halo", uploaded)?;
        self.halo.plan = plan;
        self.is_halo_planned = true;
        Ok(())
    }

    /// Starts to refresh the columns that `find_stale` has returned. `context` is a clone of the field's own, so that
    /// the field stays free for other work meanwhile.
    ///
    /// Collective.
    pub(super) fn start_refresh<'a>(&mut self, context: &'a Context, columns: ColumnMask) -> Result<Refresh<'a>> {
        if columns == 0 {
            return Ok(Refresh { transit: None, columns });
        }
        self.halo.invalidate(columns);
        if columns & self.boundary_columns().reads != 0 {
            // What the kernels have made of the old values is out of date, even if nobody needs it yet.
            self.outdate_boundary_kernels();
        }
        self.fill_fixed_rows(columns)?;
        let transit = self.halo.start_refresh(context, &mut self.table, columns)?;
        Ok(Refresh { transit: Some(transit), columns })
    }

    /// The folds by which stencils over these columns do without the copies in the halo, if they can.
    pub(super) fn folds(&self, read: ColumnMask) -> Option<[Fold; D]> {
        let has_kernels = self.boundaries.iter().any(|boundary| boundary.kernel.is_some());
        let is_plain = !has_kernels && read & self.faces.columns() == 0;
        let can_fold = self.context.device.runs_in_lockstep() && !self.context.comm.has_peers() && is_plain;
        Fold::of_mesh(&self.mesh).filter(|_| can_fold)
    }

    /// `start_refresh`, as far as a stencil over the columns `read` needs it.
    ///
    /// Collective.
    pub(super) fn start_refresh_for_stencil<'a>(
        &mut self,
        context: &'a Context,
        read: ColumnMask,
        columns: ColumnMask,
    ) -> Result<Refresh<'a>> {
        if self.folds(read).is_none() {
            return self.start_refresh(context, columns);
        }
        let unfilled = columns & !self.halo.deferred_columns(&self.table);
        self.halo.invalidate(unfilled);
        self.fill_fixed_rows(unfilled)?;
        self.halo.defer(&self.table, unfilled);
        Ok(Refresh { transit: None, columns: 0 })
    }

    fn fill_fixed_rows(&mut self, columns: ColumnMask) -> Result<()> {
        self.boundaries.iter().try_for_each(|boundary| boundary.fill_fixed_rows(&mut self.table, columns))
    }

    /// Waits for the messages of a refresh, and completes it.
    pub(super) fn finish_refresh(&mut self, refresh: Refresh<'_>) -> Result<()> {
        let Some(transit) = refresh.transit else { return Ok(()) };
        let mut outcome = self.halo.finish_refresh(transit, &mut self.table);
        outcome = outcome.and_then(|()| self.impose_face_rules(refresh.columns));
        if outcome.is_ok() && refresh.columns & self.boundary_columns().writes != 0 {
            let first_launch = self.context.device.faults.now();
            outcome = self.run_boundary_kernels();
            self.boundary_launches = first_launch..self.context.device.faults.now();
        }
        if outcome.is_err() {
            self.halo.invalidate(refresh.columns);
        }
        outcome
    }

    fn run_boundary_kernels(&mut self) -> Result<()> {
        let stored = &self.patch.stored;
        for (axis, boundary) in self.boundaries.iter().enumerate() {
            // A kernel that writes nothing has no part in the halo.
            let Some(kernel) = boundary.kernel.as_ref().filter(|kernel| kernel.columns.writes != 0) else { continue };
            let mut between_faces = stored.clone();
            between_faces[axis] = overlap(stored, &self.mesh.extent())[axis].clone();
            for slab in shell(stored, &between_faces) {
                (kernel.apply)(PatchRows { table: &mut self.table, patch: &self.patch, mesh: &self.mesh }, &slab)?;
            }
        }
        Ok(())
    }

    /// `start_refresh` and `finish_refresh`. A fault in a boundary's kernel is its rank's error alone.
    ///
    /// Collective.
    pub(in crate::grid) fn refresh(&mut self, stale: ColumnMask) -> Result<()> {
        let context = self.context.clone();
        let refresh = self.start_refresh(&context, stale)?;
        self.finish_refresh(refresh)
    }

    /// Makes the halo of these columns current.
    ///
    /// Collective.
    pub(in crate::grid) fn refresh_if_stale(&mut self, operation: &str, columns: ColumnMask) -> Result<()> {
        let stale = self.find_stale(self.halo_query(operation, columns, None), Ok(()))?;
        self.refresh(stale)
    }

    /// Merges these columns of the halo, whatever it holds, into the points that it stands for.
    ///
    /// Collective.
    pub(in crate::grid) fn put_halo(
        &mut self,
        operation: &str,
        rule: Merge,
        columns: ColumnMask,
        ready: Result<()>,
    ) -> Result<()> {
        self.find_stale(self.halo_query(operation, columns, Some(rule)), ready)?;
        self.halo.put(&self.context, &mut self.table, rule, columns)
    }
}
