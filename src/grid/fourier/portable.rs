//! The transform of any lines as kernels, which gives the same bits everywhere and needs no library.
//!
//! Real lines are copied into complex ones, a batch at a time. So are those whose length has a large prime factor, which
//! then take Bluestein's way: a transform is a convolution with a *chirp*, and that can be done at any longer length.

#![allow(unsafe_code)]

use super::numbers::Numbers;
use super::stockham::{Stockham, fast_length, is_smooth, root_of_unity};
use crate::backend::{
    Device, Direction, FourierMemory, FourierPlan, FourierShape, Lines, Plain, Precision, Threads, Work,
};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::{Complex, Divisor, Real};
use crate::storage::Buffer;
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

/// What an array has of each line.
#[derive(Aggregate, Clone, Copy, PartialEq)]
enum Form {
    Complex,
    Real,
    /// The first half of the modes of real points.
    Half,
}

/// Some lines, and their copies of the padded length. Those are side by side if the lines are.
#[derive(Data)]
struct Batch {
    first_line: usize,
    /// The lines or the padded length, whichever is the faster axis of the copies.
    fastest: Divisor,
    inner: Divisor,
    len: usize,
    /// Null for a smooth length.
    chirp: Raw<Complex>,
    is_inverse: bool,
}

#[helper]
impl Batch {
    /// The line of an element of the copies, and its place in that.
    fn locate(&self, element: usize) -> (usize, usize) {
        let (slow, fast) = self.fastest.divide(element);
        if self.inner.value() == 1 { (self.first_line + slow, fast) } else { (self.first_line + fast, slow) }
    }

    /// Where an array has that, if its lines have so many elements.
    fn place(&self, line: usize, j: usize, elements: usize) -> usize {
        let (outer, across) = self.inner.divide(line);
        across + self.inner.value() * (j + elements * outer)
    }

    fn turned<R: Real>(&self, number: Complex<R>, factor: Complex<R>) -> Complex<R> {
        number * if self.is_inverse { factor.conj() } else { factor }
    }

    unsafe fn chirped<R: Real>(&self, number: Complex<R>, j: usize) -> Complex<R> {
        if self.chirp.is_null() { number } else { self.turned(number, self.chirp.get(j).cast::<R>()) }
    }
}

#[kernel(index)]
unsafe fn copy_in<R: Real>(element: usize, batch: &Batch, from: Numbers<R>, form: Form, copies: Numbers<R>) {
    let (line, j) = batch.locate(element);
    let len = batch.len;
    let mut number = Complex::<R>::ZERO;
    if j < len {
        number = match form {
            Form::Complex => from.get(batch.place(line, j, len)),
            Form::Real => Complex::<R>::new(from.parts.get(batch.place(line, j, len)), R::ZERO),
            Form::Half if 2 * j > len => from.get(batch.place(line, len - j, len / 2 + 1)).conj(),
            Form::Half => from.get(batch.place(line, j, len / 2 + 1)),
        };
        number = batch.chirped(number, j);
    }
    copies.set(element, number);
}

#[kernel(index)]
unsafe fn copy_out<R: Real>(element: usize, batch: &Batch, copies: Numbers<R>, to: Numbers<R>, form: Form) {
    let (line, j) = batch.locate(element);
    let elements = if form == Form::Half { batch.len / 2 + 1 } else { batch.len };
    if j < elements {
        let number = batch.chirped(copies.get(element), j);
        let place = batch.place(line, j, elements);
        if form == Form::Real { to.parts.set(place, number.re) } else { to.set(place, number) }
    }
}

#[kernel(index)]
unsafe fn apply_filter<R: Real>(element: usize, batch: &Batch, copies: Numbers<R>, filter: Numbers<R>) {
    let (_, j) = batch.locate(element);
    copies.set(element, batch.turned(copies.get(element), filter.get(j)));
}

struct Axis<R> {
    lines: Lines,
    stockham: Stockham,
    /// Both are empty for a smooth length. The filter has the modes of the chirp's conjugate, as pairs of floats.
    chirp: Buffer<Complex>,
    filter: Buffer<R>,
}

impl<R: Real> Axis<R> {
    fn new(device: &Arc<Device>, lines: Lines) -> Result<Self> {
        let len = lines.len;
        let padded = if is_smooth(len) { len } else { fast_length(2 * len - 1) };
        let stockham = Stockham::new(device, padded)?;
        let mut axis = Self { lines, stockham, chirp: Buffer::new(device), filter: Buffer::new(device) };
        if padded == len {
            return Ok(axis);
        }
        let chirp: Vec<_> = (0..len).map(|j| root_of_unity(j * j % (2 * len), 2 * len)).collect();
        axis.chirp.upload(&chirp)?;
        let wrapped = (0..padded).map(|j| chirp.get(j.min(padded - j)).map_or(Complex::ZERO, |number| number.conj()));
        let parts = wrapped.flat_map(|number| [number.re, number.im]).map(|part| R::of(part / padded as f64));
        axis.filter.upload(&parts.collect::<Vec<_>>())?;
        let mut spare = Buffer::new(device);
        let one_line = Lines { inner: 1, len: padded, outer: 1, is_real: false };
        let spare = Numbers { parts: spare.reserve(2 * padded)? };
        // SAFETY: both buffers have the line.
        unsafe { axis.stockham.run(Direction::Forward, one_line, Numbers { parts: axis.filter.raw() }, spare) }?;
        Ok(axis)
    }

