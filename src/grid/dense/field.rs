//! The parts of a dense grid, none of which depends on the type of its points.

use super::boundary::Boundary;
use super::faces::FaceRules;
use super::fetch::{WantedPoint, plan_fetch};
use super::patch::{Patch, PatchRows};
use crate::backend::Side;
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::domain::Decomposition;
use crate::error::Result;
use crate::grid::columns::{properties_of, table_of_zeros};
use crate::grid::extent::{Extent, indices, shell, volume};
use crate::grid::mesh::Mesh;
use crate::grid::recent::Recent;
use crate::grid::resolution::{BoxWindow, Reader};
use crate::grid::transfer::DepositScratch;
use crate::kernel::aggregate::Aggregate;
use crate::parallel::Total;
use crate::routing::GhostExchange;
use crate::storage::{ColumnMask, Table};
use std::ops::Range;
use std::sync::Arc;

const REDISTRIBUTION: &str = "the redistribution of a grid";

pub(crate) struct Field<const D: usize> {
    pub context: Context,
    pub mesh: Mesh<D>,
    pub decomposition: Decomposition,
    pub patch: Patch<D>,
    pub table: Table,
    /// One for each axis.
    pub boundaries: Vec<Boundary<D>>,
    pub faces: FaceRules,
    pub(in crate::grid) halo: GhostExchange,
    /// The halo's plan is made when it is first needed.
    pub(super) is_halo_planned: bool,
    /// The launches of the boundaries' kernels when they last ran.
    pub(super) boundary_launches: Range<u64>,
    pub(super) total: Total,
    /// It is made at the first deposit.
    pub(in crate::grid) deposit_scratch: Option<Box<DepositScratch<D>>>,
    /// What grids of other resolutions have read of it.
    pub(in crate::grid) windows: Recent<Reader<D>, BoxWindow<D>>,
}

/// Copies of some points of a grid.
pub(crate) struct Copies<const D: usize> {
    pub table: Table,
    /// The index of each row.
    pub indices: Vec<[i64; D]>,
}

impl<const D: usize> Field<D> {
    /// This rank's part of a grid of zeros.
    pub(in crate::grid) fn new<A: Aggregate>(
        context: &Context,
        mesh: Mesh<D>,
        decomposition: Decomposition,
    ) -> Result<Self> {
        const { assert!(A::IS_FLAT, "a grid cannot hold a `List` or `HostOnly`: a `BoundedList` will do") };
        let device = &context.device;
        let patch = Patch::of(&mesh, &decomposition, context.rank())?;
        let boundaries = (0..D).map(|axis| Boundary::new::<A>(device, mesh.axis_kind(axis))).collect::<Result<_>>()?;
        let table = table_of_zeros(device, A::PROPERTIES.iter().copied(), patch.rows)?;
        Ok(Self {
            context: context.clone(),
            mesh,
            decomposition,
            patch,
            table,
            boundaries,
            faces: FaceRules::default(),
            halo: GhostExchange::new(device, A::PROPERTIES.len()),
            is_halo_planned: false,
            boundary_launches: 0..0,
            total: Total::new(device),
            deposit_scratch: None,
            windows: Recent::default(),
        })
    }

    pub(super) fn rows(&mut self) -> PatchRows<'_, D> {
        PatchRows { table: &mut self.table, patch: &self.patch, mesh: &self.mesh }
    }

    /// Takes another decomposition, and moves the points to their new owners if its cuts differ.
    ///
    /// Collective if they do.
    pub(in crate::grid) fn redistribute(&mut self, decomposition: Decomposition) -> Result<()> {
        let old_cuts = &self.decomposition.cuts;
        if !Arc::ptr_eq(old_cuts, &decomposition.cuts) && *old_cuts != decomposition.cuts {
            self.move_points(&decomposition)?;
        }
        self.decomposition = decomposition;
        Ok(())
    }

    /// It changes nothing if it fails.
    ///
    /// Collective.
    fn move_points(&mut self, decomposition: &Decomposition) -> Result<()> {
        let context = self.context.clone();
        // Ranks that have taken their cuts from different containers would lose some points and double others.
        let cuts: Vec<_> = decomposition.cuts.iter().map(|cut| (cut.axis, cut.at)).collect();
        let patch = Patch::of(&self.mesh, decomposition, context.rank());
        let own_cuts = patch.as_ref().map(|_| Fingerprint::of(cuts)).map_err(Clone::clone);
        context.comm.all_reduce(REDISTRIBUTION, own_cuts)?.check("the container that a grid is aligned with")?;
        let patch = patch?;

        let wanted = indices(&patch.own).map(|index| WantedPoint { index, target_row: patch.strides.row(index) });
        self.table = self.fetch(REDISTRIBUTION, !0, patch.rows, wanted)?;
        self.patch = patch;
        self.halo = GhostExchange::new(&context.device, self.table.columns.len());
        self.is_halo_planned = false;
        self.deposit_scratch = None;
        self.windows = Recent::default();
        Ok(())
    }

    /// Copies these columns of the points that a larger box has beyond the rank's own. A rank without points gets none.
    ///
    /// Collective.
    pub fn fetch_around(&mut self, operation: &str, outer: &Extent<D>, columns: ColumnMask) -> Result<Copies<D>> {
        self.context.comm.check_same(operation, "the properties that they write", columns)?;
        let own = &self.patch.own;
        let mut around = Vec::new();
        if volume(own) > 0 {
            around.extend(shell(outer, own).flat_map(|slab| indices(&slab)));
        }
        let wanted = around.iter().enumerate().map(|(target_row, &index)| WantedPoint { index, target_row });
        let table = self.fetch(operation, columns, around.len(), wanted)?;
        Ok(Copies { table, indices: around })
    }

    /// A new table of so many rows, with these columns of the wanted points and zeros elsewhere.
    ///
    /// Collective.
    fn fetch(
        &mut self,
        operation: &str,
        columns: ColumnMask,
        rows: usize,
        wanted: impl Iterator<Item = WantedPoint<D>>,
    ) -> Result<Table> {
        let context = &self.context;
        let room = self.table.read(Side::Device, columns).and_then(|()| {
            context.wait()?;
            table_of_zeros(&context.device, properties_of(&self.table), rows)
        });
        let mut copies = context.comm.fail_together(operation, room)?;
        let mut plan = plan_fetch(context, &self.mesh, &self.decomposition, wanted)?;
        let sent = copies.launch(0, columns, 0..rows, |copies| plan.send(context, Some(&self.table), copies, columns));
        context.comm.all_reduce(operation, sent.and_then(|()| context.wait()))?;
        Ok(copies)
    }
}
