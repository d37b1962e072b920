//! Writes one particle's entries of a Verlet list.
//!
//! Calls that run in step find their neighbours at different times. If each stored them at once, every store would
//! fill only a part of a cache line, and the build would take nearly three times as long. So a call first queues the
//! hits of each batch, a bit for each point. Then all calls turn their queues into quads together.

#![allow(unsafe_code)]

use super::room::{Attempt, Counted};
use super::verlet::{LeftOut, RawList};
use super::walk::{CellSearch, CellWalk, take_hit};
use crate::kernel::raw::Raw;
use crate::math::Max;
use corpuscle_macros::{Data, helper, kernel};

/// The batches that can be queued, which are enough for some 200 neighbours or for 800. With more, the queue is emptied in
/// between, which puts the calls out of step.
pub(super) const SHORT_QUEUE: usize = 32;
pub(super) const LONG_QUEUE: usize = 128;
/// A GPU takes the long queue if a particle has room for more quads than this.
pub(super) const FEW_QUADS: u32 = 64;

/// For each batch, its first point and then its hits. It is apart from `Queue`, which then stays in registers.
type Batches<const N: usize> = [u64; N];

/// On a GPU the values are arbitrary, since to clear them would take a tenth of the build.
#[helper]
#[unsafe_cuda("array<u64, $1> unset; return unset;", N)]
unsafe fn unset_batches<const N: usize>() -> Batches<N> {
    [0; N]
}

/// Whether a condition holds for any of the calls that are in step with this one. No result may depend on it.
#[helper]
#[unsafe_cuda("return __any_sync(__activemask(), condition);")]
pub(super) fn holds_for_any_lane(condition: bool) -> bool {
    condition
}

/// A ring of batches that have hits.
#[derive(Data)]
struct Queue {
    /// How many batches have been put in, and taken out.
    pushed: u32,
    popped: u32,
    /// The last batch to be taken out, with the hits that it has left, and the last point that it gave.
    start: u32,
    hits: u32,
    point: u32,
    /// All hits so far.
    found: u32,
}

#[helper]
impl Queue {
    fn len(&self) -> u32 {
        self.pushed - self.popped
    }

    fn push<const N: usize>(&mut self, batches: &mut Batches<N>, start: u32, hits: u32) {
        batches[(self.pushed % N as u32) as usize] = (start as u64) << 32 | hits as u64;
        self.pushed += 1;
        self.found += hits.count_ones();
    }

    /// The next point, or the last one again if there is none.
    fn pop<const N: usize>(&mut self, batches: &Batches<N>) -> u32 {
        if self.hits == 0 && self.popped != self.pushed {
            let batch = batches[(self.popped % N as u32) as usize];
            self.popped += 1;
            self.start = (batch >> 32) as u32;
            self.hits = batch as u32;
        }
        if self.hits != 0 {
            self.point = take_hit(self.start, &mut self.hits);
        }
        self.point
    }
}

/// Walks on until the queue should be emptied, and returns whether the walk has ended.
#[helper]
unsafe fn fill_queue<const N: usize>(
    search: &CellSearch,
    walk: &mut CellWalk,
    left_out: LeftOut,
    queue: &mut Queue,
    batches: &mut Batches<N>,
) -> bool {
    loop {
        while walk.has_batch() {
            if queue.len() == N as u32 {
                return false;
            }
            let mut hits = walk.points_of_run();
            if left_out.count > 1 || left_out.count == 1 && walk.passes_centre() {
                hits &= !search.among(walk, left_out.first, left_out.count);
            }
            // In a half list, nearly half of the runs are left out whole.
            if hits != 0 {
                hits &= search.test(walk);
            }
            if hits != 0 {
                queue.push(batches, walk.start, hits);
            }
            walk.next_batch();
        }
        // One that is nearly full is emptied here, at the end of a line, where the calls are in step.
        if holds_for_any_lane(queue.len() >= const { N as u32 * 13 / 16 }) {
            return false;
        }
        if !search.next_run(walk) {
            return true;
        }
    }
}

/// Counts a particle's neighbours, and stores those that there is room for.
#[kernel(index)]
pub(super) unsafe fn list_neighbors<const QUEUE: usize>(
    call: usize,
    attempt: Attempt,
    search: &CellSearch,
    coordinates: Raw<[i64; 3]>,
    list: RawList,
) -> Counted {
    let row = attempt.row(call);
    if attempt.skips(&list, row) {
        return (Max(0), 0, false);
    }
    let room = attempt.room(&list, row);
    let first_quad = list.first_quad(row);
    let left_out = list.left_out(row);
    let mut walk = search.walk(coordinates.get(row));
    let mut batches = unset_batches::<QUEUE>();
    let mut queue = Queue { pushed: 0, popped: 0, start: 0, hits: 0, point: 0, found: 0 };
    let mut quads = 0;
    let mut has_ended = false;
    while !has_ended {
        has_ended = fill_queue(search, &mut walk, left_out, &mut queue, &mut batches);
        let ready = if has_ended { queue.found.div_ceil(4) } else { queue.found / 4 };
        while quads < ready {
            let mut rows = [0; 4];
            for k in 0..4 {
                rows[k] = search.row(queue.pop(&batches));
            }
            if quads < room {
                list.entries.stream_quad(list.quad(first_quad, quads as usize), rows);
            }
            quads += 1;
        }
    }
    list.counts.set(row, queue.found);
    (Max(quads), quads as u64, quads > room)
}
