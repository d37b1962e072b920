//! Loops on CPU threads.

use crate::error::{error, require};
use crate::kernel::fault::{self, Fault};
use crate::{IndexKernel, Reduce, Result};
use std::ops::Range;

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

    fn sweep<K, T>(self, kernel: &K, range: Range<usize>, sweep: impl Sweep<K, T>) -> T {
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

/// Out of line, `kernel` is known not to change, so its arguments stay in registers.
macro_rules! sweep {
    ($name:ident $(#[$attribute:meta])*) => {
        $(#[$attribute])*
        #[inline(never)]
        fn $name<K, T>(kernel: &K, range: Range<usize>, sweep: impl Sweep<K, T>) -> T {
            sweep.sweep(kernel, range)
        }
    };
}

sweep!(sweep_baseline);
sweep!(sweep_avx2 #[cfg(target_arch = "x86_64")] #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]);
sweep!(sweep_avx512 #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512dq,avx512bw")]);

pub(crate) struct Cpu {
    pub vectors: Vectors,
    pub threads: usize,
    /// One thread needs none.
    pool: Option<rayon::ThreadPool>,
}

const MOST_THREADS: usize = 4096;
const MOST_TASKS: usize = 1024;

type Task<'a, T> = &'a (dyn Fn(Range<usize>) -> T + Sync);

impl Cpu {
    pub fn new(threads: usize) -> Result<Self> {
        require!(
            (1..=MOST_THREADS).contains(&threads),
            "the number of threads is {threads}: choose 1 to {MOST_THREADS}"
        );
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20);
        let pool = (threads > 1).then(|| builder.build()).transpose();
        let pool = pool.map_err(|cause| error!(Device, "cannot start {threads} threads: {cause}"))?;
        Ok(Self { vectors: Vectors::detect(), threads, pool })
    }

    /// Of several faults, the one at the lowest index is reported.
    pub fn run<K: Sync, T: Reduce>(
        &self,
        kernel: &K,
        count: usize,
        grain: usize,
        sweep: impl Sweep<K, T>,
    ) -> Result<T, Fault> {
        let task = |range| fault::catch(|| self.vectors.sweep(kernel, range, sweep));
        self.divide(count, grain, &task, combine_outcomes)
    }

    /// Cuts `0..count` into tasks and merges their results in a tree. Neither depends on the number of threads.
    pub fn divide<T: Send>(&self, count: usize, grain: usize, task: Task<'_, T>, merge: fn(T, T) -> T) -> T {
        let size = count.div_ceil(MOST_TASKS).max(1).next_multiple_of(grain);
        let tree = Tree { size, is_parallel: self.pool.is_some(), task, merge };
        match &self.pool {
            Some(pool) if count > size => pool.install(|| tree.over(0..count)),
            _ => tree.over(0..count),
        }
    }
}

fn combine_outcomes<T: Reduce>(left: Result<T, Fault>, right: Result<T, Fault>) -> Result<T, Fault> {
    Ok(left?.combine(right?))
}

struct Tree<'a, T> {
    size: usize,
    is_parallel: bool,
    task: Task<'a, T>,
    merge: fn(T, T) -> T,
}

impl<T: Send> Tree<'_, T> {
    fn over(&self, range: Range<usize>) -> T {
        if range.len() <= self.size {
            return (self.task)(range);
        }
        let middle = range.start + range.len().div_ceil(self.size) / 2 * self.size;
        let (left, right) = (|| self.over(range.start..middle), || self.over(middle..range.end));
        let (left, right) = if self.is_parallel { rayon::join(left, right) } else { (left(), right()) };
        (self.merge)(left, right)
    }
}
