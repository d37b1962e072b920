//! What `mpirun` and its kin tell the processes that they start.

use super::OnMachine;
use crate::error::{Error, error};
use rustix::thread::{Pid, sched_getaffinity};
use std::os::unix::process::parent_id;

/// The variables that give the number of ranks. Slurm's comes last, since an `mpirun` inside a job step inherits it.
const RANK_COUNTS: [&str; 7] = [
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "FLUX_JOB_SIZE",
    "SLURM_STEP_NUM_TASKS",
];

/// The variables that give a rank's number on its node, and the ranks there.
const PLACES_ON_NODE: [[&str; 2]; 5] = [
    ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
];

/// Slurm lists the counts of all nodes, as in `4(x2),3`.
fn leading_number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.split(['(', ',']).next()?.parse().ok()
}

/// Widens a rank's place among those of its context to all that the launcher has started on its node. The others may be
/// members of an ensemble, which cannot be asked.
pub(super) fn among_all_processes(within_context: OnMachine) -> OnMachine {
    let place = PLACES_ON_NODE.into_iter().find_map(|[rank, ranks]| leading_number(rank).zip(leading_number(ranks)));
    let Some((rank, ranks)) = place.filter(|&(_, ranks)| ranks > within_context.ranks) else { return within_context };
    // The launcher has all of the job's cores on the node. If it binds the ranks, it spreads them evenly over those.
    let cores_of = |process| sched_getaffinity(process).map_or(1, |cores| cores.count().max(1) as usize);
    let sharers = (ranks * cores_of(None)).div_ceil(cores_of(Pid::from_raw(parent_id() as i32)));
    OnMachine { rank, ranks, sharers: sharers.clamp(within_context.sharers, ranks) }
}

/// The start of this process as one of several.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    variable: &'static str,
    ranks: usize,
}

impl Launch {
    /// Comes before MPI starts, which may set these variables itself.
    pub fn detect() -> Option<Self> {
        let read = |variable| Some(Self { variable, ranks: std::env::var(variable).ok()?.parse().ok()? });
        RANK_COUNTS.into_iter().find_map(read).filter(|launch| launch.ranks > 1)
    }

    /// The error of a process that finds itself alone. Each would run the whole job, on the same files.
    pub(super) fn refusal(self, library: Option<String>) -> Error {
        let Self { variable, ranks } = self;
        match library {
            None => error!(
                Communication,
                "started as one of {ranks} ranks, but this build has no MPI: build it with `--features mpi`"
            ),
            Some(library) => error!(
                Communication,
                "started as one of {ranks} ranks, but {library} finds no others: launch with that library's own `mpirun`, \
                 or with `srun --mpi=pmix` (`pmi2` for MPICH). For separate runs, unset {variable}"
            ),
        }
    }
}
