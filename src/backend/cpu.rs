//! Loops on CPU threads.

use crate::error::{error, lock, require};
use crate::kernel::aggregate::Planes;
use crate::kernel::data::Data;
use crate::kernel::fault::{self, Fault};
use crate::{IndexKernel, Reduce, Result};
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(crate) use rayon::iter::IndexedParallelIterator;

#[derive(Clone, Copy)]
pub(crate) enum Vectors {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Vectors {
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
                let is_wide = has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
                return if is_wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Baseline
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => "AVX-512",
        }
    }

    pub(super) fn sweep<K: Data, T, S: Sweep<K, T>>(self, kernel: &K, range: Range<usize>, sweep: S) -> T {
        // A debug build does not vectorise, so further copies of each kernel would only slow the compiler.
        if const { !S::IS_VECTORIZED || cfg!(debug_assertions) } {
            return sweep_baseline(kernel, range, sweep);
        }
        match self {
            Self::Baseline => sweep_baseline(kernel, range, sweep),
            // SAFETY: `detect` found the instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => unsafe { sweep_avx2(kernel, range, sweep) },
            // SAFETY: `detect` found the instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => unsafe { sweep_avx512(kernel, range, sweep) },
        }
    }
}

/// One task of a launch. It must be inlined, to be compiled for each set of vector instructions.
pub(crate) trait Sweep<K, T>: Copy + Sync {
    const IS_VECTORIZED: bool = true;
    fn sweep(self, kernel: &K, range: Range<usize>) -> T;
}

/// The sweep that calls a kernel for each index in turn.
#[derive(Clone, Copy)]
pub(crate) struct InOrder;

impl<K: IndexKernel<Output: Reduce>> Sweep<K, K::Output> for InOrder {
    #[inline(always)]
    fn sweep(self, kernel: &K, range: Range<usize>) -> K::Output {
        let mut total = K::Output::identity();
        for index in range {
            total = total.combine(kernel.call(index));
        }
        total
    }
}

/// `InOrder` over a copy of the arguments. The compiler then sees that a check of them has one outcome for a whole loop,
/// and can vectorise it.
#[derive(Clone, Copy)]
pub(crate) struct Copied;

impl<K: IndexKernel<Output: Reduce>> Sweep<K, K::Output> for Copied {
    #[inline(always)]
    fn sweep(self, kernel: &K, range: Range<usize>) -> K::Output {
        // SAFETY: the copy is never dropped, and the original stays borrowed.
        let copy = std::mem::ManuallyDrop::new(unsafe { std::ptr::read(kernel) });
        InOrder.sweep(&*copy, range)
    }
}

/// `InOrder` for a kernel whose speed on the CPU does not matter, which is compiled just once.
#[derive(Clone, Copy)]
pub(crate) struct Plain;

impl<K: IndexKernel<Output: Reduce>> Sweep<K, K::Output> for Plain {
    const IS_VECTORIZED: bool = false;

    #[inline(always)]
    fn sweep(self, kernel: &K, range: Range<usize>) -> K::Output {
        InOrder.sweep(kernel, range)
    }
}

