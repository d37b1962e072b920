//! The driver's GPUs, streams, events and memory, as types that own their handles.

#![allow(unsafe_code)]

use super::nvrtc::Version;
use crate::backend::executor::{Allocation, ClearRequest, CopyRequest, Strips};
use crate::backend::side::Side;
use crate::backend::side_queue::is_aside;
use crate::error::{Result, error};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUevent_flags as EventFlags, CUresult};
use std::ffi::CStr;
use std::ptr::{null_mut, with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Turns the driver's answer into an error that says which action it "cannot" do.
pub(super) fn check(result: CUresult, action: &str) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(error!(OutOfMemory, "out of device memory: cannot {action}")),
        _ => Err(error!(Device, "CUDA cannot {action}: {result:?}")),
    }
}

struct GpuDescription {
    handle: sys::CUdevice,
    name: String,
    memory_bytes: usize,
}

/// The driver must have been initialised, as `gpus` does.
fn describe(ordinal: usize) -> Result<GpuDescription> {
    let mut handle = 0;
    let mut name = [0u8; 256];
    let mut memory_bytes = 0;
    // SAFETY: each call writes to a local of the size that it is told or expects.
    unsafe {
        check(sys::cuDeviceGet(&mut handle, ordinal as i32), "find the GPU")?;
        check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle), "name the GPU")?;
        check(sys::cuDeviceTotalMem_v2(&mut memory_bytes, handle), "size the GPU's memory")?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
    Ok(GpuDescription { handle, name, memory_bytes })
}

/// Whether the machine has no driver or no GPU, as opposed to one that fails.
pub(in crate::backend) fn is_absent() -> bool {
    use CUresult::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY};
    // SAFETY: the library is asked for before any call into it.
    unsafe { !sys::is_culib_present() || matches!(sys::cuInit(0), CUDA_ERROR_NO_DEVICE | CUDA_ERROR_STUB_LIBRARY) }
}

/// The newest CUDA that the driver serves. It must have been initialised.
pub(super) fn version() -> Result<Version> {
    let mut number = 0;
    // SAFETY: it writes to a local.
    check(unsafe { sys::cuDriverGetVersion(&mut number) }, "tell its version")?;
    Ok(Version { major: number / 1000, minor: number % 1000 / 10 })
}

fn attribute(gpu: sys::CUdevice, attribute: Attribute) -> Result<i32> {
    let mut value = 0;
    // SAFETY: it writes to a local.
    check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, gpu) }, "query the GPU")?;
    Ok(value)
}

