//! Copies of the particles within reach of this rank's region, from other ranks and across periodic borders.

use super::Set;
use crate::backend::{Device, Side};
use crate::domain::{Geometry, Region, Route, lift, lower};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::parallel::lower_bound;
use crate::routing::{Held, Holdings, Plan, Segment, Transit};
use crate::storage::{Buffer, Distinct, Mask};
use crate::{Aggregate, Context, Real, Result, VecN, View, kernel};
use std::sync::Arc;

pub(super) struct Ghosts {
    pub plan: Plan,
    /// The periodic image of each ghost.
    pub images: Buffer<[i32; 3]>,
    pub held: Holdings,
    border: Distinct,
    candidates: Distinct,
    regions: Buffer<Region>,
    starts: Buffer<u32>,
    run_images: Buffer<[i32; 3]>,
}

/// Consecutive ghosts of one image.
type Run = ([i32; 3], u32);

impl Ghosts {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            plan: Plan::new(device),
            images: Buffer::new(device),
            held: Holdings::new(0),
            border: Distinct::new(device),
            candidates: Distinct::new(device),
            regions: Buffer::new(device),
            starts: Buffer::new(device),
            run_images: Buffer::new(device),
        }
    }

    pub fn len(&self) -> usize {
        self.plan.arrivals()
    }
}

#[kernel(index)]
fn is_near_border(row: usize, coordinates: &View<[i64; 3]>, interior: &Region) -> bool {
    !interior.contains(coordinates.at(row))
}

/// A candidate is a route and a particle near the border.
#[kernel(index)]
fn is_on_route(candidate: usize, coordinates: &View<[i64; 3]>, border: &View<u32>, regions: &View<Region>) -> bool {
    let row = border.at((candidate as u32 % border.len() as u32) as usize);
    regions.at((candidate as u32 / border.len() as u32) as usize).contains(coordinates.at(row as usize))
}

#[kernel(index)]
fn route_start(route: usize, candidates: &View<u32>, width: usize) -> u32 {
    lower_bound(candidates, (route * width) as u64) as u32
}

#[kernel(index)]
fn candidate_row(k: usize, candidates: &View<u32>, border: &View<u32>) -> u32 {
    border.at((candidates.at(k) % border.len() as u32) as usize)
}

