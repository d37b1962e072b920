//! What LU and Cholesky share: solves with a triangular factor, and the test of whether the pivots mean anything.

use super::{MatN, unrolling};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Data, helper};

/// The entries of a product of factors are taken to be off by this many `EPSILON` of the terms that they sum. That covers
/// the rounding of the input and of the elimination.
const ROUNDING: f64 = 4.0;

/// An upper triangular matrix, whose entries off the diagonal lie in a square matrix that others may share.
///
/// They are above the diagonal of that, or below it if `IS_MIRRORED`. So a lower factor is named by its transpose.
#[derive(Clone, Copy, Data)]
pub(super) struct Triangle<R, const N: usize, const IS_MIRRORED: bool> {
    pub inverse_diagonal: VecN<R, N>,
}

#[helper]
impl<R: Real, const N: usize, const IS_MIRRORED: bool> Triangle<R, N, IS_MIRRORED> {
    fn entry(entries: &MatN<R, N>, i: usize, j: usize) -> R {
        if IS_MIRRORED { entries[j][i] } else { entries[i][j] }
    }

    /// Solves `T x = right_side`, from the last row up.
    pub fn solve(&self, entries: &MatN<R, N>, right_side: VecN<R, N>) -> VecN<R, N> {
        let mut x = right_side;
        for i in (0..N).rev() {
            for j in i + 1..N {
                x[i] = (-Self::entry(entries, i, j)).mul_add(x[j], x[i]);
            }
            x[i] *= self.inverse_diagonal[i];
        }
        x
    }

    /// Solves `transpose(T) x = right_side`, from the first row down.
    pub fn solve_transposed(&self, entries: &MatN<R, N>, right_side: VecN<R, N>) -> VecN<R, N> {
        let mut x = right_side;
        for i in 0..N {
            for j in 0..i {
                x[i] = (-Self::entry(entries, j, i)).mul_add(x[j], x[i]);
            }
            x[i] *= self.inverse_diagonal[i];
        }
        x
    }
}

/// A sum of products, beside the sum of their sizes.
#[derive(Clone, Copy, Data)]
struct Sum<R> {
    value: R,
    sizes: R,
}

#[helper]
impl<R: Real> Sum<R> {
    const ZERO: Self = Self { value: R::ZERO, sizes: R::ZERO };

    fn add_product(&mut self, left: R, right: R) {
        self.value = left.mul_add(right, self.value);
        self.sizes = left.abs().mul_add(right.abs(), self.sizes);
    }
}

/// Whether each pivot of the product `L U` is larger than its own rounding error.
///
/// A singular matrix seldom gives a pivot of exactly 0, and no fixed threshold can tell its noise from the small pivot of a
/// matrix in awkward units. But computed factors are exact for a matrix that is off by about `EPSILON |L| |U|`, where the
/// bars take the size of each entry. To first order, that changes pivot `k` by a fraction `EPSILON` times entry `[k][k]` of
/// `|inverse(L)| |L| |U| |inverse(U)|`. This magnification does not change when rows or columns are scaled.
#[helper]
pub(super) fn are_pivots_significant<R: Real, const N: usize, const IS_MIRRORED: bool>(
    entries: &MatN<R, N>,
    lower: Triangle<R, N, true>,
    upper: Triangle<R, N, IS_MIRRORED>,
) -> bool {
    let mut are_significant = true;
    // These become row `k` of `inverse(L)` and column `k` of `inverse(U)`, from the diagonal backwards.
    let mut row = VecN::<R, N>::ZERO;
    let mut column = VecN::<R, N>::ZERO;
    #[unroll(unrolling(N))]
    for k in 0..N {
        row[k] = lower.inverse_diagonal[k];
        column[k] = upper.inverse_diagonal[k];
        let mut magnification = R::ONE;
        #[unroll(unrolling(N))]
        for i in (0..k).rev() {
            let mut left = Sum::<R>::ZERO;
            let mut right = Sum::<R>::ZERO;
            #[unroll(unrolling(N))]
            for j in i + 1..k + 1 {
                left.add_product(row[j], entries[j][i]);
                right.add_product(Triangle::<R, N, IS_MIRRORED>::entry(entries, i, j), column[j]);
            }
            row[i] = -left.value * lower.inverse_diagonal[i];
            column[i] = -right.value * upper.inverse_diagonal[i];
            // The term on the diagonal cancels the others, so it has the size of their sum.
            magnification += (left.sizes + left.value.abs()) * (right.sizes + right.value.abs());
        }
        let is_invertible = column[k] != R::ZERO && column[k].is_finite();
        are_significant &= is_invertible && R::of(ROUNDING) * R::EPSILON * magnification < R::ONE;
    }
    are_significant
}
