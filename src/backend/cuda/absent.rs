//! Stands in for the CUDA back end in a build without it.

mod source;

use super::executor::Executor;
use super::program::{Program, Scrutiny};
use crate::error::{Result, error};
use std::sync::Arc;

fn absent<T>() -> Result<T> {
    Err(error!(Device, "this build has no CUDA support: turn on corpuscle's feature `cuda`"))
}

pub(super) fn is_absent() -> bool {
    true
}

pub(super) fn open_range(_name: impl FnOnce() -> String) -> bool {
    false
}

pub(super) fn close_range() {}

pub(super) fn gpus() -> Result<Vec<String>> {
    absent()
}

pub(super) fn compiler_version() -> Result<String> {
    absent()
}

pub(super) fn try_to_compile(_program: &Program, _scrutiny: Scrutiny) -> Result<()> {
    absent()
}

pub(super) fn open(_chosen: Option<usize>, _rank_on_node: usize) -> Result<Arc<dyn Executor>> {
    absent()
}
