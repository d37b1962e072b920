//! Copies of the particles within reach of this rank's region, from other ranks and across periodic borders.

use super::Set;
use crate::backend::{Device, Side};
use crate::domain::{Geometry, Region, Route, lift, lower};
use crate::kernel::aggregate::{from_bytes, to_bytes};
use crate::kernel::raw::Raw;
use crate::parallel::lower_bound;
use crate::routing::{Held, Holdings, Plan, Segment, Transit};
use crate::storage::{Buffer, Mask};
use crate::{Aggregate, Context, Real, Result, VecN, kernel};
use std::sync::Arc;

pub(super) struct Ghosts {
    pub plan: Plan,
    /// The periodic image of each ghost.
    pub images: Buffer<[i32; 3]>,
    pub held: Holdings,
    border: Buffer<u32>,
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
            border: Buffer::new(device),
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
unsafe fn is_near_border(row: usize, coordinates: Raw<[i64; 3]>, interior: &Region) -> bool {
    !interior.contains(coordinates.get(row))
}

/// A candidate is a route and a particle near the border.
#[kernel(index)]
unsafe fn is_on_route(
    candidate: usize,
    coordinates: Raw<[i64; 3]>,
    border: Raw<u32>,
    width: u32,
    regions: Raw<Region>,
) -> bool {
    let row = border.get((candidate as u32 % width) as usize);
    regions.get((candidate as u32 / width) as usize).contains(coordinates.get(row as usize))
}

#[kernel(index)]
unsafe fn route_start(route: usize, candidates: Raw<u32>, count: usize, width: usize, starts: Raw<u32>) {
    starts.set(route, lower_bound(candidates, count, (route * width) as u64) as u32);
}

#[kernel(index)]
unsafe fn candidate_row(k: usize, candidates: Raw<u32>, border: Raw<u32>, width: u32) {
    candidates.set(k, border.get((candidates.get(k) % width) as usize));
}

#[kernel(index)]
unsafe fn ghost_image(ghost: usize, starts: Raw<u32>, runs: usize, run_images: Raw<[i32; 3]>, images: Raw<[i32; 3]>) {
    images.set(ghost, run_images.get(lower_bound(starts, runs, ghost as u64 + 1) - 1));
}

#[kernel(index)]
unsafe fn shift_ghost<R: Real, const D: usize>(
    ghost: usize,
    geometry: &Geometry,
    images: Raw<[i32; 3]>,
    positions: Raw<VecN<R, D>>,
    first: usize,
) {
    positions.set(first + ghost, lower::<R, D>(lift(positions.get(first + ghost)) + geometry.shift(images.get(ghost))));
}

impl Set {
    /// Fills the plan's rows, and returns where each route starts among them.
    fn select_ghosts(&mut self, routes: &[Route], interior: Region) -> Result<Vec<u32>> {
        let (Ghosts { plan, border, regions, starts, .. }, coordinates) =
            (&mut self.layout.ghosts, self.layout.coordinates.raw());
        let (device, selection) = (&self.context.device, &mut self.selection);
        let regions = regions.upload(&routes.iter().map(|route| route.region).collect::<Vec<_>>())?;
        let rows = if routes.is_empty() { 0 } else { self.table.len() };
        // SAFETY: every row has a coordinate, and each list holds indices into the one that it was selected from.
        unsafe {
            let width = selection.select(rows, is_near_border(coordinates, &interior), border)?;
            let count = selection.select(
                routes.len() * width,
                is_on_route(coordinates, border.raw(), width as u32, regions),
                &mut plan.rows,
            )?;
            device
                .run(routes.len() + 1, route_start(plan.rows.raw(), count, width, starts.reserve(routes.len() + 1)?))?;
            device.run(count, candidate_row(plan.rows.raw(), border.raw(), width as u32))?;
        }
        starts.download(0..routes.len() + 1)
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
        let (run_starts, run_images) = (ghosts.starts.upload(&starts)?, ghosts.run_images.upload(&images)?);
        self.context
            .device
            // SAFETY: the first run starts at 0, and each call has a ghost of its own.
            .run(count, unsafe { ghost_image(run_starts, starts.len(), run_images, ghosts.images.reserve(count)?) })?;
        self.make_room(count)
    }

    pub(super) fn mark_ghosts(&mut self, mask: Mask, held: impl Fn(u64) -> Held) {
        self.layout.ghosts.held.mark(&self.table, mask, held);
    }

    /// Collective: starts to copy these columns to the ghosts. `context` is the set's own.
    pub(super) fn start_ghosts<'a>(&mut self, context: &'a Context, mask: Mask) -> Result<Refresh<'a>> {
        self.mark_ghosts(mask, |_| Held::Nothing);
        self.table.read(Side::Device, mask)?;
        let (plan, nested) = (&self.layout.ghosts.plan, self.table.nested_columns());
        for (position, values) in plan.send_values(&context.comm, &mut self.table, mask & nested)? {
            self.table.columns[position].upload_with_ghosts(&*values)?;
        }
        // SAFETY: the plan is that of the present rows, and made room for the ghosts.
        let transit = unsafe { plan.start(context, (&self.table, &self.table), mask & !nested, &mut self.mailbox) }?;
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
    pub fn finish<R: Real, const D: usize>(self, set: &Set) -> Result<()> {
        let (ghosts, table) = (&set.layout.ghosts, &set.table);
        // SAFETY: it was started for this set, and each call has a ghost of its own.
        unsafe {
            self.transit.finish(table, &set.mailbox)?;
            let shift = shift_ghost::<R, D>(&set.geometry, ghosts.images.raw(), table.raw(set.position), table.len());
            if self.shifts { table.device.run(ghosts.len(), shift) } else { Ok(()) }
        }
    }
}