/// Out of line, `kernel` is known not to change, so its arguments stay in registers.
macro_rules! sweep {
    ($name:ident $(#[$attribute:meta])*) => {
        $(#[$attribute])*
        #[inline(never)]
        fn $name<K: Data, T>(kernel: &K, range: Range<usize>, sweep: impl Sweep<K, T>) -> T {
            kernel.check_views_are_lent();
            sweep.sweep(kernel, range)
        }
    };
}

sweep!(sweep_baseline);
sweep!(sweep_avx2 #[cfg(target_arch = "x86_64")] #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]);
sweep!(sweep_avx512 #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512dq,avx512bw")]);

pub(super) type Task<'a, T> = dyn Fn(Range<usize>) -> T + Sync + 'a;

pub(crate) struct Cpu {
    pub vectors: Vectors,
    pub threads: usize,
    /// One thread needs none.
    pool: Option<rayon::ThreadPool>,
}

const MOST_THREADS: usize = 4096;
const MOST_TASKS: usize = 1024;

fn task_size(count: usize, grain: usize) -> usize {
    count.div_ceil(MOST_TASKS).max(1).next_multiple_of(grain)
}

impl Cpu {
    pub fn new(threads: usize) -> Result<Self> {
        require!(
            (1..=MOST_THREADS).contains(&threads),
            "the number of threads is {threads}: choose 1 to {MOST_THREADS}"
        );
        // Idle threads look for work among all the others, so far more of them than cores leave no time for any.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = threads.min((2 * cores).max(8));
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers).stack_size(16 << 20);
        let pool = (workers > 1).then(|| builder.build()).transpose();
        let pool = pool.map_err(|cause| error!(Device, "cannot start {threads} threads: {cause}"))?;
        Ok(Self { vectors: Vectors::detect(), threads, pool })
    }

    /// The tasks and the tree that combines their results do not depend on the number of threads.
    /// `inspect` is shown the result of each task.
    pub fn run<T: Reduce>(
        &self,
        count: usize,
        grain: usize,
        task: &Task<'_, T>,
        inspect: Option<&dyn Fn(&[T])>,
    ) -> Result<T, Fault> {
        let size = task_size(count, grain);
        let tasks = count.div_ceil(size);
        super::with_scratch(|bytes| {
            bytes.resize(tasks * T::BYTES, 0);
            let results = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: tasks };
            // SAFETY: each task has a row of its own, and all have ended before the rows are combined.
            unsafe {
                self.try_divide(count, grain, &|range| {
                    results.store(range.start / size, &task(range));
                })?;
                if let Some(inspect) = inspect {
                    // A fault of a combination that the real one does not make is none of the launch's.
                    let _ = fault::catch(|| inspect(&Vec::from_iter((0..tasks).map(|task| results.load(task)))));
                }
                fault::catch(|| combine_rows(results, 0..tasks))
            }
        })
    }

    /// Of several faults, the one at the lowest index is reported.
    fn try_divide(&self, count: usize, grain: usize, task: &(dyn Fn(Range<usize>) + Sync)) -> Result<(), Fault> {
        let (first_fault, faults_from) = (Mutex::new(None), AtomicUsize::new(usize::MAX));
        self.divide(count, grain, &|range| {
            let start = range.start;
            if start < faults_from.load(Relaxed)
                && let Err(fault) = fault::catch(|| task(range))
            {
                let mut first = lock(&first_fault);
                if start < faults_from.fetch_min(start, Relaxed) {
                    *first = Some(fault);
                }
            }
        });
        lock(&first_fault).take().map_or(Ok(()), Err)
    }

    /// Cuts `0..count` into tasks. A thread starts on the same share of them every time, so that it finds its rows in
    /// its own cache and memory node, and then helps the others from the far end of theirs.
    pub fn divide(&self, count: usize, grain: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
        let size = task_size(count, grain);
        let (tasks, run) = (count.div_ceil(size), |k: usize| task(k * size..count.min((k + 1) * size)));
        let Some(pool) = self.pool.as_ref().filter(|_| tasks > 1) else { return (0..tasks).for_each(run) };
        let workers = pool.current_num_threads();
        let taken = [const { AtomicBool::new(false) }; MOST_TASKS];
        let work = || {
            let thread = pool.current_thread_index().unwrap_or(0);
            let [first, end] = [thread, thread + 1].map(|thread| thread * tasks / workers);
            let order = (first..end).chain((0..first).rev()).chain((end..tasks).rev());
            order.filter(|&k| !taken[k].load(Relaxed) && !taken[k].swap(true, Relaxed)).for_each(run);
        };
        pool.install(|| fork(workers.min(tasks), &work));
    }
}

fn fork(copies: usize, work: &(dyn Fn() + Sync)) {
    if copies == 1 {
        return work();
    }
    rayon::join(|| fork(copies / 2, work), || fork(copies - copies / 2, work));
}

unsafe fn combine_rows<T: Reduce>(planes: Planes, rows: Range<usize>) -> T {
    let middle = rows.start + rows.len() / 2;
    // SAFETY: the caller passes rows that hold values.
    unsafe {
        match rows.len() {
            0 => T::identity(),
            1 => planes.load(rows.start),
            _ => combine_rows::<T>(planes, rows.start..middle).combine(combine_rows(planes, middle..rows.end)),
        }
    }
}

/// `0..count` mapped on the threads of rayon's current pool.
pub(crate) fn parallel_map<T: Send>(
    count: usize,
    map: impl Fn(usize) -> T + Send + Sync,
) -> impl IndexedParallelIterator<Item = T> {
    (0..count).into_par_iter().map(map)
}
