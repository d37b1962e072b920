//! Copies and launches through cudarc alone, as baselines. Each method waits until its work has ended.

#![allow(unsafe_code)]

use corpuscle::{Context, Error, ErrorKind, Result};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DriverError, LaunchConfig, PinnedHostSlice,
    PushKernelArg, result, sys,
};
use std::sync::Arc;

fn failed(cause: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Device, format!("the baseline failed: {cause:?}"))
}

/// A new stream on the context's GPU, without the events by which cudarc orders the work of several streams.
fn new_stream(context: &Context) -> Result<Arc<CudaStream>> {
    let cuda = CudaContext::new(context.cuda_device().unwrap_or(0)).map_err(failed)?;
    // SAFETY: all work is on the one stream.
    unsafe { cuda.disable_event_tracking() };
    cuda.new_stream().map_err(failed)
}

/// A pinned buffer on the host and two buffers on the device, all of one size.
pub struct BareCopies {
    stream: Arc<CudaStream>,
    host: PinnedHostSlice<u8>,
    device: CudaSlice<u8>,
    second_on_device: CudaSlice<u8>,
}

impl BareCopies {
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let stream = new_stream(context)?;
        // SAFETY: the memory is filled before it is read.
        let mut host = unsafe { stream.context().alloc_pinned_with_flags::<u8>(bytes, 0) }.map_err(failed)?;
        host.as_mut_slice().map_err(failed)?.fill(1);
        let device = stream.alloc_zeros(bytes).map_err(failed)?;
        let second_on_device = stream.alloc_zeros(bytes).map_err(failed)?;
        Ok(Self { stream, host, device, second_on_device })
    }

    pub fn host_to_device(&mut self) -> Result<()> {
        let to = self.address(&self.device);
        let from = self.host.as_slice().map_err(failed)?;
        // SAFETY: both buffers have the same size, and stay borrowed until the copy has ended.
        let started = unsafe { result::memcpy_htod_async(to, from, self.stream.cu_stream()) };
        self.finish(started)
    }

    pub fn device_to_host(&mut self) -> Result<()> {
        let from = self.address(&self.device);
        let to = self.host.as_mut_slice().map_err(failed)?;
        // SAFETY: both buffers have the same size, and stay borrowed until the copy has ended.
        let started = unsafe { result::memcpy_dtoh_async(to, from, self.stream.cu_stream()) };
        self.finish(started)
    }

    pub fn within_device(&mut self) -> Result<()> {
        let from = self.address(&self.device);
        let to = self.address(&self.second_on_device);
        // SAFETY: both buffers have the same size, and stay borrowed until the copy has ended.
        let started = unsafe { result::memcpy_dtod_async(to, from, self.device.len(), self.stream.cu_stream()) };
        self.finish(started)
    }

    fn address(&self, buffer: &CudaSlice<u8>) -> sys::CUdeviceptr {
        buffer.device_ptr(&self.stream).0
    }

    /// Waits for the stream, even if the copy reported an error.
    fn finish(&self, started: Result<(), DriverError>) -> Result<()> {
        let ended = self.stream.synchronize();
        started.map_err(failed)?;
        ended.map_err(failed)
    }
}

/// A kernel that adds 1 to each of a few values, so that its time is that of the launch.
pub struct BareLaunches {
    stream: Arc<CudaStream>,
    bump: CudaFunction,
    values: CudaSlice<f64>,
}

impl BareLaunches {
    /// The values, and the threads of the one block.
    pub const VALUES: usize = 128;

    pub fn new(context: &Context) -> Result<Self> {
        const SOURCE: &str = r#"extern "C" __global__ void bump(double* x) { x[threadIdx.x] += 1; }"#;
        let stream = new_stream(context)?;
        let ptx = cudarc::nvrtc::compile_ptx(SOURCE).map_err(failed)?;
        let module = stream.context().load_module(ptx).map_err(failed)?;
        let bump = module.load_function("bump").map_err(failed)?;
        let values = stream.alloc_zeros(Self::VALUES).map_err(failed)?;
        Ok(Self { stream, bump, values })
    }

    pub fn launch(&mut self, times: usize) -> Result<()> {
        let one_block =
            LaunchConfig { grid_dim: (1, 1, 1), block_dim: (Self::VALUES as u32, 1, 1), shared_mem_bytes: 0 };
        for _ in 0..times {
            // SAFETY: the kernel takes one pointer to `f64`s, and the buffer has one for each thread.
            unsafe { self.stream.launch_builder(&self.bump).arg(&mut self.values).launch(one_block) }
                .map_err(failed)?;
        }
        self.stream.synchronize().map_err(failed)
    }
}
