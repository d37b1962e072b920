//! The ghosts of a search by a tree, which follow from the pairs that there are and not from the widest particle.
//!
//! A pair is always within the reach of the wider of its two. If that is the neighbour, it becomes a ghost on each rank whose
//! region it reaches. If it is the particle, it goes to those ranks as a *probe*, and they send back what it finds there.
//!
//! A search only adds to the ghosts that there are. So several can share a set, and soon none has anything to add.

use super::ghosts::{Ghosts, OPERATION, Run, announce};
use super::limits::check_images;
use super::store::Store;
use crate::backend::{Device, Work};
use crate::domain::{Geometry, Region, UNIT};
use crate::error::Result;
use crate::math::{Max, Vec3};
use crate::parallel::{Among, Selection, lower_bound};
use crate::routing::Plan;
use crate::search::{Bodies, Body, Criterion, Marks, RouteRuns, Tolerance, TreeSearch};
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::{Aggregate, helper, kernel};
use std::sync::Arc;

/// It is beyond any image that is allowed.
const FAR_AWAY: i64 = 1 << 60;

/// Who must look beyond its rank's region in a search.
#[derive(Clone, Copy)]
pub(super) struct Outreach {
    criterion: Criterion,
    /// Whether the particles go as probes, and whether the neighbours go as ghosts.
    pub probes: bool,
    neighbors: bool,
    are_both_boxes: bool,
}

impl Outreach {
    pub fn new(criterion: Criterion, own_are_boxes: bool, others_are_boxes: bool) -> Self {
        let (probes, neighbors) = if criterion.has_boxes {
            (own_are_boxes, others_are_boxes)
        } else {
            (criterion.has_cutoffs || criterion.nearest != 0, !criterion.is_one_sided())
        };
        Self { criterion, probes, neighbors, are_both_boxes: own_are_boxes && others_are_boxes }
    }
}

/// How the ghosts of one search are chosen.
#[derive(Clone, Copy)]
struct Probing<'a> {
    outreach: Outreach,
    extent: &'a Extent,
    /// It widens the probes where they arrive.
    tolerance: Tolerance,
}

/// Tells which coordinates a body reaches.
#[derive(Aggregate, Clone, Copy)]
struct Extent {
    geometry: Geometry,
    tolerance: Tolerance,
    skin: f64,
    /// Among boxes, each body counts as having the widest cutoff.
    least_cutoff: f64,
    /// Two boxes may touch although neither comes near the other's centre. Twice the longer does.
    doubles_boxes: bool,
}

#[helper]
impl Extent {
    /// How far it reaches along each axis, in fixed-point units.
    fn units(&self, body: &Body) -> [i64; 3] {
        let mut half_widths = body.half_widths;
        if self.doubles_boxes {
            half_widths = Vec3::splat(2.0 * half_widths[0].max(half_widths[1]).max(half_widths[2]));
        }
        let radius = self.tolerance.widen(body.cutoff.max(self.least_cutoff) + self.skin, body);
        let edges = self.geometry.edges_spanned(half_widths, radius);
        let mut units = [0; 3];
        for axis in 0..3 {
            let most = if self.geometry.periodic[axis] { 1e6 } else { 1.0 };
            // Each of two coordinates has been rounded down.
            units[axis] = (edges[axis].min(most) * UNIT as f64) as i64 + 2;
        }
        units
    }

    fn region(&self, body: &Body) -> Region {
        let centre = self.geometry.coordinate(body.position);
        let units = self.units(body);
        let mut region = Region { low: centre, high: centre };
        for axis in 0..3 {
            region.low[axis] -= units[axis];
            region.high[axis] += units[axis] + 1;
        }
        region
    }
}

#[kernel(index)]
fn reaches_out(row: usize, bodies: &View<Body>, extent: &Extent, home: &Region) -> bool {
    let reached = extent.region(&bodies.at(row));
    let mut is_inside = true;
    for axis in 0..3 {
        is_inside &= (home.low[axis] <= reached.low[axis]) & (reached.high[axis] <= home.high[axis]);
    }
    !is_inside
}

