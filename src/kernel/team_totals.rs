//! The reduction and the scan within a team.
//!
//! Both combine the lanes of each warp as a tree, and then the warps in order. The CPU takes the same steps as a GPU, in
//! an array, so floats get the same bits.

use super::raw::is_on_gpu;
use super::reduce::Reduce;
use super::team::{Lanes, MOST_LANES, Tile, WARP, meet};
use corpuscle_macros::helper;

/// The levels of a warp's tree.
const LEVELS: u32 = WARP.ilog2();

/// The total of each warp. No phase has this site.
type WarpTotals<T, const LANES: usize> = Tile<T, { MOST_LANES / WARP }, LANES, 0>;

#[helper]
#[unsafe_cuda("return {};")]
fn warp_totals<T: Reduce, const LANES: usize>() -> WarpTotals<T, LANES> {
    Tile { items: [T::identity(); MOST_LANES / WARP] }
}

/// The lane that this thread of a GPU runs.
#[helper]
#[unsafe_cuda("return threadIdx.x;")]
fn gpu_lane() -> usize {
    unreachable!("a CPU thread runs all lanes")
}

/// The value that another lane of this warp has on a GPU. Lanes count round, modulo the warp.
#[helper]
#[unsafe_cuda("return shuffled(_value, [&](auto scalar) { return __shfl_sync(ALL_LANES, scalar, u32(_lane)); });")]
fn from_lane<T: Reduce>(_value: T, _lane: usize) -> T {
    unreachable!("a CPU thread runs all lanes")
}

/// Combines the values of all lanes.
#[helper]
pub fn total<T: Reduce, const LANES: usize>(mut values: Lanes<T, LANES>) -> T {
    let mut totals = warp_totals::<T, LANES>();
    meet();
    if is_on_gpu() {
        let lane = gpu_lane();
        let mut value = values.in_slot(0);
        for level in 0..LEVELS {
            let above = from_lane(value, lane + (1 << level));
            if lane % (2 << level) == 0 {
                value = value.combine(above);
            }
        }
        if lane % WARP == 0 {
            totals.items[lane / WARP] = value;
        }
    } else {
        reduce_warps_on_cpu(&mut values, &mut totals);
    }
    meet();
    let mut total = totals.items[0];
    for warp in 1..LANES / WARP {
        total = total.combine(totals.items[warp]);
    }
    total
}

#[helper]
#[unsafe_cuda("")]
fn reduce_warps_on_cpu<T: Reduce, const LANES: usize>(values: &mut Lanes<T, LANES>, totals: &mut WarpTotals<T, LANES>) {
    for (warp, total) in values.0.as_chunks_mut::<WARP>().0.iter_mut().zip(&mut totals.items) {
        // Each level packs its results at the front.
        for level in 1..=LEVELS {
            for pair in 0..WARP >> level {
                warp[pair] = warp[2 * pair].combine(warp[2 * pair + 1]);
            }
        }
        *total = warp[0];
    }
}

/// Gives each lane the total of those before it.
#[helper]
pub fn totals_before<T: Reduce, const LANES: usize>(values: Lanes<T, LANES>) -> Lanes<T, LANES> {
    if !is_on_gpu() {
        return scan_on_cpu(values);
    }
    let mut totals = warp_totals::<T, LANES>();
    meet();
    let lane = gpu_lane();
    let mut through = values.in_slot(0);
    for level in 0..LEVELS {
        let below = from_lane(through, lane - (1 << level));
        if lane % WARP >= 1 << level {
            through = below.combine(through);
        }
    }
    let in_warp = from_lane(through, lane - 1);
    if lane % WARP == WARP - 1 {
        totals.items[lane / WARP] = through;
    }
    meet();
    let mut before = T::identity();
    for warp in 0..lane / WARP {
        before = before.combine(totals.items[warp]);
    }
    Lanes::<T, LANES>::in_all_slots(if lane % WARP == 0 { before } else { before.combine(in_warp) })
}

#[helper]
#[unsafe_cuda("return values;")]
fn scan_on_cpu<T: Reduce, const LANES: usize>(mut values: Lanes<T, LANES>) -> Lanes<T, LANES> {
    let mut before = T::identity();
    let mut previous_warp = None;
    for warp in values.0.as_chunks_mut::<WARP>().0 {
        for level in 0..LEVELS {
            for lane in (1 << level..WARP).rev() {
                warp[lane] = warp[lane - (1 << level)].combine(warp[lane]);
            }
        }
        if let Some(total) = previous_warp.replace(warp[WARP - 1]) {
            before = before.combine(total);
        }
        for lane in (1..WARP).rev() {
            warp[lane] = before.combine(warp[lane - 1]);
        }
        warp[0] = before;
    }
    values
}
