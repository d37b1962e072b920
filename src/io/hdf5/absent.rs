//! What a build without the feature `hdf5` says to its files.

use super::disk::Unfinished;
use super::frame::Outline;
use super::frames::FrameChoice;
use super::share::RowSender;
use super::writable::Writable;
use super::writer::{FrameRequest, OldFrames};
use crate::error::{Error, Result, error};
use std::path::Path;

fn refusal() -> Error {
    error!(Input, "this build has no HDF5: build with `--features hdf5`")
}

pub(super) fn check_is_built(path: &Path) -> Result<()> {
    Err(refusal().at(path.display()))
}

pub(super) fn read(_: &Path, _: &mut RowSender<'_, '_>, _: FrameChoice) -> Result<Outline> {
    Err(refusal())
}

#[derive(Debug)]
pub(super) struct Hdf5Series;

impl Hdf5Series {
    pub fn new(_: OldFrames) -> Self {
        Self
    }

    pub fn begin_frame<A>(&self, _: &mut impl Writable<A>, request: FrameRequest<'_>) -> Result<Box<dyn Unfinished>> {
        Err(refusal().at(request.path.display()))
    }
}
