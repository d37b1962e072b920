//! The CUDA back end. The driver and NVRTC are loaded at run time.

mod cache;
mod compiler;
mod cufft;
mod driver;
mod fourier;
mod launcher;
mod messages;
mod module;
mod nvrtc;
mod nvtx;
mod precompiler;
mod source;

pub(super) use compiler::{compiler_version, try_to_compile};
pub(super) use driver::{gpus, is_absent};
pub(super) use nvtx::{close_range, open_range};

use super::choice::Backend;
use super::executor::{
    Allocation, Blocks, Capabilities, ClearRequest, CopyQueue, CopyRequest, DeviceMemory, Executor, LaunchRequest,
};
use super::faults::Faults;
use super::fourier::{FourierPlan, FourierShape};
use super::profile::KernelInfo;
use super::program::{Program, scan_tile};
use super::reduction::Reduction;
use super::side::Side;
use crate::error::{Result, lock, require};
use crate::kernel::aggregate::Planes;
use compiler::Compiler;
use driver::{CudaMemory, Stream};
use launcher::Launcher;
use std::sync::{Arc, Mutex};

/// The threads of a warp.
const LANES: usize = 32;

/// About the threads that a large GPU holds.
const RESIDENT_CALLS: usize = 1 << 17;

struct Cuda {
    ordinal: usize,
    /// It comes before the streams, so that it is dropped while they are still open.
    launcher: Mutex<Launcher>,
    /// Launches and copies run here, in order.
    stream: Arc<Stream>,
    /// Copies that overlap with launches run here.
    overlapping_stream: Stream,
}

/// Opens a GPU. Unless one is chosen, the ranks on a node take them in turn.
pub(super) fn open(chosen: Option<usize>, rank_on_node: usize) -> Result<Arc<dyn Executor>> {
    let count = gpus()?.len();
    let ordinal = chosen.unwrap_or(rank_on_node % count);
    require!(ordinal < count, "GPU {ordinal} was chosen, but this rank sees {count}, which count from 0");
    let compiler = Compiler::for_gpu(ordinal)?;
    let stream = Arc::new(Stream::open(ordinal)?);
    let overlapping_stream = Stream::open(ordinal)?;
    let launcher = Mutex::new(Launcher::new(&stream, compiler, rank_on_node)?);
    Ok(Arc::new(Cuda { ordinal, launcher, stream, overlapping_stream }))
}

impl Executor for Cuda {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            backend: Backend::Cuda,
            lanes: LANES,
            resident_calls: RESIDENT_CALLS,
            memory: DeviceMemory::Separate,
            queues_launches: true,
            compiles_kernels: true,
            checks_promises: false,
        }
    }

    fn name(&self) -> String {
        self.stream.gpu_name.clone()
    }

    fn allocate(&self, side: Side, bytes: usize) -> Result<Option<Box<dyn Allocation>>> {
        let Some(memory) = CudaMemory::try_new(&self.stream, side, bytes)? else { return Ok(None) };
        Ok(Some(Box::new(memory)))
    }

    fn copy(&self, request: CopyRequest) -> Result<()> {
        match request.queue {
            CopyQueue::Main => self.stream.copy_strips(request),
            CopyQueue::Overlapping => self.overlapping_stream.copy_strips(request),
        }
    }

    fn clear(&self, request: ClearRequest) -> Result<()> {
        self.stream.clear(request)
    }

    fn run(&self, launch: &LaunchRequest<'_>, reduction: &mut dyn Reduction) -> Result<()> {
        let mut launcher = lock(&self.launcher);
        if reduction.bytes() == 0 { launcher.start_loop(launch) } else { launcher.reduce(launch, reduction) }
    }

    fn start_reduction(&self, launch: &LaunchRequest<'_>, totals: Planes, most_blocks: usize) -> Result<usize> {
        lock(&self.launcher).start_reduction(launch, totals, most_blocks)
    }

    /// cuda/scan.cuh keeps a total for each tile, for each warp of those, and so on up. A total takes 8 bytes for each of
    /// its 4-byte words. Before them lies the count of the tiles that have been taken.
    fn scan_state_bytes(&self, count: usize, value_bytes: usize) -> Option<usize> {
        const MOST_LEVELS: usize = 8;
        let tiles = count.div_ceil(scan_tile(value_bytes));
        let totals = tiles + tiles / (LANES - 1) + MOST_LEVELS;
        Some(8 + 8 * value_bytes.div_ceil(4) * totals)
    }

    fn start_scan(&self, launch: &LaunchRequest<'_>, state: Planes) -> Result<()> {
        lock(&self.launcher).start_scan(launch, state)
    }

    fn start_cuda(&self, launch: &LaunchRequest<'_>, arguments: &[Vec<u8>], blocks: Option<Blocks>) -> Result<()> {
        lock(&self.launcher).start_text(launch, arguments, blocks)
    }

    fn plan_fourier(&self, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>> {
        fourier::plan(&self.stream, shape)
    }

    fn wait(&self, faults: &Faults) -> Result<()> {
        lock(&self.launcher).wait(faults)?;
        Ok(())
    }

    fn has_messages(&self) -> bool {
        lock(&self.launcher).messages.are_waiting()
    }

    fn fork(&self) -> Result<()> {
        self.stream.fork()
    }

    fn join(&self) -> Result<()> {
        self.stream.join()
    }

    fn wait_for_side(&self) -> Result<()> {
        self.stream.wait_for_side()
    }

    fn begin_overlap(&self) -> Result<()> {
        self.overlapping_stream.follow(&self.stream)
    }

    fn end_overlap(&self) -> Result<()> {
        self.overlapping_stream.synchronize()?;
        Ok(())
    }

    fn precompile(&self, programs: Vec<Program>, threads: usize) {
        lock(&self.launcher).precompiler.start(programs, threads);
    }

    fn kernels(&self) -> Vec<KernelInfo> {
        lock(&self.launcher).kernels()
    }

    fn cuda_ordinal(&self) -> Option<usize> {
        Some(self.ordinal)
    }

    fn cuda_stream(&self) -> Option<usize> {
        Some(self.stream.handle.expose_provenance())
    }
}
