//! The calls into MPI. Every wait polls, so that it can time out. An error of MPI's own ends the job.

#![allow(unsafe_code)]

use super::transfers::{Direction, RawMessage};
use super::{Deadline, InJob, Message, OnMachine, cray};
use crate::error::{Result, error};
use ::mpi::ffi;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;

pub(crate) use mpi::topology::Communicator;

const ALL_REDUCE_TAG: c_int = 0;
/// Rounds of announcements take these in turn: a fast rank may start one while a slow rank still ends the last.
const ANNOUNCEMENT_TAGS: [c_int; 2] = [1, 2];
const FIRST_DATA_TAG: c_int = 3;
/// A prime that keeps the tags below 32,767, which every MPI allows.
const DATA_TAGS: u64 = 32_749;

/// Some MPIs write past the end of a buffer that is too short for its message. The ranks have compared what they send
/// before it comes to this, and as a second guard a message matches only a receive of its own length and container.
fn data_tag(container: u64, bytes: usize) -> c_int {
    FIRST_DATA_TAG + (container.wrapping_mul(7919).wrapping_add(bytes as u64) % DATA_TAGS) as c_int
}

pub(crate) struct Link {
    /// A duplicate, so that no message of the user's can match ours.
    comm: ffi::MPI_Comm,
    /// Whether this link started MPI, and so must end it.
    owns_library: bool,
    /// A long message goes in pieces of this size, since MPI counts in an `int`.
    chunk_bytes: usize,
    announcement_rounds: usize,
    requests: Vec<ffi::MPI_Request>,
}

// SAFETY: MPI's handles are plain values, and `check_thread` comes before their use.
unsafe impl Send for Link {}

/// MPI returns an error only if the program has told it not to abort. Buffers may then still be in its hands.
fn check(code: c_int) {
    if code != ffi::MPI_SUCCESS as c_int {
        let mut text = [0_u8; ffi::MPI_MAX_ERROR_STRING as usize];
        let mut len = 0;
        // SAFETY: the buffer has the size that MPI asks for.
        unsafe {
            ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut len);
            eprintln!("error: MPI has failed: {}", String::from_utf8_lossy(&text[..len as usize]));
            ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, 1);
        }
        std::process::abort()
    }
}

/// The value that an MPI call writes through a pointer.
///
/// # Safety
/// `T` must be an integer, a pointer or a C struct of those.
unsafe fn output<T>(call: impl FnOnce(*mut T) -> c_int) -> T {
    let mut value = MaybeUninit::zeroed();
    check(call(value.as_mut_ptr()));
    // SAFETY: any bits are a value of such a type.
    unsafe { value.assume_init() }
}

impl Link {
    /// Starts MPI, unless the program has.
    pub fn join_job(chunk_bytes: usize) -> Result<Option<Self>> {
        if mpi::environment::is_finalized() {
            return Err(error!(Communication, "MPI has ended and cannot start again: call `run` once in a program"));
        }
        let owns_library = !mpi::environment::is_initialized();
        if owns_library && Self::is_cray() && cray::wants_gpu_transport() {
            cray::load_gpu_transport()?;
        }
        // SAFETY: MPI starts once, and the world exists from then on.
        unsafe {
            if owns_library {
                use std::ptr::null_mut;
                output(|level| ffi::MPI_Init_thread(null_mut(), null_mut(), ffi::RSMPI_THREAD_SERIALIZED, level));
            }
            Ok(Some(Self::duplicate(ffi::RSMPI_COMM_WORLD, owns_library, chunk_bytes)))
        }
    }

    pub fn adopt(communicator: &impl Communicator, chunk_bytes: usize) -> Self {
        // SAFETY: the communicator is borrowed, so alive.
        unsafe { Self::duplicate(communicator.as_raw(), false, chunk_bytes) }
    }

    unsafe fn duplicate(original: ffi::MPI_Comm, owns_library: bool, chunk_bytes: usize) -> Self {
        // SAFETY: the caller passes a live communicator.
        let comm = unsafe { output(|comm| ffi::MPI_Comm_dup(original, comm)) };
        Self { comm, owns_library, chunk_bytes, announcement_rounds: 0, requests: Vec::new() }
    }

    /// The name and version of the MPI library.
    pub fn library() -> Option<String> {
        let description = mpi::environment::library_version().ok()?;
        let name = description.split([',', '\n', '\0']).next()?;
        Some(name.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn is_cray() -> bool {
        mpi::environment::library_version().is_ok_and(|description| description.contains("CRAY MPICH"))
    }

    /// `None` if the library has no way to ask.
    pub fn is_cuda_aware() -> Option<bool> {
        if !mpi::environment::is_initialized() || mpi::environment::is_finalized() {
            return None;
        }
        if Self::is_cray() {
            return Some(cray::wants_gpu_transport());
        }
        // The question can abort MPICH 3.4.
        let description = mpi::environment::library_version().ok()?;
        let mut headline = description.lines().next()?.split_whitespace();
        if description.contains("MPICH") && headline.any(|word| word.starts_with("3.4")) {
            return None;
        }
        // SAFETY: Open MPI and MPICH both declare it as `int (void)`.
        unsafe {
            let query = std::ptr::NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr()))?;
            Some(std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> c_int>(query.as_ptr())() != 0)
        }
    }

