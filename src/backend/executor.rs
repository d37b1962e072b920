//! The trait that a back end implements, and the requests that it gets.
//!
//! A request names memory by its address. Only `Device` makes requests, from the promises that its `unsafe` methods and
//! `unsafe` kernels ask for, so an executor relies on them without a check.

use super::choice::Backend;
use super::faults::Faults;
use super::fourier::{FourierPlan, FourierShape};
use super::profile::{KernelInfo, Profile};
use super::program::Program;
use super::reduction::Reduction;
use super::side::Side;
use super::work::Work;
use crate::error::{Result, error};
use crate::kernel::aggregate::Planes;

/// A back end. The methods with a default are those that one needs only if it queues its work or compiles its kernels.
pub(super) trait Executor: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// The name of the hardware.
    fn name(&self) -> String;

    /// Allocates at least one byte, or returns `None` if memory has run out.
    fn allocate(&self, side: Side, bytes: usize) -> Result<Option<Box<dyn Allocation>>>;

    /// Starts a copy that has an end on the device.
    fn copy(&self, request: CopyRequest) -> Result<()>;

    /// Starts to set bytes on the device to zero, in order with the launches.
    fn clear(&self, request: ClearRequest) -> Result<()>;

    /// Looks at a program before each of its launches, and may refuse it.
    fn inspect(&self, _program: &Program) -> Result<()> {
        Ok(())
    }

    /// Starts a loop. If its calls return anything, it also waits, and leaves their total in `reduction`.
    fn run(&self, launch: &LaunchRequest<'_>, reduction: &mut dyn Reduction) -> Result<()>;

    /// Starts a loop on at most `most_blocks` blocks, each of which stores its total in a row of `totals`. Returns the
    /// number of blocks. A back end whose memory the host can address is never asked for this.
    fn start_reduction(&self, launch: &LaunchRequest<'_>, _totals: Planes, _most_blocks: usize) -> Result<usize> {
        Err(error!(Device, "kernel `{}` cannot leave its result on this device", launch.program.label))
    }

    /// The bytes of state that `start_scan` needs, if this back end can scan in one pass.
    fn scan_state_bytes(&self, _count: usize, _value_bytes: usize) -> Option<usize> {
        None
    }

    /// Starts a scan in one pass, if this back end has one. `state` is all zeros.
    fn start_scan(&self, _launch: &LaunchRequest<'_>, _state: Planes) -> Result<()> {
        Ok(())
    }

    /// Starts a user's CUDA C++, with the bytes of each of its arguments. Its work counts the threads, or the blocks if
    /// those are given.
    fn start_cuda(&self, launch: &LaunchRequest<'_>, _arguments: &[Vec<u8>], _blocks: Option<Blocks>) -> Result<()> {
        Err(error!(Device, "`{}` is CUDA C++, so it needs the cuda back end", launch.program.label))
    }

    /// Plans a transform of an array that is not empty, if this back end has a library for it.
    fn plan_fourier(&self, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>>;

    /// Waits for the main queue and the side queue. A fault that it finds is recorded and returned.
    fn wait(&self, _faults: &Faults) -> Result<()> {
        Ok(())
    }

    /// Whether a launch that has ended has left a fault or a line for the next `wait`.
    fn has_messages(&self) -> bool {
        false
    }

    /// Makes the side queue follow the main one. `side_queue.rs` explains this and the next two.
    fn fork(&self) -> Result<()> {
        Ok(())
    }

    fn join(&self) -> Result<()> {
        Ok(())
    }

    fn wait_for_side(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the overlapping queue start after what the main queue has been given so far.
    fn begin_overlap(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for the overlapping queue.
    fn end_overlap(&self) -> Result<()> {
        Ok(())
    }

    /// Has up to this many spare threads compile programs that will be launched later.
    fn precompile(&self, _programs: Vec<Program>, _threads: usize) {}

    /// What the compiler made of each kernel so far.
    fn kernels(&self) -> Vec<KernelInfo> {
        Vec::new()
    }

    /// The number by which other CUDA libraries know the device.
    fn cuda_ordinal(&self) -> Option<usize> {
        None
    }

    /// The handle of the stream on which launches and copies run.
    fn cuda_stream(&self) -> Option<usize> {
        None
    }
}

/// The facts about a back end from which the rest of the crate chooses its layouts and loops. `Device` explains each.
#[derive(Clone, Copy)]
pub(super) struct Capabilities {
    pub backend: Backend,
    pub lanes: usize,
    pub resident_calls: usize,
    pub memory: DeviceMemory,
    pub queues_launches: bool,
    pub compiles_kernels: bool,
    pub checks_promises: bool,
}

/// Where the device's copy of the data is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DeviceMemory {
    /// It is the host's copy.
    Shared,
    /// It is a second copy in the host's memory.
    OnHost,
    /// It is in memory that the host cannot address.
    #[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
    Separate,
}

/// Memory from an executor. Dropping it waits for the launches that may use it, and frees it.
pub(super) trait Allocation: Send + Sync {
    fn address(&self) -> usize;
}

/// One launch of a program.
pub(super) struct LaunchRequest<'a> {
    pub program: &'a Program,
    /// The kernel's arguments, as C lays them out.
    #[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
    pub arguments: &'a [u8],
    pub work: Work,
    /// The launch's place among those of the device.
    pub number: u64,
    pub faults: &'a Faults,
    pub profile: Option<&'a Profile>,
}

/// What each block of a user's CUDA C++ has.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
pub(crate) struct Blocks {
    pub threads: usize,
    pub shared_bytes: usize,
}

/// A copy between ranges that are allocated and apart, and that the host leaves alone until it has ended.
#[derive(Clone, Copy)]
pub(super) struct CopyRequest {
    pub strips: Strips,
    #[cfg_attr(not(feature = "cuda-unversioned"), allow(dead_code))]
    pub queue: CopyQueue,
}

/// A range that is allocated, and that nothing else uses.
#[derive(Clone, Copy)]
pub(super) struct ClearRequest {
    pub address: usize,
    pub bytes: usize,
}

/// When a copy runs.
#[derive(Clone, Copy)]
pub(crate) enum CopyQueue {
    /// In order with the launches.
    Main,
    /// Beside the launches, between `Device::begin_overlap` and `Device::end_overlap`.
    Overlapping,
}

/// What a copy moves: `count` strips of `bytes` each.
#[derive(Clone, Copy)]
pub(crate) struct Strips {
    pub from: StripPlace,
    pub to: StripPlace,
    pub bytes: usize,
    pub count: usize,
}

/// Where the strips are at one end of a copy.
#[derive(Clone, Copy)]
pub(crate) struct StripPlace {
    /// The address of the first strip.
    pub address: usize,
    /// The bytes from the start of one strip to that of the next.
    pub pitch: usize,
}

impl Strips {
    pub fn one(from: usize, to: usize, bytes: usize) -> Self {
        let place = |address| StripPlace { address, pitch: bytes };
        Self { from: place(from), to: place(to), bytes, count: 1 }
    }
}

impl StripPlace {
    pub(super) fn address_of(self, strip: usize) -> usize {
        self.address + strip * self.pitch
    }
}