#[kernel(index)]
fn reach_of(k: usize, rows: &View<u32>, bodies: &View<Body>, extent: &Extent) -> [Max<i64>; 3] {
    let [x, y, z] = extent.units(&bodies.at(rows.at(k) as usize));
    [Max(x), Max(y), Max(z)]
}

#[kernel(index)]
fn reaches_region(candidate: [usize; 2], bodies: &View<Body>, extent: &Extent, regions: &View<Region>) -> bool {
    let [route, row] = candidate;
    extent.region(&bodies.at(row)).overlaps(&regions.at(route))
}

#[kernel]
fn shift_probe(probe: &mut Body, #[index] k: usize, ends: &View<u32>, shifts: &View<Vec3>) {
    probe.position += shifts.at(lower_bound(ends, k as u64 + 1));
}

/// Finds the bodies that reach the regions of other ranks and images.
struct Scout {
    selection: Selection,
    border: Distinct,
    regions: Buffer<Region>,
}

impl Scout {
    /// Lists their rows route by route.
    fn find(&mut self, store: &Store, bodies: &Bodies, extent: &Extent, rows: &mut Buffer<u32>) -> Result<Vec<Run>> {
        let periodic = store.geometry.periodic;
        // Nothing lies beyond an open face.
        let mut home = store.region();
        for axis in (0..3).filter(|&axis| !periodic[axis]) {
            home.low[axis] = if home.low[axis] == 0 { -FAR_AWAY } else { home.low[axis] };
            home.high[axis] = if home.high[axis] == UNIT { FAR_AWAY } else { home.high[axis] };
        }
        let view = bodies.view();
        let count = self.selection.select(bodies.len(), reaches_out(&view, extent, &home), &mut self.border)?;
        if count == 0 {
            return rows.reserve(0).map(|_| Vec::new());
        }
        let reach = store.context.device.run(Work::heavy(count), reach_of(&self.border.view(), &view, extent))?;
        let reach = reach.map(|Max(units)| units);
        check_images(&store.geometry, reach.map(|units| units as f64 / UNIT as f64), "the particles")?;

        let routes = store.decomposition.routes(store.context.rank(), reach, periodic);
        let regions: Vec<_> = routes.iter().map(|route| route.region.grown(reach.map(|units| -units))).collect();
        self.regions.upload(&regions)?;
        let regions = self.regions.view();
        let test = reaches_region(&view, extent, &regions);
        let counts = self.selection.select_lists(routes.len(), Among::Listed(&self.border), test, rows)?;
        Ok(Run::all_of(routes.iter().map(|route| (route.peer, route.image)), counts))
    }
}

pub(super) struct Prober {
    scout: Scout,
    plan: Plan,
    /// The probes that have arrived, where the neighbours here see them.
    arrived: Bodies,
    shifts: Buffer<Vec3>,
    /// The neighbours that reach out.
    reaching: Buffer<u32>,
    runs: RouteRuns,
    marks: Marks,
}

