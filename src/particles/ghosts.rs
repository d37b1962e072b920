//! Copies of the particles within reach of this rank's region, from other ranks and across periodic borders.
//!
//! A ghost comes straight from its owner, and its position is the owner's plus one shift. The periodic images of a rank's
//! own particles take the same path.

use super::store::{Store, check_rows};
use crate::backend::{Device, Side};
use crate::comm::Message;
use crate::context::Context;
use crate::domain::{Geometry, GhostRoute, Region, lift, lower};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, from_bytes, to_bytes};
use crate::math::{Real, VecN};
use crate::parallel::{Selection, lower_bound};
use crate::routing::{GhostExchange, Segment, Traffic, Transit};
use crate::storage::{Buffer, ColumnMask, Distinct, View};
use corpuscle_macros::{Aggregate, kernel};
use std::sync::Arc;

/// Consecutive ghosts of one periodic image.
#[derive(Aggregate, Clone, Copy)]
struct GhostRun {
    image: [i32; 3],
    ghosts: u32,
}

fn runs_in(message: &Message) -> impl Iterator<Item = GhostRun> {
    message.bytes.chunks(GhostRun::BYTES).filter_map(from_bytes)
}

#[kernel(index)]
fn is_near_border(row: usize, coordinates: &View<[i64; 3]>, interior: &Region) -> bool {
    !interior.contains(coordinates.at(row))
}

/// A candidate is a route and a particle near the border, with the particle counting fastest.
#[kernel(index)]
fn is_on_route(candidate: usize, coordinates: &View<[i64; 3]>, border: &View<u32>, regions: &View<Region>) -> bool {
    let route = candidate as u32 / border.len() as u32;
    let row = border.at((candidate as u32 % border.len() as u32) as usize);
    regions.at(route as usize).contains(coordinates.at(row as usize))
}

#[kernel(index)]
fn route_start(route: usize, candidates: &View<u32>, border_rows: usize) -> u32 {
    lower_bound(candidates, (route * border_rows) as u64) as u32
}

#[kernel(index)]
fn candidate_row(k: usize, candidates: &View<u32>, border: &View<u32>) -> u32 {
    border.at((candidates.at(k) % border.len() as u32) as usize)
}

#[kernel(index)]
fn ghost_image(ghost: usize, run_starts: &View<u32>, run_images: &View<[i32; 3]>) -> [i32; 3] {
    run_images.at(lower_bound(run_starts, ghost as u64 + 1) - 1)
}

#[kernel]
fn shift_ghost<R: Real, const D: usize>(
    position: &mut VecN<R, D>,
    #[index] ghost: usize,
    geometry: &Geometry,
    images: &View<[i32; 3]>,
) {
    *position = lower::<R, D>(lift(*position) + geometry.shift(images.at(ghost)));
}

/// Takes a ghost's shift off its owner's image, so that both have one unwrapped position.
#[kernel]
fn unshift_image(image: &mut [i32; 3], #[index] ghost: usize, shifts: &View<[i32; 3]>) {
    let shift = shifts.at(ghost);
    for axis in 0..3 {
        image[axis] -= shift[axis];
    }
}

/// Memory that planning keeps from one rebuild to the next.
struct PlanningScratch {
    selection: Selection,
    border: Distinct,
    candidates: Distinct,
    regions: Buffer<Region>,
    starts: Buffer<u32>,
    run_images: Buffer<[i32; 3]>,
}

pub(super) struct Ghosts {
    pub exchange: GhostExchange,
    /// The periodic image of each ghost.
    pub images: Buffer<[i32; 3]>,
    /// The part of this rank's region that no ghost is within reach of.
    pub interior: Region,
    scratch: PlanningScratch,
}

/// Ghosts that are under way. Until they have arrived, the table's rows must stay where they are.
#[must_use]
pub(super) struct GhostsUnderWay<'a> {
    transit: Transit<'a>,
    columns: ColumnMask,
}

impl Ghosts {
    pub fn new(device: &Arc<Device>, columns: usize) -> Self {
        let scratch = PlanningScratch {
            selection: Selection::new(device),
            border: Distinct::new(device),
            candidates: Distinct::new(device),
            regions: Buffer::new(device),
            starts: Buffer::new(device),
            run_images: Buffer::new(device),
        };
        let exchange = GhostExchange::new(device, columns);
        Self { exchange, images: Buffer::new(device), interior: Region::WHOLE, scratch }
    }

    pub fn len(&self) -> usize {
        self.exchange.plan.arrivals()
    }

