//! Eigenvalues and eigenvectors of a symmetric matrix, by Jacobi's method.
//!
//! Each rotation clears one pair of entries off the diagonal. Unlike the roots of the characteristic polynomial, this
//! loses nothing where eigenvalues coincide, and the eigenvectors are orthogonal by construction.

use super::MatN;
use super::jacobi::{MOST_SWEEPS, PlaneRotation, Unit, exchange_rows, exchange_values};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Aggregate, helper};

/// A symmetric matrix as `vectors * MatN::from_diagonal(values) * vectors.transpose()`.
///
/// [`MatN::symmetric_eigen`] makes it.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct SymmetricEigen<R, const N: usize> {
    /// The eigenvalues, from the lowest to the highest.
    pub values: VecN<R, N>,
    /// A rotation, whose column `k` is the eigenvector of `values[k]`.
    pub vectors: MatN<R, N>,
}

#[helper]
impl<R: Real, const N: usize> MatN<R, N, N> {
    /// The eigenvalues and eigenvectors of the symmetric part, which is the mean of the matrix and its transpose.
    ///
    /// The error of each eigenvalue is a few ulp of the largest. If an entry is not finite, the results are NaN.
    ///
    /// ```
    /// use corpuscle::numerics::Mat3;
    ///
    /// let stress: Mat3 = Mat3::new([[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, -5.0]]);
    /// let principal = stress.symmetric_eigen();
    /// assert_eq!(principal.values.0, [-5.0, 1.0, 3.0]);
    /// let axis = principal.vectors.column(2);
    /// assert!((stress * axis - axis * 3.0).norm() < 1e-15);
    /// ```
    pub fn symmetric_eigen(&self) -> SymmetricEigen<R, N> {
        let unit = Unit::of(self);
        let scaled = *self * unit.inverse;
        let mut matrix = (scaled + scaled.transpose()) * R::of(0.5);
        // Its rows become the eigenvectors.
        let mut axes = Self::IDENTITY;
        let mut sweeps = 0;
        while sweeps < MOST_SWEEPS && sweep(&mut matrix, &mut axes) {
            sweeps += 1;
        }

        let mut values = matrix.diagonal() * unit.size;
        for p in 0..N {
            for q in 0..N {
                if q > p && values[q] < values[p] {
                    exchange_values(&mut values, p, q);
                    exchange_rows(&mut axes, p, q);
                }
            }
        }
        SymmetricEigen { values, vectors: axes.transpose() }
    }
}

/// Clears each entry off the diagonal in turn, and returns whether any was large enough to need that.
#[helper]
fn sweep<R: Real, const N: usize>(matrix: &mut MatN<R, N>, axes: &mut MatN<R, N>) -> bool {
    let mut has_rotated = false;
    for p in 0..N {
        for q in 0..N {
            let coupling = matrix[p][q];
            let is_negligible = coupling.abs() <= R::of(0.25) * R::EPSILON;
            if q > p && !is_negligible {
                let tangent = PlaneRotation::decoupling_tangent(matrix[p][p], matrix[q][q], coupling);
                let first = (-tangent).mul_add(coupling, matrix[p][p]);
                let second = tangent.mul_add(coupling, matrix[q][q]);
                let rotation = PlaneRotation::with_tangent(tangent);
                rotation.apply_to_rows(axes, p, q);
                rotation.apply_to_rows(matrix, p, q);
                // The columns follow by symmetry, and the four entries where they cross the rows are known.
                for i in 0..N {
                    matrix[i][p] = matrix[p][i];
                    matrix[i][q] = matrix[q][i];
                }
                matrix[p][p] = first;
                matrix[q][q] = second;
                matrix[p][q] = R::ZERO;
                matrix[q][p] = R::ZERO;
                has_rotated = true;
            }
        }
    }
    has_rotated
}