#[kernel(index)]
fn ghost_image(ghost: usize, starts: &View<u32>, run_images: &View<[i32; 3]>) -> [i32; 3] {
    run_images.at(lower_bound(starts, ghost as u64 + 1) - 1)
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

impl Set {
    /// Fills the plan's rows, and returns where each route starts among them.
    fn select_ghosts(&mut self, routes: &[Route], interior: Region) -> Result<Vec<u32>> {
        let Ghosts { plan, border, candidates, regions, starts, .. } = &mut self.layout.ghosts;
        let (coordinates, rows) =
            (self.layout.coordinates.view(), if routes.is_empty() { 0 } else { self.table.len() });
        regions.upload(&routes.iter().map(|route| route.region).collect::<Vec<_>>())?;
        let width = self.selection.select(rows, is_near_border(&coordinates, &interior), border)?;
        let count = self.selection.select(
            routes.len() * width,
            is_on_route(&coordinates, &border.view(), &regions.view()),
            candidates,
        )?;
        starts.target(routes.len() + 1)?.fill(route_start(&candidates.view(), width))?;
        plan.rows.target(count)?.fill(candidate_row(&candidates.view(), &border.view()))?;
        starts.download()
    }

    /// Collective: decides who is a ghost where, for particles that lie in their owners' regions. `ready` is how this
    /// rank's work went so far.
    pub(super) fn plan_ghosts(&mut self, reach: [i64; 3], ready: Result<()>) -> Result<()> {
        const OPERATION: &str = "the planning of ghosts";
        let (comm, rank) = (self.context.comm.clone(), self.context.rank());
        let routes = self.decomposition.routes(rank, reach, self.geometry.periodic);
        let interior = self.decomposition.region(rank).grown(reach.map(|units| -units));
        self.layout.interior = interior;
        let starts = ready.and_then(|()| self.select_ghosts(&routes, interior));
        let counts = starts.iter().flat_map(|starts| starts.windows(2).map(|ends| ends[1] - ends[0]));
        let taken: Vec<_> = routes.iter().zip(counts).filter(|(_, count)| *count > 0).collect();
        let note = |same: &[(&Route, u32)]| {
            let mut note = Vec::new();
            same.iter().for_each(|(route, count)| to_bytes(&(route.image, *count), &mut note));
            (same[0].0.peer, note)
        };
        let sent: Vec<_> = taken.chunk_by(|a, b| a.0.peer == b.0.peer).map(note).collect();
        let mut received = comm.announce(OPERATION, sent.clone())?;
        received.sort_by_key(|(peer, _)| *peer == rank);
        let accepted = self.accept_ghosts(&sent, &received);
        comm.agree(OPERATION, starts.and(accepted))
    }

    /// Each note is a peer and its runs.
    fn accept_ghosts(&mut self, sent: &[(usize, Vec<u8>)], received: &[(usize, Vec<u8>)]) -> Result<()> {
        fn runs(note: &[u8]) -> impl Iterator<Item = Run> {
            note.chunks(Run::BYTES).filter_map(from_bytes)
        }
        let segments = |notes: &[(usize, Vec<u8>)], are_own: bool| -> Vec<_> {
            let chosen = notes.iter().filter(|(peer, _)| (*peer == self.context.rank()) == are_own);
            chosen
                .map(|(peer, note)| Segment { peer: *peer, rows: runs(note).map(|(_, count)| count as usize).sum() })
                .collect()
        };
        let ghosts = &mut self.layout.ghosts;
        (ghosts.plan.sends, ghosts.plan.receives) = (segments(sent, false), segments(received, false));
        ghosts.plan.own_rows = segments(sent, true).first().map_or(0, |own| own.rows);
        ghosts.held = Holdings::new(self.table.columns.len());
        ghosts.plan.forget_order();
        let count = ghosts.len();
        super::set::check_rows(self.table.len() + count)?;
        let (images, counts): (Vec<_>, Vec<_>) = received.iter().flat_map(|(_, note)| runs(note)).unzip();
        let starts: Vec<_> =
            counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        ghosts.starts.upload(&starts).and(ghosts.run_images.upload(&images))?;
        ghosts.images.target(count)?.fill(ghost_image(&ghosts.starts.view(), &ghosts.run_images.view()))?;
        self.make_room(count)
    }

    pub(super) fn mark_ghosts(&mut self, mask: Mask, held: impl Fn(u64) -> Held) {
        self.layout.ghosts.held.mark(&self.table, mask, held);
    }

    /// Collective: starts to copy these columns to the ghosts. `context` is the set's own.
    pub(super) fn start_ghosts<'a>(&mut self, context: &'a Context, mask: Mask) -> Result<Refresh<'a>> {
        self.mark_ghosts(mask, |_| Held::Nothing);
        self.table.read(Side::Device, mask)?;
        let (plan, nested) = (&mut self.layout.ghosts.plan, self.table.nested_columns());
        for (position, values) in plan.send_values(&context.comm, &mut self.table, mask & nested)? {
            self.table.columns[position].upload_with_ghosts(&*values)?;
        }
        let transit = plan.start(context, None, &mut self.table, mask & !nested)?;
        self.mark_ghosts(mask, Held::Copy);
        Ok(Refresh { transit, shifts: mask & self.position_mask() != 0 })
    }

    /// Collective.
    pub(super) fn refresh_ghosts<R: Real, const D: usize>(&mut self, mask: Mask) -> Result<()> {
        if mask == 0 {
            return Ok(());
        }
        let context = self.context.clone();
        self.start_ghosts(&context, mask)?.finish::<R, D>(self)
    }
}

/// Ghosts that are under way. Until it is finished, the set's rows must stay where they are.
#[must_use]
pub(super) struct Refresh<'a> {
    transit: Transit<'a>,
    shifts: bool,
}

impl Refresh<'_> {
    pub fn finish<R: Real, const D: usize>(self, set: &mut Set) -> Result<()> {
        let (ghosts, table) = (&mut set.layout.ghosts, &mut set.table);
        ghosts.plan.finish(self.transit, table)?;
        let positions = table.target(set.position, table.len()..table.len() + ghosts.len());
        if self.shifts { positions.reduce(shift_ghost::<R, D>(&set.geometry, &ghosts.images.view())) } else { Ok(()) }
    }
}
