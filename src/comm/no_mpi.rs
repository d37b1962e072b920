//! Stands in for MPI in a build without it.

use super::transfers::RawMessage;
use super::{Deadline, InJob, Message};
use crate::error::Result;

/// It has no values, so its methods are never called.
pub(crate) enum Link {}

impl Link {
    pub fn join_job(_chunk_bytes: usize) -> Result<Option<Self>> {
        Ok(None)
    }

    pub fn library() -> Option<String> {
        None
    }

    pub fn is_cuda_aware() -> Option<bool> {
        None
    }

    pub(super) fn placement(&self) -> InJob {
        match *self {}
    }

    pub(super) fn check_thread(&self) -> Result<()> {
        match *self {}
    }

    pub(super) fn send_contribution(&mut self, _: usize, _: &[u8], _: &Deadline<'_>) {
        match *self {}
    }

    pub(super) fn receive_contribution(&mut self, _: usize, _: &mut Vec<u8>, _: &Deadline<'_>) {
        match *self {}
    }

    pub(super) fn post(&mut self, _: u64, _: &mut dyn Iterator<Item = RawMessage>) {
        match *self {}
    }

    pub(super) fn complete(&mut self, _: &Deadline<'_>) {
        match *self {}
    }

    pub(super) fn announce(&mut self, _: &[Message], _: &Deadline<'_>) -> Vec<Message> {
        match *self {}
    }

    pub(super) fn close(self) {
        match self {}
    }
}
