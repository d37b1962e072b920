//! Copies of the particles within reach of this rank's region, from other ranks and across periodic borders.
//!
//! A ghost comes straight from its owner, and its position is the owner's plus one shift. That holds for the periodic
//! images of a rank's own particles too.

use super::store::{Store, check_rows};
use crate::backend::Side;
use crate::comm::{Comm, Message};
use crate::context::Context;
use crate::domain::{Geometry, GhostRoute, Region, lift, lower};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, from_bytes, to_bytes};
use crate::math::{Real, VecN};
use crate::parallel::{Among, Selection};
use crate::routing::{GhostExchange, Packed, Segment, Traffic, Transit};
use crate::search::CellList;
use crate::storage::{Buffer, ColumnMask, Distinct, SubColumn, View};
use corpuscle_macros::{Aggregate, helper, kernel};

pub(super) const OPERATION: &str = "the planning of ghosts";

/// With up to this many routes times particles, a GPU tests them all sooner than it could pick out those near the border.
const FEW_CANDIDATES: usize = 1 << 20;
/// The runs of ghosts that one launch takes as an argument. An upload would have to be waited for.
const RUNS_PER_LAUNCH: usize = 32;

/// Consecutive ghosts of one periodic image.
#[derive(Aggregate, Clone, Copy)]
struct GhostRun {
    image: [i32; 3],
    ghosts: u32,
}

/// Consecutive rows that go to a rank, or come from it, as one periodic image.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub peer: usize,
    pub image: [i32; 3],
    pub rows: u32,
}

impl Run {
    /// Those of the routes that have any rows. A route is a peer and an image.
    pub fn all_of(routes: impl Iterator<Item = (usize, [i32; 3])>, counts: Vec<u32>) -> Vec<Self> {
        let runs = routes.zip(counts).map(|((peer, image), rows)| Self { peer, image, rows });
        runs.filter(|run| run.rows > 0).collect()
    }
}

/// Tells each peer of its runs, and returns those that will arrive. In both, the runs of one peer follow one another, and
/// this rank's own come last.
///
/// Collective.
pub(super) fn announce(comm: &Comm, sent: &[Run]) -> Result<(Traffic, Vec<Run>)> {
    let message = |runs: &[Run]| {
        let mut bytes = Vec::new();
        runs.iter().for_each(|run| to_bytes(&GhostRun { image: run.image, ghosts: run.rows }, &mut bytes));
        Message { peer: runs[0].peer, bytes }
    };
    let have_one_peer = |a: &Run, b: &Run| a.peer == b.peer;
    let mut messages = comm.announce(OPERATION, sent.chunk_by(have_one_peer).map(message).collect())?;
    messages.sort_by_key(|message| message.peer == comm.rank);
    let mut received = Vec::new();
    for Message { peer, bytes } in messages {
        let runs = bytes.chunks(GhostRun::BYTES).filter_map(from_bytes);
        received.extend(runs.map(|GhostRun { image, ghosts }| Run { peer, image, rows: ghosts }));
    }

    let segment = |runs: &[Run]| Segment { peer: runs[0].peer, rows: runs.iter().map(|run| run.rows as usize).sum() };
    let segments = |runs: &[Run]| runs.chunk_by(have_one_peer).map(segment).collect();
    Ok((Traffic::with_own_last(comm, segments(sent), segments(&received)), received))
}

#[kernel(index)]
fn is_near_border(row: usize, coordinates: &View<[i64; 3]>, interior: &Region) -> bool {
    !interior.contains(coordinates.at(row))
}

#[kernel(index)]
fn is_on_route(candidate: [usize; 2], coordinates: &View<[i64; 3]>, regions: &View<Region>) -> bool {
    let [route, row] = candidate;
    regions.at(route).contains(coordinates.at(row))
}

#[kernel(index)]
fn ghost_image(ghost: usize, runs: &[GhostRun; RUNS_PER_LAUNCH]) -> [i32; 3] {
    let mut run = 0;
    let mut end = runs[0].ghosts as usize;
    while end <= ghost {
        run += 1;
        end += runs[run].ghosts as usize;
    }
    runs[run].image
}

/// The position of a periodic image of one of the rank's own particles, which is the `k`th of those.
#[kernel(index)]
fn own_image<R: Real, const D: usize>(
    k: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    sent_rows: &View<u32>,
    images: &View<[i32; 3]>,
    own_images: usize,
) -> VecN<R, D> {
    let row = sent_rows.at(sent_rows.len() - own_images + k);
    shifted(geometry, positions.at(row as usize), images.at(images.len() - own_images + k))
}

