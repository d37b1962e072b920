//! Stands in for the CUDA back end in a build without it.

use super::Side;
use super::faults::Faults;
use super::source::Program;
use crate::Result;
use crate::error::error;

fn absent<T>() -> Result<T> {
    Err(error!(Device, "this build has no CUDA support: turn on corpuscle's feature `cuda`"))
}

pub(super) fn gpus() -> Result<Vec<String>> {
    absent()
}

pub(super) fn compiler_version() -> Result<String> {
    absent()
}

pub(super) enum Checker {}

impl Checker {
    pub fn new() -> Result<Self> {
        absent()
    }

    pub fn compile(&self, _: &Program<'_>) -> Result<()> {
        match *self {}
    }
}

pub(super) enum Gpu {}

impl Gpu {
    pub fn open(_: usize) -> Result<Self> {
        absent()
    }

    pub fn name(&self) -> String {
        match *self {}
    }

    pub fn run<T>(&self, _: &Program<'_>, _: usize, _: u64, _: &Faults) -> Result<T> {
        match *self {}
    }

    pub fn wait(&self, _: &Faults) -> Result<()> {
        match *self {}
    }

    pub fn allocate(&self, _: Side, _: usize) -> Result<Option<usize>> {
        match *self {}
    }

    pub unsafe fn free(&self, _: Side, _: usize) {
        match *self {}
    }

    pub unsafe fn copy(&self, _: usize, _: usize, _: usize) -> Result<()> {
        match *self {}
    }

    pub unsafe fn set_zero(&self, _: usize, _: usize) -> Result<()> {
        match *self {}
    }
}
