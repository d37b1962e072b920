//! The loop over a box of grid points.
//!
//! A CPU thread runs along the first axis, which it can vectorise. A GPU's threads cover a tile, and take a short run along
//! the last axis, so that they find most neighbours in their cache.

use crate::backend::{Copied, Device, LIGHT, Plain, Work};
use crate::grid::{Extent, volume};
use crate::math::Divisor;
use crate::parallel::Total;
use crate::{IndexKernel, Kernel, Reduce, Result, helper, kernel};
use corpuscle_macros::Data;

/// A rank's indices and rows fit 32 bits, which a GPU computes with much faster.
#[derive(Data)]
struct Sweep<const D: usize> {
    low: [i32; D],
    lens: [u32; D],
    /// The logarithms of a tile's calls along each axis, and the indices from one call to the next.
    tile: [u32; D],
    run: [u32; D],
    tiles: [Divisor; D],
}

impl<const D: usize> Sweep<D> {
    fn new(extent: &Extent<D>, marches: bool, longest_run: usize) -> (Self, Work) {
        let lens = extent.clone().map(|range| (range.end - range.start).max(1) as usize);
        let (mut tile, mut run, run_axis) = ([0; D], [1; D], if marches { D - 1 } else { 0 });
        if marches {
            // Large points of four dimensions leave the cache before their neighbours along the last come.
            let best = [[7, 0, 0, 0], [7, 0, 0, 0], [5, 2, 0, 0], [5, 0, 0, 2]][D - 1];
            let mut spare = 0;
            for axis in 0..D {
                tile[axis] = lens[axis].next_power_of_two().trailing_zeros().min(best[axis] + spare);
                spare = best[axis] + spare - tile[axis];
            }
        }
        // Short runs leave a small grid enough threads.
        let length = if marches { (volume(extent) >> 20).clamp(1, [1, 2, 2, 1][D - 1]) } else { LIGHT };
        run[run_axis] = length.min(longest_run).min(lens[run_axis]);
        let tiles: [usize; D] = std::array::from_fn(|axis| lens[axis].div_ceil(run[axis] << tile[axis]));
        let calls = if volume(extent) == 0 { 0 } else { tiles.iter().product::<usize>() << tile.iter().sum::<u32>() };
        let (low, work) = (
            extent.clone().map(|range| range.start as i32),
            Work { count: calls, grain: (LIGHT / run[run_axis]).min(LIGHT / 2) },
        );
        (
            Self {
                low,
                lens: lens.map(|len| len as u32),
                tile,
                run: run.map(|run| run as u32),
                tiles: tiles.map(Divisor::new),
            },
            work,
        )
    }
}

#[helper]
impl<const D: usize> Sweep<D> {
    /// The first index of a call's run along an axis, and its length.
    fn start(&self, call: usize, run_axis: usize) -> ([i64; D], u32) {
        let (mut bits, mut first, mut length, mut is_inside) = (0, [0; D], 0, true);
        for axis in 0..D {
            bits += self.tile[axis];
        }
        let (mut rest, mut within) = ((call >> bits) as u32, call as u32);
        for axis in 0..D {
            let (higher, tile) = if axis == D - 1 { (0, rest) } else { self.tiles[axis].divide_short(rest) };
            let place = (tile << self.tile[axis] | within & ((1 << self.tile[axis]) - 1))
                * if axis == run_axis { self.run[axis] } else { 1 };
            first[axis] = (self.low[axis] + place as i32) as i64;
            is_inside &= place < self.lens[axis];
            length = if axis == run_axis { self.run[axis].min(self.lens[axis] - place) } else { length };
            rest = higher;
            within >>= self.tile[axis];
        }
        (first, if is_inside { length } else { 0 })
    }
}

#[kernel(index)]
fn sweep<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize, const MARCHES: bool>(
    call: usize,
    over: &Sweep<D>,
    body: &K,
) -> K::Output {
    let axis = if MARCHES { D - 1 } else { 0 };
    let ((first, length), mut total) = (over.start(call, axis), K::Output::identity());
    if const { !MARCHES } {
        // The first call makes the checks that are the same for all. Only a loop without them is vectorised.
        if length == 0 {
            return total;
        }
        total = body.call(first);
    }
    for step in !MARCHES as u32..length {
        let mut index = first;
        index[axis] = if MARCHES { (first[axis] as i32 + step as i32) as i64 } else { first[axis] + step as i64 };
        total = total.combine(body.call(index));
    }
    total
}

/// Calls a kernel once for each index of a box, and combines the results. `total` then holds any terms that it needs.
pub(super) fn run<K, const D: usize>(
    device: &Device,
    total: Option<&mut Total>,
    extent: &Extent<D>,
    kernel: &Kernel<'_, K>,
) -> Result<K::Output>
where
    K: IndexKernel<[i64; D], Output: Reduce>,
{
    let total = total.filter(|total| total.is_exact::<K::Output>());
    let (over, work) =
        Sweep::new(extent, device.runs_in_lockstep() || total.is_some(), if total.is_some() { 1 } else { usize::MAX });
    let marching = || sweep::<K, D, true>(&over, &kernel.body).labelled(kernel.label);
    match total {
        Some(total) if <K::Output as crate::Aggregate>::BYTES > 0 => total.record(work, marching()),
        _ if device.runs_in_lockstep() => device.run_with(work, marching(), Plain),
        _ => device.run_with(work, sweep::<K, D, false>(&over, &kernel.body).labelled(kernel.label), Copied),
    }
}