#[helper]
fn shifted<R: Real, const D: usize>(geometry: &Geometry, position: VecN<R, D>, image: [i32; 3]) -> VecN<R, D> {
    lower::<R, D>(lift(position) + geometry.shift(image))
}

#[kernel]
fn shift_ghost<R: Real, const D: usize>(
    position: &mut VecN<R, D>,
    #[index] ghost: usize,
    geometry: &Geometry,
    images: &View<[i32; 3]>,
) {
    *position = shifted(geometry, *position, images.at(ghost));
}

#[derive(Aggregate)]
struct Referenced<R: Real, const D: usize> {
    position: VecN<R, D>,
    reference: VecN<R, D>,
}

#[kernel]
fn shift_reference<R: Real, const D: usize>(
    ghost: &mut Referenced<R, D>,
    #[index] number: usize,
    geometry: &Geometry,
    images: &View<[i32; 3]>,
) {
    ghost.position = shifted(geometry, ghost.reference, images.at(number));
}

#[kernel(index)]
fn unsorted_row(k: usize, sorted_rows: &View<u32>, order: &View<u32>) -> u32 {
    order.at(sorted_rows.at(k) as usize)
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
    /// Where the plan's rows are before a sort.
    unsorted_rows: Buffer<u32>,
    /// The regions of the routes, and the routes that they were uploaded for.
    regions: Buffer<Region>,
    uploaded_routes: Vec<GhostRoute>,
}

pub(super) struct Ghosts {
    pub exchange: GhostExchange,
    /// The runs of the plan's rows.
    pub sent: Vec<Run>,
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
    pub fn new(store: &Store) -> Self {
        let device = &store.context.device;
        let scratch = PlanningScratch {
            selection: Selection::new(device),
            border: Distinct::new(device),
            unsorted_rows: Buffer::new(device),
            regions: Buffer::new(device),
            uploaded_routes: Vec::new(),
        };
        let mut exchange = GhostExchange::new(device, store.table.columns.len());
        // One launch both copies and shifts these, and a steady step has no other for its ghosts.
        exchange.plan.left_to_user = 1 << store.columns.position;
        Self { exchange, sent: Vec::new(), images: Buffer::new(device), interior: Region::WHOLE, scratch }
    }

    pub fn len(&self) -> usize {
        self.exchange.plan.arrivals()
    }

    /// Decides who is a ghost where. The particles must lie in their owners' regions. `sorted` has their coordinates and
    /// the order that they are about to get, unless this rank has failed on the way there. It makes room to send these
    /// `columns`, and on a GPU starts to pack them.
    ///
    /// Collective.
    pub fn plan(
        &mut self,
        store: &mut Store,
        sorted: Result<&CellList>,
        reach: [i64; 3],
        columns: ColumnMask,
    ) -> Result<Option<Packed>> {
        let routes = store.decomposition.routes(store.context.rank(), reach, store.geometry.periodic);
        self.interior = store.region().grown(reach.map(|units| -units));
        let counts = sorted.clone().and_then(|cells| self.select(cells.coordinates(), &routes));
        let runs = counts.map(|counts| Run::all_of(routes.iter().map(|route| (route.peer, route.image)), counts));
        let accepted = self.announce_and_accept(store, runs)?;
        let flat = columns & !store.table.nested_columns();
        let packed = accepted.and(sorted).and_then(|cells| {
            self.exchange.plan.reserve(&store.context, &store.table, flat)?;
            self.pack_before_sort(store, flat, cells.order())
        });
        store.context.comm.fail_together(OPERATION, packed)
    }

    /// Makes ghosts of the plan's rows, which come in these runs, unless this rank has failed to choose them.
    ///
    /// Collective.
    pub fn adopt(&mut self, store: &mut Store, runs: Result<Vec<Run>>) -> Result<()> {
        let accepted = self.announce_and_accept(store, runs)?;
        store.context.comm.all_reduce(OPERATION, accepted)
    }

    /// The inner result is this rank's, and must go into an all-reduce.
    ///
    /// Collective.
    fn announce_and_accept(&mut self, store: &mut Store, runs: Result<Vec<Run>>) -> Result<Result<()>> {
        self.sent = runs.clone().unwrap_or_default();
        let (traffic, received) = announce(&store.context.comm, &self.sent)?;
        let accepted = self.accept(store, traffic, &received);
        Ok(runs.and(accepted))
    }

