//! The CPU's form of the sum over a list. Over a full list it gives the same bits in under half the time.
//!
//! It takes a particle's candidates in three stages. It gathers their positions side by side, runs the kernel over them
//! in a loop that the compiler can vectorise, and then combines the results.
//!
//! A *light* kernel runs for all candidates, and those beyond the cutoff are masked out. For any other they are dropped in
//! the first stage, without a branch, since each would cost loads or a wrong guess.
//!
//! Clusters of consecutive rows would need no gathers. But under half of their pairs are within the cutoff, and with AVX2
//! they took a quarter longer than these stages.

#![allow(unsafe_code)]

use super::loops::sum;
use super::traversal::{Keys, Pair, Pairs, Place};
use super::verlet::RawList;
use crate::backend::TaskLoop;
use crate::kernel::PairKernel;
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::masks::{Every, PairIdReads, PairReads, StaticMask as _};
use crate::kernel::raw::{Rows, prefetch_on_host};
use crate::kernel::reduce::Reduce;
use crate::math::{Real, VecN};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The candidates that are staged at once. It is a multiple of twice `VECTOR`.
const STAGE: usize = 128;
/// The largest neighbour that a stage has room for.
const STAGED_BYTES: usize = 256;
/// The `f64`s of the widest vector instructions.
const VECTOR: usize = 8;

/// The shares of a block are followed by these, which take what nobody wants, in place of a branch. With just one, each
/// addition would wait for the last.
pub(super) const SPARE_SHARES: usize = 16;

/// Whether the separation is all that a kernel loads for a pair.
#[inline(always)]
fn is_light<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>() -> bool {
    !K::HAS_VIEW && PairReads::<K, A, B, 1>::bits() == 0
}

/// Whether the properties that a kernel reads of its neighbours are gathered too, so that its loop has no other loads.
#[inline(always)]
fn stages_properties<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>() -> bool {
    let fits = B::IS_FLAT && B::BYTES <= STAGED_BYTES;
    fits && !K::HAS_VIEW && PairReads::<K, A, B, 1>::bits() != 0 && PairIdReads::<K, A, B>::bits() == 0
}

/// The results of a stage, with the first word of all before the second. So vectors of them are stored without shuffles.
#[repr(align(64))]
struct Outputs<T>([MaybeUninit<T>; STAGE]);

impl<T: Copy> Outputs<T> {
    const WORD: usize = align_of::<T>();

    #[inline(always)]
    unsafe fn set(&mut self, k: usize, value: T) {
        for word in 0..size_of::<T>() / Self::WORD {
            // SAFETY: the caller passes a `k` below `STAGE`.
            unsafe {
                let to = self.0.as_mut_ptr().cast::<u8>().add((word * STAGE + k) * Self::WORD);
                to.copy_from_nonoverlapping((&raw const value).cast::<u8>().add(word * Self::WORD), Self::WORD);
            }
        }
    }

    #[inline(always)]
    unsafe fn get(&self, k: usize) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the caller passes a `k` that has been set.
        unsafe {
            for word in 0..size_of::<T>() / Self::WORD {
                let from = self.0.as_ptr().cast::<u8>().add((word * STAGE + k) * Self::WORD);
                from.copy_to_nonoverlapping(value.as_mut_ptr().cast::<u8>().add(word * Self::WORD), Self::WORD);
            }
            value.assume_init()
        }
    }
}

/// Asks for the list of a row some time before its use, since the unused room between lists misleads the processor.
#[inline(always)]
unsafe fn prefetch(list: RawList, row: usize) {
    // Past these lines the processor has found the way itself.
    const LINES: usize = 4;
    // SAFETY: the caller passes a row of the list.
    let first_quad = unsafe { list.first_quad(row) };
    prefetch_on_host(list.entries.planes.pointer::<[u32; 4]>(first_quad).cast(), LINES);
}

/// Keeps vectors from lying across two cache lines.
#[repr(align(64))]
struct Aligned<T>(T);

