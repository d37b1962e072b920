//! A search by a tree, where cells will not do: the order of the particles, their ghosts, and the tree.

use super::prepare::{Participant, Participants};
use super::probes::{Outreach, Prober};
use super::rebuild::members;
use super::set::Set;
use crate::backend::{Device, Work};
use crate::domain::{Geometry, Region};
use crate::error::Result;
use crate::math::{Max, Real};
use crate::search::farthest_coordinate;
use crate::search::{Bodies, Body, BodySource, Criterion, Curve, CurveSort, KeyColumns, Tolerance, TreeSearch};
use crate::storage::{View, gather_rows};
use corpuscle_macros::kernel;
use std::sync::Arc;

const OPERATION: &str = "the building of a tree";

/// What a set keeps for the searches by a tree.
pub(super) struct AlongCurve {
    curve: Curve,
    bodies: Bodies,
    sort: CurveSort,
    /// Whether the rows are in the order of the curve.
    is_in_order: bool,
    prober: Prober,
}

impl AlongCurve {
    fn new(device: &Arc<Device>) -> Self {
        Self {
            curve: Curve::around(0.0),
            bodies: Bodies::new(device),
            sort: CurveSort::new(device),
            is_in_order: false,
            prober: Prober::new(device),
        }
    }

    fn build_tree(&mut self, search: &mut TreeSearch, ids: &View<u64>, has_ghosts: bool) -> Result<()> {
        let bodies = &search.others;
        let order = match self.is_in_order && !has_ghosts {
            true => None,
            false => Some(self.sort.sort(self.curve, bodies.len(), &bodies.positions(), ids)?),
        };
        search.tree.build(bodies, ids, order)
    }
}

/// The exponent of a body's cutoff, inverted. So cutoffs between the same powers of two share a class, and the widest come
/// first.
#[kernel(index)]
fn size_class(row: usize, bodies: &View<Body>) -> u64 {
    !bodies.at(row).cutoff.to_bits() >> 52
}

/// No particle's nearest are farther than this, if there are enough.
fn farthest_of_nearest(geometry: &Geometry, nearest: u32, is_one_set: bool) -> f64 {
    let periodic_edges = (0..3).filter(|&axis| geometry.periodic[axis] && is_one_set).map(|axis| geometry.edges[axis]);
    // Along a periodic axis, a particle finds two images of itself for each length of the edge that it looks.
    periodic_edges.map(|edge| edge.norm() * f64::from(nearest.div_ceil(2))).fold(1.01 * geometry.girth(), f64::min)
}

impl Set {
    fn describe<R: Real, const D: usize>(
        &self,
        positions: usize,
        columns: KeyColumns,
        cutoff: f64,
        ghosts: usize,
        bodies: &mut Bodies,
    ) -> Result<()> {
        let table = &self.store.table;
        let geometry = &self.store.reference_geometry;
        let ghost_images = &self.ghosts.images.view();
        bodies.describe::<R, D>(&BodySource { table, positions, columns, cutoff, geometry, ghost_images, ghosts })
    }

    /// Makes bodies at the positions in a column, and returns a curve around those of all ranks.
    ///
    /// Collective.
    pub(super) fn curve_around<R: Real, const D: usize>(
        &self,
        positions: usize,
        cutoff: Option<usize>,
        bodies: &mut Bodies,
        ready: Result<()>,
    ) -> Result<Curve> {
        let store = &self.store;
        let columns = KeyColumns { cutoff, ..store.key_columns() };
        let own = ready.and_then(|()| {
            self.describe::<R, D>(positions, columns, 0.0, 0, bodies)?;
            store.context.device.run(Work::heavy(bodies.len()), farthest_coordinate(&bodies.positions()))
        });
        let Max(farthest) = store.context.comm.all_reduce(OPERATION, own)?;
        let geometry = &store.reference_geometry;
        let periodic_edges = (0..3).filter(|&axis| geometry.periodic[axis]).map(|axis| geometry.edges[axis].norm());
        Ok(Curve::around(periodic_edges.fold(farthest, f64::max)))
    }