    fn is_copied(&self) -> bool {
        self.lines.is_real || self.chirp.len() > 0
    }

    /// So many lines, twice over, take about the memory of all modes.
    fn lines_per_batch(&self) -> usize {
        (self.lines.count() * self.lines.modes()).div_ceil(2 * self.stockham.len()).min(self.lines.count())
    }

    fn work_numbers(&self) -> usize {
        if self.is_copied() {
            2 * self.lines_per_batch() * self.stockham.len()
        } else {
            self.lines.count() * self.lines.len
        }
    }

    /// # Safety
    /// As for `FourierPlan::run`.
    unsafe fn run(&self, direction: Direction, memory: FourierMemory) -> Result<()> {
        let modes = Numbers::<R>::at(memory.modes);
        let copies = Numbers::<R>::at(memory.work);
        if !self.is_copied() {
            // SAFETY: the caller's promise.
            return unsafe { self.stockham.run(direction, self.lines, modes, copies) };
        }
        let spare = Numbers::at(memory.work + self.work_numbers() * R::BYTES);
        let mut ends = match self.lines.is_real {
            true => [(Numbers::at(memory.points), Form::Real), (modes, Form::Half)],
            false => [(modes, Form::Complex); 2],
        };
        if direction == Direction::Inverse {
            ends.reverse();
        }
        let [(from, form_before), (to, form_after)] = ends;
        let device = &self.chirp.device;
        let padded = self.stockham.len();
        for first_line in (0..self.lines.count()).step_by(self.lines_per_batch()) {
            let count = self.lines_per_batch().min(self.lines.count() - first_line);
            let [inner, outer, fastest] = if self.lines.inner == 1 { [1, count, padded] } else { [count, 1, count] };
            let lines = Lines { inner, len: padded, outer, is_real: false };
            let batch = Batch {
                first_line,
                fastest: Divisor::new(fastest),
                inner: Divisor::new(self.lines.inner),
                len: self.lines.len,
                chirp: self.chirp.raw(),
                is_inverse: direction == Direction::Inverse,
            };
            let work = Work::from(count * padded);
            // SAFETY: the caller's promise. Each half of the work has room for a batch, and each call has an element of it.
            unsafe {
                device.run_with(work, copy_in(&batch, from, form_before, copies), Plain)?;
                if self.chirp.len() == 0 {
                    self.stockham.run(direction, lines, copies, spare)?;
                } else {
                    self.stockham.run(Direction::Forward, lines, copies, spare)?;
                    device.run_with(work, apply_filter(&batch, copies, Numbers { parts: self.filter.raw() }), Plain)?;
                    self.stockham.run(Direction::Inverse, lines, copies, spare)?;
                }
                device.run_with(work, copy_out(&batch, copies, to, form_after), Plain)?;
            }
        }
        Ok(())
    }
}

struct PortablePlan<R>(Vec<Axis<R>>);

impl<R: Real> FourierPlan for PortablePlan<R> {
    fn work_bytes(&self) -> usize {
        2 * R::BYTES * self.0.iter().map(Axis::work_numbers).max().unwrap_or(0)
    }

    unsafe fn run(&self, _: &Threads, direction: Direction, memory: FourierMemory) -> Result<()> {
        // SAFETY: the caller's promise.
        let run = |axis: &Axis<R>| unsafe { axis.run(direction, memory) };
        match direction {
            Direction::Forward => self.0.iter().try_for_each(run),
            Direction::Inverse => self.0.iter().rev().try_for_each(run),
        }
    }
}

pub(super) fn plan(device: &Arc<Device>, shape: &FourierShape) -> Result<Box<dyn FourierPlan>> {
    fn plan_in<R: Real>(device: &Arc<Device>, shape: &FourierShape) -> Result<Box<dyn FourierPlan>> {
        let axes = shape.axes().into_iter().map(|lines| Axis::<R>::new(device, lines));
        Ok(Box::new(PortablePlan(axes.collect::<Result<_>>()?)))
    }
    match shape.precision {
        Precision::Single => plan_in::<f32>(device, shape),
        Precision::Double => plan_in::<f64>(device, shape),
    }
}
