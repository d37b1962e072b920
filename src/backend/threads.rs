//! The host's threads, and how a range of indices is shared out among them.
//!
//! A range is cut into *tasks*, whose size follows from its length and its grain alone. So no result depends on the
//! number of threads.

use crate::error::{Result, error, lock, require};
use crate::kernel::fault::{self, Fault};
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(crate) use rayon::iter::IndexedParallelIterator;

const MOST_THREADS: usize = 4096;
const MOST_TASKS: usize = 1024;
const STACK_BYTES: usize = 16 << 20;

/// The indices in each task of `0..count` but the last.
pub(super) fn task_size(count: usize, grain: usize) -> usize {
    count.div_ceil(MOST_TASKS).max(1).next_multiple_of(grain)
}

pub(crate) struct Threads {
    /// The number that was asked for.
    pub count: usize,
    /// One thread needs no pool.
    pool: Option<rayon::ThreadPool>,
}

impl Threads {
    pub(super) fn new(count: usize) -> Result<Self> {
        require!((1..=MOST_THREADS).contains(&count), "the number of threads is {count}: choose 1 to {MOST_THREADS}");
        // Idle threads look for work among all the others, so far more of them than cores leave no time for any.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = count.min((2 * cores).max(8));
        if workers == 1 {
            return Ok(Self { count, pool: None });
        }
        match rayon::ThreadPoolBuilder::new().num_threads(workers).stack_size(STACK_BYTES).build() {
            Ok(pool) => Ok(Self { count, pool: Some(pool) }),
            Err(cause) => Err(error!(Device, "cannot start {count} threads: {cause}").caused_by(cause)),
        }
    }

    /// Cuts `0..count` into tasks, and returns when all have run.
    ///
    /// A thread starts on the same share of the tasks every time, so that it finds its rows in its own cache and memory
    /// node. It then helps the others, from the far end of their shares.
    pub fn divide(&self, count: usize, grain: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
        let size = task_size(count, grain);
        let tasks = count.div_ceil(size);
        let run_task = |k: usize| task(k * size..count.min((k + 1) * size));
        let pool = match &self.pool {
            Some(pool) if tasks > 1 => pool,
            _ => return (0..tasks).for_each(run_task),
        };
        let workers = pool.current_num_threads();
        let is_taken = [const { AtomicBool::new(false) }; MOST_TASKS];
        // Looking first keeps the threads from fighting over the cache lines of tasks that are gone.
        let try_to_take = |&k: &usize| !is_taken[k].load(Relaxed) && !is_taken[k].swap(true, Relaxed);
        let work = || {
            let thread = pool.current_thread_index().unwrap_or(0);
            let own = thread * tasks / workers..(thread + 1) * tasks / workers;
            let below = (0..own.start).rev();
            let above = (own.end..tasks).rev();
            own.chain(below).chain(above).filter(try_to_take).for_each(run_task);
        };
        pool.install(|| fork(workers.min(tasks), &work));
    }

    /// Does a `divide` with tasks that may fault. Of several faults, it returns the one at the lowest index.
    pub(super) fn try_divide(
        &self,
        count: usize,
        grain: usize,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) -> Result<(), Fault> {
        let first_fault = Mutex::new(None);
        // The start of the task that had that fault. Later tasks need not run.
        let faulted_at = AtomicUsize::new(usize::MAX);
        self.divide(count, grain, &|range| {
            let start = range.start;
            if start < faulted_at.load(Relaxed)
                && let Err(fault) = fault::catch(|| task(range))
            {
                let mut first_fault = lock(&first_fault);
                if start < faulted_at.fetch_min(start, Relaxed) {
                    *first_fault = Some(fault);
                }
            }
        });
        lock(&first_fault).take().map_or(Ok(()), Err)
    }
}

/// Runs this many copies of `work` side by side, without allocating.
fn fork(copies: usize, work: &(dyn Fn() + Sync)) {
    if copies == 1 {
        return work();
    }
    rayon::join(|| fork(copies / 2, work), || fork(copies - copies / 2, work));
}

/// Maps `0..count` on the threads of rayon's current pool.
pub(crate) fn parallel_map<T: Send>(
    count: usize,
    map: impl Fn(usize) -> T + Send + Sync,
) -> impl IndexedParallelIterator<Item = T> {
    (0..count).into_par_iter().map(map)
}
