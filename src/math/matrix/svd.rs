//! The singular value decomposition of a square matrix `A`, by one-sided Jacobi rotations.
//!
//! Rotations `V` make the columns of `A V` orthogonal, and their lengths are then the singular values. That never forms
//! `transpose(A) A`, which would lose the small ones. More rotations turn those columns onto the axes, and give `U`. So `U`
//! is a rotation even where a column is 0, and has no direction of its own.

use super::MatN;
use super::jacobi::{MOST_SWEEPS, PlaneRotation, Unit, exchange_rows, exchange_values};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Aggregate, helper};

/// A square matrix as `u * MatN::from_diagonal(values) * v.transpose()`. [`MatN::svd`] makes it.
///
/// As in the material point method, `u` and `v` are rotations and never reflections. So the last value is negative if the
/// determinant is.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Svd<R, const N: usize> {
    /// The rotation whose columns are the left singular vectors.
    pub u: MatN<R, N>,
    /// The singular values, from the largest in size to the smallest. Only the last can be negative.
    pub values: VecN<R, N>,
    /// The rotation whose columns are the right singular vectors.
    pub v: MatN<R, N>,
}

#[helper]
impl<R: Real, const N: usize> Svd<R, N> {
    /// The rotation of the polar decomposition, `u * v.transpose()`. No other rotation is nearer to the matrix.
    pub fn rotation(&self) -> MatN<R, N> {
        self.u * self.v.transpose()
    }
}

#[helper]
impl<R: Real, const N: usize> MatN<R, N, N> {
    /// The singular value decomposition, for a matrix of any rank.
    ///
    /// The error of each value is a few ulp of the largest. If an entry is not finite, the results are NaN.
    ///
    /// ```
    /// use corpuscle::numerics::Mat3;
    ///
    /// let inverted: Mat3 = Mat3::new([[0.0, 3.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 0.5]]);
    /// let svd = inverted.svd();
    /// assert_eq!(svd.values.0, [3.0, 2.0, -0.5]);
    /// assert_eq!(svd.u * Mat3::from_diagonal(svd.values) * svd.v.transpose(), inverted);
    /// assert_eq!(svd.rotation().determinant(), 1.0);
    /// ```
    pub fn svd(&self) -> Svd<R, N> {
        let unit = Unit::of(self);
        // These two hold the columns of `A V` and of `V` as their rows.
        let mut columns = self.transpose() * unit.inverse;
        let mut right = Self::IDENTITY;
        let tolerance = R::EPSILON * R::EPSILON * columns.double_dot(columns);
        let mut sweeps = 0;
        while sweeps < MOST_SWEEPS && sweep(&mut columns, &mut right, tolerance) {
            sweeps += 1;
        }

        let mut values = VecN::<R, N>::ZERO;
        for k in 0..N {
            values[k] = columns[k].norm() * unit.size;
        }
        for p in 0..N {
            for q in 0..N {
                if q > p && values[q] > values[p] {
                    exchange_values(&mut values, p, q);
                    exchange_rows(&mut columns, p, q);
                    exchange_rows(&mut right, p, q);
                }
            }
        }

        let mut triangle = columns.transpose();
        let left = make_triangular(&mut triangle);
        if triangle[N - 1][N - 1] < R::ZERO {
            values[N - 1] = -values[N - 1];
        }
        Svd { u: left.transpose(), values, v: right.transpose() }
    }
}

/// Makes each pair of columns orthogonal in turn, and returns whether any needed that.
///
/// A pair is left alone if the square of the shorter one's part along the longer is within the tolerance.
#[helper]
fn sweep<R: Real, const N: usize>(columns: &mut MatN<R, N>, right: &mut MatN<R, N>, tolerance: R) -> bool {
    let mut has_rotated = false;
    for p in 0..N {
        for q in 0..N {
            if q > p {
                let first = columns[p].norm_squared();
                let second = columns[q].norm_squared();
                let overlap = columns[p].dot(columns[q]);
                let is_orthogonal = overlap * overlap <= tolerance * (if first > second { first } else { second });
                if !is_orthogonal {
                    let tangent = PlaneRotation::decoupling_tangent(first, second, overlap);
                    let rotation = PlaneRotation::with_tangent(tangent);
                    rotation.apply_to_rows(columns, p, q);
                    rotation.apply_to_rows(right, p, q);
                    has_rotated = true;
                }
            }
        }
    }
    has_rotated
}

/// Rotates the rows until the matrix is upper triangular, and returns the product of the rotations.
///
/// Of the diagonal, only the last entry can then be negative by more than rounding.
#[helper]
fn make_triangular<R: Real, const N: usize>(matrix: &mut MatN<R, N>) -> MatN<R, N> {
    let mut product = MatN::<R, N>::IDENTITY;
    for p in 0..N {
        for q in 0..N {
            if q > p {
                let length = matrix[p][p].mul_add(matrix[p][p], matrix[q][p] * matrix[q][p]).sqrt();
                // Much shorter, and the squares would underflow.
                let is_negligible = length <= R::EPSILON * R::EPSILON;
                if !is_negligible {
                    let rotation = PlaneRotation { cos: matrix[p][p] / length, sin: -matrix[q][p] / length };
                    rotation.apply_to_rows(matrix, p, q);
                    rotation.apply_to_rows(&mut product, p, q);
                }
            }
        }
    }
    product
}
