//! Fourier transforms on the host's threads, by rustfft and realfft.

#![allow(unsafe_code)]

use crate::backend::fourier::{Direction, FourierMemory, FourierPlan, FourierShape, Lines, Precision};
use crate::backend::scratch::with_scratch;
use crate::backend::threads::Threads;
use crate::error::Result;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum, FftPlanner};
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

/// Lines that are not contiguous are gathered so many at a time, which uses all of each line of the cache.
const TILE: usize = 8;
/// About the elements that are worth a task.
const GRAIN: usize = 4096;

enum LinePlan<R> {
    Real { forward: Arc<dyn RealToComplex<R>>, inverse: Arc<dyn ComplexToReal<R>> },
    Complex { forward: Arc<dyn Fft<R>>, inverse: Arc<dyn Fft<R>> },
}

struct HostPlan<R>(Vec<(Lines, LinePlan<R>)>);

pub(super) fn plan(shape: &FourierShape) -> Box<dyn FourierPlan> {
    match shape.precision {
        Precision::Single => Box::new(HostPlan::<f32>::new(shape)),
        Precision::Double => Box::new(HostPlan::<f64>::new(shape)),
    }
}

impl<R: FftNum> HostPlan<R> {
    fn new(shape: &FourierShape) -> Self {
        let mut real = RealFftPlanner::new();
        let mut complex = FftPlanner::new();
        let mut plan_for = |Lines { len, is_real, .. }| match is_real {
            true => LinePlan::Real { forward: real.plan_fft_forward(len), inverse: real.plan_fft_inverse(len) },
            false => {
                LinePlan::Complex { forward: complex.plan_fft_forward(len), inverse: complex.plan_fft_inverse(len) }
            }
        };
        Self(shape.axes().into_iter().map(|lines| (lines, plan_for(lines))).collect())
    }
}

/// # Safety
/// The elements must be allocated, and nothing else may use them during `'a`.
unsafe fn elements<'a, T>(address: usize, first: usize, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(with_exposed_provenance_mut::<T>(address).add(first), len) }
}

/// Lends so many numbers of the thread's own.
fn with_numbers<R: FftNum>(len: usize, work: impl FnOnce(&mut [Complex<R>])) {
    with_scratch(|bytes| {
        bytes.resize((len + 1) * size_of::<Complex<R>>(), 0);
        // SAFETY: `R` is a float, and any bits are one.
        let (_, numbers, _) = unsafe { bytes.align_to_mut() };
        work(&mut numbers[..len]);
    });
}

/// # Safety
/// As for `FourierPlan::run`.
unsafe fn transform_complex<R: FftNum>(threads: &Threads, fft: &dyn Fft<R>, lines: Lines, address: usize) {
    let Lines { inner, len, outer, .. } = lines;
    let tiles_across = inner.div_ceil(TILE);
    let tile_len = if inner == 1 { 0 } else { TILE * len };
    threads.divide(tiles_across * outer, GRAIN.div_ceil(tile_len.max(len)), &|tiles| {
        with_numbers::<R>(tile_len + fft.get_inplace_scratch_len(), |numbers| {
            let (gathered, scratch) = numbers.split_at_mut(tile_len);
            if inner == 1 {
                // SAFETY: each task has lines of its own.
                let own = unsafe { elements(address, tiles.start * len, tiles.len() * len) };
                return fft.process_with_scratch(own, scratch);
            }
            for tile in tiles {
                let first_line = tile % tiles_across * TILE;
                let width = TILE.min(inner - first_line);
                let first = first_line + tile / tiles_across * inner * len;
                // SAFETY: each tile has lines of its own.
                let row = |j: usize| unsafe { elements::<Complex<R>>(address, first + j * inner, width) };
                for j in 0..len {
                    row(j).iter().enumerate().for_each(|(line, number)| gathered[line * len + j] = *number);
                }
                fft.process_with_scratch(&mut gathered[..width * len], scratch);
                for j in 0..len {
                    row(j).iter_mut().enumerate().for_each(|(line, number)| *number = gathered[line * len + j]);
                }
            }
        });
    });
}

/// Calls `transform` with the points and the modes of each line, and so much scratch.
///
/// # Safety
/// As for `FourierPlan::run`.
unsafe fn transform_real<R: FftNum>(
    threads: &Threads,
    lines: Lines,
    memory: FourierMemory,
    scratch_len: usize,
    transform: impl Fn(&mut [R], &mut [Complex<R>], &mut [Complex<R>]) + Sync,
) {
    threads.divide(lines.outer, GRAIN.div_ceil(lines.len), &|own_lines| {
        with_numbers(scratch_len, |scratch| {
            for line in own_lines {
                // SAFETY: each task has lines of its own, of the points and of the modes.
                unsafe {
                    let points = elements(memory.points, line * lines.len, lines.len);
                    transform(points, elements(memory.modes, line * lines.modes(), lines.modes()), scratch);
                }
            }
        });
    });
}

impl<R: FftNum> FourierPlan for HostPlan<R> {
    fn work_bytes(&self) -> usize {
        0
    }

    unsafe fn run(&self, threads: &Threads, direction: Direction, memory: FourierMemory) -> Result<()> {
        const FITS: &str = "the lengths are those of the plan";
        for step in 0..self.0.len() {
            let (lines, plan) = &self.0[if direction == Direction::Forward { step } else { self.0.len() - 1 - step }];
            // SAFETY: the caller's promise.
            unsafe {
                match (plan, direction) {
                    (LinePlan::Complex { forward: fft, .. }, Direction::Forward)
                    | (LinePlan::Complex { inverse: fft, .. }, Direction::Inverse) => {
                        transform_complex(threads, &**fft, *lines, memory.modes);
                    }
                    (LinePlan::Real { forward, .. }, Direction::Forward) => {
                        transform_real(threads, *lines, memory, forward.get_scratch_len(), |points, modes, scratch| {
                            forward.process_with_scratch(points, modes, scratch).expect(FITS);
                        });
                    }
                    (LinePlan::Real { inverse, .. }, Direction::Inverse) => {
                        transform_real(threads, *lines, memory, inverse.get_scratch_len(), |points, modes, scratch| {
                            // realfft refuses what rounding has left in the modes that must be real.
                            modes[0].im = R::zero();
                            if lines.len % 2 == 0 {
                                modes[lines.len / 2].im = R::zero();
                            }
                            inverse.process_with_scratch(modes, points, scratch).expect(FITS);
                        });
                    }
                }
            }
        }
        Ok(())
    }
}
