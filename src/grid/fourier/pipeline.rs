//! A transform over all ranks, as stages of transposes and transforms of lines. Nothing here depends on a user's types.
//!
//! The first axis stays the fastest throughout, so a transpose is a plain copy of boxes. A stage along a later axis has
//! that as its slowest. A lone rank has a single stage for all axes.

#![allow(unsafe_code)]

use super::numbers::Numbers;
use super::pencils::Pencils;
use super::portable;
use crate::backend::{Direction, FourierMemory, FourierPlan, FourierShape, Memory, Plain, Precision, Side, Work};
use crate::context::Context;
use crate::error::{Result, require};
use crate::grid::boxes::{BoxExchange, Floats, Piece, Way};
use crate::grid::extent::{Extent, lengths, volume};
use crate::math::Real;
use crate::routing::Mailbox;
use corpuscle_macros::kernel;

const PLANNING: &str = "the planning of a Fourier transform";
/// Each component of the spectrum starts at a multiple of so many modes, since cuFFT is faster on aligned memory.
const ALIGNMENT: usize = 32;

/// What a pipeline transforms.
#[derive(Clone, Copy, Hash, PartialEq)]
pub(super) struct Job {
    /// The points of one period, with 1 for the axes that the grid lacks.
    pub shape: [usize; 3],
    pub dimensions: usize,
    pub is_real: bool,
    pub precision: Precision,
    pub wants_pencils: bool,
}

impl Job {
    /// The floats of a point.
    pub fn parts(self) -> usize {
        if self.is_real { 1 } else { 2 }
    }

    fn modes(self) -> [usize; 3] {
        let [first, second, third] = self.shape;
        [if self.is_real { first / 2 + 1 } else { first }, second, third]
    }
}

/// The floats of a box of complex numbers.
fn as_floats(mut extent: Extent<3>) -> Extent<3> {
    extent[0] = 2 * extent[0].start..2 * extent[0].end;
    extent
}

struct Stage {
    /// This rank's modes, and the order of their axes from the fastest on.
    modes: Extent<3>,
    order: [usize; 3],
    shape: FourierShape,
    /// There is none for an empty pencil.
    plan: Option<Box<dyn FourierPlan>>,
    /// It fetches the stage's modes from the stage before.
    transpose: BoxExchange,
}

impl Stage {
    /// The stage along these axes, which are the first few or just one.
    fn new(context: &Context, job: Job, modes: Extent<3>, along: usize, axes: usize) -> Result<Self> {
        let count = volume(&modes);
        let [longest_line, ..] = job.shape;
        require!(
            count <= i32::MAX as usize && longest_line < 1 << 30,
            "a transform of {:?} points is over the limit of 2^31 modes on one rank, or 2^30 along the first axis",
            job.shape
        );
        let lines = count / job.modes()[along..along + axes].iter().product::<usize>();
        let shape = FourierShape {
            inner: if along == 0 { 1 } else { lines },
            outer: if along == 0 { lines } else { 1 },
            lengths: job.shape[along..along + axes].into(),
            is_real: job.is_real && along == 0,
            precision: job.precision,
        };
        let mut plan = None;
        if count > 0 {
            let by_library = context.device.plan_fourier(&shape)?;
            plan = Some(by_library.map_or_else(|| portable::plan(&context.device, &shape), Ok)?);
        }
        let order = if along == 1 { [0, 2, 1] } else { [0, 1, 2] };
        Ok(Self { modes, order, shape, plan, transpose: BoxExchange::default() })
    }
}

/// Real points have one mode for both signs of a wave vector, but for those in the first plane and the last. This takes the
/// mean of such a mode and the conjugate of its opposite, since cuFFT's result is undefined if they differ.
#[kernel(index)]
unsafe fn make_hermitian<R: Real>(call: usize, modes: Numbers<R>, len: usize, across: [usize; 2]) {
    let line = call / 2;
    let j = line % across[0];
    let k = line / across[0] % across[1];
    let opposite_line =
        line - j - across[0] * k + (across[0] - j) % across[0] + across[0] * ((across[1] - k) % across[1]);
    let is_last = call % 2 == 1;
    if line <= opposite_line && !(is_last && len % 2 == 1) {
        let along = if is_last { len / 2 } else { 0 };
        let own = line * (len / 2 + 1) + along;
        let opposite = opposite_line * (len / 2 + 1) + along;
        let mean = (modes.get(own) + modes.get(opposite).conj()) * R::of(0.5);
        modes.set(opposite, mean.conj());
        modes.set(own, mean);
    }
}

