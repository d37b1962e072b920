//! Runs a kernel once for each team. On a GPU all threads of a block make that call together.

use super::cpu::TaskLoop;
use super::device::Device;
use super::program::{ErasedKernel, Harness, define_loop};
use super::work::Work;
use crate::error::{Result, lock, require};
use crate::kernel::emitter::{Emitter, Namer};
use crate::kernel::label::Label;
use crate::kernel::{IndexKernel, Kernel};
use std::any::TypeId;

/// The shared memory that every GPU gives a block. Every back end keeps to it.
pub(crate) const MOST_SHARED_BYTES: usize = 48 << 10;

impl Device {
    /// Does a `run_with`, in which each index is a team of this many lanes.
    pub(crate) fn run_teams<K: IndexKernel<Output = ()>>(
        &self,
        lanes: usize,
        teams: Work,
        kernel: Kernel<'_, K>,
        task_loop: impl TaskLoop<K, ()>,
    ) -> Result<()> {
        self.check_team_kernel(kernel.label, TypeId::of::<K>(), define_loop::<K>)?;
        let task = |range| self.cpu.instructions.run_task(&kernel.body, range, task_loop);
        let erased = ErasedKernel::of_loop(&kernel).in_harness(Harness::Teams { lanes }, define_loop::<K>);
        self.run_erased(teams, erased, &task)
    }

    /// Refuses what would fail or differ on a GPU, unless the kernel has passed before.
    fn check_team_kernel(&self, label: Label, kernel: TypeId, define: Namer) -> Result<()> {
        let mut passed = lock(&self.team_kernels);
        if passed.contains(&kernel) {
            return Ok(());
        }
        let mut emitter = Emitter::default();
        define(&mut emitter);
        require!(
            !emitter.acts_between_phases,
            "kernel `{label}` prints or uses an `Atomic` outside a phase, where every lane would do so: move that into \
             `team.each(|lane| if lane.index() == 0 {{ .. }})`"
        );
        let bytes: usize = emitter.shared_bytes.values().sum();
        require!(
            bytes <= MOST_SHARED_BYTES,
            "kernel `{label}` shares {bytes} bytes within a team, over the limit of {MOST_SHARED_BYTES}: use smaller tiles"
        );
        passed.insert(kernel);
        Ok(())
    }
}
