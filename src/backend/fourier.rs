//! What a back end's library of Fourier transforms is asked for.

#![allow(unsafe_code)]

use super::device::Device;
use super::threads::Threads;
use crate::error::Result;
use crate::kernel::label::Label;
use std::time::Instant;

#[derive(Clone, Copy, Hash, PartialEq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn bytes(self) -> usize {
        if self == Self::Single { size_of::<f32>() } else { size_of::<f64>() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    /// From points to modes, with `exp(-i k x)`. Neither direction divides by the length.
    Forward,
    Inverse,
}

/// An array that is transformed along some consecutive axes. Complex numbers have their parts side by side.
#[derive(Clone)]
pub(crate) struct FourierShape {
    /// The elements along all faster axes together, and along all slower ones. One of the two is 1.
    pub inner: usize,
    pub outer: usize,
    /// Those of the transformed axes, from the fastest on. Several need an `inner` of 1, and so do real points.
    pub lengths: Vec<usize>,
    /// Real points have only the first `n / 2 + 1` modes of the fastest axis.
    pub is_real: bool,
    pub precision: Precision,
}

/// The lines along one axis. Element `j` of line `(i, o)` is at `i + inner * (j + len * o)`.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub inner: usize,
    pub len: usize,
    pub outer: usize,
    /// Whether their points are real.
    pub is_real: bool,
}

impl Lines {
    pub fn count(self) -> usize {
        self.inner * self.outer
    }

    /// Those of one line.
    pub fn modes(self) -> usize {
        if self.is_real { self.len / 2 + 1 } else { self.len }
    }
}

impl FourierShape {
    /// Its axes, in the order of a forward transform.
    pub fn axes(&self) -> Vec<Lines> {
        let mut axes = Vec::new();
        let mut inner = self.inner;
        for (axis, &len) in self.lengths.iter().enumerate() {
            let outer = self.outer * self.lengths[axis + 1..].iter().product::<usize>();
            axes.push(Lines { inner, len, outer, is_real: self.is_real && axis == 0 });
            inner *= axes[axis].modes();
        }
        axes
    }
}

/// The addresses on the device that a transform works on. Complex points are transformed in place, at `modes`.
#[derive(Clone, Copy)]
pub(crate) struct FourierMemory {
    pub points: usize,
    pub modes: usize,
    pub work: usize,
}

pub(crate) trait FourierPlan: Send + Sync {
    fn work_bytes(&self) -> usize;

    /// Starts the transform, which may destroy what it reads.
    ///
    /// # Safety
    /// The memory must be apart, large enough for the plan's shape and its work, and aligned for complex numbers. Nothing
    /// else may use it.
    unsafe fn run(&self, threads: &Threads, direction: Direction, memory: FourierMemory) -> Result<()>;
}

impl Device {
    /// The plan of the back end's library, if it has one. Such libraries round differently, so reproducible mode has none.
    pub(crate) fn plan_fourier(&self, shape: &FourierShape) -> Result<Option<Box<dyn FourierPlan>>> {
        if self.is_reproducible { Ok(None) } else { self.executor.plan_fourier(shape) }
    }

    /// # Safety
    /// As for `FourierPlan::run`.
    pub(crate) unsafe fn run_fourier(
        &self,
        plan: &dyn FourierPlan,
        direction: Direction,
        memory: FourierMemory,
    ) -> Result<()> {
        let _span = tracing::debug_span!("fourier").entered();
        // SAFETY: the caller's promise.
        let run = || unsafe { plan.run(self.threads(), direction, memory) };
        let Some(profile) = &self.profile else { return run() };
        self.wait()?;
        let start = Instant::now();
        run().and_then(|()| self.wait())?;
        profile.add(Label { name: "Fourier transforms", module: "" }, start.elapsed(), None);
        Ok(())
    }
}
