//! Stands in for MPI in a build without it.

use super::{Message, Node, Patience};
use crate::Result;
use crate::error::error;

pub(crate) enum Link {}

impl Link {
    /// Refuses to be one of several copies of the same run.
    pub fn join_job(_chunk_bytes: usize) -> Result<Option<Self>> {
        let launchers =
            ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "PALS_LOCAL_SIZE", "SLURM_STEP_NUM_TASKS"];
        match launchers.iter().find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok()) {
            Some(ranks @ 2..) => Err(error!(
                Communication,
                "started as one of {ranks} ranks, but this build has no MPI: build it with `--features mpi`"
            )),
            _ => Ok(None),
        }
    }

    pub fn library() -> Option<String> {
        None
    }

    pub fn is_cuda_aware() -> Option<bool> {
        None
    }

    pub fn place(&self) -> (usize, usize, Node) {
        match *self {}
    }

    pub fn check_thread(&self) -> Result<()> {
        match *self {}
    }

    pub fn send_ballot(&mut self, _: usize, _: &[u8], _: &Patience<'_>) {
        match *self {}
    }

    pub fn receive_ballot(&mut self, _: usize, _: &mut Vec<u8>, _: &Patience<'_>) {
        match *self {}
    }

    pub unsafe fn post(&mut self, _: &mut dyn Iterator<Item = Message>, _: &mut dyn Iterator<Item = Message>) {
        match *self {}
    }

    pub fn complete(&mut self, _: &Patience<'_>) {
        match *self {}
    }

    pub fn announce(&mut self, _: &[(usize, Vec<u8>)], _: &Patience<'_>) -> Vec<(usize, Vec<u8>)> {
        match *self {}
    }

    pub fn close(self) {
        match self {}
    }
}
