//! Launches a user's own CUDA C++.

#![allow(unsafe_code)]

use crate::context::Context;
use crate::error::Result;
use crate::kernel::data::CudaArgument;

impl Context {
    /// Launches the `extern "C" __global__` function `name` of some CUDA C++ on at least `threads` threads, in order
    /// with the other kernels. A [`View`](crate::View) of `N` properties arrives as the `View<N>` that docs/kernels.md
    /// describes. examples/cuda_interop.rs shows more.
    ///
    /// ```
    /// use corpuscle::{All, Backend, Config, Vector};
    ///
    /// const SCALE: &str = r#"
    /// extern "C" __global__ void scale(View<1> numbers, double factor) {
    ///     u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    ///     if (i < numbers.len) numbers.at<double>(0, i) *= factor;
    /// }"#;
    ///
    /// let context = Config::new().local()?;
    /// let mut numbers = Vector::from_slice(&context, &[1.0_f64, 2.0])?;
    /// if context.backend() == Backend::Cuda {
    ///     let view = numbers.to_kernel_mut(All)?;
    ///     // SAFETY: the arguments are those of `scale`, which stays inside the view.
    ///     unsafe { context.launch_cuda(SCALE, "scale", view.len(), &[&*view, &3.0_f64]) }?;
    ///     assert_eq!(numbers.to_vec()?, [3.0, 6.0]);
    /// }
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails on any back end but `cuda`, if the source does not compile or lacks the function, if a view belongs to
    /// another context, or if the arguments are too large.
    ///
    /// # Safety
    /// The arguments must match the function's parameters. It must stay inside the views, write only through those from
    /// a `to_kernel_mut` such as [`Vector::to_kernel_mut`](crate::Vector::to_kernel_mut), and store only valid values.
    pub unsafe fn launch_cuda(
        &self,
        source: &str,
        name: &'static str,
        threads: usize,
        arguments: &[&dyn CudaArgument],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.launch_cuda(source, name, threads, arguments) }
    }
}
