//! The pairs of a list as a table of edges, for code that has no use for the list's own layout.
//!
//! A call for each particle copies the entries that are within the cutoff into a short list, and a scan of their counts
//! numbers the edges. A call for each edge then writes it, so calls that run in step fill whole cache lines.

#![allow(unsafe_code)]

use super::PairSearch;
use super::near_mut::shorten;
use super::traversal::PairTest;
use super::verlet::RawList;
use crate::backend::Device;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::raw::Raw;
use crate::math::{Real, VecN};
use crate::parallel::{Scan, lower_bound, lower_bound_within};
use crate::storage::{Buffer, Table, View};
use corpuscle_macros::{Aggregate, kernel};
use std::sync::Arc;

/// So many consecutive edges share one search among all particles. Each then looks only among those of its group.
const GROUP: usize = 32;

/// A particle and one of its neighbours. [`Particles::list_edges`](crate::Particles::list_edges) makes them.
///
/// The rows are signed, since libraries of tensors take only such integers as indices.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edge<R: Real = f64, const D: usize = 3> {
    /// The particle's row on this rank, which is its `#[index]`.
    pub particle: i32,
    /// The neighbour's row. Those from [`Particles::len`](crate::Particles::len) on are ghosts.
    pub neighbor: i32,
    /// The neighbour's id, which a ghost shares with the particle that it copies.
    pub neighbor_id: u64,
    /// Which periodic image the neighbour is. It lies so many of each of the box's edges from the particle with its id.
    pub shift: [i32; D],
    /// The vector from the neighbour to the particle, with the shift in it.
    pub separation: VecN<R, D>,
}

/// What a table of edges keeps for the next time, so that a steady step does not allocate.
struct Workspace {
    /// The short list.
    entries: Buffer<u32>,
    counts: Buffer<u32>,
    /// The first edge of each particle.
    starts: Buffer<u64>,
    /// For each group, how many particles start at its first edge or before.
    started: Buffer<u32>,
    scan: Scan,
}

impl Workspace {
    fn new(device: &Arc<Device>) -> Self {
        Self {
            entries: Buffer::new(device),
            counts: Buffer::new(device),
            starts: Buffer::new(device),
            started: Buffer::new(device),
            scan: Scan::new(device),
        }
    }
}

#[kernel(index)]
unsafe fn count_edges<R: Real, const D: usize>(
    row: usize,
    test: PairTest<R, D>,
    list: RawList,
    short: RawList,
    counts: Raw<u64>,
) -> u64 {
    let count = shorten(&test, list, short, row) as u64;
    counts.set(row, count);
    count
}

#[kernel(index)]
fn started_by_group(group: usize, starts: &View<u64>) -> u32 {
    lower_bound(starts, (group * GROUP) as u64 + 1) as u32
}

#[kernel(index)]
unsafe fn write_edge<R: Real, const D: usize>(
    edge: usize,
    test: PairTest<R, D>,
    short: RawList,
    starts: &View<u64>,
    started: &View<u32>,
    coordinates: &View<[i64; 3]>,
) -> Edge<R, D> {
    let group = edge / GROUP;
    let low = started.at(group) as usize;
    let high = started.at(group + 1) as usize;
    let row = lower_bound_within(starts, low, high, edge as u64 + 1) - 1;
    let slot = short.slot(short.first_quad(row), edge - starts.at(row) as usize);
    let other = short.entries.get(slot) as usize;

    let mut shift = [0; D];
    let is_ghost = other >= starts.len();
    if is_ghost {
        let coordinate = coordinates.at(other);
        for axis in 0..D {
            // The upper half of a coordinate is the periodic image.
            shift[axis] = (coordinate[axis] >> 32) as i32;
        }
    }
    Edge {
        particle: row as i32,
        neighbor: other as i32,
        neighbor_id: test.own.ids.get(other),
        shift,
        separation: test.own.positions.get(row) - test.own.positions.get(other),
    }
}

impl<A: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool> PairSearch<'_, A, A, R, D, true, PER_PARTICLE> {
    /// Replaces the rows of a table of `Edge`s with the pairs of a full list.
    pub(crate) fn list_edges(&self, edges: &mut Table) -> Result<()> {
        assert!(self.others.is_none() && !self.list.is_half());
        edges.check_device(self.device(), "the vector of edges")?;
        edges.clear();
        let pairs = self.listed_pairs();
        let list = pairs.candidates;
        let rows = self.own.table.len();
        edges.with_workspace(Workspace::new, |edges, Workspace { entries, counts, starts, started, scan }| {
            let short = list.with_entries(entries.reserve(self.list.slots)?, counts.reserve(rows)?);
            let counts_to_scan = starts.reserve(rows)?;
            // SAFETY: the pairs have been checked, the short list has the list's room, and each call writes its own row.
            let count = unsafe { count_edges(pairs.test, list, short, counts_to_scan) };
            let count = self.device().run(self.work(), count)? as usize;
            // SAFETY: there is a count for each row.
            unsafe { scan.exclusive(counts_to_scan, rows) }?;
            let starts = starts.view();
            started.target(count.div_ceil(GROUP) + 1)?.heavy().fill(started_by_group(&starts))?;

            if count > edges.capacity() {
                // The old memory goes first, so that there need not be room for both.
                edges.set_capacity(0)?;
            }
            edges.make_room_for(count).map_err(|cause| cause.at(format_args!("{count} edges on one rank")))?;
            let started = started.view();
            let coordinates = self.own.cells.coordinates().view();
            // SAFETY: each edge below the count is an entry of the short list, and those are rows of the checked pairs.
            let write = unsafe { write_edge(pairs.test, short, &starts, &started, &coordinates) };
            edges.target_of::<Edge<R, D>>(0..count).heavy().fill(write)?;
            edges.adopt_rows(count);
            Ok(())
        })
    }
}
