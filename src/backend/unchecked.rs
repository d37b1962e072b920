//! The launches that write memory which their caller vouches for: a total that stays on the device, a scan in one pass,
//! and a user's CUDA C++.

#![allow(unsafe_code)]

use super::device::Device;
use super::executor::Blocks;
use super::launch::check_arguments;
use super::program::{ErasedKernel, Harness, Program, define_loop, scan_tile};
use super::work::Work;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::CudaArgument;
use crate::kernel::emitter::Emitter;
use crate::kernel::raw::Raw;
use crate::kernel::reduce::Reduce;
use crate::kernel::reflect::{Slot, call, callee};
use crate::kernel::{IndexKernel, Kernel};
use corpuscle_macros::{helper, kernel};

/// The rows that `run_keeping` needs.
pub(crate) const PARTIAL_RESULTS: usize = 2048;

#[kernel(index)]
unsafe fn partial_result<T: Reduce>(block: usize, partials: Raw<T>) -> T {
    partials.get(block)
}

/// A kernel whose values are scanned.
#[helper]
pub(crate) trait Scanned: IndexKernel<Output: Reduce> {
    /// Takes the total of the values before an index, and the total through it.
    unsafe fn put(&self, index: usize, before: Self::Output, through: Self::Output);
}

/// Does a `define_loop`, and adds what the harness of a scan needs beyond that.
fn define_scan<K: Scanned>(emitter: &mut Emitter) -> String {
    let put = Slot::new();
    // SAFETY: the closure is never called.
    let _ = |kernel: &K, total: K::Output| call(put, unsafe { kernel.put_as_helper(0, total, total) });
    let put = callee(put)(emitter);
    let interface = define_loop::<K>(emitter);
    let words = size_of::<K::Output>().div_ceil(size_of::<u32>());
    format!("{interface}#define PUT {put}\n#define WORDS {words}\n")
}

impl Device {
    /// Does a `run`. Given `kept`, it leaves the total in row 0 of that, and need neither wait for the total nor return it.
    ///
    /// # Safety
    /// `kept` must have `PARTIAL_RESULTS` rows, which nothing else uses.
    pub(crate) unsafe fn run_keeping<K>(
        &self,
        work: Work,
        kernel: Kernel<'_, K>,
        kept: Option<Raw<K::Output>>,
    ) -> Result<K::Output>
    where
        K: IndexKernel<Output: Reduce>,
    {
        let Some(kept) = kept.filter(|_| K::Output::BYTES > 0) else { return self.run(work, kernel) };
        if self.is_addressable_by_host() {
            let total = self.run(work, kernel)?;
            // SAFETY: the caller's promise.
            unsafe { kept.set(0, total) };
            return Ok(total);
        }
        // SAFETY: the caller's promise.
        unsafe { self.combine_blocks(kept, self.start_blocks(work, &kernel, kept)?) }?;
        Ok(K::Output::identity())
    }

    /// Starts a loop whose blocks each leave their total in a row of `kept`, and returns how many those are. It is only
    /// for a device that the host cannot address.
    ///
    /// # Safety
    /// As for `run_keeping`.
    pub(crate) unsafe fn start_blocks<K>(
        &self,
        work: Work,
        kernel: &Kernel<'_, K>,
        kept: Raw<K::Output>,
    ) -> Result<usize>
    where
        K: IndexKernel<Output: Reduce>,
    {
        let kernel = ErasedKernel::of_loop(kernel);
        self.with_request(kernel, work, |launch| self.executor.start_reduction(launch, kept.planes, PARTIAL_RESULTS))
    }

    /// Starts to combine what `start_blocks` has left, into row 0.
    ///
    /// # Safety
    /// As for `run_keeping`.
    pub(crate) unsafe fn combine_blocks<T: Reduce>(&self, kept: Raw<T>, blocks: usize) -> Result<()> {
        assert!(blocks <= PARTIAL_RESULTS);
        // SAFETY: one block reads those rows, and writes row 0 after its last read.
        let totals_of_blocks = unsafe { partial_result(kept) };
        let kernel = ErasedKernel::of_loop(&totals_of_blocks);
        self.with_request(kernel, blocks.into(), |launch| self.executor.start_reduction(launch, kept.planes, 1))?;
        Ok(())
    }

    /// The bytes of zeros that `scan_in_one_pass` needs, if this device has such a scan.
    pub(crate) fn scan_state_bytes<T: Aggregate>(&self, count: usize) -> Option<usize> {
        self.executor.scan_state_bytes(count, size_of::<T>())
    }

    /// Starts a scan. A device that has no such scan only inspects the program, as `mirror` has NVRTC do.
    ///
    /// # Safety
    /// `state` must be `scan_state_bytes` of zeros, and `put` must be sound once for each index.
    pub(crate) unsafe fn scan_in_one_pass<K: Scanned>(
        &self,
        count: usize,
        kernel: &Kernel<'_, K>,
        state: Raw<u8>,
    ) -> Result<()> {
        let harness = Harness::Scan { tile: scan_tile(size_of::<K::Output>()) };
        let scan = ErasedKernel::of_loop(kernel).in_harness(harness, define_scan::<K>);
        self.with_request(scan, count.into(), |launch| self.executor.start_scan(launch, state.planes))
    }

    /// Launches `count` threads, or that many of the given blocks.
    ///
    /// # Safety
    /// As for `Context::launch_cuda`.
    pub(crate) unsafe fn launch_cuda(
        &self,
        source: &str,
        name: &'static str,
        count: usize,
        blocks: Option<Blocks>,
        arguments: &[&dyn CudaArgument],
    ) -> Result<()> {
        let mut packed = vec![Vec::new(); arguments.len()];
        let mut has_own_views = true;
        for (argument, bytes) in arguments.iter().zip(&mut packed) {
            has_own_views &= argument.pack_for(self.id, bytes);
        }
        check_arguments(name, packed.iter().map(Vec::len).sum(), has_own_views)?;
        let program = Program::of_text(name, source);
        self.executor.start_cuda(&self.request(&program, &[], count.into())?, &packed, blocks)
    }
}
