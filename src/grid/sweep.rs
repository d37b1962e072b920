//! The loop over a box of grid points.
//!
//! A CPU thread runs along the first axis, which it can vectorise. A GPU's threads cover a tile of the first two axes
//! and march along the last, so that they find most neighbours in their cache.

use super::block::{Extent, volume};
use crate::backend::{Device, LIGHT, Plain, Work};
use crate::math::Divisor;
use crate::parallel::Total;
use crate::{IndexKernel, Kernel, Reduce, Result, helper, kernel};
use corpuscle_macros::Data;

#[derive(Data)]
struct Sweep<const D: usize> {
    low: [i64; D],
    high: [i64; D],
    /// The logarithms of a tile's sides along the first two axes.
    tile: [u32; 2],
    /// The tiles or runs along each axis, and the indices from one to the next.
    counts: [Divisor; D],
    spacing: [i64; D],
    run: i64,
}

impl<const D: usize> Sweep<D> {
    fn new(extent: &Extent<D>, marches: bool, longest_run: usize) -> (Self, Work) {
        let lens = extent.clone().map(|range| (range.end - range.start).max(1) as usize);
        let (mut spacing, run_axis) = ([1; D], if marches { D - 1 } else { 0 });
        if marches && D > 1 {
            let widest = std::env::var("TX").map_or(if D == 2 { 128 } else { 32 }, |v| v.parse().unwrap()); // TEMP
            spacing[0] = lens[0].next_power_of_two().min(widest);
            spacing[1] = if D == 2 { 1 } else { lens[1].next_power_of_two().min(128 / spacing[0]) };
        }
        let tile = [0, 1].map(|axis| spacing.get(axis).map_or(0, |side| side.trailing_zeros()));
        // Short runs leave a small grid enough threads.
        let most = std::env::var("RUN").map_or(8, |v| v.parse().unwrap()); // TEMP
        let run = if !marches {
            LIGHT
        } else if D == 1 {
            1
        } else {
            (volume(extent) >> 20).clamp(1, most)
        }
        .min(longest_run)
        .min(lens[run_axis]);
        spacing[run_axis] = run;
        let counts: [usize; D] = std::array::from_fn(|axis| lens[axis].div_ceil(spacing[axis]));
        let calls = if volume(extent) == 0 { 0 } else { counts.iter().product::<usize>() << (tile[0] + tile[1]) };
        let (low, high) = (extent.clone().map(|range| range.start), extent.clone().map(|range| range.end));
        let sweep = Self {
            low,
            high,
            tile,
            counts: counts.map(Divisor::new),
            spacing: spacing.map(|step| step as i64),
            run: run as i64,
        };
        (sweep, Work { count: calls, grain: (LIGHT / run).min(LIGHT / 2) })
    }
}

#[helper]
impl<const D: usize> Sweep<D> {
    /// The first index of a call's run, and whether it is in the box.
    fn start(&self, call: usize) -> ([i64; D], bool) {
        let (mut first, mut rest, mut is_inside) = (self.low, call >> (self.tile[0] + self.tile[1]), true);
        for axis in 0..D {
            let (higher, place) = if axis == D - 1 { (0, rest) } else { self.counts[axis].divide(rest) };
            let within = if axis < 2 {
                (call as u32 >> (axis as u32 * self.tile[0])) & ((1 << self.tile[axis % 2]) - 1)
            } else {
                0
            };
            first[axis] += place as i64 * self.spacing[axis] + within as i64;
            is_inside &= first[axis] < self.high[axis];
            rest = higher;
        }
        (first, is_inside)
    }
}

#[kernel(index)]
fn sweep<K: IndexKernel<[i64; D], Output: Reduce>, const D: usize, const MARCHES: bool>(
    call: usize,
    over: &Sweep<D>,
    body: &K,
) -> K::Output {
    let ((first, is_inside), mut total) = (over.start(call), K::Output::identity());
    let axis = if MARCHES { D - 1 } else { 0 };
    for step in 0..if is_inside { over.run.min(over.high[axis] - first[axis]) as u32 } else { 0 } {
        let mut index = first;
        index[axis] += step as i64;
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
        Sweep::new(extent, device.is_discrete() || total.is_some(), if total.is_some() { 1 } else { usize::MAX });
    let marching = || sweep::<K, D, true>(&over, &kernel.body).labelled(kernel.label);
    match total {
        Some(total) if <K::Output as crate::Aggregate>::BYTES > 0 => total.record(work, marching()),
        _ if device.is_discrete() => device.run_with(work, marching(), Plain),
        _ => device.run(work, sweep::<K, D, false>(&over, &kernel.body).labelled(kernel.label)),
    }
}