impl Prober {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            scout: Scout {
                selection: Selection::new(device),
                border: Distinct::new(device),
                regions: Buffer::new(device),
            },
            plan: Plan::new(device),
            arrived: Bodies::new(device),
            shifts: Buffer::new(device),
            reaching: Buffer::new(device),
            runs: RouteRuns::new(device),
            marks: Marks::new(device),
        }
    }

    /// Adds to the ghosts of the neighbours in `store`, and returns whether any rank has more now. The search has their
    /// bodies without any ghosts and, if there are probes, their tree. `rounding` is that of a position in the box.
    ///
    /// Collective.
    pub fn extend(
        &mut self,
        store: &mut Store,
        ghosts: &mut Ghosts,
        search: &mut TreeSearch,
        outreach: Outreach,
        rounding: f64,
    ) -> Result<bool> {
        let context = store.context.clone();
        let criterion = outreach.criterion;
        // A shift to another image rounds as the far side of the box does. The factors keep each test wider than the next.
        let of_shift = if store.geometry.periodic.contains(&true) { 4.0 * rounding } else { 0.0 };
        let widened = |factor: f64| Tolerance {
            relative: factor * search.tolerance.relative,
            absolute: factor * (search.tolerance.absolute + of_shift),
        };
        let extent = Extent {
            geometry: store.reference_geometry,
            tolerance: widened(4.0),
            skin: criterion.skin,
            least_cutoff: if criterion.has_boxes { criterion.cutoff } else { 0.0 },
            doubles_boxes: outreach.are_both_boxes,
        };
        let tolerance = widened(2.0);

        let mut probed = Vec::new();
        if outreach.probes {
            probed = self.send_probes(store, search.own(), &extent)?;
        }
        let runs = self.choose(store, ghosts, search, &probed, Probing { outreach, extent: &extent, tolerance });
        let total = |runs: &[Run]| runs.iter().map(|run| u64::from(run.rows)).sum::<u64>();
        let has_more = runs.as_ref().map(|runs| total(runs) > total(&ghosts.sent)).map_err(Clone::clone);
        if !context.comm.all_reduce(OPERATION, has_more)? {
            return Ok(false);
        }
        ghosts.adopt(store, runs)?;
        Ok(true)
    }

    /// Returns the runs of the probes that arrive, each with the route back to its sender.
    ///
    /// Collective.
    fn send_probes(&mut self, store: &Store, particles: &Bodies, extent: &Extent) -> Result<Vec<Run>> {
        let context = &store.context;
        let sent =
            context.comm.fail_together(OPERATION, self.scout.find(store, particles, extent, &mut self.plan.rows))?;
        let (traffic, received) = announce(&context.comm, &sent)?;
        self.plan.set_traffic(traffic);
        context.comm.all_reduce(OPERATION, self.arrived.reserve(self.plan.arrivals()))?;
        self.plan.send(context, Some(&particles.table), &mut self.arrived.table, 1)?;
        Ok(received.into_iter().map(|run| Run { image: run.image.map(|edges| -edges), ..run }).collect())
    }

    /// Gives the ghosts' plan the rows that it had, those that reach out and those that probes find. Returns their runs.
    fn choose(
        &mut self,
        store: &Store,
        ghosts: &mut Ghosts,
        search: &mut TreeSearch,
        probed: &[Run],
        probing: Probing<'_>,
    ) -> Result<Vec<Run>> {
        let Probing { outreach, extent, tolerance } = probing;
        let reaching = match outreach.neighbors {
            true => self.scout.find(store, &search.others, extent, &mut self.reaching)?,
            false => Vec::new(),
        };
        let rank = store.context.rank();
        let route_of = |run: &Run| (run.peer == rank, run.peer, run.image);
        let mut routes: Vec<_> = ghosts.sent.iter().chain(&reaching).chain(probed).map(route_of).collect();
        routes.sort_unstable();
        routes.dedup();
        let numbered = |run: &Run| (routes.partition_point(|route| *route < route_of(run)), run.rows);

        self.marks.clear(search.others.len(), routes.len())?;
        for (runs, rows) in [(&ghosts.sent, &ghosts.exchange.plan.rows), (&reaching, &self.reaching)] {
            if !runs.is_empty() {
                self.runs.upload(runs.iter().map(numbered))?;
                self.marks.add_rows(rows, &self.runs)?;
            }
        }
        if !probed.is_empty() {
            self.runs.upload(probed.iter().map(numbered))?;
            self.shifts.upload(&probed.iter().map(|run| -extent.geometry.shift(run.image)).collect::<Vec<_>>())?;
            self.mark_probed(search, outreach.criterion, tolerance)?;
        }
        let counts = self.marks.list(&mut self.scout.selection, &mut ghosts.exchange.plan.rows)?;
        Ok(Run::all_of(routes.iter().map(|&(_, peer, image)| (peer, image)), counts))
    }

    fn mark_probed(&mut self, search: &mut TreeSearch, criterion: Criterion, tolerance: Tolerance) -> Result<()> {
        let probes = 0..self.arrived.len();
        self.arrived.table.target(0, probes).reduce(shift_probe(&self.runs.ends().view(), &self.shifts.view()))?;
        if criterion.nearest != 0 {
            // A probe from a sparse rank reaches far, but wants only its nearest here.
            search.narrow_probes(&mut self.arrived, criterion.nearest, tolerance)?;
        }
        self.marks.add_reached(&search.tree, &self.arrived, &self.runs, criterion, tolerance)
    }
}
