//! A device and a set of ranks, which every container belongs to.

mod config;
mod messages;

pub use config::{Config, run};

use crate::backend::Device;
use crate::comm::{Comm, Link};
use crate::{Aggregate, Backend, CudaArgument, KernelInfo, Reduce, Result, Side};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// This rank's device, and its link to the other ranks. Clones share both.
///
/// [`run`] provides one for a whole program, and [`Config::local`] one for a unit test.
///
/// A method that is *collective* must be called by every rank, in the same order, and fails on all ranks if it fails on
/// one. Every other method in the crate is *local*: it never communicates. So an error of a local method, such as a
/// fault in the kernel of a `for_each`, is its rank's alone, and may show only at that rank's next wait for the device.
/// Returning it from [`run`] ends the job.
#[derive(Clone)]
pub struct Context {
    pub(crate) device: Arc<Device>,
    pub(crate) comm: Arc<Comm>,
    /// Whether MPI is given device memory.
    pub(crate) sends_from_device: bool,
}

/// What a context has moved and allocated since it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Bytes copied from the host to the device. The `cpu` back end copies none.
    pub bytes_to_device: u64,
    /// Bytes copied from the device to the host, without the results of reductions.
    pub bytes_to_host: u64,
    /// Bytes of device memory held now.
    pub device_bytes: u64,
    /// The most bytes of device memory held at once.
    pub peak_device_bytes: u64,
}

impl Context {
    /// A context of one rank on a device.
    pub(crate) fn alone_on(device: Arc<Device>) -> Self {
        Self { device, comm: Arc::new(Comm::new(None, Duration::MAX)), sends_from_device: false }
    }

    /// The context that a new container of `A` keeps. Its collectives check that every rank has brought that container.
    /// `sort` tells containers of one `A` apart, such as "particles".
    #[track_caller]
    pub(crate) fn for_container<A: Aggregate>(&self, sort: &str) -> Self {
        Self { comm: Arc::new(self.comm.for_container::<A>(sort)), ..self.clone() }
    }

    /// Lets a fault on a GPU surface before an all-reduce, where all ranks hear of it, and not amid the messages after.
    pub(crate) fn wait_before_messages(&self) -> Result<()> {
        if self.ranks() > 1 { self.wait() } else { Ok(()) }
    }

    /// This process's number in the job, from 0.
    pub fn rank(&self) -> usize {
        self.comm.rank
    }

    /// The number of processes in the job.
    pub fn ranks(&self) -> usize {
        self.comm.size
    }

    /// The back end in use, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.device.backend
    }

    /// The number of CPU threads that this rank uses.
    pub fn threads(&self) -> usize {
        self.device.cpu.threads
    }

    /// The name of this rank's GPU, or a word on its CPU.
    pub fn device_name(&self) -> String {
        self.device.name()
    }

    /// The name and version of the MPI library, if the build has one.
    pub fn mpi_library(&self) -> Option<String> {
        Link::library()
    }

    /// Whether the MPI library says that it can send from GPU memory.
    pub fn mpi_is_cuda_aware(&self) -> bool {
        Link::is_cuda_aware().unwrap_or(false)
    }

    /// This rank's counters of traffic and memory.
    pub fn usage(&self) -> Usage {
        let counters = &self.device.counters;
        Usage {
            bytes_to_device: counters.to_device.load(Relaxed),
            bytes_to_host: counters.to_host.load(Relaxed),
            device_bytes: counters.held[Side::Device as usize].load(Relaxed),
            peak_device_bytes: counters.peak.load(Relaxed),
        }
    }

    /// The registers, spills and block size of each kernel that has run on this rank's GPU. It is empty without one.
    pub fn kernels(&self) -> Vec<KernelInfo> {
        self.device.kernels()
    }

    /// The ordinal of this rank's GPU, for other CUDA libraries. All share its primary context.
    pub fn cuda_device(&self) -> Option<usize> {
        self.device.gpu_ordinal()
    }

    /// Launches the `extern "C" __global__` function `name` of some CUDA C++ on at least `threads` threads, in order
    /// with the other kernels. A [`View`](crate::View) of `N` properties arrives as the `View<N>` that docs/kernels.md
    /// describes. examples/cuda_interop.rs shows it.
    ///
    /// # Safety
    /// The arguments must match the function's parameters. It must stay inside the views, write only through those from
    /// [`Vector::to_kernel_mut`](crate::Vector::to_kernel_mut), and store only valid values.
    #[allow(unsafe_code)]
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

    /// Waits until the device has finished, and reports a fault in any kernel launched so far.
    pub fn wait(&self) -> Result<()> {
        self.device.wait()
    }

    /// Collective: combines one value from each rank, and gives every rank the same result.
    pub fn all_reduce<T: Reduce>(&self, value: T) -> Result<T> {
        self.comm.agree("`all_reduce`", Ok(value))
    }

    /// Collective: waits until the devices of all ranks have finished.
    pub fn barrier(&self) -> Result<()> {
        self.comm.agree("`barrier`", self.wait())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Context({}, rank {} of {})", self.backend(), self.rank(), self.ranks())
    }
}