    /// Gives the plan its rows, route by route, and returns how many each route has.
    fn select(&mut self, coordinates: &Buffer<[i64; 3]>, routes: &[GhostRoute]) -> Result<Vec<u32>> {
        let PlanningScratch { selection, border, regions, uploaded_routes, .. } = &mut self.scratch;
        let device = &coordinates.device;
        let coordinates = coordinates.view();
        if uploaded_routes != routes {
            uploaded_routes.clear();
            regions.upload(&routes.iter().map(|route| route.region).collect::<Vec<_>>())?;
            uploaded_routes.extend(routes);
        }
        let particles = coordinates.len();
        let has_few = routes.is_empty() || device.runs_in_lockstep() && routes.len() * particles <= FEW_CANDIDATES;
        // A selection among none costs next to nothing, but has its kernels compiled.
        let tested = if has_few { 0 } else { particles };
        selection.select(tested, is_near_border(&coordinates, &self.interior), border)?;
        let among = if has_few { Among::Below(particles) } else { Among::Listed(border) };
        let regions = regions.view();
        selection.select_lists(routes.len(), among, is_on_route(&coordinates, &regions), &mut self.exchange.plan.rows)
    }

    /// Makes room for the ghosts that will arrive, and notes their images.
    fn accept(&mut self, store: &mut Store, traffic: Traffic, received: &[Run]) -> Result<()> {
        if self.sent.is_empty() {
            self.exchange.plan.rows.reserve(0)?;
        }
        self.exchange.plan.set_traffic(traffic);
        self.exchange.invalidate(!0);
        let count = self.len();
        check_rows(store.table.len() + count)?;

        self.images.reserve(count)?;
        let runs: Vec<_> = received.iter().map(|run| GhostRun { image: run.image, ghosts: run.rows }).collect();
        let mut first = 0;
        for some in runs.chunks(RUNS_PER_LAUNCH) {
            let end = first + some.iter().map(|run| run.ghosts as usize).sum::<usize>();
            let some = std::array::from_fn(|k| some.get(k).copied().unwrap_or(GhostRun::zero()));
            self.images.target(count)?.part(first..end).fill(ghost_image(&some))?;
            first = end;
        }
        store.make_room(count)
    }

    /// Starts to pack these columns of a table that is about to get the order which the plan was made for.
    fn pack_before_sort(&mut self, store: &Store, columns: ColumnMask, order: &Distinct) -> Result<Option<Packed>> {
        if !store.context.overlaps_messages {
            return Ok(None);
        }
        let plan = &mut self.exchange.plan;
        let rows = &mut self.scratch.unsorted_rows;
        rows.target(plan.rows.len())?.fill(unsorted_row(&plan.rows.view(), &order.view()))?;
        plan.pack_ahead(&store.context, &store.table, columns, Some(rows))
    }

    /// Spares a refresh of the positions, if those are the reference positions and the ghosts have these.
    pub fn place_at_references<R: Real, const D: usize>(&mut self, store: &mut Store) -> Result<()> {
        let Store { table, columns, geometry, .. } = store;
        let rows = table.len()..table.len() + self.len();
        let parts = [columns.position, columns.reference].map(SubColumn::from);
        table.joint_target(&parts, rows).reduce(shift_reference::<R, D>(geometry, &self.images.view()))?;
        self.exchange.mark_copied(table, 1 << columns.position);
        Ok(())
    }

    /// Starts to copy these columns to the ghosts. `context` is the store's own.
    ///
    /// Collective.
    pub fn start_refresh<'a, R: Real, const D: usize>(
        &mut self,
        context: &'a Context,
        store: &mut Store,
        columns: ColumnMask,
        packed: Option<Packed>,
    ) -> Result<GhostsUnderWay<'a>> {
        store.table.read(Side::Device, columns)?;
        let transit = self.exchange.start_refresh_with(context, &mut store.table, columns, packed)?;
        if columns & 1 << store.columns.position != 0 {
            let plan = &self.exchange.plan;
            let own_images = plan.own_rows();
            let end = store.table.len() + self.len();
            let (positions, target) = store.table.split(store.columns.position, end - own_images..end);
            let sent_rows = plan.rows.view();
            let images = self.images.view();
            target.fill(own_image::<R, D>(&store.geometry, &positions, &sent_rows, &images, own_images))?;
        }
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
        if ghosts.columns & 1 << store.columns.position != 0 && store.context.comm.has_peers() {
            let from_others = rows.start..rows.end - self.exchange.plan.own_rows();
            let positions = store.table.target(store.columns.position, from_others);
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
        let under_way = self.start_refresh::<R, D>(&context, store, columns, None)?;
        self.finish_refresh::<R, D>(store, under_way)
    }
}