/// A GPU's architecture, such as 90 for sm_90. The driver must have been initialised.
pub(super) fn architecture(ordinal: usize) -> Result<i32> {
    let gpu = describe(ordinal)?.handle;
    let major = attribute(gpu, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(gpu, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(10 * major + minor)
}

/// The name and memory of each GPU. It is an error if there is none.
pub(in crate::backend) fn gpus() -> Result<Vec<String>> {
    let mut count = 0;
    // SAFETY: the library is asked for before any call into it.
    unsafe {
        if !sys::is_culib_present() {
            return Err(error!(Device, "no CUDA GPU: the NVIDIA driver (libcuda) is not installed"));
        }
        check(sys::cuInit(0), "start").map_err(|cause| cause.at("no CUDA GPU"))?;
        check(sys::cuDeviceGetCount(&mut count), "count the GPUs")?;
    }
    if count == 0 {
        return Err(error!(Device, "no CUDA GPU: the driver reports none"));
    }
    let summary = |gpu: GpuDescription| format!("{}, {} MiB", gpu.name, gpu.memory_bytes >> 20);
    (0..count as usize).map(|ordinal| describe(ordinal).map(summary)).collect()
}

/// A queue of launches and copies in a GPU's primary context, with a side queue from its first fork on.
pub(super) struct Stream {
    gpu: sys::CUdevice,
    context: sys::CUcontext,
    pub handle: sys::CUstream,
    side: OnceLock<Result<sys::CUstream>>,
    pub gpu_name: String,
}

// SAFETY: the driver's handles may be used from any thread, and each use first binds the context.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

/// It shows that a stream has just done all that it was given. The launcher's lock keeps new launches out meanwhile.
pub(super) struct Idle(());

impl Stream {
    pub fn open(ordinal: usize) -> Result<Self> {
        let gpu = describe(ordinal)?;
        let mut context = null_mut();
        // SAFETY: the GPU exists.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, gpu.handle) }, "open the GPU")?;
        let mut stream =
            Self { gpu: gpu.handle, context, handle: null_mut(), side: OnceLock::new(), gpu_name: gpu.name };
        stream.bind()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        check(unsafe { sys::cuStreamCreate(&mut stream.handle, flags) }, "create a stream")?;
        Ok(stream)
    }

    /// Makes the GPU's context the current one of this thread.
    pub fn bind(&self) -> Result<()> {
        let mut current = null_mut();
        // SAFETY: the context is retained.
        unsafe {
            // Asking costs less than setting, and every launch comes here.
            sys::cuCtxGetCurrent(&mut current);
            if current == self.context { Ok(()) } else { check(sys::cuCtxSetCurrent(self.context), "select the GPU") }
        }
    }

    /// The shared memory that one block can have if it asks.
    pub fn most_shared_bytes(&self) -> Result<usize> {
        Ok(attribute(self.gpu, Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize)
    }

    fn side(&self) -> Option<sys::CUstream> {
        self.side.get()?.as_ref().ok().copied()
    }

    /// The queue that this thread's launches and copies go to.
    pub fn current(&self) -> sys::CUstream {
        self.side().filter(|_| is_aside()).unwrap_or(self.handle)
    }

    /// Its blocks start before any that wait in the main queue.
    fn open_side(&self) -> Result<sys::CUstream> {
        self.bind()?;
        let mut side = null_mut();
        let mut lowest = 0;
        let mut highest = 0;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, and each call writes to locals.
        unsafe {
            check(sys::cuCtxGetStreamPriorityRange(&mut lowest, &mut highest), "query the GPU")?;
            check(sys::cuStreamCreateWithPriority(&mut side, flags, highest), "create a stream")?;
        }
        Ok(side)
    }

    pub fn fork(&self) -> Result<()> {
        let side = self.side.get_or_init(|| self.open_side()).clone()?;
        self.hold_back(side, self.handle)
    }

    pub fn join(&self) -> Result<()> {
        self.side().map_or(Ok(()), |side| self.hold_back(self.handle, side))
    }

    pub fn wait_for_side(&self) -> Result<()> {
        self.side().map_or(Ok(()), |side| self.wait_for(side))
    }

    fn wait_for(&self, queue: sys::CUstream) -> Result<()> {
        self.bind()?;
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(queue) }, "finish its work")
    }

    pub fn synchronize(&self) -> Result<Idle> {
        self.wait_for_side()?;
        self.wait_for(self.handle)?;
        Ok(Idle(()))
    }

    fn record_event(&self, queue: sys::CUstream, flags: EventFlags) -> Result<Event> {
        self.bind()?;
        let mut event = Event(null_mut());
        // SAFETY: the context is current, and the stream is alive.
        unsafe {
            check(sys::cuEventCreate(&mut event.0, flags as u32), "create an event")?;
            check(sys::cuEventRecord(event.0, queue), "record an event")?;
        }
        Ok(event)
    }

    /// Holds this stream back until the other has done what it has been given so far.
    pub fn follow(&self, other: &Self) -> Result<()> {
        self.hold_back(self.handle, other.handle)
    }

    fn hold_back(&self, follower: sys::CUstream, leader: sys::CUstream) -> Result<()> {
        let event = self.record_event(leader, EventFlags::CU_EVENT_DISABLE_TIMING)?;
        // SAFETY: both handles are alive, and the driver keeps the event for as long as it needs it.
        check(unsafe { sys::cuStreamWaitEvent(follower, event.0, 0) }, "order two streams")
    }

    /// Waits for what `enqueue` starts, and returns how long the GPU took for it.
    pub fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let record = || self.record_event(self.current(), EventFlags::CU_EVENT_DEFAULT);
        let start = record()?;
        enqueue()?;
        let end = record()?;
        self.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: the type is that of cuda.h. Both events are alive, and have happened.
        unsafe {
            // cudarc has only its successor, which drivers before 12.8 lack.
            type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;
            let elapsed = sys::culib().get::<Elapsed>(b"cuEventElapsedTime");
            let elapsed = elapsed.map_err(|cause| error!(Device, "CUDA cannot time a kernel: {cause}"))?;
            check(elapsed(&mut milliseconds, start.0, end.0), "time a kernel")?;
        }
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }

    /// # Safety
    /// As for `Device::copy`.
    pub unsafe fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        self.bind()?;
        // SAFETY: the caller's promise. The driver tells the sides from the addresses.
        check(unsafe { sys::cuMemcpyAsync(to as u64, from as u64, bytes, self.current()) }, "copy")
    }

    pub fn copy_strips(&self, request: CopyRequest) -> Result<()> {
        // One call for all strips saves time only where they are short.
        const LONGEST_STRIP: usize = 1 << 21;
        const LARGEST_PITCH: usize = i32::MAX as usize;
        let Strips { from, to, bytes, count } = request.strips;
        if count == 1 || bytes > LONGEST_STRIP || from.pitch.max(to.pitch) > LARGEST_PITCH {
            for strip in 0..count {
                // SAFETY: the promise behind every request.
                unsafe { self.copy(from.address_of(strip), to.address_of(strip), bytes) }?;
            }
            return Ok(());
        }
        self.bind()?;
        let unified = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        #[rustfmt::skip]
        let copy = sys::CUDA_MEMCPY2D {
            srcMemoryType: unified, srcDevice: from.address as u64, srcPitch: from.pitch,
            dstMemoryType: unified, dstDevice: to.address as u64, dstPitch: to.pitch,
            WidthInBytes: bytes, Height: count,
            srcXInBytes: 0, srcY: 0, srcHost: null_mut(), srcArray: null_mut(),
            dstXInBytes: 0, dstY: 0, dstHost: null_mut(), dstArray: null_mut(),
        };
        // SAFETY: the promise behind every request.
        check(unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.current()) }, "copy")
    }

    pub fn clear(&self, request: ClearRequest) -> Result<()> {
        self.bind()?;
        // SAFETY: the promise behind every request.
        check(unsafe { sys::cuMemsetD8Async(request.address as u64, 0, request.bytes, self.current()) }, "clear memory")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handles are this value's own.
        unsafe {
            if !self.handle.is_null() && self.bind().is_ok() {
                if let Some(side) = self.side() {
                    sys::cuStreamDestroy_v2(side);
                }
                sys::cuStreamDestroy_v2(self.handle);
            }
            sys::cuDevicePrimaryCtxRelease_v2(self.gpu);
        }
    }
}

