//! What eigenvectors and the SVD share: Jacobi's plane rotations, a safe scale, and sorting.

use super::MatN;
use crate::math::portable::{Binade, is_single, power_of_two};
use crate::math::real::Real;
use crate::math::vector::VecN;
use corpuscle_macros::{Data, helper};

/// The sweeps converge quadratically, and a 3 x 3 matrix takes about four. Only NaN reaches this limit.
pub(super) const MOST_SWEEPS: u32 = 30;

/// A rotation in the plane of two axes.
#[derive(Clone, Copy, Data)]
pub(super) struct PlaneRotation<R> {
    pub cos: R,
    pub sin: R,
}

#[helper]
impl<R: Real> PlaneRotation<R> {
    /// The tangent of the smallest rotation that makes `[[first, coupling], [coupling, second]]` diagonal.
    pub fn decoupling_tangent(first: R, second: R, coupling: R) -> R {
        let half_gap = R::of(0.5) * (second - first);
        coupling / (half_gap + half_gap.mul_add(half_gap, coupling * coupling).sqrt().copysign(half_gap))
    }

    pub fn with_tangent(tangent: R) -> Self {
        let cos = tangent.mul_add(tangent, R::ONE).sqrt().recip();
        Self { cos, sin: tangent * cos }
    }

    pub fn apply_to_rows<const N: usize>(self, matrix: &mut MatN<R, N>, p: usize, q: usize) {
        for j in 0..N {
            let first = matrix[p][j];
            let second = matrix[q][j];
            matrix[p][j] = self.cos.mul_add(first, -self.sin * second);
            matrix[q][j] = self.cos.mul_add(second, self.sin * first);
        }
    }
}

/// A power of two near the size of a matrix. In that unit, no square that matters overflows or underflows.
#[derive(Clone, Copy, Data)]
pub(super) struct Unit<R> {
    pub size: R,
    /// It is NaN if the matrix is not finite, which then spoils every result.
    pub inverse: R,
}

#[helper]
impl<R: Real> Unit<R> {
    pub fn of<const N: usize>(matrix: &MatN<R, N>) -> Self {
        let mut mean = R::ZERO;
        for i in 0..N {
            for j in 0..N {
                mean = matrix[i][j].abs().mul_add(R::of(const { 0.5 / (N * N) as f64 }), mean);
            }
        }
        // The power and its inverse must both be normal numbers.
        let limit = const { if is_single::<R>() { f32::MAX_EXP - 2 } else { f64::MAX_EXP - 2 } };
        let exponent = (Binade::of(mean).exponent + 1).max(-limit).min(limit);
        let inverse = if mean.is_finite() { power_of_two::<R>(-exponent) } else { R::of(f64::NAN) };
        Self { size: power_of_two::<R>(exponent), inverse }
    }
}

/// Swaps two rows and negates one, which keeps the determinant.
#[helper]
pub(super) fn exchange_rows<R: Real, const N: usize>(matrix: &mut MatN<R, N>, p: usize, q: usize) {
    let row = matrix[p];
    matrix[p] = matrix[q];
    matrix[q] = -row;
}

#[helper]
pub(super) fn exchange_values<R: Real, const N: usize>(values: &mut VecN<R, N>, p: usize, q: usize) {
    let value = values[p];
    values[p] = values[q];
    values[q] = value;
}