pub(super) struct Pipeline {
    pub job: Job,
    stages: Vec<Stage>,
    /// Real points come into the first. The stages before the last take turns, from the second on.
    buffers: [Memory; 2],
    work: Memory,
    /// The modes of the last stage, for one component after the other.
    spectrum: Memory,
    pub mailbox: Mailbox,
}

impl Pipeline {
    /// Collective.
    pub fn new(context: &Context, job: Job) -> Result<Self> {
        let pencils = Pencils::new(job.modes(), job.dimensions, context.ranks());
        let mut pipeline = context.comm.fail_together(PLANNING, Self::without_transposes(context, job, pencils))?;
        for (along, stage) in pipeline.stages.iter_mut().enumerate().skip(1) {
            let pieces = pencils.pieces_of(context.rank(), along);
            let wanted = pieces.map(|piece| Piece::new(piece.peer, as_floats(piece.extent))).collect();
            stage.transpose = BoxExchange::plan(context, wanted, &mut pipeline.mailbox, job.precision.bytes())?;
        }
        Ok(pipeline)
    }

    fn without_transposes(context: &Context, job: Job, pencils: Pencils) -> Result<Self> {
        let axes_at_once = if context.ranks() == 1 && !job.wants_pencils { job.dimensions } else { 1 };
        let stage = |along| Stage::new(context, job, pencils.of(context.rank(), along), along, axes_at_once);
        let stages: Vec<_> = (0..job.dimensions).step_by(axes_at_once).map(stage).collect::<Result<_>>()?;

        let device = &context.device;
        let passing = |number: usize| stages[..stages.len() - 1].get(number).map_or(0, |stage| volume(&stage.modes));
        let points = if job.is_real { volume(&stages[0].modes) } else { 0 };
        let buffer = |modes| Memory::new(device, Side::Device, modes, 2 * job.precision.bytes());
        let work_bytes = stages.iter().flat_map(|stage| &stage.plan).map(|plan| plan.work_bytes()).max();
        Ok(Self {
            job,
            buffers: [buffer(points.max(passing(1)))?, buffer(passing(0))?],
            work: Memory::new(device, Side::Device, work_bytes.unwrap_or(0), 1)?,
            spectrum: buffer(0)?,
            mailbox: Mailbox::new(device),
            stages,
        })
    }

    /// The points that this rank transforms first.
    pub fn points(&self) -> Extent<3> {
        let mut points = self.stages[0].modes.clone();
        if volume(&points) > 0 {
            points[0] = 0..self.job.shape[0] as i64;
        }
        points
    }

    /// This rank's part of the spectrum, which it has with the first axis fastest.
    pub fn modes(&self) -> &Extent<3> {
        &self.stages[self.stages.len() - 1].modes
    }

    /// The modes from the start of one component to that of the next.
    pub fn pitch(&self) -> usize {
        volume(self.modes()).next_multiple_of(ALIGNMENT)
    }

    fn component_bytes(&self) -> usize {
        2 * self.job.precision.bytes() * self.pitch()
    }

    /// Makes room for so many components, and returns the address of the first. Those that there are stay.
    pub fn reserve(&mut self, components: usize) -> Result<usize> {
        if self.spectrum.bytes() < components * self.component_bytes() {
            let mut larger = Memory::new(self.spectrum.device(), Side::Device, components, self.component_bytes())?;
            larger.copy_from(&self.spectrum, self.spectrum.bytes())?;
            self.spectrum = larger;
        }
        Ok(self.spectrum.address())
    }