struct Event(sys::CUevent);

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own, and the driver refuses a null one.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

/// A plain allocation, which every CUDA-aware MPI can send. On the host it is pinned, and kernels can write to it.
pub(super) struct CudaMemory {
    pub address: usize,
    pub bytes: usize,
    side: Side,
    stream: Arc<Stream>,
}

impl CudaMemory {
    pub fn new(stream: &Arc<Stream>, side: Side, bytes: usize) -> Result<Self> {
        Self::try_new(stream, side, bytes)?.ok_or_else(|| error!(OutOfMemory, "out of {} memory", side.name()))
    }

    /// Returns `None` if memory has run out.
    pub fn try_new(stream: &Arc<Stream>, side: Side, bytes: usize) -> Result<Option<Self>> {
        stream.bind()?;
        let mut on_device = 0;
        let mut on_host = null_mut();
        // SAFETY: the context is current.
        let result = unsafe {
            match side {
                Side::Device => sys::cuMemAlloc_v2(&mut on_device, bytes),
                Side::Host => sys::cuMemHostAlloc(&mut on_host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP),
            }
        };
        if matches!(result, CUresult::CUDA_ERROR_OUT_OF_MEMORY | CUresult::CUDA_ERROR_INVALID_VALUE) {
            return Ok(None);
        }
        check(result, "allocate memory")?;
        let address = match side {
            Side::Device => on_device as usize,
            Side::Host => on_host.expose_provenance(),
        };
        Ok(Some(Self { address, bytes, side, stream: stream.clone() }))
    }

    /// What kernels have written to memory on the host.
    pub fn host_bytes<'a>(&'a self, _idle: &'a Idle) -> &'a [u8] {
        assert!(self.side == Side::Host);
        // SAFETY: the range is this value's own, and no kernel is writing it.
        unsafe { std::slice::from_raw_parts(with_exposed_provenance(self.address), self.bytes) }
    }
}

impl Allocation for CudaMemory {
    fn address(&self) -> usize {
        self.address
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        // A launch may still be using it. After a failure here, no launch is running.
        let _ = self.stream.synchronize();
        // SAFETY: `try_new` allocated it on that side, and this is its one owner.
        unsafe {
            match self.side {
                Side::Device => sys::cuMemFree_v2(self.address as u64),
                Side::Host => sys::cuMemFreeHost(with_exposed_provenance_mut(self.address)),
            };
        }
    }
}
