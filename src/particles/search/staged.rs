//! The CPU's twin of the sum over a list. Over a full list it gives the same bits in under half the time.
//!
//! It copies the positions of a particle's neighbours side by side, runs the kernel over them in a loop that the
//! compiler can vectorise, and then combines the results in the list's order.

use super::sums::sum;
use crate::backend::{InOrder, Sweep};
use crate::kernel::access::{Every, PairReads};
use crate::{Aggregate, PairKernel, Real, Reduce, VecN};
use std::ops::Range;

/// The neighbours that are staged at once.
const STAGE: usize = 128;

/// Asks for the list of a row some time before its use, since the unused room between lists misleads the processor.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn prefetch(list: super::list::RawList, row: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: the caller passes a row of the list, and a prefetch may name any address.
    unsafe {
        let first = list.entries.planes.pointer::<[u32; 4]>(list.first_quad(row)).cast::<i8>();
        for line in 0..=(list.counts.get(row) as usize).div_ceil(16) {
            _mm_prefetch::<_MM_HINT_T0>(first.wrapping_add(64 * line));
        }
    }
}

/// For a list whose slices have one particle. Over a half list each task must be one of its blocks, and `shares` the
/// address of room for an output for each row.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub shares: Option<usize>,
}

impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize, const L: bool, const P: bool>
    Sweep<sum<K, A, B, R, D, L, P>, ()> for Staged
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    #[inline(always)]
    fn sweep(self, kernel: &sum<K, A, B, R, D, L, P>, rows: Range<usize>) {
        if !L {
            return InOrder.sweep(kernel, rows);
        }
        let (sum { body, pairs, sums, part, .. }, list) = (kernel, kernel.pairs.sides.list);
        let shares = self.shares.map(std::ptr::with_exposed_provenance_mut::<K::Output>);
        // As fields of one struct these might overlap, for all that the vectoriser can tell.
        let (mut positions, mut others) = ([[R::ZERO; STAGE]; D], [0; STAGE]);
        let mut outputs = [K::Output::identity(); STAGE];
        // SAFETY: whoever bound the kernel answers for the same accesses, and a task touches only its own shares.
        // `STAGE` is a multiple of 8, so a count that is rounded up stays within it.
        unsafe {
            shares
                .into_iter()
                .for_each(|shares| rows.clone().for_each(|row| shares.add(row).write(K::Output::identity())));
            for row in rows.clone().filter(|&row| part.has(row)) {
                #[cfg(target_arch = "x86_64")]
                prefetch(list, (row + 4).min(rows.end - 1));
                let (this, position) =
                    (pairs.rows.load::<PairReads<K, A, B, 0>>(row), pairs.sides.own.positions.get(row));
                let (mut next, mut left) = (list.first_quad(row), list.counts.get(row) as usize);
                let mut total = shares.map_or(K::Output::identity(), |shares| shares.add(row).read());
                while left > 0 {
                    let count = left.min(STAGE);
                    for quad in 0..count.div_ceil(4) {
                        let four = list.entries.quad(next + quad);
                        for k in 0..4 {
                            others[4 * quad + k] = four[k];
                            let mut planes = pairs.sides.others.positions.planes;
                            for plane in &mut positions {
                                // Volatile reads do not become gather instructions, which are slower.
                                plane[4 * quad + k] = planes.take::<R>().pointer::<R>(four[k] as usize).read_volatile();
                            }
                        }
                    }
                    (next, left) = (next + STAGE / 4, left - count);
                    // Whole vectors leave no scalar remainder, but a check of `k` would bring one back.
                    for k in 0..count.next_multiple_of(8) {
                        let (mut separation, other) = (position, *others.get_unchecked(k));
                        for axis in 0..D {
                            separation[axis] -= *positions[axis].get_unchecked(k);
                        }
                        *outputs.get_unchecked_mut(k) = if pairs.sides.is_near(P, row, other, separation) & (k < count)
                        {
                            body.call(
                                separation,
                                &this,
                                &pairs.other_rows.load::<PairReads<K, A, B, 1>>(other as usize),
                            )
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
                        let is_in_block = (other as usize).wrapping_sub(row) < rows.end - row;
                        if K::IS_MIRRORED {
                            // The particle's own slot has been read, so it can take the shares that are not wanted.
                            let slot = shares.add(std::hint::select_unpredictable(is_in_block, other as usize, row));
                            slot.write(slot.read().combine(K::mirror(output)));
                        } else if is_in_block {
                            let (slot, separation) =
                                (shares.add(other as usize), position - pairs.sides.own.positions.get(other as usize));
                            if pairs.sides.is_near(P, row, other, separation) {
                                slot.write(slot.read().combine(pairs.share(body, row, other, separation, output)));
                            }
                        }
                    }
                }
                sums.store::<Every>(row, &total);
            }
        }
    }
}