/// The places of a stage's candidates: their positions axis by axis, or else their steps.
struct Places<'a, R, const D: usize> {
    positions: &'a mut [[R; STAGE]; D],
    steps: &'a mut [[u32; 4]; STAGE],
}

impl<R: Real, const D: usize> Places<'_, R, D> {
    /// Fetches the place of a row, as that of candidate `k`.
    #[inline(always)]
    unsafe fn fetch(&mut self, keys: &Keys<R, D>, is_mixed: bool, row: u32, k: usize) {
        // SAFETY: the caller passes a row of the keys, and a `k` below `STAGE`.
        unsafe {
            if is_mixed {
                *self.steps.get_unchecked_mut(k) = keys.steps.quad(row as usize);
                return;
            }
            let mut planes = keys.positions.planes;
            for axis in self.positions.iter_mut() {
                // Volatile reads do not become gather instructions, which are slower.
                *axis.get_unchecked_mut(k) = planes.take::<R>().pointer::<R>(row as usize).read_volatile();
            }
        }
    }

    #[inline(always)]
    unsafe fn get(&self, k: usize) -> Place<R, D> {
        // SAFETY: the caller passes a `k` below `STAGE`.
        unsafe {
            let mut place = Place { position: VecN::ZERO, steps: *self.steps.get_unchecked(k) };
            for axis in 0..D {
                place.position[axis] = *self.positions[axis].get_unchecked(k);
            }
            place
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Staged {
    OverFullList,
    /// Each task must be one block of the list. `shares` is the address of room for an output for each row, and for
    /// the spares of each block.
    OverHalfList {
        shares: usize,
        rows_per_block: usize,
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
            Self::OverHalfList { shares, rows_per_block } => {
                let earlier_spares = rows.start / rows_per_block * SPARE_SHARES;
                Some(std::ptr::with_exposed_provenance_mut::<K::Output>(shares).wrapping_add(earlier_spares))
            }
        };
        // As fields of one struct these might overlap, for all that the vectoriser can tell.
        let Aligned(others) = &mut Aligned([0; STAGE]);
        let Aligned(positions) = &mut Aligned([[R::ZERO; STAGE]; D]);
        let Aligned(steps) = &mut Aligned([[0; 4]; STAGE]);
        let mut places = Places { positions, steps };
        let mut outputs = Outputs([MaybeUninit::<K::Output>::uninit(); STAGE]);
        let is_light = is_light::<K, A, B>();
        let stages_properties = stages_properties::<K, A, B>();
        let Aligned(properties) = &mut Aligned([0_u8; STAGE * STAGED_BYTES]);
        let staged = Rows::<B>::within(Planes::starting_at(properties.as_mut_ptr(), STAGE));
        // SAFETY: whoever bound the kernel answers for the same accesses, and a task touches only its own shares. A
        // count that is rounded up to whole vectors stays within `STAGE`.
        unsafe {
            if let Some(shares) = shares {
                (rows.start..rows.end + SPARE_SHARES).for_each(|row| shares.add(row).write(K::Output::identity()));
            }
            for row in rows.clone().filter_map(|call| filter.row(call)) {
                prefetch(*list, (row + 4).min(list.rows as usize - 1));
                let particle = partners.particle::<K>(row);
                let place = test.own.place(K::IS_MIXED, row);
                let separation_from = |other| test.separation(K::IS_MIXED, place, other);
                let is_near = |other, separation| test.is_near(PER_PARTICLE, K::IS_MIXED, row, other, separation);
                let is_listed_once = |other: u32| other.wrapping_sub(row as u32) < (rows.end - row) as u32;
                let spare = |other: u32| rows.end as u32 + other % SPARE_SHARES as u32;
                // The lower rows of the block have left their shares by now.
                let mut total = shares.map_or(K::Output::identity(), |shares| shares.add(row).read());
                let entries = list.counts.get(row) as usize;
                for first in (0..entries).step_by(STAGE) {
                    let candidates = (entries - first).min(STAGE);
                    let first_quad = list.quad(list.first_quad(row), first / 4);
                    let mut count = if is_light { candidates } else { 0 };
                    for quad in 0..candidates.div_ceil(4) {
                        for (k, other) in (4 * quad..).zip(list.entries.quad(list.quad(first_quad, quad))) {
                            let slot = if is_light { k } else { count };
                            *others.get_unchecked_mut(slot) = other;
                            places.fetch(&test.others, K::IS_MIXED, other, slot);
                            if !is_light {
                                count +=
                                    (is_near(other, separation_from(places.get(slot))) & (k < candidates)) as usize;
                            }
                        }
                    }

                    if stages_properties {
                        for k in 0..count {
                            let neighbor =
                                partners.others.load::<PairReads<K, A, B, 1>>(*others.get_unchecked(k) as usize);
                            staged.store::<PairReads<K, A, B, 1>>(k, &neighbor);
                        }
                    }

                    // Whole vectors leave no scalar remainder, but a check of `k` would bring one back.
                    for k in 0..count.next_multiple_of(if K::IS_MIXED { 2 * VECTOR } else { VECTOR }) {
                        let other = *others.get_unchecked(k);
                        let separation = separation_from(places.get(k));
                        // The fourth count is always 0. If nothing reads it, the compiler will not load the last
                        // candidates as a vector, and leaves them to scalar code.
                        let padding = if K::IS_MIXED { places.get(k).steps[3] } else { 0 };
                        let counts = (!is_light || is_near(other, separation)) & ((k as u32 | padding) < count as u32);
                        let pair = Pair { row, other, separation, slot: 0, is_listed_once: false };
                        let output = if stages_properties {
                            let neighbor = staged.load::<PairReads<K, A, B, 1>>(k);
                            if counts {
                                partners.call_with(kernel, &particle, &neighbor, pair)
                            } else {
                                K::Output::identity()
                            }
                        } else if counts {
                            partners.call_on(kernel, &particle, pair)
                        } else {
                            K::Output::identity()
                        };
                        outputs.set(k, output);
                    }

                    let Some(shares) = shares else {
                        total = (0..count).fold(total, |total, k| total.combine(outputs.get(k)));
                        continue;
                    };
                    if K::HAS_SYMMETRY {
                        let receiver =
                            |other| std::hint::select_unpredictable(is_listed_once(other), other, spare(other));
                        total = total.combine(share_out::<K, A, B>(&outputs, others, count, receiver, shares));
                        continue;
                    }
                    for (k, &other) in others[..count].iter().enumerate() {
                        total = total.combine(outputs.get(k));
                        let separation = separation_from(places.get(k));
                        if is_listed_once(other) && is_near(other, separation) {
                            let pair = Pair { row, other, separation, slot: 0, is_listed_once: true };
                            let share = shares.add(other as usize);
                            share.write(share.read().combine(partners.call(kernel, pair.reversed())));
                        }
                    }
                }
                sums.store::<Every>(row, &total);
            }
        }
    }
}

/// Gives each neighbour its share of a kernel with a symmetry, and returns the total of the particle's own.
///
/// # Safety
/// The outputs must have been set up to a whole quad, with the identity past `count`. Each receiver must have a share.
#[inline(always)]
unsafe fn share_out<K: PairKernel<A, B>, A: Aggregate, B: Aggregate>(
    outputs: &Outputs<K::Output>,
    others: &[u32; STAGE],
    count: usize,
    receiver: impl Fn(u32) -> u32,
    shares: *mut K::Output,
) -> K::Output {
    let quads = count.div_ceil(4);
    // SAFETY: the caller's promise.
    unsafe {
        for (quad, others) in others.as_chunks::<4>().0.iter().enumerate().take(quads) {
            for (k, receiver) in (4 * quad..).zip(others.map(&receiver)) {
                let share = shares.add(receiver as usize);
                share.write(share.read().combine(K::swapped(outputs.get(k))));
            }
        }
        // With one total, each addition would wait for the last.
        let mut totals = [K::Output::identity(); 4];
        for quad in 0..quads {
            for (k, total) in (4 * quad..).zip(&mut totals) {
                *total = total.combine(outputs.get(k));
            }
        }
        totals[0].combine(totals[1]).combine(totals[2].combine(totals[3]))
    }
}
