//! The Cholesky decomposition.

use super::triangle::{Triangle, are_pivots_significant};
use super::{MatN, unrolling};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Aggregate, helper};

/// A symmetric, positive definite matrix as `L * L.transpose()`, with a lower triangular `L`. [`MatN::cholesky`] makes it.
///
/// ```
/// use corpuscle::numerics::Mat2;
/// use corpuscle::Vec2;
///
/// let cholesky = Mat2::new([[4.0, 2.0], [2.0, 2.0]]).cholesky();
/// assert_eq!(cholesky.lower(), Mat2::new([[2.0, 0.0], [1.0, 1.0]]));
/// assert_eq!(cholesky.solve(Vec2::new(8.0, 6.0)), Vec2::new(1.0, 2.0));
/// assert!(!Mat2::new([[1.0, 2.0], [2.0, 1.0]]).cholesky().is_positive_definite());
/// ```
#[derive(Aggregate, Clone, Copy, Debug)]
pub struct Cholesky<R, const N: usize> {
    /// L is on and below the diagonal. What is above it is left over from the matrix.
    factor: MatN<R, N>,
    inverse_diagonal: VecN<R, N>,
    is_valid: bool,
}

#[helper]
impl<R: Real, const N: usize> MatN<R, N, N> {
    /// The Cholesky decomposition. It never faults: ask the result whether the matrix is positive definite.
    pub fn cholesky(&self) -> Cholesky<R, N> {
        let is_valid = self.is_nearly_symmetric();
        let mut cholesky = Cholesky { factor: *self, inverse_diagonal: VecN::<R, N>::ZERO, is_valid };
        factorize(&mut cholesky);
        // The root of a negative pivot is NaN, which fails this test too.
        cholesky.is_valid &= are_pivots_significant(&cholesky.factor, cholesky.upper(), cholesky.upper());
        cholesky
    }

    /// Whether mirrored entries agree to half of the digits, on the scale that the diagonal sets.
    fn is_nearly_symmetric(&self) -> bool {
        let mut is_symmetric = true;
        let mut scales = VecN::<R, N>::ZERO;
        for i in 0..N {
            scales[i] = self[i][i].sqrt();
            for j in 0..i {
                is_symmetric &= (self[i][j] - self[j][i]).abs() <= R::EPSILON.sqrt() * scales[i] * scales[j];
            }
        }
        is_symmetric
    }
}

/// Turns the lower triangle of the matrix into its factor.
#[helper]
fn factorize<R: Real, const N: usize>(cholesky: &mut Cholesky<R, N>) {
    #[unroll(unrolling(N))]
    for i in 0..N {
        #[unroll(unrolling(N))]
        for j in 0..i + 1 {
            let mut remainder = cholesky.factor[i][j];
            #[unroll(unrolling(N))]
            for k in 0..j {
                remainder = (-cholesky.factor[i][k]).mul_add(cholesky.factor[j][k], remainder);
            }
            cholesky.factor[i][j] = if j == i { remainder.sqrt() } else { remainder * cholesky.inverse_diagonal[j] };
        }
        cholesky.inverse_diagonal[i] = cholesky.factor[i][i].recip();
    }
}

#[helper]
impl<R: Real, const N: usize> Cholesky<R, N> {
    /// Whether the matrix is finite, symmetric up to rounding, and positive definite by more than rounding.
    pub fn is_positive_definite(&self) -> bool {
        self.is_valid
    }

    /// The `x` for which the matrix times `x` is `right_side`.
    ///
    /// # Panics
    /// Unless the matrix [is positive definite](Self::is_positive_definite), this is a fault in a kernel, and a panic on
    /// the host.
    pub fn solve(&self, right_side: VecN<R, N>) -> VecN<R, N> {
        self.check();
        self.upper().solve(&self.factor, self.upper().solve_transposed(&self.factor, right_side))
    }

    /// The factor `L`. It turns independent normal numbers into ones whose covariance is the matrix.
    ///
    /// # Panics
    /// It faults or panics where [`solve`](Self::solve) does.
    pub fn lower(&self) -> MatN<R, N> {
        self.check();
        let mut lower = MatN::<R, N>::ZERO;
        for i in 0..N {
            for j in 0..i + 1 {
                lower[i][j] = self.factor[i][j];
            }
        }
        lower
    }

    fn upper(&self) -> Triangle<R, N, true> {
        Triangle { inverse_diagonal: self.inverse_diagonal }
    }

    fn check(&self) {
        assert!(
            self.is_valid,
            "the matrix is not symmetric and positive definite: test it with `cholesky().is_positive_definite()`"
        );
    }
}
