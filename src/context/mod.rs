//! A device and a set of ranks, which every container belongs to.

mod collectives;
mod config;
mod environment;
mod start;
mod vectors;

pub use config::Config;
pub use start::run;

use crate::backend::{Backend, Device, KernelInfo, Side};
use crate::comm::{Comm, Link};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// This rank's device, and its link to the other ranks. Clones share both.
///
/// [`run`] provides one for a whole program, and [`Config::local`] one for a unit test.
///
/// A method that is *collective* must be called by every rank, in the same order, and fails on all ranks if it fails on
/// one. It also fails if the ranks are at different collectives, or if one of them has ended with an error or a panic.
///
/// Every other method in the crate is *local*: it never communicates. So an error of a local method, such as a fault in
/// the kernel of a `for_each`, is its rank's alone, and may show only at that rank's next wait for the device. Returning
/// it from [`run`] ends the job.
///
/// ```
/// let context = corpuscle::Config::new().local()?;
/// println!("rank {} of {} runs on {}", context.rank(), context.ranks(), context.device_name());
/// assert_eq!(context.all_reduce(1_usize)?, context.ranks());
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) device: Arc<Device>,
    pub(crate) comm: Arc<Comm>,
    /// Whether MPI is given device memory.
    pub(crate) sends_from_device: bool,
    /// Whether loops start on their interiors before they send, and exchange in the side queue. All ranks do, or none.
    pub(crate) overlaps_messages: bool,
}

/// What a context has moved and allocated since it began.
///
/// ```
/// use corpuscle::{Backend, Config, Vector};
///
/// let context = Config::new().backend(Backend::Mirror).local()?;
/// let numbers = Vector::from_slice(&context, &[1.0_f64; 100])?;
/// assert_eq!(context.usage().bytes_to_device, 800);
/// drop(numbers);
/// assert_eq!(context.usage().device_bytes, 0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The bytes copied from the host to the device. The `cpu` back end copies none.
    pub bytes_to_device: u64,
    /// The bytes copied from the device to the host, without the results of reductions.
    pub bytes_to_host: u64,
    /// The bytes of device memory that are allocated now.
    pub device_bytes: u64,
    /// The most bytes of device memory that have been allocated at once.
    pub peak_device_bytes: u64,
}

/// What a rank has sent since its context began.
///
/// ```
/// let context = corpuscle::Config::new().local()?;
/// context.barrier()?;
/// assert_eq!(context.message_counts().bytes, 0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageCounts {
    /// How often it has met all other ranks, as in an all-reduce.
    pub agreements: u64,
    /// Its messages to other ranks, those of agreements included.
    pub messages: u64,
    /// The bytes of those messages.
    pub bytes: u64,
}

impl Context {
    /// Makes a context of one rank on a device.
    pub(crate) fn alone_on(device: Arc<Device>) -> Self {
        let comm = Arc::new(Comm::new(None, Duration::MAX));
        Self { device, comm, sends_from_device: false, overlaps_messages: false }
    }

    /// The context that a new container of `A` keeps. Its collectives check that every rank has brought that container.
    /// `sort` tells containers of one `A` apart, such as "particles".
    #[track_caller]
    pub(crate) fn for_container<A: Aggregate>(&self, sort: &str) -> Self {
        Self { comm: Arc::new(self.comm.for_container::<A>(sort)), ..self.clone() }
    }

    /// Lets a fault on a GPU surface before an all-reduce, where all ranks hear of it, and not amid the messages after.
    pub(crate) fn wait_before_messages(&self) -> Result<()> {
        if self.comm.has_peers() { self.wait() } else { Ok(()) }
    }

    /// Takes the place of a `wait_before_messages`, for a loop that has launched its interior since the last fork. A fault
    /// before that on any rank is the result on all, and spoils their launches from `first_launch` on.
    ///
    /// Collective.
    pub(crate) fn agree_on_faults<T>(&self, operation: &str, first_launch: u64, own: Result<T>) -> Result<T> {
        let own = self.device.wait_for_side().and_then(|()| self.device.report_faults()).and(own);
        self.comm.fail_together(operation, own).inspect_err(|error| self.device.faults.spoil_since(first_launch, error))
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
        self.device.backend()
    }

    /// The number of CPU threads that this rank uses.
    pub fn threads(&self) -> usize {
        self.device.threads().count
    }

    /// Whether it is in [reproducible mode](Config::reproducible).
    pub fn is_reproducible(&self) -> bool {
        self.device.is_reproducible
    }

    /// The name of this rank's GPU, or else "CPU" and the vector instructions in use.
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
            bytes_to_device: counters.copied_to[Side::Device].load(Relaxed),
            bytes_to_host: counters.copied_to[Side::Host].load(Relaxed),
            device_bytes: counters.allocated[Side::Device].load(Relaxed),
            peak_device_bytes: counters.peak_on_device.load(Relaxed),
        }
    }

    /// This rank's counters of messages.
    pub fn message_counts(&self) -> MessageCounts {
        let counts = &self.comm.counts;
        MessageCounts {
            agreements: counts.agreements.load(Relaxed),
            messages: counts.messages_sent.load(Relaxed),
            bytes: counts.bytes_sent.load(Relaxed),
        }
    }

    /// The registers, spills and block size of each kernel that has run on this rank's GPU. It is empty without one.
    pub fn kernels(&self) -> Vec<KernelInfo> {
        self.device.kernels()
    }

    /// The ordinal of this rank's GPU, for other CUDA libraries. All share its primary context.
    pub fn cuda_device(&self) -> Option<usize> {
        self.device.cuda_ordinal()
    }

    /// The `CUstream`, which is also a `cudaStream_t`, on which this rank's kernels run. It is `None` without a GPU.
    ///
    /// What another library queues on it runs in order with them, so neither need wait for the other. The stream lasts
    /// as long as the context or any of its containers. examples/cuda_interop.rs uses it.
    pub fn cuda_stream(&self) -> Option<usize> {
        self.device.cuda_stream()
    }

    /// Waits until this rank's device has finished.
    ///
    /// # Errors
    /// It fails if a kernel on a GPU has faulted since the last wait. On the CPU, the launch itself reports that.
    pub fn wait(&self) -> Result<()> {
        self.device.wait()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Context({}, rank {} of {})", self.backend(), self.rank(), self.ranks())
    }
}
