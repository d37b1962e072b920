//! The LU decomposition with partial pivoting.

use super::triangle::{Triangle, are_pivots_significant};
use super::{MatN, unrolling};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Aggregate, helper};

/// A square matrix as a lower times an upper triangle, with its rows reordered. [`MatN::lu`] makes it.
///
/// ```
/// use corpuscle::numerics::Mat2;
/// use corpuscle::{Vec2, Vector, kernel};
///
/// #[kernel]
/// fn gradient(moments: &Mat2, differences: Vec2) -> Vec2 {
///     let lu = moments.lu();
///     if lu.is_singular() { Vec2::ZERO } else { lu.solve(differences) }
/// }
///
/// let regular = Mat2::new([[0.0, 2.0], [4.0, 0.0]]);
/// let singular = Mat2::new([[0.1, 0.3], [0.3, 0.9]]);
/// let sum = Vector::from(vec![regular, singular]).reduce(gradient(Vec2::new(2.0, 8.0)))?;
/// assert_eq!(sum, Vec2::new(2.0, 1.0));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug)]
pub struct Lu<R, const N: usize> {
    /// U is on and above the diagonal. L is below it, without its own diagonal of ones.
    factors: MatN<R, N>,
    inverse_pivots: VecN<R, N>,
    /// Step `k` has swapped row `k` with this row.
    swaps: [u32; N],
    is_regular: bool,
}

#[helper]
impl<R: Real, const N: usize> MatN<R, N, N> {
    /// The LU decomposition with partial pivoting. It never faults: ask the result whether the matrix is singular.
    pub fn lu(&self) -> Lu<R, N> {
        // It works in the result, since a GPU would make every copy of a large matrix.
        let mut lu = Lu { factors: *self, inverse_pivots: VecN::<R, N>::ZERO, swaps: [0; N], is_regular: false };
        eliminate(&mut lu);
        lu.is_regular = are_pivots_significant(&lu.factors, Lu::<R, N>::lower(), lu.upper());
        lu
    }
}

/// Gaussian elimination, which turns the matrix into its factors.
#[helper]
fn eliminate<R: Real, const N: usize>(lu: &mut Lu<R, N>) {
    #[unroll(unrolling(N))]
    for k in 0..N {
        // The pivot is the largest entry of the column, from the diagonal down.
        let mut pivot = lu.factors[k][k];
        let mut pivot_row = k as u32;
        #[unroll(unrolling(N))]
        for i in k + 1..N {
            if lu.factors[i][k].abs() > pivot.abs() {
                pivot = lu.factors[i][k];
                pivot_row = i as u32;
            }
        }
        lu.swaps[k] = pivot_row;
        #[unroll(unrolling(N))]
        for i in k + 1..N {
            if pivot_row == i as u32 {
                let row = lu.factors[k];
                lu.factors[k] = lu.factors[i];
                lu.factors[i] = row;
            }
        }

        // Below a pivot of 0 the column is clear already, and the determinant must not become NaN.
        lu.inverse_pivots[k] = if pivot == R::ZERO { R::ZERO } else { pivot.recip() };
        #[unroll(unrolling(N))]
        for i in k + 1..N {
            let multiplier = lu.factors[i][k] * lu.inverse_pivots[k];
            lu.factors[i][k] = multiplier;
            #[unroll(unrolling(N))]
            for j in k + 1..N {
                lu.factors[i][j] = (-multiplier).mul_add(lu.factors[k][j], lu.factors[i][j]);
            }
        }
    }
}

#[helper]
impl<R: Real, const N: usize> Lu<R, N> {
    /// Whether the matrix is singular as far as this precision can tell, or has an entry that is not finite.
    ///
    /// It is if rounding errors could account for all of a pivot. Rows or columns of very different sizes do not make it
    /// so. Just short of that limit, a solution has few correct digits.
    pub fn is_singular(&self) -> bool {
        !self.is_regular
    }

    /// The `x` for which the matrix times `x` is `right_side`.
    ///
    /// # Panics
    /// A matrix that [is singular](Self::is_singular) is a fault in a kernel, and a panic on the host.
    pub fn solve(&self, right_side: VecN<R, N>) -> VecN<R, N> {
        assert!(self.is_regular, "the matrix is singular or not finite: test it with `lu().is_singular()`");
        let mut reordered = right_side;
        for k in 0..N {
            for i in k + 1..N {
                swap_if(self.swaps[k] == i as u32, &mut reordered, k, i);
            }
        }
        self.upper().solve(&self.factors, Self::lower().solve_transposed(&self.factors, reordered))
    }

    /// The inverse of the matrix.
    ///
    /// # Panics
    /// A matrix that [is singular](Self::is_singular) is a fault in a kernel, and a panic on the host.
    pub fn inverse(&self) -> MatN<R, N> {
        let mut columns = MatN::<R, N>::ZERO;
        for j in 0..N {
            columns[j][j] = R::ONE;
            columns[j] = self.solve(columns[j]);
        }
        columns.transpose()
    }

    /// The determinant of the matrix, which may be singular.
    pub fn determinant(&self) -> R {
        let mut product = R::ONE;
        for k in 0..N {
            product *= if self.swaps[k] == k as u32 { self.factors[k][k] } else { -self.factors[k][k] };
        }
        product
    }

    fn lower() -> Triangle<R, N, true> {
        Triangle { inverse_diagonal: VecN::<R, N>::splat(R::ONE) }
    }

    fn upper(&self) -> Triangle<R, N, false> {
        Triangle { inverse_diagonal: self.inverse_pivots }
    }
}

/// It writes both components in either case, so that a compiler cannot make a computed index of the condition.
#[helper]
fn swap_if<R: Real, const N: usize>(should_swap: bool, vector: &mut VecN<R, N>, i: usize, j: usize) {
    let first = vector[i];
    let second = vector[j];
    vector[i] = if should_swap { second } else { first };
    vector[j] = if should_swap { first } else { second };
}
