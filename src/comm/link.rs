//! The calls into MPI. Every wait polls, so that it can time out. MPI itself aborts the job on its own errors.

use super::{Message, Node, Patience};
use crate::Result;
use crate::error::error;
use mpi::ffi;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;

pub(crate) use mpi::topology::Communicator;

const BALLOT: c_int = 0;
const DATA: c_int = 1;
/// This and the next, in turn: a fast rank may start one round of notes while a slow one still ends the last.
const NOTES: c_int = 2;

pub(crate) struct Link {
    /// A duplicate, so that no message of the user's can match ours.
    comm: ffi::MPI_Comm,
    /// Whether this link started MPI, and so must end it.
    owns_library: bool,
    chunk_bytes: usize,
    note_rounds: c_int,
    requests: Vec<ffi::MPI_Request>,
}

// SAFETY: MPI's handles are plain values, and `check_thread` comes before their use.
unsafe impl Send for Link {}

/// The value that an MPI call writes through a pointer.
unsafe fn written<T>(call: impl FnOnce(*mut T) -> c_int) -> T {
    let mut value = MaybeUninit::zeroed();
    call(value.as_mut_ptr());
    // SAFETY: `T` is an integer, a pointer or a C struct of those.
    unsafe { value.assume_init() }
}

impl Link {
    pub fn join_job(chunk_bytes: usize) -> Result<Option<Self>> {
        if mpi::environment::is_finalized() {
            return Err(error!(Communication, "MPI has ended and cannot start again: call `run` once in a program"));
        }
        let owns_library = !mpi::environment::is_initialized();
        // SAFETY: MPI starts once, and the world exists from then on.
        unsafe {
            if owns_library {
                let (no_count, no_arguments) = (std::ptr::null_mut(), std::ptr::null_mut());
                written(|level| ffi::MPI_Init_thread(no_count, no_arguments, ffi::RSMPI_THREAD_SERIALIZED, level));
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
        let comm = unsafe { written(|comm| ffi::MPI_Comm_dup(original, comm)) };
        Self { comm, owns_library, chunk_bytes, note_rounds: 0, requests: Vec::new() }
    }

    pub fn library() -> Option<String> {
        let version = mpi::environment::library_version().ok()?;
        version.split([',', '\n', '\0']).next().map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// `None` if the library has no way to ask.
    pub fn is_cuda_aware() -> Option<bool> {
        if !mpi::environment::is_initialized() || mpi::environment::is_finalized() {
            return None;
        }
        // SAFETY: Open MPI and MPICH both declare it as `int (void)`.
        unsafe {
            let query = std::ptr::NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr()))?;
            Some(std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> c_int>(query.as_ptr())() != 0)
        }
    }

    /// Collective: this rank, the number of ranks, and its place on its node.
    pub fn place(&self) -> (usize, usize, Node) {
        let own = allowed_cores();
        // SAFETY: `all` has room for the mask of each rank of the node.
        unsafe {
            let rank_and_size = |comm| {
                (
                    written(|rank| ffi::MPI_Comm_rank(comm, rank)) as usize,
                    written(|size| ffi::MPI_Comm_size(comm, size)) as usize,
                )
            };
            let mut node = written(|node| {
                ffi::MPI_Comm_split_type(self.comm, ffi::RSMPI_COMM_TYPE_SHARED, 0, ffi::RSMPI_INFO_NULL, node)
            });
            let ((rank, size), (rank_on_node, ranks_on_node)) = (rank_and_size(self.comm), rank_and_size(node));
            let (mut all, count, byte) = (vec![own; ranks_on_node], own.len() as c_int, ffi::RSMPI_UINT8_T);
            ffi::MPI_Allgather(own.as_ptr().cast(), count, byte, all.as_mut_ptr().cast(), count, byte, node);
            ffi::MPI_Comm_free(&mut node);
            let sharers =
                all.iter().filter(|theirs| theirs.iter().zip(own).any(|(theirs, own)| theirs & own != 0)).count();
            (rank, size, Node { rank: rank_on_node, sharers: sharers.max(1) })
        }
    }

    pub fn check_thread(&self) -> Result<()> {
        if mpi::environment::is_finalized() {
            return Err(error!(Communication, "MPI has ended, so the ranks cannot communicate"));
        }
        // SAFETY: MPI is running, and any thread may ask this.
        let is_allowed = unsafe {
            written(|level| ffi::MPI_Query_thread(level)) >= ffi::RSMPI_THREAD_SERIALIZED
                || written(|is| ffi::MPI_Is_thread_main(is)) != 0
        };
        is_allowed.then_some(()).ok_or_else(|| error!(Communication, "this MPI serves only the thread that started it"))
    }

    /// Buffers may still be in MPI's hands, so a wait that runs out can only end the job.
    fn poll(&mut self, patience: &Patience<'_>, mut is_done: impl FnMut(&mut Self) -> bool) {
        loop {
            let waited = patience.since.elapsed();
            if waited > patience.limit {
                // SAFETY: the communicator is alive.
                let rank = unsafe { written(|rank| ffi::MPI_Comm_rank(self.comm, rank)) };
                match patience.cause {
                    Some(cause) => eprintln!("error: rank {rank}: {cause}"),
                    None => eprintln!(
                        "error: rank {rank} gave up after {:?} of waiting for other ranks at {}",
                        patience.limit, patience.operation
                    ),
                }
                // SAFETY: as above.
                unsafe { ffi::MPI_Abort(self.comm, 1) };
                std::process::abort();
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

    fn requests_are_done(&mut self) -> bool {
        let (count, requests) = (self.requests.len() as c_int, self.requests.as_mut_ptr());
        // SAFETY: every request is live or null.
        let are_done =
            unsafe { written(|done| ffi::MPI_Testall(count, requests, done, ffi::RSMPI_STATUSES_IGNORE)) } != 0;
        if are_done {
            self.requests.clear();
        }
        are_done
    }

    /// Receives a message of any length if one has arrived, and returns its sender.
    fn try_receive(&mut self, source: c_int, tag: c_int, bytes: &mut Vec<u8>) -> Option<usize> {
        let mut has_arrived = 0;
        // SAFETY: the buffer gets the length of the message that was probed, and nothing else receives on `comm`.
        unsafe {
            let (status, byte) = (
                written(|status| ffi::MPI_Iprobe(source, tag, self.comm, &mut has_arrived, status)),
                ffi::RSMPI_UINT8_T,
            );
            (has_arrived != 0).then(|| {
                let count = written(|count| ffi::MPI_Get_count(&status, byte, count));
                bytes.resize(count as usize, 0);
                ffi::MPI_Recv(
                    bytes.as_mut_ptr().cast(),
                    count,
                    byte,
                    status.MPI_SOURCE,
                    tag,
                    self.comm,
                    ffi::RSMPI_STATUS_IGNORE,
                );
                status.MPI_SOURCE as usize
            })
        }
    }

    pub fn send_ballot(&mut self, peer: usize, bytes: &[u8], patience: &Patience<'_>) {
        let (pointer, count) = (bytes.as_ptr().cast(), bytes.len() as c_int);
        // SAFETY: the bytes stay borrowed until the request is done.
        let request = unsafe {
            written(|request| {
                ffi::MPI_Isend(pointer, count, ffi::RSMPI_UINT8_T, peer as c_int, BALLOT, self.comm, request)
            })
        };
        self.requests.push(request);
        self.poll(patience, Self::requests_are_done);
    }

    pub fn receive_ballot(&mut self, peer: usize, bytes: &mut Vec<u8>, patience: &Patience<'_>) {
        self.poll(patience, |link| link.try_receive(peer as c_int, BALLOT, bytes).is_some());
    }

    /// # Safety
    /// As `Comm::start`.
    pub unsafe fn post(
        &mut self,
        sends: &mut dyn Iterator<Item = Message>,
        receives: &mut dyn Iterator<Item = Message>,
    ) {
        for (message, is_sent) in receives.map(|message| (message, false)).chain(sends.map(|message| (message, true))) {
            // MPI counts in an `int`.
            for offset in (0..message.bytes).step_by(self.chunk_bytes) {
                let pointer = std::ptr::with_exposed_provenance_mut(message.address + offset);
                let (count, peer) = ((message.bytes - offset).min(self.chunk_bytes) as c_int, message.peer as c_int);
                // SAFETY: the caller's promise, which holds until the requests are done.
                self.requests.push(unsafe {
                    written(|request| match is_sent {
                        true => ffi::MPI_Isend(pointer, count, ffi::RSMPI_UINT8_T, peer, DATA, self.comm, request),
                        false => ffi::MPI_Irecv(pointer, count, ffi::RSMPI_UINT8_T, peer, DATA, self.comm, request),
                    })
                });
            }
        }
    }

    pub fn complete(&mut self, patience: &Patience<'_>) {
        self.poll(patience, Self::requests_are_done);
    }

    /// Non-blocking consensus (Hoefler et al., 2010): a barrier starts once this rank's notes have been received.
    pub fn announce(&mut self, notes: &[(usize, Vec<u8>)], patience: &Patience<'_>) -> Vec<(usize, Vec<u8>)> {
        self.note_rounds ^= 1;
        let tag = NOTES + self.note_rounds;
        for (peer, note) in notes {
            let (pointer, count, peer) = (note.as_ptr().cast(), note.len() as c_int, *peer as c_int);
            // SAFETY: the note stays borrowed until the request is done.
            self.requests.push(unsafe {
                written(|request| ffi::MPI_Issend(pointer, count, ffi::RSMPI_UINT8_T, peer, tag, self.comm, request))
            });
        }
        let (mut received, mut note, mut is_in_barrier) = (Vec::new(), Vec::new(), false);
        self.poll(patience, |link| {
            // SAFETY: the constant is set before `main`.
            while let Some(sender) = link.try_receive(unsafe { ffi::RSMPI_ANY_SOURCE }, tag, &mut note) {
                received.push((sender, std::mem::take(&mut note)));
            }
            let is_done = link.requests_are_done();
            if is_done && !std::mem::replace(&mut is_in_barrier, true) {
                // SAFETY: the communicator is alive.
                link.requests.push(unsafe { written(|request| ffi::MPI_Ibarrier(link.comm, request)) });
                return false;
            }
            is_done
        });
        received
    }

    /// Collective.
    pub fn close(mut self) {
        // SAFETY: no request is open, and the link is not used again.
        unsafe {
            ffi::MPI_Barrier(self.comm);
            ffi::MPI_Comm_free(&mut self.comm);
            if self.owns_library {
                ffi::MPI_Finalize();
            }
        }
    }
}

/// One bit for each core that this process may run on.
fn allowed_cores() -> [u8; 512] {
    #[allow(unused_mut)]
    let mut mask = [0xffff_ffff_ffff_ffff_u64; 64];
    // SAFETY: the mask has the size that is passed, and the alignment of a `cpu_set_t`.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast())
    };
    std::array::from_fn(|byte| mask[byte / 8].to_le_bytes()[byte % 8])
}