    fn rank(&self) -> usize {
        // SAFETY: the communicator is alive.
        unsafe { output(|rank| ffi::MPI_Comm_rank(self.comm, rank)) as usize }
    }

    /// Collective.
    pub(super) fn placement(&self) -> InJob {
        // SAFETY: the communicator is alive.
        let size = unsafe { output(|size| ffi::MPI_Comm_size(self.comm, size)) } as usize;
        InJob { rank: self.rank(), size, node: self.place_on_node() }
    }

    fn place_on_node(&self) -> OnMachine {
        let own_cores = allowed_cores();
        // SAFETY: `all_cores` has room for the mask of each rank of the node.
        unsafe {
            let shared_memory = ffi::RSMPI_COMM_TYPE_SHARED;
            let mut node =
                output(|node| ffi::MPI_Comm_split_type(self.comm, shared_memory, 0, ffi::RSMPI_INFO_NULL, node));
            let rank = output(|rank| ffi::MPI_Comm_rank(node, rank)) as usize;
            let mut all_cores = vec![own_cores; output(|size| ffi::MPI_Comm_size(node, size)) as usize];
            let count = size_of_val(&own_cores) as c_int;
            let byte = ffi::RSMPI_UINT8_T;
            check(ffi::MPI_Allgather(
                own_cores.as_ptr().cast(),
                count,
                byte,
                all_cores.as_mut_ptr().cast(),
                count,
                byte,
                node,
            ));
            check(ffi::MPI_Comm_free(&mut node));
            let shares_a_core = |cores: &&CoreMask| cores.iter().zip(own_cores).any(|(theirs, own)| theirs & own != 0);
            OnMachine { rank, ranks: all_cores.len(), sharers: all_cores.iter().filter(shares_a_core).count().max(1) }
        }
    }

    pub(super) fn check_thread(&self) -> Result<()> {
        if mpi::environment::is_finalized() {
            return Err(error!(Communication, "MPI has ended, so the ranks cannot communicate"));
        }
        // SAFETY: MPI is running, and any thread may ask this.
        let is_allowed = unsafe {
            output(|level| ffi::MPI_Query_thread(level)) >= ffi::RSMPI_THREAD_SERIALIZED
                || output(|is_main| ffi::MPI_Is_thread_main(is_main)) != 0
        };
        if is_allowed { Ok(()) } else { Err(error!(Communication, "this MPI serves only the thread that started it")) }
    }

    fn poll(&mut self, deadline: &Deadline<'_>, mut is_done: impl FnMut(&mut Self) -> bool) {
        loop {
            let waited = deadline.since.elapsed();
            if waited > deadline.limit {
                self.abort(deadline);
            }
            if is_done(self) {
                return;
            }
            // Ranks may outnumber the cores.
            if waited > Duration::from_millis(200) {
                std::thread::sleep(Duration::from_micros(50));
            } else if waited > Duration::from_micros(20) {
                std::thread::yield_now();
            }
        }
    }

    /// Buffers may still be in MPI's hands, so a wait that runs out can only end the job.
    fn abort(&self, deadline: &Deadline<'_>) -> ! {
        let Deadline { operation, limit, cause, .. } = deadline;
        let rank = self.rank();
        match cause {
            Some(cause) => eprintln!("error: rank {rank}: {cause}"),
            None => eprintln!("error: rank {rank} gave up after {limit:?} of waiting for other ranks at {operation}"),
        }
        // SAFETY: the communicator is alive.
        unsafe { ffi::MPI_Abort(self.comm, 1) };
        std::process::abort()
    }

    fn requests_are_done(&mut self) -> bool {
        let count = self.requests.len() as c_int;
        let requests = self.requests.as_mut_ptr();
        // SAFETY: every request is live or null.
        let done = unsafe { output(|done| ffi::MPI_Testall(count, requests, done, ffi::RSMPI_STATUSES_IGNORE)) };
        if done != 0 {
            self.requests.clear();
        }
        done != 0
    }

    /// Receives a message of any length if one has arrived, and returns its sender.
    fn try_receive(&mut self, source: c_int, tag: c_int, bytes: &mut Vec<u8>) -> Option<usize> {
        let mut has_arrived = 0;
        // SAFETY: the buffer gets the length of the message that was probed, and nothing else receives on `comm`.
        unsafe {
            let status = output(|status| ffi::MPI_Iprobe(source, tag, self.comm, &mut has_arrived, status));
            if has_arrived == 0 {
                return None;
            }
            let byte = ffi::RSMPI_UINT8_T;
            let count = output(|count| ffi::MPI_Get_count(&status, byte, count));
            bytes.resize(count as usize, 0);
            let sender = status.MPI_SOURCE;
            let buffer = bytes.as_mut_ptr().cast();
            check(ffi::MPI_Recv(buffer, count, byte, sender, tag, self.comm, ffi::RSMPI_STATUS_IGNORE));
            Some(sender as usize)
        }
    }

