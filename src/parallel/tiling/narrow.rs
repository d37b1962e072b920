//! A grid's tiling on the device, in 32 bits, and the loop over it.
//!
//! A GPU thread takes only a few points of a grid, so finding them is a large part of its work. A rank's indices
//! fit 32 bits, which a GPU computes with much faster, and tiles of a power of two of runs turn divisions into shifts.

use super::{GridTraversal, LONGEST_MARCH, Tiling};
use crate::backend::{Copied, Device, Plain};
use crate::error::Result;
use crate::kernel::label::Label;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::math::Divisor;
use crate::parallel::Total;
use corpuscle_macros::{Data, helper, kernel};
use std::ops::Range;

/// A tiling from `Tiling::for_grid`. The first axis is the fastest, within a tile and among the tiles.
#[derive(Data)]
struct NarrowWalk<const D: usize> {
    low: [i32; D],
    extents: [u32; D],
    /// The logarithm of a tile's runs along each axis.
    run_bits: [u32; D],
    /// A run's indices along each axis, which is 1 for all but one.
    run_shape: [u32; D],
    tile_counts: [Divisor; D],
}

impl<const D: usize> NarrowWalk<D> {
    fn new(tiling: &Tiling<D>) -> Self {
        Self {
            low: tiling.low.map(|index| index as i32),
            extents: tiling.extents.map(|extent| extent as u32),
            run_bits: tiling.run_counts().map(usize::trailing_zeros),
            run_shape: std::array::from_fn(|axis| if axis == tiling.run_axis { tiling.run_len as u32 } else { 1 }),
            tile_counts: tiling.tile_counts().map(Divisor::new),
        }
    }
}

#[helper]
impl<const D: usize> NarrowWalk<D> {
    /// The first index of a call's run, and its length. The axis is a parameter so that the compiler sees a constant.
    fn run(&self, call: usize, run_axis: usize) -> ([i64; D], u32) {
        let mut bits_per_tile = 0;
        let mut first = [0; D];
        let mut len = 0;
        let mut is_inside = true;
        for axis in 0..D {
            bits_per_tile += self.run_bits[axis];
        }
        // Each axis takes the lowest digit of both numbers.
        let mut tile_number = (call >> bits_per_tile) as u32;
        let mut run_number = call as u32;
        for axis in 0..D {
            let bits = self.run_bits[axis];
            let (rest, tile) =
                if axis == D - 1 { (0, tile_number) } else { self.tile_counts[axis].divide_short(tile_number) };
            let runs_before = tile << bits | run_number & ((1 << bits) - 1);
            let offset = runs_before * if axis == run_axis { self.run_shape[axis] } else { 1 };
            first[axis] = (self.low[axis] + offset as i32) as i64;
            is_inside &= offset < self.extents[axis];
            len = if axis == run_axis { self.run_shape[axis].min(self.extents[axis] - offset) } else { len };
            tile_number = rest;
            run_number >>= bits;
        }
        (first, if is_inside { len } else { 0 })
    }
}

/// Consecutive points along the last axis, which one call visits. There is at least one.
#[derive(Clone, Copy, Data)]
pub(crate) struct March<const D: usize> {
    pub first: [i64; D],
    pub len: u32,
}

#[helper]
impl<const D: usize> March<D> {
    pub fn at(self, step: u32) -> [i64; D] {
        let mut index = self.first;
        index[D - 1] = (index[D - 1] as i32 + step as i32) as i64;
        index
    }
}

/// Consecutive points along the first axis, which one call visits. There is at least one.
#[derive(Clone, Copy, Data)]
pub(crate) struct Line<const D: usize> {
    pub first: [i64; D],
    pub len: u32,
}

#[helper]
impl<const D: usize> Line<D> {
    pub fn at(self, step: u32) -> [i64; D] {
        let mut index = self.first;
        index[0] += step as i64;
        index
    }
}

/// Calls `body` for one run along the first axis.
#[kernel(index)]
fn take_line<K: IndexKernel<Line<D>, Output: Reduce>, const D: usize>(
    call: usize,
    walk: &NarrowWalk<D>,
    body: &K,
) -> K::Output {
    let (first, len) = walk.run(call, 0);
    if len == 0 { K::Output::identity() } else { body.call(Line { first, len }) }
}

