//! The innermost loop of a launch on the CPU, compiled for each set of vector instructions.

#![allow(unsafe_code)]

use crate::kernel::IndexKernel;
use crate::kernel::data::Data;
use crate::kernel::reduce::Reduce;
use std::ops::Range;

/// How a thread goes through the indices of one task of a kernel `K`, whose total is a `T`.
pub(crate) trait TaskLoop<K, T>: Copy + Sync {
    /// Whether it is worth a copy for each set of vector instructions.
    const IS_VECTORIZED: bool = true;

    /// It must be inlined, or all those copies would call the same code.
    fn run(self, kernel: &K, range: Range<usize>) -> T;
}

/// The loop that calls a kernel for each index in turn.
#[derive(Clone, Copy)]
pub(crate) struct InOrder;

impl<K: IndexKernel<Output: Reduce>> TaskLoop<K, K::Output> for InOrder {
    #[inline(always)]
    fn run(self, kernel: &K, range: Range<usize>) -> K::Output {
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

impl<K: IndexKernel<Output: Reduce>> TaskLoop<K, K::Output> for Copied {
    #[inline(always)]
    fn run(self, kernel: &K, range: Range<usize>) -> K::Output {
        // SAFETY: the copy is never dropped, and the original stays borrowed.
        let copy = std::mem::ManuallyDrop::new(unsafe { std::ptr::read(kernel) });
        InOrder.run(&*copy, range)
    }
}

/// `InOrder` for a kernel whose speed on the CPU does not matter, which is compiled just once.
#[derive(Clone, Copy)]
pub(crate) struct Plain;

impl<K: IndexKernel<Output: Reduce>> TaskLoop<K, K::Output> for Plain {
    const IS_VECTORIZED: bool = false;

    #[inline(always)]
    fn run(self, kernel: &K, range: Range<usize>) -> K::Output {
        InOrder.run(kernel, range)
    }
}

/// The widest vector instructions that this CPU has. Only `detect` makes one.
#[derive(Clone, Copy)]
pub(in crate::backend) struct VectorInstructions(InstructionSet);

#[derive(Clone, Copy)]
enum InstructionSet {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl VectorInstructions {
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
                let has_avx512 = has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
                return Self(if has_avx512 { InstructionSet::Avx512 } else { InstructionSet::Avx2 });
            }
        }
        Self(InstructionSet::Baseline)
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "AVX-512",
        }
    }

    /// Runs one task with the copy of its loop that uses these instructions.
    pub fn run_task<K: Data, T, L: TaskLoop<K, T>>(self, kernel: &K, range: Range<usize>, task_loop: L) -> T {
        // A debug build does not vectorise, so further copies of each kernel would only slow the compiler.
        if const { !L::IS_VECTORIZED || cfg!(debug_assertions) } {
            return run_baseline(kernel, range, task_loop);
        }
        match self.0 {
            InstructionSet::Baseline => run_baseline(kernel, range, task_loop),
            // SAFETY: `detect` found the instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { run_avx2(kernel, range, task_loop) },
            // SAFETY: `detect` found the instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { run_avx512(kernel, range, task_loop) },
        }
    }
}

// These three stay out of line. There `kernel` is known not to change, so its arguments stay in registers.

#[inline(never)]
fn run_baseline<K: Data, T>(kernel: &K, range: Range<usize>, task_loop: impl TaskLoop<K, T>) -> T {
    kernel.check_views_are_lent();
    task_loop.run(kernel, range)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
#[inline(never)]
fn run_avx2<K: Data, T>(kernel: &K, range: Range<usize>, task_loop: impl TaskLoop<K, T>) -> T {
    kernel.check_views_are_lent();
    task_loop.run(kernel, range)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512dq,avx512bw")]
#[inline(never)]
fn run_avx512<K: Data, T>(kernel: &K, range: Range<usize>, task_loop: impl TaskLoop<K, T>) -> T {
    kernel.check_views_are_lent();
    task_loop.run(kernel, range)
}