    pub(super) fn send_contribution(&mut self, peer: usize, bytes: &[u8], deadline: &Deadline<'_>) {
        let pointer = bytes.as_ptr().cast();
        let count = bytes.len() as c_int;
        // SAFETY: the bytes stay borrowed until the request is done.
        let mut request = unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            output(|request| ffi::MPI_Isend(pointer, count, byte, peer as c_int, ALL_REDUCE_TAG, self.comm, request))
        };
        // Other messages may be under way meanwhile, so it waits for this one alone.
        // SAFETY: the request is live until it is done.
        self.poll(
            deadline,
            |_| unsafe { output(|done| ffi::MPI_Test(&mut request, done, ffi::RSMPI_STATUS_IGNORE)) } != 0,
        );
    }

    pub(super) fn receive_contribution(&mut self, peer: usize, bytes: &mut Vec<u8>, deadline: &Deadline<'_>) {
        self.poll(deadline, |link| link.try_receive(peer as c_int, ALL_REDUCE_TAG, bytes).is_some());
    }

    /// # Safety
    /// As `Comm::start`.
    pub(super) unsafe fn post(&mut self, container: u64, messages: &mut dyn Iterator<Item = RawMessage>) {
        for RawMessage { direction, size, address } in messages {
            let peer = size.peer as c_int;
            let tag = data_tag(container, size.bytes);
            for offset in (0..size.bytes).step_by(self.chunk_bytes) {
                let pointer = std::ptr::with_exposed_provenance_mut(address + offset);
                let count = (size.bytes - offset).min(self.chunk_bytes) as c_int;
                // SAFETY: the caller's promise, which holds until the requests are done.
                self.requests.push(unsafe {
                    let byte = ffi::RSMPI_UINT8_T;
                    output(|request| match direction {
                        Direction::Send => ffi::MPI_Isend(pointer, count, byte, peer, tag, self.comm, request),
                        Direction::Receive => ffi::MPI_Irecv(pointer, count, byte, peer, tag, self.comm, request),
                    })
                });
            }
        }
    }

    /// Waits for all messages that have been started.
    pub(super) fn complete(&mut self, deadline: &Deadline<'_>) {
        self.poll(deadline, Self::requests_are_done);
    }

    /// Non-blocking consensus (Hoefler et al., 2010). A rank receives whatever comes, and enters a barrier once its own
    /// messages have been received. When the barrier ends, none is left under way.
    pub(super) fn announce(&mut self, messages: &[Message], deadline: &Deadline<'_>) -> Vec<Message> {
        self.announcement_rounds += 1;
        let tag = ANNOUNCEMENT_TAGS[self.announcement_rounds % 2];
        for message in messages {
            let pointer = message.bytes.as_ptr().cast();
            let count = message.bytes.len() as c_int;
            let peer = message.peer as c_int;
            // SAFETY: the message stays borrowed until the request is done.
            self.requests.push(unsafe {
                output(|request| ffi::MPI_Issend(pointer, count, ffi::RSMPI_UINT8_T, peer, tag, self.comm, request))
            });
        }
        let mut received = Vec::new();
        let mut is_in_barrier = false;
        self.poll(deadline, |link| {
            let mut bytes = Vec::new();
            // SAFETY: the constant is set before `main`.
            while let Some(peer) = link.try_receive(unsafe { ffi::RSMPI_ANY_SOURCE }, tag, &mut bytes) {
                received.push(Message { peer, bytes: std::mem::take(&mut bytes) });
            }
            let is_done = link.requests_are_done();
            if is_done && !is_in_barrier {
                is_in_barrier = true;
                // SAFETY: the communicator is alive.
                link.requests.push(unsafe { output(|request| ffi::MPI_Ibarrier(link.comm, request)) });
                return false;
            }
            is_done
        });
        received
    }

    /// Collective.
    pub(super) fn close(self) {
        let owns_library = self.owns_library;
        // SAFETY: no request is open, and MPI ends after the link does.
        unsafe {
            check(ffi::MPI_Barrier(self.comm));
            drop(self);
            if owns_library {
                check(ffi::MPI_Finalize());
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A process can have only a few thousand communicators.
        if self.check_thread().is_ok() {
            // SAFETY: the communicator is alive, and is this link's own.
            check(unsafe { ffi::MPI_Comm_free(&mut self.comm) });
        }
    }
}

/// One bit for each core.
type CoreMask = [u64; 64];

/// The cores that this process may run on.
fn allowed_cores() -> CoreMask {
    #[allow(unused_mut)]
    let mut mask = [u64::MAX; 64];
    // SAFETY: the mask has the size that is passed, and the alignment of a `cpu_set_t`.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast())
    };
    mask
}
