//! The CPU's form of the sum over a list. Over a full list it gives the same bits in under half the time.
//!
//! It takes a particle's candidates in three stages. It gathers their positions side by side, runs the test and the
//! kernel over them in a loop that the compiler can vectorise, and then combines the results in the list's order.

#![allow(unsafe_code)]

use super::loops::sum;
use super::traversal::{Pair, Pairs, Place};
use super::verlet::RawList;
use crate::backend::TaskLoop;
use crate::kernel::PairKernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::reduce::Reduce;
use crate::math::{Real, VecN};
use std::ops::Range;

/// The candidates that are staged at once. It is a multiple of twice `VECTOR`.
const STAGE: usize = 128;
/// The `f64`s of the widest vector instructions.
const VECTOR: usize = 8;

/// Asks for the list of a row some time before its use, since the unused room between lists misleads the processor.
#[inline(always)]
#[allow(unused_variables)]
unsafe fn prefetch(list: RawList, row: usize) {
    // SAFETY: the caller passes a row of the list, and a prefetch may name any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        const CACHE_LINE: usize = 64;
        let first = list.entries.planes.pointer::<[u32; 4]>(list.first_quad(row)).cast::<i8>();
        for line in 0..=(list.counts.get(row) as usize).div_ceil(CACHE_LINE / size_of::<u32>()) {
            _mm_prefetch::<_MM_HINT_T0>(first.wrapping_add(CACHE_LINE * line));
        }
    }
}

/// The first stage: fetches `count` candidates from a quad on. It gets their positions axis by axis, or else their steps.
#[inline(always)]
unsafe fn gather<A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>(
    pairs: &Pairs<A, B, R, D, RawList, PER_PARTICLE>,
    is_mixed: bool,
    first_quad: usize,
    count: usize,
    others: &mut [u32; STAGE],
    positions: &mut [[R; STAGE]; D],
    steps: &mut [[u32; 4]; STAGE],
) {
    let list = pairs.candidates;
    // SAFETY: the caller passes entries of one particle, and the pairs have been checked.
    unsafe {
        for quad in 0..count.div_ceil(4) {
            let rows = list.entries.quad(list.quad(first_quad, quad));
            for k in 0..4 {
                others[4 * quad + k] = rows[k];
                if is_mixed {
                    steps[4 * quad + k] = pairs.test.others.steps.quad(rows[k] as usize);
                    continue;
                }
                let mut planes = pairs.test.others.positions.planes;
                for axis in positions.iter_mut() {
                    // Volatile reads do not become gather instructions, which are slower.
                    axis[4 * quad + k] = planes.take::<R>().pointer::<R>(rows[k] as usize).read_volatile();
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Staged {
    OverFullList,
    /// Each task must be one block of the list. `shares` is the address of room for an output for each row.
    OverHalfList {
        shares: usize,
    },
}

impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>
    TaskLoop<sum<K, A, B, R, D, RawList, PER_PARTICLE>, ()> for Staged
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    #[inline(always)]
    fn run(self, launch: &sum<K, A, B, R, D, RawList, PER_PARTICLE>, rows: Range<usize>) {
        let sum { kernel, pairs, sums, filter, .. } = launch;
        let Pairs { partners, test, candidates: list } = pairs;
        let shares = match self {
            Self::OverFullList => None,
            Self::OverHalfList { shares } => Some(std::ptr::with_exposed_provenance_mut::<K::Output>(shares)),
        };
        // As fields of one struct these might overlap, for all that the vectoriser can tell.
        let mut others = [0; STAGE];
        let mut positions = [[R::ZERO; STAGE]; D];
        let mut steps = [[0; 4]; STAGE];
        let mut outputs = [K::Output::identity(); STAGE];
        // SAFETY: whoever bound the kernel answers for the same accesses, and a task touches only its own shares. A
        // count that is rounded up to whole vectors stays within `STAGE`.
        unsafe {
            if let Some(shares) = shares {
                rows.clone().for_each(|row| shares.add(row).write(K::Output::identity()));
            }
            for row in rows.clone().filter(|&row| filter.has(row)) {
                prefetch(*list, (row + 4).min(rows.end - 1));
                let particle = partners.particle::<K>(row);
                let place = test.own.place(K::IS_MIXED, row);
                // The lower rows of the block have left their shares by now.
                let mut total = shares.map_or(K::Output::identity(), |shares| shares.add(row).read());
                let entries = list.counts.get(row) as usize;
                for first in (0..entries).step_by(STAGE) {
                    let count = (entries - first).min(STAGE);
                    let quad = list.quad(list.first_quad(row), first / 4);
                    gather(pairs, K::IS_MIXED, quad, count, &mut others, &mut positions, &mut steps);

                    // Whole vectors leave no scalar remainder, but a check of `k` would bring one back.
                    for k in 0..count.next_multiple_of(if K::IS_MIXED { 2 * VECTOR } else { VECTOR }) {
                        let other = *others.get_unchecked(k);
                        let mut its_place = Place { position: VecN::ZERO, steps: *steps.get_unchecked(k) };
                        for axis in 0..D {
                            its_place.position[axis] = *positions[axis].get_unchecked(k);
                        }
                        let separation = test.separation(K::IS_MIXED, place, its_place);
                        let counts = test.is_near(PER_PARTICLE, K::IS_MIXED, row, other, separation) & (k < count);
                        *outputs.get_unchecked_mut(k) = if counts {
                            let pair = Pair { row, other, separation, slot: 0, is_listed_once: false };
                            partners.call_on(kernel, &particle, pair)
                        } else {
                            K::Output::identity()
                        };
                    }

                    let Some(shares) = shares else {
                        total = outputs[..count].iter().fold(total, |total, output| total.combine(*output));
                        continue;
                    };
                    for (&output, &other) in outputs[..count].iter().zip(&others) {
                        total = total.combine(output);
                        let is_listed_once = (other as usize).wrapping_sub(row) < rows.end - row;
                        if K::HAS_SYMMETRY {
                            // The particle's own place has been read, so it can take the shares that are not wanted.
                            let share =
                                shares.add(std::hint::select_unpredictable(is_listed_once, other as usize, row));
                            share.write(share.read().combine(K::swapped(output)));
                        } else if is_listed_once {
                            let its_place = test.own.place(K::IS_MIXED, other as usize);
                            let separation = test.separation(K::IS_MIXED, place, its_place);
                            if test.is_near(PER_PARTICLE, K::IS_MIXED, row, other, separation) {
                                let pair = Pair { row, other, separation, slot: 0, is_listed_once };
                                let share = shares.add(other as usize);
                                share.write(share.read().combine(partners.share(kernel, pair, output)));
                            }
                        }
                    }
                }
                sums.store::<Every>(row, &total);
            }
        }
    }
}
