//! What `mpirun` and its kin tell the processes that they start.

use crate::error::{Error, error};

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
