//! The CUDA back end. The driver and NVRTC are loaded at run time.

mod cache;
mod compiler;
mod driver;
mod launcher;

pub(super) use compiler::{Checker, compiler_version};
pub(super) use driver::gpus;

use super::Side;
use super::faults::Faults;
use super::source::Program;
use crate::error::lock;
use crate::{Reduce, Result};
use driver::Stream;
use launcher::Launcher;
use std::sync::Mutex;

pub(super) struct Gpu {
    stream: Stream,
    launcher: Mutex<Launcher>,
}

impl Gpu {
    pub fn open(rank_on_node: usize) -> Result<Self> {
        let ordinal = rank_on_node % gpus()?.len();
        compiler_version()?;
        let stream = Stream::open(ordinal)?;
        Ok(Self { launcher: Mutex::new(Launcher::new(&stream)?), stream })
    }

    pub fn name(&self) -> String {
        self.stream.name.clone()
    }

    pub fn run<T: Reduce>(&self, program: &Program<'_>, count: usize, launch: u64, faults: &Faults) -> Result<T> {
        let mut launcher = lock(&self.launcher);
        let partials = launcher.launch(&self.stream, program, count, T::BYTES, launch)?;
        if T::BYTES == 0 || count == 0 {
            return Ok(T::identity());
        }
        launcher.wait(&self.stream, faults)?;
        // SAFETY: each block stored a `T` there, the launch has ended, and the lock keeps the next one out.
        Ok((0..partials.stride).fold(T::identity(), |total, block| total.combine(unsafe { partials.load(block) })))
    }

    pub fn wait(&self, faults: &Faults) -> Result<()> {
        lock(&self.launcher).wait(&self.stream, faults)
    }

    /// `None` if memory has run out.
    pub fn allocate(&self, side: Side, bytes: usize) -> Result<Option<usize>> {
        self.stream.allocate(side, bytes)
    }

    pub unsafe fn free(&self, side: Side, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.stream.free(side, address) }
    }

    pub unsafe fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.copy(from, to, bytes) }
    }

    pub unsafe fn set_zero(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.set_zero(address, bytes) }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        lock(&self.launcher).release(&self.stream);
    }
}
