//! The CPU's twin of the pair loop, which gives the same bits in under half the time.
//!
//! It copies the positions of a particle's neighbours side by side, runs the kernel over them in a loop that the
//! compiler can vectorise, and then combines the results in the list's order.

use super::pairs::Pairs;
use crate::kernel::access::PairReads;
use crate::{Aggregate, PairKernel, Real, Reduce, VecN};
use std::ops::Range;

/// The neighbours that are staged at once.
const STAGE: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Staged;

impl<A: Aggregate, R: Real, const D: usize> Pairs<A, R, D> {
    /// `total` of each row, for a list whose slices have one particle.
    #[inline(always)]
    pub unsafe fn staged<K, const ONCE: bool>(
        &self,
        body: &K,
        rows: Range<usize>,
        mut take: impl FnMut(usize, K::Output),
    ) where
        K: PairKernel<A, Separation = VecN<R, D>>,
    {
        // As fields of one struct these might overlap, for all that the vectoriser can tell.
        let (mut positions, mut others) = ([[R::ZERO; STAGE]; D], [0; STAGE]);
        let mut outputs = [K::Output::identity(); STAGE];
        // SAFETY: the caller's promise, as for `total`.
        unsafe {
            for row in rows {
                let (this, position) = (self.rows.load::<PairReads<K, A, A, 0>>(row), self.positions.get(row));
                let (mut next, mut left) = (self.list.first_quad(row), self.list.counts.get(row) as usize);
                let mut total = K::Output::identity();
                while left > 0 {
                    let quads = left.min(STAGE / 4);
                    for quad in 0..quads {
                        let four = self.list.entries.quad(next + quad);
                        for k in 0..4 {
                            others[4 * quad + k] = four[k];
                            let mut planes = self.positions.planes;
                            for plane in &mut positions {
                                // Volatile reads do not become gather instructions, which are slower.
                                plane[4 * quad + k] = planes.take::<R>().pointer::<R>(four[k] as usize).read_volatile();
                            }
                        }
                    }
                    (next, left) = (next + quads, left - quads);
                    // Whole vectors leave no scalar remainder. A particle is never its own neighbour.
                    if quads % 2 == 1 {
                        others[4 * quads..][..4].fill(row as u32);
                    }
                    for k in 0..(4 * quads).next_multiple_of(8).min(STAGE) {
                        let mut separation = position;
                        for axis in 0..D {
                            separation[axis] -= positions[axis][k];
                        }
                        outputs[k] = if self.is_pair::<ONCE>(row, others[k], separation) {
                            body.call(separation, &this, &self.rows.load::<PairReads<K, A, A, 1>>(others[k] as usize))
                        } else {
                            K::Output::identity()
                        };
                    }
                    for output in &outputs[..4 * quads] {
                        total = total.combine(*output);
                    }
                }
                take(row, total);
            }
        }
    }
}
