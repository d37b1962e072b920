//! The CUDA back end. The driver and NVRTC are loaded at run time.

mod ahead;
mod cache;
mod compiler;
mod driver;
mod launcher;
mod messages;

pub(super) use compiler::{compiler_version, try_to_compile};
pub(super) use driver::gpus;

use super::faults::Faults;
use super::launch::Partials;
use super::source::{Program, Source};
use super::{Device, KernelInfo};
use crate::error::lock;
use crate::{Reduce, Result};
use driver::Stream;
use launcher::Launcher;
use std::sync::Mutex;

pub(super) struct Gpu {
    pub ordinal: usize,
    /// Launches and copies run here, in order.
    pub stream: Stream,
    /// For copies that overlap with launches.
    pub side_stream: Stream,
    launcher: Mutex<Launcher>,
}

impl Gpu {
    pub fn open(rank_on_node: usize) -> Result<Self> {
        let ordinal = rank_on_node % gpus()?.len();
        compiler_version()?;
        let (stream, side_stream) = (Stream::open(ordinal)?, Stream::open(ordinal)?);
        Ok(Self { ordinal, launcher: Mutex::new(Launcher::new(&stream)?), stream, side_stream })
    }

    pub fn compile_ahead(&self, sources: Vec<Source>, threads: usize) {
        lock(&self.launcher).ahead.start(sources, threads);
    }

    pub fn kernels(&self) -> Vec<KernelInfo> {
        lock(&self.launcher).kernels()
    }

    pub fn run<T: Reduce>(&self, device: &Device, program: &Program<'_>, count: usize, launch: u64) -> Result<T> {
        let (mut launcher, partials) =
            (lock(&self.launcher), if T::BYTES == 0 { Partials::None } else { Partials::OnHost(T::BYTES) });
        let (results, blocks) = launcher.launch((device, &self.stream), program, count, partials, launch)?;
        if T::BYTES == 0 || count == 0 {
            return Ok(T::identity());
        }
        launcher.wait(&self.stream, &device.faults)?;
        // SAFETY: each block stored a `T` there, the launch has ended, and the lock keeps the next one out.
        let fold = || (0..blocks).fold(T::identity(), |total, block| total.combine(unsafe { results.load(block) }));
        crate::kernel::fault::catch(fold)
            .map_err(|fault| device.faults.record(launch..launch + 1, program.label, &fault))
    }

    /// Returns the number of blocks.
    pub fn start(
        &self,
        device: &Device,
        program: &Program<'_>,
        count: usize,
        partials: Partials,
        launch: u64,
    ) -> Result<usize> {
        Ok(lock(&self.launcher).launch((device, &self.stream), program, count, partials, launch)?.1)
    }

    pub fn start_text(
        &self,
        device: &Device,
        program: &Program<'_>,
        threads: usize,
        arguments: &[Vec<u8>],
        launch: u64,
    ) -> Result<()> {
        lock(&self.launcher).launch_text((device, &self.stream), program, threads, arguments, launch)
    }

    pub fn wait(&self, faults: &Faults) -> Result<()> {
        lock(&self.launcher).wait(&self.stream, faults)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        lock(&self.launcher).release(&self.stream);
    }
}
