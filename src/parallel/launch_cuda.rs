//! Launches a user's own CUDA C++.

#![allow(unsafe_code)]

use crate::backend::Blocks;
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
        unsafe { self.device.launch_cuda(source, name, threads, None, arguments) }
    }

    /// Does a [`launch_cuda`](Self::launch_cuda) as `name<<<blocks, threads_per_block, shared_bytes>>>` would. The bytes are
    /// those of the function's `extern __shared__` array, and may exceed 48 KiB if the GPU has more.
    ///
    /// ```
    /// use corpuscle::{All, Backend, Config, Vector};
    ///
    /// const REVERSE: &str = r#"
    /// extern "C" __global__ void reverse(View<1> numbers) {
    ///     extern __shared__ double tile[];
    ///     double& own = numbers.at<double>(0, blockIdx.x * blockDim.x + threadIdx.x);
    ///     tile[threadIdx.x] = own;
    ///     __syncthreads();
    ///     own = tile[blockDim.x - 1 - threadIdx.x];
    /// }"#;
    ///
    /// let context = Config::new().local()?;
    /// let mut numbers = Vector::from_slice(&context, &[1.0_f64, 2.0, 3.0, 4.0])?;
    /// if context.backend() == Backend::Cuda {
    ///     let view = numbers.to_kernel_mut(All)?;
    ///     // SAFETY: there is a thread for each number, and a shared `double` for each thread.
    ///     unsafe { context.launch_cuda_blocks(REVERSE, "reverse", 2, 2, 16, &[&*view]) }?;
    ///     assert_eq!(numbers.to_vec()?, [2.0, 1.0, 4.0, 3.0]);
    /// }
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`launch_cuda`](Self::launch_cuda), and if the GPU cannot give the function that many blocks, threads or bytes.
    ///
    /// # Safety
    /// As for [`launch_cuda`](Self::launch_cuda). The function must also stay inside its shared memory.
    pub unsafe fn launch_cuda_blocks(
        &self,
        source: &str,
        name: &'static str,
        blocks: usize,
        threads_per_block: usize,
        shared_bytes: usize,
        arguments: &[&dyn CudaArgument],
    ) -> Result<()> {
        let each = Blocks { threads: threads_per_block, shared_bytes };
        // SAFETY: the caller's promise.
        unsafe { self.device.launch_cuda(source, name, blocks, Some(each), arguments) }
    }
}