    /// Sorts the particles along a curve, and leaves them without ghosts. Each search adds its own.
    ///
    /// Collective, after a migration.
    pub(super) fn arrange_along_curve<R: Real, const D: usize>(&mut self, cutoff: Option<usize>) -> Result<()> {
        let device = self.store.context.device.clone();
        // Calls in step wait for the one with the most neighbours, so they should have particles of one size.
        let cutoff = cutoff.filter(|_| device.runs_in_lockstep());
        let mut along = self.along_curve.take().unwrap_or_else(|| Box::new(AlongCurve::new(&device)));
        along.curve = self.curve_around::<R, D>(self.store.columns.reference, cutoff, &mut along.bodies, Ok(()))?;
        along.is_in_order = cutoff.is_none();

        let AlongCurve { curve, bodies, sort, .. } = &mut **self.along_curve.insert(along);
        let store = &mut self.store;
        let mut sorted =
            sort.sort(*curve, bodies.len(), &bodies.positions(), &store.table.view(store.columns.id)).map(drop);
        if cutoff.is_some() {
            sorted = sorted.and_then(|()| sort.by_keys.sort_again(size_class(&bodies.view())));
        }
        let sorted = sorted.and_then(|()| gather_rows(&mut store.table, sort.by_keys.order()));
        self.ghosts.adopt(store, sorted.map(|()| Vec::new()))?;
        // Any particle may have a ghost for a neighbour.
        self.ghosts.interior = Region::EMPTY;
        self.take_new_ghosts::<R, D>()
    }

    /// Collective.
    fn take_new_ghosts<R: Real, const D: usize>(&mut self) -> Result<()> {
        let Self { store, ghosts, cells, .. } = self;
        ghosts.refresh::<R, D>(store, 1 << store.columns.reference | 1 << store.columns.id)?;
        let stored = members::<R, D, _>(store, &ghosts.images.view(), |members| cells.store_coordinates(members));
        store.context.comm.all_reduce(OPERATION, stored)
    }

    fn build_tree(&mut self, search: &mut TreeSearch) -> Result<()> {
        let has_ghosts = search.others.len() > self.store.table.len();
        let along = self.along_curve.as_mut().expect("the set has been arranged along a curve");
        along.build_tree(search, &self.store.table.view(self.store.columns.id), has_ghosts)
    }
}

impl Participant<'_> {
    fn describe<R: Real, const D: usize>(&self, cutoff: f64, ghosts: usize, bodies: &mut Bodies) -> Result<()> {
        self.set.describe::<R, D>(self.keys.reference(), self.keys, cutoff, ghosts, bodies)
    }
}

impl Participants<'_> {
    /// Gives the neighbours the ghosts that a search needs, with all that its loop reads, and puts them into its tree.
    ///
    /// Collective. The result is this rank's.
    pub(super) fn plant_tree<R: Real, const D: usize>(
        &mut self,
        search: &mut TreeSearch,
        criterion: Criterion,
    ) -> Result<Result<()>> {
        let is_one_set = self.others.is_none();
        let store = &self.own.set.store;
        let context = store.context.clone();
        let geometry = store.reference_geometry;
        let cutoff = match criterion {
            Criterion { has_cutoffs: true, .. } => 0.0,
            Criterion { nearest: 0, cutoff, .. } => cutoff,
            Criterion { nearest, .. } => farthest_of_nearest(&geometry, nearest, is_one_set),
        };
        search.tolerance = Tolerance::of::<R>();
        search.own.take_if(|_| is_one_set);
        let mut ready = Ok(());
        if !is_one_set {
            ready =
                self.own.describe::<R, D>(cutoff, 0, search.own.get_or_insert_with(|| Bodies::new(&context.device)));
        }

        let own_are_boxes = self.own.keys.half_widths.is_some();
        let neighbors = self.others.as_mut().unwrap_or(&mut self.own);
        if context.ranks() > 1 || geometry.periodic.contains(&true) {
            let outreach = Outreach::new(criterion, own_are_boxes, neighbors.keys.half_widths.is_some());
            ready = ready.and_then(|()| neighbors.describe::<R, D>(cutoff, 0, &mut search.others));
            let set = &mut *neighbors.set;
            if outreach.probes {
                ready = ready.and_then(|()| set.build_tree(search)).and_then(|()| search.narrow(criterion));
            }
            context.comm.all_reduce(OPERATION, ready.clone())?;
            let mut along = set.along_curve.take().expect("the set has been arranged along a curve");
            let has_more =
                along.prober.extend(&mut set.store, &mut set.ghosts, search, outreach, geometry.rounding::<R>());
            set.along_curve = Some(along);
            // A failure leaves the ghosts half made.
            let arrangement = set.validity.arrangement.take();
            if has_more? {
                set.take_new_ghosts::<R, D>()?;
                set.validity.record_arrangement();
            } else {
                set.validity.arrangement = arrangement;
            }
        }
        let Set { store, ghosts, .. } = &mut *neighbors.set;
        ghosts.refresh::<R, D>(store, neighbors.neighbor_reads)?;
        let ghosts = ghosts.len();
        let described = ready.and_then(|()| neighbors.describe::<R, D>(cutoff, ghosts, &mut search.others));
        Ok(described.and_then(|()| neighbors.set.build_tree(search)))
    }
}
