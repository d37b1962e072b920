//! Fourier transforms by cuFFT, which is loaded at run time.

#![allow(unsafe_code)]

use super::cufft::{ALLOCATION_FAILED, Cufft, Kind, SUCCESS};
use super::driver::Stream;
use crate::backend::fourier::{Direction, FourierMemory, FourierPlan, FourierShape, Precision};
use crate::backend::threads::Threads;
use crate::error::{Result, error};
use std::ffi::c_int;
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};
use std::sync::Arc;

fn check(result: c_int, action: &str) -> Result<()> {
    match result {
        SUCCESS => Ok(()),
        ALLOCATION_FAILED => Err(error!(OutOfMemory, "out of device memory: cuFFT cannot {action}")),
        _ => Err(error!(Device, "cuFFT cannot {action}: error {result}")),
    }
}

/// A plan for one type of transform, which works in memory of ours.
struct Handle {
    cufft: &'static Cufft,
    handle: c_int,
    work_bytes: usize,
    stream: Arc<Stream>,
}

impl Handle {
    fn new(cufft: &'static Cufft, stream: &Arc<Stream>, shape: &FourierShape, kind: Kind) -> Result<Self> {
        stream.bind()?;
        let mut handle = 0;
        // SAFETY: the context is current.
        check(unsafe { (cufft.create)(&mut handle) }, "start")?;
        let mut plan = Self { cufft, handle, work_bytes: 0, stream: stream.clone() };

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
            check((cufft.set_auto_allocation)(handle, 0), "start")?;
            let made = (cufft.make_plan)(handle, rank, lengths, embed, stride, 1, embed, stride, 1, kind, batch, size);
            check(made, "plan a transform")?;
            check((cufft.set_stream)(handle, stream.handle.cast()), "take a stream")?;
        }
        Ok(plan)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // A transform may still be using the plan's tables.
        let _ = self.stream.synchronize();
        // SAFETY: the handle is this value's own.
        unsafe { (self.cufft.destroy)(self.handle) };
    }
}

struct CudaPlan {
    forward: Handle,
    /// A complex plan serves both directions.
    inverse: Option<Handle>,
}

/// There is none without cuFFT, or for an axis of one point.
pub(super) fn plan(stream: &Arc<Stream>, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>> {
    let Some(cufft) = Cufft::installed().filter(|_| !shape.lengths.contains(&1)) else { return Ok(None) };
    let (forward, inverse) = match (shape.precision, shape.is_real) {
        (Precision::Single, false) => (Kind::SingleComplex, None),
        (Precision::Double, false) => (Kind::DoubleComplex, None),
        (Precision::Single, true) => (Kind::SingleFromReal, Some(Kind::SingleToReal)),
        (Precision::Double, true) => (Kind::DoubleFromReal, Some(Kind::DoubleToReal)),
    };
    let forward = Handle::new(cufft, stream, shape, forward)?;
    let inverse = inverse.map(|kind| Handle::new(cufft, stream, shape, kind)).transpose()?;
    Ok(Some(Box::new(CudaPlan { forward, inverse })))
}

impl FourierPlan for CudaPlan {
    fn work_bytes(&self) -> usize {
        self.forward.work_bytes.max(self.inverse.as_ref().map_or(0, |inverse| inverse.work_bytes))
    }

    unsafe fn run(&self, _: &Threads, direction: Direction, memory: FourierMemory) -> Result<()> {
        let FourierMemory { points, modes, work } = memory;
        // A complex transform works in place.
        let points = if self.inverse.is_some() { points } else { modes };
        let (plan, from, to, sign) = match direction {
            Direction::Forward => (&self.forward, points, modes, -1),
            Direction::Inverse => (self.inverse.as_ref().unwrap_or(&self.forward), modes, points, 1),
        };
        let handle = plan.handle;
        plan.stream.bind()?;
        // SAFETY: the caller's promise.
        unsafe {
            if plan.work_bytes > 0 {
                check((plan.cufft.set_work_area)(handle, pointer(work)), "take its memory")?;
            }
            check((plan.cufft.execute)(handle, pointer(from), pointer(to), sign), "transform")
        }
    }
}