/// Combines what `body` returns for the points of a line.
#[helper]
pub(crate) fn fold_line<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize>(
    line: Line<D>,
    body: &K,
) -> K::Output {
    // The first point makes the checks that are the same for all. Only a loop without them is vectorised.
    let mut total = body.call(line.first);
    for step in 1..line.len {
        total = total.combine(body.call(line.at(step)));
    }
    total
}

#[kernel(index)]
fn along_line<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize>(line: Line<D>, body: &K) -> K::Output {
    fold_line(line, body)
}

/// Calls `body` for one run along the last axis.
#[kernel(index)]
fn take_march<K: IndexKernel<March<D>, Output: Reduce>, const D: usize>(
    call: usize,
    walk: &NarrowWalk<D>,
    body: &K,
) -> K::Output {
    let (first, len) = walk.run(call, D - 1);
    if len == 0 { K::Output::identity() } else { body.call(March { first, len }) }
}

#[kernel(index)]
fn one_by_one<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize>(march: March<D>, body: &K) -> K::Output {
    let mut total = K::Output::identity();
    for step in 0..march.len {
        total = total.combine(body.call(march.at(step)));
    }
    total
}

/// One job in two forms. Calls that run in step always march, and others do for an exact sum.
pub(crate) struct BoxKernels<'a, OnLine, OnMarch> {
    pub label: Label,
    pub on_line: &'a OnLine,
    pub on_march: &'a OnMarch,
    /// The most points of a march, if `on_march` takes them together.
    pub batch: Option<usize>,
    /// As for a `Kernel`.
    pub wants_few_threads: bool,
}

/// Calls a kernel once for each index of a box of a grid, and combines the results. The indices and their number must
/// fit 32 bits.
///
/// Given a `total`, this is the first half of a reduction over all ranks, which `Total::finish` completes.
pub(crate) fn reduce_over_box<K, const D: usize>(
    device: &Device,
    total: Option<&mut Total>,
    ranges: &[Range<i64>; D],
    kernel: &Kernel<'_, K>,
) -> Result<K::Output>
where
    K: IndexKernel<[i64; D], Output: Reduce>,
{
    let on_march = one_by_one::<K, D>(&kernel.body);
    let on_line = along_line::<K, D>(&kernel.body);
    let kernels = BoxKernels {
        label: kernel.label,
        on_line: &on_line.body,
        on_march: &on_march.body,
        batch: None,
        wants_few_threads: false,
    };
    reduce_over_box_with(device, total, ranges, kernels)
}

/// `reduce_over_box` for a job that has its own ways to take a line and a march.
pub(crate) fn reduce_over_box_with<OnLine, OnMarch, T: Reduce, const D: usize>(
    device: &Device,
    total: Option<&mut Total>,
    ranges: &[Range<i64>; D],
    kernels: BoxKernels<'_, OnLine, OnMarch>,
) -> Result<T>
where
    OnLine: IndexKernel<Line<D>, Output = T>,
    OnMarch: IndexKernel<March<D>, Output = T>,
{
    let is_exact = total.as_ref().is_some_and(|total| total.is_exact::<T>());
    let traversal = if is_exact {
        GridTraversal::Points
    } else if device.runs_in_lockstep() {
        GridTraversal::Marching { longest: kernels.batch.unwrap_or(LONGEST_MARCH[D - 1]) }
    } else {
        GridTraversal::Lines
    };
    let tiling = Tiling::for_grid(device, ranges, traversal);
    let walk = NarrowWalk::new(&tiling);
    if traversal == GridTraversal::Lines {
        return device.run_with(tiling.work(), take_line(&walk, kernels.on_line).labelled(kernels.label), Copied);
    }
    let each_march =
        take_march(&walk, kernels.on_march).labelled(kernels.label).with_few_threads_if(kernels.wants_few_threads);
    match total {
        // The guard is a constant, which spares kernels without a result the compilation of this arm.
        Some(total) if T::BYTES > 0 => total.run_with(tiling.work(), each_march, Plain),
        _ => device.run_with(tiling.work(), each_march, Plain),
    }
}
