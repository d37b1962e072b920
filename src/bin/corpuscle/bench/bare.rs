//! The GPU through cudarc alone, as a baseline.

use corpuscle::{Context, Error, ErrorKind, Result};
use cudarc::driver::{CudaContext, CudaStream};
use std::sync::Arc;

pub fn checked<T>(result: Result<T, impl std::fmt::Debug>) -> Result<T> {
    result.map_err(|cause| Error::new(ErrorKind::Device, format!("the baseline failed: {cause:?}")))
}

pub fn stream(context: &Context) -> Result<Arc<CudaStream>> {
    let cuda = checked(CudaContext::new(context.cuda_device().unwrap_or(0)))?;
    // SAFETY: all work is on the one stream.
    unsafe { cuda.disable_event_tracking() };
    checked(cuda.new_stream())
}
