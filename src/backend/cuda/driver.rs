//! A stream in a GPU's context, and its memory.

use crate::Result;
use crate::backend::Side;
use crate::backend::memory::Strips;
use crate::error::error;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::Duration;

pub(super) fn check(result: CUresult, action: &str) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(error!(OutOfMemory, "out of device memory: cannot {action}")),
        _ => Err(error!(Device, "CUDA cannot {action}: {result:?}")),
    }
}

/// The handle, name and memory of a GPU. The driver must be initialised.
fn describe(ordinal: usize) -> Result<(sys::CUdevice, String, usize)> {
    let (mut device, mut name, mut bytes) = (0, [0u8; 256], 0);
    // SAFETY: each call writes to a local of the size that it is told or expects.
    unsafe {
        check(sys::cuDeviceGet(&mut device, ordinal as i32), "find the GPU")?;
        check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device), "name the GPU")?;
        check(sys::cuDeviceTotalMem_v2(&mut bytes, device), "size the GPU's memory")?;
    }
    Ok((device, CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(), bytes))
}

/// At least one GPU, or an error.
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
    (0..count as usize)
        .map(|ordinal| describe(ordinal).map(|(_, name, bytes)| format!("{name}, {} MiB", bytes >> 20)))
        .collect()
}

pub(in crate::backend) struct Stream {
    device: sys::CUdevice,
    context: sys::CUcontext,
    pub handle: sys::CUstream,
    pub name: String,
}

// SAFETY: the driver's handles may be used from any thread, and each use first binds the context.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn open(ordinal: usize) -> Result<Self> {
        let (device, name, _) = describe(ordinal)?;
        let mut context = null_mut();
        // SAFETY: the device exists.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) }, "open the GPU")?;
        let mut stream = Self { device, context, handle: null_mut(), name };
        stream.bind()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        check(unsafe { sys::cuStreamCreate(&mut stream.handle, flags) }, "create a stream")?;
        Ok(stream)
    }

    pub fn bind(&self) -> Result<()> {
        let mut current = null_mut();
        // SAFETY: the context is retained.
        unsafe {
            // Asking costs less than setting, and every launch comes here.
            sys::cuCtxGetCurrent(&mut current);
            if current == self.context { Ok(()) } else { check(sys::cuCtxSetCurrent(self.context), "select the GPU") }
        }
    }

    fn attribute(&self, attribute: Attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the device exists.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.device) }, "query the GPU")?;
        Ok(value)
    }

    /// 90 for sm_90.
    pub fn architecture(&self) -> Result<i32> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(10 * major + self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(self.handle) }, "finish its work")
    }

    fn record(&self) -> Result<Event> {
        self.bind()?;
        let mut event = Event(null_mut());
        // SAFETY: the context is current, and the stream is alive.
        unsafe {
            check(sys::cuEventCreate(&mut event.0, 0), "create an event")?;
            check(sys::cuEventRecord(event.0, self.handle), "record an event").map(|()| event)
        }
    }

    /// Holds this stream back until the other has done what it has been given so far.
    pub fn follow(&self, other: &Self) -> Result<()> {
        let event = other.record()?;
        // SAFETY: both handles are alive, and the driver keeps the event for as long as it needs it.
        check(unsafe { sys::cuStreamWaitEvent(self.handle, event.0, 0) }, "order two streams")
    }

    /// Waits for what `enqueue` starts, and returns how long the GPU took for it.
    pub fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (start, (), end, mut milliseconds) = (self.record()?, enqueue()?, self.record()?, 0.0);
        self.synchronize()?;
        // SAFETY: both events are alive, and have happened.
        check(unsafe { sys::cuEventElapsedTime_v2(&mut milliseconds, start.0, end.0) }, "time a kernel")?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }

    pub fn must_allocate(&self, side: Side, bytes: usize) -> Result<usize> {
        self.allocate(side, bytes)?.ok_or_else(|| error!(OutOfMemory, "out of {} memory", side.name()))
    }

    /// Plain allocations, which every CUDA-aware MPI can send. Host memory is pinned, and kernels can write to it.
    pub fn allocate(&self, side: Side, bytes: usize) -> Result<Option<usize>> {
        self.bind()?;
        let (mut on_device, mut on_host) = (0, null_mut());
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
        Ok(Some(on_device as usize | on_host.expose_provenance()))
    }

    /// # Safety
    /// The address must come from `allocate`, and have no later use.
    pub unsafe fn free(&self, side: Side, address: usize) {
        // A launch may still be using it. After a failure here, no launch is running.
        let _ = self.synchronize();
        // SAFETY: the caller's promise.
        unsafe {
            match side {
                Side::Device => sys::cuMemFree_v2(address as u64),
                Side::Host => sys::cuMemFreeHost(std::ptr::with_exposed_provenance_mut(address)),
            };
        }
    }

    /// # Safety
    /// As `Device::copy`.
    pub unsafe fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        self.bind()?;
        // SAFETY: the caller's promise. The driver tells the sides from the addresses.
        check(unsafe { sys::cuMemcpyAsync(to as u64, from as u64, bytes, self.handle) }, "copy")
    }

    /// # Safety
    /// As `Device::copy`.
    pub unsafe fn copy_strips(&self, strips: Strips) -> Result<()> {
        let Strips { from, to, bytes, count } = strips;
        // One call saves time only where the strips are short, and its pitch is limited.
        if count == 1 || bytes > 1 << 21 || from.1.max(to.1) > i32::MAX as usize {
            // SAFETY: the caller's promise.
            return strips.starts().try_for_each(|(from, to)| unsafe { self.copy(from, to, bytes) });
        }
        self.bind()?;
        let unified = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        #[rustfmt::skip]
        let copy = sys::CUDA_MEMCPY2D {
            srcMemoryType: unified, srcDevice: from.0 as u64, srcPitch: from.1,
            dstMemoryType: unified, dstDevice: to.0 as u64, dstPitch: to.1,
            WidthInBytes: bytes, Height: count,
            srcXInBytes: 0, srcY: 0, srcHost: null_mut(), srcArray: null_mut(),
            dstXInBytes: 0, dstY: 0, dstHost: null_mut(), dstArray: null_mut(),
        };
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.handle) }, "copy")
    }

    /// # Safety
    /// As `Device::set_zero`.
    pub unsafe fn set_zero(&self, address: usize, bytes: usize) -> Result<()> {
        self.bind()?;
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuMemsetD8Async(address as u64, 0, bytes, self.handle) }, "clear memory")
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: both handles are this value's own.
        unsafe {
            if !self.handle.is_null() && self.bind().is_ok() {
                sys::cuStreamDestroy_v2(self.handle);
            }
            sys::cuDevicePrimaryCtxRelease_v2(self.device);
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