    /// The memory of a stage's modes, and the bytes in it before them.
    fn home(&self, stage: usize, component: usize) -> (&Memory, usize) {
        assert!((component + 1) * self.component_bytes() <= self.spectrum.bytes());
        match stage + 1 == self.stages.len() {
            true => (&self.spectrum, component * self.component_bytes()),
            false => (&self.buffers[(stage + 1) % 2], 0),
        }
    }

    fn floats(&self, stage: usize, component: usize) -> Floats {
        let bytes = self.job.precision.bytes();
        let (memory, before) = self.home(stage, component);
        let Stage { modes, order, .. } = &self.stages[stage];
        Floats::packed(memory, bytes, &as_floats(modes.clone()), *order).after(before / bytes)
    }

    /// Where `forward` takes the real or the imaginary parts of a component's points from, and `inverse` leaves them.
    pub fn floats_of_points(&self, component: usize, part: usize) -> Floats {
        match self.job.is_real {
            true => Floats::packed(&self.buffers[0], self.job.precision.bytes(), &self.points(), [0, 1, 2]),
            false => self.floats(0, component).part_of_pairs(part),
        }
    }

    /// Sets a component's points to zero.
    pub fn clear_points(&mut self, component: usize) -> Result<()> {
        let (memory, before) = if self.job.is_real { (&self.buffers[0], 0) } else { self.home(0, component) };
        let floats = volume(&self.points()) * self.job.parts();
        // SAFETY: the memory has the points there, and is borrowed mutably.
        unsafe {
            memory.device().set_zero(Side::Device, memory.address() + before, floats * self.job.precision.bytes())
        }
    }

    fn transform(&mut self, stage: usize, component: usize, direction: Direction) -> Result<()> {
        let Stage { plan: Some(plan), shape, modes, .. } = &self.stages[stage] else { return Ok(()) };
        let (home, before) = self.home(stage, component);
        let device = home.device();
        let memory = FourierMemory {
            points: self.buffers[0].address(),
            modes: home.address() + before,
            work: self.work.address(),
        };
        // SAFETY: each memory was made for this stage, and all are borrowed mutably. In the kernel, the lower of two
        // opposite lines takes both.
        unsafe {
            // The portable plan has no need of this, and it would round differently on one rank than on several.
            if shape.is_real && direction == Direction::Inverse && !device.is_reproducible {
                let work = Work::from(2 * volume(modes) / lengths(modes)[0] as usize);
                let across = [1, 2].map(|axis| shape.lengths.get(axis).copied().unwrap_or(1));
                let len = shape.lengths[0];
                match shape.precision {
                    Precision::Single => {
                        device.run_with(work, make_hermitian::<f32>(Numbers::at(memory.modes), len, across), Plain)
                    }
                    Precision::Double => {
                        device.run_with(work, make_hermitian::<f64>(Numbers::at(memory.modes), len, across), Plain)
                    }
                }?;
            }
            device.run_fourier(&**plan, direction, memory)
        }
    }

    fn transpose(&mut self, context: &Context, stage: usize, component: usize, way: Way) -> Result<()> {
        let earlier = self.floats(stage - 1, component);
        let later = self.floats(stage, component);
        let [from, to] = if way == Way::There { [earlier, later] } else { [later, earlier] };
        // SAFETY: consecutive stages have different memory, which is borrowed mutably.
        unsafe { self.stages[stage].transpose.send(context, &mut self.mailbox, way, from, to) }
    }

    /// Turns the points into a component of the spectrum.
    ///
    /// Collective.
    pub fn forward(&mut self, context: &Context, component: usize) -> Result<()> {
        self.transform(0, component, Direction::Forward)?;
        for stage in 1..self.stages.len() {
            self.transpose(context, stage, component, Way::There)?;
            self.transform(stage, component, Direction::Forward)?;
        }
        Ok(())
    }

    /// The reverse of `forward`, which destroys the component.
    ///
    /// Collective.
    pub fn inverse(&mut self, context: &Context, component: usize) -> Result<()> {
        for stage in (1..self.stages.len()).rev() {
            self.transform(stage, component, Direction::Inverse)?;
            self.transpose(context, stage, component, Way::Back)?;
        }
        self.transform(0, component, Direction::Inverse)
    }
}