    /// Decides who is a ghost where. The particles must lie in their owners' regions. `coordinates` are theirs, unless
    /// this rank has failed on the way there.
    ///
    /// Collective.
    pub fn plan(&mut self, store: &mut Store, coordinates: Result<&Buffer<[i64; 3]>>, reach: [i64; 3]) -> Result<()> {
        const OPERATION: &str = "the planning of ghosts";
        let comm = store.context.comm.clone();
        let routes = store.decomposition.routes(comm.rank, reach, store.geometry.periodic);
        self.interior = store.region().grown(reach.map(|units| -units));
        let counts = coordinates.and_then(|coordinates| self.select(coordinates, &routes));

        // The routes to one peer follow one another, and those to this rank come last.
        let mut sent: Vec<Message> = Vec::new();
        for (route, &ghosts) in routes.iter().zip(counts.iter().flatten()).filter(|(_, ghosts)| **ghosts > 0) {
            let begun = sent.pop_if(|last| last.peer == route.peer);
            let mut message = begun.unwrap_or(Message { peer: route.peer, bytes: Vec::new() });
            to_bytes(&GhostRun { image: route.image, ghosts }, &mut message.bytes);
            sent.push(message);
        }
        let mut received = comm.announce(OPERATION, sent.clone())?;
        received.sort_by_key(|message| message.peer == comm.rank);
        let accepted = self.accept(store, &sent, &received);
        comm.all_reduce(OPERATION, counts.and(accepted))
    }

    /// Gives the plan its rows, route by route, and returns how many each route has.
    fn select(&mut self, coordinates: &Buffer<[i64; 3]>, routes: &[GhostRoute]) -> Result<Vec<u32>> {
        let PlanningScratch { selection, border, candidates, regions, starts, .. } = &mut self.scratch;
        let coordinates = coordinates.view();
        let rows = if routes.is_empty() { 0 } else { coordinates.len() };
        regions.upload(&routes.iter().map(|route| route.region).collect::<Vec<_>>())?;
        let border_rows = selection.select(rows, is_near_border(&coordinates, &self.interior), border)?;
        let border = border.view();
        let regions = regions.view();
        let count =
            selection.select(routes.len() * border_rows, is_on_route(&coordinates, &border, &regions), candidates)?;
        starts.target(routes.len() + 1)?.fill(route_start(&candidates.view(), border_rows))?;
        self.exchange.plan.rows.target(count)?.fill(candidate_row(&candidates.view(), &border))?;
        Ok(starts.download()?.windows(2).map(|ends| ends[1] - ends[0]).collect())
    }

    /// Makes room for the ghosts that the messages announce, and notes their images.
    fn accept(&mut self, store: &mut Store, sent: &[Message], received: &[Message]) -> Result<()> {
        let segment = |message: &Message| Segment {
            peer: message.peer,
            rows: runs_in(message).map(|run| run.ghosts as usize).sum(),
        };
        let sends = sent.iter().map(segment).collect();
        let receives = received.iter().map(segment).collect();
        self.exchange.plan.set_traffic(Traffic::with_own_last(store.context.rank(), sends, receives));
        self.exchange.invalidate(!0);
        let count = self.len();
        check_rows(store.table.len() + count)?;

        let mut run_starts = Vec::new();
        let mut run_images = Vec::new();
        let mut next = 0;
        for run in received.iter().flat_map(runs_in) {
            run_starts.push(next);
            run_images.push(run.image);
            next += run.ghosts;
        }
        let scratch = &mut self.scratch;
        scratch.starts.upload(&run_starts)?;
        scratch.run_images.upload(&run_images)?;
        self.images.target(count)?.fill(ghost_image(&scratch.starts.view(), &scratch.run_images.view()))?;
        store.make_room(count)
    }

    /// Starts to copy these columns to the ghosts. `context` is the store's own.
    ///
    /// Collective.
    pub fn start_refresh<'a>(
        &mut self,
        context: &'a Context,
        store: &mut Store,
        columns: ColumnMask,
    ) -> Result<GhostsUnderWay<'a>> {
        store.table.read(Side::Device, columns)?;
        let transit = self.exchange.start_refresh(context, &mut store.table, columns)?;
        Ok(GhostsUnderWay { transit, columns })
    }

    pub fn finish_refresh<R: Real, const D: usize>(
        &mut self,
        store: &mut Store,
        ghosts: GhostsUnderWay<'_>,
    ) -> Result<()> {
        self.exchange.finish_refresh(ghosts.transit, &mut store.table)?;
        let rows = store.table.len()..store.table.len() + self.len();
        if ghosts.columns & 1 << store.columns.image != 0 {
            store.table.target(store.columns.image, rows.clone()).reduce(unshift_image(&self.images.view()))?;
        }
        if ghosts.columns & 1 << store.columns.position != 0 {
            let positions = store.table.target(store.columns.position, rows);
            positions.reduce(shift_ghost::<R, D>(&store.geometry, &self.images.view()))?;
        }
        Ok(())
    }

    /// Collective.
    pub fn refresh<R: Real, const D: usize>(&mut self, store: &mut Store, columns: ColumnMask) -> Result<()> {
        if columns == 0 {
            return Ok(());
        }
        let context = store.context.clone();
        let under_way = self.start_refresh(&context, store, columns)?;
        self.finish_refresh::<R, D>(store, under_way)
    }
}
