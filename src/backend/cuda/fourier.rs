//! Fourier transforms by cuFFT, which is loaded at run time.

#![allow(unsafe_code)]

use super::driver::Stream;
use crate::backend::fourier::{Direction, FourierMemory, FourierPlan, FourierShape, Precision};
use crate::backend::threads::Threads;
use crate::error::{Result, error};
use cudarc::cufft::sys::{self, cufftResult, cufftType};
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};
use std::sync::{Arc, LazyLock};

fn check(result: cufftResult, action: &str) -> Result<()> {
    match result {
        cufftResult::CUFFT_SUCCESS => Ok(()),
        cufftResult::CUFFT_ALLOC_FAILED => Err(error!(OutOfMemory, "out of device memory: cuFFT cannot {action}")),
        _ => Err(error!(Device, "cuFFT cannot {action}: {result:?}")),
    }
}

/// A plan for one type of transform, which works in memory of ours.
struct Handle {
    handle: sys::cufftHandle,
    kind: cufftType,
    work_bytes: usize,
    stream: Arc<Stream>,
}

impl Handle {
    /// The library must be present.
    fn new(stream: &Arc<Stream>, shape: &FourierShape, kind: cufftType) -> Result<Self> {
        stream.bind()?;
        let mut handle = 0;
        // SAFETY: the context is current.
        check(unsafe { sys::cufftCreate(&mut handle) }, "start")?;
        let mut plan = Self { handle, kind, work_bytes: 0, stream: stream.clone() };

        let mut slowest_first: Vec<_> = shape.lengths.iter().rev().map(|&len| len as i64).collect();
        let rank = slowest_first.len() as i32;
        let lengths = slowest_first.as_mut_ptr();
        // Without this, cuFFT takes the array to be packed, and reads neither the stride nor the distance.
        let embed = if shape.inner == 1 { null_mut() } else { lengths };
        let stride = shape.inner as i64;
        let batch = (shape.inner * shape.outer) as i64;
        let size = &mut plan.work_bytes;
        // SAFETY: the handle and the stream are alive, and there are as many lengths as it is told.
        unsafe {
            check(sys::cufftSetAutoAllocation(handle, 0), "start")?;
            let made =
                sys::cufftMakePlanMany64(handle, rank, lengths, embed, stride, 1, embed, stride, 1, kind, batch, size);
            check(made, "plan a transform")?;
            check(sys::cufftSetStream(handle, stream.handle.cast()), "take a stream")?;
        }
        Ok(plan)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // A transform may still be using the plan's tables.
        let _ = self.stream.synchronize();
        // SAFETY: the handle is this value's own.
        unsafe { sys::cufftDestroy(self.handle) };
    }
}

struct CudaPlan {
    forward: Handle,
    /// A complex plan serves both directions.
    inverse: Option<Handle>,
}

/// There is none without cuFFT, or for an axis of one point.
pub(super) fn plan(stream: &Arc<Stream>, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>> {
    // SAFETY: this only tries to load the library.
    static IS_PRESENT: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
    if !*IS_PRESENT || shape.lengths.contains(&1) {
        return Ok(None);
    }
    let (forward, inverse) = match (shape.precision, shape.is_real) {
        (Precision::Single, false) => (cufftType::CUFFT_C2C, None),
        (Precision::Double, false) => (cufftType::CUFFT_Z2Z, None),
        (Precision::Single, true) => (cufftType::CUFFT_R2C, Some(cufftType::CUFFT_C2R)),
        (Precision::Double, true) => (cufftType::CUFFT_D2Z, Some(cufftType::CUFFT_Z2D)),
    };
    let forward = Handle::new(stream, shape, forward)?;
    let inverse = inverse.map(|kind| Handle::new(stream, shape, kind)).transpose()?;
    Ok(Some(Box::new(CudaPlan { forward, inverse })))
}

impl FourierPlan for CudaPlan {
    fn work_bytes(&self) -> usize {
        self.forward.work_bytes.max(self.inverse.as_ref().map_or(0, |inverse| inverse.work_bytes))
    }

    unsafe fn run(&self, _: &Threads, direction: Direction, memory: FourierMemory) -> Result<()> {
        let FourierMemory { points, modes, work } = memory;
        let (plan, sign) = match direction {
            Direction::Forward => (&self.forward, -1),
            Direction::Inverse => (self.inverse.as_ref().unwrap_or(&self.forward), 1),
        };
        let handle = plan.handle;
        plan.stream.bind()?;
        // SAFETY: the caller's promise.
        unsafe {
            if plan.work_bytes > 0 {
                check(sys::cufftSetWorkArea(handle, pointer(work)), "take its memory")?;
            }
            let started = match plan.kind {
                cufftType::CUFFT_C2C => sys::cufftExecC2C(handle, pointer(modes), pointer(modes), sign),
                cufftType::CUFFT_Z2Z => sys::cufftExecZ2Z(handle, pointer(modes), pointer(modes), sign),
                cufftType::CUFFT_R2C => sys::cufftExecR2C(handle, pointer(points), pointer(modes)),
                cufftType::CUFFT_D2Z => sys::cufftExecD2Z(handle, pointer(points), pointer(modes)),
                cufftType::CUFFT_C2R => sys::cufftExecC2R(handle, pointer(modes), pointer(points)),
                cufftType::CUFFT_Z2D => sys::cufftExecZ2D(handle, pointer(modes), pointer(points)),
            };
            check(started, "transform")
        }
    }
}
