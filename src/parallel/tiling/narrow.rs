//! A grid's tiling on the device, in 32 bits, and the loop over it.
//!
//! A GPU thread takes only one or two points of a grid, so finding them is a large part of its work. A rank's indices
//! fit 32 bits, which a GPU computes with much faster, and tiles of a power of two of runs turn divisions into shifts.

use super::{GridTraversal, Tiling};
use crate::backend::{Copied, Device, Plain};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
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

/// Combines what `body` returns for one run, which is along the last axis if it `MARCHES` and else along the first.
#[kernel(index)]
fn fold_points<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize, const MARCHES: bool>(
    call: usize,
    walk: &NarrowWalk<D>,
    body: &K,
) -> K::Output {
    let axis = if MARCHES { D - 1 } else { 0 };
    let (first, len) = walk.run(call, axis);
    let mut total = K::Output::identity();
    if const { !MARCHES } {
        // The first point makes the checks that are the same for all. Only a loop without them is vectorised.
        if len == 0 {
            return total;
        }
        total = body.call(first);
    }
    let points_done = !MARCHES as u32;
    for step in points_done..len {
        let mut index = first;
        index[axis] = if MARCHES { (first[axis] as i32 + step as i32) as i64 } else { first[axis] + step as i64 };
        total = total.combine(body.call(index));
    }
    total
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
    let exact_total = total.filter(|total| total.is_exact::<K::Output>());
    let traversal = if exact_total.is_some() {
        GridTraversal::Points
    } else if device.runs_in_lockstep() {
        GridTraversal::Marching
    } else {
        GridTraversal::Lines
    };
    let tiling = Tiling::for_grid(device, ranges, traversal);
    let walk = NarrowWalk::new(&tiling);
    if traversal == GridTraversal::Lines {
        let each_line = fold_points::<K, D, false>(&walk, &kernel.body).labelled(kernel.label);
        return device.run_with(tiling.work(), each_line, Copied);
    }
    let each_run = fold_points::<K, D, true>(&walk, &kernel.body).labelled(kernel.label);
    match exact_total {
        // The guard is a constant, which spares kernels without a result the compilation of this arm.
        Some(total) if K::Output::BYTES > 0 => total.record(tiling.work(), each_run),
        _ => device.run_with(tiling.work(), each_run, Plain),
    }
}
